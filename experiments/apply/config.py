"""The options of ``study=apply``."""

from dataclasses import dataclass, field

from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.experiments.config import StudyConfig, TableOptions

FILE_OPTIONS = ("path", "formula")


@dataclass
class Columns:
    """The file's name for each role, where it is not one of the usual ones."""

    surprise: str | None = None
    car: str | None = None
    firm: str | None = None
    date: str | None = None


@dataclass
class Data(EventChecks, TableOptions):
    """The formula, and the rows to apply it to.

    Attributes
    ----------
    formula
        The folder of a study that found a formula, or its ``formula/formula.json``.
    path
        The new file. It needs the formula's inputs, in the units that it was found in.
    """

    formula: str | None = None
    path: str | None = None
    columns: Columns = field(default_factory=Columns)


@dataclass
class Apply:
    """How the formula is applied.

    Attributes
    ----------
    operators
        Import paths of any hand-written operators in the formula, such as ``[mine.erf]``.
    allow_out_of_range
        Accept inputs whose spread differs so much from the formula's limits that their unit seems
        to differ.
    """

    operators: list[str] = field(default_factory=list)
    allow_out_of_range: bool = False


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    apply: Apply = field(default_factory=Apply)
