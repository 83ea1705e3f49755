"""The linear regressions and descriptive tables, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from erclab.analysis.levels import description, linear
from erclab.analysis.levels.averages import MeanEstimate
from erclab.analysis.levels.premia import compute_mean_premia, convert_to_premium, risk_premia
from erclab.analysis.samples.firm_years import prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.primitives.errors import InputError

FOUR = "price ~ earnings + bvps"


@pytest.fixture(scope="module")
def sample():
    return prepare_firm_years(simulate_panel(400, 3, loss_share=0.35))


def test_yearly_regressions_match_statsmodels(sample):
    found, rows = linear.linear_ercs(sample).iloc[1], sample.rows.query("year == 2002")
    middle = rows[rows["earnings"].between(0, rows["earnings"].quantile(0.8))]
    for name, formula, data in (
        ("erc_no_intercept", "price ~ 0 + earnings", rows),
        ("erc_linear_range", FOUR, middle),
        ("erc_linear", FOUR, rows),
    ):
        fit = smf.ols(formula, data).fit(cov_type="HC3")
        assert_allclose(found[[name, f"{name}_se"]], [fit.params["earnings"], fit.bse["earnings"]])
    others = [fit.params["Intercept"], fit.params["bvps"], fit.rsquared]
    assert_allclose(found[["intercept", "book", "r2_linear"]], others)
    assert_allclose(linear.linear_residuals(sample)[rows.index], fit.resid, atol=1e-9)


def get_influence(fit, rows):
    """Return statsmodels' leave-one-out change of each coefficient, by firm."""
    return pd.DataFrame(fit.get_influence().dfbeta, rows["firm"], fit.params.index)


def test_means_sum_each_firms_leave_one_out_changes():
    sample = prepare_firm_years(simulate_panel(120, 3, persistent_errors=True).drop(index=900))
    fits = {year: (smf.ols(FOUR, rows).fit(), rows) for year, rows in sample.by_year()}
    for years in ([2001, 2002, 2003], [2002]):
        influences = pd.concat(get_influence(*fits[year]) for year in years)
        means = linear.estimate_linear_means(sample, years).loc[["intercept", "erc_linear", "book"]]
        assert_allclose(means["estimate"], np.mean([fits[year][0].params for year in years], 0))
        firm_sums = influences.groupby("firm").sum()
        assert_allclose(means["std_error"], np.linalg.norm(firm_sums, axis=0) / len(years))
    assert_allclose(
        means[["low", "high"]], fits[2002][0].get_robustcov_results("HC3", use_t=False).conf_int()
    )


def test_ercs_by_decile_match_statsmodels(sample):
    tops = [rows.nlargest(40, "pb") for _, rows in sample.by_year()]
    slopes, alone = (
        [smf.ols(formula, top).fit().params["earnings"] for top in tops]
        for formula in (FOUR, "price ~ earnings")
    )
    found = linear.ercs_by_decile(sample).set_index(["proxy", "decile"]).loc["pb", 10]
    influences = [get_influence(smf.ols(FOUR, top).fit(), top)["earnings"] for top in tops]
    spread = [
        np.std(slopes, ddof=1),
        np.linalg.norm(pd.concat(influences).groupby("firm").sum()) / 3,
    ]
    assert_allclose(found, [3, np.mean(slopes), *spread, np.mean(alone)])


def test_the_earnings_pair_is_trimmed_and_loses_every_fourth_extreme_firm(sample):
    pair, raw = linear.subsample_pair(sample, 2001, "earnings"), sample.raw.query("year == 2001")
    columns = raw[["price", "earnings", "bvps"]]
    is_inside = (columns > columns.quantile(0.01)) & (columns < columns.quantile(0.99))
    assert pair.index.equals(raw.index[is_inside.all(axis=1)])
    removed = pair.sort_values("earnings")["removed"].to_numpy()
    assert np.flatnonzero(removed == "low").tolist() == list(range(0, len(pair) // 10, 4))
    assert np.flatnonzero(removed[::-1] == "high").tolist() == list(range(0, len(pair) // 10, 4))


def test_subsample_statistics_match_statsmodels(sample):
    ranked = sample.rows.query("year == 2003").sort_values("log_mv", kind="stable")
    low, high = (smf.ols(FOUR, ranked.drop(ranked.index[::way][:40:2])).fit() for way in (1, -1))
    found = linear.subsample_tests(sample).set_index(["experiment", "year"]).loc["log_mv", 2003]
    t = (low.params - high.params) / np.hypot(low.bse, high.bse)
    variance = sum(4 * fit.rsquared * (1 - fit.rsquared) ** 2 / 380 for fit in (low, high))
    assert_allclose(found["t_erc"], t["earnings"])
    assert_allclose(found["t_r2"], (low.rsquared - high.rsquared) / np.sqrt(variance))


def test_residual_intervals_are_clustered_by_firm(sample):
    rows = sample.rows.assign(residual=linear.linear_residuals(sample))
    lowest = pd.concat(year.nsmallest(40, "earnings") for _, year in rows.groupby("year"))
    groups = {"groups": pd.factorize(lowest["firm"])[0]}
    fit = smf.ols("residual ~ 1", lowest).fit(cov_type="cluster", cov_kwds=groups)
    found = description.residuals_by_decile(sample, rows["residual"], ["earnings"]).iloc[0]
    expected = [*fit.params, *fit.conf_int().iloc[0], lowest["residual"].quantile(0.25)]
    assert_allclose(found[["mean", "low", "high", "p25"]].astype(float), expected)
    assert found["low"] > 0  # the line underprices the largest losses


def test_pearson_is_above_the_diagonal_and_spearman_below(sample):
    table, rows = description.correlations(sample, ["price", "pb"]), sample.rows
    assert_allclose(table.loc["price", "pb"], stats.pearsonr(rows["price"], rows["pb"])[0])
    assert_allclose(table.loc["pb", "price"], stats.spearmanr(rows["price"], rows["pb"])[0])


def test_premia_follow_the_paper_and_need_a_positive_erc_and_a_rate():
    years = pd.DataFrame({"year": [2001, 2002, 2003], "erc": [10, -2, 8], "earnings_yield": 0.03})
    premia = risk_premia(years, pd.Series({2000: 0.09, 2001: 0.04, 2002: 0.05}))
    assert_allclose(premia["erc"], [0.06, np.nan, np.nan])
    assert_allclose(premia["earnings_yield"], [-0.01, -0.02, np.nan])
    assert_allclose(risk_premia(years, 0.025)["erc"], [0.075, np.nan, 0.1])
    with pytest.raises(InputError, match=r"Give 4\.5% as 0\.045"):
        risk_premia(years, 4.5)


def test_mean_premium_is_undefined_if_a_year_with_a_rate_has_none():
    years = pd.DataFrame({"year": [2001, 2002, 2003], "erc": [10, -2, 8], "erc_linear": [5, 4, -1]})
    means = compute_mean_premia(risk_premia(years, pd.Series({2001: 0.04, 2002: 0.05})))
    assert_allclose(means[["erc", "erc_linear"]], [np.nan, 0.18])


def test_premium_interval_reverses_the_erc_interval():
    premium = convert_to_premium(MeanEstimate(10, np.nan, 8, 12.5, np.nan), 0.04)
    assert premium == pytest.approx({"estimate": 0.06, "low": 0.04, "high": 0.085})
    assert np.isnan(convert_to_premium(MeanEstimate.from_std_error(1, 1), 0.04)["high"])
