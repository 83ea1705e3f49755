"""A table whose header is known, and whose cells are loaded only for the columns that we need."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MAX_ROWS = 200_000_000
HEADER_LINES = 50
LINE = "line"


@dataclass(frozen=True)
class Sheet:
    """One table of a file.

    ``load`` takes places in the header. It gives a column named by each place, with empty cells
    null, and `LINE`, the row's number as a spreadsheet shows it.
    """

    name: str
    header: tuple[str, ...]
    load: Callable[[Sequence[int]], pa.Table]
    notes: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\s_.\-#()\[\]*]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, int, int]:
    """The count of ``known`` plain names, the width and the place of the row with most of them."""
    ranks = [
        (len({name for cell in row if cell and (name := plain_name(cell)) in known}), len(row))
        for row in rows
    ]
    best = max(ranks, default=(0, 0))
    if not best[1]:
        raise ValueError("it is empty")
    return *best, ranks.index(best)


def sheet_below(
    name: str,
    rows: Sequence[Sequence[str]],
    place: int,
    load_after: Callable[[int, Sequence[int]], pa.Table],
) -> Sheet:
    """The table whose header is ``rows[place]``. ``load_after`` loads the rows after a place."""
    first, last = next(_two_row_headers(rows, place), (place, place))
    titles = sum(any(row) for row in rows[:first])
    sheet = Sheet(
        name,
        tuple(cell.strip() for cell in rows[last]),
        lambda places: load_after(last, places),
        (f"{titles} line(s) above the header were skipped.",) if titles else (),
    )
    if first == last:
        return sheet
    fields, tickers = sorted(
        rows[first : last + 1], key=lambda row: "ticker" in map(plain_name, row)
    )
    return stacked(sheet, fields, tickers, list(map(plain_name, tickers)).index("ticker"))


def frame_sheet(name: str, frame: pd.DataFrame, decimal: str | None, first_line: int) -> Sheet:
    """A DataFrame as a sheet. An index of names or of dates counts as columns."""
    is_counter = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    frame = frame.reset_index(drop=is_counter)

    def load(places: Sequence[int]) -> pa.Table:
        columns = {str(place): _to_arrow(frame.iloc[:, place], decimal) for place in places}
        return with_lines(pa.table(columns), first_line)

    sheet = Sheet(name, tuple(map(str, frame.columns)), load)
    if set(frame.columns.names) == {"Price", "Ticker"}:
        return stacked(sheet, *map(frame.columns.get_level_values, ("Price", "Ticker")))
    return sheet


def stacked(wide: Sheet, fields: Sequence[str], tickers: Sequence[str], dates: int = 0) -> Sheet:
    """A sheet with a column for each field and ticker, and one of ``dates``, made long."""
    pairs = enumerate(zip(fields, tickers, strict=False))
    where = {pair: place for place, pair in pairs if place != dates and all(pair)}
    header = ("Date", "Ticker", *dict.fromkeys(field for field, _ in where))

    def load(places: Sequence[int]) -> pa.Table:
        wanted = {
            pair: place for pair, place in where.items() if header.index(pair[0], 2) in places
        }
        cells = wide.load([dates, *wanted.values()])
        days = cells[str(dates)]
        if pa.types.is_string(days.type):  # yfinance names the dates on a row of its own
            cells = cells.filter(pc.invert(pc.is_in(pc.utf8_lower(days), pa.array(["date"]))))
        parts = []
        for ticker in dict.fromkeys(ticker for _, ticker in wanted):
            labels = pc.if_else(cells[str(dates)].is_valid(), ticker, None)
            columns = {"0": cells[str(dates)], "1": labels, LINE: cells[LINE]}
            for place in places:
                if (pair := (header[place], ticker)) in wanted:
                    columns[str(place)] = cells[str(wanted[pair])]
            parts.append(pa.table(columns))
        return pa.concat_tables(parts, promote_options="permissive")

    return replace(wide, header=header, load=load)


def with_lines(cells: pa.Table, first_line: int) -> pa.Table:
    return cells.append_column(
        LINE, pa.array(np.arange(first_line, first_line + len(cells), dtype=np.int32))
    )


def require_few_rows(rows: float) -> None:
    if rows > MAX_ROWS:
        raise OverflowError(f"it has over {MAX_ROWS:,} rows")


def cell_text(value: Any, decimal: str | None) -> str | None:
    """A cell of a column of mixed types, as the text that reads back as the same value."""
    if isinstance(value, str) or pd.isna(value):
        return value.strip() or None if isinstance(value, str) else None
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value)


def _to_arrow(column: pd.Series, decimal: str | None) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype) or column.dtype.kind == "m":
        column = column.astype("string").str.removeprefix("0 days ")
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError:
        return pa.array([cell_text(value, decimal) for value in column], pa.string())


def _two_row_headers(rows: Sequence[Sequence[str]], place: int) -> Iterator[tuple[int, int]]:
    """yfinance writes a row of fields, labelled Price, and one of tickers, in either order."""
    for first in range(min(place + 1, len(rows) - 1)):
        columns = zip(rows[first], rows[first + 1], strict=False)
        if any(set(map(plain_name, labels)) == {"price", "ticker"} for labels in columns):
            yield first, first + 1
