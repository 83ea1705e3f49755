"""When an announcement was made: on which day, and whether the market had closed."""

import re

import numpy as np
import pandas as pd

from erclab.analysis.samples.event_settings import EventSettings
from erclab.primitives.errors import InputError

BEFORE, AFTER, UNKNOWN = "before close", "after close", "unknown"

_LABELS = {
    AFTER: r"(time)?(post|aft(er)?)(the)?(market|mkt|hours?|close|bell)*|amc|ac|pm|true|yes|y|1",
    BEFORE: r"(time)?(pre|bef(ore)?|during|dur)(the)?(market|mkt|open|hours?|close|bell)*"
    r"|bmo|bto|dm[ht]|intraday|am|false|no|n|0",
    UNKNOWN: r"|tns|tas|tb[ad]|unknown|unspecified|(time)?notsupplied|n?na|nan|nat|null|none",
}
_CLOCK = re.compile(
    r"(?i)(?:\d{4}-\d\d-\d\d |0 days )?(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(?:([ap])\.?m\.?)?"
)
_DAY = 86_400


def clock_times(dates: pd.Series, timezone: str | None = None) -> pd.Series:
    """Dates with no zone. Those that have one are put in ``timezone``, unless all are midnights."""
    if not pd.api.types.is_datetime64_any_dtype(dates):
        if pd.api.types.infer_dtype(dates) not in ("date", "datetime", "empty"):
            raise InputError(
                f"Column {dates.name!r} does not hold dates. Convert it with pandas.to_datetime, "
                "or read the table with erclab.experiments.read_input."
            )
        dates = pd.to_datetime(dates)
    if dates.dt.tz is not None:
        if timezone and (dates != dates.dt.normalize())[dates.notna()].any():
            dates = dates.dt.tz_convert(timezone)
        dates = dates.dt.tz_localize(None)
    return dates.astype("datetime64[s]")


def day_numbers(dates: pd.Series) -> np.ndarray:
    """Days since 1970."""
    return np.asarray(dates, "datetime64[D]").view(np.int64)


def timing_of(moments: pd.Series, labels: pd.Series | None, settings: EventSettings) -> pd.Series:
    """`BEFORE`, `AFTER` or `UNKNOWN`, from a row's label or else from its time stamp.

    A label is a word, a time of day, or a flag that is true after the close.
    """
    if not settings.reads_timing():
        return pd.Series(settings.timing.replace("_", " "), moments.index)
    close = pd.Timedelta(f"{settings.close}:00").total_seconds()
    timing = _by_clock((moments - moments.dt.normalize()).dt.total_seconds().to_numpy(), close)
    if labels is not None:
        codes, spellings = pd.factorize(labels)
        texts = [str(label).removesuffix(".0") for label in spellings]
        if settings.timezone == "America/New_York":
            texts = [re.sub(r" E[SD]?T$", "", text) for text in texts]
        meanings = _meanings(texts, close)
        labelled = np.array([*meanings, UNKNOWN], object)[codes]
        timing = np.where(labelled == UNKNOWN, timing, labelled)
    return pd.Series(timing, moments.index)


def _by_clock(seconds: np.ndarray, close: float) -> np.ndarray:
    """Vendors write midnight for a time that they do not know."""
    return np.array([UNKNOWN, BEFORE, AFTER], object)[
        (seconds > 0).astype(int) + (seconds >= close)
    ]


def _meanings(labels: list[str], close: float) -> list[str]:
    if labels and all(re.fullmatch(r"\d+(\.\d+)?", label) for label in labels):
        numbers = np.array(labels, float)
        if 0 < numbers.max() < 1:  # a spreadsheet's share of the day
            return list(_by_clock((numbers * _DAY).round(), close))
        if 2400 < numbers.max() < _DAY:  # SAS's seconds, and no time written as hhmm
            return list(_by_clock(numbers, close))
    return [_meaning(label, close) for label in labels]


def _meaning(label: str, close: float) -> str:
    if clock := _CLOCK.fullmatch(label.strip()):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        hour = hour % 12 + 12 * (clock[4].lower() == "p") if clock[4] else hour
        return _by_clock(np.array([3600 * hour + 60 * minute + second]), close)[0]
    for meaning, pattern in _LABELS.items():
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", label).lower()):
            return meaning
    raise InputError(
        f"The earnings' timing column has {label[:40]!r}. Write pre, post, a time of day or "
        "nothing there; or set data.columns.timing=null to ignore the column."
    )
