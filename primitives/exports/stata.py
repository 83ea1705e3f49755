"""A Stata command that generates the predictions."""

import itertools
import re
from typing import Any

from sympy.printing.str import StrPrinter

from erclab.primitives.exports.common import ExactFloats, expression, limits, make_identifier
from erclab.primitives.formula import Formula

_RESERVED = re.compile(
    r"alias|byte|double|float|if|in|int|long|str\d+|strL|using|with"
    r"|_(all|b|coef|cons|n|N|pi|pred|rc|se|skip|r_(b|ci|cri|crlb|crub|df|lb|p|se|ub|z|z_abs))"
)
_MAX_NAME_LENGTH = 32
_FUNCTIONS = {"Abs": "abs", "log": "ln", "ceiling": "ceil", "Max": "max", "Min": "min"} | {
    name: name
    for name in "sign exp floor sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()  # noqa: SIM905
}


def to_stata(formula: Formula) -> str:
    """Return a command that puts the formula's values in the variable ``predicted``.

    An input keeps its name if that is valid in Stata. Otherwise a comment gives the name to use.
    """
    taken = set(filter(_is_valid_name, formula.inputs))
    names, comments = {name: name for name in taken}, ""
    for column in formula.inputs:
        if column not in names:
            names[column] = _make_unique_name(column, taken)
            # A comment ends at a line break, and Stata also interprets /*, ///, $ and ` in it.
            label = re.sub(r"[^\w .,:()%&+<>=-]", "?", column)
            comments += f'* Rename the variable "{label}" to {names[column]} first.\n'
    # clip() keeps a missing value missing, where min() and max() would drop it.
    clipped = {name: f"clip({name}, {low}, {high})" for name, low, high in limits(formula, names)}
    arguments = {column: clipped.get(names[column], names[column]) for column in formula.inputs}
    body = _Printer().doprint(expression(formula, arguments)).replace("**", "^")
    return f"{comments}generate double {_make_unique_name('predicted', taken)} = {body}\n"


def _is_valid_name(name: str) -> bool:
    has_valid_characters = all(c.isalpha() or c.isdecimal() or c == "_" for c in name)
    is_valid = has_valid_characters and name.isidentifier() and len(name) <= _MAX_NAME_LENGTH
    return is_valid and not _RESERVED.fullmatch(name)


def _make_unique_name(text: str, taken: set[str]) -> str:
    """Return a valid name that resembles ``text``, and add it to ``taken``."""
    stem = make_identifier(text)
    suffixes = itertools.chain([""], map(str, itertools.count(1)))
    # Every "str" with digits after it is reserved.
    stem = f"x{stem}" if re.fullmatch(r"str\d*", stem) else stem
    candidates = (stem[: _MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
    taken.add(name := next(n for n in candidates if _is_valid_name(n) and n not in taken))
    return name


class _Printer(ExactFloats, StrPrinter):
    def _print_Function(self, call: Any) -> str:
        if (name := type(call).__name__) not in _FUNCTIONS:
            raise NotImplementedError(name)
        return f"{_FUNCTIONS[name]}({self.stringify(call.args, ', ')})"

    _print_LatticeOp = _print_Function

    def _print_Piecewise(self, call: Any) -> str:
        *pieces, (otherwise, _) = call.args
        opened = "".join(f"cond({self._print(test)}, {self._print(a)}, " for a, test in pieces)
        return f"{opened}{self._print(otherwise)}{')' * len(pieces)}"

    def _print_Pi(self, _constant: Any) -> str:
        return "_pi"

    def _print_Exp1(self, _constant: Any) -> str:
        return "exp(1)"
