"""Bias correction of a forest's mean slope, which also gives that slope a standard error.

A forest holds the proxies only roughly constant, so part of their effect is attributed to earnings.
A ridge regression of its out-of-bag errors measures that bias. The regression lets the slope vary
with the proxies and with return on equity, and its slope is averaged over all firms, as in
Starica's equation (16). The result is a one-step estimator, as in debiased machine learning.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats

from erclab.analysis.levels.forests import WITHIN, CrossSection, slopes_along
from erclab.primitives.kernels.jit import Floats

# Ridge penalties, in units of one row's squared regressor. They vanish relative to a large sample.
_LIGHT_PENALTY, _MEDIUM_PENALTY, _HEAVY_PENALTY = 0.01, 0.1, 1.0
_KNOT_QUANTILES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_MIN_INDUSTRY_SIZE, _MAX_INDUSTRY_COUNT = 10, 200
_PRICE_FLOOR_QUANTILE = 0.1


class SlopeCorrection(NamedTuple):
    """What the out-of-bag errors say about a forest's slopes.

    Attributes
    ----------
    erc
        The corrected mean slope over all firms.
    influence
        Each firm's contribution to the error of ``erc``. Its norm is the standard error.
    calibration, calibration_se
        The regression coefficient of the corrected slopes on the forest's, across firms: 1 if the
        forest's differences between firms are real, and 0 if they are noise. NaN if there are none.
    """

    erc: float
    influence: Floats
    calibration: float
    calibration_se: float

    def compute_shrinkage(self) -> float:
        """Return the posterior mean of the calibration, under a uniform prior on 0 to 1."""
        mean, std_error = self.calibration, self.calibration_se
        if not std_error > 0:
            return float(np.nan_to_num(np.clip(mean, 0, 1)))
        bounds = (np.array([0, 1]) - mean) / std_error
        return float(np.clip(stats.truncnorm.mean(*bounds, loc=mean, scale=std_error), 0, 1))


class _Terms(NamedTuple):
    """A block of regressors: ``values`` for the rows in range, and ``slopes`` for all firms.

    ``slopes`` is None if the regressors do not depend on earnings.
    """

    values: Floats
    slopes: Floats | None
    penalty: float


def correct_slopes(section: CrossSection, curves: Floats) -> SlopeCorrection:
    """Estimate the mean slope of one year from a forest's out-of-bag ICE curves.

    Parameters
    ----------
    section
        The year's firms.
    curves : (firms, grid)
        Each firm's ICE curve on ``section.grid``, from the trees that did not see the firm.

    Returns
    -------
    SlopeCorrection
    """
    grid, earnings, forest_slopes = (
        section.grid[WITHIN],
        section.inputs[:, 0],
        section.slopes(curves),
    )
    is_in_range = (grid[0] <= earnings) & (earnings <= grid[-1])
    curves = curves[:, WITHIN]
    predicted = _interpolate_curves(grid, curves[is_in_range], earnings[is_in_range])
    blocks = list(_build_terms(section, is_in_range, curves, predicted))
    # The size of a pricing error is about proportional to the price.
    root_weights = 1 / np.maximum(predicted, np.quantile(predicted, _PRICE_FLOOR_QUANTILE))
    root_weights /= np.sqrt(np.mean(root_weights**2))
    regressors = np.column_stack([block.values for block in blocks]) * root_weights[:, np.newaxis]
    errors = (section.price[is_in_range] - predicted) * root_weights
    penalties = np.concatenate([np.full(block.values.shape[1], block.penalty) for block in blocks])
    solver = linalg.solve(regressors.T @ regressors + np.diag(penalties), regressors.T)
    leverages = np.einsum("ij,ji->i", regressors, solver)
    jackknife_residuals = (errors - regressors @ (solver @ errors)) / (1 - leverages)

    def estimate_sum(firm_weights: Floats) -> tuple[float, Floats]:
        """Return a weighted sum of the corrected slopes, and each row's influence on it."""
        loadings = [
            np.zeros(block.values.shape[1]) if block.slopes is None else firm_weights @ block.slopes
            for block in blocks
        ]
        row_weights = np.concatenate(loadings) @ solver
        total = firm_weights @ forest_slopes + row_weights @ errors
        return float(total), row_weights * jackknife_residuals

    firm_count, deviations = len(earnings), forest_slopes - forest_slopes.mean()
    erc, row_influence = estimate_sum(np.full(firm_count, 1 / firm_count))
    influence = deviations / firm_count
    influence[is_in_range] += row_influence
    if len(section.names) == 1 or not deviations.any():
        return SlopeCorrection(erc, influence, np.nan, np.nan)
    calibration, row_influence = estimate_sum(deviations / (deviations @ deviations))
    return SlopeCorrection(erc, influence, calibration, float(np.linalg.norm(row_influence)))


