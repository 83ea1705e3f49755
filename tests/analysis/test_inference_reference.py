"""The classical and data-snooping tests against R and arch. See tests/reference/README.md."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from erclab import analysis
from erclab.analysis.inference.resampling import long_run_variance

MODELS = {
    "linear": "a + b*x",
    "modified_quadratic": "a + b*x + c*sign(x)*x^2",
    "sign": "a + b*sign(x)",
    "arctan": "a + b*atan(c*x)",
    "arctan_fixed_c": "a + b*atan({c}*x)",
}
CLUSTERED = {"firm": "firm", "period": "quarter", "correction": "sandwich"}
ERRORS = {
    "classical": {"cov": "classical"},
    "HC1": {"cov": "HC1"},
    "HC3": {"cov": "HC3"},
    "nw_lag4": {"cov": "newey_west", "lags": 4, "correction": "none"},
    "cluster_firm": {"cov": "cluster_firm", **CLUSTERED},
    "cluster_two_way": {"cov": "cluster_two_way", **CLUSTERED},
}
SAMPLES = ["panel", "unbalanced", "one_firm"]
LOSSES = ["mixed", "null", "winners"]
STUDENTISED = {
    "unstudentized": "none",
    "studentized_fixed_variance": "fixed",
    "studentized_each_resample": "each",
}


@pytest.fixture(scope="module", params=SAMPLES)
def case(request, reference, samples):
    """A sample's name, its expected tests, and a function that fits a model to it."""
    expected = reference("specification_tests.json")[request.param]

    @cache
    def fit(model, errors="classical"):
        form = MODELS[model].format(c=expected["fixed_c"])
        return analysis.fit_formula(form, samples[request.param], "y", **ERRORS[errors])

    return request.param, expected, fit


def assert_ratio(outcome, expected, tolerance):
    ours = [outcome.estimate, outcome.std_error, outcome.statistic]
    assert_allclose(ours, [expected[key] for key in ("estimate", "se", "statistic")], tolerance)
    assert_allclose(outcome.pvalue, expected["p"], 1e-6 if tolerance < 1e-6 else 1e-3, 1e-12)


def assert_f(outcome, expected, tolerance):
    assert_allclose([outcome.statistic, *outcome.df], [expected["F"], *expected["df"]], tolerance)
    assert_allclose(outcome.pvalue, expected["p"], 100 * tolerance, 1e-12)


def test_j_cox_and_encompassing(case):
    _, expected, fit = case
    for pair, tests in expected["linear_in_parameters"].items():
        names = pair.split("__vs__")
        for side, order in (("null_first", names), ("null_second", names[::-1])):
            assert_ratio(analysis.cox_test(*map(fit, order)), tests["cox"][side], 1e-8)
            for errors, values in tests["j"].items():
                assert_ratio(analysis.j_test(*(fit(m, errors) for m in order)), values[side], 1e-8)
            for errors, values in tests["encompassing"].items():
                outcome = analysis.encompassing_test(*(fit(m, errors) for m in order))
                assert_f(outcome, values[side], 1e-8)


def test_the_arctan_as_alternative_and_as_null(case):
    _, expected, fit = case
    for other in ("linear", "modified_quadratic"):
        for errors, values in expected["arctan_as_alternative"][f"null_{other}"].items():
            assert_ratio(analysis.j_test(fit(other, errors), fit("arctan")), values, 1e-5)
        as_null = expected["arctan_as_null"][f"alternative_{other}"]
        for key, test in (("p_test", analysis.p_test), ("j_joint", analysis.j_test)):
            for errors, values in as_null.get(key, {}).items():
                assert_ratio(test(fit("arctan", errors), fit(other)), values, 1e-4)
        if "j_joint" in as_null:
            joint = analysis.j_regression(fit("arctan"), fit(other))
            assert_allclose(joint.params, as_null["j_joint_coefficients"], 1e-4)
            assert_allclose(joint.ssr, as_null["j_joint_rss"], 1e-10)


