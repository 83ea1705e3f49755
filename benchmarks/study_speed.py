"""The time targets of the search, the tests and the command, and the fit on real events.

    python benchmarks/study_speed.py EVENTS.csv

It needs about 50,000 real events, two idle cores, a compiled engine, and Unix.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arch.bootstrap import SPA
from common import cpu_seconds, read_real_events, show

from erclab import analysis
from erclab.experiments import run_study


def wall_seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command_seconds(*arguments: str) -> float:
    command = [sys.executable, "-m", "erclab.experiments", *arguments]
    return wall_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def search_seconds(events: pd.DataFrame) -> float:
    x = events[["surprise"]].clip(*events["surprise"].quantile([0.01, 0.99]))
    return cpu_seconds(lambda: analysis.FormulaSearch().fit(x, events["car"]))[0]


def times_faster_than_arch() -> float:
    """Both without studentising, which is arch's quickest setting."""
    losses = np.random.default_rng(0).chisquare(3, (5000, 2001))
    race = losses[:, 0], losses[:, 1:]
    theirs = wall_seconds(
        lambda: SPA(*race, block_size=5, reps=1000, studentize=False, seed=0).compute()
    )
    return theirs / wall_seconds(lambda: analysis.reality_check(*race, draws=1000, block=5))


def timings(events: pd.DataFrame, folder: Path) -> pd.DataFrame:
    events.to_csv(folder / "events.csv", index=False)
    small, early = (
        events.sample(200, random_state=0),
        events.sort_values("date")[: len(events) * 7 // 10],
    )
    test = partial(analysis.nonlinearity_test, small["surprise"], small["car"], n_jobs=2)
    search_seconds(small), test(draws=1)  # load the compiled code
    rows = [
        ("erclab --help, seconds", command_seconds("--help"), "< 2"),
        ("erclab, seconds", command_seconds(f"out={folder}/a"), "< 20"),
        (
            "real study, seconds",
            command_seconds(f"data.path={folder}/events.csv", f"out={folder}/b"),
            "< 60",
        ),
        ("real study, GB", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6, "< 2"),
        (f"search of {len(early):,} rows, CPU seconds", search_seconds(early), "< 5"),
        ("search of 75 rows, CPU seconds", search_seconds(small[:75]), "< 1"),
        ("search of 115 rows, CPU seconds", search_seconds(small[:115]), "< 1"),
        ("199 draws on 200 rows, seconds", wall_seconds(test), "< 10"),
        ("reality_check, times arch's SPA", times_faster_than_arch(), "> 10"),
    ]
    return pd.DataFrame(rows, columns=["measure", "value", "target"])


def real_fit(events: pd.DataFrame, holdout: float, operators: str) -> dict[str, Any]:
    """The worst of five seeds. Target: 5 parameters, no pole, within 0.002 of the arctan."""
    options = (
        f"returns.holdout={holdout}",
        f"gp.operators={operators}",
        "tests.windows=0",
        "tests.stability=0",
    )
    found = [run_study(*options, f"seed={seed}", data=events).results for seed in range(5)]
    return {
        "holdout": holdout,
        "atan offered": operators == "wide",
        "parameters": max(len(result["parameters"]) for result in found),
        "pole": any(result["has_pole"] for result in found),
        **{
            name: min(r["held_out_r2"][name] for r in found)
            for name in ("formula", "arctan", "line")
        },
    }


def milev_7_1() -> pd.DataFrame:
    """Target: the best of 10 runs is as close to the truth as the paper's formula."""
    x = np.arange(1, 101) - 50.0
    truth = 0.4 * x + 0.8 * np.sign(x) * x**2
    curves = {"Milev": 0.353 * x + 0.80027 * np.sign(x) * x**2}
    for seed in range(10):
        search = analysis.FormulaSearch("paper", random_state=seed).fit(x[:, np.newaxis], truth)
        curves[f"seed {seed}"] = search.predict(x[:, np.newaxis])
    errors = {name: ((curve - truth) ** 2).sum() for name, curve in curves.items()}
    return pd.DataFrame(errors.items(), columns=["section 7.1", "squared error"])


def main(path: Path) -> None:
    events = read_real_events(path)
    with tempfile.TemporaryDirectory() as folder:
        show(timings(events, Path(folder)))
    without_atan = "[arithmetic,abs,sign,tanh,sqrt,log,exp,square]"
    show(
        pd.DataFrame(
            real_fit(events, h, o) for o in ("wide", without_atan) for h in (0.2, 0.3, 0.4)
        )
    )
    show(milev_7_1())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
