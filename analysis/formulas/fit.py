"""Estimate a formula's parameters by nonlinear least squares (Milev, section 10)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.estimates import FormulaFit, estimate, range_boxes
from erclab.analysis.formulas.least_squares import Problem, Solution
from erclab.analysis.formulas.observations import (
    Observations,
    as_numbers,
    require_same_order,
    weighted_rows,
)
from erclab.analysis.formulas.panel import Effects, Panel
from erclab.analysis.formulas.starts import iterate_solutions
from erclab.analysis.parallel import one_thread
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula, Input, Parameter
from erclab.primitives.operators import OPERATORS
from erclab.primitives.parsing import parse_formula

MAX_PARAMETERS = 500


def fit_formula(
    formula: str | Formula,
    data: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    cov: str = "auto",
    weights: Any = None,
    firm: Any = None,
    period: Any = None,
    controls: Sequence[str] = (),
    absorb: Sequence[str] = (),
    lags: int | None = None,
    correction: str = "fixest",
    pole_free: bool = False,
) -> FormulaFit:
    """Fit a formula by least squares, with exact derivatives.

    Parameters
    ----------
    formula
        Text such as ``"a + b*atan(c*x)"``, in which a name is a parameter if ``start`` has it or
        ``data`` lacks it; or a `Formula`, such as ``FormulaSearch.model_``.
    data
        A DataFrame, or a mapping from names to columns. No row may be missing.
    y, weights, firm, period
        Each the name of a column, or its values. Periods must sort in time order.
    start
        Starting values of any parameters. Without them, or if they lead to no proper minimum,
        many are tried.
    cov
        "classical", "HC0" to "HC3", "newey_west", "driscoll_kraay", "cluster_firm",
        "cluster_period", "cluster_two_way" or "fama_macbeth". "auto" clusters by whichever of
        ``firm`` and ``period`` has 20 groups or more, and is otherwise "HC3".
    controls
        Columns that enter linearly, with parameters named ``b_<column>``.
    absorb
        Fixed effects to absorb: "firm", "period" or both. Rows that are alone in an effect are
        dropped, and counted in ``singleton_count``.
    lags
        For Newey-West, Driscoll-Kraay and Fama-MacBeth errors, in periods.
    correction
        The small-sample factor of clustered and serial errors: as in R's "fixest" (and Stata's
        reghdfe), as in "sandwich", or "none".
    pole_free
        Admit only parameters that leave no pole in the data's range.
    """
    require_same_order(data, y, weights, firm, period)
    start = dict(start or {})
    if isinstance(formula, str):
        formula = _parse(formula, data, start)
    control_names = tuple(as_list(controls))
    curve, formula = formula, with_controls(formula, control_names)
    if isinstance(y, str) and y in formula.inputs:
        raise InputError(f"The formula uses its own target {y!r}. Write only the right-hand side.")
    if unknown := [name for name in start if name not in formula.parameters]:
        raise InputError(
            f"start names {unknown[0]!r}, which is no parameter. "
            f"{suggest(unknown[0], formula.parameters)}"
        )
    observations, panel, kept = _observe(formula, data, y, weights, firm, period)
    is_singleton = panel.find_singletons(absorb, len(observations))
    if is_singleton.any():
        observations, panel = observations.take(~is_singleton), panel.take(~is_singleton)
        kept[kept] = ~is_singleton
    errors = Errors(cov, panel, lags, correction).resolved()
    with one_thread():
        effects = effects_of(absorb, panel, observations.weights)
        boxes = range_boxes(observations.columns) if pole_free else None
        problem = Problem(formula, observations, boxes, effects)
        _require_size(problem)
        solution = _solve(problem, curve, {**curve.values, **start})
        index = data.index[kept] if hasattr(data, "index") else np.flatnonzero(kept)
        fit = estimate(problem, solution, errors, index, y if isinstance(y, str) else "y")
    return replace(
        fit,
        controls=control_names,
        absorb=tuple(dict.fromkeys(as_list(absorb))),
        singleton_count=int(is_singleton.sum()),
        used_rows=kept,
    )


def with_controls(formula: Formula, controls: Sequence[str]) -> Formula:
    """The formula plus ``b_<column> * <column>`` for each control."""
    for name in controls:
        coefficient = f"b_{name}"
        term = (OPERATORS["mul"], Parameter(coefficient), Input(name))
        formula = replace(
            formula,
            nodes=(OPERATORS["add"], *formula.nodes, *term),
            inputs=tuple(dict.fromkeys([*formula.inputs, name])),
            values={**formula.values, coefficient: 0.0} if formula.values else {},
        )
    return formula


def controlled(problem: Problem, names: Sequence[str], columns: np.ndarray) -> Problem:
    """The problem with a linear term for each of some new ``columns`` (controls x rows)."""
    boxes = problem.boxes
    if boxes is not None:
        boxes = np.concatenate([boxes, np.zeros((len(boxes), len(names), 2))], axis=1)
    data = replace(problem.data, columns=np.vstack([problem.data.columns, columns]))
    return Problem(with_controls(problem.formula, names), data, boxes, problem.effects)


def without_controls(formula: Formula, count: int) -> Formula:
    """What `with_controls` was given, with its parameters' present values."""
    curve = replace(formula, nodes=formula.nodes[count : len(formula.nodes) - 3 * count])
    inputs = formula.inputs[: len(formula.inputs) - count]
    return replace(curve, inputs=inputs, values={p: formula.values[p] for p in curve.parameters})


