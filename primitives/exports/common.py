"""What the code exporters share: safe names, and numbers that lose no digit."""

import re
from collections.abc import Collection
from typing import Any

import sympy

from erclab.primitives.formula import Formula


class ExactFloats:
    """A mixin for SymPy's printers, which otherwise stop at 15 digits."""

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))


def make_identifier(text: str, joiner: str = "_") -> str:
    """Return the ASCII letters and digits of ``text`` as a name that starts with a letter."""
    name = joiner.join(re.findall("[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else f"x{name}"


def identifiers(formula: Formula, reserved: Collection[str], joiner: str = "_") -> dict[str, str]:
    """For each input, a distinct name of ASCII letters and digits that starts with a letter."""
    names: dict[str, str] = {}
    for column in formula.inputs:
        name = make_identifier(column, joiner)
        while name in reserved or name in names.values():
            name += "1"
        names[column] = name
    return names


def expression(formula: Formula, names: dict[str, str]) -> sympy.Expr:
    """The formula in these names. A constant still mentions an input, to give a value a row."""
    symbols = {column: sympy.Symbol(name) for column, name in names.items()}
    result = formula.to_sympy(inputs=symbols)
    if symbols and not result.free_symbols:
        nothing = sympy.Mul(0, next(iter(symbols.values())), evaluate=False)
        return sympy.Add(result, nothing, evaluate=False)
    return result


def limits(formula: Formula, names: dict[str, str]) -> list[tuple[str, float, float]]:
    """The name, lowest and highest value of each input that is clipped."""
    return [
        (names[column], float(low), float(high)) for column, (low, high) in formula.limits.items()
    ]
