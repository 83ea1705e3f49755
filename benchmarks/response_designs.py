"""Simulated returns around known curves, on real surprises and real residuals."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from common import read_real_events
from scipy import special

type Truth = Callable[[np.ndarray], np.ndarray]

# Each explains about as much as the real curve does. The search's operators cannot write the last
# three.
TRUTHS: dict[str, Truth] = {
    "arctan": lambda x: 0.025 * np.arctan(x / 0.0011),
    "signed root": lambda x: 0.3 * np.sign(x) * np.sqrt(np.abs(x)),
    "jump and tanh": lambda x: 0.01 * np.sign(x) + 0.025 * np.tanh(x / 0.003),
    "normal cdf": lambda x: 0.035 * special.erf(x / 0.003),
    "asymmetric asinh": lambda x: np.where(x < 0, 0.013, 0.008) * np.arcsinh(x / 0.0006),
    # The mean of a continuum of arctans, whose scales are uniform in logs.
    "mixture": lambda x: 0.0113 * (integrate_arctan(x / 0.0005) - integrate_arctan(x / 0.005)),
}
# Curves that a smooth spline in log |x| finds hard.
HARD_TRUTHS: dict[str, Truth] = {
    "line": lambda x: 2 * x,
    "kinked": lambda x: np.clip(8 * x, -0.04, 0.04),
    "fading": lambda x: 12 * x / (1 + (x / 0.008) ** 2),
    "flat": lambda x: 0 * x,
}


def integrate_arctan(z: np.ndarray) -> np.ndarray:
    """Return the integral of atan(t)/t from 0 to z."""
    return special.spence(1 - 1j * z).imag


@dataclass(frozen=True)
class Population:
    """Real surprises in increasing order, each with its own return less its bin's mean."""

    surprises: np.ndarray
    residuals: np.ndarray

    @classmethod
    def from_file(cls, path: Path) -> Self:
        events = read_real_events(path).sort_values("surprise")
        bins = pd.qcut(events["surprise"].rank(), 100, labels=False, duplicates="drop")
        residuals = events["car"] - events["car"].groupby(bins).transform("mean")
        return cls(events["surprise"].to_numpy(), residuals.to_numpy())

    def draw_cross_section(
        self, row_count: int, rng: np.random.Generator, *, is_skewed: bool = False
    ) -> dict[str, Any]:
        """Draw ``x`` and ``noise``. Each residual gets a random sign, unless ``is_skewed``."""
        drawn = rng.integers(len(self.surprises), size=row_count)
        signs = 1 if is_skewed else rng.choice([-1, 1], row_count)
        return {"x": self.surprises[drawn], "noise": signs * self.residuals[drawn]}

    def draw_panel(
        self, firm_count: int, period_count: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Draw a balanced panel. Firm and date shocks each make a quarter of both variances."""
        firm, period = np.divmod(np.arange(firm_count * period_count), period_count)
        shocks = rng.normal(0, 0.5, (2, firm_count))[:, firm]
        shocks += rng.normal(0, 0.5, (2, period_count))[:, period]
        ranks = special.ndtr(shocks[0] + rng.normal(0, 0.5**0.5, len(firm)))
        drawn = (ranks * len(self.surprises)).astype(int)
        own = rng.choice([-1, 1], len(firm)) * self.residuals[drawn]
        noise = 0.5**0.5 * own + self.residuals.std() * shocks[1]
        return {"x": self.surprises[drawn], "noise": noise, "firm": firm, "period": period}

    def compute_true_erc(self, values: np.ndarray, surprise_range: tuple[float, float]) -> float:
        """Return the best linear slope, over a range, of a curve's values at ``surprises``."""
        low, high = surprise_range
        start, stop = self.surprises.searchsorted(low), self.surprises.searchsorted(high, "right")
        centred = self.surprises[start:stop] - self.surprises[start:stop].mean()
        return float(centred @ values[start:stop] / (centred @ centred))
