import pickle
from dataclasses import replace

import numpy as np
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from erclab.primitives import InputError, Language, Population, parse_formula
from erclab.primitives.evaluation import evaluate_as_written, is_bounded, prepare_rows, run_member
from erclab.primitives.kernels.tables import CONSTANT

SEEDS = st.integers(0, 2**32 - 1)


def columns_with_zeros(seed, rows):
    return np.random.default_rng(seed).normal(size=(2, rows)).round(1)


def by_deap(tree, language, columns):
    function = gp.compile(tree, language.pset)
    return np.array([function(*row) for row in columns.T], float)


@given(seed=SEEDS, rows=st.sampled_from([1, 7, 256, 300]))
def test_values_agree_with_deap_compile(every_operator, deap_trees, seed, rows):
    trees, population = deap_trees(every_operator, seed, count=3)
    columns = columns_with_zeros(seed, rows)
    for index, tree in enumerate(trees):
        expected = by_deap(tree, every_operator, columns)
        # Leave out rows on which the last digit of an input changes the answer, as in sin(exp(40)).
        nudged = by_deap(tree, every_operator, columns * (1 + 1e-13))
        stable = np.isclose(expected, nudged, rtol=1e-9, equal_nan=True)
        values = run_member(population, index, columns)[0]
        assert_allclose(values[stable], expected[stable], rtol=1e-9, atol=1e-12)


@given(seed=SEEDS, rows=st.sampled_from([5, 32, 300]))
def test_losses_are_weighted_squared_errors(language, deap_trees, seed, rows):
    paper = language("paper")
    trees, population = deap_trees(paper, seed, count=4)
    columns, (y, weights) = (
        columns_with_zeros(seed, rows),
        np.random.default_rng(1).random((2, rows)),
    )
    losses = evaluate_as_written(population, rows=prepare_rows(columns, y, weights)).losses
    expected = [weights @ (y - by_deap(tree, paper, columns)) ** 2 for tree in trees]
    assert_allclose(losses, expected, rtol=1e-10)


def test_an_undefined_tree_has_infinite_loss(language):
    wide = language()
    population = Population.from_deap(wide, [gp.PrimitiveTree.from_string("log(x0)", wide.pset)])
    rows = prepare_rows(np.array([[1.0, -1.0], [0.0, 0.0]]), np.zeros(2))
    assert evaluate_as_written(population, rows=rows).losses[0] == np.inf


@pytest.mark.parametrize("name", ["atan", "tanh", "exp", "log"])
def test_vectorised_functions_are_exact_to_a_few_last_places(name):
    sizes = np.concatenate(
        [np.logspace(-320, 308, 5000), np.linspace(0, 30, 5000), [709.7, 745, np.inf]]
    )
    x = np.concatenate([sizes, -sizes, [np.nan]])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    assert_allclose(parse_formula(f"{name}(x)", "x")({"x": x}), expected, rtol=1e-15, atol=1e-323)


def test_protected_division_gives_a_large_number_with_the_sign_of_the_numerator():
    values = parse_formula("pdiv(a, b)", "ab")({"a": [3, -3, 0, 3], "b": [0, 0, 0, 2]})
    assert values.tolist() == [1e6, -1e6, 0, 1.5]


@given(seed=SEEDS)
def test_derivatives_agree_with_differences(every_operator, deap_trees, seed):
    _, population = deap_trees(every_operator, seed, height=3)
    columns = np.random.default_rng(seed).uniform(0.3, 1.5, (2, 300))
    exact = run_member(population, 0, columns, derivatives=True)

    def difference(node, step):
        ends = []
        for sign in (1, -1):
            constants = population.trees.constants.copy()
            constants[node] += sign * step
            moved = replace(population, trees=population.trees._replace(constants=constants))
            ends.append(run_member(moved, 0, columns)[0])
        with np.errstate(all="ignore"):
            return (ends[0] - ends[1]) / (2 * step)

    for row, node in enumerate(np.flatnonzero(population.trees.codes == CONSTANT), 1):
        fine, coarse = difference(node, 1e-6), difference(node, 1e-5)
        smooth = np.isfinite(fine) & np.isclose(fine, coarse, rtol=1e-5) & (np.abs(exact[0]) < 1e3)
        assert_allclose(exact[row, smooth], fine[smooth], rtol=1e-4, atol=1e-5)


@given(seed=SEEDS)
def test_a_tree_proved_bounded_is_finite_everywhere_in_the_box(every_operator, deap_trees, seed):
    _, population = deap_trees(every_operator, seed, count=10)
    grid = np.array(np.meshgrid(np.arange(-8, 9) / 4, np.arange(1, 9) / 4)).reshape(2, -1)
    box = np.array([[[-2, 2], [0.25, 2]]], float)
    for index in range(len(population)):
        if is_bounded(population, index, box):
            assert np.isfinite(run_member(population, index, grid)).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x/(abs(x) + 0.1)", True),
        ("1/(x^2 + 1)", True),
        ("log(x + 1.5)", True),
        ("1/(x - 0.3)", False),
        ("atan(1/x)", False),
        ("sqrt(x)", False),
        ("x^-2", False),
        ("exp(1000*x)", False),
    ],
)
def test_poles_are_found(text, expected):
    assert parse_formula(text, "x").is_bounded(np.array([[[-1.0, 1.0]]])) == expected


@given(seed=SEEDS)
def test_members_convert_to_and_from_deap(every_operator, deap_trees, seed):
    trees, population = deap_trees(every_operator, seed, count=5)
    restored = pickle.loads(pickle.dumps(population))
    assert [str(restored.to_deap(index)) for index in range(5)] == list(map(str, trees))
    assert population.depths.tolist() == [tree.height + 1 for tree in trees]
    assert population.sizes.tolist() == list(map(len, trees))


def test_broken_trees_and_wrong_shapes_never_reach_a_kernel(language, deap_trees):
    wide = language()
    tree = gp.PrimitiveTree.from_string("add(x0, x1)", wide.pset)
    with pytest.raises(InputError, match="do not match"):
        Population.from_deap(wide, [tree[:2]])
    with pytest.raises(ValueError, match="take 2 inputs"):
        run_member(Population.from_deap(wide, [tree]), 0, np.zeros((1, 3)))


def test_a_plain_function_in_a_primitive_set_is_refused():
    pset = gp.PrimitiveSet("mine", 1)
    pset.addPrimitive(max, 2)
    with pytest.raises(InputError, match="'max' is not an Operator"):
        Language(pset)
