"""Text with separators between its cells."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from erclab.experiments.reading.sheets import (
    HEADER_LINES,
    LINE,
    Sheet,
    find_header,
    require_few_rows,
    sheet_below,
)
from erclab.primitives.errors import InputError

_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**23


def delimited_sheet(
    name: str,
    opener: Callable[[], IO[bytes]],
    size: int,
    known: Collection[str],
    encoding: str | None,
) -> Sheet:
    """The table in a text file of at least ``size`` bytes. Its cells stay text."""
    with opener() as stream:
        head = stream.read(_HEAD_BYTES).rstrip(bytes(range(128, 256)))  # no half of a character
    encoding = _check_encoding(encoding) if encoding else _detect_encoding(head)
    text = head.decode(encoding, "replace").lstrip("\ufeff")
    if len(head) > _HEAD_BYTES / 2:
        require_few_rows(size * text.count("\n") / len(head))
    lines = list(islice(io.StringIO(text, newline=None), HEADER_LINES))
    if _is_quoted_by_line(lines):
        unquoted = partial(io.BytesIO, _unquote_lines(opener, encoding))
        return delimited_sheet(name, unquoted, size, known, "utf-8")
    splits = {separator: _split(lines, separator) for separator in _SEPARATORS}
    headers = {separator: find_header(rows, known) for separator, (rows, _) in splits.items()}
    separator = max(headers, key=lambda candidate: headers[candidate][:2])
    if not headers[separator][0]:
        # Spaces are the last resort, since a title may have the columns' names among its words.
        splits[" "] = _split(lines, " ")
        headers[" "] = find_header(splits[" "][0], known)
        if headers[" "][0] > 1 and _is_rectangular(splits[" "][0][headers[" "][2] :]):
            separator = " "
    (rows, ends), place = splits[separator], headers[separator][2]
    if _has_row_names(rows[place], rows[place + 1 :], lines[ends[place] :]):
        rows[place].insert(0, "")

    def load_after(last: int, places: Sequence[int]) -> pa.Table:
        if not any(map(any, rows[last + 1 :])) and len(lines) < HEADER_LINES:
            raise ValueError("it has a header and no rows")
        with opener() as stream:
            return _load(stream, encoding, separator, ends[last], len(rows[last]), places)

    return sheet_below(name, rows, place, load_after)


def _detect_encoding(head: bytes) -> str:
    # Scores for noise and language suit prose. On numbers they are random, so they are minimised.
    match = charset_normalizer.from_bytes(
        head, steps=1, chunk_size=1, threshold=1, language_threshold=1.1, cp_isolation=_ENCODINGS
    ).best()
    if match is None:
        raise UnicodeError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return match.encoding


def _check_encoding(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(
            f"The encoding {encoding!r} is unknown. Set data.encoding to one such as cp1251."
        ) from None


def _is_quoted_by_line(lines: Sequence[str]) -> bool:
    """Test for CSV that a spreadsheet has saved again with each whole line as one quoted cell."""
    filled = [line.strip() for line in lines if line.strip()]
    is_one_cell = (re.fullmatch(r'"([^"]|"")*"', line) for line in filled)
    return (
        len(filled) > 1
        and all(is_one_cell)
        and any(all(separator in line for line in filled) for separator in _SEPARATORS)
    )


def _unquote_lines(opener: Callable[[], IO[bytes]], encoding: str) -> bytes:
    with opener() as stream:
        text = stream.read().decode(encoding).lstrip("\ufeff")
    return "\n".join(",".join(row) for row in csv.reader(io.StringIO(text, newline=""))).encode()


def _is_rectangular(rows: Sequence[Sequence[str]]) -> bool:
    """Test whether most rows have as many cells as the first, apart from a row name."""
    widths = [sum(map(bool, row)) for row in rows if any(row)]
    return sum(width - widths[0] in (0, 1) for width in widths) >= len(widths) / 2


def _split(lines: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in some lines, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    pairs = [(row, reader.line_num) for row in reader]
    return [row for row, _ in pairs], [end for _, end in pairs]


def _has_row_names(header: list[str], rows: list[list[str]], lines: Sequence[str]) -> bool:
    """R's write.table starts each row with its number, in quotes, and gives that no heading."""
    return (
        all(len(row) == len(header) + 1 and row[-1] for row in rows if row)
        and all(re.match(r'"\d+"', line) for line in lines if line.strip())
        and any(rows)
    )


def _load(
    stream: IO[bytes], encoding: str, separator: str, skip: int, width: int, places: Sequence[int]
) -> pa.Table:
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.text
        return "skip"

    names, last = [str(place) for place in places], str(width - 1)
    types = dict.fromkeys([last, *names], pa.binary())
    schema = pa.schema([(name, pa.string()) for name in names])
    reader = pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            use_threads=False,  # or the rows set aside have no numbers
            block_size=_BLOCK_BYTES,
            skip_rows=skip,
            column_names=[str(place) for place in range(width)],
            encoding=encoding.replace("_", "-"),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=list(types),
            column_types=types,
            null_values=["", " "],
            strings_can_be_null=True,
        ),
    )
    batches, count = [], 0
    for batch in reader:
        _require_closed_quotes(batch[last], separator, width)
        try:
            batches.append(batch.select(names).cast(schema))
        except pa.ArrowInvalid:
            raise UnicodeError(f"it is not all {encoding} text") from None
        require_few_rows(count := count + len(batch))
    cells = pa.Table.from_batches(batches, schema)
    lines = np.arange(skip + 1, skip + 1 + count + len(uneven), dtype=np.int32)
    cells = cells.append_column(LINE, pa.array(np.delete(lines, [n - skip - 1 for n in uneven])))
    if not uneven:
        return cells
    rows = [_evened(text, line, separator, width) for line, text in uneven.items()]
    columns = {str(place): [row[place].strip() or None for row in rows] for place in places}
    evened = pa.table(columns | {LINE: list(uneven)}, cells.schema)
    return pa.concat_tables([cells, evened]).sort_by(LINE)


def _require_closed_quotes(last_cells: pa.Array, separator: str, width: int) -> None:
    """A stray quotation mark in a row's last cell would swallow the rows below, unseen."""
    for cell in last_cells.filter(pc.match_substring(last_cells, "\n")).cast(pa.binary()):
        start, _, rest = cell.as_py().decode(errors="replace").partition("\n")
        if rest.count(separator) >= width - 1:
            raise ValueError(f"the quotation mark before {start.strip()[:40]!r} is never closed")


def _evened(text: str, line: int, separator: str, width: int) -> list[str]:
    """A row that ends early, or in bare separators, with as many cells as the header."""
    if text.count('"') % 2:
        raise ValueError(f"line {line} opens a quotation mark that is never closed")
    row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    if any(cell.strip() for cell in row[width:]):
        raise ValueError(f"line {line} has more cells than the header")
    if separator == " " and 0 < len(row) < width:  # which cell is blank cannot be told
        raise ValueError(f"line {line} has fewer cells than the header")
    return row + [""] * (width - len(row))
