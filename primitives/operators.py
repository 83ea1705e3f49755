"""The operators of the language. Each is defined here once, with all that the engine needs."""

import math
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from numba.extending import register_jitable

from erclab.primitives.errors import InputError, suggest
from erclab.primitives.kernels import elementary
from erclab.primitives.kernels.blocks import compile_block
from erclab.primitives.kernels.jit import source_digest

Interval = tuple[float, float]

# Protected division gives this, with the numerator's sign, when the denominator is below that.
GUARD_VALUE = 1e6
GUARD_THRESHOLD = 1e-9


@dataclass(frozen=True)
class Operator:
    """A function of one or two numbers that formulas may use.

    ``value``, ``derivative`` and ``bounds`` are scalar functions that numba can compile.
    `define_operator` builds all of them from a formula.

    Parameters
    ----------
    name
        An identifier.
    arity
        1 or 2.
    value
        ``value(a)`` or ``value(a, b)``.
    derivative
        ``derivative(a, y)`` or ``derivative(a, b, y)``, where ``y`` is the value. With two
        operands it returns both partial derivatives.
    bounds
        ``bounds(low, high)``, or with a second pair for ``b``: an interval that holds every value
        on those intervals, or NaNs if there may be a pole or an undefined point.
    symbolic
        The same function of SymPy expressions.
    cost
        What the operator adds to a formula's size.
    """

    name: str
    arity: int
    value: Callable[..., Any] = field(compare=False, repr=False)
    derivative: Callable[..., Any] = field(compare=False, repr=False)
    bounds: Callable[..., Any] = field(compare=False, repr=False)
    symbolic: Callable[..., Any] = field(compare=False, repr=False)
    cost: int = 1
    # Survives pickling, so that a worker compiles an operator once however often it is sent.
    identity: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False)
    recipe: tuple[Callable[..., Operator], tuple[Any, ...]] | None = field(
        default=None, compare=False, repr=False
    )

    def __post_init__(self) -> None:
        if not self.name.isidentifier() or self.arity not in (1, 2) or self.cost < 1:
            raise InputError(
                f"Operator {self.name!r} needs an identifier for a name, one or two operands, "
                "and a cost of at least 1."
            )

    def __call__(self, *operands: float) -> Any:
        """The value in plain Python, as `deap.gp.compile` uses it."""
        with np.errstate(all="ignore"):
            return self.value(*map(np.float64, operands))

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Neither lambdas nor closures pickle, so these operators are built again instead.
        if self.recipe is not None:
            return self.recipe
        return super().__reduce_ex__(protocol)

    @property
    def is_built_in(self) -> bool:
        return self.identity == _BUILT_IN


def built_in(name: str, also: Iterable[str] = ()) -> Operator:
    """The built-in operator of this name. ``also`` has more names to suggest in its place."""
    if name not in _ALL:
        raise InputError(f"There is no operator {name!r}. {suggest(name, [*OPERATORS, *also])}")
    return _ALL[name]


@cache
def block_of(operator: Operator) -> Any:
    """The operator's compiled block function. The cache keeps its address valid."""
    functions = {name: getattr(operator, name) for name in ("value", "derivative", "bounds")}
    cache_name = f"{operator.name}_{_DIGEST}" if operator.is_built_in else None
    return compile_block(operator.arity, functions, cache_name)


@register_jitable
def _product_bounds(a_low: float, a_high: float, b_low: float, b_high: float) -> Interval:
    corners = a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high
    return min(corners), max(corners)


@register_jitable(error_model="numpy")
def _ratio_bounds(a_low: float, a_high: float, b_low: float, b_high: float) -> Interval:
    if b_low <= 0.0 <= b_high:
        return math.nan, math.nan
    return _product_bounds(a_low, a_high, 1.0 / b_high, 1.0 / b_low)


@register_jitable
def _abs_bounds(low: float, high: float) -> Interval:
    return max(low, -high, 0.0), max(-low, high)


def _square_bounds(low: float, high: float) -> Interval:
    least, most = _abs_bounds(low, high)
    return least * least, most * most


def _power_bounds(a_low: float, a_high: float, b_low: float, b_high: float) -> Interval:
    is_whole = b_low == b_high == np.floor(b_low)
    if (a_low < 0.0 and not is_whole) or (a_low <= 0.0 <= a_high and b_low < 0.0):
        return math.nan, math.nan
    nearest_zero = min(max(a_low, 0.0), a_high)
    values = a_low**b_low, a_low**b_high, a_high**b_low, a_high**b_high, nearest_zero**b_low
    return min(values), max(values)


def _power_derivative(a: float, b: float, y: float) -> Interval:
    return b * a ** (b - 1.0), y * np.log(a) if y != 0.0 else 0.0


@register_jitable
def _sign(a: float) -> float:
    return 1.0 if a > 0.0 else -1.0 if a < 0.0 else 0.0 * a


def _guarded_ratio(a: float, b: float) -> float:
    ratio = a / b
    return GUARD_VALUE * _sign(a) if abs(b) < GUARD_THRESHOLD else ratio


def _guarded_derivative(a: float, b: float, y: float) -> Interval:
    return (0.0, 0.0) if abs(b) < GUARD_THRESHOLD else (1.0 / b, -y / b)


def _piecewise(*pieces: Any) -> Any:
    return sympy.Piecewise(*pieces, evaluate=False)


