import random

import pytest
from deap import gp

from erclab.primitives import OPERATORS, Language, Population, primitive_set
from erclab.primitives.definitions import resolve_operators


@pytest.fixture(scope="session")
def language():
    """Builds the language of some operators and two inputs."""
    return lambda operators="wide": Language(primitive_set(resolve_operators(operators)[0], 2))


@pytest.fixture(scope="session")
def every_operator(language):
    return language(list(OPERATORS))


@pytest.fixture(scope="session")
def deap_trees():
    """Trees that DEAP grew, with the population that holds them."""

    def grow(language, seed, count=1, height=4):
        random.seed(seed)
        trees = [
            gp.PrimitiveTree(gp.genHalfAndHalf(language.pset, 0, height)) for _ in range(count)
        ]
        return trees, Population.from_deap(language, trees)

    return grow
