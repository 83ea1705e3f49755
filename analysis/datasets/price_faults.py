"""Detectors of faults in daily prices. They take arrays that are sorted by security and day.

``keys`` holds one integer per row. The difference of two keys is the number of calendar days
between the rows if they are of one security, and is much larger otherwise.
"""

import numpy as np

# A one-day price ratio beyond this is a change of unit or a code, and not a return.
MAX_DAILY_RATIO = 25

_MAX_STEP_DAYS = 7
_MAX_SPIKE_ROWS, _MAX_LARGE_SPIKE_ROWS, _LARGE_SPIKE = 3, 15, np.log(8)
_MIN_STALE_ROWS, _MIN_STALE_DAYS, _BORDER_ROWS = 10, 13, 5
_BLOCK_ROWS = 20


def find_spikes(
    keys: np.ndarray, closes: np.ndarray, min_ratio: float, returns: np.ndarray | None = None
) -> np.ndarray:
    """Find closes that jump away from their neighbours and return within a few days.

    Parameters
    ----------
    keys, closes
        The rows and their closes.
    min_ratio
        The smallest jump, as a ratio above 1.
    returns
        If given, only jumps that these returns do not share are considered.

    Returns
    -------
    numpy.ndarray
        The indices of the rows.
    """
    growth = closes[1:] / closes[:-1]
    jumps = np.flatnonzero((growth > min_ratio) | (growth < 1 / min_ratio))
    jumps = jumps[keys[jumps + 1] - keys[jumps] <= _MAX_STEP_DAYS]
    if returns is not None:
        jumps = jumps[np.abs(growth[jumps] - 1 - returns[jumps + 1]) > 0.1]
    sizes, lengths = np.log(growth[jumps]), np.diff(jumps)
    max_lengths = np.where(
        np.abs(sizes[:-1]) > _LARGE_SPIKE, _MAX_LARGE_SPIKE_ROWS, _MAX_SPIKE_ROWS
    )
    is_spike = (
        (lengths <= max_lengths)
        & (np.diff(keys[jumps]) <= _MAX_STEP_DAYS * lengths)
        & (np.abs(sizes[:-1] + sizes[1:]) < 0.2 * np.abs(sizes[:-1]))
    )
    return expand_ranges(jumps[:-1][is_spike] + 1, jumps[1:][is_spike])


def find_contradicted_returns(
    keys: np.ndarray, closes: np.ndarray, returns: np.ndarray
) -> np.ndarray:
    """Return the indices of extreme returns on days when the close hardly moved.

    A security's last row is exempt, since it may hold a delisting return.
    """
    rows = np.flatnonzero((returns[1:-1] > 0.5) | (returns[1:-1] < -0.4)) + 1
    rows = rows[keys[rows + 1] - keys[rows - 1] <= 2 * _MAX_STEP_DAYS]
    return rows[np.abs(closes[rows] / closes[rows - 1] - 1) < 0.15]


def find_stale_runs(keys: np.ndarray, is_flat: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find runs of at least ten rows with a zero return.

    Parameters
    ----------
    keys, is_flat
        The rows, and whether each has a return of exactly zero.

    Returns
    -------
    first, last : numpy.ndarray
        The indices of each run's first and last row.
    borders_trading : numpy.ndarray
        Whether the price moves on most of the five days before the run, or after it.
    """
    is_linked = is_flat[1:] & is_flat[:-1]
    linked = np.flatnonzero(is_linked)
    is_linked[linked[keys[linked + 1] - keys[linked] > 4 * _MAX_STEP_DAYS]] = False
    edges = np.flatnonzero(np.diff(is_linked, prepend=False, append=False))
    first, last = edges[::2], edges[1::2]
    is_long = (last - first + 1 >= _MIN_STALE_ROWS) & (
        keys[last] - keys[first] + 2 >= _MIN_STALE_DAYS
    )
    first, last = first[is_long], last[is_long]
    offsets = np.arange(1, _BORDER_ROWS + 1)
    borders_trading = np.zeros(len(first), bool)
    for edge, rows in ((first, first[:, None] - offsets), (last, last[:, None] + offsets)):
        is_near = np.abs(keys.take(rows, mode="clip") - keys[edge, None]) <= 2 * _MAX_STEP_DAYS
        is_move = is_near & ~is_flat.take(rows, mode="clip")
        borders_trading |= is_move.sum(axis=1) > _BORDER_ROWS / 2
    return first, last, borders_trading


def find_returns_in_other_units(returns: np.ndarray, max_typical: float) -> np.ndarray:
    """Find stretches of daily returns that are about 100 times too large, or too small.

    Parameters
    ----------
    returns
        Simple returns.
    max_typical
        The largest plausible median absolute return of 20 consecutive days.

    Returns
    -------
    numpy.ndarray
        A boolean mask of the rows.
    """
    block_count = len(returns) // _BLOCK_ROWS
    sizes = np.abs(returns[: block_count * _BLOCK_ROWS], dtype=np.float32).reshape(-1, _BLOCK_ROWS)
    sizes = np.sort(np.nan_to_num(sizes, copy=False), axis=1)
    medians, maxima = sizes[:, _BLOCK_ROWS // 2], sizes[:, -1]
    is_wrong = medians > max_typical
    if (medians > 0).any():
        usual = np.quantile(medians[medians > 0], 0.9)
        is_wrong |= (medians > 0) & (medians < usual / 50) & (maxima < usual / 10)
    # A change of unit falls inside a block, so the neighbours of a long stretch are affected too.
    is_long = is_wrong[1:] & is_wrong[:-1]
    is_wrong[2:] |= is_long[:-1]
    is_wrong[:-2] |= is_long[1:]
    mask = np.zeros(len(returns), bool)
    mask[: block_count * _BLOCK_ROWS] = is_wrong.repeat(_BLOCK_ROWS)
    return mask


def expand_ranges(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return every index from each of ``first`` to the corresponding ``last``, inclusive."""
    lengths = last - first + 1
    return np.repeat(first - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
