"""A vendor's download as a table in our own names, units and signs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import pandas as pd

from erclab.analysis.datasets.roles import Role, RoleKind, get_roles
from erclab.analysis.datasets.validation import Problem, ValidationError
from erclab.experiments.config import FileFormat
from erclab.experiments.reading.conventions import exclude, standardise
from erclab.experiments.reading.files import open_sheets
from erclab.experiments.reading.layouts import IDENTIFIERS, Layout, header_names, recognise
from erclab.experiments.reading.matching import (
    LEVEL_ROLES,
    ColumnMatch,
    ColumnRequest,
    match_columns,
    number_repeated_names,
)
from erclab.experiments.reading.reshaping import reshape_wide_prices
from erclab.experiments.reading.sheets import Sheet, plain_name
from erclab.experiments.reading.tables import read_sheets
from erclab.primitives.errors import InputError, suggest

# Each kind of input has at least one role of each group.
REQUIRED_ROLES: dict[str, tuple[tuple[str, ...], ...]] = {
    "earnings": (("date",), ("actual", "income")),
    "actuals": (("date",), ("actual",), ("period_end",)),
    "adjustments": (("date",), ("factor",)),
    "prices": (("date",), LEVEL_ROLES),
    "market": (("date",), LEVEL_ROLES),
    "link": (),
    "fundamentals": (("period_end",), ("income",), ("equity",), ("shares",)),
}
# The roles that only some layouts have are numbers, apart from these.
_LAYOUT_LABELS = ("ibes_ticker", "actual_currency", "estimate_currency")
_FILTER = "filter "


@dataclass(frozen=True)
class Input:
    """One input of a study, which may have come in many files.

    Attributes
    ----------
    frame
        A column for each role, indexed by line number. ``firm`` is its best identifier, and
        ``excluded`` the reason why the layout's filters refuse a row.
    columns
        The file's name for each role.
    unread
        The file's other columns.
    is_firm_named
        Whether the user named the column of the role ``identifier``.
    """

    frame: pd.DataFrame
    layout: Layout
    columns: dict[str, str]
    unread: tuple[str, ...]
    name: str
    notes: tuple[str, ...]
    files: pd.Categorical
    is_firm_named: bool = False


@dataclass(frozen=True)
class OpenedInput:
    """An input whose headers have been matched to roles, and whose rows are not loaded yet.

    Attributes
    ----------
    matches
        One match for each distinct header among ``sheets``.
    has_many_files
        Whether the source is a directory, a pattern or an archive, so file names identify firms.
    """

    kind: str
    sheets: Sequence[Sheet]
    layout: Layout
    matches: Sequence[ColumnMatch]
    has_many_files: bool

    @property
    def problems(self) -> list[Problem]:
        """The problems of the first header that has any."""
        return next((match.problems for match in self.matches if match.problems), [])

    @property
    def unread(self) -> tuple[str, ...]:
        """The columns of the first sheet that have no role."""
        read = {name for match in self.matches for name in match.columns.values()}
        return tuple(name for name in self.sheets[0].header if name and name not in read)

    @property
    def has_identifier(self) -> bool:
        """Whether a column or the file names identify the firms."""
        return self.has_many_files or bool(self.matches[0].columns.keys() & set(IDENTIFIERS))


def read_input(
    source: str | Path | pd.DataFrame,
    kind: str,
    columns: Mapping[str, str | None] | None = None,
    file_format: FileFormat | None = None,
    *,
    preferred: Mapping[str, str] | None = None,
    timezone: str = "America/New_York",
    annual: bool = False,
) -> Input:
    """Read a download in any layout that is known, or any table whose columns are named.

    Parameters
    ----------
    source
        A file, a directory or a pattern of files, or a DataFrame.
    kind
        "earnings", "actuals", "adjustments", "prices", "market" (also for factors), "link" or
        "fundamentals".
    columns, preferred
        The file's name for any role. The file need not have those in ``preferred``. None in
        ``columns`` disables a role.
    file_format
        The encoding, decimal mark and date format, where the file is ambiguous.
    timezone
        The exchange's, to which time stamps with an offset are converted.
    annual
        Whether to keep I/B/E/S's annual rows rather than its quarterly ones.

    Returns
    -------
    Input
        The table under the standard column names, and how it was read.

    Raises
    ------
    InputError
        If the file cannot be read. One message names every missing or ambiguous role.
    """
    if kind not in REQUIRED_ROLES:
        raise InputError(f"There is no kind of input {kind!r}. {suggest(kind, REQUIRED_ROLES)}")
    file_format, columns = file_format or FileFormat(), columns or {}
    request = ColumnRequest(
        REQUIRED_ROLES[kind],
        named={role: name for role, name in columns.items() if name is not None},
        preferred=preferred or {},
        disabled=[role for role, name in columns.items() if name is None],
    )
    opened = open_input(source, kind, request, file_format)
    if opened.problems:
        raise ValidationError(f"The {kind} input", opened.problems)
    return load_input(opened, file_format, timezone, annual)


def open_input(
    source: str | Path | pd.DataFrame, kind: str, request: ColumnRequest, file_format: FileFormat
) -> OpenedInput:
    """Find an input's header, layout and columns. See `read_input` for the parameters."""
    source = source if isinstance(source, pd.DataFrame) else Path(source)
    given_names = (*request.named.values(), *request.preferred.values())
    known_names = header_names(kind) | {plain_name(name) for name in given_names}
    sheets = [number_repeated_names(s) for s in open_sheets(source, known_names, file_format)]
    if kind == "prices":
        original_header = sheets[0].header
        sheets = [reshape_wide_prices(sheet, known_names) for sheet in sheets]
        if sheets[0].header != original_header:  # reshaping has renamed the column of dates
            request = replace(
                request, named={r: n for r, n in request.named.items() if r != "date"}
            )
    layout = recognise(kind, sheets[0].header)
    distinct_sheets = {sheet.header: sheet for sheet in reversed(sheets)}.values()
    matches = [match_columns(kind, layout, sheet, request) for sheet in reversed(distinct_sheets)]
    has_many_files = len(sheets) > 1 or (isinstance(source, Path) and not source.is_file())
    return OpenedInput(kind, sheets, layout, matches, has_many_files and kind != "market")


