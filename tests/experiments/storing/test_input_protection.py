"""No command removes or replaces a file that it reads, and conflicts are found before it runs."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from erclab.analysis import simulate_events
from erclab.experiments import load_study, redraw_study, run_study, run_sweep, running
from erclab.experiments.config import STUDIES, study_module
from erclab.experiments.formulas import FORMULA_FILE, formula_files
from erclab.experiments.reporting.page import Report
from erclab.experiments.storing.output_names import list_output_patterns
from erclab.primitives import InputError, parse_formula

APPLY = "study=apply", "data.formula=formula.json"
REPLACED = "would remove or replace that file"


def read_tree(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def append_last_line(path):
    path.write_text(path.read_text() + path.read_text().splitlines()[-1] + "\n")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A working directory whose study `mine` has predictions.csv, itself a valid input."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(Report, "files", lambda _: {"report.html": "", "methods.tex": "Methods"})
    formula = parse_formula("a*surprise", ["surprise"]).with_values([5])
    Path("formula.json").write_text(formula_files(formula)[FORMULA_FILE])
    simulate_events(60).to_csv("new.csv", index=False)
    run_study(*APPLY, "data.path=new.csv", "out=mine")


@pytest.fixture
def assert_refused(monkeypatch):
    """Check that a call raises before any study runs and changes no file. Returns the message."""

    def check(pattern, *overrides, run=run_study):
        before = read_tree()
        with monkeypatch.context() as patch:
            patch.setattr(running, "_compute", lambda *_: pytest.fail("The study ran."))
            with pytest.raises(InputError, match=pattern) as error:
                run(*overrides)
        assert read_tree() == before
        return str(error.value)

    return check


def test_advice_for_an_edited_input_succeeds_and_keeps_it(erclab):
    edited = Path("mine/predictions.csv")
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:-1]))
    before = read_tree("mine")
    Path("mine_2").mkdir()
    command = *APPLY, "data.path=mine/predictions.csv", "out=mine"
    message = erclab(*command, fails=True)
    assert "overwrite" not in message
    assert erclab(*command, "overwrite=true", fails=True) == message
    erclab(*command[:-1], *shlex.split(re.search(r"such as (.*)\.$", message)[1]))
    assert load_study("mine_3").results["rows"] == 59
    assert read_tree("mine") == before


@pytest.mark.parametrize(
    ("path", "out"),
    [
        ("./mine/../mine/predictions.csv", "mine/"),
        ("~/mine/predictions.csv", "mine"),
        ("mine/predictions.csv", "~/mine"),
        ("file_link.csv", "mine"),
        ("directory_link/predictions.csv", "mine"),
        ("mine/predictions.csv", "directory_link"),
        ("links", "mine"),
        ("mine", "mine"),
        ("mine/tables", "mine"),
        ("m*/pred*.csv", "mine"),
        ("**/predictions.csv", "mine"),
    ],
)
def test_every_spelling_of_an_input_is_protected(assert_refused, path, out):
    Path("file_link.csv").symlink_to("mine/predictions.csv")
    Path("directory_link").symlink_to("mine")
    Path("links").mkdir()
    Path("links/a.csv").symlink_to("../file_link.csv")
    assert_refused(REPLACED, *APPLY, f"data.path={path}", f"out={out}", "overwrite=true")


@pytest.mark.parametrize(
    ("study", "option"),
    [(study, option) for study in STUDIES for option in study_module(study, "config").FILE_OPTIONS],
)
def test_every_file_option_is_protected(assert_refused, study, option):
    name = "manifest.json" if study == "rerun" else "predictions.csv"
    overrides = f"study={study}", f"data.{option}=mine/{name}"
    assert_refused(REPLACED, *overrides, "seed=1", "out=mine", "overwrite=true")


@pytest.mark.parametrize(
    "overrides",
    [
        ("study=apply", "data.path=new.csv", "data.formula=mine"),
        ("study=apply", "data.path=new.csv", "data.formula=mine/formula"),
        ("study=apply", "data.path=new.csv", "data.formula=mine/formula/formula.json"),
        ("study=rerun", "data.path=mine"),
        ("study=summary", "data.path=mine"),
        ("study=summary", "data.path=."),
        ("cluster=dask", "cluster.scheduler_file=mine/results.json"),
    ],
)
def test_a_saved_study_that_is_read_is_protected(assert_refused, overrides):
    assert_refused(REPLACED, *overrides, "seed=1", "out=mine", "overwrite=true")


def test_an_input_of_a_rerun_study_is_protected(assert_refused):
    run_study(*APPLY, "data.path=mine/predictions.csv", "out=second")
    assert_refused(REPLACED, "study=rerun", "data.path=second", "out=mine", "overwrite=true")


def test_an_input_in_an_interrupted_study_is_protected(assert_refused):
    manifest = Path("mine/manifest.json")
    manifest.write_text(manifest.read_text().replace('"finished": true', '"finished": false'))
    assert_refused(REPLACED, *APPLY, "data.path=mine/predictions.csv", "out=mine")


def test_a_module_that_an_operator_imports_is_protected(assert_refused, monkeypatch, tmp_path):
    Path("user_operators.py").write_text(
        "import formula\n"
        "from erclab.primitives import define_operator\n"
        "soft = define_operator('soft(u) = u/(1 + abs(u))')\n"
    )
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path), str(tmp_path / "mine/formula")])
    try:
        overrides = "gp.operators=[arithmetic,user_operators.soft]", "out=mine", "overwrite=true"
        assert_refused("operator module formula.py", *overrides)
    finally:
        del sys.modules["user_operators"], sys.modules["formula"]


@pytest.mark.parametrize(("path", "out"), [("data", "data"), ("data/**/*.csv", "data/results")])
def test_outputs_are_not_added_to_the_inputs(assert_refused, path, out):
    Path("data").mkdir()
    shutil.copy("new.csv", "data")
    assert_refused("would also match", *APPLY, f"data.path={path}", f"out={out}")


def test_unrelated_files_in_out_survive_an_overwrite():
    user_files = {
        "mine/.lock": "text",
        "mine/notes.csv": Path("new.csv").read_text(),
        "mine/tables/summary.tex": "text",
        "mine/figures/plot.pdf": "text",
        "mine/experiment/second.yaml": "# @package _global_\nseed: 2\n",
    }
    for name, text in user_files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    overrides = "data.path=mine/notes.csv", "experiment=second", "out=mine", "overwrite=true"
    run_study(*APPLY, *overrides, config_dir="mine")
    assert '"seed": 2' in Path("mine/manifest.json").read_text()
    assert {name: Path(name).read_text() for name in user_files} == user_files


@pytest.mark.parametrize(
    "name",
    [
        *("references.bib", "methods.tex", "dropped.csv", "tables/estimates.tex"),
        *("figures/curve.pdf", "formula/formula.do", "tables", ".unfinished", "report.html/index"),
    ],
)
def test_a_user_file_in_out_is_refused_before_the_study_runs(assert_refused, name):
    Path("paper", name).parent.mkdir(parents=True)
    Path("paper", name).write_text("text")
    assert_refused("not erclab's to replace", "data.path=new.csv", "out=paper", "overwrite=true")


def test_a_dangling_link_in_out_is_a_conflict(assert_refused):
    Path("references.bib").symlink_to("unmounted/references.bib")
    assert_refused("references.bib is not erclab's", "data.path=new.csv", "out=.")


def test_returns_reserves_events_csv_only_when_it_builds_events():
    assert "events.csv" in list_output_patterns("returns", ["earnings", "prices"])
    assert "events.csv" not in list_output_patterns("returns", ["path"])


def test_overwrite_advice_names_the_edited_files(assert_refused):
    append_last_line(Path("mine/predictions.csv"))
    pattern = r"also discards the edits to mine.predictions\.csv"
    assert_refused(pattern, *APPLY, "data.path=new.csv", "seed=1", "out=mine")


def test_a_cell_does_not_replace_the_input_of_another():
    (cell,) = run_sweep(*APPLY, "data.path=new.csv", "out=sweep")
    edited = cell / "predictions.csv"
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:-1]))
    before = read_tree(cell)
    with pytest.raises(InputError, match=f"1 of 2.*{REPLACED}.*out=sweep_2"):
        run_sweep(*APPLY, f"data.path=new.csv,'{edited}'", "out=sweep", "overwrite=true")
    assert read_tree(cell) == before
    run_sweep(*APPLY, "data.path=new.csv", "out=sweep", "overwrite=true")
    assert len(pd.read_csv(edited)) == 60


def test_a_summary_is_updated_inside_its_sweep():
    for seeds in "0", "0,1":
        run_sweep(*APPLY, "data.path=new.csv", f"seed={seeds}", "out=sweep")
        summary = run_study("study=summary", "data.path=sweep", "out=sweep", "overwrite=true")
    assert len(summary.tables["cells"]) == 2


def test_a_sweep_keeps_the_user_s_multirun_yaml(assert_refused):
    Path("multirun.yaml").write_text("seed: 3\n")
    assert_refused("not erclab's to replace", *APPLY, "data.path=new.csv", "out=.", run=run_sweep)


def test_a_sweep_keeps_a_multirun_yaml_that_it_reads(assert_refused):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/multirun.yaml").write_text(
        "# @package _global_\n"
        "hydra: {callbacks: {sweep: {_target_: erclab.experiments.sweeping.callback.Sweep}}}\n"
    )
    overrides = "--config-dir=conf", "experiment=multirun", "out=conf/experiment"
    assert_refused("as a config", *overrides, run=run_sweep)


def test_redrawing_leaves_edited_data_untouched_and_detectable(assert_refused):
    append_last_line(edited := Path("mine/predictions.csv"))
    edited.write_bytes(content := edited.read_bytes().replace(b"\n", b"\r\n"))
    inode = edited.stat().st_ino
    Path("alias").symlink_to("mine")
    for out in None, "alias", "copy":
        redraw_study("mine", out)
    assert (edited.read_bytes(), edited.stat().st_ino) == (content, inode)
    assert Path("copy/predictions.csv").read_bytes() == content
    for out in "mine", "copy":
        assert_refused("has been edited", *APPLY, "data.path=new.csv", f"out={out}")


def test_redrawing_replaces_an_edited_report_file_only_on_request(assert_refused):
    Path("mine/methods.tex").write_text("Edited")
    assert_refused(r"edits to mine.methods\.tex", "mine", run=redraw_study)
    redraw_study("mine", overwrite=True)
    assert Path("mine/methods.tex").read_text() == "Methods"


def test_redrawing_replaces_another_study_only_on_request(assert_refused):
    run_study(*APPLY, "data.path=new.csv", "seed=1", "out=other")
    assert_refused("other settings", "mine", "other", run=redraw_study)
    redraw_study("mine", "other", overwrite=True)
    assert '"seed": 0' in Path("other/manifest.json").read_text()
