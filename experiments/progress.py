"""What a study says while it works: bars on a terminal, and a few plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm

from erclab.primitives.kernels.jit import is_cache_writable

# The seconds between a log's lines double, from the one to the other.
_FIRST_PAUSE, _LONGEST_PAUSE = 10, 600


@contextmanager
def counting(label: str, total: int, done: int, is_shown: bool) -> Iterator[Callable[[], Any]]:
    """Gives what to call as each unit ends. ``done`` of them had ended before."""
    if is_shown and not sys.stderr.isatty():
        yield _Lines(label, total, done).update
        return
    with _Bar(None, label, total, initial=done, disable=not is_shown, mininterval=0.5) as bar:
        yield bar.update


@contextmanager
def explaining_waits(is_shown: bool) -> Iterator[None]:
    """Say so if numba starts to compile."""
    with event.install_listener("numba:compile", _CompileNotice(is_shown)):
        yield


class _Bar(tqdm):
    # tqdm's own is a semaphore of the system, which a killed launcher's worker would leak.
    _lock = threading.RLock()


class _Lines:
    def __init__(self, label: str, total: int, done: int) -> None:
        self.label, self.total, self.stored, self.done = label, total, done, done
        self.start, self.due = time.monotonic(), float(_FIRST_PAUSE)

    def update(self) -> None:
        self.done += 1
        seconds, left = time.monotonic() - self.start, self.total - self.done
        if left and seconds < self.due:
            return
        self.due = seconds + min(seconds, _LONGEST_PAUSE)
        line = f"{self.label}: {self.done} of {self.total} in {tqdm.format_interval(seconds)}"
        if left:
            line += (
                f", about {tqdm.format_interval(seconds / (self.done - self.stored) * left)} left"
            )
        print(line, file=sys.stderr, flush=True)


class _CompileNotice(event.Listener):
    def __init__(self, is_due: bool) -> None:
        self.is_due = is_due

    def on_start(self, _event: Any) -> None:
        if self.is_due:
            self.is_due = False
            notice = (
                "Later runs reuse the engine, but not your own operators."
                if is_cache_writable()
                else "Set NUMBA_CACHE_DIR to a writable directory, so that later runs reuse it."
            )
            _Bar.write(f"Compiling for this machine. {notice}", sys.stderr)

    def on_end(self, _event: Any) -> None:
        pass
