"""Growing one year's forest, the same in every table and figure that uses it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from erclab.analysis.levels.curves import ice_curves
from erclab.analysis.levels.designs import ForestDesign
from erclab.analysis.parallel import Seed, Unit, spawn_units
from erclab.analysis.samples.firm_years import earnings_range
from erclab.primitives.kernels.jit import Floats

# The grid has 100 points: below, within and above the range where the ERC is measured.
_BELOW, _WITHIN, _ABOVE = 20, 50, 30
WITHIN = slice(_BELOW, _BELOW + _WITHIN)


@dataclass(frozen=True)
class CrossSection:
    """A year's firms as a design sees them."""

    rows: pd.DataFrame
    design: ForestDesign

    @cached_property
    def names(self) -> list[str]:
        """Earnings, and the proxies that any firm has this year."""
        return ["earnings", *(n for n in self.design.proxies if self.rows[n].notna().any())]

    @cached_property
    def inputs(self) -> Floats:
        return self.rows[self.names].to_numpy(float)

    @cached_property
    def price(self) -> Floats:
        return self.rows["price"].to_numpy()

    @cached_property
    def grid(self) -> Floats:
        """Earnings from the 1st to the 99th percentile, evenly spaced in the ERC's range.

        Outside it they are quantiles, so that a few extreme firms do not decide L and U.
        """
        earnings = self.inputs[:, 0]
        low, high = earnings_range(earnings)
        below = np.linspace(0.01, np.mean(earnings < low).clip(0.01), _BELOW, endpoint=False)
        above = np.linspace(0.8, 0.99, _ABOVE + 1)[1:]
        tails = np.quantile(earnings, below), np.quantile(earnings, above)
        return np.concatenate([tails[0], np.linspace(low, high, _WITHIN), tails[1]])

    def slopes(self, curves: Floats) -> Floats:
        """The least-squares slope of each curve between the third and eighth deciles."""
        return slopes_along(self.grid[WITHIN], curves[..., WITHIN])

    def curves(self, forest: RandomForestRegressor, out_of_bag: bool = False) -> Floats:
        """Every firm's ICE curve of earnings: (firms, grid)."""
        return ice_curves(forest, self.inputs, 0, self.grid, out_of_bag=out_of_bag)


def slopes_along(points: Floats, curves: Floats) -> Floats:
    """The least-squares slope of each of the curves: (..., points)."""
    centred = points - points.mean()
    # From each curve's own start, so that a flat one has a slope of exactly zero.
    return (curves - curves[..., :1]) @ centred / (centred @ centred)


def grow(
    inputs: Floats, target: Floats, design: ForestDesign, unit: Unit, *, scored: bool = False
) -> RandomForestRegressor:
    """A fitted forest with the design's settings. If ``scored``, it has ``oob_prediction_``."""
    return RandomForestRegressor(
        design.trees,
        min_samples_leaf=design.leaf,
        max_features=float(design.input_share),
        max_samples=max(round(design.row_share * len(target)), 1),
        oob_score=scored,
        random_state=int(unit.seed.generate_state(1)[0]),
    ).fit(inputs, target)


def year_units(name: str, years: Iterable[int], seed: Seed) -> list[Unit]:
    """A unit a year, whose stream depends on the seed and that year, not on the other years."""
    root = spawn_units("years", 1, seed)[0].seed
    return [Unit(f"{name} {year}", spawn_units(str(year), 1, root)[0].seed) for year in years]


def year_of(unit: Unit) -> int:
    """The year of one of `year_units`."""
    return int(unit.key.rpartition(" ")[2])
