"""The one way to run independent units of work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from erclab.primitives.errors import InputError

MAX_JOBS = 4096

Seed = int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None


@dataclass(frozen=True)
class Unit:
    """One piece of work, with a name and a random stream of its own."""

    key: str
    seed: np.random.SeedSequence


class Runner(Protocol):
    """Gives ``work(shared, unit)`` for each unit, in their order."""

    def __call__(
        self, work: Callable[[Any, Unit], Any], shared: Any, units: Sequence[Unit], /
    ) -> Iterable[Any]: ...


def spawn_units(name: str, count: int, seed: Seed) -> list[Unit]:
    """Units whose streams depend only on the seed, the name and their place."""
    if isinstance(seed, np.random.SeedSequence):
        entropy, path = seed.entropy, seed.spawn_key
    elif isinstance(seed, np.random.Generator | np.random.RandomState):
        entropy, path = int.from_bytes(seed.bytes(16)), ()
    elif seed is None or (isinstance(seed, int | np.integer) and seed >= 0):
        entropy, path = np.random.SeedSequence(seed).entropy, ()
    else:
        raise InputError(f"The seed is {seed!r}. Give a whole number of 0 or more.")
    root = np.random.SeedSequence(entropy, spawn_key=(*path, *name.encode()))
    return [Unit(f"{name} {place}", child) for place, child in enumerate(root.spawn(count))]


def run_units(
    work: Callable[[Any, Unit], Any], shared: Any, units: Sequence[Unit], /, *, jobs: int | None = 1
) -> Iterator[Any]:
    """The plain `Runner`: joblib, on whichever backend `joblib.parallel_config` has set.

    Threads are the default, since the kernels release the GIL and need no second start-up.
    """
    worker_count = None if jobs is None else limit_jobs(jobs, "n_jobs")
    parallel = joblib.Parallel(worker_count, prefer="threads", return_as="generator")
    # Held here too, so that threads which finish a unit restore one thread and not the default.
    with one_thread():
        yield from parallel(joblib.delayed(run_alone)(work, shared, unit) for unit in units)


def limit_jobs(jobs: int, option: str) -> int:
    """Return ``jobs`` for joblib, reduced to the number of cores.

    Further workers would only take memory. Two are always allowed, so that a request for parallel
    work reaches joblib's backend on a single core too.

    Parameters
    ----------
    jobs
        A number of workers; or -1 for every core, -2 for all but one, and so on.
    option
        The setting's name, for the error message.

    Raises
    ------
    InputError
        If ``jobs`` is 0, or beyond `MAX_JOBS`.
    """
    if not 0 < abs(jobs) <= MAX_JOBS:
        raise InputError(f"{option} is {jobs}. Give 1 to {MAX_JOBS:,}, or -1 for every core.")
    return min(jobs, max(joblib.cpu_count(), 2))


def run_alone(work: Callable[[Any, Unit], Any], shared: Any, unit: Unit) -> Any:
    """One unit on one core. On Dask, a loop inside it would otherwise go back to the cluster."""
    with one_thread(), joblib.parallel_config("sequential"):
        return work(shared, unit)


def one_thread() -> Any:
    """A context with one BLAS thread. With more, the last digits depend on their number."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own, which must be found too)

    return ThreadpoolController()
