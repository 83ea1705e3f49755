"""An industry code as a number that a formula can use: how dear the industry's shares are."""

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.split import folds_of
from erclab.analysis.parallel import Seed
from erclab.primitives.kernels.jit import Floats

PRIOR_FIRMS = 20
_FOLDS = 5
_MAX_RATIO = 4.0


def learn_industries(rows: pd.DataFrame, seed: Seed) -> tuple[pd.DataFrame, Floats]:
    """The table of scores from all these rows; and each row's score from other firms alone.

    A model that is fitted to scores which hold the row's own price would trust them too much.

    Parameters
    ----------
    rows
        ``firm``, ``sic``, ``price``, ``profit``, ``loss``, ``bvps`` and perhaps ``size``.
    """
    folds, scores = folds_of(rows["firm"], _FOLDS, seed), np.ones(len(rows))
    for fold in np.unique(folds):
        table = _table(rows[folds != fold])
        scores[folds == fold] = industry_scores(table, rows["sic"][folds == fold])
    return _table(rows), scores


def industry_scores(table: pd.DataFrame, codes: pd.Series) -> Floats:
    """The score of the narrowest range of the table that holds each code, or else 1."""
    scores = np.ones(len(codes))
    for width, ranges in table.groupby(table["last"] - table["first"] + 1, sort=False):
        found = (codes // width * width).map(ranges.set_index("first")["score"]).to_numpy(float)
        scores = np.where(np.isnan(found), scores, found)
    return scores


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    """Ranges of codes, widest first. Each is its firms' ratio, shrunk towards the range above."""
    known = rows[["firm", "sic"]].assign(**_values(rows)).dropna(subset="sic")
    firms = known.groupby(["firm", "sic"], observed=True).mean().reset_index()
    table = pd.DataFrame({name: np.empty(0) for name in ("first", "last", "firms", "score")})
    digits = len(f"{firms['sic'].abs().max():.0f}") if len(firms) else 0
    for width in 10.0 ** np.arange(digits)[::-1]:
        ranges = firms[["price", "expected"]].groupby(firms["sic"] // width * width)
        sums = ranges.sum()
        prior = PRIOR_FIRMS * industry_scores(table, sums.index.to_series())
        level = {"first": sums.index, "last": sums.index + width - 1, "firms": ranges.size()}
        level["score"] = (sums["price"] + prior) / (sums["expected"] + PRIOR_FIRMS)
        table = pd.concat([table, pd.DataFrame(level)], ignore_index=True)
    return table.astype({"first": int, "last": int, "firms": int})


def _values(rows: pd.DataFrame) -> dict[str, Floats]:
    """The price, and what a kinked line gives for it, each with a mean of 1."""
    design = rows.filter(["profit", "loss", "bvps", "size"]).assign(constant=1.0).to_numpy()
    price = rows["price"].to_numpy()
    expected = np.maximum(design @ np.linalg.lstsq(design, price)[0], np.quantile(price, 0.1))
    price = np.minimum(price, _MAX_RATIO * expected)
    return {"price": price / price.mean(), "expected": expected / expected.mean()}
