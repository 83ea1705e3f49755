"""Checks on a column of surprises: scaled by price, standardised, unscaled or ranks."""

import re

import numpy as np

from erclab.analysis.datasets.detection import compute_typical_size
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.mixed_units import check_single_unit
from erclab.analysis.datasets.return_checks import find_unit_in_name
from erclab.analysis.datasets.roles import ROLES
from erclab.analysis.datasets.validation import Validator, convert_unit, drop_missing_codes

_RANK_NAMES = {3: "tercile", 4: "quartile", 5: "quintile", 10: "decile", 100: "percentile"}
_STANDARDISED_NAME = r"(?i)sue|standardi[sz]ed|score|(^|[\W_])(z|std)($|[\W_])"
_SIMPLE_FRACTIONS = (0.1, 0.2, 0.25, 0.5, 1, 2)
_MAX_LEVEL_COUNT = 21
_ROUNDING_ERROR = 1e-12  # what is left of actual - estimate when they are equal
# One firm's surprises can be a hundred times another's, so a range must hold several firms.
_MIN_RANGE_ROWS, _MIN_RANGE_FRACTION = 40, 0.03
# Of the sizes of price-scaled surprises: the 95th percentile is at least this times the median, and
# the 85th is at most this times the 15th.
_HEAVY_TAIL_RATIO, _MAX_SPREAD_RATIO = 9, 80


def check_surprises(validator: Validator, checks: EventChecks) -> str:
    """Validate the column ``surprise``, and convert percent or basis points to a decimal.

    Parameters
    ----------
    validator
        The table, with no missing or infinite ``surprise``.
    checks
        The user's answers to any doubts.

    Returns
    -------
    str
        What a difference of 1 in the validated column is: "decimal" for a surprise of the usual
        size; a result of `find_rank_unit`; or "other" for the column's own unit.
    """
    if not check_surprise_values(validator, checks) or validator.rows.empty:
        return "other"
    values, name = validator.rows["surprise"].to_numpy(), validator.describe_column("surprise")
    if checks.surprise_unit not in (None, "other"):
        convert_unit(validator, "surprise", "data.surprise_unit", checks.surprise_unit)
        return "decimal"
    if rank_unit := find_rank_unit(values):
        validator.add_note(
            f"The {name} has ranks from {values.min():g} to {values.max():g}, so the ERC is a "
            f"return per {rank_unit}."
        )
        return rank_unit
    typical_size = compute_typical_size(values)
    is_small = not typical_size > ROLES["surprise"].typical_range[1]
    if checks.surprise_unit is None:
        if is_small and not _is_in_cents(values):
            return "decimal"
        source_name = validator.columns.get("surprise", "")
        if not is_small and (named_unit := find_unit_in_name(source_name)):
            convert_unit(validator, "surprise", "its name", named_unit)
            return "decimal"
        if not (is_small or re.search(_STANDARDISED_NAME, source_name) or _has_own_scale(values)):
            validator.add_problem(
                f"The median absolute value of {name} is {typical_size:.3g}, which is too large "
                "for a fraction of the share price.",
                "Set data.surprise_unit=percent or data.surprise_unit=basis_points to convert it "
                "or, if it is standardised or unscaled, data.surprise_unit=other.",
            )
    validator.add_note(
        f"The {name} was used in its own unit, in which the median absolute surprise is "
        f"{typical_size:.3g}. The ERC is a return per 1 of that unit."
    )
    return "other"


def check_surprise_values(validator: Validator, checks: EventChecks) -> bool:
    """Drop the missing-value codes in ``surprise``, and return whether it has a single unit."""
    drop_missing_codes(validator, "surprise")
    min_row_count = max(_MIN_RANGE_ROWS, int(_MIN_RANGE_FRACTION * len(validator.rows)))
    return check_single_unit(
        validator, "surprise", checks.mixed_units, min_row_count, _describe_mixture
    )


def find_rank_unit(values: np.ndarray) -> str | None:
    """Recognise ranks: a few evenly spaced levels, or many that are about equally frequent.

    Parameters
    ----------
    values
        Finite surprises.

    Returns
    -------
    str or None
        "tercile", "quartile", "quintile", "decile", "percentile" or "rank" if ranks are 1 apart;
        "full range of ranks" if they are scaled to a range of about 1; otherwise None.
    """
    distinct = np.unique(values)
    span = distinct[-1] - distinct[0]
    if len(distinct) < 3:
        return None
    # The largest gap between the empirical and the uniform distribution function, at mid-ranks.
    ordered = np.sort(values)
    cumulative = (ordered.searchsorted(distinct) + ordered.searchsorted(distinct, "right")) / 2
    step = span / (len(distinct) - 1)
    uniform = (distinct - distinct[0] + step / 2) / (span + step)
    is_uniform = np.abs(cumulative / len(values) - uniform).max() < 0.1 + 0.5 / np.sqrt(len(values))
    # A subsample of a ranked population is not uniform.
    is_evenly_spaced = len(distinct) <= _MAX_LEVEL_COUNT and np.allclose(
        np.diff(distinct), step, 0.1
    )
    if not (is_uniform or is_evenly_spaced):
        return None
    if (distinct * 2 == (distinct * 2).round()).all() and span >= 2 and distinct[0] >= -span / 2:
        return _RANK_NAMES.get(int(span) + 1, "rank") if distinct[0] in (0, 1) else "rank"
    is_scaled = 0.75 <= span <= 1.001 and (-0.501 <= distinct[0] <= -0.37 or distinct[0] >= 0)
    return "full range of ranks" if is_scaled else None


def _is_in_cents(values: np.ndarray) -> bool:
    """Test for differences of per-share amounts, which are mostly multiples of half a cent."""
    steps = values[np.abs(values) > _ROUNDING_ERROR] * 200
    return bool(len(steps) and np.mean(np.abs(steps - steps.round()) < 1e-3) > 0.5)


def _has_own_scale(values: np.ndarray) -> bool:
    """Test for a usual scale other than price. Percent of price has none of these signs."""
    sizes = np.abs(values[np.abs(values) > _ROUNDING_ERROR])
    median, tail = np.quantile(sizes, [0.5, 0.95])
    if len(np.unique(values)) <= 3:  # the sign of the news
        return True
    if _is_in_cents(values) and median < 1:
        return True
    # A difference of cents over a forecast or a dispersion in cents is often a simple fraction.
    is_fraction = np.isin(sizes.round(6), _SIMPLE_FRACTIONS)
    if is_fraction.sum() >= max(0.02 * len(sizes), 2) and not _is_in_cents(values):
        return True
    is_standardised = 0.4 < median < 3
    return bool(tail < _HEAVY_TAIL_RATIO * median and (is_standardised or median < 0.1))


def _describe_mixture(values: np.ndarray) -> str | None:
    sizes = np.abs(values[np.abs(values) > _ROUNDING_ERROR])
    if len(sizes) < 2 * _MIN_RANGE_ROWS:
        return None
    low, median, high = np.quantile(sizes, [0.15, 0.5, 0.85])
    if np.log(high / low) > np.log(_MAX_SPREAD_RATIO) + 12 / np.sqrt(len(sizes)):
        return f"15% of its absolute values are below {low:.2g}, and 15% are above {high:.2g}"
    expected_count = 0.025 * len(sizes)
    if (large_count := (sizes > 100 * median).sum()) > expected_count + 5 * np.sqrt(expected_count):
        return f"{large_count:,} values are over 100 times its median absolute value, {median:.2g}"
    return None
