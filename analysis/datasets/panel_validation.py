"""The validation of a firm-year panel, between reading it and estimating from it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import find_impossible_values, find_missing_codes
from erclab.analysis.datasets.panel_checks import PER_SHARE_COLUMNS, PanelChecks
from erclab.analysis.datasets.panel_splits import check_share_basis
from erclab.analysis.datasets.panel_units import (
    check_column_units,
    check_row_units,
    check_yearly_units,
    convert_stated_units,
)
from erclab.analysis.datasets.panel_validator import (
    MIN_ROW_COUNT,
    PanelValidator,
    get_previous_rows,
)
from erclab.analysis.datasets.roles import MISSING_CODES, NEGATIVE_CODES, ROLES, Role

CALENDAR_YEARS = (1800, 2200)

_REQUIRED_COLUMNS = (*PER_SHARE_COLUMNS, "shares")
_MAX_YEAR_GAP = 30
_MAX_BAD_YEAR_FRACTION = 0.05
_MAX_ZERO_FRACTION, _ZERO_SPIKE_FACTOR = 0.01, 5
_CHANCE_STALE_FRACTION, _MAX_STALE_FRACTION = 0.02, 0.3
# A figure per share can be 99.99, but is rarely one of the longer runs of nines.
_PER_SHARE_CODES = (*NEGATIVE_CODES, *(code for code in MISSING_CODES if code >= 999))


def validate_panel(
    panel: pd.DataFrame,
    checks: PanelChecks,
    source_name: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Convert a panel's units and blank its impossible values, or refuse it.

    Parameters
    ----------
    panel
        ``firm``, and the numeric columns ``year``, ``price``, ``eps``, ``bvps`` and ``shares``.
        Any other numeric column is searched for missing-value codes.
    checks
        The options that settle doubts.
    source_name, columns
        The file's name, and its name for each column, for messages. Without a file, messages name
        the options as Python arguments.

    Returns
    -------
    panel : DataFrame
        The same rows under the same index. If some cannot be studied, their faulty cells are NaN
        and the column ``validation_fault`` has the reason.
    notes : list of str
        What was converted, and how many values of optional columns were blanked.

    Raises
    ------
    ValidationError
        With every problem, if the panel is ambiguous or implausible.
    InputError
        If one of ``checks`` has an invalid value.
    """
    checks.require_valid_panel_checks()
    validator = PanelValidator(
        panel, source_name or "The panel", columns, checks, is_command=source_name is not None
    )
    if panel["year"].notna().any():
        _check_years(validator)
        _blank_missing_codes(validator)
        _check_zeros(validator)
        convert_stated_units(validator)
        _blank_copies(validator)
        check_yearly_units(validator)
        check_share_basis(validator)
        if check_column_units(validator):
            check_row_units(validator)
        _check_stale_prices(validator)
        validator.raise_problems()
    return validator.rows.set_axis(panel.index), validator.ledger.notes


def _check_years(validator: PanelValidator) -> None:
    """Accept calendar years, or else periods that are numbered from a small number upwards."""
    years = validator.rows["year"]
    is_calendar = years.between(*CALENDAR_YEARS)
    is_valid = is_calendar if is_calendar.sum() * 2 >= years.count() else years.between(0, 9999)
    is_invalid = years.notna() & ~(is_valid & (years % 1 == 0))
    distinct = np.unique(years[is_valid & ~is_invalid & ~is_calendar])
    if len(wrapped := distinct[1:][np.diff(distinct) > _MAX_YEAR_GAP]):
        example = wrapped[0]  # two-digit years on both sides of 2000 would be out of order
    elif is_invalid.sum() > max(_MAX_BAD_YEAR_FRACTION * years.count(), 1):
        example = years[is_invalid].iloc[0]
    else:
        validator.blank_cells(is_invalid, ["year"], "impossible year")
        return
    cause = f"The {validator.describe_column('year')} has the year {example:g}."
    validator.add_problem(cause, "Give years such as 2015.")
    validator.raise_problems()  # the other checks compare years


def _get_role(column: str) -> Role:
    if column in PER_SHARE_COLUMNS:
        return replace(ROLES[column], missing_codes=_PER_SHARE_CODES)
    is_known = column in ("shares", "sic", "assets", "split_factor", "revenue", "cogs")
    return ROLES[column if is_known else "variable"]


