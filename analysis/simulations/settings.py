"""The designs of the three simulation studies. Importing this is quick: it needs no numba."""

import math
import re
from dataclasses import dataclass, field

from erclab.primitives.errors import InputError, require_between, require_one_of

# Each process's formula, and the range of x that it has unless another is given.
PROCESSES: dict[str, tuple[str, float, float]] = {
    "quadratic": ("0.4*x + 0.8*sign(x)*x**2", -49, 50),
    "arctan": ("atan(x)", -49, 50),
    "arctan_response": ("1/(1 + x**2)", -49, 50),
    "line": ("0.4*x", -49, 50),
    # Section 7.3's function without its factor x**2, with which it is flat at zero or has a pole.
    "s_curve": ("1 + x*(1 - 0.5*abs(x))/(1 + abs(x)) - 0.05*abs(x)", -0.6, 0.6),
}
# Ploberger and Phillips' K: how fast a regressor's information grows.
REGRESSORS = {"ar": 1, "random_walk": 2, "t": 3, "t2": 5, "t3": 7}

_MAX_ROWS, _MAX_REPLICATIONS = 1_000_000, 1_000_000
_SURPRISE = re.compile(r"\bsurprise\b")


@dataclass(frozen=True)
class ProcessSettings:
    """How a sample is simulated: y = f(x) + normal noise.

    Attributes
    ----------
    process
        "quadratic", "arctan", "arctan_response", "line", "s_curve", or a formula in ``x``. One in
        ``surprise``, as a study prints it, needs ``low`` and ``high``.
    snr
        The variance of f(x) over that of the noise. Infinity means no noise.
    inputs
        "grid" spaces x evenly. "uniform" draws it, and so does "normal", which is centred in the
        range and cut off at its ends, three standard deviations out.
    low, high
        The range of x. None means the process's own, which is -49 to 50 for a formula.
    """

    process: str = "quadratic"
    snr: float = 80.0
    inputs: str = "grid"
    low: float | None = None
    high: float | None = None

    def range(self) -> tuple[float, float]:
        """The lowest and highest x."""
        _, low, high = PROCESSES.get(self.process, PROCESSES["quadratic"])
        return low if self.low is None else self.low, high if self.high is None else self.high

    def formula(self) -> str:
        """The true curve, as text."""
        if self.process in PROCESSES:
            return PROCESSES[self.process][0]
        return _SURPRISE.sub("x", self.process)

    def _check_process(self, group: str) -> None:
        if not self.snr >= 1e-12:
            raise InputError(f"{group}.snr is {self.snr}. Give more than 0, or inf for no noise.")
        require_one_of(f"{group}.inputs", self.inputs, ("grid", "uniform", "normal"))
        if _SURPRISE.search(self.process) and None in (self.low, self.high):
            raise InputError(
                f"{group}.process is in surprise, whose range only you know. Set {group}.low and "
                f"{group}.high, such as to the study's surprise_range."
            )
        low, high = self.range()
        if not (low < high and math.isfinite(high - low)):
            raise InputError(
                f"x would run from {low:g} to {high:g}. Set {group}.low below {group}.high, and "
                "both finite."
            )


@dataclass(frozen=True)
class SimulationSettings(ProcessSettings):
    """Sections 7.1 and 7.2.

    Attributes
    ----------
    rows
        The size of a sample.
    replications
        The number of samples. Each is searched once.
    """

    rows: int = 100
    replications: int = 10

    def __post_init__(self) -> None:
        self._check_process("simulation")
        require_between("simulation.rows", self.rows, 5, _MAX_ROWS)
        require_between("simulation.replications", self.replications, 1, _MAX_REPLICATIONS)


@dataclass(frozen=True)
class ConsistencySettings(ProcessSettings):
    """Section 7.3.

    Attributes
    ----------
    rows, replications
        The rate is measured across these sample sizes, with so many samples of each.
    best_of
        The paper's statistic takes the best of so many single runs, at the largest size.
    """

    process: str = "s_curve"
    inputs: str = "uniform"
    rows: list[int] = field(default_factory=lambda: [100, 300, 1000, 3000])
    replications: int = 8
    best_of: int = 10

    def __post_init__(self) -> None:
        self._check_process("consistency")
        if len(set(self.rows)) < max(2, len(self.rows)):
            raise InputError("consistency.rows needs two sizes or more, each once, as [100,1000].")
        for rows in self.rows:
            require_between("consistency.rows", rows, 20, _MAX_ROWS)
        require_between("consistency.replications", self.replications, 1, _MAX_REPLICATIONS)
        require_between("consistency.best_of", self.best_of, 1, 100_000)


@dataclass(frozen=True)
class ForecastSettings:
    """Section 7.3.1: y = theta * x + standard normal noise, forecast one period ahead.

    Attributes
    ----------
    regressors
        Any of "ar", "random_walk", "t", "t2" and "t3".
    theta
        The true coefficient.
    rows, start
        The length of a series, and the number of its rows that the first fit sees.
    refit_every
        The number of periods that a fit forecasts before the next one replaces it.
    replications
        The number of series for each regressor.
    """

    regressors: list[str] = field(default_factory=lambda: list(REGRESSORS))
    theta: float = 1.0
    rows: int = 30
    start: int = 10
    refit_every: int = 5
    replications: int = 12

    def __post_init__(self) -> None:
        if len(set(self.regressors)) < max(1, len(self.regressors)):
            raise InputError("forecast.regressors needs one name or more, each once, as [ar,t].")
        for regressor in self.regressors:
            require_one_of("forecast.regressors", regressor, REGRESSORS)
        require_between("forecast.theta", self.theta, -1_000_000, 1_000_000)
        require_between("forecast.rows", self.rows, 6, 10_000)
        require_between("forecast.start", self.start, 5, self.rows - 1)
        require_between("forecast.refit_every", self.refit_every, 1, 10_000)
        require_between("forecast.replications", self.replications, 1, _MAX_REPLICATIONS)