def load_input(
    opened: OpenedInput,
    file_format: FileFormat,
    timezone: str = "America/New_York",
    annual: bool = False,
) -> Input:
    """Load the rows of an input that has no problems. See `read_input` for the parameters."""
    layout, roles = opened.layout, _build_roles(opened)
    keep = layout.keep_annual or layout.keep if annual else layout.keep
    filters = {
        _FILTER + name: Role("label", (name,), required=False)
        for name in keep
        if not any(plain_name(name) in map(plain_name, role.names) for role in roles.values())
    }
    table = read_sheets(opened.sheets, roles | filters, file_format, timezone)
    frame, notes, columns = table.frame, list(table.notes), dict(table.columns)
    if frame.empty:
        raise InputError(f"{table.name} has no rows of data. Give a file that has.")
    exclude(frame, columns, keep)
    standardise(table, opened.kind, layout, notes)
    if opened.has_many_files and not columns.keys() & set(IDENTIFIERS):
        frame["identifier"] = _firms_of(table.files)
        columns["identifier"] = "(the file's name)"
    is_firm_named = opened.matches[0].is_firm_named
    for identifier in ["identifier"] if is_firm_named else IDENTIFIERS:
        if identifier in frame:
            frame["firm"] = frame[identifier]
            break
    unread = tuple(name for name in opened.unread if name not in columns.values())
    frame = frame.drop(columns=list(filters), errors="ignore")
    return Input(
        frame, layout, columns, unread, table.name, tuple(notes), table.files, is_firm_named
    )


def _build_roles(opened: OpenedInput) -> dict[str, Role]:
    """Return each matched role, with the names that its column has in any of the sheets."""
    kinds: dict[str, RoleKind] = {c: role.kind for c, role in get_roles(opened.kind).items()}
    kinds |= dict.fromkeys(_LAYOUT_LABELS, "label")
    kinds["year"] = "number"
    names: dict[str, list[str]] = {}
    for match in opened.matches:
        for role, name in match.columns.items():
            names.setdefault(role, []).append(name)
    missing = opened.layout.missing
    return {
        role: Role(kinds.get(role, "number"), tuple(role_names), False, missing.get(role, ""))
        for role, role_names in names.items()
    }


def _firms_of(files: pd.Categorical) -> pd.Categorical:
    """A firm's label is its file's name, less the extensions and the words that all names share."""
    endings = r"(?i)(\.us)?\.\w+(\.(gz|bz2|xz))?$"
    words = [re.split("([_ ])", re.sub(endings, "", n)) for n in files.categories]
    start = _shared_start(words)
    end = _shared_start([parts[start:][::-1] for parts in words])
    labels = ["".join(parts[start : len(parts) - end]) or "".join(parts) for parts in words]
    codes, firms = pd.factorize(pd.Index(labels))
    return pd.Categorical.from_codes(codes[files.codes], firms)


def _shared_start(lists: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))
