"""What reports call the models of returns, and their axes."""

import math

from erclab.experiments.reporting.references import cite
from erclab.experiments.reporting.words import short

MODEL_LABELS = {
    "formula": "Found formula",
    "line": "Line",
    "modified_quadratic": "Modified quadratic",
    "arctan": "Arctan",
    "milev": "Milev (9.1.1)",
}
CURVE_LABEL = "Response curve"
CONSTANT_FORM, LINE_FORM = "a", "a + b*x"
LEVEL = 0.05
ERC_AXIS = "ERC (return per unit of surprise)"


def benchmark_phrases() -> dict[str, str]:
    """Each benchmark with its source, for the methods."""
    return {
        "line": "a line",
        "modified_quadratic": f"the modified quadratic of {cite('das1994')}",
        "arctan": f"the arctan of {cite('freeman1992')}",
        "milev": "Milev's formula (9.1.1)",
    }


def is_rank_unit(surprise_unit: str) -> bool:
    """Return whether surprises in this unit are ranks, such as deciles."""
    return surprise_unit not in ("decimal", "other")


def format_slope(value: float) -> str:
    """Format a form's slope. That of a step or of a vertical curve is no estimate, and is empty."""
    return short(value) if value and math.isfinite(value) else ""