def test_nested_pairs(case):
    _, expected, fit = case
    line, quadratic, tests = fit("linear"), fit("modified_quadratic"), expected["f_test"]
    assert_ratio(analysis.j_test(line, quadratic), expected["nested_j"]["null_linear"], 1e-8)
    assert np.isnan(analysis.j_test(quadratic, line).pvalue)
    assert_f(
        analysis.cleveland_devlin_test(line, quadratic), tests["linear_in_modified_quadratic"], 1e-8
    )
    assert_f(analysis.cleveland_devlin_test(line, fit("arctan")), tests["linear_vs_arctan"], 1e-6)
    table = analysis.compare_fits(quadratic, fit("linear", "HC1"))
    assert table["test"].tolist() == ["Nested F", "Cleveland-Devlin F"]
    assert_allclose(table["statistic"][0], tests["linear_in_modified_quadratic_HC1"]["F"], 1e-8)


def test_reset(case):
    _, expected, fit = case
    for model, tests in expected["reset"].items():
        for key, powers in (("power_2", [2]), ("powers_2_3", [2, 3]), ("powers_2_3_4", [2, 3, 4])):
            assert_f(
                analysis.reset_test(fit(model), powers),
                tests[key] | {"F": tests[key]["statistic"]},
                1e-7,
            )
        # Only the statistic: with a covariance, R takes the null's degrees of freedom.
        assert_allclose(
            analysis.reset_test(fit(model, "HC1")).statistic,
            tests["powers_2_3_HC1"]["statistic"],
            1e-7,
        )


def test_cleveland_devlin_on_local_regressions(reference, samples):
    expected = reference("specification_tests.json")["one_firm"]["cleveland_devlin"]["exact"]
    x, y = samples["one_firm"]["x"], samples["one_firm"]["y"]
    fits = {
        "null": analysis.loess(x, y, span=1, degree=1),
        "alternative": analysis.loess(x, y, span=0.5),
    }
    for name, fit in fits.items():
        assert_allclose(fit.fittedvalues, expected[name]["fitted"], 1e-6)
        assert_allclose(
            [fit.ssr, fit.delta1, fit.delta2],
            [expected[name][k] for k in ("rss", "delta1", "delta2")],
            1e-6,
        )
    assert_f(analysis.cleveland_devlin_test(**fits), expected, 1e-6)


def test_vuong_and_clarke(case, reference):
    sample, _, fit = case
    expected = reference("vuong_clarke.json")[sample]
    for pair, values in expected["vuong"].items():
        first, second = map(fit, pair.split("__vs__"))
        tolerance = 1e-5 if "arctan" in pair else 1e-8
        for adjust in ("none", "aic", "bic"):
            outcome, theirs = analysis.vuong_test(first, second, adjust=adjust), values[adjust]
            assert_allclose(outcome.statistic, theirs["z"], tolerance)
            assert_allclose(
                outcome.pvalue,
                2 * min(theirs["p_first_better"], theirs["p_second_better"]),
                1e-3,
                1e-12,
            )
            assert outcome.winner == (first if theirs["z"] > 0 else second).name
        variance = analysis.vuong_variance_test(first, second)
        assert_allclose(variance.statistic, values["variance_statistic"], tolerance)
        assert_allclose(variance.pvalue, values["p_variance_tight"], atol=1e-5)
    for pair, values in expected["clarke"].items():
        outcome = analysis.clarke_test(*map(fit, pair.split("__vs__")))
        assert outcome.statistic == values["first_better_count"]
        assert_allclose(outcome.pvalue, values["p"], 1e-6, 1e-12)


def test_diebold_mariano(reference):
    errors = reference("forecast_errors.csv").abs()
    for expected in reference("diebold_mariano.json"):
        names, kernel = (
            (expected["e1"], expected["e2"]),
            expected["varestimator"].replace("acf", "flat"),
        )
        losses = (errors[name] ** expected["power"] for name in names)
        outcome = analysis.diebold_mariano(
            *losses, horizon=expected["h"], kernel=kernel, names=names
        )
        assert_allclose(
            [outcome.statistic, outcome.pvalue],
            [expected["statistic"], expected["p_two_sided"]],
            1e-9,
        )
        assert outcome.winner == names[expected["statistic"] > 0]


