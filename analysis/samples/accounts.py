"""From annual accounts and prices to a panel of firm-years, after Starica's section 3."""

from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import find_missing_codes
from erclab.analysis.datasets.panel_splits import complete_split_factors
from erclab.analysis.datasets.panel_units import estimate_accounts_scale
from erclab.analysis.datasets.roles import ROLES
from erclab.analysis.datasets.validation import Validator, drop_missing_codes
from erclab.analysis.samples.adjusted_prices import restore_prices
from erclab.analysis.samples.attrition import BuiltSample, Ledger, finite, require_columns
from erclab.analysis.samples.links import find_securities
from erclab.analysis.samples.price_history import PriceHistory, price_history
from erclab.analysis.samples.timing import clock_times, day_numbers
from erclab.primitives.errors import InputError

_NUMBERS = ("year", "income", "equity", "shares", "assets", "sic", "current_sic", "split_factor")
_COLUMNS = (
    *("firm", "year", "price", "eps", "bvps", "shares", "sic", "assets", "split_factor"),
    *("period_end", "price_date", "unpriced"),
)
# A month's last close is at most this many days before its end.
_STALEST = 7
_UNKNOWN_BASIS = "a split may precede the price, which has no factor"


def build_panel(
    fundamentals: pd.DataFrame,
    prices: pd.DataFrame,
    *,
    links: pd.DataFrame | None = None,
    as_traded: bool | None = None,
    lag_months: int = 3,
    restated_shares: bool = False,
    accept_adjusted: bool = False,
    accounts_scale: float | None = None,
) -> BuiltSample:
    """Per-share earnings and book value, with the price at the start of the fourth month.

    Figures stay on each year's own share basis, so that no later split reaches a cross-section;
    divided by ``split_factor``, they compare across a firm's years. A row with no price stays as
    earnings history, with the reason in ``unpriced``.

    Parameters
    ----------
    fundamentals
        ``firm``, ``period_end``, and the totals ``income``, ``equity`` and ``shares`` in one unit.
        Optional: ``year``, ``assets``, ``sic``, ``current_sic`` (for years that lack ``sic``),
        ``split_factor`` (Compustat's AJEX) and ``excluded``.
    prices, links, as_traded, accept_adjusted
        As for `build_events`, but monthly prices will do. They may have ``shares``.
    lag_months
        The price is the last close of the month that is so many after the fiscal year's end.
    restated_shares
        Whether ``shares`` is restated for later splits already, as SimFin's is.
    accounts_scale
        The factor that puts ``income`` and ``equity`` per share in the unit of the price, such as
        100 for prices in pence. None means 1, and to refuse if that is implausible.

    Returns
    -------
    BuiltSample

    Raises
    ------
    InputError
        If the files do not match, or differ in their units or in their share basis.
    """
    if accounts_scale is not None and not 0 < accounts_scale < np.inf:
        raise InputError(f"panel.accounts_scale is {accounts_scale}. Give a positive factor.")
    ledger = _accounts(fundamentals)
    history = price_history(prices, as_traded=as_traded)
    if history.restated is None:
        raise InputError("The prices hold returns but no close, which the panel needs. Add one.")
    if restated_shares and history.is_as_traded and history.factor is None:
        raise InputError(
            "The shares are restated for splits, and the close is not. Add its factor."
        )
    ledger.notes += [f"Prices: {note}" for note in history.notes]
    find_securities(ledger, "period_end", history, links)
    if restated_shares:
        ledger.assign(split_factor=1.0)
        ledger.notes.append("The shares are restated for later splits, and so is the price.")
    _add_prices(
        ledger, replace(history, is_as_traded=False) if restated_shares else history, lag_months
    )
    restore_prices(ledger, history, "price_date", accept_adjusted)
    rows = ledger.rows
    if "current_sic" in rows:
        rows["sic"] = (
            rows["sic"].fillna(rows["current_sic"]) if "sic" in rows else rows["current_sic"]
        )
    divisor = rows["shares"] / (accounts_scale or 1)
    frame = rows.assign(eps=rows["income"] / divisor, bvps=rows["equity"] / divisor)
    if accounts_scale is None and (scale := estimate_accounts_scale(frame)) != 1:
        raise InputError(
            f"Earnings and book value per share are about {max(scale, 1 / scale):,.0f} times too "
            f"{'small' if scale > 1 else 'large'} for the prices, so prices, totals and "
            f"shares differ in unit. Set panel.accounts_scale={scale:g}, or give an exchange rate "
            "there. If the figures are right, set panel.accounts_scale=1."
        )
    frame = frame.filter(_COLUMNS).astype({"firm": "string", "unpriced": "string", "year": int})
    return BuiltSample(**ledger.finish(frame.sort_values(["firm", "year"])))


