"""One study gives the same bytes wherever its units run, and however often it is stopped."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import distributed
import pytest

from erclab.analysis import simulate_events
from erclab.analysis.parallel import spawn_units
from erclab.experiments import run_study
from erclab.experiments.config import Cluster
from erclab.experiments.storing import keys
from erclab.experiments.work import parcels, units, workers
from erclab.primitives.errors import InputError

# The user's own selection, which can also send its process a signal part-way through a study.
MINE = """
import os, pathlib
from deap import tools
from erclab.primitives import define_operator
from my_settings import SIZE

soft = define_operator("soft(u) = u/(1 + abs(u))")
calls = 0

def select(trees, count):
    global calls
    trigger = pathlib.Path(os.environ.get("TRIGGER", "none"))
    if trigger.exists() and (calls := calls + 1) == int(os.environ.get("CALL", 2)):
        os.kill(os.getppid() if "PARENT" in os.environ else os.getpid(), int(trigger.read_text()))
    return tools.selTournament(trees, count, SIZE)
"""
STUDY = (
    "data.path=events.csv",
    *("gp.runs=8", "gp.generations=3", "gp.population=30", "gp.select=my_operators.select"),
    *("gp.operators=[arithmetic,my_operators.soft]", "tests.draws=19", "tests.stability=2"),
)
COMMAND = (sys.executable, "-m", "erclab.experiments", *STUDY)
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    simulate_events(200).to_csv(folder / "events.csv", index=False)
    (folder / "my_operators.py").write_text(MINE)
    (folder / "my_settings.py").write_text("SIZE = 3\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        # Reports are tested elsewhere, and would take most of the time here.
        patch.setattr("erclab.experiments.reporting.page.Report.files", lambda _: {})
        yield folder


@contextmanager
def units_done():
    """The names of the units that this process does."""
    names, finish = [], parcels.finish
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parcels, "finish", lambda *call: names.append(call[2]) or finish(*call))
        yield names


def saved(out):
    """results.json, and the tables, which hold each unit's part."""
    files = [Path(out, "results.json"), *sorted(Path(out, "tables").glob("*.csv"))]
    return {file.name: file.read_bytes() for file in files}


def stored(out):
    return {file.name for file in Path(out).rglob("*.unit")}


@pytest.fixture(scope="module")
def one_job(home):
    with units_done() as names:
        run_study(*STUDY, "out=one")
    assert not Path("one/.unfinished").exists()
    return saved("one"), set(names)


def test_threads_give_the_same_bytes(one_job):
    run_study(*STUDY, "out=threads", "jobs=2", "cluster=threads")
    assert saved("threads") == one_job[0]


def test_processes_take_over_from_threads_and_give_the_same_bytes(one_job, monkeypatch):
    monkeypatch.setattr(
        workers._Waits, "note", lambda self, _: setattr(type(self), "processes_pay", True)
    )
    monkeypatch.setattr(workers._Waits, "processes_pay", False)
    with units_done() as names:
        run_study(*STUDY, "out=two", "jobs=2")
    assert 2 <= len(names) <= 8 < len(one_job[1])
    assert saved("two") == one_job[0]


@pytest.mark.parametrize(
    ("busy_cores", "units_left", "pays"), [(1.2, 100, True), (1.2, 3, False), (1.98, 100, False)]
)
def test_processes_start_only_where_threads_lose_more_than_that_costs(
    monkeypatch, busy_cores, units_left, pays
):
    wall, cpu = iter([0, 1]), iter([0, busy_cores])
    clocks = SimpleNamespace(perf_counter=wall.__next__, process_time=cpu.__next__)
    monkeypatch.setattr(workers, "time", clocks)
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers._Waits, "processes_pay", False)
    monkeypatch.setattr(workers._Waits, "_lost", 0)
    waits = workers._Waits(2)
    waits.note(units_left + 1)
    waits.note(units_left)
    assert waits.processes_pay is pays


def test_a_finished_study_is_loaded_unless_a_file_has_changed(one_job):
    with units_done() as names:
        run_study(*STUDY, "out=one", "jobs=2", "overwrite=true")
    assert not names
    (table := Path("one/tables/models.csv")).write_text("mine")
    with pytest.raises(InputError, match=r"models\.csv has been edited"):
        run_study(*STUDY, "out=one")
    assert table.read_text() == "mine"
    table.unlink()
    run_study(*STUDY, "out=one")
    assert saved("one") == one_job[0]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_does_only_what_is_missing(one_job, sent, status):
    out = sent.name
    Path("trigger").write_text(str(int(sent)))
    environment = os.environ | {"TRIGGER": "trigger", "CALL": "7"}  # in the third unit
    done = subprocess.run(
        [*COMMAND, f"out={out}"],
        env=environment,
        capture_output=True,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)
    kept = stored(out)
    assert len(kept) == 2
    spoiled = next(Path(out).rglob("*.unit"))
    spoiled.write_bytes(spoiled.read_bytes()[:-1])
    with units_done() as names:
        run_study(*STUDY, f"out={out}")
    assert set(names) == one_job[1] - kept | {spoiled.name}
    assert saved(out) == one_job[0]


@contextmanager
def disk_with_room_for(count):
    write, room = units.write_atomically, iter(range(count))

    def limited(path, content):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(units, "write_atomically", limited)
        with pytest.raises(InputError, match="No space left on device"):
            yield


