"""A Python function that needs only NumPy, or SciPy for a special function."""

import keyword

from sympy.printing.numpy import SciPyPrinter

from erclab.primitives.exports.common import ExactFloats, expression, identifiers, limits
from erclab.primitives.formula import Formula


def to_numpy(formula: Formula) -> str:
    """The source of a module that defines ``predict``."""
    names = identifiers(formula, {*keyword.kwlist, "numpy", "scipy", "functools", "abs", "float"})
    printer = _Printer({"strict": True})
    body = printer.doprint(expression(formula, names))
    return "\n".join(
        [
            *(f"import {module}" for module in sorted({"numpy", *printer.module_imports})),
            f"\n\ndef predict({', '.join(names.values())}):",
            *(f"    {name} = numpy.asarray({name}, float)" for name in names.values()),
            *(
                f"    {x} = numpy.clip({x}, {low}, {high})"
                for x, low, high in limits(formula, names)
            ),
            f"    return {body}\n",
        ]
    )


class _Printer(ExactFloats, SciPyPrinter):
    pass
