"""A table as CSV that a spreadsheet will not run, and back with its types."""

import csv
from pathlib import Path

import pandas as pd

# A spreadsheet runs a cell that starts with one of these. A leading ' keeps it text.
_RUNNABLE = r"^(?=['=+\-@\t\r])"


def to_bytes(content: str | bytes | pd.DataFrame) -> bytes:
    """A file's contents. A DataFrame becomes CSV whose text a spreadsheet will not run."""
    if isinstance(content, pd.DataFrame):
        content = _replace_in_text(content, _RUNNABLE, "'").to_csv(index=False, lineterminator="\n")
    return content.encode() if isinstance(content, str) else content


def from_csv(path: Path, types: dict[str, str]) -> pd.DataFrame:
    """The table that `to_bytes` wrote, given its columns' types.

    Raises
    ------
    ValueError
        If a column has been added, removed, renamed or moved, or a value has another type.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = [name.removeprefix("'") for name in next(csv.reader(file), [])]
    if header != list(types):
        raise ValueError(f"Expected the columns {list(types)}, got {header}.")
    read_as = {name: "str" if kind.startswith("date") else kind for name, kind in types.items()}
    frame = pd.read_csv(
        path,
        header=0,
        names=list(types),
        dtype=read_as,
        keep_default_na=False,
        na_values=[""],
    )
    return _replace_in_text(frame.astype(types), "^'", "").set_axis(list(types), axis=1)


def _replace_in_text(frame: pd.DataFrame, pattern: str, text: str) -> pd.DataFrame:
    changed = frame.copy()
    for name in frame.select_dtypes(["object", "string"]):
        changed[name] = frame[name].replace(pattern, text, regex=True)
    return changed.set_axis(frame.columns.str.replace(pattern, text, regex=True), axis=1)
