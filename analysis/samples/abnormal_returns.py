"""Abnormal returns over windows of trading days."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from erclab.analysis.datasets.price_faults import MAX_DAILY_RATIO
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.market import Market
from erclab.analysis.samples.price_history import PriceHistory, key_of

_BATCH_CELLS = 2**18


@dataclass(frozen=True)
class DailyReturns:
    """Securities' returns on the market's calendar."""

    history: PriceHistory
    market: Market

    def of(self, securities: np.ndarray, first: np.ndarray, width: int) -> np.ndarray:
        """Simple returns, events x ``width``, from the positions ``first``. NaN if missing."""
        history, securities = self.history, securities[:, None]
        positions = first[:, None] + np.arange(-1, width)
        days = self.market.days.take(positions, mode="clip")
        if history.returns is not None:
            returns = history.on(history.returns, securities, days[:, 1:])
        else:
            assert history.level is not None
            levels = history.on(history.level, securities, days)
            returns = levels[:, 1:] / levels[:, :-1] - 1
            returns[positions[:, 1:] == 0] = np.nan
        returns[(positions[:, 1:] < 0) | (positions[:, 1:] >= len(self.market.days))] = np.nan
        return returns

    def compute_market_adjusted(
        self, securities: ArrayLike, first: ArrayLike, width: int
    ) -> np.ndarray:
        """Return the simple returns of `of`, less the market's."""
        first = np.asarray(first)
        index = self.market.take(self.market.returns, first[:, None] + np.arange(width))
        return self.of(np.asarray(securities), first, width) - index

    def skips_a_day(self, securities: np.ndarray, first: np.ndarray, width: int) -> np.ndarray:
        """Where, among those returns, the security moved on a day that the calendar lacks."""
        days = self.market.days.take(first[:, None] + np.arange(-1, width), mode="clip")
        return np.diff(self._stray_keys.searchsorted(key_of(securities[:, None], days))) > 0

    @cached_property
    def _stray_keys(self) -> np.ndarray:
        history = self.history
        rows = np.flatnonzero(np.isin(history.days(slice(None)), self.market.days, invert=True))
        return history.keys[rows[history.moves(rows)]]


def abnormal_returns(
    daily: DailyReturns, events: pd.DataFrame, settings: EventSettings
) -> pd.DataFrame:
    """Each event's abnormal return, and what would make it unusable.

    Parameters
    ----------
    events
        ``security``, and the positions ``day0``, ``first`` and ``last``.

    Returns
    -------
    DataFrame
        ``car``; whether the window has a ``price_gap`` or a ``market_gap``; the ``largest_rise``
        and ``largest_fall`` of one day, in logs; and, for a fitted model, ``estimation_days``.
    """
    width = int((events["last"] - events["first"]).max()) + 1
    cells = width + settings.estimation_days * (settings.model != "market_adjusted")
    with np.errstate(divide="ignore", invalid="ignore"):  # a total loss has no log return
        parts = [_batch(daily, part, width, settings) for part in batches(events, cells)]
    return pd.concat(parts)


def batches(events: pd.DataFrame, cells: int) -> Iterator[pd.DataFrame]:
    """Few enough events at a time for ``cells`` values each to take little memory."""
    size = max(_BATCH_CELLS // cells, 1)
    return (events.iloc[start : start + size] for start in range(0, len(events), size))


def _batch(
    daily: DailyReturns, events: pd.DataFrame, width: int, settings: EventSettings
) -> pd.DataFrame:
    securities, first, last = (events[name].to_numpy() for name in ("security", "first", "last"))
    positions = first[:, None] + np.arange(width)
    is_inside = positions <= last[:, None]
    simple = daily.of(securities, first, width)
    actual = np.log1p(simple) if settings.returns == "log" else simple
    expected, regressors = _benchmark(daily.market, positions, settings)
    is_unknown = np.isnan(expected + regressors.sum(axis=2))
    found = {
        "price_gap": (np.isnan(simple) & is_inside).any(axis=1),
        "market_gap": ((is_unknown | daily.skips_a_day(securities, first, width)) & is_inside).any(
            axis=1
        ),
        "largest_rise": np.where(is_inside, np.log1p(simple), 0).max(axis=1),
        "largest_fall": np.where(is_inside, -np.log1p(simple), 0).max(axis=1),
    }
    if settings.model != "market_adjusted":
        start = np.minimum(first, events["day0"].to_numpy()) - settings.estimation_gap
        coefficients, found["estimation_days"] = _fit(daily, securities, start, settings)
        expected = expected + np.einsum("edk,ek->ed", regressors, coefficients)
    totals = [_total(np.where(is_inside, side, 0), settings) for side in (actual, expected)]
    return pd.DataFrame(found | {"car": totals[0] - totals[1]}, events.index)


def _benchmark(
    market: Market, positions: np.ndarray, settings: EventSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The expected return's fixed part, and the regressors of its fitted part on a last axis."""

    def kind(simple: np.ndarray) -> np.ndarray:
        return np.log1p(simple) if settings.returns == "log" else simple

    index, ones = market.take(kind(market.returns), positions), np.ones(positions.shape)
    if settings.model == "market_adjusted":
        return index, np.empty((*positions.shape, 0))
    if market.factors is None:
        return 0 * ones, np.stack([ones, index], axis=2)
    riskfree, excess, *others = market.factors.to_numpy().T
    series = [kind(riskfree + excess) - kind(riskfree), *others]
    regressors = np.stack([ones, *(market.take(one, positions) for one in series)], axis=2)
    # The index is not used, but it is missing wherever the calendar has a gap.
    return market.take(kind(riskfree), positions) + 0 * index, regressors


def _fit(
    daily: DailyReturns, securities: np.ndarray, end: np.ndarray, settings: EventSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's least-squares coefficients on the days before ``end``, and their number."""
    width = settings.estimation_days
    simple = daily.of(securities, end - width, width)
    fixed, x = _benchmark(daily.market, end[:, None] + np.arange(-width, 0), settings)
    y = (np.log1p(simple) if settings.returns == "log" else simple) - fixed
    is_used = np.isfinite(y + x.sum(axis=2)) & ~daily.skips_a_day(securities, end - width, width)
    is_used &= np.abs(np.log1p(simple)) < np.log(MAX_DAILY_RATIO)
    x[~is_used], y[~is_used] = 0, 0
    transposed = x.transpose(0, 2, 1)
    coefficients = np.linalg.pinv(transposed @ x, hermitian=True) @ (transposed @ y[..., None])
    return coefficients[..., 0], is_used.sum(axis=1)


def _total(returns: np.ndarray, settings: EventSettings) -> np.ndarray:
    if settings.aggregate == "cumulative":
        return returns.sum(axis=1)
    return np.exp(returns.sum(axis=1)) if settings.returns == "log" else (1 + returns).prod(axis=1)
