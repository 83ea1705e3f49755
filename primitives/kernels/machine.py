"""The one evaluator: a stack machine that gives a tree's values, derivatives and range."""

import math
from typing import NamedTuple

import numpy as np

from erclab.primitives.kernels.blocks import (
    BOUNDS,
    FIRST_ADJOINT,
    FIRST_IS_NUMBER,
    SECOND_ADJOINT,
    SECOND_IS_NUMBER,
    VALUES,
)
from erclab.primitives.kernels.jit import (
    Codes,
    Floats,
    Integers,
    address_of,
    call_block,
    doubles,
    kernel,
    reduction,
    routine,
)
from erclab.primitives.kernels.tables import CONSTANT, LITERAL, Opcodes, Rows, Trees

# Rows a block. A tree's working set then stays in the first-level cache.
BLOCK = 256
# One cache line more than a block, or every slot would compete for the same cache sets.
_SLOT_BYTES = 8 * BLOCK + 64

_NODE = np.dtype(
    [
        ("values", np.int64),  # address
        ("is_number", np.int64),  # one value for all rows
        ("second", np.int64),  # the second operand's node; the first is always the next node
        ("is_fitted", np.int64),  # has a CONSTANT below it
    ]
)


class Tape(NamedTuple):
    """Scratch space for evaluating one tree at a time."""

    slots: Floats
    nodes: np.ndarray
    stack: Integers

    @classmethod
    def allocate(cls, longest: int) -> Tape:
        slots = aligned(2 * (longest + 1) * _SLOT_BYTES // 8)
        return cls(slots, np.empty(longest, _NODE), np.empty(longest + 1, np.int64))


def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, as vector loads prefer."""
    memory = np.empty(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size]


@kernel
def squared_errors(opcodes: Opcodes, trees: Trees, rows: Rows, tape: Tape, losses: Floats) -> None:
    """Fill in each NaN of ``losses`` with that tree's weighted sum of squared errors."""
    total_rows = rows.columns.shape[1]
    for tree in range(len(losses)):
        if not math.isnan(losses[tree]):
            continue
        start, stop = trees.starts[tree], trees.starts[tree + 1]
        codes, constants = trees.codes[start:stop], trees.constants[start:stop]
        loss = 0.0
        for offset in range(0, total_rows, BLOCK):
            count = min(BLOCK, total_rows - offset)
            values = forward(opcodes, codes, constants, rows.columns, offset, count, tape, False)
            loss += _block_error(values, rows, offset, count)
        losses[tree] = math.inf if math.isnan(loss) else loss


@kernel
def values_and_derivatives(
    opcodes: Opcodes, codes: Codes, constants: Floats, columns: Floats, tape: Tape, out: Floats
) -> None:
    """Put a tree's values in ``out[0]``; in any further rows, its derivative in each CONSTANT."""
    total_rows = columns.shape[1]
    differentiate = out.shape[0] > 1
    for offset in range(0, total_rows, BLOCK):
        count = min(BLOCK, total_rows - offset)
        values = forward(opcodes, codes, constants, columns, offset, count, tape, differentiate)
        copy_block(values, address_of(out[0, offset:]), count)
        if differentiate:
            _fill(adjoint_of(tape, 0), 1.0, count)
            backward(opcodes, codes, count, tape)
            filled = 1
            for node in range(len(codes)):
                if codes[node] == CONSTANT:
                    copy_block(adjoint_of(tape, node), address_of(out[filled, offset:]), count)
                    filled += 1


@routine
def forward(
    opcodes: Opcodes,
    codes: Codes,
    constants: Floats,
    columns: Floats,
    offset: int,
    count: int,
    tape: Tape,
    keep: bool,
) -> int:
    """Evaluate one block of rows, and return the address of its values.

    With ``keep``, every node keeps its block of values for `backward`.
    """
    nodes, stack = tape.nodes, tape.stack
    first_row = address_of(columns) + 8 * offset
    top = 0
    for index in range(len(codes) - 1, -1, -1):
        opcode, node = opcodes[codes[index]], nodes[index]
        if opcode.arity == 0:
            is_number = opcode.column < 0
            number = address_of(constants) + 8 * index
            node.values = number if is_number else first_row + opcode.column * columns.strides[0]
            node.is_number = is_number
            if keep and is_number:
                node.values, node.is_number = _slot(tape, 2 * index), False
                _fill(node.values, constants[index], count)
        else:
            top -= opcode.arity
            node.second = stack[top]
            first, second = nodes[index + 1], nodes[node.second]
            # Each level of the stack has two slots, since a loop that overwrites its
            # operand does not vectorise.
            target = _slot(tape, 2 * index if keep else 2 * top)
            target += _SLOT_BYTES if target == second.values else 0
            is_number = first.is_number & second.is_number
            task = first.is_number * FIRST_IS_NUMBER + second.is_number * SECOND_IS_NUMBER
            task, rows = (VALUES, 1) if is_number else (task, count)
            call_block(opcode.block, task, rows, target, first.values, second.values, 0, 0)
            node.values, node.is_number = target, is_number
        stack[top] = index
        top += 1
    if nodes[0].is_number:
        _fill(_slot(tape, 0), doubles(nodes[0].values)[0], count)
        return _slot(tape, 0)
    return nodes[0].values


@routine
def backward(opcodes: Opcodes, codes: Codes, count: int, tape: Tape) -> None:
    """Carry the root's adjoint down to every CONSTANT, after `forward` with ``keep``."""
    nodes = tape.nodes
    for index in range(len(codes) - 1, -1, -1):
        node = nodes[index]
        if opcodes[codes[index]].arity == 0:
            node.is_fitted = codes[index] == CONSTANT
        else:
            node.is_fitted = nodes[index + 1].is_fitted | nodes[node.second].is_fitted
    for index in range(len(codes)):
        opcode, node = opcodes[codes[index]], nodes[index]
        for place in range(opcode.arity):
            operand = node.second if place else index + 1
            if nodes[operand].is_fitted:
                call_block(
                    opcode.block,
                    SECOND_ADJOINT if place else FIRST_ADJOINT,
                    count,
                    adjoint_of(tape, operand),
                    nodes[index + 1].values,
                    nodes[node.second].values,
                    node.values,
                    adjoint_of(tape, index),
                )


@kernel
def is_bounded(
    opcodes: Opcodes, codes: Codes, constants: Floats, boxes: Floats, tape: Tape
) -> bool:
    """Whether interval arithmetic proves every node finite on boxes x inputs x (low, high).

    It leaves the tree's range on the last box in the tape's first two numbers.
    """
    ranges, stack = tape.slots, tape.stack
    address = address_of(ranges)
    for box in range(boxes.shape[0]):
        top = 0
        for index in range(len(codes) - 1, -1, -1):
            opcode, low, high = opcodes[codes[index]], 2 * index, 2 * index + 1
            if codes[index] <= LITERAL:
                ranges[low] = ranges[high] = constants[index]
            elif opcode.arity == 0:
                ranges[low] = boxes[box, opcode.column, 0]
                ranges[high] = boxes[box, opcode.column, 1]
            else:
                top -= opcode.arity
                here, second = address + 16 * index, address + 16 * stack[top]
                call_block(opcode.block, BOUNDS, 1, here, here + 16, second, 0, 0)
            if not (math.isfinite(ranges[low]) and math.isfinite(ranges[high])):
                return False
            stack[top] = index
            top += 1
    return True


@routine
def adjoint_of(tape: Tape, node: int) -> int:
    """The address of the derivative of the root in a node's value."""
    return _slot(tape, 2 * node + 1)


@routine
def copy_block(source: int, target: int, count: int) -> None:
    for row in range(count):
        doubles(target)[row] = doubles(source)[row]


@routine
def _slot(tape: Tape, index: int) -> int:
    return address_of(tape.slots) + index * _SLOT_BYTES


@routine
def _fill(address: int, number: float, count: int) -> None:
    for row in range(count):
        doubles(address)[row] = number


@reduction
def _block_error(address: int, rows: Rows, offset: int, count: int) -> float:
    values = doubles(address)
    root_weights = doubles(address_of(rows.root_weights) + 8 * offset)
    target = doubles(address_of(rows.weighted_target) + 8 * offset)
    total = 0.0
    for row in range(count):
        total += (target[row] - root_weights[row] * values[row]) ** 2
    return total
