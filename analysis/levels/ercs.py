"""Each year's and each firm's ERC from a forest: Starica's equations (15) and (16)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from erclab.analysis.levels.averages import MeanEstimate, average_over_years
from erclab.analysis.levels.correction import correct_slopes
from erclab.analysis.levels.designs import DEFAULT_DESIGN, ForestDesign
from erclab.analysis.levels.forests import WITHIN, CrossSection, grow, year_of, year_units
from erclab.analysis.parallel import Runner, Seed, Unit, run_units
from erclab.analysis.samples.firm_years import FirmYears
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

_FEWEST_LEAVES = 10
_ONE_SIDED = stats.norm.ppf(0.95)


@dataclass(frozen=True)
class ForestERCs:
    """What one design's forests give.

    Attributes
    ----------
    years
        ``year``, ``rows``; ``erc``, the mean of the firms' ``k``; ``erc_forest``, the same before
        any correction; ``range_low`` and ``range_high``, the earnings between which slopes are
        measured. For a corrected design also ``erc_se``; the 95% interval from ``erc_low`` to
        ``erc_high``; ``calibration`` with its ``_se``, the fraction of the spread of the forest's
        slopes that prices confirm; and ``shrinkage``, the fraction that ``k`` keeps.
        With diagnostics also ``r2`` (out of bag); ``split_half``, the correlation
        of slopes from forests on disjoint halves; ``reliability``, its Spearman-Brown value for the
        whole sample; and ``k_noise``, the sampling error of one firm's ``k``, from the halves and
        the correction.
    firms
        A row for each of the sample's: ``firm``, ``year``, and ``L``, ``k``, ``U`` and ``k_upper``
        of (15). ``U`` is NaN if the curve never flattens. For a corrected design, ``k`` is
        calibrated, ``k_forest`` is the forest's own slope, and ``influence`` is the firm's
        contribution to the error of ``erc``. With diagnostics also the out-of-bag ``residual``,
        and ``cost_of_equity``: 1/k where k exceeds 1.645 times ``k_noise``.
    dependence
        ``year``, ``earnings``, and the ``price``: the mean of the ICE curves.
    curves
        The ICE curves of some years: a row a firm and a column a point of the grid of earnings.
    """

    years: pd.DataFrame
    firms: pd.DataFrame
    dependence: pd.DataFrame
    curves: dict[int, pd.DataFrame]

    def estimate_mean(self, years: Sequence[int] | None = None) -> MeanEstimate:
        """Average the yearly ERCs, with a standard error that is clustered by firm.

        Parameters
        ----------
        years
            The years to average, such as a subperiod. The default is all of them.

        Returns
        -------
        MeanEstimate
            Its interval is for the mean of those years' true ERCs. An uncorrected design has none.

        Raises
        ------
        InputError
            If one of ``years`` was not estimated.
        """
        ercs = self.years.set_index("year")["erc"]
        if years is not None:
            if unknown_years := sorted(set(years) - set(ercs.index)):
                raise InputError(f"years has {unknown_years}. Choose from: {ercs.index.tolist()}.")
            ercs = ercs[ercs.index.isin(years)]
        return average_over_years(ercs, self.firms)


class _Task(NamedTuple):
    years: Mapping[int, pd.DataFrame]
    design: ForestDesign
    curve_years: Sequence[int]
    diagnostics: bool


def forest_ercs(
    sample: FirmYears,
    design: ForestDesign = DEFAULT_DESIGN,
    *,
    curve_years: Sequence[int] = (),
    diagnostics: bool = True,
    seed: Seed = 0,
    runner: Runner = run_units,
) -> ForestERCs:
    """Grow a forest a year, and measure every firm's slope of price on earnings.

    Parameters
    ----------
    sample
        From `prepare_firm_years`.
    design
        `DEFAULT_DESIGN`, `PAPER_DESIGN`, or your own.
    curve_years
        The years whose ICE curves to keep.
    diagnostics
        Add residuals, reliability and costs of equity, which takes about half as long again.
    runner
        Runs the years. ``functools.partial(run_units, jobs=2)`` uses two cores.
    """
    sample.require(design.proxies, curve_years)
    if design.leaf * _FEWEST_LEAVES > (fewest := sample.rows["year"].value_counts().min()):
        raise InputError(
            f"leaf is {design.leaf}, too large for a year of {fewest:,} firms. Set it to "
            f"{fewest // _FEWEST_LEAVES} or less, or raise min_firms."
        )
    task = _Task(dict(sample.by_year()), design, curve_years, diagnostics)
    name = "corrected forests" if design.corrected else "forests"
    parts = list(runner(_one_year, task, year_units(name, sample.years, seed)))
    return ForestERCs(
        pd.concat([part.years for part in parts], ignore_index=True),
        pd.concat([part.firms for part in parts]),
        pd.concat([part.dependence for part in parts], ignore_index=True),
        {year: curves for part in parts for year, curves in part.curves.items()},
    )


def fit_three_pieces(curves: Floats, grid: Floats, k: Floats, high: float) -> dict[str, Floats]:
    """The least-squares L, U and upper slope of (15) for each curve, given its middle slope.

    L is fitted on earnings up to ``high``. U is a point of the grid, at ``high`` or above.

    Parameters
    ----------
    curves : (firms, points)
    grid : (points,)
    k : (firms,)
    """
    rest = curves - np.outer(k, grid.clip(0))
    floor = rest[:, grid <= high].mean(axis=1)
    kinks = grid[grid >= high]
    hinges = (grid - kinks[:, np.newaxis]).clip(0)
    # The last kink has no points above it: it is the curve that never flattens.
    squares = np.maximum((hinges**2).sum(axis=1), np.finfo(float).tiny)
    bends = np.minimum((rest - floor[:, np.newaxis]) @ hinges.T / squares, 0)
    best = (bends**2 * squares).argmax(axis=1)
    bend = bends[np.arange(len(k)), best]
    return {"L": floor, "k": k, "U": np.where(bend < 0, kinks[best], np.nan), "k_upper": k + bend}


def _one_year(task: _Task, unit: Unit) -> ForestERCs:
    year, design = year_of(unit), task.design
    section = CrossSection(task.years[year], design)
    rows, grid, middle = section.rows, section.grid, section.grid[WITHIN]
    forest = grow(section.inputs, section.price, design, unit, scored=task.diagnostics)
    curves = section.curves(forest, out_of_bag=design.corrected)
    k = section.slopes(curves)
    found = {"year": year, "rows": len(rows), "erc": k.mean(), "erc_forest": k.mean()}
    shrinkage, correction_error, firm_columns = 1.0, 0.0, {}
    if design.corrected:
        correction = correct_slopes(section, curves)
        erc = MeanEstimate.from_std_error(correction.erc, np.sqrt(np.sum(correction.influence**2)))
        shrinkage, correction_error = correction.compute_shrinkage(), erc.std_error
        firm_columns = {"k_forest": k, "influence": correction.influence}
        k = erc.estimate + shrinkage * (k - k.mean())
        found |= {"erc": erc.estimate, "erc_se": erc.std_error}
        found |= {"erc_low": erc.low, "erc_high": erc.high, "calibration": correction.calibration}
        found |= {"calibration_se": correction.calibration_se, "shrinkage": shrinkage}
    pieces = fit_three_pieces(curves, grid, k, middle[-1])
    firms = rows[["firm", "year"]].assign(**pieces, **firm_columns)
    found |= {"range_low": middle[0], "range_high": middle[-1]}
    if task.diagnostics:
        found |= {"r2": forest.oob_score_, **_split_half(section, unit)}
        found["k_noise"] = np.hypot(shrinkage * found["k_noise"], correction_error)
        firms["cost_of_equity"] = 1 / firms["k"].where(k > _ONE_SIDED * found["k_noise"])
        firms["residual"] = section.price - forest.oob_prediction_
    return ForestERCs(
        pd.DataFrame([found]),
        firms,
        pd.DataFrame({"year": year, "earnings": grid, "price": curves.mean(axis=0)}),
        {year: pd.DataFrame(curves, rows["firm"], grid)} if year in task.curve_years else {},
    )


def _split_half(section: CrossSection, unit: Unit) -> dict[str, float]:
    """How well all firms' slopes agree between forests grown on two disjoint halves."""
    design = section.design.lighter()
    halves = np.array_split(np.random.default_rng(unit.seed).permutation(len(section.price)), 2)
    first, second = (
        section.slopes(
            section.curves(grow(section.inputs[half], section.price[half], design, unit))
        )
        for half in halves
    )
    # Without proxies all firms have one slope, but for rounding.
    varies = all(np.ptp(slopes) > 1e-9 * np.abs(slopes).max() for slopes in (first, second))
    correlation = np.corrcoef(first, second)[0, 1] if varies else np.nan
    return {
        "split_half": correlation,
        "reliability": 2 * correlation / (1 + correlation) if correlation > 0 else np.nan,
        # Each half has twice the whole sample's variance, so their difference has four times.
        "k_noise": np.sqrt(np.mean((first - second) ** 2)) / 2,
    }
