"""How often independent searches, and searches of resampled data, choose the same shape."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.observations import Observations, require_same_order, weighted_rows
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.formulas.response import jump_at_zero
from erclab.analysis.formulas.search import search_formula
from erclab.analysis.parallel import Runner, Seed, Unit, run_units, spawn_units
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.settings import PRESETS, SearchSettings

# A slope must be this many times another to count as steeper.
_STEEPER = 1.5


@dataclass(frozen=True)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    shape
        That of the formula which was checked.
    searches
        A row a search: its ``kind`` ("rerun" or "resample"), ``formula``, ``shape``, whether it has
        the ``same_shape`` and the ``same_form``, and its ``distance``: the root mean squared gap
        between the two curves, over the target's standard deviation.
    """

    shape: str
    searches: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """A row for each kind: the shares that agree, and the median distance."""
        measures = {name: (name, "mean") for name in ("same_shape", "same_form")}
        grouped = self.searches.groupby("kind", as_index=False)
        return grouped.agg(searches=("shape", "size"), **measures, distance=("distance", "median"))


def stability(
    formula: Formula,
    x: Any,
    y: Any,
    *,
    repeats: int = 20,
    period: Any = None,
    weights: Any = None,
    settings: SearchSettings = PRESETS["default"],
    seed: Seed = 0,
    runner: Runner = run_units,
) -> Stability:
    """Search again ``repeats`` times with new seeds, and as often on bootstrap resamples.

    Each search is a single run. Whole periods are resampled if there are 20 or more.

    Parameters
    ----------
    formula
        What a search of ``x`` and ``y`` chose.
    """
    if len(formula.inputs) != 1 or repeats < 1:
        raise InputError("stability needs a formula of one input, and at least one repeat.")
    require_same_order(x, y, period, weights)
    data = Observations.checked({"x": x}, y, weights)
    panel = Panel.checked(None, period, len(x)).take(weighted_rows(weights, len(x)))
    clusters = panel.need("period", "") if panel.clusters() else np.arange(len(data))
    job = _Repeats(data, clusters, formula.inputs[0], replace(settings, runs=1))
    units = [unit for kind in ("rerun", "resample") for unit in spawn_units(kind, repeats, seed)]
    found = list(runner(_Repeats.run, job, units))
    points, curve = data.columns[0], formula.run(data.columns)[0]
    shape, shapes = shape_of(formula, points), [shape_of(other, points) for other in found]
    gaps = [data.mean((other.run(data.columns)[0] - curve) ** 2) for other in found]
    searches = {
        "kind": [unit.key.split()[0] for unit in units],
        "formula": found,
        "shape": shapes,
        "same_shape": [other == shape for other in shapes],
        "same_form": [other.nodes == formula.nodes for other in found],
        "distance": np.sqrt(np.array(gaps) / data.variance()),
    }
    return Stability(shape, pd.DataFrame(searches))


def shape_of(formula: Formula, x: Any) -> str:
    """In a word, a one-input formula's shape over the middle 95% of ``x``.

    It is "flat", "line", "S-shape" (steeper in the middle than in either tail), "S-shape with a
    jump", "inverse S-shape", "convex", "concave" or "other". The middle runs from the median
    negative to the median positive value; or between the quartiles, if all have one sign.
    """
    x = np.asarray(x, float)
    low, left, right, high = np.quantile(x, [0.025, 0.25, 0.75, 0.975])
    if x.min() < 0 < x.max():
        low, left = np.quantile(x[x < 0], [0.05, 0.5])
        right, high = np.quantile(x[x > 0], [0.5, 0.95])
        left, right = max(left, low / 2), min(right, high / 2)
    if not low < left < right < high:
        low, left, right, high = np.linspace(np.min(x), np.max(x), 4)
    grid = np.linspace(low, high, 101)
    values = formula.run(grid[np.newaxis])[0]
    if np.ptp(values) <= 1e-9 * np.abs(values).max():
        return "flat"
    if np.abs(values - np.linspace(values[0], values[-1], len(grid))).max() <= 0.02 * np.ptp(
        values
    ):
        return "line"
    knots = np.array([low, left, right, high])
    slopes: Floats = np.diff(formula.run(knots[np.newaxis])[0]) / np.diff(knots)
    below, middle, above = slopes * (np.sign(slopes[1]) or 1)
    if middle > _STEEPER * max(below, above, 0):
        return "S-shape with a jump" if low < 0 < high and jump_at_zero(formula) else "S-shape"
    if min(below, above) > _STEEPER * middle:
        return "inverse S-shape"
    changes = np.diff(slopes) / (np.abs(slopes).max() or 1)
    is_convex, is_concave = (changes > -0.05).all(), (changes < 0.05).all()
    return "other" if is_convex == is_concave else "convex" if is_convex else "concave"


@dataclass(frozen=True)
class _Repeats:
    data: Observations
    clusters: Integers
    name: str
    settings: SearchSettings

    def run(self, unit: Unit) -> Formula:
        data, weights, count = self.data, self.data.weights, self.clusters.max() + 1
        if unit.key.startswith("resample"):
            # As weights, so that a row drawn twice is not taken for two rows that agree.
            drawn = np.random.default_rng(unit.seed).integers(count, size=count)
            weights = weights * np.bincount(drawn, minlength=count)[self.clusters]
        inputs = {self.name: data.columns[0]}
        return search_formula(
            inputs, data.target, weights=weights, settings=self.settings, seed=unit.seed
        ).formula
