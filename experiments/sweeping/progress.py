"""What the command says while a sweep runs: each cell as it ends, and the time left."""

import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from types import TracebackType
from typing import ClassVar

from erclab.experiments.storing.locking import exclusive
from erclab.experiments.sweeping.ledger import (
    FAILED,
    FINISHED,
    REUSED,
    STARTED,
    WAITING,
    Entry,
    Ledger,
    common_to,
)
from erclab.primitives.errors import InputError

_POLL_SECONDS = 0.5


class SweepProgress:
    """A context around Hydra's call, which ends in an `InputError` if any cell did not finish."""

    current: ClassVar[SweepProgress]

    def __init__(self, is_shown: bool) -> None:
        self.is_shown = is_shown
        self.ledger: Ledger | None = None
        self.cells: dict[str, Entry] = {}
        self._lock = ExitStack()
        self._common: set[str] = set()
        self._ended: Counter[str] = Counter()
        self._start, self._stop = time.monotonic(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> SweepProgress:
        SweepProgress.current = self
        return self

    def begin(self, folder: Path, cells: list[list[str]], watch: bool) -> Ledger:
        """Take the folder, and list the cells. With ``watch``, the ledger tells of their ends."""
        self._lock.enter_context(exclusive(folder))
        ledger = Ledger(folder.absolute())
        self.ledger, self._common, self._start = ledger, common_to(cells), time.monotonic()
        self.cells = {entry.cell: entry for entry in (Entry(cell, WAITING) for cell in cells)}
        # An earlier sweep's failures were reported then, and may have been mistakes in typing.
        for cell, state in ledger.states().items():
            if state == FAILED:
                ledger.remove(cell)
        for entry in self.cells.values():
            ledger.record(entry)
        if watch:
            self._watcher.start()
        return ledger

    def show(self, entry: Entry) -> None:
        """Say that a cell has ended."""
        if entry.cell in self.cells and self.cells[entry.cell].state != WAITING:
            self._ended[self.cells[entry.cell].state] -= 1  # the sweep names it twice
        self.cells[entry.cell] = entry
        self._ended[entry.state] += 1
        if not self.is_shown:
            return
        if entry.state == FAILED:
            print(
                f"erclab: {entry.name(self._common)}: {entry.message}", file=sys.stderr, flush=True
            )
        else:
            print(f"== {entry.name(self._common)}\n{entry.message}", flush=True)
        print(self._standing(), file=sys.stderr, flush=True)

    def folders(self) -> list[Path]:
        """Those of the finished cells, in the sweep's order."""
        return [Path(entry.folder) for entry in self.cells.values() if entry.folder]

    def __exit__(
        self, kind: type | None, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        with self._lock:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        if self.ledger is None:
            return
        self._stop.set()
        if self._watcher.is_alive():
            self._watcher.join()
        self._catch_up()
        states = self.ledger.states()
        was_refused = isinstance(error, InputError) and all(
            states.get(cell) == WAITING for cell in self.cells
        )
        for cell, entry in self.cells.items():
            if was_refused or entry.state in (FINISHED, REUSED):
                self.ledger.remove(cell)
        self.ledger.close()
        if error is None or _is_a_launcher_s(error):
            self._require_all(error, states)

    def _require_all(self, error: BaseException | None, states: dict[str, str]) -> None:
        left = [entry for entry in self.cells.values() if entry.state not in (FINISHED, REUSED)]
        if not left:
            return
        lost = [entry.name(self._common) for entry in left if states.get(entry.cell) == STARTED]
        if error is not None:
            detail = f" The launcher stopped: {(str(error).strip() or repr(error)).splitlines()[0]}"
            detail += f" It was running: {'; '.join(lost)}." if lost else ""
        else:
            detail = (
                " See above."
                if self.is_shown
                else f" {left[0].name(self._common)}: {left[0].message}"
            )
        raise InputError(
            f"some cells of the sweep did not finish ({len(left)} of {len(self.cells)}).{detail} "
            "The same command will do only what is missing."
        ) from None

    def _standing(self) -> str:
        ended, finished, failed = self._ended.total(), self._ended[FINISHED], self._ended[FAILED]
        line = f"Sweep: {ended} of {len(self.cells)} cells" + f", {failed} failed" * bool(failed)
        if not finished or ended == len(self.cells):
            return line
        seconds = (time.monotonic() - self._start) / finished * (len(self.cells) - ended)
        return f"{line}, about {timedelta(seconds=round(seconds))} left"

    def _watch(self) -> None:
        while not self._stop.wait(_POLL_SECONDS):
            self._catch_up()

    def _catch_up(self) -> None:
        assert self.ledger is not None
        for cell, state in self.ledger.states().items():
            is_news = cell in self.cells and self.cells[cell].state == WAITING
            if is_news and state not in (WAITING, STARTED) and (e := self.ledger.read(cell, state)):
                self.show(e)


def _is_a_launcher_s(error: BaseException) -> bool:
    """Such as that a cell's process was killed or timed out, or that there is no Slurm."""
    *_, (raiser, _line) = traceback.walk_tb(error.__traceback__)
    launchers = ("joblib.", "submitit.")
    return isinstance(error, Exception) and raiser.f_globals["__name__"].startswith(launchers)
