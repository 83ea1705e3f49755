"""The limits at which a variable is clipped, and the rows that lie within them."""

from typing import Any

import numpy as np
import pandas as pd

from erclab.primitives.errors import InputError

_FEW_VALUES = 20


def winsor_limits(values: Any, share: float) -> tuple[float, float]:
    """The quantiles that cut ``share`` off each tail."""
    if not 0 <= share < 0.5:
        raise InputError(f"winsorise is {share}. Give a share of each tail, such as 0.01.")
    low, high = np.quantile(values, [share, 1 - share])
    return float(low), float(high)


def variable_limits(values: pd.Series, share: float) -> tuple[float, float]:
    """`winsor_limits` of the known values. A flag keeps its range: clipping could erase it."""
    known = values.dropna()
    if known.nunique() > 2:
        return winsor_limits(known, share)
    return float(known.min()), float(known.max())


def unclipped(values: Any, limits: tuple[float, float] | None = None) -> np.ndarray:
    """Which values lie within the limits, and show no sign of having been clipped before.

    Ties for the lowest or highest value are such a sign, unless there are few values, or it is 0.
    """
    x = np.asarray(values)
    distinct, counts = np.unique(x, return_counts=True)
    kept = np.full(len(x), True) if limits is None else (limits[0] <= x) & (x <= limits[1])
    for end in (0, -1) if len(distinct) > _FEW_VALUES else ():
        if counts[end] > 1 and distinct[end] != 0:
            kept &= x != distinct[end]
    return kept
