"""Detection of splits in closes that have no split factor, adjusted close or returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from erclab.analysis.samples.event_windows import day_zero
from erclab.analysis.samples.market import Market
from erclab.analysis.samples.price_history import PriceHistory, key_of
from erclab.analysis.samples.timing import UNKNOWN, day_numbers

WHOLE_SPLITS = np.log([2, 3, 4, 5, 6, 7, 8, 10, 15, 20])

# New shares per old share, with a rough prior weight. Reverse splits have whole ratios.
_SPLIT_WEIGHTS: dict[float, float] = {
    **{5 / 4: 2, 4 / 3: 2, 3 / 2: 14, 2.0: 30, 5 / 2: 1, 3.0: 8, 4.0: 4, 5.0: 3, 10.0: 2},
    **{float(ratio): 0.5 for ratio in (6, 7, 8, 15, 20, 25, 30, 40, 50)},
    **{1 / ratio: 3 for ratio in (2, 3, 4, 5, 10)},
    **{1 / ratio: 1 for ratio in (6, 7, 8, 12, 15, 20, 25, 30, 40, 50)},
}
_SPLITS = np.log(list(_SPLIT_WEIGHTS))
_MIN_FALL, _MIN_RISE = 0.17, 0.55
_NEIGHBOUR_ROWS, _MIN_JUMP_SIGMAS = 10, 6
# The standard deviation of the day's own return, at least, and on the day of a reaction.
_MIN_SIGMA, _REACTION_SIGMA = 0.008, 0.05
# Real falls beyond the minimum have a Lomax distribution, and 5% of real jumps are rises.
_JUMP_SHAPE, _JUMP_SCALE, _RISE_FRACTION = 4, 0.4, 0.05
_EM_ITERATIONS = 50
_MIN_SPLIT_FRACTION, _MIN_DOUBLING_FRACTION = 0.4, 0.01
_LIKELY_PROBABILITY, _CONFIRMING_PROBABILITY = 0.6, 0.95
_MIN_CONFIRMING_COUNT, _MAX_DOUBTFUL_COUNT = 3, 10
_NEARBY_DAYS, _MAX_QUARTER_DAYS = 200, 150


@dataclass(frozen=True)
class DetectedSplits:
    """Jumps in the closes that have the ratio of a split.

    Attributes
    ----------
    rows, ratios
        The first row after each split, in increasing order, and its new shares per old share.
    is_confirmed
        Whether the file's other jumps, or the earnings' factors, rule out a crash.
    is_as_traded
        Whether the closes are unadjusted, if the jumps or the earnings' factors show it.
    is_unreliable
        Whether the closes have many splits among even more real jumps, so that some are missed.
    """

    rows: np.ndarray
    ratios: np.ndarray
    is_confirmed: np.ndarray
    is_as_traded: bool | None
    is_unreliable: bool


def is_near(log_ratios: np.ndarray, targets: np.ndarray, tolerance: float) -> np.ndarray:
    """Test which of ``log_ratios`` are within ``tolerance`` of any of ``targets``."""
    return (np.abs(np.asarray(log_ratios)[:, None] - targets) < tolerance).any(axis=1)


def detect_splits(history: PriceHistory, market: Market, rows: pd.DataFrame) -> DetectedSplits:
    """Find the splits in unadjusted closes.

    An isolated one-day jump is either a split, at a common ratio plus that day's return, or a real
    move, which favours no ratio. The weights of this mixture are fitted to the file's jumps. The
    closes count as unadjusted if splits, or 2-for-1 splits alone, have a substantial weight.

    Parameters
    ----------
    history, market
        The prices and the market.
    rows
        The announcements: ``security``, ``date``, ``timing``, ``actual``, and optionally
        ``estimate`` and the cumulative ``actual_factor`` or ``split_factor``.

    Returns
    -------
    DetectedSplits
        No rows if the closes are known to be adjusted, or do not seem unadjusted.
    """
    changes = _list_factor_changes(rows, history)
    if history.is_adjusted or history.is_as_traded is False:
        jumps = pd.DataFrame({"row": 0, "size": 0.0, "sigma": 0.0, "key": 0}, range(0))
    else:
        jumps = _list_isolated_jumps(history, market)
    sizes, keys = jumps["size"].to_numpy(), jumps["key"].to_numpy()
    news = _get_news_signs(rows, market).reindex(keys).to_numpy()
    probabilities = _compute_split_probabilities(sizes, jumps["sigma"].to_numpy(), news)
    splits, probability = _SPLITS[probabilities.argmax(axis=1)], probabilities.sum(axis=1)
    recorded = _match_factor_changes(keys, sizes, changes)
    is_recorded, is_likely = ~np.isnan(recorded), probability > _LIKELY_PROBABILITY
    is_unadjusted = (
        bool(history.is_as_traded)
        or is_recorded.any()
        or is_likely.sum() > _MIN_SPLIT_FRACTION * len(jumps)
        or (is_likely & (splits == np.log(2))).sum() > max(_MIN_DOUBLING_FRACTION * len(jumps), 10)
    )
    is_split = (is_likely & is_unadjusted) | is_recorded
    is_clear = is_split & (probabilities.max(axis=1) > _CONFIRMING_PROBABILITY)
    is_confirmed = is_recorded | (is_clear & (is_clear.sum() >= _MIN_CONFIRMING_COUNT))
    is_as_traded = history.is_as_traded
    if is_as_traded is None and (is_confirmed.any() or len(changes)):
        is_as_traded = bool(is_split.any())
    ratios = np.exp(np.where(is_recorded, recorded, splits))
    is_unreliable = bool(_MAX_DOUBTFUL_COUNT < (is_split & ~is_confirmed).sum() < (~is_split).sum())
    split_rows = jumps["row"].to_numpy()[is_split]
    return DetectedSplits(
        split_rows, ratios[is_split], is_confirmed[is_split], is_as_traded, is_unreliable
    )


def _compute_split_probabilities(
    sizes: np.ndarray, sigmas: np.ndarray, news: np.ndarray
) -> np.ndarray:
    """Return each jump's posterior probability of being each of `_SPLITS`, by the EM algorithm.

    ``news`` is the sign of the surprise for a jump on the day of a reaction, and otherwise NaN.
    """
    is_reaction = ~np.isnan(news)
    sigmas = np.where(is_reaction, np.hypot(sigmas, _REACTION_SIGMA), sigmas.clip(_MIN_SIGMA))
    # Student's t with 4 degrees of freedom, since daily returns have heavy tails.
    scores = (sizes[:, None] - _SPLITS) / sigmas[:, None]
    split_densities = 0.375 * (1 + scores**2 / 4) ** -2.5 / sigmas[:, None]
    split_densities[is_reaction[:, None] & (np.abs(_SPLITS) < np.log(1.4))] = 0
    excess = np.where(sizes > 0, sizes - _MIN_FALL, -sizes - _MIN_RISE)
    real_densities = _JUMP_SHAPE / _JUMP_SCALE * (1 + excess / _JUMP_SCALE) ** -(_JUMP_SHAPE + 1)
    real_densities *= np.where(sizes > 0, 1 - _RISE_FRACTION, _RISE_FRACTION)
    # Real moves gather at announcements, and follow the sign of the surprise.
    real_densities *= np.where(is_reaction, np.where(news * sizes < 0, 4, 0.5), 1)
    densities = np.column_stack([split_densities, real_densities])
    prior = np.array(list(_SPLIT_WEIGHTS.values()))
    weights = prior = np.append(prior / prior.sum(), 1)
    for _ in range(_EM_ITERATIONS):
        posterior = densities * weights
        posterior /= posterior.sum(axis=1, keepdims=True)
        # Leave-one-out, or a lone jump would confirm whichever ratio is nearest to it.
        weights = prior + posterior.sum(axis=0) - posterior
    return posterior[:, :-1]


def _list_isolated_jumps(history: PriceHistory, market: Market) -> pd.DataFrame:
    """Return each jump's ``row``, ``key``, ``size`` (its log fall) and daily ``sigma``."""
    assert history.level is not None
    level = history.level
    growth = level[1:] / level[:-1]
    rows = np.flatnonzero((growth < np.exp(-_MIN_FALL)) | (growth > np.exp(_MIN_RISE))) + 1
    rows = rows[history.follows(rows)]
    offsets = np.delete(np.arange(-_NEIGHBOUR_ROWS, _NEIGHBOUR_ROWS + 1), _NEIGHBOUR_ROWS)
    neighbours = (rows[:, None] + offsets).clip(1, len(level) - 1)
    moves = np.nan_to_num(np.abs(np.log(growth[neighbours - 1])))
    sigmas = 1.48 * np.median(moves, axis=1)
    days = history.days(rows)
    positions = market.days.searchsorted(days).clip(max=len(market.days) - 1)
    index_returns = np.where(market.days[positions] == days, market.returns[positions], 0)
    sizes = np.log1p(np.nan_to_num(index_returns)) - np.log(growth[rows - 1])
    jumps = pd.DataFrame({"row": rows, "size": sizes, "sigma": sigmas, "key": history.keys[rows]})
    is_large = (sizes > _MIN_FALL) | (sizes < -_MIN_RISE)
    return jumps[is_large & (np.abs(sizes) > _MIN_JUMP_SIGMAS * sigmas)]


