"""Read a formula that a user typed. Python's parser builds the tree; nothing is ever run."""

import ast
import math
import re
from collections.abc import Collection, Iterable

from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula, Input, Node, Parameter
from erclab.primitives.operators import OPERATORS, Operator

MAX_CHARACTERS = 20_000
MAX_NESTING = 190
MAX_DEGREE = 10_000

_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_OTHER_SPELLINGS = {"arctan": "atan", "ln": "log", "sgn": "sign", "power": "pow"}
# A number, which is left alone; a name in backticks; or a plain name, which may hold dots.
_WORD = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|`([^`]+)`|([^\W\d][\w.]*)")


def parse_formula(
    text: str, columns: Collection[str], operators: Iterable[Operator] = ()
) -> Formula:
    """The formula that ``text`` spells.

    Parameters
    ----------
    text
        Arithmetic, powers as ``**`` or ``^``, ``pi``, and the functions in `OPERATORS`. A name
        with spaces or punctuation goes in backticks.
    columns
        The names that are inputs. Any other name is a parameter.
    operators
        Further functions that the text may call.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula has over {MAX_CHARACTERS:,} characters. Shorten it.")
    names: list[str] = []

    def mask(word: re.Match[str]) -> str:
        # So that `return` and `R&D` are names to Python too.
        if word.lastindex is None:
            return word[0]
        names.append(word[word.lastindex])
        return f" n{len(names) - 1} "

    masked = " ".join(_WORD.sub(mask, text).replace("^", "**").split())
    try:
        tree = ast.parse(masked, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise _unreadable(text) from None
    reader = _Reader(text, names, columns, OPERATORS | {op.name: op for op in operators})
    nodes = reader.read(tree, 0, 1.0)
    inputs = dict.fromkeys(node.name for node in nodes if isinstance(node, Input))
    return Formula(nodes, tuple(inputs))


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read the formula {text[:200]!r}. Write only its right-hand side, with balanced "
        "brackets, names, numbers, + - * / ** and functions, as in a + b*atan(c*x)."
    )


class _Reader:
    def __init__(
        self, text: str, names: list[str], columns: Collection[str], functions: dict[str, Operator]
    ) -> None:
        self.text, self.names, self.columns, self.functions = text, names, columns, functions

    def read(self, tree: ast.expr, depth: int, degree: float) -> tuple[Node, ...]:
        if depth > MAX_NESTING:
            raise InputError(f"The formula nests over {MAX_NESTING} operations. Shorten it.")
        match tree:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return (float(number),)
            case ast.Name(id=mask):
                name = self.names[int(mask[1:])]
                if name in self.columns:
                    return (Input(name),)
                return (math.pi if name == "pi" else Parameter(name),)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.read(operand, depth + 1, degree)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.apply(OPERATORS["mul"], [ast.Constant(-1), operand], depth, degree)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
                return self.apply(OPERATORS[_BINARY[type(op)]], [left, right], depth, degree)
            case ast.Call(func=ast.Name(id=mask), args=operands, keywords=[]):
                return self.apply(self.function(self.names[int(mask[1:])]), operands, depth, degree)
        raise _unreadable(self.text)

    def function(self, name: str) -> Operator:
        plain = re.sub(r"^(np|numpy|math)\.", "", name).lower()
        for spelling in (name, _OTHER_SPELLINGS.get(plain, plain)):
            if spelling in self.functions:
                return self.functions[spelling]
        raise InputError(
            f"The formula calls {name!r}, which is no function. {suggest(name, self.functions)}"
        )

    def apply(
        self, operator: Operator, operands: list[ast.expr], depth: int, degree: float
    ) -> tuple[Node, ...]:
        if len(operands) != operator.arity:
            raise InputError(
                f"{operator.name} takes {operator.arity} operand(s). Mend the formula."
            )
        second = self.read(operands[1], depth + 1, degree) if operator.arity == 2 else ()
        # SymPy works whole powers out exactly, and a tower of them would never end.
        if operator.name == "square":
            degree *= 2
        elif operator.name == "pow" and isinstance(second[0], float):
            degree *= max(1.0, abs(second[0]))
        if degree > MAX_DEGREE:
            raise InputError(f"The formula's powers come to over {MAX_DEGREE:,}. Lower them.")
        nodes = (*self.read(operands[0], depth + 1, degree), *second)
        numbers = [node for node in nodes if isinstance(node, float)]
        if len(numbers) < len(nodes):
            return (operator, *nodes)
        if not math.isfinite(number := float(operator(*numbers))):
            raise InputError(f"A number in the formula {self.text[:200]!r} is undefined. Mend it.")
        return (number,)
