"""Forest ERCs against known truths, on simulated data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.inspection import partial_dependence

from erclab.analysis.levels.comparison import compare_predictors
from erclab.analysis.levels.designs import PAPER_DESIGN, ForestDesign
from erclab.analysis.levels.ercs import fit_three_pieces, forest_ercs
from erclab.analysis.levels.forests import grow, year_units
from erclab.analysis.levels.views import subsample_curves, year_dependence
from erclab.analysis.samples.firm_years import prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.primitives.errors import InputError

QUICK, QUICK_PAPER = ForestDesign(trees=50), replace(PAPER_DESIGN, trees=50)


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(400, 2)


@pytest.fixture(scope="module")
def found(panel):
    return forest_ercs(prepare_firm_years(panel), QUICK, curve_years=[2002])


@pytest.mark.parametrize(("erc", "tolerance", "bias"), [(10, 0.5, 0.5), (0, 0.3, 0.1)])
def test_the_correction_recovers_the_truth_where_the_plain_forest_misses(erc, tolerance, bias):
    panels = [simulate_panel(1200, 1, erc=erc, noise=0.2, seed=seed).dropna() for seed in range(12)]
    years = [forest_ercs(prepare_firm_years(p), QUICK, diagnostics=False).years for p in panels]
    truth = np.array([panel["true_k"].mean() for panel in panels])
    default, plain, low, high = (
        np.array([year[name].item() for year in years]) - truth
        for name in ("erc", "erc_forest", "erc_low", "erc_high")
    )
    assert abs(default.mean()) < tolerance
    assert plain.mean() > bias
    assert ((low < 0) & (high > 0)).sum() >= 10
    assert 0.5 < np.mean(high - low) / (4 * default.std()) < 2


def test_correction_averages_all_firms_when_price_is_concave_in_return_on_equity():
    # Without noise the error is the bias. Following the firms in range would add about 0.6.
    errors = []
    for seed in range(4):
        panel = simulate_panel(2000, 1, form="tanh", noise=0, spread=0, seed=seed).dropna()
        year = forest_ercs(prepare_firm_years(panel), QUICK, diagnostics=False).years.iloc[0]
        errors.append(year["erc"] - panel["true_k"].mean())
    assert abs(np.mean(errors)) < 0.2


def test_repeating_a_year_does_not_reduce_the_standard_error_of_the_mean():
    year = simulate_panel(300, 1).dropna()
    copies = pd.concat([year.assign(year=2001 + index) for index in range(4)], ignore_index=True)
    other_firms = copies.assign(firm=copies["firm"] + copies["year"].astype(str))
    for panel, ratio in ((copies, 1), (other_firms, 0.5)):
        ercs = forest_ercs(prepare_firm_years(panel), QUICK, diagnostics=False)
        mean = ercs.estimate_mean()
        assert_allclose(mean.estimate, ercs.years["erc"].mean())
        assert_allclose(mean.std_error, ratio * ercs.years["erc_se"].mean(), rtol=0.05)
    first = ercs.years.loc[0, ["erc", "erc_se", "erc_low", "erc_high"]]
    assert_allclose(ercs.estimate_mean([2001])[:4], first)
    with pytest.raises(InputError, match=r"years has \[1999\]"):
        ercs.estimate_mean([1999])


def test_calibrated_slopes_are_closer_to_the_truth_than_the_forests():
    panel = simulate_panel(2000, 1).dropna()
    firms = forest_ercs(prepare_firm_years(panel), QUICK, diagnostics=False).firms
    errors = firms[["k", "k_forest"]].sub(panel["true_k"], axis=0).std()
    assert errors["k"] < 0.9 * errors["k_forest"]
    assert_allclose(firms["k"].corr(firms["k_forest"]), 1)


def test_the_papers_erc_is_the_slope_of_scikit_learns_partial_dependence(panel):
    sample = prepare_firm_years(panel)
    rows = sample.rows.query("year == 2002")
    X = rows[["earnings", "pb", "log_mv", "growth", "sic"]].to_numpy()
    forest = grow(X, rows["price"], QUICK_PAPER, year_units("", [2002], 0)[0], scored=True)
    assert (forest.estimators_[0].max_features_, forest.max_samples) == (1, 400)
    grid = np.linspace(*np.quantile(X[:, 0], [0.3, 0.8]), 50)
    curve = partial_dependence(forest, X, [0], custom_values={0: grid}, method="brute")
    paper = forest_ercs(sample, QUICK_PAPER)
    assert_allclose(paper.years["erc"][1], np.polyfit(grid, curve["average"][0], 1)[0])
    assert_allclose(paper.firms["residual"][rows.index], rows["price"] - forest.oob_prediction_)
    one_way = year_dependence(sample, 2002, QUICK_PAPER)[0].query("variable == 'pb'")
    curve = partial_dependence(forest, X, [1], custom_values={1: one_way["x"]}, method="brute")
    assert_allclose(one_way["price"], curve["average"][0])


def test_firms_average_to_the_year_and_curves_to_the_dependence(found):
    assert_allclose(found.firms.groupby("year")["k"].mean(), found.years["erc"])
    assert_allclose(found.curves[2002].mean(), found.dependence.query("year == 2002")["price"])


def test_cost_of_equity_needs_a_clearly_positive_slope():
    found = forest_ercs(prepare_firm_years(simulate_panel(400, 1, erc=2.5)), QUICK)
    k, cost = found.firms["k"], found.firms["cost_of_equity"]
    assert (k[cost.isna()] > 0).any()
    assert (
        k[cost.notna()].min() > 1.64 * found.years["k_noise"].item() > k[cost.isna()].max() - 0.01
    )
    assert_allclose(cost.dropna(), 1 / k[cost.notna()])


def test_reliability_and_calibration_tell_real_differences_from_noise():
    panel = simulate_panel(2000, 1).dropna()
    rng = np.random.default_rng(0)
    panel["trait"] = rng.uniform(size=len(panel))
    years = {}
    for reach in (0, 30):
        slopes = 20 + reach * (panel["trait"] - 0.5)
        price = 30 + slopes * panel["eps"].clip(0) + rng.normal(0, 3, len(panel))
        sample = prepare_firm_years(panel.assign(price=price), variables=["trait"])
        years[reach] = forest_ercs(sample, replace(QUICK, proxies=("trait",))).years.iloc[0]
    assert years[0]["split_half"] < 0.5 < 0.9 < years[30]["split_half"]
    assert years[0]["calibration"] < 0.5 < 0.8 < years[30]["calibration"] < 1.2
    assert_allclose([years[0]["erc"], years[30]["erc"]], 20, atol=1)


def test_a_year_is_the_same_without_later_years_and_in_other_units(panel, found):
    early = panel[panel["year"] <= 2001]
    alone = forest_ercs(prepare_firm_years(early), QUICK)
    assert_frame_equal(alone.years, found.years[:1], check_exact=True)
    doubled = forest_ercs(prepare_firm_years(early.assign(price=2 * early["price"])), QUICK)
    assert_allclose(doubled.years[["erc", "erc_se"]], 2 * alone.years[["erc", "erc_se"]])


def test_three_pieces_are_recovered_from_exact_curves():
    grid, k = np.linspace(-2, 6, 81), np.array([10.0, 4.0, 7.0])
    floor, kink, upper = np.array([[5.0, 1, 2], [3.0, 4.5, 3], [2.0, 0, 9]])
    curves = (
        floor + k * np.minimum(grid.clip(0)[:, None], kink) + upper * (grid[:, None] - kink).clip(0)
    )
    fit = fit_three_pieces(curves.T, grid, k, 2.0)
    assert_allclose(fit["L"], floor)
    assert_allclose(fit["U"], [3, 4.5, np.nan])  # the last curve steepens, which (15) rules out
    assert_allclose(fit["k_upper"], [2, 0, 7], atol=1e-9)


def test_subsample_curves_find_one_slope_on_both_sides():
    panel = simulate_panel(600, 1).dropna()
    sample = prepare_firm_years(panel.assign(price=5 + 10 * panel["eps"].clip(0)))
    slopes = subsample_curves(sample, 2001, QUICK).groupby(["experiment", "side"])["slope"].first()
    assert slopes.nunique() == 6
    assert_allclose(slopes, 10, rtol=0.02)


def test_only_an_informative_predictor_lowers_the_pricing_errors():
    panel = simulate_panel(800, 2)
    panel["junk"] = np.random.default_rng(1).normal(size=len(panel))
    sample = prepare_firm_years(panel, variables=["junk"])
    sets = [["earnings"], ["earnings", "junk"], ["earnings", "bvps"]]
    compared = compare_predictors(sample, sets, trees=50)
    junk, book, _ = compared.tests.itertuples()
    assert junk.p > 0.05
    assert book.t > 5
    assert_allclose(book.gain, compared.sets["mean_error"][0] - compared.sets["mean_error"][2])


def test_simulated_pricing_errors_persist_as_documented():
    noisy, exact = (simulate_panel(4000, 6, persistent_errors=True, noise=n) for n in (0.35, 0))
    errors = noisy.assign(error=noisy["price"] / exact["price"]).dropna()
    correlations = errors.pivot(index="firm", columns="year", values="error").corr("spearman")
    assert_allclose(correlations.loc[2001, [2002, 2006]], [0.76, 0.56], atol=0.03)


def test_bad_designs_and_sets_are_refused(panel):
    sample = prepare_firm_years(panel)
    for call, message in (
        (lambda: ForestDesign(("price",)), "has 'price' already"),
        (lambda: ForestDesign(trees=5), "trees is 5"),
        (lambda: forest_ercs(sample, ForestDesign(("beta",))), "no variable 'beta'"),
        (lambda: forest_ercs(sample, ForestDesign(leaf=50)), "Set it to 40 or less"),
        (lambda: forest_ercs(sample, curve_years=[1999]), "no year 1999"),
        (lambda: compare_predictors(sample, [["eps"], ["eps"]]), "different lists"),
        (lambda: compare_predictors(sample, [["eps"], ["price"]]), "cannot predict itself"),
    ):
        with pytest.raises(InputError, match=message):
            call()
