"""What a study is handed besides its options: its input tables, and a way to run work."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from erclab.analysis.parallel import Unit
from erclab.experiments.progress import counting
from erclab.experiments.work.packing import unpack
from erclab.experiments.work.units import UnitStore, unit_name
from erclab.experiments.work.workers import Workers
from erclab.primitives.operators import Operator


@dataclass
class Context:
    """One run of a study.

    Attributes
    ----------
    sources
        The user's file, folder or DataFrame for each option below ``data`` that names one.
    store
        Where finished units are kept, if the study is to be saved.
    operators
        The user's own, by name, which units' formulas may hold.
    seconds
        The time that each stage took.
    """

    sources: Mapping[str, Path | pd.DataFrame]
    workers: Workers = field(default_factory=Workers)
    progress: bool = False
    store: UnitStore | None = None
    operators: Mapping[str, Operator] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    _loops: Iterator[int] = field(default_factory=itertools.count)

    def run(
        self, work: Callable[[Any, Unit], Any], shared: Any, units: Sequence[Unit], /
    ) -> Iterator[Any]:
        """The `Runner` to pass to the analysis. It does only the units that are not stored yet.

        Results must be plain data; see `work.packing`. They are packed and unpacked even if
        nothing is stored, so that a resumed study cannot differ from an unbroken one.
        """
        loop = next(self._loops)
        names = [unit_name(loop, place, unit) for place, unit in enumerate(units)]
        return (unpack(data, self.operators) for data in self._packed(work, shared, units, names))

    def _packed(
        self, work: Callable[[Any, Unit], Any], shared: Any, units: Sequence[Unit], names: list[str]
    ) -> Iterator[bytes]:
        store = self.store or UnitStore()
        missing = {
            name: unit for name, unit in zip(names, units, strict=True) if not store.holds(name)
        }
        label = units[0].key.rpartition(" ")[0] if units else ""
        with (
            counting(label, len(units), len(units) - len(missing), self.progress) as count,
            closing(self.workers.finish(work, shared, dict(missing))) as finished,
        ):
            for name in names:
                # Each is stored as it ends, so that a slow unit keeps no later one at risk.
                while name in missing:
                    ended, data = next(finished)
                    store.put(ended, data)
                    del missing[ended]
                    count()
                if not missing:
                    next(finished, None)  # lets joblib end its loop, which `close` would abort
                yield store.take(name)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a part of the study for the manifest."""
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)
