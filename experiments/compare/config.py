"""The options of ``study=compare``."""

from dataclasses import dataclass, field

from erclab.analysis.comparisons.settings import CompareSettings
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.samples.firm_years_rules import SampleRules
from erclab.experiments.config import StudyConfig
from erclab.experiments.levels.config import PanelColumns, PanelOptions
from erclab.primitives.errors import require_one_of
from erclab.primitives.settings import SearchSettings

FILE_OPTIONS = ("path",)
PANEL_ONLY = (
    *(
        "earnings",
        "min_firms",
        "drop_short_histories",
        "drop_negative_book",
        "drop_missing_industry",
    ),
    *("proxies", "industry_score", "searches"),
)


@dataclass
class Columns(PanelColumns):
    surprise: str | None = None
    car: str | None = None
    date: str | None = None
    window_end: str | None = None


@dataclass
class Data(EventChecks, PanelOptions):
    """A panel or a table of events.

    Attributes
    ----------
    path
        A panel of firm-years, or a table of events. Without it, the sample is simulated.
    mixed_units
        As in ``study=levels`` for a panel, and as in ``study=returns`` for events.
    """

    path: str | None = None
    columns: Columns = field(default_factory=Columns)


@dataclass(frozen=True)
class Compare(CompareSettings, SampleRules):
    """The kind of sample, its rules, and the comparison.

    Attributes
    ----------
    sample
        "panel" or "events". "auto" tells them apart by the file's columns, and simulates a panel
        if there is no file.
    winsorise
        The share of each tail of the fitting rows that sets a variable's limits.
    """

    sample: str = "auto"

    def __post_init__(self) -> None:
        SampleRules.__post_init__(self)
        CompareSettings.__post_init__(self)
        require_one_of("compare.sample", self.sample, ["auto", "panel", "events"])


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    compare: Compare = field(default_factory=Compare)
    gp: SearchSettings = field(default_factory=SearchSettings)
