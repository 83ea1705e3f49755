"""How well predictions do on new rows."""

from typing import NamedTuple

import numpy as np

from erclab.analysis.formulas.covariance import Errors
from erclab.primitives.kernels.jit import Floats


class Mean(NamedTuple):
    """A mean, with its variance, degrees of freedom, and kind of standard error."""

    value: float
    variance: float
    df: int
    kind: str

    @classmethod
    def of(cls, values: Floats, errors: Errors) -> Mean:
        matrix, df, kind = errors.covariance(np.ones((len(values), 1)), values - values.mean())
        return cls(float(values.mean()), float(matrix[0, 0]), df, kind)


def held_out_r2(losses: Floats, totals: Floats, errors: Errors) -> tuple[float, float]:
    """R-squared and its standard error, from squared errors: a model's, and the fitting mean's."""
    if not (np.isfinite(losses).all() and totals.any()):
        return np.nan, np.nan
    ratio = losses.sum() / totals.sum()
    # By the delta method, the ratio varies as the mean of these does.
    return 1 - ratio, error_of_mean((losses - ratio * totals) / totals.mean(), errors)


def error_of_mean(values: Floats, errors: Errors) -> float:
    """The standard error of a mean."""
    return float(np.sqrt(Mean.of(values, errors).variance))
