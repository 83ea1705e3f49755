"""Reading a table of events, and passing it through the validation step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from erclab.analysis.datasets.event_table import MIN_ROWS as MIN_ROWS
from erclab.analysis.datasets.event_table import Events as Events
from erclab.analysis.datasets.event_table import validate_events
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.roles import ROLES as REGISTRY
from erclab.analysis.datasets.roles import Role, get_roles
from erclab.analysis.datasets.validation import Problem, ValidationError
from erclab.experiments.config import TableOptions, resolve_null_columns
from erclab.experiments.reading.ambiguity import list_ambiguous_roles, list_matching_columns
from erclab.experiments.reading.dates import DateError
from erclab.experiments.reading.event_dates import PERIOD_NAMES, resolve_periods
from erclab.experiments.reading.files import existing_source
from erclab.experiments.reading.sheets import Sheet, plain_name
from erclab.experiments.reading.tables import Table, open_table, places_of, read_sheets
from erclab.experiments.returns.data_config import CONTROL, Columns, Data
from erclab.primitives.errors import InputError, suggest

ROLES = get_roles("events", required=("surprise", "car"))
ROLES["date"] = replace(
    ROLES["date"],
    kind="date",
    names=tuple(dict.fromkeys(("date", *ROLES["date"].names, *PERIOD_NAMES))),
    missing=r"0{6,8}|0000-00-00|9{6,8}|-9+",
)
# Two identifiers or two dates give about the same result. Two surprises or two returns do not.
_EXCLUSIVE_ROLES = ("surprise", "car")


def read_events(
    source: str | Path | pd.DataFrame,
    columns: Mapping[str, str | None] | None = None,
    **options: Any,
) -> Events:
    """Read and validate surprises and abnormal returns, as ``study=returns`` does.

    Parameters
    ----------
    source
        A file or a DataFrame.
    columns
        The file's name for any role, as ``data.columns`` gives it. None disables an optional role.
    **options
        Any other option below ``data``, such as ``date_format`` or ``car_unit``.

    Returns
    -------
    Events
        The validated rows, the dropped rows with their reasons, and notes on the reading.

    Raises
    ------
    InputError
        If the table is unreadable, ambiguous or implausible.
    """
    for role in (columns or {}).keys() - vars(Columns()).keys():
        raise InputError(f"columns has the unknown role {role!r}. {suggest(role, ROLES)}")
    data = Data(columns=Columns(**resolve_null_columns(columns)), **options)
    return load_events(existing_source(source, "path"), data)


def load_events(
    source: Path | pd.DataFrame, options: TableOptions, controls: Sequence[str] = ()
) -> Events:
    """Read and validate a table of events with a study's ``data`` options and ``controls``."""
    roles = ROLES | {
        CONTROL + name: replace(REGISTRY["variable"], names=(name,)) for name in controls
    }
    named = options.named()
    table, problems = read_event_table(source, roles, options)
    # An optional column with nothing in it is as good as absent.
    empty = [
        role
        for role in table.frame
        if not (roles[role].required or role in named) and table.frame[role].isna().all()
    ]
    events = validate_events(
        table.frame.drop(columns=empty),
        options if isinstance(options, EventChecks) else None,
        source_name=table.name,
        columns=table.columns,
        problems=problems,
    )
    return replace(events, notes=[*table.notes, *events.notes])


def load_built_events(
    events: pd.DataFrame, options: Data, scale: str, controls: Sequence[str] = ()
) -> Events:
    """Load the events that were built from downloads, whose units and identity are known.

    Parameters
    ----------
    events
        The table ``events.csv``.
    options
        The study's ``data``. Only the weight, the group and ``max_return`` apply here.
    scale
        The value of ``events.scale``.
    controls
        The names of the control columns.
    """
    known = Data(
        columns=Columns(weight=options.columns.weight, group=options.columns.group),
        surprise_unit="decimal" if scale == "price" else "other",
        car_unit="decimal",
        mixed_units="keep",
        duplicate_events="keep",
        zero_returns="keep",
        max_return=options.max_return,
    )
    return load_events(events, known, controls)


def read_event_table(
    source: Path | pd.DataFrame,
    roles: Mapping[str, Role],
    options: TableOptions,
) -> tuple[Table, list[Problem]]:
    """Read the columns of some roles, with ``date`` resolved to dates or periods.

    Returns
    -------
    table : Table
        The values, not yet validated.
    problems : list of Problem
        The problems that still leave a table to validate, so that one message can name them all.

    Raises
    ------
    InputError
        If a required column is missing or unreadable.
    """
    named = options.named()
    sheet, roles = open_table(source, roles, named, options)
    # A column that the user gave to one role is not found by name for another.
    claimed = {plain_name(name) for name in named.values()} | {
        plain_name(roles[role].names[0]) for role in roles if role.startswith(CONTROL)
    }
    claimed |= {plain_name(name) for name in roles["year"].names} if "year" in roles else set()
    for role in roles.keys() & ROLES.keys() - named.keys():
        names = tuple(name for name in roles[role].names if plain_name(name) not in claimed)
        if names and (not roles[role].required or places_of(names, sheet.header)):
            roles[role] = replace(roles[role], names=names)
    problems = list_ambiguous_roles(sheet, roles, _EXCLUSIVE_ROLES)
    try:
        table = _read_with_dates(sheet, roles, options, problems)
    except ValidationError as error:
        raise ValidationError(sheet.name, [*problems, *error.problems]) from None
    return table, problems


def _read_with_dates(
    sheet: Sheet, roles: Mapping[str, Role], options: TableOptions, problems: list[Problem]
) -> Table:
    """Read the table with the first candidate for ``date`` that holds dates or periods.

    If only its dates are unreadable, read the other columns and add to ``problems``.
    """
    names = list_matching_columns(sheet, roles["date"]) if "date" in roles else []
    if not names:
        return read_sheets([sheet], roles, options)
    is_named = "date" in options.named()
    others = {role: definition for role, definition in roles.items() if role != "date"}
    notes: list[str] = []
    for name in names:
        is_period = plain_name(name) in map(plain_name, PERIOD_NAMES)
        try:
            table = read_sheets(
                [sheet], {**roles, "date": replace(roles["date"], names=(name,))}, options
            )
        except DateError as error:
            if error.column_name != name:
                raise
            table = read_sheets([sheet], others, options)
            if is_named or error.has_dates or not is_period:
                cause = str(error).removeprefix(f"{sheet.name}: ")
                problems.append(Problem(cause, "To run without dates, set data.columns.date=null."))
                return table
            notes.append(f"The column {name!r} has labels, so it was not used as the date.")
            continue
        table, note = resolve_periods(table, sheet, is_named, options)
        notes += [note] if note else []
        if "date" in table.frame and (is_named or table.frame["date"].notna().any()):
            break
    announcement_names = [
        other for other in names if plain_name(other) not in map(plain_name, PERIOD_NAMES)
    ]
    if "date" in table.frame and len(announcement_names) > 1:
        notes.append(
            f"Of the columns {' and '.join(map(repr, announcement_names))}, {name!r} was used as "
            "the date; data.columns.date chooses another."
        )
    return replace(table, notes=(*table.notes, *notes))
