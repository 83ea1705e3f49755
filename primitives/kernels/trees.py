"""Growing, crossing and mutating prefix trees. Depth counts nodes: a lone leaf has depth 1."""

from typing import NamedTuple

import numpy as np

from erclab.primitives.kernels.jit import Codes, Integers, Stream, kernel, routine, uniform
from erclab.primitives.kernels.tables import CONSTANT, Opcodes, Trees

# Kinds of mutation.
REGROW, REPLACE, INSERT, DELETE, EXTEND = range(5)


class Symbols(NamedTuple):
    """The opcodes that a new node is drawn from."""

    codes: Codes  # operators first
    operators: int


@routine
def draw_below(stream: Stream, count: int) -> int:
    return int(uniform(stream) * count)


@routine
def subtree_end(opcodes: Opcodes, codes: Codes, node: int) -> int:
    missing = 1
    while missing:
        missing += opcodes[codes[node]].arity - 1
        node += 1
    return node


@routine
def walk(opcodes: Opcodes, codes: Codes, start: int, stop: int, stack: Integers) -> tuple[int, int]:
    """The greatest depth among a tree's nodes before ``stop``, and the depth of the last one."""
    stack[0] = 1
    top = deepest = depth = 0
    for node in range(start, stop):
        depth = stack[top]
        deepest = max(deepest, depth)
        # Pushing two and keeping `arity` of them spares an unpredictable branch.
        stack[top] = stack[top + 1] = depth + 1
        top += opcodes[codes[node]].arity - 1
    return deepest, depth


@routine
def append(source: Trees, start: int, stop: int, out: Trees, end: int) -> int:
    """Copy some nodes to ``end``, and return the new end."""
    codes, constants = source.codes[start:stop], source.constants[start:stop]
    new_codes, new_constants = out.codes[end:], out.constants[end:]
    for node in range(stop - start):
        new_codes[node] = codes[node]
        new_constants[node] = constants[node]
    return end + stop - start


@kernel
def measure(opcodes: Opcodes, trees: Trees, stack: Integers, depths: Integers) -> None:
    """Fill in each tree's depth."""
    for tree in range(len(depths)):
        start, stop = trees.starts[tree], trees.starts[tree + 1]
        depths[tree] = walk(opcodes, trees.codes, start, stop, stack)[0]


@kernel
def gather(trees: Trees, chosen: Integers, out: Trees) -> None:
    for place in range(len(chosen)):
        start, stop = trees.starts[chosen[place]], trees.starts[chosen[place] + 1]
        out.starts[place + 1] = append(trees, start, stop, out, out.starts[place])


@kernel
def grow_trees(
    opcodes: Opcodes,
    symbols: Symbols,
    depths: Integers,
    full: Integers,
    stream: Stream,
    stack: Integers,
    out: Trees,
) -> None:
    """Grow a tree for each depth; where ``full``, with every leaf at that depth."""
    for tree in range(len(depths)):
        out.starts[tree + 1] = _grow(
            opcodes, symbols, depths[tree], full[tree] > 0, stream, stack, out, out.starts[tree]
        )


@kernel
def cross(
    opcodes: Opcodes,
    parents: Trees,
    joints: Integers,
    max_depth: int,
    stream: Stream,
    stack: Integers,
    out: Trees,
) -> None:
    """Swap a random subtree within each pair of neighbours.

    A child whose entry in ``joints`` is an operator keeps all of its parent instead, and that
    operator joins the other's subtree to it. A child that is too deep gives way to either parent.
    """
    codes, starts = parents.codes, parents.starts
    for left in range(0, len(starts) - 2, 2):
        first = starts[left] + draw_below(stream, starts[left + 1] - starts[left])
        second = starts[left + 1] + draw_below(stream, starts[left + 2] - starts[left + 1])
        points = first, second
        ends = subtree_end(opcodes, codes, first), subtree_end(opcodes, codes, second)
        for side in range(2):
            child, gift, gift_end = left + side, points[1 - side], ends[1 - side]
            point, rest, joins = points[side], ends[side], joints[child] >= 0
            depth = walk(opcodes, codes, gift, gift_end, stack)[0]
            if joins:
                point = rest = starts[child]
                depth = 1 + max(depth, walk(opcodes, codes, point, starts[child + 1], stack)[0])
            else:
                depth += walk(opcodes, codes, starts[child], point + 1, stack)[1] - 1
            end = out.starts[child]
            if depth > max_depth:
                parent = left + draw_below(stream, 2)
                end = append(parents, starts[parent], starts[parent + 1], out, end)
            else:
                if joins:
                    end = _put(joints[child], stream, out, end)
                end = append(parents, starts[child], point, out, end)
                end = append(parents, gift, gift_end, out, end)
                end = append(parents, rest, starts[child + 1], out, end)
            out.starts[child + 1] = end


