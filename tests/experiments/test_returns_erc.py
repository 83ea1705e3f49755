"""The ERC and the response curve in `study=returns`, and findings that agree with each other."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from erclab.analysis import estimate_erc, estimate_response_curve, simulate_events
from erclab.experiments import run_study
from erclab.primitives import InputError

EVENTS = simulate_events(1600, seed=4)
QUICK = "tests.draws=19", "tests.stability=0", "tests.nulls=[]", "gp.runs=1", "gp.generations=5"
run_quick_study = partial(run_study, *QUICK, "tests.windows=0")


@pytest.fixture(scope="module")
def panel_study():
    rng = np.random.default_rng(0)
    events = EVENTS.assign(size=rng.normal(size=1600), w=rng.uniform(1, 2, 1600))
    events["half"] = np.where(events.index % 2, "odd", "even")
    events.loc[:2, "firm"] = ["single 1", "single 2", "single 3"]
    options = "returns.controls=[size]", "returns.absorb=[firm]", "data.columns.weight=w"
    options += "returns.erc_range=[-0.005,0.005]", "data.columns.group=half"
    return events, run_quick_study(*options, data=events)


def test_headline_uses_every_row_with_the_study_s_options(panel_study):
    events, result = panel_study
    options = {"firm": events["firm"], "period": events["date"].dt.to_period("Q")}
    options |= {"controls": events[["size"]], "absorb": ["firm"], "weights": events["w"]}
    expected = estimate_erc(events["surprise"], events["car"], (-0.005, 0.005), **options)
    results = result.results
    assert results["erc_range"] == [-0.005, 0.005]
    assert_allclose(
        [results[key] for key in ("erc", "erc_low", "erc_high")],
        [expected.estimate, expected.low, expected.high],
    )
    band = result.tables["curve_band"]
    curve = estimate_response_curve(events["surprise"], events["car"], **options)
    assert_allclose(band, curve.evaluate(band["surprise"])[band.columns], atol=1e-9)


def test_summary_report_and_journal_table_lead_with_the_erc(panel_study):
    result = panel_study[1]
    results, report = result.results, result.report()
    headline = f"The ERC is {results['erc']:#.3g} (95% interval {results['erc_low']:#.3g} to"
    assert result.summary().startswith(headline)
    assert report.findings[0].startswith(headline)
    assert "from -0.00500 to 0.00500" in report.findings[0]
    estimate_row, error_row = report.tables["estimates"].blocks()[0][:2]
    assert estimate_row[0].text == "ERC, x from -0.00500 to 0.00500"
    assert (estimate_row[1].value, error_row[1].value) == (results["erc"], results["erc_std_error"])
    ranges = result.tables["erc_ranges"]
    assert ranges["news"].tolist() == ["all"] * 5 + ["good", "bad"]
    assert ranges["estimate"][1:5].is_monotonic_decreasing
    assert [row[0].text for row in report.tables["group_ercs"].blocks()[0]] == ["even", "odd"]


def test_singletons_are_counted_and_are_no_observations(panel_study):
    result = panel_study[1]
    counts = result.tables["sample"].set_index("item")["rows"]
    assert counts["Fitting rows dropped as singletons"] == 3
    line = result.report().tables["estimates"].models["Line"]
    assert line.statistics["Observations"] == counts["Fitting rows"] - 3


def test_slope_of_a_step_is_never_printed():
    events = EVENTS[:300].assign(car=lambda f: 0.1 * np.sign(f["surprise"]) + f["car"] / 20)
    result = run_quick_study(data=events)
    assert result.results["form"] == "a + b*sign(surprise)"
    assert result.results["erc_low"] > 0
    assert result.results["response_curve"]["formula_inside_band"]
    assert result.tables["erc"]["formula"].isna().all()
    assert result.tables["winsorising"]["formula_erc"].isna().all()
    formula_terms = result.report().tables["estimates"].models["Found formula"].table.index
    assert formula_terms.tolist() == ["a", "b"]
    slopes = result.report().tables["erc"]
    column = list(slopes.headings).index("formula")
    assert {row[column].text for row in slopes.blocks()[0]} == {""}


def test_formula_outside_the_band_is_reported():
    events = EVENTS[:600].assign(
        car=lambda f: 0.03 * np.arctan(900 * f["surprise"]) + f["car"] / 20
    )
    result = run_quick_study("gp.max_size=5", "gp.operators=[add,mul]", data=events)
    assert result.results["response_curve"]["formula_inside_band"] is False
    assert "lies outside the response curve's 95% uniform band" in result.summary()


def test_formula_is_not_a_form_that_the_tests_reject():
    results = run_study(
        "tests.draws=19", "tests.stability=0", "tests.windows=0", data=simulate_events(150, 8)
    ).results
    assert results["erc_low"] > 0
    assert results["search"]["choice"] == "not_rejected"  # the search alone returns a constant
    assert "surprise" in results["form"]
    assert results["form"] != "a + b*surprise" or results["nonlinearity_p"] > 0.05


def test_line_that_the_test_rejects_is_called_so(panel_study):
    result = panel_study[1]
    changes = {"form": "a + b*surprise", "nonlinearity_p": 0.01}
    summary = replace(result, results=result.results | changes).summary()
    assert "The formula is a line, although the tests reject that" in summary


def test_linear_firms_are_not_reported_as_an_s_curve():
    rng = np.random.default_rng(0)
    spread, z = rng.lognormal(-6, 1, 40)[EVENTS.index // 40], rng.normal(size=1600)
    result = run_quick_study(
        data=EVENTS.assign(surprise=spread * z, car=0.03 * z + EVENTS["car"] / 4)
    )
    assert result.results["nonlinearity_p"] <= 0.05 < result.results["within_firm_p"]
    assert "no bend within firms" in result.summary()
    assert "Returns do not follow a straight line" not in result.summary()


@pytest.mark.parametrize("is_dated", [True, False])
def test_reality_check_runs_on_75_quarters_of_one_firm(is_dated):
    events = EVENTS[["surprise", "car"]][:75]
    events = events.assign(car=0.03 * np.arctan(900 * events["surprise"]) + events["car"] / 10)
    if is_dated:
        events["date"] = pd.date_range("1985-01-20", periods=75, freq="91D")
    tables = run_study(*QUICK, "tests.windows=2", data=events).tables
    assert len(tables["candidates"]) == 8
    assert tables["snooping"].set_index("test")["pvalue"]["SPA"] < 0.05
    assert ("windows" in tables) == is_dated


def test_ranks_give_a_return_per_rank_over_all_of_them():
    deciles = pd.qcut(EVENTS["surprise"].rank(method="first"), 10, labels=False) + 1
    result = run_quick_study(data=EVENTS.assign(surprise=deciles))
    assert result.results["erc"] == pytest.approx(np.polyfit(deciles, EVENTS["car"], 1)[0])
    assert " per decile (95% interval" in result.summary()


@pytest.mark.parametrize("limits", ["[0.01,-0.01]", "[0.01]", "[5,6]"])
def test_unusable_range_is_refused_by_the_option_s_name(limits):
    with pytest.raises(InputError, match=r"returns\.erc_range"):
        run_quick_study(f"returns.erc_range={limits}", data=EVENTS)
