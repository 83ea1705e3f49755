"""What the canonical form needs to know of an operator, found by trying it on some numbers.

So a user's operator is simplified as well as a built-in one, with nothing more to declare.
"""

import itertools
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy

from erclab.primitives.errors import InputError
from erclab.primitives.kernels import tables
from erclab.primitives.operators import Operator

_ROLES = {
    "add": tables.ADD,
    "sub": tables.SUBTRACT,
    "mul": tables.MULTIPLY,
    "div": tables.DIVIDE,
    "square": tables.SQUARE,
    "pow": tables.POWER,
    "sign": tables.SIGN,
    "abs": tables.ABSOLUTE,
    "log": tables.LOGARITHM,
    "exp": tables.EXPONENTIAL,
}
_SIZES = (1e-12, 1e-4, 0.3, 0.8, 1.7, 6.1, 1e3, 1e12)
_PROBES = (*_SIZES, *(-size for size in _SIZES))


class Traits(NamedTuple):
    """The fields of `tables.OPCODE` of the same names."""

    role: int
    parity: int
    degree: float


@cache
def traits_of(operator: Operator) -> Traits:
    """Find an operator's traits, and check that a user's is consistent."""
    if not operator.is_built_in:
        _check(operator)
    points = np.array(list(itertools.product(_PROBES, repeat=operator.arity)))
    values, mirrored, scaled = (
        np.array([operator(*point) for point in points * scale], float) for scale in (1, -1, 1024)
    )
    parities = [p for p in (1, -1) if operator.arity == 1 and _agree(mirrored, p * values)]
    with np.errstate(all="ignore"):
        ratios = scaled / values
        ratios = ratios[np.isfinite(ratios) & (ratios > 0)]
        is_homogeneous = len(ratios) and _agree(scaled, ratios[0] * values)
    return Traits(
        _ROLES.get(operator.name, tables.OTHER) if operator.is_built_in else tables.OTHER,
        parities[0] if parities else 0,
        round(math.log2(ratios[0]) / 10, 12) if is_homogeneous else math.nan,
    )


def _agree(one: Any, other: Any, tolerance: float = 1e-10, floor: float = 0.0) -> bool:
    return bool(np.allclose(one, other, rtol=tolerance, atol=floor, equal_nan=True))


def _check(operator: Operator) -> None:
    """A slip in one of an operator's four definitions would give wrong numbers silently."""
    step = 1e-6
    for point in np.array([(0.31, 0.83), (1.7, 0.47), (-0.59, 1.3), (2.9, -0.71)]):
        point = point[: operator.arity]
        value = operator(*point)
        if not np.isfinite(value):
            continue
        slopes = [
            (operator(*(point + shift)) - operator(*(point - shift))) / (2 * step)
            for shift in step * np.eye(operator.arity)
        ]
        with np.errstate(all="ignore"):
            low, high = operator.bounds(*np.ravel([(x - 0.1, x + 0.1) for x in point]))
            derivative = operator.derivative(*point, value)
        printed = sympy.N(operator.symbolic(*map(sympy.Float, point)))
        faults = {
            "derivative": not _agree(derivative, slopes, 1e-4, 1e-7),
            "bounds": value < low or value > high,
            "symbolic": not (printed.is_real and _agree(float(printed), value, 1e-9, 1e-12)),
        }
        for part, is_wrong in faults.items():
            if is_wrong:
                raise InputError(
                    f"Operator {operator.name!r}: `{part}` disagrees with `value` at "
                    f"{point.tolist()}. Correct it, or build the operator with define_operator."
                )
