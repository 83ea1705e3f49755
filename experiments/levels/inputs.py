"""Reading a firm-year panel, and a series of yields."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from erclab.analysis.datasets.detection import find_missing_codes
from erclab.analysis.datasets.panel_checks import PER_SHARE_COLUMNS
from erclab.analysis.datasets.panel_validation import CALENDAR_YEARS, validate_panel
from erclab.analysis.datasets.roles import ROLES, Role, get_roles
from erclab.analysis.datasets.validation import ValidationError
from erclab.analysis.samples.firm_years import REQUIRED
from erclab.analysis.samples.firm_years_rules import OPTIONAL_VARIABLES, USUAL_VARIABLES
from erclab.experiments.config import resolve_null_columns
from erclab.experiments.levels.config import Columns, Data, PanelOptions
from erclab.experiments.reading.ambiguity import list_ambiguous_roles
from erclab.experiments.reading.dates import DateError
from erclab.experiments.reading.files import existing_source
from erclab.experiments.reading.sheets import Sheet, plain_name
from erclab.experiments.reading.tables import (
    Table,
    open_table,
    places_of,
    read_sheets,
    read_table,
)
from erclab.primitives.errors import InputError, suggest

type Source = str | Path | pd.DataFrame

PANEL_ROLES = get_roles("panel", required=REQUIRED)
_PROFIT_ROLES = {name: replace(ROLES[name], required=False) for name in ("revenue", "cogs")}
_YIELD_ROLES = get_roles("yields", required=("rate_date", "rate"))
_HISTORICAL_SIC, _CURRENT_SIC = "sich", "current_sic"
_UNITS = {"percent": 100, "decimal": 1}


def read_panel(
    source: Source,
    columns: Mapping[str, str | None] | None = None,
    variables: Sequence[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Read and validate a panel as ``study=levels`` does, for `prepare_firm_years`.

    Parameters
    ----------
    source
        A file or a DataFrame.
    columns
        The file's name for any role, as ``data.columns`` gives it. None disables an optional role.
    variables
        Further numeric columns to read.
    **options
        Any other option below ``data``, such as ``decimal`` or ``eps_unit``.

    Returns
    -------
    DataFrame
        Every row, indexed by line, in converted units. If some rows cannot be studied, their faulty
        cells are NaN and the column ``validation_fault`` has the reason.

    Raises
    ------
    InputError
        If the panel is unreadable, ambiguous or implausible.
    """
    data = Data(columns=Columns(**resolve_null_columns(columns)), **options)
    return load_panel(existing_source(source, "path"), data, variables).frame


def read_yields(
    source: Source,
    unit: str | None = None,
    columns: dict[str, str] | None = None,
    **file_format: Any,
) -> pd.Series:
    """Each calendar year's mean yield as a decimal, from a file such as FRED's GS10.

    Parameters
    ----------
    unit
        "percent" or "decimal". It is needed unless a value exceeds 1 or the cells have a % sign.
    columns, **file_format
        As in `read_panel`. The roles are ``rate_date`` and ``rate``.
    """
    options = Data(yield_unit=unit, columns=Columns(**columns or {}), **file_format)
    return load_yields(existing_source(source, "yields"), options)


def load_panel(
    source: Path | pd.DataFrame, options: PanelOptions, variables: Sequence[str]
) -> Table:
    """Read and validate the panel's usual columns, and those that ``variables`` need."""
    roles = PANEL_ROLES | (_PROFIT_ROLES if "gross_profitability" in variables else {})
    extra = [name for name in variables if name not in USUAL_VARIABLES]
    roles |= {
        name: replace(ROLES["variable"], names=(name,), required=False)
        for name in extra
        if name not in roles
    }
    sheet, roles = open_table(source, roles, options.named(), options)
    if problems := list_ambiguous_roles(sheet, roles, PER_SHARE_COLUMNS):
        raise ValidationError(sheet.name, problems)
    table = _read_sheet(sheet, roles | _find_current_sic(sheet, roles), options)
    _require_variables(table, extra)
    frame, notes = table.frame.assign(year=_years(table.frame["year"])), list(table.notes)
    if _CURRENT_SIC in frame:
        current = frame.pop(_CURRENT_SIC)
        notes.append(
            f"The industry is the historical code {table.columns['sic']!r}, or else "
            f"{table.columns[_CURRENT_SIC]!r} ({current[frame['sic'].isna()].count():,} rows)."
        )
        frame["sic"] = frame["sic"].fillna(current)
    if plain_name(table.columns["price"]) == "prc":
        is_code = find_missing_codes(frame["price"].where(frame["price"] < 0), ROLES["price"])
        is_midpoint = (frame["price"] < 0) & ~is_code
        frame["price"] = frame["price"].mask(is_midpoint, -frame["price"])
        if count := is_midpoint.sum():
            notes.append(f"{count:,} negative price(s) were read as CRSP's bid-ask midpoints.")
    frame, validation_notes = validate_panel(frame, options, table.name, table.columns)
    return replace(table, frame=frame, notes=(*notes, *validation_notes))


