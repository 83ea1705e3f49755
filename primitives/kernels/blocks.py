"""Wrap an operator's scalar functions into one C function that works on a block of rows.

The evaluator calls these by address, so it is compiled once, whatever operators a user adds.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from erclab.primitives.kernels.jit import (
    ARITHMETIC,
    BLOCK_SIGNATURE,
    KERNEL_DIGEST,
    doubles,
    is_cache_writable,
)

# A block function's tasks. The first three give values; an operand is a block or one number.
VALUES, FIRST_IS_NUMBER, SECOND_IS_NUMBER, FIRST_ADJOINT, SECOND_ADJOINT, BOUNDS = range(6)

# Each operator's copy of a template has its own functions under these names.
value: Any = None
derivative: Any = None
bounds: Any = None


def compile_block(arity: int, functions: dict[str, Any], cache_name: str | None) -> Any:
    """The C function for ``value``, ``derivative`` and ``bounds``; cached if it has a name."""
    template = _unary if arity == 1 else _binary
    compiled = {name: inlined(function) for name, function in functions.items()}
    # Globals, not a closure: numba's cache key would hash a closure's functions, which vary.
    block = FunctionType(template.__code__, globals() | compiled)
    block.__qualname__ = f"{cache_name}_{KERNEL_DIGEST}"
    is_cached = cache_name is not None and is_cache_writable()
    return numba.cfunc(BLOCK_SIGNATURE, cache=is_cached, **ARITHMETIC)(block)


def inlined(function: Callable[..., Any]) -> Any:
    """A scalar function that compiled code can call too. Python still calls it as it is."""
    if numba.extending.is_jitted(function):
        return function

    def wrapper(*operands: Any) -> Any:
        return function(*operands)

    options = ARITHMETIC | {"forceinline": True}
    numba.extending.overload(wrapper, jit_options=options, strict=False)(lambda *_: function)
    return wrapper


@inlined
def chain(adjoint: float, slope: float) -> float:
    """The chain rule, in which zero beats infinity, as in d/dc sqrt(c*x) at x = 0."""
    product = adjoint * slope
    return product if (adjoint != 0.0) & (slope != 0.0) else 0.0


def _unary(
    task: int, rows: int, target: int, first: int, _second: int, result: int, adjoint: int
) -> None:
    out, a = doubles(target), doubles(first)
    if task == VALUES:
        for row in range(rows):
            out[row] = value(a[row])
    elif task == FIRST_ADJOINT:
        y, incoming = doubles(result), doubles(adjoint)
        for row in range(rows):
            out[row] = chain(incoming[row], derivative(a[row], y[row]))
    else:
        out[0], out[1] = bounds(a[0], a[1])


def _binary(
    task: int, rows: int, target: int, first: int, second: int, result: int, adjoint: int
) -> None:
    out, a, b = doubles(target), doubles(first), doubles(second)
    y, incoming = doubles(result), doubles(adjoint)
    if task == VALUES:
        for row in range(rows):
            out[row] = value(a[row], b[row])
    elif task == FIRST_IS_NUMBER:
        number = a[0]
        for row in range(rows):
            out[row] = value(number, b[row])
    elif task == SECOND_IS_NUMBER:
        number = b[0]
        for row in range(rows):
            out[row] = value(a[row], number)
    elif task == FIRST_ADJOINT:
        for row in range(rows):
            out[row] = chain(incoming[row], derivative(a[row], b[row], y[row])[0])
    elif task == SECOND_ADJOINT:
        for row in range(rows):
            out[row] = chain(incoming[row], derivative(a[row], b[row], y[row])[1])
    else:
        out[0], out[1] = bounds(a[0], a[1], b[0], b[1])
