"""The options of ``study=rerun``."""

from dataclasses import dataclass, field

from erclab.experiments.config import StudyConfig
from erclab.primitives.errors import require_between

FILE_OPTIONS = ("path",)


@dataclass
class Data:
    """What to run again.

    Attributes
    ----------
    path
        The folder of a finished study, or its ``manifest.json``.
    """

    path: str | None = None


@dataclass(frozen=True)
class Rerun:
    """Where the inputs are now, what may be imported, and what counts as agreeing.

    Attributes
    ----------
    inputs
        A folder to look for the study's input files in, if they have moved.
    tolerance
        The largest relative difference at which two numbers agree.
    operators
        The import paths in the study's settings that may be imported, such as ``[mine.erf]``.
    """

    inputs: str | None = None
    tolerance: float = 1e-6
    operators: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_between("rerun.tolerance", self.tolerance, 0, 1)


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    rerun: Rerun = field(default_factory=Rerun)
