import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import special

from erclab.analysis import FormulaSearch
from erclab.primitives import InputError, Operator, define_operator, export, parse_formula
from erclab.primitives.definitions import resolve_operators

X = np.linspace(-3, 3, 61)
ERF = Operator(
    "erf",
    1,
    value=lambda u: math.erf(u),
    derivative=lambda u, y: 2 / math.sqrt(math.pi) * math.exp(-u * u),
    bounds=lambda low, high: (math.erf(low), math.erf(high)),
    symbolic=sympy.erf,
)


def test_a_hand_written_operator_is_searched_with():
    search = FormulaSearch(operators=["add", "mul", ERF], runs=2, n_jobs=2)
    search.fit(X[:, None], 1 + 2 * special.erf(0.7 * X))
    assert str(search.model_.to_sympy(numbers=False)) == "a + b*erf(c*x0)"
    assert_allclose(search.model_.vector(), [1, 2, 0.7])
    assert "scipy.special.erf" in search.export("numpy")
    with pytest.raises(InputError, match="no stata form"):
        search.export("stata")


def test_an_operator_defined_by_a_formula_has_its_scale_found_out():
    search = FormulaSearch(operators=["add", "mul", "ramp(u) = (u + abs(u))/2"], runs=1)
    search = pickle.loads(pickle.dumps(search.fit(X[:, None], 1 + 2 * np.maximum(X, 0))))
    assert_allclose(search.model_.vector(), [1, 2])  # and no third constant inside
    assert_allclose(search.predict([[-1], [4]]), [1, 9])


def test_a_defined_operator_has_the_derivatives_and_bounds_of_its_formula():
    ratio = define_operator("ratio(u, v) = u/(v + abs(u))")
    called = parse_formula("ratio(a*x, b)", "x", [ratio]).with_values([2, 0.5])
    spelt = parse_formula("a*x/(b + abs(a*x))", "x").with_values([2, 0.5])
    assert_allclose(called.run(X[None], derivatives=True), spelt.run(X[None], derivatives=True))
    assert export(called, "sympy") == export(spelt, "sympy")
    box = np.array([[[-3.0, 3.0]]])
    assert called.is_bounded(box)
    assert not called.with_values([2, -0.5]).is_bounded(box)


@pytest.mark.parametrize(
    ("part", "wrong"),
    [
        ("derivative", lambda u, y: 1.0),
        ("bounds", lambda a, b: (5.0, 6.0)),
        ("symbolic", sympy.tanh),
    ],
)
def test_an_inconsistent_operator_is_refused(part, wrong):
    operator = replace(ERF, identity=part, **{part: wrong})
    with pytest.raises(InputError, match=f"`{part}` disagrees"):
        FormulaSearch(operators=["add", "mul", operator]).fit(X[:, None], X)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("atna", "Did you mean 'atan'"),
        ("wid", "Did you mean 'wide'"),
        ("f(u) = u + k", "no other name"),
        ("f = u", "one or two operands"),
        ("nowhere.soft", "Cannot import"),
        ("math.erf", "Operator objects"),
        ([], "names no operator"),
    ],
)
def test_bad_choices_of_operators_are_explained(choice, message):
    with pytest.raises(InputError, match=message):
        resolve_operators(choice)
