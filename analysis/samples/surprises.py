"""From rows of actuals and forecasts to one expectation for each announcement."""

import numpy as np
import pandas as pd

from erclab.analysis.datasets.announcement_dates import find_repeated_announcements
from erclab.analysis.samples.attrition import Ledger
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.price_history import PriceHistory
from erclab.analysis.samples.timing import UNKNOWN, day_numbers

_YEAR = pd.Timedelta(days=365)
# How far from a year apart two quarters' ends, or else two announcements, may be.
_SLACK = {"period_end": pd.Timedelta(days=20), "date": pd.Timedelta(days=45)}


def expect_consensus(
    ledger: Ledger, history: PriceHistory, is_reported: bool, settings: EventSettings
) -> None:
    """Leave a row for each announcement, whose ``estimate`` is on its actual's share basis."""
    if "is_code" in ledger.rows:
        ledger.drop(ledger.rows["is_code"], "missing-value code in estimate")
    ledger.drop(ledger.rows["estimate"].isna(), "no forecast")
    if "forecast_date" in ledger.rows:
        assert settings.forecast_days is not None
        _keep_latest_forecasts(ledger, settings.forecast_days)
    _restate(ledger, history, is_reported)
    if "analyst" in ledger.rows:
        rows = ledger.rows.assign(event=_announcement_numbers(ledger.rows))
        # An analyst who forecasts twice on the last day counts once.
        views = rows.groupby(["event", *_list_source_columns(rows)], dropna=False, observed=True)
        views = views["estimate"].mean()
        groups = views.groupby("event")
        ledger.assign(
            estimate=rows["event"].map(groups.agg(settings.consensus)),
            analysts=rows["event"].map(groups.size()),
        )
        ledger.notes.append(f"The consensus is the {settings.consensus} of the latest forecasts.")
        ledger.absorb(rows["event"].duplicated(), "forecast merged into a consensus")
    _drop_repeats(ledger)


def expect_last_year(ledger: Ledger, history: PriceHistory, is_reported: bool) -> None:
    """The seasonal random walk: the ``estimate`` is the actual of a year before."""
    if "forecast_date" in ledger.rows:
        is_repeat = _announcement_numbers(ledger.rows).duplicated()
        ledger.absorb(is_repeat, "further forecast of the same announcement")
    ledger.rows = ledger.rows.drop(columns=["estimate", "estimate_factor"], errors="ignore")
    _drop_repeats(ledger)
    rows = ledger.rows
    key = "period_end" if "period_end" in rows else "date"
    names = {"date": "forecast_date", "actual": "estimate", "actual_factor": "estimate_factor"}
    dated = rows.assign(when=rows[key]).dropna(subset="when").sort_values("when")
    past = dated.filter(["firm", *names]).rename(columns=names)
    found = pd.merge_asof(
        dated[["firm", "when"]],
        past.assign(when=(dated["when"] + _YEAR).astype(dated["when"].dtype)),
        on="when",
        by="firm",
        direction="nearest",
        tolerance=_SLACK[key],
    ).set_axis(dated.index)
    ledger.assign(**found.drop(columns=["firm", "when"]))
    is_known = ledger.rows["forecast_date"] < ledger.rows["date"]
    ledger.drop(~is_known, "no actual for the same quarter a year before")
    _restate(ledger, history, is_reported)


def unexpected(actual: pd.Series, estimate: pd.Series) -> pd.Series:
    """The difference. One that only rounding made is zero, for its sign would mislead."""
    difference = actual - estimate
    return difference.mask(difference.abs() <= 2e-7 * actual.abs() + 1e-12, 0.0)


def _keep_latest_forecasts(ledger: Ledger, most_days: int) -> None:
    def age() -> pd.Series:
        return (ledger.rows["date"] - ledger.rows["forecast_date"]).dt.days

    ledger.drop(age().isna(), "forecast has no date")
    ledger.drop(age() <= 0, "forecast made on or after the day of the announcement")
    ledger.drop(age() > most_days, f"forecast made over {most_days} days before the announcement")
    rows = ledger.rows
    sources = [_announcement_numbers(rows), *(rows[name] for name in _list_source_columns(rows))]
    least = age().groupby(sources, dropna=False, observed=True).transform("min")
    ledger.drop(age() > least, "forecast replaced by a later one")


def _list_source_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns that identify a forecaster. I/B/E/S codes unnamed analysts as 0."""
    return [name for name in ("broker", "analyst") if name in rows]


def _announcement_numbers(rows: pd.DataFrame) -> pd.Series:
    keys = [name for name in ("firm", "date", "period_end", "actual") if name in rows]
    return rows.groupby(keys, dropna=False, observed=True).ngroup()


def _restate(ledger: Ledger, history: PriceHistory, is_reported: bool) -> None:
    """Put each estimate on the share basis of its announcement."""
    rows = ledger.rows
    if {"actual_factor", "estimate_factor"} <= set(rows):
        split = (rows["estimate_factor"] / rows["actual_factor"]).to_numpy()
    elif is_reported and "forecast_date" in rows:
        split = _split_since_forecast(rows, history)
    else:
        return
    ledger.assign(estimate=rows["estimate"] / split)
    if changed := (np.abs(split - 1) > 1e-9).sum():
        ledger.notes.append(f"{changed:,} expectation(s) were restated for a split since then.")


def _split_since_forecast(rows: pd.DataFrame, history: PriceHistory) -> np.ndarray:
    then, now = (
        history.factor_on(rows["security"].to_numpy(), day_numbers(rows[name]))
        for name in ("forecast_date", "date")
    )
    return then / now


def _drop_repeats(ledger: Ledger) -> None:
    keys = ["firm", "date"]
    if "period_end" in ledger.rows:
        ends = ledger.rows.groupby(keys, observed=True)["period_end"].transform("max")
        ledger.drop(ledger.rows["period_end"] < ends, "announced together with a later quarter")
    # Of copies that differ only in whether they give the time, the one that does is kept.
    known = ledger.rows["timing"].mask(ledger.rows["timing"] == UNKNOWN)
    shared = known.groupby([ledger.rows[key] for key in keys], observed=True).transform("first")
    ledger.assign(timing=known.fillna(shared).fillna(UNKNOWN))
    ledger.drop_repeats(keys, ["actual", "estimate", "timing"], "announcement")
    if "period_end" in ledger.rows:
        dates = ledger.rows.groupby(["firm", "period_end"], observed=True)["date"]
        ledger.drop(ledger.rows["date"] > dates.transform("min"), "quarter was announced before")
    ledger.drop(find_repeated_announcements(ledger.rows), "repeat of an earlier announcement")
