"""The mean return as a function of the surprise, with bands that assume no form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from erclab.analysis.formulas.bands import add_event_interval
from erclab.analysis.formulas.observations import as_numbers
from erclab.analysis.parallel import one_thread
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.regression.simultaneous import simulate_maxima
from erclab.analysis.response.coefficient import resolve_range
from erclab.analysis.response.shape import (
    ShapeTest,
    run_jump_test,
    run_monotonicity_test,
    run_symmetry_test,
)
from erclab.analysis.response.spline_fit import SplineFit, fit_spline, select_curve_sample
from erclab.primitives.errors import require_level
from erclab.primitives.kernels.jit import Floats

_TAIL_FRACTION = 0.01
_OUTER_FRACTION, _TAIL_FACTOR = 0.04, 1.5
# A small basis misses a sharp bend by up to a standard error, which a maximum is sensitive to.
_SMALL_BASIS_SIZE, _BIAS_ALLOWANCE = 10, 0.15
_GRID_QUANTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ResponseCurve:
    """The result of `estimate_response_curve`.

    Attributes
    ----------
    surprise_range
        The lowest and highest surprise of the rows that were used. The curve is NaN outside it.
    row_count
        The number of those rows.
    cov_type
        The kind of standard error, in words.
    merged_controls
        Controls that are functions of the surprise, such as its size. Their effect cannot be
        separated from the curve, so the curve includes it.
    alpha
        One less the confidence level of every band.
    """

    surprise_range: tuple[float, float]
    row_count: int
    cov_type: str
    merged_controls: tuple[str, ...]
    alpha: float
    fit: SplineFit = field(repr=False)
    sample: RegressionSample = field(repr=False)

    def evaluate(self, surprises: Any) -> pd.DataFrame:
        """Return the curve and its slope, with their bands.

        Parameters
        ----------
        surprises : float or array_like, shape (points,)

        Returns
        -------
        DataFrame
            One row per ``surprise``: the mean return's ``estimate`` and ``std_error``; the
            pointwise band ``low`` and ``high``; the band ``uniform_low`` and ``uniform_high``,
            which covers the whole curve at once; and the slope ``erc``, with ``erc_low`` and
            ``erc_high``. The slope is NaN at zero, where the curve may jump.
        """
        points = as_numbers(np.atleast_1d(surprises), "surprises")
        inside = points.clip(*self.surprise_range)
        with one_thread():
            values = self.fit.estimate_contrasts(self.fit.basis.evaluate(inside), inside)
            slopes = self.fit.estimate_slopes(inside)
            critical_values = self._critical_value * self._get_tail_factors(inside)
        erc_low, erc_high = slopes.compute_interval(self.alpha)
        low, high = values.compute_interval(self.alpha)
        uniform_low, uniform_high = values.compute_interval(2 * special.ndtr(-critical_values))
        columns = {
            "estimate": values.estimate,
            "std_error": values.std_error,
            "low": low,
            "high": high,
            "uniform_low": np.minimum(uniform_low, low),
            "uniform_high": np.maximum(uniform_high, high),
            "erc": slopes.estimate,
            "erc_low": erc_low,
            "erc_high": erc_high,
        }
        known = {name: np.where(inside == points, one, np.nan) for name, one in columns.items()}
        return pd.DataFrame({"surprise": points} | known)

    def predict_return(self, surprises: Any) -> pd.DataFrame:
        """Return the mean return's interval, and ``event_low`` and ``event_high`` for one event.

        The latter come from the residuals of the events with the nearest surprises.
        """
        band = self.evaluate(surprises)[["surprise", "estimate", "std_error", "low", "high"]]
        x, coefficients = self.sample.x, self.fit.model.coefficients
        residuals = self.sample.y - self.fit.basis.evaluate(x) @ coefficients
        return add_event_interval(band, x, residuals, len(coefficients), self.alpha)

    @cached_property
    def grid(self) -> Floats:
        """The percentiles of the surprises that were used."""
        points = np.quantile(self.sample.x, _GRID_QUANTILES, method="nearest")
        return np.unique([*points, *[0.0] * self.fit.basis.has_zero_level])

    @cached_property
    def monotonicity(self) -> ShapeTest:
        """The test that the curve never falls."""
        with one_thread():
            return run_monotonicity_test(self.fit, self.sample.x)

    @cached_property
    def symmetry(self) -> ShapeTest:
        """The test that bad news moves the return as far as good news of the same size."""
        with one_thread():
            return run_symmetry_test(self.fit, self.sample.x)

    @cached_property
    def jump(self) -> ShapeTest:
        """The test that the curve has no jump at zero, with the jump's size and interval."""
        with one_thread():
            return run_jump_test(self.fit, self.sample, self.alpha)

    @cached_property
    def _critical_value(self) -> float:
        """The z value at which the intervals on `grid` all cover together."""
        matrix, factors = self.fit.basis.evaluate(self.grid), self._get_tail_factors(self.grid)
        maxima = simulate_maxima(self.fit.model, matrix, two_sided=True, divisors=factors)
        allowance = _BIAS_ALLOWANCE * (matrix.shape[1] <= _SMALL_BASIS_SIZE)
        return float(np.quantile(maxima, 1 - self.alpha)) + allowance

    def _get_tail_factors(self, points: Floats) -> Floats:
        """Return the factor on the critical value, which rises in the outer tails.

        Few, noisy rows decide the curve there, so its bias and its t statistics' tails are largest.
        """
        return np.interp(points, self._tail_edges, [_TAIL_FACTOR, 1, 1, _TAIL_FACTOR])

    @cached_property
    def _tail_edges(self) -> Floats:
        return np.quantile(self.sample.x, [0, _OUTER_FRACTION, 1 - _OUTER_FRACTION, 1])


