"""Two commands on one folder: the second is refused, and a killed one blocks nothing."""

import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from erclab.experiments import load_study, redraw_study, run_study, run_sweep
from erclab.experiments.reporting.page import Report
from erclab.experiments.storing import locking, storage
from erclab.experiments.storing.locking import LOCK_FILE, exclusive
from erclab.experiments.work import parcels
from erclab.primitives.errors import InputError

TINY = "study=simulation", "gp.runs=1", "gp.generations=2", "simulation.replications=1"
BUSY = "Another erclab command is working in out"
HOLDER = """
import pathlib
from erclab.experiments.storing.locking import exclusive
with exclusive(pathlib.Path("out")):
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Report, "files", lambda _: {})


@pytest.mark.parametrize("first", [run_study, run_sweep])
def test_a_second_command_is_refused_and_the_first_ends_well(first, monkeypatch):
    finish, messages = parcels.finish, []

    def meanwhile(*call):
        monkeypatch.setattr(parcels, "finish", finish)
        with pytest.raises(InputError, match=BUSY):
            redraw_study("other", "out")
        (held,) = [file.parent for file in Path("out").glob(f"*/{LOCK_FILE}")] or ["out"]
        command = [sys.executable, "-m", "erclab.experiments", *TINY, "seed=1", "overwrite=true"]
        second = ["-m", "out=out"] if first is run_sweep else ["out=out"]
        messages.append(subprocess.run([*command, *second], capture_output=True, text=True).stderr)
        with pytest.raises(InputError, match=BUSY), exclusive(Path(held)):
            pass
        return finish(*call)

    monkeypatch.setattr(parcels, "finish", meanwhile)
    first(*TINY, "out=out")
    assert messages == [f"erclab: {BUSY}. Wait for it to end, or choose another out.\n"]
    assert [manifest["seed"] for manifest in storage.saved_studies(Path("out")).values()] == [0]
    assert not list(Path().rglob(".*"))


def test_a_killed_command_leaves_no_lock():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match=BUSY):
            run_study(*TINY, "out=out")
        holder.kill()
    assert run_study(*TINY, "out=out").folder == Path("out")


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_is_protected_by_a_lease(monkeypatch, code):
    def fail_to_lock(*_):
        raise OSError(code, "No locks")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_to_lock)
    monkeypatch.setattr(locking, "LEASE_SECONDS", 1.0)
    with exclusive(Path("out")), ThreadPoolExecutor() as pool:
        lease = Path("out", locking.LEASE_FILE).read_bytes()
        with pytest.raises(InputError, match=BUSY):
            pool.submit(exclusive(Path("out")).__enter__).result()
    Path("out").mkdir()
    Path("out", locking.LEASE_FILE).write_bytes(lease)  # as a killed command leaves it
    run_study(*TINY, "out=out")
    assert not list(Path().rglob(".*"))


def test_a_study_that_is_replaced_as_it_is_read_does_not_load_as_a_mixture(monkeypatch):
    run_study(*TINY, "out=out")
    from_csv = storage.from_csv

    def meanwhile(*file):
        monkeypatch.setattr(storage, "from_csv", from_csv)
        run_study(*TINY, "out=out", "seed=1", "overwrite=true")
        return from_csv(*file)

    monkeypatch.setattr(storage, "from_csv", meanwhile)
    with pytest.raises(InputError, match="while it was being read"):
        load_study("out")
