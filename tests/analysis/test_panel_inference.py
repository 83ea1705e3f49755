"""Groups, tests within firms, singletons and controls, against dummies, R and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from erclab.analysis import (
    erc,
    fit_by_group,
    fit_formula,
    jump_at_zero,
    nonlinearity_test,
    search_formula,
    simulate_events,
    split_test,
)
from erclab.primitives import InputError, parse_formula

FIRM, PERIOD = np.divmod(np.arange(2400), 40)
PANEL = {"firm": "firm", "period": "quarter"}


def test_groups_share_the_controls_and_effects_of_the_fit(samples):
    data = samples["unbalanced"].assign(
        group=lambda frame: frame["firm"] % 3, size=lambda frame: np.cos(frame.index) + frame["x"]
    )
    fit = fit_formula("a + b*x", data, "y", controls=["size"], absorb=["firm", "period"], **PANEL)
    result = fit_by_group(fit, data["group"], surprise_range=(-1, 1), draws=19)

    def regress_with_dummies(rows, effects=("firm", "quarter")):
        slopes = pd.get_dummies(rows["group"]).mul(rows["x"], axis=0)
        dummies = pd.get_dummies(rows[list(effects)].astype(str), dtype=float, drop_first=True)
        design = np.column_stack([slopes, rows["size"], sm.add_constant(dummies)])
        return sm.OLS(rows["y"].to_numpy(), design).fit(
            cov_type="cluster", cov_kwds={"groups": rows["firm"]}
        )

    expected = regress_with_dummies(data).params
    assert_allclose(result.groups["b"], expected[:3], 1e-7)
    assert_allclose(result.groups["b_size"], expected[3], 1e-7)
    in_range = data[data["x"].abs() <= 1]
    assert_allclose(result.groups["erc"], regress_with_dummies(in_range).params[:3], 1e-7)
    by_firm = fit_formula("a + b*x", data, "y", controls=["size"], firm="firm", absorb=["firm"])
    errors = fit_by_group(by_firm, data["group"], surprise_range=(-1, 1), draws=1).groups
    # Each group has its own small-sample factor, and is at least HC3.
    ratios = errors["erc_std_error"] / regress_with_dummies(in_range, ["firm"]).bse[:3]
    assert ratios.between(0.95, 1.2).all()


@pytest.mark.parametrize("role", ["firm", "quarter"])
def test_random_halves_do_not_differ_when_slopes_vary_by_cluster(role):
    rng, pvalues = np.random.default_rng(0), []
    data = pd.DataFrame({"firm": FIRM, "quarter": PERIOD, "x": rng.normal(size=len(FIRM))})
    for seed in range(30):
        y = data["x"] * rng.normal(1, 1, 60)[data[role]] + rng.normal(size=len(data))
        fit = fit_formula("a + b*x", data, y, **PANEL)
        pvalues.append(fit_by_group(fit, data[role] % 2, draws=39, seed=seed).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.15  # independent signs reject over half
    different = fit_formula("a + b*x", data, y + 2 * data["x"] * (data[role] % 2), **PANEL)
    assert fit_by_group(different, data[role] % 2, draws=99).pvalue <= 0.02


@pytest.mark.parametrize("is_curved", [False, True])
def test_bend_within_firms_is_told_from_pooled_lines(is_curved):
    rng = np.random.default_rng(0)
    spread, z = rng.lognormal(-6, 1, 60)[FIRM], rng.normal(size=len(FIRM))
    y = 0.02 * (np.arctan(3 * z) if is_curved else z) + rng.normal(0, 0.02, len(FIRM))
    test = split_test(spread * z, y, firm=FIRM, period=PERIOD)
    assert test.pvalue < 0.01
    assert test.within_firm_pvalue < 0.001 if is_curved else test.within_firm_pvalue > 0.05


def test_wrong_surprises_do_not_reject_a_true_line_by_default():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.01, 1000)
    y, recorded = 2 * x + rng.normal(0, 0.02, 1000), np.where(np.arange(1000) % 200, x, 100 * x)
    default = nonlinearity_test(recorded, y, draws=39)
    assert (default.left_out, default.pvalue > 0.05) == (20, True)
    assert nonlinearity_test(recorded, y, draws=39, winsorise=0).pvalue <= 0.05


@pytest.mark.parametrize("limit", [0.02, 0.05])
def test_search_adds_no_term_that_a_control_cancels(limit):
    events = simulate_events(20_000, seed=1)
    x = events["surprise"].clip(-0.06, 0.06)
    controls = pd.DataFrame({"magnitude": x.abs().clip(upper=limit)})
    # The two limits differ, so only an imitation of the control can fit this term.
    y = events["car"] + 3 * (x.abs() - controls["magnitude"])
    formula = search_formula({"x": x}, y, controls=controls).formula
    below, above = erc(formula, [-0.005, 0.005])
    assert_allclose([below, above], 0.025 * 900 / (1 + 4.5**2), atol=1)


def test_start_without_the_control_s_coefficient_reaches_the_optimum():
    events = simulate_events(6000, seed=5).rename(columns={"surprise": "x"})
    # Losses are rare, so a subsample of the rows does not identify their parameters.
    events["loss"] = (np.random.default_rng(0).random(len(events)) < 0.03) * 1.0
    form, start = "a + b*(1 + g*loss)*atan(c*x*exp(h*loss))", {"a": 0, "b": 0.02, "c": 900}
    start |= {"g": 0, "h": 0}
    partial, complete = (
        fit_formula(form, events, "car", controls=["loss"], start=values)
        for values in (start, start | {"b_loss": 0})
    )
    assert partial.converged
    assert_allclose(partial.params, complete.params, 1e-4)


def test_fit_that_runs_to_a_limit_has_a_curve_and_no_estimates():
    x = np.linspace(-1, 1, 50)
    fit = fit_formula("a + b*atan(c*x)", {"x": x}, x + x**3)
    assert not fit.converged
    assert fit.table().isna().all(axis=None)
    assert fit_by_group(fit, np.arange(50) % 2, draws=1).params["mean"].isna().all()
    assert_allclose(fit.predict({"x": x}), np.polyval(np.polyfit(x, x + x**3, 1), x), atol=1e-3)


def test_singletons_are_dropped_as_in_fixest(reference, samples):
    expected = reference("fits_fixest_corrections.json")["singletons"]
    data = samples["panel"].iloc[np.array(expected["rows"]) - 1]
    for cov, std_error in expected["se"].items():
        fit = fit_formula("b*x", data, "y", absorb=["firm", "period"], cov=cov, **PANEL)
        assert (fit.nobs, fit.singleton_count) == (expected["n"], len(data) - expected["n"])
        assert_allclose([*fit.params, *fit.bse], [expected["coefficient"], std_error], 1e-6)


@pytest.mark.parametrize("cov", ["driscoll_kraay", "newey_west"])
@pytest.mark.parametrize("absorb", [[], ["firm", "period"]])
def test_serial_errors_have_the_small_sample_factor_of_fixest(reference, samples, cov, absorb):
    expected = reference("fits_fixest_corrections.json")["effects" if absorb else "pooled"][cov]
    options = PANEL | {"cov": cov, "lags": 4, "absorb": absorb}
    fit = fit_formula("a + b*x", samples["unbalanced"], "y", **options)
    assert_allclose([fit.bse["b"], fit.pvalues["b"]], [expected["se"], expected["p"]], 1e-6)


def test_groups_allow_for_the_shocks_of_a_few_periods():
    rng, period = np.random.default_rng(0), PERIOD % 4
    x = rng.normal(0, 0.004, len(period)) + 0.002 * period
    fit = fit_formula("a + b*x", {"x": x}, 2 * x + 0.02 * period, period=period)
    assert_allclose(fit_by_group(fit, FIRM % 2, draws=1).groups["erc"], 2)


def test_control_that_is_a_group_s_slope_is_refused_and_its_dummy_is_not():
    rng, loss = np.random.default_rng(0), FIRM % 2
    data = pd.DataFrame({"x": rng.normal(size=len(loss)), "loss": loss}).eval("product = x * loss")
    y = data["x"] * (8 - 7 * loss) + rng.normal(0, 0.1, len(loss))
    with pytest.raises(InputError, match="collinear with the groups' slopes"):
        fit_by_group(fit_formula("a + b*x", data, y, controls=["product"]), loss)
    result = fit_by_group(fit_formula("a + b*x", data, y, controls=["loss"]), loss, draws=1)
    assert_allclose(result.groups["erc"], [8, 1], atol=0.02)


def test_labels_are_matched_by_position_if_the_fit_s_index_has_duplicates():
    x, labels = np.random.default_rng(0).normal(size=200), pd.Series(np.arange(200) // 100)
    data = pd.DataFrame({"x": x, "y": x * (1 + labels.to_numpy())}, np.arange(200) % 100)
    result = fit_by_group(fit_formula("a + b*x", data, "y"), labels, draws=1)
    assert_allclose(result.groups["erc"], [1, 2])


def test_a_high_root_is_continuous_at_zero():
    assert jump_at_zero(parse_formula("0.08*abs(x)**0.125 - 0.02", ["x"])) is None
    assert jump_at_zero(parse_formula("abs(x)**0.125 + sign(x)", ["x"])).size == pytest.approx(2)
