"""What a formula must gain to be believed: its price in nats, from its form and its shape.

The amounts were set on the tuning tasks of benchmarks/accuracy.py.
"""

import numpy as np

from erclab.analysis.formulas.observations import Observations
from erclab.primitives.evaluation import values_at
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.population import Population

_NODE_NATS = 0.7  # for each node beyond the two that place a parameter
_COEFFICIENT_REBATE = 1.0  # a term's coefficient is less free to chase noise than a constant in it
_TURN_NATS = 1.5
_CONSTANT_NATS = 1.0
_CURVE_NATS = 8.0  # over the root of the rows: few rows show poorly how uneven their noise is
# The next extreme row of a heavy-tailed input lies about this many times as far out as the last.
_STRETCH = 1.5
_MAX_WILDNESS = 30.0  # also the price of being undefined there


def form_prices(candidates: Population, rows: int) -> Floats:
    """BIC's price for each parameter, AICc's small-sample term, and one for the other nodes."""
    language, count = candidates.language, candidates.parameters
    inputs = candidates.sum_over_nodes(language.opcodes["column"] >= 0)
    return (
        count / 2 * np.log(rows)
        - _COEFFICIENT_REBATE * candidates.terms
        + count * (count + 1) / np.maximum(rows - count - 1, 0.5)
        + _NODE_NATS * np.maximum(candidates.sizes - 2 * count, 0)
        + inputs * np.log(len(language.pset.arguments)) / 2
    )


def shape_prices(candidates: Population, cells: Observations, beyond: Floats) -> Floats:
    """A price for each change of direction, and for running wild at the values ``beyond``.

    Curves that fit noise do both, and it is where they go wrong on new data.
    """
    values = values_at(candidates, cells.columns)
    centres = values @ cells.weights / cells.weights.sum()
    values = values - centres[:, np.newaxis]
    with np.errstate(all="ignore"):
        reach = ((beyond - centres[:, np.newaxis]) ** 2).max(axis=1)
        spread = values**2 @ cells.weights / cells.weights.sum()
        prices = np.fmin(np.log1p(reach / (4 * spread)), _MAX_WILDNESS) * (candidates.sizes > 1)
    if len(cells.columns) == 1:
        prices += _TURN_NATS * np.array([_turns(curve) for curve in values])
    return prices * np.where(is_linear(candidates), 0.5, 1.0)


def kind_prices(candidates: Population, rows: int) -> Floats:
    """A lean towards the line, which in a small sample loses by chance to a curve or a constant."""
    curves = np.where(is_linear(candidates), 0.0, _CURVE_NATS / np.sqrt(rows))
    return curves + _CONSTANT_NATS * (candidates.sizes == 1)


def next_extremes(columns: Floats) -> Floats:
    """Each input's two extreme rows, with that input farther out: inputs x rows."""
    places = np.concatenate([columns.argmin(axis=1), columns.argmax(axis=1)])
    rows, inputs = columns[:, places], np.tile(np.arange(len(columns)), 2)
    extremes = rows[inputs, np.arange(len(inputs))]
    is_outward = extremes * np.repeat([-1, 1], len(columns)) > 0
    # An input of narrow range far from zero moves by part of its range at most.
    steps = np.abs(extremes * np.where(is_outward, _STRETCH - 1, 1 - 1 / _STRETCH))
    steps = np.minimum(steps, np.tile(np.ptp(columns, axis=1), 2) / 2)
    rows[inputs, np.arange(len(inputs))] += steps * np.repeat([-1, 1], len(columns))
    return rows


def is_linear(candidates: Population) -> np.ndarray:
    """Whether each is a constant plus multiples of inputs."""
    terms: Integers = candidates.terms
    return (candidates.lengths == 4 * terms - 3) & (candidates.parameters == terms)


def _turns(curve: Floats) -> int:
    steps = np.diff(curve)
    return int(np.count_nonzero(np.diff(steps[np.abs(steps) > 1e-9] > 0)))
