"""Every classical test that suits a pair of fitted formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.starts import solve_from_guesses
from erclab.analysis.inference import likelihood, nonnested
from erclab.analysis.inference.outcome import Outcome, between, outcome_table
from erclab.analysis.inference.specification import cleveland_devlin_test
from erclab.analysis.parallel import one_thread
from erclab.primitives.kernels.jit import Floats

_PROBE_ROWS = 120


def compare_fits(first: FormulaFit, second: FormulaFit) -> pd.DataFrame:
    """A row for each test of two fits to the same rows; the columns are those of `Outcome`.

    If one formula is a special case of the other, the smaller is tested against the larger: by a
    Wald F with its standard errors, and by the classical F. Otherwise each is the null in turn of
    the J, P, Cox and encompassing tests, and Vuong's and Clarke's tests compare them.
    """
    between("", first, second)
    small, large = sorted([first, second], key=lambda fit: len(fit.params))
    with one_thread():
        if (embedding := _embedding(small, large)) is not None:
            terms = large.problem.jacobian(embedding)
            nested = nonnested.wald_test(between("Nested F", small, large), small, terms)
            return outcome_table([nested, cleveland_devlin_test(small, large)])
        outcomes: list[Outcome] = [
            test(null, alternative)
            for test in (
                nonnested.j_test,
                nonnested.p_test,
                nonnested.cox_test,
                nonnested.encompassing_test,
            )
            for null, alternative in ((first, second), (second, first))
        ]
        outcomes += [
            cleveland_devlin_test(small, large),
            likelihood.vuong_variance_test(first, second),
            likelihood.vuong_test(first, second, adjust="bic"),
            likelihood.clarke_test(first, second),
        ]
    return outcome_table(outcomes)


def is_nested(small: FormulaFit, large: FormulaFit) -> bool:
    """Whether the larger formula gives the smaller's curve at identified values of its parameters.

    A limit does not count: the line is not nested in the arctan, and their F test is not valid.
    """
    between("", small, large)
    return _embedding(small, large) is not None


def _embedding(small: FormulaFit, large: FormulaFit) -> Floats | None:
    """The larger formula's parameters that give the smaller's curve, if there are any."""
    if len(small.params) > len(large.params):
        return None
    curve = small.formula.run(small.problem.data.columns)[0]
    count = min(small.nobs, _PROBE_ROWS + 2 * len(large.params))
    rows = np.argsort(curve, kind="stable")[np.linspace(0, small.nobs - 1, count).astype(int)]
    probe = Problem(large.formula, replace(large.problem.data, target=curve).take(rows))
    solution = min(
        [probe.solve(large.formula.vector(), steps=100), solve_from_guesses(probe, {}, steps=100)],
        key=lambda solution: solution.rss,
    )
    is_exact = solution.rss <= 1e-24 * (probe.data.weights * probe.data.target**2).sum()
    # At a limit, or where its term vanishes, a parameter has all but lost its effect.
    effects = [
        np.abs(probe.jacobian(v)).max(axis=0) for v in (solution.vector, large.formula.vector())
    ]
    is_proper = (effects[0] > 1e-7 * effects[1]).all() and probe.identified(solution.vector).all()
    return solution.vector if is_exact and is_proper else None
