"""Milev's section 5, operator by operator."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from deap import gp, tools
from scipy import stats

from erclab.primitives import (
    InputError,
    Population,
    build_language,
    build_toolbox,
    evaluate_as_written,
    evolve,
    prepare_rows,
    preset,
)
from erclab.primitives.forms import canonical_forms
from erclab.primitives.neighbours import neighbours
from erclab.primitives.selection import pareto_ranks, select_proportionate
from erclab.primitives.variation import (
    cross_mixed,
    cross_subtrees,
    mutate_mixed,
    mutate_subtree,
    random_population,
)

X = np.linspace(-2, 2, 41)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def copies(language, texts, count):
    trees = [gp.PrimitiveTree.from_string(text, language.pset) for text in texts]
    return Population.from_deap(language, trees * count)


def spelt(population):
    return [str(population.to_deap(index)) for index in range(len(population))]


def run(seed=0, toolbox_hook=lambda toolbox: None, **changes):
    settings = replace(preset("paper"), **{"population": 100, "generations": 8} | changes)
    toolbox = build_toolbox(settings, build_language(settings, 1))
    rows = prepare_rows(np.array([X, np.sign(X)]), np.arctan(2 * X))
    toolbox.register("evaluate", evaluate_as_written, rows=rows)
    toolbox_hook(toolbox)
    return evolve(toolbox, settings, np.random.default_rng(seed))


def test_full_grow_and_ramped_starts(language, rng):
    grow = partial(random_population, 600, rng, language=language("paper"), depth=4)
    assert set(grow(method="full").lengths) == {15}
    assert set(grow(method="grow").depths) == {2, 3, 4}  # never 1: the root is an operator
    ramped = grow(method="ramped")
    assert Counter(ramped.lengths[1::2].tolist()) == {3: 100, 7: 100, 15: 100}
    assert (ramped.depths[::2] <= ramped.depths[1::2]).all()


def test_nodes_are_drawn_evenly_and_constants_are_uniform(language, rng):
    population = random_population(6000, rng, language=language("paper"), method="grow", depth=3)
    codes, constants, starts = population.trees
    second_nodes = Counter(codes[starts[:-1] + 1].tolist())
    assert len(second_nodes) == 7  # four operators, two inputs and a constant
    assert stats.chisquare(list(second_nodes.values())).pvalue > 0.01
    assert stats.kstest(constants[codes == 0], "uniform").pvalue > 0.01


def test_crossover_swaps_subtrees_at_any_pair_of_nodes_alike(language, rng):
    parents = copies(language("paper"), ["add(x0, 1.0)", "mul(x1, 2.0)"], 4500)
    children = spelt(cross_subtrees(parents, rng, max_depth=10))
    pairs = Counter(zip(children[::2], children[1::2], strict=True))
    assert len(pairs) == 9
    assert {("mul(x1, 2.0)", "add(x0, 1.0)"), ("x1", "mul(add(x0, 1.0), 2.0)")} < pairs.keys()
    assert stats.chisquare(list(pairs.values())).pvalue > 0.01


def test_a_child_that_is_too_deep_gives_way_to_either_parent(language, rng):
    parents = copies(language("paper"), ["add(x0, 1.0)", "mul(x1, 2.0)"], 4500)
    children = spelt(cross_subtrees(parents, rng, max_depth=2))
    # The second child is a leaf exactly when the first took a whole tree below its root.
    first = Counter(a for a, b in zip(children[::2], children[1::2], strict=True) if "(" not in b)
    assert first.keys() == {"add(x0, 1.0)", "mul(x1, 2.0)"}
    assert stats.chisquare(list(first.values())).pvalue > 0.01


def test_mixed_crossover_may_add_a_part_of_one_parent_to_the_other(language, rng):
    parents = copies(language(), ["atan(x0)", "mul(x1, 2.0)"], 500)
    sums = {child for child in spelt(cross_mixed(parents, rng, max_depth=5))[::2] if "add" in child}
    assert sums == {f"add({part}, atan(x0))" for part in ("mul(x1, 2.0)", "x1", "2.0")}


def test_neighbours_are_whole_trees_one_step_away(language):
    found = set(spelt(neighbours(copies(language(["add", "mul", "atan", "abs"]), ["atan(x0)"], 1))))
    bent = {f"atan({x})" for x in ("x1", "add(0.1, x0)", "atan(x0)", "abs(x0)")}
    added = {
        f"add(atan(x0), {term % x})" for term in ("%s", "atan(%s)", "abs(%s)") for x in ("x0", "x1")
    }
    assert found == {"x0", "abs(x0)"} | bent | added


def test_only_the_top_sum_s_terms_are_counted(language):
    texts = ["1.0", "x0", "mul(x0, add(x1, 1.0))", "add(x0, add(x1, atan(add(x0, add(x1, 1.0)))))"]
    assert canonical_forms(copies(language(), texts, 1), 99)[0].terms.tolist() == [1, 2, 2, 4]


@pytest.mark.parametrize(
    ("cross", "mutate"), [(cross_subtrees, mutate_subtree), (cross_mixed, mutate_mixed)]
)
def test_variation_keeps_trees_whole_and_within_depth(language, rng, cross, mutate):
    population = random_population(300, rng, language=language(), method="ramped", depth=5)
    for _ in range(15):
        crossed = cross(population, rng, max_depth=6)
        population = mutate(crossed, rng, depth=3, max_depth=6)
    assert max(population.to_deap(index).height for index in range(300)) == 5
    assert np.mean(np.array(spelt(crossed)) != np.array(spelt(population))) > 0.6


def test_selection_is_in_proportion_to_adjusted_fitness(language, rng):
    population = replace(copies(language(), ["x0"], 4), losses=np.array([0, 1, 3, np.inf]))
    counts = np.bincount(select_proportionate(population, 7000, rng), minlength=4)
    assert counts[3] == 0
    assert stats.chisquare(counts[:3], [4000, 2000, 1000]).pvalue > 0.01


def test_pareto_ranks_count_better_members_that_are_no_larger(language, rng):
    population = random_population(200, rng, language=language(), method="ramped", depth=4)
    population = replace(population, losses=rng.random(200))
    losses, sizes = population.losses, population.sizes
    expected = [
        ((losses < loss) & (sizes <= size)).sum() for loss, size in zip(losses, sizes, strict=True)
    ]
    assert pareto_ranks(population, 0.0).tolist() == expected


def test_operations_are_picked_with_the_paper_s_chances():
    parents = Counter()

    def counting(name, function, population, rng):
        parents[name] += len(population)
        return function(population, rng)

    def hook(toolbox):
        for name in ("mate", "mutate"):
            toolbox.register(name, counting, name, getattr(toolbox, name))

    result = run(toolbox_hook=hook, population=1001, generations=30)
    assert set(result.logbook.select("evaluations")) == {1001}
    # A step makes 1.85 children on average, since a crossover makes two.
    assert parents["mate"] / 30030 == pytest.approx(2 * 0.85 / 1.85, abs=0.005)
    assert parents["mutate"] / 30030 == pytest.approx(0.05 / 1.85, abs=0.004)


def test_the_best_tree_ever_is_kept_and_each_generation_is_logged():
    result = run(reproduction=0.0, crossover=0.0, mutation=1.0, generations=20, population=10)
    best_losses = result.logbook.select("best_loss")
    assert isinstance(result.logbook, tools.Logbook)
    assert result.logbook.select("gen") == list(range(21))
    assert best_losses == sorted(best_losses, reverse=True)
    assert result.best.losses[0] == best_losses[-1] < result.population.losses.min()


def test_the_three_stopping_rules():
    losses = run(generations=60).logbook.select("best_loss")
    assert run(generations=60).stopped_by == "generations"
    reached = run(generations=60, stop_loss=losses[20])
    assert (reached.stopped_by, len(reached.logbook)) == ("stop_loss", losses.index(losses[20]) + 1)
    stalled = run(generations=60, patience=4, min_gain=0.05)
    expected = next(g for g in range(4, 61) if losses[g] >= 0.95 * losses[g - 4])
    assert (stalled.stopped_by, len(stalled.logbook)) == ("patience", expected + 1)


def shrink_to_input(tree, pset):
    return (gp.PrimitiveTree([pset.mapping["x0"]]),)


@pytest.mark.parametrize(
    "changes",
    [
        {"mate": "gp.cxOnePointLeafBiased(termpb=0.1)"},
        {"mate": gp.cxOnePoint, "max_depth": 4},
        {"mutate": "gp.mutUniform(expr=gp.genGrow(min_=1, max_=2))"},
        {"mutate": partial(gp.mutEphemeral, mode="all")},
        {"mutate": "deap.gp.mutInsert"},
        {
            "select": "tools.selDoubleTournament(fitness_size=5, parsimony_size=1.4, "
            "fitness_first=true)"
        },
        {"select": tools.selRoulette},
        {"select": tools.selBest},
    ],
)
def test_stock_deap_operators_plug_in_and_leave_the_global_stream_alone(changes):
    random.seed(1)
    state, result = random.getstate(), run(**changes)
    assert random.getstate() == state
    random.seed(2)
    assert spelt(run(**changes).population) == spelt(result.population) != spelt(run().population)
    assert result.population.depths.max() <= changes.get("max_depth", 10)
    assert result.logbook[-1]["median_loss"] < result.logbook[0]["median_loss"]


def test_a_user_s_own_operator_is_the_one_that_runs():
    result = run(mutate=shrink_to_input, reproduction=0.0, crossover=0.0, mutation=1.0)
    assert set(spelt(result.population)) == {"x0"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"select": "tournamnet"}, "Did you mean 'tournament'"),
        ({"mate": "gp.cxOnePointLeafBiased"}, "termpb"),
        ({"mate": "gp.nothing"}, "Cannot import"),
        ({"mutate": "open('f', 'w')"}, "Cannot read"),
        ({"mutate": lambda tree: tree}, "must return a tuple"),
        ({"mutation": 0.5}, "add up to 1.45"),
        ({"population": 1}, "gp.population is 1"),
        ({"start": "ramp"}, "Did you mean 'ramped'"),
    ],
)
def test_bad_settings_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)
