"""Validation of new rows for a saved formula: its inputs, and the outcomes that score it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import compute_typical_size
from erclab.analysis.datasets.event_duplicates import check_duplicate_events
from erclab.analysis.datasets.event_table import MIN_ROWS, drop_unusable_rows
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.datasets.return_checks import check_returns
from erclab.analysis.datasets.roles import ROLES
from erclab.analysis.datasets.surprise_checks import check_surprise_values
from erclab.analysis.datasets.validation import Validator, convert_unit

# Winsorising limits clip a few percent of a similar sample. Percent is 100 times a decimal.
_MAX_CLIPPED_FRACTION, _MIN_SPREAD_RATIO = 0.3, 1 / 25
_MIN_SMALL_SAMPLE_ROWS = 3
_MAX_SINGLE_FIRM_ROWS = 300
_MAX_PREDICTION_RATIO = 10


def check_inputs(
    validator: Validator,
    limits: Mapping[str, tuple[float, float]],
    checks: EventChecks,
    override_option: str | None,
) -> None:
    """Drop the rows with unusable inputs, and check the others against the formula's limits.

    Parameters
    ----------
    validator
        A table of the formula's inputs alone.
    limits
        The winsorising limits of the formula's own sample, for any input.
    checks
        The user's answers to any doubts about ``surprise``.
    override_option
        The setting that accepts inputs far from ``limits``, for messages. None if it is set.
    """
    drop_unusable_rows(validator, dict.fromkeys(validator.rows.columns, ROLES["variable"]))
    if "surprise" in validator.rows:
        if not check_surprise_values(validator, checks):
            return
        if checks.surprise_unit not in (None, "other"):
            convert_unit(validator, "surprise", "data.surprise_unit", checks.surprise_unit)
    for name, bounds in limits.items() if override_option else ():
        values = validator.rows[name]
        if mismatch := _describe_mismatch(values, bounds):
            fix = _suggest_conversion(values, bounds) if not checks.surprise_unit else None
            validator.add_problem(
                f"The {validator.describe_column(name)} is not in the same units as the formula's "
                f"own sample, which ran from {bounds[0]:.3g} to {bounds[1]:.3g}: {mismatch}.",
                f"{fix or 'Convert it'} or, if the values are right, set {override_option}.",
            )


def check_outcomes(
    validator: Validator, target: str, predicted: pd.Series, checks: EventChecks
) -> None:
    """Drop the rows that cannot score a formula, and convert returns to decimals.

    Parameters
    ----------
    validator
        The rows that have a prediction and an outcome.
    target
        The outcome's column.
    predicted
        The predictions for those rows.
    checks
        The user's answers to any doubts about ``car``.
    """
    drop_unusable_rows(validator, {target: ROLES["variable"]})
    if target != "car":
        return
    check_returns(validator, checks)
    if "surprise" in validator.rows:
        check_duplicate_events(validator, checks.duplicate_events)
    ratio = compute_typical_size(predicted) / compute_typical_size(validator.rows["car"])
    if ratio > _MAX_PREDICTION_RATIO and not checks.car_unit and not validator.problems:
        validator.add_problem(
            f"The formula's predictions are about {ratio:,.0f} times the size of the decimal "
            f"returns in {validator.describe_column('car')}, so it was fitted in another unit.",
            "Set data.car_unit=decimal to compare them with the column as it is, or "
            "data.columns.car=null to predict only.",
        )


def _describe_mismatch(values: pd.Series, limits: tuple[float, float]) -> str | None:
    """Return a clause on how ``values`` differ in scale from a sample with these ``limits``."""
    low, high = limits
    steps = np.diff(np.sort(values))
    if len(values) < _MIN_SMALL_SAMPLE_ROWS or np.allclose(steps, steps[0], 1e-6, 0):
        return None  # chosen points or a grid, which are no sample
    clipped_fraction = 1 - values.between(low, high).mean()
    if len(values) < MIN_ROWS:
        is_wide = clipped_fraction > 0.6 and values.abs().median() > 2 * max(-low, high)
    else:
        is_wide = clipped_fraction > _MAX_CLIPPED_FRACTION
    if is_wide:
        return f"{clipped_fraction:.0%} of its values would be clipped"
    first, last = values.quantile([0.01, 0.99])
    # One large firm's price-scaled surprises can be that narrow.
    min_row_count = _MAX_SINGLE_FIRM_ROWS if high - low < 1 else MIN_ROWS
    if len(values) >= min_row_count and max(-first, last) < _MIN_SPREAD_RATIO * max(-low, high):
        return f"98% of its values lie between {first:.3g} and {last:.3g}"
    return None


def _suggest_conversion(values: pd.Series, limits: tuple[float, float]) -> str | None:
    """Return the setting of ``data.surprise_unit`` that brings surprises within ``limits``."""
    for unit, multiplier in ROLES["surprise"].units.items() if values.name == "surprise" else ():
        if _describe_mismatch(values * multiplier, limits) is None:
            return f"Set data.surprise_unit={unit}"
    return None
