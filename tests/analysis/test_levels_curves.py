"""ICE curves and surfaces against scikit-learn's own predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.inspection import partial_dependence

from erclab.analysis.levels.curves import dependence_surface, ice_curves
from erclab.primitives.errors import InputError


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    X["code"] = rng.integers(0, 9, 300)
    y = X["a"].clip(0) * (1 + X["code"]) + X["b"] * X["c"] + rng.normal(size=300)
    X.loc[::7, "a"] = X.loc[::5, "b"] = np.nan
    return X, y


@pytest.fixture(scope="module")
def forest(data):
    return ensemble.RandomForestRegressor(30, oob_score=True, random_state=0).fit(*data)


def expected(forest, X, grids, kind="individual"):
    return partial_dependence(
        forest, X.astype(float), list(grids), custom_values=grids, method="brute", kind=kind
    )[kind][0]


@pytest.mark.parametrize("feature", ["a", "c", "code"])
@pytest.mark.parametrize(
    "kind", ["RandomForestRegressor", "ExtraTreesRegressor", "RandomForestClassifier"]
)
def test_curves_equal_scikit_learns_with_missing_values_and_integers(data, kind, feature):
    X, y = data
    model = getattr(ensemble, kind)(8, random_state=1).fit(X, y > 1 if "Class" in kind else y)
    grid = np.linspace(-3, 8, 23)
    assert_allclose(
        ice_curves(model, X, feature, grid), expected(model, X, {feature: grid}), 0, 1e-9
    )


def test_points_on_a_threshold_go_the_way_that_float32_sends_them(data, forest):
    tree = forest.estimators_[0].tree_
    limits = tree.threshold[tree.feature == 2][:8]
    grid = np.concatenate([limits, np.nextafter(limits, 9), np.nextafter(limits, -9), limits[:1]])
    assert_allclose(
        ice_curves(forest, data[0], 2, grid), expected(forest, data[0], {"c": grid}), 0, 1e-9
    )


def test_missing_values_that_the_fit_never_saw(data, forest):
    X = data[0].assign(c=np.nan, code=data[0]["code"].astype("Int64").mask(lambda c: c == 3))
    assert_allclose(ice_curves(forest, X, 0, [0.5]), expected(forest, X, {"a": [0.5]}), 0, 1e-9)


def test_trees_without_a_split(data):
    model = ensemble.RandomForestRegressor(3).fit(data[0], np.full(300, 2.5))
    assert_allclose(ice_curves(model, data[0], 0, [0, 1]), np.full((300, 2), 2.5))


def test_out_of_bag_curves_pass_through_the_out_of_bag_predictions(data, forest):
    curves = ice_curves(forest, data[0], "c", data[0]["c"], out_of_bag=True)
    assert_allclose(np.diag(curves), forest.oob_prediction_, 0, 1e-9)


def test_surface_equals_scikit_learns(data, forest):
    grids = {"code": np.array([7.0, 1.0, 4.0]), "a": np.linspace(-2, 2, 5)}
    surface = dependence_surface(forest, data[0], list(grids), list(grids.values()))
    assert_allclose(surface, expected(forest, data[0], grids, "average"), 0, 1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: {"forest": ensemble.RandomForestRegressor()}, "fitted random forest"),
        (lambda X: {"X": X.iloc[:, ::-1]}, "in order"),
        (lambda X: {"X": X.to_numpy()[:, :3]}, "rows of 4 inputs"),
        (lambda X: {"feature": 4}, "0 to 3"),
        (lambda X: {"feature": "cod"}, "Did you mean 'code'"),
        (lambda X: {"grid": [0, np.nan]}, "finite"),
        (lambda X: {"X": X[:50], "out_of_bag": True}, "its own rows"),
    ],
)
def test_bad_arguments_are_refused(data, forest, change, message):
    arguments = {"forest": forest, "X": data[0], "feature": 0, "grid": [0.0]}
    with pytest.raises(InputError, match=message):
        ice_curves(**arguments | change(data[0]))