def _get_news_signs(rows: pd.DataFrame, market: Market) -> pd.Series:
    """Return the sign of the surprise, by the key of each day on which the price could react."""
    signs = np.sign(rows["actual"] - rows.get("estimate", np.nan)).fillna(0).to_numpy()
    day0, securities = day_zero(rows, market), rows["security"].to_numpy()
    days = (day0, day0 + (rows["timing"] == UNKNOWN).to_numpy())
    keys = [key_of(securities, market.days.take(positions, mode="clip")) for positions in days]
    return pd.Series(np.tile(signs, 2)).groupby(np.concatenate(keys)).mean()


def _list_factor_changes(rows: pd.DataFrame, history: PriceHistory) -> pd.DataFrame:
    """Return the ``key`` and log ``size`` of each split between two consecutive announcements."""
    factors = rows.get("actual_factor", rows.get("split_factor", np.nan))
    events = rows[["security"]].assign(day=day_numbers(rows["date"]), factor=factors)
    events = events[events["security"] >= 0].dropna().drop_duplicates(["security", "day"])
    events = events.sort_values(["security", "day"])
    previous = events.groupby("security")[["day", "factor"]].shift()
    sizes = np.log(previous["factor"] / events["factor"])
    first_days, last_days = history.span(events["security"].to_numpy())
    is_change = (
        ((sizes > _MIN_FALL) | (sizes < -_MIN_RISE))
        & (events["day"] - previous["day"] <= _MAX_QUARTER_DAYS)
        & (previous["day"] >= first_days)
        & (events["day"] <= last_days)
    )
    keys = key_of(events["security"].to_numpy(), events["day"].to_numpy())
    return pd.DataFrame({"key": keys, "size": sizes})[is_change]


def _match_factor_changes(keys: np.ndarray, sizes: np.ndarray, changes: pd.DataFrame) -> np.ndarray:
    """Return the log ratio of the recorded split that each jump matches, or NaN."""
    matched = pd.merge_asof(
        pd.DataFrame({"key": keys}), changes, on="key", direction="nearest", tolerance=_NEARBY_DAYS
    )["size"].to_numpy()
    return np.where(np.abs(sizes - matched) < np.minimum(0.2, np.abs(matched) / 3), matched, np.nan)
