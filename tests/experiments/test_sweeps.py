"""Sweeps through Hydra's own sweeper and launchers, and their summaries."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from omegaconf import OmegaConf
from scipy import stats

from erclab.experiments import load_study, run_study, run_sweep
from erclab.experiments.reporting.page import Report
from erclab.experiments.summary.cells import Cell
from erclab.experiments.summary.comparison import compare, mean_of_means, mean_of_share_gaps
from erclab.experiments.sweeping.callback import _share_cores
from erclab.experiments.sweeping.cells import cells_of
from erclab.experiments.work import parcels
from erclab.primitives.errors import InputError

TINY = ("gp.runs=1", "gp.generations=2", "simulation.replications=4", "simulation.rows=30")
SWEEP = (
    "study=simulation",
    *TINY,
    "gp=default,paper",
    "gp.population=20,40",
    "simulation.snr=5,inf",
)
FILES = Report.files
STORED = Path(__file__).parent / "stored" / "version_1"


@pytest.fixture(scope="module", autouse=True)
def no_reports():
    """Reports are tested elsewhere, and would take most of the time here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Report, "files", lambda _: {})
        yield


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cells(no_reports, tmp_path_factory):
    return run_sweep(*SWEEP, f"out={tmp_path_factory.mktemp('sweep')}")


def replications(cell, measure):
    return load_study(cell).tables["replications"][measure]


def test_a_cell_is_the_study_that_its_options_give_alone(cells):
    assert cells[1].name.startswith("gp=default,gp.population=20,simulation.snr=inf-")
    run_study("study=simulation", *TINY, "gp.population=20", "simulation.snr=inf", "out=alone")
    assert Path("alone/results.json").read_bytes() == (cells[1] / "results.json").read_bytes()


def test_a_finished_cell_is_found_again_however_it_is_typed(cells, monkeypatch):
    monkeypatch.setattr(parcels, "finish", None)
    options = "simulation.snr=5.0,inf", "gp.population=20", *TINY, "study=simulation", "jobs=2"
    assert run_sweep(*options, f"out={cells[0].parent}") == cells[:2]


def test_the_summary_has_each_cell_and_their_paired_differences(cells, erclab, monkeypatch):
    monkeypatch.setattr(Report, "files", FILES)
    erclab("study=summary", f"data.path={cells[0].parent}", "summary.measures=error", "out=out")
    summary = load_study("out")
    options = ["gp", "gp.population", "simulation.snr"]
    assert summary.results["options"] == options
    assert summary.results["cells"][1]["options"]["simulation.snr"] == "inf"
    errors = np.array([replications(cell, "error") for cell in cells])
    table = summary.tables["cells"]
    assert table["cell"].tolist() == [cell.name for cell in cells]
    assert_allclose(
        table[["error", "error_se"]].T, [errors.mean(axis=1), stats.sem(errors, axis=1)]
    )

    def check(row, later, first):
        test = stats.ttest_rel(later, first)
        assert_allclose(row["difference"] / row["se"], test.statistic)
        assert_allclose(row[["low", "high"]].astype(float), test.confidence_interval())

    wanted = "option == 'gp' and measure == 'error'"
    check(summary.tables["differences"].query(wanted).iloc[2], errors[6], errors[2])
    check(summary.tables["effects"].query(wanted).iloc[0], errors[4:].mean(0), errors[:4].mean(0))
    # Overfitting is undefined without noise.
    assert summary.tables["effects"].query("measure == 'overfitting'")["settings"].tolist() == [
        2,
        2,
        0,
    ]
    assert Path("out/report.html").read_text().count("<img") == 2
    assert Path("out/figures/error_heatmap.pdf").exists()


def test_an_average_s_error_allows_for_shared_and_missing_draws():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 400)) + rng.normal(size=400)
    values[0, 100:] = np.nan
    rows, draws = np.nonzero(~np.isnan(values))
    fit = sm.OLS(values[rows, draws], np.eye(3)[rows]).fit(
        cov_type="cluster", cov_kwds={"groups": draws}
    )
    test, (mean, error, *_) = fit.t_test(np.full(3, 1 / 3)), mean_of_means(values)
    assert mean == pytest.approx(test.effect[0])
    assert error == pytest.approx(test.sd[0, 0], rel=0.005)  # the small-sample factors differ
    assert np.isnan(mean_of_means(np.array([[1, np.inf, 2]]))[0])
    assert_allclose(mean_of_means(np.full((1, 3), 0.1)), [0.1, 0, np.nan, np.nan, 3])


