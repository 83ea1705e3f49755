"""Hydra's callback for a sweep: it enters each cell in the ledger, and shares out the cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra.experimental.callback import Callback
from omegaconf import DictConfig
lazy import joblib

from erclab.experiments.sweeping.cells import cells_of
from erclab.experiments.sweeping.ledger import STARTED, Entry, Ledger, common_to
from erclab.experiments.sweeping.progress import SweepProgress
from erclab.experiments.sweeping.protection import check_multirun_file, list_shared_inputs
from erclab.experiments.work.orphans import end_with
lazy from erclab.analysis.parallel import limit_jobs


class Sweep(Callback):
    """Hydra calls this before a sweep, and sends it along with each cell to wherever that runs.

    Attributes
    ----------
    current
        The sweep of the cell that this process is running, if it is running one.
    is_launched
        Whether cells run in other processes than the command's.
    common
        The overrides that all cells have.
    cores
        How many one cell may use, if there is a limit.
    input_files
        The files of saved cells that some cell reads, which no cell may replace.
    """

    current: ClassVar[Sweep | None] = None

    def __init__(self) -> None:
        self.ledger: Ledger | None = None
        self.parent = os.getpid()
        self.is_launched = False
        self.common: set[str] = set()
        self.cores: int | None = None
        self.input_files: dict[Path, str] = {}

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        try:
            self._begin(config)
        except Exception as error:
            raise _Carried(error) from None

    def _begin(self, config: DictConfig) -> None:
        folder = Path(config.hydra.sweep.dir)
        launcher = config.hydra.launcher._target_.rpartition(".")[2]
        self.is_launched = launcher != "BasicLauncher"
        params = config.hydra.sweeper.get("params") or {}
        cells = cells_of([*(f"{k}={v}" for k, v in params.items()), *config.hydra.overrides.task])
        self.common = common_to(cells)
        check_multirun_file(config)
        self.input_files = list_shared_inputs(config, cells)
        if self.is_launched:
            self.cores = _share_cores(launcher, config, len(cells))
        self.ledger = SweepProgress.current.begin(folder, cells, watch=self.is_launched)

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        Sweep.current = self if self.ledger else None
        if self.ledger:
            end_with(self.parent)
            self.ledger.record(Entry(list(config.hydra.overrides.task), STARTED))

    def report(self, entry: Entry) -> None:
        """A cell has ended."""
        if self.ledger:
            self.ledger.record(entry)
        if not self.is_launched:
            SweepProgress.current.show(entry)

    def limit(self, jobs: int) -> int:
        """``jobs``, cut to the cell's share of the cores."""
        if self.cores is None:
            return jobs
        return self.cores if jobs < 0 else min(jobs, self.cores)


class _Carried(BaseException):
    """Hydra turns a callback's `Exception` into a warning, and goes on."""


@contextmanager
def callback_errors() -> Iterator[None]:
    """Around Hydra's call: raise whatever kept a sweep from starting."""
    try:
        yield
    except _Carried as carried:
        raise carried.args[0] from None


def _share_cores(launcher: str, config: DictConfig, cells: int) -> int | None:
    """Set the launcher up so that cells do not crowd each other, and give one cell's share."""
    settings, sweeper, cores = config.hydra.launcher, config.hydra.sweeper, joblib.cpu_count()
    limit_jobs(config.jobs, "jobs")  # raises before a launcher requests that many cores
    if launcher == "JoblibLauncher":
        settings.n_jobs = limit_jobs(settings.n_jobs, "hydra.launcher.n_jobs")
        at_once = joblib.effective_n_jobs(settings.n_jobs)
    elif launcher == "LocalLauncher":  # submitit's has no queue, and starts a whole batch at once
        at_once = sweeper.max_batch_size = sweeper.max_batch_size or cores
    elif launcher == "SlurmLauncher":
        settings.cpus_per_task = settings.cpus_per_task or max(config.jobs, 1)
        return settings.cpus_per_task
    else:
        return None
    return max(cores // min(at_once, cells), 1)
