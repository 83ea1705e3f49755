"""The three simulation studies, from their options to their reports."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from erclab.analysis import SimulationSettings, simulation_study
from erclab.experiments import load_study, run_study
from erclab.experiments.forecast import report as forecast_report
from erclab.experiments.overrides import compose_config, to_options
from erclab.primitives.errors import InputError
from erclab.primitives.settings import PRESETS

TINY = ("gp=paper", "gp.runs=1", "gp.population=50", "gp.generations=3")


def saved(folder, *overrides):
    result = run_study(*overrides, *TINY, f"out={folder}")
    assert load_study(folder).summary() == result.summary()
    figures = {file.stem for file in (folder / "figures").glob("*.png")}
    results = json.loads((folder / "results.json").read_text())
    return results, figures, (folder / "report.html").read_text("utf-8")


def test_a_simulation_of_a_typed_formula_saves_what_the_function_gives(tmp_path, browse):
    options = "simulation.process=2*tanh(x/10) + x^2/500", "simulation.snr=5", "seed=3"
    results, figures, page = saved(tmp_path, "study=simulation", *options)
    gp = replace(PRESETS["paper"], runs=1, population=50, generations=3)
    expected = simulation_study(SimulationSettings("2*tanh(x/10) + x^2/500", 5), gp, seed=3)
    rows = load_study(tmp_path).tables["replications"]
    assert rows["formula"].tolist() == expected.replications["formula"].tolist()
    assert set(rows) == {"replication", "formula", *results["measures"]}
    for name, measure in results["measures"].items():
        assert measure == pytest.approx({"value": rows[name].mean(), "se": rows[name].sem()})
    assert figures == {"fits", "difference", "response", "sizes"}
    assert "in 0 of 10 simulated samples" in page
    assert "Milev's figure 7" in browse(tmp_path / "report.html")["text"]


def test_one_noiseless_replication_has_no_standard_errors(check_report):
    options = "simulation.process=sign(x)", "simulation.snr=inf", "simulation.replications=1"
    result = run_study("study=simulation", *options, *TINY)
    assert result.results["measures"]["recovered"] == {"value": 1, "se": None}
    assert result.results["measures"]["overfitting"] == {"value": None, "se": None}
    assert "in 1 of 1 simulated sample of 100 rows with no noise" in result.summary()
    assert check_report(result.report()) == {"koza1992", "milev"}


def test_the_consistency_report_gives_the_rates_and_the_statistic(tmp_path):
    options = "consistency.rows=[200,50]", "consistency.replications=2", "consistency.best_of=2"
    results, figures, page = saved(tmp_path, "study=consistency", *options)
    assert f"{results['measures']['rate_smoother']['value']:.2f}" in page
    assert f"{results['measures']['statistic']['value']:.3f}" in page
    assert "From 50 to 200 simulated rows" in page
    assert figures == {"rates", "curve"}


def test_the_forecast_report_has_five_regressors(tmp_path, check_report):
    options = "forecast.rows=15", "forecast.replications=3"
    results, figures, page = saved(tmp_path, "study=forecast", *options)
    rows = pd.read_csv(tmp_path / "tables" / "divergences.csv")
    assert len(results["measures"]) == 10
    median = rows.query("regressor == 't3'")["ols"].median()
    assert results["measures"]["ols_t3"]["value"] == pytest.approx(median)
    assert f"in {(rows['gp'] < rows['ols']).sum()} of 15 simulated series" in page
    assert "without estimating it" in page
    assert figures == {"densities"}
    assert "ploberger2003" in check_report(load_study(tmp_path).report())


def test_a_density_is_not_smeared_by_wild_or_infinite_values():
    values = np.random.default_rng(0).standard_normal(5000)
    values[:2], grid = (1e30, math.inf), np.linspace(-3, 3, 50)
    assert forecast_report._density(values, grid) == pytest.approx(stats.norm.pdf(grid), abs=0.03)


def test_the_named_configs_have_the_papers_sizes():
    def options(name):
        return to_options(compose_config([f"experiment=milev_{name}"]))

    names = "noiseless", "noisy", "consistency", "forecast"
    noiseless, noisy, consistency, forecast = found = list(map(options, names))
    assert all(one.gp == replace(PRESETS["paper"], runs=1) for one in found)
    assert (noiseless.simulation.snr, noisy.simulation.snr) == (math.inf, 80)
    assert (max(consistency.consistency.rows), consistency.consistency.best_of) == (10_000, 250)
    design = forecast.forecast
    assert range(design.start, design.rows, design.refit_every) == range(10, 101)
    assert design.replications == 1000


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["study=consistency", "consistency.rows=[100]"], "two sizes or more"),
        (["study=forecast", "forecast.regressors=[t4]"], "forecast.regressors cannot be 't4'"),
        (["study=forecast", "forecast.start=500"], "forecast.start is 500"),
        (["study=simulation", "simulation.process=__import__('os')"], "no function"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_study(*overrides, f"out={tmp_path / 'out'}")
    assert not (tmp_path / "out" / "results.json").exists()
