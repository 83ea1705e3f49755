"""Predictions outside a formula's domain are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

from erclab.analysis import FormulaSearch
from erclab.primitives import InputError, parse_formula
from erclab.primitives.domain import evaluate_within_domain

X = pd.DataFrame({"size": np.geomspace(0.5, 50, 60)})
Y = 1 + 2 * np.log(X["size"])
SETTINGS = {"operators": ["add", "mul", "log"], "runs": 1, "generations": 2}


def test_predict_extrapolates_and_refuses_undefined_rows():
    search = FormulaSearch(**SETTINGS).fit(X, Y)
    assert_allclose(search.predict(pd.DataFrame({"size": [1000.0]})), 1 + 2 * np.log(1000))
    new = pd.DataFrame({"size": [1.0, 0.0, -3.0]})
    with pytest.raises(InputError, match=r"2 of 3 rows.*position 1, size = 0\..*'clip'"):
        search.predict(new)
    clipped = search.set_params(out_of_range="clip").predict(new)
    assert_allclose(clipped, 1 + 2 * np.log([1, 0.5, 0.5]))


def test_cross_validation_scores_every_fold():
    assert_allclose(cross_val_score(FormulaSearch(**SETTINGS), X, Y, cv=3), 1)


def test_an_unknown_range_policy_is_refused():
    with pytest.raises(InputError, match="Did you mean 'clip'"):
        FormulaSearch(out_of_range="clipped").fit(X, Y)


@pytest.mark.parametrize(("text", "x"), [("1/x", 0), ("sqrt(x)", -1), ("exp(x)", 1000)])
def test_a_missing_input_stays_missing_and_an_undefined_value_raises(text, x):
    formula = parse_formula(text, ["x"])
    assert np.isnan(evaluate_within_domain(formula, {"x": [4, np.nan]})).tolist() == [False, True]
    with pytest.raises(InputError, match=f"1 of 3 rows.*x = {x}"):
        evaluate_within_domain(formula, {"x": [4, np.nan, x]})
