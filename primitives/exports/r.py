"""A vectorised R function."""

from typing import Any

from sympy.printing.rcode import RCodePrinter, reserved_words

from erclab.primitives.exports.common import ExactFloats, expression, identifiers, limits
from erclab.primitives.formula import Formula


def to_r(formula: Formula) -> str:
    """The source of ``predict_formula``."""
    names = identifiers(formula, {*reserved_words, "in", "pi"})
    body = _Printer({"strict": True, "contract": False}).doprint(expression(formula, names))
    return "\n".join(
        [
            f"predict_formula <- function({', '.join(names.values())}) {{",
            *(
                f"  {x} <- pmin(pmax({x}, {low}), {high})"
                for x, low, high in limits(formula, names)
            ),
            f"  {body}\n}}\n",
        ]
    )


class _Printer(ExactFloats, RCodePrinter):
    # SymPy writes max and min, which would collapse a column to one number.
    def _print_Max(self, call: Any) -> str:
        return f"pmax({self.stringify(call.args, ', ')})"

    def _print_Min(self, call: Any) -> str:
        return f"pmin({self.stringify(call.args, ', ')})"
