"""What the benchmarks share."""

import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from deap import base, gp


class _Loss(base.Fitness):
    weights = (-1.0,)


class DeapTree(gp.PrimitiveTree):
    """An individual for plain DEAP, as a peer."""

    def __init__(self, nodes: Any) -> None:
        super().__init__(nodes)
        self.fitness = _Loss()


def cpu_seconds[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    """The CPU time of a call, over all threads, and its result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def show(table: pd.DataFrame, digits: int = 3) -> None:
    print(table.to_string(index=False, float_format=f"{{:.{digits}g}}".format), flush=True)
    print(f"\nPython {platform.python_version()} on {platform.machine()}\n")


def read_real_events(path: Path) -> pd.DataFrame:
    """A table of firm, date, surprise and car; or one with the parts that make those."""
    events = pd.read_csv(path, keep_default_na=False, parse_dates=["date"])
    if "surprise" not in events:
        events["surprise"] = (events["actual"] - events["estimate"]) / events["price_m2"]
    events = events.rename(columns={"ticker": "firm", "car_m1_p1": "car"})
    return events[["firm", "date", "surprise", "car"]]
