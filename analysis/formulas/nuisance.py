"""Linear controls and fixed effects, as a search for the curve must allow for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.fit import controlled, effects_of, without_controls
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.observations import Observations, typical_size, weighted_rows
from erclab.analysis.formulas.panel import Effects, Panel, remove_rounding_error
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import column_scales, independent_columns, orthonormal

_MAX_KNOTS = 30
_ROUNDING = 1e-20
# A formula imitates a control if it leaves under this fraction of what a rigid S leaves of it.
_MIN_UNEXPLAINED_RATIO = 0.2
_MAX_NEUMANN_RATIO, _MAX_STEP_SCORE = 0.002, 6.0


@dataclass(frozen=True)
class Nuisance:
    """Centred controls (controls x rows), and any effects."""

    controls: Floats
    effects: Effects | None

    @classmethod
    def checked(
        cls,
        target: Any,
        weights: Any,
        controls: Mapping[str, Any],
        panel: Panel,
        absorb: Sequence[str],
    ) -> Nuisance:
        data = Observations.checked({str(n): c for n, c in controls.items()}, target, weights)
        kept = weighted_rows(weights, len(target))
        centred = data.columns - np.array([data.mean(c) for c in data.columns])[:, np.newaxis]
        nuisance = cls(centred, effects_of(absorb, panel.take(kept), data.weights))
        if not (is_new := independent_columns(nuisance._within(centred, data))).all():
            raise InputError(
                f"The control {list(controls)[is_new.argmin()]!r} is constant, or follows from the "
                "other controls and the effects. Leave it out."
            )
        return nuisance

    @property
    def count(self) -> int:
        """The parameters that they use, beyond an intercept."""
        return len(self.controls) + (0 if self.effects is None else self.effects.count - 1)

    def removed_from(self, data: Observations) -> Observations:
        """The data with their part taken out of the target (Robinson, 1988).

        That part is estimated beside a flexible curve in each input. Simply regressing it out
        would take some of the curve along, wherever a control moves with an input. A control that
        is a function of an input is collinear with that curve, so a rigid S stands in for it.
        """
        if not self.count:
            return data
        is_determined = find_determined_controls(data.columns, self.controls)
        splines = np.vstack([_splines(column) for column in data.columns])
        adjusted = self._remove_controls(data, self.controls[~is_determined], splines)
        if is_determined.any():
            determined, rigid = self.controls[is_determined], _build_rigid_curves(data.columns)
            adjusted = replace(self, effects=None)._remove_controls(
                replace(data, target=adjusted), determined, rigid
            )
        left = replace(data, target=adjusted + data.mean(data.target - adjusted))
        if left.variance() <= _ROUNDING * data.variance():
            raise InputError(
                "The controls and effects explain the target exactly, which leaves no curve to "
                "find. Leave out the one that holds the target."
            )
        return left

    def find_cancelling_formulas(self, formulas: list[Formula], data: Observations) -> np.ndarray:
        """Return a mask of the formulas that imitate a control which is a function of an input.

        Such a term and the control take large coefficients of opposite signs. Their sum fits the
        data, while the formula alone, and so its slope, is arbitrary.
        """
        determined = self.controls[find_determined_controls(data.columns, self.controls)]
        if not len(determined):
            return np.zeros(len(formulas), bool)
        controls = self._within(determined, data)
        controls /= column_scales(controls)

        def compute_unexplained(curves: Floats) -> Floats:
            basis = orthonormal(self._within(np.nan_to_num(curves, posinf=0, neginf=0), data))
            return ((controls - basis @ (basis.T @ controls)) ** 2).sum(axis=0)

        rigid = compute_unexplained(_build_rigid_curves(data.columns))
        threshold = np.maximum(_MIN_UNEXPLAINED_RATIO * rigid, 1e-9)
        jacobians = (formula.run(data.columns, derivatives=True)[1:] for formula in formulas)
        return np.array([(compute_unexplained(one) < threshold).any() for one in jacobians])

    def problem(self, formula: Formula, data: Observations, boxes: Floats) -> Problem:
        """The exact problem of fitting a curve together with them."""
        names = [f" {place}" for place in range(len(self.controls))]
        return controlled(Problem(formula, data, boxes, self.effects), names, self.controls)

    def curve_of(self, problem: Problem) -> Formula:
        """A `problem`'s formula without the controls."""
        return without_controls(problem.formula, len(self.controls))

    def _remove_controls(self, data: Observations, controls: Floats, curves: Floats) -> Floats:
        """Return the target less the controls and effects, as estimated beside ``curves``."""
        design = self._within(np.vstack([controls, curves]), data)
        target, scales = self._within(data.target[np.newaxis], data)[:, 0], column_scales(design)
        estimates = np.linalg.lstsq(design / scales, target, rcond=1e-9)[0] / scales
        residuals = (target - design @ estimates) / np.sqrt(data.weights)
        return estimates[len(controls) :] @ curves + residuals

    def _within(self, columns: Floats, data: Observations) -> Floats:
        """Rows x columns, weighted, without the effects or the mean."""
        effects = self.effects or Effects([np.zeros(len(data), np.int64)], data.weights)
        weighted = (columns * effects.root_weights).T
        return remove_rounding_error(effects.remove(weighted), weighted)


def find_determined_controls(inputs: Floats, controls: Floats) -> np.ndarray:
    """Return a mask of the controls that are functions of one input, such as its size or sign.

    In the order of that input, the ranks of such a control hardly change from row to row, which
    von Neumann's ratio measures. It is about 1 for an unrelated control, and about 2/rows for a
    step. Both arguments are variables x rows.
    """
    is_determined = np.zeros(len(controls), bool)
    if not len(controls):
        return is_determined
    ranks = pd.DataFrame(controls.T).rank().to_numpy().T
    threshold = max(_MAX_NEUMANN_RATIO, _MAX_STEP_SCORE / ranks.shape[1]) * ranks.var(axis=1)
    for column in inputs:
        # Ties are shuffled, or a control that follows the rows' order would look determined.
        order = np.lexsort((np.random.default_rng(0).random(len(column)), column))
        is_determined |= (np.diff(ranks[:, order]) ** 2).mean(axis=1) / 2 < threshold
    return is_determined


def _splines(x: Floats) -> Floats:
    """The sign, and ramps between quantiles: terms x rows."""
    count = int(np.clip(len(x) ** (1 / 3), 3, _MAX_KNOTS))
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count + 1)))
    return np.vstack([np.sign(x), np.clip(x, knots[:-1, np.newaxis], knots[1:, np.newaxis])])


def _build_rigid_curves(inputs: Floats) -> Floats:
    """Return terms x rows: each input, an arctan of it, and that arctan's change with its scale."""
    scaled = inputs / np.array([typical_size(column) for column in inputs])[:, np.newaxis]
    return np.vstack([scaled, np.arctan(scaled), scaled / (1 + scaled**2)])
