"""Where a study's units run: on threads, on processes, or on Dask. joblib schedules them all."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, ClassVar

import joblib

from erclab.analysis.parallel import Unit, limit_jobs
from erclab.experiments.config import Cluster
from erclab.experiments.storing.source import OwnCode
from erclab.experiments.work import parcels
from erclab.primitives.errors import InputError

Finished = Generator[tuple[str, bytes]]

# About what it takes a process to import erclab and load the engine.
_START_SECONDS = 3.0
_SAMPLE_SECONDS = 0.5


@dataclass
class Workers:
    """The workers of one study. Close it when the study ends."""

    jobs: int = 1
    cluster: Cluster = field(default_factory=Cluster)
    own_code: OwnCode = field(default_factory=OwnCode)
    _connections: ExitStack = field(default_factory=ExitStack)
    _client: Any = None

    def __post_init__(self) -> None:
        self.jobs = limit_jobs(self.jobs, "jobs")

    def finish(self, work: parcels.Work, shared: Any, units: dict[str, Unit]) -> Finished:
        """Each unit's name and packed result, in the order in which they end. Empties ``units``."""
        backend = self.cluster.backend
        if not self.own_code.is_whole and backend in ("processes", "dask"):
            raise InputError(
                "Other processes cannot import an operator that is defined in a script or a "
                "notebook. Move it to a module, or set cluster=threads."
            )
        if units and backend == "dask":
            yield from self._on_dask(work, shared, units)
            return
        is_alone = joblib.effective_n_jobs(self.jobs) == 1
        if is_alone or backend == "threads" or not self.own_code.is_whole:
            yield from self._on_threads(work, shared, units, None)
        elif backend == "local" and not _Waits.processes_pay:
            yield from self._on_threads(work, shared, units, _Waits(self.jobs))
        if units:
            yield from self._on_processes(work, shared, units)

    def close(self) -> None:
        self._connections.close()

    def _on_threads(
        self, work: parcels.Work, shared: Any, units: dict[str, Unit], waits: _Waits | None
    ) -> Finished:
        def calls() -> Iterator[Any]:
            for name in list(units):
                if waits and waits.processes_pay:
                    return
                yield joblib.delayed(parcels.finish)(work, shared, name, units.pop(name))

        parallel = joblib.Parallel(
            self.jobs, "threading", return_as="generator_unordered", pre_dispatch="n_jobs"
        )
        for finished in parallel(calls()):
            if waits:
                waits.note(len(units))
            yield finished

    def _on_processes(self, work: parcels.Work, shared: Any, units: dict[str, Unit]) -> Finished:
        parallel = joblib.Parallel(self.jobs, "loky", return_as="generator_unordered")
        try:
            yield from parallel(_calls(*parcels.wrap(work, shared, self.own_code), units))
        except BrokenExecutor:
            raise InputError(
                "A worker process was killed, most likely for want of memory. Run the command "
                "again with fewer jobs, or with cluster=threads."
            ) from None

    def _on_dask(self, work: parcels.Work, shared: Any, units: dict[str, Unit]) -> Finished:
        try:
            from erclab.experiments.work import dask_cluster
        except ModuleNotFoundError:
            raise InputError("cluster=dask needs Dask: pip install 'erclab[cluster]'.") from None
        if self._client is None:
            self._client = self._connections.enter_context(dask_cluster.connect(self.cluster))
        label, contents = parcels.wrap(work, shared, self.own_code)
        sent = dask_cluster.send(self._client, label, contents)
        yield from dask_cluster.run(self._client, _calls(label, sent, units))


def _calls(label: str, contents: Any, units: dict[str, Unit]) -> Iterator[Any]:
    return (joblib.delayed(parcels.finish_from)(label, contents, *unit) for unit in units.items())


class _Waits:
    """The time that a loop's threads lose, mostly in waiting for the GIL.

    Small searches spend much of their time in Python, and forests and large searches little. So
    processes take over only when the time lost, and still to lose, is more than starting them
    costs. They then serve every later loop, in later cells of a sweep too.
    """

    processes_pay: ClassVar[bool] = False
    _lost: ClassVar[float] = 0.0

    def __init__(self, jobs: int) -> None:
        self.cores = min(joblib.effective_n_jobs(jobs), joblib.cpu_count())
        self.earlier, self.ended = _Waits._lost, 0
        self.start: tuple[float, float] | None = None

    def note(self, waiting: int) -> None:
        """A unit has ended, and some have not been handed out."""
        if self.start is None:  # the first unit also imports and compiles
            self.start = time.perf_counter(), time.process_time()
            return
        if not waiting:  # cores idle at the end of any loop
            return
        self.ended += 1
        wall, cpu = time.perf_counter() - self.start[0], time.process_time() - self.start[1]
        lost = max(wall - cpu / self.cores, 0)
        _Waits._lost = self.earlier + lost
        if wall > _SAMPLE_SECONDS and _Waits._lost + lost * waiting / self.ended > _START_SECONDS:
            _Waits.processes_pay = True
