"""The words, table and figure of ``study=apply``, drawn from a result alone."""

from functools import partial
from typing import Any

from matplotlib.figure import Figure
from scipy import special

from erclab.experiments.apply.predictions import UNDEFINED
from erclab.experiments.reporting.figures import ERROR_BARS, LINES, Chart
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import as_in, covariance_sources
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, listed, number, own_units
from erclab.experiments.results import StudyResult

# The study refuses such inputs, but not with apply.allow_out_of_range or in an earlier release.
_MAX_CLIPPED_FRACTION, _MIN_SPREAD_RATIO, _MIN_ROWS = 0.3, 1 / 25, 20


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join([*_findings(result.results), *result.results["notes"], *_cautions(result)])


def render(result: StudyResult) -> Report:
    inputs = Display(
        result.tables["inputs"],
        {"input": "Input", "column": "Column", "low": "Lower limit", "high": "Upper limit"}
        | {"p1": "1%", "p50": "Median", "p99": "99%", "below": "Rows below", "above": "Rows above"},
        "The new inputs against the formula's limits",
        "The limits are those at which the formula's own sample was winsorised.",
    )
    charts = {}
    if result.tables.keys() & {"curve", "bins"}:
        bins = (
            ", over mean outcomes in bins of the new rows. Bars are two standard errors of a bin's "
            "mean, as if its rows were independent"
        )
        caption = f"The saved formula{bins * ('bins' in result.tables)}."
        charts["applied"] = Chart(partial(_applied, result), caption)
    found = result.results
    words = _findings(found), _cautions(result), [_methods(found)]
    return Report("apply/report.html.jinja", {"inputs": inputs}, charts, {"found": found}, *words)


def _findings(found: dict[str, Any]) -> list[str]:
    sentences = [
        f"predictions.csv has the formula's value for {found['predicted_rows']:,} of "
        f"{counted(found['rows'], 'row')}."
    ]
    if score := found["score"]:
        margin = special.stdtrit(score["df"], 0.975) * score["r2_error"]
        verdict = (
            "neither clearly better nor worse"
            if abs(score["r2"]) <= margin
            else "better"
            if score["r2"] > 0
            else "worse"
        )
        sentences.append(
            f"It predicts {counted(score['rows'], 'known outcome')} {verdict} than their own mean "
            f"does: R² is {score['r2']:z.4f} (standard error {score['r2_error']:.4f}). The mean "
            f"residual is {number(score['mean_residual'], 3)} "
            f"({number(score['mean_residual_error'], 3)})."
        )
    else:
        sentences.append(f"It is not scored, since too few rows have a {found['target']}.")
    if found["limits"]:
        sentences.append(
            f"It clips its inputs to their saved limits, which changes "
            f"{counted(found['clipped_rows'], 'row')}."
        )
    return sentences


def _cautions(result: StudyResult) -> list[str]:
    found, cautions = result.results, []
    usable = found["rows"] - found["rows_without_inputs"]
    if lacking := found["rows_without_inputs"]:
        cautions.append(f"There is no value for {counted(lacking, 'row')} with a missing input.")
    if undefined := usable - found["predicted_rows"]:
        cautions.append(f"The formula is undefined on {counted(undefined, 'row')}.")
    cautions += [
        f"predictions.csv marks {counted(count, 'row')} as not used: {reason}."
        for reason, count in found.get("reasons", {}).items()
        if reason != UNDEFINED and not reason.startswith("no ")
    ]
    for row in result.tables["inputs"].itertuples() if usable >= _MIN_ROWS else ():
        is_wide = row.below + row.above > _MAX_CLIPPED_FRACTION * usable
        if is_wide or row.p99 - row.p1 < _MIN_SPREAD_RATIO * (row.high - row.low):
            cautions.append(
                f"{row.column} is far {'more' if is_wide else 'less'} spread out than in the "
                "formula's own sample. Check that it is in the same units."
            )
    return cautions


def _methods(found: dict[str, Any]) -> str:
    limits = [
        f"{n} to [{number(low)}, {number(high)}]" for n, (low, high) in found["limits"].items()
    ]
    text = (
        f"We apply a formula from an earlier study to {counted(found['rows'], 'row')}, and "
        "estimate nothing "
        f"again.{f' As in that study, we first clip {listed(limits)}.' * bool(limits)} Any "
        "controls or fixed effects that it was estimated with are held at their means there."
    )
    if score := found["score"]:
        sources = covariance_sources([score["errors"]])
        text += (
            " R² is measured against the mean outcome of the new rows, and is out of sample only "
            f"if the earlier study did not fit them. Standard errors are {score['errors']}"
            f"{as_in(*sources)}."
        )
    return text


def _applied(result: StudyResult, figure: Figure) -> None:
    axes, found, bins = figure.subplots(), result.results, result.tables.get("bins")
    unit = own_units(found["columns"].get(found["target"], found["target"]), found["target"])
    if (curve := result.tables.get("curve")) is not None:
        axes.plot(curve["x"], curve["y"], label="Saved formula", **LINES[0])
        name, column = result.tables["inputs"].loc[0, ["input", "column"]]
        axes.set_xlabel(f"{name.capitalize()}, clipped ({own_units(column, name)})")
    else:
        ends = result.tables["bins"]["x"].agg(["min", "max"])
        axes.plot(ends, ends, label="Outcome equal to prediction", **LINES[0])
        axes.set_xlabel(f"Prediction ({unit})")
    if bins is not None:
        axes.errorbar(bins["x"], bins["y"], 2 * bins["std_error"], label="New rows", **ERROR_BARS)
    axes.set_ylabel(f"Outcome ({unit})")
    figure.legend(loc="outside lower center", ncols=2)
