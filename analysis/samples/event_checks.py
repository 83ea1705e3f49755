"""Checks of single events, which drop or flag those that look like faults in the data."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from erclab.analysis.datasets.price_faults import MAX_DAILY_RATIO, find_stale_runs
from erclab.analysis.datasets.share_basis import ROUNDING_REASON, find_mixed_bases
from erclab.analysis.datasets.splits import WHOLE_SPLITS, is_near
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.abnormal_returns import DailyReturns
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.price_history import PriceHistory, key_of
from erclab.analysis.samples.timing import day_numbers

# How far from a split's ratio, in logs, a day's return may leave a jump.
_SPLIT_TOLERANCE = 0.05
_CLOSE_DAYS = 5
_MIN_UNIT_RATIO, _MIN_FIGURE = 50, 0.05


def report_suspects(
    validator: Validator, is_suspect: ArrayLike, reason: str, is_dropped: bool
) -> None:
    """Drop the selected rows, or add ``reason`` to their ``flags``, and warn with their count."""
    is_suspect, ledger = np.asarray(is_suspect, bool), validator.ledger
    if not is_suspect.any():
        return
    outcome = "dropped; events.suspects=keep keeps them" if is_dropped else "kept, and flagged"
    ledger.warnings.append(f"{is_suspect.sum():,} event(s) have a {reason}. They were {outcome}.")
    if is_dropped:
        validator.drop_rows(is_suspect, reason)
    else:
        flags = ledger.rows["flags"]
        ledger.assign(flags=flags.mask(is_suspect, (flags + f"; {reason}").str.lstrip("; ")))


def screen_returns(
    validator: Validator, daily: DailyReturns, split_rows: np.ndarray, settings: EventSettings
) -> None:
    """Drop or flag the events whose window has stale prices, a split or an impossible return.

    Parameters
    ----------
    validator
        The events, with their windows and their ``largest_rise`` and ``largest_fall`` in logs.
    daily
        The returns.
    split_rows
        The rows of the prices that jump by a split's ratio, and that could also be crashes.
    settings
        Its ``suspects`` decides between dropping and flagging.
    """
    history, drops = daily.history, settings.suspects != "keep"
    report_suspects(validator, _find_stale_windows(validator.rows, daily), "stale price", drops)
    rows = validator.rows
    first, last = (
        _get_keys(rows, daily, position) for position in (rows["first"] - 1, rows["last"])
    )
    is_split = _count_between(history.keys[split_rows], first, last) > 0
    report_suspects(validator, is_split, "likely unadjusted split in the prices", drops)
    rows = validator.rows
    # A vendor's return can be a total loss at a delisting.
    falls = rows["largest_fall"] if history.returns is None else 0
    is_impossible = np.maximum(rows["largest_rise"], falls) > np.log(MAX_DAILY_RATIO)
    report_suspects(validator, is_impossible, "one-day price change that is impossible", drops)
    if not history.is_adjusted:
        moves = validator.rows[["largest_rise", "largest_fall"]].max(axis=1)
        is_round = is_near(moves.to_numpy(), WHOLE_SPLITS, _SPLIT_TOLERANCE)
        is_new = validator.rows["flags"] == ""
        report_suspects(validator, is_round & is_new, "one-day move that may be a split", False)


def screen_surprises(
    validator: Validator, history: PriceHistory, is_reported: bool, settings: EventSettings
) -> None:
    """Drop or flag the events whose actual, forecast and price cannot belong together.

    Parameters
    ----------
    validator
        The events, with ``actual``, ``estimate`` and, if the prices have a close, ``price``.
    history
        The prices.
    is_reported
        Whether the figures are as reported, and not restated for later splits.
    settings
        Its ``suspects`` decides between dropping and flagging.
    """
    drops = settings.suspects != "keep"
    if "is_rounded" in validator.rows:
        report_suspects(validator, validator.rows["is_rounded"], ROUNDING_REASON, drops)
    is_mixed = find_mixed_bases(validator.rows, history, is_reported)
    report_suspects(
        validator, is_mixed, "likely unadjusted split between actual and forecast", drops
    )
    if "price" in (rows := validator.rows):
        is_larger = (rows["actual"] - rows["estimate"]).abs() > rows["price"]
        report_suspects(validator, is_larger, "surprise larger than the share price", drops)
    if settings.expectation == "forecast":
        sizes = validator.rows[["actual", "estimate"]].abs()
        smaller = sizes.min(axis=1)
        is_unlike = (smaller >= _MIN_FIGURE) & (sizes.max(axis=1) > _MIN_UNIT_RATIO * smaller)
        is_unlike &= validator.rows["actual"] * validator.rows["estimate"] > 0
        report_suspects(validator, is_unlike, "forecast in another unit than the actual", drops)


def screen_overlaps(validator: Validator, settings: EventSettings) -> None:
    """Drop a security's announcements that are days apart, unless their periods differ."""
    rows = validator.rows
    copies = rows.sort_values("firm").duplicated(["security", "day0", "actual", "estimate"])
    validator.drop_rows(copies.reindex(rows.index), "duplicate under another identifier")
    rows = validator.rows.sort_values("day0")
    groups = rows.groupby("security")
    is_conflict = is_close = pd.Series(False, rows.index)
    for shift in (1, -1):
        is_adjacent = groups["day0"].diff(shift).abs() <= _CLOSE_DAYS
        is_close = is_close | is_adjacent
        if "period_end" in rows:
            is_adjacent &= ~(groups["period_end"].diff(shift).dt.days.abs() > 31)
        is_conflict = is_conflict | is_adjacent
    for is_suspect, reason, drops in (
        (is_conflict, "possible duplicate", settings.suspects != "keep"),
        (is_close & ~is_conflict, "second announcement", False),
    ):
        is_suspect = is_suspect.loc[validator.rows.index]
        report_suspects(validator, is_suspect, f"{reason} within {_CLOSE_DAYS} trading days", drops)


