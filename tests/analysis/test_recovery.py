"""Whether a found formula is the true form, on pairs whose answer is known by algebra."""

from dataclasses import replace

import numpy as np
import pytest

from erclab.analysis.simulations.recovery import is_same_form, response_error
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula, Input
from erclab.primitives.operators import OPERATORS
from erclab.primitives.parsing import parse_formula
from erclab.primitives.simplify import simplify

GRID = {"x": np.arange(-49.0, 51)}
SEVERAL = dict(zip("uvw", np.random.default_rng(0).uniform(1, 5, (3, 50)), strict=True))
QUADRATIC = "0.4*x + 0.8*sign(x)*x**2"


@pytest.mark.parametrize(
    ("found", "truth"),
    [
        ("0.353*x + 0.80027*sign(x)*x**2", QUADRATIC),
        ("3 + x*(0.5 + 0.7*abs(x))", QUADRATIC),
        ("x*x/(1.2*sign(x)) + x*sign(x)*sign(x) + x", QUADRATIC),
        ("x*sqrt(x**2) + x + x**3 - x*x*x", QUADRATIC),
        ("(x + 0.5*sign(x))*(x - 0.5*sign(x))*sign(x) + 0.25*sign(x) + x", QUADRATIC),
        ("0.1 - 1.1*atan(-0.9*x)", "atan(x)"),
        ("x**2/(1.3 + x**2)", "1/(1 + x**2)"),
        ("1/(1 + exp(-0.21*x))", "1/(1 + exp(-x/5))"),
        ("x/abs(x)", "sign(x)"),
        ("sign(x - 2.1)", "sign(x - 2)"),
        ("2*(x + 3)**2", "x**2 + x"),
        ("x*(1.1 + x*(0.9 + x))", "x**3 + x**2 + x"),
        ("abs(x)**0.31", "abs(x)**0.3"),
    ],
)
def test_the_same_form_in_other_words(found, truth):
    assert is_same_form(found, truth, GRID)


@pytest.mark.parametrize(
    ("found", "truth"),
    [
        ("0.8*sign(x)*x**2", QUADRATIC),
        (QUADRATIC + " + 0.04*sign(x)", QUADRATIC),
        (QUADRATIC + " + 1e-18*x**3", QUADRATIC),
        ("0.8*sign(x)*x**2 + 1e-18*x**3", QUADRATIC),
        ("0.4*x + 0.8*x**2", QUADRATIC),
        ("0.4*x + 0.8*sign(x)*abs(x)**2.01", QUADRATIC),
        ("1.57*tanh(0.6*x)", "atan(x)"),
        ("1.57*x/(0.7 + abs(x))", "atan(x)"),
        ("atan(x + 0.01)", "atan(x)"),
        ("x", "atan(x/1000)"),
        ("1e9*atan(1e-9*x)", "x"),
        ("tanh(1000*x)", "sign(x)"),
        ("sign(x - 0.0001)", "sign(x)"),
        ("x**4", "x**2"),
        ("abs(x)", "x"),
        ("3", "x"),
        ("log(x)", "log(abs(x))"),
    ],
)
def test_a_missing_or_extra_term_or_a_limit_is_another_form(found, truth):
    assert not is_same_form(found, truth, GRID)


@pytest.mark.parametrize(
    ("found", "truth", "expected"),
    [
        ("2*w + 0.9*v*u", "u*v + w", True),
        ("u*w + 1.1*v*w", "(u + v)*w", True),
        ("(u + 1.1*v)**2", "u**2 + 2*u*v + v**2", True),
        ("u**2 + 2.1*u*v + v**2", "(u + v)**2", True),
        ("log(u) + 1.1*log(v)", "log(u) + log(v)", True),
        ("log(u*v)", "log(u) + log(v)", True),
        ("log(u) + log(v)", "log(u*v)", True),
        ("exp(u)*exp(-v)", "exp(u - v)", True),
        ("1/(1.1 + u)", "u/(1 + u)", True),
        ("1/(1/u + 1.1/v)", "u*v/(u + v)", True),
        ("abs(u)", "u", True),
        ("u*w + v", "u*v + w", False),
        ("u*v", "u*v + w", False),
        ("(u + v)**2 + 1e-12*w", "u**2 + 2*u*v + v**2", False),
        ("u*(v + 0.001)", "u*v", False),
    ],
)
def test_several_inputs(found, truth, expected):
    assert is_same_form(found, truth, SEVERAL) is expected


def test_protected_division_at_a_single_point_does_not_count():
    tree = parse_formula("pdiv(x*x, sign(x)) + x + pdiv(x, x)", ["x"])
    in_pieces = simplify(tree, GRID["x"][np.newaxis])
    assert "Piecewise" in str(in_pieces)
    assert is_same_form(tree, QUADRATIC, GRID)
    assert is_same_form(in_pieces, QUADRATIC, GRID)
    assert not is_same_form("x*abs(x) + pdiv(x, sign(x) + 1)", QUADRATIC, GRID)


def test_a_huge_tree_gets_its_answer():
    rng = np.random.default_rng(0)

    def grow(depth):
        if not depth:
            return (Input("x") if rng.random() < 0.5 else rng.random(),)
        name = rng.choice(["add", "sub", "mul", "div"])
        return OPERATORS[name], *grow(depth - 1), *grow(depth - 1)

    assert not is_same_form(Formula(grow(10), ("x",)), QUADRATIC, GRID)
    lines = (OPERATORS["add"],) * 2000 + (Input("x"),) * 2001
    assert is_same_form(Formula(lines, ("x",)), "x", GRID)


def test_parameters_need_values_and_inputs_need_columns():
    form = parse_formula("a + b*atan(c*x)", ["x"])
    assert is_same_form(replace(form, values={"a": 0.0, "b": 1.0, "c": 2.0}), "atan(x)", GRID)
    with pytest.raises(InputError, match="no values"):
        is_same_form(form, "atan(x)", GRID)
    with pytest.raises(InputError, match="have no 'x'"):
        is_same_form(parse_formula("x", ["x"]), "u", SEVERAL)


def test_the_response_error_compares_slopes_with_the_arctans():
    x, truth = np.linspace(-5, 5, 200), parse_formula("atan(x)", ["x"])
    assert response_error(parse_formula("7 + atan(x) + sign(x)", ["x"]), truth, x) == 0
    response = 1 / (1 + x**2)
    expected = np.linalg.norm(1.5 / (1 + np.abs(x)) ** 2 - response) / np.linalg.norm(response)
    found = parse_formula("1.5*x/(1 + abs(x))", ["x"])
    assert response_error(found, truth, x) == pytest.approx(expected)
