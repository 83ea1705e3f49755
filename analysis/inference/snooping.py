"""Does any of many models beat a benchmark? Tests that allow for how many were tried.

All take losses, of which less is better. As in the `arch` package, a p-value is the share of
draws strictly above the statistic.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.observations import require_same_order
from erclab.analysis.inference.resampling import Bootstrap, by_period, long_run_variance, loss_table
from erclab.analysis.parallel import Seed
from erclab.primitives.errors import InputError, require_level, require_one_of
from erclab.primitives.kernels.jit import Floats

BENCHMARK = "benchmark"
_STUDENTISING = ("fixed", "each", "none")
# Models whose losses agree to this share are one model, fitted twice.
SAME_LOSS = 1e-7


@dataclass(frozen=True)
class SnoopingTest:
    """The result of `reality_check` or `spa_test`.

    Attributes
    ----------
    pvalue
        Small if some model beats the benchmark.
    winner
        The name of the model with the lowest mean loss, or "benchmark".
    gains
        The benchmark's mean loss less each model's.
    pvalues, critical_values
        Hansen's "lower", "consistent" and "upper" versions; critical values are for 5%.
    block
        The bootstrap's mean block length, in periods.
    """

    pvalue: float
    winner: Any
    statistic: float
    gains: pd.Series
    pvalues: dict[str, float]
    critical_values: dict[str, float]
    block: float


@dataclass(frozen=True)
class StepM:
    """The result of `step_m`: the models that beat the benchmark, and the best of all."""

    superior: list[Any]
    winner: Any


def reality_check(
    benchmark_losses: Any,
    model_losses: Any,
    *,
    draws: int = 1000,
    block: float | None = None,
    seed: Seed = 0,
    dates: Any = None,
    indices: Any = None,
) -> SnoopingTest:
    """White's (2000) Reality Check of the null that no model beats the benchmark.

    Parameters
    ----------
    benchmark_losses : array_like, rows
    model_losses : array_like or DataFrame, rows x models
        Of every model that was scored on these rows, and not only of the best.
    block
        The mean block length of the stationary bootstrap. By default, Politis and White's.
    dates : array_like, rows
        Rows that share a date are resampled together. Without dates, rows must be in time order.
    indices : array_like, draws x periods
        Resamples to use in place of random ones.
    """
    race = _Race(benchmark_losses, model_losses, dates, "none", draws, block, seed, indices)
    return race.test("upper")


def spa_test(
    benchmark_losses: Any,
    model_losses: Any,
    *,
    studentise: str = "fixed",
    draws: int = 1000,
    block: float | None = None,
    seed: Seed = 0,
    dates: Any = None,
    indices: Any = None,
) -> SnoopingTest:
    """Hansen's (2005) test of superior predictive ability, which poor models cannot dilute.

    ``studentise`` is "fixed" for Hansen's full-sample variances, "each" to estimate them again in
    every draw, or "none". The other parameters are those of `reality_check`.
    """
    race = _Race(benchmark_losses, model_losses, dates, studentise, draws, block, seed, indices)
    return race.test("consistent")


def step_m(
    benchmark_losses: Any,
    model_losses: Any,
    *,
    alpha: float = 0.05,
    studentise: str = "fixed",
    draws: int = 1000,
    block: float | None = None,
    seed: Seed = 0,
    dates: Any = None,
    indices: Any = None,
) -> StepM:
    """Romano and Wolf's (2005) list of the models that beat the benchmark.

    The chance of any false entry is ``alpha``. The other parameters are those of `spa_test`.
    """
    require_level(alpha)
    race = _Race(benchmark_losses, model_losses, dates, studentise, draws, block, seed, indices)
    simulated, is_left = race.simulated("consistent"), np.full(len(race.statistics), True)
    while is_left.any():
        bar = np.quantile(simulated[:, is_left].max(axis=1), 1 - alpha)
        if not (beats := is_left & (race.statistics > bar)).any():
            break
        is_left &= ~beats
    return StepM(race.gains.index[race.differs][~is_left].tolist(), race.winner)


class _Race:
    """Each model's gain over the benchmark, and its bootstrap distribution."""

    def __init__(
        self, benchmark: Any, models: Any, dates: Any, studentise: str, *resampling: Any
    ) -> None:
        require_one_of("studentise", studentise, _STUDENTISING)
        require_same_order(benchmark, models, dates)
        (base, _), (losses, names) = loss_table(benchmark, "benchmark"), loss_table(models, "model")
        if base.shape != (len(losses), 1):
            raise InputError(f"The benchmark's losses must be one column of {len(losses):,} rows.")
        gains = base - losses
        self.gains = pd.Series(gains.mean(axis=0), names)
        # A copy of the benchmark has a gain of exactly zero, which no draw would exceed.
        self.differs = (
            np.maximum(gains.max(axis=0), -gains.min(axis=0)) > SAME_LOSS * np.abs(base).max()
        )
        better = self.gains[self.differs & (self.gains > 0)]
        self.winner = better.idxmax() if len(better) else BENCHMARK
        series = by_period(gains, dates)
        self.bootstrap = Bootstrap.of(series, *resampling)
        series = series if self.differs.all() else series[:, self.differs]
        self.periods, self.means = len(series), series.mean(axis=0)
        self.errors = self._errors(series)
        self.scales = self.errors if studentise != "none" else np.ones(len(self.means))
        self.statistics, self.drawn = self.means / self.scales, self.bootstrap.means(series)
        if studentise == "each":
            errors = np.array(
                [self._errors(series[i]) for batch in self.bootstrap.batches() for i in batch]
            )
            self.scales = np.where(errors > 1e-8 * self.errors, errors, self.errors)

    def simulated(self, version: str) -> Floats:
        """Draws x models. The versions differ in which poor models they lift up to the null."""
        doubt = {
            "lower": 0.0,
            "consistent": np.sqrt(2 * np.log(np.log(self.periods))),
            "upper": np.inf,
        }
        is_lifted = self.means >= -doubt[version] * self.errors
        return (self.drawn - np.where(is_lifted, self.means, 0.0)) / self.scales

    def test(self, version: str) -> SnoopingTest:
        statistic, pvalues, critical_values = 0.0, {}, {}
        for name in ("lower", "consistent", "upper"):
            pvalues[name], critical_values[name] = 1.0, np.nan
            if self.differs.any():
                statistic, largest = float(self.statistics.max()), self.simulated(name).max(axis=1)
                # A model that is worse in every draw, by a constant margin, ties with its draws.
                is_tied = np.ptp(largest) <= 1e-9 * abs(statistic) and statistic < 0
                pvalues[name] = 1.0 if is_tied else float((largest > statistic).mean())
                critical_values[name] = float(np.quantile(largest, 0.95))
        block = self.bootstrap.block
        return SnoopingTest(
            pvalues[version], self.winner, statistic, self.gains, pvalues, critical_values, block
        )

    def _errors(self, series: Floats) -> Floats:
        variances = long_run_variance(series, self.bootstrap.block) / self.periods
        return np.sqrt(np.maximum(variances, 1e-24 * self.means**2 + 1e-300))
