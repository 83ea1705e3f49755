"""Every tree that is one small step from a given one. Random mutation finds only some."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from erclab.primitives.kernels.tables import CONSTANT, Trees
from erclab.primitives.population import Population

_Node = tuple[int, float]
_Nodes = list[_Node]

_MAX_NEIGHBOURS = 2000


def neighbours(population: Population) -> Population:
    """Each member with a part taken out, a node swapped, an input bent, or a short term added."""
    trees = [
        tree
        for index in range(len(population))
        for tree in islice(_steps(population, index), _MAX_NEIGHBOURS)
    ]
    codes, constants = zip(*chain.from_iterable(trees), strict=True)
    starts = np.cumsum([0, *map(len, trees)])
    return Population.unevaluated(
        population.language, Trees(np.array(codes, np.int16), np.array(constants), starts)
    )


def _steps(population: Population, index: int) -> Iterator[_Nodes]:
    language = population.language
    tree: _Nodes = list(zip(*(part.tolist() for part in population.member(index)), strict=True))
    arity = language.opcodes["arity"].tolist()
    inputs = [(code, 0.0) for code in range(language.first_input, len(arity))]
    functions = [(code, 0.0) for code, count in enumerate(arity) if count == 1]
    add = (language.arithmetic[0], 0.0)
    ends = [0] * len(tree)
    for place in reversed(range(len(tree))):
        ends[place] = place + 1
        for _ in range(arity[tree[place][0]]):
            ends[place] = ends[ends[place]]

    for place, node in enumerate(tree):
        before, after, operands = tree[:place], tree[ends[place] :], tree[place + 1 : ends[place]]
        if arity[node[0]] == 2:
            middle = ends[place + 1]
            parts = [tree[place + 1 : middle], tree[middle : ends[place]]]
        elif arity[node[0]] == 1:
            parts = [operands, [node, add, (CONSTANT, 0.1), *operands]]
            parts += [[other, *operands] for other in functions if other != node]
        elif node[0] >= language.first_input:
            parts = [[add, (CONSTANT, 0.1), node], *([function, node] for function in functions)]
            parts += [[other] for other in inputs if other[0] != node[0]]
        else:
            parts = []
        yield from ([*before, *part, *after] for part in parts)
    for wrapper in ([], *([function] for function in functions)):
        yield from ([add, *tree, *wrapper, x] for x in inputs)
