import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from erclab.analysis import FormulaSearch, fit_formula, search_formula, simulate_events
from erclab.analysis.formulas.choice import Contest
from erclab.analysis.formulas.condensed import Condensed
from erclab.analysis.formulas.estimates import range_boxes
from erclab.analysis.formulas.fitted_search import _in_units
from erclab.analysis.formulas.observations import Observations, Units
from erclab.primitives import InputError, parse_formula, preset

EVENTS = simulate_events(3000, seed=1)
X, Y = EVENTS[["surprise"]].clip(-0.03, 0.03), EVENTS["car"]
SMALL_PAPER = {"gp": "paper", "population": 300, "generations": 20, "runs": 3}


def form(search):
    return str(search.model_.to_sympy(numbers=False))


@pytest.fixture(scope="module")
def search():
    return FormulaSearch().fit(X, Y)


@parametrize_with_checks([FormulaSearch()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (lambda x: 1 + 2 * x, "a + b*x"),
        (lambda x: 0.3 * np.arctan(4 * x), "a + b*atan(c*x)"),
        (lambda x: x / (0.2 + np.abs(x)), "a + b*x/(c + Abs(x))"),
        (lambda x: np.sign(x) + 0.5 * x, "a + b*x + c*sign(x)"),
        (lambda x: x * np.exp(-0.8 * x**2), "a + b*x*exp(c*x**2)"),
    ],
)
@pytest.mark.parametrize("rows", [80, 5000])
def test_noiseless_truths_are_recovered(truth, expected, rows):
    x = np.random.default_rng(0).normal(size=rows)
    search = FormulaSearch().fit(pd.DataFrame({"x": x}), truth(x))
    assert form(search).replace("-c", "c") == expected
    assert_allclose(search.predict(pd.DataFrame({"x": x / 2})), truth(x / 2), atol=1e-9)


def test_several_inputs_and_one_that_is_irrelevant():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["u", "v", "w"])
    y = 2 * np.tanh(3 * data["u"]) * data["w"] + np.random.default_rng(1).normal(0, 0.1, 2000)
    assert form(FormulaSearch().fit(data, y)) == "a + b*w*tanh(c*u)"


def test_every_row_counts_with_several_inputs():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40_000, 12))).add_prefix("x")
    # Neither effect could be told from noise on a thousand of the rows.
    y = 0.08 * data["x3"] + 0.15 * data["x7"].abs() + rng.normal(size=len(data))
    assert form(FormulaSearch().fit(data, y)) == "a + b*x3 + c*Abs(x7)"


def test_a_guide_makes_the_cells_exact_for_itself():
    rng = np.random.default_rng(0)
    columns, guide = rng.normal(size=(2, 3000)), parse_formula("u*tanh(3*v)", "uv")
    y = guide.run(columns)[0] + rng.normal(0, 0.1, 3000)
    data = Observations(columns, y, rng.uniform(1, 2, 3000))
    condensed = Condensed.of(data, 64)

    def loss(view):
        errors = view.cells.target - guide.run(view.cells.columns)[0]
        return view.cells.weights @ errors**2 + view.unexplainable

    exact = data.weights @ (y - guide.run(columns)[0]) ** 2
    assert len(condensed.means) == 64
    assert loss(condensed.view(guide.as_population())) == pytest.approx(exact)
    assert loss(condensed.view()) > 2 * exact


def test_tied_and_skewed_inputs_fill_every_cell():
    rng = np.random.default_rng(0)
    columns = np.where(rng.random((2, 3000)) < 0.9, 1e-3, rng.lognormal(0, 2, (2, 3000)))
    columns[:, :1500] *= -1
    condensed = Condensed.of(Observations(columns, rng.normal(size=3000), np.ones(3000)), 128)
    assert np.count_nonzero(np.bincount(condensed.cells)) == len(condensed.means) == 128


def test_a_curve_must_beat_the_line_even_if_the_line_did_not_beat_the_constant(monkeypatch):
    evidence = {(1, 0): -1, (2, 0): 1, (2, 1): -1}  # of a rival against a leader
    monkeypatch.setattr(Contest, "_evidence", lambda _, *pair: evidence[pair])
    sizes, losses, is_linear = np.array([1, 5, 8]), np.array([1, 0.6, 0.5]), np.array([1, 1, 0]) > 0
    contest = Contest([], sizes, losses, np.zeros(3), np.zeros((3, 2)), is_linear, 75, None, None)
    assert contest.choose() == 1


