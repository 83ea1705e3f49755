"""atan, tanh, exp and log without branches or library calls, so that loops over them vectorise.

Each reduces its argument and sums a Taylor series, to within a few units in the last place.
Called from plain Python they are NumPy's functions.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from erclab.primitives.kernels.jit import ARITHMETIC, from_bits, to_bits

_ATAN_SERIES = np.array([(-1) ** k / (2 * k + 1) for k in range(20)])
_ATANH_SERIES = np.array([1 / (2 * k + 1) for k in range(11)])
_EXPM1_SERIES = np.array([1 / math.factorial(k + 1) for k in range(13)])

_TAN_EIGHTH = math.tan(math.pi / 8)
_LOG2 = math.log(2)
# log(2) in two parts, the first so short that its product with an exponent is exact.
_LOG2_HIGH = 0.693359375
_LOG2_LOW = -2.1219444005469057e-4
# Adding this rounds a small float to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023


def _vectorised(reference: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that is ``reference`` in Python, and the decorated body under numba."""

    def decorate(body: Callable[..., Any]) -> Callable[[float], Any]:
        def function(x: float) -> Any:
            return reference(x)

        function.__name__ = function.__qualname__ = body.__name__
        options = ARITHMETIC | {"forceinline": True}
        overload(function, jit_options=options, strict=False)(lambda x: body)
        return function

    return decorate


def _polynomial(coefficients: Any) -> Callable[[float], Any]:
    def horner(x: float) -> float:
        total = coefficients[-1]
        for index in range(len(coefficients) - 2, -1, -1):
            total = total * x + coefficients[index]
        return total

    return _vectorised(horner)(horner)


_atan_over_x = _polynomial(_ATAN_SERIES)
_atanh_over_x = _polynomial(_ATANH_SERIES)
_expm1_over_x = _polynomial(_EXPM1_SERIES)


@_vectorised(NotImplemented)
def _split_exponential(x: float) -> tuple[int, float]:
    """(k, m) such that exp(x) = 2**k * (1 + m)."""
    shifted = x * (1 / _LOG2) + _ROUNDER
    whole = shifted - _ROUNDER
    rest = x - whole * _LOG2_HIGH - whole * _LOG2_LOW
    return to_bits(shifted) - to_bits(_ROUNDER), rest * _expm1_over_x(rest)


@_vectorised(np.exp2)
def _power_of_two(x: int) -> float:
    return from_bits((x + _EXPONENT_BIAS) << _MANTISSA_BITS)


@_vectorised(np.exp)
def exp(x: float) -> float:
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    exponent, excess = _split_exponential(x)
    # In two factors, since 2**exponent alone can overflow where the product does not.
    half = exponent >> 1
    return (1.0 + excess) * _power_of_two(half) * _power_of_two(exponent - half)


@_vectorised(np.tanh)
def tanh(x: float) -> float:
    size = 20.0 if abs(x) > 20.0 else abs(x)
    exponent, excess = _split_exponential(2.0 * size)
    scale = _power_of_two(exponent)
    expm1 = scale * excess + (scale - 1.0)
    return math.copysign(expm1 / (expm1 + 2.0), x)


@_vectorised(np.arctan)
def atan(x: float) -> float:
    size = abs(x)
    small, large = size < _TAN_EIGHTH, size > 1 / _TAN_EIGHTH
    base = 0.0 if small else math.pi / 2 if large else math.pi / 4
    top = size if small else -1.0 if large else size - 1.0
    bottom = 1.0 if small else size if large else size + 1.0
    rest = top / bottom
    return math.copysign(base + rest * _atan_over_x(rest * rest), x)


@_vectorised(np.log)
def log(x: float) -> float:
    subnormal = x < 2.0**-1022
    bits = to_bits(x * 2.0**54 if subnormal else x)
    exponent = (bits - to_bits(math.sqrt(0.5))) >> _MANTISSA_BITS
    mantissa = from_bits(bits - (exponent << _MANTISSA_BITS))
    whole = from_bits(exponent + to_bits(_ROUNDER)) - _ROUNDER - (54.0 if subnormal else 0.0)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = whole * _LOG2 + 2.0 * ratio * _atanh_over_x(ratio * ratio)
    value = value if x < math.inf else x
    return value if x > 0.0 else -math.inf if x == 0.0 else math.nan