def estimate_response_curve(
    x: Any,
    y: Any,
    surprise_range: Sequence[float] | None = None,
    firm: Any = None,
    period: Any = None,
    controls: Any = None,
    absorb: Sequence[str] = (),
    *,
    weights: Any = None,
    cov: str = "auto",
    lags: int | None = None,
    alpha: float = 0.05,
) -> ResponseCurve:
    """Estimate the mean return at each surprise, with no assumed form.

    The curve is a regression spline on each side of zero, with a level of its own at exactly
    zero. It holds the controls at their means, and averages over the absorbed effects.

    Parameters
    ----------
    x, y : array_like, shape (rows,)
        The surprise, not winsorised, and the abnormal return.
    surprise_range : (low, high), optional
        Rows outside it are left out. By default, the 1st and 99th percentiles of ``x``.
    firm, period, controls, absorb, weights, cov, lags, alpha
        As in `estimate_erc`.

    Returns
    -------
    ResponseCurve

    Raises
    ------
    InputError
        If a value is missing, or the rows in the range do not identify a curve.
    """
    sample = RegressionSample.from_arrays(
        x,
        y,
        firm=firm,
        period=period,
        weights=weights,
        controls=controls,
        absorb=absorb,
        cov=cov,
        lags=lags,
    )
    sample.require_no_missing_codes()
    limits = None if surprise_range is None else resolve_range(sample.x, surprise_range)
    return fit_response_curve(sample, limits, alpha)


def fit_response_curve(
    sample: RegressionSample, surprise_range: tuple[float, float] | None = None, alpha: float = 0.05
) -> ResponseCurve:
    """Run `estimate_response_curve` on a validated sample."""
    require_level(alpha)
    surprise_range = surprise_range or (
        float(np.quantile(sample.x, _TAIL_FRACTION, method="lower")),
        float(np.quantile(sample.x, 1 - _TAIL_FRACTION, method="higher")),
    )
    with one_thread():
        rows = select_curve_sample(sample, surprise_range)
        fit = fit_spline(rows)
    return ResponseCurve(
        surprise_range=(float(rows.x.min()), float(rows.x.max())),
        row_count=len(rows),
        cov_type=fit.model.covariances[0].name,
        merged_controls=tuple(n for n in sample.control_names if n not in rows.control_names),
        alpha=alpha,
        fit=fit,
        sample=rows,
    )
