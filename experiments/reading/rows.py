"""Which rows of a sheet hold data: not the empty ones, nor units, totals and footers."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from erclab.experiments.reading.sheets import LINE, Sheet
from erclab.experiments.reading.values import MISSING
from erclab.primitives.errors import InputError

_EDGE = 8
_VALUE = re.compile(r"(?i)\W*(\d|inf$)|[a-z]{3,9}\W+(\w+\W+)?\d{1,2}\b")
_TOTAL = re.compile(  # not in capitals, where SUM and MAX are tickers
    r"\W*((?i:(grand |sub)?totals?|st(d|andard)?\.? ?dev(iation)?)|[Ss]um|[Aa]verage|[Mm]e(di)?an"
    r"|M(in|ax)(imum)?|Count|Obs(ervations)?)\W*"
)
_SUM_OF_DATES = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d$)\d{8,}")
_MISSING = re.compile(f"(?i){MISSING}")


def data_rows(sheet: Sheet, kinds: Mapping[int, str]) -> tuple[pa.Table, list[str]]:
    """The cells at some places of the header, and a note on each kind of row that was skipped.

    ``kinds`` says whether each place holds a "number", a "date" or "text".
    """
    # A title or the word Total stands in the first column, whatever that holds otherwise.
    places = sorted({0, *kinds})
    cells, notes = sheet.load(places), list(sheet.notes)
    for place in (place for place in kinds if pa.types.is_nested(cells[str(place)].type)):
        raise InputError(
            f"{sheet.name}: column {sheet.header[place]!r} holds lists or records. Flatten it."
        )
    is_kept = reduce(pc.or_, (cells[str(place)].is_valid() for place in places))
    if empty := len(cells) - (pc.sum(is_kept).as_py() or 0):
        cells = cells.filter(is_kept)
        notes.append(f"{empty:,} empty row(s) were skipped.")
    sample = cells.slice(len(cells) // 2, 1).to_pylist()
    middle = sample[0] if sample else {}
    first = _remarks(cells.slice(0, _EDGE).to_pylist(), kinds, middle)
    rest = cells.slice(len(first))
    last = _remarks(rest.slice(max(len(rest) - _EDGE, 0)).to_pylist()[::-1], kinds, middle)
    for row in first + last[::-1]:
        words = " ".join(str(cell) for key, cell in row.items() if key != LINE and cell is not None)
        notes.append(f"Line {row[LINE]} is not data, and was skipped: {words[:60]!r}.")
    cells = rest.slice(0, len(rest) - len(last))
    is_header = _is_header(cells, sheet.header, kinds)
    if repeats := pc.sum(is_header).as_py():
        cells = cells.filter(pc.invert(is_header))
        notes.append(f"{repeats:,} repeat(s) of the header were skipped.")
    return cells.select([*map(str, kinds), LINE]), notes


def _is_header(cells: pa.Table, header: Sequence[str], kinds: Mapping[int, str]) -> pa.Array:
    """Files that were joined end to end repeat their header."""
    for place, kind in kinds.items():
        if kind != "text" and pa.types.is_string(cells[str(place)].type):
            return pc.equal(cells[str(place)], header[place]).fill_null(False)
    return pa.array([], pa.bool_())


def _remarks(
    rows: list[dict[str, Any]], kinds: Mapping[int, str], middle: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return the rows before the first that holds data. ``middle`` is the table's middle row."""
    count = next((at for at, row in enumerate(rows) if not _is_remark(row, kinds, middle)), 0)
    return rows[:count]


def _is_aggregate(date: Any, usual: Any) -> bool:
    """Test whether a date cell holds a sum or a mean of numbers like ``usual``."""
    if _SUM_OF_DATES.fullmatch(str(date).strip()):
        return True
    try:
        number, usual_number = float(date), float(usual)
    except TypeError, ValueError:
        return False
    is_mean = usual_number.is_integer() and not number.is_integer()
    return is_mean or not usual_number / 1.5 <= number <= 1.5 * usual_number


def _is_remark(row: dict[str, Any], kinds: Mapping[int, str], middle: dict[str, Any]) -> bool:
    def filled(*wanted: str) -> list[str]:
        cells = (row[str(place)] for place, kind in kinds.items() if kind in wanted)
        texts = (str(cell).strip() for cell in cells if cell is not None)
        return [text for text in texts if not _MISSING.fullmatch(text)]

    if any(_TOTAL.fullmatch(text) for text in [str(row["0"]), *filled("text", "date")]):
        keys = (str(index) for index, kind in kinds.items() if kind == "date")
        dates = [row[key] for key in keys if not _is_aggregate(row[key], middle[key])]
        return not any(_VALUE.match(str(date).strip()) for date in dates)
    if values := filled("number", "date"):
        return not any(map(_VALUE.match, values))
    # Units may be dashes, and a footer may have only the first column.
    is_prose = kinds.get(0) == "text" and re.search("[ :`]", str(row["0"]).strip())
    return all(row[str(place)] in (None, "-") for place in kinds if place or not is_prose)
