"""Comparing forecasts: Diebold and Mariano's test, and evaluation that searches in each window."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.benchmarks import benchmark_form
from erclab.analysis.formulas.covariance import two_sided_p
from erclab.analysis.formulas.fit import fit_formula
from erclab.analysis.formulas.observations import Observations, as_numbers, require_same_order
from erclab.analysis.formulas.panel import time_codes
from erclab.analysis.formulas.search import search_formula
from erclab.analysis.inference.outcome import Outcome
from erclab.analysis.inference.resampling import by_period, loss_table
from erclab.analysis.inference.snooping import SAME_LOSS
from erclab.analysis.parallel import Runner, Seed, Unit, run_units, spawn_units
from erclab.analysis.samples.holdout import last_by_date
from erclab.analysis.samples.winsorising import winsor_limits
from erclab.primitives.errors import InputError, require_one_of
from erclab.primitives.formula import Formula
from erclab.primitives.settings import PRESETS, SearchSettings

_MIN_WINDOW_ROWS = 20


def diebold_mariano(
    first_losses: Any,
    second_losses: Any,
    *,
    horizon: int = 1,
    kernel: str = "flat",
    dates: Any = None,
    names: tuple[str, str] = ("first", "second"),
) -> Outcome:
    """Diebold and Mariano's (1995) test of equal loss, with Harvey, Leybourne and Newbold's factor.

    The statistic is positive if the second model is better, and the p-value is two-sided. Use it
    for one pair chosen beforehand; for the best of many, use `spa_test`.

    Parameters
    ----------
    horizon
        Loss differences may be correlated up to ``horizon - 1`` periods apart.
    kernel : {"flat", "bartlett"}
        The weights of those lags. Flat ones can give a negative variance, and then no result.
    dates : array_like, rows
        Rows that share a date are one period. Without dates, rows must be in time order.
    """
    require_same_order(first_losses, second_losses, dates)
    first, second = loss_table(first_losses, "first")[0], loss_table(second_losses, "second")[0]
    if first.shape != second.shape or first.shape[1] != 1:
        raise InputError("The losses must be two columns of one length. Give one loss a row.")
    require_one_of("kernel", kernel, ("flat", "bartlett"))
    gains = by_period(first - second, dates)[:, 0]
    count, mean, lags = len(gains), gains.mean(), np.arange(horizon)
    if not 1 <= horizon < count:
        raise InputError(f"horizon is {horizon}. Give 1 to {count - 1}.")
    weights = np.where(lags, 2, 1) * (1 - lags / horizon if kernel == "bartlett" else 1)
    variance = weights @ [(gains[lag:] - mean) @ (gains[: count - lag] - mean) for lag in lags]
    outcome = Outcome("Diebold-Mariano", *names, df=(count - 1,), estimate=mean)
    if variance <= 0 or np.abs(first - second).max() <= SAME_LOSS * np.abs(first).max():
        return outcome
    error = float(variance / (count * (count + 1 - 2 * horizon) + horizon * (horizon - 1))) ** 0.5
    pvalue = two_sided_p(mean / error, count - 1)
    winner = names[int(mean > 0)]
    return replace(outcome, statistic=mean / error, pvalue=pvalue, std_error=error, winner=winner)


@dataclass(frozen=True)
class RollingEvaluation:
    """The result of `rolling_evaluation`.

    Attributes
    ----------
    windows
        A row a window: its ``first`` and ``last`` date, ``fitting_rows``, ``rows``, the ``found``
        `Formula`, and the out-of-sample R-squared of "formula" and of each benchmark.
    losses
        Each model's weighted squared error, and that of the fitting rows' "mean", on each row that
        was predicted. The index is the row's place in the input.
    """

    windows: pd.DataFrame
    losses: pd.DataFrame = field(repr=False)


def rolling_evaluation(
    x: Any,
    y: Any,
    dates: Any,
    *,
    windows: int = 4,
    initial: float = 0.4,
    scheme: str = "expanding",
    winsorise: float = 0.01,
    benchmarks: Sequence[str] = ("line", "arctan"),
    front_sizes: Sequence[int] = (),
    weights: Any = None,
    settings: SearchSettings = PRESETS["default"],
    seed: Seed = 0,
    runner: Runner = run_units,
) -> RollingEvaluation:
    """Predict each window of dates from earlier rows alone, searching again for each.

    Parameters
    ----------
    dates : array_like, rows
        When each return became known: the last day of its window.
    initial
        The share of the rows that come before the first window.
    scheme : {"expanding", "rolling"}
        Fit on all earlier rows, or only on the latest ``initial`` share.
    winsorise
        The limits are set again in each window, from its fitting rows.
    benchmarks
        Names in `BENCHMARK_FORMS`. One that a window does not identify has NaN losses there.
    front_sizes
        For each size, the front's best fit of at most that size is scored too, as "front SIZE".
    """
    require_one_of("scheme", scheme, ("expanding", "rolling"))
    require_same_order(x, y, dates, weights)
    x = as_numbers(x, "x")
    w = np.ones(len(x)) if weights is None else as_numbers(weights, "weights", len(x))
    data = Observations(x[np.newaxis], as_numbers(y, "y", len(x)), w)
    times = time_codes(dates, "dates", len(x))
    shares = np.linspace(1 - initial, 0, max(windows, 0) + 1)
    splits = []
    for start, stop in pairwise(shares):
        is_later = last_by_date(times, start)
        is_recent = last_by_date(times, start + initial) | (scheme == "expanding")
        splits.append((~is_later & is_recent, is_later & ~last_by_date(times, stop)))
    if not splits or any(fit.sum() < _MIN_WINDOW_ROWS or not new.any() for fit, new in splits):
        raise InputError(f"There are too few rows or dates for {windows} windows. Use fewer.")
    units = spawn_units("window", windows, seed)
    job = _Windows(
        data,
        dict(zip((u.key for u in units), splits, strict=True)),
        winsorise,
        benchmarks,
        front_sizes,
        settings,
    )
    results = list(runner(_Windows.run, job, units))
    labels, records = pd.Series(dates).to_numpy(), []
    for (fitting, new), (found, losses) in zip(splits, results, strict=True):
        span = {"first": labels[new].min(), "last": labels[new].max()}
        r2 = 1 - losses.drop(columns="mean").sum(skipna=False) / losses["mean"].sum()
        records.append(
            span | {"fitting_rows": fitting.sum(), "rows": new.sum(), "found": found, **r2}
        )
    return RollingEvaluation(pd.DataFrame(records), pd.concat([losses for _, losses in results]))


@dataclass(frozen=True)
class _Windows:
    data: Observations
    splits: dict[str, tuple[np.ndarray, np.ndarray]]
    winsorise: float
    benchmarks: Sequence[str]
    front_sizes: Sequence[int]
    settings: SearchSettings

    def run(self, unit: Unit) -> tuple[Formula, pd.DataFrame]:
        is_fitting, is_new = self.splits[unit.key]
        old, new = self.data.take(is_fitting), self.data.take(is_new)
        limits = {"x": winsor_limits(old.columns[0], self.winsorise)}
        inputs = {"x": np.clip(old.columns[0], *limits["x"])}
        options: dict[str, Any] = {"weights": old.weights}
        search = search_formula(
            inputs, old.target, settings=self.settings, seed=unit.seed, **options
        )
        found, front = search.formula, search.front
        formulas: dict[str, Formula | None] = {"formula": found}
        for name in self.benchmarks:
            form, formulas[name] = benchmark_form(name), None
            with suppress(InputError):
                fit = fit_formula(form, inputs, old.target, pole_free=True, **options)
                formulas[name] = fit.formula
        for size in self.front_sizes:
            small = front[front["size"] <= size].sort_values("r2")["formula"]
            formulas[f"front {size}"] = small.iloc[-1] if len(small) else None
        predicted = {
            name: np.full(len(new), np.nan)
            if formula is None
            else replace(formula, limits=limits)({"x": new.columns[0]})
            for name, formula in formulas.items()
        }
        predicted["mean"] = np.full(len(new), old.mean(old.target))
        losses = {
            name: new.weights * (new.target - values) ** 2 for name, values in predicted.items()
        }
        return replace(found, limits=limits), pd.DataFrame(losses, np.flatnonzero(is_new))
