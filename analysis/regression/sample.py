"""Validated rows of a regression of returns on surprises, with their nuisance terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from erclab.analysis.datasets.return_checks import require_no_missing_codes
from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.fit import as_list, effects_of
from erclab.analysis.formulas.observations import Observations, require_same_order, weighted_rows
from erclab.analysis.formulas.panel import Effects, Panel, remove_rounding_error
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.linear import orthonormal

# The fewest groups to cluster by, with t on one less and a floor under the variance.
MIN_FLOORED_CLUSTERS = 5


@dataclass(frozen=True)
class RegressionSample:
    """One regressor, a target, and the controls and fixed effects that every fit includes.

    Attributes
    ----------
    x, y, weights : ndarray, shape (rows,)
    controls : ndarray, shape (rows, controls)
    absorb
        The absorbed effects: "firm", "period" or both.
    errors
        The covariance type, and each row's firm and period.
    """

    x: Floats
    y: Floats
    weights: Floats
    controls: Floats
    control_names: tuple[str, ...]
    absorb: tuple[str, ...]
    errors: Errors

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        y: Any,
        *,
        firm: Any = None,
        period: Any = None,
        weights: Any = None,
        controls: Any = None,
        absorb: Sequence[str] = (),
        cov: str = "auto",
        lags: int | None = None,
    ) -> Self:
        """Validate loose input. Rows of zero weight are left out."""
        require_same_order(x, y, firm, period, weights, controls)
        x = np.squeeze(np.asarray(x), 1) if np.shape(x)[1:] == (1,) else x
        if isinstance(controls, str | list | tuple) and any(isinstance(c, str) for c in controls):
            raise InputError(f"controls is {controls!r}. Give a DataFrame of the controls' values.")
        frame = pd.DataFrame(controls)
        names = tuple(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise InputError(f"controls has duplicate column names: {names}. Give each once.")
        columns = {f"control {name}": column for name, column in frame.items()}
        data = Observations.checked({"x": x, **columns}, y, weights)
        if not len(data):
            raise InputError("x and y are empty. Give one value for each event.")
        is_weighted = weighted_rows(weights, len(y))
        panel = Panel.checked(firm, period, len(y)).take(is_weighted)
        return cls(
            data.columns[0],
            data.target,
            data.weights,
            data.columns[1:].T,
            names,
            tuple(dict.fromkeys(as_list(absorb))),
            Errors(cov, panel, lags),
        )

    def require_no_missing_codes(self) -> None:
        """Refuse numeric codes for a missing value, such as -99."""
        require_no_missing_codes(self.x, "x", "surprise")
        require_no_missing_codes(self.y, "y", "car")
        for name, column in zip(self.control_names, self.controls.T, strict=True):
            require_no_missing_codes(column, f"The control {name!r}", "variable")

    def __len__(self) -> int:
        return len(self.y)

    @property
    def panel(self) -> Panel:
        return self.errors.panel

    def select_estimation_rows(self, mask: np.ndarray) -> Self:
        """Return the rows where ``mask`` is true, less the singletons of absorbed effects.

        Under ``cov="auto"``, firms or periods that are too few to cluster by get effects instead.
        Shocks that move their surprises and returns would otherwise go unaccounted for.
        """
        rows = self.select_rows(mask)
        rows = rows.absorb_few_clusters() if self.errors.kind == "auto" else rows
        is_singleton = rows.panel.find_singletons(rows.absorb, len(rows))
        return rows.select_rows(~is_singleton) if is_singleton.any() else rows

    def absorb_few_clusters(self) -> Self:
        """Return the sample with effects for firms or periods that are too few to cluster by."""
        few = self.panel.list_undersized_roles(MIN_FLOORED_CLUSTERS)
        return replace(self, absorb=tuple(dict.fromkeys([*self.absorb, *few])))

    def select_rows(self, mask: np.ndarray) -> Self:
        """Return the rows where ``mask`` is true."""
        return replace(
            self,
            x=self.x[mask],
            y=self.y[mask],
            weights=self.weights[mask],
            controls=self.controls[mask],
            errors=replace(self.errors, panel=self.panel.take(mask)),
        )

    def select_controls(self, mask: np.ndarray) -> Self:
        """Return the sample with the controls where ``mask`` is true."""
        names = tuple(name for name, kept in zip(self.control_names, mask, strict=True) if kept)
        return replace(self, controls=self.controls[:, mask], control_names=names)

    @cached_property
    def root_weights(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def effects(self) -> Effects | None:
        return effects_of(self.absorb, self.panel, self.weights)

    def compute_mean(self, columns: Floats) -> Any:
        """Return the weighted mean of a vector, or of each column of a matrix."""
        return self.weights @ columns / self.weights.sum()

    def remove_effects(self, columns: Floats) -> Floats:
        """Weight the columns by ``root_weights``, and project out the effects or the intercept."""
        if self.effects is not None:
            weighted = (columns.T * self.root_weights).T
            return remove_rounding_error(self.effects.remove(weighted), weighted)
        # Measured from the first row, a constant column is exactly zero.
        centred = columns - columns[0]
        centred -= self.compute_mean(centred)
        return np.multiply(centred.T, self.root_weights, out=centred.T).T

    def residualize(self, columns: Floats) -> Floats:
        """Apply `remove_effects`, and project out the controls too."""
        rest = self.remove_effects(columns)
        if not self.control_names:
            return rest
        return remove_rounding_error(
            rest - self.control_basis @ (self.control_basis.T @ rest), rest
        )

    @cached_property
    def control_basis(self) -> Floats:
        """Orthonormal columns that span the controls within the effects."""
        return orthonormal(self.remove_effects(self.controls))
