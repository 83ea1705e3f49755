"""The options of ``study=panel``."""

from dataclasses import dataclass, field

from erclab.experiments.config import StudyConfig
from erclab.experiments.events.config import PriceColumns, PriceData
from erclab.primitives.errors import require_between

FILE_OPTIONS = ("fundamentals", "prices", "link")


@dataclass
class Columns(PriceColumns):
    period_end: str | None = None
    year: str | None = None
    income: str | None = None
    equity: str | None = None
    shares: str | None = None
    assets: str | None = None
    sic: str | None = None
    split_factor: str | None = None


@dataclass
class Data(PriceData):
    """The downloads.

    Attributes
    ----------
    fundamentals
        The annual accounts: a file, a folder or a pattern.
    """

    fundamentals: str | None = None
    columns: Columns = field(default_factory=Columns)


@dataclass
class Panel:
    """How accounts and prices are matched.

    Attributes
    ----------
    lag_months
        The price is the last close of the month that ends so many months after the year's end; 0 to
        12.
    restated_shares
        Says that the accounts count today's shares, where their layout does not tell.
    accounts_scale
        The factor that puts earnings and book value per share in the unit of the price, such as 100
        for prices in pence. None means 1, and to refuse if that is implausible.
    """

    lag_months: int = 3
    restated_shares: bool = False
    accounts_scale: float | None = None

    def __post_init__(self) -> None:
        require_between("panel.lag_months", self.lag_months, 0, 12)


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    panel: Panel = field(default_factory=Panel)
