"""The one adapter between whole generations and DEAP-style operators, which take single trees."""

import ast
import inspect
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from deap import base, gp
from numpy.random import Generator

from erclab.primitives.definitions import import_object
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Integers
from erclab.primitives.population import Population
from erclab.primitives.selection import adjusted_fitness

# The operands that the adapter passes by position.
_OPERANDS = {"select": 2, "mate": 2, "mutate": 1}
_GLOBAL_RANDOM = threading.Lock()


class _Fitness(base.Fitness):
    """1 / (1 + loss), to maximise; then size, to minimise."""

    weights = (1.0, -1.0)


def adapt(role: str, operator: Any, pset: gp.PrimitiveSet, max_depth: int) -> Callable[..., Any]:
    """A DEAP-style "select", "mate" or "mutate" as a function for the toolbox.

    ``operator`` is a callable, such as a `functools.partial`, or text such as
    ``"gp.cxOnePointLeafBiased(termpb=0.1)"``. Any function in it that takes ``pset`` is given it.
    """
    function = _bind(_read(role, operator) if isinstance(operator, str) else operator, pset)
    try:
        inspect.signature(function).bind(*[None] * _OPERANDS[role])
    except (TypeError, ValueError) as error:
        raise InputError(
            f"gp.{role} cannot be called as a DEAP {role} operator: {error}. Give its settings by "
            "name, as in gp.cxOnePointLeafBiased(termpb=0.1)."
        ) from None
    if role == "select":
        return partial(_select, function)
    return partial(_vary, function, _OPERANDS[role], max_depth)


def _select(
    function: Callable[..., Any], population: Population, count: int, rng: Generator
) -> Integers:
    trees = [population.to_deap(index) for index in range(len(population))]
    scores = zip(adjusted_fitness(population.losses), population.sizes, strict=True)
    for index, (tree, score) in enumerate(zip(trees, scores, strict=True)):
        tree.fitness, tree.member = _Fitness(score), index
    chosen: list[int] = []
    with _seeded(rng):
        # Some, such as selBest, give no more than they are given.
        while len(chosen) < count:
            if not (batch := function(trees, count - len(chosen))):
                raise InputError("gp.select chose no trees. It must return those that it chose.")
            chosen += [tree.member for tree in batch]
    return np.array(chosen[:count], np.int64)


def _vary(
    function: Callable[..., Any], group: int, max_depth: int, parents: Population, rng: Generator
) -> Population:
    trees = [parents.to_deap(index) for index in range(len(parents))]
    with _seeded(rng):
        results = [function(*trees[at : at + group]) for at in range(0, len(trees), group)]
    if any(not isinstance(result, tuple) or len(result) != group for result in results):
        raise InputError(f"A DEAP operator of {group} tree(s) must return a tuple of as many.")
    children = Population.from_deap(parents.language, (tree for pair in results for tree in pair))
    too_deep = children.depths > max_depth
    return Population.join([children, parents]).take(
        np.arange(len(parents)) + too_deep * len(parents)
    )


@contextmanager
def _seeded(rng: Generator) -> Iterator[None]:
    """DEAP draws from the global generators, which belong to the user and to other threads too."""
    seed = int(rng.integers(2**32))
    with _GLOBAL_RANDOM:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed + 2**32)  # for a function that was imported as `from random import random`
        np.random.seed(seed)  # noqa: NPY002
        try:
            with _drawing_from(random.Random(seed)):
                yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def _drawing_from(own: random.Random) -> Iterator[None]:
    """Give this thread's calls of `random` to ``own``. Dask's threads draw too, with no lock."""
    thread, shared = threading.get_ident(), random.choice.__self__  # type: ignore[attr-defined]

    def diverted(mine: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *bits: (mine if threading.get_ident() == thread else theirs)(*bits)

    # Every other function of the module calls one of these two on the shared generator.
    before = {name: getattr(random, name) for name in ("random", "getrandbits")}
    during = {name: diverted(getattr(own, name), theirs) for name, theirs in before.items()}
    try:
        vars(random).update(during)
        vars(shared).update(during)
        yield
    finally:
        vars(random).update(before)
        for name in during:
            vars(shared).pop(name, None)


def _read(role: str, text: str) -> Any:
    def build(tree: ast.expr) -> Any:
        match tree:
            case ast.Call(func=function, args=[], keywords=keywords):
                return partial(build(function), **{str(k.arg): build(k.value) for k in keywords})
            case ast.Attribute():
                path = ast.unparse(tree)
                return import_object(f"deap.{path}" if path.startswith(("gp.", "tools.")) else path)
            case ast.Name(id=word):
                return {"true": True, "false": False}.get(word, word)
        return ast.literal_eval(tree)

    try:
        return build(ast.parse(text.strip(), mode="eval").body)
    except InputError:
        raise
    except SyntaxError, TypeError, ValueError:
        raise InputError(
            f"Cannot read gp.{role}={text!r}. Write a function and its settings by name, as in "
            "tools.selTournament(tournsize=3)."
        ) from None


def _bind(function: Any, pset: gp.PrimitiveSet) -> Any:
    if isinstance(function, partial):
        keywords = {name: _bind(value, pset) for name, value in function.keywords.items()}
        function = partial(function.func, *function.args, **keywords)
    if inspect.isfunction(getattr(function, "func", function)):
        takes_pset = "pset" in inspect.signature(function).parameters
        return partial(function, pset=pset) if takes_pset else function
    return function
