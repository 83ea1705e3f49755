"""Run trees on data: their losses, values, derivatives and bounds."""

import numpy as np

from erclab.primitives.kernels import machine
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.kernels.machine import Tape, aligned
from erclab.primitives.kernels.tables import Rows
from erclab.primitives.language import Language
from erclab.primitives.linear import orthonormal
from erclab.primitives.population import Population

# Padding to whole vector loops costs less than the scalar remainder that it spares.
_VECTOR = 32


def prepare_rows(
    columns: Floats, target: Floats, weights: Floats | None = None, given: Floats | None = None
) -> Rows:
    """Lay data out for the evaluator.

    Parameters
    ----------
    columns : ndarray, inputs x rows
    target, weights : ndarray, rows
    given : ndarray, terms x rows
        Terms that a fitted form need not supply, so that it fits only what they leave.
    """
    inputs, count = np.shape(columns)
    root_weights = np.ones(count) if weights is None else np.sqrt(weights)
    basis = np.empty((0, count))
    if given is not None:
        constant = root_weights / np.linalg.norm(root_weights)
        basis = orthonormal(np.vstack([constant, given * root_weights]).T).T[1:]
    weighted = root_weights * target
    padded = -(-count // _VECTOR) * _VECTOR
    table = aligned((inputs + 2 + len(basis)) * padded).reshape(-1, padded)
    table[:, :count] = np.vstack(
        [columns, root_weights, weighted - basis @ weighted @ basis, basis]
    )
    table[:inputs, count:] = table[:inputs, :1]
    table[inputs:, count:] = 0.0
    return Rows(table[:inputs], table[inputs], table[inputs + 1], table[inputs + 2 :])


def evaluate_as_written(population: Population, _rng: object = None, *, rows: Rows) -> Population:
    """Give each member that lacks one its loss: the weighted sum of squared errors."""
    require_inputs(population.language, len(rows.columns))
    losses, tape = population.losses.copy(), Tape.allocate(population.longest)
    machine.squared_errors(population.language.opcodes, population.trees, rows, tape, losses)
    return Population(population.language, population.trees, losses)


def run_member(
    population: Population, index: int, columns: Floats, *, derivatives: bool = False
) -> Floats:
    """A member's values on ``columns`` (inputs x rows), as the first row of an array.

    With ``derivatives``, a row follows for each constant: the exact derivative in it.
    """
    require_inputs(population.language, len(columns))
    codes, constants = population.member(index)
    # Read-only arrays would be a new type to numba, and be compiled for anew.
    columns = np.require(columns, float, ("C", "W", "A"))
    out = np.empty((1 + derivatives * population.parameters[index], columns.shape[1]))
    machine.values_and_derivatives(
        population.language.opcodes, codes, constants, columns, Tape.allocate(len(codes)), out
    )
    return out


def values_at(population: Population, columns: Floats) -> Floats:
    """Every member's values: members x rows."""
    return np.array([run_member(population, i, columns)[0] for i in range(len(population))])


def is_bounded(population: Population, index: int, boxes: Floats) -> bool:
    """Whether interval arithmetic proves a member free of poles on some boxes.

    Parameters
    ----------
    boxes : ndarray, boxes x inputs x 2
        Each input's lowest and highest value in each box.
    """
    require_inputs(population.language, boxes.shape[1])
    codes, constants = population.member(index)
    tape = Tape.allocate(len(codes))
    return machine.is_bounded(population.language.opcodes, codes, constants, boxes, tape)


def covering_boxes(columns: Floats, margin: float = 0.0) -> Floats:
    """Boxes that cover the range of ``columns``, and ``margin`` of that range beyond each end.

    The margin stops short of zero, so that a positive input may divide. One input's range is
    split at zero, which makes the intervals of ``x * x`` and ``x * sign(x)`` exact.
    """
    low, high = columns.min(axis=1), columns.max(axis=1)
    reach = margin * (high - low)
    wide_low = np.where(low < 0, low - reach, np.maximum(low - reach, low / 2))
    wide_high = np.where(high > 0, high + reach, np.minimum(high + reach, high / 2))
    if len(columns) == 1 and low[0] < 0 < high[0]:
        return np.array([[[wide_low[0], 0.0]], [[0.0, wide_high[0]]]])
    return np.stack([wide_low, wide_high], axis=1)[np.newaxis]


def require_inputs(language: Language, count: int) -> None:
    """Kernels do not check bounds, so the shapes must agree before one is called."""
    if count != (expected := len(language.pset.arguments)):
        raise ValueError(f"The trees take {expected} inputs, but the data has {count}.")
