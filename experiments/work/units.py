"""The finished units of an unfinished study, kept so that running it again can skip them."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from erclab.analysis.parallel import Unit
from erclab.experiments.storing.disk import write_atomically

UNFINISHED = ".unfinished"

_FORMAT = b"erclab unit, format 1\n"
_HEADER_BYTES = len(_FORMAT) + hashlib.sha256().digest_size


@dataclass
class UnitStore:
    """Packed results by name: a file each in ``folder``, or without one, in memory until taken."""

    folder: Path | None = None
    _waiting: dict[str, bytes] = field(default_factory=dict)

    def holds(self, name: str) -> bool:
        """Whether the unit is there and whole. One that a power cut spoiled is done again."""
        if self.folder is None or not (self.folder / name).is_file():
            return False
        content = (self.folder / name).read_bytes()
        return content[:_HEADER_BYTES] == _header(content[_HEADER_BYTES:])

    def put(self, name: str, data: bytes) -> None:
        if self.folder is None:
            self._waiting[name] = data
        else:
            write_atomically(self.folder / name, _header(data) + data)

    def take(self, name: str) -> bytes:
        if self.folder is None:
            return self._waiting.pop(name)
        return (self.folder / name).read_bytes()[_HEADER_BYTES:]


def unit_name(loop: int, place: int, unit: Unit) -> str:
    """A file name for the unit at a place in the study's first, second, ... parallel loop."""
    identity = repr((unit.key, unit.seed.entropy, unit.seed.spawn_key))
    return f"{loop}-{place}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.unit"


def units_folder(study_folder: Path, settings_key: str, key: str) -> Path:
    """Where a study's units go. Those of other settings, data or code lie beside them."""
    return study_folder / UNFINISHED / settings_key[:16] / key[:16]


def discard(units: Path) -> None:
    """Remove a finished study's units, and any that other code left of the same study."""
    shutil.rmtree(units.parent, ignore_errors=True)
    with suppress(OSError):  # it stays if it has the work of other settings
        units.parents[1].rmdir()


def _header(data: bytes) -> bytes:
    return _FORMAT + hashlib.sha256(data).digest()
