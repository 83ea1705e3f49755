"""The report of ``study=compare``."""

from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.responses import mask_undefined_ercs
from erclab.experiments.compare.charts import draw_charts
from erclab.experiments.compare.findings import cautions, findings
from erclab.experiments.compare.labels import LABELS, rows_of, varied
from erclab.experiments.compare.methods import methods
from erclab.experiments.reporting.journal import Estimates, JournalTable, journal_table
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.tables import Display, Table
from erclab.experiments.reporting.words import (
    decimals,
    number,
    p_value,
    paragraph,
    percent,
    rounded,
    short,
    shortened,
)
from erclab.experiments.results import StudyResult

_PERCENT = percent(0)
_ERC, _R2 = "ERC if form is true", "Held-out R²"
_FORM_NOTE = (
    "A model's ERC takes its form as true, as does any error of it, and is blank if that form is "
    "flat or not finite in the range."
)
_PARTS = {"fitting": "Fitted", "held_out": "Held out", "unused": "Unused, to keep those two apart"}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    found = result.results
    lines = [shortened(_equation(found), 400), *findings(result), *_describe_reading(found)]
    lines += cautions(result)
    return "\n".join(lines).replace("R²", "R-squared")


def render(result: StudyResult) -> Report:
    tables: dict[str, Table] = {"models": _models(result), "estimates": _estimates(result)}
    return Report(
        "compare/report.html.jinja",
        tables | _background(result),
        draw_charts(result),
        {"found": result.results, "equation": _equation(result.results)},
        findings(result),
        cautions(result),
        methods(result),
    )


def _describe_reading(found: dict[str, Any]) -> list[str]:
    """Return what was converted, and how many rows were left out for each reason."""
    sample = found["sample"]
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in sample["dropped"].items())
    return [*sample["notes"], *[f"Left out: {reasons}. See dropped.csv."] * bool(reasons)]


def _equation(found: dict[str, Any]) -> str:
    return f"{'price' if found['kind'] == 'panel' else 'car'} = {rounded(found['formula'])}"


def _models(result: StudyResult) -> Display:
    found, models = result.results, mask_undefined_ercs(result.tables["models"])
    is_fixed = models["model"].isin(["line", "forest"]) | models["gain_kept_low"].isna()
    ends = (models[f"gain_kept_{end}"].map(_PERCENT) for end in ("low", "high"))
    frame = models.assign(
        model=models["model"].map(LABELS),
        interval=(next(ends) + " to " + next(ends)).mask(is_fixed, ""),
    )
    headings = {"model": "Model", "parameters": "Parameters", "erc": _ERC, "mse": "MSE", "r2": "R²"}
    headings |= {"gain_kept": "Gain kept", "interval": "95% interval"}
    headings |= {"formula_lead_p": "p, as formula", "mcs_p": "p, as best"}
    return Display(
        frame,
        headings,
        "The models on held-out rows",
        f"Scored on {rows_of(found, 'held_out')}. R² is against the fitting rows' mean. Gain kept "
        "is a model's fall in mean squared error (MSE) from the line's, as a share of the "
        "forest's. The first p-value is for an MSE equal to the formula's, with standard errors "
        f"{found['inference']['errors']}. The second is the model confidence set's: a model is in "
        f"it if that exceeds {found['settings']['alpha']:g}. {_FORM_NOTE}",
        {"parameters": decimals(0), "erc": short, "r2": decimals(3)}
        | {"gain_kept": _PERCENT, "formula_lead_p": p_value, "mcs_p": p_value},
    )


def _estimates(result: StudyResult) -> JournalTable:
    found, parameters = result.results, result.tables["parameters"]
    columns, (low, high) = {}, found["erc_range"]
    for model in mask_undefined_ercs(result.tables["models"]).itertuples():
        own = parameters[parameters["model"] == model.model].set_index("parameter")
        rows = {name: row.tolist() for name, row in own[["estimate", "std_error", "p"]].iterrows()}
        if model.model == "formula":  # its letters mean nothing that the others' do
            rows = {f"Formula's {name}": row for name, row in rows.items()}
        rows[_ERC] = [model.erc, model.erc_error, np.nan]
        table = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "std_error", "p"])
        statistics = {"Observations": found["sample"]["fitting"]["rows"], _R2: model.r2}
        form = () if model.model == "forest" else (model.form, model.latex)
        # Zero is no hypothesis for the place of a kink.
        table["p"] = table["p"].mask((table.index == "U") | (model.model == "formula"))
        columns[LABELS[model.model]] = Estimates(table, model.errors, statistics, *form)
    is_panel = found["kind"] == "panel"
    notes = [
        "The found formula is fitted to the forest's values, so it has no standard errors."
        if is_panel
        else "The found formula has no stars, and its errors ignore the search that chose it.",
        f"The ERC is the slope for {varied(found)} from {number(low, 3)} to {number(high, 3)}.",
        _FORM_NOTE,
        "Those of the forest and the formula are not corrected for the forest's bias." * is_panel,
        "A missing error marks a fit that ends at a limit or a kink of its form."
        * bool(parameters["std_error"][parameters["model"] != "formula"].isna().any()),
    ]
    return journal_table(
        columns,
        "Price on earnings" if is_panel else "Abnormal returns on earnings surprises",
        f"Fitted to {rows_of(found, 'fitting')}.",
        paragraph(notes),
        order=lambda term: (term == _ERC, len(term) > 1, term.lower()),
    )


def _background(result: StudyResult) -> dict[str, Table]:
    sample = result.tables["sample"]
    names = sample["part"].map(_PARTS).fillna("Left out: " + sample["part"])
    counts = sample.assign(part=names)
    counts = counts.iloc[np.argsort(~sample["part"].isin(list(_PARTS)).to_numpy(), kind="stable")]
    limits = {"variable": "Variable", "low": "Lower limit", "high": "Upper limit"}
    limits |= {"clipped": "Rows clipped"}
    if result.results["kind"] == "panel":
        limits |= {"missing": "Rows missing", "median": "Median"}
    tuning = {"leaf": "Fewest rows in a leaf", "input_share": "Inputs at a split"}
    tuning |= {"validation_mse": "Validation MSE", "chosen": "Chosen"}
    notes = " ".join(result.results["sample"]["notes"])
    return {
        "sample": Display(counts, {"part": "Rows", "rows": "Count"}, "The rows", notes),
        "preparation": Display(
            result.tables["preparation"],
            limits,
            "Winsorising",
            "The limits come from the fitting rows. The counts are of fitting and held-out rows.",
        ),
        "tuning": Display(
            result.tables["tuning"],
            tuning,
            "The forests that were tried",
            "By cross-validation within the fitting rows.",
            {"input_share": _PERCENT},
        ),
    }
