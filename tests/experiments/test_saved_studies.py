"""What can be done with a saved study: redraw it, apply its formula, and run it again."""

import json
import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

from erclab.analysis import fit_formula, simulate_events
from erclab.experiments import (
    StudyResult,
    apply_formula,
    load_formula,
    load_study,
    redraw_study,
    rerun_study,
    run_study,
)
from erclab.experiments.command import main
from erclab.experiments.formulas import FORMULA_FILE, formula_files
from erclab.experiments.rerun.differences import differences
from erclab.primitives import InputError, Operator, define_operator
from erclab.primitives.parsing import parse_formula

QUICK = ("gp.runs=1", "gp.generations=3", "tests.draws=19", "tests.stability=0", "tests.windows=0")
VERSION_1 = Path(__file__).parent / "stored" / "version_1"
NEW = simulate_events(1200, seed=9)
ARCTAN = replace(
    parse_formula("a + b*atan(c*surprise)", ["surprise"]).with_values([-0.007, 0.025, 900]),
    limits={"surprise": (-0.02, 0.03)},
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with events.csv and its study, which was run from inside it."""
    folder = tmp_path_factory.mktemp("project")
    events = simulate_events(400, seed=4)
    events.assign(car=events["car"] + 0.05 * np.tanh(500 * events["surprise"])).to_csv(
        folder / "events.csv", index=False
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_study("data.path=events.csv", "seed=3", *QUICK, "out=results/mine")
    return folder


@pytest.fixture
def study(project, tmp_path):
    """The study in a copy of that folder, to spoil."""
    return shutil.copytree(project, tmp_path / "copy") / "results" / "mine"


def saved_file(formula, folder, target="car"):
    (folder / "formula.json").write_text(formula_files(formula, target)[FORMULA_FILE])
    return folder / "formula.json"


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_redrawing_needs_no_input_and_gives_the_same_bytes(study):
    before = contents(study)
    (study.parents[1] / "events.csv").unlink()
    shutil.rmtree(study / "figures")
    (study / "report.html").unlink()
    redraw_study(study)
    after, manifest = contents(study), Path("manifest.json")
    assert json.loads(after.pop(manifest)) == json.loads(before.pop(manifest))
    assert after == before


def test_a_version_1_study_is_redrawn_and_applied(tmp_path):
    before = contents(VERSION_1)
    result = redraw_study(VERSION_1, tmp_path)
    assert contents(VERSION_1) == before
    assert (tmp_path / "tables" / "estimates.tex").is_file()
    assert "no departure from a straight line" in result.report().findings[1]
    assert_allclose(apply_formula(VERSION_1, NEW)["predicted"], result.results["parameters"]["a"])


def test_the_applied_formula_is_the_reported_one_within_its_limits(study):
    results = json.loads((study / "results.json").read_text())
    x = sympy.Symbol("surprise", real=True)
    function = sympy.lambdify(x, sympy.sympify(results["formula"], {"surprise": x}))
    clipped = NEW["surprise"].clip(*results["surprise_range"])
    rows = apply_formula(study, NEW)
    assert rows["predicted"].nunique() > 1
    assert_allclose(rows["predicted"], function(clipped), atol=1e-14)
    assert rows["clipped"].tolist() == (clipped != NEW["surprise"]).tolist()
    (study / FORMULA_FILE).unlink()  # as in an older study
    assert_allclose(apply_formula(study, NEW)["predicted"], rows["predicted"], atol=1e-14)


def test_rows_keep_their_index_and_those_without_an_input_get_no_value():
    data = pd.DataFrame({"UE": [0.001, np.nan, 5, np.inf]}, ["w", "x", "y", "y"])
    rows = apply_formula(ARCTAN, data, {"surprise": "UE"})
    assert rows.index.equals(data.index)
    expected = -0.007 + 0.025 * np.arctan([0.9, np.nan, 27, np.nan])
    assert_allclose(rows["predicted"], expected)
    assert_allclose(rows["erc"], [22.5 / 1.81, np.nan, 0, np.nan])
    assert rows["clipped"].tolist() == [False, False, True, False]


def test_study_apply_scores_the_formula_and_keeps_firms_as_text(tmp_path):
    new = NEW.replace({"firm": {"F0000": "=1+1"}})
    new.loc[5, "surprise"] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    options = "study=apply", f"data.formula={saved_file(ARCTAN, tmp_path)}"
    result = run_study(*options, f"data.path={tmp_path}/new.csv", f"out={tmp_path}/out")
    known = new.dropna()
    errors = known["car"] + 0.007 - 0.025 * np.arctan(900 * known["surprise"].clip(-0.02, 0.03))
    r2 = 1 - (errors**2).mean() / known["car"].var(ddof=0)
    assert result.results["score"]["r2"] == pytest.approx(r2)
    assert "outcomes better than their own mean" in result.summary()
    assert "no value for 1 row with a missing input" in result.summary()
    assert "same units" not in result.summary()
    assert (tmp_path / "out" / "predictions.csv").read_text().splitlines()[1].startswith("2,'=1+1,")
    for scale in (100, 0.01):
        other = run_study(*options, "apply.allow_out_of_range=true", data=NEW[["surprise"]] * scale)
        assert "same units" in other.summary()
        assert "not scored" in other.summary()


def test_a_formula_of_several_inputs_is_applied(tmp_path):
    formula = parse_formula("a*earnings + bvps", ["earnings", "bvps"]).with_values([10])
    panel = pd.DataFrame({"earnings": np.arange(40.0), "bvps": 3.0, "year": 2020})
    path = saved_file(formula, tmp_path, "price")
    panel["price"] = 10 * panel["earnings"] + 4
    result = run_study("study=apply", f"data.formula={path}", f"out={tmp_path}/out", data=panel)
    assert_allclose(result.files["predictions.csv"]["residual"], 1)


def test_a_user_s_operators_are_restored_and_never_imported(tmp_path):
    erf = Operator("erf", 1, math.erf, lambda u, y: 1.0, lambda low, high: (-1.0, 1.0), sympy.erf)
    soft = define_operator("soft(u) = u/(1 + abs(u))")
    formula = parse_formula("a*soft(x) + pdiv(2.5, erf(x))", ["x"], [soft, erf]).with_values([3])
    path = saved_file(formula, tmp_path)
    assert load_formula(path, [erf]) == formula
    with pytest.raises(InputError, match=r"apply.operators=\[mine.erf\]"):
        load_formula(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "later erclab"),
        ({"nodes": [{"operator": "add"}, 1.0]}, "no saved formula"),
        ({"nodes": [1.0, {"operator": "add"}, 1.0]}, "no saved formula"),
        ({"nodes": [{"input": "other"}]}, "no saved formula"),
        ({"limits": {"surprise": [1, 0]}}, "no saved formula"),
        ({"limits": {"other": [0, 1]}}, "no saved formula"),
        ({"searched_rows": "AAAA"}, "no saved formula"),
    ],
)
def test_a_damaged_formula_is_refused(tmp_path, change, message):
    path = saved_file(ARCTAN, tmp_path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_formula(path)


def test_a_study_is_not_replaced_by_one_that_reads_it(study):
    before = contents(study)
    with pytest.raises(InputError, match="Choose another out"):
        run_study("study=rerun", f"data.path={study}", f"out={study}", "overwrite=true")
    with pytest.raises(InputError, match="Choose another out"):
        run_study(
            "study=apply", f"data.formula={study}", f"out={study}", "overwrite=true", data=NEW
        )
    assert contents(study) == before


def test_a_moved_project_is_rerun_from_elsewhere_and_agrees(study, monkeypatch, capsys):
    out = study.parent / "check"
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "argv", ["erclab", "study=rerun", f"data.path={study}", f"out={out}"])
    main()
    assert "came out exactly the same" in capsys.readouterr().out

    table = pd.read_csv(study / "tables" / "models.csv")
    table.loc[1, "r2"] *= 1.001
    table.to_csv(study / "tables" / "models.csv", index=False)
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code
    assert "do not agree: 1 of the" in (printed := capsys.readouterr().out)
    assert "In tables/models.csv, r2 was" in printed


def test_a_rerun_says_when_an_input_is_lost_or_changed(study, tmp_path):
    events = pd.read_csv(study.parents[1] / "events.csv")
    (study.parents[1] / "events.csv").unlink()
    with pytest.raises(InputError, match=r"rerun\.inputs=FOLDER"):
        rerun_study(study)
    with pytest.raises(InputError, match="is not a folder"):
        rerun_study(study, inputs=tmp_path / "data")
    (tmp_path / "data").mkdir()
    events[1:].to_csv(tmp_path / "data" / "events.csv", index=False)
    result = rerun_study(study, inputs=tmp_path / "data")
    assert result.failed
    assert "rows was 400 and is now 399" in result.summary()
    assert "data.path is not as it was" in result.summary()


def test_a_study_of_a_dataframe_is_rerun_from_python(tmp_path):
    formula = f"data.formula={saved_file(ARCTAN, tmp_path)}"
    run_study("study=apply", formula, f"out={tmp_path}/out", data=NEW)
    assert rerun_study(tmp_path / "out", NEW).results["identical"]
    with pytest.raises(InputError, match="was a DataFrame"):
        rerun_study(tmp_path / "out")


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    options = "study=simulation", "simulation.replications=1", "gp.population=20", *QUICK[:2]
    deap = "gp.mutate=gp.mutUniform(expr=gp.genGrow(min_=1, max_=2))", "gp.select=tools.selBest"
    typed = "gp.operators=[arithmetic,half(u) = 0.5*u]"
    return run_study(*options, *deap, typed, f"out={tmp_path_factory.mktemp('simulated')}").folder


def edited(study, folder, /, **groups):
    """A copy of a study, with other settings in its manifest."""
    file = shutil.copytree(study, folder / "edited") / "manifest.json"
    manifest = json.loads(file.read_text())
    for name, value in groups.items():
        config = manifest["config"]
        config[name] = config.get(name, {}) | value if isinstance(value, dict) else value
    file.write_text(json.dumps(manifest))
    return file.parent


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """A module that can be imported, and has not been."""
    (tmp_path / "theirs.py").write_text("from deap.tools import selBest as pick\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "theirs"
    sys.modules.pop("theirs", None)


@pytest.mark.parametrize(
    "settings",
    [
        {"gp": {"operators": ["add", ["theirs.pick"]]}},
        {"gp": {"operators": "tools.selBest"}},
        {"gp": {"select": " (theirs) . pick"}},
        {"gp": {"mate": "gp.cxOnePointLeafBiased(termpb=theirs.pick)"}},
        {"gp": {"mutate": "gp.mutUniform(expr=gp.compile)"}},
        {"gp": {"mutate": "gp.mutUniform.__class__"}},
        {"gp": {"select": "builtins.print"}},
        {"study": "apply", "apply": {"operators": ["theirs.pick"]}},
    ],
)
def test_a_rerun_imports_nothing_that_only_the_manifest_names(
    simulated, tmp_path, theirs, settings
):
    with pytest.raises(InputError, match=r"rerun\.operators="):
        rerun_study(edited(simulated, tmp_path, **settings), operators=["theirs.other"])
    assert theirs not in sys.modules


def test_deap_s_and_typed_operators_are_rerun_and_others_once_named(simulated, tmp_path, theirs):
    assert rerun_study(simulated).results["identical"]
    folder = edited(simulated, tmp_path, gp={"select": "theirs.pick"})
    load_study(folder).report()
    run_study("study=summary", f"data.path={folder}")
    assert theirs not in sys.modules
    again = run_study("study=rerun", f"data.path={folder}", "rerun.operators=[theirs.pick]")
    assert again.results["identical"]


def test_a_manifest_s_interpolations_stay_text(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("PROCESS", "line")
    folder = edited(simulated, tmp_path, simulation={"process": (text := "${oc.env:PROCESS}")})
    with pytest.raises(InputError, match=r"oc\.env:PROCESS"):
        rerun_study(folder)
    shutil.copytree(simulated, tmp_path / "other")
    cells = run_study("study=summary", f"data.path={tmp_path}").tables["cells"]
    assert set(cells["simulation.process"]) == {text, "quadratic"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"study": "work.units"}, "later erclab"), ({"gp": {"population": "many"}}, "damaged")],
)
def test_a_damaged_manifest_gets_one_message(simulated, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        rerun_study(edited(simulated, tmp_path, **settings))


def test_an_infinite_option_survives_the_manifest(tmp_path):
    options = "study=simulation", "simulation.snr=inf", "simulation.replications=1", *QUICK[:2]
    run_study(*options, f"out={tmp_path}")
    assert rerun_study(tmp_path).results["identical"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (1.0, 1 + 1e-9, "close"),
        (1.0, 1.0001, "differs"),
        (5_000_000, 5_000_001, "differs"),
        (2e-9, 3e-9, "differs"),
        (0.0, 1e-17, "close"),
        (None, 0.0, "differs"),
        ("0.5*atan(x)", "0.5000000001*atan(x)", "close"),
        ("0.5*atan(x)", "0.5*tanh(x)", "differs"),
        ([1, 2], [1, 2, 3], "differs"),
        ([1.5, None], [1.5, None], "same"),
        (1, [], "missing"),
        ([], 1, "new"),
    ],
)
def test_what_counts_as_agreeing(old, new, status):
    results = (StudyResult("returns", {"value": value}, {}) for value in (old, new))
    assert differences(*results, 1e-6)["status"].item() == status


def test_a_loaded_formula_knows_the_rows_that_chose_it(study):
    formula, events = load_formula(study), pd.read_csv(study.parents[1] / "events.csv")
    assert fit_formula(formula, events, y="car").ignores_search
    assert not fit_formula(formula, NEW, y="car").ignores_search


@pytest.mark.parametrize("spoil", [lambda text: text.replace('"a": ', '"a": 1e9, "z": '), len])
def test_an_edited_formula_does_not_agree(study, spoil):
    saved = load_study(study)
    spoilt = replace(saved, files={FORMULA_FILE: str(spoil(saved.files[FORMULA_FILE]))})
    table = differences(spoilt, saved, 1e-6)
    assert set(table["part"][table["differing"] > 0]) == {FORMULA_FILE}
