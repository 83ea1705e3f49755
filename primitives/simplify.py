"""Turn a tree as it evolved into a formula that can be read, with the same values on the data.

Milev used Mathematica. Here every step takes time in proportion to the tree, so none can hang.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from erclab.primitives.forms import canonical_forms
from erclab.primitives.formula import Formula, Input, Node, Parameter, language_of, parameter_names
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.operators import (
    GUARD_THRESHOLD,
    GUARD_VALUE,
    OPERATORS,
    OTHERWISE,
    WHERE_TINY,
    Operator,
)

_MAX_TERMS = 64
_MAX_PIECES = 32
_ARITHMETIC = frozenset(OPERATORS[name] for name in ("add", "mul", "div", "square"))


def canonical(formula: Formula, max_terms: int = 1) -> Formula:
    """The formula as ``a + b*U + c*V + ...``, or as it was if that would be far longer."""
    operators = _ARITHMETIC | {node for node in formula.nodes if isinstance(node, Operator)}
    tree = formula.encode(language_of(operators, len(formula.inputs)))
    forms, _ = canonical_forms(tree, 8 * len(formula.nodes) + 16, max_terms)
    return Formula.from_member(forms, 0, formula.inputs) if len(forms) else formula


def simplify(formula: Formula, columns: Floats) -> Formula:
    """A short formula that agrees with ``formula`` on ``columns`` (inputs x rows).

    Protected division becomes plain division where its guard never acts on these rows, and a
    number where it always does. Where it acts on some, such as at an exact zero, the formula gets
    a piece for those rows.
    """
    fixed = formula.substitute({Parameter(k): (v,) for k, v in formula.values.items()})
    return rename_parameters(_pieces(fixed, columns, _MAX_PIECES))


def rename_parameters(formula: Formula) -> Formula:
    """Name the parameters in their order, and forget the values of any that are gone."""
    names = parameter_names(len(formula.parameters), formula.inputs)
    renamed = formula.substitute(
        {Parameter(p): (Parameter(next(names)),) for p in formula.parameters}
    )
    return renamed.with_values(formula.vector())


def _pieces(formula: Formula, columns: Floats, allowed: int) -> Formula:
    formula, denominator = _settle_guards(formula, columns)
    if (columns == columns[:, :1]).all():
        return Formula((Parameter("a"),), formula.inputs, {"a": formula.run(columns)[0, 0]})
    if denominator is None or allowed < 2:
        return _shortest(formula, columns)
    guarded = _is_guarded(denominator, formula, columns)
    inside = _pieces(formula, columns[:, guarded], allowed // 2)
    outside = _pieces(formula, columns[:, ~guarded], allowed - 1 - inside.nodes.count(OTHERWISE))
    if _agree(outside, formula, columns):
        return outside
    for name in formula.inputs:
        if (_is_guarded((Input(name),), formula, columns) == guarded).all():
            denominator = (Input(name),)
    marked = {name: f"{name} inside" for name in inside.parameters}
    nodes = inside.substitute(
        {Parameter(old): (Parameter(new),) for old, new in marked.items()}
    ).nodes
    return rename_parameters(
        Formula(
            (OTHERWISE, WHERE_TINY, *denominator, *nodes, *outside.nodes),
            formula.inputs,
            {**outside.values, **{new: inside.values[old] for old, new in marked.items()}},
        )
    )


def _settle_guards(formula: Formula, columns: Floats) -> tuple[Formula, Sequence[Node] | None]:
    """Remove the guards that act on all rows or none; and give the innermost other's divisor."""
    unsettled = []

    def apply(operator: Operator, *operands: tuple[Node, ...]) -> tuple[Node, ...]:
        if operator == OPERATORS["pdiv"]:
            guarded = _is_guarded(operands[1], formula, columns)
            if guarded.all():
                return OPERATORS["mul"], GUARD_VALUE, OPERATORS["sign"], *operands[0]
            if guarded.any():
                unsettled.append(operands[1])
            else:
                operator = OPERATORS["div"]
        return operator, *(node for operand in operands for node in operand)

    nodes = formula.fold(lambda leaf: (leaf,), apply)
    return replace(formula, nodes=nodes), unsettled[0] if unsettled else None


def _is_guarded(denominator: Sequence[Node], formula: Formula, columns: Floats) -> np.ndarray:
    return np.abs(Formula(tuple(denominator), formula.inputs).run(columns)[0]) < GUARD_THRESHOLD


def _shortest(formula: Formula, columns: Floats) -> Formula:
    """The shortest of its canonical forms that rounding error has not spoilt."""
    collected = canonical(canonical(formula))
    forms = sorted([canonical(collected, _MAX_TERMS), collected], key=lambda form: form.size)
    return next((form for form in forms if _agree(form, formula, columns)), formula)


def _agree(one: Formula, other: Formula, columns: Floats) -> bool:
    values = other.run(columns)[0]
    tolerance = 1e-9 * np.median(np.abs(values))
    return bool(np.allclose(one.run(columns)[0], values, rtol=1e-9, atol=tolerance))
