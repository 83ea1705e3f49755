"""Each setting's estimates, and the paired differences between settings.

A setting is the cells that differ only in their seed. A draw is one replication under one seed;
or for a measure without replications, one seed. Cells give a draw the same random numbers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from erclab.experiments.summary.cells import Cell

_ROUNDING = 1e-12
_CHANGE = ["option", "from", "to"]
_STATISTICS = ["difference", "se", "low", "high", "pairs"]


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    estimates
        A row for each setting and ``measure``: ``value``, ``se``, the 95% interval from ``low`` to
        ``high``, and the number of ``draws``.
    differences
        A row for each setting, measure and ``option``, against the setting that has that option's
        first value and is otherwise the same: ``from``, ``to``, ``difference``, ``se``, the 95%
        interval from ``low`` to ``high``, the number of ``pairs``, and ``se_unpaired``.
    effects
        Those differences, averaged over the ``settings`` of the other options.
    """

    estimates: pd.DataFrame
    differences: pd.DataFrame
    effects: pd.DataFrame


def compare(cells: list[Cell], swept: pd.DataFrame, measures: list[str]) -> Comparison:
    """Compare cells, whose options are the rows of ``swept``."""
    options = [name for name in swept if name != "seed"]
    members: dict[tuple, list[Cell]] = {}
    for cell, setting in zip(cells, swept[options].astype(object).to_numpy(), strict=True):
        members.setdefault(tuple(setting), []).append(cell)
    settings = list(members)
    estimates, differences, effects = [], [], []
    for measure in measures:
        draws = _draws(list(members.values()), measure)
        is_share = any(measure in cell.shares for cell in cells)
        average = mean_of_share_gaps if is_share else mean_of_means
        found = [_estimate(members[s], measure, draws[i], is_share) for i, s in enumerate(settings)]
        estimates += [(*s, measure, *numbers) for s, numbers in zip(settings, found, strict=True)]
        for change, pairs in _contrasts(options, settings).items():
            later, first = np.array(pairs).T
            with np.errstate(invalid="ignore"):
                gaps = draws[later] - draws[first]
            # The same formula, reached by another path, differs in its last digits.
            gaps[np.isclose(draws[later], draws[first], _ROUNDING, 0)] = 0
            gaps[np.isinf(draws[later]) | np.isinf(draws[first])] = np.inf
            for (at, base), row in zip(pairs, gaps, strict=True):
                unpaired = np.hypot(found[at][1], found[base][1])
                numbers = average(row[np.newaxis])
                differences.append((*change, *settings[at], measure, *numbers, unpaired))
            used = (~np.isnan(gaps)).any(axis=1).sum()
            effects.append((*change, measure, *average(gaps), used))
    return Comparison(
        pd.DataFrame(
            estimates, columns=[*options, "measure", "value", "se", "low", "high", "draws"]
        ),
        pd.DataFrame(
            differences, columns=[*_CHANGE, *options, "measure", *_STATISTICS, "se_unpaired"]
        ),
        pd.DataFrame(effects, columns=[*_CHANGE, "measure", *_STATISTICS, "settings"]),
    )


def mean_of_means(values: np.ndarray) -> tuple[float, float, float, float, int]:
    """The mean of the rows' means, its standard error, its 95% interval, and the columns used.

    Columns are independent draws, rows need not be independent, and NaN marks a missing value.
    """
    is_there = ~np.isnan(values)
    values, is_there = values[is_there.any(axis=1)], is_there[is_there.any(axis=1)]
    count = int(is_there.any(axis=0).sum())
    if not count or np.isinf(values).any():
        return np.nan, np.nan, np.nan, np.nan, count
    means, sizes = np.nanmean(values, axis=1, keepdims=True), is_there.sum(axis=1, keepdims=True)
    mean = float(means.mean())
    if sizes.min() < 2:  # a row of one value shows nothing of its own error
        return mean, np.nan, np.nan, np.nan, count
    shares = np.where(is_there, values - means, 0) / np.sqrt(sizes * (sizes - 1))
    error = float(np.hypot.reduce(shares.mean(axis=0)))
    # Draws that happen to agree show no spread, which is no proof that there is none.
    varies = error > _ROUNDING * abs(mean)
    margin = error * special.stdtrit(count - 1, 0.975) if varies else np.nan
    return mean, error * varies, mean - margin, mean + margin, count


def mean_of_share_gaps(gaps: np.ndarray) -> tuple[float, float, float, float, int]:
    """`mean_of_means` for differences of yes and no, whose plain interval is far too narrow.

    For the interval, one draw is added in each direction. It is the same in every row, since few
    draws of a rare outcome cannot show that the rows are independent.
    """
    mean, error, _, _, count = mean_of_means(gaps)
    gaps = gaps[~np.isnan(gaps).all(axis=1)]
    if np.isnan(error):
        return mean, error, np.nan, np.nan, count
    added = np.tile([-1, 1], (len(gaps), 1))
    low, high = np.clip(mean_of_means(np.hstack([gaps, added]))[2:4], -1, 1)
    return mean, error, min(low, mean), max(high, mean), count


def label(value: object) -> str:
    """An option's value as it would be typed."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _draws(settings: list[list[Cell]], measure: str) -> np.ndarray:
    """A row a setting, and a column a draw."""

    def of_cell(cell: Cell) -> dict[tuple, float]:
        whole = {None: cell.measures.get(measure, (np.nan,))[0]}
        values = cell.replications.get(measure, whole)
        return {(cell.manifest["seed"], place): value for place, value in values.items()}

    rows = [{k: v for cell in cells for k, v in of_cell(cell).items()} for cells in settings]
    columns = dict.fromkeys(draw for row in rows for draw in row)
    return np.array([[row.get(draw, np.nan) for draw in columns] for row in rows])


def _estimate(
    cells: list[Cell], measure: str, draws: np.ndarray, is_share: bool
) -> tuple[float, float, float, float, int]:
    value, error, low, high, count = mean_of_means(draws[np.newaxis])
    if len(cells) == 1:
        value, error = cells[0].measures.get(measure, (np.nan, np.nan))
        if measure not in cells[0].replications:
            margin = error * special.stdtrit(cells[0].freedom, 0.975)
            low, high = value - margin, value + margin
    if is_share and count > 1:  # Clopper and Pearson's
        yes = np.nansum(draws)
        low = special.betaincinv(yes, count - yes + 1, 0.025) if yes else 0.0
        high = special.betaincinv(yes + 1, count - yes, 0.975) if yes < count else 1.0
    return value, error, low, high, count


def _rank(value: Any) -> Any:
    """A list comes before the lists that add to it, though "," comes before "]"."""
    return value.removesuffix("]") if isinstance(value, str) else value


def _contrasts(options: list[str], settings: list[tuple]) -> dict[tuple, list[tuple[int, int]]]:
    """For each change of one option from its first value, the settings after and before it."""
    places = {setting: place for place, setting in enumerate(settings)}
    contrasts: dict[tuple, list[tuple[int, int]]] = {}
    for at, option in enumerate(options):
        ordered = sorted(settings, key=lambda setting: _rank(setting[at]))
        first = ordered[0][at]
        for setting in ordered:
            base = (*setting[:at], first, *setting[at + 1 :])
            if base != setting and base in places:
                change = option, label(first), label(setting[at])
                contrasts.setdefault(change, []).append((places[setting], places[base]))
    return contrasts
