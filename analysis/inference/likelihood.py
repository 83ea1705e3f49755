"""Tests of equal fit that compare two formulas' Gaussian likelihoods row by row."""

from dataclasses import replace

import numpy as np
from scipy import integrate, special

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.scoring import error_of_mean
from erclab.analysis.inference.outcome import Outcome, between, curves_differ
from erclab.primitives.errors import require_one_of
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import orthonormal


def vuong_test(first: FormulaFit, second: FormulaFit, *, adjust: str = "none") -> Outcome:
    """Vuong's (1989) test that two nonnested formulas are equally close to the truth.

    The statistic is positive if the first is better, and the p-value is two-sided. It means
    something only if `vuong_variance_test` rejects. If ``first`` has clustered or serial standard
    errors, so does the likelihood ratio.

    Parameters
    ----------
    adjust : {"none", "aic", "bic"}
        The penalty for parameters.
    """
    outcome, rows = between("Vuong", first, second), first.nobs
    penalties = {"none": 0.0, "aic": 1.0, "bic": np.log(rows) / 2}
    require_one_of("adjust", adjust, penalties)
    if not _comparable(first, second):
        return outcome
    ratios = _log_likelihoods(first, rows) - _log_likelihoods(second, rows)
    total = ratios.sum() - penalties[adjust] * (second.df_resid - first.df_resid)
    if first.errors.kind == "classical" or first.errors.kind.startswith("HC"):
        error = ratios.std() * rows**0.5
    else:
        error = error_of_mean(ratios, first.errors) * rows
    return replace(
        outcome,
        statistic=total / error,
        pvalue=2 * special.ndtr(-abs(total / error)),
        estimate=total,
        std_error=error,
        winner=(first if total > 0 else second).name,
    )


def vuong_variance_test(first: FormulaFit, second: FormulaFit) -> Outcome:
    """Vuong's test of the null that the data cannot tell two formulas apart.

    It assumes independent rows, and follows R's nonnest2 in leaving the variance out of the scores.
    """
    outcome, rows = between("Vuong variance", first, second), first.nobs
    if not _comparable(first, second):
        return outcome
    statistic = rows * (_log_likelihoods(first, rows) - _log_likelihoods(second, rows)).var()
    scores = [
        orthonormal(fit.problem.jacobian(fit.formula.vector()))
        * (fit.wresid / np.sqrt(fit.ssr / fit.df_resid))[:, np.newaxis]
        for fit in (first, second)
    ]
    eigenvalues = np.linalg.eigvals(np.hstack([-scores[0], scores[1]]).T @ np.hstack(scores)).real
    return replace(
        outcome, statistic=statistic, pvalue=_weighted_chi2_tail(eigenvalues**2, statistic)
    )


def clarke_test(first: FormulaFit, second: FormulaFit) -> Outcome:
    """Clarke's (2007) sign test, with Schwarz's correction. It assumes independent rows.

    The statistic is the number of rows that favour the first formula.
    """
    outcome, rows = between("Clarke", first, second), first.nobs
    if not _comparable(first, second):
        return outcome
    ratios = _log_likelihoods(first, first.df_resid) - _log_likelihoods(second, second.df_resid)
    count = int((ratios > (second.df_resid - first.df_resid) * np.log(rows) / (2 * rows)).sum())
    pvalue = min(1.0, 2 * special.bdtr(min(count, rows - count), rows, 0.5))
    winner = None if 2 * count == rows else (first if 2 * count > rows else second).name
    return replace(outcome, statistic=count, pvalue=pvalue, winner=winner)


def _comparable(first: FormulaFit, second: FormulaFit) -> bool:
    return curves_differ(first, second) and first.ssr > 0 < second.ssr


def _log_likelihoods(fit: FormulaFit, divisor: int) -> Floats:
    variance = fit.ssr / divisor
    return -(np.log(variance) + fit.wresid**2 / variance) / 2


def _weighted_chi2_tail(weights: Floats, value: float) -> float:
    """P(sum of weights times independent chi-squared(1) > value), by Imhof's (1961) integral."""
    weights, frequency = weights / weights.max(), value / weights.max() / 2
    if special.chdtrc(len(weights), 2 * frequency) < 1e-12:  # an upper bound
        return 0.0

    def envelope(u: float) -> complex:
        return complex(np.prod((1 - 1j * weights * u) ** -0.5)) / u

    def whole(u: float) -> float:
        return (envelope(u) * np.exp(-1j * frequency * u)).imag

    # The tail oscillates and dies slowly, which QUADPACK's Fourier rule is made for.
    edge, options = 10 / max(frequency, 1.0), {"wvar": frequency, "full_output": True}
    total = integrate.quad(whole, 0, edge, limit=200)[0]
    total += integrate.quad(lambda u: envelope(u).imag, edge, np.inf, weight="cos", **options)[0]
    total -= integrate.quad(lambda u: envelope(u).real, edge, np.inf, weight="sin", **options)[0]
    return float(np.clip(0.5 + total / np.pi, 0, 1))
