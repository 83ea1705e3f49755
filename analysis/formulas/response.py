"""The earnings response coefficient as a function of the surprise: a formula's slope."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula, Input, Parameter
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.operators import OPERATORS, OTHERWISE

_FLAT_FRACTION = 0.01


@dataclass(frozen=True)
class Jump:
    """A formula's limit just below a surprise of zero, its value there, and its limit above."""

    below: float
    at_zero: float
    above: float

    @property
    def size(self) -> float:
        return self.above - self.below


def erc(
    formula: Formula | FormulaFit, surprise: Any, name: str | None = None, **others: float
) -> Floats:
    """The formula's exact slope at each surprise.

    It is 0 beyond the formula's limits. At zero it is NaN if there is a jump or a kink, since no
    slope describes those, and infinite if the curve is vertical there.

    Parameters
    ----------
    name, **others
        With several inputs: which is the surprise, and a value for each of the others.
    """
    formula = formula.formula if isinstance(formula, FormulaFit) else formula
    name = surprise_name(formula, name, others)
    points = np.atleast_1d(np.asarray(surprise, float))
    slopes = _slopes(formula, name, points, others)
    if (points == 0).any():
        left, right, farther = _slopes(
            formula, name, _near_zero(formula) * np.array([-1, 1, 4]), others
        )
        if jump_at_zero(formula, name, **others) or not np.isclose(left, right, 1e-3, 1e-30):
            right = np.nan
        elif abs(right) > 1.01 * abs(farther):
            right *= np.inf
        slopes[points == 0] = right
    low, high = formula.limits.get(name, (-np.inf, np.inf))
    return np.where((points < low) | (points > high), 0.0, slopes)


def jump_at_zero(formula: Formula, name: str | None = None, **others: float) -> Jump | None:
    """The step that the formula takes at a surprise of zero, or None if it is continuous there."""
    name = surprise_name(formula, name, others)
    values = formula(others | {name: _near_zero(formula) * np.array([-2, -1, 0, 1, 2])})
    with np.errstate(invalid="ignore"):
        jump = Jump(2 * values[1] - values[0], values[2], 2 * values[3] - values[4])
    tolerance = 1e-7 if OTHERWISE in formula.nodes else 1e-12
    is_continuous = np.allclose([jump.below, jump.above], jump.at_zero, tolerance, tolerance / 100)
    if OTHERWISE not in formula.nodes:
        # A high root is still approaching its limit here, whereas a jump keeps its size.
        farther = formula(others | {name: _near_zero(formula) ** 0.5 * np.array([-1, 1])})
        with np.errstate(invalid="ignore"):
            near_gap, far_gap = (np.abs(v - jump.at_zero).max() for v in (values[[1, 3]], farther))
        is_continuous = is_continuous or bool(near_gap < far_gap / 2)
    return None if is_continuous or np.isnan(values[[1, 3]]).any() else jump


def surprise_name(formula: Formula, name: str | None, others: dict[str, float]) -> str:
    """The input that varies."""
    free = [column for column in formula.inputs if column not in others]
    if name is None and len(free) == 1:
        return free[0]
    if name not in formula.inputs:
        raise InputError(f"Say which input is the surprise. {suggest(name or '', formula.inputs)}")
    return name


def _near_zero(formula: Formula) -> float:
    """Protected division has a flat piece around zero, which the limits must stay outside."""
    return 1e-7 if OTHERWISE in formula.nodes else 1e-80


def _slopes(formula: Formula, name: str, points: Floats, others: dict[str, float]) -> Floats:
    """The derivative in a parameter that shifts the input is the derivative in the input."""
    shift = Parameter(" shift")
    shifted = formula.substitute({Input(name): (OPERATORS["add"], Input(name), shift)})
    if shift.name not in shifted.parameters:
        return np.zeros(len(points))
    shifted = replace(shifted, values={**formula.values, shift.name: 0.0})
    derivatives = shifted.run(shifted.columns_of(others | {name: points}), derivatives=True)
    return derivatives[1 + shifted.parameters.index(shift.name)]


def compute_reportable_slopes(formula: Formula, surprises: Any) -> Floats:
    """Return `erc` of a formula in one input, with NaN where its slope says nothing of the ERC.

    That is where the formula is vertical, and where it is flat beside its own rise over its
    limits, as a constant and a step are.
    """
    slopes = erc(replace(formula, limits={}), surprises)
    ((name, (low, high)),) = formula.limits.items()
    with np.errstate(all="ignore"):
        rise = np.ptp(formula({name: np.array([low, high])}))
    is_flat = np.abs(slopes) * (high - low) <= _FLAT_FRACTION * np.nan_to_num(rise, posinf=0)
    return np.where(is_flat | np.isinf(slopes), np.nan, slopes)
