"""The forest to beat, with its settings tuned by cross-validation on the fitting rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.split import folds_of
from erclab.analysis.levels.curves import ice_curves
from erclab.analysis.levels.designs import DEFAULT_DESIGN, MIN_TREES, ForestDesign
from erclab.analysis.levels.forests import grow
from erclab.analysis.parallel import Runner, Seed, Unit, spawn_units
from erclab.primitives.kernels.jit import Floats

FOLDS = 3
_LEAVES = (2, 5, 15, 50, 150, 500, 1500, 5000)
_FEWEST_LEAVES = 8
# One input cannot use more steps than this, and smaller leaves take most of the time.
_MOST_STEPS = 2000


@dataclass(frozen=True)
class TunedForest:
    """What a forest says.

    Attributes
    ----------
    guide, predicted
        Its values on the rows that a formula is to imitate, if any, and on the held-out rows.
    curve
        Its mean over the held-out rows, as the first input moves along the grid.
    tuning
        A row for each ``leaf`` and ``input_share``, with its ``validation_mse`` and ``chosen``.
    """

    guide: Floats
    predicted: Floats
    curve: Floats
    tuning: pd.DataFrame


class _Trials(NamedTuple):
    inputs: Floats
    target: Floats
    folds: np.ndarray
    designs: dict[str, ForestDesign]


class _Final(NamedTuple):
    inputs: Floats
    target: Floats
    imitated: Floats
    held_out: Floats
    grid: Floats
    design: ForestDesign


def tuned_forest(
    fitting: pd.DataFrame,
    target: pd.Series,
    groups: Any,
    held_out: pd.DataFrame,
    grid: Floats,
    *,
    trees: int,
    seed: Seed,
    runner: Runner,
    imitated: pd.DataFrame | None = None,
) -> TunedForest:
    """Tune, grow and apply a forest. Rows of one of the ``groups`` are validated together."""
    inputs, y = fitting.to_numpy(float), target.to_numpy(float)
    designs = _designs(*inputs.shape)
    units = spawn_units("forest tuning", len(designs), seed)
    by_key = {unit.key: design for unit, design in zip(units, designs, strict=True)}
    trials = _Trials(inputs, y, folds_of(groups, FOLDS, seed), by_key)
    errors = np.array(list(runner(_validate, trials, units)))
    best = int(errors.argmin())
    asked = inputs[:0] if imitated is None else imitated.to_numpy(float)
    design = replace(designs[best], trees=trees)
    final = _Final(inputs, y, asked, held_out.to_numpy(float), grid, design)
    [(guide, predicted, curve)] = runner(_apply, final, spawn_units("forest", 1, seed))
    tuning = pd.DataFrame([{"leaf": d.leaf, "input_share": d.input_share} for d in designs])
    tuning = tuning.assign(validation_mse=errors, chosen=tuning.index == best)
    return TunedForest(guide, predicted, curve, tuning)


def _designs(rows: int, inputs: int) -> list[ForestDesign]:
    smallest, shares = (0, (0.5, 1.0)) if inputs > 1 else (min(rows / _MOST_STEPS, 500), (1.0,))
    return [
        replace(DEFAULT_DESIGN, trees=MIN_TREES, leaf=leaf, input_share=share)
        for leaf in _LEAVES
        if smallest <= leaf <= rows / _FEWEST_LEAVES
        for share in shares
    ]


def _validate(trials: _Trials, unit: Unit) -> float:
    """The error of an endless forest. That of a small one would count against small leaves."""
    total = 0.0
    for fold in np.unique(trials.folds):
        unseen = trials.folds == fold
        design = trials.designs[unit.key]
        forest = grow(trials.inputs[~unseen], trials.target[~unseen], design, unit)
        rows = trials.inputs[unseen].astype(np.float32)
        votes = np.array([tree.predict(rows, check_input=False) for tree in forest.estimators_])
        squares = (trials.target[unseen] - votes.mean(axis=0)) ** 2
        total += (squares - votes.var(axis=0, ddof=1) / len(votes)).sum()
    return float(total / len(trials.target))


def _apply(task: _Final, unit: Unit) -> tuple[Floats, Floats, Floats]:
    forest = grow(task.inputs, task.target, task.design, unit)
    rows = task.held_out if task.held_out.shape[1] > 1 else task.held_out[:1]
    curve = ice_curves(forest, rows, 0, task.grid).mean(axis=0)
    values = forest.predict(np.vstack([task.imitated, task.held_out]))
    return values[: len(task.imitated)], values[len(task.imitated) :], curve
