"""One formula whose coefficients differ by firm or group, against the pooled fit.

Teets and Wasley (1996) show that pooling understates the ERC when firms with larger surprises
respond less to each unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.panel import group_codes
from erclab.analysis.formulas.response import erc
from erclab.analysis.inference.equal_slopes import run_equal_slopes_test
from erclab.analysis.inference.resampling import MAX_DRAWS
from erclab.analysis.parallel import Seed, one_thread
from erclab.analysis.regression.grouped import GroupedDesign, SharedTerms, has_confounded_slopes
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.response.coefficient import resolve_range
from erclab.analysis.response.groups import compute_mean_std_error, estimate_group_ercs
from erclab.primitives.errors import InputError, require_between
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats, Integers


@dataclass(frozen=True)
class GroupFit:
    """The result of `fit_by_group`.

    Attributes
    ----------
    groups
        One row per group: its label, its ``rows``, and each parameter. Then its ERC over
        ``surprise_range``, which assumes no form: ``erc``, ``erc_std_error``, and the 95% interval
        ``erc_low`` and ``erc_high``. With absorbed effects, those carry the groups' levels.
    params
        One row per parameter: whether it ``varies``; its ``pooled`` estimate on the same rows; and
        the ``mean``, ``std_error`` of that mean, and ``median`` over the groups.
    pvalue
        Of the null that only the intercept differs between groups, by a wild bootstrap over the
        fit's firms and periods. It takes the formula's form as true.
    left_out
        The rows of groups that are too small to identify their coefficients.
    pooled
        The formula with the pooled estimates.
    surprise_range
        The range of the formula's first input that every group's ERC describes.
    mean_erc_std_error
        The standard error of the mean of the groups' ERCs.
    """

    groups: pd.DataFrame = field(repr=False)
    params: pd.DataFrame
    pvalue: float
    rsquared: float
    pooled_rsquared: float
    left_out: int
    pooled: Formula = field(repr=False)
    surprise_range: tuple[float, float]
    mean_erc_std_error: float

    def erc(self, surprise: float, name: str | None = None, **others: float) -> pd.Series:
        """Each group's slope of the formula at one surprise, which takes the form as true.

        It is NaN if the formula is flat or vertical there. The arguments are those of `erc`.
        """
        values, varies = self.groups[self.params.index].to_numpy(), self.params["varies"].to_numpy()
        # The slope is linear in the parameters that vary, so a few slopes give them all.
        corners = np.where(
            varies, np.vstack([np.zeros(len(varies)), np.eye(len(varies))]), values[0]
        )
        base, *slopes = (
            erc(self.pooled.with_values(c), surprise, name, **others)[0] for c in corners
        )
        with np.errstate(invalid="ignore"):
            by_group = base + values @ (np.array(slopes) - base)
        is_estimate = np.isfinite(by_group) & (by_group != 0)
        return pd.Series(np.where(is_estimate, by_group, np.nan), self.groups["group"])


def fit_by_group(
    fit: FormulaFit,
    groups: Any,
    *,
    surprise_range: Sequence[float] | None = None,
    min_rows: int = 10,
    draws: int = 199,
    seed: Seed = 0,
) -> GroupFit:
    """Give each group its own linear coefficients, and estimate the nonlinear ones jointly.

    In ``a + b*atan(c*x)`` each firm gets an ``a`` and a ``b``, and all share ``c``: a few dozen
    quarters seldom identify a curve's bend. The groups also share the fit's controls and absorbed
    effects, and its firms and periods are the clusters; under five of either get effects instead.

    Parameters
    ----------
    fit
        The pooled fit. Its formula's first input is the surprise.
    groups : array_like, shape (rows,)
        A label for each of its rows. A Series is matched to them by its index.
    surprise_range
        As in `estimate_erc`, for the groups' ERCs.
    min_rows
        Smaller groups are left out.
    draws, seed
        Of the bootstrap.

    Returns
    -------
    GroupFit

    Raises
    ------
    InputError
        If fewer than two groups identify the formula's coefficients.
    """
    require_between("draws", draws, 1, MAX_DRAWS)
    labels = _align_labels(fit, groups)
    codes, whole = group_codes(labels, "groups", fit.nobs), _build_sample(fit)
    surprise_range = resolve_range(whole.x, surprise_range)
    with one_thread():
        model = _GroupModel(replace(fit.problem, effects=None), whole, codes)
        is_kept = model.find_usable_rows(fit.minimum, min_rows)
        first_rows, codes = np.unique(codes[is_kept], return_index=True, return_inverse=True)[1:]
        if len(first_rows) < 2:
            raise InputError(
                f"Fewer than two groups have {min_rows} rows that identify the formula's "
                "coefficients. Use larger groups, or lower min_rows."
            )
        problem = replace(model.problem, data=model.problem.data.take(is_kept))
        model = _GroupModel(problem, whole.select_rows(is_kept), codes)
        pooled = replace(problem, effects=model.sample.effects).solve(fit.minimum)
        values, std_errors, rss = model.fit_groups(pooled.vector)
        pvalue = model.run_equality_test(pooled.vector, draws, seed)
        ercs = estimate_group_ercs(model.sample, codes, surprise_range)
    estimates = pooled.vector
    if not fit.converged:
        values, std_errors, estimates = values * np.nan, std_errors * np.nan, estimates * np.nan
    summary = {"varies": model.varies, "pooled": estimates, "mean": values.mean()}
    summary |= {"std_error": std_errors, "median": values.median()}
    identity = pd.DataFrame({"group": labels[is_kept][first_rows], "rows": np.bincount(codes)})
    total = problem.data.total_squares()
    return GroupFit(
        groups=pd.concat([identity, values, ercs.table], axis=1),
        params=pd.DataFrame(summary),
        pvalue=pvalue,
        rsquared=1 - rss / total,
        pooled_rsquared=1 - pooled.rss / total,
        left_out=int((~is_kept).sum()),
        pooled=fit.formula.with_values(pooled.vector),
        surprise_range=surprise_range,
        mean_erc_std_error=ercs.mean_std_error,
    )


def _align_labels(fit: FormulaFit, groups: Any) -> np.ndarray:
    """Return a label for each row of the fit, from labels for those rows or for all of its data."""
    is_indexed = (
        isinstance(groups, pd.Series) and groups.index.is_unique and pd.Index(fit.index).is_unique
    )
    if is_indexed and np.isin(fit.index, groups.index).all():
        return groups.loc[fit.index].to_numpy()
    is_for_all_rows = np.ndim(groups) == 1 and len(groups) == len(fit.used_rows)
    return np.asarray(groups)[fit.used_rows] if is_for_all_rows else np.asarray(groups)


def _build_sample(fit: FormulaFit) -> RegressionSample:
    data, inputs = fit.problem.data, fit.formula.inputs
    if not set(inputs) - set(fit.controls):
        raise InputError("The formula is a constant, so it has no coefficient to vary by group.")
    controls = data.columns[[inputs.index(name) for name in fit.controls]].T
    return RegressionSample(
        data.columns[0], data.target, data.weights, controls, fit.controls, fit.absorb, fit.errors
    ).absorb_few_clusters()


@dataclass(frozen=True)
class _GroupModel:
    """A problem without effects; its rows with their controls and effects; and their groups."""

    problem: Problem
    sample: RegressionSample
    codes: Integers

    @cached_property
    def is_control(self) -> np.ndarray:
        names = [f"b_{name}" for name in self.sample.control_names]
        return np.isin(self.problem.formula.parameters, names)

    @cached_property
    def varies(self) -> np.ndarray:
        return self.problem.linear & ~self.is_control

    @cached_property
    def shared_terms(self) -> SharedTerms:
        sample = self.sample
        return SharedTerms.from_columns(sample.effects, (sample.controls.T * sample.root_weights).T)

    def find_usable_rows(self, vector: Floats, min_rows: int) -> np.ndarray:
        if not self.varies.any():
            return np.zeros(len(self.codes), bool)
        is_large = np.bincount(self.codes) >= max(min_rows, int(self.varies.sum()) + 2)
        return (self._build_design(vector).is_identified & is_large)[self.codes]

    def fit_groups(self, start: Floats) -> tuple[pd.DataFrame, Floats, float]:
        """Return groups x parameters, the standard errors of their means, and the RSS."""
        vector = self._solve_nonlinear_parameters(start)
        design, target = self._build_design(vector), self.problem.residuals(vector)
        intercepts = GroupedDesign(self.sample.root_weights[:, np.newaxis], self.codes)
        if has_confounded_slopes(design, intercepts, self.shared_terms):
            raise InputError(
                "A control is collinear with the groups' slopes, as a product of the surprise and "
                "a group's dummy is. Remove that control."
            )
        changes, residuals = design.solve(target, self.shared_terms)
        values = np.tile(vector, (len(changes), 1))
        values[:, self.varies] += changes
        jacobian = self.problem.jacobian(vector)
        rest = target - (jacobian[:, self.varies] * changes[self.codes]).sum(axis=1)
        within = SharedTerms(self.sample.effects, np.empty((len(rest), 0))).residualize
        values[:, self.is_control] += np.linalg.lstsq(within(jacobian[:, self.is_control]), rest)[0]
        std_errors = np.full(len(vector), np.nan)
        std_errors[self.varies] = [
            compute_mean_std_error(change, weights * residuals, self.codes, self.sample.panel)
            for change, weights in zip(changes.T, design.compute_row_weights().T, strict=True)
        ]
        table = pd.DataFrame(values, columns=list(self.problem.formula.parameters))
        return table, std_errors, float(residuals @ residuals)

    def run_equality_test(self, vector: Floats, draw_count: int, seed: Seed) -> float:
        sample = self.sample
        derivatives = (self.problem.jacobian(vector).T / sample.root_weights).T
        is_slope = self.varies & (np.ptp(derivatives, axis=0) > 1e-12 * np.abs(derivatives).max(0))
        if not is_slope.any():
            return np.nan
        nonlinear = self.problem.jacobian(vector)[:, ~self.varies]
        return run_equal_slopes_test(
            derivatives[:, is_slope],
            self.problem.residuals(vector) / sample.root_weights,
            sample.weights,
            self.codes,
            SharedTerms.from_columns(sample.effects, np.nan_to_num(nonlinear, posinf=0, neginf=0)),
            sample.panel,
            draw_count,
            seed,
        )

    def _build_design(self, vector: Floats) -> GroupedDesign:
        return GroupedDesign(self.problem.jacobian(vector)[:, self.varies], self.codes)

    def _solve_nonlinear_parameters(self, start: Floats) -> Floats:
        """Minimise over the nonlinear parameters, solving the linear ones at every step."""
        is_nonlinear = ~self.problem.linear
        if not is_nonlinear.any():
            return start

        def apply_changes(relative_changes: Floats) -> Floats:
            vector = start.copy()
            vector[is_nonlinear] *= 1 + relative_changes
            return vector

        def compute_residuals(relative_changes: Floats) -> Floats:
            vector = apply_changes(relative_changes)
            if self.problem.rss(vector) == np.inf:
                return np.full(len(self.codes), np.inf)
            target = self.problem.residuals(vector)
            return self._build_design(vector).solve(target, self.shared_terms)[1]

        origin = np.zeros(is_nonlinear.sum())
        scale = np.linalg.norm(compute_residuals(origin)) or 1.0
        solution = optimize.least_squares(
            lambda changes: compute_residuals(changes) / scale, origin, ftol=1e-12, max_nfev=30
        )
        return apply_changes(solution.x)
