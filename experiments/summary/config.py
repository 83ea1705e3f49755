"""The options of ``study=summary``."""

from dataclasses import dataclass, field

from erclab.experiments.config import StudyConfig

FILE_OPTIONS = ()
FOLDER_OPTIONS = ("path",)


@dataclass
class Data:
    """The sweep.

    Attributes
    ----------
    path
        The folder that the sweep's ``out`` named. The sweep need not have finished.
    """

    path: str | None = None


@dataclass
class Summary:
    """What the report draws. The CSV files always have every measure.

    Attributes
    ----------
    measures
        Those to draw and print. Empty means four of those that vary.
    x
        The swept option along the curves. None means the numeric one with the most values.
    """

    measures: list[str] = field(default_factory=list)
    x: str | None = None


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    summary: Summary = field(default_factory=Summary)
