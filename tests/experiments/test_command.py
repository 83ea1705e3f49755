"""The command, through its real entry point and the real configs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

from erclab.analysis import simulate_events
from erclab.experiments import load_study
from erclab.experiments.overrides import compose_config, prepare, to_options
from erclab.primitives import preset

QUICK = ("gp.runs=1", "gp.generations=3", "tests.draws=19", "tests.stability=0")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    simulate_events(200).to_csv("events.csv", index=False)


def test_with_no_arguments_it_studies_the_simulated_sample(erclab):
    printed = erclab()
    (out,) = Path("results").iterdir()
    assert "simulated events" in printed
    assert "winsorised at 1%" in printed
    assert {"tables/models.tex", "tables/models.csv", "figures/curve.pdf", "figures/curve.png"} < {
        file.relative_to(out).as_posix() for file in out.rglob("*")
    }
    assert {"config", "seed", "versions", "inputs", "seconds"} < json.loads(
        (out / "manifest.json").read_text()
    ).keys()
    page = (out / "report.html").read_text()
    assert page.index("<math") < page.index("<img") < page.index("<table")
    assert page.count("src=") == page.count('src="data:') == 3
    curves = load_study(out).tables["curves"]
    assert_allclose(curves["formula"], curves["truth"], atol=0.008)  # a tenth of the curve's range


def test_the_saved_formula_gives_the_reported_held_out_r2(erclab):
    events = simulate_events(2000, seed=3)
    events.to_csv("events (1).csv", index=False)
    erclab("study=returns", "data.path=events (1).csv", "out=2024_01")
    results = json.loads(Path("2024_01/results.json").read_text())
    is_late = events["date"] >= results["sample"]["first_held_out"]
    early, late = events[~is_late], events[is_late]
    assert (results["rows"], is_late.mean()) == (2000, pytest.approx(0.3, abs=0.005))
    assert_allclose(results["surprise_range"], early["surprise"].quantile([0.01, 0.99]))
    function = sympy.lambdify("surprise", sympy.sympify(results["formula"]))
    predicted = function(late["surprise"].clip(*results["surprise_range"]))
    r2 = (
        1
        - ((late["car"] - predicted) ** 2).sum() / ((late["car"] - early["car"].mean()) ** 2).sum()
    )
    assert results["held_out_r2"]["formula"] == pytest.approx(r2, rel=1e-9)
    exported = {}
    exec(Path("2024_01/formula/formula.py").read_text(), exported)
    assert_allclose(exported["predict"](late["surprise"]), predicted)


def test_the_paper_preset_and_a_user_s_operators_from_config(erclab):
    Path("mine.py").write_text(
        "from erclab.primitives import define_operator\n"
        "soft = define_operator('soft(u) = u/(1 + abs(u))')\n"
    )
    options = "gp.operators=[paper,mine.soft]", "gp.mate=gp.cxOnePointLeafBiased(termpb=0.1)"
    erclab("data.path=events.csv", "gp=paper", "gp.population=100", *QUICK, *options, "out=out")
    settings = load_study("out").results["search"]["settings"]
    assert (settings["crossover"], settings["x_scale"]) == (0.85, 100)
    assert "GP value" in Path("out/report.html").read_text()


def test_nothing_is_overwritten_unasked(erclab):
    arguments = "data.path=events.csv", *QUICK, "out=out"
    erclab(*arguments)
    erclab(*arguments)  # the same study again is only loaded
    before = Path("out/manifest.json").read_bytes()
    assert "overwrite=true" in erclab(*arguments, "seed=1", fails=True)
    assert Path("out/manifest.json").read_bytes() == before
    erclab(*arguments, "seed=1", "overwrite=true")
    assert json.loads(Path("out/manifest.json").read_text())["seed"] == 1
    Path("dropped.csv").write_text("mine")
    assert "not erclab's to replace" in erclab(*arguments, "out=.", "overwrite=true", fails=True)
    assert Path("dropped.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("gp.populaton=5", "Did you mean 'gp.population'?"),
        ("winsorise=0", "'compare.winsorise' or 'levels.winsorise' or 'returns.winsorise'?"),
        ("data.columns.cars=x", "Did you mean 'data.columns.car'?"),
        ("study=retruns", "Did you mean 'returns'?"),
        ("gp.population=many", "gp.population: Value 'many'"),
        ("gp.operators=[add,mul,atna]", "Did you mean 'atan'?"),
        ("returns.holdout=30", "between 0 and 0.9"),
        ("seed=1,2", "add -m"),
        ("events.csv", "name=value"),
        ("data.path=event.csv", "Did you mean 'events.csv'?"),
        ("out=events.csv", "is a file"),
    ],
)
def test_a_bad_option_gets_one_message_and_writes_nothing(erclab, capsys, argument, message):
    assert message in erclab(argument, fails=True)
    assert capsys.readouterr().err == ""
    assert [file.name for file in Path().iterdir()] == ["events.csv"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda f: f.rename(columns={"car": "car3"}),
            "no column 'car'. Did you mean 'car3'? Name it",
        ),
        (lambda f: f.astype({"car": object}).replace({f["car"][5]: "oops"}), "'oops' on line 7"),
        (lambda f: f.assign(surprise=0.5), "column 'surprise' is constant"),
        (lambda f: f.assign(surprise=f.index == 0).astype({"surprise": int}), "after winsorising"),
        (lambda f: f.head(7), "7 usable row(s)"),
        (lambda f: f.assign(car=np.nan), "200 with no car"),
        (lambda f: pd.DataFrame(), "Cannot read events.csv"),
    ],
)
def test_bad_data_gets_one_message(erclab, spoil, message):
    spoil(pd.read_csv("events.csv")).to_csv("events.csv", index=False)
    assert message in erclab("data.path=events.csv", fails=True)


@pytest.mark.parametrize(
    "text",
    [
        "events (1).csv",
        "données.csv",
        "~/a.csv",
        "2024_01",
        "a,b=c's.csv",
        "C:\\my data\\",
        "[x].csv",
    ],
)
def test_paths_arrive_as_typed(text):
    assert compose_config([f"data.path={text}"]).data.path == text


def test_in_a_sweep_only_commas_outside_brackets_sweep():
    swept = prepare("gp.operators=wide,[add,mul,f(u, v) = u*v]", is_sweep=True)
    assert swept == "gp.operators='wide',['add','mul','f(u, v) = u*v']"


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_config_groups_are_the_presets(name):
    assert to_options(compose_config([f"gp={name}"])).gp == preset(name)


def test_help_lists_the_options_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "erclab.experiments", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "winsorise: 0.01" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("numba", "pandas", "sympy", "sklearn"))