def _accounts(fundamentals: pd.DataFrame) -> Ledger:
    require_columns(
        fundamentals, "fundamentals", "firm", "period_end", "income", "equity", "shares"
    )
    ledger = Ledger(fundamentals)
    rows = ledger.rows = ledger.rows.filter(["firm", "period_end", *_NUMBERS])
    ends = clock_times(rows["period_end"]).dt.normalize()
    # A year of 52 or 53 weeks that ends early in a month belongs to the month before.
    month = (ends - pd.Timedelta(days=14)).dt.to_period("M")
    ledger.assign(**{name: finite(rows[name]) for name in _NUMBERS if name in rows})
    _remove_missing_codes(ledger)
    # Compustat's rule: a year that ends by May is the previous fiscal year.
    years = (month - 5).dt.year
    ledger.assign(period_end=ends, month=month, year=ledger.rows.get("year", years).fillna(years))
    for name, reason in (("firm", "no firm"), ("period_end", "no date"), ("income", "no earnings")):
        ledger.drop(ledger.rows[name].isna(), reason)
    drop_missing_codes(Validator(ledger, "The fundamentals"), "income")
    ledger.drop(~(ledger.rows["shares"] > 0), "no shares outstanding")
    latest = ledger.rows.groupby(["firm", "year"], observed=True)["period_end"].transform("max")
    ledger.drop(ledger.rows["period_end"] < latest, "earlier of two year ends in one fiscal year")
    ledger.drop_repeats(["firm", "year"], ["income", "equity", "shares"], "firm-year")
    if "split_factor" in rows:
        ledger.assign(split_factor=ledger.rows["split_factor"].where(lambda factor: factor > 0))
    return ledger


def _remove_missing_codes(ledger: Ledger) -> None:
    """Blank codes such as -999 in the columns that a firm-year can do without."""
    for column in ledger.rows.columns.intersection(["equity", "assets", "sic", "split_factor"]):
        if (is_code := find_missing_codes(ledger.rows[column], ROLES[column])).any():
            ledger.assign(**{column: ledger.rows[column].mask(is_code)})
            ledger.notes.append(f"{is_code.sum():,} code(s) in {column} were read as missing.")