def _blank_missing_codes(validator: PanelValidator) -> None:
    for column in validator.rows.select_dtypes("number").columns.difference(["firm", "year"]):
        values, role = validator.rows[column], _get_role(column)
        is_code = pd.Series(find_missing_codes(values, role), values.index)
        if column in _REQUIRED_COLUMNS:
            for code in values[is_code].unique():
                reason = f"missing-value code {code:g} in {column}"
                validator.blank_cells(values == code, [column], reason)
        elif (is_missing := is_code | find_impossible_values(values, role)).any():
            validator.ledger.assign(**{column: values.mask(is_missing)})
            validator.add_note(
                f"In the {validator.describe_column(column)}, {is_missing.sum():,} code(s) or "
                f"impossible value(s), such as {values[is_missing].iloc[0]:g}, became missing."
            )


def _check_zeros(validator: PanelValidator) -> None:
    """Find missing values that were filled with 0, which is where the ERC's range begins."""
    policy = validator.checks.zero_values
    for column in ("eps", "bvps") if policy != "keep" else ():
        values = validator.rows[column]
        sizes = values[validator.rows["price"].notna()].abs().dropna()
        zero_count = (sizes == 0).sum()
        # Rounding gives about as many zeros as values of the smallest size.
        rounding_count = max((sizes == sizes[sizes > 0].min()).sum(), 1)
        limit = max(_MAX_ZERO_FRACTION * len(sizes), _ZERO_SPIKE_FACTOR * rounding_count)
        if policy is None and zero_count <= limit:
            continue
        if policy is None:
            validator.add_problem(
                f"The {validator.describe_column(column)} is exactly 0 in {zero_count:,} of "
                f"{len(sizes):,} priced rows, which is more than rounding explains.",
                f"Set {validator.format_options(zero_values='drop')} if 0 means missing, or else "
                f"{validator.format_options(zero_values='keep')}.",
            )
        validator.blank_cells(values == 0, [column], f"{column} is exactly 0")


def _blank_copies(validator: PanelValidator) -> None:
    """Find one firm under two identifiers. Repeats of one firm-year are left to the sample."""
    keys = ["year", *_REQUIRED_COLUMNS]
    rows = validator.rows.dropna(subset=["firm", *keys])
    rows = rows[rows.duplicated(keys, keep=False)]
    # The first identifier in sorted order stays, so that the order of the rows does not matter.
    codes = pd.Series(pd.factorize(rows["firm"].astype(str), sort=True)[0], rows.index)
    is_copy = codes > codes.groupby([rows[key] for key in keys]).transform("min")
    is_copy = is_copy.reindex(validator.rows.index, fill_value=False)
    validator.blank_cells(is_copy, ["price"], "repeats another firm's figures")


def _check_stale_prices(validator: PanelValidator) -> None:
    """Find prices that were carried forward to a year with other earnings."""
    rows, policy = validator.rows, validator.checks.implausible_rows
    if policy == "keep" or rows["price"].nunique() < 2:
        return
    previous = get_previous_rows(rows, ["price", "eps"])
    is_comparable = (rows["price"] > 0) & (previous["price"] > 0) & (rows["eps"] != previous["eps"])
    is_stale = is_comparable & (rows["price"] == previous["price"])
    stale_count, pair_count = is_stale.sum(), max(is_comparable.sum(), MIN_ROW_COUNT)
    if policy is None and stale_count > _MAX_STALE_FRACTION * pair_count:
        validator.add_problem(
            f"In {stale_count:,} rows, the {validator.describe_column('price')} repeats the "
            "firm's price of the year before.",
            "Give each year's own price, or set "
            f"{validator.format_options(implausible_rows='drop')} to leave the repeats out.",
        )
    elif stale_count <= _CHANCE_STALE_FRACTION * pair_count:
        # One repeat is often a coincidence of rounded prices, and two in a row are not.
        flagged = rows[["firm", "year"]].assign(is_stale=is_stale.astype(float))
        is_stale &= get_previous_rows(flagged, ["is_stale"])["is_stale"] == 1
    validator.blank_cells(is_stale, ["price"], "stale price")
