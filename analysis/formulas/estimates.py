"""A fitted formula: its estimates, their errors, and what it predicts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from erclab.analysis.formulas.covariance import Covariance, Errors, long_run_sum, two_sided_p
from erclab.analysis.formulas.least_squares import Problem, Solution
from erclab.primitives.domain import evaluate_within_domain
from erclab.primitives.errors import InputError, require_level
from erclab.primitives.evaluation import covering_boxes
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats


@dataclass(frozen=True)
class Summary:
    """Some lines and a table, which print as text."""

    lines: list[str]
    table: pd.DataFrame

    def as_text(self) -> str:
        return "\n".join([*self.lines, "", self.table.to_string(float_format="{:.4g}".format)])

    def __repr__(self) -> str:
        return self.as_text()


@dataclass(frozen=True)
class FormulaFit:
    """The result of `fit_formula`. Its names are statsmodels'.

    Attributes
    ----------
    formula : Formula
        With the values at which the solver stopped.
    converged : bool
        False if the minimum is a limit that the parameters only approach, as when an arctan
        straightens into a line, or if the solver stopped at a kink or a pole. Those values are
        no estimates, so ``params`` and their errors are NaN; `predict` still gives the best curve.
    controls, absorb
        The columns that were added as linear controls, and the effects that were absorbed.
    is_constrained
        True if the values are the best within a stated bound: estimates, but with no errors.
    singleton_count
        The rows that were dropped because they were alone in an absorbed effect.
    """

    formula: Formula
    converged: bool
    target_name: str
    problem: Problem = field(repr=False)
    errors: Errors = field(repr=False)
    covariance: Covariance = field(repr=False)
    index: Any = field(repr=False)
    minimum: Floats = field(repr=False)  # the estimates, unless those are Fama-MacBeth's
    label: str | None = None
    controls: tuple[str, ...] = ()
    absorb: tuple[str, ...] = ()
    is_constrained: bool = False
    singleton_count: int = 0
    used_rows: Any = field(default=(), repr=False)  # a mask over the rows of the data

    @cached_property
    def name(self) -> str:
        """What tests call it: its ``label``, or else its form."""
        return self.label or str(self.formula.to_sympy(numbers=False))

    @cached_property
    def ignores_search(self) -> bool:
        """Whether a search chose the formula on these rows, which makes every p-value too small."""
        return bool(self.formula.origin) and self.problem.data.overlaps(self.formula.origin)

    @property
    def params(self) -> pd.Series:
        is_estimate = self.converged or self.is_constrained
        return self._by_parameter(np.where(is_estimate, self.formula.vector(), np.nan))

    @property
    def bse(self) -> pd.Series:
        return self._by_parameter(np.sqrt(self.covariance.matrix.diagonal()))

    @property
    def tvalues(self) -> pd.Series:
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, from Student's t. See `ignores_search`."""
        return self._by_parameter(two_sided_p(self.tvalues, self.covariance.df))

    @property
    def cov_type(self) -> str:
        """The kind of standard error, in words."""
        return self.covariance.name

    def cov_params(self) -> pd.DataFrame:
        names = list(self.formula.parameters)
        return pd.DataFrame(self.covariance.matrix, names, names)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The lower and upper ends, in columns 0 and 1."""
        margin = self.critical_value(alpha) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def critical_value(self, alpha: float) -> float:
        require_level(alpha)
        return float(special.stdtrit(self.covariance.df, 1 - alpha / 2))

    @cached_property
    def wresid(self) -> Floats:
        """The residuals times the root of the weights."""
        return self.problem.residuals(self.minimum)

    @property
    def resid(self) -> pd.Series:
        return pd.Series(self.wresid / np.sqrt(self.problem.data.weights), self.index)

    @property
    def fittedvalues(self) -> pd.Series:
        """With any absorbed effects."""
        return self.problem.data.target - self.resid

    @property
    def curve(self) -> Floats:
        """The fitted values without any absorbed effects."""
        return self.formula.run(self.problem.data.columns, self.minimum)[0]

    @property
    def nobs(self) -> int:
        return len(self.problem.data)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.problem.unknowns

    @property
    def ssr(self) -> float:
        return float((self.wresid**2).sum())

    @property
    def rsquared(self) -> float:
        """Against the mean."""
        total = self.problem.data.total_squares()
        return 1 - self.ssr / total if total else np.nan

    @property
    def llf(self) -> float:
        """The Gaussian log likelihood."""
        with np.errstate(divide="ignore"):
            spread = np.log(2 * np.pi * self.ssr / self.nobs)
        return float(np.log(self.problem.data.weights).sum() - self.nobs * (spread + 1)) / 2

    @property
    def aic(self) -> float:
        return 2 * (self.nobs - self.df_resid) - 2 * self.llf

    @property
    def bic(self) -> float:
        return np.log(self.nobs) * (self.nobs - self.df_resid) - 2 * self.llf

    @property
    def has_pole(self) -> bool:
        """True unless interval arithmetic rules out a pole in the data's range."""
        return not self.formula.is_bounded(range_boxes(self.problem.data.columns))

    def predict(self, data: Any) -> Floats:
        """The formula's values on new rows, without any absorbed effects.

        Raises
        ------
        InputError
            If a row lies outside the formula's domain.
        """
        return evaluate_within_domain(self.formula, data)

    def table(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a parameter: estimate, std_error, t, p, low and high."""
        interval = self.conf_int(alpha)
        columns = {"estimate": self.params, "std_error": self.bse, "t": self.tvalues}
        return pd.DataFrame(columns | {"p": self.pvalues, "low": interval[0], "high": interval[1]})

    def summary(self) -> Summary:
        lines = [
            f"{self.target_name} = {self.formula.to_sympy(numbers=False)}",
            f"Least squares on {self.nobs:,} rows. R-squared {self.rsquared:.4f}.",
            f"Read as columns: {', '.join(self.formula.inputs) or 'none'}.",
            f"Standard errors: {self.cov_type}.",
        ]
        if self.ignores_search:
            lines.append("These ignore the search, which chose the formula on the same rows.")
        if not self.converged:
            lines.append("No estimates: the fit ends at a limit, a kink or a pole of its form.")
        if self.singleton_count:
            lines.append(f"Dropped {self.singleton_count:,} singleton(s) of the absorbed effects.")
        if self.has_pole:
            lines.append("The formula may have a pole within the data's range.")
        return Summary(lines, self.table())

    def _by_parameter(self, values: Any) -> pd.Series:
        return pd.Series(np.asarray(values), list(self.formula.parameters))


def estimate(
    problem: Problem, solution: Solution, errors: Errors, index: Any, target_name: str
) -> FormulaFit:
    """Give a solution its covariance."""
    vector = solution.vector
    is_proper = problem.is_minimum(vector)
    if not is_proper:
        covariance = Covariance(np.full((len(vector),) * 2, np.nan), 1, "none")
    elif errors.kind == "fama_macbeth":
        vector, covariance = _fama_macbeth(problem, vector, errors)
    else:
        covariance = errors.covariance(
            problem.jacobian(vector), problem.residuals(vector), problem.effects
        )
    formula = problem.formula.with_values(vector)
    return FormulaFit(
        formula, is_proper, target_name, problem, errors, covariance, index, solution.vector
    )


def range_boxes(columns: Floats) -> Floats:
    """Boxes that cover the data. One input gets several, which makes the bounds tighter."""
    boxes = covering_boxes(columns)
    if len(columns) != 1:
        return boxes
    edges = np.linspace(boxes[:, 0, 0], boxes[:, 0, 1], 17, axis=1)
    return np.stack([edges[:, :-1], edges[:, 1:]], axis=2).reshape(-1, 1, 2)


def _fama_macbeth(problem: Problem, pooled: Floats, errors: Errors) -> tuple[Floats, Covariance]:
    """The mean of each period's estimates, and its covariance from their spread.

    Each period takes one Gauss-Newton step from the pooled estimates. For a linear formula that is
    its own regression. Another keeps the pooled estimates, since a mean of steps can lie anywhere.
    """
    periods = errors.panel.need("period", "cov=fama_macbeth")
    if problem.effects is not None:
        raise InputError("cov=fama_macbeth fits each period alone. Leave out absorb.")
    order = np.argsort(periods, kind="stable")
    steps = []
    for rows in np.split(order, np.flatnonzero(np.diff(periods[order])) + 1):
        part = replace(problem, data=problem.data.take(rows))
        if not part.identified(pooled).all():
            raise InputError(
                f"A period's {len(rows)} row(s) cannot identify the formula, as cov=fama_macbeth "
                "needs. Use longer periods, or cov=cluster_period."
            )
        steps.append(part.step(pooled))
    if (count := len(steps)) < 2:
        raise InputError("cov=fama_macbeth has only one period. Use HC3.")
    lags, mean = min(errors.lags or 0, count - 1), np.mean(steps, axis=0)
    divisor = count * (count if errors.correction == "none" else count - 1)
    matrix = long_run_sum(steps - mean, np.arange(count), lags) / divisor
    name = f"Fama-MacBeth over {count:,} periods" + f", Newey-West with {lags} lags" * (lags > 0)
    return pooled + mean * problem.linear.all(), Covariance(matrix, count - 1, name)
