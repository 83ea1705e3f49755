"""What a test gives, and how several become a table."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.primitives.errors import InputError


@dataclass(frozen=True)
class Outcome:
    """The result of one test. The statistic and p-value are NaN where it is undefined.

    Attributes
    ----------
    test, null, alternative
        In words. A small ``pvalue`` speaks against the null.
    winner
        For a test of equal fit, the model that fits better, whether or not by enough.
    df
        The degrees of freedom of the statistic's distribution.
    estimate, std_error
        What the statistic is made from, if it is a ratio.
    ignores_search
        Whether a search chose one of the formulas on these same rows. The p-value is then far
        too small.
    """

    test: str
    null: str
    alternative: str
    statistic: float = math.nan
    pvalue: float = math.nan
    df: tuple[float, ...] = ()
    estimate: float = math.nan
    std_error: float = math.nan
    winner: str | None = None
    ignores_search: bool = False


def outcome_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """A row a test."""
    rows = [
        asdict(one) | {"df": ", ".join(f"{df:.6g}" for df in one.df) or None} for one in outcomes
    ]
    return pd.DataFrame(rows, columns=list(Outcome.__dataclass_fields__))


def between(test: str, null: FormulaFit, alternative: FormulaFit) -> Outcome:
    """An outcome without its numbers yet, for two fits to the same rows."""
    one, other = null.problem.data, alternative.problem.data
    if not (
        np.array_equal(one.target, other.target) and np.array_equal(one.weights, other.weights)
    ):
        raise InputError("The two fits have different rows or weights. Fit both to the same data.")
    if len({getattr(fit.problem.effects, "count", 0) for fit in (null, alternative)}) > 1:
        raise InputError("The two fits absorb different effects. Give both the same absorb.")
    searched = null.ignores_search or alternative.ignores_search
    return Outcome(test, null.name, alternative.name, ignores_search=searched)


def curves_differ(one: FormulaFit, other: FormulaFit) -> bool:
    """By more than their solvers' tolerance."""
    return bool(((one.wresid - other.wresid) ** 2).sum() > 1e-12 * one.ssr)
