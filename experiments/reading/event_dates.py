"""The date of each event, where a table gives it as a period or over several columns."""

from dataclasses import replace

import pandas as pd

from erclab.analysis.datasets.roles import ROLES
from erclab.experiments.config import FileFormat
from erclab.experiments.reading.sheets import Sheet, plain_name
from erclab.experiments.reading.tables import Table, read_sheets
from erclab.primitives.errors import InputError

# Columns that stand in for the date, if the table has none and they hold periods.
PERIOD_NAMES = (
    *("year_quarter", "yearqtr", "yq", "yyyyq", "datacqtr", "datafqtr", "year_month", "yyyymm"),
    *ROLES["quarter"].names,
    *("month", "period", "datadate"),
    *ROLES["period_end"].names,
    *ROLES["year"].names,
)
_MONTH_NAMES = ("month", "mon", "mth")
_MAX_PART = 366


def resolve_periods(
    table: Table, sheet: Sheet, is_named: bool, file_format: FileFormat
) -> tuple[Table, str | None]:
    """Decide what a ``date`` column of plain numbers holds.

    A quarter, month or day number is combined with the year column. Other numbers count periods.

    Parameters
    ----------
    table, sheet
        The table as read, and its source.
    is_named
        Whether the user chose the column with ``data.columns.date``.
    file_format
        How to read the other columns.

    Returns
    -------
    table : Table
        Without ``date``, if its numbers cannot order the events.
    note : str or None
        A sentence on the decision, if there was one to make.
    """
    numbers = table.frame["date"]
    if numbers.dtype.kind != "f" or numbers.isna().all():
        return table, None
    name, largest = table.columns["date"], numbers.max()
    calendar = _read_calendar(sheet, name, file_format) if largest <= _MAX_PART else None
    if calendar is not None and _restarts_each_year(numbers, calendar.frame["year"]):
        if (dates := _combine_date_parts(numbers, name, calendar.frame)) is not None:
            names = [*list(calendar.columns.values())[: 1 if largest <= 12 else 2], name]
            frame, columns = table.frame.assign(date=dates), {"date": " and ".join(names)}
            note = f"The date is made of the columns {' and '.join(map(repr, names))}."
            return replace(table, frame=frame, columns=table.columns | columns), note
        is_cyclic = True
    else:
        largest_part = 31 if plain_name(name) == "date" else 12
        is_cyclic = numbers.nunique() == 1 or (calendar is None and largest <= largest_part)
    description = f"The column {name!r} has numbers from {numbers.min():g} to {largest:g}"
    if is_named or not is_cyclic:
        return table, f"{description}, which were taken as periods in time order."
    columns = {role: column for role, column in table.columns.items() if role != "date"}
    return (
        replace(table, frame=table.frame.drop(columns="date"), columns=columns),
        f"{description}, so it was not used as the date; data.columns.date={name} uses it.",
    )


def _read_calendar(sheet: Sheet, date_name: str, file_format: FileFormat) -> Table | None:
    """Read the columns ``year`` and, if present, ``month``. Return None without a valid year."""
    # A fiscal quarter belongs with the fiscal year.
    is_fiscal = plain_name(date_name).startswith("f")
    year_names = sorted(ROLES["year"].names, key=lambda name: name.startswith("f") != is_fiscal)
    roles = {"year": replace(ROLES["year"], names=tuple(year_names))}
    if plain_name(date_name) not in _MONTH_NAMES:
        roles["month"] = replace(ROLES["year"], names=_MONTH_NAMES, required=False)
    try:
        calendar = read_sheets([sheet], roles, file_format)
    except InputError:
        return None
    years = calendar.frame["year"]
    return calendar if years.dtype.kind == "f" and 1800 < years.median() < 2200 else None


def _restarts_each_year(numbers: pd.Series, years: pd.Series) -> bool:
    ranges = numbers.groupby(years).agg(["min", "max"])
    if len(ranges) == 1:
        return bool(numbers.max() <= 12)
    return bool((ranges["min"] < ranges["max"].shift()).any())


def _combine_date_parts(numbers: pd.Series, name: str, calendar: pd.DataFrame) -> pd.Series | None:
    """Return the dates from a year and a quarter, month or day; None for any other number."""
    parts = calendar.reindex(numbers.index)
    is_quarter_name = "q" in name.lower()
    if plain_name(name) not in _MONTH_NAMES and (is_quarter_name or numbers.max() <= 4):
        parts = parts.assign(month=3 * numbers - 2, day=1)
    elif numbers.max() <= 12:
        parts = parts.assign(month=numbers, day=1)
    elif numbers.max() <= 31 and "month" in parts:
        parts = parts.assign(day=numbers)
    else:
        return None
    dates = pd.to_datetime(parts.where(parts["year"].between(1800, 2200)), errors="coerce")
    return dates.astype("datetime64[s]") if dates.count() > numbers.count() / 2 else None
