"""A loop's work and data as another process gets them: packed once, and opened once a worker.

A parcel is a pickle, as all that joblib and Dask send is. It is never stored.
"""

import os
import pickle
import threading
import uuid
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from erclab.analysis.parallel import Unit, one_thread, run_alone
from erclab.experiments.storing.source import OwnCode, erclab_digest
from erclab.experiments.work.orphans import end_with
from erclab.experiments.work.packing import pack
from erclab.primitives.errors import InputError

Work = Callable[[Any, Unit], Any]

OTHER_CODE = (
    "A worker has another erclab, or other versions of its libraries. Install the same as here, "
    "and restart the workers."
)

_OPENING = threading.Lock()
_opened: dict[str, tuple[Work, Any]] = {}
_installed: list[OwnCode] = [OwnCode()]


def wrap(work: Work, shared: Any, own_code: OwnCode) -> tuple[str, np.ndarray]:
    """A parcel's label, and its contents: an array, so that joblib maps a large one into memory."""
    contents = pickle.dumps((own_code, os.getpid(), cloudpickle.dumps((work, shared))))
    return f"{erclab_digest()}-{uuid.uuid4().hex}", np.frombuffer(contents, np.uint8)


def finish(work: Work, shared: Any, name: str, unit: Unit) -> tuple[str, bytes]:
    """Do a unit, and pack its result."""
    return name, pack(run_alone(work, shared, unit))


def finish_from(label: str, contents: np.ndarray, name: str, unit: Unit) -> tuple[str, bytes]:
    """`finish`, on a worker."""
    with _OPENING:
        if label not in _opened:
            _opened.clear()
            _opened[label] = _open(label, contents)
        work, shared = _opened[label]
    return finish(work, shared, name, unit)


def _open(label: str, contents: np.ndarray) -> tuple[Work, Any]:
    if not label.startswith(erclab_digest()):
        raise InputError(OTHER_CODE)
    own_code, parent, work_and_data = pickle.loads(contents.data)
    end_with(parent)
    # For good: on a worker of several threads, a unit that ended would lift it for the others.
    one_thread()
    if own_code != _installed[0]:
        own_code.install()
        _installed[0] = own_code
    return pickle.loads(work_and_data)
