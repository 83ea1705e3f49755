import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from erclab.analysis import erc, fit_benchmarks, fit_formula, jump_at_zero
from erclab.primitives import InputError, parse_formula


@pytest.fixture(scope="module")
def data(samples):
    rng = np.random.default_rng(0)
    data = samples["unbalanced"].query("firm <= 25 and quarter > 20")
    return data.assign(w=rng.uniform(0.5, 3, len(data)), size=rng.normal(size=len(data)))


@pytest.mark.parametrize("cov", ["classical", "HC2", "HC3"])
@pytest.mark.parametrize("absorb", [[], ["period"], ["firm", "period"]])
def test_weights_controls_and_effects_match_statsmodels(data, cov, absorb):
    dummies = "".join(f" + C({ {'period': 'quarter'}.get(role, role) })" for role in absorb)
    model = smf.wls(f"y ~ x + size{dummies}", data, weights=data["w"])
    expected = model.fit(cov_type=cov.replace("classical", "nonrobust"), use_t=True)
    options = {"weights": "w", "firm": "firm", "period": "quarter", "controls": ["size"]}
    fit = fit_formula("a + b*x", data, "y", cov=cov, absorb=absorb, **options)
    ours, theirs = ["b", "b_size"], ["x", "size"]
    assert_allclose(fit.params[ours], expected.params[theirs], 1e-9)
    assert_allclose(fit.conf_int(0.1).loc[ours], expected.conf_int(0.1).loc[theirs], 1e-8)
    assert_allclose(
        [fit.rsquared, fit.aic, fit.bic], [expected.rsquared, expected.aic, expected.bic]
    )
    pd.testing.assert_series_equal(fit.resid, expected.resid)
    assert np.average(data["y"] - fit.predict(data), weights=data["w"]) == pytest.approx(
        0, abs=1e-9
    )


def test_the_default_errors_follow_the_data(samples):
    def kind(data, **roles):
        return fit_formula("a + b*x", data, "y", **roles).cov_type

    panel, both = samples["panel"], {"firm": "firm", "period": "quarter"}
    assert kind(panel, **both) == "clustered by firm (60) and period (40)"
    assert kind(panel.query("quarter < 9"), **both) == "clustered by firm (60)"
    assert kind(panel.query("firm < 9"), **both) == "clustered by period (40)"
    assert "HC3" in kind(panel.query("firm == 1"), **both)
    assert "HC3" in kind(panel)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_own_starting_values_work_in_any_units(reference, samples, scale):
    data = samples["panel"].assign(x=lambda frame: frame["x"] * scale)
    fit = pickle.loads(pickle.dumps(fit_formula("a + b*atan(c*x)", data, "y", start={"a": 0})))
    assert_allclose(
        fit.params * [1, 1, scale], reference("fits.json")["panel"]["arctan"]["coefficients"], 1e-5
    )
    assert "a + b*atan(c*x)" in str(fit.summary())


def test_start_says_which_names_are_parameters():
    data = {"x": [0.0, 1, 2, 3], "b": [9.0, 2, 5, 1], "y": [1.0, 3, 5, 7.1]}
    assert list(fit_formula("a + b*x", data, "y", start={"b": 1}).params.index) == ["a", "b"]


def test_a_fit_that_runs_off_to_a_limit_has_no_standard_errors():
    x = np.linspace(-1, 1, 50)
    fit = fit_formula("a + b*atan(c*x)", {"x": x}, x + 0.2 * x**3)
    assert not fit.converged
    assert fit.bse.isna().all()
    assert fit.ssr == pytest.approx(fit_formula("a + b*x", {"x": x}, x + 0.2 * x**3).ssr, rel=1e-3)


def test_benchmarks_have_no_pole_in_the_data(reference, samples):
    fits, expected = (
        fit_benchmarks(samples["one_firm"], "x", "y"),
        reference("fits.json")["one_firm"],
    )
    assert not any(fit.has_pole for fit in fits.values())
    for ours, theirs in [("line", "linear"), ("arctan", "arctan"), ("milev", "reciprocal_sign")]:
        assert fits[ours].ssr <= expected[theirs]["rss"] * (1 + 1e-9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a + b*x", {"y": "Y"}, "no column 'Y'. Did you mean 'y'"),
        ("a + b*surprise", {}, "names no column"),
        ("a + b*y", {}, "its own target"),
        ("a*b*x", {}, "cannot tell b"),
        ("a + b*x + c*sise", {}, "cannot tell c, sise"),
        ("a + b*log(x)", {}, "undefined on some rows"),
        ("2*x", {}, "0 parameters"),
        ("a + b*x", {"start": {"k": 1}}, "'k', which is no parameter"),
        ("a + b*x", {"cov": "hc3"}, "Did you mean 'HC3'"),
        ("a + b*x", {"cov": "cluster_firm"}, "needs each row's firm"),
        ("a + b*x", {"weights": "size"}, "weights are negative"),
        ("a + b*gap", {}, "'gap' is NaN, infinite or not a number in 1 row"),
        ("a + b*x + c*quarter", {"period": "quarter", "absorb": ["period"]}, "cannot tell c"),
    ],
)
def test_bad_input_is_explained(data, formula, options, message):
    data = data.assign(gap=data["x"].shift())
    with pytest.raises(InputError, match=message):
        fit_formula(formula, data, **{"y": "y"} | options)


