"""A table as a reader sees it. The page, LaTeX and Excel are all made from its cells."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from erclab.experiments.reporting.excel import to_excel
from erclab.experiments.reporting.latex import latex_table
from erclab.experiments.reporting.templates import for_notebook
from erclab.experiments.reporting.words import number
from erclab.experiments.storing.csv_text import to_bytes
from erclab.primitives.errors import require_one_of


class Cell(NamedTuple):
    """What is shown, the number behind it if there is one, and its marks of significance."""

    text: str = ""
    value: float | None = None
    stars: str = ""

    @classmethod
    def of(cls, value: Any, form: Callable[[Any], str] = number) -> Cell:
        is_number = isinstance(value, Real) and not isinstance(value, bool) and not pd.isna(value)
        return cls(form(value), float(value) if is_number else None)


class Equation(NamedTuple):
    """A model's form under a table. Without ``latex`` it is set as text."""

    label: str
    text: str
    latex: str | None = None


class Table(ABC):
    """Rows of cells under headings, with a caption above and a note below."""

    caption: str
    note: str

    @abstractmethod
    def header(self) -> list[list[Cell]]:
        """The rows of headings."""

    @abstractmethod
    def blocks(self) -> list[list[list[Cell]]]:
        """The rows of cells, in the groups that a rule parts."""

    @abstractmethod
    def is_numeric(self) -> list[bool]:
        """For each column, whether it is set flush right."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The table for a CSV file."""

    def equations(self) -> list[Equation]:
        return []

    def has_stars(self) -> bool:
        return any(cell.stars for block in self.blocks() for row in block for cell in row)

    def to_latex(self, label: str | None = None) -> str:
        """A table environment that needs booktabs. With graphicx, a wide one shrinks to fit."""
        return latex_table(self, label)

    def save(self, path: str | Path) -> None:
        """Write the table as LaTeX, for Excel or as CSV, by the extension."""
        path = Path(path).expanduser()
        writers = {
            ".tex": lambda: self.to_latex(re.sub(r"[^A-Za-z0-9_-]", "", path.stem)),
            ".xlsx": lambda: to_excel({"table": self}),
            ".csv": self.to_frame,
        }
        require_one_of("A table's extension", path.suffix, writers)
        path.write_bytes(to_bytes(writers[path.suffix]()))

    def _repr_html_(self) -> str:
        return for_notebook("table", self)


@dataclass(frozen=True)
class Display(Table):
    """Some columns of a DataFrame, under headings. ``formats`` replaces `number` for some."""

    frame: pd.DataFrame
    headings: Mapping[str, str]
    caption: str
    note: str = ""
    formats: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)

    def header(self) -> list[list[Cell]]:
        return [list(map(Cell, self.headings.values()))]

    def blocks(self) -> list[list[list[Cell]]]:
        columns = (
            [Cell.of(value, self.formats.get(name, number)) for value in self.frame[name].tolist()]
            for name in self.headings
        )
        return [list(map(list, zip(*columns, strict=True)))]

    def is_numeric(self) -> list[bool]:
        return [self.frame[name].dtype.kind in "fi" for name in self.headings]

    def to_frame(self) -> pd.DataFrame:
        return self.frame[list(self.headings)].set_axis(list(self.headings.values()), axis=1)