def test_a_run_resumes_after_a_full_disk_at_its_last_unit(one_job):
    with disk_with_room_for(len(one_job[1]) - 1):
        run_study(*STUDY, "out=full")
    with units_done() as names:
        run_study(*STUDY, "out=full")
    assert (len(names), saved("full")) == (1, one_job[0])


@pytest.mark.parametrize("change", ["nothing", "seed", "setting", "input", "erclab", "operators"])
def test_units_are_reused_only_if_nothing_has_changed(change, monkeypatch):
    with disk_with_room_for(2):
        run_study(*STUDY, f"out={change}")
    before = {name: Path(name).read_text() for name in ("events.csv", "my_settings.py")}
    if change == "erclab":
        monkeypatch.setattr(keys, "erclab_digest", lambda: "a later commit")
    if change == "operators":
        Path("my_settings.py").write_text("SIZE = 10\n")
    if change == "input":
        simulate_events(200, seed=1).to_csv("events.csv", index=False)
    more = {"seed": ["seed=1"], "setting": ["gp.max_size=20"]}.get(change, [])
    with units_done() as names, disk_with_room_for(0):
        run_study(*STUDY, *more, f"out={change}")
    for name, text in before.items():
        Path(name).write_text(text)
    # The code that ran is the code that was hashed.
    assert (sys.modules["my_operators"].SIZE == 10) == (change == "operators")
    assert names[0].startswith("0-2-" if change == "nothing" else "0-0-")


def test_changed_code_does_not_replace_a_finished_study_unasked(one_job, monkeypatch):
    monkeypatch.setattr(keys, "erclab_digest", lambda: "a later commit")
    with pytest.raises(InputError, match="overwrite=true"):
        run_study(*STUDY, "out=one")


def test_workers_end_when_the_command_is_killed():
    Path("trigger").write_text("9")
    environment = os.environ | {"TRIGGER": "trigger", "PARENT": "yes"}
    command = [*COMMAND, "out=orphans", "jobs=2", "cluster=processes", "gp.operators=arithmetic"]
    # The pipe stays open for as long as any worker lives.
    done = subprocess.run(command, env=environment, capture_output=True, timeout=200)
    assert done.returncode == -9


@pytest.fixture(scope="module")
def cluster(home, tmp_path_factory):
    """A scheduler and two workers, in a folder without the user's modules."""
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    shared = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]

    def start(*arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *shared, f"--scheduler-file={file}"]
        return subprocess.Popen(command, cwd=folder, env=os.environ | environment)

    worker = "worker", "--no-nanny", f"--local-directory={folder}"
    processes = [
        start("scheduler", "--port=0"),
        start(*worker, "--nthreads=2", TRIGGER=str(home / "kill worker")),
        start(*worker, "--nthreads=1"),
    ]
    try:
        while not file.exists() and processes[0].poll() is None:
            time.sleep(0.1)
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, 120)
            yield client, file, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_bytes_and_gets_each_loop_s_data_once(one_job, cluster):
    client, _, _ = cluster
    address = client.scheduler.address
    with units_done() as names:
        run_study(*STUDY, "out=dask", "cluster=dask", f"cluster.address={address}")
    assert (names, saved("dask")) == ([], one_job[0])
    log = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.transition_log))
    computed = [
        key for key, before, after, *_ in log if (before, after) == ("processing", "memory")
    ]
    loops = {name.partition("-")[0] for name in one_job[1]}
    assert sum(key.startswith("parcel") for key in computed) == len(loops)
    assert len(computed) == len(loops) + len(one_job[1])


def test_dask_refuses_workers_with_other_code(cluster, monkeypatch):
    client, file, _ = cluster
    monkeypatch.setattr(client.__class__, "run", lambda *_, **__: {"worker": "an earlier commit"})
    with pytest.raises(InputError, match="restart the workers"):
        run_study(*STUDY, "cluster=dask", f"cluster.scheduler_file={file}")


def test_dask_survives_the_death_of_a_worker_that_holds_the_data(one_job, cluster):
    _, file, (_, doomed, _) = cluster
    Path("kill worker").write_text("9")
    run_study(*STUDY, "out=death", "cluster=dask", f"cluster.scheduler_file={file}")
    assert doomed.poll() == -9
    assert saved("death") == one_job[0]


def test_a_unit_s_error_comes_back_from_dask_as_it_was_raised(cluster):
    def refuse(*_):
        raise InputError("Mend it.")

    pool = workers.Workers(cluster=Cluster("dask", scheduler_file=str(cluster[1])))
    with pytest.raises(InputError, match=r"^Mend it\.$"):
        list(pool.finish(refuse, None, dict(enumerate(spawn_units("refuse", 2, 0)))))
    pool.close()


def test_the_death_of_the_scheduler_is_one_message(cluster):
    _, file, (scheduler, *_) = cluster
    pool = workers.Workers(cluster=Cluster("dask", scheduler_file=str(file), wait=1))
    pid = scheduler.pid
    doomed = dict(enumerate(spawn_units("kill", 1, 0)))
    with pytest.raises(InputError, match="scheduler went away"):
        list(pool.finish(lambda *_: os.kill(pid, 9), None, doomed))
    pool.close()


def test_no_scheduler_is_one_message():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"cluster.address=tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answered"):
            run_study(*STUDY, "cluster=dask", address, "cluster.wait=0.2")
    with pytest.raises(InputError, match="needs one running scheduler"):
        run_study("cluster=dask")
    with pytest.raises(InputError, match="Add cluster=dask"):
        run_study(address)
