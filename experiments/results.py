"""What a study gives: numbers and tables, from which its report is drawn."""

import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erclab.experiments.config import study_module
from erclab.experiments.reporting.words import no_effect
lazy from erclab.experiments.reporting.page import Report
lazy from erclab.experiments.reporting.templates import for_notebook


@dataclass(frozen=True)
class StudyResult:
    """A finished study.

    Attributes
    ----------
    study
        Its name.
    results
        What ``results.json`` holds: no times and no paths.
    tables
        Each is a file in ``tables/``.
    files
        Further files beside the report, by relative path: text, or a DataFrame for a CSV file.
    folder
        Where it was saved, if it was.
    """

    study: str
    results: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(repr=False)
    files: dict[str, str | pd.DataFrame] = field(default_factory=dict, repr=False)
    folder: Path | None = None

    def summary(self) -> str:
        """The finding in a few lines."""
        finding = study_module(self.study, "report").summary(self)
        return "\n".join([finding, *no_effect(self.results)])

    @property
    def failed(self) -> bool:
        """Whether the study is a check that did not pass, as a rerun with other numbers is."""
        return self.results.get("agree") is False

    def report(self) -> Report:
        """The report: its sentences, and its tables and charts as they are printed."""
        report = study_module(self.study, "report").render(self)
        return replace(report, cautions=[*no_effect(self.results), *report.cautions])

    def _repr_html_(self) -> str:
        report = self.report()
        names: dict[str, Any] = {".tables": self.tables, ".files": self.files}
        names |= {".report().tables": report.tables, ".report().charts": report.charts}
        listing = {where: list(parts) for where, parts in names.items()}
        return for_notebook("overview", report, self.results, listing)


def plain(value: Any) -> Any:
    """Nested values as strict JSON has them: NaN and infinity become None."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False, ensure_ascii=False) + "\n"
