"""Ramsey's RESET, and Cleveland and Devlin's F test with the local regression that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.observations import as_numbers
from erclab.analysis.inference.nonnested import wald_test
from erclab.analysis.inference.outcome import Outcome, between
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

MAX_LOESS_ROWS = 5000


@dataclass(frozen=True)
class Loess:
    """A local regression. The deltas are the traces of R and R², for R = (I - L)(I - L)'."""

    name: str
    ssr: float
    delta1: float
    delta2: float
    fittedvalues: Floats = field(repr=False)


def reset_test(fit: FormulaFit, powers: Sequence[int] = (2, 3)) -> Outcome:
    """Ramsey's (1969) test: a Wald F of powers of the fitted values, with the fit's errors."""
    outcome = Outcome("RESET", fit.name, "powers of its fit", ignores_search=fit.ignores_search)
    values = fit.curve
    if fit.formula.has_intercept and sorted(powers) == list(range(2, len(powers) + 2)):
        values = values - values.mean()  # the same span, in columns that are far less collinear
    terms = np.vander(values / (np.abs(values).max() or 1), max(powers) + 1, True)[:, list(powers)]
    return wald_test(outcome, fit, terms * fit.problem.root_weights[:, np.newaxis])


def cleveland_devlin_test(null: FormulaFit | Loess, alternative: FormulaFit | Loess) -> Outcome:
    """Cleveland and Devlin's (1988) F test. For two formulas it is the usual F test.

    The denominator is the alternative's residual variance, where Milev's section 10 has the
    null's. It assumes independent errors of one variance, and is undefined unless the alternative
    has more parameters.
    """
    if isinstance(null, FormulaFit) and isinstance(alternative, FormulaFit):
        outcome = between("Cleveland-Devlin F", null, alternative)
    elif len(null.fittedvalues) != len(alternative.fittedvalues):
        raise InputError("The two fits have different rows. Fit both to the same data.")
    else:
        searched = any(isinstance(f, FormulaFit) and f.ignores_search for f in (null, alternative))
        outcome = Outcome(
            "Cleveland-Devlin F", null.name, alternative.name, ignores_search=searched
        )
    (null_1, null_2), (delta_1, delta_2) = _deltas(null), _deltas(alternative)
    if null_1 <= delta_1 or not alternative.ssr:
        return outcome
    statistic = (null.ssr - alternative.ssr) / (null_1 - delta_1) / (alternative.ssr / delta_1)
    df = (null_1 - delta_1) ** 2 / abs(null_2 - delta_2), delta_1**2 / delta_2
    return replace(
        outcome, statistic=statistic, pvalue=special.fdtrc(*df, max(statistic, 0)), df=df
    )


def loess(x: Any, y: Any, *, span: float = 0.75, degree: int = 2) -> Loess:
    """Local polynomial regression with tricube weights, computed exactly at every row.

    Parameters
    ----------
    x, y : array_like, rows
        At most 5,000, since the exact deltas take time in the cube of the rows.
    span
        The share of the rows in each neighbourhood.
    """
    x = as_numbers(x, "x")
    y, neighbours = as_numbers(y, "y", len(x)), int(len(x) * span + 1e-5)
    if len(x) > MAX_LOESS_ROWS or not degree + 1 < neighbours <= len(x) or degree not in (0, 1, 2):
        raise InputError(
            f"loess takes up to {MAX_LOESS_ROWS:,} rows, a degree of 0 to 2, and a span of at most "
            "1 that holds more rows than coefficients. Change them."
        )
    smoother = np.empty((len(x), len(x)))
    for row, centre in enumerate(x):
        reach = np.partition(np.abs(x - centre), neighbours - 1)[neighbours - 1]
        offsets = (x - centre) / reach if reach else np.sign(x - centre)
        roots = np.maximum(1 - np.abs(offsets) ** 3, 0) ** 1.5
        design = np.vander(offsets, degree + 1, True) * roots[:, np.newaxis]
        smoother[row] = np.linalg.pinv(design)[0] * roots
    fitted, rest = smoother @ y, np.eye(len(x)) - smoother
    deltas = float((rest**2).sum()), float(((rest @ rest.T) ** 2).sum())
    return Loess(f"loess, span {span:g}", float(((y - fitted) ** 2).sum()), *deltas, fitted)


def _deltas(fit: FormulaFit | Loess) -> tuple[float, float]:
    return (fit.delta1, fit.delta2) if isinstance(fit, Loess) else (fit.df_resid, fit.df_resid)
