"""Operators that users define by a formula, and the names by which settings choose operators."""

import math
import pkgutil
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula, Input, Leaf
from erclab.primitives.kernels.blocks import chain, inlined
from erclab.primitives.operators import Operator, built_in
from erclab.primitives.parsing import parse_formula
from erclab.primitives.settings import OPERATOR_SETS

SIGNS = "signs"
MAX_NODES = 40

_DEFINITION = re.compile(r"\s*(\w+)\s*\(\s*(\w+)\s*(?:,\s*(\w+)\s*)?\)\s*=(.+)", re.DOTALL)


@cache
def define_operator(definition: str, cost: int = 1) -> Operator:
    """An operator from a formula such as ``"soft(u) = u/(1 + abs(u))"``.

    Its derivative, bounds and SymPy form follow from those of the built-in functions in it.
    """
    if not (match := _DEFINITION.fullmatch(definition)):
        raise InputError(
            f"Cannot read the operator {definition!r}. Write it with one or two operands, "
            "as in soft(u) = u/(1 + abs(u))."
        )
    name, operands = match[1], tuple(filter(None, match.group(2, 3)))
    body = parse_formula(match[4], operands)
    if body.parameters or sorted(body.inputs) != sorted(operands) or len(body.nodes) > MAX_NODES:
        raise InputError(
            f"The operator {name!r} must use each of its operands and no other name, "
            f"in at most {MAX_NODES} nodes. Mend its formula."
        )
    point = body.fold(lambda leaf: _point_leaf(leaf, operands), _point_step)
    interval = body.fold(lambda leaf: _interval_leaf(leaf, operands), _interval_step)
    functions = _as_unary(point, interval) if len(operands) == 1 else _as_binary(point, interval)
    recipe = define_operator, (definition, cost)
    symbolic = _symbolic(body, operands)
    return Operator(name, len(operands), *functions, symbolic, cost, definition, recipe)


def resolve_operators(choice: Any) -> tuple[tuple[Operator, ...], bool]:
    """The operators that ``SearchSettings.operators`` names, and whether signs are terminals."""
    chosen = list(dict.fromkeys(_expand(choice)))
    operators = tuple(item for item in chosen if isinstance(item, Operator))
    if not operators:
        raise InputError("gp.operators names no operator. Set it to a list such as [add,mul,atan].")
    return operators, SIGNS in chosen


def import_object(path: str) -> Any:
    """The object at a dotted path in the user's settings."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import {path!r}: {error}. Check its spelling, and that its module is "
            "installed or in the current folder."
        ) from None


def _expand(choice: Any) -> Iterator[Operator | str]:
    if isinstance(choice, list | tuple):
        for item in choice:
            yield from _expand(item)
    elif isinstance(choice, Operator):
        yield choice
    elif not isinstance(choice, str):
        raise InputError(
            f"gp.operators holds {choice!r}. Give names, formulas or Operator objects."
        )
    elif choice in OPERATOR_SETS:
        yield from _expand(OPERATOR_SETS[choice])
    elif "=" in choice:
        yield define_operator(choice)
    elif "." in choice:
        yield from _expand(import_object(choice))
    else:
        yield SIGNS if choice == SIGNS else built_in(choice, also=OPERATOR_SETS)


def _symbolic(body: Formula, operands: tuple[str, ...]) -> Callable[..., Any]:
    def symbolic(*arguments: Any) -> Any:
        return body.to_sympy(inputs=dict(zip(operands, arguments, strict=True)))

    return symbolic


# Each node becomes a small function of both operands, which numba inlines into its parent.
# A point function gives the value and both derivatives; an interval function gives the bounds.


def _point_leaf(leaf: Leaf, operands: tuple[str, ...]) -> Any:
    if not isinstance(leaf, Input):
        return inlined(lambda a, b: (leaf, 0.0, 0.0))
    if leaf.name == operands[0]:
        return inlined(lambda a, b: (a, 1.0, 0.0))
    return inlined(lambda a, b: (b, 0.0, 1.0))


def _point_step(operator: Operator, first: Any, second: Any = None) -> Any:
    value, derivative = inlined(operator.value), inlined(operator.derivative)

    def unary(a: float, b: float) -> tuple[float, float, float]:
        u, u_a, u_b = first(a, b)
        slope = derivative(u, value(u))
        return value(u), chain(slope, u_a), chain(slope, u_b)

    def binary(a: float, b: float) -> tuple[float, float, float]:
        (u, u_a, u_b), (v, v_a, v_b) = first(a, b), second(a, b)
        by_u, by_v = derivative(u, v, value(u, v))
        return value(u, v), chain(by_u, u_a) + chain(by_v, v_a), chain(by_u, u_b) + chain(by_v, v_b)

    return inlined(binary if second else unary)


def _interval_leaf(leaf: Leaf, operands: tuple[str, ...]) -> Any:
    if not isinstance(leaf, Input):
        return inlined(lambda a, b: (leaf, leaf))
    return inlined((lambda a, b: a) if leaf.name == operands[0] else (lambda a, b: b))


def _interval_step(operator: Operator, first: Any, second: Any = None) -> Any:
    bounds = inlined(operator.bounds)

    def unary(a: Any, b: Any) -> Any:
        u = first(a, b)
        return bounds(*u) if math.isfinite(u[0] + u[1]) else (math.nan, math.nan)

    def binary(a: Any, b: Any) -> Any:
        u = first(a, b) + second(a, b)
        return bounds(*u) if math.isfinite(u[0] + u[1] + u[2] + u[3]) else (math.nan, math.nan)

    return inlined(binary if second else unary)


def _as_unary(point: Any, interval: Any) -> tuple[Any, Any, Any]:
    return (
        lambda a: point(a, 0.0)[0],
        lambda a, y: point(a, 0.0)[1],
        lambda low, high: interval((low, high), (0.0, 0.0)),
    )


def _as_binary(point: Any, interval: Any) -> tuple[Any, Any, Any]:
    return (
        lambda a, b: point(a, b)[0],
        lambda a, b, y: point(a, b)[1:],
        lambda a_low, a_high, b_low, b_high: interval((a_low, a_high), (b_low, b_high)),
    )
