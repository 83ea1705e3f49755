"""The journal tables of ``study=returns``: the formula and the benchmarks side by side."""

from typing import Any

import numpy as np
import pandas as pd

from erclab.experiments.events.methods import definitions
from erclab.experiments.reporting.journal import Estimates, JournalTable, journal_table
from erclab.experiments.reporting.words import counted, number, paragraph
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.config import BENCHMARKS
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.findings import PERIOD_MEANS, dates_of, winsorised
from erclab.experiments.returns.labels import MODEL_LABELS, format_slope
from erclab.experiments.returns.response_report import format_range
from erclab.primitives.errors import InputError
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.parsing import parse_formula

_COLUMNS = ["estimate", "std_error", "p"]


def estimates_tables(result: StudyResult) -> dict[str, JournalTable]:
    """On the fitting rows, and on any held-out ones."""
    names = {"fitting": "estimates", "held_out": "estimates_held_out"}
    present = set(result.tables["parameters"]["rows"])
    return {name: _table(result, rows) for rows, name in names.items() if rows in present}


def _table(result: StudyResult, rows: str) -> JournalTable:
    found, parameters = result.results, result.tables["parameters"]
    sample, parameters = found["sample"], parameters[parameters["rows"] == rows]
    present = set(parameters["model"])
    order = [name for name in [*BENCHMARKS, "formula"] if name in present]
    has_erc = rows == "fitting" and "erc" in found
    models = {"No form": _erc_column(result)} if has_erc else {}
    models |= {MODEL_LABELS[name]: _column(result, name, rows) for name in order}
    which = {
        "held_out": "held-out announcements, which played no part in the search",
        "fitting": "announcements" + " of the fitting sample" * bool(sample["held_out_rows"]),
    }[rows]
    if dates := dates_of(sample, rows):
        which += f" ({dates})"
    elif sample["firms"] and not sample["held_out_rows"]:
        which += f" of {counted(sample['firms'], 'firm')}"
    if built := found.get("events") if not sample["held_out_rows"] else None:
        which += f", {built['first_date']} to {built['last_date']}"
    defined = definitions(found["events"]) if "events" in found else []
    limits = (
        " of the fitting sample"
        if sample["winsorise"]
        else " but clipped to the range of the fitting sample"
    )
    notes = [
        f"Column ({len(models)}) has no stars: the search chose its form on these events, and its "
        "standard errors ignore that." * (rows == "fitting"),
        "A form's slope and standard errors take that form as true in x as it is clipped, and "
        "stars do not test one form against another.",
        "An empty estimate marks a fit that ends at a limit, a kink or a pole of its form."
        * bool(parameters["std_error"].isna().any()),
        "Controls are measured from their means on the fitting events." * bool(sample["controls"]),
        f"{PERIOD_MEANS} R² is the pooled fit's."
        * bool(parameters["errors"].str.startswith("Fama-MacBeth").any()),
        "Observations exclude singletons, and R² includes the fixed effects."
        * bool(sample["absorb"]),
        "R² on held-out events is within them."
        * bool(sample["absorb"] and sample["held_out_rows"] and rows == "fitting"),
    ]
    return journal_table(
        models,
        "Abnormal returns on earnings surprises" + ", held-out events" * (rows == "held_out"),
        (f"{_describe_erc_column(found)} The others are least" if has_erc else "Least")
        + f" squares on {sample[f'{rows}_rows']:,} {'simulated ' * found['simulated']}{which}"
        + f", weighted by {sample['columns'].get('weight')}" * ("weight" in sample["columns"])
        + f". x is the earnings surprise, {winsorised(sample)}"
        + (limits if rows == "held_out" else "")
        + "."
        + "".join(f" {sentence}" for sentence in defined),
        paragraph(notes),
        order=_row_order,
    )


def _row_order(term: str) -> tuple[bool, bool]:
    """The ERC and the parameters, then the controls, and then the forms' slopes."""
    return term.startswith("Slope at"), term.startswith("Control: ")


def _erc_column(result: StudyResult) -> Estimates:
    found, erc_sample = result.results, result.results["erc_sample"]
    row = result.tables["erc_ranges"].iloc[:1].rename(columns={"pvalue": "p"})
    statistics = {
        "ERC, 95% interval": format_range((found["erc_low"], found["erc_high"])),
        **{f"{role.title()} fixed effects": "Yes" for role in erc_sample["absorb"]},
        "Observations": erc_sample["rows"],
    }
    label = f"ERC, x from {format_range(found['erc_range'])}"
    return Estimates(row[_COLUMNS].set_axis([label]), erc_sample["errors"], statistics)


def _describe_erc_column(found: dict[str, Any]) -> str:
    return (
        "Column (1) is the ERC: the least-squares slope on all announcements with a surprise in "
        "its range" + ", with the same controls" * bool(found["sample"]["controls"]) + "."
    )


def _column(result: StudyResult, name: str, rows: str) -> Estimates:
    sample, model = result.results["sample"], result.tables["models"].set_index("model").loc[name]

    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["model"] == name) & (table["rows"] == rows)]

    parameters = own(result.tables["parameters"])
    labels = parameters["parameter"].str.replace(f"^b_{CONTROL}", "Control: ", regex=True)
    table = parameters.set_index(labels)[_COLUMNS]
    statistics: dict[str, Any] = {
        f"{role.title()} fixed effects": "Yes" for role in sample["absorb"]
    } | {"Observations": sample[f"{rows}_rows"]}
    if "fits" in result.tables:
        fit = own(result.tables["fits"]).iloc[0]
        if format_slope(fit["erc"]):
            label = f"Slope at x = {number(fit['erc_at'], 3)}"
            table.loc[label] = fit[["erc", *_COLUMNS[1:]]].tolist()
        statistics["Observations"] = int(fit.get("observations", statistics["Observations"]))
        statistics["R²"] = fit["r2"]
    if rows == "fitting":
        statistics["R²"] = model["r2"]
        if sample["held_out_rows"]:
            statistics["R² on held-out events"] = model["held_out_r2"]
        if name == "formula":
            table = table.assign(p=np.nan)
    return Estimates(
        table, parameters["errors"].iloc[0], statistics, model["form"], _latex(model["form"])
    )


def _latex(form: str) -> str | None:
    try:
        return to_latex(parse_formula(form, ["x"]), numbers=False)
    except InputError:  # it has pieces, or an operator of the user's
        return None
