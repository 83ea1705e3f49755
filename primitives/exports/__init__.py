"""A formula as text for other programs. Code carries the formula's limits, and every digit."""

from collections.abc import Callable

from erclab.primitives.errors import InputError, suggest
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.exports.mathematica import to_mathematica
from erclab.primitives.exports.numpy_code import to_numpy
from erclab.primitives.exports.r import to_r
from erclab.primitives.exports.stata import to_stata
from erclab.primitives.exports.sympy_text import to_sympy_text
from erclab.primitives.formula import Formula

EXPORTERS: dict[str, Callable[[Formula], str]] = {
    "sympy": to_sympy_text,
    "latex": to_latex,
    "mathematica": to_mathematica,
    "numpy": to_numpy,
    "r": to_r,
    "stata": to_stata,
}


def export(formula: Formula, language: str) -> str:
    """The formula in "sympy", "latex", "mathematica", "numpy", "r" or "stata"."""
    if language.lower() not in EXPORTERS:
        raise InputError(f"There is no export to {language!r}. {suggest(language, EXPORTERS)}")
    try:
        return EXPORTERS[language.lower()](formula)
    except NotImplementedError:
        raise InputError(
            f"The formula uses a function that has no {language} form. Write that operator's "
            "SymPy form with elementary functions."
        ) from None
