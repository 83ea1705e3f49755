"""How far each cell of a sweep has come, in files that any launcher's processes can reach.

A cell has one file, named by its overrides and its state. Finished cells' files go when the sweep
ends, so that what stays is the list of cells that are still to do.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from erclab.experiments.config import deciding
from erclab.experiments.storing.disk import write_atomically

FORMAT_VERSION = 1

WAITING, STARTED, FAILED, FINISHED, REUSED = "waiting", "started", "failed", "finished", "reused"
_STATES = (WAITING, STARTED, FAILED, FINISHED, REUSED)


@dataclass(frozen=True)
class Entry:
    """A cell's state; once it has ended, with its message and any folder."""

    overrides: Sequence[str]
    state: str
    message: str = ""
    folder: str = ""

    @property
    def cell(self) -> str:
        """The same for the same overrides in any order."""
        return hashlib.sha256(repr(sorted(deciding(self.overrides))).encode()).hexdigest()[:16]

    def name(self, common: Collection[str] = ()) -> str:
        """Its overrides, but for those that are ``common`` to all cells."""
        return " ".join(text for text in deciding(self.overrides) if text not in common)


class Ledger:
    """The entries of the sweeps that write to a folder."""

    def __init__(self, sweep_folder: Path) -> None:
        self.folder = sweep_folder / ".sweep"

    def record(self, entry: Entry) -> None:
        content = json.dumps({"format_version": FORMAT_VERSION, **asdict(entry)})
        with suppress(OSError):  # on a full disk, the cell's own error says so
            write_atomically(self.folder / f"{entry.cell}.{entry.state}", content.encode())
            self.remove(entry.cell, set(_STATES) - {entry.state})

    def states(self) -> dict[str, str]:
        """Each cell's state. If a kill left it two, the later."""
        names = {path.name for path in self.folder.glob("[!.]*")}
        cells = sorted({name.partition(".")[0] for name in names})
        return {cell: state for cell in cells for state in _STATES if f"{cell}.{state}" in names}

    def read(self, cell: str, state: str) -> Entry | None:
        """An entry; or None, if the cell has moved on."""
        try:
            stored = json.loads((self.folder / f"{cell}.{state}").read_bytes())
        except OSError, ValueError:
            return None
        return Entry(stored["overrides"], state, stored["message"], stored["folder"])

    def remove(self, cell: str, states: Iterable[str] = _STATES) -> None:
        for state in states:
            (self.folder / f"{cell}.{state}").unlink(missing_ok=True)

    def close(self) -> None:
        with suppress(OSError):  # it stays while it has entries
            self.folder.rmdir()


def common_to(cells: Sequence[Sequence[str]]) -> set[str]:
    """The overrides that every one of several cells has."""
    return set(cells[0]).intersection(*cells[1:]) if len(cells) > 1 else set()


def unfinished_cells(sweep_folder: Path, manifests: Iterable[dict[str, Any]]) -> list[Entry]:
    """The cells that failed; and those waiting or started that have none of these manifests."""
    ledger = Ledger(sweep_folder)
    saved = {Entry(manifest["overrides"], FINISHED).cell for manifest in manifests}
    entries = (
        ledger.read(cell, state)
        for cell, state in ledger.states().items()
        if state == FAILED or (state in (WAITING, STARTED) and cell not in saved)
    )
    return sorted(filter(None, entries), key=lambda entry: entry.name())
