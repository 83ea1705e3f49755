"""Intervals for a fitted curve, for its ERC, and for the return of one event."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.response import erc, surprise_name
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats


def curve_band(
    fit: FormulaFit, surprise: Any, name: str | None = None, *, alpha: float = 0.05, **others: float
) -> pd.DataFrame:
    """The mean return at each surprise, with pointwise limits by the delta method.

    They take the form as true.
    The columns are ``surprise``, ``estimate``, ``std_error``, ``low`` and ``high``. ``name`` and
    ``others`` are as in `erc`.
    """
    formula, points = fit.formula, np.atleast_1d(np.asarray(surprise, float))
    columns = formula.columns_of(others | {surprise_name(formula, name, others): points})
    values = formula.run(columns, derivatives=True)
    return _band(fit, points, values[0], values[1:], alpha)


def erc_band(
    fit: FormulaFit, surprise: Any, name: str | None = None, *, alpha: float = 0.05, **others: float
) -> pd.DataFrame:
    """The form's slope at each surprise, with limits as in `curve_band`.

    They take the form as true. `estimate_erc` and `estimate_response_curve` do not.
    """
    points = np.atleast_1d(np.asarray(surprise, float))

    def slopes(formula: Formula) -> Floats:
        return erc(formula, points, name, **others)

    return _band(fit, points, slopes(fit.formula), _gradient(slopes, fit), alpha)


def predict_return(
    fit: FormulaFit, surprise: Any, name: str | None = None, *, alpha: float = 0.05, **others: float
) -> pd.DataFrame:
    """`curve_band`, with ``event_low`` and ``event_high``: limits for the return of one event.

    Returns are fat-tailed and noisier for large surprises, so these come from the residuals of the
    events whose surprises rank nearest, and assume no distribution.
    """
    band = curve_band(fit, surprise, name, alpha=alpha, **others)
    x = fit.problem.data.columns[fit.formula.inputs.index(surprise_name(fit.formula, name, others))]
    # With any absorbed effects left in, since the prediction knows nothing of them.
    residuals = fit.problem.data.target - fit.formula.run(fit.problem.data.columns)[0]
    return add_event_interval(band, x, residuals, len(fit.params), alpha)


def add_event_interval(
    band: pd.DataFrame, x: Floats, residuals: Floats, parameter_count: int, alpha: float
) -> pd.DataFrame:
    """Add ``event_low`` and ``event_high`` to a band, from the residuals at the nearest ``x``."""
    order = np.argsort(x, kind="stable")
    x, residuals = x[order], residuals[order] * np.sqrt(len(x) / (len(x) - parameter_count))
    count, tails = min(len(x), int(max(5 / alpha, len(x) ** (2 / 3)))), []
    for point in band["surprise"]:
        first_tie, after_ties = np.searchsorted(x, point), np.searchsorted(x, point, "right")
        start = int(np.clip((first_tie + after_ties - count) // 2, 0, len(x) - count))
        near = residuals[min(start, first_tie) : max(start + count, after_ties)]
        tails.append(np.quantile(near, [alpha / 2, 1 - alpha / 2], method="weibull"))
    margin, (below, above) = (band["high"] - band["estimate"]).fillna(0), np.transpose(tails)
    centre, reach = (below + above) / 2, np.hypot((above - below) / 2, margin)
    return band.assign(
        event_low=band["estimate"] + centre - reach, event_high=band["estimate"] + centre + reach
    )


def _band(
    fit: FormulaFit, points: Floats, values: Floats, gradient: Floats, alpha: float
) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):
        errors = np.sqrt(np.maximum((gradient * (fit.covariance.matrix @ gradient)).sum(axis=0), 0))
        margin = fit.critical_value(alpha) * errors
        limits = {"low": values - margin, "high": values + margin}
    return pd.DataFrame({"surprise": points, "estimate": values, "std_error": errors} | limits)


def _gradient(function: Callable[[Formula], Floats], fit: FormulaFit) -> Floats:
    """Parameters x points, by central differences that are tiny beside each standard error."""
    formula, vector = fit.formula, fit.formula.vector()
    steps = 1e-5 * np.fmin(fit.bse.to_numpy() + 1e-4 * np.abs(vector), np.abs(vector)) + 1e-100
    with np.errstate(invalid="ignore"):
        return np.array(
            [
                (
                    function(formula.with_values(vector + shift))
                    - function(formula.with_values(vector - shift))
                )
                / (2 * shift.sum())
                for shift in np.diag(steps)
            ]
        )
