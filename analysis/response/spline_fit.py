"""Fitting the response spline: its rows, its controls and its number of functions."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from erclab.analysis.formulas.nuisance import find_determined_controls
from erclab.analysis.regression.least_squares import (
    Contrasts,
    LinearFit,
    Solution,
    fit_linear_model,
    solve_least_squares,
)
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.response.spline import MIN_PIECE_ROWS, ResponseBasis
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

MIN_ROWS = 15
_MAX_FUNCTIONS = 30
_EVEN_FRACTION = 0.6  # the asymmetry is smaller than the S, so it needs fewer functions
_GROWTH_FACTOR = 1.5
_TYPICAL_SIGNAL_TO_NOISE = 0.1
_SLOPE_BIAS_ALLOWANCE = 0.5  # in standard errors
# A larger basis must gain this chi-squared for each added function, and this much besides.
_GAIN_PER_FUNCTION, _GAIN_MARGIN = 2.0, 4.0


class SolvedSpline(NamedTuple):
    """A basis with its least-squares solution."""

    basis: ResponseBasis
    solution: Solution

    def differentiate(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the slopes at ``points``, and their variances under independent unit errors."""
        matrix = self.basis.differentiate(points)[:, 1:]
        return matrix @ self.solution.slopes, self.solution.compute_unit_variances(matrix)


class SplineFit(NamedTuple):
    """A basis with its fitted model. ``solved`` has that spline, and then a neighbour in size."""

    basis: ResponseBasis
    model: LinearFit
    solved: tuple[SolvedSpline, SolvedSpline]

    def estimate_slopes(self, points: Floats) -> Contrasts:
        """Estimate slopes, with a standard error that includes their estimated bias.

        A slope is more biased than a value. The squared bias is the squared difference from the
        neighbouring spline's slope, less the part of that difference that noise explains, plus an
        allowance for a bias that is too small to estimate.
        """
        slopes = self.estimate_contrasts(self.basis.differentiate(points), points)
        (own, own_variance), (other, other_variance) = (
            s.differentiate(points) for s in self.solved
        )
        variance = slopes.std_error**2
        with np.errstate(divide="ignore", invalid="ignore"):  # at zero, where there is no slope
            noise = variance * np.abs(other_variance / own_variance - 1)
        squared_bias = ((other - own) ** 2 - noise).clip(min=0)
        squared_bias += _SLOPE_BIAS_ALLOWANCE**2 * variance
        return slopes._replace(std_error=np.sqrt(variance + squared_bias))

    def estimate_contrasts(self, matrix: Floats, *points: Floats) -> Contrasts:
        """Estimate contrasts of the curve, each with the df of the thinnest piece that it uses.

        Each array in ``points`` has one of the surprises behind each row of ``matrix``.
        """
        contrasts = self.model.estimate_contrasts(matrix)
        dfs = [contrasts.df, *map(self.basis.count_residual_df, points)]
        return contrasts._replace(df=np.min(dfs, axis=0))


def select_curve_sample(
    sample: RegressionSample, surprise_range: tuple[float, float]
) -> RegressionSample:
    """Keep the rows in the range, and the controls that are no function of the surprise.

    A sign with under `MIN_PIECE_ROWS` rows is left out, since its level has no standard error.
    """
    x = sample.x
    is_kept = (surprise_range[0] <= x) & (x <= surprise_range[1])
    for is_on_side in (x < 0, x > 0):
        is_kept &= ~is_on_side | ((is_kept & is_on_side).sum() >= MIN_PIECE_ROWS)
    if is_kept.sum() < MIN_ROWS or not np.ptp(x[is_kept]):
        raise InputError(
            f"The surprise range [{surprise_range[0]:g}, {surprise_range[1]:g}] has "
            f"{is_kept.sum():,} usable row(s) with {len(np.unique(x[is_kept])):,} distinct "
            f"surprise(s); a curve needs {MIN_ROWS} with two. Give more rows, or a wider range."
        )
    rows = sample.select_estimation_rows(is_kept)
    return rows.select_controls(~find_determined_controls(rows.x[np.newaxis], rows.controls.T))


def fit_spline(sample: RegressionSample) -> SplineFit:
    """Fit the spline with a default number of functions, or more if the data reject that.

    The default number of functions grows as the fifth root of the information in the rows: their
    count, scaled up if the curve explains more of the variance than it does for announcement
    returns. If a larger basis fits clearly better, the basis grows until that stops, and then once
    more: one that a fit test accepts can still have a bias as large as its error.
    """
    odd_count, even_count = _count_default_functions(len(sample))
    solved = [_solve_basis(sample, odd_count, even_count)]
    counts = _count_default_functions(len(sample) * _estimate_information_ratio(solved[0].solution))
    if counts[0] > odd_count:
        with suppress(InputError):  # the rows do not identify it
            solved, odd_count = [_solve_basis(sample, *counts)], counts[0]
    is_enlarged = False
    while odd_count < _MAX_FUNCTIONS:
        odd_count = round(_GROWTH_FACTOR * odd_count)
        try:
            solved = [solved[-1], _solve_basis(sample, odd_count, odd_count)]
        except InputError:  # the rows do not identify it
            break
        if not _is_clearly_better(solved[1].solution, solved[0].solution):
            break
        is_enlarged = True
    selected, neighbour = (solved[-1], solved[0]) if is_enlarged else (solved[0], solved[-1])
    model = fit_linear_model(sample, selected.solution)
    return SplineFit(selected.basis, model, (selected, neighbour))


def _count_default_functions(information: float) -> tuple[int, int]:
    """Return the function counts of the odd and the even part, for that many typical rows."""
    odd_count = min(max(4, round(0.85 * information**0.2)), _MAX_FUNCTIONS)
    return odd_count, max(3, round(_EVEN_FRACTION * odd_count))


def _estimate_information_ratio(solution: Solution) -> float:
    """Return the ratio of explained to residual variance, over its typical value."""
    explained = ((solution.cholesky @ solution.slopes) ** 2).sum()
    residual = solution.residuals @ solution.residuals + 1e-12 * explained
    return float(explained / residual / _TYPICAL_SIGNAL_TO_NOISE) if explained else 0.0


def _solve_basis(sample: RegressionSample, odd_count: int, even_count: int) -> SolvedSpline:
    basis = ResponseBasis.from_surprises(sample.x, odd_count, even_count)
    return SolvedSpline(basis, solve_least_squares(sample, basis.evaluate(sample.x)[:, 1:]))


def _is_clearly_better(larger: Solution, smaller: Solution) -> bool:
    """Compare the gain in fit with the noise on the rows where the two fits differ."""
    added_count = len(larger.slopes) - len(smaller.slopes)
    squares = larger.residuals**2
    gain = smaller.residuals @ smaller.residuals - squares.sum()
    differences = (larger.residuals - smaller.residuals) ** 2
    if added_count <= 0 or gain <= 0 or not differences.any():
        return False
    noise = np.maximum(squares.mean(), differences @ squares / differences.sum())
    return bool(gain > noise * (_GAIN_PER_FUNCTION * added_count + _GAIN_MARGIN))
