"""Rows of a table of events that describe the same event."""

import pandas as pd

from erclab.analysis.datasets.validation import Validator, drop_duplicates

_MAX_CONFLICT_FRACTION = 0.02
_MIN_DISTINCT_SURPRISES = 200  # with fewer, as with ranks, equal surprises are no evidence
_COPY_FIX = (
    "Add columns for the firm and the date, or set data.duplicate_events=first to keep one row of "
    "each, or data.duplicate_events=keep to keep all."
)


def check_duplicate_events(validator: Validator, policy: str | None) -> None:
    """Drop copies of events, and handle rows that give one event different values.

    An event may appear once in each ``group``.

    Parameters
    ----------
    validator
        The table, with ``surprise`` and ``car`` and no missing value.
    policy
        The value of ``data.duplicate_events``.
    """
    if policy == "keep":
        return
    columns, values = list(validator.rows), ["surprise", "car"]
    group = ["group"] if "group" in columns else []
    problem_count = len(validator.problems)
    if "firm" in columns and _has_daily_dates(validator.rows):
        if validator.rows.duplicated(keys := ["firm", "date", *group]).any():
            drop_duplicates(validator, keys, values, _COPY_FIX)
            _check_conflicts(validator, keys, policy)
    elif policy == "first":
        identity = [column for column in ("firm", "date") if column in columns] + group + values
        validator.drop_rows(validator.rows.duplicated(identity), "duplicate of an earlier row")
    if validator.rows["car"].is_unique:
        return
    # A copy may have another identifier, as a second share class has, or another date.
    for labels in (["firm", "date"], ["date"], []):
        if set(labels) <= set(columns) and len(validator.problems) == problem_count:
            drop_duplicates(validator, [], [*labels, *group, *values], _COPY_FIX)


def _has_daily_dates(rows: pd.DataFrame) -> bool:
    """Test whether ``date`` has days. Months, quarters and years are stored as their boundaries."""
    if "date" not in rows or not pd.api.types.is_datetime64_any_dtype(rows["date"]):
        return False
    dates = rows["date"].dt
    return bool((dates.is_month_start | dates.is_month_end).mean() < 0.8)


def _check_conflicts(validator: Validator, keys: list[str], policy: str | None) -> None:
    """Handle one return with several surprises, or the reverse, which a faulty merge leaves."""
    rows = validator.rows
    if policy == "first":
        validator.drop_rows(rows.duplicated(keys), "later row of the same firm and date")
        return
    is_conflict = rows.duplicated([*keys, "car"], keep=False)
    if rows["surprise"].nunique() >= min(_MIN_DISTINCT_SURPRISES, len(rows) / 4):
        is_conflict |= rows.duplicated([*keys, "surprise"], keep=False)
    if is_conflict.sum() <= max(_MAX_CONFLICT_FRACTION * len(rows), 2):
        validator.drop_rows(is_conflict, "same firm and date as a row with other values")
        return
    first = rows[is_conflict].iloc[0]
    validator.add_problem(
        f"{is_conflict.sum():,} rows repeat a firm and date with another surprise or return, "
        f"first for {first['firm']} on {first['date']:%Y-%m-%d}.",
        "Set data.duplicate_events=first to keep the first row of each event, or "
        "data.duplicate_events=keep to keep all.",
    )
