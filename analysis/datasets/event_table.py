"""Validation of a table of events: surprises and abnormal returns, with optional labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from erclab.analysis.datasets.event_duplicates import check_duplicate_events
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.return_checks import check_returns
from erclab.analysis.datasets.roles import ROLES, Role, get_roles
from erclab.analysis.datasets.surprise_checks import check_surprises
from erclab.analysis.datasets.validation import Problem, Validator, drop_missing_codes
from erclab.analysis.samples.attrition import Ledger, require_columns
from erclab.primitives.errors import InputError

MIN_ROWS = 20

_MAX_MAGNITUDE = 1e100
# What a date of 0 becomes in Excel, SQL Server, SAS and Stata, and Unix.
_EPOCHS = ("1899-12-30", "1899-12-31", "1900-01-01", "1960-01-01", "1970-01-01")
_MAX_YEAR = 2999


@dataclass(frozen=True)
class Events:
    """A validated table of events.

    Attributes
    ----------
    frame
        ``surprise``, ``car`` as a decimal, and any other roles; with the input's index, which for a
        file is the line number.
    dropped
        The ``line`` and the ``reason`` of each row that was left out.
    columns
        The input's name for each role.
    notes
        Sentences on how the table was read and what was converted.
    surprise_unit
        What the ERC is a return per: "decimal" for a surprise of the usual size; "other" for the
        column's own unit; or a unit of ranks, such as "decile" or "full range of ranks".
    car_unit
        The input's unit of returns: "decimal", "percent" or "basis_points".
    unit_factors
        What ``surprise`` and ``car`` were multiplied by, if their unit was converted.
    """

    frame: pd.DataFrame
    dropped: pd.DataFrame
    columns: dict[str, str]
    notes: list[str]
    surprise_unit: str = "decimal"
    car_unit: str = "decimal"
    unit_factors: dict[str, float] = field(default_factory=dict)


def validate_events(
    events: pd.DataFrame,
    checks: EventChecks | None = None,
    *,
    source_name: str = "The DataFrame",
    columns: Mapping[str, str] | None = None,
    problems: Iterable[Problem] = (),
) -> Events:
    """Convert certain units, drop impossible rows and copies, and refuse an ambiguous table.

    Parameters
    ----------
    events
        ``surprise`` and ``car``; optionally ``firm``, ``date``, ``window_end``, ``weight`` and
        ``group``. Any other numeric column is checked as a control, and the rest are kept as is.
    checks
        Answers to the doubts that would otherwise be refused.
    source_name, columns
        The user's names for the table and its columns, for messages.
    problems
        Problems that were found while reading, to report in the same message.

    Returns
    -------
    Events
        The rows that remain, and the record of what was done.

    Raises
    ------
    InputError
        With every problem of the table, and an option that settles each.
    """
    checks = checks or EventChecks()
    checks.require_valid_checks()
    require_columns(events, "events", "surprise", "car")
    roles = dict.fromkeys(events.select_dtypes("number"), ROLES["variable"]) | get_roles("events")
    roles = {column: roles[column] for column in events if column in roles}
    numeric = [column for column, role in roles.items() if role.kind == "number"]
    try:
        events = events.astype(dict.fromkeys(numeric, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source_name}: {error}. Use read_events to parse text.") from None
    validator = Validator(Ledger(events, allow_empty=True), source_name, columns, roles)
    validator.problems += problems
    drop_unusable_rows(validator, roles)
    _require_enough_rows(validator)
    surprise_unit = check_surprises(validator, checks)
    car_unit = check_returns(validator, checks)
    check_duplicate_events(validator, checks.duplicate_events)
    _require_enough_rows(validator)
    for column in ("surprise", "car"):
        if (values := validator.rows[column]).nunique() == 1:
            validator.add_problem(
                f"{validator.describe_column(column)} is constant, at {values.iloc[0]:g}.",
                f"Name one that varies with data.columns.{column}=NAME.",
            )
    validator.raise_problems()
    return Events(
        validator.rows.set_axis(validator.ledger.get_source_labels()),
        validator.ledger.get_reasons().rename_axis("line").reset_index(name="reason"),
        {column: validator.columns.get(column, column) for column in events},
        validator.ledger.notes,
        surprise_unit,
        car_unit or "decimal",
        validator.unit_factors,
    )


def drop_unusable_rows(validator: Validator, roles: Mapping[str, Role]) -> None:
    """Drop the rows with a missing, infinite or placeholder value in the columns of ``roles``.

    Missing-value codes in ``surprise`` and ``car`` are left to those columns' own checks.
    """
    for column, role in roles.items():
        validator.drop_rows(validator.rows[column].isna(), f"no {column}")
        values = validator.rows[column]
        if pd.api.types.is_datetime64_any_dtype(values):
            validator.drop_rows(_find_placeholder_dates(values), f"placeholder {column}")
        elif role.kind == "number":
            validator.drop_rows(values.abs() > _MAX_MAGNITUDE, f"infinite {column}")
            if column == "weight":
                validator.drop_rows(validator.rows[column] <= 0, "weight not positive")
            elif column not in ("surprise", "car"):
                drop_missing_codes(validator, column)


def _find_placeholder_dates(dates: pd.Series) -> np.ndarray:
    """Find dates such as 9999-12-31, and epochs with no other date within a year of them."""
    days = dates.dt.tz_localize(None).to_numpy("datetime64[D]")
    is_placeholder = dates.dt.year.to_numpy() > _MAX_YEAR
    epochs = np.array(_EPOCHS, "datetime64[D]")
    valid_days = days[~np.isin(days, epochs)]
    for epoch in epochs[np.isin(epochs, days)]:
        if not (np.abs(valid_days - epoch) <= np.timedelta64(366, "D")).any():
            is_placeholder = is_placeholder | (days == epoch)
    return is_placeholder


def _require_enough_rows(validator: Validator) -> None:
    if len(validator.rows) < MIN_ROWS:
        counts = validator.ledger.get_reasons().value_counts()
        causes = "".join(f"; {count:,} with {reason}" for reason, count in counts.items())
        validator.add_problem(
            f"It has {len(validator.rows)} usable row(s){causes}.",
            f"Give at least {MIN_ROWS} rows.",
        )
        validator.raise_problems()
