"""Fit the constants of canonical trees by variable projection.

The coefficients of the top sum are solved exactly; Levenberg-Marquardt moves only the others. One
pass over the rows gives the Gram matrix of (basis functions, their derivatives, the target).
Eliminating the basis from it leaves the projected normal equations, and the loss in the corner.
"""

import math
from typing import NamedTuple

import numpy as np

from erclab.primitives.kernels.jit import (
    Codes,
    Floats,
    Integers,
    Stream,
    address_of,
    doubles,
    kernel,
    reduction,
    routine,
    small_routine,
    uniform,
)
from erclab.primitives.kernels.machine import (
    BLOCK,
    Tape,
    adjoint_of,
    backward,
    copy_block,
    forward,
    is_bounded,
)
from erclab.primitives.kernels.tables import ABSOLUTE, ADD, CONSTANT, Opcodes, Rows, Trees
from erclab.primitives.kernels.trees import subtree_end

# A constant is not identified if the others explain all but this share of its column.
_COLLINEAR = 1e-9
_ROUNDING = 1e-15


class Effort(NamedTuple):
    """How hard to try."""

    restarts: int  # random starts, if the tree's own constants give no fit
    iterations: int
    tolerance: float  # stop when the next step promises less than this share of the loss
    floor: float  # added to every loss: the part that no formula can remove


class Solver(NamedTuple):
    """Scratch space for fitting one tree at a time."""

    nodes: Integers  # where the constants are, the linear ones first
    owners: Integers  # for each constant, the linear one that multiplies its term
    trial: Floats
    accepted: Floats
    work: Floats
    diagonal: Floats
    coefficients: Floats  # the trial's linear coefficients
    best: Floats  # the accepted constants
    step: Floats
    overlap: Floats  # given terms x constants

    @classmethod
    def allocate(cls, parameters: int, given: int) -> Solver:
        size = parameters + 1
        integers, squares = np.empty((2, size), np.int64), np.empty((3, size, size))
        return cls._make([*integers, *squares, *np.empty((4, size)), np.empty((given, size))])


@kernel
def fit_trees(
    opcodes: Opcodes,
    trees: Trees,
    rows: Rows,
    boxes: Floats,
    effort: Effort,
    stream: Stream,
    tape: Tape,
    solver: Solver,
    losses: Floats,
) -> None:
    """Fit each tree in place. Its loss is infinite if it has a pole or a needless part."""
    for tree in range(len(losses)):
        start, stop = trees.starts[tree], trees.starts[tree + 1]
        codes, constants = trees.codes[start:stop], trees.constants[start:stop]
        linear, count = _classify(opcodes, codes, solver)
        for index in range(linear):
            constants[solver.nodes[index]] = 1.0
        best, damping, restarts, iterations = math.inf, 1e-3, effort.restarts, effort.iterations
        while True:
            loss = gain = math.inf
            if is_bounded(opcodes, codes, constants, boxes, tape):
                _accumulate(opcodes, codes, constants, rows, count, tape, solver)
                loss, gain = _project(linear, count, solver)
                loss += effort.floor
            if loss < best:
                best, damping = loss, damping / 5
                _accept(constants, linear, count, solver)
                if gain <= effort.tolerance * loss:
                    break
            elif best < math.inf:
                damping = max(damping * 10, 0.1)
            if best < math.inf and iterations:
                iterations -= 1
                _take_step(constants, linear, count, damping, solver)
            elif best == math.inf and restarts and count > linear:
                restarts -= 1
                for index in range(linear, count):
                    size = math.exp(5.0 * uniform(stream) - 3.0)
                    constants[solver.nodes[index]] = size if uniform(stream) < 0.7 else -size
            else:
                break
        if best < math.inf:
            for index in range(count):
                constants[solver.nodes[index]] = solver.best[index]
            if _has_idle_abs(opcodes, codes, constants, boxes, tape):
                best = math.inf
        losses[tree] = best


@routine
def _has_idle_abs(
    opcodes: Opcodes, codes: Codes, constants: Floats, boxes: Floats, tape: Tape
) -> bool:
    """Whether abs is taken of something that never changes sign, which only misleads a reader."""
    for node in range(len(codes)):
        if opcodes[codes[node]].role == ABSOLUTE:
            end, low, high = subtree_end(opcodes, codes, node), math.inf, -math.inf
            operand, numbers = codes[node + 1 : end], constants[node + 1 : end]
            for box in range(len(boxes)):
                is_bounded(opcodes, operand, numbers, boxes[box : box + 1], tape)
                low, high = min(low, tape.slots[0]), max(high, tape.slots[1])
            if not low < 0.0 < high:
                return True
    return False