def effects_of(absorb: Sequence[str], panel: Panel, weights: np.ndarray) -> Effects | None:
    """The fixed effects that ``absorb`` names, if any."""
    factors = panel.get_factors(absorb)
    return Effects(factors, weights) if factors else None


def column_of(data: Any, which: Any) -> Any:
    """The column of that name; or ``which`` itself, if it is not a name."""
    if not isinstance(which, str):
        return which
    if which not in data:
        raise InputError(f"The data has no column {which!r}. {suggest(which, map(str, data))}")
    return data[which]


def as_list(names: Sequence[str]) -> list[str]:
    """One name or several."""
    return [names] if isinstance(names, str) else list(names)


def _parse(text: str, data: Any, start: Mapping[str, float]) -> Formula:
    formula = parse_formula(text, {name for name in data if name not in start})
    if not formula.inputs and len(formula.parameters) > 1:
        raise InputError(
            f"The formula {text!r} names no column of the data. {suggest('', map(str, data))}"
        )
    return formula


def _observe(
    formula: Formula, data: Any, y: Any, weights: Any, firm: Any, period: Any
) -> tuple[Observations, Panel, np.ndarray]:
    target, weights = column_of(data, y), column_of(data, weights)
    inputs = {name: as_numbers(column_of(data, name), name) for name in formula.inputs}
    inputs |= {name: np.clip(inputs[name], *limits) for name, limits in formula.limits.items()}
    observations = Observations.checked(inputs, target, weights, y if isinstance(y, str) else "y")
    kept = weighted_rows(weights, len(target))
    panel = Panel.checked(column_of(data, firm), column_of(data, period), len(target))
    return observations, panel.take(kept), kept


def _require_size(problem: Problem) -> None:
    count, rows = len(problem.formula.parameters), len(problem.data)
    if not 0 < count <= MAX_PARAMETERS:
        raise InputError(
            f"The formula has {count} parameters. Give it 1 to {MAX_PARAMETERS}: names that are "
            "not columns of the data, or that are listed in start."
        )
    if rows <= problem.unknowns:
        raise InputError(
            f"There are {rows} rows for {problem.unknowns} parameters. Give more rows."
        )


def _solve(problem: Problem, curve: Formula, given: Mapping[str, float]) -> Solution:
    """Return the best of the solutions tried. ``curve`` is the formula without its controls."""
    solutions = []
    for solution in iterate_solutions(problem, curve, given):
        solutions.append(solution)
        if _is_proper(problem, min(solutions, key=lambda one: one.rss)):
            break
    best = min(solutions, key=lambda solution: solution.rss)
    if best.rss == math.inf:
        raise InputError(
            f"The formula {problem.formula.to_sympy(numbers=False)} is undefined on some rows, "
            "whatever values were tried. Check its logs, roots and divisions, or give start."
        )
    _require_identified(problem, best, given)
    return best


def _is_proper(problem: Problem, solution: Solution) -> bool:
    return solution.rss < math.inf and problem.is_minimum(solution.vector)


def _require_identified(problem: Problem, solution: Solution, given: Mapping[str, float]) -> None:
    """Refuse a parameter that no data could pin down; one that ran off to a limit may stay."""
    rng, never = np.random.default_rng(0), ~problem.identified(solution.vector)
    if never.any() and given:
        values = zip(problem.formula.parameters, solution.vector, strict=True)
        never &= ~problem.identified(np.array([given.get(name, value) for name, value in values]))
    for power in sorted(range(-12, 13), key=abs):
        if not never.any():
            return
        noise = rng.uniform(0.5, 2, len(never))
        trial = np.where(problem.linear, noise, noise * (solution.vector + 1e-9) * 10**power)
        never &= ~problem.identified(trial)
    if never.any():
        names = ", ".join(np.array(problem.formula.parameters)[never])
        raise InputError(
            f"The data cannot tell {names} from the formula's other parameters. Remove or fix "
            "it, and check that each column varies and that its name is spelt as in the data."
        )
