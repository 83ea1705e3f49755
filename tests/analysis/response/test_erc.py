"""`estimate_erc` against statsmodels, and on bad input."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from erclab.analysis import estimate_erc, fit_formula, simulate_events
from erclab.primitives import InputError

EVENTS = simulate_events(2000, seed=1).assign(
    quarter=lambda frame: frame["date"].dt.to_period("Q"),
    size=np.random.default_rng(0).normal(size=2000),
    weight=np.random.default_rng(1).uniform(0.5, 2, 2000),
)
X, Y = EVENTS["surprise"], EVENTS["car"]
CENTRAL = EVENTS[X.between(*X.quantile([0.1, 0.9]))]


def test_default_is_the_hc3_slope_over_the_central_80_percent():
    result = estimate_erc(X, Y)
    expected = sm.OLS(CENTRAL["car"], sm.add_constant(CENTRAL["surprise"]))
    expected = expected.fit(cov_type="HC3", use_t=True)
    assert result.surprise_range == pytest.approx(X.quantile([0.1, 0.9]).tolist())
    assert result.row_count == len(CENTRAL)
    assert_allclose(
        [result.estimate, result.std_error, result.pvalue, result.low, result.high],
        [
            expected.params.iloc[1],
            expected.bse.iloc[1],
            expected.pvalues.iloc[1],
            *expected.conf_int().iloc[1].tolist(),
        ],
        1e-8,
    )


def test_controls_effects_and_weights_match_a_regression_with_dummies():
    result = estimate_erc(
        X,
        Y,
        firm=EVENTS["firm"],
        period=EVENTS["quarter"],
        controls=EVENTS[["size"]],
        absorb=["period"],
        weights=EVENTS["weight"],
        cov="cluster_firm",
    )
    dummies = pd.get_dummies(CENTRAL["quarter"], dtype=float).to_numpy()
    design = np.column_stack([CENTRAL[["surprise", "size"]], dummies])
    clusters = {"groups": pd.factorize(CENTRAL["firm"])[0]}
    expected = sm.WLS(CENTRAL["car"].to_numpy(), design, CENTRAL["weight"].to_numpy())
    expected = expected.fit(cov_type="cluster", cov_kwds=clusters)
    assert_allclose(
        [result.estimate, result.std_error], [expected.params[0], expected.bse[0]], 1e-8
    )


@pytest.mark.parametrize("absorb", [[], ["firm", "period"]])
@pytest.mark.parametrize("cov", ["auto", "classical", "HC2", "driscoll_kraay"])
def test_errors_are_those_of_a_line_on_the_rows_in_range(cov, absorb):
    options = {"cov": cov, "absorb": absorb}
    result = estimate_erc(X, Y, firm=EVENTS["firm"], period=EVENTS["quarter"], **options)
    line = fit_formula("a + b*surprise", CENTRAL, "car", firm="firm", period="quarter", **options)
    assert result.cov_type == line.cov_type
    assert_allclose([result.low, result.high], line.conf_int().loc["b"], 1e-8)


def test_good_and_bad_news_have_their_own_slopes():
    kinked = np.where(X > 0, 0.01 + 5 * X, -0.02 + 2 * X) + 0.5 * (X == 0)
    good, bad = (estimate_erc(X, kinked, (-0.01, 0.02), news=news) for news in ("good", "bad"))
    assert (good.estimate, bad.estimate) == pytest.approx((5, 2))
    assert (good.surprise_range, bad.surprise_range) == ((0, 0.02), (-0.01, 0))


def test_shocks_of_a_few_periods_are_absorbed():
    period = np.arange(len(X)) % 3
    result = estimate_erc(X + 0.002 * period, 4 * X + 0.05 * period, period=period)
    assert (result.estimate, result.absorb) == (pytest.approx(4), ("period",))


def test_singletons_are_dropped_and_counted():
    firm = EVENTS["firm"].mask(EVENTS.index.isin(CENTRAL.index[:7]), EVENTS.index.astype(str))
    result = estimate_erc(X, Y, firm=firm, absorb=["firm"])
    assert (result.singleton_count, result.row_count) == (7, len(CENTRAL) - 7)
    assert result.cov_type == "clustered by firm (50)"


@given(st.integers(-6, 6), st.integers(-6, 6), st.integers(0, 100))
def test_units_and_row_order_do_not_matter(x_power, y_power, seed):
    order = np.random.default_rng(seed).permutation(len(X))
    x, y = X.to_numpy()[order] * 2.0**x_power, Y.to_numpy()[order] * 2.0**y_power
    result, expected, factor = estimate_erc(x, y), estimate_erc(X, Y), 2.0 ** (y_power - x_power)
    assert_allclose([result.low, result.high], factor * np.array([expected.low, expected.high]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"surprise_range": (0.01, -0.01)}, "two increasing numbers"),
        ({"surprise_range": 0.8}, "two increasing numbers"),
        ({"surprise_range": (50, 60)}, "has 0 row"),
        ({"controls": pd.DataFrame({"copy": 2 * X})}, "collinear"),
        ({"controls": ["size"]}, "Give a DataFrame"),
        ({"absorb": ["firm"]}, "needs each row's firm"),
        ({"news": "great"}, "news cannot be"),
        ({"y": Y.mask(Y.index == 3)}, "NaN"),
        ({"y": Y.mask(Y.index < 5, -99)}, "missing-value code -99"),
        ({"x": [], "y": []}, "empty"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        estimate_erc(**{"x": X, "y": Y} | options)


def test_values_that_differ_by_rounding_error_lie_on_one_side_of_the_range():
    rng = np.random.default_rng(0)
    cents, forecasts = rng.integers(-3, 4, 400), rng.integers(100, 300, 400)
    computed = (forecasts + cents) / 100 - forecasts / 100
    result, expected = (estimate_erc(x, Y[:400]) for x in (computed, cents / 100))
    assert (result.row_count, result.estimate) == (400, pytest.approx(expected.estimate))


@pytest.mark.parametrize("has_firms", [False, True])
def test_a_few_rows_beside_many_zeros_give_an_interval_that_covers(has_firms):
    rng, x = np.random.default_rng(0), np.append([0.01, 0.001, 0.001, -0.001], np.zeros(400))
    firm = np.arange(len(x)) % 40 if has_firms else None
    results = [estimate_erc(x, rng.normal(0, 0.05, len(x)), (-1, 1), firm) for _ in range(60)]
    assert np.mean([result.low < 0 < result.high for result in results]) > 0.9
    with pytest.raises(InputError, match="3 differ from the most common"):
        estimate_erc(x, rng.normal(0, 0.05, len(x)), (0, 1))
