"""Hansen, Lunde and Nason's (2011) model confidence set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.observations import require_same_order
from erclab.analysis.inference.resampling import Bootstrap, by_period, loss_table
from erclab.analysis.inference.snooping import SAME_LOSS
from erclab.analysis.parallel import Seed
from erclab.primitives.errors import InputError, require_level, require_one_of
from erclab.primitives.kernels.jit import Floats

MAX_MODELS = 1000


@dataclass(frozen=True)
class ConfidenceSet:
    """The result of `model_confidence_set`.

    Attributes
    ----------
    included
        The models that cannot be told from the best.
    pvalues
        Each model's, in the order of elimination. A model is included if its p-value is above
        ``alpha``.
    winner
        The model with the lowest mean loss.
    """

    included: list[Any]
    pvalues: pd.Series
    winner: Any
    block: float


def model_confidence_set(
    losses: Any,
    *,
    alpha: float = 0.10,
    method: str = "range",
    draws: int = 1000,
    block: float | None = None,
    seed: Seed = 0,
    dates: Any = None,
    indices: Any = None,
) -> ConfidenceSet:
    """A set that holds the best model with confidence ``1 - alpha``.

    Parameters
    ----------
    losses : array_like or DataFrame, rows x models
    method : {"range", "max"}
        Compare each pair of models, or each model with the average. The other parameters are
        those of `reality_check`.
    """
    require_level(alpha)
    eliminations = {"range": _by_range, "max": _by_max}
    require_one_of("method", method, eliminations)
    require_same_order(losses, dates)
    values, names = loss_table(losses, "model")
    if len(names) > MAX_MODELS:
        raise InputError(f"There are over {MAX_MODELS:,} models. Use spa_test, or fewer models.")
    twins = _first_twins(values)
    distinct = np.unique(twins)
    series = by_period((values - values.mean(axis=1, keepdims=True))[:, distinct], dates)
    bootstrap, means = Bootstrap.of(series, draws, block, seed, indices), series.mean(axis=0)
    order, pvalues = eliminations[method](means, bootstrap.means(series - means))
    ranked = {
        names[model]: float(pvalue)
        for first, pvalue in zip(distinct[order], np.maximum.accumulate(pvalues), strict=True)
        for model in np.flatnonzero(twins == first)
    }
    included = [name for name in names if ranked[name] > alpha]
    return ConfidenceSet(
        included, pd.Series(ranked), names[distinct[means.argmin()]], bootstrap.block
    )


def _first_twins(values: Floats) -> np.ndarray:
    """For each model, the first with the same losses. Twins stay or go together."""
    tolerance, means = SAME_LOSS * np.abs(values).max(axis=0), values.mean(axis=0)
    return np.array(
        [
            next(
                other
                for other in np.flatnonzero(np.abs(means - means[model]) <= tolerance[model])
                if np.abs(values[:, other] - values[:, model]).max() <= tolerance[model]
            )
            for model in range(len(means))
        ]
    )


def _by_range(means: Floats, noise: Floats) -> tuple[list[int], list[float]]:
    """The order of elimination does not depend on the draws, so the sets can grow from the last."""
    errors = (
        np.array([np.sqrt(((noise.T - column) ** 2).mean(axis=1)) for column in noise.T]) + 1e-150
    )
    t = (means[:, np.newaxis] - means) / errors
    left, order, statistics = list(range(len(means))), [], []
    while left:
        worst_case = t[np.ix_(left, left)].max(axis=1)
        statistics.append(worst_case.max())
        order.append(left.pop(int(worst_case.argmax())))
    largest, pvalues = np.zeros(len(noise)), [1.0]
    for step in range(len(order) - 2, -1, -1):
        model, later = order[step], order[step + 1 :]
        drawn = np.abs(noise[:, [model]] - noise[:, later]) / errors[model, later]
        largest = np.maximum(largest, drawn.max(axis=1))
        pvalues.insert(0, (largest > statistics[step]).mean())
    return order, pvalues


def _by_max(means: Floats, noise: Floats) -> tuple[list[int], list[float]]:
    left, order, pvalues = list(range(len(means))), [], []
    while len(left) > 1:
        drawn = noise[:, left] - noise[:, left].mean(axis=1, keepdims=True)
        errors = np.sqrt((drawn**2).mean(axis=0)) + 1e-150
        t = (means[left] - means[left].mean()) / errors
        pvalues.append(((drawn / errors).max(axis=1) > t.max()).mean())
        order.append(left.pop(int(t.argmax())))
    return order + left, [*pvalues, 1.0]
