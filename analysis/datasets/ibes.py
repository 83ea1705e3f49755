"""Joins of I/B/E/S's forecasts to its separate files of actuals and of split factors."""

import numpy as np
import pandas as pd

from erclab.analysis.samples.timing import clock_times
from erclab.primitives.errors import InputError

_ACTUAL_COLUMNS = ("date", "timing", "actual", "actual_currency")
_MAX_DISAGREEMENT = 0.01


def attach_actuals(forecasts: pd.DataFrame, actuals: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Add the actual and its announcement to each forecast of the same firm and period.

    Parameters
    ----------
    forecasts
        ``key``, which identifies the firm, and ``period_end``.
    actuals
        ``key``, ``period_end``, ``date`` and ``actual``. Optional: ``timing``, ``actual_currency``.

    Returns
    -------
    forecasts : pandas.DataFrame
        With the columns of ``actuals``, and ``unmatched``: why a row has no actual. The first
        announcement of a period is used.
    unused_count : int
        The number of periods that have an actual and no forecast.

    Raises
    ------
    InputError
        If ``forecasts`` has actuals of its own that differ, so that the share bases differ.
    """
    keys = ["key", "period"]
    # Vendors round a 52-week period's end to the month's end in some files and not in others.
    left, right = (
        table.assign(period=(table["period_end"] - pd.Timedelta(days=14)).dt.to_period("M"))
        for table in (forecasts, actuals)
    )
    right = right.dropna(subset=[*keys, "actual", "date"]).sort_values("date", kind="stable")
    right = right[right["date"] == right.groupby(keys)["date"].transform("min")]
    right["is_conflict"] = right.groupby(keys)["actual"].transform("nunique") > 1
    columns = [name for name in _ACTUAL_COLUMNS if name in right]
    right = right.drop_duplicates(keys)[[*keys, *columns, "is_conflict"]]
    matched = left[keys].merge(right, "left", on=keys).set_axis(forecasts.index)
    if "actual" in forecasts:
        differences = np.abs(forecasts["actual"].to_numpy() - matched["actual"].to_numpy())
        if (differences > 0.011).sum() > _MAX_DISAGREEMENT * np.isfinite(differences).sum():
            raise InputError(
                "data.earnings has actuals of its own that differ from those of data.actuals, so "
                "one file is adjusted for splits and the other is not. Give the unadjusted "
                "forecasts as data.earnings, or leave out data.actuals."
            )
    reasons = pd.Series(pd.NA, forecasts.index, "string")
    reasons[matched["actual"].isna().to_numpy()] = "no actual for the period in data.actuals"
    reasons[matched["is_conflict"].eq(True).to_numpy()] = "conflicting actuals for the period"
    unused_count = len(right) - len(matched.dropna(subset="actual").drop_duplicates(keys))
    values = {name: matched[name].array for name in columns}
    return forecasts.assign(**values, unmatched=reasons.array), unused_count


def attach_split_factors(earnings: pd.DataFrame, adjustments: pd.DataFrame) -> pd.DataFrame:
    """Add the cumulative split factors in force at each announcement and at each forecast.

    Parameters
    ----------
    earnings
        ``key``, which identifies the firm, ``date``, and optionally ``forecast_date``.
    adjustments
        ``key``, ``date`` and ``factor``, which applies from that date until the firm's next one.

    Returns
    -------
    pandas.DataFrame
        ``earnings`` with ``split_factor`` and, if it has forecast dates, ``forecast_split_factor``.
        A factor is 1 for a firm that ``adjustments`` lacks, and NaN before a firm's first row.
    """
    factors = adjustments[["key", "date", "factor"]].dropna()
    factors = factors.assign(date=clock_times(factors["date"])).sort_values("date", kind="stable")
    is_listed = earnings["key"].isin(factors["key"]).to_numpy()
    columns = {}
    for source, target in (("date", "split_factor"), ("forecast_date", "forecast_split_factor")):
        if source in earnings:
            days = earnings[["key"]].assign(date=clock_times(earnings[source]))
            days = days.reset_index(drop=True).dropna().sort_values("date")
            matched = pd.merge_asof(days, factors, on="date", by="key")["factor"]
            values = matched.set_axis(days.index).reindex(range(len(earnings))).to_numpy()
            columns[target] = np.where(is_listed, values, 1.0)
    return earnings.assign(**columns)