def _read_sheet(sheet: Sheet, roles: dict[str, Role], options: PanelOptions) -> Table:
    """Read the year as a number if a stray value, such as -99, stops it from being a date."""
    try:
        return read_sheets([sheet], roles, options)
    except DateError:
        with suppress(InputError):
            as_number = replace(roles["year"], kind="number")
            table = read_sheets([sheet], roles | {"year": as_number}, options)
            if table.frame["year"].between(*CALENDAR_YEARS).mean() > 0.5:
                return table
        raise


def _find_current_sic(sheet: Sheet, roles: Mapping[str, Role]) -> dict[str, Role]:
    """Return a role for today's industry code, if the panel also has Compustat's historical one."""
    names = roles["sic"].names if "sic" in roles else ()
    others = tuple(name for name in names if name != _HISTORICAL_SIC)
    has_both = others != names and all(
        places_of(group, sheet.header) for group in ([_HISTORICAL_SIC], others)
    )
    return {_CURRENT_SIC: replace(roles["sic"], names=others)} if has_both else {}


def _require_variables(table: Table, variables: Sequence[str]) -> None:
    for name in (name for name in variables if name not in table.frame):
        for column in set(OPTIONAL_VARIABLES.get(name, [name])) - set(table.frame):
            built_in = [*USUAL_VARIABLES, *OPTIONAL_VARIABLES]
            raise InputError(
                f"{table.name} has no column {column!r}, which {name} needs. Name it with "
                f"data.columns.{column}=NAME."
                if name in OPTIONAL_VARIABLES
                else f"The predictor {name!r} is neither a column of {table.name} nor built in. "
                + suggest(name, built_in)
            )


def load_yields(source: Path | pd.DataFrame, options: Data) -> pd.Series:
    """Each year's mean yield, as a decimal."""
    named = options.named()
    table = read_table(source, _YIELD_ROLES, named, options)
    frame = table.frame.dropna()
    where = f"{table.name}: column {table.columns['rate']!r}"
    if frame.empty:
        raise InputError(f"{where} has no dated yields. Check data.yields.")
    # Cells with a % sign were divided by 100 as they were read.
    cells = read_table(source, {"rate": replace(_YIELD_ROLES["rate"], kind="text")}, named, options)
    has_sign = cells.frame.loc[frame.index, "rate"].str.endswith("%")
    if has_sign.any() and not has_sign.all():
        raise InputError(f"{where} has a % sign in some cells only. Write them all alike.")
    divisor = 1 if has_sign.all() else _divisor(frame["rate"], options.yield_unit, where)
    rates, years = frame["rate"] / divisor, _years(frame["rate_date"])
    if (too_large := rates.abs() > 1).any():
        raise InputError(
            f"{where} has a yield of {rates[too_large].iloc[0]:.0%} on line {too_large.idxmax()}. "
            "Correct it, or check data.yield_unit."
        )
    if not years.between(0, 9999).all():
        raise InputError(f"{table.name} has dates that we cannot read. Set data.date_format.")
    return rates.groupby(years.astype(int).rename("year")).mean()


def _divisor(rates: pd.Series, unit: str | None, where: str) -> int:
    if unit is not None:
        if unit not in _UNITS:
            raise InputError(f"data.yield_unit cannot be {unit!r}. {suggest(unit, _UNITS)}")
        return _UNITS[unit]
    if (largest := rates.abs().max()) <= 1:
        raise InputError(
            f"{where} reaches only {largest:g}, which may mean {largest:g}% or {100 * largest:g}%. "
            "Set data.yield_unit to percent or to decimal."
        )
    return _UNITS["percent"]


def _years(dates: pd.Series) -> pd.Series:
    return dates.dt.year if pd.api.types.is_datetime64_any_dtype(dates) else dates
