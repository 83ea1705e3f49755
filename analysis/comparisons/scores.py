"""Judging predictions of held-out rows: errors, shares of the forest's gain, and tests."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from erclab.analysis.comparisons.settings import CompareSettings
from erclab.analysis.formulas.covariance import Errors, two_sided_p
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.formulas.scoring import Mean, held_out_r2
from erclab.analysis.inference.confidence_set import ConfidenceSet, model_confidence_set
from erclab.analysis.inference.resampling import MIN_PERIODS
from erclab.analysis.inference.snooping import SAME_LOSS, SnoopingTest, reality_check, spa_test
from erclab.analysis.parallel import Seed, spawn_units
from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats

_COLUMNS = (
    *("mse", "mae", "r2", "r2_error", "gain_kept", "gain_kept_low", "gain_kept_high"),
    *("formula_lead", "formula_lead_error", "formula_lead_p"),
)


class Share(NamedTuple):
    """A share of the forest's gain over the line, and its 95% interval.

    The share is NaN if the forest gains nothing. The ends are NaN unless it clearly gains.
    """

    estimate: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Scores:
    """How each model did.

    Attributes
    ----------
    models
        By model: ``mse``, ``mae``, ``r2`` (against the fitting rows' mean) and ``r2_error``;
        ``gain_kept`` from ``gain_kept_low`` to ``gain_kept_high``; ``formula_lead``, its MSE less
        the formula's, with ``formula_lead_error`` and the two-sided ``formula_lead_p``; and
        ``mcs_p`` and ``in_set``, of the model confidence set.
    against_line, against_formula
        Tests of the null that no other model beats this one: White's Reality Check for the line,
        and Hansen's test for the formula, since the line's large errors would dilute White's.
    errors, resampled
        The kind of standard error; and what the bootstrap draws: "period", "firm" or "row".
    """

    models: pd.DataFrame
    against_line: SnoopingTest
    against_formula: SnoopingTest
    confidence_set: ConfidenceSet
    errors: str
    resampled: str


def score_models(
    predictions: pd.DataFrame,
    actual: Floats,
    fitting_mean: float,
    panel: Panel,
    settings: CompareSettings,
    seed: Seed,
) -> Scores:
    """``predictions`` has a column a model, among them "line", "forest" and "formula"."""
    losses = predictions.sub(actual, axis=0).reset_index(drop=True) ** 2
    for name in losses.columns[~np.isfinite(losses).all()]:
        raise InputError(
            f"The {name} is undefined on some held-out rows. Use gp=default, whose formulas have "
            "no poles, or another seed."
        )
    errors, totals = Errors(panel=panel), (actual - fitting_mean) ** 2
    line, forest, formula = (losses[name].to_numpy() for name in ("line", "forest", "formula"))
    records = {}
    for name in losses:
        own = losses[name].to_numpy()
        values = (
            *(own.mean(), np.sqrt(own).mean(), *held_out_r2(own, totals, errors)),
            *gain_kept(line - own, line - forest, errors),
            *_lead(own, formula, errors),
        )
        records[name] = dict(zip(_COLUMNS, values, strict=True))
    resampled, options = _resampling(panel)
    options |= {"draws": settings.resamples, "seed": spawn_units("resamples", 1, seed)[0].seed}
    best = model_confidence_set(losses, alpha=settings.alpha, **options)
    models = pd.DataFrame.from_dict(records, "index").rename_axis("model")
    against_line, against_formula = (
        test(losses[name], losses.drop(columns=name), **options)
        for test, name in ((reality_check, "line"), (spa_test, "formula"))
    )
    return Scores(
        models.assign(mcs_p=best.pvalues, in_set=models.index.isin(best.included)),
        against_line,
        against_formula,
        best,
        Mean.of(line, errors).kind,
        resampled,
    )


def gain_kept(gains: Floats, forest_gains: Floats, errors: Errors) -> Share:
    """The ratio of two mean gains, with Fieller's interval.

    That holds each share r for which ``gains - r * forest_gains`` has a mean not clearly off zero.
    """
    own, forest = Mean.of(gains, errors), Mean.of(forest_gains, errors)
    if forest.value <= 0:
        return Share(math.nan)
    share, t2 = own.value / forest.value, special.stdtrit(forest.df, 0.975) ** 2
    if (a := forest.value**2 - t2 * forest.variance) <= 0:
        return Share(share)
    covariance = (
        own.variance + forest.variance - Mean.of(gains - forest_gains, errors).variance
    ) / 2
    b, c = own.value * forest.value - t2 * covariance, own.value**2 - t2 * own.variance
    reach = math.sqrt(max(b * b - a * c, 0))
    return Share(share, min((b - reach) / a, share), max((b + reach) / a, share))


def _lead(losses: Floats, formula: Floats, errors: Errors) -> tuple[float, float, float]:
    if np.abs(losses - formula).max() <= SAME_LOSS * formula.max():
        return 0.0, math.nan, math.nan
    lead = Mean.of(losses - formula, errors)
    error = math.sqrt(lead.variance)
    return lead.value, error, float(two_sided_p(lead.value / error, lead.df))


def _resampling(panel: Panel) -> tuple[str, dict[str, Any]]:
    """Periods in blocks where there are enough of them. Firms have no order, so no blocks."""
    if "period" in panel.clusters():
        return "period", {"dates": panel.periods}
    if "firm" in panel.clusters(MIN_PERIODS):
        return "firm", {"dates": panel.firms, "block": 1.0}
    is_ordered = panel.periods is not None and panel.periods.any()
    return "row", {"block": None if is_ordered else 1.0}
