"""Critical values and p-values for the largest of many correlated t statistics."""

from functools import cache

import numpy as np

from erclab.analysis.regression.least_squares import LinearFit
from erclab.primitives.kernels.jit import Floats

_DRAW_COUNT = 5000


def simulate_maxima(
    fit: LinearFit, matrix: Floats, *, two_sided: bool, divisors: Floats | float = 1.0
) -> Floats:
    """Return draws of the largest z statistic of the contrasts in ``matrix``, under their null.

    Each statistic is divided by its entry in ``divisors``. Their correlation comes from the design:
    with few clusters, a robust estimate of it has too low a rank and gives too small a maximum.
    The draws are fixed, so no seed is needed.
    """
    loadings = matrix @ fit.design_root
    loadings /= (np.linalg.norm(loadings, axis=1) * divisors)[:, np.newaxis]
    z = loadings.astype(np.float32) @ _draw_normals(loadings.shape[1])
    highest, lowest = z.max(axis=0), z.min(axis=0)
    # The distribution is symmetric, so each draw gives two one-sided maxima.
    return np.maximum(highest, -lowest) if two_sided else np.append(highest, -lowest)


def compute_max_pvalue(statistic: float, maxima: Floats) -> float:
    """Return the Monte Carlo p-value of the largest z statistic."""
    return float((1 + (maxima >= statistic).sum()) / (1 + len(maxima)))


@cache
def _draw_normals(dimension: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((dimension, _DRAW_COUNT), np.float32)
