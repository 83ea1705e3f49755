"""Settings that would exhaust memory, or that would have no effect, get one message."""

import re
from dataclasses import replace

import joblib
import numpy as np
import pytest
from deap import base

from erclab.analysis.parallel import run_units, spawn_units
from erclab.experiments import run_study
from erclab.experiments.simulation import study as simulation_study
from erclab.experiments.work.workers import Workers
from erclab.primitives import InputError, SearchSettings, evolve


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def allocate_too_much(*_):
    return np.empty(2**60, np.uint8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gp.population=1000000", "gp.start=full", "gp.initial_depth=12"], "4,096,000,000 nodes"),
        (["jobs=100000"], "jobs is 100000. Give 1 to 4,096"),
        (["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=100000"], "n_jobs is 100000"),
        (["-m", "hydra/launcher=joblib", "jobs=100000"], "jobs is 100000"),
        (["hydra/launcher=joblib"], "applies only to a sweep. Add -m"),
        (["hydra/launcher=submitit_local"], "applies only to a sweep. Add -m"),
    ],
)
def test_the_command_refuses_and_writes_nothing(erclab, tmp_path, arguments, message):
    assert message in erclab(*arguments, fails=True)
    assert not list(tmp_path.iterdir())


def test_swept_values_of_a_config_need_a_sweep(erclab, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/seeds.yaml").write_text(
        "# @package _global_\nhydra: {sweeper: {params: {seed: '0,1'}}}\n"
    )
    assert "sweeps seed. Add -m" in erclab("--config-dir=.", "experiment=seeds", fails=True)


def test_run_study_refuses_a_launcher():
    with pytest.raises(InputError, match="Use run_sweep"):
        run_study("hydra/launcher=joblib")


def test_each_suggested_search_size_is_accepted():
    sizes = {"population": 1_000_000, "initial_depth": 12}
    with pytest.raises(InputError) as error:
        SearchSettings(**sizes)
    suggestions = re.findall(r"gp\.(\w+)=(\d+)", str(error.value).partition("Set ")[2])
    assert len(suggestions) == 2
    for name, value in suggestions:
        largest = SearchSettings(**sizes | {name: int(value)})
        with pytest.raises(InputError, match="nodes"):
            replace(largest, **{name: int(value) + 1})


def test_workers_do_not_outnumber_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert [Workers(jobs).jobs for jobs in (1, 3, 4000, -1)] == [1, 3, 8, -1]
    with pytest.raises(InputError, match="n_jobs is 100000"):
        list(run_units(print, None, spawn_units("task", 1, 0), jobs=100_000))


def test_a_search_that_exhausts_memory_names_its_size_options():
    toolbox = base.Toolbox()
    toolbox.register("population", allocate_too_much)
    toolbox.register("evaluate", print)
    with pytest.raises(InputError, match=r"out of memory with gp\.population=400"):
        evolve(toolbox, SearchSettings(), np.random.default_rng(0))


def test_a_study_that_exhausts_memory_gets_one_message(erclab, monkeypatch):
    monkeypatch.setattr(simulation_study, "run", allocate_too_much)
    assert "ran out of memory" in erclab("study=simulation", fails=True)