def test_bars_are_t_or_binomial_intervals_and_names_are_not_joined(cells):
    options = "summary.measures=error,recovered", "summary.x=gp"
    summary = run_study("study=summary", f"data.path={cells[0].parent}", *options)
    bounds = summary.tables["estimates"].set_index("measure")[["low", "high"]]
    for place, cell in enumerate(cells):
        exact = stats.binomtest(replications(cell, "recovered").sum(), 4).proportion_ci()
        assert_allclose(bounds.loc["recovered"].iloc[place], exact, atol=1e-9)
    student = stats.ttest_1samp(replications(cells[0], "error"), 0).confidence_interval()
    assert_allclose(bounds.loc["error"].iloc[0], student)
    report = summary.report()
    points, _, (bars,) = report.charts["error_curves"].figure().axes[0].containers[0]
    assert_allclose(bars.get_segments()[0][:, 1], student)
    assert points.get_linestyle() == "None"
    assert "(95% interval " in report.findings[1]
    assert not any(sentence[0].islower() for sentence in report.findings)


def test_a_measure_with_only_its_own_error_gets_its_replications_freedom():
    options = "study=forecast", "forecast.regressors=[t]", "forecast.rows=12", *TINY[:2]
    run_sweep(*options, "gp.population=20", "forecast.replications=3", "out=out")
    row = run_study("study=summary", "data.path=out").tables["estimates"].iloc[-1]
    assert_allclose([row["low"], row["high"]], stats.t.interval(0.95, 2, row["value"], row["se"]))


@pytest.mark.parametrize(("draws", "up", "down"), [(10, 0.1, 0), (10, 0.3, 0.3), (30, 0.9, 0.02)])
def test_the_interval_of_a_difference_in_shares_covers_it(draws, up, down):
    covered = 0
    for ups in range(draws + 1):
        for downs in range(draws + 1 - ups):
            counts = [ups, downs, draws - ups - downs]
            _, _, low, high, _ = mean_of_share_gaps(np.repeat([1.0, -1, 0], counts)[np.newaxis])
            chance = stats.multinomial.pmf(counts, draws, [up, down, 1 - up - down])
            covered += chance * (low <= up - down <= high)
    assert covered > 0.95


def test_rounding_is_no_difference():
    draws = pd.Series(np.linspace(1, 2, 20))
    cells = [
        Cell("", {"seed": 0}, {"error": (1.5, 0.1)}, {}, {"error": values}, set(), 19, set())
        for values in (draws, np.nextafter(draws, 3))
    ]
    effects = compare(cells, pd.DataFrame({"gp.runs": [1, 2]}), ["error"]).effects
    assert effects["difference"].item() == 0


def test_failing_cells_are_reported_at_once_and_the_others_go_on(erclab, capsys, monkeypatch):
    finish = parcels.finish

    def faulty(work, shared, name, unit):
        return 1 / 0 if shared[-1].population == 30 else finish(work, shared, name, unit)

    monkeypatch.setattr(parcels, "finish", faulty)
    options = "-m", "study=simulation", *TINY, "gp.population=1,20,30,40", "out=out"
    assert "did not finish (2 of 4)" in erclab(*options, fails=True)
    said = capsys.readouterr().err
    assert said.index("gp.population=1: gp.population is 1") < said.index("Sweep: 1 of 4")
    assert "Sweep: 2 of 4 cells, 1 failed, about 0:0" in said
    summary = run_study("study=summary", "data.path=out")
    assert len(summary.results["cells"]) == 2
    assert summary.tables["unfinished"]["reason"].str[:17].tolist() == [
        "gp.population is ",
        "ZeroDivisionError",
    ]


