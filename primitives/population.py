"""A population of trees as a few flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp

from erclab.primitives.errors import InputError
from erclab.primitives.kernels import trees as kernels
from erclab.primitives.kernels.jit import Codes, Floats, Integers
from erclab.primitives.kernels.tables import ADD, CONSTANT, Trees
from erclab.primitives.language import Language


@dataclass(frozen=True, eq=False)
class Population:
    """Trees in prefix order, end to end, and the loss of each: NaN until it is evaluated."""

    language: Language
    trees: Trees
    losses: Floats

    @classmethod
    def unevaluated(cls, language: Language, trees: Trees) -> Population:
        return cls(language, trees.trimmed(), np.full(len(trees.starts) - 1, np.nan))

    @classmethod
    def from_arrays(cls, language: Language, members: Sequence[tuple[Codes, Floats]]) -> Population:
        """From each member's opcodes and constants."""
        codes = np.concatenate([np.empty(0, np.int16), *(member[0] for member in members)])
        constants = np.concatenate([np.empty(0), *(member[1] for member in members)])
        starts = _starts(np.array([len(member[0]) for member in members], np.int64))
        return cls.unevaluated(language, Trees(codes, constants, starts))

    @classmethod
    def from_deap(cls, language: Language, trees: Iterable[Sequence[Any]]) -> Population:
        """From `deap.gp.PrimitiveTree` objects."""
        members = [language.encode(tree) for tree in trees]
        for codes, _ in members:
            # Kernels do not check bounds, so a broken tree must never reach them.
            missing = 1 + np.cumsum(language.opcodes["arity"][codes] - 1)
            if not len(codes) or missing[-1] != 0 or (missing[:-1] <= 0).any():
                raise InputError("A tree's operators do not match its operands. Mend its source.")
        return cls.from_arrays(language, members)

    @classmethod
    def join(cls, parts: Sequence[Population]) -> Population:
        """Several populations of one language as one."""
        trees = Trees(
            np.concatenate([part.trees.codes for part in parts]),
            np.concatenate([part.trees.constants for part in parts]),
            _starts(np.concatenate([part.lengths for part in parts])),
        )
        return cls(parts[0].language, trees, np.concatenate([part.losses for part in parts]))

    def __len__(self) -> int:
        return len(self.losses)

    def member(self, index: int) -> tuple[Codes, Floats]:
        """One member's opcodes and constants."""
        index = range(len(self))[index]
        nodes = slice(*self.trees.starts[index : index + 2])
        return self.trees.codes[nodes], self.trees.constants[nodes]

    def to_deap(self, index: int) -> gp.PrimitiveTree:
        """One member as a DEAP tree."""
        return gp.PrimitiveTree(self.language.decode(*self.member(index)))

    def take(self, which: Any) -> Population:
        """A copy of the members that an index array, a mask or a slice picks."""
        chosen = np.ascontiguousarray(np.arange(len(self))[which])
        out = Trees.allocate(len(chosen), int(self.lengths[chosen].sum()))
        kernels.gather(self.trees, chosen, out)
        return Population(self.language, out, self.losses[chosen])

    def best(self) -> Population:
        """The one member with the lowest loss."""
        return self.take([self.losses.argmin()])

    def unscored(self) -> Population:
        return Population.unevaluated(self.language, self.trees)

    def head(self, count: int) -> Population:
        """The first members, without a copy."""
        trees = self.trees._replace(starts=self.trees.starts[: count + 1])
        return Population(self.language, trees.trimmed(), self.losses[:count])

    @cached_property
    def lengths(self) -> Integers:
        """Each member's number of nodes."""
        return self.trees.starts[1:] - self.trees.starts[:-1]

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=1))

    @cached_property
    def sizes(self) -> Integers:
        """Each member's nodes, counted at their costs."""
        return self.sum_over_nodes(self.language.opcodes["cost"])

    @cached_property
    def parameters(self) -> Integers:
        """Each member's number of constants that can be fitted."""
        return self.sum_over_nodes(np.arange(len(self.language.opcodes)) == CONSTANT)

    @cached_property
    def terms(self) -> Integers:
        """How many terms each member has, if it is a sum in canonical form."""
        opcodes = self.language.opcodes[self.trees.codes]
        members = np.repeat(np.arange(len(self)), self.lengths)
        # A node whose subtree runs to its member's end has no operand waiting before it.
        is_last = _starts(opcodes["arity"] - 1)[:-1] + members == 0
        stops = _starts(is_last & (opcodes["role"] != ADD))
        is_joint = is_last & (stops[1:] == stops[self.trees.starts[members]])
        return 1 + np.bincount(members[is_joint], minlength=len(self))

    @cached_property
    def depths(self) -> Integers:
        """Each member's depth in nodes, which is DEAP's height plus one."""
        depths = np.empty(len(self), np.int64)
        kernels.measure(self.language.opcodes, self.trees, self.new_stack(), depths)
        return depths

    def sum_over_nodes(self, by_opcode: np.ndarray) -> Any:
        """For each member, the sum of a number that each opcode has."""
        totals = _starts(by_opcode[self.trees.codes])[self.trees.starts]
        return totals[1:] - totals[:-1]

    def new_stack(self, extra: int = 0) -> Integers:
        """Scratch space for walking a member, or one that has grown by ``extra`` nodes."""
        return np.empty(self.longest + extra + 2, np.int64)


def _starts(lengths: np.ndarray) -> Any:
    return np.concatenate(([0], lengths.cumsum()))
