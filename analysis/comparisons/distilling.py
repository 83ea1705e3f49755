"""A short formula of price, found with a forest as its guide.

A formula that is fitted to prices spends its parameters on a few dear firms, whose rows come back
each year. A forest's values have far less of that noise, so the formula is fitted to those.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.formulas.search import search_formula
from erclab.analysis.parallel import Runner, Seed, Unit, spawn_units
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.settings import SearchSettings


class _Task(NamedTuple):
    inputs: pd.DataFrame
    guide: Floats
    weights: Floats
    settings: SearchSettings


def with_later_values(inputs: pd.DataFrame, firms: pd.Series, years: pd.Series) -> pd.DataFrame:
    """The rows on which to ask the forest: a missing input takes its firm's next known value.

    Growth is missing in a panel's first years, so a forest takes that for a sign of those years'
    prices. A formula has no such sign, and would blend them into its value for later years.
    """
    order = years.sort_values(kind="stable").index
    return inputs.loc[order].groupby(firms, observed=True).bfill().loc[inputs.index]


def distil(
    inputs: pd.DataFrame,
    price: pd.Series,
    guide: Floats,
    *,
    firms: int,
    searches: int,
    settings: SearchSettings,
    seed: Seed,
    runner: Runner,
) -> tuple[Formula, pd.DataFrame]:
    """The chosen formula, and a table of all candidates.

    Each search proposes its front. The one nearest to the ``guide`` wins, once it has paid the
    search's penalty. The searches see too little noise to judge that themselves: it is set by the
    noise in the prices, and by the number of ``firms``, whose rows are nearly repeats.
    """
    # Dear shares are the noisiest, and a few of them would otherwise decide the form.
    weights = 1 / guide.clip(min=np.quantile(guide, 0.25))
    task = _Task(inputs, guide, weights, settings)
    table = pd.concat(runner(_propose, task, spawn_units("search", searches, seed)))
    if table.empty:
        raise InputError(
            "The search found no formula within gp.max_parameters. Raise it, or use gp=default."
        )
    values = np.array([formula(inputs) for formula in table["formula"]])
    table = table.reset_index(drop=True).assign(
        mse=np.average((price.to_numpy() - values) ** 2, axis=1, weights=weights),
        distance=np.average((guide - values) ** 2, axis=1, weights=weights),
    )
    # Evolved constants have no penalty of their own, and pay BIC's.
    table["penalty"] = table["penalty"].fillna(table["parameters"] * np.log(len(price)) / 2)
    best = (table["distance"] + table["penalty"] * 2 * table["mse"].min() / firms).idxmin()
    return table["formula"][best], table.assign(chosen=table.index == best)


def _propose(task: _Task, unit: Unit) -> pd.DataFrame:
    front = search_formula(
        task.inputs, task.guide, weights=task.weights, settings=task.settings, seed=unit.seed
    ).front
    front = front.assign(formula=[replace(formula, origin=b"") for formula in front["formula"]])
    is_short = front["parameters"] <= task.settings.max_parameters
    return front.loc[is_short, ["parameters", "size", "penalty", "formula"]]
