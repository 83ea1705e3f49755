"""Closer looks at one year's forest: partial dependence, and its steadiness across subsamples."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from erclab.analysis.levels.curves import dependence_surface, ice_curves
from erclab.analysis.levels.designs import DEFAULT_DESIGN, ForestDesign
from erclab.analysis.levels.forests import CrossSection, grow, year_units
from erclab.analysis.levels.linear import EXPERIMENTS, SIDES, subsample_pair
from erclab.analysis.parallel import Runner, Seed, Unit, run_units
from erclab.analysis.samples.firm_years import FirmYears

_SURFACE_POINTS = 25
_SURFACE_INPUTS = 4


def year_dependence(
    sample: FirmYears, year: int, design: ForestDesign = DEFAULT_DESIGN, *, seed: Seed = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Partial dependence of a year's forest, which is that of `forest_ercs` with the same seed.

    Grids run from the 2nd to the 98th percentile. The industry code is no quantity, and has none.

    Returns
    -------
    one_way
        ``variable``, its value ``x``, and the mean ``price``.
    two_way
        ``first`` and ``second``, their values ``x`` and ``y``, and the mean ``price`` (figure 9):
        for earnings with each proxy, and for pairs of the first three proxies.
    """
    sample.require(design.proxies, [year])
    section = CrossSection(dict(sample.by_year())[year], design)
    inputs = section.inputs
    forest = grow(inputs, section.price, design, year_units("", [year], seed)[0])
    grids = {
        place: np.linspace(low, high, _SURFACE_POINTS)
        for place, (low, high) in enumerate(np.nanquantile(inputs, [0.02, 0.98], axis=0).T)
        if section.names[place] != "sic" and low < high
    }
    one_way = [
        (section.names[place], x, price)
        for place, grid in grids.items()
        for x, price in zip(grid, ice_curves(forest, inputs, place, grid).mean(axis=0), strict=True)
    ]
    two_way = [
        (section.names[a], section.names[b], grids[a][i], grids[b][j], price)
        for a, b in combinations(grids, 2)
        if a == 0 or b in list(grids)[:_SURFACE_INPUTS]
        for (i, j), price in np.ndenumerate(
            dependence_surface(forest, inputs, (a, b), (grids[a], grids[b]))
        )
    ]
    return (
        pd.DataFrame(one_way, columns=["variable", "x", "price"]),
        pd.DataFrame(two_way, columns=["first", "second", "x", "y", "price"]),
    )


def subsample_curves(
    sample: FirmYears,
    year: int,
    design: ForestDesign = DEFAULT_DESIGN,
    *,
    seed: Seed = 0,
    runner: Runner = run_units,
) -> pd.DataFrame:
    """Figure 8: partial dependence on earnings, by a forest on each side of each subsample pair.

    Returns
    -------
    DataFrame
        ``experiment``, the ``side`` that lost firms, ``earnings``, the mean ``price``, and the
        curve's ``slope`` over the range that the pair shares.
    """
    sample.require(design.proxies, [year])
    pairs = {name: CrossSection(subsample_pair(sample, year, name), design) for name in EXPERIMENTS}
    stream = year_units("", [year], seed)[0].seed
    units = [Unit(f"subsamples {name}/{side}", stream) for name in EXPERIMENTS for side in SIDES]
    return pd.concat(runner(_subsample_curve, pairs, units), ignore_index=True)


def _subsample_curve(pairs: Mapping[str, CrossSection], unit: Unit) -> pd.DataFrame:
    experiment, side = unit.key.rpartition(" ")[2].split("/")
    section = pairs[experiment]
    is_kept = (section.rows["removed"] != side).to_numpy()
    forest = grow(section.inputs[is_kept], section.price[is_kept], section.design.lighter(), unit)
    curve = section.curves(forest)[is_kept].mean(axis=0)
    columns = {"experiment": experiment, "side": side, "earnings": section.grid, "price": curve}
    return pd.DataFrame(columns | {"slope": section.slopes(curve)})
