"""From fitted candidates to a front of the best of each size, and the choice of one formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from erclab.analysis.formulas.covariance import leverages
from erclab.analysis.formulas.least_squares import Problem
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.linear import orthonormal

# Candidates this many nats behind the best have too little weight to matter.
_PLAUSIBLE_NATS = 5.0
# Among formulas for nearly the same curve, this share of their price tips the choice.
_PRICE_SHARE = 0.1


def description_lengths(losses: Floats, prices: Floats, rows: int) -> Floats:
    """Nats to state a formula and then its errors, less a constant."""
    return rows / 2 * np.log(losses) + prices


def front_of(sizes: Integers, losses: Floats, scores: Floats) -> list[int]:
    """Each size's candidate with the lowest score, if it fits better than every smaller one."""
    front: list[int] = []
    order = np.lexsort((scores, sizes))
    for index in order[np.unique(sizes[order], return_index=True)[1]].tolist():
        if not front or losses[index] < losses[front[-1]] * (1 - 1e-9):
            front.append(index)
    return front


@dataclass
class Contest:
    """Fitted candidates, and the choice among them.

    Attributes
    ----------
    problems
        Each candidate with its data: rows, or cells that stand for them.
    losses
        Sums of squares on all ``rows``, in the units of the problems' residuals.
    counts, within
        How many rows each of those stands for, and the sum of squares among them.
    beyond
        Candidates x points: values just outside the data, scaled as a residual of one row is.
    """

    problems: Sequence[Problem]
    sizes: Integers
    losses: Floats
    prices: Floats
    beyond: Floats
    is_linear: np.ndarray
    rows: int
    counts: Integers
    within: Floats

    @cached_property
    def lengths(self) -> Floats:
        return description_lengths(self.losses, self.prices, self.rows)

    def choose(self) -> int:
        """A constant or a line, unless a curve earns its price; then the most central curve.

        On noisy data many curves fit about equally, and the very best owes its place to noise.
        The one nearest to their average, weighted by the evidence, is nearer to the truth.
        """
        leader, *rivals = front_of(self.sizes, self.losses, self.lengths)
        for rival in rivals:
            if self.lengths[rival] < self.lengths[leader] and self._evidence(rival, leader) > 0:
                leader = rival
        # Where a line could not beat the constant, a curve that did has not yet met the line.
        lines = [i for i in rivals if self.is_linear[i] and self.sizes[i] < self.sizes[leader]]
        if lines and not self.is_linear[leader] and self._evidence(leader, lines[-1]) <= 0:
            leader = lines[-1]
        if self.is_linear[leader] and (self.sizes[leader] == 1 or self.beyond.shape[1] == 2):
            return leader
        evidence = {leader: 0.0}
        for rival in np.argsort(self.lengths, kind="stable").tolist():
            if (
                self.lengths[leader] - self.lengths[rival]
                > max(evidence.values()) - _PLAUSIBLE_NATS
            ):
                evidence[rival] = self._evidence(rival, leader) if rival != leader else 0.0
        return self._most_central({i: nats for i, nats in evidence.items() if nats > -np.inf})

    def _most_central(self, evidence: dict[int, float]) -> int:
        members, nats = list(evidence), np.array(list(evidence.values()))
        weights = np.exp(nats - nats.max())
        weights /= weights.sum()
        curves = np.array([np.append(self._residuals(i), self.beyond[i]) for i in members])
        distances = ((curves - weights @ curves) ** 2).sum(axis=1)
        noise = weights @ self.losses[members] / self.rows
        return members[np.argmin(distances / (2 * noise) + _PRICE_SHARE * self.prices[members])]

    def _evidence(self, rival: int, leader: int) -> float:
        """Nats by which the rival is better, net of its price.

        A dearer formula's gain must stand against the noise on the rows where the two differ.
        Otherwise the few extreme and noisy rows of real data would buy spurious terms.
        """
        problem = self.problems[rival]
        vector = problem.formula.vector()
        basis = orthonormal(problem.jacobian(vector))
        gain, cost = (
            self.losses[leader] - self.losses[rival],
            self.prices[rival] - self.prices[leader],
        )
        # A parameter that one row decides, or a fit caught on a cusp, describes no curve.
        if (leverages(basis)[self.counts == 1] > 1 - 1e-9).any() or problem.is_stuck(vector):
            return -np.inf
        if gain <= 0 or cost <= 0:
            return self.lengths[leader] - self.lengths[rival]
        shares = (self._residuals(leader) - self._residuals(rival)) ** 2
        shares /= shares.sum() or 1.0
        average = self.losses[rival] / self.rows
        left_out = self._left_out(rival, basis)
        noise = max(average, shares @ left_out, average * (shares @ self._unevenness))
        return self.rows / 2 * np.log1p(gain / self.rows / noise) - cost

    @cached_property
    def _unevenness(self) -> Floats:
        """Each row's noise variance over the average, with a deviation linear in each |input|.

        A few extreme rows can agree by chance, and then their own errors hide how noisy they are.
        """
        best = int(self.lengths.argmin())
        problem, roots = self.problems[best], np.sqrt(self.counts)
        errors = self._left_out(best, orthonormal(problem.jacobian(problem.formula.vector())))
        errors = np.sqrt(errors.clip(max=self.losses[best]))
        design = np.vstack([np.ones(len(errors)), np.abs(problem.data.columns)]).T
        design /= design.mean(axis=0) + 1e-300
        variances = (design @ optimize.nnls(design * roots[:, np.newaxis], errors * roots)[0]) ** 2
        return variances / (variances @ self.counts / self.counts.sum() or 1.0)

    def _left_out(self, index: int, basis: Floats) -> Floats:
        """For each row or cell, the mean squared error of its rows when each is left out."""
        own = leverages(basis, self.problems[index].effects) / self.counts
        squares = (self._residuals(index) ** 2 + self.within) / self.counts
        return squares / np.maximum(1 - own, 1e-9) ** 2

    def _residuals(self, index: int) -> Floats:
        problem = self.problems[index]
        return problem.residuals(problem.formula.vector())
