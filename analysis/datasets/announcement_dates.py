"""Checks that the dates of the earnings are those of their first announcement."""

import numpy as np
import pandas as pd

from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.abnormal_returns import DailyReturns
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.ticks import some

_NAME_THE_DATE = "Name the announcement dates with data.columns.date=NAME."
_ACCEPT_THE_DATE = "If these are announcement dates, set events.dates=announcement."
_MIN_ROWS, _MIN_PERIOD_END_FRACTION = 4, 0.8
_MIN_FILLED_COUNT, _MIN_FILLED_FRACTION = 5, 0.04
# Vendors round a fiscal period's end to that of a calendar month or quarter.
_MAX_ROUNDING_DAYS = 45
# A window that starts this many trading days before a filing includes most announcements.
_FILING_LAG_DAYS = 30
_REPEAT_DAYS, _MAX_REPEAT_SPAN_DAYS, _SAME_ACTUAL_DAYS = 45, 60, 25
_DAYS_BEFORE, _DAYS_AFTER, _MAX_TESTED_EVENTS, _MIN_TESTED_EVENTS = 20, 45, 5000, 30
_MIN_T_VALUE, _MAX_PEAK_RATIO = 4, 1.25


def check_dates(validator: Validator, settings: EventSettings) -> None:
    """Record a problem if the dates are period ends or filing dates, and drop single such rows.

    Parameters
    ----------
    validator
        The earnings: ``date``, and optionally ``period_end``.
    settings
        Its ``dates`` is "auto", "announcement" (no check) or "filing".
    """
    rows, name = validator.rows, validator.describe_column("date")
    if settings.dates == "filing" and _is_short_window(settings):
        validator.add_problem(
            f"The dates of {name} are filing dates. Earnings are usually announced days or weeks "
            "earlier, so a short window misses the reaction.",
            f"Set events.window=quarter, or a window that starts on day -{_FILING_LAG_DAYS} or "
            f"earlier. {_ACCEPT_THE_DATE}",
        )
    if settings.dates == "announcement":
        return
    dates = rows["date"]
    is_quarter_end = dates.dt.is_quarter_end | _is_last_weekday(dates) & (dates.dt.month % 3 == 0)
    if "period_end" in rows:
        lead_days = (rows["period_end"] - dates).dt.days
        is_period_end = (lead_days == 0) | (lead_days > _MAX_ROUNDING_DAYS)
        is_implausible = is_period_end.mean() > 0.5
    else:
        patterns = [is_quarter_end]
        if dates.nunique() >= _MIN_ROWS:
            patterns += [dates.dt.is_month_end | _is_last_weekday(dates), dates.dt.is_month_start]
            patterns += [dates.dt.day_of_week > 4]  # years of 52 weeks end on a weekend
        fraction = max(pattern.mean() for pattern in patterns)
        is_implausible = len(rows) >= _MIN_ROWS and fraction > _MIN_PERIOD_END_FRACTION
        min_count = max(_MIN_FILLED_COUNT, _MIN_FILLED_FRACTION * len(rows))
        is_period_end = is_quarter_end & (is_quarter_end.sum() >= min_count)
    if is_implausible:
        validator.add_problem(
            f"Most dates of {name} fall where fiscal periods end or start, so they are not the "
            "dates of announcements.",
            f"{_NAME_THE_DATE} {_ACCEPT_THE_DATE}",
        )
    else:
        validator.drop_rows(
            is_period_end, "dated at or before the period's end, not at its announcement"
        )


