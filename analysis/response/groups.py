"""Each group's ERC over one range of surprises, with shared controls and effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from erclab.analysis.formulas.panel import Panel, crossed, group_matrix
from erclab.analysis.regression.grouped import (
    GroupedDesign,
    SharedTerms,
    centre_within_groups,
    has_confounded_slopes,
)
from erclab.analysis.regression.least_squares import Contrasts
from erclab.analysis.regression.sample import MIN_FLOORED_CLUSTERS, RegressionSample
from erclab.analysis.response.coefficient import MIN_ROWS, limit_df
from erclab.primitives.kernels.jit import Floats, Integers

_MAX_LEVERAGE = 0.99
_COLUMNS = ["erc", "erc_std_error", "erc_low", "erc_high"]


class GroupERCs(NamedTuple):
    """A table with a row per group code, and the standard error of the mean of its ERCs."""

    table: pd.DataFrame
    mean_std_error: float


def estimate_group_ercs(
    sample: RegressionSample, codes: Integers, surprise_range: tuple[float, float]
) -> GroupERCs:
    """Regress returns on the surprises in the range, with an intercept and a slope by group.

    The table's columns are ``erc``, ``erc_std_error``, and the 95% interval ``erc_low`` and
    ``erc_high``. They are NaN for a group with under `MIN_ROWS` rows in the range, if one row alone
    sets its slope, or if a control is confounded with the slopes.
    """
    table = pd.DataFrame(np.nan, range(codes.max() + 1), _COLUMNS)
    in_range = (surprise_range[0] <= sample.x) & (sample.x <= surprise_range[1])
    by_group = pd.Series(sample.x[in_range]).groupby(codes[in_range])
    labels = np.flatnonzero(
        ((by_group.size() >= MIN_ROWS) & (by_group.nunique() > 1)).reindex(table.index).eq(True)
    )
    if not len(labels):
        return GroupERCs(table, np.nan)
    is_used = in_range & np.isin(codes, labels)
    rows, codes = sample.select_rows(is_used), np.searchsorted(labels, codes[is_used])
    centred = rows.root_weights * centre_within_groups(rows.x, rows.weights, codes)
    design = GroupedDesign(np.column_stack([rows.root_weights, centred]), codes)
    shared = SharedTerms(rows.effects, rows.control_basis)
    if has_confounded_slopes(
        design, GroupedDesign(rows.root_weights[:, np.newaxis], codes), shared
    ):
        return GroupERCs(table, np.nan)
    coefficients, residuals = design.solve(rows.root_weights * rows.y, shared)
    net = shared.residualize(centred)
    information = np.bincount(codes, net * centred)
    # The effects can leave a group no variation, as when its surprise is constant in each firm.
    information[information <= 1e-9 * np.bincount(codes, centred**2)] = np.nan
    # A row that the line passes through hides its own noise.
    information[codes[design.leverages > _MAX_LEVERAGE]] = np.nan
    influence = net * residuals / information[codes]
    variances, df = _compute_group_variances(influence, design.leverages, codes, rows.panel)
    estimates = np.where(np.isnan(information), np.nan, coefficients[:, 1])
    slopes = Contrasts(estimates, np.sqrt(variances), limit_df(df, net, codes))
    table.loc[labels] = np.column_stack([*slopes[:2], *slopes.compute_interval(0.05)])
    return GroupERCs(table, compute_mean_std_error(estimates, influence, codes, rows.panel))


def compute_mean_std_error(
    estimates: Floats, influence: Floats, codes: Integers, panel: Panel
) -> float:
    """Return the standard error of the mean of the groups' estimates.

    The spread between groups gives its variance for independent groups. Any positive covariance of
    different groups' rows within a firm or a period is added, from each row's ``influence``.
    """
    count, influence = np.isfinite(estimates).sum(), np.nan_to_num(influence)
    variance = pd.Series(estimates).sem() ** 2
    for role in panel.clusters(MIN_FLOORED_CLUSTERS):
        clusters = panel.need(role, "Clustering")
        total, own = (
            (np.bincount(one, influence) ** 2).sum() for one in (clusters, crossed(clusters, codes))
        )
        variance += max(0.0, float(total - own)) / count**2
    return float(np.sqrt(variance))


def _compute_group_variances(
    influence: Floats, leverages: Floats, codes: Integers, panel: Panel
) -> tuple[Floats, Floats]:
    """Return each slope's variance and df, clustered by what has enough clusters in its group.

    The variance is the largest of HC3, each one-way and the two-way variance.
    """
    scores = influence / (1 - leverages).clip(min=1e-6)
    row_counts, independent = np.bincount(codes), np.bincount(codes, scores**2)
    variances, df = independent.astype(float), (row_counts - 2).astype(float)
    for role in panel.clusters(MIN_FLOORED_CLUSTERS):
        cells = crossed(codes, panel.need(role, "Clustering"))
        cell_groups = np.zeros(cells.max() + 1, np.int64)
        cell_groups[cells] = codes
        counts = np.bincount(cell_groups)
        is_clustered = counts >= MIN_FLOORED_CLUSTERS
        squares = np.bincount(cell_groups, (group_matrix(cells) @ scores) ** 2)
        excess = squares * counts / np.maximum(counts - 1, 1) - independent
        variances += np.where(is_clustered & (counts < row_counts), excess.clip(min=0), 0)
        df = np.where(is_clustered, np.minimum(df, counts - 1), df)
    return variances, df
