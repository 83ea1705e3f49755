"""From cells to labels and numbers. What can be read in two ways is refused, never guessed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from erclab.primitives.errors import InputError

MISSING = (
    "|[-\u2013\u2014]+"
    r"|\.[a-z]?|n[/.]?a\.?|nan|nat|null|none|n[/.]?m\.?|<na>"
    r"|#(n/a.*|(div/0|value|ref|num|null)!|name\?)"
)

_NUMBER = {
    mark: rf"(?i)[-+]?(inf(inity)?|(([0-9]+|[1-9][0-9]{{0,2}}([{group}' ][0-9]{{3}})+)"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)(e[-+]?[0-9]+)?)"
    for mark, group in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class Column:
    """A column's cells. Each different spelling is read once, however many rows have it.

    ``missing`` is a regular expression for this column's own codes for a missing value.
    ``notes`` collects sentences on how the cells were read.
    """

    file: str
    name: str
    cells: pa.ChunkedArray
    lines: np.ndarray
    missing: str = ""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _encoded(self) -> pa.ChunkedArray:
        cells = self.cells.cast(pa.string()) if pa.types.is_null(self.cells.type) else self.cells
        return cells.dictionary_encode().unify_dictionaries()

    @cached_property
    def spellings(self) -> pd.Series:
        """The different cells as text, without the spaces and quotes around them."""
        chunks = self._encoded.chunks
        values = chunks[0].dictionary.cast(pa.string()) if chunks else pa.array([], pa.string())
        # Some releases of Arrow's own normalising leave accents apart from their letters.
        is_special = pc.invert(pc.string_is_ascii(values)).fill_null(False)
        usual = [normalize("NFKC", text) for text in values.filter(is_special).to_pylist()]
        values = pc.replace_with_mask(values, is_special, pa.array(usual, pa.string()))
        trimmed = pc.utf8_trim(values, ' \t\r\n\0"\u200b\ufeff')
        return pd.Series(trimmed, dtype="string[pyarrow]")

    @cached_property
    def present(self) -> pd.Series:
        """The spellings that do not stand for a missing value."""
        text = self.spellings.dropna()
        return text[~text.str.fullmatch(f"(?i)({MISSING}|{self.missing})")]

    def spread(self, values: np.ndarray, missing: Any) -> np.ndarray:
        """For each row, the value of its spelling."""
        values = np.append(values, np.array(missing, values.dtype))
        rows, start = np.empty(len(self.cells), values.dtype), 0
        for chunk in self._encoded.chunks:
            rows[start : start + len(chunk)] = values[chunk.indices.fill_null(-1).to_numpy()]
            start += len(chunk)
        return rows

    def first(self, is_chosen: pd.Series) -> str:
        """The first row with one of some spellings, in words."""
        codes = self.spread(np.arange(len(self.spellings)), -1)
        row = np.isin(codes, is_chosen.index[is_chosen]).argmax()
        return (
            f"{self.file}: column {self.name!r} has {self.spellings[codes[row]][:60]!r} on line "
            f"{self.lines[row]}"
        )


def to_labels(column: Column) -> pd.Categorical:
    """Text as it stands. Only an empty cell is missing, so the ticker NA stays."""
    text = unformatted(column.spellings)
    codes, labels = pd.factorize(text.mask(text == ""))
    rows = column.spread(codes.astype(np.int32), -1)
    return pd.Categorical.from_codes(rows, labels.astype("string"), validate=False)


def unformatted(text: pd.Series) -> pd.Series:
    """Codes that a program took for numbers, as in 14593.0, 14,593 and 1.4593E+04, made plain."""
    text = text.str.replace(r"^(\d{4,})[.,]0+$|^(\d+)\.0$", r"\1\2", regex=True)
    is_grouped = text.str.fullmatch(r"[1-9]\d{0,2}([,.' ]\d{3})+").fillna(False)
    text = text.mask(is_grouped, text.str.replace(r"\D", "", regex=True))
    powers = text[text.str.fullmatch(r"\d\.\d+[eE]\+\d\d?").fillna(False)]
    text[powers.index] = [f"{float(power):.15g}" for power in powers]
    return text


def to_numbers(columns: Mapping[str, Column], decimal: str | None) -> dict[str, np.ndarray]:
    """Columns as floats. 1.5% is 0.015, and (2) is -2.

    ``decimal`` is the mark to assume if the cells allow either.
    """
    if decimal not in (None, *_NUMBER):
        raise InputError(f"data.decimal is {decimal!r}. Set it to . or to ,")
    typed = {role: column for role, column in columns.items() if _is_numeric(column.cells.type)}
    texts = {role: column for role, column in columns.items() if role not in typed}
    numbers = {role: _floats(column.cells) for role, column in typed.items()}
    if decimal != ",":
        try:
            return numbers | {role: _floats(column.cells, True) for role, column in texts.items()}
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            pass  # some cell is more than a bare number
    digits = {role: _bare_digits(column.present) for role, column in texts.items()}
    for role, mark in _decimal_marks(texts, digits, decimal).items():
        column = texts[role]
        if mark == ",":
            column.notes.append(f"{column.name!r} was read with a decimal comma.")
        text = digits[role].str.replace("[,' ]" if mark == "." else "[.' ]", "", regex=True)
        values = pd.Series(_floats(pa.array(text.str.replace(",", "."))), text.index)
        values = values / np.where(column.present.str.contains("%"), 100, 1)
        numbers[role] = column.spread(values.reindex(column.spellings.index).to_numpy(), np.nan)
    return numbers


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def _floats(cells: pa.Array | pa.ChunkedArray, safe: bool = False) -> np.ndarray:
    return cells.cast(pa.float64(), safe=safe).to_numpy(zero_copy_only=False)


def _decimal_marks(
    columns: Mapping[str, Column], digits: Mapping[str, pd.Series], assumed: str | None
) -> dict[str, str]:
    """Each column's mark: from its own cells, or else from the other columns' or as assumed."""
    marks = {}
    for role, text in digits.items():
        faults = {mark: ~text.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}
        mark = min(faults, key=lambda candidate: faults[candidate].sum())
        if faults[mark].any():
            raise InputError(
                f"{columns[role].first(faults[mark])}, which is not a number like the others. "
                "Correct it, or empty the cell."
            )
        if any(bad.any() for bad in faults.values()):
            marks[role] = mark
    shown = set(marks.values())
    usual = assumed or (next(iter(shown)) if len(shown) == 1 else None)
    for role in (role for role in digits if role not in marks):
        is_ambiguous = digits[role].str.contains("[.,]" if shown else ",")
        if usual is None and is_ambiguous.any():
            raise InputError(
                f"{columns[role].first(is_ambiguous)}, whose mark may be a decimal one or one for "
                "thousands. Set data.decimal to , or to ."
            )
        marks[role] = usual or "."
    return marks


def _bare_digits(text: pd.Series) -> pd.Series:
    for pattern, plain in (
        ("[\u2212\u2013]", "-"),
        ("\u2019", "'"),
        (r" ?([$€£¥%]|USD|EUR|GBP) ?", ""),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
    ):
        text = text.str.replace(pattern, plain, regex=True)
    return text