def _add_prices(ledger: Ledger, history: PriceHistory, lag_months: int) -> None:
    assert history.restated is not None
    rows = ledger.rows
    securities = rows["security"].to_numpy()
    due = day_numbers((rows["month"] + lag_months).dt.end_time)
    found = history.latest_rows(securities, due)
    for _ in range(_STALEST):  # a row with no close does not hide the day before
        is_recent = history.follows(found) & (history.days(found - 1) >= due - _STALEST)
        found = found - (np.isnan(history.restated[found]) & is_recent)
    days = history.days(found)
    is_fresh = (securities >= 0) & (days <= due) & (days >= due - _STALEST)
    basis = _share_basis(ledger, history, found)
    price = np.where(is_fresh, history.restated[found] * basis, np.nan)
    if np.isnan(price).all():
        raise InputError(
            f"No firm-year has a close in the last {_STALEST} days of the month that is "
            f"{lag_months} after its end. Check that the files cover the same firms and dates."
        )
    ledger.assign(
        price=price,
        price_date=pd.Series(days.astype("datetime64[D]"), rows.index).mask(np.isnan(price)),
        unpriced=rows["lacks"].fillna("no close at the month's end").where(np.isnan(price)),
    )
    if "split_factor" in rows:
        if history.is_as_traded and history.factor is None:
            # The next year's factor shows that a split came, but not whether before the price.
            ordered = rows.sort_values("year").groupby("firm", observed=True)["split_factor"]
            is_unsure = (ordered.diff(-1).abs() > 0).reindex(rows.index) & (lag_months > 0)
            _withhold(ledger, is_unsure, _UNKNOWN_BASIS)
        return
    if history.hides_splits():
        raise InputError(
            "The prices seem adjusted for splits and the accounts are not, so a later split would "
            "make a firm's price too low. Add AJEX to the fundamentals, or give prices as traded. "
            "If the shares are restated too, or no firm split, set panel.restated_shares=true."
        )
    if history.factor is None:
        _withhold_before_inferred_splits(ledger, lag_months)
        return
    first, last = history.span(securities)
    is_covered = (securities >= 0) & (first <= due) & (day_numbers(rows["period_end"]) <= last)
    ledger.assign(split_factor=np.where(is_covered, basis, np.nan))


def _withhold_before_inferred_splits(ledger: Ledger, lag_months: int) -> None:
    accounts = ledger.rows.sort_values(["firm", "year"])
    accounts = accounts.assign(bvps=accounts["equity"] / accounts["shares"])
    columns = ["firm", "year", "shares", "bvps", "assets", "split_factor"]
    _, is_split = complete_split_factors(accounts.reindex(columns=columns))
    is_before = is_split.groupby(accounts["firm"], observed=True).shift(-1, fill_value=False)
    _withhold(ledger, is_before.reindex(ledger.rows.index) & (lag_months > 0), _UNKNOWN_BASIS)
    ledger.warnings.append(
        f"No file records splits, so they are inferred from the shares ({is_split.sum():,} found). "
        "For exact ones, add AJEX to the fundamentals, or CFACSHR to the prices."
    )


def _withhold(ledger: Ledger, is_chosen: pd.Series, reason: str) -> None:
    rows, is_lost = ledger.rows, is_chosen & ledger.rows["price"].notna()
    ledger.assign(
        price=rows["price"].mask(is_lost),
        price_date=rows["price_date"].mask(is_lost),
        unpriced=rows["unpriced"].mask(is_lost, reason),
    )


def _share_basis(ledger: Ledger, history: PriceHistory, found: np.ndarray) -> np.ndarray:
    """What turns a restated price into one for a share of the accounts.

    Accounts that are issued after a split may count the new shares, though their year ended before
    it. The firm's other years, or else the exchange's count of shares, show which they count.
    """
    rows = ledger.rows
    if "split_factor" in rows and history.needs_factors(rows["split_factor"]):
        return rows["split_factor"].to_numpy()
    securities = rows["security"].to_numpy()
    old = history.factor_on(securities, day_numbers(rows["period_end"]))
    new = history.factor_on(securities, history.days(found))
    is_split = (old != new) & (securities >= 0)
    implied = pd.Series(np.nan, rows.index)
    if "split_factor" in rows:
        # The two vendors' factors differ only by the splits after the end of the prices.
        offset = (rows["split_factor"] / old).mask(is_split).groupby(securities).transform("median")
        implied = rows["split_factor"] / offset
    if history.shares is not None:
        implied = implied.fillna(new * history.shares[found] / rows["shares"].where(is_split))
    is_new = is_split & (implied > 0) & ((implied > np.sqrt(old * new)) == (new > old))
    if splits := (is_split & ~is_new).sum():
        ledger.notes.append(f"{splits:,} price(s) were restated for a split since the year's end.")
    return np.where(is_new, new, old)
