"""`fit_formula` against NIST's certified values and against R. See tests/reference/README.md."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from erclab.analysis import fit_formula

NIST = json.loads((Path(__file__).parents[1] / "reference" / "nist_strd_nls.json").read_text())
MODELS = {
    "linear": "a + b*x",
    "modified_quadratic": "a + b*x + c*sign(x)*x^2",
    "sign": "a + b*sign(x)",
    "arctan": "a + b*atan(c*x)",
}
PANEL = {"firm": "firm", "period": "quarter"}
SANDWICH = PANEL | {"correction": "sandwich"}
PLAIN = PANEL | {"correction": "none", "lags": 4}
ERRORS = {
    **{kind: {"cov": kind} for kind in ("classical", "HC0", "HC1", "HC2", "HC3")},
    "nw_lag4": {"cov": "newey_west", "lags": 4, "correction": "none"},
    "nw_lag4_adjusted": {"cov": "newey_west", "lags": 4},
    "cluster_firm": {"cov": "cluster_firm", **SANDWICH},
    "cluster_quarter": {"cov": "cluster_period", **SANDWICH},
    "cluster_two_way": {"cov": "cluster_two_way", **SANDWICH},
    "cluster_firm_unadjusted": {"cov": "cluster_firm", **PLAIN},
    "cluster_two_way_unadjusted": {"cov": "cluster_two_way", **PLAIN},
    "driscoll_kraay_lag4": {"cov": "driscoll_kraay", **PLAIN},
    "panel_nw_lag4_plm": {"cov": "newey_west", **PLAIN},
}


def fit_nist(problem, start):
    data = pd.DataFrame(problem["data"])
    y = np.log(data["y"]) if problem["response"] != "y" else data["y"]
    values = start and dict(zip(problem["parameters"], problem[start], strict=True))
    return fit_formula(problem["model"], data, y, start=values, cov="classical")


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(name, start):
    problem = NIST[name]
    fit, names = fit_nist(problem, start), problem["parameters"]
    assert fit.converged
    assert_allclose(fit.params[names], problem["certified_parameters"], rtol=1e-6)
    if name == "Lanczos1":  # its errors are rounding error, so they have three digits at best
        assert fit.ssr < 1e-20
    else:
        assert_allclose(fit.bse[names], problem["certified_standard_errors"], rtol=1e-6)
        assert_allclose(fit.ssr, problem["certified_rss"], rtol=1e-9)


# Without a start, ENSO's unknown periods trap the fit, and Bennett5's valley outlasts its steps.
@pytest.mark.parametrize("name", sorted(NIST.keys() - {"ENSO", "Bennett5"}))
def test_nist_minimum_without_starting_values(name):
    # Only the RSS, since like terms can swap their names.
    assert_allclose(fit_nist(NIST[name], None).ssr, NIST[name]["certified_rss"], 1e-8, 1e-20)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sample", ["panel", "unbalanced", "one_firm"])
def test_fits_and_errors_match_r(reference, samples, sample, model):
    expected, data = reference("fits.json")[sample][model], samples[sample]
    tolerance = 1e-5 if model == "arctan" else 1e-9  # R's nls stops at about six digits
    fit = fit_formula(MODELS[model], data, "y", cov="classical")
    assert_allclose(fit.params, expected["coefficients"], tolerance)
    assert_allclose(fit.ssr, expected["rss"], 1e-10)
    assert_allclose([fit.rsquared, fit.llf], [expected["r2"], expected["loglik"]], 1e-9)
    assert_allclose(fit.aic + 2, expected["aic"], 1e-9)  # R counts the variance too
    assert_allclose(fit.bic + np.log(len(data)), expected["bic"], 1e-9)
    assert_allclose(fit.pvalues, expected["p_classical"], 100 * tolerance, 1e-12)
    for key, errors in expected["se"].items():
        refit = fit_formula(fit.formula, data, "y", **ERRORS[key])
        assert_allclose(refit.bse, errors, tolerance, err_msg=key)
    robust = fit_formula(fit.formula, data, "y", cov="HC1")
    assert_allclose(robust.cov_params(), expected["vcov_HC1"], tolerance)


def test_milev_form_keeps_the_local_minimum_of_its_start(reference, samples):
    expected = reference("fits.json")["one_firm"]["reciprocal_sign"]
    start = {"b1": -1, "b2": 0.6, "b3": -0.4, "b4": 0.5}
    for key, errors in expected["se"].items():
        form = "b1 + 1/(b2+b3*x) + b4*sign(x)"
        fit = fit_formula(form, samples["one_firm"], "y", start=start, **ERRORS[key])
        assert_allclose(fit.params, expected["coefficients"], 1e-5)
        assert_allclose(fit.bse, errors, 1e-5)
    assert not fit.has_pole


@pytest.mark.parametrize("model", ["linear", "modified_quadratic"])
@pytest.mark.parametrize("sample", ["panel", "unbalanced"])
def test_fama_macbeth_matches_plm(reference, samples, sample, model):
    expected = reference("fits.json")[sample][model]["fama_macbeth"]
    fit = fit_formula(MODELS[model], samples[sample], "y", cov="fama_macbeth", **PANEL)
    assert_allclose(fit.params, expected["coefficients"], 1e-9)
    assert_allclose(fit.bse, expected["se"], 1e-9)
    lagged = fit_formula(MODELS[model], samples[sample], "y", cov="fama_macbeth", **PLAIN)
    assert_allclose(lagged.bse, expected["se_nw_lag4"], 1e-9)


@pytest.mark.parametrize("sample", ["panel", "unbalanced"])
def test_absorbed_effects_match_dummies_in_r(reference, samples, sample):
    expected = reference("fits.json")[sample]["arctan_firm_quarter_dummies"]
    for form in ("b*atan(c*x)", "a + b*atan(c*x)"):
        for key, errors in expected["se"].items():
            options = PANEL | ERRORS[key] | {"absorb": ["firm", "period"]}
            fit = fit_formula(form, samples[sample], "y", **options)
            assert fit.df_resid == expected["n"] - expected["k"]
            assert_allclose(fit.ssr, expected["rss"], 1e-10)
            assert_allclose(fit.params[["b", "c"]], expected["coefficients"], 1e-5)
            assert_allclose(fit.bse[["b", "c"]], errors, 1e-5)


@pytest.mark.parametrize("sample", ["panel", "unbalanced"])
def test_default_corrections_match_fixest(reference, samples, sample):
    options = {
        **{kind: PANEL | {"cov": kind} for kind in ("classical", "HC1", "cluster_firm")},
        "cluster_two_way": PANEL,  # the default for a panel
        "panel_nw_lag4": ERRORS["panel_nw_lag4_plm"],
        "driscoll_kraay_lag4": ERRORS["driscoll_kraay_lag4"],
    }
    for name, expected in reference("fits_fixest.json")[sample].items():
        model = name.removesuffix("_firm_quarter_effects")
        absorb, slopes = (
            ([], slice(None)) if model == name else (["firm", "period"], slice(1, None))
        )
        for key, errors in expected["se"].items():
            fit = fit_formula(MODELS[model], samples[sample], "y", absorb=absorb, **options[key])
            assert_allclose(fit.params[slopes], expected["coefficients"], 1e-9)
            assert_allclose(fit.bse[slopes], errors, 1e-9, err_msg=f"{name} {key}")
            if key == "cluster_two_way":
                assert_allclose(fit.pvalues[slopes], expected["p_cluster_two_way"], 1e-6, 1e-12)
