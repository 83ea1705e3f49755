"""Roles that more than one column of a table could fill."""

from collections.abc import Iterable, Mapping

from erclab.analysis.datasets.roles import Role
from erclab.analysis.datasets.validation import Problem
from erclab.experiments.reading.sheets import Sheet
from erclab.experiments.reading.tables import places_of


def list_matching_columns(sheet: Sheet, role: Role) -> list[str]:
    """Return the header's cell for each of a role's names that it has, in order of preference."""
    matches = (places_of([name], sheet.header) for name in role.names)
    return list(dict.fromkeys(sheet.header[indices[0]] for indices in matches if indices))


def list_ambiguous_roles(
    sheet: Sheet, roles: Mapping[str, Role], exclusive_roles: Iterable[str]
) -> list[Problem]:
    """Return a problem for each of ``exclusive_roles`` that several columns have a usual name of.

    Parameters
    ----------
    sheet, roles
        From `open_table`. A role whose column the user has named is never ambiguous.
    exclusive_roles
        The roles whose choice of column changes the result.

    Returns
    -------
    list of Problem
    """
    problems = []
    for role in (role for role in exclusive_roles if role in roles):
        if len(names := list_matching_columns(sheet, roles[role])) > 1:
            cause = f"The columns {' and '.join(map(repr, names))} could each be the {role}."
            choices = " or ".join(f"data.columns.{role}={name}" for name in names)
            problems.append(Problem(cause, f"Set {choices}."))
    return problems
