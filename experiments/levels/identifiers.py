"""A panel's firms and years as its own file has them, so that results merge back into it."""

from pathlib import Path

import pandas as pd

from erclab.experiments.config import FileFormat
from erclab.experiments.reading.files import files_of, open_sheets
from erclab.experiments.reading.sheets import LINE
from erclab.experiments.reading.tables import Table, known_names

_TYPED_FORMATS = {".dta", ".parquet", ".pq", ".sas7bdat", ".xpt"}


def identifiers(
    source: Path | pd.DataFrame, panel: Table, lines: pd.Index, file_format: FileFormat
) -> pd.DataFrame:
    """The firm and the year on some lines of a panel, with the names and types that it gives them.

    The study's own ``firm`` is text and its ``year`` a number, which would not merge with a
    numeric PERMNO or with a date.
    """
    names = [panel.columns["firm"], panel.columns["year"]]
    file = files_of(source)[0] if isinstance(source, Path) else None
    suffixes = {suffix.lower() for suffix in file.suffixes} if file else set()
    if file and ".dta" in suffixes:  # as Stata holds them, without labels or date formats
        cells = pd.read_stata(file, columns=names, convert_categoricals=False, convert_dates=False)
        return cells.iloc[lines - 1].reset_index(drop=True)
    (sheet,) = open_sheets(source, known_names([panel.columns.values()]), file_format)
    places = [sheet.header.index(name) for name in names]
    cells = sheet.load(places).to_pandas(date_as_object=False).set_index(LINE)
    cells = cells[list(map(str, places))].set_axis(names, axis=1).loc[panel.frame.index]
    for name in names:
        column = cells[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(column.cat.categories.dtype if column.notna().all() else object)
        cells[name] = _as_imported(column) if file and not suffixes & _TYPED_FORMATS else column
    return cells.loc[lines].infer_objects().apply(_storable).reset_index(drop=True)


def _storable(column: pd.Series) -> pd.Series:
    """Stata has no decimal type, and no number that holds every whole one beyond 2**53."""
    if pd.api.types.infer_dtype(column) == "decimal":
        column = pd.to_numeric(column.astype(str))
    is_too_long = column.dtype.kind in "iu" and column.abs().max() > 2**53
    return column.astype(str) if is_too_long else column


def _as_imported(cells: pd.Series) -> pd.Series:
    """A text file's column is numeric if all of it is, and no code would lose leading zeros."""
    text = cells.dropna().astype(str).str.strip()
    if not text.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0*)?").all():
        return cells
    return pd.to_numeric(text).astype("int64").astype("Int64").reindex(cells.index).astype(object)
