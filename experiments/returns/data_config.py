"""The options below ``data`` that locate and describe a table of events."""

from dataclasses import dataclass, field

from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.experiments.events import config as downloads

CONTROL = "control "  # prefix of a control's column name in the sample


@dataclass
class Columns(downloads.Columns):
    """The file's name for each role, where it is not one of the usual ones."""

    surprise: str | None = None
    car: str | None = None
    window_end: str | None = None
    weight: str | None = None
    group: str | None = None


@dataclass
class Data(EventChecks, downloads.Data):
    """A table of events, or the downloads to build one from.

    Attributes
    ----------
    path
        The table of events. With neither this nor downloads, the sample is simulated.
    """

    path: str | None = None
    columns: Columns = field(default_factory=Columns)
