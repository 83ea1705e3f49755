"""Which rows the models are fitted to, and which they are judged on."""

from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.panel import group_codes
from erclab.analysis.parallel import Seed, spawn_units
from erclab.analysis.samples.holdout import last_by_date, random_share
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Integers

FITTING, HELD_OUT, UNUSED = "fitting", "held_out", "unused"
MIN_FITTING, MIN_HELD_OUT = 50, 20


def split_rows(
    rows: pd.DataFrame, time: str | None, late_share: float, firm_share: float, seed: Seed
) -> pd.Series:
    """Each row's part. Held-out rows are late, and of firms that the fitting rows lack.

    The early rows of those firms, and the late rows of the others, are unused. Without the column
    ``time`` a random share stands for the late rows; with no ``firm_share``, time alone decides.
    """
    by_time, by_firm = (unit.seed for unit in spawn_units("split", 2, seed))
    if time is None:
        is_late = random_share(len(rows), late_share, by_time)
    elif rows[time].nunique() < 2:
        raise InputError(f"All usable rows have one {time}, so none can be held out. Give more.")
    else:
        is_late = last_by_date(rows[time], late_share) & (rows[time] > rows[time].min()).to_numpy()
        is_late |= (rows[time] == rows[time].max()).to_numpy()
    is_new = is_late
    if firm_share:
        if "firm" not in rows:
            raise InputError("compare.firm_holdout needs each row's firm. Name that column.")
        firms = group_codes(rows["firm"], "firm", len(rows))
        is_new = random_share(int(firms.max()) + 1, firm_share, by_firm)[firms]
    is_fitting, is_held_out = ~is_late & ~is_new, is_late & is_new
    if is_fitting.sum() < MIN_FITTING or is_held_out.sum() < MIN_HELD_OUT:
        raise InputError(
            f"The split leaves {is_fitting.sum():,} rows to fit and {is_held_out.sum():,} to hold "
            f"out, and needs {MIN_FITTING} and {MIN_HELD_OUT}. Give more rows, or change "
            "compare.holdout or compare.firm_holdout."
        )
    parts = np.select([is_fitting, is_held_out], [FITTING, HELD_OUT], UNUSED)
    return pd.Series(parts, rows.index, name="part")


def folds_of(groups: Any, count: int, seed: Seed) -> Integers:
    """A random fold for each row, the same for all rows of a group."""
    codes = group_codes(groups, "group", len(groups))
    rng = np.random.default_rng(spawn_units("folds", 1, seed)[0].seed)
    return rng.permutation(codes.max() + 1)[codes] % count
