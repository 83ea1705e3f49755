"""Milev's sections 9 and 10 on IBM's announcements, and the level of the Reality Check there.

    python benchmarks/milev_ibm.py EARNINGS PRICES MARKET [--last-date 2003-09-30]
    python benchmarks/milev_ibm.py --level EVENTS [--samples 200]

The first runs his search on his variables: the unscaled surprise, and the return over days -1 to
+3. The second runs the study's tests of data snooping on 75 real surprises with a true line.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import show
from response_designs import Population

from erclab.analysis.parallel import run_units
from erclab.experiments import run_study
from erclab.experiments.returns.config import Config
from erclab.experiments.returns.sample import prepare_sample
from erclab.experiments.returns.snooping import compare_in_windows

SLOPE = 2.0


def replicate_paper(paths: list[Path], last_date: str | None) -> None:
    roles = ("earnings", "prices", "market")
    files = [f"data.{role}={path}" for role, path in zip(roles, paths, strict=True)]
    built = run_study("study=events", *files, "events.window=[-1,3]", "events.scale=none")
    events = built.files["events.csv"][["date", "surprise", "car"]]
    events = events if last_date is None else events[events["date"] <= last_date]
    options = "gp=paper", "gp.runs=100", "returns.winsorise=0", "returns.cov=classical"
    options += "data.surprise_unit=other", "tests.stability=0"
    result = run_study(*options, data=events)
    print(result.summary(), end="\n\n")
    for name in ("models", "parameters", "j_regressions", "classical_tests", "snooping"):
        if name in result.tables:
            table = result.tables[name]
            show(table.drop(columns=["form", "errors", "rows"], errors="ignore"))


def measure_level(path: Path, sample_count: int) -> None:
    population, records = Population.from_file(path), []
    dates = pd.date_range("1985-01-20", periods=75, freq="91D")
    for seed in range(sample_count):
        drawn = population.draw_cross_section(len(dates), np.random.default_rng(seed))
        events = pd.DataFrame(
            {"date": dates, "surprise": drawn["x"], "car": SLOPE * drawn["x"] + drawn["noise"]}
        )
        config = Config(seed=seed)
        tables = compare_in_windows(prepare_sample(events, config.returns, seed), config, run_units)
        tests = tables["snooping"].query("benchmark == 'Line'")
        records.append(dict(zip(tests["test"], tests["pvalue"] <= 0.05, strict=True)))
    show(100 * pd.DataFrame(records).mean().to_frame().T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--last-date")
    parser.add_argument("--level", type=Path)
    parser.add_argument("--samples", type=int, default=200)
    options = parser.parse_args()
    if options.level:
        measure_level(options.level, options.samples)
    else:
        replicate_paper(options.files, options.last_date)


if __name__ == "__main__":
    main()
