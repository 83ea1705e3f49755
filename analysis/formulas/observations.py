"""Checked data for a regression, the unit-free view that a search takes, and bins of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.primitives.errors import InputError
from erclab.primitives.evaluation import prepare_rows
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.kernels.tables import Rows

MIN_ROWS = 5

# Rounding to this many bits erases the last-digit traces that units and row order leave.
_BITS = 30
# An input this many times its range from zero cannot be told from a constant until it is centred.
_FAR_FROM_ZERO = 20
_LARGEST = 1e100


@dataclass(frozen=True)
class Observations:
    """Finite data: ``columns`` is inputs x rows, and the weights are positive."""

    columns: Floats
    target: Floats
    weights: Floats

    @classmethod
    def checked(
        cls, inputs: dict[str, Any], target: Any, weights: Any = None, target_name: str = "y"
    ) -> Observations:
        """From loose input. Rows of zero weight are left out."""
        y = as_numbers(target, target_name)
        columns = [as_numbers(column, name, len(y)) for name, column in inputs.items()]
        w = np.ones(len(y)) if weights is None else as_numbers(weights, "weights", len(y))
        if (w < 0).any() or (len(w) and not w.any()):
            raise InputError("The weights are negative or all zero. Give weights of 0 or more.")
        return cls(np.array(columns).reshape(len(inputs), len(y)), y, w).take(w > 0)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Any) -> Observations:
        columns = np.ascontiguousarray(self.columns[:, rows])
        return Observations(columns, self.target[rows], self.weights[rows])

    def mean(self, values: Floats) -> float:
        return float((self.weights * values).sum() / self.weights.sum())

    def variance(self) -> float:
        return self.mean((self.target - self.mean(self.target)) ** 2)

    def total_squares(self) -> float:
        return self.variance() * self.weights.sum()

    def fingerprints(self) -> bytes:
        """A hash of each row, by which other data can be seen to overlap with this."""
        return self._hashes().tobytes()

    def overlaps(self, fingerprints: bytes) -> bool:
        """Whether more rows match than would by chance, as rounded values do among themselves."""
        theirs = pd.Series(np.frombuffer(fingerprints, np.uint64))
        chance, share = (
            theirs.duplicated(keep=False).mean(),
            pd.Series(self._hashes()).isin(theirs).mean(),
        )
        doubt = 3 * np.sqrt(chance * (1 - chance) / min(len(self), len(theirs)))
        return bool(share == 1 or share > chance + doubt + 0.05 * (1 - chance))

    def _hashes(self) -> np.ndarray:
        return pd.util.hash_pandas_object(
            pd.DataFrame(np.column_stack([*self.columns[:1], self.target])), index=False
        ).to_numpy()

    def as_rows(self) -> Rows:
        return prepare_rows(self.columns, self.target, self.weights)


def require_same_order(*arguments: Any) -> None:
    """Rows are paired by place, which is a mistake if pandas objects hold them in other orders."""
    indexes = [one.index for one in arguments if isinstance(one, pd.Series | pd.DataFrame)]
    for index in indexes[1:]:
        is_like = len(index) == len(indexes[0]) and not index.equals(indexes[0])
        if is_like and index.isin(indexes[0]).all():
            raise InputError(
                "Two arguments have the same index in different orders. Sort them alike, or give "
                "arrays to pair the rows by place."
            )


def weighted_rows(weights: Any, rows: int) -> np.ndarray:
    """Which rows `Observations.checked` keeps."""
    return np.full(rows, True) if weights is None else np.asarray(weights, float) > 0


def as_numbers(values: Any, name: str, length: int | None = None) -> Floats:
    """One column of finite numbers, or a message that says what is wrong with it."""
    if np.ndim(values) != 1 or (length is not None and len(values) != length):
        raise InputError(f"{name!r} has the shape {np.shape(values)}. Give one value for each row.")
    column = pd.Series(values)
    if column.dtype.kind in "mMc":
        raise InputError(f"{name!r} holds {column.dtype} values. Convert them to real numbers.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~(np.abs(numbers) < _LARGEST)).any():
        raise InputError(
            f"{name!r} is NaN, infinite or not a number in {bad.sum():,} row(s), first "
            f"{column[bad].iloc[0]!r} in row {column.index[bad][0]!r}. Mend or drop those rows."
        )
    return numbers


@dataclass(frozen=True)
class Units:
    """Standard data is ``(x - centres) / scales`` and ``(y - mean) / spread``."""

    centres: Sequence[float]
    scales: Sequence[float]
    mean: float
    spread: float


def standardise(data: Observations) -> tuple[Observations, Units]:
    """The same data in any units or order gives the same arrays, sorted, with weights of sum 1.

    Inputs are scaled but not centred, since zero and the sign have meaning.
    """
    data = _merge_copies(data.take(np.lexsort((data.weights, data.target, *data.columns[::-1]))))
    low, high = data.columns.min(axis=1), data.columns.max(axis=1)
    is_far = np.maximum(low, -high) > _FAR_FROM_ZERO * (high - low)
    centres = np.where(is_far, low, 0.0)
    columns = data.columns - centres[:, np.newaxis]
    scales = np.array([typical_size(x) for x in columns])
    units = Units(centres.tolist(), scales.tolist(), data.mean(data.target), data.variance() ** 0.5)
    standard = Observations(
        _round_relative(columns / scales[:, np.newaxis]),
        np.round((data.target - units.mean) / units.spread * 2.0**_BITS) / 2.0**_BITS,
        _round_relative(data.weights / data.weights.sum()),
    )
    return standard, units


def bin_rows(x: Floats, limit: int) -> Integers:
    """Each row's bin: its own value's, if there are at most ``limit`` values."""
    values, cells, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) <= limit:
        return cells
    # Half the edges follow the ranks and half the values, so the tails get their share.
    reach = np.arcsinh(values / np.median(np.abs(values)))
    place = counts.cumsum() / len(x) + (reach - reach[0]) / (reach[-1] - reach[0])
    bins = np.floor(place / 2 * (limit - 3)) + np.sign(values)
    return np.unique(bins, return_inverse=True)[1][cells]


def cell_means(data: Observations, cells: Integers) -> Observations:
    """A row for each cell, with its total weight."""
    weights = np.bincount(cells, data.weights).astype(float)
    means = [np.bincount(cells, data.weights * v) / weights for v in (*data.columns, data.target)]
    return Observations(np.array(means[:-1]), means[-1], weights)


def typical_size(x: Floats) -> float:
    """The median size of the values that are not zero."""
    return float(np.median(np.abs(x[x != 0]))) if x.any() else 1.0


def _merge_copies(data: Observations) -> Observations:
    """Sorted rows that share their inputs and all agree on the target count as one.

    Such copies say nothing of the noise. So a repeated row is the same as a doubled weight.
    They all stay if too few rows would be left to search.
    """
    is_first = np.concatenate(([True], (np.diff(data.columns) != 0).any(axis=0)))
    starts = np.flatnonzero(is_first)
    agree = np.minimum.reduceat(data.target, starts) == np.maximum.reduceat(data.target, starts)
    kept = np.flatnonzero(is_first | ~agree[is_first.cumsum() - 1])
    if len(kept) < MIN_ROWS:
        return data
    return replace(data.take(kept), weights=np.add.reduceat(data.weights, kept))


def _round_relative(values: Floats) -> Floats:
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(mantissas * 2.0**_BITS), exponents - _BITS)
