"""Checks on a column of abnormal returns: its codes, its unit and its impossible values."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from erclab.analysis.datasets.detection import (
    compute_typical_size,
    find_missing_codes,
    list_plausible_units,
)
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.mixed_units import check_single_unit
from erclab.analysis.datasets.roles import ROLES
from erclab.analysis.datasets.validation import Validator, convert_unit, drop_missing_codes
from erclab.primitives.errors import InputError

# A return is impossible beyond both a fixed limit and a multiple of the median absolute return,
# which grows with the window. A log return of -2.5 is a fall of 92%.
_MAX_GAIN, _MAX_GAIN_MULTIPLE = 4.0, 80
_MAX_LOSS, _MAX_LOSS_MULTIPLE = 2.5, 30
_RESCALED_CODES = (-0.66, -0.77, -0.88, -0.99, -0.999, -0.9999, -1.0, 0.99, 0.999, 0.9999)
_MAX_ZERO_FRACTION = 0.02
_MIN_RANGE_ROWS = 10
_UNIT_NAMES = {
    "percent": r"(?i)%|pct|percent",
    "basis_points": r"(?i)(^|[\W_])(bps?|basis.?points?)($|[\W_])",
}


def check_returns(validator: Validator, checks: EventChecks) -> str | None:
    """Validate the column ``car``, and convert it to net decimal returns.

    Parameters
    ----------
    validator
        The table, with no missing or infinite ``car``.
    checks
        The user's answers to any doubts.

    Returns
    -------
    str or None
        The column's original unit, or None if a problem leaves it unknown.
    """
    drop_missing_codes(validator, "car")
    _check_zeros(validator, checks.zero_returns)
    if validator.rows.empty:
        return None
    if not check_single_unit(
        validator, "car", checks.mixed_units, _MIN_RANGE_ROWS, _describe_mixture
    ):
        return None
    if (unit := _convert_returns(validator, checks.car_unit)) is None:
        return None
    _drop_rescaled_codes(validator)
    _drop_extreme_returns(validator, checks.max_return)
    return unit


def require_no_missing_codes(values: ArrayLike, name: str, role: str = "car") -> None:
    """Refuse an array that holds numeric missing-value codes, such as -99.

    Parameters
    ----------
    values
        The numbers. NaN is ignored.
    name
        The argument's name, for the message.
    role
        A key of `ROLES`, such as "car", "surprise" or "variable".

    Raises
    ------
    InputError
        If a value is a code that the other values do not explain.
    """
    numbers = np.asarray(values, float).ravel()
    if len(indices := np.flatnonzero(find_missing_codes(numbers, ROLES[role]))):
        codes = " and ".join(f"{code:g}" for code in np.unique(numbers[indices]))
        raise InputError(
            f"{name} has the missing-value code {codes} in {len(indices):,} row(s), first at index "
            f"{indices[0]}. Remove those rows, or load the table with read_events, which does."
        )


def find_unit_in_name(name: str) -> str | None:
    """Return the unit that a column name such as "car_pct" states, if any."""
    return next((unit for unit, pattern in _UNIT_NAMES.items() if re.search(pattern, name)), None)


def _check_zeros(validator: Validator, policy: str | None) -> None:
    """Handle returns of exactly 0, which are often missing values that were filled in."""
    rows = validator.rows
    is_zero = rows["car"] == 0
    if policy == "drop":
        validator.drop_rows(is_zero, "car is exactly 0")
    if policy is not None or is_zero.all():
        return
    # A noise-free response is 0 wherever the surprise is, and rounding makes any value frequent.
    zero_count = (is_zero & (rows.get("surprise", 1) != 0)).sum()
    if zero_count <= max(_MAX_ZERO_FRACTION * len(rows), 5):
        return
    if zero_count > 4 * rows["car"][~is_zero].value_counts().max():
        validator.add_problem(
            f"The {validator.describe_column('car')} is exactly 0 in {is_zero.sum():,} of "
            f"{len(rows):,} rows, which suggests that missing returns were filled with 0.",
            "Set data.zero_returns=drop or, if they are real returns, data.zero_returns=keep.",
        )


def _describe_mixture(values: np.ndarray) -> str | None:
    sizes, typical_size = np.abs(values), compute_typical_size(values)
    limit = max(1.0, 25 * typical_size)
    large_count = (sizes > limit).sum()
    # Takeovers give large gains, but only another unit gives large losses too.
    if large_count > max(0.005 * len(values), 2) and (values < -limit).sum() > large_count / 7:
        return (
            f"its median absolute value is {typical_size:.3g}, but {large_count:,} values are "
            f"beyond ±{limit:.3g}"
        )
    # The density of returns is flat near 0, so a third of a small interval has a third of its rows.
    for width in (typical_size / 10, typical_size / 3) if typical_size > 0.4 else ():
        small_count, near_count = (sizes < width / 3).sum(), (sizes < width).sum()
        if small_count > near_count / 2 + 2 * np.sqrt(near_count):
            return (
                f"its median absolute value is {typical_size:.3g}, but {small_count:,} values are "
                f"within ±{width / 3:.2g}"
            )
    return None


def _convert_returns(validator: Validator, stated_unit: str | None) -> str | None:
    returns, name = validator.rows["car"], validator.describe_column("car")
    is_one_sided = (returns > 0).mean() > 0.99
    for base in (1, 100) if is_one_sided else ():
        if 0.8 < returns.median() / base < 1.25 and returns.quantile(0.1) > base / 2:
            validator.ledger.assign(car=returns / base - 1)
            validator.unit_factors["car"] = 1 / base
            validator.add_note(f"The {name} has gross returns around {base}, which were made net.")
            return "decimal" if base == 1 else "percent"
    units = list_plausible_units(returns, ROLES["car"])
    if stated_unit is None and units != ["decimal"]:
        if "decimal" in units and (is_one_sided or _is_long_window(returns)):
            return "decimal"
        if is_one_sided:
            validator.add_problem(
                f"The {name} is almost never negative and has a median of {returns.median():.3g}, "
                "so it does not look like returns.",
                "Name the returns with data.columns.car=NAME, or use these values as they are with "
                "data.car_unit=decimal.",
            )
            return None
        if (named_unit := find_unit_in_name(validator.columns.get("car", ""))) in units:
            return convert_unit(validator, "car", "its name", named_unit)
    return convert_unit(validator, "car", "data.car_unit", stated_unit)


def _is_long_window(returns: pd.Series) -> bool:
    """Test for the skew of compounded returns, whose losses are bounded and whose gains are not."""
    low, high = returns.quantile([0.025, 0.975])
    return bool(len(returns) >= 100 and low > -2 and high > -1.5 * low)


def _drop_rescaled_codes(validator: Validator) -> None:
    """Drop codes such as -0.99, which is -99 after a conversion from percent."""
    for code in _RESCALED_CODES:
        distances = (validator.rows["car"] / code - 1).abs()
        is_code = distances < 1e-6
        if is_code.sum() >= max(3, (distances < 0.25).sum() / 2):
            validator.drop_rows(is_code, f"missing-value code {code:g} in car")


def _drop_extreme_returns(validator: Validator, max_return: float | None) -> None:
    returns = validator.rows["car"]
    typical_size = np.nan_to_num(compute_typical_size(returns))
    high = max_return or max(_MAX_GAIN, _MAX_GAIN_MULTIPLE * typical_size)
    low = -(max_return or max(_MAX_LOSS, _MAX_LOSS_MULTIPLE * typical_size))
    if (is_extreme := ~returns.between(low, high)).any():
        validator.add_note(
            f"{is_extreme.sum():,} return(s) outside {low:.0%} to {high:+.0%} were dropped as "
            "impossible; data.max_return sets that limit."
        )
        validator.drop_rows(is_extreme, "impossible car")
