"""Rewrite a formula in the names and units of the user's own variables."""

from collections.abc import Mapping

from erclab.primitives.formula import Formula, Input, Node
from erclab.primitives.operators import OPERATORS


def convert_to_variables(
    formula: Formula, target: str, names: Mapping[str, str], unit_factors: Mapping[str, float]
) -> Formula:
    """Return the formula as a function of the columns from which its inputs were read.

    Parameters
    ----------
    formula
        A formula whose inputs are roles, such as ``surprise``.
    target
        The role that it predicts.
    names
        The user's name for each role. A role that is absent keeps its own name.
    unit_factors
        For each role that was converted, the positive factor by which its column was multiplied
        when it was read: 0.01 for a column in percent.

    Returns
    -------
    Formula
        It takes the unconverted columns, has limits in their units, and predicts in the unit of
        the target's column.
    """
    renamed = {role: names.get(role, role) for role in formula.inputs}
    if len(set(renamed.values())) < len(renamed):  # two inputs are derived from one column
        renamed = {role: role for role in formula.inputs}
    substitutions: dict[Input, tuple[Node, ...]] = {}
    for role, name in renamed.items():
        factor = float(unit_factors.get(role, 1))
        scaling = () if factor == 1 else (OPERATORS["mul"], factor)
        substitutions[Input(role)] = (*scaling, Input(name))
    nodes = formula.substitute(substitutions).nodes
    if (factor := unit_factors.get(target, 1)) != 1:
        nodes = (OPERATORS["mul"], 1 / factor, *nodes)
    limits = {
        renamed[role]: (low / unit_factors.get(role, 1), high / unit_factors.get(role, 1))
        for role, (low, high) in formula.limits.items()
    }
    return Formula(nodes, tuple(renamed.values()), formula.values, limits)