@kernel
def mutate(
    opcodes: Opcodes,
    symbols: Symbols,
    parents: Trees,
    kinds: Integers,
    new_depth: int,
    max_depth: int,
    add: int,
    stream: Stream,
    stack: Integers,
    out: Trees,
) -> None:
    """Change each tree at a random node. One that would get too deep stays as it was."""
    codes, starts = parents.codes, parents.starts
    for tree in range(len(kinds)):
        start, stop, kind = starts[tree], starts[tree + 1], kinds[tree]
        point = start if kind == EXTEND else start + draw_below(stream, stop - start)
        rest = subtree_end(opcodes, codes, point)
        end = append(parents, start, point, out, out.starts[tree])
        if kind == REGROW:
            room = max_depth + 1 - walk(opcodes, codes, start, point + 1, stack)[1]
            end = _grow(opcodes, symbols, min(new_depth, room), False, stream, stack, out, end)
        elif kind == REPLACE:
            end = _put(_draw_alike(opcodes, symbols, codes[point], stream), stream, out, end)
            rest = point + 1
        elif kind == DELETE:
            kept = point + draw_below(stream, rest - point)
            end = append(parents, kept, subtree_end(opcodes, codes, kept), out, end)
        else:
            code = add if kind == EXTEND else symbols.codes[draw_below(stream, symbols.operators)]
            if opcodes[code].arity == 1:  # most operators are unary, but most structure is not
                code = symbols.codes[draw_below(stream, symbols.operators)]
            end = _put(code, stream, out, end)
            place = draw_below(stream, opcodes[code].arity)
            for operand in range(opcodes[code].arity):
                # Fitting supplies every scale but no shift, and most denominators need one.
                if add >= 0 and uniform(stream) < (0.15 if operand == place else 0.5):
                    end = _put(CONSTANT, stream, out, _put(add, stream, out, end))
                if operand == place:
                    end = append(parents, point, rest, out, end)
                else:
                    depth = 1 + int(uniform(stream) ** 2 * new_depth)
                    end = _grow(opcodes, symbols, depth, False, stream, stack, out, end)
        end = append(parents, rest, stop, out, end)
        if walk(opcodes, out.codes, out.starts[tree], end, stack)[0] > max_depth:
            end = append(parents, start, stop, out, out.starts[tree])
        out.starts[tree + 1] = end


@routine
def _grow(
    opcodes: Opcodes,
    symbols: Symbols,
    max_depth: int,
    full: bool,
    stream: Stream,
    stack: Integers,
    out: Trees,
    end: int,
) -> int:
    """Append a random tree whose root is an operator, if there is room for one."""
    stack[0] = 1
    top = 0
    while top >= 0:
        depth = stack[top]
        low, high = 0, len(symbols.codes)
        if depth >= max_depth:
            low = symbols.operators
        elif full or depth == 1:
            high = symbols.operators
        code = symbols.codes[low + draw_below(stream, high - low)]
        end = _put(code, stream, out, end)
        stack[top] = stack[top + 1] = depth + 1
        top += opcodes[code].arity - 1
    return end


@routine
def _put(code: int, stream: Stream, out: Trees, end: int) -> int:
    out.codes[end] = np.int16(code)
    out.constants[end] = uniform(stream)
    return end + 1


@routine
def _draw_alike(opcodes: Opcodes, symbols: Symbols, code: int, stream: Stream) -> int:
    """A symbol that takes as many operands as ``code``."""
    while True:
        other = symbols.codes[draw_below(stream, len(symbols.codes))]
        if opcodes[other].arity == opcodes[code].arity:
            return other
