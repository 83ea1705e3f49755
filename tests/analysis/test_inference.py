"""Comparisons, bands, groups, windows and stability, against statsmodels or a known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from erclab import analysis
from erclab.analysis import fit_formula, simulate_events
from erclab.primitives import InputError, parse_formula, preset

EVENTS = simulate_events(3000, seed=5).assign(surprise=lambda f: f["surprise"].clip(-0.02, 0.02))
QUICK = replace(preset("default"), runs=1, generations=8)


@pytest.mark.parametrize(
    ("small", "large", "expected"),
    [
        ("a + b*x", "a + b*x + c*atan(d*x)", False),  # d vanishes with c
        ("a + b*x", "a + b*atan(c*x)", False),  # only as a limit
        ("a + b*sign(x)", "a + b*atan(c*x)", False),
        ("a + b*x", "a + b*x*(c + abs(x))", False),
        ("a + b*x", "a + b*x/(1 + c*abs(x))", True),
        ("a + b*atan(c*x)", "a + b*atan(c*x + d)", True),
        ("a", "a + b*x", True),
    ],
)
def test_nested_pairs_are_recognised(samples, small, large, expected):
    fits = [fit_formula(form, samples["panel"], "y") for form in (small, large)]
    assert analysis.is_nested(*fits) == expected
    assert ("Vuong" in analysis.compare_fits(*fits)["test"].tolist()) != expected


def test_fits_to_different_rows_are_refused(samples):
    fits = (fit_formula("a + b*x", samples[name], "y") for name in ("panel", "unbalanced"))
    with pytest.raises(InputError, match="different rows"):
        analysis.j_test(*fits)


def test_tests_know_whether_their_rows_chose_the_formula():
    early, late = EVENTS[:2000], EVENTS[2000:]
    found = analysis.search_formula(early[["surprise"]], early["car"], settings=QUICK).formula
    for rows, expected in ((early, True), (EVENTS, True), (early[::2], True), (late, False)):
        line, fit = (fit_formula(form, rows, "car") for form in ("a + b*surprise", found))
        assert set(analysis.compare_fits(line, fit)["ignores_search"]) == {expected}
        assert ("ignore the search" in str(fit.summary())) == expected


def test_a_copy_of_the_benchmark_does_not_beat_it():
    losses = pd.DataFrame(np.random.default_rng(0).chisquare(3, (200, 2)), columns=["a", "b"])
    losses = losses.assign(copy=losses["a"] * (1 - 1e-12), worse=losses["a"] + 1, b=losses["b"] + 2)
    for models in (["copy"], ["copy", "worse"], ["copy", "b"]):
        for test in (analysis.reality_check, analysis.spa_test):
            result = test(losses["a"], losses[models])
            assert (result.pvalue > 0.3, result.winner) == (True, "benchmark")
    assert analysis.model_confidence_set(losses).included == ["a", "copy"]
    assert np.isnan(analysis.diebold_mariano(losses["a"], losses["copy"]).pvalue)


def test_events_that_share_a_date_are_resampled_together():
    rng = np.random.default_rng(1)
    base, models = rng.normal(size=60), rng.normal(size=(60, 3))
    dates = rng.permutation(np.repeat(np.arange(60), 20))
    expected = analysis.reality_check(base, models, block=2).pvalue
    assert (
        analysis.reality_check(base[dates], models[dates], block=2, dates=dates).pvalue == expected
    )
    assert analysis.reality_check(base[dates], models[dates], block=1).pvalue < expected / 10
    by_date = analysis.diebold_mariano(base[dates], models[dates, 0], dates=dates)
    assert by_date.pvalue == pytest.approx(analysis.diebold_mariano(base, models[:, 0]).pvalue)


@pytest.mark.parametrize(
    ("benchmark", "models", "message"),
    [
        (np.ones(5), np.ones(5), "at least 11"),
        (np.ones(20), np.ones((3, 20)), "one column of 3 rows"),
        (np.ones(20), np.full(20, np.nan), "NaN or infinite"),
    ],
)
def test_bad_losses_are_explained(benchmark, models, message):
    with pytest.raises(InputError, match=message):
        analysis.reality_check(benchmark, models)


def test_bands_match_statsmodels_for_a_linear_form(samples):
    data, x = samples["panel"], np.array([-1.0, 0.3, 2.0])
    theirs = smf.ols("y ~ x + I(x**2)", data).fit(cov_type="HC3", use_t=True)
    fit = fit_formula("a + b*x + c*x^2", data, "y")
    expected = theirs.get_prediction(pd.DataFrame({"x": x})).summary_frame(0.1).iloc[:, :4]
    assert_allclose(analysis.curve_band(fit, x, alpha=0.1).iloc[:, 1:], expected)
    slopes = theirs.t_test(np.column_stack([0 * x, x**0, 2 * x]))
    assert_allclose(analysis.erc_band(fit, x)[["low", "high"]], slopes.conf_int(), 1e-6)


def test_an_event_s_interval_covers_where_the_noise_is_small_and_where_it_is_large():
    events = simulate_events(40_000, seed=1)
    fit, new = fit_formula("a + b*atan(c*surprise)", events[:20_000], "car"), events[20_000:]
    for rows in (new[new["surprise"].abs() < 0.001][:2500], new[new["surprise"].abs() > 0.01]):
        interval = analysis.predict_return(fit, rows["surprise"])
        inside = rows["car"].between(
            interval["event_low"].to_numpy(), interval["event_high"].to_numpy()
        )
        assert inside.mean() == pytest.approx(0.95, abs=0.015)


def test_coefficients_by_group_match_separate_regressions(samples):
    data = samples["unbalanced"]
    result = analysis.fit_by_group(fit_formula("a + b*x", data, "y"), data["firm"], min_rows=25)
    slopes = {
        f: np.polyfit(rows["x"], rows["y"], 1)[0]
        for f, rows in data.groupby("firm")
        if len(rows) >= 25
    }
    assert result.erc(0.3).to_dict() == pytest.approx(slopes)
    assert result.left_out == (~data["firm"].isin(slopes)).sum() > 0
    assert result.params.loc["b", "std_error"] == pytest.approx(pd.Series(slopes).sem())


def test_pooling_understates_the_erc_when_volatile_firms_respond_less():
    rng, firm = np.random.default_rng(0), np.arange(2000) // 40
    spread = rng.uniform(0.2, 2, 50)
    x, noise = spread[firm] * rng.normal(size=2000), spread[firm] * rng.normal(0, 0.1, 2000)
    result = analysis.fit_by_group(
        fit_formula("a + b*atan(c*x)", {"x": x}, np.arctan(2 * x) / spread[firm] + noise), firm
    )
    assert result.params.loc["c", "mean"] == pytest.approx(2, rel=0.05)
    assert_allclose(result.groups["b"], 1 / spread, atol=0.1)
    assert result.pvalue == 1 / 200


def test_equal_slopes_with_unequal_noise_are_seldom_rejected():
    rng, firm = np.random.default_rng(0), np.arange(600) // 15
    x, pvalues = rng.standard_t(3, 600), []
    for _ in range(60):
        y = x + firm + rng.normal(size=600) * (1 + firm % 4) * (1 + np.abs(x))
        pvalues.append(
            analysis.fit_by_group(fit_formula("a + b*x", {"x": x}, y), firm, draws=39).pvalue
        )
    assert np.mean(np.array(pvalues) <= 0.05) < 0.12


@pytest.mark.parametrize("scheme", ["expanding", "rolling"])
def test_each_window_is_predicted_from_earlier_rows_alone(scheme):
    x, y, dates = (EVENTS[name] for name in ("surprise", "car", "date"))
    result = analysis.rolling_evaluation(x, y, dates, windows=3, scheme=scheme, settings=QUICK)
    assert result.losses.index.is_unique
    for window in result.windows.itertuples():
        old = EVENTS[dates < window.first].sort_values("date").tail(window.fitting_rows)
        assert len(old) == pytest.approx(
            1200 + 600 * window.Index * (scheme == "expanding"), abs=15
        )
        new, limits = (
            EVENTS[dates.between(window.first, window.last)],
            old["surprise"].quantile([0.01, 0.99]),
        )
        line = np.polyfit(old["surprise"].clip(*limits), old["car"], 1)
        errors = new["car"] - np.polyval(line, new["surprise"].clip(*limits))
        assert_allclose(result.losses.loc[new.index, "line"], errors**2, atol=1e-12)
    assert (result.windows["formula"] > result.windows["line"]).sum() >= 2


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("0*x + 1", "flat"),
        ("1 - 2*x", "line"),
        ("-atan(3*x)", "S-shape"),
        ("sign(x) + x/9", "S-shape with a jump"),
        ("x^3", "inverse S-shape"),
        ("abs(x)", "convex"),
        ("-exp(x)", "concave"),
    ],
)
def test_shapes_are_named(text, shape):
    assert analysis.shape_of(parse_formula(text, "x"), np.linspace(-2, 2, 101)) == shape


def test_a_strong_curve_is_stable_and_one_imposed_on_noise_is_not():
    x, rng = EVENTS["surprise"], np.random.default_rng(0)
    curve, noise = parse_formula("atan(900*x)", "x"), rng.normal(0, 0.3, len(x))
    options = {"repeats": 3, "period": EVENTS["date"], "settings": QUICK}
    strong = analysis.stability(curve, x, curve({"x": x}) + noise, **options).summary()
    assert strong[["kind", "searches", "same_shape"]].to_numpy().tolist() == [
        ["rerun", 3, 1],
        ["resample", 3, 1],
    ]
    assert (strong["distance"] < 0.05).all()
    assert analysis.stability(curve, x, noise, **options).searches["same_shape"].mean() < 0.2


def test_a_step_is_an_s_shape_when_most_surprises_are_positive():
    x = np.random.default_rng(0).normal(0.9, 1, 500)
    assert analysis.shape_of(parse_formula("sign(x)", "x"), x) == "S-shape with a jump"


def test_an_event_s_interval_allows_for_absorbed_effects():
    rng, period = np.random.default_rng(0), np.arange(4000) % 200
    x = rng.normal(size=4000)
    y = x + rng.normal(size=200)[period] + rng.normal(size=4000)
    fit = fit_formula("a + b*x", {"x": x}, y, period=period, absorb=["period"])
    interval = analysis.predict_return(fit, np.linspace(-1, 1, 9))
    assert (interval["event_high"] - interval["event_low"]).mean() == pytest.approx(
        3.92 * 2**0.5, rel=0.1
    )


def test_rounded_rows_that_match_by_chance_did_not_choose_the_formula():
    rounded = simulate_events(20_000).round({"surprise": 2, "car": 3})
    early, late = rounded[:14_000], rounded[14_000:]
    found = analysis.search_formula(early[["surprise"]], early["car"], settings=QUICK).formula
    assert [fit_formula(found, rows, "car").ignores_search for rows in (early[:500], late)] == [
        True,
        False,
    ]


def test_cox_is_undefined_where_the_alternative_can_mimic_the_null():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    data = pd.DataFrame({"x": x, "y": np.arctan(x) + rng.normal(size=500) / 3})
    line, curve = (fit_formula(form, data, "y") for form in ("a + b*x", "a + b*atan(c*x)"))
    assert np.isnan(analysis.cox_test(line, curve).pvalue)
    assert np.isfinite(analysis.cox_test(curve, line).pvalue)
