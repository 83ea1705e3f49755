"""Day 0 and the window of each event, as positions on the market's calendar."""

import numpy as np
import pandas as pd

from erclab.analysis.samples.attrition import Ledger
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.market import Market
from erclab.analysis.samples.timing import AFTER, day_numbers
from erclab.primitives.errors import InputError

MARKET_GAP = "gap in the market's data"

# Milev's section 8: days after an announcement, and days before the quarter's end.
_AFTERMATH, _LAST_WEEKS = 2, 12
# Calendar days between consecutive quarters' ends, or else between their announcements.
_CONSECUTIVE = {"period_end": (70, 115), "date": (20, 150)}


def day_zero(rows: pd.DataFrame, market: Market) -> np.ndarray:
    """The position of the first trading day that could react."""
    return market.days.searchsorted(
        day_numbers(rows["date"]) + (rows["timing"] == AFTER).to_numpy()
    )


def place_windows(
    ledger: Ledger, announced: pd.DataFrame, market: Market, settings: EventSettings
) -> None:
    """Give each row ``day0``, ``first`` and ``last``, and drop those that the calendar lacks.

    ``announced`` has every announcement, since one that is dropped still starts a quarter.
    """
    ledger.assign(day0=day_zero(ledger.rows, market))
    _drop_beyond(ledger, market, "day0", "day0")
    day0 = ledger.rows["day0"].to_numpy()
    is_unreached = market.days[day0] - day_numbers(ledger.rows["date"]) > settings.max_closure
    ledger.drop(is_unreached, MARKET_GAP)
    if days := settings.days():
        ledger.assign(first=ledger.rows["day0"] + days[0], last=ledger.rows["day0"] + days[1])
    else:
        _place_quarters(ledger, announced, market, settings.window)
    _drop_beyond(ledger, market, "first", "last")


def _drop_beyond(ledger: Ledger, market: Market, first: str, last: str) -> None:
    rows = ledger.rows
    is_early = (rows[first] < 0) | (day_numbers(rows["date"]) < market.days[0])
    ledger.drop(is_early, "before the market's first day")
    ledger.drop(ledger.rows[last] >= len(market.days), "after the market's last day")


def _place_quarters(ledger: Ledger, announced: pd.DataFrame, market: Market, window: str) -> None:
    first = last = None
    if window != "quarter":
        if "period_end" not in ledger.rows:
            raise InputError(
                f"events.window={window} needs the end of each fiscal quarter. Name that column "
                "with data.columns.period_end=NAME."
            )
        ledger.drop(~(ledger.rows["period_end"] < ledger.rows["date"]), "no earlier quarter's end")
        ends = market.days.searchsorted(day_numbers(ledger.rows["period_end"]), "right") - 1
        split = pd.Series(ends - _LAST_WEEKS, ledger.rows.index)
        first, last = (split, None) if window == "quarter_late" else (None, split - 1)
    if first is None:
        first = _previous_day_zero(ledger.rows, announced, market) + _AFTERMATH
    ledger.assign(first=first, last=ledger.rows["day0"] + _AFTERMATH if last is None else last)
    ledger.drop(ledger.rows["first"].isna(), "no announcement of the quarter before")
    ledger.drop(ledger.rows["first"] > ledger.rows["last"], "window has no days")
    ledger.assign(first=ledger.rows["first"].astype(np.int64))


def _previous_day_zero(rows: pd.DataFrame, announced: pd.DataFrame, market: Market) -> pd.Series:
    key = "period_end" if "period_end" in rows else "date"
    past = announced.dropna(subset=key).sort_values(["date", "timing"])
    past = past.drop_duplicates(["firm", key])
    starts = np.where(day_numbers(past["date"]) < market.days[0], -np.inf, day_zero(past, market))
    past = past[["firm", key]].assign(start=starts, then=past[key]).sort_values(key)
    dated = rows[["firm", key]].dropna().sort_values(key)
    found = pd.merge_asof(dated, past, on=key, by="firm", allow_exact_matches=False)
    is_consecutive = (found[key] - found["then"]).dt.days.between(*_CONSECUTIVE[key])
    # A start before the calendar stays negative, to be dropped as such.
    return found["start"].clip(-_AFTERMATH - 1).where(is_consecutive).set_axis(dated.index)
