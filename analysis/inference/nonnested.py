"""Tests of one fitted formula against another, by adding a trace of the second to the first.

Each uses the kind of standard error that its null was fitted with.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from erclab.analysis.formulas.covariance import two_sided_p
from erclab.analysis.formulas.estimates import FormulaFit, estimate
from erclab.analysis.formulas.fit import controlled
from erclab.analysis.inference.outcome import Outcome, between, curves_differ
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import column_scales, independent_columns, orthonormal

_FITTED = "fitted"


def j_regression(null: FormulaFit, alternative: FormulaFit) -> FormulaFit:
    """The null estimated again, with the alternative's fitted values as one more term.

    These are Milev's tables 5 and 6. The new term's parameter is the last.
    """
    between("J", null, alternative)
    name = _FITTED + "_" * sum(_FITTED in n for n in null.formula.inputs)
    joint = controlled(replace(null.problem, formula=null.formula), [name], alternative.curve)
    solution = joint.solve(joint.formula.vector())
    return estimate(joint, solution, null.errors.pooled(), null.index, null.target_name)


def j_test(null: FormulaFit, alternative: FormulaFit) -> Outcome:
    """Davidson and MacKinnon's (1981) J test. A nonlinear null is estimated again jointly."""
    outcome, joint = between("J", null, alternative), j_regression(null, alternative)
    if not joint.converged:
        return outcome
    return _t_test(outcome, joint.params.iloc[-1], joint.bse.iloc[-1], joint.covariance.df)


def p_test(null: FormulaFit, alternative: FormulaFit) -> Outcome:
    """Davidson and MacKinnon's P test: the J test with the null linearised at its estimates."""
    outcome, difference = between("P", null, alternative), null.wresid - alternative.wresid
    if not curves_differ(null, alternative):
        return outcome
    estimates, covariance, df = _added_terms(null, difference[:, np.newaxis])
    return (
        _t_test(outcome, estimates[0], covariance[0, 0] ** 0.5, df) if len(estimates) else outcome
    )


def encompassing_test(null: FormulaFit, alternative: FormulaFit) -> Outcome:
    """Mizon and Richard's (1986) test: a Wald F of the alternative's terms that the null lacks."""
    terms = alternative.problem.jacobian(alternative.formula.vector())
    return wald_test(between("Encompassing", null, alternative), null, terms)


def cox_test(null: FormulaFit, alternative: FormulaFit) -> Outcome:
    """Cox's test as in Pesaran and Deaton (1978). It assumes independent errors of one variance."""
    outcome, rows = between("Cox", null, alternative), null.nobs
    # What the alternative would leave unexplained if the null were exactly true.
    mimic = alternative.problem.with_target(np.asarray(null.fittedvalues))
    missed = mimic.residuals(mimic.solve(alternative.formula.vector()).vector)
    basis = orthonormal(null.problem.jacobian(null.formula.vector()))
    beyond_null = missed - basis @ (basis.T @ missed)
    # Far below one row's noise the pair is as good as nested, and the statistic has no bound.
    if beyond_null @ beyond_null <= 1e-3 * null.ssr / rows or not alternative.ssr:
        return outcome
    expected = null.ssr + float(missed @ missed)
    difference = rows / 2 * np.log(alternative.ssr / expected)
    error = float(rows * null.ssr * (beyond_null @ beyond_null)) ** 0.5 / expected
    pvalue = 2 * special.ndtr(-abs(difference / error))
    return replace(
        outcome, statistic=difference / error, pvalue=pvalue, estimate=difference, std_error=error
    )


def wald_test(outcome: Outcome, null: FormulaFit, terms: Floats) -> Outcome:
    """Fill in an outcome with the F test of adding some weighted columns to the null."""
    estimates, covariance, df = _added_terms(null, terms)
    scales = np.sqrt(covariance.diagonal())
    if not len(estimates) or not scales.all():
        return outcome
    correlation, t = covariance / np.outer(scales, scales), estimates / scales
    if np.linalg.matrix_rank(correlation) < len(t):  # as with more terms than clusters
        return outcome
    statistic = float(t @ np.linalg.solve(correlation, t)) / len(t)
    return replace(
        outcome, statistic=statistic, pvalue=special.fdtrc(len(t), df, statistic), df=(len(t), df)
    )


def _added_terms(null: FormulaFit, terms: Floats) -> tuple[Floats, Floats, int]:
    """The Gauss-Newton regression's estimates and covariance for those terms that are new."""
    problem = null.problem
    design = np.column_stack([problem.jacobian(null.formula.vector()), problem.absorb(terms)])
    kept = independent_columns(design)
    added, design = int(kept[len(null.params) :].sum()), design[:, kept]
    if not 0 < added < null.df_resid:
        return np.empty(0), np.empty((0, 0)), 0
    scales = column_scales(design)
    estimates = np.linalg.lstsq(design / scales, null.wresid)[0] / scales
    residuals = null.wresid - design @ estimates
    covariance = null.errors.covariance(design, residuals, problem.effects)
    return estimates[-added:], covariance.matrix[-added:, -added:], covariance.df


def _t_test(outcome: Outcome, value: Any, error: Any, df: int) -> Outcome:
    if not error > 0:
        return outcome
    pvalue = two_sided_p(value / error, df)
    return replace(
        outcome, statistic=value / error, pvalue=pvalue, df=(df,), estimate=value, std_error=error
    )
