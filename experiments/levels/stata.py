"""Each firm's ERC as a Stata file, under the identifiers of the user's own panel."""

import io
import warnings
from datetime import datetime

import pandas as pd

from erclab.experiments.levels.labels import SUFFIXES
from erclab.experiments.results import StudyResult

STATA_FILE = "firm_ercs.dta"

_LABELS = {
    "k": "Firm's ERC: slope of price on earnings",
    "L": "Price over losses",
    "U": "Earnings at which the slope flattens",
    "k_upper": "Slope above U",
    "cost_of_equity": "1/k, where k is clearly positive",
    "residual": "Price less its out-of-bag prediction",
}


def to_stata(result: StudyResult) -> bytes:
    """Our variables start with ``erc``, since a merge silently keeps the user's in a clash."""
    firms, years = result.tables["firms"], result.tables["years"].set_index("year")
    frame, labels = result.tables.get("identifiers", firms[["firm", "year"]]).copy(), {}
    for design, suffix in SUFFIXES.items():
        frame[name := f"erc_year{suffix}"] = firms["year"].map(years[f"erc{suffix}"])
        labels[name] = f"The year's ERC ({design} forest)"
        for column, words in _LABELS.items():
            frame[name := f"erc_{column}{suffix}"] = firms[column + suffix]
            labels[name] = f"{words} ({design} forest)"
    if "k_forest" in firms:
        frame["erc_k_forest"] = firms["k_forest"]
        labels["erc_k"] = "Firm's ERC: calibrated slope of price on earnings (default forest)"
        labels["erc_k_forest"] = "The forest's own slope, before correction and calibration"
    for name in frame.select_dtypes("datetimetz"):
        frame[name] = frame[name].dt.tz_localize(None)
    content = io.BytesIO()
    with warnings.catch_warnings():
        # A name that Stata forbids gets underscores.
        warnings.simplefilter("ignore", pd.errors.InvalidColumnName)
        frame.to_stata(
            content,
            write_index=False,
            version=118,
            convert_dates=dict.fromkeys(frame.select_dtypes("datetime"), "td"),
            variable_labels=labels,
            time_stamp=datetime(2000, 1, 1),  # the same study, the same bytes
        )
    return content.getvalue()
