"""A DEAP primitive set defines the language; `Language` turns it into opcodes, once."""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp
from numba.core.errors import NumbaError

from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Codes, Floats
from erclab.primitives.kernels.tables import CONSTANT, LITERAL, OPCODE, OTHER
from erclab.primitives.kernels.trees import Symbols
from erclab.primitives.operators import OPERATORS, Operator, block_of
from erclab.primitives.traits import traits_of

MAX_INPUTS = 10_000

_FIRST_OPERATOR = LITERAL + 1


def _draw_constant() -> float:
    # A plain function pickles by name; `random.random` would carry a copy of the generator.
    return random.random()


_Constant = gp.MetaEphemeral("constant", _draw_constant)


def primitive_set(operators: Iterable[Operator], inputs: int) -> gp.PrimitiveSet:
    """A DEAP primitive set of these operators, inputs ``x0, x1, ...`` and U(0, 1) constants."""
    pset = gp.PrimitiveSet("formula", inputs, prefix="x")
    for operator in dict.fromkeys(operators):
        if operator.name in pset.mapping:
            raise InputError(f"The name {operator.name!r} is taken. Rename your operator.")
        pset.addPrimitive(operator, operator.arity, operator.name)
    pset.mapping[_Constant.name] = _Constant  # DEAP keeps every such class for ever, so share one
    pset.addEphemeralConstant(_Constant.name, _draw_constant)
    return pset


class Language:
    """The opcodes of a primitive set whose primitives are `Operator` objects.

    Attributes
    ----------
    pset : deap.gp.PrimitiveSet
    operators : tuple of Operator
    opcodes : ndarray
        The table that the kernels read.
    """

    def __init__(self, pset: gp.PrimitiveSet) -> None:
        self.pset = pset
        self._primitives = list(pset.primitives[pset.ret])
        self.operators = tuple(_operator_of(pset, primitive) for primitive in self._primitives)
        self._inputs = [pset.mapping[name] for name in pset.arguments]
        self._ephemerals = [t for t in pset.terminals[pset.ret] if isinstance(t, type)]
        if len(pset.terminals[pset.ret]) > len(self._inputs) + len(self._ephemerals):
            raise InputError("Terminals must be inputs or ephemeral constants. Remove the others.")
        if len(self._inputs) > MAX_INPUTS:
            raise InputError(f"There are over {MAX_INPUTS:,} inputs. Use fewer.")
        self.first_input = _FIRST_OPERATOR + len(self.operators)
        self.opcodes = np.array(
            [_leaf(-1), _leaf(-1)]
            + [(op.arity, op.cost, _address(op), -1, *traits_of(op)) for op in self.operators]
            + [_leaf(column) for column in range(len(self._inputs))],
            OPCODE,
        )

    def __reduce__(self) -> Any:
        # Addresses mean nothing in another process.
        return Language, (self.pset,)

    def opcode(self, operator: Operator) -> int:
        """An operator's opcode, or -1 if the language lacks it."""
        if operator not in self.operators:
            return -1
        return _FIRST_OPERATOR + self.operators.index(operator)

    def operator(self, code: int) -> Operator:
        return self.operators[code - _FIRST_OPERATOR]

    @cached_property
    def arithmetic(self) -> tuple[int, int, int, int]:
        """The opcodes of add, mul, div and square, with which canonical forms are written."""
        add, mul, div, square = (self.opcode(OPERATORS[n]) for n in ("add", "mul", "div", "square"))
        return add, mul, div, square

    @cached_property
    def symbols(self) -> Symbols:
        """What random nodes are drawn from, each as likely as any other."""
        codes = [*range(_FIRST_OPERATOR, len(self.opcodes)), *[CONSTANT] * len(self._ephemerals)]
        return Symbols(np.array(codes, np.int16), len(self.operators))

    def encode(self, tree: Sequence[Any]) -> tuple[Codes, Floats]:
        """The opcodes and constants of a `deap.gp.PrimitiveTree`."""
        codes, constants = np.empty(len(tree), np.int16), np.zeros(len(tree))
        for index, node in enumerate(tree):
            name = node.name if node.arity else node.value
            if isinstance(name, str):
                codes[index] = self._codes_by_name[name]
            else:
                is_ephemeral = isinstance(type(node), gp.MetaEphemeral)
                codes[index], constants[index] = CONSTANT if is_ephemeral else LITERAL, name
        return codes, constants

    def decode(self, codes: Codes, constants: Floats) -> list[Any]:
        """The nodes of a `deap.gp.PrimitiveTree`."""
        named, nodes = self._primitives + self._inputs, []
        for code, constant in zip(codes.tolist(), constants.tolist(), strict=True):
            if code == CONSTANT:
                nodes.append(object.__new__(_Constant))  # its __init__ would draw a number
                nodes[-1].value = constant
            elif code == LITERAL:
                nodes.append(gp.Terminal(constant, False, self.pset.ret))
            else:
                nodes.append(named[code - _FIRST_OPERATOR])
        return nodes

    @cached_property
    def _codes_by_name(self) -> dict[str, int]:
        names = [*(primitive.name for primitive in self._primitives), *self.pset.arguments]
        return {name: code for code, name in enumerate(names, _FIRST_OPERATOR)}


def _leaf(column: int) -> tuple[Any, ...]:
    return 0, 1, 0, column, OTHER, 0, np.nan


def _operator_of(pset: gp.PrimitiveSet, primitive: gp.Primitive) -> Operator:
    operator = pset.context[primitive.name]
    if not isinstance(operator, Operator) or operator.arity != primitive.arity:
        raise InputError(
            f"The primitive {primitive.name!r} is not an Operator of {primitive.arity} operands. "
            "Take it from OPERATORS, or build it with define_operator."
        )
    return operator


def _address(operator: Operator) -> int:
    try:
        return block_of(operator).address
    except NumbaError as error:
        raise InputError(
            f"numba cannot compile the operator {operator.name!r}. Write its value, derivative "
            "and bounds with arithmetic, `math` and NumPy alone, or use define_operator."
        ) from error
