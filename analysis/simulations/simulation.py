"""Sections 7.1 and 7.2: what the search finds in samples from a known curve."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.search import SearchResult
from erclab.analysis.parallel import Runner, Seed, Unit, run_units, spawn_units
from erclab.analysis.simulations.monte_carlo import mean_with_error, measure_table
from erclab.analysis.simulations.processes import Process, Sample, mean_square, search, unscaled
from erclab.analysis.simulations.recovery import is_same_form, response_error
from erclab.analysis.simulations.settings import SimulationSettings
from erclab.primitives.formula import Formula
from erclab.primitives.settings import SearchSettings

RESPONSE_TOLERANCE = 0.1
# A search is stuck if it fits worse than the truth by this share of the true curve's variance.
STUCK_BEYOND = 0.001
# The measures that are 1 or 0 in a replication.
SHARES = ("recovered", "response_recovered", "spike", "stuck", "collapsed", "false_convergence")
_KEPT_CURVES, _KEPT_SAMPLES, _KEPT_ROWS = 10, 2, 1000


@dataclass(frozen=True)
class SimulationStudy:
    """What `simulation_study` found.

    Attributes
    ----------
    measures
        The mean ``value`` of each measure, and its ``se``.
    replications
        A row for each ``replication``, with its ``formula`` and these measures:

        - ``recovered``: 1 if the formula is the true form; see `is_same_form`.
        - ``response_error``: see `response_error`. ``response_recovered``: 1 if at most 0.1.
        - ``error``, ``new_error``: the root mean squared error against the true curve, over the
          curve's standard deviation, at the sample's x and at 1,000 points among them.
        - ``parametric_error``: ``error`` for least squares on the true form.
        - ``spike``: 1 if some error at those points is larger than the true curve's whole range.
        - ``overfitting``: the share of the noise that the formula follows. It averages k/rows for
          least squares with k parameters.
        - ``size``, ``parameters``: of the formula, once simplified.
        - ``stuck``: 1 if nothing that the search found fits nearly as well as the truth.
        - ``collapsed``: 1 if the best run's trees ended no larger than they began. It is
          missing for fitted constants, whose search keeps its trees small on purpose.
        - ``false_convergence``: 1 if stuck and, where that applies, collapsed.
    curves
        ``x``, the ``truth``, and the first ten replications' formulas, as ``fit_0`` and so on.
    samples
        The first two replications' ``x`` and ``y``, thinned to 1,000 rows at most.
    noise
        The noise's standard deviation.
    """

    measures: pd.DataFrame
    replications: pd.DataFrame
    curves: pd.DataFrame
    samples: pd.DataFrame
    noise: float


def simulation_study(
    design: SimulationSettings | None = None,
    gp: SearchSettings | str = "default",
    *,
    seed: Seed = 0,
    n_jobs: int | None = 1,
    runner: Runner | None = None,
) -> SimulationStudy:
    """Search many samples from one process, and compare each formula with the truth.

    A replication's random numbers depend only on the seed and its place. So two studies with one
    seed are paired, whatever their processes, noise levels and search settings.

    Parameters
    ----------
    gp
        Settings, or the name of a preset.
    runner
        In place of plain joblib with ``n_jobs``; see `erclab.analysis.parallel`.
    """
    design = design or SimulationSettings()
    process, units = Process.of(design), spawn_units("replication", design.replications, seed)
    runner = runner or partial(run_units, jobs=n_jobs)
    x = process.new_points()
    rows, curves = [], {"x": x, "truth": process.curve(x)}
    for row, curve in runner(_replicate, (process, design.rows, unscaled(gp)), units):
        rows.append(row)
        if curve is not None:
            curves[f"fit_{row['replication']}"] = curve
    replications = pd.DataFrame(rows)
    measures = replications.drop(columns=["replication", "formula"])
    samples = [_thinned(process.sample(design.rows, unit.seed)) for unit in units[:_KEPT_SAMPLES]]
    return SimulationStudy(
        measure_table({name: mean_with_error(values) for name, values in measures.items()}),
        replications,
        pd.DataFrame(curves),
        pd.concat(dict(enumerate(samples)), names=["replication", None])
        .reset_index(level=0)
        .reset_index(drop=True),
        process.noise,
    )


def _replicate(shared: tuple[Process, int, SearchSettings], unit: Unit) -> tuple[dict, Any]:
    process, rows, gp = shared
    place, sample = int(unit.key.split()[-1]), process.sample(rows, unit.seed)
    found = search(sample.x, sample.y, gp, unit.seed)
    row = {
        "replication": place,
        **score_formula(found.formula, process, sample),
        **_convergence(found, process, sample),
        "formula": str(found.formula),
    }
    return row, found.formula({"x": process.new_points()}) if place < _KEPT_CURVES else None


def score_formula(formula: Formula, process: Process, sample: Sample) -> dict[str, float]:
    """The measures that compare one formula with the truth."""
    x, noise = process.points_within(sample), sample.y - sample.signal
    truth = process.curve(x)
    errors, new_errors = formula({"x": sample.x}) - sample.signal, formula({"x": x}) - truth
    least_errors = process.fit_true_form(sample)({"x": sample.x}) - sample.signal
    response = response_error(formula, process.truth, x)
    return {
        "recovered": int(is_same_form(formula, process.truth, {"x": x})),
        "response_recovered": np.nan if np.isnan(response) else int(response <= RESPONSE_TOLERANCE),
        "error": mean_square(errors) ** 0.5 / process.spread,
        "new_error": mean_square(new_errors) ** 0.5 / process.spread,
        "parametric_error": mean_square(least_errors) ** 0.5 / process.spread,
        "response_error": response,
        "spike": int(not np.abs(new_errors).max() <= np.ptp(truth)),
        "overfitting": float(errors @ noise / (noise @ noise)) if noise.any() else np.nan,
        "size": formula.size,
        "parameters": len(formula.parameters),
    }


def _convergence(found: SearchResult, process: Process, sample: Sample) -> dict[str, float]:
    # The front's best fit, since choosing a simpler formula is no failure to find a better one.
    lowest = (1 - found.front["r2"].max()) * sample.y.var()
    stuck = lowest - mean_square(sample.y - sample.signal) > STUCK_BEYOND * process.spread**2
    if found.settings.constants == "fitted":
        return {"stuck": int(stuck), "collapsed": np.nan, "false_convergence": int(stuck)}
    log = min(found.logbooks, key=lambda log: log[-1]["best_loss"])
    collapsed = len(log) > 1 and log[-1]["mean_size"] <= log[0]["mean_size"]
    return {
        "stuck": int(stuck),
        "collapsed": int(collapsed),
        "false_convergence": int(stuck and collapsed),
    }


def _thinned(sample: Sample) -> pd.DataFrame:
    return pd.DataFrame({"x": sample.x, "y": sample.y})[:: -(-len(sample.x) // _KEPT_ROWS)]
