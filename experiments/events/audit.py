"""The audit trail of a sample built from downloads: what was read, kept and left out."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from erclab.analysis.samples.attrition import BuiltSample
from erclab.experiments.context import Context
from erclab.experiments.reading.joining import Joined
from erclab.primitives.errors import InputError


def require_inputs(context: Context, options: Sequence[str]) -> None:
    if absent := [f"data.{option}=FILE" for option in options if option not in context.sources]:
        raise InputError(f"To build the sample from downloads, also give {' '.join(absent)}.")


def audit(
    sample: BuiltSample, joined: Joined, shown: Sequence[str], described: Sequence[str]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], pd.DataFrame]:
    """A study's results, its tables, and the dropped rows with the ``shown`` columns."""
    dropped = sample.dropped.filter(["file", "line", *shown, "reason"]).reset_index(drop=True)
    results = {
        "rows": len(sample.frame),
        "dropped": len(dropped),
        "firms": sample.frame["firm"].nunique(),
        "reasons": dict(dropped["reason"].value_counts().sort_index()),
        "warnings": list(sample.warnings),
        "notes": [*joined.notes, *sample.notes],
        "adjusted_prices": sample.adjusted_prices,
    }
    statistics = sample.frame[list(described)].describe([0.01, 0.25, 0.5, 0.75, 0.99]).T
    tables = {
        "attrition": sample.attrition,
        "readings": joined.readings(),
        "statistics": statistics.astype({"count": int}).reset_index(names="variable"),
    }
    labels = dict.fromkeys(dropped.select_dtypes("category"), "string")
    return results, tables, dropped.astype(labels)