def test_the_erc_is_the_slope_within_the_limits():
    formula = replace(parse_formula("1 + 2*atan(3*x)", "x"), limits={"x": (-1, 1)})
    x = np.array([-2, -1, 0, 0.5, 2])
    assert_allclose(erc(formula, x), (np.abs(x) <= 1) * 6 / (1 + 9 * x**2))
    assert jump_at_zero(formula) is None
    assert erc(parse_formula("x*z^2", "xz"), 1, "x", z=3) == 9


def test_a_jump_is_reported_as_a_jump_and_not_as_a_slope():
    formula = parse_formula("0.703 - 0.519/(0.468 + 0.159*x) + 2*sign(x)", "x")
    jump = jump_at_zero(formula)
    assert (jump.size, jump.at_zero) == pytest.approx((4, 0.703 - 0.519 / 0.468))
    assert_allclose(erc(formula, [0, 1]), [np.nan, 0.519 * 0.159 / 0.627**2])


@pytest.mark.parametrize(
    ("text", "slope"),
    [("abs(x)", np.nan), ("sign(x)*sqrt(abs(x))", np.inf), ("x + sign(x)*x^2", 1), ("x^2", 0)],
)
def test_continuous_curves_at_zero(text, slope):
    assert jump_at_zero(parse_formula(text, "x")) is None
    assert_allclose(erc(parse_formula(text, "x"), 0), slope, atol=1e-30)


def test_rows_in_another_order_and_dates_as_text_are_refused(data):
    with pytest.raises(InputError, match="different orders"):
        fit_formula("a + b*x", data.sort_values("x"), data["y"])
    dates = pd.Timestamp("2000-01-01") + pd.to_timedelta(91 * data["quarter"], "D")
    options = {"cov": "driscoll_kraay"}
    with pytest.raises(InputError, match="may not sort in time order"):
        fit_formula("a + b*x", data, "y", period=dates.dt.strftime("%m/%d/%Y"), **options)
    iso, stamps = (
        fit_formula("a + b*x", data, "y", period=p, **options) for p in (dates.astype(str), dates)
    )
    assert_allclose(iso.bse, stamps.bse)


def test_two_way_errors_stay_near_the_truth_where_the_matrix_is_indefinite():
    rng, (firm, period) = np.random.default_rng(0), np.divmod(np.arange(720), 24)
    controls, errors = [f"z{place}" for place in range(8)], []
    for _ in range(20):
        data = pd.DataFrame(rng.normal(size=(720, 10)), columns=["x", "y", *controls])
        errors.append(
            fit_formula("a + b*x", data, "y", controls=controls, firm=firm, period=period).bse["b"]
        )
    assert np.mean(errors) == pytest.approx(720**-0.5, rel=0.15)


def test_fama_macbeth_keeps_a_nonlinear_form_s_pooled_estimates(samples):
    fits = [
        fit_formula("a + b*atan(c*x)", samples["panel"], "y", period="quarter", cov=cov)
        for cov in ("fama_macbeth", "cluster_period")
    ]
    assert_allclose(fits[0].params, fits[1].params)
    assert_allclose(fits[0].bse, fits[1].bse, rtol=0.15)


def test_benchmarks_on_positive_surprises_in_a_column_named_like_a_parameter(data):
    fits = fit_benchmarks(data.assign(c=data["x"].abs() + 0.01), "c", "y")
    assert list(fits) == ["line", "modified_quadratic", "arctan"]
    assert "a + b*atan(c*d)" in str(fits["arctan"].summary())


def test_a_form_that_is_identified_at_its_start_is_not_refused_at_a_limit():
    x = np.linspace(-1, 1, 41)
    # At the minimum b is 0, and c has no effect anywhere but near its start.
    start = {"a": 0, "b": 1, "c": 5.3}
    fit = fit_formula("a + b*exp(-(x + 5 - c)^2*1e4)", {"x": x}, 0 * x + 2, start=start)
    assert fit.params["a"] == pytest.approx(2)
