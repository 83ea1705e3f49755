"""The default search on large simulated samples: CPU time and peak memory, each in a new process.

    python benchmarks/search_scale.py

Targets: a million rows of one input in 10 CPU seconds; 200,000 rows of five in 60; both in 1 GB.
"""

import resource
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
from accuracy_tasks import Task
from common import cpu_seconds, show

from erclab.analysis import is_same_form, search_formula

TASKS = [
    Task("tanh and line", 100_000, 0.1),
    Task("tanh and line", 1_000_000, 0.1),
    Task("five effects", 20_000, 0.2),
    Task("five effects", 200_000, 0.2),
]


def measure(task: Task) -> dict[str, object]:
    inputs, y = task.sample(0)
    search_formula(inputs[:100], y[:100])  # loads the engine
    seconds, found = cpu_seconds(lambda: search_formula(inputs, y).formula)
    return {
        "rows": task.rows,
        "inputs": len(task.inputs),
        "cpu_seconds": seconds,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "excess_risk": task.excess_risk(found(task.fresh)),
        "is_true_form": is_same_form(found, task.truth, task.fresh),
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        show(pd.DataFrame(pool.map(measure, TASKS)))
