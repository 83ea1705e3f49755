"""The check that all rows of a column of events share one unit."""

from collections.abc import Callable

import numpy as np

from erclab.analysis.datasets.validation import Validator, find_unit_change

_MAX_CONVERSIONS = 4
_MAX_FACTOR_ERROR = 3  # how far an estimated factor may be from the power of 100 that it stands for
_EDIT_FIX = "Give every row the same unit or, if the values are right, set data.mixed_units=keep."
_CONVERT_FIX = (
    "Set data.mixed_units=convert to divide the larger values by {divisor:,} or, if the values are "
    "right, data.mixed_units=keep."
)


def check_single_unit(
    validator: Validator,
    column: str,
    policy: str | None,
    min_row_count: int,
    describe_mixture: Callable[[np.ndarray], str | None],
) -> bool:
    """Record a problem if a column has several units, or convert a range of rows if asked to.

    Parameters
    ----------
    validator, column
        The table and its column, without missing-value codes.
    policy
        The value of ``data.mixed_units``.
    min_row_count
        The fewest rows of a range in another unit.
    describe_mixture
        A test for units that are interleaved, which no range shows. It takes the non-zero values,
        and returns a clause with its evidence, or None.

    Returns
    -------
    bool
        Whether the column can be used.
    """
    if policy == "keep":
        return True
    for conversion_count in range(_MAX_CONVERSIONS + 1):
        unit_change = find_unit_change(validator, column, ("date", None), min_row_count)
        if unit_change is None:
            break
        change, description = unit_change
        factor = max(change.ratio, 1 / change.ratio)
        divisor = 100 ** round(np.log(factor) / np.log(100))
        is_convertible = abs(np.log(factor / divisor)) < np.log(_MAX_FACTOR_ERROR)
        if not is_convertible or conversion_count == _MAX_CONVERSIONS:
            validator.add_problem(description, _EDIT_FIX)
            return False
        if policy != "convert":
            validator.add_problem(description, _CONVERT_FIX.format(divisor=divisor))
            return False
        is_inside = np.isin(np.arange(len(validator.rows)), change.indices)
        divisors = np.where(is_inside == (change.ratio > 1), divisor, 1)
        validator.ledger.assign(**{column: validator.rows[column] / divisors})
        validator.add_note(f"{description} The larger values were divided by {divisor:,}.")
    values = validator.rows[column].to_numpy()
    if values.any() and (evidence := describe_mixture(values[values != 0])):
        validator.add_problem(
            f"The {validator.describe_column(column)} seems to mix units: {evidence}.", _EDIT_FIX
        )
        return False
    return True
