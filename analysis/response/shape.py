"""Tests of the response curve's shape: monotonicity, symmetry and a jump at zero."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from erclab.analysis.regression.least_squares import (
    Contrasts,
    fit_linear_model,
    solve_least_squares,
)
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.regression.simultaneous import compute_max_pvalue, simulate_maxima
from erclab.analysis.response.spline_fit import SplineFit
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

_MONOTONICITY_QUANTILES = np.linspace(0.02, 0.98, 21)
_SYMMETRY_QUANTILES = np.linspace(0.1, 0.9, 9)
# A limit at zero is not identified if a side's smallest size is above this fraction of its median.
_MAX_GAP_FRACTION = 0.25
_MIN_JUMP_ROWS = 10


@dataclass(frozen=True)
class ShapeTest:
    """A test of the curve's shape. Its numbers are NaN if the surprises do not allow the test.

    Attributes
    ----------
    null
        In words. A small ``pvalue`` speaks against it.
    statistic
        The largest z statistic among the contrasts that were tested.
    estimate, low, high
        For the jump: the limit above zero less the limit below it, and its interval.
    """

    null: str
    statistic: float = math.nan
    pvalue: float = math.nan
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan


def run_monotonicity_test(fit: SplineFit, x: Floats) -> ShapeTest:
    """Test that the curve never falls, by the largest fall between two of its quantiles.

    The p-value is computed for a flat curve, the least favourable case of the null.
    """
    null = "The curve never falls"
    points = np.quantile(x, _MONOTONICITY_QUANTILES, method="nearest")
    points = np.unique([*points, *[0.0] * fit.basis.has_zero_level])
    values, (lower, upper) = fit.basis.evaluate(points), np.triu_indices(len(points), 1)
    falls = values[lower] - values[upper]
    return _run_max_test(null, fit, falls, points[lower], points[upper], two_sided=False)


def run_symmetry_test(fit: SplineFit, x: Floats) -> ShapeTest:
    """Test that f(x) + f(-x) is constant, over the sizes of surprise that both signs reach."""
    null = "Bad news mirrors good news"
    sides = -x[x < 0], x[x > 0]
    if not all(map(len, sides)):
        return ShapeTest(null)
    sizes = np.abs(x)
    sizes = sizes[(max(map(np.min, sides)) <= sizes) & (sizes <= min(map(np.max, sides)))]
    if not len(sizes):
        return ShapeTest(null)
    points = np.unique(np.quantile(sizes, _SYMMETRY_QUANTILES, method="nearest"))
    sums = fit.basis.evaluate(points) + fit.basis.evaluate(-points)
    return _run_max_test(null, fit, sums - sums.mean(axis=0), points, -points, two_sided=True)


def run_jump_test(fit: SplineFit, sample: RegressionSample, alpha: float) -> ShapeTest:
    """Test that the curve's limits at zero are equal.

    The spline's limits would take a curve that is as steep as a square root for a jump. So the
    small surprises are also regressed on their square roots, and both estimates must reject, in
    the same direction. The interval spans both of theirs.
    """
    null, x = "The curve has no jump at zero", sample.x
    sides = -x[x < 0], x[x > 0]
    if min(map(len, sides)) < _MIN_JUMP_ROWS or any(
        sizes.min() > _MAX_GAP_FRACTION * np.median(sizes) for sizes in sides
    ):
        return ShapeTest(null)
    above = np.array([np.finfo(float).tiny])
    matrix = fit.basis.evaluate(above) - fit.basis.evaluate(-above)
    try:
        jumps = fit.estimate_contrasts(matrix, above, -above), _estimate_root_jump(sample)
    except InputError:  # the small surprises do not identify it
        return ShapeTest(null)
    z = np.concatenate([jump.compute_z_scores() for jump in jumps])
    statistic = float(np.median([0, *z]))  # the one nearer to zero, or zero if their signs differ
    ends = np.array([jump.compute_interval(alpha) for jump in jumps])
    pvalue = float(2 * special.ndtr(-abs(statistic)))
    estimate = jumps[0].estimate.item()
    return ShapeTest(null, statistic, pvalue, estimate, float(ends.min()), float(ends.max()))


def _estimate_root_jump(sample: RegressionSample) -> Contrasts:
    x = sample.x
    is_small = (np.median(x[x < 0]) <= x) & (x <= np.median(x[x > 0]))
    rows = sample.select_estimation_rows(is_small & (x != 0))
    roots, is_positive = np.sqrt(np.abs(rows.x)), rows.x > 0
    regressors = np.column_stack([is_positive, roots * is_positive, roots * ~is_positive])
    fit = fit_linear_model(rows, solve_least_squares(rows, regressors))
    return fit.estimate_contrasts(np.array([[0.0, 1.0, 0.0, 0.0]]))


def _run_max_test(
    null: str, fit: SplineFit, matrix: Floats, *points: Floats, two_sided: bool
) -> ShapeTest:
    is_informative = np.abs(matrix).max(axis=1, initial=0) > 1e-9
    if not is_informative.any():
        return ShapeTest(null)
    z = fit.estimate_contrasts(matrix, *points).compute_z_scores()[is_informative]
    statistic = float((np.abs(z) if two_sided else z).max())
    maxima = simulate_maxima(fit.model, matrix[is_informative], two_sided=two_sided)
    return ShapeTest(null, statistic, compute_max_pvalue(statistic, maxima))
