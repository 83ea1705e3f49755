"""From a path, a folder or a pattern to sheets, each through the reader of its format."""

import bz2
import csv
import glob
import gzip
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from erclab.experiments.config import FileFormat
from erclab.experiments.reading.delimited import delimited_sheet
from erclab.experiments.reading.sheets import (
    HEADER_LINES,
    Sheet,
    cell_text,
    find_header,
    frame_sheet,
    require_few_rows,
    sheet_below,
    with_lines,
)
from erclab.primitives.errors import InputError, suggest

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_R_EXPORT = 'in R, write.csv(%s, "data.csv", row.names = FALSE)'
# Each format's description, and the command that converts a file {name}.
_UNSUPPORTED = {
    **dict.fromkeys((".rda", ".rdata"), ("an R workspace", _R_EXPORT % "get(load({name}))")),
    ".rds": ("an R object", _R_EXPORT % "readRDS({name})"),
    **dict.fromkeys(
        (".pkl", ".pickle"),
        ("a pickle", 'if you trust it, pandas.read_pickle({name}).to_csv("data.csv")'),
    ),
}
_FAULTS = (
    *(ValueError, OSError, EOFError, csv.Error, pa.ArrowException, python_calamine.CalamineError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


@dataclass(frozen=True)
class _File:
    """A file on disk or in an archive. ``suffix`` is that of its contents, once unpacked."""

    name: str
    suffix: str
    size: int
    open: Callable[[], IO[bytes]]


def existing_file(path: str | Path, option: str) -> Path:
    """The file, the folder or the pattern of files that an option names."""
    file = Path(path).expanduser()
    if files_of(file):
        return file
    if file.is_dir():
        raise InputError(f"{option}={path} is a folder with no data files. Give another.")
    siblings = [other.name for other in file.parent.glob("*") if other.is_file()]
    hint = suggest(file.name, siblings) if siblings else "Check its folder."
    raise InputError(f"{option}={path} does not exist. {hint}")


def existing_source(source: str | Path | pd.DataFrame, option: str) -> Path | pd.DataFrame:
    """What a script gave as a table: a DataFrame, or a path that is checked."""
    return source if isinstance(source, pd.DataFrame) else existing_file(source, option)


def files_of(path: Path) -> list[Path]:
    """A file itself, the data files in a folder, or the files that match a pattern; in order."""
    if path.is_file():
        return [path]
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and _holds_data(file))
    matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (Path.glob needs a relative one)
    return sorted(file for file in map(Path, matches) if file.is_file())


def open_sheets(
    source: Path | pd.DataFrame, known: Collection[str], file_format: FileFormat
) -> list[Sheet]:
    """A sheet for each file. A header is the early row with most of the ``known`` plain names."""
    if isinstance(source, pd.DataFrame):
        return [frame_sheet("The DataFrame", source, file_format.decimal, first_line=0)]
    sheets = []
    for path in files_of(existing_file(source, "path")):
        with _explained(path.name):
            files = _contents(path)
        for file in files:
            with _explained(file.name):
                reader = _refuse_format if file.suffix in _UNSUPPORTED else _text
                sheet = _READERS.get(file.suffix, reader)(file, known, file_format)
            sheets.append(replace(sheet, load=_explained(file.name)(sheet.load)))
    return sheets


def _holds_data(file: PurePath) -> bool:
    is_hidden = file.name.lower().startswith((".", "~$", "readme"))
    return not is_hidden and file.suffix.lower() in {*_READERS, *_UNPACKERS, ".zip"}


def _contents(path: Path) -> list[_File]:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in _UNPACKERS:
        inner = Path(path.stem).suffix.lower()
        return [_File(path.name, inner, size, partial(_UNPACKERS[suffix], path))]
    if suffix != ".zip":
        return [_File(path.name, suffix, size, lambda: path.open("rb"))]
    archive = zipfile.ZipFile(path)
    members = [
        _File(name.name, name.suffix.lower(), member.file_size, partial(archive.open, member))
        for member in archive.infolist()
        if _holds_data(name := PurePath(member.filename))
    ]
    if not members or any(member.flag_bits & 1 for member in archive.infolist()):
        raise ValueError("it holds no data file, or has a password")
    return sorted(members, key=lambda member: member.name)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn a reader's complaint into one that names the file and a mend."""
    try:
        yield
    except InputError:
        raise
    except OverflowError as error:
        raise InputError(f"Cannot read {name}: {error}. Keep only your firms and years.") from None
    except UnicodeError as error:
        raise InputError(
            f"Cannot read {name}: {error}. Set data.encoding, or save it again as CSV in UTF-8."
        ) from None
    except (*_FAULTS, LookupError) as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {name}: {cause}. Correct it, or save it again as CSV."
        ) from None


def _text(file: _File, known: Collection[str], file_format: FileFormat) -> Sheet:
    return delimited_sheet(file.name, file.open, file.size, known, file_format.encoding)


