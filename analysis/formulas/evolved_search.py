"""Milev's search: trees scored as they are written, and the best of many runs."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from deap import base

from erclab.analysis.formulas.choice import front_of
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.nuisance import Nuisance
from erclab.analysis.formulas.observations import Observations
from erclab.primitives.errors import InputError
from erclab.primitives.evaluation import evaluate_as_written
from erclab.primitives.evolution import Run, evolve
from erclab.primitives.formula import Formula, Input, Parameter
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.language import Language
from erclab.primitives.operators import OPERATORS
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.simplify import rename_parameters, simplify
from erclab.primitives.toolboxes import build_toolbox

# A target whose mean size is below this is taken to be in decimals.
_DECIMALS = 0.5


@dataclass(frozen=True)
class EvolvedTask:
    """What each run needs."""

    settings: SearchSettings
    toolbox: base.Toolbox
    data: Observations

    def run(self, rng: np.random.Generator) -> Run:
        toolbox = copy.copy(self.toolbox)
        toolbox.register("evaluate", evaluate_as_written, rows=self.data.as_rows())
        run = evolve(toolbox, self.settings, rng)
        return replace(run, population=run.best)  # hundreds of last generations would fill memory


class EvolvedSearch:
    """Prepares the runs' task, and turns their best trees into formulas."""

    def __init__(
        self,
        data: Observations,
        nuisance: Nuisance,
        names: list[str],
        settings: SearchSettings,
        language: Language,
    ) -> None:
        self.adjusted = data = nuisance.removed_from(data)
        percent = 100.0 if np.abs(data.target).mean() < _DECIMALS else 1.0
        self.x_scale, self.y_scale = settings.x_scale or percent, settings.y_scale or percent
        self.names = names
        self.settings = replace(settings, x_scale=self.x_scale, y_scale=self.y_scale)
        columns = np.vstack([self.x_scale * data.columns, np.sign(data.columns)])
        scaled = Observations(
            columns[: len(language.pset.arguments)],
            self.y_scale * data.target,
            data.weights / data.weights.mean(),
        )
        self.task = EvolvedTask(settings, build_toolbox(settings, language), scaled)

    def conclude(self, runs: list[Run]) -> tuple[list[Formula], Floats, Floats, int]:
        """The front among the runs' best formulas. The paper chooses the lowest loss."""
        best = Population.join([run.best for run in runs])
        if not np.isfinite(best.losses).any():
            raise InputError("Every tree overflowed. Lower gp.x_scale and gp.y_scale.")
        best = best.take(np.isfinite(best.losses))
        formulas = [self._simplified(best, index) for index in range(len(best))]
        sizes = np.array([formula.size for formula in formulas])
        front = [self._identified(formulas[i]) for i in front_of(sizes, best.losses, best.losses)]
        unpriced = np.full(len(front), np.nan)
        return front, unpriced, unpriced, len(front) - 1

    def _simplified(self, best: Population, index: int) -> Formula:
        mul, div, sign = (OPERATORS[name] for name in ("mul", "div", "sign"))
        inputs = [Input(name) for name in self.names]
        meanings = [(mul, float(self.x_scale), x) for x in inputs] + [(sign, x) for x in inputs]
        terminals = [f"terminal {place}" for place in range(len(meanings))]
        tree = Formula.from_member(best, index, terminals)
        tree = tree.substitute(dict(zip(map(Input, terminals), meanings, strict=True)))
        formula = Formula((div, *tree.nodes, float(self.y_scale)), tuple(self.names), tree.values)
        # New data may hold an exact zero even if this has none.
        columns = self.adjusted.columns
        nearest_zero = np.clip(0.0, columns.min(axis=1), columns.max(axis=1))
        return simplify(formula, np.unique(np.column_stack([columns, nearest_zero]), axis=1))

    def _identified(self, formula: Formula) -> Formula:
        """Section 10: a constant is a parameter only if the data can tell it from the others."""
        free = Problem(formula, self.adjusted).identified(formula.vector())
        free &= free.cumsum() <= len(self.adjusted) // 2
        names = [
            name for name, is_free in zip(formula.parameters, free, strict=True) if not is_free
        ]
        fixed = formula.substitute({Parameter(name): (formula.values[name],) for name in names})
        return rename_parameters(fixed)
