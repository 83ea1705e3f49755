"""The ERC as the best linear slope of returns over a stated range of surprises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from erclab.analysis.parallel import one_thread
from erclab.analysis.regression.least_squares import fit_linear_model, solve_least_squares
from erclab.analysis.regression.sample import RegressionSample
from erclab.primitives.errors import InputError, require_level, require_one_of
from erclab.primitives.kernels.jit import Floats, Integers

DEFAULT_CENTRAL_FRACTION = 0.8
MIN_ROWS = 8
_MIN_VARYING_ROWS = 4
_FEW_EFFECTIVE_ROWS = 6
_ROUNDING = 1e-9
NEWS = ("all", "good", "bad")


@dataclass(frozen=True)
class ERCEstimate:
    """The result of `estimate_erc`.

    Attributes
    ----------
    estimate, std_error
        The slope, in units of return per unit of surprise, and its standard error.
    low, high
        The ends of its confidence interval.
    pvalue
        Two-sided, for a slope of zero.
    surprise_range
        The lowest and highest surprise that the slope describes, both included.
    row_count
        The rows in that range, less the singletons of absorbed effects.
    singleton_count
        Those singletons.
    cov_type
        The kind of standard error, in words.
    absorb
        The effects that were absorbed.
    """

    estimate: float
    std_error: float
    low: float
    high: float
    pvalue: float
    surprise_range: tuple[float, float]
    row_count: int
    singleton_count: int
    cov_type: str
    absorb: tuple[str, ...]


def estimate_erc(
    x: Any,
    y: Any,
    surprise_range: Sequence[float] | None = None,
    firm: Any = None,
    period: Any = None,
    controls: Any = None,
    absorb: Sequence[str] = (),
    *,
    weights: Any = None,
    news: str = "all",
    cov: str = "auto",
    lags: int | None = None,
    alpha: float = 0.05,
) -> ERCEstimate:
    """Estimate the ERC: the least-squares slope of returns over a range of surprises.

    It assumes no form for the response, and a jump at zero counts towards it. Under an S-shape it
    falls as the range widens, so report the range, and compare samples over one range.

    Parameters
    ----------
    x, y : array_like, shape (rows,)
        The surprise, not winsorised, and the abnormal return.
    surprise_range : (low, high), optional
        Rows outside it are left out. By default, the 10th and 90th percentiles of ``x``.
    firm, period : array_like, shape (rows,), optional
        Labels to cluster by. Periods must sort in time order.
    controls : DataFrame, shape (rows, controls), optional
        Columns that enter linearly.
    absorb
        Fixed effects: "firm", "period" or both.
    weights : array_like, shape (rows,), optional
    news : {"all", "good", "bad"}
        Whether to keep only the positive or the negative surprises of the range.
    cov, lags
        As in `fit_formula`, except that "auto" clusters by ``firm`` and by ``period`` from 5
        groups up, and absorbs the effects of fewer groups. Without clusters it is "HC3".
    alpha
        One less the confidence level.

    Returns
    -------
    ERCEstimate

    Raises
    ------
    InputError
        If a value is missing, or the rows in the range do not identify a slope.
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
    return fit_erc(sample, resolve_range(sample.x, surprise_range), news, alpha)


def fit_erc(
    sample: RegressionSample,
    surprise_range: tuple[float, float],
    news: str = "all",
    alpha: float = 0.05,
) -> ERCEstimate:
    """Run `estimate_erc` on a validated sample."""
    require_level(alpha)
    require_one_of("news", news, NEWS)
    low, high = surprise_range
    in_range = (low <= sample.x) & (sample.x <= high)
    if news == "good":
        low, in_range = max(low, 0.0), in_range & (sample.x > 0)
    elif news == "bad":
        high, in_range = min(high, 0.0), in_range & (sample.x < 0)
    counts = np.unique(sample.x[in_range], return_counts=True)[1]
    varying_count = counts.sum() - counts.max(initial=0)
    if counts.sum() < MIN_ROWS or varying_count < _MIN_VARYING_ROWS:
        raise InputError(
            f"The surprise range [{low:g}, {high:g}] has {counts.sum():,} row(s), of which "
            f"{varying_count:,} differ from the most common surprise; a slope needs {MIN_ROWS} and "
            f"{_MIN_VARYING_ROWS}. Give a wider range: the surprises run from {sample.x.min():g} "
            f"to {sample.x.max():g}."
        )
    with one_thread():
        rows = sample.select_estimation_rows(in_range)
        solution = solve_least_squares(rows, rows.x[:, np.newaxis])
        fit = fit_linear_model(rows, solution)
    slope = fit.estimate_contrasts(np.array([[0.0, 1.0]]))
    slope = slope._replace(df=limit_df(slope.df, solution.design[:, 0], np.zeros(len(rows), int)))
    interval_low, interval_high = slope.compute_interval(alpha)
    return ERCEstimate(
        estimate=slope.estimate.item(),
        std_error=slope.std_error.item(),
        low=interval_low.item(),
        high=interval_high.item(),
        pvalue=slope.compute_pvalues().item(),
        surprise_range=(low, high),
        row_count=len(rows),
        singleton_count=int(in_range.sum()) - len(rows),
        cov_type=fit.covariances[0].name,
        absorb=rows.absorb,
    )


def limit_df(df: Floats, regressor: Floats, codes: Integers) -> Floats:
    """Cap each group's df at Satterthwaite's, if only a few rows of ``regressor`` set its slope."""
    with np.errstate(invalid="ignore"):
        row_counts = np.bincount(codes, regressor**2) ** 2 / np.bincount(codes, regressor**4)
    return np.where(
        row_counts < _FEW_EFFECTIVE_ROWS, np.minimum(df, (row_counts - 1).clip(min=1)), df
    )


def compute_central_range(
    x: Floats, fraction: float = DEFAULT_CENTRAL_FRACTION
) -> tuple[float, float]:
    """Return the quantiles that enclose the central ``fraction`` of ``x``.

    Each end moves out to any value that differs from it only by rounding error, as one 0.06
    differs from another that was computed as 2.30 - 2.24.
    """
    tail = round((1 - fraction) / 2, 12)
    low, high = np.quantile(x, [tail, 1 - tail])
    inside = x[(low - _ROUNDING * abs(low) <= x) & (x <= high + _ROUNDING * abs(high))]
    return float(inside.min(initial=low)), float(inside.max(initial=high))


def resolve_range(x: Floats, surprise_range: Any) -> tuple[float, float]:
    """Validate a range of surprises, or return the default one for None."""
    if surprise_range is None:
        return compute_central_range(x)
    try:
        low, high = map(float, surprise_range)
    except TypeError, ValueError:
        low = high = np.nan
    if not low < high:
        raise InputError(
            f"surprise_range is {surprise_range!r}. Give two increasing numbers in the "
            "surprise's units, such as (-0.005, 0.005)."
        )
    return low, high
