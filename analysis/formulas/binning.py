"""Binned means, to draw a curve over."""

from typing import Any

import numpy as np
import pandas as pd


def binned_means(x: Any, y: Any, weights: Any = 1.0) -> pd.DataFrame:
    """Means in bins of about equal count: ``x``, ``y``, its ``std_error``, and ``rows``.

    Equal values of x share a bin, and no bin mixes signs, so a jump at zero stays in view.
    """
    frame = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y), "w": np.asarray(weights) * 1.0})
    bins = int(np.clip(len(frame) ** (1 / 3) * 1.2, 5, 40))
    cells = np.ceil(frame["x"].rank(pct=True) * bins) + np.sign(frame["x"])
    sums = (
        frame[["x", "y"]].mul(frame["w"], axis=0).assign(w=frame["w"], rows=1).groupby(cells).sum()
    )
    means = sums[["x", "y"]].div(sums["w"], axis=0)
    spread = ((frame["w"] * (frame["y"] - cells.map(means["y"]))) ** 2).groupby(cells).sum()
    variance = spread / sums["w"] ** 2 * sums["rows"] / (sums["rows"] - 1).replace(0, np.nan)
    return means.assign(std_error=np.sqrt(variance), rows=sums["rows"]).reset_index(drop=True)