@small_routine
def _classify(opcodes: Opcodes, codes: Codes, solver: Solver) -> tuple[int, int]:
    """List a canonical tree's constants; return how many are linear, and how many in all."""
    linear = count = 0
    for wants_linear in (True, False):
        node = term = 0
        while node < len(codes):
            node += opcodes[codes[node]].role == ADD
            end, is_first = subtree_end(opcodes, codes, node), True
            for inner in range(node, end):
                if codes[inner] == CONSTANT:
                    if is_first == wants_linear:
                        solver.nodes[count], solver.owners[count] = inner, term
                        count += 1
                    is_first = False
            node, term = end, term + 1
        linear = term
    return linear, count


@small_routine
def _accumulate(
    opcodes: Opcodes,
    codes: Codes,
    constants: Floats,
    rows: Rows,
    count: int,
    tape: Tape,
    solver: Solver,
) -> None:
    """Sum the upper triangle of the Gram matrix, less the given terms, into ``solver.trial``."""
    gram, overlap, total_rows = solver.trial, solver.overlap, rows.columns.shape[1]
    for one in range(count + 1):
        for other in range(one, count + 1):
            gram[one, other] = 0.0
        for term in range(len(overlap)):
            overlap[term, one] = 0.0
    for offset in range(0, total_rows, BLOCK):
        size = min(BLOCK, total_rows - offset)
        forward(opcodes, codes, constants, rows.columns, offset, size, tape, True)
        copy_block(address_of(rows.root_weights) + 8 * offset, adjoint_of(tape, 0), size)
        backward(opcodes, codes, size, tape)
        target = address_of(rows.weighted_target) + 8 * offset
        for one in range(count + 1):
            left = adjoint_of(tape, solver.nodes[one]) if one < count else target
            for other in range(one, count + 1):
                right = adjoint_of(tape, solver.nodes[other]) if other < count else target
                gram[one, other] += _dot(left, right, size)
            for term in range(len(overlap)):
                overlap[term, one] += _dot(left, address_of(rows.given[term, offset:]), size)
    for one in range(count):
        solver.diagonal[one] = gram[one, one]
        for term in range(len(overlap)):
            for other in range(one, count):
                gram[one, other] -= overlap[term, one] * overlap[term, other]


@small_routine
def _project(linear: int, count: int, solver: Solver) -> tuple[float, float]:
    """The loss at the best linear coefficients, and what a full step would take off it."""
    gram, work = solver.trial, solver.work
    _eliminate(gram, 0, linear, count)
    _copy_triangle(gram, work, count)
    _eliminate(work, linear, count, count)
    for index in range(count):
        if not _COLLINEAR * solver.diagonal[index] < work[index, index] < math.inf:
            return math.inf, math.inf
    _substitute(gram, 0, linear, count, solver.coefficients)
    # Terms that nearly cancel leave rounding error in the loss, which must not count as fit.
    doubt = 0.0
    for index in range(linear):
        doubt += _ROUNDING * solver.coefficients[index] ** 2 * solver.diagonal[index]
    return max(gram[count, count], 0.0) + doubt, gram[count, count] - work[count, count]


@small_routine
def _accept(constants: Floats, linear: int, count: int, solver: Solver) -> None:
    _copy_triangle(solver.trial, solver.accepted, count)
    for index in range(count):
        is_linear = index < linear
        solver.best[index] = (
            solver.coefficients[index] if is_linear else constants[solver.nodes[index]]
        )


@small_routine
def _take_step(constants: Floats, linear: int, count: int, damping: float, solver: Solver) -> None:
    _copy_triangle(solver.accepted, solver.work, count)
    for index in range(linear, count):
        solver.work[index, index] *= 1.0 + damping
    _eliminate(solver.work, linear, count, count)
    _substitute(solver.work, linear, count, count, solver.step)
    for index in range(linear, count):
        # The derivatives were taken with each term's coefficient at 1.
        step = solver.step[index] / solver.best[solver.owners[index]]
        constants[solver.nodes[index]] = solver.best[index] + step


@routine
def _eliminate(gram: Floats, begin: int, end: int, last: int) -> None:
    for pivot in range(begin, end):
        for one in range(pivot + 1, last + 1):
            ratio = gram[pivot, one] / gram[pivot, pivot]
            for other in range(one, last + 1):
                gram[one, other] -= ratio * gram[pivot, other]


@routine
def _substitute(gram: Floats, begin: int, end: int, last: int, solution: Floats) -> None:
    for one in range(end - 1, begin - 1, -1):
        rest = gram[one, last]
        for other in range(one + 1, end):
            rest -= gram[one, other] * solution[other]
        solution[one] = rest / gram[one, one]


@routine
def _copy_triangle(source: Floats, target: Floats, last: int) -> None:
    for one in range(last + 1):
        for other in range(one, last + 1):
            target[one, other] = source[one, other]


@reduction
def _dot(left: int, right: int, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += doubles(left)[row] * doubles(right)[row]
    return total
