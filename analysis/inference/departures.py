"""The term that best improves a null model: one of two fixed ones, or what a search finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from erclab.analysis.formulas.choice import front_of
from erclab.analysis.formulas.fitted_task import FittedTask, fitted_toolbox
from erclab.analysis.formulas.observations import bin_rows, cell_means, typical_size
from erclab.analysis.inference.score import Dependence, FittedNull
from erclab.primitives.evaluation import covering_boxes, prepare_rows, values_at
from erclab.primitives.formula import Formula, Input
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import column_scales
from erclab.primitives.operators import OPERATORS
from erclab.primitives.parsing import parse_formula
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.simplify import canonical
from erclab.primitives.toolboxes import build_language

# The test is of the null and not of one formula, so its search can be small. That makes it quick,
# and more powerful too: there is less noise to fit.
TEST_SEARCH = SearchSettings(population=64, generations=3, runs=1, max_size=16, max_parameters=4)

_BINS = 64
# Chi-squared units that a term must gain for each node, so that simple shapes count for more.
_NODE_PENALTY = 0.7
# An S and a V about the median. The S is the surprise's rank, were it Cauchy. They fit nothing, so
# they pay only what a curve of two nodes would. Free, they would drown the search in small samples.
_FIXED_FORMS = ("a*atan((x - b)/c)", "a*abs((x - b)/c)")
_FIXED_PENALTY = 2 * _NODE_PENALTY


@dataclass(frozen=True)
class Departure:
    """A term's statistic, and how to write it as a function of x. Its scale is arbitrary."""

    statistic: float
    term: Callable[[], Formula]


class FixedTerms:
    """The terms that depend on the surprises alone, and so are the same in every draw."""

    def __init__(self, x: Floats, dependence: Dependence) -> None:
        self.dependence, centre = dependence, float(np.median(x))
        values = {"a": 1.0, "b": centre, "c": typical_size(x - centre)}
        self.terms = [
            replace(parse_formula(form, ["x"]), values=values, limits={"x": (x.min(), x.max())})
            for form in _FIXED_FORMS
        ]
        self.columns = np.array([term({"x": x}) for term in self.terms]).T

    def best(self, null: FittedNull) -> Departure:
        """The one with the largest squared score, turned so that its score is positive."""
        scores = null.scores(self.columns, self.dependence)
        best = int(np.abs(scores).argmax())
        term, score = self.terms[best], float(scores[best])
        turned = {**term.values, "a": -1.0 if score < 0 else 1.0}
        return Departure(score**2 - _FIXED_PENALTY, partial(replace, term, values=turned))


class DepartureSearch:
    """The same search, ready to run on the data's residuals and on any draw's.

    The surprise is the first input of the null's formula.
    """

    def __init__(self, null: FittedNull, dependence: Dependence, settings: SearchSettings) -> None:
        data = null.problem.data
        self.dependence, self.settings, self.rows = dependence, settings, len(data)
        self.cells = bin_rows(data.columns[0], settings.search_rows or _BINS)
        # Only the surprise varies between cells, so the null's curve is all that they can hold.
        means = cell_means(data, self.cells)
        self.points = np.vstack([means.columns[:1], 0 * means.columns[1:]])
        self.weights, self.scale = means.weights, typical_size(data.columns[0])
        self.columns = _rounded(self.points[:1] / self.scale)
        self.boxes = covering_boxes(_rounded(data.columns[:1] / self.scale), settings.margin)
        self.toolbox = fitted_toolbox(settings, build_language(settings, 1), self.rows)
        self.fixed = FixedTerms(data.columns[0], dependence)

    def run(self, null: FittedNull, rng: np.random.Generator) -> Departure:
        """The better of the fixed terms and the search's."""
        return max(self.fixed.best(null), self._searched(null, rng), key=lambda d: d.statistic)

    def _searched(self, null: FittedNull, rng: np.random.Generator) -> Departure:
        """Search, and take the best size of term by its penalised robust score."""
        residuals = null.residuals / np.linalg.norm(null.residuals)
        sums = np.bincount(self.cells, null.problem.root_weights * residuals)
        given = null.problem.formula.run(self.points, null.vector, derivatives=True)[1:]
        given = _rounded(given / column_scales(given.T)[:, np.newaxis])
        rows = prepare_rows(self.columns, _rounded(sums / self.weights), self.weights, given)
        within = max(0.0, 1 - float(rows.weighted_target @ rows.weighted_target))
        task = FittedTask(self.settings, self.toolbox, rows, within, self.boxes, self.rows)
        found = Population.join([task.run(rng).population for _ in range(self.settings.runs)])
        front = found.take(front_of(found.sizes, found.losses, found.losses))
        scores = null.scores(values_at(front, self.columns).T[self.cells], self.dependence)
        statistics = np.where(scores > 0, scores**2 - _NODE_PENALTY * front.sizes, -np.inf)
        best = int(statistics.argmax())
        return Departure(float(statistics[best]), partial(self._in_units, front, best))

    def _in_units(self, found: Population, index: int) -> Formula:
        formula = Formula.from_member(found, index, ["x"])
        scaled = formula.substitute({Input("x"): (OPERATORS["div"], Input("x"), self.scale)})
        low, high = self.points[0].min(), self.points[0].max()
        return replace(canonical(scaled), limits={"x": (low, high)})


def _rounded(values: Floats) -> Floats:
    """Single precision erases last-digit traces of units, which could send a search elsewhere."""
    return values.astype(np.float32).astype(float)
