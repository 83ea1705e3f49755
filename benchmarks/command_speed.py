"""CPU seconds of every study, as a command and from Python, at its usual size and ten times that.

    python benchmarks/command_speed.py [STUDY ...] [--cold]

Inputs are simulated. The command's time includes starting, the report and saving; Python's is
`run_study` without ``out``, in a process that has run it before. ``--cold`` adds the command with
nothing compiled. Target: a first run waits at most 30 seconds for numba. It needs Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from common import cpu_seconds, show
from events_scale import simulated as simulated_downloads
from function_speed import accounts_of

from erclab.analysis import simulate_events, simulate_panel
from erclab.experiments import load_study, redraw_study, run_study


def studies(times: int, folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each study's name and options. The last three use what earlier ones saved."""

    def file(option: str, table: pd.DataFrame, name: str = "") -> str:
        table.to_csv(path := folder / f"{name or option}.csv", index=False)
        return f"data.{option}={path}"

    events = file("path", simulate_events(5000 * times), "events")
    panel = file("path", simulate_panel(500 * times, 3), "panel")
    earnings, prices, market = simulated_downloads(100 * times)
    closes = file("prices", prices)
    yield "returns", [events]
    yield "levels", [panel]
    yield "compare", [panel]
    yield "events", [file("earnings", earnings), closes, file("market", market)]
    yield "panel", [file("fundamentals", accounts_of(prices)), closes, "data.as_traded=true"]
    yield "simulation", [f"simulation.replications={10 * times}"]
    yield "consistency", [f"consistency.rows=[{100 * times},{1000 * times},{3000 * times}]"]
    yield "forecast", [f"forecast.replications={2 * times}"]
    yield "apply", [events, f"data.formula={folder / 'returns'}"]
    yield "rerun", [f"data.path={folder / 'events'}"]
    yield "summary", [f"data.path={folder / 'sweep'}"]


def command(arguments: list[str], **environment: str) -> tuple[float, float]:
    """CPU seconds, and peak memory in GB, which Linux gives as no less than this process's."""
    line = [sys.executable, "-m", "erclab.experiments", *arguments]
    child = subprocess.Popen(
        line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment
    )
    said = child.stderr.read() if child.stderr else b""
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed: {said.decode()[-500:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def measure(times: int, folder: Path, only: list[str], cold: bool) -> Iterator[dict[str, object]]:
    for name, options in studies(times, folder):
        if only and name not in only:
            continue
        if name == "summary":
            tiny = ["study=simulation", "simulation.replications=2", "gp.generations=0"]
            command(["-m", *tiny, f"seed=range(0,{2 * times})", f"out={folder / 'sweep'}"])
        options = [f"study={name}", *options]
        row: dict[str, object] = {"study": name, "size": times}
        row["command"], row["peak_gb"] = command([*options, f"out={folder / name}"])
        if times == 1:
            run_study(*options)
            row["python"] = cpu_seconds(partial(run_study, *options))[0]
        row["load_study"] = cpu_seconds(partial(load_study, folder / name))[0]
        if times == 1:
            row["redraw_study"] = cpu_seconds(partial(redraw_study, folder / name))[0]
        if cold and times == 1 and name in ("returns", "levels"):
            with tempfile.TemporaryDirectory() as empty:
                row["cold"] = command([*options, f"out={empty}/out"], NUMBA_CACHE_DIR=empty)[0]
        print(row, file=sys.stderr, flush=True)
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--cold", action="store_true")
    given = parser.parse_args()
    for size in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            show(pd.DataFrame(measure(size, Path(scratch), given.only, given.cold)))
