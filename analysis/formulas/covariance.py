"""Covariances of least-squares estimates: classical, robust, serial and clustered."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from erclab.analysis.formulas.panel import MIN_CLUSTERS, Effects, Panel, crossed, group_matrix
from erclab.primitives.errors import InputError, require_one_of
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.linear import column_scales

_CLUSTERS = {
    "cluster_firm": ("firm",),
    "cluster_period": ("period",),
    "cluster_two_way": ("firm", "period"),
}
KINDS = (
    *("auto", "classical", "HC0", "HC1", "HC2", "HC3", "newey_west", "driscoll_kraay"),
    *(*_CLUSTERS, "fama_macbeth"),
)
CORRECTIONS = ("fixest", "sandwich", "none")


class Covariance(NamedTuple):
    """A covariance matrix, the degrees of freedom of its t statistics, and its name in words."""

    matrix: Floats
    df: int
    name: str


@dataclass(frozen=True)
class Errors:
    """How to compute standard errors; `fit_formula` explains the options."""

    kind: str = "auto"
    panel: Panel = Panel()  # noqa: RUF009  (it is frozen)
    lags: int | None = None
    correction: str = "fixest"

    def __post_init__(self) -> None:
        require_one_of("cov", self.kind, KINDS)
        require_one_of("correction", self.correction, CORRECTIONS)
        if self.lags is not None and self.lags < 0:
            raise InputError(f"lags is {self.lags}. Give 0 or more.")

    def resolved(self, min_clusters: int = MIN_CLUSTERS) -> Errors:
        """With "auto" settled: clusters wherever there are enough of them, or else HC3."""
        if self.kind != "auto":
            return self
        by_roles = {roles: kind for kind, roles in _CLUSTERS.items()}
        return replace(self, kind=by_roles.get(self.panel.clusters(min_clusters), "HC3"))

    def pooled(self) -> Errors:
        """For a test on all rows at once, where Fama-MacBeth's counterpart is period clusters."""
        return replace(self, kind="cluster_period") if self.kind == "fama_macbeth" else self

    def covariance(
        self, jacobian: Floats, residuals: Floats, effects: Effects | None = None
    ) -> Covariance:
        """From weighted derivatives (rows x parameters) and residuals, with effects removed."""
        scales = column_scales(jacobian)
        # The middle of the sandwich is built on orthonormal columns, where nothing cancels.
        basis, triangle = linalg.qr(jacobian / scales, mode="economic", check_finite=False)
        middle, df, name = self.resolved().pooled().compute_middle(basis, residuals, effects)
        bread = linalg.solve_triangular(triangle, np.eye(len(scales))) / scales[:, np.newaxis]
        return Covariance(bread @ middle @ bread.T, df, name)

    def compute_middle(
        self, basis: Floats, residuals: Floats, effects: Effects | None
    ) -> Covariance:
        """Return the covariance of coefficients on orthonormal columns, for a resolved kind.

        ``residuals`` is a vector, or has a column for each column of ``basis``.
        """
        rows, used = len(residuals), basis.shape[1] + _absorbed_count(basis, effects)
        df, scores = rows - used, basis * residuals.reshape(rows, -1)
        if self.kind == "classical":
            variances = (residuals**2).sum(axis=0) / df
            return Covariance(np.eye(basis.shape[1]) * variances, df, "classical")
        if self.kind in _CLUSTERS:
            return self._clustered(basis, scores, used, effects, residuals.ndim == 1)
        if self.kind in ("newey_west", "driscoll_kraay"):
            return self._serial(scores, df)
        if self.kind in ("HC2", "HC3"):
            slack = residual_shares(basis, effects)
            scores = scores / slack[:, np.newaxis] ** (0.5 if self.kind == "HC2" else 1.0)
        factor = rows / df if self.kind == "HC1" else 1.0
        return Covariance(
            factor * scores.T @ scores, df, f"heteroskedasticity-robust ({self.kind})"
        )

    def _clustered(
        self, basis: Floats, scores: Floats, used: int, effects: Effects | None, is_within: bool
    ) -> Covariance:
        roles = _CLUSTERS[self.kind]
        groups = [self.panel.need(role, f"cov={self.kind}") for role in roles]
        counts = [int(codes.max()) + 1 for codes in groups]
        if (fewest := min(counts)) < 2:
            raise InputError(f"cov={self.kind} has only one cluster. Use HC3 or newey_west.")
        if self.correction == "fixest" and effects is not None:
            nested = [f for f in effects.factors if any(_is_nested(f, codes) for codes in groups)]
            used = max(used - sum(int(factor.max()) for factor in nested), scores.shape[1])

        def term(codes: Integers) -> Floats:
            sums = group_matrix(codes) @ scores
            count = len(sums) if self.correction == "sandwich" else fewest
            factor = count / (count - 1) * (len(scores) - 1) / (len(scores) - used)
            return sums.T @ sums * (1 if self.correction == "none" else factor)

        middle = np.sum([term(codes) for codes in groups], axis=0)
        if len(groups) == 2:
            overlap = term(crossed(*groups))
            if effects is not None and is_within:
                # Residuals sum to zero within absorbed groups, so only the slopes overlap.
                level = effects.constant @ basis
                slopes = np.eye(len(level)) - np.outer(level, level)
                overlap = slopes @ overlap @ slopes
            # The difference can be negative in some directions. Those get the unclustered variance.
            values, vectors = np.linalg.eigh(middle - overlap)
            fallback = np.einsum("ij,ik,kj->j", vectors, overlap, vectors)
            middle = (vectors * np.where(values > 0, values, fallback)) @ vectors.T
        named = " and ".join(f"{role} ({n:,})" for role, n in zip(roles, counts, strict=True))
        df = len(scores) - used if self.correction == "sandwich" else fewest - 1
        return Covariance(middle, df, f"clustered by {named}")

    def _serial(self, scores: Floats, residual_df: int) -> Covariance:
        """Newey-West takes lags within firms; Driscoll-Kraay, of each period's sum."""
        firms, periods = self.panel.firms, self.panel.periods
        if self.kind == "driscoll_kraay":
            periods, firms = self.panel.need("period", "cov=driscoll_kraay"), None
        elif firms is not None and firms.any():
            periods = self.panel.need("period", "cov=newey_west with several firms")
        periods = np.arange(len(scores)) if periods is None else periods
        count = int(periods.max()) + 1
        if count < 2:
            raise InputError(f"cov={self.kind} has only one period. Use HC3.")
        lags = min(default_lags(count) if self.lags is None else self.lags, count - 1)
        # Firms lie far enough apart on one time line that no lag joins two of them.
        times, cells = np.unique(
            periods + (0 if firms is None else 2 * count * firms), return_inverse=True
        )
        middle = long_run_sum(group_matrix(cells) @ scores, times, lags)
        name = "Newey-West" if self.kind == "newey_west" else "Driscoll-Kraay"
        rows, is_one_series = len(scores), firms is None or not firms.any()
        factors = {"fixest": count / (count - 1) * (rows - 1), "sandwich": rows}
        factor = factors.get(self.correction, residual_df) / residual_df
        df = count - 1 if is_one_series or self.correction == "fixest" else rows - 1
        return Covariance(factor * middle, min(df, residual_df), f"{name}, {lags} lags")


