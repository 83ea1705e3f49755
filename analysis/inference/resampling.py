"""Losses by period, and the stationary bootstrap of their means (Politis and Romano, 1994)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from erclab.analysis.formulas.panel import group_matrix, time_codes
from erclab.analysis.parallel import Seed
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats, Integers

MIN_PERIODS = 11
MAX_DRAWS = 1_000_000
_CELLS_A_BATCH = 2_000_000
_COLUMNS_FOR_BLOCK = 50


def loss_table(losses: Any, prefix: str) -> tuple[Floats, list[Any]]:
    """Losses as rows x models, and the models' names."""
    try:
        frame = pd.DataFrame(losses, copy=False)
        values = frame.to_numpy(float)
    except TypeError, ValueError:
        raise InputError(
            f"The {prefix} losses are not a table of numbers. Give rows x models."
        ) from None
    if not values.size or not np.isfinite(values).all():
        raise InputError(
            f"The {prefix} losses are empty, NaN or infinite. Mend or drop those rows."
        )
    return values, list(frame.columns)


def by_period(values: Floats, dates: Any) -> Floats:
    """A row for each date, in order, whose mean and variance are those of the mean over all rows.

    Events that share a date are then resampled together, and every event keeps an equal weight.
    """
    if dates is not None:
        sums, mean = group_matrix(time_codes(dates, "dates", len(values))), values.mean(axis=0)
        values = mean + sums @ (values - mean) * (sums.shape[0] / len(values))
    if len(values) < MIN_PERIODS:
        raise InputError(f"There are {len(values)} periods of losses. Give at least {MIN_PERIODS}.")
    return values


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of some periods: drawn from a seed, or given as draws x periods of indices."""

    periods: int
    draws: int
    block: float
    seed: Seed
    given: Integers | None

    @classmethod
    def of(
        cls, series: Floats, draws: int, block: float | None, seed: Seed, indices: Any
    ) -> Bootstrap:
        """For periods x columns. Without ``block``, it is the median of the columns' best."""
        if block is None:
            columns = series[:, :: -(-series.shape[1] // _COLUMNS_FOR_BLOCK)].T
            block = max(1.0, float(np.median([block_length(column) for column in columns])))
        given = None if indices is None else np.asarray(indices, np.int64)
        if given is not None and (
            given.shape[1:] != (len(series),) or not np.isin(given, range(len(series))).all()
        ):
            raise InputError(f"indices must be draws x {len(series)} places of periods, from 0.")
        draws = draws if given is None else len(given)
        if not (1 <= draws <= MAX_DRAWS and block >= 1):
            raise InputError(f"Give 1 to {MAX_DRAWS:,} draws, and a block of at least 1.")
        return cls(len(series), draws, block, seed, given)

    def batches(self) -> Iterator[Integers]:
        """Indices, as draws x periods, a few million at a time."""
        if self.given is not None:
            yield self.given
            return
        rng, places = np.random.default_rng(self.seed), np.arange(self.periods)
        size = max(1, _CELLS_A_BATCH // self.periods)
        for done in range(0, self.draws, size):
            shape = (min(size, self.draws - done), self.periods)
            restarts = rng.random(shape) * self.block < 1
            restarts[:, 0] = True
            # Within a block, the index is the place plus one random shift.
            shifts = rng.integers(self.periods, size=restarts.sum())
            yield (places + shifts[restarts.cumsum().reshape(shape) - 1]) % self.periods

    def means(self, series: Floats) -> Floats:
        """Draws x columns. Counts times the series is one matrix product, and copies no row."""
        parts = []
        for indices in self.batches():
            cells = indices + self.periods * np.arange(len(indices))[:, np.newaxis]
            counts = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
            parts.append(counts.astype(float) @ series / self.periods)
        return np.concatenate(parts)


def long_run_variance(series: Floats, block: float) -> Floats:
    """Each column's periods times the variance of its mean under the stationary bootstrap."""
    count, lags = len(series), np.arange(len(series))
    # Politis and Romano's kernel weights the circular autocovariances, so it filters the spectrum.
    weights = np.where(lags, 2, 1) * (1 - lags / count) * (1 - 1 / block) ** lags
    spectrum = np.abs(fft.rfft(series - series.mean(axis=0), axis=0)) ** 2
    mirrored = np.where(2 * lags[: len(spectrum)] % count, 2, 1)  # frequencies that rfft leaves out
    return (mirrored * fft.rfft(weights).real) @ spectrum / count**2


def block_length(series: Any, *, circular: bool = False) -> float:
    """A series' best block for the stationary bootstrap, or the circular one. It can be below 1.

    Politis and White (2004), corrected by Patton, Politis and White (2009), with the `arch`
    package's choices of tuning constants.
    """
    x = by_period(loss_table(series, "series'")[0], None)[:, 0]
    x, count = x - x.mean(), len(x)
    run = max(5, int(np.log10(count)))
    longest = int(np.ceil(np.sqrt(count))) + run
    lags = np.arange(longest + 1)
    products = np.array([x[lag:] @ x[: count - lag] for lag in lags])
    scales = np.array(
        [np.linalg.norm(x[lag + 1 :]) * np.linalg.norm(x[: -lag - 1]) for lag in lags]
    )
    is_small = np.abs(products) < 2 * np.sqrt(np.log10(count) / count) * scales
    quiet = next(
        (lag for lag in range(longest - run + 1) if is_small[lag : lag + run].all()), longest
    )
    width = min(2 * max(quiet, 1), longest)
    tapered = (np.clip(2 * (1 - lags / width), 0, 1) * products)[1:]
    if not (variance := products[0] + 2 * tapered.sum()):
        return 1.0
    best = ((2 * lags[1:] @ tapered / variance) ** 2 * count * (1.5 if circular else 1)) ** (1 / 3)
    return float(min(best, np.ceil(min(3 * np.sqrt(count), count / 3))))
