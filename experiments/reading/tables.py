"""A table with a column for each role that a study needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from erclab.analysis.datasets.roles import Role as Role
from erclab.analysis.datasets.validation import Problem, ValidationError
from erclab.experiments.config import FileFormat, TableOptions
from erclab.experiments.reading.dates import to_dates
from erclab.experiments.reading.files import open_sheets
from erclab.experiments.reading.rows import data_rows
from erclab.experiments.reading.sheets import LINE, Sheet, plain_name, require_few_rows
from erclab.experiments.reading.values import Column, to_labels, to_numbers
from erclab.primitives.errors import InputError, suggest

_MOST_NOTES = 12
_BROAD_KINDS = {"number": "number", "text": "text", "label": "text"}


@dataclass(frozen=True)
class Table:
    """A file's values.

    Attributes
    ----------
    frame
        A column for each role that was found, indexed by line number. Missing values are NaN.
    columns
        The file's name for each of them.
    name
        The file's name, for messages.
    notes
        Sentences on the lines that were skipped and the values that were converted.
    files
        The name of each row's file.
    """

    frame: pd.DataFrame
    columns: dict[str, str]
    name: str
    notes: tuple[str, ...] = ()
    files: pd.Categorical = field(default_factory=lambda: pd.Categorical([]))


def read_table(
    source: Path | pd.DataFrame,
    roles: Mapping[str, Role],
    named: Mapping[str, str],
    file_format: FileFormat,
) -> Table:
    """Read the columns that fill some roles. ``named`` has the user's own name for any of them.

    Names match whatever their letter case, spaces and punctuation. Empty rows are no rows.
    """
    sheet, resolved_roles = open_table(source, roles, named, file_format)
    return read_sheets([sheet], resolved_roles, file_format)


def open_table(
    source: Path | pd.DataFrame,
    roles: Mapping[str, Role],
    named: Mapping[str, str],
    file_format: FileFormat,
) -> tuple[Sheet, dict[str, Role]]:
    """Open the one sheet of a table, and apply the user's column options to its roles.

    Parameters
    ----------
    source, roles, named
        As in `read_table`.
    file_format
        If it is a study's `TableOptions`, the roles that it disables are left out.

    Returns
    -------
    sheet : Sheet
        The sheet, whose cells are not loaded yet.
    roles : dict
        The roles to pass to `read_sheets`.

    Raises
    ------
    InputError
        If ``source`` holds several files, or a required role is disabled.
    """
    disabled = file_format.list_disabled_roles() if isinstance(file_format, TableOptions) else []
    for role in (role for role in disabled if role in roles and roles[role].required):
        raise InputError(
            f"data.columns.{role} is null, but that column is required. Name it, or leave the "
            "option out."
        )
    resolved = {
        role: replace(usual, names=(name,), required=True) if (name := named.get(role)) else usual
        for role, usual in roles.items()
        if role not in disabled
    }
    sheets = open_sheets(source, known_names(role.names for role in resolved.values()), file_format)
    if len(sheets) > 1:
        raise InputError(f"{source} holds {len(sheets)} files, and this table must be in one.")
    return sheets[0], resolved


def read_sheets(
    sheets: Sequence[Sheet],
    roles: Mapping[str, Role],
    file_format: FileFormat,
    timezone: str | None = None,
) -> Table:
    """Read one table from sheets that all fill the same roles."""
    loaded = [_load(sheet, roles) for sheet in sheets]
    columns, name = loaded[0].columns, sheets[0].name
    for other in loaded:
        for role in sorted(columns.keys() ^ other.columns.keys()):
            raise InputError(
                f"Only one of {name} and {other.name} has the column "
                f"{(columns | other.columns)[role]!r}. Give files with the same columns."
            )
    notes = [f"{p.name}: {n}" if len(loaded) > 1 else n for p in loaded for n in p.notes]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such notes."]
    codes, names = pd.factorize(pd.Index([part.name for part in loaded]))
    counts = [len(part.cells) for part in loaded]
    try:
        require_few_rows(sum(counts))
    except OverflowError as error:
        raise InputError(f"{name} and the files beside it: {error}. Keep fewer.") from None
    files = pd.Categorical.from_codes(codes, names).repeat(counts)
    parts = [
        part
        for _, alike in groupby(loaded, key=lambda part: part.cells.schema)
        for part in _convert_together(list(alike), roles, file_format, timezone)
    ]
    notes += dict.fromkeys(note for _, more in parts for note in more)
    return Table(_joined([frame for frame, _ in parts]), columns, name, tuple(notes), files)


def known_names(names: Iterable[Iterable[str]]) -> set[str]:
    """The names by which a header is found."""
    return {plain_name(name) for group in names for name in group} - {""}


def places_of(names: Iterable[str], header: Sequence[str]) -> list[int]:
    """Where a header has the first of some names that it has at all."""
    for name in names:
        exact = [place for place, cell in enumerate(header) if cell == name]
        alike = [place for place, cell in enumerate(header) if plain_name(cell) == plain_name(name)]
        if exact or alike:
            return (exact or alike)[: None if name else 1]  # any number may have no name
    return []


@dataclass(frozen=True)
class _Loaded:
    """A sheet's cells, under the names of their roles."""

    name: str
    cells: pa.Table
    columns: dict[str, str]
    notes: list[str]