def two_sided_p(t: Any, df: float) -> Any:
    """The p-value of a statistic with Student's t distribution."""
    return 2 * special.stdtr(df, -abs(t))


def long_run_sum(scores: Floats, times: Integers, lags: int) -> Floats:
    """The sum of products of rows up to ``lags`` apart in sorted ``times``, Bartlett-weighted."""
    total = scores.T @ scores
    for lag in range(1, lags + 1):
        earlier = np.searchsorted(times, times - lag)
        found = times[earlier] == times - lag
        product = scores[found].T @ scores[earlier[found]]
        total += (1 - lag / (lags + 1)) * (product + product.T)
    return total


def default_lags(periods: int) -> int:
    """Newey and West's (1994) rule of thumb."""
    return int(4 * (periods / 100) ** (2 / 9))


def _absorbed_count(basis: Floats, effects: Effects | None) -> int:
    """How many parameters the effects add to orthonormal columns, which may hold an intercept."""
    return 0 if effects is None else effects.count - _has_intercept(basis, effects)


def leverages(basis: Floats, effects: Effects | None = None) -> Floats:
    """The diagonal of the hat matrix of orthonormal columns and any effects."""
    own = np.einsum("ij,ij->i", basis, basis)
    if effects is None:
        return own
    return own + effects.leverages - _has_intercept(basis, effects) * effects.constant**2


def residual_shares(basis: Floats, effects: Effects | None) -> Floats:
    """One less each leverage; infinite where a row is fitted exactly, and has none to scale up."""
    slack = 1 - leverages(basis, effects)
    return np.where(slack > 1e-10, slack, np.inf)


def _has_intercept(basis: Floats, effects: Effects) -> bool:
    return bool(np.linalg.norm(effects.constant @ basis) > 0.5)


def _is_nested(inner: Integers, outer: Integers) -> bool:
    return crossed(inner, outer).max() == inner.max()