def test_a_stopped_sweep_can_be_summarised_and_resumed(cells, monkeypatch):
    finish, done = parcels.finish, []

    def stopping(*call):
        done.append(call[2])
        if len(done) == 11:
            raise KeyboardInterrupt
        return finish(*call)

    monkeypatch.setattr(parcels, "finish", stopping)
    half = *SWEEP, "gp=default", "out=out"
    with pytest.raises(KeyboardInterrupt):
        run_sweep(*half)
    early = run_study("study=summary", "data.path=out", "out=out/summary")
    assert len(early.results["cells"]) == 2
    assert [cell["state"] for cell in early.results["unfinished"]] == ["started", "waiting"]
    assert "The sweep is unfinished" in early.summary()
    resumed = run_sweep(*half)
    assert len(done) == 4 * 4 + 1
    for cell, unbroken in zip(resumed, cells, strict=False):
        assert (cell / "results.json").read_bytes() == (unbroken / "results.json").read_bytes()
    with pytest.raises(InputError, match="overwrite=true"):
        run_study("study=summary", "data.path=out", "out=out/summary")
    late = run_study("study=summary", "data.path=out", "out=out/summary", "overwrite=true")
    assert (len(late.results["cells"]), late.results["unfinished"]) == (4, [])


def test_a_sweep_that_was_widened_pools_the_cells_of_its_first_command():
    options = "study=simulation", *TINY, "gp.population=20", "out=out"
    run_study(*options, "seed=2")
    run_sweep(*options, "seed=0")
    run_sweep(*options, "gp=glob(*)", "seed=0,1")
    estimates = run_study("study=summary", "data.path=out").tables["estimates"]
    rows = estimates.query("measure == 'error'")[["gp", "draws"]]
    assert rows.to_numpy().tolist() == [["default", 12], ["paper", 8]]


@pytest.mark.parametrize("other", [{"seed": 1}, {"returns": {"winsorise": 0.1}}])
def test_a_changed_file_does_not_pass_for_another_seed_or_option(other):
    for place, changed in enumerate([{}, other]):
        cell = shutil.copytree(STORED, Path("sweep", str(place)))
        manifest = json.loads((cell / "manifest.json").read_text())
        manifest["config"] = OmegaConf.to_object(OmegaConf.merge(manifest["config"], changed))
        manifest |= {"seed": manifest["config"]["seed"], "inputs": {"path": "ab"[place] * 64}}
        (cell / "manifest.json").write_text(json.dumps(manifest))
    summary = run_study("study=summary", "data.path=sweep")
    assert "data.path hash" in summary.results["options"]
    assert summary.tables["estimates"]["draws"].max() == 1
    assert "returns.winsorise" not in set(summary.tables["effects"]["option"])


def test_an_added_operator_is_compared_with_none_and_is_no_other_version(monkeypatch):
    (module := Path("added.py")).write_text("plus = 'atan'\n")
    monkeypatch.syspath_prepend(Path.cwd())
    options = "study=simulation", *TINY, "gp.population=20", "out=out"
    run_sweep(*options, "gp.operators=[arithmetic],[arithmetic,added.plus]")
    summary = run_study("study=summary", "data.path=out")
    assert set(summary.tables["effects"]["from"]) == {"[arithmetic]"}
    assert not summary.report().cautions
    module.write_text("plus = 'sqrt'  # edited\n")
    run_sweep(*options, "gp.operators=[arithmetic,added.plus]", "seed=1")
    assert "2 versions" in run_study("study=summary", "data.path=out").summary()


def test_another_study_s_numbers_get_their_errors_from_seeds():
    values = {
        (0, 0.0): 0.1,
        (1, 0.0): 0.4,
        (2, 0.0): 0.3,
        (0, 0.1): 0.2,
        (1, 0.1): 0.6,
        (2, 0.1): 0.4,
    }
    for place, ((seed, share), value) in enumerate(values.items()):
        cell = shutil.copytree(STORED, Path("sweep", str(place)))
        manifest = json.loads((cell / "manifest.json").read_text())
        manifest["seed"] = manifest["config"]["seed"] = seed
        manifest["config"]["returns"]["winsorise"] = share
        (cell / "manifest.json").write_text(json.dumps(manifest))
        results = json.loads((cell / "results.json").read_text()) | {"nonlinearity_p": value}
        (cell / "results.json").write_text(json.dumps(results))
    summary = run_study("study=summary", "data.path=sweep")
    estimates, effects = (
        summary.tables[name].query("measure == 'nonlinearity_p'")
        for name in ("estimates", "effects")
    )
    assert_allclose(estimates["se"], [stats.sem([0.1, 0.4, 0.3]), stats.sem([0.2, 0.6, 0.4])])
    assert_allclose(effects[["difference", "se"]].iloc[0], [0.4 / 3, stats.sem([0.1, 0.2, 0.1])])
    assert {"formula", "rows", "seed"} < set(summary.tables["cells"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study=summary"], "Set data.path"),
        (["study=summary", "data.path=none"], "not a folder"),
        (["study=summary", "data.path=."], "no finished cell"),
        (["-m", "seed=range(0,1000000000)"], "over 20,000 cells"),
        (["-m", "seed=range(0,0)"], "no value to sweep"),
        (["-m", "seed=range(0,3,0)"], "no value to sweep"),
        (["-m", "experiment=gird"], "Did you mean 'grid'?"),
        (["-m", "seed=0,1", f"out={__file__}"], "is a file, or lies below one"),
        (["-m", "seed=0,1", f"out={__file__}/below"], "is a file, or lies below one"),
        (["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=0"], "n_jobs is 0. Give"),
        (["--config-dir", "none"], "does not exist"),
    ],
)
def test_a_bad_sweep_gets_one_message_and_writes_nothing(erclab, arguments, message):
    assert message in erclab(*arguments, fails=True)
    assert not list(Path().iterdir())


