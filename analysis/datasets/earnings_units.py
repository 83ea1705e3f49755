"""Checks of the values, currency and unit of earnings per share against the prices."""

import re

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import compute_typical_size, find_missing_codes
from erclab.analysis.datasets.roles import MISSING_CODES, RATIOS, Role
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.event_settings import MONEY_UNITS, EventSettings

# The codes of currencies' hundredths. "GBp" and "ZAc" are told from the main unit by their case.
_MINOR_CURRENCIES = {
    "GBp": "GBP",
    "GBX": "GBP",
    "BPN": "GBP",
    "ZAc": "ZAR",
    "ZAC": "ZAR",
    "ILA": "ILS",
}
_CODE = re.compile(r"(?i)(?!nan)[a-z]{3}")
_CODE_ROLE = Role("number", (), missing_codes=MISSING_CODES)
_MIN_ZERO_COUNT, _MIN_COUNTERPART = 3, 0.1
# A change of unit multiplies by 100, and firms' ratios of earnings to price vary severalfold.
_MIN_UNIT_FACTOR = 25
_MAX_PROFIT_YIELD, _MIN_YIELD = 0.25, 4e-4
_MAX_OTHER_UNIT_FRACTION, _MIN_OTHER_UNIT_COUNT = 0.1, 10
_NARROW_RATIO_RANGE, _MAX_RATIO_SPREAD = (0.6, 1.6), 1.3
_MIN_RATIO_ROWS, _MIN_NARROW_ROWS = 8, 100


def drop_missing_earnings(validator: Validator) -> None:
    """Drop the actuals and blank the estimates that are codes, such as -99, or zero for unknown."""
    for column, other in (("estimate", "actual"), ("actual", "estimate")):
        rows = validator.rows
        if column not in rows:
            continue
        is_code = _find_earnings_codes(rows[column], rows["firm"])
        if other in rows:
            is_code |= _find_zero_codes(rows[column], rows[other])
        if column == "actual":
            validator.drop_rows(is_code, "missing-value code in actual")
        elif is_code.any():
            validator.ledger.assign(estimate=rows["estimate"].mask(is_code), is_code=is_code)


def _find_earnings_codes(values: pd.Series, firms: pd.Series) -> np.ndarray:
    """Find the codes that are far outside the column's values, or outside their firm's."""
    is_candidate = np.isin(values.to_numpy(np.float32), np.array(MISSING_CODES, np.float32))
    if not is_candidate.any():
        return is_candidate
    sizes = values.abs().mask(is_candidate).groupby(firms, observed=True).transform("max")
    is_large = (values.abs() > 10).to_numpy()  # a loss of 9.00 a share is possible
    is_isolated = is_candidate & (values.abs() > np.where(is_large, 3, 8) * sizes).to_numpy()
    return is_isolated | (
        find_missing_codes(values, _CODE_ROLE) & is_large & sizes.isna().to_numpy()
    )


def _find_zero_codes(values: pd.Series, counterparts: pd.Series) -> np.ndarray:
    """Find zeros that stand for a missing value: far more of them than of the adjacent cents."""
    is_far = counterparts.abs() >= _MIN_COUNTERPART
    is_zero = (values == 0) & is_far
    adjacent_count = (values.abs().between(0.005, 0.055) & is_far).sum()
    is_frequent = is_zero.sum() >= max(_MIN_ZERO_COUNT, adjacent_count)
    return is_zero.to_numpy() & bool(is_frequent)


def reconcile_currencies(
    validator: Validator, price_currencies: pd.Series, settings: EventSettings
) -> None:
    """Drop the earnings that are not in the currency of their price, and convert pence.

    Parameters
    ----------
    validator
        The earnings. They may have ``currency``, ``actual_currency`` and ``estimate_currency``.
    price_currencies
        The currency code of each row's price, where the prices state it.
    settings
        Its ``currency`` applies to the other rows. Without it, they are taken to be in US dollars
        if any earnings are, and otherwise in the earnings' most frequent currency.
    """
    rows = validator.rows
    stated = rows.filter(["currency", "actual_currency", "estimate_currency"]).astype("string")
    if stated.columns.empty:
        return
    stated = stated.apply(_mask_non_codes)
    codes = {
        column: stated.filter([f"{column}_currency", *stated.columns]).bfill(axis=1).iloc[:, 0]
        for column in ("actual", "estimate")
        if column in rows
    }
    currencies, scales = {}, {}
    for column, values in codes.items():
        currencies[column], scales[column] = _split_currency_codes(values)
    is_foreign = currencies["actual"].ne(currencies.get("estimate", currencies["actual"]))
    price_currency, price_scale = _split_currency_codes(
        _mask_non_codes(price_currencies).fillna(settings.currency or pd.NA)
    )
    if settings.currency == "local":
        price_currency = price_currency.mask(price_currency == "LOCAL")
    elif price_currency.isna().any() and (counts := currencies["actual"].value_counts()).size > 1:
        assumed = "USD" if "USD" in counts else counts.index[0]
        price_currency = price_currency.fillna(assumed)
        validator.add_note(
            f"The prices state no currency, and were taken to be in {assumed}. Set events.currency "
            "to another code, or to local if each price is in the currency of its earnings."
        )
    # Without a currency for the price, the ratio of earnings to price checks the unit instead.
    target_scale = price_scale.where(price_currency.notna(), scales["actual"])
    converted = {column: rows[column] * scales[column] / target_scale for column in codes}
    if converted_count := (scales["actual"] != target_scale).sum():
        validator.add_note(f"{converted_count:,} row(s) were converted to the unit of their price.")
    validator.ledger.assign(**converted)
    is_mismatch = currencies["actual"].ne(price_currency).fillna(False) & (
        settings.scale != "forecast"
    )
    is_foreign = is_foreign.fillna(False)
    validator.drop_rows(is_foreign, "forecast in another currency than the actual")
    validator.drop_rows(is_mismatch[~is_foreign], "earnings in another currency than the price")


