"""The options of ``study=events``, which ``study=returns`` shares."""

from dataclasses import dataclass, field

from erclab.analysis.samples.event_settings import EventSettings
from erclab.experiments.config import StudyConfig, TableOptions

FILE_OPTIONS = ("earnings", "prices", "market", "link", "factors", "actuals", "adjustments")


@dataclass
class PriceColumns:
    """The file's name for each role, where it is not one of the usual ones.

    The first five hold for each file that has a column of that name. null disables a role.
    """

    firm: str | None = None
    date: str | None = None
    close: str | None = None
    adjusted_close: str | None = None
    return_: str | None = None
    factor: str | None = None
    split: str | None = None
    prices_firm: str | None = None
    prices_date: str | None = None
    prices_currency: str | None = None
    issue: str | None = None
    start: str | None = None
    end: str | None = None


@dataclass
class Columns(PriceColumns):
    actual: str | None = None
    estimate: str | None = None
    timing: str | None = None
    period_end: str | None = None
    forecast_date: str | None = None
    analyst: str | None = None
    actual_factor: str | None = None
    estimate_factor: str | None = None
    broker: str | None = None
    currency: str | None = None
    fiscal_quarter: str | None = None
    series: str | None = None
    factors_date: str | None = None
    adjustments_date: str | None = None
    adjustments_factor: str | None = None
    market_date: str | None = None
    market_close: str | None = None
    market_return: str | None = None


@dataclass
class PriceData(TableOptions):
    """The prices, for a study that joins them to other downloads.

    Attributes
    ----------
    prices
        Share prices: a file, a folder or a pattern.
    link
        A table that links the firms' identifiers, where the files share none.
    as_traded
        Whether a close with no factor is unadjusted. It is asked for only if the files do not tell.
    accept_adjusted
        Do not estimate the traded price of closes that are adjusted for later dividends.
    """

    prices: str | None = None
    link: str | None = None
    as_traded: bool | None = None
    accept_adjusted: bool = False


@dataclass
class Data(PriceData):
    """The downloads.

    Attributes
    ----------
    earnings
        The announcements: a file, a folder or a pattern.
    market
        The market's index or returns.
    factors
        Daily factors for ``events.model=fama_french``, if the market's file lacks any.
    actuals
        The actuals and their announcement dates, if ``data.earnings`` has only forecasts, as
        I/B/E/S's unadjusted files do.
    adjustments
        I/B/E/S's cumulative split factors, each with the first date on which it applies.
    market_series
        The index to use, if ``data.market`` holds several.
    annual
        Keep I/B/E/S's yearly rows, and not the quarterly ones.
    """

    earnings: str | None = None
    market: str | None = None
    factors: str | None = None
    actuals: str | None = None
    adjustments: str | None = None
    market_series: str | None = None
    annual: bool = False
    columns: Columns = field(default_factory=Columns)


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    events: EventSettings = field(default_factory=EventSettings)
