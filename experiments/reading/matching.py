"""Assignment of a download's columns to roles."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow.compute as pc

from erclab.analysis.datasets.validation import Problem
from erclab.experiments.reading.layouts import Layout, layouts_of, role_names
from erclab.experiments.reading.reshaping import DATE_TEXT
from erclab.experiments.reading.sheets import Sheet, plain_name
from erclab.experiments.reading.tables import places_of
from erclab.primitives.errors import suggest

LEVEL_ROLES = ("close", "adjusted_close", "return", "market_excess", "momentum")

_SERIES_NAME = re.compile(r"\^\w+|[A-Z]{2,}\d{2,}|NASDAQCOM|DJIA")
# A column that the user names must not lose to a role that is otherwise preferred.
_DISPLACED_ROLES = {
    "estimate": ("mean_estimate",),
    "close": ("adjusted_close",),
    "return": ("adjusted_close",),
}
# The roles for which two usual names in one header are ambiguous, and the names that are too
# general to compete with a specific one.
_CONTESTED_ROLES = ("date", "actual", "estimate", "close", "adjusted_close", "return")
_GENERAL_NAMES = (
    *("date", "dates", "day", "datetime", "timestamp", "index", "unnamed:0", "", "reportdate"),
    *("anndats", "price", "last", "adjusted"),
)
_TIMING_WORD = re.compile(
    r"(?i)amc|bmo|(time.?)?(pre|post|before|after).?(the.?)?(market|mkt|open|close|hours|bell).*"
)
_TIMING_NAME = re.compile(r"(?i)(earn|ann|report|release).*tim(e|ing)")
_MAX_TIMING_LABELS, _SAMPLE_ROWS = 8, 50


@dataclass(frozen=True)
class ColumnRequest:
    """What the user has said about the columns of one input, and what the study needs of it.

    Attributes
    ----------
    required
        Groups of roles. The input must have at least one role of each group.
    named
        The column name for any role. The input must have these columns.
    preferred
        The same, for columns that the input need not have.
    disabled
        The roles that are not to be read.
    options
        The suffix of the ``data.columns`` option for each role, where it is not the role's name.
    """

    required: Sequence[Sequence[str]] = ()
    named: Mapping[str, str] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    disabled: Collection[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)

    def get_option(self, role: str) -> str:
        """Return the option that names the column of ``role``."""
        return f"data.columns.{self.options.get(role, role)}"


@dataclass(frozen=True)
class ColumnMatch:
    """The ``columns`` of a sheet by role, and the ``problems`` that prevent reading it."""

    columns: dict[str, str]
    problems: list[Problem]
    is_firm_named: bool


def number_repeated_names(sheet: Sheet) -> Sheet:
    """Return a sheet in which the second column named X is "X.1", as in pandas."""
    counts: Counter[str] = Counter()
    header = []
    for name in sheet.header:
        header.append(f"{name}.{counts[name]}" if name and counts[name] else name)
        counts[name] += 1
    return replace(sheet, header=tuple(header))


def match_columns(kind: str, layout: Layout, sheet: Sheet, request: ColumnRequest) -> ColumnMatch:
    """Find each role's column: by the user's names, then the layout's, then the usual ones.

    Parameters
    ----------
    kind
        The kind of input, such as "earnings".
    layout
        The sheet's layout.
    sheet
        The table, whose column names are distinct.
    request
        The user's names and the required roles.

    Returns
    -------
    ColumnMatch
        The columns, and a problem for each role that is missing or has two different candidates.
    """
    header, columns, problems = sheet.header, {}, []
    given = {role: name for role, name in request.preferred.items() if places_of([name], header)}
    given |= request.named
    for role, name in given.items():
        if indices := places_of([name], header):
            columns["identifier" if role == "firm" else role] = header[indices[0]]
        else:
            problems.append(Problem(f"{sheet.name} has no column {name!r}.", suggest(name, header)))
    skipped = {*request.disabled, *given, *(r for g in given for r in _DISPLACED_ROLES.get(g, ()))}
    names_by_role = role_names(kind, layout)
    if LEVEL_ROLES in request.required and "date" not in skipped:
        columns |= _find_leading_dates(sheet, names_by_role["date"])
    for role, names in names_by_role.items():
        free = [name for name in header if name not in columns.values()]
        if role not in {*columns, *skipped} and (indices := places_of(names, free)):
            columns[role] = free[indices[0]]
            if role in _CONTESTED_ROLES:
                usual_names = () if role in layout.columns and layout.signature else names
                problems += _check_candidates(
                    sheet, columns[role], usual_names, request.get_option(role)
                )
    unread = [name for name in header if name and name not in columns.values()]
    if LEVEL_ROLES in request.required and not {*columns, *given} & set(LEVEL_ROLES):
        columns |= _find_series_column(unread)
    if kind in ("earnings", "actuals") and "timing" not in {*columns, *skipped}:
        columns |= _find_timing_column(sheet, unread)
    for group in (*request.required, *((role,) for role in layout.required)):
        if not {*columns, *given} & set(group):
            problems.append(_describe_missing_role(kind, layout, sheet, unread, group[0], request))
    return ColumnMatch(columns, problems, "firm" in given)


def _check_candidates(
    sheet: Sheet, chosen: str, usual_names: Sequence[str], option: str
) -> Iterator[Problem]:
    """Yield a problem if another column could have the role of ``chosen``, and differs from it."""
    specific = {plain_name(name) for name in usual_names} - set(_GENERAL_NAMES)
    for name in sheet.header:
        is_repeat = chosen and re.fullmatch(rf"{re.escape(chosen)}\.\d+", name)
        if name != chosen and (is_repeat or plain_name(name) in specific):
            indices = [sheet.header.index(candidate) for candidate in (chosen, name)]
            cells = sheet.load(indices)
            if not cells[str(indices[0])].equals(cells[str(indices[1])]):
                yield Problem(
                    f"{sheet.name} has 2 columns named for one role, {chosen!r} and {name!r}, and "
                    "they differ.",
                    f"Set {_format_override(option, chosen)} or {_format_override(option, name)}.",
                )
                return


def _format_override(option: str, name: str) -> str:
    return f"{option}={name}" if re.fullmatch(r"[\w.]+", name) else f"\"{option}='{name}'\""


def _find_leading_dates(sheet: Sheet, usual_names: Sequence[str]) -> dict[str, str]:
    """Find dates in a first column of another name, such as Datastream's "Name"."""
    if places_of(usual_names, sheet.header):
        return {}
    cells = sheet.load([0])["0"].drop_null()[:_SAMPLE_ROWS].to_pylist()
    date_count = sum(bool(DATE_TEXT.fullmatch(str(cell).strip())) for cell in cells)
    return {"date": sheet.header[0]} if date_count > len(cells) / 2 else {}


