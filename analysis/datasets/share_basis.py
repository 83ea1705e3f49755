"""The share basis of earnings per share: as reported, or restated for later splits."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from erclab.analysis.datasets.splits import WHOLE_SPLITS, is_near
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.price_history import SMALLEST_SPLIT, PriceHistory
from erclab.analysis.samples.timing import day_numbers

ROUNDING_REASON = (
    "surprise hidden by the rounding of split-adjusted figures; use the unadjusted files, with "
    "data.actuals"
)

_NEARBY_DAYS, _DOUBTFUL_DAYS = 120, 40
_MIN_MAJORITY = 2 / 3
_MIN_MATERIAL_SPLIT = np.log(1.1)
_MIN_ROUNDING_FACTOR = 4
_STEP_QUARTERS, _MIN_STEP_RATIO = 4, 1.4
# The fraction of real firms whose restated earnings have such a step, and the level of the test.
_STEP_BASE_RATE, _STEP_ALPHA = 0.015, 0.05


def resolve_share_basis(
    validator: Validator,
    history: PriceHistory,
    settings: EventSettings,
    usual_basis: str | None,
    is_exempt: np.ndarray,
) -> str | None:
    """Decide the share basis, and record a problem if the surprises cannot be scaled reliably.

    Parameters
    ----------
    validator
        The earnings, with ``security``.
    history
        The prices.
    settings
        Its ``share_basis`` is used unless it is "auto".
    usual_basis
        The basis to assume if no split in the sample shows it.
    is_exempt
        The rows that will be dropped unless the basis is known, and so need no decision.

    Returns
    -------
    str or None
        "reported" or "adjusted"; None if nothing shows it.
    """
    rows = validator.rows
    basis = None if settings.share_basis == "auto" else settings.share_basis
    basis = basis or _infer_basis(rows, history) or usual_basis
    has_factors = "actual_factor" in rows or "split_factor" in rows
    if settings.scale != "price":
        is_exempt = is_exempt | ("estimate" in rows and "forecast_date" not in rows)
    is_affected = np.abs(np.log(get_split_factors(rows, history))) > _MIN_MATERIAL_SPLIT
    if basis is None and (affected_count := (is_affected & ~is_exempt).sum()):
        validator.add_problem(
            f"{affected_count:,} row(s) come before a split, and the data does not show whether "
            "their earnings per share are restated for it.",
            "Set events.share_basis=adjusted if they are, or events.share_basis=reported if not.",
        )
    if settings.scale != "price" or has_factors or history.records_splits():
        return basis
    if basis == "reported":
        validator.add_problem(
            "The earnings are as reported, and the prices may be adjusted for splits that no file "
            "records. A later split would inflate a firm's surprises.",
            "Add the earnings' split factor, such as AJEXQ or data.adjustments. If the closes are "
            "unadjusted, set data.as_traded=true; if no firm has split since its first "
            "announcement, set events.share_basis=adjusted.",
        )
    elif basis is None and (firm_count := _count_firms_with_split_steps(rows, history)):
        validator.add_problem(
            f"The earnings per share of {firm_count:,} firm(s) fall abruptly and permanently, as "
            "reported earnings do at a split, and the prices do not.",
            "Name the earnings' cumulative split factor with data.columns.actual_factor=NAME, or "
            "give unadjusted closes. If the falls are real, set events.share_basis=adjusted.",
        )
    return basis


def get_split_factors(rows: pd.DataFrame, history: PriceHistory, date: str = "date") -> np.ndarray:
    """Return each row's cumulative split factor on its ``date`` or ``forecast_date``.

    The earnings' vendor's factors come first, since they reach to the date of their download.
    """
    from_prices = history.factor_on(rows["security"].to_numpy(), day_numbers(rows[date]))
    column = date.replace("date", "split_factor")
    if column not in rows:
        return from_prices
    return np.where(rows[column].isna(), from_prices, rows[column])


def apply_split_factors(validator: Validator, history: PriceHistory, basis: str) -> bool:
    """Turn ``split_factor`` into the factors of the actual and the estimate.

    Parameters
    ----------
    validator
        The earnings. Restated figures are converted back to those reported.
    history
        The prices. If they record splits, their dates are preferred for reported figures.
    basis
        "reported" or "adjusted".

    Returns
    -------
    bool
        Whether the figures are now as reported.
    """
    ledger, is_reported = validator.ledger, basis == "reported"
    if not is_reported:
        ledger.assign(is_rounded=_find_rounded_rows(ledger.rows, history))
    if "split_factor" not in ledger.rows or "actual_factor" in ledger.rows:
        return is_reported
    if is_reported and history.is_as_traded and history.factor is not None:
        validator.add_note("The prices record the splits, so data.adjustments was not needed.")
        return True
    factors = ledger.rows.filter(["split_factor", "forecast_split_factor"][: 1 + is_reported])
    validator.drop_rows(~(factors > 0).all(axis=1), "before the firm's first adjustment factor")
    rows = ledger.rows
    ledger.assign(actual_factor=rows["split_factor"], estimate_factor=rows["split_factor"])
    if not is_reported:
        ledger.assign(
            **{n: rows[n] * rows["split_factor"] for n in ("actual", "estimate") if n in rows}
        )
        validator.add_note("The restated earnings were converted to those reported at the time.")
    elif "forecast_split_factor" in rows:
        ledger.assign(estimate_factor=rows["forecast_split_factor"])
    return True


def get_price_multipliers(rows: pd.DataFrame, history: PriceHistory) -> np.ndarray:
    """Return what converts a restated price to the share basis of each reported actual.

    Earnings that are announced near a split may count either the old shares or the new ones. The
    earnings' own factor shows which, once it is compared with the prices' at the other dates.
    """
    if "actual_factor" in rows and not history.is_as_traded:
        return rows["actual_factor"].to_numpy()
    candidates = _get_nearby_factors(rows, history)
    if "actual_factor" not in rows:
        return candidates[1]
    is_near_split = candidates[0] != candidates[2]
    offsets = (rows["actual_factor"] / candidates[1]).mask(is_near_split)
    offsets = offsets.groupby(rows["security"]).transform("median").fillna(1)
    errors = np.abs(np.log(candidates / (rows["actual_factor"] / offsets).to_numpy()))
    nearest = np.take_along_axis(candidates, errors.argmin(axis=0)[None], axis=0)[0]
    return np.where(errors.min(axis=0) < 0.02, nearest, candidates[1])


def find_actuals_on_other_basis(rows: pd.DataFrame, history: PriceHistory) -> np.ndarray:
    """Find reported actuals near a split that differ from both adjacent quarters by its ratio."""
    before, now, after = _get_nearby_factors(rows, history, _NEARBY_DAYS // 2)
    events = rows.assign(restated=rows["actual"] / now, split=np.abs(np.log(before / after)))
    events = events.drop_duplicates(["firm", "date"]).sort_values("date")
    restated = events.groupby("firm", observed=True)["restated"]
    gaps = np.array([_compute_log_ratios(events["restated"], restated.shift(n)) for n in (1, -1)])
    splits = events["split"].to_numpy()
    is_off = (np.abs(np.abs(gaps.mean(axis=0)) - splits) < splits / 2) & (gaps.prod(axis=0) > 0)
    wrong = events[is_off & (splits > SMALLEST_SPLIT)]
    keys = ["firm", "date"]
    return pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(wrong[keys]))


def find_mixed_bases(rows: pd.DataFrame, history: PriceHistory, is_reported: bool) -> np.ndarray:
    """Find the actuals that differ from their forecast by the ratio of a split."""
    actual, estimate = rows["actual"].to_numpy(), rows["estimate"].to_numpy()
    gaps = np.abs(_compute_log_ratios(actual, estimate))
    before, _, after = _get_nearby_factors(rows, history)
    splits = np.abs(np.log(before / after))
    # A vendor that restates rarely misses a split, so a closer match is required.
    min_split, tolerance = (SMALLEST_SPLIT, 0.35) if is_reported else (2 * SMALLEST_SPLIT, 0.15)
    at_known_split = (splits > min_split) & (np.abs(gaps - splits) < tolerance * splits)
    if (history.is_as_traded and history.factor is not None) or "estimate_factor" in rows:
        return at_known_split
    # With no record of splits, only a whole ratio of sizeable profits is unlikely to be news.
    is_sizeable = (np.minimum(actual, estimate) >= 0.25) & (np.abs(actual - estimate) >= 1)
    return at_known_split | (is_sizeable & is_near(gaps, WHOLE_SPLITS, 0.02))


def _get_nearby_factors(
    rows: pd.DataFrame, history: PriceHistory, day_count: int = _NEARBY_DAYS
) -> np.ndarray:
    """Return the prices' factors ``day_count`` before each announcement, at it, and after it."""
    securities, days = rows["security"].to_numpy(), day_numbers(rows["date"])
    offsets = (-day_count, 0, day_count)
    return np.array([history.factor_on(securities, days + offset) for offset in offsets])


