"""The simulated tasks: 36 truths, each at three sizes and noise levels."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from erclab.primitives import Formula, parse_formula
from erclab.primitives.simplify import canonical

# x, u, v and w have either sign; p and q are positive. A name after ";" is an idle input.
# Every third truth is held out: no setting of the search was chosen by its results.
TRUTHS = {
    "arctan": "atan(3*x)",
    "tanh": "tanh(1.2*x)",
    "soft sign": "x/(0.4 + abs(x))",
    "modified quadratic": "x - 0.06*sign(x)*square(x)",
    "signed log": "sign(x)*log(1 + 4*abs(x))",
    "signed root": "sign(x)*sqrt(abs(x))",
    "shifted tanh": "tanh(2*x - 0.9)",
    "tanh and line": "tanh(4*x) + 0.15*x",
    "logistic": "1/(1 + exp(1 - 2*x))",
    "kink": "x + 0.7*abs(x)",
    "shifted kink": "abs(x + 0.8) + x",
    "asymmetric arctan": "atan(2*x) + 0.4*abs(atan(2*x))",
    "fading ratio": "x/(1 + 0.5*square(x))",
    "fading bell": "x*exp(-0.2*square(x))",
    "fading tent": "x*exp(-0.5*abs(x))",
    "jump and line": "sign(x) + 0.4*x",
    "jump": "sign(x)",
    "jump and arctan": "0.5*sign(x) + atan(0.8*x)",
    "line": "x",
    "smooth option": "sqrt(1 + 2*square(x)) + x",
    "falling line": "2 - 0.5*x",
    "signed power*": "sign(x)*abs(x)^0.3",
    "sine and line*": "sin(1.5*x) + 0.3*x",
    "damped cosine*": "cos(1.2*x)/(1 + 0.2*square(x))",
    "two effects": "atan(2*x) + 0.3*u",
    "growth scales it": "p*tanh(x)",
    "size damps it": "x/(1 + p)",
    "interaction": "x + 0.5*x*u + v",
    "valuation": "3*x + 2*abs(x) + 2*p; u",
    "slope by risk": "atan(x*p) + 0.4*log(q)",
    "plane": "x - 0.6*u + 0.4*v; w p",
    "index": "tanh(x + 0.6*u - 0.5*v)",
    "distance": "sqrt(square(x) + 0.5*square(u)); p",
    "five effects": "tanh(2*x) + 0.3*u - 0.3*abs(v) + 0.5*log(p) + 0.2*w",
    "production*": "p^0.7*q^0.3; x",
    "gate": "x*sign(u) + 0.8*atan(2*v); w q",
}
_NAMES = ("x", "u", "v", "w", "p", "q")
# Rows and R-squared: small and noisy, large and noisy, and clean. Truths take turns through each.
_CONDITIONS = (
    ((75, 0.4), (200, 0.2), (1000, 0.1), (500, 0.3)),
    ((5000, 0.05), (50_000, 0.05), (2000, 0.4), (10_000, 0.1)),
    ((200, 0.9), (2000, 0.99), (300, 1.0), (5000, 0.9)),
)
_FRESH_ROWS = 20_000


@dataclass(frozen=True)
class Task:
    name: str
    rows: int
    r2: float

    @property
    def is_held_out(self) -> bool:
        return list(TRUTHS).index(self.name) % 3 == 2

    @property
    def is_in_language(self) -> bool:
        return not self.name.endswith("*")

    @cached_property
    def truth(self) -> Formula:
        """The true form, with an intercept and a parameter wherever one can be identified."""
        return canonical(parse_formula(TRUTHS[self.name].partition(";")[0], _NAMES))

    @cached_property
    def inputs(self) -> list[str]:
        idle = TRUTHS[self.name].partition(";")[2].split()
        return [name for name in _NAMES if name in self.truth.inputs or name in idle]

    @cached_property
    def fresh(self) -> pd.DataFrame:
        """Inputs that no tool has seen. Some lie beyond the range of a small sample."""
        return self._draw_inputs(_FRESH_ROWS, np.random.default_rng(0))

    @cached_property
    def noise(self) -> float:
        """The noise's standard deviation."""
        return float(self.truth(self.fresh).std() * np.sqrt((1 - self.r2) / self.r2))

    def sample(self, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        rng = np.random.default_rng([seed, self.rows, zlib.crc32(self.name.encode())])
        inputs = self._draw_inputs(self.rows, rng)
        return inputs, self.truth(inputs) + rng.normal(0, self.noise, self.rows)

    def excess_risk(self, predicted: np.ndarray) -> float:
        """Rows times the mean squared distance from the truth on `fresh`, over the noise's."""
        with np.errstate(all="ignore"):
            distance = np.mean((predicted - self.truth(self.fresh)) ** 2)
        if not self.noise:
            return np.nan
        return float(self.rows * distance / self.noise**2) if np.isfinite(distance) else np.inf

    def _draw_inputs(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Student's t with 3 degrees of freedom, cut at 10, or lognormal; 5% of x is exactly 0."""
        columns = {
            name: rng.lognormal(0, 0.7, rows) if name in "pq" else rng.standard_t(3, rows)
            for name in self.inputs
        }
        if "x" in columns:
            columns["x"] = np.where(rng.random(rows) < 0.05, 0.0, columns["x"])
        return pd.DataFrame(columns).clip(-10, 10)


TASKS = [
    Task(name, *choices[(place + turn) % len(choices)])
    for place, name in enumerate(TRUTHS)
    for turn, choices in enumerate(_CONDITIONS)
]


def plain_sample(rows: int, slope: int, growth: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Noise alone, or a line with an R-squared of a half. The noise is heavy-tailed too."""
    rng = np.random.default_rng([seed, rows, slope, growth])
    inputs = Task("line", rows, 1.0)._draw_inputs(rows, rng)
    x = inputs["x"].to_numpy()
    noise = rng.standard_t(5, rows) * (1 + growth * np.abs(x))
    return inputs, slope * x / x.std() + noise / noise.std()
