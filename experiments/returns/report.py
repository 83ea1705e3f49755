"""The words and tables of ``study=returns``, drawn from a result alone."""

import pandas as pd

from erclab.experiments.events.report import sample_report
from erclab.experiments.formulas import FORMULA_FILE
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.tables import Display, Table
from erclab.experiments.reporting.words import decimals, number, p_value, rounded, short, shortened
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.charts import draw_charts
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.estimates_table import estimates_tables
from erclab.experiments.returns.findings import (
    cautions,
    findings,
    formula_sentences,
    sample_sentences,
    shape_sentences,
    winsorised,
)
from erclab.experiments.returns.labels import CURVE_LABEL, MODEL_LABELS, format_slope
from erclab.experiments.returns.methods import methods
from erclab.experiments.returns.response_report import (
    build_response_displays,
    describe_curve_shape,
    describe_erc,
    describe_other_ercs,
)
from erclab.experiments.returns.testing_report import testing_displays, verdicts

_R2 = decimals(4)


def summary(result: StudyResult) -> str:
    """What the command prints."""
    found, sample = result.results, result.results["sample"]
    models = result.tables["models"].set_index("model")
    scores = models["held_out_r2" if sample["held_out_rows"] else "r2"]
    lines = [
        " ".join([describe_erc(found), *describe_other_ercs(result)]),
        " ".join([*shape_sentences(result), *describe_curve_shape(result)]),
        f"car = {shortened(rounded(found['formula']))}",
        " ".join(formula_sentences(result)),
        *sample_sentences(found),
        f"{'Held-out' if sample['held_out_rows'] else 'In-sample'} R-squared: "
        + ", ".join(f"{name.replace('_', ' ')} {score:z.4f}" for name, score in scores.items())
        + ".",
        " ".join(verdicts(result)),
        *cautions(result),
    ]
    return "\n".join(filter(None, lines))


def render(result: StudyResult) -> Report:
    found = result.results
    values = {
        "found": found,
        "sample_sentences": sample_sentences(found),
        "not_run": dict(result.tables["not_run"].to_numpy()),
        "exports": {
            name: text
            for name, text in result.files.items()
            if name.startswith("formula/") and name != FORMULA_FILE
        },
    }
    tables: dict[str, Table] = {**estimates_tables(result), **_displays(result)}
    tables |= build_response_displays(result) | testing_displays(result)
    charts = draw_charts(result)
    if "events" in found:
        built = sample_report(found["events"], result.tables)
        tables, charts = {**tables, **built.tables}, {**charts, **built.charts}
        values |= built.values
    words = findings(result), cautions(result), methods(result)
    return Report("returns/report.html.jinja", tables, charts, values, *words)


def _displays(result: StudyResult) -> dict[str, Display]:
    tables, found = result.tables, result.results
    is_split = found["sample"]["held_out_rows"] > 0
    held_out = {"held_out_r2": "Held-out R²"} if is_split else {}
    r2 = dict.fromkeys(("r2", "held_out_r2", "held_out_error"), _R2)
    scored_on = "Held-out" if is_split else "In-sample"
    return {
        "parameters": _parameter_display(result),
        "models": Display(
            tables["models"],
            {"model": "Model", "form": "Form", "parameters": "Parameters", "r2": "R², fitting rows"}
            | held_out
            | ({"held_out_error": "Std. error"} if is_split else {}),
            "The formula against the literature's forms",
            f"x is the surprise, {winsorised(found['sample'])}. "
            + (
                "Held-out R² is measured within the absorbed effects."
                if is_split and found["sample"]["absorb"]
                else "Held-out R² is measured against the mean of the fitting rows."
                if is_split
                else "The found formula's R² is flattered by the search that chose it."
            ),
            r2 | {"model": MODEL_LABELS.__getitem__, "form": shortened},
        ),
        "erc": _slope_display(result),
        "predictions": _prediction_display(result),
        "front": Display(
            tables["front"],
            {"size": "Size", "form": "Form", "r2": "R², fitting rows"}
            | held_out
            | {"description_length": "Description length", "chosen": "Chosen"},
            "The best formula of each size",
            "Description length is in nats, from the first row; lower is better. The chosen "
            "formula need not have the lowest, since the very best fit may owe its place to noise."
            if found["search"]["settings"]["constants"] == "fitted"
            else "The best tree of each run, simplified, with the constants that it evolved.",
            r2 | {"description_length": decimals(1), "form": shortened},
        ),
        "winsorising": Display(
            tables["winsorising"],
            {"level": "Level", "low": "Lower limit", "high": "Upper limit"}
            | {f"{name}_erc": f"Slope, {name}" for name in ("line", "arctan", "formula")}
            | {f"{name}_r2": f"R², {name}" for name in ("line", "arctan", "formula")},
            "How the results move with the winsorising level",
            "The same forms are estimated again at each level. Slopes take each form as true, at a "
            f"surprise of {number(tables['winsorising']['erc_at'].iloc[0], 3)}. {scored_on} R².",
            {name: _R2 if name.endswith("r2") else format_slope for name in tables["winsorising"]}
            | {"low": short, "high": short}
            | {"level": lambda level: f"{100 * level:g}%" if level else "none"},
        ),
        "sample": Display(tables["sample"], {"item": "", "rows": "Rows"}, "The sample"),
    }


