"""The words and tables of ``study=panel``, drawn from a result alone."""

from typing import Any

from erclab.experiments.events.audit_report import audit_displays, left_out
from erclab.experiments.events.methods import dividend_phrase
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import cite
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted
from erclab.experiments.results import StudyResult


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join([" ".join(_findings(result)[:2]), *result.results["warnings"]])


def render(result: StudyResult) -> Report:
    unpriced = Display(
        result.tables["unpriced"],
        {"unpriced": "Why there is no price", "rows": "Firm-years"},
        "Firm-years that stay as earnings history",
    )
    displays = audit_displays(result.tables) | {"unpriced": unpriced}
    found = result.results
    words = _findings(result), found["warnings"], [_methods(found)]
    return Report("panel/report.html.jinja", displays, {}, {"built": found}, *words)


def _findings(result: StudyResult) -> list[str]:
    found, unpriced = result.results, result.tables["unpriced"]
    sentences = [
        f"panel.csv has {_size(found)}; {found['priced_rows']:,} of them with a price.",
        left_out(found["dropped"]),
    ]
    if len(unpriced):
        reason, rows = unpriced.sort_values("rows", kind="stable").iloc[-1]
        sentences.append(
            "Those with no price stay as earnings history; the commonest reason is "
            f"'{reason}' ({counted(rows, 'firm-year')})."
        )
    return sentences


def _size(found: dict[str, Any]) -> str:
    return (
        f"{counted(found['rows'], 'firm-year')} of {counted(found['firms'], 'firm')}, from "
        f"{found['first_year']} to {found['last_year']}"
    )


def _methods(found: dict[str, Any]) -> str:
    lag = found["lag_months"]
    month = (
        f"that ends {counted(lag, 'month')} after the fiscal year's end"
        if lag
        else "of the year's end"
    )
    basis = (
        "Shares and prices are restated for later splits."
        if found.get("restated_shares")
        else "Figures are not restated for later splits; where a file records those, a split "
        "factor makes a firm's years comparable."
    )
    return (
        f"The panel has {_size(found)}. As in {cite('starica')}, earnings and "
        "book value are divided by the shares outstanding. The price is the last close of the "
        f"month {month}, on the share basis of that year's accounts{dividend_phrase(found)}. "
        f"{basis} Of two year ends in one fiscal year, the later is kept. Nothing is winsorised."
    )
