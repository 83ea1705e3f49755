"""Telling, from the closes alone, that they are adjusted for later dividends, and by how much.

Shares trade in ticks. An adjustment scales the ticks with the prices, so the closes of a month
still lie on a grid, whose step grows a little at each dividend. Splits change the step seldom and
by round ratios, and simulated prices have one grid or none, so neither looks like this.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.samples.attrition import Ledger
from erclab.analysis.samples.price_history import PriceHistory
from erclab.analysis.samples.ticks import CENT, HALVING, ROUNDING, grids, some
from erclab.analysis.samples.timing import day_numbers

MEND = "Give a file with the unadjusted close, as from yfinance with auto_adjust=False."
# Restoring takes a hundredth of a second a firm, and can itself be some percent out.
_TOLERATED = 0.05
# So many firms are looked at first: about a second's work at most.
_FIRMS = 30
_DECIMAL_TICKS = np.datetime64("2001-04-09").astype(int)
_FEWEST_DIVIDENDS, _LONGEST_GAP, _QUARTER = 3, 330, 91
_SMALL_DIVIDEND, _LARGEST_DIVIDEND = 0.019, 0.06
# Stock dividends are round percentages. The rarer must match closely, or cash would too often.
_STOCK_DIVIDENDS = np.log1p(np.array([2, 2.5, 3, 4, 5, 6, 1, 1.5, 3.5, 4.5, 5.5]) / 100)
_WIDEST_MATCH = np.repeat([np.inf, 3e-4], [6, 5])
# Returns that outrun the close by this much in all show that it lacks their dividends.
_CLEARLY_PAID = 0.01
# Up to doublings, the usual splits: so 3 for 1 is 1.5, and 10 for 1 is 1.25.
_SPLITS = np.log([1, 1.25, 4 / 3, 1.5, 1.75])
# From a file's end to its download: how much a yield may grow, and the longest usual time.
_YIELD_GROWTH, _MOST_DAYS_AFTER = 2.5, 16 * 365


class _Adjustment(NamedTuple):
    """Of one security, in logs.

    Attributes
    ----------
    within
        The dividends from each day that was asked for to the last grid.
    gap
        How far that grid is below a cent, for the dividends and the splits up to the download.
    days_after
        The days of dividends in the gap, if the file shows them.
    """

    within: np.ndarray
    daily_yield: float = 0.0
    gap: float = 0.0
    days_after: float | None = None

    def shortfalls(self, usual_days_after: float) -> np.ndarray:
        """One less the adjusted price over the traded one."""
        expected = self.daily_yield * (self.days_after or usual_days_after)
        readings = (self.gap - _SPLITS + ROUNDING) % HALVING - ROUNDING
        # No split is likeliest, unless one explains all, or the dividends would be too many.
        likeliest = readings[0], readings[np.abs(readings - expected).argmin()]
        plausible = [reading for reading in likeliest if reading <= _YIELD_GROWTH * expected]
        after = plausible[0] if plausible and readings.min() > ROUNDING else 0
        return -np.expm1(-np.maximum(self.within + after, 0))


def restore_prices(ledger: Ledger, history: PriceHistory, date: str, is_accepted: bool) -> None:
    """Warn if the rows' prices are adjusted; and if they are far too low, raise them."""
    rows = ledger.rows[ledger.rows["price"].notna()]
    if history.is_as_traded or rows.empty:
        return
    days, places = day_numbers(rows[date]), rows.groupby("security").indices
    # By label, so that the order of the files' rows does not matter.
    firms = sorted(places, key=lambda firm: str(history.securities[firm]))
    measure = cache(lambda firm: _adjustment(history, firm, days[places[firm]]))
    sampled = [measure(firms[place]) for place in some(len(firms), _FIRMS)]
    days_after = _usual_days_after(sampled)
    shortfall = round(float(np.concatenate([a.shortfalls(days_after) for a in sampled]).mean()), 2)
    if shortfall <= 0:
        return
    finding = (
        "The closes in data.prices are adjusted for later dividends. On average they are some "
        f"{shortfall:.0%} or more below the prices at the time"
    )
    if is_accepted or shortfall <= _TOLERATED:
        ledger.adjusted_prices = "kept"
        ledger.warnings.append(f"{finding}, which makes ERCs too small. {MEND}")
        return
    shortfalls = pd.Series(0.0, rows.index)
    for firm in firms:
        shortfalls.iloc[places[firm]] = measure(firm).shortfalls(days_after)
    ledger.assign(price=ledger.rows["price"].div(1 - shortfalls))
    ledger.adjusted_prices = "restored"
    ledger.warnings.append(
        f"{finding}, so {(shortfalls > 0).sum():,} of {len(rows):,} prices were raised to an "
        f"estimate of those, from the size of their ticks. {MEND} data.accept_adjusted=true "
        "keeps them as they are."
    )


