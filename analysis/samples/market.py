"""The market's calendar and daily returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from erclab.analysis.datasets.price_faults import expand_ranges, find_stale_runs
from erclab.analysis.samples.attrition import finite, require_columns
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.price_history import PriceHistory, price_history
from erclab.analysis.samples.timing import clock_times, day_numbers
from erclab.primitives.errors import InputError

FACTORS = ("market_excess", "smb", "hml", "rmw", "cma", "momentum")

# The worst days of major indices lost up to a third.
_MAX_RETURN, _MAX_TYPICAL_RETURN, _MIN_SPIKE_RATIO = 0.4, 0.08, 1.25


@dataclass(frozen=True)
class Market:
    """Arrays with a row for each trading day. A place in them is called a position.

    Attributes
    ----------
    days
        Days since 1970.
    returns
        Simple returns; NaN where one is missing, or spans a gap in the data.
    factors
        ``riskfree`` and those of `FACTORS` that were given, for the Fama-French model.
    """

    days: np.ndarray
    returns: np.ndarray
    factors: pd.DataFrame | None
    notes: tuple[str, ...]

    def dates(self, positions: np.ndarray) -> np.ndarray:
        return self.days[positions].astype("datetime64[D]").astype("datetime64[s]")

    def take(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Values at some positions; NaN for those beyond the calendar."""
        is_inside = (positions >= 0) & (positions < len(self.days))
        return np.where(is_inside, values.take(positions, mode="clip"), np.nan)


def market_of(
    market: pd.DataFrame,
    factors: pd.DataFrame | None,
    prices: PriceHistory,
    settings: EventSettings,
) -> Market:
    """Check the market's table, and put any factors on its calendar."""
    if {"market_excess", "riskfree"} <= set(market) and "return" not in market:
        market = market.assign(**{"return": market["market_excess"] + market["riskfree"]})
    require_columns(market, "market's data", "date", ("close", "adjusted_close", "return"))
    _require_one_series(market)
    try:
        history = price_history(
            market.assign(firm=0),
            settings.timezone,
            min_spike_ratio=_MIN_SPIKE_RATIO,
            max_typical_return=_MAX_TYPICAL_RETURN,
        )
    except InputError as error:
        message = str(error).replace("prices", "market's data")
        raise InputError(message.replace("columns.return", "columns.market_return")) from None
    days, notes = history.days(slice(None)), [f"Market: {note}" for note in history.notes]
    if history.returns is not None:
        returns = history.returns
    else:
        assert history.level is not None
        is_open = ~np.isnan(history.level)
        if closed := (~is_open).sum():
            notes.append(f"{closed:,} day(s) with no close of the market are not trading days.")
        days, level = days[is_open], history.level[is_open]
        returns = np.append(np.nan, level[1:] / level[:-1] - 1)
    is_filler = ~np.is_busday(days.astype("datetime64[D]")) & (np.nan_to_num(returns) == 0)
    if is_filler.any():
        notes.append(f"{is_filler.sum():,} weekend row(s) with no move are not trading days.")
    days, returns = days[~is_filler], returns[~is_filler]
    if (is_holiday := _padded_holidays(days, returns, prices)).any():
        notes.append(
            f"{is_holiday.sum():,} weekday(s) on which neither the market nor any firm moved were "
            "taken as holidays."
        )
    days, returns = days[~is_holiday], returns[~is_holiday]
    if len(days) < 2 or np.median(np.diff(days)) > 3:
        raise InputError("The market's data is not daily. Give a row for each trading day.")
    is_gap = np.append(False, np.diff(days) > settings.max_closure)
    is_faulty = np.abs(returns) > _MAX_RETURN
    first, last, borders_trading = find_stale_runs(days, returns == 0)
    stale = expand_ranges(first[borders_trading], last[borders_trading] + 1)
    is_faulty[stale.clip(max=len(days) - 1)] = True
    if is_faulty.any():
        notes.append(f"Market: {is_faulty.sum():,} stale or impossible return(s) count as missing.")
    aligned = _align_factors([market, *([] if factors is None else [factors])], days, settings)
    return Market(days, np.where(is_gap | is_faulty, np.nan, returns), aligned, tuple(notes))


def _require_one_series(market: pd.DataFrame) -> None:
    """Refuse a table with different values on the same days. A stock file may repeat one index."""
    values = market.filter(["date", "close", "adjusted_close", "return"])
    dates = values.dropna(thresh=2).drop_duplicates()["date"]
    names = market.get("series", market.get("firm", pd.Series())).dropna().unique()
    if not dates.duplicated().mean() > (0 if len(names) > 1 else 0.25):
        return
    if len(names) > 1:
        raise InputError(
            f"The market's data holds {len(names):,} series ({', '.join(map(str, names[:5]))}). "
            f"Choose one, as with data.market_series={names[0]}."
        )
    raise InputError(
        "The market's data has several different values a day. Name the column that tells the "
        "series apart with data.columns.series=NAME, and choose one with data.market_series."
    )


def _padded_holidays(days: np.ndarray, returns: np.ndarray, prices: PriceHistory) -> np.ndarray:
    """Bloomberg and Datastream can give every weekday, with the last close again on a holiday."""
    is_flat, dates = returns == 0, days.astype("datetime64[D]")
    has_every_weekday = (np.busday_count(dates[:-1], dates[1:]) <= 1).all()
    # An index that is flat more often than exchanges close says nothing of holidays.
    if not (has_every_weekday and 0 < is_flat.sum() < len(days) / 10):
        return np.zeros(len(days), bool)
    rows = np.flatnonzero(np.isin(prices.days(slice(None)), days[is_flat]))
    return is_flat & ~np.isin(days, prices.days(rows[prices.moves(rows)]))


def _align_factors(
    tables: list[pd.DataFrame], days: np.ndarray, settings: EventSettings
) -> pd.DataFrame | None:
    """Put the factors on the market's calendar, each from the last of ``tables`` that has it."""
    if settings.model != "fama_french":
        return None
    columns: dict[str, np.ndarray] = {}
    for table in tables:
        values = table.filter(["riskfree", *FACTORS]).apply(finite)
        if not values.columns.empty:
            values = values.mask(values.abs() > _MAX_RETURN)
            values = values.assign(day=day_numbers(clock_times(table["date"]))).drop_duplicates()
            values = values.drop_duplicates("day", keep=False).set_index("day").reindex(days)
            # A complete file of factors replaces the market's, and a partial one adds to them.
            columns = dict(values) if "market_excess" in values else columns | dict(values)
    if not {"riskfree", *FACTORS[:3]} <= columns.keys():
        raise InputError(
            "events.model=fama_french needs the daily factors Mkt-RF, SMB, HML and RF. Give their "
            "file as data.factors, or as data.market if data.factors holds momentum."
        )
    return pd.DataFrame(columns).filter(["riskfree", *FACTORS]).reset_index(drop=True)