def _compute_log_ratios(numerators: pd.Series, denominators: pd.Series) -> np.ndarray:
    """Return the log of each ratio; NaN where the signs differ or either value is zero."""
    top, bottom = np.asarray(numerators, float), np.asarray(denominators, float)
    return np.log(np.divide(top, bottom, np.full(len(top), np.nan), where=top * bottom > 0))


def _infer_basis(rows: pd.DataFrame, history: PriceHistory) -> str | None:
    """Return the basis that most splits show. Reported earnings fall by a split's ratio.

    Each split between two announcements, or between a forecast and its announcement, has a vote.
    """
    if "actual_factor" in rows:
        return "reported"
    rows = rows.assign(factor=get_split_factors(rows, history))
    events = rows.drop_duplicates(["firm", "date"]).sort_values("date")
    # Figures that are announced close to a split may count either the old shares or the new ones.
    before, _, after = _get_nearby_factors(events, history, _DOUBTFUL_DAYS)
    return _count_votes(events[before == after], rows, history) or _count_votes(
        events, rows, history
    )


def _count_votes(events: pd.DataFrame, rows: pd.DataFrame, history: PriceHistory) -> str | None:
    """Return the basis with a clear majority, among ``events`` and the forecasts of ``rows``."""
    previous = events.groupby("firm", observed=True)[["actual", "factor"]].shift()
    pairs = [events.assign(estimate=previous["actual"], earlier_factor=previous["factor"])]
    if {"forecast_date", "estimate"} <= set(rows):
        forecasts = rows.dropna(subset="forecast_date").drop_duplicates(["firm", "forecast_date"])
        earlier_factors = get_split_factors(forecasts, history, "forecast_date")
        pairs.append(forecasts.assign(earlier_factor=earlier_factors))
    both = pd.concat(pair[["actual", "estimate", "factor", "earlier_factor"]] for pair in pairs)
    splits = _compute_log_ratios(both["earlier_factor"], both["factor"])
    is_split = np.abs(splits) > SMALLEST_SPLIT
    shown = _compute_log_ratios(both["estimate"], both["actual"])[is_split] / splits[is_split]
    # A small split is easily confused with a change in earnings, so its vote counts for less.
    weights = np.minimum(np.abs(splits[is_split]) / np.log(2), 1) ** 2
    votes = {
        basis: weights[np.abs(shown - target) < 0.4].sum()
        for basis, target in (("reported", 1), ("adjusted", 0))
    }
    winner = max(votes, key=votes.__getitem__)
    is_clear = votes[winner] >= max(_MIN_MAJORITY * sum(votes.values()), 0.3)
    return winner if is_clear else None


