"""Exact ICE curves and partial dependence of a forest, without a grid of predictions.

All rows go down a tree together. A split on a varied input divides the grid and not the rows, so
each leaf is reached once, by a set of rows and a stretch of the grid.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from erclab.primitives.errors import InputError, suggest
from erclab.primitives.kernels.jit import Floats, Integers, kernel

_NO_FEATURE = -1


def ice_curves(
    forest: Any, X: Any, feature: int | str, grid: Any, *, out_of_bag: bool = False
) -> Floats:
    """Each row's prediction as one input moves along a grid (Goldstein et al., 2015).

    The values are those of scikit-learn's ``partial_dependence(kind="individual")``.

    Parameters
    ----------
    forest
        A fitted random forest or extra-trees model of scikit-learn, with one output. A classifier
        must have two classes, and gives the probability of the second.
    X : array or DataFrame, (rows, inputs)
        It may have missing values and integer columns.
    feature
        The place of the input to vary, or its name.
    grid : (points,)
        Its values, in any order.
    out_of_bag
        Use for each row only the trees that did not see it. ``X`` must then be the fitting rows.
        A row that every tree saw gets NaN.

    Returns
    -------
    (rows, points)
    """
    columns = _columns(forest, X)
    points, places = _sorted_grid(grid)
    features = (_place(forest, X, feature), _NO_FEATURE)
    count = columns.shape[1]
    if out_of_bag:
        is_used = _unseen(forest, count)
    else:
        is_used = np.broadcast_to(True, (len(forest.estimators_), count))
    steps = np.zeros((len(points) + 1, count))
    for tree, mask in zip(forest.estimators_, is_used, strict=True):
        _add_tree(tree.tree_, columns, np.flatnonzero(mask), features, (points, points), steps)
    trees = is_used.sum(axis=0)
    return (steps.cumsum(axis=0)[places] / np.where(trees > 0, trees, np.nan)).T


def dependence_surface(
    forest: Any, X: Any, features: Sequence[int | str], grids: Sequence[Any]
) -> Floats:
    """The mean prediction as two inputs move along two grids: two-way partial dependence.

    The arguments are those of `ice_curves`, in pairs. The result is (first grid, second grid).
    """
    columns = _columns(forest, X)
    pair = tuple(_place(forest, X, feature) for feature in features)
    if len(pair) != 2 or len(grids) != 2 or pair[0] == pair[1]:
        raise InputError("A surface needs two different features, and a grid for each.")
    (first, down), (second, across) = map(_sorted_grid, grids)
    steps, rows = np.zeros((len(first) + 1, len(second) + 1)), np.arange(columns.shape[1])
    for tree in forest.estimators_:
        _add_tree(tree.tree_, columns, rows, pair, (first, second), steps)
    sums = steps.cumsum(axis=0).cumsum(axis=1)[np.ix_(down, across)]
    return sums / (len(rows) * len(forest.estimators_))


def _columns(forest: Any, X: Any) -> np.ndarray:
    """The inputs by column, in the float32 that scikit-learn's trees compare."""
    from sklearn import ensemble

    regressors = (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
    classifiers = (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)
    if not isinstance(forest, regressors + classifiers) or not hasattr(forest, "estimators_"):
        raise InputError("Give a fitted random forest or extra-trees model of scikit-learn.")
    if forest.n_outputs_ != 1 or getattr(forest, "n_classes_", 2) != 2:
        raise InputError("The forest has several outputs or classes. Fit it to one target.")
    if isinstance(X, pd.DataFrame):
        if list(X) != (names := list(getattr(forest, "feature_names_in_", X))):
            raise InputError(f"X has the columns {list(X)}. Give the forest's, in order: {names}.")
        X = X.to_numpy(np.float32, na_value=np.nan)
    values = np.asarray(X, np.float32)
    if values.ndim != 2 or not len(values) or values.shape[1] != forest.n_features_in_:
        raise InputError(
            f"X has the shape {values.shape}. Give rows of {forest.n_features_in_} inputs."
        )
    return np.array(values.T, order="C")


def _place(forest: Any, X: Any, feature: int | str) -> int:
    if isinstance(feature, str):
        names = list(map(str, getattr(X, "columns", getattr(forest, "feature_names_in_", []))))
        if feature not in names:
            hint = suggest(feature, names) if names else "Give its place, as X has no names."
            raise InputError(f"There is no feature {feature!r}. {hint}")
        return names.index(feature)
    if feature not in range(forest.n_features_in_):
        raise InputError(f"feature is {feature}. Give 0 to {forest.n_features_in_ - 1}, or a name.")
    return int(feature)


def _sorted_grid(grid: Any) -> tuple[Floats, Integers]:
    """The distinct points as a tree sees them, and the place among them of each given point."""
    values = np.asarray(grid, np.float32)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError("The grid must be a list of one or more finite numbers.")
    return np.unique(values.astype(float), return_inverse=True)


def _unseen(forest: Any, count: int) -> np.ndarray:
    """Whether each row was left out of each tree's sample: (trees, rows)."""
    is_unseen = np.ones((len(forest.estimators_), count), bool)
    for mask, seen in zip(is_unseen, forest.estimators_samples_, strict=True):
        if not forest.bootstrap or seen.max() >= count:
            raise InputError(
                "out_of_bag needs a forest with bootstrap=True, and its own rows as X."
            )
        mask[seen] = False
    return is_unseen


def _add_tree(
    tree: Any,
    columns: np.ndarray,
    rows: Integers,
    features: tuple[int, ...],
    grids: tuple[Floats, Floats],
    steps: Floats,
) -> None:
    nodes = (
        *(tree.children_left, tree.children_right, tree.feature, tree.threshold),
        *(tree.missing_go_to_left, tree.value[:, 0, -1]),
    )
    stack = np.empty((tree.max_depth + 2, 7), np.int64)
    # Always contiguous, so that one compiled version serves every tree.
    arrays = tuple(map(np.ascontiguousarray, nodes))
    _walk(arrays, columns, rows.view(np.uint64), features, grids, stack, steps)


@kernel
def _walk(
    nodes: Any, columns: Any, rows: Any, features: Any, grids: Any, stack: Any, steps: Any
) -> None:
    """Add a tree's leaves to ``steps``, the differences of the sums along the grids.

    With one feature, the second axis of ``steps`` is the rows. ``rows`` is reordered.
    """
    left, right, split_on, threshold, missing_goes_left, value = nodes
    depth, node, start, end = 0, 0, 0, len(rows)
    low, high, low2, high2 = 0, len(grids[0]), 0, len(grids[1])
    while True:
        is_reached = start < end and low < high and low2 < high2
        if is_reached and left[node] >= 0:
            # The right child waits on the stack, and the left one is entered at once.
            waiting = stack[depth]
            for place, item in enumerate((right[node], start, end, low, high, low2, high2)):
                waiting[place] = item
            limit = threshold[node]
            if split_on[node] == features[0]:
                high = low + np.searchsorted(grids[0][low:high], limit, side="right")
                waiting[3] = high
            elif split_on[node] == features[1]:
                high2 = low2 + np.searchsorted(grids[1][low2:high2], limit, side="right")
                waiting[5] = high2
            else:
                column, part, kept = columns[split_on[node]], rows[start:end], np.uint64(0)
                takes_missing = missing_goes_left[node] != 0
                # Swapping every row costs less than a branch that cannot be predicted.
                for place in range(len(part)):
                    row = part[place]
                    part[place], part[kept] = part[kept], row
                    cell = column[row]
                    kept += np.uint64(not cell > limit if takes_missing else cell <= limit)
                end = start + int(np.int64(kept))
                waiting[1] = end
            depth, node = depth + 1, left[node]
            continue
        if is_reached and features[1] == _NO_FEATURE:
            rises, falls, leaf = steps[low], steps[high], value[node]
            for row in rows[start:end]:
                rises[row] += leaf
                falls[row] -= leaf
        elif is_reached:
            total = value[node] * (end - start)
            steps[low, low2] += total
            steps[high, low2] -= total
            steps[low, high2] -= total
            steps[high, high2] += total
        if depth == 0:
            return
        depth -= 1
        node, start, end, low, high, low2, high2 = stack[depth]
