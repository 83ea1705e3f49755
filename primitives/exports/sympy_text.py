"""Text that `sympy.sympify` reads back."""

import builtins
import keyword
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from erclab.primitives.exports.common import ExactFloats
from erclab.primitives.formula import Formula


def to_sympy_text(formula: Formula, *, numbers: bool = True) -> str:
    """The bare expression, without the formula's limits."""
    return _Printer().doprint(formula.to_sympy(numbers=numbers))


class _Printer(ExactFloats, StrPrinter):
    def _print_Symbol(self, symbol: Any) -> str:
        name = symbol.name
        is_taken = keyword.iskeyword(name) or hasattr(sympy, name) or hasattr(builtins, name)
        return name if name.isidentifier() and not is_taken else f"Symbol({name!r})"
