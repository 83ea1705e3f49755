"""The mean of yearly estimates, with a standard error that is clustered by firm.

The estimand is the unweighted mean of the true coefficients of the sample's own years. How those
differ from year to year is not sampling error, and the interval does not extend to other years.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

_CRITICAL_VALUE = stats.norm.ppf(0.975)


class MeanEstimate(NamedTuple):
    """An estimate, its standard error, its 95% interval and its two-sided p-value against zero."""

    estimate: float
    std_error: float
    low: float
    high: float
    p: float

    @classmethod
    def from_std_error(cls, estimate: float, std_error: float) -> MeanEstimate:
        """Add the interval and the p-value of a normal distribution."""
        estimate, std_error = float(estimate), float(std_error)
        half_width = float(_CRITICAL_VALUE * std_error)
        p = float(2 * stats.norm.sf(abs(estimate) / std_error)) if std_error > 0 else np.nan
        return cls(estimate, std_error, estimate - half_width, estimate + half_width, p)


def average_over_years(estimates: pd.Series, rows: pd.DataFrame) -> MeanEstimate:
    """Average yearly estimates, allowing for any correlation between one firm's years.

    Each firm's influence is summed over the years before it is squared. For a single year the
    result is that year's own standard error.

    Parameters
    ----------
    estimates
        Indexed by year. A year that is absent or NaN is left out of the mean.
    rows
        ``firm``, ``year`` and ``influence``: each row's contribution to the error of its year's
        estimate. `forest_ercs` has these columns in ``firms``. Without ``influence``, as for an
        uncorrected forest, the standard error is NaN.

    Returns
    -------
    MeanEstimate
    """
    estimates = estimates.dropna()
    if estimates.empty or "influence" not in rows:
        return MeanEstimate.from_std_error(estimates.mean(), np.nan)
    rows = rows[rows["year"].isin(estimates.index)]
    firm_sums = np.bincount(pd.factorize(rows["firm"])[0], rows["influence"])
    return MeanEstimate.from_std_error(estimates.mean(), np.linalg.norm(firm_sums) / len(estimates))
