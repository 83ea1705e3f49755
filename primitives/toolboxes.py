"""The DEAP toolbox that some settings describe."""

from collections.abc import Callable
from functools import partial
from typing import Any

from deap import base
from numpy.random import Generator

from erclab.primitives import selection, variation
from erclab.primitives.definitions import resolve_operators
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.language import Language, primitive_set
from erclab.primitives.operators import OPERATORS
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.stock import adapt


def build_language(settings: SearchSettings, inputs: int) -> Language:
    """The settings' language. With sign terminals it has twice ``inputs``, the signs last."""
    operators, has_signs = resolve_operators(settings.operators)
    if settings.constants == "fitted":
        # Fitted formulas have no pole to guard against, and take signs by an operator.
        plain = [OPERATORS["div"] if op == OPERATORS["pdiv"] else op for op in operators]
        return Language(primitive_set(plain + [OPERATORS["sign"]] * has_signs, inputs))
    return Language(primitive_set(operators, inputs * (1 + has_signs)))


def build_toolbox(
    settings: SearchSettings, language: Language, node_price: float = 0.0
) -> base.Toolbox:
    """A toolbox for `evolve`, on which ``evaluate`` is still to be registered.

    Register another function under any of its names to replace one. ``node_price`` is explained
    in `selection.pareto_ranks`.
    """
    toolbox = base.Toolbox()
    grow = partial(
        variation.random_population,
        language=language,
        method=settings.start,
        depth=settings.initial_depth,
    )
    if settings.constants == "fitted":
        toolbox.register("population", _smallest_and_random, language=language, grow=grow)
        toolbox.register("survive", selection.keep_pareto, node_price=node_price)
    else:
        toolbox.register("population", grow)
        toolbox.register("survive", selection.replace_all)
    depths: dict[str, Any] = {"depth": settings.initial_depth, "max_depth": settings.max_depth}
    built_in: dict[str, dict[str, Callable[..., Any]]] = {
        "select": {
            "pareto": partial(selection.select_pareto, node_price=node_price),
            "proportionate": selection.select_proportionate,
            "tournament": selection.select_tournament,
        },
        "mate": {
            "mixed": partial(variation.cross_mixed, max_depth=settings.max_depth),
            "subtree": partial(variation.cross_subtrees, max_depth=settings.max_depth),
        },
        "mutate": {
            "mixed": partial(variation.mutate_mixed, **depths),
            "subtree": partial(variation.mutate_subtree, **depths),
        },
    }
    for role, known in built_in.items():
        choice = getattr(settings, role)
        if not (isinstance(choice, str) and choice.isidentifier()):
            toolbox.register(role, adapt(role, choice, language.pset, settings.max_depth))
        elif choice in known:
            toolbox.register(role, known[choice])
        else:
            raise InputError(
                f"gp.{role} cannot be {choice!r}. {suggest(choice, known)} A DEAP operator needs "
                "its module, as in tools.selTournament(tournsize=3)."
            )
    return toolbox


def _smallest_and_random(
    size: int, rng: Generator, *, language: Language, grow: Callable[..., Population]
) -> Population:
    """Many short trees share a form, so offer more than ``size``; evaluation thins them out."""
    return Population.join([variation.smallest_trees(language, 2 * size), grow(size, rng)])
