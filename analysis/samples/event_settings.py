"""How announcements become events. Importing this is quick: it needs no pandas."""

import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

from erclab.primitives.errors import InputError, require_between, require_one_of, suggest

QUARTER_WINDOWS = ("quarter", "quarter_early", "quarter_late")
MAX_DAYS = 1500
MONEY_UNITS = {"dollars": 1.0, "cents": 0.01, "pounds": 1.0, "pence": 0.01}
# The default of ``forecast_days``, for a consensus and for single analysts' forecasts.
CONSENSUS_DAYS, ANALYST_DAYS = 35, 90

_CHOICES = {
    "expectation": ("auto", "forecast", "random_walk"),
    "consensus": ("median", "mean"),
    "scale": ("price", "forecast", "none"),
    "share_basis": ("auto", "adjusted", "reported"),
    "model": ("market_adjusted", "market_model", "fama_french"),
    "returns": ("log", "simple"),
    "aggregate": ("cumulative", "buy_and_hold"),
    "timing": ("auto", "given", "before_close", "after_close"),
    "suspects": ("auto", "drop", "keep"),
    "dates": ("auto", "announcement", "filing"),
    "earnings_period": ("auto", "quarter", "year_to_date"),
    "earnings_unit": ("auto", *MONEY_UNITS),
    "price_unit": ("auto", *MONEY_UNITS),
}
_LEAST = {
    "forecast_days": 1,
    "estimation_days": 10,
    "estimation_gap": 0,
    "min_estimation_days": 10,
    "max_closure": 1,
}


@dataclass(frozen=True)
class EventSettings:
    """The definitions of the surprise and of the abnormal return.

    Attributes
    ----------
    expectation
        What the actual is compared with: the consensus "forecast", or a "random_walk", the actual
        of the same quarter a year before. "auto" takes the walk only if no unread column could be a
        forecast.
    consensus
        "median" or "mean".
    forecast_days
        The oldest forecast that counts, in calendar days. None means 90 for single analysts'
        forecasts, and 35 for a consensus, since I/B/E/S's summaries are up to 35 days apart.
    scale
        What the difference is divided by: "price", the last close before both the window and day 0;
        "forecast", its absolute value; or "none".
    share_basis
        Whether earnings per share are "adjusted" for later splits, or as "reported" at the time.
        "auto" goes by the layout and the splits.
    window
        The first and the last trading day, counted from day 0; or "quarter", "quarter_early" or
        "quarter_late".
    model
        The expected return: "market_adjusted"; "market_model"; or "fama_french", on every factor in
        ``data.factors`` or ``data.market``.
    returns
        Daily returns are "log" or "simple".
    aggregate
        "cumulative"; or "buy_and_hold", the compounded return less the compounded expected return.
    estimation_days, estimation_gap, min_estimation_days
        A model is fitted on so many trading days, which end so many before both the window and day
        0, and of which at least so many have a return.
    timing
        "auto" reads the labels and time stamps, and corrects those that the returns contradict;
        "given" keeps them; "before_close" or "after_close" overrides them all.
    timezone, close
        The exchange's zone and closing time.
    max_closure
        More calendar days than this between two of the market's days are a gap in its data.
    suspects
        "drop" events that look like mistakes in the data, or "keep" and flag them. "auto" drops
        them, but refuses a sample with many in another unit, or with many doubtful splits.
    dates
        Whether the earnings' dates are those of the "announcement" or of a later "filing", which
        needs a long window. "auto" checks them against the calendar and the returns.
    earnings_period
        Whether each actual covers a "quarter" or the "year_to_date", which is then differenced.
        "auto" refuses figures that look cumulative.
    earnings_unit, price_unit
        "dollars" or "pounds" for whole units of any currency; "cents" or "pence" for hundredths.
        "auto" refuses an implausible ratio of earnings to price.
    currency
        The code of the prices' currency, where they do not state it; or "local" if each price is
        in the currency of its earnings.
    """

    expectation: str = "auto"
    consensus: str = "median"
    forecast_days: int | None = None
    scale: str = "price"
    share_basis: str = "auto"
    window: Any = "[-1,1]"
    model: str = "market_adjusted"
    returns: str = "log"
    aggregate: str = "cumulative"
    estimation_days: int = 250
    estimation_gap: int = 10
    min_estimation_days: int = 100
    timing: str = "auto"
    timezone: str = "America/New_York"
    close: str = "16:00"
    max_closure: int = 7
    suspects: str = "auto"
    dates: str = "auto"
    earnings_period: str = "auto"
    earnings_unit: str = "auto"
    price_unit: str = "auto"
    currency: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_one_of(f"events.{name}", getattr(self, name), choices)
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None:
                require_between(f"events.{name}", value, least, MAX_DAYS)
        if self.currency is not None and not re.fullmatch(r"[A-Za-z]{3}|local", self.currency):
            raise InputError(
                f"events.currency is {self.currency!r}. Give a code such as USD, or local."
            )
        if self.min_estimation_days > self.estimation_days:
            raise InputError("events.min_estimation_days exceeds events.estimation_days. Lower it.")
        if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", self.close):
            raise InputError(f"events.close is {self.close!r}. Write a time such as 16:00.")
        try:
            zoneinfo.ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            hint = suggest(self.timezone, sorted(zoneinfo.available_timezones()))
            raise InputError(f"events.timezone cannot be {self.timezone!r}. {hint}") from None
        self.days()

    def reads_timing(self) -> bool:
        """Return whether the labels and time stamps are read, and not overridden."""
        return self.timing in ("auto", "given")

    def days(self) -> tuple[int, int] | None:
        """The window's first and last day; None if it follows the fiscal quarter."""
        if self.window in QUARTER_WINDOWS:
            return None
        text = re.sub(r"[\[\]()' ]", "", str(self.window))
        if match := re.fullmatch(r"([-+]?\d+),([-+]?\d+)", text):
            first, last = int(match[1]), int(match[2])
            if -MAX_DAYS <= first <= last <= MAX_DAYS:
                return first, last
        raise InputError(
            f"events.window is {text!r}. Give the first and then the last day, within {MAX_DAYS} "
            f"of day 0, as in [-1,3]; or one of {', '.join(QUARTER_WINDOWS)}."
        )