def test_the_named_grid_crosses_its_options_and_the_command_narrows_it(erclab):
    grid = OmegaConf.create(erclab("experiment=grid", "--cfg", "hydra")).hydra.sweeper.params
    assert len(cells_of([f"{option}={values}" for option, values in grid.items()])) == 32
    narrower = "gp.population=20", "gp.max_depth=6", "simulation.snr=5", "simulation.process=line"
    folders = run_sweep("experiment=grid", *TINY, *narrower, "out=out")
    assert [load_study(cell).results["search"]["constants"] for cell in folders] == [
        "fitted",
        "evolved",
    ]
    with pytest.raises(InputError, match="run_sweep"):
        run_study("experiment=grid")


def test_a_user_s_own_config_folder(erclab):
    files = {
        "gp/mine.yaml": "defaults: [paper]\npopulation: 24",
        "noise/loud.yaml": "# @package simulation\nsnr: 2",
        "experiment/mine.yaml": "# @package _global_\n"
        "defaults: [{override /study: simulation}, {override /gp: mine}]",
    }
    for name, text in files.items():
        Path("my conf", name).parent.mkdir(parents=True)
        Path("my conf", name).write_text(text)
    options = "experiment=mine", "+noise=loud", *TINY
    erclab("--config-dir", "my conf", *options, "-m", "seed=0,1", "out=out")
    alone = run_study(*options, config_dir="my conf").results
    assert (alone["search"]["population"], alone["design"]["snr"]) == (24, 2)
    assert load_study(next(Path("out").glob("seed=0*"))).results == alone
    Path("my conf/gp/mine.yaml").write_text("defaults: [paper")
    assert "mine.yaml" in erclab("--config-dir", "my conf", *options, fails=True)


def test_whole_experiments_can_be_swept():
    options = "experiment=milev_noisy,milev_noiseless", *TINY, "gp.population=20", "out=out"
    assert [load_study(cell).results["design"]["snr"] for cell in run_sweep(*options)] == [80, None]
    assert run_study("study=summary", "data.path=out").results["options"] == ["experiment"]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_hydra_s_launchers_give_the_same_bytes_on_their_share_of_the_cores(cells, launcher):
    options = "study=simulation", *TINY, "simulation.snr=5", "gp.population=1,20", "jobs=64"
    command = [sys.executable, "-m", "erclab.experiments", "-m", f"hydra/launcher={launcher}"]
    done = subprocess.run([*command, *options, "out=out"], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "gp.population=1: gp.population is 1" in done.stderr
    assert "Sweep: 2 of 2 cells, 1 failed" in done.stderr
    (cell,) = Path("out").glob("gp.population=20-*")
    assert (cell / "results.json").read_bytes() == (cells[0] / "results.json").read_bytes()
    jobs = json.loads((cell / "manifest.json").read_text())["config"]["jobs"]
    assert jobs == min(max(joblib.cpu_count() // 2, 1), 64)


def test_submitit_starts_no_more_cells_than_cores_and_slurm_is_asked_for_jobs():
    hydra = {"launcher": {"cpus_per_task": None}, "sweeper": {"max_batch_size": None}}
    config = OmegaConf.create({"jobs": 4, "hydra": hydra})
    assert _share_cores("LocalLauncher", config, 1000) == 1
    assert config.hydra.sweeper.max_batch_size == joblib.cpu_count()
    assert _share_cores("SlurmLauncher", config, 1000) == 4
    assert config.hydra.launcher.cpus_per_task == 4