def _find_rounded_rows(rows: pd.DataFrame, history: PriceHistory) -> pd.Series:
    """Find restated rows whose rounding to cents is as large as their surprise."""
    if "estimate" not in rows or "analyst" in rows:
        return pd.Series(False, rows.index)
    cents = 100 * rows["estimate"]
    has_fractions = ((cents - cents.round()).abs() > 1e-3).groupby(rows["firm"]).transform("any")
    is_small = (rows["actual"] - rows["estimate"]).abs() < 0.0101
    return is_small & ~has_fractions & (get_split_factors(rows, history) >= _MIN_ROUNDING_FACTOR)


def _count_firms_with_split_steps(rows: pd.DataFrame, history: PriceHistory) -> int:
    """Count the firms whose earnings step down against their price, if chance cannot explain it."""
    assert history.restated is not None
    events = rows[rows["security"] >= 0].drop_duplicates(["security", "date"])
    events = events.sort_values(["security", "date"])
    width, securities = 2 * _STEP_QUARTERS, events["security"].to_numpy()
    if len(events) < width:
        return 0
    prices = history.restated[history.latest_rows(securities, day_numbers(events["date"]))]
    firms, actuals, prices = (
        np.lib.stride_tricks.sliding_window_view(values, width)
        for values in (securities, events["actual"].to_numpy(), prices)
    )
    is_usable = (firms[:, 0] == firms[:, -1]) & (actuals > 0).all(axis=1) & (prices > 0).all(axis=1)
    firms, logs, price_logs = (
        firms[is_usable, 0],
        np.log(actuals[is_usable]),
        np.log(prices[is_usable]),
    )
    early, late = logs[:, :_STEP_QUARTERS], logs[:, _STEP_QUARTERS:]
    falls = early.mean(axis=1) - late.mean(axis=1)
    spreads = np.maximum(np.ptp(early, axis=1), np.ptp(late, axis=1))
    price_falls = price_logs[:, _STEP_QUARTERS - 2] - price_logs[:, _STEP_QUARTERS]
    is_step = (np.abs(falls) > np.maximum(np.log(_MIN_STEP_RATIO), 1.5 * spreads)) & (
        price_falls * np.sign(falls) < np.abs(falls) / 2
    )
    down_count, up_count = (len(np.unique(firms[is_step & (sign * falls > 0)])) for sign in (1, -1))
    is_frequent = bdtrc(down_count - 1, len(np.unique(firms)), _STEP_BASE_RATE) < _STEP_ALPHA
    return down_count if is_frequent and down_count > 3 * up_count else 0
