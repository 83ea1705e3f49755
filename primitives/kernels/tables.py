"""The flat arrays in which kernels see a language, some trees and some rows."""

from typing import NamedTuple

import numpy as np

from erclab.primitives.kernels.jit import Codes, Floats, Integers

# The first two opcodes are numbers: one that may be fitted, and one that is fixed.
# Operators come next, and inputs last.
CONSTANT, LITERAL = 0, 1

# What the canonical form knows about an operator.
(
    OTHER,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    SQUARE,
    POWER,
    SIGN,
    ABSOLUTE,
    LOGARITHM,  # f(k*u) = f(k) + f(u)
    EXPONENTIAL,  # f(k + u) = f(k) * f(u)
) = range(11)

OPCODE = np.dtype(
    [
        ("arity", np.int64),
        ("cost", np.int64),
        ("block", np.int64),  # address of the block function
        ("column", np.int64),  # an input's place in the data, or -1
        ("role", np.int64),
        ("parity", np.int64),  # f(-u) = parity * f(u), or 0
        ("degree", np.float64),  # f(k*u) = k**degree * f(u) for k > 0, or NaN
    ]
)
Opcodes = np.ndarray  # of OPCODE, indexed by opcode


class Trees(NamedTuple):
    """Prefix trees end to end: tree i is ``codes[starts[i]:starts[i + 1]]``."""

    codes: Codes
    constants: Floats  # one a node; read only at numbers
    starts: Integers

    @classmethod
    def allocate(cls, count: int, nodes: int) -> Trees:
        return cls(np.empty(nodes, np.int16), np.empty(nodes), np.zeros(count + 1, np.int64))

    def trimmed(self) -> Trees:
        """Without the room that was allocated and not used."""
        used = self.starts[-1]
        return Trees(self.codes[:used], self.constants[:used], self.starts)


class Rows(NamedTuple):
    """Data to score trees on. Rows of zero weight pad it to a whole number of vectors."""

    columns: Floats  # inputs x rows
    root_weights: Floats
    weighted_target: Floats  # the target times root_weights
    # Terms that every fitted form gets for nothing: terms x rows, times root_weights. They are
    # orthonormal, and orthogonal to the constant and to the target.
    given: Floats
