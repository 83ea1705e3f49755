"""Choosing parents and survivors. A selection returns indices into the population."""

import numpy as np
from numpy.random import Generator

from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.kernels.ranking import count_dominators
from erclab.primitives.population import Population
from erclab.primitives.variation import draw_in_proportion


def adjusted_fitness(losses: Floats) -> Floats:
    """Milev's (5.1.1) fitness, 1 / (1 + loss): between 0 and 1, and higher for a better tree."""
    return 1.0 / (1.0 + losses)


def select_proportionate(population: Population, count: int, rng: Generator) -> Integers:
    """Milev's selection: each member's chance is its share of the adjusted fitness."""
    fitness = adjusted_fitness(population.losses)
    return draw_in_proportion(fitness if fitness.any() else np.ones(len(fitness)), count, rng)


def select_tournament(population: Population, count: int, rng: Generator) -> Integers:
    """The lowest loss among five members drawn at random."""
    return _tournament(population.losses, count, 5, rng)


def select_pareto(
    population: Population, count: int, rng: Generator, *, node_price: float
) -> Integers:
    """The better Pareto rank on loss and size, of two members drawn at random."""
    return _tournament(pareto_ranks(population, node_price), count, 2, rng)


def replace_all(_parents: Population, offspring: Population, _size: int) -> Population:
    """Milev's succession: the offspring are the next generation."""
    return offspring


def keep_pareto(
    parents: Population, offspring: Population, size: int, *, node_price: float
) -> Population:
    """The best Pareto ranks among parents and offspring, with each distinct curve once."""
    pool = Population.join([parents, offspring])
    # Equal losses mean one curve written in two ways, such as abs(x) and x*sign(x).
    by_size = np.argsort(pool.sizes, kind="stable")
    distinct = by_size[np.unique(np.log(pool.losses[by_size]).round(9), return_index=True)[1]]
    pool = pool.take(distinct)
    return pool.take(np.lexsort((pool.sizes, pareto_ranks(pool, node_price)))[:size])


def pareto_ranks(population: Population, node_price: float) -> Integers:
    """For each member, how many others are better and no larger.

    A member counts as better only by more than ``node_price`` of log loss for each extra node.
    On noisy data that turns the search away from large formulas that only fit the noise.
    """
    sizes = population.sizes
    with np.errstate(divide="ignore"):
        order = np.lexsort((sizes, np.log(population.losses) + node_price * sizes))
    counts, ranks = np.empty((2, len(order)), np.int64)
    count_dominators(sizes[order], np.zeros(sizes.max(initial=0) + 1, np.int64), counts)
    ranks[order] = counts
    return ranks


def _tournament(scores: np.ndarray, count: int, entrants: int, rng: Generator) -> Integers:
    drawn = rng.integers(len(scores), size=(count, entrants))
    return drawn[np.arange(count), scores[drawn].argmin(axis=1)]
