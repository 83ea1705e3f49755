"""A Wolfram Language definition."""

from typing import Any

from sympy.printing.mathematica import MCodePrinter

from erclab.primitives.exports.common import expression, identifiers, limits
from erclab.primitives.formula import Formula


def to_mathematica(formula: Formula) -> str:
    """The definition of ``predict``."""
    # An underscore is a pattern there, and every built-in name starts with a capital.
    names = identifiers(formula, {"predict"}, joiner="")
    names = {column: f"${name}" if name[0].isupper() else name for column, name in names.items()}
    clipped = {
        name: f"Clip[{name}, {{{_number(low)}, {_number(high)}}}]"
        for name, low, high in limits(formula, names)
    }
    body = expression(formula, {column: clipped.get(name, name) for column, name in names.items()})
    arguments = ", ".join(f"{name}_" for name in names.values())
    return f"predict[{arguments}] := {_Printer({'strict': True}).doprint(body)}\n"


def _number(value: float) -> str:
    mantissa, _, exponent = repr(value).partition("e")
    return f"{float(mantissa)}*^{int(exponent)}" if exponent else mantissa


class _Printer(MCodePrinter):
    def _print_Float(self, number: Any) -> str:
        return _number(float(number))

    def _print_Abs(self, call: Any) -> str:
        return f"Abs[{self._print(call.args[0])}]"

    def _print_sign(self, call: Any) -> str:
        return f"Sign[{self._print(call.args[0])}]"

    def _print_Piecewise(self, call: Any) -> str:
        *pieces, (otherwise, _) = call.args
        cases = ", ".join(f"{{{self._print(a)}, {self._print(test)}}}" for a, test in pieces)
        return f"Piecewise[{{{cases}}}, {self._print(otherwise)}]"
