"""Summaries of replications, with their Monte Carlo errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special


def mean_with_error(values: Any) -> tuple[float, float]:
    """The mean of the values that are not missing, and its standard error."""
    values = _present(values)
    if len(values) < 2 or np.isinf(values).any():
        return float(values.mean()) if len(values) else np.nan, np.nan
    with np.errstate(over="ignore"):
        return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))


def median_with_error(values: Any) -> tuple[float, float]:
    """The median, and a standard error from the order statistics that bound its 95% interval."""
    values = np.sort(_present(values))
    count = len(values)
    if count < 2:
        return float(values[0]) if count else np.nan, np.nan
    outside = max(round((count + 1) / 2 - 0.98 * count**0.5), 1) - 1
    # The interval's exact coverage, since few replications cannot give 95%.
    reach = -special.ndtri(special.bdtr(outside, count, 0.5))
    width = float(values[-1 - outside]) - float(values[outside])
    return float(np.median(values)), width / (2 * reach)


def measure_table(measures: Mapping[str, tuple[float, float]]) -> pd.DataFrame:
    """A row for each measure, by name, with its ``value`` and ``se``."""
    return pd.DataFrame.from_dict(measures, "index", columns=["value", "se"]).rename_axis("measure")


def _present(values: Any) -> np.ndarray:
    values = np.asarray(values, float)
    return values[~np.isnan(values)]
