"""Time ``study=events`` as a command, on simulated or on your own files, and on ten times as much.

    python benchmarks/events_scale.py [--files EARNINGS PRICES MARKET] [--csv] [OPTION=VALUE ...]

Targets: 4.8 million prices in 10 seconds; ten times the firms in at most ten times as long and in
under 6 GB. It needs Linux or macOS, for the peak memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from erclab.experiments.reading.inputs import read_input

SECONDS, COPIES, GIGABYTES = 10, 10, 6

Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs=3, type=Path)
    parser.add_argument("--csv", action="store_true", help="write the prices as CSV, not Parquet")
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    tables = real(*arguments.files) if arguments.files else simulated()
    seconds = {}
    for copies in (1, COPIES):
        with tempfile.TemporaryDirectory() as folder:
            files = write(tables, copies, Path(folder), arguments.csv)
            seconds[copies], peak, events = run([*files, *arguments.options], Path(folder) / "out")
        print(
            f"{copies * len(tables[1]):,} {'' if arguments.files else 'simulated '}prices, "
            f"{events:,} events: {seconds[copies]:.1f} s, {peak:.2f} GB"
        )
    is_met = seconds[1] <= SECONDS and seconds[COPIES] <= COPIES * seconds[1] and peak < GIGABYTES
    sys.exit(0 if is_met else "A target was missed.")


def real(earnings: Path, prices: Path, market: Path) -> Tables:
    roles = ["firm", "date", "actual", "estimate", "timing", "close", "adjusted_close", "return"]
    return (
        read_input(earnings, "earnings").frame.filter(roles),
        read_input(prices, "prices").frame.filter(roles),
        read_input(market, "market").frame.filter(roles),
    )


def simulated(firms: int = 3000, length: int = 1600) -> Tables:
    random, days = np.random.default_rng(0), pd.bdate_range("2011-07-01", periods=length)
    closes = (50 * np.exp(random.normal(0, 0.01, (firms + 1, length)).cumsum(axis=1))).round(3)
    names = pd.Categorical([f"F{number}" for number in range(firms)])
    prices = {
        "firm": names.repeat(length),
        "date": np.tile(days, firms),
        "close": closes[1:].ravel(),
    }
    places = np.arange(10, length - 50, 63) + random.integers(0, 40, (firms, 1))
    earnings = {"firm": names.repeat(places.shape[1]), "date": days[places.ravel()], "estimate": 1}
    return (
        pd.DataFrame(earnings).assign(actual=random.normal(1, 0.1, places.size).round(2)),
        pd.DataFrame(prices),
        pd.DataFrame({"date": days, "close": closes[0]}),
    )


def write(tables: Tables, copies: int, folder: Path, as_csv: bool) -> list[str]:
    """Each firm's announcements and prices, ``copies`` times over under new names."""
    earnings, prices, market = tables

    def renamed(table: pd.DataFrame, copy: int) -> pd.DataFrame:
        return table.assign(firm=table["firm"].cat.rename_categories(lambda n: f"{n}_{copy}"))

    paths = {name: folder / f"{name}.csv" for name in ("earnings", "prices", "market")}
    pd.concat(renamed(earnings, copy) for copy in range(copies)).to_csv(paths["earnings"])
    market.to_csv(paths["market"])
    types = {"firm": pa.string(), "date": pa.date32()}
    schema = pa.schema([(name, types.get(name, pa.float32())) for name in prices])
    if not as_csv:
        paths["prices"] = folder / "prices.parquet"
    opener = pyarrow.csv.CSVWriter if as_csv else pyarrow.parquet.ParquetWriter
    with opener(paths["prices"], schema) as writer:
        for copy in range(copies):
            writer.write_table(pa.table(renamed(prices, copy)).select(schema.names).cast(schema))
    return [f"data.{name}={path}" for name, path in paths.items()]


def run(options: list[str], out: Path) -> tuple[float, float, int]:
    """The command's seconds, its peak memory in GB, and its number of events."""
    command = [sys.executable, "-m", "erclab.experiments", "study=events", f"out={out}", *options]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("The command failed.")
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return seconds, peak, json.loads((out / "results.json").read_text())["rows"]


if __name__ == "__main__":
    main()
