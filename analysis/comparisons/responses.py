"""Every model's curve and ERC on one grid, so that a forest's steps and a formula compare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.levels.forests import slopes_along
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats

_POINTS = 50
_KNOT_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


@dataclass(frozen=True)
class Grid:
    """Values of earnings or of the surprise.

    Attributes
    ----------
    within
        Even points in the range where the ERC is measured.
    knots
        Some quantiles and zero, between which local slopes are taken.
    points
        Those and more, in order.
    """

    within: Floats
    knots: Floats
    points: Floats

    @classmethod
    def of(cls, values: Any, erc_range: tuple[float, float]) -> Grid:
        knots = np.quantile(values, _KNOT_SHARES)
        if knots[0] < 0 < knots[-1]:  # a knot very near zero would leave a sliver
            knots = np.append(knots[np.abs(knots) > np.median(np.diff(knots)) / 4], 0.0)
        within = np.linspace(*erc_range, _POINTS)
        others = np.quantile(values, np.linspace(0.02, 0.98, 2 * _POINTS - 3))
        return cls(within, np.unique(knots), np.unique(np.concatenate([within, knots, others])))

    def erc(self, curves: Floats) -> Floats:
        """The least-squares slope of curves, as (..., points), within the range."""
        return slopes_along(self.within, curves[..., np.searchsorted(self.points, self.within)])

    def local_slopes(self, curves: pd.DataFrame) -> pd.DataFrame:
        """Each column's slope from one knot to the next.

        It is NaN where it is not finite, and on the flat parts of a curve that is mostly flat.
        """
        with np.errstate(invalid="ignore"):
            rises = np.diff(curves.loc[self.knots], axis=0)
        is_step = np.mean(rises == 0, axis=0) > 0.5
        rises[~np.isfinite(rises) | (is_step & (rises == 0))] = np.nan
        index = pd.MultiIndex.from_arrays([self.knots[:-1], self.knots[1:]], names=["low", "high"])
        return pd.DataFrame(rises / np.diff(self.knots)[:, np.newaxis], index, curves.columns)


def mask_undefined_ercs(models: pd.DataFrame) -> pd.DataFrame:
    """Set ``erc`` and ``erc_error`` to NaN where a model's form gives no estimate of the slope.

    A form with a pole in the range has no finite slope. A constant, or a step outside the range,
    has a slope of exactly zero whatever the data.
    """
    is_defined = np.isfinite(models["erc"].astype(float)) & (models["erc"] != 0)
    has_error = is_defined & np.isfinite(models["erc_error"].astype(float))
    return models.assign(
        erc=models["erc"].where(is_defined), erc_error=models["erc_error"].where(has_error)
    )


def response_of(
    formula: Formula, fit: FormulaFit | None, rows: pd.DataFrame, grid: Grid
) -> tuple[Floats, float]:
    """The formula's mean over the rows as its first input moves; and its ERC's standard error."""
    columns = formula.columns_of(rows)
    columns, means = columns if len(columns) > 1 else columns[:, :1], []
    for point in grid.points:
        columns[0] = point
        with np.errstate(invalid="ignore"):
            means.append(formula.run(columns, derivatives=True).mean(axis=1))
    curve, *derivatives = np.transpose(means)
    if fit is None:
        return curve, np.nan
    gradient = grid.erc(np.array(derivatives))
    return curve, float(np.sqrt(np.maximum(gradient @ fit.covariance.matrix @ gradient, 0)))
