"""The options of ``study=returns``."""

from dataclasses import dataclass, field
from math import inf

from erclab.analysis.samples.event_settings import EventSettings
from erclab.experiments.config import StudyConfig
from erclab.experiments.events import config as downloads
from erclab.experiments.returns.data_config import Data
from erclab.primitives.errors import InputError, require_between, require_one_of
from erclab.primitives.settings import SearchSettings

FILE_OPTIONS = ("path", *downloads.FILE_OPTIONS)
BENCHMARKS = ("line", "modified_quadratic", "arctan", "milev")


@dataclass
class Returns:
    """How the sample is prepared, and how the errors are computed.

    Attributes
    ----------
    winsorise
        The share of each tail of the surprise that is clipped, up to 0.25; 0 for none.
    holdout
        The share of rows that is held out from the search, up to 0.9.
    holdout_min_rows
        With fewer rows than this, none are held out.
    cov
        The standard errors: "classical", "HC0" to "HC3", "cluster_firm", "cluster_period",
        "cluster_two_way", "newey_west", "driscoll_kraay" or "fama_macbeth". "auto" clusters by firm
        and by period, each if it has 20 groups or more, and is otherwise "HC3". For the ERC and the
        response curve, 5 groups are enough, and fewer get fixed effects.
    lags
        For Newey-West and Driscoll-Kraay, in periods; None means 4(T/100)^(2/9). For Fama-MacBeth,
        None means 0.
    period
        "day", "week", "month", "quarter" or "year". "auto" takes the longest, up to a quarter, that
        leaves 20 periods' worth of rows.
    controls
        Columns that enter every model linearly.
    absorb
        Fixed effects: "firm", "period" or both.
    erc_range
        The lowest and highest surprise of the headline ERC, such as ``[-0.005,0.005]``. None means
        the central 80% of surprises.
    surprises
        Where to predict the return. Empty means the median negative and the median positive
        surprise.
    """

    winsorise: float = 0.01
    holdout: float = 0.3
    holdout_min_rows: int = 1000
    cov: str = "auto"
    lags: int | None = None
    period: str = "auto"
    controls: list[str] = field(default_factory=list)
    absorb: list[str] = field(default_factory=list)
    erc_range: list[float] | None = None
    surprises: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_between("returns.winsorise", self.winsorise, 0, 0.25)
        require_between("returns.holdout", self.holdout, 0, 0.9)
        limits = self.erc_range
        if limits is not None and not (len(limits) == 2 and -inf < limits[0] < limits[1] < inf):
            raise InputError(
                f"returns.erc_range is {limits}. Give two increasing numbers in the surprise's "
                "units, such as [-0.005,0.005]."
            )
        for effects in self.absorb:
            require_one_of("returns.absorb", effects, ["firm", "period"])


@dataclass
class Tests:
    """Which tests run, and how long they may take.

    Attributes
    ----------
    method
        The valid test: ``bootstrap`` or ``split``. ``auto`` takes the bootstrap, unless there are
        over 20,000 rows and some are held out.
    draws
        The draws of the search-adjusted bootstrap.
    nulls
        The benchmarks to test. The line always is.
    resamples
        The draws of the data-snooping tests.
    windows
        The windows to search again in, which cover the last 60% of events; 0 for none. Without
        held-out rows, the tests of data snooping use their forecasts.
    window_scheme
        ``expanding`` or ``rolling``.
    stability
        The reruns of the search, and as many resamples; 0 for none.
    """

    method: str = "auto"
    draws: int = 199
    nulls: list[str] = field(default_factory=lambda: ["line", "arctan"])
    resamples: int = 1000
    windows: int = 4
    window_scheme: str = "expanding"
    stability: int = 8

    def __post_init__(self) -> None:
        require_one_of("tests.method", self.method, ["auto", "bootstrap", "split"])
        require_one_of("tests.window_scheme", self.window_scheme, ["expanding", "rolling"])
        for null in self.nulls:
            require_one_of("tests.nulls", null, BENCHMARKS)
        require_between("tests.draws", self.draws, 19, 1_000_000)
        require_between("tests.resamples", self.resamples, 100, 1_000_000)
        require_between("tests.windows", self.windows, 0, 1000)
        require_between("tests.stability", self.stability, 0, 10_000)


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    events: EventSettings = field(default_factory=EventSettings)
    returns: Returns = field(default_factory=Returns)
    tests: Tests = field(default_factory=Tests)
    gp: SearchSettings = field(default_factory=SearchSettings)