def _usual_days_after(adjustments: list[_Adjustment]) -> float:
    """Firms share a download, and few of them split before it, so the others show its date."""
    ended = [one for one in adjustments if one.gap > 0 and not one.days_after]
    days = [one.gap % HALVING / one.daily_yield for one in ended]
    return min(float(np.median(days)), _MOST_DAYS_AFTER) if days else 0


def _adjustment(history: PriceHistory, security: int, days: np.ndarray) -> _Adjustment:
    places, none = np.full(2, security), _Adjustment(np.zeros(len(days)))
    start, end = days.min(), history.span(places)[1][0]
    first, last = history.latest_rows(places, np.array([start, end]))
    paid = _paid(history, slice(first, last + 1))
    if paid > _CLEARLY_PAID and not history.has_dividends_back:
        return none
    # Since ticks became cents, closes in whole cents are either as traded or too coarse to tell.
    if start >= _DECIMAL_TICKS and _are_whole_cents(history, first, last):
        return none
    seen, steps, errors = grids(history, first, last)
    if len(seen) < 2:
        return none
    # The least, since a split may lie between them.
    gap = max((CENT - steps[-3:]).min(), 0)
    has_no_later_dividend = _are_whole_cents(history, first, last, tail_count=3)
    days_after = end - seen[-3:][0] + _QUARTER if has_no_later_dividend else None
    changes, margins = np.diff(steps), ROUNDING + 4 * np.hypot(errors[1:], errors[:-1])
    # Splits, and ticks of half a cent or of sixteenths, halve the step.
    changes -= HALVING * np.round(changes / HALVING)
    lengths = np.diff(seen)
    if history.has_dividends_back:
        # Put back on closes that are too low, each dividend makes the earlier steps too large.
        is_cash = (changes > -_SMALL_DIVIDEND) & (changes < margins)
        if days_after or not gap:
            return none
    else:
        is_cash = _cash_dividends(changes, margins, lengths)
    if not is_cash.any():
        return none
    # Where no grid shows, as where rounding has blurred it, the growth is that of the other times.
    growth = changes[is_cash].sum() / lengths[is_cash].sum()
    dividends = np.where(is_cash, changes, growth * lengths)
    within = np.interp(days, seen, np.append(dividends[::-1].cumsum()[::-1], 0))
    within += (days.clip(seen[0], seen[-1]) - days) * growth
    daily_yield = paid / (end - start) if history.has_dividends_back else growth
    return _Adjustment(within, daily_yield, gap, days_after) if daily_yield > 0 else none


def _cash_dividends(changes: np.ndarray, margins: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Which changes of the step, over so many days, cash alone made. None if it is in doubt."""
    misses = np.abs(changes[:, None] - _STOCK_DIVIDENDS)
    is_in_stock = (misses < np.minimum(margins[:, None], _WIDEST_MATCH)).any(axis=1)
    # Over a longer time, two yearly stock dividends could pass for one in cash.
    is_clear = (
        (margins < abs(changes)) & (abs(changes) < _LARGEST_DIVIDEND) & (lengths < _LONGEST_GAP)
    )
    rises, falls = is_clear & ~is_in_stock & (changes > 0), is_clear & (changes < 0)
    if rises.sum() < _FEWEST_DIVIDENDS + 2 * falls.sum() + (is_clear & is_in_stock).sum():
        return np.zeros(len(changes), bool)
    # A stock dividend that comes with one in cash is no round number, but it stands out.
    usual = np.median(changes[rises]) * (1 + lengths / _QUARTER)
    most = _LARGEST_DIVIDEND * np.clip(lengths / _LONGEST_GAP, 1, 1.5)
    return abs(changes) < np.clip(2 * usual, _SMALL_DIVIDEND, most)


def _paid(history: PriceHistory, rows: slice) -> float:
    """The log of what the file's returns gain on its close."""
    assert history.level is not None
    assert history.restated is not None
    with np.errstate(divide="ignore"):  # a total loss
        gains = (
            np.diff(np.log(history.level[rows]))
            if history.returns is None
            else np.log1p(history.returns[rows][1:])
        ) - np.diff(np.log(history.restated[rows]))
    return float(gains[np.isfinite(gains)].sum())


def _are_whole_cents(history: PriceHistory, first: int, last: int, tail_count: int = 0) -> bool:
    """Test the closes between two rows, or only the last ``tail_count`` of them."""
    assert history.restated is not None
    cents = 100 * history.restated[first : last + 1]
    cents = cents[np.isfinite(cents)][-tail_count:]
    return np.allclose(cents, cents.round(), rtol=1e-7, atol=1e-4)