@pytest.fixture(scope="module", params=LOSSES)
def race(request, reference):
    losses = reference(f"losses_{request.param}.csv")
    return losses, losses.pop("benchmark"), reference("data_snooping.json")[request.param]


@pytest.fixture(scope="module")
def indices(reference):
    return reference("bootstrap_indices.csv", header=None).to_numpy()


@pytest.mark.parametrize("variant", STUDENTISED)
def test_spa_and_stepm_on_arch_s_resamples(race, indices, variant):
    models, benchmark, expected = race
    values, options = expected["fixed_indices"][variant], {"block": 5, "indices": indices}
    test = analysis.spa_test(benchmark, models, studentise=STUDENTISED[variant], **options)
    assert test.pvalues == values["p"]
    # arch was given differentials over their long-run deviations, which are t statistics / sqrt(T).
    scale = len(models) ** 0.5 if variant == "studentized_fixed_variance" else 1
    assert_allclose(
        list(test.critical_values.values()),
        [scale * v for v in values["critical_5pct"].values()],
        1e-9,
    )
    superior = analysis.step_m(
        benchmark, models, studentise=STUDENTISED[variant], **options
    ).superior
    assert superior == values["stepm_5pct"]


def test_the_reality_check_and_its_parts(race, indices):
    models, benchmark, expected = race
    test, gains = (
        analysis.reality_check(benchmark, models, block=5, indices=indices),
        models.rsub(benchmark, axis=0),
    )
    assert test.pvalue == expected["fixed_indices"]["unstudentized"]["p"]["upper"]
    assert_allclose(test.gains, expected["mean_differential"], 1e-9, 1e-14)
    assert_allclose(test.statistic, expected["max_mean_differential"], 1e-9)
    assert_allclose(
        analysis.spa_test(benchmark, models, block=5).statistic, expected["max_studentized"], 1e-9
    )
    assert_allclose(long_run_variance(gains.to_numpy(), 5), expected["long_run_variance"], 1e-9)
    assert test.winner == models.mean().idxmin()
    for name, lengths in expected["optimal_block_length_of_differentials"].items():
        assert_allclose(analysis.block_length(gains[name]), lengths["stationary"], 1e-9)
        assert_allclose(
            analysis.block_length(gains[name], circular=True), lengths["circular"], 1e-9
        )


@pytest.mark.parametrize("variant", STUDENTISED)
def test_spa_on_our_own_resamples(race, variant):
    models, benchmark, expected = race
    test = analysis.spa_test(
        benchmark, models, studentise=STUDENTISED[variant], block=5, draws=4000
    )
    for version, p in expected["monte_carlo"][variant]["p"].items():
        four_errors = 4 * np.sqrt(p * (1 - p) * (1 / 4000 + 1 / 40000)) + 2 / 4000
        assert test.pvalues[version] == pytest.approx(p, abs=four_errors)


@pytest.mark.parametrize(("method", "key"), [("range", "mcs_r"), ("max", "mcs_max")])
def test_the_model_confidence_set(race, indices, method, key):
    models, benchmark, expected = race
    losses = pd.concat([benchmark, models], axis=1)
    fixed = analysis.model_confidence_set(losses, method=method, indices=indices)
    assert fixed.pvalues.to_dict() == expected["fixed_indices"][key]["p_in_elimination_order"]
    assert sorted(fixed.included) == sorted(expected["fixed_indices"][key]["included_10pct"])
    drawn = analysis.model_confidence_set(losses, method=method, block=5, draws=4000).pvalues
    assert drawn.to_dict() == pytest.approx(
        expected["monte_carlo"][key]["p_in_elimination_order"], abs=0.05
    )


def test_block_lengths(reference):
    series = reference("block_length_series.csv")
    for name, lengths in reference("data_snooping.json")["block_length_series"].items():
        assert_allclose(analysis.block_length(series[name]), lengths["stationary"], 1e-9)
        assert_allclose(
            analysis.block_length(series[name], circular=True), lengths["circular"], 1e-9
        )