def find_repeated_announcements(rows: pd.DataFrame) -> pd.Series:
    """Find the rows that repeat a firm's figures within weeks, as a later filing does.

    Parameters
    ----------
    rows
        One row per firm and date: ``firm``, ``date``, ``actual``, and optionally ``estimate`` and
        ``period_end``. Rows of different known periods are not repeats.

    Returns
    -------
    pandas.Series
        A boolean mask. The earliest of the rows is not marked.
    """
    events = rows.sort_values(["firm", "actual", "date"])
    previous = events.groupby(["firm", "actual"], observed=True).shift()
    gaps = (events["date"] - previous["date"]).dt.days
    is_repeat = gaps <= _REPEAT_DAYS
    if "estimate" in events:
        is_repeat &= (events["estimate"] == previous["estimate"]) | (gaps <= _SAME_ACTUAL_DAYS)
    if "period_end" in events:
        is_repeat &= ~((events["period_end"] - previous["period_end"]).dt.days > 31)
    # A longer chain is a series that is more frequent than quarterly, and not one announcement.
    spans = gaps.where(is_repeat, 0).groupby((~is_repeat).cumsum()).transform("sum")
    return (is_repeat & (spans <= _MAX_REPEAT_SPAN_DAYS)).reindex(rows.index)


def check_reaction_dates(
    validator: Validator, daily: DailyReturns, settings: EventSettings
) -> None:
    """Record a problem if prices react to the surprises weeks before or after day 0, and not on it.

    Parameters
    ----------
    validator
        The events, with ``security``, ``day0`` and ``sign``.
    daily
        The returns.
    settings
        The check applies to short windows around day 0, if ``dates`` is "auto".
    """
    rows = validator.rows
    if settings.dates != "auto" or not _is_short_window(settings) or len(rows) < _MIN_TESTED_EVENTS:
        return
    rows = rows.sort_values(["firm", "date"]).iloc[some(len(rows), _MAX_TESTED_EVENTS)]
    days = np.arange(-_DAYS_BEFORE, _DAYS_AFTER + 1)
    returns = daily.compute_market_adjusted(rows["security"], rows["day0"] + days[0], len(days))
    returns = np.nan_to_num(returns).clip(-0.5, 0.5)
    sizes, is_near = np.abs(returns).mean(axis=0), np.abs(days) <= 1
    has_peak = sizes[is_near].max() > _MAX_PEAK_RATIO * np.median(sizes[~is_near])
    signs = (rows["sign"] - rows["sign"].mean()).to_numpy()
    near_response = (signs * returns[:, is_near].sum(axis=1)).mean()
    earlier, later = (
        np.abs(returns[:, (side * days > 1) & (side * days <= _DAYS_BEFORE)]) for side in (-1, 1)
    )
    gaps = np.log((later.max(axis=1) + 1e-4) / (earlier.max(axis=1) + 1e-4))
    asymmetry = np.sqrt(len(rows)) * gaps.mean() / max(gaps.std(), 1e-9)
    # Drift after an announcement can exceed the reaction to it, so that side needs a larger ratio.
    for side, is_far, min_ratio in (("before", days < -1, 1), ("after", days > 1, 3)):
        excess = sizes - np.median(sizes[~is_near & ~is_far])
        if has_peak and excess[is_near].sum() > excess[is_far & (days <= _DAYS_BEFORE)].sum():
            continue
        totals = returns[:, is_far].sum(axis=1)
        responses = signs * (totals - totals.mean())
        std_error = responses.std() / np.sqrt(len(rows))
        # The more clearly the largest moves are on that side too, the less evidence is needed.
        move_t_value = max(np.sign(days[is_far][0]) * asymmetry, 0)
        min_t_value = max(_MIN_T_VALUE / 2 ** (move_t_value // _MIN_T_VALUE), 1)
        if responses.mean() > max(min_t_value * std_error, min_ratio * near_response, 1e-6):
            validator.add_problem(
                f"Prices react to the surprises in the weeks {side} the dates of "
                f"{validator.describe_column('date')}, more than at them, so they are probably not "
                "the dates of announcements.",
                f"{_NAME_THE_DATE} {_ACCEPT_THE_DATE}",
            )


def _is_short_window(settings: EventSettings) -> bool:
    days = settings.days()
    return days is not None and -_FILING_LAG_DAYS < days[0] <= 1


def _is_last_weekday(dates: pd.Series) -> pd.Series:
    days = dates.to_numpy("datetime64[D]")
    following = np.busday_offset(days, 1, roll="backward")
    return pd.Series(following.astype("datetime64[M]") != days.astype("datetime64[M]"), dates.index)
