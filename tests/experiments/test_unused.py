"""An option that is named as having no effect must leave every table as it was."""

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import simulate_events, simulate_panel
from erclab.experiments import run_study, run_sweep
from erclab.experiments.reporting.page import Report

SEARCH = "gp.runs=1", "gp.generations=2", "gp.population=30"
SIMULATION = "study=simulation", "simulation.replications=2", *SEARCH
RETURNS = *SEARCH, "tests.stability=0", "tests.nulls=[line]"
DAYS = pd.bdate_range("2020-01-01", periods=900)
CLOSES = 50 * np.random.default_rng(0).lognormal(0, 0.01, (2, len(DAYS))).cumprod(axis=1)
ANNOUNCED = {"firm": "A", "date": DAYS[300:870:63], "actual": 1.1 + np.arange(10) / 50}
DOWNLOADS = {
    "earnings": pd.DataFrame(ANNOUNCED | {"estimate": 1.0, "timing": "amc"}),
    "prices": pd.DataFrame({"firm": "A", "date": DAYS, "close": CLOSES[0]}),
    "market": pd.DataFrame({"date": DAYS, "close": CLOSES[1]}),
}
EVENTS = "study=events", "data.as_traded=true", "events.share_basis=reported"


def named(result):
    return {name for names in result.results.get("unused_options", {}).values() for name in names}


@pytest.mark.parametrize(
    ("base", "data", "idle"),
    [
        (SIMULATION, None, "gp.x_scale=7 gp.y_scale=3 gp.min_gain=0.5"),
        (
            (*SIMULATION, "gp=paper"),
            None,
            "gp.max_size=3 gp.max_parameters=1 gp.search_rows=16 gp.margin=9",
        ),
        (
            (*EVENTS, "events.timing=after_close"),
            DOWNLOADS,
            "seed=1 events.estimation_gap=5 events.close=09:00 events.forecast_days=1 "
            "events.consensus=mean data.annual=true",
        ),
        (
            (*RETURNS, "tests.draws=19"),
            simulate_events(100)[["surprise", "car"]],
            "returns.period=year returns.holdout=0.5 returns.lags=2 events.scale=none",
        ),
        (
            (*RETURNS, "tests.method=split", "tests.windows=0"),
            simulate_events(1000),
            "tests.draws=99 tests.window_scheme=rolling",
        ),
        (
            ("study=levels", "levels.trees=50", "levels.compare=[]"),
            simulate_panel(firms=150, years=1),
            "data.yield_unit=percent data.columns.rate=r data.columns.cogs=c",
        ),
    ],
)
def test_what_is_named_changes_nothing(base, data, idle):
    plain, result = run_study(*base, data=data), run_study(*base, *idle.split(), data=data)
    assert named(plain) == set()
    assert named(result) == {text.partition("=")[0] for text in idle.split()}
    for said in result.summary(), " ".join(result.report().cautions):
        assert all(said.count(f"since {why}.") == 1 for why in result.results["unused_options"])
    for name, table in plain.tables.items():
        pd.testing.assert_frame_equal(result.tables[name], table, check_exact=True)


@pytest.mark.parametrize("option", ["tests.windows=1000"])
def test_an_option_that_took_a_part_away_is_not_named(option):
    result = run_study(*RETURNS, "tests.draws=19", option, data=simulate_events(1000))
    assert "windows" not in result.tables
    assert named(result) == set()


def test_factors_are_named_unless_the_model_uses_them():
    draws = np.random.default_rng(1).normal(0, 0.005, (len(DAYS), 4))
    factors = pd.DataFrame(100 * draws, columns=["Mkt-RF", "SMB", "HML", "RF"]).assign(date=DAYS)
    data = DOWNLOADS | {"factors": factors}
    assert named(run_study(*EVENTS, data=data)) == {"data.factors"}
    acting = "events.model=fama_french", "events.estimation_gap=5"
    assert named(run_study(*EVENTS, *acting, data=data)) == set()


def test_a_summary_names_a_swept_option_that_could_not_act(tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "files", lambda _: {})
    run_sweep(*SIMULATION, "gp.x_scale=1,100", f"out={tmp_path}")
    summary = run_study("study=summary", f"data.path={tmp_path}").summary()
    assert "In some cells gp.x_scale had no effect" in summary