def _slope_display(result: StudyResult) -> Display:
    table = result.tables["erc"]
    headings = {"surprise": "Surprise", "curve": CURVE_LABEL, "curve_low": "95% from"}
    headings |= {"curve_high": "to", **MODEL_LABELS, "truth": "Truth"}
    return Display(
        table,
        {name: heading for name, heading in headings.items() if name in table},
        "The slope at typical surprises",
        "At the quartiles of the negative and of the positive surprises. "
        + "The response curve assumes no form; each other column takes its form as true, "
        "and depends on the winsorising level. "
        * ("curve" in table)
        + "A cell is empty where a curve jumps, has a kink, or is vertical or flat.",
        dict.fromkeys(table, format_slope) | {"surprise": short},
    )


def _prediction_display(result: StudyResult) -> Display:
    table, labels = result.tables["predictions"], MODEL_LABELS | {"curve": CURVE_LABEL}
    headings = {"surprise": "Surprise", "model": "Model", "estimate": "Predicted return"}
    headings |= {"low": "Mean, from", "high": "to"}
    headings |= {"event_low": "One event, from", "event_high": "to"}
    basis = (
        "They come from the response curve, which assumes no form and is empty beyond its range. "
        "The forms clip the surprise to the winsorising limits."
        if "erc" in result.results
        else "They take each form as true."
    )
    return Display(
        table,
        {name: heading for name, heading in headings.items() if name in table},
        "The predicted return for a surprise",
        f"95% intervals for the mean return, and for the return of one event. {basis} Set "
        "returns.surprises to choose the surprises.",
        dict.fromkeys(table, short) | {"model": labels.__getitem__},
    )


def _parameter_display(result: StudyResult) -> Display:
    table = result.tables["parameters"].query("model == 'formula'")
    fitting, held_out = (table[table["rows"] == rows] for rows in ("fitting", "held_out"))
    headings = {"parameter": "Parameter"}
    if result.results["search"]["settings"]["constants"] == "evolved":
        headings["search_value"] = "GP value"
    headings |= {"estimate": "Estimate", "std_error": "Std. error", "t": "t"}
    note = (
        f"Standard errors on the fitting rows: {_kinds(fitting)}. They take the form as true, and "
        "ignore the search, which chose it on those rows."
    )
    if len(held_out):
        headings |= {"estimate_again": "Held-out estimate", "std_error_again": "Std. error"}
        headings |= {"t_again": "t", "p_again": "p"}
        note += (
            f" The form is estimated again on the held-out rows; errors there: {_kinds(held_out)}."
        )
    if table["std_error"].isna().any():
        note += " Empty cells mark a fit that ends at a limit, a kink or a pole of its form."
    formats = {
        "parameter": lambda name: name.removeprefix(f"b_{CONTROL}"),
        "t": decimals(2),
        "t_again": decimals(2),
        "p_again": p_value,
    }
    merged = fitting.merge(held_out, "left", "parameter", suffixes=("", "_again"))
    return Display(merged, headings, "The formula's parameters", note, formats)


def _kinds(table: pd.DataFrame) -> str:
    return next((kind for kind in table["errors"] if kind != "none"), "none")
