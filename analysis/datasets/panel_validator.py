"""The validator that the checks of a firm-year panel share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.analysis.datasets.validation import Validator
from erclab.analysis.samples.attrition import Ledger

FAULT_COLUMN = "validation_fault"
# Fewer priced rows than this say too little about a column's unit.
MIN_ROW_COUNT = 20


class PanelValidator(Validator):
    """A `Validator` that blanks faulty cells, since a row's other cells still serve as history.

    Parameters
    ----------
    panel, source_name, columns
        The rows, and their names in messages.
    checks
        The user's options.
    is_command
        Whether messages name options as the command does, or else as Python arguments.
    """

    def __init__(
        self,
        panel: pd.DataFrame,
        source_name: str,
        columns: Mapping[str, str] | None,
        checks: PanelChecks,
        is_command: bool,
    ) -> None:
        super().__init__(
            Ledger(panel.drop(columns="excluded", errors="ignore")), source_name, columns
        )
        self.checks, self._is_command = checks, is_command

    def format_options(self, **options: str | float | bool) -> str:
        """Return settings of `PanelChecks` as the user would type them."""
        if self._is_command:
            return " ".join(f"data.{name}={value}".lower() for name, value in options.items())
        arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
        return f"checks=PanelChecks({arguments})"

    def blank_cells(self, is_faulty: pd.Series, columns: Sequence[str], reason: str) -> None:
        """Set ``columns`` to NaN in some rows, and record ``reason`` unless the row has one."""
        if not is_faulty.any():
            return
        faults = self.rows.get(FAULT_COLUMN, pd.Series(pd.NA, self.rows.index, "string"))
        blanked = {column: self.rows[column].mask(is_faulty) for column in columns}
        blanked[FAULT_COLUMN] = faults.mask(is_faulty & faults.isna(), reason)
        self.ledger.assign(**blanked)


def compute_log_sizes(values: pd.Series) -> pd.Series:
    """Return the log of each absolute value, with NaN for zero and for infinity."""
    sizes = values.abs()
    return pd.Series(np.log(sizes.where((sizes > 0) & (sizes < np.inf))))


def get_previous_rows(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Return ``columns`` of the firm's latest earlier year, under the index of ``rows``.

    The result is NaN in a firm's first year, and in all but the first row of a repeated firm-year.
    """
    ordered = rows.dropna(subset=["firm", "year"]).drop_duplicates(["firm", "year"])
    ordered = ordered.sort_values("year", kind="stable")
    previous = ordered.groupby("firm", observed=True, sort=False)[list(columns)].shift()
    return previous.reindex(rows.index)