def test_a_curve_is_found_on_deciles():
    rng = np.random.default_rng(0)
    x = rng.integers(10, size=(4000, 1)) - 4.5
    search = FormulaSearch().fit(x, np.tanh(0.8 * x[:, 0]) + rng.normal(0, 2, 4000))
    assert np.std(search.predict(x) - np.tanh(0.8 * x[:, 0])) < 0.1  # the best line has 0.35


def test_a_kink_that_ends_on_a_row_still_has_standard_errors():
    fits = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(size=60)})
        y = np.abs(data["x"] - 0.3) + rng.normal(0, 0.3, 60)
        fit = fit_formula("a + b*abs(x - c)", data, y, start={"a": 0, "b": 1, "c": 0.3})
        fits += [fit] * bool(np.abs(data["x"] - fit.params["c"]).min() < 1e-6)
    assert fits
    assert all(0.02 < fit.bse["c"] < 0.2 for fit in fits)


def test_an_input_far_from_zero_is_not_taken_for_a_constant():
    x = 1.7e9 + np.arange(200.0)
    y = 0.01 * (x - x[0]) + np.random.default_rng(0).normal(0, 0.1, 200)
    assert FormulaSearch().fit(x[:, None], y).score(x[:, None], y) > 0.95


def test_uneven_noise_buys_no_spurious_curve():
    x = X["surprise"].to_numpy()[:500]
    forms = []
    for seed in range(10):
        noise = np.random.default_rng(seed).standard_t(5, 500) * (1 + np.abs(x) / x.std())
        forms.append(form(FormulaSearch(runs=1).fit(x[:, None], 2 * x / x.std() + noise)))
    assert forms.count("a + b*x0") >= 9


@pytest.mark.parametrize("options", [{}, SMALL_PAPER])
def test_the_printed_formula_predicts_and_pickles(options):
    search = pickle.loads(pickle.dumps(FormulaSearch(**options).fit(X, Y)))
    with np.errstate(all="ignore"):  # NumPy works out every piece on every row
        printed = sympy.lambdify("surprise", sympy.sympify(search.export("sympy")))(X["surprise"])
        assert_allclose(sympy.lambdify("surprise", search.formula_)(X["surprise"]), printed, 1e-9)
    assert_allclose(search.predict(X), printed, 1e-9, 1e-12)
    assert len(search.logbooks_) == options.get("runs", 2)


def test_the_front_improves_with_size_and_has_no_pole(search):
    front = search.front_
    assert (np.diff(front["size"]) > 0).all()
    assert (np.diff(front.query("not chosen")["r2"]) > 0).all()
    assert front.loc[front["chosen"], "formula"].tolist() == [search.model_]
    assert all(formula.is_bounded(range_boxes(X.to_numpy().T)) for formula in front["formula"])


def test_found_parameters_are_identified_least_squares_estimates(search):
    fit = fit_formula(search.model_, X, Y)
    assert fit.converged
    assert_allclose(fit.params, search.model_.vector(), 1e-6)


def test_units_and_row_order_do_not_matter(search):
    order = np.random.default_rng(0).permutation(len(Y))
    other = FormulaSearch().fit(X.iloc[order] * 137.0, Y.iloc[order] * 100 + 3)
    assert [f.nodes for f in other.front_["formula"]] == [f.nodes for f in search.front_["formula"]]
    assert_allclose(other.predict(X * 137.0), search.predict(X) * 100 + 3, atol=1e-5)


