"""The validation step between reading a table and estimating from it.

A check has three outcomes. If the right reading is certain, it is applied and noted. Impossible
rows are dropped, each with its reason. An ambiguous or implausible table is refused, with one
message for all of its problems.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from erclab.analysis.datasets.detection import (
    ScaleChange,
    compute_typical_size,
    count_chance_duplicates,
    find_impossible_values,
    find_missing_codes,
    find_scale_change,
    list_plausible_units,
)
from erclab.analysis.datasets.roles import ROLES, Ratio, Role
from erclab.analysis.samples.attrition import Ledger
from erclab.primitives.errors import InputError, require_one_of

_MAX_CHANCE_FRACTION = 0.005


@dataclass(frozen=True)
class Problem:
    """A reason to refuse a table: a sentence with the ``cause``, and one with the ``fix``."""

    cause: str
    fix: str


class ValidationError(InputError):
    """An `InputError` whose message lists every one of ``problems``."""

    def __init__(self, source_name: str, problems: Iterable[Problem]) -> None:
        self.source_name, self.problems = source_name, tuple(dict.fromkeys(problems))
        lines = [f"{problem.cause} {problem.fix}" for problem in self.problems]
        numbered = "".join(f"\n  {number}. {line}" for number, line in enumerate(lines, 1))
        super().__init__(
            # "It has no column" becomes "a.csv has no column".
            (source_name + lines[0][2:] if lines[0][:3] == "It " else f"{source_name}: {lines[0]}")
            if len(lines) == 1
            else f"{source_name} has {len(lines)} problems:{numbered}"
        )

    def __reduce__(self) -> tuple[type, tuple[str, tuple[Problem, ...]]]:
        return type(self), (self.source_name, self.problems)


class Validator:
    """Collects the outcomes of the checks on one table.

    A check is any function of a validator that calls `add_note`, `drop_rows` or `add_problem`.
    Call `raise_problems` after the last check.

    Parameters
    ----------
    ledger
        The table's rows, under the standard column names. It records the notes and dropped rows.
    source_name
        The table's name in messages.
    columns
        The user's name for each column, for messages.
    roles
        The role of each column. The default is the role of the same name in `ROLES`.
    """

    def __init__(
        self,
        ledger: Ledger,
        source_name: str,
        columns: Mapping[str, str] | None = None,
        roles: Mapping[str, Role] | None = None,
    ) -> None:
        self.ledger, self.source_name = ledger, source_name
        self.columns, self.roles = columns or {}, {**ROLES, **(roles or {})}
        self.problems: list[Problem] = []
        self.unit_factors: dict[str, float] = {}  # what `convert_unit` multiplied each column by

    @property
    def rows(self) -> pd.DataFrame:
        """The rows that remain."""
        return self.ledger.rows

    def describe_column(self, column: str) -> str:
        """Return "column 'NAME'", with the user's name for ``column``."""
        return f"column {self.columns.get(column, column)!r}"

    def add_note(self, note: str) -> None:
        """Record a reading that is certain and has been applied."""
        self.ledger.notes.append(note)

    def drop_rows(self, is_dropped: ArrayLike, reason: str) -> None:
        """Drop the remaining rows that a boolean mask selects, and record their ``reason``."""
        if np.all(is_dropped) and not self.ledger.allow_empty:
            self.raise_problems()  # they explain more than the ledger's error for no rows
        self.ledger.drop(is_dropped, reason)

    def add_problem(self, cause: str, fix: str) -> None:
        """Record a reason to refuse the table, and the option or edit that resolves it."""
        self.problems.append(Problem(cause, fix))

    def raise_problems(self) -> None:
        """Raise a `ValidationError` if any problem was recorded."""
        if self.problems:
            raise ValidationError(self.source_name, self.problems)


def drop_missing_codes(validator: Validator, column: str) -> None:
    """Drop the rows where ``column`` has a numeric missing-value code, such as -99."""
    is_code = find_missing_codes(validator.rows[column], validator.roles[column])
    for code in np.unique(validator.rows[column][is_code]):
        validator.drop_rows(
            validator.rows[column] == code, f"missing-value code {code:g} in {column}"
        )


def drop_impossible_values(validator: Validator, column: str) -> None:
    """Drop the rows where ``column`` is infinite or outside its role's valid range."""
    is_impossible = find_impossible_values(validator.rows[column], validator.roles[column])
    validator.drop_rows(is_impossible, f"impossible {column}")


