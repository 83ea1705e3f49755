"""Search for the formula that links some inputs to a target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from deap import tools

from erclab.analysis.formulas.evolved_search import EvolvedSearch, EvolvedTask
from erclab.analysis.formulas.fitted_search import FittedSearch
from erclab.analysis.formulas.fitted_task import FittedTask
from erclab.analysis.formulas.nuisance import Nuisance
from erclab.analysis.formulas.observations import MIN_ROWS, Observations, require_same_order
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.parallel import Runner, Seed, Unit, one_thread, run_units, spawn_units
from erclab.primitives.errors import InputError
from erclab.primitives.evolution import PlainRun
from erclab.primitives.formula import Formula
from erclab.primitives.settings import PRESETS, SearchSettings
from erclab.primitives.toolboxes import build_language


@dataclass(frozen=True)
class SearchResult:
    """What a search found.

    Attributes
    ----------
    formula
        The chosen formula, in the data's units.
    front
        A row for the chosen formula, and for each other size that fits better than all smaller
        ones: ``size``, ``parameters``, ``r2`` (net of any controls and effects),
        ``description_length`` (in nats, from the first row), ``penalty`` (the nats of it that pay
        for the form), ``chosen`` and ``formula``.
    logbooks, stopped_by
        For each run, its `deap.tools.Logbook` and the setting that ended it.
    settings
        As they were used.
    """

    formula: Formula
    front: pd.DataFrame
    logbooks: list[tools.Logbook]
    stopped_by: list[str]
    settings: SearchSettings


def search_formula(
    inputs: Mapping[str, Any] | pd.DataFrame,
    target: Any,
    *,
    weights: Any = None,
    controls: Any = None,
    firm: Any = None,
    period: Any = None,
    absorb: Sequence[str] = (),
    settings: SearchSettings = PRESETS["default"],
    seed: Seed = 0,
    runner: Runner = run_units,
) -> SearchResult:
    """Find a formula by genetic programming (Milev, section 5).

    Parameters
    ----------
    inputs
        A DataFrame, or a mapping from names to columns.
    target, weights : array_like, rows
        Only the weights' proportions matter.
    controls : DataFrame, rows x controls
        Columns that enter linearly. The formula is the curve at their means.
    firm, period : array_like, rows
    absorb
        Fixed effects: "firm", "period" or both.
    runner
        Runs the independent searches; see `erclab.analysis.parallel`.
    """
    named = {str(name): column for name, column in inputs.items()}
    require_same_order(*named.values(), target, weights, controls, firm, period)
    data = Observations.checked(named, target, weights)
    _require_variation(data, list(named))
    language = build_language(settings, len(named))
    with one_thread():
        panel = Panel.checked(firm, period, len(target))
        extra = {} if controls is None else pd.DataFrame(controls)
        nuisance = Nuisance.checked(target, weights, extra, panel, absorb)
        if len(data) - nuisance.count < MIN_ROWS:
            raise InputError("The controls and effects use up nearly every row. Leave some out.")
        kind = FittedSearch if settings.constants == "fitted" else EvolvedSearch
        search = kind(data, nuisance, list(named), settings, language)
        units = spawn_units("search", settings.runs, seed)
        runs = [run.in_language(language) for run in runner(_run, search.task, units)]
        formulas, lengths, prices, chosen = search.conclude(runs)
    origin, data = data.fingerprints(), search.adjusted
    formulas = [replace(formula, origin=origin) for formula in formulas]
    errors = [data.mean((data.target - formula.run(data.columns)[0]) ** 2) for formula in formulas]
    front = pd.DataFrame(
        {
            "size": [formula.size for formula in formulas],
            "parameters": [len(formula.parameters) for formula in formulas],
            "r2": 1 - np.array(errors) / data.variance(),
            "description_length": lengths,
            "penalty": prices,
            "chosen": np.arange(len(formulas)) == chosen,
            "formula": formulas,
        }
    )
    logbooks, reasons = [run.logbook for run in runs], [run.stopped_by for run in runs]
    return SearchResult(formulas[chosen], front, logbooks, reasons, search.settings)


def _run(task: FittedTask | EvolvedTask, unit: Unit) -> PlainRun:
    return task.run(np.random.default_rng(unit.seed)).plain()


def _require_variation(data: Observations, names: list[str]) -> None:
    if len(data) < MIN_ROWS:
        raise InputError(
            f"There are {len(data)} sample(s). A search needs at least {MIN_ROWS} rows."
        )
    if np.ptp(data.target) == 0:
        raise InputError(
            "The target is constant, so there is nothing to explain. Check its column."
        )
    if not np.ptp(data.columns, axis=1).any():
        raise InputError(f"No input varies ({', '.join(names)}). Give a column that does.")
