"""Whether returns react to the news at all: their means after bad, no and good news."""

import numpy as np
import pandas as pd

from erclab.analysis.formulas.covariance import Errors, two_sided_p
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.samples.periods import periods_of
from erclab.primitives.kernels.jit import Floats

NEWS = {-1: "bad", 0: "none", 1: "good"}
MIN_EVENTS = 5


def mean_returns_by_news(events: pd.DataFrame) -> pd.DataFrame:
    """The mean ``car`` by the sign of ``surprise``, and the gap between good and bad news.

    Returns
    -------
    DataFrame
        ``news``, ``rows``, ``estimate``, ``std_error``, ``p`` and the kind of ``errors``: clustered
        by ``firm`` and by the period of ``date``, where there are enough. A sign with under five
        events is left out.
    """
    signs, car = np.sign(events["surprise"].to_numpy()), events["car"].to_numpy()
    panel = Panel.checked(events["firm"], periods_of(events["date"])[0], len(events))
    groups = {name: signs == sign for sign, name in NEWS.items()}
    groups = {name: rows for name, rows in groups.items() if rows.sum() >= MIN_EVENTS}
    records = [
        (name, *_last_coefficient(np.ones((rows.sum(), 1)), car[rows], panel.take(rows)))
        for name, rows in groups.items()
    ]
    if {"good", "bad"} <= groups.keys():
        rows = signs != 0
        design = np.column_stack([np.ones(rows.sum()), signs[rows] > 0])
        records.append(("gap", *_last_coefficient(design, car[rows], panel.take(rows))))
    types = {"news": str, "rows": int, "estimate": float, "std_error": float, "p": float}
    return pd.DataFrame(records, columns=[*types, "errors"]).astype(types | {"errors": str})


def _last_coefficient(design: Floats, y: Floats, panel: Panel) -> tuple[object, ...]:
    coefficients = np.linalg.lstsq(design, y)[0]
    covariance = Errors(panel=panel).covariance(design, y - design @ coefficients)
    error = np.sqrt(covariance.matrix[-1, -1])
    p = two_sided_p(coefficients[-1] / error, covariance.df) if error > 0 else np.nan
    return len(y), coefficients[-1], error, p, covariance.name