def _refuse_format(file: _File, _known: Collection[str], _format: FileFormat) -> Sheet:
    kind, command = _UNSUPPORTED[file.suffix]
    raise InputError(
        f"{file.name} is {kind}, which erclab does not read. Export it as CSV: "
        f"{command.format(name=json.dumps(file.name))}"
    )


def _parquet(file: _File, _known: Collection[str], _format: FileFormat) -> Sheet:
    with file.open() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
    require_few_rows(metadata.num_rows)
    header = tuple(metadata.schema.to_arrow_schema().names)

    def load(places: Sequence[int]) -> pa.Table:
        names = [header[place] for place in places]
        with file.open() as stream:
            cells = pyarrow.parquet.ParquetFile(stream, read_dictionary=names).read(names)
        return with_lines(cells.select(names).rename_columns(list(map(str, places))), 1)

    return Sheet(file.name, header, load)


def _stata(file: _File, _known: Collection[str], _format: FileFormat) -> Sheet:
    with file.open() as stream, pd.read_stata(stream, iterator=True) as reader:
        header = tuple(reader.variable_labels())
    return _by_columns(file, header, lambda stream, names: pd.read_stata(stream, columns=names))


def _sas(file: _File, _known: Collection[str], _format: FileFormat) -> Sheet:
    import pyreadstat  # slow to import, and seldom needed

    reader = pyreadstat.read_xport if file.suffix == ".xpt" else pyreadstat.read_sas7bdat

    def read(stream: IO[bytes], **options: Any) -> Any:
        try:
            return reader(stream, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(error) from None

    with file.open() as stream:
        header = tuple(read(stream, metadataonly=True)[1].column_names)
    return _by_columns(file, header, lambda stream, names: read(stream, usecols=names)[0])


def _by_columns(
    file: _File, header: tuple[str, ...], read: Callable[[IO[bytes], list[str]], pd.DataFrame]
) -> Sheet:
    def load(places: Sequence[int]) -> pa.Table:
        with file.open() as stream:
            frame = read(stream, [header[place] for place in places])
        return frame_sheet(file.name, frame.reindex(columns=header), None, 1).load(places)

    return Sheet(file.name, header, load)


def _workbook(file: _File, known: Collection[str], file_format: FileFormat) -> Sheet:
    with file.open() as stream:
        book = pd.read_excel(
            stream, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    grids = {
        title: [[cell_text(cell, file_format.decimal) or "" for cell in row] for row in page.values]
        for title, page in book.items()
        if not page.empty
    }
    if not grids:
        raise ValueError("it is empty")
    headers = {title: find_header(rows[:HEADER_LINES], known) for title, rows in grids.items()}
    best = max(header[0] for header in headers.values())
    title, *rivals = (title for title, header in headers.items() if header[0] == best)
    if rivals and best:
        raise InputError(
            f"{file.name}: the sheets {title!r} and {rivals[0]!r} both have the columns that are "
            "needed. Save each sheet as a file, and give the one file or their folder."
        )
    rows = grids[title]

    def load_after(last: int, places: Sequence[int]) -> pa.Table:
        columns = {
            str(place): pa.array([row[place] or None for row in rows[last + 1 :]], pa.string())
            for place in places
        }
        return with_lines(pa.table(columns), last + 2)

    sheet = sheet_below(file.name, rows[:HEADER_LINES], headers[title][2], load_after)
    chosen = (f"Of {len(grids)} sheets, only {title!r} was read.",) * (len(grids) > 1)
    return replace(sheet, notes=sheet.notes + chosen)


def _json(file: _File, known: Collection[str], file_format: FileFormat) -> Sheet:
    """A list of records, or an answer of Alpha Vantage: earnings, or a series keyed by date."""
    with file.open() as stream:
        content = json.load(stream)
    tables = [
        frame
        for part in (content.values() if isinstance(content, dict) else [content])
        if not (frame := _json_table(part)).empty
    ]
    if not tables:
        raise ValueError(f"it holds no table, only {json.dumps(content)[:200]}")
    frame = tables[find_header([list(table.columns) for table in tables], known)[2]]
    if isinstance(content, dict) and "symbol" not in frame:
        about = content.get("Meta Data", {})
        if symbol := content.get("symbol") or about.get("2. Symbol"):
            frame["symbol"] = symbol
    return frame_sheet(file.name, frame, file_format.decimal, first_line=1)


def _json_table(part: Any) -> pd.DataFrame:
    rows = part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    if not rows or not all(isinstance(row, dict) for row in rows):
        return pd.DataFrame()
    if isinstance(part, list):
        return pd.DataFrame(part)
    series = pd.DataFrame.from_dict(part, orient="index").reset_index(names="timestamp")
    return series.set_axis(series.columns.str.replace(r"^\d+\. ", "", regex=True), axis=1)


_READERS: dict[str, Callable[[_File, Collection[str], FileFormat], Sheet]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".psv", ".dat"), _text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".sas7bdat", ".xpt"), _sas),
    ".dta": _stata,
    ".json": _json,
}
