"""Dates grouped into periods, to cluster and resample by."""

import pandas as pd

from erclab.analysis.formulas.panel import MIN_CLUSTERS
from erclab.primitives.errors import require_one_of

_FREQUENCIES = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}


def periods_of(dates: pd.Series, unit: str = "auto") -> tuple[pd.Series, str]:
    """Each date's period, and the unit. Dates that are plain numbers are periods already.

    "auto" takes the longest of quarter, month and week that leaves 20 periods' worth of rows, or
    else the day. A longer period allows for more dependence, such as overlapping windows.
    """
    require_one_of("The period", unit, ["auto", *_FREQUENCIES])
    if not pd.api.types.is_datetime64_any_dtype(dates):
        return dates, "date"
    for name in ("quarter", "month", "week", "day") if unit == "auto" else (unit,):
        periods = dates.dt.tz_localize(None).dt.to_period(_FREQUENCIES[name]).dt.start_time
        if 1 / (periods.value_counts(normalize=True) ** 2).sum() >= MIN_CLUSTERS:
            break
        # Dates that stand for quarters or months have no shorter period.
        if name != "week" and (periods == dates.dt.tz_localize(None)).all():
            break
    return periods, name
