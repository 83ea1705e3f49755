"""The fixed forms of price that a found formula is set against."""

from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.formulas.estimates import FormulaFit, estimate
from erclab.analysis.formulas.fit import fit_formula, with_controls
from erclab.analysis.formulas.least_squares import Solution
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula
from erclab.primitives.parsing import parse_formula

_ABOVE = "((profit - U + abs(profit - U))/2)"
_FORMS = {
    "line": "a + b*bvps + k*earnings",  # Starica's regression (4)
    "kinked": "a + b*bvps + k*profit + m*loss",
    "kinked_proxies": "a + b*bvps + k*profit + m*loss",
    "three_pieces": f"a + b*bvps + k*profit + d*{_ABOVE}",  # (15), whose floor L is a + b*bvps
}
_KINK_SHARES = np.linspace(0.2, 0.98, 79)


def fit_price_models(rows: pd.DataFrame, proxies: list[str]) -> dict[str, FormulaFit]:
    """By least squares. A form that the rows cannot identify is left out.

    ``proxies`` are the inputs besides earnings and book value.
    """
    fits = {}
    for name, text in _FORMS.items():
        form = parse_formula(text, ["earnings", "profit", "loss", "bvps"])
        if name == "kinked_proxies":
            if not proxies:
                continue
            form = with_controls(form, proxies)
        try:
            fit = _fit_three_pieces(form, rows) if name == "three_pieces" else _fit(form, rows)
        except InputError:
            if name == "line":  # then the fault is in the input, and not in the form
                raise
        else:
            fits[name] = replace(fit, label=name)
    return fits


def _fit(form: Formula, rows: pd.DataFrame, start: dict[str, float] | None = None) -> FormulaFit:
    return fit_formula(form, rows, "price", start=start, firm="firm", period="year")


def _fit_three_pieces(form: Formula, rows: pd.DataFrame) -> FormulaFit:
    """The sum of squares has many minima in U, so start from the best of a grid.

    U stays within the grid. Near zero it would make a jump at zero earnings, and no middle piece.
    """
    profit, price = rows["profit"].to_numpy(), rows["price"].to_numpy()
    fixed, trials = np.column_stack([np.ones(len(rows)), rows["bvps"], profit]), []
    kinks = np.quantile(profit[profit > 0], _KINK_SHARES)
    for kink in kinks:
        design = np.column_stack([fixed, np.maximum(profit - kink, 0)])
        values = np.linalg.lstsq(design, price)[0]
        trials.append((((price - design @ values) ** 2).sum(), *values, kink))
    rss, *best = min(trials)
    start = dict(zip("abkdU", best, strict=True))
    fit = _fit(form, rows, start)
    if kinks[0] <= fit.formula.values["U"] <= kinks[-1]:
        return fit
    on_grid = Solution(np.array([start[name] for name in form.parameters]), rss)
    bounded = estimate(fit.problem, on_grid, fit.errors, fit.index, "price")
    return replace(bounded, is_constrained=True)
