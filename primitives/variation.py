"""Making, crossing and mutating trees, a whole generation a call."""

from collections.abc import Mapping
from functools import cache
from itertools import chain, islice, product

import numpy as np
from numpy.random import Generator

from erclab.primitives.kernels import trees as kernels
from erclab.primitives.kernels.jit import stream_of
from erclab.primitives.kernels.tables import CONSTANT, SUBTRACT, Trees
from erclab.primitives.language import Language
from erclab.primitives.operators import OPERATORS
from erclab.primitives.population import Population

_Tree = tuple[int, ...]

_LONGEST_LISTED = 15
_SWAP = -1
_JOIN_SHARE = 0.3
# How `mutate_mixed` changes trees. Most steps are small, since a fitted parent is near a good form.
_MIXED_MUTATIONS = {
    kernels.REGROW: 0.2,
    kernels.REPLACE: 0.25,
    kernels.INSERT: 0.25,
    kernels.DELETE: 0.15,
    kernels.EXTEND: 0.15,
}


def random_population(
    size: int, rng: Generator, *, language: Language, method: str, depth: int
) -> Population:
    """Milev's (5.1.1) ways to start: "grow", "full", or "ramped" half-and-half from depth 2."""
    index = np.arange(size)
    if method == "ramped":
        depths, full = 2 + index // 2 % (depth - 1), index % 2
    else:
        depths, full = np.full(size, depth), np.full(size, int(method == "full"))
    out, stack = Trees.allocate(size, int((2**depths).sum())), np.empty(depth + 2, np.int64)
    kernels.grow_trees(language.opcodes, language.symbols, depths, full, stream_of(rng), stack, out)
    return Population.unevaluated(language, out)


def smallest_trees(language: Language, size: int) -> Population:
    """Up to ``size`` of the shortest trees, for a search that will fit their constants.

    Fitting supplies every scale and sign, so these have no subtraction. After the lone constant,
    their only constants shift an operator's last operand, and do not count towards the length.
    """
    opcodes = language.opcodes[language.symbols.codes]
    usable = (language.symbols.codes != CONSTANT) & (opcodes["role"] != SUBTRACT)
    by_arity = (language.symbols.codes[usable & (opcodes["arity"] == n)] for n in range(3))
    mirror = tuple(language.opcode(OPERATORS[name]) for name in ("mul", "sign", "abs"))
    trees = _enumerate(
        *(tuple(codes.tolist()) for codes in by_arity), language.arithmetic[0], mirror, size
    )
    return Population.unevaluated(language, trees)


@cache
def _enumerate(
    leaves: _Tree, unary: _Tree, binary: _Tree, add: int, mirror: _Tree, size: int
) -> Trees:
    mul, sign, absolute = mirror
    shifts = [(), (add, CONSTANT)] if add >= 0 else [()]
    by_length: list[list[_Tree]] = [[], [(leaf,) for leaf in leaves]]
    while (wanted := size - sum(map(len, by_length))) > 0 and len(by_length) <= _LONGEST_LISTED:
        length = len(by_length)
        joined = (
            (code, *left, *shift, *right)
            for left_length in range(1, length - 1)
            for left, right, code, shift in product(
                by_length[left_length], by_length[length - 1 - left_length], binary, shifts
            )
        )
        wrapped = (
            (code, *shift, *tree) for shift, tree, code in product(shifts, by_length[-1], unary)
        )
        # No small mutation turns f(x) into the odd curve sign(x) * f(abs(x)).
        odd = (
            (mul, sign, x, *tree, absolute, x)
            for *tree, x in (by_length[2] if length == 3 and min(mirror) >= 0 else ())
        )
        by_length.append(list(islice(chain(joined, odd, wrapped), wanted)))
    trees = [(CONSTANT,), *chain.from_iterable(by_length)][:size]
    codes = np.fromiter(chain.from_iterable(trees), np.int16)
    return Trees(codes, np.ones(len(codes)), np.cumsum([0, *map(len, trees)]))


def cross_subtrees(parents: Population, rng: Generator, *, max_depth: int) -> Population:
    """Milev's crossover of each pair of neighbours: two children, cut at any node."""
    return _cross(parents, rng, np.full(len(parents), _SWAP), max_depth)


def cross_mixed(parents: Population, rng: Generator, *, max_depth: int) -> Population:
    """Milev's crossover, or a whole parent plus a subtree of the other, which pools their finds."""
    joins = rng.random(len(parents)) < _JOIN_SHARE
    return _cross(parents, rng, np.where(joins, parents.language.arithmetic[0], _SWAP), max_depth)


def _cross(parents: Population, rng: Generator, joints: np.ndarray, max_depth: int) -> Population:
    if len(parents) % 2:
        raise ValueError("Crossover needs an even number of parents.")
    out = Trees.allocate(len(parents), 2 * len(parents.trees.codes) + len(parents))
    opcodes, stack = parents.language.opcodes, parents.new_stack()
    kernels.cross(opcodes, parents.trees, joints, max_depth, stream_of(rng), stack, out)
    return Population.unevaluated(parents.language, out)


def mutate_subtree(
    parents: Population, rng: Generator, *, depth: int, max_depth: int
) -> Population:
    """Milev's mutation: the subtree at any node is grown anew, up to ``depth``."""
    return _mutate(parents, rng, {kernels.REGROW: 1.0}, depth, max_depth)


def mutate_mixed(parents: Population, rng: Generator, *, depth: int, max_depth: int) -> Population:
    """Regrow a subtree; replace, insert or delete a node; or add a term to the whole."""
    can_add = parents.language.arithmetic[0] >= 0
    shares = {k: s for k, s in _MIXED_MUTATIONS.items() if can_add or k != kernels.EXTEND}
    return _mutate(parents, rng, shares, depth, max_depth)


def _mutate(
    parents: Population, rng: Generator, shares: Mapping[int, float], depth: int, max_depth: int
) -> Population:
    language, growth = parents.language, 2**depth + 4
    kinds = np.array(list(shares))[draw_in_proportion(list(shares.values()), len(parents), rng)]
    out = Trees.allocate(len(parents), len(parents.trees.codes) + growth * len(parents))
    kernels.mutate(
        language.opcodes,
        language.symbols,
        parents.trees,
        kinds,
        depth,
        max_depth,
        language.arithmetic[0],
        stream_of(rng),
        parents.new_stack(growth),
        out,
    )
    return Population.unevaluated(language, out)


def draw_in_proportion(weights: np.typing.ArrayLike, size: int, rng: Generator) -> np.ndarray:
    """Indices drawn with replacement, each with a chance in proportion to its weight."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals[:-1], totals[-1] * rng.random(size), side="right")