def find_rows_before_splits(
    rows: pd.DataFrame, history: PriceHistory, split_rows: np.ndarray
) -> np.ndarray:
    """Find the announcements that precede one of ``split_rows`` of their security."""
    securities = rows["security"].to_numpy()
    first, last = (
        key_of(securities, d) for d in (day_numbers(rows["date"]), history.span(securities)[1])
    )
    return (_count_between(history.keys[split_rows], first, last) > 0) & (securities >= 0)


def find_splits_since_forecast(
    rows: pd.DataFrame, history: PriceHistory, split_rows: np.ndarray
) -> np.ndarray:
    """Find the announcements with one of ``split_rows`` since their ``forecast_date``."""
    if "forecast_date" not in rows:
        return np.zeros(len(rows), bool)
    securities = rows["security"].to_numpy()
    first, last = (
        key_of(securities, day_numbers(rows[name])) for name in ("forecast_date", "date")
    )
    return _count_between(history.keys[split_rows], first, last) > 0


def _count_between(keys: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Count the sorted ``keys`` after each of ``first``, up to the corresponding ``last``."""
    return keys.searchsorted(last, "right") - keys.searchsorted(first, "right")


def _get_keys(rows: pd.DataFrame, daily: DailyReturns, positions: pd.Series) -> np.ndarray:
    days = daily.market.days.take(positions.to_numpy(), mode="clip")
    return key_of(rows["security"].to_numpy(), days)


def _find_stale_windows(rows: pd.DataFrame, daily: DailyReturns) -> np.ndarray:
    """Find the windows that lie in a run of zero returns, or that start or end in one."""
    history = daily.history
    first, last, borders_trading = find_stale_runs(history.keys, history.find_flat_rows())
    if not len(first):
        return np.zeros(len(rows), bool)

    def get_run(positions: pd.Series) -> np.ndarray:
        keys = _get_keys(rows, daily, positions)
        runs = history.keys[first].searchsorted(keys, "right") - 1
        return np.where(keys <= history.keys[last][runs], runs, -1)

    opening, start, end = (get_run(p) for p in (rows["first"] - 1, rows["first"], rows["last"]))
    is_interruption = np.append(borders_trading, False)
    return ((start == end) & (end >= 0)) | is_interruption[opening] | is_interruption[end]