def _mask_non_codes(labels: pd.Series) -> pd.Series:
    """Return ``labels`` with those missing that are not three letters, such as R's NA."""
    return labels.where(labels.isin([c for c in labels.dropna().unique() if _CODE.fullmatch(c)]))


def _split_currency_codes(codes: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each code's currency, and 0.01 for a code of hundredths or else 1."""
    codes = codes.astype("string")
    main = codes.map(_MINOR_CURRENCIES).astype("string")
    return main.fillna(codes.str.upper()), pd.Series(np.where(main.isna(), 1, 0.01), codes.index)


def convert_earnings_unit(validator: Validator, settings: EventSettings) -> None:
    """Convert the earnings to whole currency units, if ``settings.earnings_unit`` states theirs."""
    if (multiplier := MONEY_UNITS.get(settings.earnings_unit, 1)) != 1:
        figures = validator.rows.filter(["actual", "estimate"])
        validator.ledger.assign(**figures / (1 / multiplier))
        validator.add_note(
            f"The earnings are in {settings.earnings_unit}, and were divided by 100."
        )


def check_actual_to_estimate(validator: Validator) -> None:
    """Record a problem if the actuals and the forecasts have different units or periods."""
    rows = validator.rows
    ratios = (rows["actual"] / rows["estimate"]).replace([0, np.inf, -np.inf], np.nan).dropna()
    if (
        len(ratios) < _MIN_RATIO_ROWS
        and ratios.abs().between(1 / _MIN_UNIT_FACTOR, _MIN_UNIT_FACTOR).any()
    ):
        return
    size, (lower, upper) = compute_typical_size(ratios), ratios.abs().quantile([0.25, 0.75])
    # A few firms near break-even can beat their forecasts severalfold, but not by a steady ratio.
    is_precise = len(ratios) >= _MIN_NARROW_ROWS or upper < _MAX_RATIO_SPREAD * lower
    low, high = _NARROW_RATIO_RANGE if is_precise else RATIOS["actual_to_estimate"].typical_range
    if size < low or size > high:
        validator.add_problem(
            f"The median ratio of {validator.describe_column('actual')} to "
            f"{validator.describe_column('estimate')} is {size:.3g}, so they differ in unit or in "
            "period, or one of them is not earnings per share.",
            "Name the right columns with data.columns.actual=NAME and data.columns.estimate=NAME, "
            "or set events.expectation=random_walk. events.suspects=keep accepts them.",
        )


def check_earnings_to_price(validator: Validator, settings: EventSettings) -> np.ndarray:
    """Record a problem if the earnings and the prices have different units, throughout or in part.

    Parameters
    ----------
    validator
        The events, with ``actual``, ``estimate`` and ``price``.
    settings
        If it states a unit, the median ratio is not checked.

    Returns
    -------
    numpy.ndarray
        A boolean mask of the few rows that are in another unit than the rest.
    """
    rows, (low, high) = validator.rows, RATIOS["actual_to_price"].typical_range
    yields = rows[["actual", "estimate"]].div(rows["price"], axis=0)
    larger, smaller = yields.abs().max(axis=1), yields.abs().min(axis=1)
    size, is_plausible = compute_typical_size(larger), larger.between(low, high)
    is_stated = (settings.earnings_unit, settings.price_unit) != ("auto", "auto")
    if (size < low or size > high) and is_plausible.mean() < 0.25:
        if not is_stated:
            option, unit = ("earnings", "cents") if size > high else ("price", "pence")
            validator.add_problem(
                f"The median ratio of {validator.describe_column('actual')} to the price is "
                f"{size:.3g}, outside the plausible range of {low:g} to {high:g}, so their units "
                "or currencies probably differ.",
                f"Set events.{option}_unit={unit} if that is the cause, or "
                f"events.{option}_unit=dollars if both are in whole units of one currency.",
            )
        return np.zeros(len(rows), bool)
    # Large losses against the price are real, so only profits show a unit, and then their firm's.
    usual = compute_typical_size(larger[is_plausible])
    max_yield = max(_MAX_PROFIT_YIELD, _MIN_UNIT_FACTOR * usual)
    is_large = yields.min(axis=1) > max_yield
    is_large |= (smaller > max_yield) & (is_large.groupby(rows["firm"]).transform("mean") > 0.25)
    # Quarters near break-even are real, so both figures must be sizeable and of one sign.
    is_small = (larger < min(_MIN_YIELD, usual / _MIN_UNIT_FACTOR)) & (yields.prod(axis=1) > 0)
    is_small &= smaller * rows["price"] >= _MIN_COUNTERPART
    is_small |= (larger < usual / 10) & (is_small.groupby(rows["firm"]).transform("mean") > 0.5)
    is_other = (is_large | is_small).to_numpy()
    other_count = is_other.sum()
    is_frequent = other_count >= max(_MIN_OTHER_UNIT_COUNT, _MAX_OTHER_UNIT_FRACTION * len(rows))
    if is_frequent and settings.suspects == "auto":
        first = rows[is_other].iloc[0]
        validator.add_problem(
            f"The unit of the earnings or of the prices changes: in {other_count:,} of "
            f"{len(rows):,} events their ratio is over {_MIN_UNIT_FACTOR} times off, as for "
            f"{first['firm']} on {first['date']:%Y-%m-%d}.",
            "Convert them to one unit, or set events.suspects=drop to drop those events.",
        )
    return is_other
