"""Throughput on two cores, the overhead of a sweep, and growth with the replications.

Run it on an idle machine with two cores or more: ``python benchmarks/sweeps.py``. It takes under
five minutes. ``--scale`` multiplies every number of replications.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml
from common import show

from erclab.analysis.parallel import spawn_units
from erclab.experiments.context import Context
from erclab.experiments.work.units import UnitStore

# The command, with a clock around its units that it reads out at the end.
TIMED_COMMAND = """
import atexit, sys, time
from erclab.experiments import command
from erclab.experiments.work import parcels

def timed(*call, run=parcels.run_alone):
    start = time.perf_counter()
    result = run(*call)
    seconds.append(time.perf_counter() - start)
    return result

seconds, parcels.run_alone = [], timed
atexit.register(lambda: print(sum(seconds)))
command.main()
"""
SIMULATION = "study=simulation", "simulation.process=arctan"


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of workers, growth and grid; or none for all")
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for preset in "default", "paper":  # compiles whatever is not cached
            erclab(folder / preset, *SIMULATION, f"gp={preset}", "gp.runs=1", replications=1)
        large = max(round(360 * options.scale / 10), 1) * 10
        parts = options.parts or ["workers", "growth", "grid"]
        if "workers" in parts or "growth" in parts:
            one = erclab(folder / "one", *SIMULATION, replications=large)
        if "workers" in parts:
            rows += workers(folder, one, large)
        if "growth" in parts:
            rows += growth(folder, one, large)
        if "grid" in parts:
            rows += grid(folder / "grid", max(round(4 * options.scale), 1))
    show(pd.DataFrame(rows, columns=["measure", "value", "target"]))


def workers(folder: Path, one: Usage, replications: int) -> list[tuple[str, float, str]]:
    two = erclab(folder / "two", *SIMULATION, "jobs=2", replications=replications)
    results = {(folder / out / "results.json").read_bytes() for out in ("one", "two")}
    assert len(results) == 1, "one job and two gave different results"
    studies = [stage(folder / out, "study") for out in ("one", "two")]
    few = partial(erclab, replications=replications // 10)
    few(folder / "alone", *SIMULATION)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda out: few(folder / out, *SIMULATION), ["left", "right"]))
    alone, *together = (stage(folder / out, "study") for out in ("alone", "left", "right"))
    return [
        ("this machine's limit: two separate commands over one", 2 * alone / max(together), ""),
        (f"{replications} replications, one job: seconds", one.seconds, ""),
        ("two jobs: seconds", two.seconds, ""),
        (
            "throughput of two jobs over one, with starting workers",
            studies[0] / studies[1],
            ">= 1.8",
        ),
        ("the same for the whole command, with start-up and report", one.seconds / two.seconds, ""),
    ]


def growth(folder: Path, large: Usage, replications: int) -> list[tuple[str, float, str]]:
    small = erclab(folder / "small", *SIMULATION, replications=replications // 10)
    times = stage(folder / "one", "study") / stage(folder / "small", "study")
    return [
        (f"time of {replications} replications over {replications // 10}", times, "10"),
        (f"peak memory of {replications // 10}, MB", small.megabytes, ""),
        (f"peak memory of {replications}, MB", large.megabytes, "about the same"),
    ]


def grid(out: Path, replications: int) -> list[tuple[str, float, str]]:
    """All that is neither a unit nor a report counts as overhead, starting Python too."""
    whole = erclab(out, "-m", "experiment=grid", replications=replications)
    cells = [manifest.parent for manifest in out.glob("*/manifest.json")]
    work, reports = float(whole.printed.split()[-1]), sum(stage(c, "report") for c in cells)
    overhead = whole.seconds - work - reports
    named = named_replications()
    full = work * named / replications
    full_overhead = overhead + len(cells) * (named - replications) * unit_storage(out / "units")
    again = erclab(out, "-m", "experiment=grid", replications=replications)
    return [
        (f"grid of {len(cells)} cells x {replications} replications: work, seconds", work, ""),
        ("start-up, Hydra and storage, seconds", overhead, ""),
        ("reports, seconds", reports, ""),
        ("start-up, Hydra and storage, % of that work", 100 * overhead / work, ""),
        (
            f"the same, scaled to the grid's {named} replications, %",
            100 * full_overhead / full,
            "< 10",
        ),
        ("with the reports too, %", 100 * (full_overhead + reports) / full, ""),
        ("the finished grid again, seconds", again.seconds, ""),
    ]


def unit_storage(folder: Path, count: int = 500) -> float:
    """The seconds to hand out, pack, write and read back one unit like a replication's."""
    context = Context({}, store=UnitStore(folder))
    row = {f"measure {place}": np.float64(place) for place in range(15)}
    start = time.perf_counter()
    for _ in context.run(lambda shared, _: shared, row, spawn_units("unit", count, 0)):
        pass
    return (time.perf_counter() - start) / count


def named_replications() -> int:
    command = [sys.executable, "-m", "erclab.experiments", "experiment=grid", "--cfg", "job"]
    return yaml.safe_load(subprocess.check_output(command))["simulation"]["replications"]


def erclab(out: Path, *arguments: str, replications: int) -> Usage:
    options = *arguments, f"simulation.replications={replications}", f"out={out}"
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        command = [sys.executable, "-c", TIMED_COMMAND, *options]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=printed, stderr=errors).pid, 0)
        seconds = time.perf_counter() - start
        for file in printed, errors:
            file.seek(0)
        if status:
            sys.exit(errors.read())
        return Usage(seconds, usage.ru_maxrss / 1024, printed.read())


def stage(folder: Path, name: str) -> float:
    return json.loads((folder / "manifest.json").read_text())["seconds"][name]


if __name__ == "__main__":
    main()
