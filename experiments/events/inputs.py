"""Preparation of the arguments of `build_events` from the downloads that were read."""

import re
from dataclasses import replace

import pandas as pd

from erclab.analysis.datasets.ibes import attach_actuals, attach_split_factors
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.links import match_labels
from erclab.experiments.reading.conventions import add_exclusion
from erclab.experiments.reading.inputs import Input
from erclab.experiments.reading.joining import Joined
from erclab.experiments.reading.linking import choose_join_key, list_identifiers
from erclab.primitives.errors import InputError, suggest

_FILING_DATE_NAME = re.compile(r"(?i)fill?(ing|ed)|accept|publish|^fdate")


def prepare_earnings(joined: Joined, settings: EventSettings) -> tuple[pd.DataFrame, EventSettings]:
    """Complete the earnings from ``data.actuals`` and ``data.adjustments``, and apply their layout.

    Parameters
    ----------
    joined
        The downloads. Notes on what was done are added to it.
    settings
        The user's settings.

    Returns
    -------
    earnings : pandas.DataFrame
        The first argument of `build_events`.
    settings : EventSettings
        With the consensus, share basis and kind of date that the layout determines.

    Raises
    ------
    InputError
        If the files do not fit together, or lack the consensus that was asked for.
    """
    source, earnings = joined.inputs["earnings"], joined.located("earnings")
    if "actuals" in joined.inputs:
        earnings, unused_count = attach_actuals(*_add_keys(earnings, joined, "actuals"))
        reasons = earnings.pop("unmatched")
        for reason in reasons.dropna().unique():
            add_exclusion(earnings, reasons.eq(reason).fillna(False), reason)
        if unused_count:
            joined.notes.append(f"Actuals: {unused_count:,} period(s) have no forecast.")
    if "adjustments" in joined.inputs:
        earnings = attach_split_factors(*_add_keys(earnings, joined, "adjustments"))
    earnings, settings = _select_consensus(earnings, source, settings)
    if {"estimate", "mean_estimate"} <= source.columns.keys():
        joined.notes.append(f"The consensus is the {settings.consensus}.")
    announcements = joined.inputs.get("actuals", source)
    _check_timing_flag(announcements, settings)
    if settings.share_basis == "auto" and source.layout.share_basis:
        settings = replace(settings, share_basis=source.layout.share_basis)
    if settings.dates == "auto" and _FILING_DATE_NAME.search(announcements.columns["date"]):
        settings = replace(settings, dates="filing")
    return earnings, settings


def get_usual_basis(joined: Joined) -> str | None:
    """Return the share basis that the kind of file implies, unless the splits contradict it."""
    source = joined.inputs["earnings"]
    if "actuals" in joined.inputs and "actual" not in source.frame:
        return "reported"
    return source.layout.usual_basis


def select_market(joined: Joined, series: str | None) -> pd.DataFrame:
    """Return the rows of ``data.market`` that belong to the index ``series``, or all if None.

    Raises
    ------
    InputError
        If the file has no such series.
    """
    market = joined.kept("market").drop(columns="firm", errors="ignore")
    if series is None:
        return market
    if "series" not in market:
        raise InputError(
            f"data.market_series is {series!r}, but {joined.inputs['market'].name} has no column "
            "of series. Name it with data.columns.series=NAME."
        )
    is_selected = match_labels(market["series"], pd.Index([series])) == 0
    if not is_selected.any():
        hint = suggest(series, market["series"].cat.categories)
        raise InputError(f"data.market_series cannot be {series!r}. {hint}")
    return market[is_selected]


def _add_keys(
    earnings: pd.DataFrame, joined: Joined, option: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the earnings and another input the column ``key``, which is equal for the same firm."""
    source, other, rows = joined.inputs["earnings"], joined.inputs[option], joined.kept(option)
    if not (list_identifiers(source) or list_identifiers(other)):
        return earnings.assign(key=""), rows.assign(key="")
    key = choose_join_key(source, other, match_names=True)
    labels = key.pairs.drop_duplicates("left").set_index("left")["right"]
    return (
        earnings.assign(key=earnings[key.left_role].map(labels).astype("string").array),
        rows.assign(key=rows[key.right_role].astype("string")),
    )


def _select_consensus(
    earnings: pd.DataFrame, source: Input, settings: EventSettings
) -> tuple[pd.DataFrame, EventSettings]:
    """Choose between a file's median and mean forecast."""
    if "mean_estimate" in earnings and (settings.consensus == "mean" or "estimate" not in earnings):
        mean = earnings["mean_estimate"]
        return earnings.assign(estimate=mean), replace(settings, consensus="mean")
    is_median = re.search("(?i)med", source.columns.get("estimate", ""))
    if settings.consensus == "mean" and is_median and "analyst" not in earnings:
        raise InputError(
            f"{source.name} has only the median forecast. Add the mean, or leave out "
            "events.consensus=mean."
        )
    return earnings, settings


def _check_timing_flag(source: Input, settings: EventSettings) -> None:
    """Refuse a boolean column named for "before the open", since true means after the close."""
    name = source.columns.get("timing", "")
    if settings.reads_timing() and re.search(r"(?i)^(is.?)?(pre|bef|bmo)(?!.*after)", name):
        labels = source.frame["timing"].cat.categories.str.lower()
        if labels.isin(["true", "yes", "y", "1"]).any():
            raise InputError(
                f"{source.name}: column {name!r} is a flag, which must be true after the close. "
                "Invert and rename it, or write pre and post in it."
            )
