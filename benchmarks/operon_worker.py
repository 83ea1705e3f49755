"""Runs pyoperon for the benchmarks, under an interpreter for which pyoperon has a build.

`operon_client.py` starts this script and exchanges pickled calls with it over pipes. It needs only
pyoperon and scikit-learn. Every CPU time is measured here, and excludes start-up and transfers.
"""

import os
import pickle
import sys
import threading
import time
import warnings
from typing import Any

import numpy as np
from pyoperon.sklearn import SymbolicRegressor
from threadpoolctl import threadpool_limits

_CRITERIA = "minimum_description_length", "bayesian_information_criterion"


class _TimedRegressor(SymbolicRegressor):
    """Keeps the evaluator, whose budget ends a run. Its own limit is whole wall-clock seconds."""

    def _init_generator(self, name: str, evaluator: Any, *others: Any) -> Any:
        self.evaluator_ = evaluator
        return super()._init_generator(name, evaluator, *others)


class Worker:
    """The calls that the client can make. It keeps the selected models of the latest search."""

    def search_formulas(
        self, x: np.ndarray, y: np.ndarray, names: list[str], seconds: float, settings: dict
    ) -> tuple[float, list[str]]:
        """Search for ``seconds`` of CPU time. Return the time used, and the MDL and BIC choices."""
        start, search = time.process_time(), _TimedRegressor(**settings)
        finished = threading.Event()

        def stop_at_deadline() -> None:
            while not finished.wait(0.05):
                if time.process_time() > start + seconds:
                    search.evaluator_.Budget = 0

        watchdog = threading.Thread(target=stop_at_deadline)
        watchdog.start()
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                search.fit(x, y)
            finally:
                finished.set()
                watchdog.join()
            front = search.pareto_front_
            scores = [[entry[criterion] for entry in front] for criterion in _CRITERIA]
            self.search = search
            self.trees = [front[np.nan_to_num(row, nan=np.inf).argmin()]["tree"] for row in scores]
            formulas = [search.get_model_string(tree, 12, names) for tree in self.trees]
        return time.process_time() - start, formulas

    def evaluate_model(self, index: int, x: np.ndarray) -> np.ndarray:
        """Return the predictions of one model that `search_formulas` selected."""
        return np.asarray(self.search.evaluate_model(self.trees[index], x))

    def time_generations(
        self, x: np.ndarray, y: np.ndarray, settings: dict
    ) -> tuple[float, int, float]:
        """Run one search. Return its CPU time, its generation count and the final mean size."""
        start = time.process_time()
        search = SymbolicRegressor(**settings).fit(x, y)
        seconds = time.process_time() - start
        population = search.individuals_[: settings["population_size"]]
        mean_size = np.mean([member.Genotype.Length for member in population])
        return seconds, int(search.stats_["generations"]), float(mean_size)


def serve_calls() -> None:
    """Answer calls until stdin closes. Anything that pyoperon prints goes to stderr."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    worker = Worker()
    with threadpool_limits(1):
        while sys.stdin.buffer.peek(1):
            method, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(worker, method)(*arguments), replies)
            replies.flush()


if __name__ == "__main__":
    serve_calls()
