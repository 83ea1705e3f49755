"""A formula for returns on surprises, against the literature's forms and a forest."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.forest import tuned_forest
from erclab.analysis.comparisons.outcome import Entrants, ModelComparison, describe_preparation
from erclab.analysis.comparisons.responses import Grid
from erclab.analysis.comparisons.settings import CompareSettings
from erclab.analysis.comparisons.split import FITTING, HELD_OUT, UNUSED, split_rows
from erclab.analysis.datasets.event_table import validate_events
from erclab.analysis.datasets.event_table_checks import EventChecks
from erclab.analysis.formulas.benchmarks import fit_benchmarks
from erclab.analysis.formulas.estimates import range_boxes
from erclab.analysis.formulas.fit import column_of, fit_formula
from erclab.analysis.formulas.observations import Observations
from erclab.analysis.formulas.panel import MIN_CLUSTERS, Panel
from erclab.analysis.formulas.search import search_formula
from erclab.analysis.parallel import Runner, Seed, one_thread, run_units
from erclab.analysis.samples.periods import periods_of
from erclab.analysis.samples.winsorising import winsor_limits
from erclab.primitives.errors import InputError
from erclab.primitives.settings import PRESETS, SearchSettings

_SETTINGS, _CHECKS = CompareSettings(), EventChecks()
_COLUMNS = ["date", "window_end", "firm", "surprise", "car"]


def compare_on_events(
    events: pd.DataFrame,
    settings: CompareSettings = _SETTINGS,
    *,
    winsorise: float = 0.01,
    checks: EventChecks | None = _CHECKS,
    search: SearchSettings = PRESETS["default"],
    seed: Seed = 0,
    runner: Runner = run_units,
) -> ModelComparison:
    """Fit every model to the early events, and judge it on the late ones.

    The models are those of `BENCHMARK_FORMS`, "formula" and "forest".

    Parameters
    ----------
    events
        ``surprise`` and ``car``; ``firm``, ``date`` and ``window_end`` if known. No surprise or
        return may be NaN. Without dates, a random share is held out.
    winsorise
        The share of each tail of the fitting rows' surprises that sets the limits.
    checks
        The options of `validate_events`, which the events pass first. A warning reports what it
        converts or drops. None skips it, for events that have passed it already.

    Returns
    -------
    ModelComparison
        Its ``parts`` has the reason of each row that was dropped.

    Raises
    ------
    InputError
        If the events are too few, ambiguous or implausible.
    """
    Observations.checked(
        {"surprise": column_of(events, "surprise")}, column_of(events, "car"), None
    )
    rows = events.filter(_COLUMNS).reset_index(drop=True)
    rows, reasons = _validate(rows, checks)
    rows = rows.sort_values(list(rows), kind="stable")  # so that the given order cannot matter
    # An event is known only when its window ends.
    time = next((name for name in ("window_end", "date") if name in rows), None)
    parts = split_rows(rows, time, settings.holdout, settings.firm_holdout or 0, seed)
    limits = winsor_limits(rows["surprise"][parts == FITTING], winsorise)
    fitting, held_out = (_prepared(rows[parts == part], limits) for part in (FITTING, HELD_OUT))
    if limits[0] == limits[1]:
        raise InputError(
            "The surprise is constant on the fitting rows, after winsorising. Check its column."
        )
    low, high = winsor_limits(fitting["surprise"], 0.25)
    grid = Grid.of(fitting["surprise"], (low, high) if low < high else limits)
    clusters = {role: fitting.get(role) for role in ("firm", "period")}
    with one_thread():
        fits = fit_benchmarks(fitting, "surprise", "car", limits=limits, **clusters)
        found = search_formula(
            fitting[["surprise"]], fitting["car"], settings=search, seed=seed, runner=runner
        )
        formula = replace(found.formula, limits={"surprise": limits})
        pole_free = formula.is_bounded(range_boxes(np.array([limits])))
        fits["formula"] = fit_formula(formula, fitting, "car", pole_free=pole_free, **clusters)
        has_periods = "period" in fitting and fitting["period"].nunique() >= MIN_CLUSTERS
        groups = fitting["period"] if has_periods else np.arange(len(fitting))
        forest = tuned_forest(
            *(fitting[["surprise"]], fitting["car"], groups, held_out[["surprise"]], grid.points),
            trees=settings.trees,
            seed=seed,
            runner=runner,
        )
        formulas = {name: fit.formula for name, fit in fits.items()}
        return Entrants(fits, formulas, formulas["formula"], forest, found.front, grid).judge(
            pd.concat([parts, reasons]).sort_index().set_axis(events.index),
            held_out.set_axis(events.index[held_out.index]),
            Panel.checked(held_out.get("firm"), held_out.get("period"), len(held_out)),
            describe_preparation(rows[parts != UNUSED], {"surprise": limits}, {}),
            settings,
            seed,
        )


def _validate(rows: pd.DataFrame, checks: EventChecks | None) -> tuple[pd.DataFrame, pd.Series]:
    """Return the valid rows and each other row's reason, and warn of any change."""
    if checks is None:
        return rows, pd.Series(dtype="str", index=rows.index[:0])
    validated = validate_events(rows, checks)
    reasons = validated.dropped.set_index("line")["reason"].rename_axis(None)
    counts = reasons.value_counts().items()
    messages = [
        *validated.notes,
        *(f"{count:,} row(s) were dropped: {why}." for why, count in counts),
    ]
    if messages:
        warnings.warn(" ".join(messages), stacklevel=3)
    return validated.frame, reasons


def _prepared(rows: pd.DataFrame, limits: tuple[float, float]) -> pd.DataFrame:
    rows = rows.assign(surprise=rows["surprise"].clip(*limits))
    return rows.assign(period=periods_of(rows["date"])[0]) if "date" in rows else rows
