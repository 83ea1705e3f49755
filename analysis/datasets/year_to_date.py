"""Detection and conversion of earnings per share that accumulate over the fiscal year."""

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import compute_typical_size
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.event_settings import EventSettings

_QUARTER_DAYS = 365.25 / 4
_MIN_FILE_FRACTION, _MIN_FIRM_FRACTION, _MIN_FIRM_YEARS = 0.4, 0.75, 4
_MAX_LIKE_RATIO = 1.3
_MAX_ROUGHNESS_RATIO = 0.85


def resolve_year_to_date(
    validator: Validator, factors: np.ndarray, settings: EventSettings
) -> None:
    """Convert year-to-date figures to quarters if so stated, or record a problem if they seem so.

    Parameters
    ----------
    validator
        The earnings: ``firm``, ``date``, ``actual``, and optionally ``estimate``, ``period_end``
        and ``fiscal_quarter``.
    factors
        What divides each row's actual to put a firm's actuals on one share basis.
    settings
        Its ``earnings_period`` is "auto", "quarter" or "year_to_date".
    """
    rows = validator.rows.assign(factor=factors)
    # The difference of a year-to-date actual and forecast is already the quarter's surprise.
    has_like_forecast = (
        settings.expectation == "forecast"
        and compute_typical_size(rows["actual"] / rows["estimate"]) < _MAX_LIKE_RATIO
    )
    if settings.earnings_period == "year_to_date":
        _convert_to_quarters(validator, rows, has_like_forecast)
    elif settings.earnings_period == "auto" and not (
        has_like_forecast and settings.scale != "forecast"
    ):
        years = _count_cumulative_years(_list_quarters(rows))
        total = years.sum()
        if total["reset"] and total["cumulative"] >= max(2, _MIN_FILE_FRACTION * total["complete"]):
            validator.add_problem(
                f"In {total['cumulative']:,} of {total['complete']:,} firm-years, "
                f"{validator.describe_column('actual')} grows for four quarters and then resets, "
                "as year-to-date figures do.",
                "Set events.earnings_period=year_to_date to difference them, or "
                "events.earnings_period=quarter if they are quarterly.",
            )
        else:
            min_years = np.maximum(_MIN_FIRM_YEARS, _MIN_FIRM_FRACTION * years["complete"])
            firms = years.index[years["cumulative"] >= min_years]
            validator.drop_rows(rows["firm"].isin(firms), "firm's earnings seem to be year-to-date")


def _list_quarters(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row per announcement, with a running ``quarter`` number and the ``value``."""
    events = rows.drop_duplicates(["firm", "date"])
    is_dated = "period_end" in events and events["period_end"].notna().all()
    events = events.assign(time=events["period_end" if is_dated else "date"])
    events = events.sort_values(["firm", "time", "date"])
    steps = events.groupby("firm", observed=True)["time"].diff().dt.days / _QUARTER_DAYS
    quarters = steps.round().fillna(0).groupby(events["firm"], observed=True).cumsum().astype(int)
    events = events.assign(quarter=quarters, value=events["actual"] / events["factor"])
    return events.drop_duplicates(["firm", "quarter"])


def _shift_quarters(events: pd.DataFrame, lag: int) -> pd.Series:
    """Return the ``value`` of ``lag`` quarters earlier; NaN unless all quarters between exist."""
    earlier = events.groupby("firm", observed=True)[["quarter", "value"]].shift(lag)
    return earlier["value"].where(events["quarter"] - earlier["quarter"] == lag)


def _count_cumulative_years(events: pd.DataFrame) -> pd.DataFrame:
    """Count each firm's ``complete`` and ``cumulative`` years, for its likeliest fiscal year."""
    totals = events["value"].where(events["value"] != 0)
    first, second, third, following = (
        _shift_quarters(events, lag) / totals for lag in (3, 2, 1, -1)
    )
    is_cumulative = (
        (first.between(0, 0.45) & second.between(0.25, 0.75) & third.between(0.55, 1, "left"))
        & ((first < second) & (second < third))
        & ~(following > 0.6)
    )
    counts = pd.DataFrame(
        {
            "complete": first.notna(),
            "cumulative": is_cumulative,
            "reset": is_cumulative & following.notna(),
        }
    )
    counts = counts.groupby([events["firm"], events["quarter"] % 4], observed=True).sum()
    counts = counts.sort_values(["cumulative", "complete"]).droplevel(1)
    return counts[~counts.index.duplicated(keep="last")]


def _convert_to_quarters(validator: Validator, rows: pd.DataFrame, has_like_forecast: bool) -> None:
    events = _list_quarters(rows)
    previous = _shift_quarters(events, 1)
    if "fiscal_quarter" in events:
        numbers = events["fiscal_quarter"].astype("string").str.extract(r"([1-4])\D*$")[0]
        is_first = (numbers == "1").astype(float).where(numbers.notna())
    else:
        is_first = _infer_first_quarters(events, previous)
    earlier = (previous.mask(is_first == 1, 0).where(is_first.notna()) * events["factor"]).rename(
        "earlier"
    )
    keys = ["firm", "date"]
    earlier = rows[keys].merge(events[keys].join(earlier), "left", keys)["earlier"].to_numpy()
    columns = ["actual", *(["estimate"] if has_like_forecast else [])]
    validator.ledger.assign(**rows[columns].sub(earlier, axis=0).round(10))
    validator.add_note("The year-to-date earnings were differenced into quarters.")
    validator.drop_rows(np.isnan(earlier), "no year-to-date figure for the previous fiscal quarter")


def _infer_first_quarters(events: pd.DataFrame, previous: pd.Series) -> pd.Series:
    """Return 1 for first fiscal quarters and 0 for others; NaN if the firm's year is unclear.

    The fiscal year is the one whose quarterly figures vary least.
    """
    firms, phases = events["firm"], events["quarter"] % 4

    def compute_roughness(phase: int) -> pd.Series:
        quarterly = (events["value"] - previous.mask(phases == phase, 0)).where(previous.notna())
        deviations = quarterly - quarterly.groupby(firms, observed=True).transform("median")
        return deviations.abs().groupby(firms, observed=True).transform("sum")

    roughness = np.column_stack([compute_roughness(phase) for phase in range(4)])
    ranked = np.sort(roughness, axis=1)
    is_clear = ranked[:, 0] < _MAX_ROUGHNESS_RATIO * ranked[:, 1]
    return (phases == roughness.argmin(axis=1)).astype(float).where(is_clear)