def test_only_the_proportions_of_weights_matter():
    weights = np.random.default_rng(0).integers(0, 4, len(Y))
    weighted = FormulaSearch().fit(X, Y, weights)
    assert_allclose(
        FormulaSearch().fit(X, Y, weights * 1e9).predict(X), weighted.predict(X), atol=1e-7
    )
    spoilt = FormulaSearch().fit(X, np.where(weights == 0, 1e6, Y), weights)
    assert_allclose(spoilt.predict(X), weighted.predict(X))
    assert_allclose(
        fit_formula(weighted.model_, X, Y, weights=weights).predict(X),
        weighted.predict(X),
        atol=1e-7,
    )


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("options", [{}, {"mate": "gp.cxOnePoint", "generations": 3}])
def test_results_do_not_depend_on_jobs(backend, options):
    settings = replace(preset("default"), **options)
    with joblib.parallel_config(backend=backend):
        parallel = FormulaSearch(settings, n_jobs=2).fit(X, Y)
    serial = FormulaSearch(settings).fit(X, Y)
    assert parallel.front_["formula"].tolist() == serial.front_["formula"].tolist()


def test_the_paper_preset_comes_as_close_as_the_paper_in_section_7_1():
    x = np.arange(1, 101) - 50.0
    truth, milev = 0.4 * x + 0.8 * np.sign(x) * x**2, 0.353 * x + 0.80027 * np.sign(x) * x**2
    search = FormulaSearch("paper").fit(x[:, None], truth)
    error = ((search.predict(x[:, None]) - truth) ** 2).sum()
    assert error <= ((milev - truth) ** 2).sum()
    assert error == pytest.approx(min(log[-1]["best_loss"] for log in search.logbooks_), rel=1e-6)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X[:3], Y[:3], {}, "at least 5 rows"),
        (X, Y * 0, {}, "target is constant"),
        (X * 0, Y, {}, "No input varies"),
        (X, Y, {"gp": "papr"}, "Did you mean 'paper'"),
        (X, Y, {"operators": ["atan"]}, "Put add and mul"),
        (X, Y, {"random_state": -1}, "The seed is -1"),
    ],
)
def test_bad_input_is_explained(x, y, options, message):
    with pytest.raises(InputError, match=message):
        FormulaSearch(**options).fit(x, y)


@pytest.mark.parametrize("seed", [24, 42])
def test_a_high_power_survives_the_return_to_the_user_s_units(seed):
    rng = np.random.default_rng(seed)
    x = 1000 + 10 * rng.standard_t(2, 75)
    z = (x - np.median(x)) / x.std()
    search = FormulaSearch(runs=1).fit(
        x[:, None], np.tanh(3 * z) + 0.3 * z**2 + rng.normal(0, 0.05, 75)
    )
    assert (np.diff(search.front_.query("not chosen")["r2"]) > 0).all()


def test_a_power_that_would_overflow_keeps_its_scale_in_view():
    form = parse_formula("a + b*exp(c*log(x))", "x").with_values([1, 2, 300])
    converted = _in_units(form, Units([0.0], [1000.0], 0.0, 1.0), np.array([[0.99, 1.01]]))
    assert_allclose(converted({"x": [990, 1010]}), form({"x": [0.99, 1.01]}))


def test_an_input_far_from_zero_keeps_its_margin_from_poles():
    x = np.linspace(2000, 2010, 300)
    y = np.sqrt(x - 2000) + np.random.default_rng(0).normal(0, 0.02, 300)
    search = FormulaSearch(population=100, generations=4, runs=1).fit(x[:, None], y)
    assert search.score(x[:, None], y) > 0.98
    assert np.isfinite(search.predict(np.linspace(1999.01, 2010.99, 50)[:, None])).all()


@pytest.mark.parametrize("levels", [[0, 1], [-1, 0, 1]])
def test_many_copies_of_a_few_rows_are_fitted(levels):
    x = np.tile(levels, 100)[:, None]
    search = FormulaSearch(population=100, generations=4, runs=1).fit(x, x[:, 0] ** 2)
    assert_allclose(search.predict(x), x[:, 0] ** 2, atol=1e-6)


def test_a_target_that_controls_or_effects_explain_exactly_is_refused():
    x, z = np.random.default_rng(0).normal(size=(2, 300))
    firm = np.arange(300) // 10
    with pytest.raises(InputError, match="explain the target exactly"):
        search_formula({"x": x}, 2 * z + 1, controls={"z": z})
    with pytest.raises(InputError, match="explain the target exactly"):
        search_formula({"x": x}, z[firm], firm=firm, absorb=["firm"])