def _load(sheet: Sheet, roles: Mapping[str, Role]) -> _Loaded:
    found = _places(sheet, roles)
    kinds = {place: _BROAD_KINDS.get(roles[role].kind, "date") for role, place in found.items()}
    cells, notes = data_rows(sheet, kinds)
    columns = {role: sheet.header[place] for role, place in found.items()}
    return _Loaded(sheet.name, cells.rename_columns([*found, LINE]), columns, notes)


def _places(sheet: Sheet, roles: Mapping[str, Role]) -> dict[str, int]:
    """Return each role's index in the header, or refuse with every role that lacks a single one."""
    header = sheet.header
    matches = {role: places_of(usual.names, header) for role, usual in roles.items()}
    found = {role: indices[0] for role, indices in matches.items() if indices}
    unused = [name for index, name in enumerate(header) if index not in found.values()]
    problems = []
    for role, usual in roles.items():
        # A column that another option names, such as a control, has no entry in data.columns.
        option = f"data.columns.{role}=NAME" if role.isidentifier() else "the option that lists it"
        if len(indices := matches[role]) > 1:
            names = [header[index] for index in indices]
            choice = f", or give its exact name with {option}" * (len(set(names)) > 1)
            cause = f"It has {len(indices)} columns named like {names[0]!r}."
            problems.append(Problem(cause, f"Rename all but one{choice}."))
        elif not indices and usual.required:
            hint = suggest(usual.names[0], unused or header)
            cause = f"It has no column {usual.names[0]!r}. {hint}"
            problems.append(Problem(cause, f"Name it with {option}."))
    for index in set(found.values()):
        if len(sharing := [role for role in found if found[role] == index]) > 1:
            cause = f"The roles {' and '.join(sharing)} share one column, {header[index]!r}."
            problems.append(Problem(cause, "Check data.columns."))
    if problems:
        raise ValidationError(sheet.name, problems)
    return found


def _convert_together(parts: Sequence[_Loaded], *how: Any) -> list[tuple[pd.DataFrame, list[str]]]:
    """Convert many files at once, which is quick and lets one settle another's ambiguous dates.

    If that fails, halving them finds the file at fault, or the groups that differ in format.
    """
    try:
        return [_convert(replace(parts[0], cells=pa.concat_tables(p.cells for p in parts)), *how)]
    except InputError:
        if len(parts) == 1:
            raise
    half = len(parts) // 2
    return _convert_together(parts[:half], *how) + _convert_together(parts[half:], *how)


def _convert(
    part: _Loaded, roles: Mapping[str, Role], file_format: FileFormat, timezone: str | None
) -> tuple[pd.DataFrame, list[str]]:
    lines = part.cells[LINE].to_numpy()
    notes: list[str] = []

    def column(role: str) -> Column:
        name, missing = part.columns[role], roles[role].missing
        return Column(part.name, name, part.cells[role], lines, missing, notes)

    numbers = [role for role in part.columns if roles[role].kind == "number"]
    values: dict[str, Any] = to_numbers({r: column(r) for r in numbers}, file_format.decimal)
    for role in part.columns:
        kind = roles[role].kind
        if kind == "text" or kind == "label":
            labels = to_labels(column(role))
            values[role] = labels.astype("string") if kind == "text" else labels
        elif kind != "number":
            values[role] = to_dates(column(role), kind, file_format.date_format, timezone)
    # Arrow's memory is read-only, and a study may change its frame.
    values |= {role: np.require(values[role], requirements="W") for role in numbers}
    frame = pd.DataFrame({role: values[role] for role in part.columns}, lines, copy=False)
    return frame, notes


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if len(frames) == 1:
        return frames[0]
    labels = frames[0].select_dtypes("category").columns
    joined = pd.concat([frame.drop(columns=labels) for frame in frames])
    for role in labels:
        joined[role] = pd.api.types.union_categoricals([frame[role] for frame in frames])
    return joined[frames[0].columns]
