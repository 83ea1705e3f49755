"""Units on a running Dask cluster, through joblib's backend."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import distributed
import joblib
import numpy as np
from joblib._dask import DaskDistributedBackend

from erclab.experiments.config import Cluster
from erclab.experiments.storing.source import erclab_digest
from erclab.experiments.work.parcels import OTHER_CODE
from erclab.primitives.errors import InputError


@contextmanager
def connect(cluster: Cluster) -> Iterator[distributed.Client]:
    """A client of a scheduler that has workers, all of them with this very erclab."""
    file = cluster.scheduler_file and Path(cluster.scheduler_file).expanduser()
    if file and not file.is_file():  # Dask would wait for it for ever
        raise InputError(f"cluster.scheduler_file={file} does not exist. Start the scheduler.")
    where = cluster.address or file
    try:
        client = distributed.Client(
            cluster.address, timeout=cluster.wait, scheduler_file=file, set_as_default=False
        )
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answered at {where}. Check the address, and that it is running."
        ) from None
    try:
        _require_workers(client, cluster.wait)
        yield client
    finally:
        client.close()


def send(client: distributed.Client, label: str, contents: np.ndarray) -> distributed.Future:
    """Hand a parcel to the cluster, once.

    Scattered data is lost with the workers that hold it, and Dask drops spare copies. A task's
    argument stays with the scheduler, which gives it to another worker.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(np.asarray, contents, key=f"parcel-{label}")


def run(client: distributed.Client, calls: Iterable[Any]) -> Iterator[Any]:
    """The calls' results, as they end."""
    # All at once, so that workers which join later have work too.
    parallel = joblib.Parallel(
        -1,
        _Backend(client=client),
        return_as="generator_unordered",
        pre_dispatch="all",
        batch_size=1,
    )
    try:
        yield from parallel(calls)
    except distributed.KilledWorker:
        raise InputError(
            "Several Dask workers died on the same unit, most likely for want of memory. Give "
            "each more, and run the command again."
        ) from None
    except CancelledError:
        raise InputError("The Dask scheduler went away. Run the command again.") from None


def _require_workers(client: distributed.Client, seconds: float) -> None:
    try:
        client.wait_for_workers(1, seconds)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler had no worker after {seconds:g} s. Start one, or raise "
            "cluster.wait."
        ) from None
    # A worker that died meanwhile gives an OSError, and does no harm.
    answers = client.run(erclab_digest, on_error="return").values()
    if any(answer != erclab_digest() and not isinstance(answer, OSError) for answer in answers):
        raise InputError(OTHER_CODE)


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """For a cluster that is down to one thread, joblib would do the work here instead."""
        return 2

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        """joblib does not pass on an error of Dask's, and would wait for the task for ever."""

        def pass_on(done: Any) -> None:
            if done.exception() is not None:
                callback(done.exception())

        future = super().submit(func, callback)
        future.add_done_callback(pass_on)
        return future
