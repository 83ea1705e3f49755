"""The robust score test of one more term in a fitted null, and the wild bootstrap's draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from erclab.analysis.formulas.covariance import residual_shares
from erclab.analysis.formulas.fit import as_list
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.panel import FEWEST_CLUSTERS, Panel, crossed, group_matrix
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.linear import orthonormal

# With fewer clusters than this, two signs give too few distinct draws, so Webb's six are used.
_FEW_FOR_SIGNS = 13
_WEBB = np.sqrt([0.5, 1.0, 1.5])


class Dependence:
    """Which rows may move together: those of a firm, those of a period, or both."""

    def __init__(self, panel: Panel, rows: int) -> None:
        self.roles = panel.clusters(FEWEST_CLUSTERS)
        groups = [panel.need(role, "Clustering") for role in self.roles]
        # MacKinnon, Nielsen and Webb (2021): draw along the dimension with fewer clusters.
        groups.sort(key=np.max)
        self._sums: list[sparse.csr_array] = [group_matrix(codes) for codes in groups]
        self._overlap = group_matrix(crossed(*groups)) if len(groups) == 2 else None
        self._drawn: Integers = groups[0] if groups else np.arange(rows)
        self.count = int(self._drawn.max()) + 1

    @property
    def name(self) -> str:
        return f"clustered by {' and '.join(self.roles)}" if self.roles else "rows independent"

    def variance(self, scores: Floats, *, is_draw: bool = False) -> Floats:
        """Of each column's sum. Two-way, it is never below either one-way variance.

        A draw is dependent only along its signs, so only that floor applies. The other would
        shrink the draws' scores more than the data's, and so reject too often in small panels.
        """
        one_way = [((sums @ scores) ** 2).sum(axis=0) for sums in self._sums]
        if self._overlap is None:
            return one_way[0] if one_way else (scores**2).sum(axis=0)
        two_way = one_way[0] + one_way[1] - ((self._overlap @ scores) ** 2).sum(axis=0)
        return np.max([two_way, *(one_way[:1] if is_draw else one_way)], axis=0)

    def draw_signs(self, rng: np.random.Generator) -> Floats:
        """A multiplier of mean 0 and variance 1 for each row, shared within a cluster."""
        signs: Floats = rng.choice(np.array([-1.0, 1.0]), self.count)
        if self.count < _FEW_FOR_SIGNS:
            signs *= rng.choice(_WEBB, self.count)
        return signs[self._drawn]


def list_test_effects(panel: Panel, absorb: Sequence[str]) -> list[str]:
    """Return the effects to absorb, with those of periods that are too few to cluster by."""
    has_few_periods = "period" in panel.list_undersized_roles(FEWEST_CLUSTERS)
    return list(dict.fromkeys([*as_list(absorb), *["period"] * has_few_periods]))


def convert_score_to_t(score: float, cluster_count: int) -> float:
    """Return the t statistic of the clusters' sums, an increasing function of the score."""
    return float(score * np.sqrt((cluster_count - 1) / max(cluster_count - score**2, 1e-9)))


@dataclass(frozen=True)
class FittedNull:
    """A null model at its estimates. Residuals are times the root of the weights."""

    problem: Problem
    vector: Floats
    residuals: Floats
    basis: Floats  # orthonormal, spanning its derivatives
    inflation: Floats  # HC2's: what gives each residual the variance of its error
    is_draw: bool = False

    @classmethod
    def at(cls, problem: Problem, vector: Floats) -> FittedNull:
        basis = orthonormal(problem.jacobian(vector))
        inflation = residual_shares(basis, problem.effects) ** -0.5
        return cls(problem, vector, problem.residuals(vector), basis, inflation)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        target = self.problem.root_weights * self.problem.data.target
        return bool(self.residuals @ self.residuals <= 1e-24 * (target @ target))

    def redrawn(self, signs: Floats) -> FittedNull:
        """The null fitted again, to its own curve plus its residuals times ``signs``."""
        errors = signs * self.inflation * self.residuals
        if self.problem.linear.all():
            return replace(self, residuals=self.leftover(errors), is_draw=True)
        change = (errors - self.residuals) / self.problem.root_weights
        problem = self.problem.with_target(self.problem.data.target + change)
        refitted = FittedNull.at(problem, problem.solve(self.vector, 1e-7, 30).vector)
        return replace(refitted, is_draw=True)

    def leftover(self, weighted: Floats) -> Floats:
        """What the null's derivatives and effects leave of some weighted columns."""
        absorbed = self.problem.absorb(weighted)
        return absorbed - self.basis @ (self.basis.T @ absorbed)

    def scores(self, terms: Floats, dependence: Dependence) -> Floats:
        """For each column of ``terms``, a z statistic: positive if adding it improves the fit.

        The variance comes from the null's own residuals, so a term that fits a few extreme rows
        cannot get a statistic above the root of their number, however large they are.
        """
        weighted = terms * self.problem.root_weights[:, np.newaxis]
        new = self.leftover(weighted)
        products = new * (self.inflation * self.residuals)[:, np.newaxis]
        variance = dependence.variance(products, is_draw=self.is_draw)
        is_new = (new**2).sum(axis=0) > 1e-16 * (weighted**2).sum(axis=0)
        return self.residuals @ new / np.sqrt(np.where(is_new & (variance > 0), variance, np.inf))
