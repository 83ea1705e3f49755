"""One formula with named inputs and parameters: what a search gives, and what a user types."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy

from erclab.primitives.errors import InputError, suggest
from erclab.primitives.evaluation import is_bounded, run_member
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.kernels.tables import CONSTANT, LITERAL
from erclab.primitives.language import Language, primitive_set
from erclab.primitives.operators import Operator
from erclab.primitives.population import Population


@dataclass(frozen=True)
class Input:
    """A column of the data."""

    name: str


@dataclass(frozen=True)
class Parameter:
    """A number to estimate. One name may stand in several places."""

    name: str


Leaf = Input | Parameter | float
Node = Operator | Leaf


@dataclass(frozen=True)
class Formula:
    """A function of named inputs. Call it with a DataFrame or a mapping of columns.

    Attributes
    ----------
    nodes
        The tree in prefix order. A float is a fixed number.
    inputs
        The names of the columns that it is given, whether or not it uses each.
    values
        Each parameter's value, if it has one yet.
    limits
        For some inputs, the lowest and highest value: the formula clips them first.
    origin
        If a search chose it, hashes of the rows that it was chosen on.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    values: Mapping[str, float] = field(default_factory=dict)
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    origin: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def from_member(cls, population: Population, index: int, inputs: Sequence[str]) -> Formula:
        """A member of a population. Each of its constants becomes a parameter."""
        language, nodes, values = population.language, list[Node](), {}
        names = parameter_names(population.parameters[index], inputs)
        for code, constant in zip(
            *(part.tolist() for part in population.member(index)), strict=True
        ):
            if code == CONSTANT:
                values[name := next(names)] = constant
                nodes.append(Parameter(name))
            elif code == LITERAL:
                nodes.append(constant)
            elif code < language.first_input:
                nodes.append(language.operator(code))
            else:
                nodes.append(Input(inputs[code - language.first_input]))
        return cls(tuple(nodes), tuple(inputs), values)

    def __call__(self, data: Any) -> Floats:
        """The formula's value on each row."""
        return self.run(self.columns_of(data))[0]

    def __str__(self) -> str:
        return str(self.to_sympy(numbers=bool(self.values)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The parameters' names, in the order of their first use."""
        return tuple(dict.fromkeys(n.name for n in self.nodes if isinstance(n, Parameter)))

    @property
    def size(self) -> int:
        """The number of nodes, with operators at their costs."""
        return sum(node.cost if isinstance(node, Operator) else 1 for node in self.nodes)

    @cached_property
    def has_intercept(self) -> bool:
        """Whether a parameter that is used once is added to all the rest."""

        def added(operator: Operator, *operands: set[Leaf]) -> set[Leaf]:
            return set().union(*operands) if operator.name in ("add", "sub") else set()

        terms = self.fold(lambda leaf: {leaf}, added)
        return any(isinstance(term, Parameter) and self.nodes.count(term) == 1 for term in terms)

    def with_values(self, values: Iterable[float]) -> Formula:
        """A copy with these values, in the order of `parameters`."""
        return replace(self, values=dict(zip(self.parameters, map(float, values), strict=True)))

    def substitute(self, trees: Mapping[Any, Sequence[Node]]) -> Formula:
        """A copy in which some leaves give way to trees."""
        return replace(self, nodes=tuple(new for n in self.nodes for new in trees.get(n, (n,))))

    def fold[Result](self, leaf: Callable[[Leaf], Result], apply: Callable[..., Result]) -> Result:
        """Work up the tree: ``leaf(node)`` at each leaf, ``apply(operator, *operands)`` above."""
        stack: list[Result] = []
        for node in reversed(self.nodes):
            if isinstance(node, Operator):
                stack.append(apply(node, *[stack.pop() for _ in range(node.arity)]))
            else:
                stack.append(leaf(node))
        return stack[0]

    def to_sympy(
        self, *, numbers: bool = True, inputs: Mapping[str, Any] | None = None
    ) -> sympy.Expr:
        """The formula in SymPy, with the parameters' values or their names. It does not clip.

        ``inputs`` may give an expression to stand for each input.
        """
        values = dict(zip(self.parameters, self.vector(), strict=True)) if numbers else {}

        def leaf(node: Leaf) -> sympy.Expr:
            if isinstance(node, float):
                is_whole = node.is_integer() and abs(node) < 1e9
                return (
                    sympy.pi if node == math.pi else sympy.Number(int(node) if is_whole else node)
                )
            if isinstance(node, Parameter) and numbers:
                return sympy.Float(values[node.name])
            if isinstance(node, Input) and inputs is not None:
                return inputs[node.name]
            return sympy.Symbol(node.name)

        return self.fold(leaf, lambda operator, *operands: operator.symbolic(*operands))

    def vector(self) -> Floats:
        """The parameters' values as an array."""
        if missing := [name for name in self.parameters if name not in self.values]:
            raise InputError(f"The parameters {', '.join(missing)} have no values. Fit them first.")
        return np.array([self.values[name] for name in self.parameters], float)

    def columns_of(self, data: Any) -> Floats:
        """The inputs from a DataFrame or a mapping, clipped, as an array of inputs x rows."""
        columns = []
        for name in self.inputs:
            if name not in data:
                raise InputError(
                    f"The data has no column {name!r}. {suggest(name, map(str, data))}"
                )
            column = np.atleast_1d(np.asarray(data[name], float))
            columns.append(np.clip(column, *self.limits[name]) if name in self.limits else column)
        return np.array(np.broadcast_arrays(*columns))

    def run(
        self, columns: Floats, vector: Floats | None = None, *, derivatives: bool = False
    ) -> Floats:
        """The values on inputs x rows, as a first row; then any derivative in each parameter."""
        out = run_member(self.as_population(vector), 0, columns, derivatives=derivatives)
        if len(out) <= 1 + len(self.parameters):
            return out
        summed = np.zeros((1 + len(self.parameters), out.shape[1]))
        with np.errstate(invalid="ignore"):
            for row, total in zip(out, (0, *self._uses + 1), strict=True):
                summed[total] += row
        return summed

    def is_bounded(self, boxes: Floats, vector: Floats | None = None) -> bool:
        """Whether the formula provably has no pole in boxes x inputs x (low, high)."""
        return is_bounded(self.as_population(vector), 0, boxes)

    def as_population(self, vector: Floats | None = None) -> Population:
        """The formula as the only member of a population."""
        template = self._template
        constants = template.trees.constants.copy()
        vector = self.vector() if vector is None else vector
        constants[template.trees.codes == CONSTANT] = vector[self._uses]
        return replace(template, trees=template.trees._replace(constants=constants))

    @cached_property
    def _template(self) -> Population:
        operators = frozenset(node for node in self.nodes if isinstance(node, Operator))
        return self.encode(language_of(operators, len(self.inputs)))

    def encode(self, language: Language) -> Population:
        """The formula in a language that has its operators. Parameters without values are 0."""

        def entry(node: Node) -> tuple[int, float]:
            if isinstance(node, Operator):
                return language.opcode(node), 0.0
            if isinstance(node, Input):
                return language.first_input + self.inputs.index(node.name), 0.0
            if isinstance(node, Parameter):
                return CONSTANT, self.values.get(node.name, 0.0)
            return LITERAL, node

        codes, constants = zip(*map(entry, self.nodes), strict=True)
        if min(codes) < 0:
            raise ValueError("The language lacks one of the formula's operators.")
        return Population.from_arrays(language, [(np.array(codes, np.int16), np.array(constants))])

    @cached_property
    def _uses(self) -> np.ndarray:
        """For each parameter node, its place in `parameters`."""
        places = {name: place for place, name in enumerate(self.parameters)}
        return np.array([places[n.name] for n in self.nodes if isinstance(n, Parameter)], int)


def parameter_names(count: int, taken: Sequence[str]) -> Iterator[str]:
    """a, b, c, ..., or b1, b2, ... if there are many; never an input's name."""
    letters = [letter for letter in "abcdfghkmpqr" if letter not in taken]
    numbered = (f"b{number}" for number in range(1, count + len(taken) + 1))
    return iter(letters) if count <= len(letters) else (n for n in numbered if n not in taken)


@lru_cache(maxsize=256)
def language_of(operators: frozenset[Operator], inputs: int) -> Language:
    """The language of exactly these operators."""
    return Language(primitive_set(sorted(operators, key=lambda op: op.name), inputs))
