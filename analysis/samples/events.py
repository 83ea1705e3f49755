"""From announcements, prices and a market index to surprises and abnormal returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from erclab.analysis.datasets.announcement_dates import check_dates, check_reaction_dates
from erclab.analysis.datasets.earnings_units import (
    check_actual_to_estimate,
    check_earnings_to_price,
    convert_earnings_unit,
    drop_missing_earnings,
    reconcile_currencies,
)
from erclab.analysis.datasets.share_basis import (
    apply_split_factors,
    find_actuals_on_other_basis,
    get_price_multipliers,
    resolve_share_basis,
)
from erclab.analysis.datasets.splits import detect_splits
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.datasets.year_to_date import resolve_year_to_date
from erclab.analysis.samples.abnormal_returns import DailyReturns, abnormal_returns
from erclab.analysis.samples.adjusted_prices import restore_prices
from erclab.analysis.samples.attrition import BuiltSample, Ledger, finite, require_columns
from erclab.analysis.samples.event_checks import (
    find_rows_before_splits,
    find_splits_since_forecast,
    report_suspects,
    screen_overlaps,
    screen_returns,
    screen_surprises,
)
from erclab.analysis.samples.event_settings import (
    ANALYST_DAYS,
    CONSENSUS_DAYS,
    MONEY_UNITS,
    EventSettings,
)
from erclab.analysis.samples.event_windows import MARKET_GAP, place_windows
from erclab.analysis.samples.links import drop_unmatched, find_securities
from erclab.analysis.samples.market import market_of
from erclab.analysis.samples.price_history import PriceHistory, price_history
from erclab.analysis.samples.surprises import expect_consensus, expect_last_year, unexpected
from erclab.analysis.samples.timing import clock_times, timing_of
from erclab.analysis.samples.timing_checks import (
    check_window_coverage,
    correct_timing,
    reaction_profile,
)
from erclab.primitives.errors import InputError

_FACTORS = ("actual_factor", "estimate_factor")
_OPTIONAL = (
    *("timing", "period_end", "forecast_date", "analyst", "broker", "fiscal_quarter", *_FACTORS),
    *("currency", "actual_currency", "estimate_currency", "split_factor", "forecast_split_factor"),
)
_MAX_TYPICAL_RETURN = 0.2
_COLUMNS = (
    *("firm", "date", "surprise", "car", "sign", "actual", "estimate", "price", "analysts"),
    *("period_end", "timing", "day0", "window_start", "window_end", "estimation_days", "flags"),
)


@dataclass(frozen=True)
class EventSample(BuiltSample):
    """A table of events and its audit trail.

    Attributes
    ----------
    settings
        As given, with each "auto" settled.
    timing
        The groups of events whose timing the returns contradict.
    profile
        The mean absolute move on the days around day 0.
    """

    settings: EventSettings
    timing: pd.DataFrame
    profile: pd.DataFrame


def build_events(
    earnings: pd.DataFrame,
    prices: pd.DataFrame,
    market: pd.DataFrame,
    settings: EventSettings | None = None,
    *,
    links: pd.DataFrame | None = None,
    factors: pd.DataFrame | None = None,
    as_traded: bool | None = None,
    usual_basis: str | None = None,
    accept_adjusted: bool = False,
    price_currency: str | None = None,
    column_names: Mapping[str, str] | None = None,
) -> EventSample:
    """Each announcement's earnings surprise and abnormal return, after Milev's section 8.

    Parameters
    ----------
    earnings
        ``firm``, ``date`` (with or without a time), ``actual`` and, unless the expectation is a
        random walk, ``estimate``. Optional: ``timing``, ``period_end``; ``forecast_date``,
        ``analyst`` and ``broker``, if each row is a forecast; ``actual_factor`` and
        ``estimate_factor``, which divide those figures to put them on one share basis;
        ``currency``; ``fiscal_quarter``; ``excluded``, a reason to drop a row.
    prices
        Daily: ``firm``, ``date``, and any of ``close``, ``adjusted_close`` and ``return``.
        Optional: ``factor``, which divides the close, or ``split``, the ratio of that day's split;
        ``currency``.
    market
        Daily: ``date``, and a close or a return as above, or the columns of ``factors``.
    links
        The prices' ``security`` for each ``firm`` of the earnings, from ``start`` to ``end``.
    factors
        ``date``, ``riskfree``, ``market_excess``, ``smb``, ``hml``, and optionally ``rmw``, ``cma``
        and ``momentum``, as decimals.
    as_traded
        Whether a ``close`` with no factor is the price at the time, not adjusted for splits.
    usual_basis
        The share basis to assume if that is "auto" and no split in the sample shows it.
    accept_adjusted
        Keep closes that are adjusted for later dividends, in place of estimating the traded prices.
    price_currency
        The code of the prices' currency, if they have no such column.
    column_names
        The source's name for any column of the earnings, for messages.

    Returns
    -------
    EventSample
        The events, and an account of every row that was dropped or changed.

    Raises
    ------
    InputError
        If the data is ambiguous or implausible. One message names every problem and its option.
    """
    settings = settings or EventSettings()
    ledger = _announcements(earnings, settings)
    validator = Validator(ledger, "The input", column_names)
    announced, settings = ledger.rows, _resolve_expectation(settings, ledger.rows)
    history = price_history(
        prices, settings.timezone, as_traded, max_typical_return=_MAX_TYPICAL_RETURN
    )
    if settings.scale == "price" and history.restated is None:
        raise InputError(
            "The prices hold returns but no close, by which the surprise is scaled. Add a close, "
            "or set events.scale=forecast or events.scale=none."
        )
    daily = DailyReturns(history, market_of(market, factors, history, settings))
    ledger.notes += [*(f"Prices: {note}" for note in history.notes), *daily.market.notes]
    try:
        ledger.drop(ledger.rows["actual"].isna(), "no actual, as for a future announcement")
        find_securities(ledger, "date", history, links)
        _validate_earnings(validator, history, settings, price_currency)
        daily, split_rows = _adjust_for_detected_splits(validator, daily, settings)
        basis, is_reported = _add_expectations(validator, daily, split_rows, settings, usual_basis)
        timing = correct_timing(validator, daily, settings)
        announced = announced.assign(
            timing=ledger.rows["timing"].combine_first(announced["timing"])
        )
        place_windows(ledger, announced, daily.market, settings)
        _add_returns(ledger, daily, settings)
        screen_returns(validator, daily, split_rows, settings)
        _add_surprises(validator, daily, is_reported, settings, accept_adjusted)
        screen_overlaps(validator, settings)
        check_window_coverage(validator, daily, settings)
        check_reaction_dates(validator, daily, settings)
    except InputError:
        validator.raise_problems()  # they explain, for example, why no row is left
        raise
    validator.raise_problems()
    rows = ledger.rows.astype({"firm": "string"}).sort_values(["firm", "date"])
    positions = {"day0": "day0", "window_start": "first", "window_end": "last"}
    frame = rows.assign(**{n: daily.market.dates(rows[p].to_numpy()) for n, p in positions.items()})
    return EventSample(
        **ledger.finish(frame.filter(_COLUMNS)),
        settings=replace(settings, share_basis=basis),
        timing=timing,
        profile=reaction_profile(daily, rows),
    )


def _announcements(earnings: pd.DataFrame, settings: EventSettings) -> Ledger:
    require_columns(earnings, "earnings", "firm", "date", "actual")
    ledger = Ledger(earnings)
    ledger.drop(ledger.rows["firm"].isna(), "no firm")
    ledger.drop(ledger.rows["date"].isna(), "no date")
    # An optional column with nothing in it is as good as absent.
    optional = [name for name in _OPTIONAL if name in ledger.rows and ledger.rows[name].count()]
    rows = ledger.rows = ledger.rows.filter(["firm", "date", "actual", "estimate", *optional])
    moments = clock_times(rows["date"], settings.timezone)
    ledger.assign(
        date=moments.dt.normalize(),
        flags="",
        timing=timing_of(moments, rows.get("timing"), settings),
        **{n: finite(rows[n]) for n in ("actual", "estimate", *_FACTORS) if n in rows},
        **{
            name: clock_times(rows[name], settings.timezone).dt.normalize()
            for name in ("period_end", "forecast_date")
            if name in rows
        },
    )
    for name in (name for name in _FACTORS if name in rows):
        is_due = ledger.rows.filter([name.removesuffix("_factor")]).notna().any(axis=1)
        ledger.drop(is_due & ~(ledger.rows[name] > 0), "no adjustment factor")
    if "estimate_factor" in rows and "actual_factor" not in rows:
        ledger.assign(actual_factor=1.0)
    return ledger


def _resolve_expectation(settings: EventSettings, rows: pd.DataFrame) -> EventSettings:
    """Return the settings with the expectation and the forecast window that suit the earnings."""
    expectation = settings.expectation
    if expectation == "auto":
        expectation = "forecast" if "estimate" in rows else "random_walk"
    if expectation == "forecast":
        require_columns(rows, "earnings", "estimate")
    days = settings.forecast_days or (ANALYST_DAYS if "analyst" in rows else CONSENSUS_DAYS)
    return replace(settings, expectation=expectation, forecast_days=days)


def _validate_earnings(
    validator: Validator, history: PriceHistory, settings: EventSettings, price_currency: str | None
) -> None:
    """Run the checks that need neither the splits nor the returns."""
    check_dates(validator, settings)
    drop_missing_earnings(validator)
    securities = validator.rows["security"]
    stated = pd.Series() if history.currencies is None else history.currencies
    currencies = securities.map(stated).astype("string").fillna(price_currency or pd.NA)
    reconcile_currencies(validator, currencies, settings)
    convert_earnings_unit(validator, settings)


def _adjust_for_detected_splits(
    validator: Validator, daily: DailyReturns, settings: EventSettings
) -> tuple[DailyReturns, np.ndarray]:
    """Return the restated returns, and the rows of the splits that could also be crashes."""
    history = daily.history
    splits = detect_splits(history, daily.market, validator.rows)
    if splits.is_unreliable and settings.suspects == "auto":
        validator.add_problem(
            f"The closes are not adjusted for splits: {len(splits.rows):,} one-day moves have a "
            "split's ratio. They cannot be told reliably from the real jumps.",
            "Give an adjusted close, returns or a factor; or set events.suspects=drop to drop the "
            "events of the doubtful ones.",
        )
    # The events that depend on an unconfirmed split are dropped, or else kept with their real move.
    is_applied = splits.is_confirmed | (settings.suspects != "keep")
    if is_applied.any():
        history = history.add_splits(splits.rows[is_applied], splits.ratios[is_applied])
        validator.ledger.warnings.append(
            f"The closes do not seem adjusted: {is_applied.sum():,} one-day move(s) have a split's "
            "ratio, and were taken for splits. Give an adjusted close, returns or a factor; or, if "
            "the moves are real, set data.as_traded=false."
        )
    history = replace(history, is_as_traded=splits.is_as_traded)
    return DailyReturns(history, daily.market), splits.rows[~splits.is_confirmed]


def _add_expectations(
    validator: Validator,
    daily: DailyReturns,
    split_rows: np.ndarray,
    settings: EventSettings,
    usual_basis: str | None,
) -> tuple[str, bool]:
    """Leave one row per announcement, with its ``estimate`` on the share basis of its actual.

    Returns the share basis of the input, and whether the figures are now as reported.
    """
    ledger, history, drops = validator.ledger, daily.history, settings.suspects != "keep"
    ledger.assign(precedes_split=find_rows_before_splits(ledger.rows, history, split_rows))
    known_basis = resolve_share_basis(
        validator, history, settings, usual_basis, ledger.rows["precedes_split"].to_numpy()
    )
    basis = known_basis or "reported"
    _describe_basis(ledger, history, basis)
    is_reported = apply_split_factors(validator, history, basis)
    rows = ledger.rows
    factors = rows.get("actual_factor", get_price_multipliers(rows, history) if is_reported else 1)
    resolve_year_to_date(validator, factors, settings)
    if known_basis == "reported" and "actual_factor" not in rows and history.factor is not None:
        is_other = find_actuals_on_other_basis(ledger.rows, history)
        report_suspects(validator, is_other, "likely unadjusted split in the actual", drops)
    if settings.expectation == "forecast":
        expect_consensus(ledger, history, is_reported, settings)
        if settings.suspects != "keep":
            check_actual_to_estimate(validator)
    else:
        expect_last_year(ledger, history, is_reported)
    drop_unmatched(ledger)
    if known_basis == "reported":
        is_affected = find_splits_since_forecast(ledger.rows, history, split_rows)
        reason = "likely unadjusted split since the forecast"
    else:
        is_affected = ledger.rows["precedes_split"] & (settings.scale == "price")
        reason = "later split that is in the earnings but not in the prices"
    report_suspects(validator, is_affected, reason, drops)
    return basis, is_reported


def _describe_basis(ledger: Ledger, history: PriceHistory, basis: str) -> None:
    has_factors = "actual_factor" in ledger.rows or "split_factor" in ledger.rows
    if history.factor is None and not has_factors:
        description = "on the share basis of the prices, since no file records splits"
    else:
        description = (
            "as reported at the time" if basis == "reported" else "restated for later splits"
        )
    ledger.notes.append(f"Earnings per share are taken to be {description}.")
    if basis == "adjusted" and history.is_as_traded and not has_factors:
        ledger.warnings.append(
            "The earnings are restated to the day of their download. A split between the last "
            "price and that day would shrink a firm's surprises, and these files cannot show it. "
            "Give the vendor's factors as data.adjustments, or unadjusted earnings."
        )


def _add_returns(ledger: Ledger, daily: DailyReturns, settings: EventSettings) -> None:
    rows, days = ledger.rows, daily.market.days
    start, end = daily.history.span(rows["security"].to_numpy())
    needs_close = daily.history.returns is None
    ledger.assign(
        is_early=days[np.maximum(np.minimum(rows["first"] - needs_close, rows["day0"]), 0)] < start,
        is_late=days[np.maximum(rows["last"], rows["day0"])] > end,
    )
    ledger.drop(ledger.rows["is_early"], "before the firm's first price")
    ledger.drop(ledger.rows["is_late"], "after the firm's last price")
    # In the order of the prices, which are then searched several times faster.
    events = ledger.rows[["security", "day0", "first", "last"]].sort_values(["security", "first"])
    ledger.assign(**abnormal_returns(daily, events, settings))
    ledger.drop(ledger.rows["market_gap"], MARKET_GAP)
    ledger.drop(ledger.rows["price_gap"], "gap in the firm's prices")
    if "estimation_days" in ledger.rows:
        least = settings.min_estimation_days
        ledger.drop(ledger.rows["estimation_days"] < least, f"under {least} days to fit the model")
    ledger.drop(~np.isfinite(ledger.rows["car"]), "total loss, which has no log return")


def _add_surprises(
    validator: Validator,
    daily: DailyReturns,
    is_reported: bool,
    settings: EventSettings,
    accept_adjusted: bool,
) -> None:
    ledger, history = validator.ledger, daily.history
    if history.restated is not None:
        ledger.assign(price=_get_prices_before(validator, daily, is_reported, settings))
    if settings.scale == "price":
        ledger.drop(ledger.rows["price"].isna(), "no price on the day before the window")
        restore_prices(ledger, history, "date", accept_adjusted)
    if settings.scale == "forecast":
        ledger.drop(ledger.rows["estimate"] == 0, "forecast of zero, which cannot scale")
    elif "price" in ledger.rows:
        is_other = check_earnings_to_price(validator, settings)
        reason = "ratio of earnings to price that suggests another unit"
        report_suspects(validator, is_other, reason, settings.suspects != "keep")
    rows = ledger.rows
    scale = {"price": rows.get("price"), "forecast": rows["estimate"].abs(), "none": 1}
    difference = unexpected(rows["actual"], rows["estimate"])
    ledger.assign(surprise=difference / scale[settings.scale], sign=np.sign(difference).astype(int))
    screen_surprises(validator, history, is_reported, settings)


def _get_prices_before(
    validator: Validator, daily: DailyReturns, is_reported: bool, settings: EventSettings
) -> np.ndarray:
    """Return the last close before both the window and day 0, on the share basis of the actual."""
    rows, history = validator.rows, daily.history
    assert history.restated is not None
    positions = np.minimum(rows["first"], rows["day0"]).to_numpy() - 1
    prices = history.on(history.restated, rows["security"].to_numpy(), daily.market.days[positions])
    prices[positions < 0] = np.nan
    prices *= MONEY_UNITS.get(settings.price_unit, 1)
    if not is_reported:
        return prices
    if history.is_as_traded is None and (rows.get("actual_factor", pd.Series(1)) != 1).any():
        validator.add_problem(
            "The earnings record splits, but the prices do not show whether their close is "
            "adjusted for them.",
            "Set data.as_traded=false if it is, or data.as_traded=true if it is not.",
        )
    return prices * get_price_multipliers(rows, history)
