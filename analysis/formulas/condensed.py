"""A few cells that stand for many rows, so that a search's time does not grow with the sample."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from erclab.analysis.formulas.observations import Observations, bin_rows, cell_means, typical_size
from erclab.primitives.evaluation import run_member
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.population import Population

_SCREEN_BINS = 12
_SCREEN_F = 2.5
# An input that shows no effect of its own may still act with another, so it gets some cuts.
_IDLE_SCALE = 0.3
_TIED = 1e-9  # a spread below this share of the sum of squares is rounding error


class View(NamedTuple):
    """Cells to score on, and the sum of squares within each, which no formula can explain."""

    cells: Observations
    within: Floats

    @property
    def unexplainable(self) -> float:
        """The loss to add, so that a score on the cells estimates that on all the rows."""
        return float(self.within.sum())


@dataclass(frozen=True)
class Condensed:
    """The data, each row's cell, and the cells' means."""

    data: Observations
    cells: Integers
    means: Observations

    @classmethod
    def of(cls, data: Observations, limit: int) -> Condensed:
        """At most ``limit`` cells. One input's are narrow bins, which never mix signs."""
        cells = bin_rows(data.columns[0], limit) if len(data.columns) == 1 else _cut(data, limit)
        return cls(data, cells, cell_means(data, cells))

    def view(self, guide: Population | None = None) -> View:
        """The cells' targets: a guide's value at their centres, plus its mean error in them.

        Plain means are biased wherever the curve bends within a cell. With a guide, only what it
        gets wrong can do so, and its own loss is exact.
        """
        errors, centres = self.data.target, np.zeros(len(self.means))
        if guide is not None:
            errors = errors - run_member(guide, 0, self.data.columns)[0]
            centres = run_member(guide, 0, self.means.columns)[0]
        means = np.bincount(self.cells, self.data.weights * errors) / self.means.weights
        with np.errstate(all="ignore"):
            within = np.bincount(self.cells, self.data.weights * (errors - means[self.cells]) ** 2)
        # A formula fitted to the centres can run wild on rows far from them.
        if guide is not None and not within.sum() <= self.data.weights @ self.data.target**2:
            return self.view()
        return View(replace(self.means, target=centres + means), within.astype(float))


def _cut(data: Observations, limit: int) -> Integers:
    """Cut the widest cells in two, each across its widest input, until there are enough."""
    if len(data) <= limit:
        return np.arange(len(data))
    reach = np.array([_reach(column, data) for column in data.columns])
    cells, rows, count = np.zeros(len(data), np.int64), np.arange(len(data)), 1
    while count < limit:
        sizes = np.bincount(cells)
        centres = np.array([np.bincount(cells, column) for column in reach]) / sizes
        spreads = np.array([np.bincount(cells, column**2) for column in reach])
        squares, spreads = spreads.max(axis=0), spreads - sizes * centres**2
        widest, widths = spreads.argmax(axis=0), spreads.max(axis=0)
        order = np.argsort(-widths, kind="stable")[: min(count // 2 + 1, limit - count)]
        if not len(order := order[widths[order] > _TIED * squares[order]]):
            break
        cuts, values = centres[widest, np.arange(count)], reach[widest[cells], rows]
        positives = np.bincount(cells, values > 0)
        # Earnings data jumps and bends at zero, so cut there if it is near the middle.
        cuts[(cuts**2 < widths / sizes / 4) & (positives > 0) & (positives < sizes)] = 0.0
        new = np.arange(count)
        new[order] = count + np.arange(len(order))
        cells = np.where(values > cuts[cells], new[cells], cells)
        count += len(order)
    return cells


def _reach(column: Floats, data: Observations) -> Floats:
    """An input with its tails drawn in, on a scale that says how much it matters."""
    reach = np.arcsinh(column / typical_size(column))
    bins = np.searchsorted(np.quantile(column, np.linspace(0, 1, _SCREEN_BINS + 1)), column)
    matters = max(_f_ratio(bins, y) for y in (data.target, np.abs(data.target))) > _SCREEN_F
    return reach / (reach.std() or 1.0) * (1.0 if matters else _IDLE_SCALE)


def _f_ratio(bins: Integers, y: Floats) -> float:
    counts = np.bincount(bins)
    between = (np.bincount(bins, y - y.mean()) ** 2 / np.maximum(counts, 1)).sum()
    return float(between / max(int(np.count_nonzero(counts)) - 1, 1) / (y.var() or 1.0))
