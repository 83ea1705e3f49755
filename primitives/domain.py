"""Evaluate a formula on new rows, and refuse rows on which it is undefined."""

from typing import Any

import numpy as np

from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula, Input
from erclab.primitives.kernels.jit import Floats


def evaluate_within_domain(
    formula: Formula,
    data: Any,
    advice: str = "Drop those rows, or clip the inputs to the range that it was fitted on.",
) -> Floats:
    """Return a formula's value on each row, unless a row lies outside its domain.

    Parameters
    ----------
    formula
        A formula whose parameters have values. Its limits are applied first.
    data
        A DataFrame, or a mapping of columns.
    advice
        The last sentence of the error message.

    Returns
    -------
    ndarray
        One value per row. It is finite, except where an input of the formula is missing.

    Raises
    ------
    InputError
        If the value is NaN or infinite on a row with no missing input, as for ``log(0)``, a pole
        or an overflow.
    """
    columns = formula.columns_of(data)
    values = formula.run(columns)[0]
    if np.isfinite(values).all():
        return values
    used = {
        name: columns[i] for i, name in enumerate(formula.inputs) if Input(name) in formula.nodes
    }
    is_undefined = ~np.isfinite(values) & ~np.isnan(list(used.values())).any(axis=0)
    if not is_undefined.any():
        return values
    index = is_undefined.argmax()
    inputs = "".join(f", {name} = {column[index]:g}" for name, column in used.items())
    raise InputError(
        f"The formula {str(formula)[:200]} is undefined or infinite on {is_undefined.sum():,} of "
        f"{len(values):,} rows; the first is at position {index}{inputs}. {advice}"
    )
