"""Whether the response bends within firms, or only when firms with different slopes are pooled.

Firms that are each linear pool to an S if those with larger surprises respond less to each unit
(Teets and Wasley, 1996).
"""

import math
from dataclasses import replace

import numpy as np

from erclab.analysis.formulas.covariance import two_sided_p
from erclab.analysis.inference.departures import FixedTerms
from erclab.analysis.inference.score import Dependence, convert_score_to_t, list_test_effects
from erclab.analysis.regression.grouped import GroupedDesign, SharedTerms
from erclab.analysis.regression.sample import RegressionSample

_MIN_FIRM_ROWS = 3  # a firm's own line fits two rows exactly
_MIN_RESIDUAL_DF = 15


def run_within_firm_test(sample: RegressionSample) -> float:
    """Return the p-value of the null that each firm has a straight line of its own.

    A fixed S and a fixed V are scored on the residuals from the firms' lines, the controls and the
    effects, with Bonferroni's correction for the two. Nothing is searched. The result is NaN with
    under two firms, or if the firms have too few rows.
    """
    if (firms := sample.panel.firms) is None:
        return math.nan
    row_counts = np.bincount(firms)
    usable_counts = row_counts[row_counts >= _MIN_FIRM_ROWS]
    if len(usable_counts) < 2 or (usable_counts - 2).sum() < _MIN_RESIDUAL_DF:
        return math.nan
    rows = sample.select_rows(row_counts[firms] >= _MIN_FIRM_ROWS)
    effects = tuple(role for role in list_test_effects(rows.panel, rows.absorb) if role != "firm")
    rows = replace(rows, absorb=effects)
    dependence, root_weights = Dependence(rows.panel, len(rows)), rows.root_weights[:, np.newaxis]
    lines = GroupedDesign(
        root_weights * np.column_stack([np.ones(len(rows)), rows.x - np.median(rows.x)]),
        rows.panel.need("firm", "A test within firms"),
    )
    shared = SharedTerms(rows.effects, rows.control_basis)
    columns = root_weights * np.column_stack([rows.y, FixedTerms(rows.x, dependence).columns])
    residualized = np.column_stack([lines.solve(column, shared)[1] for column in columns.T])
    is_left = (residualized**2).sum(axis=0) > 1e-16 * (columns**2).sum(axis=0)
    if not is_left[0]:
        return 1.0
    if not is_left[1:].any():
        return math.nan
    products = residualized[:, 1:][:, is_left[1:]] * residualized[:, :1]
    # Fitting a firm's line shrinks each row's product, but not their sum over the firm.
    shrinkage = 1.0 if "firm" in dependence.roles else (1 - lines.leverages).clip(min=1e-9)
    variances = dependence.variance((products.T / np.sqrt(shrinkage)).T)
    score = np.abs(products.sum(axis=0) / np.sqrt(variances)).max()
    t = convert_score_to_t(score, dependence.count)
    return min(1.0, len(variances) * float(two_sided_p(t, dependence.count - 1)))
