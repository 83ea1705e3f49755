"""Section 7.3: how fast the search's error falls as the sample grows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.parallel import Runner, Seed, Unit, run_units, spawn_units
from erclab.analysis.simulations.monte_carlo import mean_with_error, measure_table
from erclab.analysis.simulations.processes import Process, Sample, mean_square, search, unscaled
from erclab.analysis.simulations.settings import ConsistencySettings
from erclab.analysis.simulations.smoother import local_linear
from erclab.primitives.settings import SearchSettings

ESTIMATORS = ("gp", "parametric", "smoother")
# Errors below this share of the curve's variance are rounding, and all equal.
_ROUNDING = 1e-26


@dataclass(frozen=True)
class ConsistencyStudy:
    """What `consistency_study` found.

    Attributes
    ----------
    measures
        ``value`` and ``se`` of ``rate_gp``, ``rate_parametric`` and ``rate_smoother``; and the
        paper's ``statistic``, beside ``statistic_of_truth`` for the true curve itself.
    errors
        A row for each ``replication`` and number of ``rows``: each estimator's mean squared error
        against the true curve.
    by_size
        For each ``estimator`` and number of ``rows``: the geometric mean ``error``, and the
        standard error of its log, ``log_se``.
    runs
        A row for each single ``run`` on the largest sample: its ``mse`` on that sample, the
        ``statistic``, its ``error`` against the true curve, ``size`` and ``formula``.
    curve
        ``x``, the ``truth`` and the ``best`` run's formula.
    noise
        The noise's standard deviation.
    """

    measures: pd.DataFrame
    errors: pd.DataFrame
    by_size: pd.DataFrame
    runs: pd.DataFrame
    curve: pd.DataFrame
    noise: float


def consistency_study(
    design: ConsistencySettings | None = None,
    gp: SearchSettings | str = "default",
    *,
    seed: Seed = 0,
    n_jobs: int | None = 1,
    runner: Runner | None = None,
) -> ConsistencyStudy:
    """Milev's statistic -ln(SSE/n)/ln(n), and the rate of convergence that it is meant to be.

    The rate is the slope, in log n, of the log mean squared error against the true curve. It is
    -1 for least squares on the true form, and -4/5 for a smoother, in large samples.

    Parameters
    ----------
    gp
        Settings, or the name of a preset.
    runner
        In place of plain joblib with ``n_jobs``; see `erclab.analysis.parallel`.
    """
    design = design or ConsistencySettings()
    process, gp = Process.of(design), unscaled(gp)
    runner = runner or partial(run_units, jobs=n_jobs)
    root = spawn_units("consistency", 1, seed)[0].seed
    sample = process.sample(max(design.rows), root)
    runs, curve = _best_of_many(
        process, sample, gp, spawn_units("run", design.best_of, root), runner
    )
    units = [
        Unit(f"{unit.key}-{rows}", unit.seed)
        for unit in spawn_units("sample", design.replications, root)
        for rows in sorted(design.rows)
    ]
    errors = pd.DataFrame(runner(_compare, (process, gp), units))
    logs = np.log(errors.pivot(index="replication", columns="rows"))
    measures = {f"rate_{name}": mean_with_error(_slopes(logs[name])) for name in ESTIMATORS}
    measures["statistic"] = runs["statistic"].max(), np.nan
    true_mse = mean_square(sample.y - sample.signal)
    measures["statistic_of_truth"] = paper_statistic(true_mse, len(sample.x)), np.nan
    by_size = pd.DataFrame(
        [(*key, *mean_with_error(logs[key])) for key in logs],
        columns=["estimator", "rows", "error", "log_se"],
    )
    by_size["error"] = np.exp(by_size["error"])
    return ConsistencyStudy(measure_table(measures), errors, by_size, runs, curve, process.noise)


def paper_statistic(mse: float, rows: int) -> float:
    """-ln(SSE/n)/ln(n), which Milev reads as a rate."""
    return float(-np.log(mse) / np.log(rows)) if mse else np.inf


def _best_of_many(
    process: Process, sample: Sample, gp: SearchSettings, units: list[Unit], runner: Runner
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows: list[dict[str, Any]] = []
    best, lowest = np.nan, np.inf
    for row, values in runner(_run_once, (process, sample, replace(gp, runs=1)), units):
        rows.append({"run": len(rows), **row})
        if row["mse"] < lowest:
            best, lowest = values, row["mse"]
    x = process.points_within(sample)
    return pd.DataFrame(rows), pd.DataFrame({"x": x, "truth": process.curve(x), "best": best})


def _run_once(shared: tuple[Process, Sample, SearchSettings], unit: Unit) -> tuple[dict, Any]:
    process, sample, gp = shared
    formula, x = search(sample.x, sample.y, gp, unit.seed).formula, process.points_within(sample)
    mse, values = mean_square(sample.y - formula({"x": sample.x})), formula({"x": x})
    row = {
        "mse": mse,
        "statistic": paper_statistic(mse, len(sample.x)),
        "error": mean_square(values - process.curve(x)),
        "size": formula.size,
        "formula": str(formula),
    }
    return row, values


def _compare(shared: tuple[Process, SearchSettings], unit: Unit) -> dict[str, float]:
    process, gp = shared
    replication, rows = map(int, unit.key.split()[-1].split("-"))
    sample = process.sample(rows, unit.seed)
    x = process.points_within(sample)
    fits = {
        "gp": search(sample.x, sample.y, gp, unit.seed).formula({"x": x}),
        "parametric": process.fit_true_form(sample)({"x": x}),
        "smoother": local_linear(sample.x, sample.y, x),
    }
    floor = _ROUNDING * process.spread**2
    errors = {name: max(mean_square(fit - process.curve(x)), floor) for name, fit in fits.items()}
    return {"replication": replication, "rows": rows, **errors}


def _slopes(logs: pd.DataFrame) -> np.ndarray:
    """Each replication's own slope: its samples overlap, but the replications are independent."""
    sizes = np.log(logs.columns.to_numpy(float))
    centred = sizes - sizes.mean()
    with np.errstate(invalid="ignore"):
        slopes = logs.to_numpy() @ centred / (centred @ centred)
    # As NaN, a replication with infinite errors would be left out, and flatter the rate.
    return np.where(np.isfinite(slopes), slopes, np.inf)
