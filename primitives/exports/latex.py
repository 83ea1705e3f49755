"""LaTeX for a manuscript. Names stay text, whatever they hold."""

import re
from collections.abc import Mapping
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from erclab.primitives.escaping import escape_latex
from erclab.primitives.formula import Formula


def to_latex(
    formula: Formula, *, numbers: bool = True, labels: Mapping[str, str] | None = None
) -> str:
    """The expression for math mode, rounded to four digits. ``labels`` renames inputs."""
    symbols = {name: sympy.Symbol((labels or {}).get(name, name)) for name in formula.inputs}
    return _Printer().doprint(formula.to_sympy(numbers=numbers, inputs=symbols))


class _Printer(LatexPrinter):
    def __init__(self) -> None:
        super().__init__({"inv_trig_style": "full", "mul_symbol": r"\,", "order": "none"})

    def _print_Symbol(self, symbol: Any, style: str = "plain") -> str:
        if match := re.fullmatch(r"([A-Za-z])(\d*)", symbol.name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else match[1]
        return rf"\text{{{escape_latex(symbol.name)}}}"

    def _print_Float(self, number: Any) -> str:
        mantissa, _, exponent = f"{float(number):.4g}".partition("e")
        return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa
