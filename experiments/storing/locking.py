"""One command at a time in a folder. The lock is the system's, and so ends with its process."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

lazy import filelock

from erclab.primitives.errors import InputError

LOCK_FILE, LEASE_FILE = ".erclab.lock", ".erclab.lease"
LEASE_SECONDS = 30.0

# As on Lustre without its flock option, or NFS without its lock service.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. If nothing is written, no trace of this stays."""
    upwards = folder.absolute(), *folder.absolute().parents
    new = list(takewhile(lambda path: not path.exists(), upwards))
    if not upwards[len(new)].is_dir():
        raise InputError(f"out={folder} is a file, or lies below one. Give a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = _acquire_lock(upwards[0])
    except filelock.Timeout:
        raise InputError(
            f"Another erclab command is working in {folder}. Wait for it to end, or choose "
            "another out."
        ) from None
    try:
        yield
    finally:
        # While it is still ours. Windows refuses, and there filelock removes it.
        with suppress(OSError):
            (upwards[0] / LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):  # they stay unless they are empty
            for path in new:
                path.rmdir()


def _acquire_lock(directory: Path) -> filelock.BaseFileLock:
    """Acquire the operating system's lock, or a lease on a file system that has no locks."""
    # A soft lock would outlive a job that Slurm killed, and keep it from resuming on another node.
    lock: filelock.BaseFileLock = filelock.FileLock(directory / LOCK_FILE, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        # A lease expires once its holder stops renewing it, which takes this long to observe.
        lock = filelock.SoftFileLease(directory / LEASE_FILE, lease_duration=LEASE_SECONDS)
        lock.acquire(timeout=1.5 * LEASE_SECONDS)
    return lock