def _is_tiny(a: Any) -> Any:
    return sympy.Lt(_unevaluated(sympy.Abs)(a), GUARD_THRESHOLD, evaluate=not a.free_symbols)


def _unevaluated(function: Any) -> Callable[[Any], Any]:
    """Apply a SymPy function as written: its own rewriting has no bound on its time."""
    return lambda a: function(a, evaluate=not a.free_symbols)


def _increasing(
    name: str, value: Callable[..., Any], derivative: Callable[..., Any], symbolic: Any
) -> Operator:
    def bounds(low: float, high: float) -> Interval:
        return value(low), value(high)

    return _operator(
        name, 1, value=lambda a: value(a), derivative=derivative, bounds=bounds, symbolic=symbolic
    )


def _operator(name: str, arity: int, **functions: Any) -> Operator:
    return Operator(name, arity, **functions, identity=_BUILT_IN, recipe=(built_in, (name,)))


_BUILT_IN = "built in"
_DIGEST = source_digest(Path(__file__))

OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        _operator(
            "add",
            2,
            value=lambda a, b: a + b,
            derivative=lambda a, b, y: (1.0, 1.0),
            bounds=lambda a_low, a_high, b_low, b_high: (a_low + b_low, a_high + b_high),
            symbolic=lambda a, b: a + b,
        ),
        _operator(
            "sub",
            2,
            value=lambda a, b: a - b,
            derivative=lambda a, b, y: (1.0, -1.0),
            bounds=lambda a_low, a_high, b_low, b_high: (a_low - b_high, a_high - b_low),
            symbolic=lambda a, b: a - b,
        ),
        _operator(
            "mul",
            2,
            value=lambda a, b: a * b,
            derivative=lambda a, b, y: (b, a),
            bounds=_product_bounds,
            symbolic=lambda a, b: a * b,
        ),
        _operator(
            "div",
            2,
            value=lambda a, b: a / b,
            derivative=lambda a, b, y: (1.0 / b, -y / b),
            bounds=_ratio_bounds,
            symbolic=lambda a, b: a / b,
        ),
        _operator(
            "pdiv",
            2,
            value=_guarded_ratio,
            derivative=_guarded_derivative,
            bounds=_ratio_bounds,
            symbolic=lambda a, b: _piecewise(
                (GUARD_VALUE * _unevaluated(sympy.sign)(a), _is_tiny(b)), (a / b, True)
            ),
        ),
        _operator(
            "pow",
            2,
            value=lambda a, b: a**b,
            derivative=_power_derivative,
            bounds=_power_bounds,
            symbolic=lambda a, b: sympy.Pow(a, b, evaluate=bool(b.is_Integer and abs(b) <= 64)),
        ),
        _operator(
            "abs",
            1,
            value=lambda a: abs(a),
            derivative=lambda a, y: _sign(a),
            bounds=_abs_bounds,
            symbolic=_unevaluated(sympy.Abs),
        ),
        _operator(
            "square",
            1,
            value=lambda a: a * a,
            derivative=lambda a, y: 2.0 * a,
            bounds=_square_bounds,
            symbolic=lambda a: a**2,
        ),
        _operator(
            "sin",
            1,
            value=lambda a: np.sin(a),
            derivative=lambda a, y: np.cos(a),
            bounds=lambda low, high: (-1.0, 1.0),
            symbolic=_unevaluated(sympy.sin),
        ),
        _operator(
            "cos",
            1,
            value=lambda a: np.cos(a),
            derivative=lambda a, y: -np.sin(a),
            bounds=lambda low, high: (-1.0, 1.0),
            symbolic=_unevaluated(sympy.cos),
        ),
        _increasing("sign", _sign, lambda a, y: 0.0, _unevaluated(sympy.sign)),
        _increasing(
            "atan", elementary.atan, lambda a, y: 1 / (1 + a * a), _unevaluated(sympy.atan)
        ),
        _increasing("tanh", elementary.tanh, lambda a, y: 1 - y * y, _unevaluated(sympy.tanh)),
        _increasing("exp", elementary.exp, lambda a, y: y, _unevaluated(sympy.exp)),
        _increasing("log", elementary.log, lambda a, y: 1 / a, _unevaluated(sympy.log)),
        _increasing("sqrt", np.sqrt, lambda a, y: 0.5 / y, _unevaluated(sympy.sqrt)),
    )
}

# `otherwise(where_tiny(u, a), b)` is a where protected division by u is guarded, and else b.
WHERE_TINY = _operator(
    "where_tiny",
    2,
    value=lambda u, a: a if abs(u) < GUARD_THRESHOLD else math.nan,
    derivative=lambda u, a, y: (0.0, 1.0 if abs(u) < GUARD_THRESHOLD else 0.0),
    bounds=lambda u_low, u_high, a_low, a_high: (a_low, a_high),
    symbolic=lambda u, a: (a, _is_tiny(u)),
)
OTHERWISE = _operator(
    "otherwise",
    2,
    value=lambda a, b: b if math.isnan(a) else a,
    derivative=lambda a, b, y: (0.0, 1.0) if math.isnan(a) else (1.0, 0.0),
    bounds=lambda a_low, a_high, b_low, b_high: (min(a_low, b_low), max(a_high, b_high)),
    symbolic=lambda piece, b: _piecewise(piece, *b.args if b.is_Piecewise else [(b, True)]),
)
_ALL = OPERATORS | {operator.name: operator for operator in (WHERE_TINY, OTHERWISE)}
