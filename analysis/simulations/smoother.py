"""Local linear regression: the nonparametric yardstick, whose error falls as n^(-4/5)."""

import math

import numpy as np

from erclab.analysis.formulas.condensed import Condensed
from erclab.analysis.formulas.observations import Observations
from erclab.primitives.kernels.jit import Floats

_BINS = 300
_BANDWIDTHS = np.geomspace(0.004, 1, 25)  # as shares of the range of x


def local_linear(x: Floats, y: Floats, at: Floats, bandwidth: float | None = None) -> Floats:
    """The fit at some points, with a Gaussian kernel, from the means of narrow bins.

    The default bandwidth minimises AIC with its small-sample correction.
    """
    bins, within = Condensed.of(Observations.checked({"x": x}, y), _BINS).view()

    def criterion(width: float) -> float:
        weights = _weights(bins, bins.columns[0], width)
        rss = within.sum() + bins.weights @ (bins.target - weights @ bins.target) ** 2
        used = np.trace(weights)
        if not used < len(x) - 2:
            return np.inf
        return math.log(max(float(rss), 1e-300)) + 2 * (used + 1) / (len(x) - used - 2)

    if bandwidth is None:
        # A narrower kernel would leave the points in the widest gap with no line to stand on.
        widths = np.maximum(np.ptp(x) * _BANDWIDTHS, np.diff(bins.columns[0]).max() / 4)
        bandwidth = min(np.unique(widths), key=criterion)
    return _weights(bins, at, bandwidth) @ bins.target


def _weights(bins: Observations, at: Floats, bandwidth: float) -> Floats:
    """Points x bins: each bin's share in the fit at each point."""
    offsets = (bins.columns[0] - at[:, np.newaxis]) / bandwidth
    kernel = bins.weights * np.exp(-0.5 * np.minimum(offsets**2, 1000))
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = (kernel * offsets).sum(axis=1, keepdims=True)
    offsets -= centre
    return kernel * (1 - centre * offsets / (kernel * offsets**2).sum(axis=1, keepdims=True))
