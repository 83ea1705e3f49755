"""The simulation studies' statistics, against theory, statsmodels and plain NumPy."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.recursive_ls import RecursiveLS

from erclab.analysis import (
    ConsistencySettings,
    ForecastSettings,
    SimulationSettings,
    consistency_study,
    forecast_study,
    simulation_study,
)
from erclab.analysis.parallel import spawn_units
from erclab.analysis.simulations import consistency, forecast
from erclab.analysis.simulations.monte_carlo import mean_with_error, median_with_error
from erclab.analysis.simulations.processes import Process, unscaled
from erclab.analysis.simulations.simulation import score_formula
from erclab.analysis.simulations.smoother import local_linear
from erclab.primitives.errors import InputError
from erclab.primitives.parsing import parse_formula
from erclab.primitives.settings import PRESETS

PAPER = replace(PRESETS["paper"], runs=1)
TINY = replace(PAPER, population=30, generations=2)
SMALL = replace(PRESETS["default"], population=100, generations=8, runs=1)


def process_of(**options):
    return Process.of(SimulationSettings(**options))


def test_the_noiseless_quadratic_is_the_papers_data():
    sample, x = process_of(snr=math.inf).sample(100, 0), np.arange(1, 101) - 50
    assert np.array_equal(sample.x, x)
    assert sample.y == pytest.approx(0.4 * x + 0.8 * np.sign(x) * x**2)


def test_the_s_curve_is_the_printed_function_without_its_square_and_rises_fastest_at_zero():
    process = process_of(process="s_curve")
    x = process.new_points()
    printed = 1 - (x * (0.5 * x - np.sign(x)) / (x + np.sign(x)) + 0.05 * x * np.sign(x))
    assert process.curve(x) == pytest.approx(printed)
    slopes = np.diff(printed)
    assert slopes.min() > 0
    assert abs(x[slopes.argmax()]) < 0.01


@pytest.mark.parametrize("inputs", ["grid", "uniform", "normal"])
def test_the_noise_has_the_stated_share_of_the_variance(inputs):
    sample = process_of(process="tanh(x)", snr=0.05, inputs=inputs, low=-2, high=3).sample(10**5, 0)
    assert sample.signal.var() / (sample.y - sample.signal).var() == pytest.approx(0.05, rel=0.03)
    assert -2 <= sample.x.min() < sample.x.max() <= 3


def test_designs_share_their_random_numbers():
    one, other = process_of(inputs="uniform"), process_of(process="line", snr=2, inputs="uniform")
    short, long = one.sample(50, 3), other.sample(80, 3)
    assert np.array_equal(short.x, long.x[:50])
    shocks = (long.y - long.signal) / other.noise
    assert (short.y - short.signal) / one.noise == pytest.approx(shocks[:50])
    assert not np.array_equal(short.x, one.sample(50, 4).x)


def test_a_replication_is_the_same_whatever_their_number_the_jobs_and_the_search():
    few = simulation_study(SimulationSettings(replications=2), TINY).replications
    more = simulation_study(SimulationSettings(replications=4), TINY, n_jobs=2).replications
    pd.testing.assert_frame_equal(few, more.head(2))
    other = simulation_study(SimulationSettings(replications=2), SMALL).replications
    assert other["parametric_error"].equals(few["parametric_error"])
    assert more["parametric_error"].is_unique


def test_the_papers_search_takes_small_values_as_they_are_unless_told():
    assert (unscaled("paper").x_scale, unscaled("paper").y_scale) == (1, 1)
    assert unscaled(replace(PAPER, y_scale=100)).y_scale == 100


def test_least_squares_on_a_line_has_the_error_and_overfitting_of_theory():
    process = process_of(process="line", snr=4)
    samples = [process.sample(20, seed) for seed in range(150)]
    scores = pd.DataFrame(score_formula(process.fit_true_form(s), process, s) for s in samples)
    assert scores["recovered"].all()
    for values, expected in ((scores["overfitting"], 2 / 20), (scores["error"] ** 2, 2 / 20 / 4)):
        mean, error = mean_with_error(values)
        assert abs(mean - expected) < 3 * error < expected / 3


def test_a_pole_between_the_rows_is_a_spike():
    process = process_of(process="line", snr=math.inf)
    formula = parse_formula("0.4*x + 0.00001/(x - 0.54949)**2", ["x"])
    score = score_formula(formula, process, process.sample(100, 0))
    assert (score["spike"], score["recovered"]) == (1, 0)
    assert score["error"] < 1e-5
    assert score["new_error"] > 1


@pytest.mark.parametrize("process", ["line", "arctan", "quadratic"])
def test_the_default_search_recovers_a_noiseless_curve(process):
    study = simulation_study(SimulationSettings(process, math.inf, replications=1))
    found = study.measures["value"]
    assert (found["recovered"], found["response_recovered"], found["stuck"]) == (1, 1, 0)
    assert found["error"] < 1e-6
    assert found[["overfitting", "collapsed"]].isna().all()


def test_false_convergence_marks_the_papers_short_and_poor_formulas():
    design = SimulationSettings("arctan", math.inf, replications=12)
    rows = simulation_study(design, replace(PAPER, population=1000, generations=50)).replications
    false = rows["false_convergence"] == 1
    assert 0 < false.sum() < len(rows)
    assert rows["error"][false].min() > 0.03 > rows["error"][~false].min()
    assert not rows["recovered"].any()  # + - * / cannot write the arctan


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_smoother_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    x, at = rng.uniform(-1, 1, 200), np.linspace(-1, 1, 9)
    y = np.sin(3 * x) + rng.normal(0, 0.2, 200)
    expected = KernelReg(y, x, "c", "ll", bw=[0.15]).fit(at)[0]
    assert local_linear(x, y, at, 0.15) == pytest.approx(expected)


def test_the_yardsticks_converge_at_the_rates_of_theory():
    design = ConsistencySettings("sin(x/15)", 5, rows=[100, 10_000], replications=40, best_of=3)
    study = consistency_study(design, TINY)
    for name, rate in (("rate_parametric", -1), ("rate_smoother", -0.8)):
        value, error = study.measures.loc[name]
        assert abs(value - rate) < 3 * error < 0.2
    slope = np.polyfit(*np.log(study.errors[["rows", "gp"]]).to_numpy().T, 1)[0]
    assert study.measures.at["rate_gp", "value"] == pytest.approx(slope)
    # The paper's statistic is the noise's variance in other words.
    statistics, log_n = study.measures["value"], math.log(10_000)
    of_noise = -math.log(study.noise**2) / log_n
    assert statistics["statistic_of_truth"] == pytest.approx(of_noise, abs=0.005)
    best = study.runs.loc[study.runs["mse"].idxmin()]
    assert statistics["statistic"] == pytest.approx(-math.log(best["mse"]) / log_n)
    curve = sympy.lambdify("x", sympy.sympify(best["formula"]))(study.curve["x"].to_numpy())
    assert study.curve["best"].to_numpy() == pytest.approx(curve)


def test_the_regressors_follow_their_processes():
    x, y = forecast.simulate_series("ar", 20_000, 2.0, 0)
    assert np.corrcoef(x[1:], x[:-1])[0, 1] == pytest.approx(0.5, abs=0.02)
    assert (x.var(), (y - 2 * x).var()) == pytest.approx((4 / 3, 1), rel=0.04)
    walk, _ = forecast.simulate_series("random_walk", 20_000, 2.0, 0)
    assert np.diff(walk) == pytest.approx(x[1:] - 0.5 * x[:-1])
    assert forecast.simulate_series("t3", 3, 1.0, 0)[0].tolist() == [1, 8, 27]


def test_the_ols_divergence_agrees_with_recursive_least_squares():
    design = ForecastSettings(["random_walk"], 0.7, 25, refit_every=1, replications=1)
    x, y = forecast.simulate_series("random_walk", 25, 0.7, spawn_units("series", 1, 0)[0].seed)
    errors = RecursiveLS(y, x).fit().forecasts_error[0, 10:]
    expected = (errors**2 - (y - 0.7 * x)[10:] ** 2).sum() / (2 * math.log(25))
    assert forecast_study(design, TINY).divergences["ols"].item() == pytest.approx(expected)


def test_forecasts_use_only_the_past_and_average_what_theory_says(monkeypatch):
    class LeastSquares:
        def __init__(self, x, y, gp, seed):
            self.formula = lambda data: np.linalg.lstsq(x[:, None], y)[0] * data["x"]

    monkeypatch.setattr(forecast, "search", LeastSquares)
    study = forecast_study(ForecastSettings(["ar", "t2"], rows=40, refit_every=4, replications=600))
    assert study.divergences["gp"].to_numpy() == pytest.approx(study.divergences["ols"], abs=1e-8)
    ols = study.by_regressor.query("method == 'ols'")
    assert ((ols["mean"] - ols["expected"]).abs() < 3 * ols["mean_se"]).all()
    assert (ols["mean_se"] < ols["expected"] / 10).all()


@pytest.mark.parametrize("count", [5, 12, 200])
def test_the_medians_standard_error_matches_its_spread(count):
    draws = np.random.default_rng(0).standard_normal((2000, count))
    medians, errors = np.transpose([median_with_error(row) for row in draws])
    assert errors.mean() == pytest.approx(medians.std(), rel=0.2)


def test_an_infinite_value_spoils_the_mean_but_not_the_median():
    values = [*range(20), math.inf]
    assert mean_with_error(values)[0] == math.inf
    assert median_with_error(values) == median_with_error(range(21))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"process": "arctn"}, "Did you mean 'arctan'"),
        ({"process": "a*x"}, "numbers for all else"),
        ({"process": "log(x)"}, "undefined or too large"),
        ({"process": "1/x"}, "at x = 0"),
        ({"process": "x - x"}, "constant"),
        ({"process": "x +"}, "Cannot read"),
        ({"snr": 0}, "inf for no noise"),
        ({"snr": math.nan}, "inf for no noise"),
        ({"low": 60}, "simulation.low below simulation.high"),
        ({"rows": 4}, "simulation.rows"),
    ],
)
def test_a_bad_design_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulation_study(SimulationSettings(**options), TINY)


def test_a_formula_in_surprise_is_the_same_process_and_needs_its_range():
    typed, plain = (
        Process.of(SimulationSettings(f"0.02*Abs({x})*atan(900*{x})", low=-0.02, high=0.03))
        for x in ("surprise", "x")
    )
    np.testing.assert_array_equal(typed.sample(50, 0).y, plain.sample(50, 0).y)
    with pytest.raises(InputError, match=r"Set simulation\.low and simulation\.high"):
        SimulationSettings("atan(900*surprise)")
    with pytest.raises(InputError, match="Replace 'ue'"):
        Process.of(SimulationSettings("atan(ue)"))


def test_a_replication_with_infinite_errors_is_not_left_out_of_the_rate():
    logs = pd.DataFrame([[0, -1], [0, -1], [np.inf, np.inf]], columns=[100, 1000])
    assert mean_with_error(consistency._slopes(logs))[0] == np.inf


def test_a_series_whose_noise_would_be_rounded_away_is_refused():
    with pytest.raises(InputError, match="rounding would spoil"):
        forecast.simulate_series("t3", 10_000, 1e6, 0)
