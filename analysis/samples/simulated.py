"""A simulated sample of earnings announcements that looks like real ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.parallel import Seed
from erclab.primitives.formula import Formula
from erclab.primitives.parsing import parse_formula

_QUARTERS = 40


def true_response() -> Formula:
    """The curve that `simulate_events` draws returns around."""
    form = parse_formula("a + b*atan(c*surprise)", ["surprise"])
    return replace(form, values={"a": -0.007, "b": 0.025, "c": 900.0})


def simulate_events(rows: int = 10_000, seed: Seed = 0) -> pd.DataFrame:
    """Simulated announcements over ten years: ``firm``, ``date``, ``surprise`` and ``car``.

    Surprises have heavy tails, lean positive, and are exactly zero 9% of the time. The noise has
    heavy tails too, and doubles for the largest surprises. The true curve explains about 8%.
    """
    rng = np.random.default_rng(seed)
    firm, quarter = np.divmod(np.arange(rows), _QUARTERS)
    signs = rng.choice([-1.0, 0.0, 1.0], rows, p=[0.31, 0.09, 0.60])
    surprise = signs * rng.lognormal(np.where(signs < 0, -6.1, -6.4), 1.45)
    spread = 0.052 * (1 + np.abs(surprise) / (np.abs(surprise) + 0.01))
    car = true_response()({"surprise": surprise}) + spread * rng.standard_t(5, rows)
    days = np.round(quarter * 91.3) + rng.integers(15, 50, rows)
    return pd.DataFrame(
        {
            "firm": [f"F{number:04d}" for number in firm],
            "date": pd.Timestamp("2010-01-01") + pd.to_timedelta(days, "D"),
            "surprise": surprise,
            "car": car,
        }
    )
