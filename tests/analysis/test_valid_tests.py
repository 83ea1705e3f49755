"""The two tests that allow for the search. benchmarks/level_and_power.py goes further."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from erclab.analysis import fit_formula, nonlinearity_test, simulate_events, split_test
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.inference import departures
from erclab.analysis.inference.score import Dependence, FittedNull
from erclab.analysis.parallel import run_units
from erclab.primitives import InputError

EVENTS = simulate_events(4000, seed=4)
X, Y = EVENTS["surprise"].to_numpy(), EVENTS["car"].to_numpy()
quick_test = partial(nonlinearity_test, draws=19)


def noise(seed, rows=4000):
    return np.random.default_rng(seed).normal(size=rows)


def test_the_score_is_wooldridge_s_robust_statistic_with_hc2_residuals(samples):
    data = samples["panel"]
    fit, term = fit_formula("a + b*x", data, "y"), np.arctan(3 * data["x"])
    null, design = FittedNull.at(fit.problem, fit.formula.vector()), sm.add_constant(data["x"])
    line = sm.OLS(data["y"], design).fit()
    products = sm.OLS(term, design).fit().resid * line.resid
    scaled = products / np.sqrt(1 - line.get_influence().hat_matrix_diag)
    by_firm, by_period = (
        (scaled.groupby(data[name]).sum() ** 2).sum() for name in ("firm", "quarter")
    )
    for panel, variance in [
        (Panel(), (scaled**2).sum()),
        (Panel.checked(None, data["quarter"], 2400), by_period),
        (
            Panel.checked(data["firm"], data["quarter"], 2400),
            by_firm + by_period - (scaled**2).sum(),
        ),
    ]:
        score = null.scores(term.to_numpy()[:, None], Dependence(panel, 2400))
        assert_allclose(score, products.sum() / np.sqrt(variance))


def test_a_draw_s_variance_has_no_floor_from_the_clusters_that_it_ignores():
    firm, period = np.divmod(np.arange(200), 10)
    dependence = Dependence(Panel.checked(firm, period, 200), 200)
    scores = (-1.0) ** firm[:, np.newaxis]  # they sum to 10 or -10 by firm, and to 0 by period
    assert dependence.variance(scores) == 20 * 10**2
    assert dependence.variance(scores, is_draw=True) == 20 * 10**2 - 200


@pytest.mark.parametrize("form", ["a + b*surprise", "a + b*atan(c*surprise)"])
def test_only_a_redrawn_null_is_a_draw(form):
    fit = fit_formula(form, EVENTS, "car")
    null = FittedNull.at(fit.problem, fit.formula.vector())
    assert null.redrawn(np.sign(noise(0))).is_draw
    assert not null.is_draw


def test_every_draw_repeats_the_search(monkeypatch):
    searches, run = [], departures.FittedTask.run
    monkeypatch.setattr(
        departures.FittedTask, "run", lambda task, rng: searches.append(task) or run(task, rng)
    )
    result = nonlinearity_test(X[:200], Y[:200], draws=30)
    assert len(searches) == 31
    assert len({task.settings for task in searches}) == 1
    assert result.pvalue == (1 + (result.draws >= result.statistic).sum()) / 31


@pytest.mark.parametrize("shape", [np.arctan, np.abs])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_fixed_terms_find_an_s_or_a_v_either_way_up(shape, sign):
    x = noise(0, 400)
    curve = sign * shape((x - np.median(x)) / np.median(np.abs(x - np.median(x))))
    y, design = curve + noise(1, 400) / 2, sm.add_constant(x)
    line = sm.OLS(y, design).fit()
    products = sm.OLS(curve, design).fit().resid * line.resid
    variance = (products**2 / (1 - line.get_influence().hat_matrix_diag)).sum()
    fit = fit_formula("a + b*x", pd.DataFrame({"x": x, "y": y}), "y")
    null = FittedNull.at(fit.problem, fit.formula.vector())
    fixed = departures.FixedTerms(x, Dependence(Panel(), 400)).best(null)
    assert fixed.statistic == pytest.approx(products.sum() ** 2 / variance - 1.4)
    assert_allclose(fixed.term()({"x": x}), curve)
    assert split_test(x, y).pvalue < 0.01


def test_the_search_finds_what_the_fixed_terms_miss():
    x = noise(0, 1000)
    result = quick_test(x, np.exp(-20 * (x - 0.7) ** 2) + noise(1, 1000) / 2)
    assert result.pvalue <= 0.05
    assert result.statistic < result.score**2 - 2  # more than a fixed term pays


def test_the_fixed_terms_give_each_draw_a_floor():
    floors = []

    def runner(work, job, units):
        floors.extend(np.concatenate([job.floors(unit) for unit in units]))
        return run_units(work, job, units)

    gains = nonlinearity_test(X, Y, draws=40, runner=runner).draws - floors
    assert gains.min() == 0 < gains.max()


@pytest.mark.parametrize("test", [quick_test, split_test])
def test_an_s_shape_rejects_the_line_and_not_its_own_form(test):
    assert test(X, Y).pvalue <= 0.05 < test(X, Y, null="arctan").pvalue
    assert test(X, Y + 0.03 * np.abs(np.sign(X)), null="arctan").pvalue <= 0.05


@pytest.mark.parametrize("test", [quick_test, split_test])
def test_p_values_are_spread_evenly_under_a_line_with_uneven_noise(test):
    x = X[:150]
    pvalues = [
        test(x, x + noise(seed, 150) * (0.01 + np.abs(x)), seed=seed).pvalue for seed in range(40)
    ]
    assert 0.38 < np.mean(pvalues) < 0.67
    assert np.sum(np.array(pvalues) <= 0.05) <= 5


def test_winsorising_does_not_bend_the_line():
    y, limits = 10 * X + 0.01 * noise(0), tuple(np.quantile(X, [0.05, 0.95]))
    given, already = quick_test(X, y, limits=limits), quick_test(X.clip(*limits), y)
    assert given.pvalue == already.pvalue > 0.05
    assert given.left_out == already.left_out == 400


@pytest.mark.parametrize("test", [quick_test, split_test])
def test_returns_and_wrong_surprises_beyond_the_limits_have_no_say(test):
    limits = tuple(np.quantile(X, [0.01, 0.99]))
    clipped, errors = X.clip(*limits), 0.01 * noise(0)
    samples = [(X, 10 * X), (X, 10 * clipped), (np.where(clipped == X, X, 100 * X), 10 * X)]
    results = [test(x, line + errors, limits=limits) for x, line in samples]
    assert len({(result.pvalue, result.statistic) for result in results}) == 1
    assert results[0].pvalue > 0.05


def test_shocks_that_dates_share_are_not_taken_for_a_curve():
    period = np.arange(4000) % 25

    def rejections(**options):
        samples = (
            (noise(s)[period] + noise(s + 100) / 3, noise(s + 200)[period] + noise(s + 300) / 3)
            for s in range(10)
        )
        return sum(quick_test(x, y, **options).pvalue <= 0.05 for x, y in samples)

    assert rejections(period=period) <= 2
    assert rejections() >= 9


def test_with_few_periods_their_effects_are_absorbed():
    period = np.arange(4000) % 4
    x = period + noise(1) / 3
    assert quick_test(x, (period == 1) + noise(2), period=period).pvalue > 0.05


def test_units_row_order_jobs_and_the_null_s_slope_do_not_matter():
    result, order = quick_test(X[:300], Y[:300]), np.random.default_rng(0).permutation(300)
    other = quick_test(pd.DataFrame(100 * X[order]), 5 + 100 * Y[order] + 70 * X[order], n_jobs=2)
    assert_allclose([other.statistic, *other.draws], [result.statistic, *result.draws], atol=0.02)
    assert quick_test(X[:300], Y[:300], n_jobs=2).draws.tolist() == result.draws.tolist()


def test_the_split_test_learns_nothing_from_the_held_out_rows():
    held_out = np.arange(4000) % 3 == 0
    result, flipped = (split_test(X, y, held_out=held_out) for y in (Y, np.where(held_out, -Y, Y)))
    assert result.term == flipped.term
    assert result.pvalue == pytest.approx(1 - flipped.pvalue)


def test_an_exact_line_and_a_surprise_of_two_values_give_a_p_of_1():
    assert quick_test(X, 1 + 2 * X).pvalue == quick_test(X > 0, Y).pvalue == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": X[:9], "y": Y[:9]}, "at least 15"),
        ({"y": Y[:9]}, "one value for each row"),
        ({"null": "atan"}, "Did you mean 'arctan'"),
        ({"draws": 0}, "draws is 0"),
        ({"absorb": ["firm"]}, "needs each row's firm"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        nonlinearity_test(**{"x": X, "y": Y} | options)
