"""Section 7.3.1: Ploberger and Phillips' forecast divergence, for the search and for OLS."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.parallel import Runner, Seed, Unit, run_units, spawn_units
from erclab.analysis.simulations.monte_carlo import (
    mean_with_error,
    measure_table,
    median_with_error,
)
from erclab.analysis.simulations.processes import mean_square, search, stream, unscaled
from erclab.analysis.simulations.settings import REGRESSORS, ForecastSettings
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.settings import SearchSettings

METHODS = ("gp", "ols")
_PERSISTENCE, _WALK_START = 0.5, 0.5
_POWERS = {"t": 1, "t2": 2, "t3": 3}
_LARGEST_SIGNAL = 1e12  # floats this large lie 1e-4 of the noise apart


@dataclass(frozen=True)
class ForecastStudy:
    """What `forecast_study` found. Every divergence is divided by K log n.

    Attributes
    ----------
    measures
        ``value`` and ``se`` of the median divergence, as ``gp_ar``, ``ols_ar`` and so on.
    divergences
        A row for each ``replication`` and ``regressor``: ``gp``, ``ols``, and ``ols_expected``,
        the exact mean for OLS given that path of the regressor. An undefined forecast makes the
        divergence infinite. ``gp_exact`` is the share of forecasts that equal theta*x, as they can
        if the search need not estimate theta.
    by_regressor
        For each ``regressor`` and ``method``: ``k``, the ``median`` and ``mean`` with their errors,
        the quartiles ``q1`` and ``q3``, the ``worst``, and how many were ``infinite``; the share
        of replications in which it ``wins``; for OLS the ``expected`` mean; and for the search the
        share of forecasts that were ``exact``.
    """

    measures: pd.DataFrame
    divergences: pd.DataFrame
    by_regressor: pd.DataFrame


def forecast_study(
    design: ForecastSettings | None = None,
    gp: SearchSettings | str = "default",
    *,
    seed: Seed = 0,
    n_jobs: int | None = 1,
    runner: Runner | None = None,
) -> ForecastStudy:
    """How much more squared error forecasts have than those of one who knows the true model.

    The divergence is the sum over periods of (y - forecast)² - (y - theta*x)². Each forecast comes
    from earlier rows only. OLS knows the form, y = theta*x with no intercept, and the search does
    not. In a replication, all regressors share their shocks and the noise.

    Parameters
    ----------
    gp
        Settings, or the name of a preset.
    runner
        In place of plain joblib with ``n_jobs``; see `erclab.analysis.parallel`.
    """
    design = design or ForecastSettings()
    units = [
        Unit(f"{unit.key}-{regressor}", unit.seed)
        for unit in spawn_units("series", design.replications, seed)
        for regressor in design.regressors
    ]
    runner = runner or partial(run_units, jobs=n_jobs)
    divergences = pd.DataFrame(runner(_forecast, (design, unscaled(gp)), units))
    rows = [
        _describe(str(regressor), method, group)
        for regressor, group in divergences.groupby("regressor", sort=False)
        for method in METHODS
    ]
    measures = {f"{r['method']}_{r['regressor']}": (r["median"], r["median_se"]) for r in rows}
    return ForecastStudy(measure_table(measures), divergences, pd.DataFrame(rows))


def simulate_series(regressor: str, rows: int, theta: float, seed: Seed) -> tuple[Floats, Floats]:
    """x and y for periods 1 to ``rows``. The autoregression is stationary from the start."""
    shocks = stream("shocks", seed).standard_normal(rows)
    if regressor == "ar":
        x = shocks.copy()
        x[0] /= np.sqrt(1 - _PERSISTENCE**2)
        for period in range(1, rows):
            x[period] += _PERSISTENCE * x[period - 1]
    elif regressor == "random_walk":
        x = _WALK_START + shocks.cumsum()
    else:
        x = np.arange(1.0, rows + 1) ** _POWERS[regressor]
    if abs(theta) * np.abs(x).max() > _LARGEST_SIGNAL:
        raise InputError(
            f"With the regressor {regressor}, y grows so large that rounding would spoil its "
            "noise. Lower forecast.theta or forecast.rows."
        )
    return x, theta * x + stream("noise", seed).standard_normal(rows)


def _forecast(shared: tuple[ForecastSettings, SearchSettings], unit: Unit) -> dict[str, Any]:
    design, gp = shared
    replication, regressor = unit.key.split()[-1].split("-")
    x, y = simulate_series(regressor, design.rows, design.theta, unit.seed)
    searched, ols, expected = [], [], 0.0
    for seen in range(design.start, design.rows, design.refit_every):
        past, ahead = x[:seen], x[seen : seen + design.refit_every]
        seed = spawn_units(f"fit {seen}", 1, unit.seed)[0].seed
        searched.append(search(past, y[:seen], gp, seed).formula({"x": ahead}))
        ols.append(past @ y[:seen] / (past @ past) * ahead)
        expected += float(ahead @ ahead / (past @ past))
    outcomes, scale = y[design.start :], REGRESSORS[regressor] * np.log(design.rows)
    optimal = design.theta * x[design.start :]
    unavoidable = mean_square(outcomes - optimal)

    def divergence(forecasts: list[Floats]) -> float:
        excess = mean_square(outcomes - np.concatenate(forecasts)) - unavoidable
        return len(outcomes) * excess / float(scale)

    return {
        "replication": int(replication),
        "regressor": regressor,
        "gp": divergence(searched),
        "ols": divergence(ols),
        "ols_expected": float(expected / scale),
        "gp_exact": float(np.isclose(np.concatenate(searched), optimal, 1e-12, 0).mean()),
    }


def _describe(regressor: str, method: str, group: pd.DataFrame) -> dict[str, Any]:
    values = group[method].to_numpy()
    (median, median_se), (mean, mean_se) = median_with_error(values), mean_with_error(values)
    q1, q3 = np.quantile(values, [0.25, 0.75], method="inverted_cdf")
    return {
        "regressor": regressor,
        "method": method,
        "k": REGRESSORS[regressor],
        "median": median,
        "median_se": median_se,
        "q1": q1,
        "q3": q3,
        "mean": mean,
        "mean_se": mean_se,
        "expected": group["ols_expected"].mean() if method == "ols" else np.nan,
        "worst": values.max(),
        "infinite": int(np.isinf(values).sum()),
        "exact": group["gp_exact"].mean() if method == "gp" else np.nan,
        "wins": (values < group["ols" if method == "gp" else "gp"]).mean(),
    }
