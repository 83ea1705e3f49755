"""What a firm's own past says about its earnings. No value here depends on a later year."""

import numpy as np
import pandas as pd

from erclab.primitives.kernels.jit import Floats, Integers

GROWTH_CHANGES = 7
MIN_GROWTH_CHANGES = 4
MAX_AR_ORDER = 3
MIN_AR_YEARS = 8
_BATCH_CELLS = 200_000


def lagged(panel: pd.DataFrame, column: str, lags: int) -> Floats:
    """A column's value in each row's year and the ``lags`` years before: (rows, lags + 1).

    ``panel`` has one row a ``firm`` and ``year``. A year that it lacks gives NaN.
    """
    firms, years = pd.factorize(panel["firm"])[0], panel["year"].to_numpy(np.int64)
    # Firms lie far enough apart on one time line that no lag joins two of them.
    times = pd.Index(firms * (np.ptp(years) + lags + 1) + years)
    values = np.append(panel[column].to_numpy(float), np.nan)
    return np.column_stack([values[times.get_indexer(times - lag)] for lag in range(lags + 1)])


def yearly_changes(panel: pd.DataFrame, column: str, count: int) -> Floats:
    """The last ``count`` changes, each over the absolute earlier value, or NaN if that is zero."""
    values = lagged(panel, column, count)
    later, earlier = values[:, :-1], values[:, 1:]
    return (later - earlier) / np.where(earlier == 0, np.nan, np.abs(earlier))


def past_growth(panel: pd.DataFrame) -> pd.Series:
    """The median of at least four of the last seven yearly changes of ``eps``."""
    changes = pd.DataFrame(yearly_changes(panel, "eps", GROWTH_CHANGES), panel.index)
    return changes.median(axis=1).where(changes.count(axis=1) >= MIN_GROWTH_CHANGES)


def persistent_earnings(panel: pd.DataFrame) -> pd.Series:
    """Each row's `ar_forecast` from its unbroken run of ``eps``, if that has eight years or more.

    ``panel`` is sorted by ``firm`` and ``year``.
    """
    known = panel[panel["eps"].notna()]
    starts_run = (known["year"].diff() != 1) | (known["firm"] != known["firm"].shift())
    lengths = known.groupby(starts_run.astype(bool).cumsum()).cumcount().to_numpy() + 1
    eps, forecasts = known["eps"].to_numpy(), np.full(len(known), np.nan)
    for length in np.unique(lengths[lengths >= MIN_AR_YEARS]):
        ends = np.flatnonzero(lengths == length)
        for batch in np.array_split(ends, 1 + len(ends) * length // _BATCH_CELLS):
            forecasts[batch] = ar_forecast(eps[batch[:, np.newaxis] + np.arange(1 - length, 1)])[0]
    return pd.Series(forecasts, known.index).reindex(panel.index)


def ar_forecast(series: Floats) -> tuple[Floats, Integers]:
    """One-step forecasts by AR(0..3) with a constant, and the orders, which AIC chooses.

    As in statsmodels' ``ar_select_order``, all orders are compared on the same years, and the
    winner is fitted again on all that it can use.

    Parameters
    ----------
    series : (firms, years)
        Oldest first, with eight years or more.
    """
    level = series.mean(axis=1)
    centred = series - level[:, np.newaxis]
    count = series.shape[1] - MAX_AR_ORDER
    # In the triangle of a QR, the last column holds what each added lag explains.
    rows = _autoregression(centred, MAX_AR_ORDER)[:, :-1]
    squares = np.asarray(np.linalg.qr(rows, mode="r"))[:, :, -1] ** 2
    rss = squares[:, ::-1].cumsum(axis=1)[:, -2::-1]
    # Below this floor, rounding would choose the order of a series that is fitted exactly.
    floor = 1e-24 * (series**2).sum(axis=1, keepdims=True) + 1e-300
    orders = (count * np.log(np.maximum(rss, floor)) + 2 * np.arange(MAX_AR_ORDER + 1)).argmin(1)
    forecasts = level.copy()
    for order in np.unique(orders[orders > 0]):
        rows = _autoregression(centred[orders == order], order)
        weights = np.linalg.pinv(rows[:, :-1, :-1], rcond=1e-12) @ rows[:, :-1, -1:]
        forecasts[orders == order] += (rows[:, -1:, :-1] @ weights).ravel()
    return forecasts, orders


def _autoregression(series: Floats, order: int) -> Floats:
    """(firms, years, 1 + lags + target), ending with the next year, whose target is NaN."""
    padded = np.pad(series, ((0, 0), (0, 1)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, order + 1, axis=1)
    lags, target = windows[:, :, -2::-1], windows[:, :, -1:]
    return np.concatenate([np.ones_like(target), lags, target], axis=2)
