"""Which rows to hold out."""

from typing import Any

import numpy as np

from erclab.analysis.formulas.panel import time_codes
from erclab.analysis.parallel import Seed


def last_by_date(dates: Any, share: float) -> np.ndarray:
    """Which rows are the latest ``share``, as nearly as keeping each date together allows."""
    codes = time_codes(dates, "dates", len(dates))
    later = len(codes) - np.concatenate(([0], np.bincount(codes).cumsum()))
    return codes >= np.abs(later - share * len(codes)).argmin()


def random_share(rows: int, share: float, seed: Seed) -> np.ndarray:
    """Which rows are in a random ``share``."""
    return np.random.default_rng(seed).permutation(rows) < round(share * rows)
