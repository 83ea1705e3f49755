"""The settings of a search, and the two presets. Importing this is quick: it needs no numba."""

import math
from dataclasses import dataclass
from typing import Any

from erclab.primitives.errors import InputError, require_between, require_one_of, suggest

# "signs" is no operator: it adds each input's sign as a terminal, the paper's POSSUP.
OPERATOR_SETS: dict[str, tuple[str, ...]] = {
    "paper": ("add", "sub", "mul", "pdiv", "signs"),
    "arithmetic": ("add", "sub", "mul", "div"),
    "shapes": ("arithmetic", "abs", "sign", "atan", "tanh"),
    "wide": ("shapes", "sqrt", "log", "exp", "square"),
}

# Creation and mutation both reserve 2**initial_depth nodes for each member of a generation.
MAX_INITIAL_NODES = 2**26

_CHOICES = {"constants": ("fitted", "evolved"), "start": ("ramped", "grow", "full")}
_RANGES: dict[str, tuple[float, float]] = {
    "population": (2, 1_000_000),
    "generations": (0, 1_000_000),
    "runs": (1, 100_000),
    "initial_depth": (2, 12),
    "max_depth": (2, 50),
    "reproduction": (0, 1),
    "crossover": (0, 1),
    "mutation": (0, 1),
    "stop_loss": (0, math.inf),
    "patience": (1, 1_000_000),
    "min_gain": (0, 1),
    "max_size": (1, 200),
    "max_parameters": (1, 50),
    "search_rows": (16, 100_000_000),
    "margin": (0, 1000),
    "x_scale": (1e-100, 1e100),
    "y_scale": (1e-100, 1e100),
}


@dataclass(frozen=True)
class SearchSettings:
    """How to search. The defaults are the preset ``default``; docs/options.md has each in full.

    Attributes
    ----------
    constants
        "fitted": trees are made canonical, fitted, and kept on a front of loss and size.
        "evolved": trees are scored as written and each generation replaces the last.
    operators
        A named set, or a list of sets, built-in names, definitions such as
        ``"soft(u) = u/(1 + abs(u))"``, import paths and `Operator` objects.
    population, generations, runs
        The budget. Runs are independent, and their results are pooled.
    start, initial_depth, max_depth
        How the first trees are grown, and how deep any tree may be. Depth counts nodes.
    reproduction, crossover, mutation
        The chance of each operation.
    select, mate, mutate
        A built-in name, or a DEAP-style operator as a callable or as text.
    stop_loss, patience, min_gain
        Stop once the best loss is at most ``stop_loss``, or has not fallen by the share
        ``min_gain`` in ``patience`` generations.
    max_size, max_parameters, search_rows, margin
        For fitted constants: the largest formula; the bins or cells that the search sees; and how
        far beyond the data, as a share of its range, there must be no pole.
    x_scale, y_scale
        For evolved constants: what the variables are multiplied by. None means 100 where the
        target is in decimals, and otherwise 1.
    """

    constants: str = "fitted"
    operators: Any = "wide"
    population: int = 400
    generations: int = 25
    runs: int = 2
    start: str = "ramped"
    initial_depth: int = 3
    max_depth: int = 16
    reproduction: float = 0.0
    crossover: float = 0.25
    mutation: float = 0.75
    select: Any = "pareto"
    mate: Any = "mixed"
    mutate: Any = "mixed"
    stop_loss: float | None = None
    patience: int | None = None
    min_gain: float = 0.0
    max_size: int = 35
    max_parameters: int = 8
    search_rows: int | None = None
    margin: float = 0.1
    x_scale: float | None = None
    y_scale: float | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_one_of(f"gp.{name}", getattr(self, name), choices)
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                require_between(f"gp.{name}", value, low, high)
        if self.initial_depth > self.max_depth:
            raise InputError("gp.initial_depth is above gp.max_depth. Lower it.")
        if (node_count := self.population * 2**self.initial_depth) > MAX_INITIAL_NODES:
            max_population = MAX_INITIAL_NODES // 2**self.initial_depth
            max_depth = int(math.log2(MAX_INITIAL_NODES / self.population))
            raise InputError(
                f"gp.population={self.population} with gp.initial_depth={self.initial_depth} "
                f"needs memory for {node_count:,} nodes, and the limit is {MAX_INITIAL_NODES:,}. "
                f"Set gp.population={max_population} or gp.initial_depth={max_depth}."
            )
        if not math.isclose(total := self.reproduction + self.crossover + self.mutation, 1):
            raise InputError(
                f"gp.reproduction, gp.crossover and gp.mutation add up to {total:g}. "
                "Make them add up to 1."
            )


PRESETS: dict[str, SearchSettings] = {
    "default": SearchSettings(),
    # Milev's sections 5.2 and 9.1.
    "paper": SearchSettings(
        constants="evolved",
        operators="paper",
        population=3000,
        generations=100,
        runs=10,
        max_depth=10,
        reproduction=0.10,
        crossover=0.85,
        mutation=0.05,
        select="proportionate",
        mate="subtree",
        mutate="subtree",
    ),
}


def preset(name: str) -> SearchSettings:
    """The settings "default" or "paper"."""
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. {suggest(name, PRESETS)}")
    return PRESETS[name]
