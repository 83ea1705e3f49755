"""A wild cluster bootstrap test that groups have equal slopes."""

import numpy as np

from erclab.analysis.formulas.panel import FEWEST_CLUSTERS, Panel, crossed
from erclab.analysis.inference.score import Dependence
from erclab.analysis.parallel import Seed
from erclab.analysis.regression.grouped import GroupedDesign, SharedTerms, centre_within_groups
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.linear import orthonormal

_BATCH_SIZE = 16


def run_equal_slopes_test(
    regressors: Floats,
    target: Floats,
    weights: Floats,
    codes: Integers,
    shared: SharedTerms,
    panel: Panel,
    draw_count: int,
    seed: Seed,
) -> float:
    """Return the p-value of the null that only the intercept differs between groups.

    The statistic is the sum of squares that slopes by group explain in the null's residuals.
    Signs are drawn by firm and then by period, each set of draws is scaled up to the two-way mean,
    and the larger p-value counts. A dimension is skipped if each group lies in one of its clusters,
    since its signs could change no statistic.

    Parameters
    ----------
    regressors : ndarray, shape (rows, slopes)
    target, weights, codes : ndarray, shape (rows,)
        Neither ``regressors`` nor ``target`` is weighted.
    """
    root_weights = np.sqrt(weights)[:, np.newaxis]
    intercepts = GroupedDesign(root_weights, codes)
    slopes = GroupedDesign(root_weights * centre_within_groups(regressors, weights, codes), codes)
    columns = root_weights * np.column_stack([target, regressors])
    net = np.column_stack([intercepts.solve(column, shared)[1] for column in columns.T])
    pooled = orthonormal(net[:, 1:])
    residuals = net[:, 0] - pooled @ (pooled.T @ net[:, 0])
    if residuals @ residuals <= 1e-20 * (columns[:, 0] @ columns[:, 0]):
        return np.nan

    def compute_statistics(errors: Floats) -> Floats:
        errors = shared.residualize(errors)
        errors -= intercepts.basis @ (intercepts.basis.T @ errors) + pooled @ (pooled.T @ errors)
        return ((slopes.basis.T @ errors) ** 2).sum(axis=0)

    effect_leverages = 0 if shared.effects is None else shared.effects.leverages
    leverages = np.maximum(intercepts.leverages, effect_leverages) + (pooled**2).sum(axis=1)
    # HC3. HC2 understates the noisy rows, which decides the test if there are many small groups.
    inflated = residuals / np.where(leverages < 1 - 1e-9, 1 - leverages, np.inf)
    observed, rng = compute_statistics(residuals[:, np.newaxis]), np.random.default_rng(seed)

    def draw_statistics(dependence: Dependence) -> Floats:
        sizes = np.diff([*range(0, draw_count, _BATCH_SIZE), draw_count])
        batches = ([dependence.draw_signs(rng) for _ in range(size)] for size in sizes)
        return np.concatenate([compute_statistics((inflated * signs).T) for signs in batches])

    draws = np.array([draw_statistics(one) for one in _list_dependences(panel, codes)])
    if len(draws) == 2:
        # As in a two-way variance: the sum of both dimensions', less that of independent rows.
        means = draws.mean(axis=1, keepdims=True)
        two_way_mean = means.sum() - draw_statistics(Dependence(Panel(), len(codes))).mean()
        draws *= np.maximum(two_way_mean / means, 1)
    return (1 + int((draws >= observed * (1 - 1e-9)).sum(axis=1).max())) / (1 + draw_count)


def _list_dependences(panel: Panel, codes: Integers) -> list[Dependence]:
    dimensions = [panel.need(role, "Clustering") for role in panel.clusters(FEWEST_CLUSTERS)]
    usable = [one for one in dimensions if crossed(codes, one).max() > codes.max()]
    return [Dependence(one, len(codes)) for one in [*map(Panel, usable)] or [Panel()]]
