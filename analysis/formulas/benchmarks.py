"""The forms that the literature fits to returns and earnings surprises."""

from dataclasses import replace
from typing import Any

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.fit import fit_formula
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula, Input, Parameter, parameter_names
from erclab.primitives.parsing import parse_formula

BENCHMARK_FORMS = {
    "line": "a + b*x",
    "modified_quadratic": "a + b*x + c*sign(x)*x**2",  # Das and Lev (1994)
    "arctan": "a + b*atan(c*x)",  # Freeman and Tse (1992)
    "milev": "a + 1/(b + c*x) + d*sign(x)",  # Milev's (9.1.1), as his section 10 generalises it
}


def benchmark_form(name: str, x: str = "x") -> Formula:
    """One of `BENCHMARK_FORMS`, in the input named ``x``."""
    if name not in BENCHMARK_FORMS:
        raise InputError(f"There is no benchmark form {name!r}. {suggest(name, BENCHMARK_FORMS)}")
    form = parse_formula(BENCHMARK_FORMS[name], ["x"])
    names = parameter_names(len(form.parameters), [x])
    renamed: dict[Any, Any] = {
        Parameter(name): (Parameter(next(names)),) for name in form.parameters
    }
    return replace(form.substitute(renamed | {Input("x"): (Input(x),)}), inputs=(x,))


def fit_benchmarks(
    data: Any, x: str, y: Any, *, limits: tuple[float, float] | None = None, **options: Any
) -> dict[str, FormulaFit]:
    """Fit each form, with no pole in the data's range. ``options`` go to `fit_formula`.

    A form that the data cannot identify is left out, as Milev's is if every surprise is positive.
    With ``limits``, each formula clips ``x`` to them.
    """
    fits = {}
    for name in BENCHMARK_FORMS:
        form = replace(benchmark_form(name, x), limits={x: limits} if limits else {})
        try:
            fits[name] = replace(fit_formula(form, data, y, pole_free=True, **options), label=name)
        except InputError:
            if name == "line":  # then the fault is in the input, and not in the form
                raise
    return fits
