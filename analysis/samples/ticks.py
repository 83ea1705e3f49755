"""The grid that a month's closes lie on: shares trade in ticks, and an adjustment scales those."""

import numpy as np
import scipy.fft

from erclab.analysis.samples.price_history import PriceHistory

# Logs, as steps are; and the error that any step may have.
CENT, HALVING, ROUNDING = np.log(0.01), np.log(2), 1e-4

_MONTHS, _MONTH, _FEWEST_CLOSES = 120, 21, 14
_CYCLES = range(1, 8)
_BINS, _PADDING = 2**13, 4
# How well closes must line up on a grid, where 1 is perfectly. Chance all but never does so.
_ALIGNMENT = 0.86
# Grids that any rounded numbers lie on.
_LAST_DIGITS = 10.0 ** np.arange(-6, -2)


def some(count: int, most: int) -> np.ndarray:
    """Some places, always the same. Even steps could meet every quarter's dividend."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def grids(history: PriceHistory, first: int, last: int) -> np.ndarray:
    """The middle day, log step and its error, of the months between two rows that show a grid."""
    assert history.restated is not None
    starts = np.arange(first, last + 2 - _MONTH, _MONTH)
    found = [
        (history.days(row + _MONTH // 2), *grid)
        for row in starts[some(len(starts), _MONTHS)]
        if (grid := _grid(history.restated[row : row + _MONTH]))
    ]
    table = np.array(found).reshape(-1, 3)
    # Cents between other grids come from rounding, as Stooq's do above 100, and hide the ticks.
    gaps = np.abs(table[:, [1]] - [CENT, CENT - HALVING]).min(axis=1)
    is_cent = gaps < ROUNDING + 4 * table[:, 2]
    others = np.flatnonzero(~is_cent)
    is_rounded = len(others) > 0 and is_cent[others[0] : others[-1]].any()
    return table[~(is_cent & is_rounded)].T


def _grid(closes: np.ndarray) -> tuple[float, float] | None:
    """The log step of the coarsest grid that the closes lie on, and its standard error."""
    closes = closes[np.isfinite(closes)]
    values = np.unique(closes)
    if len(values) < _FEWEST_CLOSES:
        return None
    places = (values - values[0]) / (values[-1] - values[0])
    spikes = np.bincount(np.round(places * _BINS).astype(int)).astype(np.float32)
    # Entry k is the alignment on a grid that has k/_PADDING steps between the extreme closes.
    is_aligned = np.abs(scipy.fft.rfft(spikes, _BINS * _PADDING)) > _ALIGNMENT * len(values)
    is_aligned[: (len(values) - 2) * _PADDING] = False
    if not is_aligned.any():
        return None
    ticks = np.round(places * is_aligned.argmax() / _PADDING)
    (step, _), covariance = np.polyfit(ticks, values, 1, cov=True)
    # Simulated prices that repeat their moves each day, or each few days, are evenly spaced too.
    moves = np.diff(closes)
    is_steady = any(
        2 * np.count_nonzero(abs(moves[lag:] - moves[:-lag]) < step / 2) > len(moves) - lag
        for lag in _CYCLES
    )
    if is_steady or np.abs(step / _LAST_DIGITS - 1).min() < 0.01:
        return None
    return np.log(step), np.sqrt(covariance[0, 0]) / step
