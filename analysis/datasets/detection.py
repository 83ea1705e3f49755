"""Detectors of faults in a column of numbers. They take arrays, change nothing and ignore NaN."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from erclab.analysis.datasets.roles import Role

_MAX_MAGNITUDE = 1e100  # the square of a larger value can overflow in a sum
_ISOLATION_FACTOR, _MIN_CONTEXT_ROWS = 3, 10
_MIN_SPIKE_COUNT, _SPIKE_FACTOR, _NEIGHBOUR_COUNT = 5, 5, 10
_MAX_CHANCE_COUNT = 0.002
_MIN_SCALE_RATIO = 20
_BOUNDARY_ROWS = 200


@dataclass(frozen=True)
class ScaleChange:
    """A contiguous range of rows whose magnitude differs from that of the other rows.

    Attributes
    ----------
    indices
        The indices, in the given array, of the range's non-zero values, in sort order.
    ratio
        The median magnitude inside the range, divided by the median magnitude outside it.
    """

    indices: np.ndarray
    ratio: float


def compute_typical_size(values: ArrayLike) -> float:
    """Return the median absolute value of the finite non-zero ``values``, or NaN if none."""
    sizes = np.abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else np.nan


def find_missing_codes(values: ArrayLike, role: Role) -> np.ndarray:
    """Find numeric missing-value codes, such as -99.

    One of ``role.missing_codes`` counts as a code if it is far outside the other values, or much
    more frequent than its neighbours. So -99 is valid among surprises in basis points.

    Parameters
    ----------
    values
        The column, before any conversion of its unit.
    role
        Its role.

    Returns
    -------
    numpy.ndarray
        A boolean mask of the codes.
    """
    numbers = np.asarray(values, float)
    # Stata and SAS store single precision, where -99.99 is -99.98999786.
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32)
    is_candidate = np.isin(rounded, np.array(role.missing_codes, np.float32))
    if not is_candidate.any():
        return is_candidate
    others = numbers[~is_candidate & np.isfinite(numbers)]
    if len(others) < _MIN_CONTEXT_ROWS:  # too few values to show that 99 is unusual
        is_candidate &= numbers < 0
    if not len(others):
        return is_candidate
    median, tail = np.quantile(np.abs(others), [0.5, 0.99], method="lower")
    distinct, counts = np.unique(others, return_counts=True)
    integer_fraction = np.mean((others == others.round()) & (others != 0))

    def is_code(candidate: float, count: int) -> bool:
        if abs(candidate) > _ISOLATION_FACTOR * tail or candidate < 0 <= distinct[0]:
            return True
        # Among unrounded values, a sparse tail does not hit a code by chance.
        chance_count = np.mean(np.abs(others - candidate) < 5) * len(others) * integer_fraction / 10
        is_in_tail = abs(candidate) > max(10, 5 * median)
        if is_in_tail and integer_fraction < 0.02 and chance_count < _MAX_CHANCE_COUNT:
            return True
        if -10 < candidate < 100:  # valid values cluster at numbers such as -9 and 99
            return False
        index = distinct.searchsorted(candidate)
        nearest = counts[max(index - _NEIGHBOUR_COUNT, 0) : index + _NEIGHBOUR_COUNT]
        adjacent = counts[np.isin(distinct, (candidate - 1, candidate + 1))]
        return count >= max(_MIN_SPIKE_COUNT, _SPIKE_FACTOR * max(*nearest, *adjacent, 1))

    candidates = zip(*np.unique(rounded[is_candidate], return_counts=True), strict=True)
    return np.isin(rounded, [code for code, count in candidates if is_code(code, count)])


def find_impossible_values(values: ArrayLike, role: Role) -> np.ndarray:
    """Return a boolean mask of the ``values`` that are infinite or outside ``role.valid_range``."""
    numbers = np.asarray(values, float)
    low, high = role.valid_range
    return (numbers < low) | (numbers > high) | (np.abs(numbers) > _MAX_MAGNITUDE)


def list_plausible_units(values: ArrayLike, role: Role) -> list[str]:
    """List the units in which a column's typical size is within ``role.typical_range``.

    Parameters
    ----------
    values
        The column, without missing-value codes.
    role
        Its role, which must have ``units``.

    Returns
    -------
    list of str
        One unit if the reading is certain, several if it is ambiguous, and none if the column is
        implausible. Values below the range are in the standard unit, since no unit is larger.
    """
    size, (low, high) = compute_typical_size(values), role.typical_range
    if not size >= low:
        return [next(iter(role.units))]
    return [unit for unit, multiplier in role.units.items() if low <= size * multiplier <= high]


def find_scale_change(
    values: ArrayLike, order: ArrayLike | None = None, min_row_count: int = 10
) -> ScaleChange | None:
    """Find a range of rows in another unit, such as returns in percent from one year onwards.

    The range must differ from the other rows by a factor of 20 or more, and abruptly: a column that
    is sorted by magnitude, or that trends, has no such range. Time is linear after sorting.

    Parameters
    ----------
    values
        The column, without missing-value codes.
    order
        A sort key for each row, such as its date. None means the given order.
    min_row_count
        The fewest non-zero values inside the range, and outside it.

    Returns
    -------
    ScaleChange or None
        The range, if there is one.
    """
    sizes = np.abs(np.asarray(values, float))
    positions = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
    if order is not None:
        keys = pd.factorize(np.asarray(order)[positions], sort=True)[0]
        positions = positions[np.argsort(keys, kind="stable")]
    if len(positions) < 2 * min_row_count:
        return None
    logs = np.log(sizes[positions])
    median = np.median(logs)
    for sign in (1, -1):
        signed = sign * logs
        # The first threshold finds a short range, and the second one about half of the rows.
        for threshold in (sign * median + np.log(10), signed.mean()):
            start, stop = _find_largest_sum(signed - threshold)
            if not min_row_count <= stop - start <= len(logs) - min_row_count:
                continue
            if not _is_abrupt(signed, start, stop):
                continue
            gap = np.median(signed[start:stop]) - np.median(np.delete(signed, slice(start, stop)))
            if gap >= np.log(_MIN_SCALE_RATIO):
                start, stop = _find_largest_sum(signed - np.median(signed[start:stop]) + gap / 2)
                # Too few rows to be in the other unit are the range's own atypical values.
                start = 0 if start < min_row_count / 2 else start
                stop = len(logs) if len(logs) - stop < min_row_count / 2 else stop
                return ScaleChange(positions[start:stop], float(np.exp(sign * gap)))
    return None


def _find_largest_sum(scores: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of the slice of ``scores`` with the largest sum."""
    sums = np.concatenate(([0], scores.cumsum()))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: stop + 1].argmin()), stop


def _is_abrupt(logs: np.ndarray, start: int, stop: int) -> bool:
    """Test whether ``logs[start:stop]`` exceeds the rows just outside each of its boundaries."""
    width = min(max((stop - start) // 4, 10), _BOUNDARY_ROWS)
    inside = logs[start:stop]
    sides = [
        (inside[:width], logs[max(start - width, 0) : start]),
        (inside[-width:], logs[stop : stop + width]),
    ]
    jumps = [np.median(near) - np.median(far) for near, far in sides if len(far) >= width / 2]
    return bool(jumps) and min(jumps) >= np.log(_MIN_SCALE_RATIO / 2)


def count_chance_duplicates(rows: pd.DataFrame) -> float:
    """Estimate how many rows would equal another row if the columns were independent.

    Rounded values coincide by chance. The estimate is the mean over three fixed permutations of
    the sorted columns, so it does not depend on the order of ``rows``.
    """
    generator = np.random.default_rng(0)
    codes = [np.sort(pd.factorize(rows[column], sort=True)[0]) for column in rows]
    shuffled = (pd.DataFrame(dict(enumerate(map(generator.permutation, codes)))) for _ in range(3))
    return float(np.mean([frame.duplicated(keep=False).sum() for frame in shuffled]))
