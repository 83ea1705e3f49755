import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from erclab.primitives import Formula, parse_formula
from erclab.primitives.evaluation import covering_boxes, prepare_rows, run_member
from erclab.primitives.forms import canonical_forms, fit_constants
from erclab.primitives.kernels.fitting import Effort
from erclab.primitives.simplify import canonical, simplify

SEEDS = st.integers(0, 2**32 - 1)


def form(text, max_terms=1):
    return str(canonical(parse_formula(text, ["x", "z"]), max_terms).to_sympy(numbers=False))


@given(seed=SEEDS, max_terms=st.sampled_from([1, 64]))
def test_canonical_forms_keep_the_values(every_operator, deap_trees, seed, max_terms):
    _, population = deap_trees(every_operator, seed, count=12)
    columns = np.random.default_rng(seed).normal(size=(2, 40))
    for index in range(len(population)):
        forms, _ = canonical_forms(population.take([index]), 2000, max_terms)
        before, nudged = (run_member(population, index, columns * k)[0] for k in (1, 1 + 1e-11))
        stable = np.isclose(before, nudged, rtol=1e-8) & (np.abs(before) < 1e5)
        # A tree that only an infinity on the way makes finite has no form that rounds alike.
        boxes = np.repeat(columns.T[:, np.newaxis, :, np.newaxis], 2, axis=3)
        formula = Formula.from_member(population, index, "xz")
        stable &= [formula.is_bounded(box) for box in boxes]
        assert_allclose(run_member(forms, 0, columns)[0][stable], before[stable], 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3*(2*x + 1) - x", "a + b*x"),
        ("x - x + 2", "a"),
        ("atan(x)", "a + b*atan(c*x)"),
        ("2*sign(-3*x)", "a + b*sign(x)"),
        ("2*x/(3 + 4*abs(5*x))", "a + b*x/(c + Abs(x))"),
        ("exp(2*x + 1)", "a + b*exp(c*x)"),
        ("log(3*x)", "a + b*log(x)"),
        ("x*log(x)", "a + b*x*(c + log(x))"),
        ("(2*x)^0.3", "a + b*x**c"),
        ("x*x*sign(x)*sign(x)*sign(x)", "a + b*x**2*sign(x)"),
    ],
)
def test_constants_stand_exactly_where_they_are_identified(text, expected):
    assert form(text) == expected


def test_products_are_multiplied_out_on_request():
    assert (
        form("(x + sign(x))*(x - 2*sign(x))*sign(x)", 64) == "a + b*x + c*sign(x) + d*x**2*sign(x)"
    )


def test_a_form_that_would_explode_is_given_up():
    formula = parse_formula("square(" * 12 + "x + z" + ")" * 12, ["x", "z"])
    assert canonical(formula, 64) is formula


@given(seed=SEEDS)
def test_simplifying_keeps_the_values_of_protected_division(language, deap_trees, seed):
    _, population = deap_trees(language("paper"), seed, height=6)
    columns = np.random.default_rng(seed).integers(-3, 4, (2, 60)).astype(float)
    formula = Formula.from_member(population, 0, ["x", "z"])
    before = formula.run(columns)[0]
    assert_allclose(
        simplify(formula, columns).run(columns)[0], before, 1e-8, 1e-8 * np.abs(before).max()
    )


def test_a_guard_that_acts_only_at_zero_becomes_one_piece():
    simple = simplify(parse_formula("x + pdiv(3, x)", "x"), np.array([[-2.0, 0, 1, 5]]))
    assert str(simple) == "Piecewise((1000000.0, Abs(x) < 1.0e-9), (1.0*x + 3.0/x, True))"


def fit(text, x, y, language):
    forms, _ = canonical_forms(parse_formula(text, ["x0", "x1"]).encode(language), 50)
    columns, effort = np.array([x, x]), Effort(0, 100, 1e-14, 0.0)
    rng = np.random.default_rng(0)
    return fit_constants(forms, prepare_rows(columns, y), covering_boxes(columns), effort, rng)


def test_fitted_constants_agree_with_r(language, reference, samples):
    data, expected = samples["panel"], reference("fits.json")["panel"]["arctan"]
    fitted = fit("atan(x0)", data["x"].to_numpy(), data["y"].to_numpy(), language())
    assert_allclose(fitted.losses, [expected["rss"]], 1e-10)
    assert_allclose(Formula.from_member(fitted, 0, "xz").vector(), expected["coefficients"], 1e-5)


@pytest.mark.parametrize("text", ["1/x0", "sign(x0 + 0.5)", "abs(exp(x0))", "atan(sign(x0))"])
def test_forms_with_a_pole_or_a_needless_part_are_dropped(language, text):
    x = np.linspace(-1, 1, 50)
    assert len(fit(text, x, x + x**2, language())) == 0
