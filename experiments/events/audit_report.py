"""How a report shows the audit trail of a sample built from downloads."""

from collections.abc import Mapping

import pandas as pd

from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, number, short

_STATISTICS = {
    **{"count": "Rows", "mean": "Mean", "std": "Std. dev.", "min": "Least", "1%": "1%"},
    **{"25%": "25%", "50%": "Median", "75%": "75%", "99%": "99%", "max": "Most"},
}


def left_out(rows: int) -> str:
    """A sentence on the rows that are not in the sample."""
    if not rows:
        return "No row was left out."
    return f"dropped.csv lists {counted(rows, 'row')} left out, with the reason."


def audit_displays(tables: Mapping[str, pd.DataFrame]) -> dict[str, Display]:
    """The tables that `audit` gives, for a report."""
    readings = tables["readings"]
    pairs = (
        readings["column"].replace("", "(unnamed)").fillna("(unnamed)") + " as " + readings["role"]
    )
    by_input = pairs.groupby([readings["input"], readings["layout"]], sort=False).agg("; ".join)
    return {
        "attrition": Display(
            tables["attrition"],
            {"step": "Step", "removed": "Rows removed", "remaining": "Rows left"},
            "Sample attrition",
            "A row counts under the first rule that it fails. dropped.csv lists each one.",
            {
                "step": lambda step: "Rows read" if step == "rows read" else f"Less: {step}",
                "removed": lambda count: number(count) if count else "",
            },
        ),
        "readings": Display(
            by_input.reset_index(name="columns"),
            {"input": "Input", "layout": "Layout", "columns": "Columns"},
            "How each column was read",
        ),
        "statistics": Display(
            tables["statistics"],
            {"variable": ""} | _STATISTICS,
            "The variables, before any winsorising",
            formats=dict.fromkeys(_STATISTICS, short),
        ),
    }
