"""What the report calls each model, and the rows."""

from typing import Any

from erclab.experiments.reporting.words import counted
from erclab.experiments.returns.labels import MODEL_LABELS

LABELS = MODEL_LABELS | {
    "kinked": "Kinked line",
    "kinked_proxies": "Kinked line with proxies",
    "three_pieces": "Equation (15)",
    "forest": "Forest",
}
_IN_SENTENCE = {"three_pieces": "equation (15)", "milev": "Milev's (9.1.1)"}


def named(model: str) -> str:
    """For the middle of a sentence."""
    return _IN_SENTENCE.get(model, f"the {LABELS[model].lower()}")


def rows_of(found: dict[str, Any], part: str) -> str:
    """As in "1,200 firm-years of 600 firms (2005 to 2006)"."""
    rows = found["sample"][part]
    noun = "simulated " * found["simulated"] + (
        "firm-year" if found["kind"] == "panel" else "event"
    )
    firms = f" of {counted(rows['firms'], 'firm')}" if rows["firms"] else ""
    span = f" ({' to '.join(dict.fromkeys(rows['span']))})" * bool(rows["span"])
    return counted(rows["rows"], noun) + firms + span


def varied(found: dict[str, Any]) -> str:
    """What the ERC is a slope in."""
    return "earnings" if found["kind"] == "panel" else "surprises"
