"""Which set of predictors prices firms better (Starica's proposition 3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from erclab.analysis.formulas.covariance import two_sided_p
from erclab.analysis.formulas.scoring import Mean
from erclab.analysis.levels.description import panel_errors
from erclab.analysis.levels.designs import DEFAULT_DESIGN
from erclab.analysis.levels.forests import grow, year_of, year_units
from erclab.analysis.parallel import Runner, Seed, Unit, run_units
from erclab.analysis.samples.firm_years import FirmYears
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

MAX_SETS = 8
COMPARISON_TREES = 200


@dataclass(frozen=True)
class PredictorComparison:
    """Out-of-bag pricing errors of several sets of predictors, on the same firm-years.

    Attributes
    ----------
    sets
        Each set's ``predictors``, ``mean_error`` and ``median_error`` (absolute), and ``rmse``.
    tests
        For each pair, ``first`` and ``second``: the ``gain`` in mean absolute error from first to
        second, its ``std_error``, ``t``, two-sided ``p``, and the kind of ``errors``.
    errors
        ``firm``, ``year``, and each set's signed error.
    """

    sets: pd.DataFrame
    tests: pd.DataFrame
    errors: pd.DataFrame


def compare_predictors(
    sample: FirmYears,
    sets: Sequence[Sequence[str]] = (("earnings",), ("earnings", "bvps")),
    *,
    trees: int = COMPARISON_TREES,
    seed: Seed = 0,
    runner: Runner = run_units,
) -> PredictorComparison:
    """Grow a forest a year on each set, and test in pairs whose errors are smaller.

    Even a useless input changes a forest's errors, by making its trees differ. So each set is also
    given the predictors that only the other sets have, shuffled across firms.

    Parameters
    ----------
    sets
        Two or more lists of the sample's variables.
    runner
        Runs the years, as in `forest_ercs`.
    """
    named = check_sets(sets)
    sample.require([name for names in named.values() for name in names])
    shared = (dict(sample.by_year()), named, trees)
    years = runner(_pricing_errors, shared, year_units("predictor sets", sample.years, seed))
    errors = pd.DataFrame(np.concatenate(list(years)), sample.rows.index, list(named))
    sizes, clustered, tests = errors.abs(), panel_errors(sample.rows), []
    for first, second in combinations(named, 2):
        gain = Mean.of(sizes[first].to_numpy() - sizes[second].to_numpy(), clustered)
        error = np.sqrt(gain.variance)
        t = gain.value / error if error else np.nan
        tests.append((first, second, gain.value, error, t, two_sided_p(t, gain.df), gain.kind))
    summary = {"mean_error": sizes.mean(), "median_error": sizes.median()}
    summary["rmse"] = np.sqrt((errors**2).mean())
    return PredictorComparison(
        pd.DataFrame(summary).rename_axis("predictors").reset_index(),
        pd.DataFrame(tests, columns=["first", "second", "gain", "std_error", "t", "p", "errors"]),
        pd.concat([sample.rows[["firm", "year"]], errors], axis=1),
    )


def check_sets(sets: Sequence[Sequence[str]]) -> dict[str, Sequence[str]]:
    """The sets by their names, such as "earnings+bvps"."""
    distinct = {frozenset(names) for names in sets if names and not isinstance(names, str)}
    if not 2 <= len(distinct) == len(sets) <= MAX_SETS:
        raise InputError(f"Give 2 to {MAX_SETS} different lists of predictors to compare.")
    if any("price" in names for names in sets):
        raise InputError("price cannot predict itself. Take it out of the sets to compare.")
    return {"+".join(names): names for names in sets}


def _pricing_errors(
    shared: tuple[Mapping[int, pd.DataFrame], Mapping[str, Sequence[str]], int], unit: Unit
) -> Floats:
    years, sets, trees = shared
    rows = years[year_of(unit)]
    everything = sorted({name for names in sets.values() for name in names})
    true, price = rows[everything].to_numpy(float), rows["price"].to_numpy()
    shuffled = np.random.default_rng(unit.seed).permutation(true)
    # Large leaves, or the errors of a small set would mostly measure its overfitting.
    design = replace(DEFAULT_DESIGN, trees=trees, leaf=max(5, round(len(rows) ** 0.5 / 4)))
    forests = (
        grow(np.where(np.isin(everything, names), true, shuffled), price, design, unit, scored=True)
        for names in sets.values()
    )
    return np.column_stack([price - forest.oob_prediction_ for forest in forests])