def _interpolate_curves(grid: Floats, curves: Floats, points: Floats) -> Floats:
    """Return each curve's value at its own point, by linear interpolation along ``grid``."""
    positions = np.interp(points, grid, np.arange(len(grid)))
    left, rows = np.minimum(positions.astype(int), len(grid) - 2), np.arange(len(points))
    return curves[rows, left] + (positions - left) * (curves[rows, left + 1] - curves[rows, left])


def _build_terms(
    section: CrossSection, is_in_range: np.ndarray, curves: Floats, predicted: Floats
) -> Iterator[_Terms]:
    """Yield the regressors. All are free of units, so that the penalties suit any currency."""
    grid, earnings = section.grid[WITHIN], section.inputs[is_in_range, 0]
    width, ones = np.ptp(grid), np.ones((len(curves), 1))
    grid_offsets, offsets = (grid - grid.mean()) / width, (earnings - grid.mean()) / width

    def build_controls(columns: Floats, penalty: float) -> _Terms:
        return _Terms(columns[is_in_range], None, penalty)

    def build_interactions(
        values: Floats, slopes: Floats | float, columns: Floats, penalty: float
    ) -> _Terms:
        """Multiply ``columns`` by one function of earnings, given by its values and its slopes."""
        return _Terms(
            values[:, np.newaxis] * columns[is_in_range],
            np.reshape(slopes, (-1, 1)) * columns,
            penalty,
        )

    yield build_controls(ones, 0)
    yield build_interactions(offsets, 1 / width, ones, 0)
    for power in (2, 3):
        slope = slopes_along(grid, grid_offsets**power)
        yield build_interactions(offsets**power, slope, ones, _LIGHT_PENALTY)
    # With its own curves as a regressor, the regression can discard the forest where it is wrong.
    price_scale = curves.mean()
    levels = curves.mean(axis=1, keepdims=True) / price_scale
    shapes = predicted / price_scale - levels[is_in_range, 0]
    yield build_interactions(shapes, slopes_along(grid, curves) / price_scale, ones, _LIGHT_PENALTY)
    yield build_controls(levels, _LIGHT_PENALTY)

    proxies = pd.DataFrame(section.inputs[:, 1:], columns=section.names[1:])
    if "sic" in proxies:
        industries = _build_industry_dummies(proxies.pop("sic"))
        yield build_controls(np.hstack([industries, industries * (levels - 1)]), _MEDIUM_PENALTY)
        yield build_interactions(offsets, 1 / width, industries, _HEAVY_PENALTY)
    ranks = _compute_z_scores(proxies.rank())
    # Slopes do not vary with `levels`: its noise comes from the same prices, and would bias them.
    traits = np.hstack([ranks, _compute_z_scores(proxies)])
    yield build_controls(np.hstack([traits, ranks**2]), _LIGHT_PENALTY)
    yield build_controls(np.hstack([proxies.isna(), ranks * levels]), _MEDIUM_PENALTY)
    yield build_interactions(offsets, 1 / width, traits, _MEDIUM_PENALTY)

    book = proxies["bvps"].clip(lower=0).to_numpy() if "bvps" in proxies else np.zeros(len(curves))
    in_range_book = book[is_in_range]
    if not (has_return := (in_range_book > 0) & (earnings > 0)).any():
        return
    # A firm with a small book value is rarely at the top of the range. Its slope there comes from
    # the firms with the same return on equity: a linear spline in that return, times book value.
    knots = np.quantile(earnings[has_return] / in_range_book[has_return], _KNOT_QUANTILES)
    for quantile, knot in zip(_KNOT_QUANTILES, knots, strict=True):
        values = np.minimum(earnings, knot * in_range_book) / width
        slopes = slopes_along(grid, np.minimum(grid, knot * book[:, np.newaxis])) / width
        yield build_interactions(values, slopes, ones, _MEDIUM_PENALTY)
        if quantile == 0.5:
            yield build_interactions(values, slopes, ranks, _MEDIUM_PENALTY)
            # The spline is linear below its first knot, where the largest book values are.
            roots = np.sqrt(knot * book[:, np.newaxis]) / width
            root_slope = slopes_along(grid, np.sqrt(grid))
            yield build_interactions(np.sqrt(earnings), root_slope, 3 * roots, _LIGHT_PENALTY)


def _compute_z_scores(columns: pd.DataFrame) -> Floats:
    """Return z-scores, with 0 for a missing value and for a column that is constant."""
    deviations, std = columns - columns.mean(), columns.std()
    return (deviations / std.where(std > 1e-12 * columns.abs().max())).fillna(0).to_numpy(float)


def _build_industry_dummies(codes: pd.Series) -> Floats:
    """Group by full code where enough firms share it, or else without its last two digits."""
    min_size = max(_MIN_INDUSTRY_SIZE, len(codes) / _MAX_INDUSTRY_COUNT)

    def mask_small(groups: pd.Series) -> pd.Series:
        return groups.where(groups.map(groups.value_counts()) >= min_size)

    fine = mask_small(codes)
    coarse = mask_small((codes // 100).where(fine.isna()))
    return np.hstack([pd.get_dummies(fine), pd.get_dummies(coarse)], dtype=float)
