"""Out-of-sample comparisons: searches in windows, and the tests of data snooping."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.inference.confidence_set import model_confidence_set
from erclab.analysis.inference.forecasts import diebold_mariano, rolling_evaluation
from erclab.analysis.inference.outcome import outcome_table
from erclab.analysis.inference.resampling import MIN_PERIODS
from erclab.analysis.inference.snooping import BENCHMARK, reality_check, spa_test, step_m
from erclab.analysis.parallel import Runner
from erclab.experiments.returns.config import BENCHMARKS, Config
from erclab.experiments.returns.labels import MODEL_LABELS
from erclab.experiments.returns.models import Fitter, form_of
from erclab.experiments.returns.sample import Sample
from erclab.primitives.errors import InputError

type Tables = dict[str, pd.DataFrame]

# A front's sizes differ between windows, so its candidates are the best fits up to these sizes.
_FRONT_SIZES = (8, 16, 1000)
_FRONT_LABELS = {f"front {size}": f"Front, up to size {size}" for size in _FRONT_SIZES[:-1]}
_FRONT_LABELS[f"front {_FRONT_SIZES[-1]}"] = "Front, best fit"


def compare_on_held_out_rows(fitter: Fitter, config: Config) -> Tables:
    """Test every candidate that was scored on the held-out rows."""
    rows, losses = fitter.sample.held_out, pd.DataFrame(fitter.losses)
    pairs = _compare_pairs(losses, rows.get("period"), rows.get("date"))
    return _run_snooping_tests(losses, rows.get("date"), config) | {"diebold_mariano": pairs}


def compare_in_windows(sample: Sample, config: Config, runner: Runner) -> Tables:
    """Search again in each window, and predict the events that follow it.

    Without held-out rows, as for one firm, these forecasts are what the tests of data snooping
    compare: White's (2000) recursive scheme. Undated events are then put in a random order.
    """
    is_only_test = sample.held_out.empty
    if not config.tests.windows:
        if is_only_test:
            raise InputError("No rows are held out, and tests.windows is 0.")
        return {}
    if sample.split == "random":
        raise InputError("It needs enough dates.")
    rows = sample.whole(config.returns.period)
    dates = rows.get("window_end", rows.get("date"))
    result = rolling_evaluation(
        rows["surprise"],
        rows["car"],
        np.random.default_rng(config.seed).permutation(len(rows)) if dates is None else dates,
        windows=config.tests.windows,
        scheme=config.tests.window_scheme,
        winsorise=config.returns.winsorise,
        benchmarks=BENCHMARKS if is_only_test else ("line", "arctan"),
        front_sizes=_FRONT_SIZES if is_only_test else (),
        weights=rows.get("weight"),
        settings=replace(config.gp, runs=1),
        seed=config.seed,
        runner=runner,
    )
    predicted = rows.iloc[result.losses.index]
    predicted_dates = None if dates is None else predicted[dates.name]
    losses = result.losses.drop(columns="mean").rename(columns=MODEL_LABELS | _FRONT_LABELS)
    tables = {"window_tests": _compare_pairs(losses, predicted.get("period"), predicted_dates)}
    if dates is not None:
        tables["windows"] = result.windows.assign(found=result.windows["found"].map(form_of))
    return tables | (_run_snooping_tests(losses, predicted_dates, config) if is_only_test else {})


def _select_finite(losses: pd.DataFrame) -> pd.DataFrame:
    return losses.loc[:, np.isfinite(losses).all()]


def _run_snooping_tests(scored: pd.DataFrame, dates: pd.Series | None, config: Config) -> Tables:
    losses = _select_finite(scored)
    options: dict[str, Any] = {"draws": config.tests.resamples, "seed": config.seed, "dates": dates}
    options["block"] = 1 if dates is None else None  # rows without dates have no order
    confidence = model_confidence_set(losses, **options)
    candidates = pd.DataFrame({"candidate": losses.columns, "mean_loss": losses.mean().to_numpy()})
    candidates["set_pvalue"] = candidates["candidate"].map(confidence.pvalues)
    records = []
    for null in dict.fromkeys(["line", *config.tests.nulls]):
        if (label := MODEL_LABELS[null]) in losses:
            benchmark, others = losses[label], losses.drop(columns=label)
            for name, test in (("Reality Check", reality_check), ("SPA", spa_test)):
                result = test(benchmark, others, **options)
                winner = label if result.winner == BENCHMARK else result.winner
                records.append((name, label, result.pvalue, winner, result.block))
            superior = step_m(benchmark, others, **options).superior
            candidates[f"beats_{null}"] = candidates["candidate"].isin(superior)
    columns = ["test", "benchmark", "pvalue", "winner", "block"]
    return {
        "snooping": pd.DataFrame(records, columns=columns),
        "candidates": candidates.sort_values("mean_loss", kind="stable", ignore_index=True),
    }


def _compare_pairs(
    scored: pd.DataFrame, periods: pd.Series | None, dates: pd.Series | None
) -> pd.DataFrame:
    """Test the found formula against each benchmark, by period if there are enough."""
    losses, (found, *benchmarks) = _select_finite(scored), MODEL_LABELS.values()
    groups = periods if periods is not None and periods.nunique() >= MIN_PERIODS else dates
    return outcome_table(
        diebold_mariano(losses[name], losses[found], dates=groups, names=(name, found))
        for name in benchmarks
        if {name, found} <= set(losses)
    )