def _find_series_column(unread: Sequence[str]) -> dict[str, str]:
    """Find closes under the name of their series, such as Yahoo's ^IXIC or FRED's SP500."""
    is_alone = len(unread) == 1 and plain_name(unread[0]) not in ("open", "high", "low", "volume")
    series = [name for name in unread if is_alone or _SERIES_NAME.fullmatch(name)]
    return {"close": series[0]} if len(series) == 1 else {}


def _find_timing_column(sheet: Sheet, unread: Sequence[str]) -> dict[str, str]:
    """Find a column of labels such as AMC and BMO, whatever its name."""
    indices = {name: sheet.header.index(name) for name in unread}
    if not indices or any(name in map(plain_name, unread) for name in ("anntims", "analys")):
        return {}  # an I/B/E/S detail file is large, and its ANNTIMS is the forecast's
    cells = sheet.load(list(indices.values()))
    for name, index in indices.items():
        column = cells[str(index)]
        if "string" not in str(column.type) or "list" in str(column.type):
            continue
        labels = pc.unique(column.cast("string").drop_null())
        if not 0 < len(labels) <= _MAX_TIMING_LABELS:
            continue
        texts = [label.strip() for label in labels.to_pylist()]
        match_count = sum(bool(_TIMING_WORD.fullmatch(text)) for text in texts)
        has_plain_words = _TIMING_NAME.search(name) and {"pre", "post"} & set(map(str.lower, texts))
        if has_plain_words or 2 * match_count >= len(texts):
            return {"timing": name}
    return {}


def _describe_missing_role(
    kind: str,
    layout: Layout,
    sheet: Sheet,
    unread: Sequence[str],
    role: str,
    request: ColumnRequest,
) -> Problem:
    usual_names = layout.columns.get(role) or layouts_of(kind)[-1].columns[role]
    name = role if role in usual_names else usual_names[0]
    cause = f"{sheet.name} has no column {name!r}."
    is_forecast_layout = layout.signature and "forecast_date" in layout.columns
    if is_forecast_layout and role in ("date", "actual"):
        return Problem(
            f"{sheet.name} has forecasts without their actuals and announcement dates, as "
            "I/B/E/S's unadjusted files do.",
            "Give the unadjusted actuals as data.actuals=FILE.",
        )
    hint = suggest(name, unread or sheet.header)
    return Problem(f"{cause} {hint}", f"Name it with {request.get_option(role)}=NAME.")
