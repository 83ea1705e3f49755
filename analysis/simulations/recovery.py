"""Whether a search found the true form, whatever values it gave the constants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.observations import Observations, as_numbers, typical_size
from erclab.analysis.formulas.response import erc
from erclab.analysis.formulas.starts import solve_from_guesses
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula, Input, Node, Parameter
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import column_scales, independent_columns, orthonormal
from erclab.primitives.operators import OPERATORS, OTHERWISE, Operator
from erclab.primitives.parsing import parse_formula
from erclab.primitives.simplify import canonical, simplify

_PROBES = 256
_MAX_TERMS = 64
_MAX_POWER, _MAX_BASE = 16, 1000  # a power is written out by copying its base
# Shares of a curve's spread, and of a derivative's length, that count as rounding error.
_EXACT, _IN_SPAN = 1e-9, 1e-5


def is_same_form(
    found: Formula | str, truth: Formula | str, inputs: Mapping[str, Any] | pd.DataFrame
) -> bool:
    """Whether some values of its constants make ``found`` the truth, with no term to spare.

    Both are rewritten as ``a + b*U + c*V + ...``, so an intercept and every scale are free. Whole
    and half powers belong to the form. An extra term counts however small its coefficient, a limit
    such as ``tanh(1000*x)`` is not ``sign(x)``, and values at single points do not count.

    Equal rewritten trees settle it. Rewriting misses identities such as ``x/(1 + x) = 1 - 1/(1 +
    x)``, so other pairs are tested for an exact identity at random points. No step is unbounded.

    Parameters
    ----------
    found, truth
        Formulas with values for their parameters, or text with numbers.
    inputs
        Each input's column. The forms need agree only over their ranges: ``abs(x)`` is ``x`` if
        no ``x`` is negative.
    """
    names = tuple(map(str, inputs))
    found, truth = (_in_inputs(formula, names) for formula in (found, truth))
    probes = _probes(truth, inputs)
    found_forms, true_forms = _forms(found, probes), _forms(truth, probes)
    if any(one.nodes == other.nodes for one in found_forms for other in true_forms):
        return True
    curve = Observations(probes, truth.run(probes)[0], np.ones(probes.shape[1]))
    true_problems = [Problem(form, curve) for form in true_forms]
    return any(_is_identical(Problem(form, curve), true_problems) for form in found_forms)


def response_error(found: Formula, truth: Formula, x: Any) -> float:
    """The root mean squared error of a formula's slope at ``x``, over that of the true slope.

    The slope is the response function: 1/(1 + x²) for the arctan. It judges a search whose
    operators cannot write the truth itself. It is NaN if the truth has only steps.
    """
    x = as_numbers(x, "x")
    true_slopes = erc(truth, x)
    x, true_slopes = x[np.isfinite(true_slopes)], true_slopes[np.isfinite(true_slopes)]
    if not true_slopes.any():
        return np.nan
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(erc(found, x) - true_slopes, nan=np.inf)
        return float(np.linalg.norm(errors) / np.linalg.norm(true_slopes))


def free_form(formula: Formula) -> Formula:
    """The same curve with an intercept, and a parameter wherever one can be identified."""

    def apply(operator: Operator, *operands: tuple[Node, ...]) -> tuple[Node, ...]:
        if operator == OPERATORS["pow"] and isinstance(exponent := operands[1][0], float):
            is_simple = (2 * exponent).is_integer() and abs(exponent) <= _MAX_POWER
            if is_simple and len(operands[0]) < _MAX_BASE:
                return _power(operands[0], exponent)
        return operator, *(node for operand in operands for node in operand)

    return canonical(canonical(replace(formula, nodes=formula.fold(lambda leaf: (leaf,), apply))))


def _in_inputs(formula: Formula | str, names: tuple[str, ...]) -> Formula:
    """The formula on all the inputs, with numbers in place of its parameters."""
    if isinstance(formula, str):
        formula = parse_formula(formula, names)
    for node in formula.nodes:
        if isinstance(node, Input) and node.name not in names:
            raise InputError(f"The inputs have no {node.name!r}. {suggest(node.name, names)}")
    values = zip(formula.parameters, formula.vector().tolist(), strict=True)
    return Formula(formula.substitute({Parameter(p): (v,) for p, v in values}).nodes, names)


def _probes(truth: Formula, inputs: Mapping[str, Any] | pd.DataFrame) -> Floats:
    """Points spread as each input is, and between its values, at which the truth is defined."""
    rng = np.random.default_rng(0)
    columns = [as_numbers(column, str(name)) for name, column in inputs.items()]
    probes = np.array([np.quantile(column, rng.random(_PROBES)) for column in columns])
    probes = probes[:, np.isfinite(truth.run(probes)[0])]
    if probes.shape[1] < _PROBES // 8:
        raise InputError("The true formula is undefined on most of the inputs' range. Check both.")
    return probes


def _forms(formula: Formula, probes: Floats) -> list[Formula]:
    """The free form, as it is and multiplied out, without the pieces that no probe falls in."""

    def apply(operator: Operator, *operands: tuple[Node, ...]) -> tuple[Node, ...]:
        if (
            operator == OTHERWISE
            and np.isnan(replace(formula, nodes=operands[0]).run(probes)).all()
        ):
            return operands[1]
        return operator, *(node for operand in operands for node in operand)

    if OPERATORS["pdiv"] in formula.nodes:
        formula = _in_inputs(simplify(formula, probes), formula.inputs)
    collected = free_form(replace(formula, nodes=formula.fold(lambda leaf: (leaf,), apply)))
    expanded = canonical(collected, _MAX_TERMS)
    return [collected] if expanded.nodes == collected.nodes else [collected, expanded]


def _power(base: tuple[Node, ...], exponent: float) -> tuple[Node, ...]:
    """A whole or half power without ``pow``, whose exponent would become a parameter."""
    if exponent < 0:
        return OPERATORS["div"], 1.0, *_power(base, -exponent)
    if exponent <= 1:
        return {0: (1.0,), 0.5: (OPERATORS["sqrt"], *base), 1: base}[exponent]
    if rest := exponent % 1 or exponent % 2:
        return OPERATORS["mul"], *_power(base, rest), *_power(base, exponent - rest)
    return OPERATORS["square"], *_power(base, exponent / 2)


def _is_identical(found: Problem, truths: list[Problem]) -> bool:
    """Whether the found form gives the true curve exactly, and has no freedom that it lacks."""
    if not found.formula.parameters:
        return False
    exact = _EXACT**2 * found.data.variance() * len(found.data)
    if found.linear.all() and _needs_every_term(found, exact):
        return True
    if _freedom(found) > max(map(_freedom, truths)):
        return False
    solution = found.solve(found.solve_linear(found.formula.vector()), steps=200)
    if solution.rss > exact:
        solution = solve_from_guesses(found, {}, steps=200)
    if solution.rss > exact:
        return False
    # An extra term has a coefficient of zero by now, but its derivative still shows.
    allowed = orthonormal(np.hstack([one.jacobian(one.formula.vector()) for one in truths]))
    slopes = np.nan_to_num(found.jacobian(solution.vector), posinf=0, neginf=0)
    slopes /= column_scales(slopes)
    return bool(np.linalg.norm(slopes - allowed @ (allowed.T @ slopes), axis=0).max() < _IN_SPAN)


def _needs_every_term(found: Problem, exact: float) -> bool:
    """Whether all the terms, and no fewer, add up to the truth: as two logs do to log(u*v)."""
    solution = found.solve(found.formula.vector())
    if solution.rss > exact or not found.identified(solution.vector).all():
        return False
    shares = (found.jacobian(solution.vector) * solution.vector).std(axis=0)[1:]
    return bool((shares > _IN_SPAN * found.data.variance() ** 0.5).all())


def _freedom(problem: Problem) -> int:
    """In how many ways the constants can change the curve, at ordinary values of theirs."""
    rng, vector = np.random.default_rng(0), problem.formula.vector()
    size = float(np.median([typical_size(column) for column in problem.data.columns]))
    trials = [vector, *(scale * rng.uniform(0.5, 2, len(vector)) for scale in (1, size, 1 / size))]
    rank, has_slope = 0, np.zeros(len(vector), bool)
    for trial in trials:
        slopes = problem.jacobian(trial)
        if len(slopes := slopes[np.isfinite(slopes).all(axis=1)]):
            rank = max(rank, int(independent_columns(slopes).sum()))
            has_slope |= slopes.any(axis=0)
    # The place of a step, as in sign(x - c), changes the curve although it has no derivative.
    return rank + int((~has_slope).sum())