def convert_unit(
    validator: Validator, column: str, option: str, unit: str | None = None
) -> str | None:
    """Convert a column to its role's standard unit, or record a problem if its unit is unclear.

    Parameters
    ----------
    validator, column
        The table and its column, without missing-value codes.
    option
        The option with which the user states the unit, for messages.
    unit
        That option's value. None means to infer the unit from the column's typical size.

    Returns
    -------
    str or None
        The column's original unit, or None if a problem was recorded.

    Raises
    ------
    InputError
        If ``unit`` is not one of the role's units.
    """
    role, values = validator.roles[column], validator.rows[column]
    name, size = validator.describe_column(column), compute_typical_size(values)
    candidates = [unit] if unit else list_plausible_units(values, role)
    if len(candidates) != 1:
        verdict = f"fits {' and '.join(candidates)}" if candidates else "is implausible"
        validator.add_problem(
            f"The median absolute value of {name} is {size:.3g}, which {verdict}.",
            f"Set {' or '.join(f'{option}={choice}' for choice in candidates or role.units)}.",
        )
        return None
    require_one_of(option, candidates[0], role.units)
    if (multiplier := role.units[candidates[0]]) != 1:
        validator.ledger.assign(**{column: values / (1 / multiplier)})
        validator.unit_factors[column] = multiplier
        evidence = f"as {option} states" if unit else f"since its median size is {size:.3g}"
        validator.add_note(
            f"The {name} is in {candidates[0].replace('_', ' ')}, {evidence}, and was divided by "
            f"{1 / multiplier:,g}."
        )
    return candidates[0]


def check_constant_unit(
    validator: Validator,
    column: str,
    fix: str,
    order_by: Sequence[str | None] = (None,),
    min_row_count: int = 10,
) -> bool:
    """Record a problem if the unit of a column changes over a range of rows.

    Parameters
    ----------
    validator, column
        The table and its column, without missing-value codes.
    fix
        The sentence that tells the user how to resolve the problem.
    order_by
        The columns to sort by, one at a time. None is the table's order. Absent ones are skipped.
    min_row_count
        The fewest rows of a range.

    Returns
    -------
    bool
        Whether the unit is constant.
    """
    if unit_change := find_unit_change(validator, column, order_by, min_row_count):
        validator.add_problem(unit_change[1], fix)
    return unit_change is None


def find_unit_change(
    validator: Validator, column: str, order_by: Sequence[str | None], min_row_count: int
) -> tuple[ScaleChange, str] | None:
    """Return the range that `check_constant_unit` objects to, and a sentence describing it."""
    rows = validator.rows
    for key in (key for key in order_by if key is None or key in rows):
        order = None if key is None else rows[key]
        if change := find_scale_change(rows[column], order, min_row_count):
            labels = validator.ledger.get_source_labels() if order is None else pd.Index(order)
            first, last = (
                str(label).removesuffix(" 00:00:00") for label in labels[change.indices[[0, -1]]]
            )
            factor = max(change.ratio, 1 / change.ratio)
            return change, (
                f"The unit of {validator.describe_column(column)} changes: from {key or 'line'} "
                f"{first} to {last}, {len(change.indices):,} values are about {factor:,.0f} times "
                f"{'larger' if change.ratio > 1 else 'smaller'} than the others."
            )
    return None


def check_ratio(validator: Validator, ratio: Ratio, fix: str) -> bool:
    """Record a problem if the median ratio of two columns is implausible, as with EPS in cents.

    Parameters
    ----------
    validator
        The table. The check passes if it lacks either column.
    ratio
        The two columns and the plausible range, such as an entry of `RATIOS`.
    fix
        The sentence that tells the user how to resolve the problem.

    Returns
    -------
    bool
        Whether the ratio is plausible.
    """
    rows, (low, high) = validator.rows, ratio.typical_range
    if ratio.numerator not in rows or ratio.denominator not in rows:
        return True
    size = compute_typical_size(rows[ratio.numerator] / rows[ratio.denominator])
    if is_implausible := size < low or size > high:
        validator.add_problem(
            f"The median ratio of {validator.describe_column(ratio.numerator)} to "
            f"{validator.describe_column(ratio.denominator)} is {size:.3g}, outside the plausible "
            f"range of {low:g} to {high:g}, so their units probably differ.",
            fix,
        )
    return not is_implausible


def drop_duplicates(
    validator: Validator, keys: Sequence[str], values: Sequence[str], fix: str
) -> None:
    """Drop the rows that repeat an earlier row, unless rounding explains the repeats.

    Parameters
    ----------
    validator
        The table.
    keys
        The columns that identify an observation, such as the firm and the day. If empty, repeats
        are dropped only if they are far more frequent than chance coincidences of ``values``.
    values
        The other columns to compare.
    fix
        The sentence for a table whose copies cannot be told from its coincidences.
    """
    compared = validator.rows[[*keys, *values]]
    # Zeros in two columns often occur together, so rows with one are no evidence of copying.
    evidence = compared if keys else compared[(compared[list(values)] != 0).all(axis=1)]
    if not (repeat_count := int(evidence.duplicated(keep=False).sum())):
        return
    chance_count = 0.0 if keys else count_chance_duplicates(evidence)
    unique_count = len(evidence) - chance_count
    # Dependence between the columns makes coincidences somewhat more frequent than the estimate.
    margin = min(chance_count, unique_count / 4) + 6 * np.sqrt(min(chance_count, unique_count))
    if repeat_count <= chance_count + margin:
        return
    if chance_count <= _MAX_CHANCE_FRACTION * len(compared):
        validator.drop_rows(compared.duplicated(), "duplicate of an earlier row")
    else:
        validator.add_problem(
            f"{repeat_count:,} rows equal another row, and rounding explains only about "
            f"{chance_count:,.0f}. No identifier shows which of them are copies.",
            fix,
        )
