"""Nonlinear least squares for one formula, with exact derivatives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from erclab.analysis.formulas.observations import Observations
from erclab.analysis.formulas.panel import Effects, remove_rounding_error
from erclab.primitives.formula import Formula, Parameter
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import column_scales, independent_columns
from erclab.primitives.operators import OPERATORS, Operator

# Stands for the errors at a forbidden point, so that the solver steps back from it.
_WALL = 1e140
# A step that promises this share of the noise variance moves no estimate by a third of its error.
_NEGLIGIBLE = 0.1


class Solution(NamedTuple):
    """A local minimum, or the best point on the way to one."""

    vector: Floats
    rss: float


@dataclass(frozen=True)
class Problem:
    """A formula and data to fit it to; any boxes in which it may have no pole; any effects."""

    formula: Formula
    data: Observations
    boxes: Floats | None = None
    effects: Effects | None = None

    def residuals(self, vector: Floats) -> Floats:
        """Weighted and free of the effects, as the Jacobian is."""
        with np.errstate(all="ignore"):
            values = self.formula.run(self.data.columns, vector)[0]
            return self.absorb(self.root_weights * (self.data.target - values))

    def jacobian(self, vector: Floats) -> Floats:
        """Rows x parameters."""
        with np.errstate(all="ignore"):
            slopes = self.formula.run(self.data.columns, vector, derivatives=True)[1:]
            return self.absorb((self.root_weights * slopes).T)

    def with_target(self, target: Floats) -> Problem:
        return replace(self, data=replace(self.data, target=target))

    def rss(self, vector: Floats) -> float:
        """The weighted sum of squared errors; infinite at a forbidden point."""
        return self._sum_of_squares(vector, self.residuals(vector))

    def solve(self, start: Floats, tolerance: float = 1e-15, steps: int | None = None) -> Solution:
        """The local minimum that Levenberg-Marquardt reaches from ``start``."""
        if self.linear.all():
            # A second step takes out the first one's rounding error.
            vector = self.solve_linear(self.solve_linear(start))
            return Solution(vector, self.rss(vector))
        if (rss := self.rss(start)) == math.inf:
            return Solution(start, rss)

        def errors(vector: Floats) -> Floats:
            residuals = self.residuals(vector)
            is_allowed = self._sum_of_squares(vector, residuals) < math.inf
            return -residuals if is_allowed else np.full(len(residuals), _WALL)

        with np.errstate(all="ignore"):
            vector, *_ = optimize.leastsq(
                errors,
                start,
                Dfun=lambda vector: np.nan_to_num(self.jacobian(vector).T, posinf=0, neginf=0),
                col_deriv=True,
                full_output=True,
                ftol=tolerance,
                xtol=tolerance,
                # A fit that runs off to a limit uses every step, so large samples get fewer.
                maxfev=steps or int(np.clip(4e6 / len(self.data), 60, 2000)),
            )
        return Solution(vector, self.rss(vector))

    def solve_linear(self, vector: Floats) -> Floats:
        """``vector`` with the best linear parameters for its other ones."""
        solved = vector.copy()
        solved[self.linear] += self.step(vector, self.linear)
        return solved

    def step(self, vector: Floats, which: Any = slice(None)) -> Floats:
        """The Gauss-Newton step in some parameters; none where the formula is undefined."""
        basis, residuals = self.jacobian(vector)[:, which], self.residuals(vector)
        scales = column_scales(basis)
        if not (len(scales) and np.isfinite(scales).all() and np.isfinite(residuals).all()):
            return np.zeros(len(scales))
        with np.errstate(all="ignore"):
            return np.linalg.lstsq(basis / scales, residuals)[0] / scales

    def is_minimum(self, vector: Floats) -> bool:
        """Whether every parameter is identified, and a further step would gain next to nothing.

        That fails where a pole blocks the way, and where the best fit lies at infinity.
        """
        if not self.identified(vector).all():
            return False
        promise, fails = self._next_step(vector)
        # The best place for a kink is often a row's own value, where no derivative is zero.
        has_kink = OPERATORS["abs"] in self.formula.nodes
        return promise <= (_NEGLIGIBLE if has_kink and fails else 1e-4)

    def is_stuck(self, vector: Floats) -> bool:
        """Whether a step promises a gain that matters and then fails to bring it, as at a cusp."""
        promise, fails = self._next_step(vector, 1e-13)
        return promise > _NEGLIGIBLE and fails

    def _next_step(self, vector: Floats, rounding: float = 1e-18) -> tuple[float, bool]:
        """The gain that a step promises, over the noise variance; and whether it brings a loss."""
        step, rss = self.step(vector), self.rss(vector)
        noise = rss / len(self.data) + rounding * self.data.weights @ self.data.target**2
        promised = ((self.jacobian(vector) @ step) ** 2).sum()
        return float(promised / noise) if promised else 0.0, self.rss(vector + step) > rss

    def identified(self, vector: Floats) -> np.ndarray:
        """For each parameter, whether its derivative adds a direction to the earlier ones'."""
        return independent_columns(self.jacobian(vector))

    @cached_property
    def linear(self) -> np.ndarray:
        """A set of parameters in which, taken together, the formula is linear."""
        chosen: set[Parameter] = set()
        for parameter in map(Parameter, self.formula.parameters):
            trial = chosen | {parameter}
            if self.formula.fold(trial.__contains__, _degree) <= 1:
                chosen = trial
        return np.array([Parameter(name) in chosen for name in self.formula.parameters], bool)

    @property
    def unknowns(self) -> int:
        """The number of parameters and effects."""
        absorbed = 0 if self.effects is None else self.effects.count - self.formula.has_intercept
        return len(self.formula.parameters) + absorbed

    @cached_property
    def root_weights(self) -> Floats:
        return np.sqrt(self.data.weights)

    def absorb(self, weighted: Floats) -> Floats:
        """Weighted columns without the effects."""
        if self.effects is None:
            return weighted
        rest = remove_rounding_error(self.effects.remove(weighted), weighted)
        if not self.formula.has_intercept:
            return rest
        # As in Stata's areg, the intercept stays, and the effects average zero.
        constant = self.effects.constant
        return rest + np.multiply.outer(constant, constant @ weighted)

    def _sum_of_squares(self, vector: Floats, residuals: Floats) -> float:
        if self.boxes is not None and not self.formula.is_bounded(self.boxes, vector):
            return math.inf
        with np.errstate(all="ignore"):
            total = float(residuals @ residuals)
        return total if total < _WALL**2 else math.inf


def _degree(operator: Operator, *degrees: float) -> float:
    if operator in (OPERATORS["add"], OPERATORS["sub"]):
        return max(degrees)
    if operator == OPERATORS["mul"] or (operator == OPERATORS["div"] and not degrees[1]):
        return sum(degrees)
    return math.inf if any(degrees) else 0
