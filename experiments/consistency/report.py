"""The words, tables and figures of ``study=consistency``, drawn from a result alone."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from erclab.experiments.reporting.figures import LINES, MARKED, WIDTH, Chart
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import cite
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, decimals, listed, short
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.charts import frame_on
from erclab.experiments.simulation.common import data_method, measure, search_method

_LABELS = {"gp": "Search", "parametric": "True form", "smoother": "Smoother"}
_THEORY = {"parametric": -1.0, "smoother": -0.8}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join(_findings(result))


def render(result: StudyResult) -> Report:
    tables, design = result.tables, result.results["design"]
    charts = {
        "rates": Chart(
            partial(_rates, tables["by_size"]),
            "Mean squared error against the true curve: geometric means, with bars of two "
            "standard errors. The rate is a line's slope.",
        ),
        "curve": Chart(
            partial(_curve, tables["curve"]),
            "The true curve, as in Milev's figure 10, and the best run's formula.",
            (WIDTH, 3.4),
        ),
    }
    noiseless = (
        "With no noise, least squares on the true form is exact at every size, and the rates of "
        "theory do not apply."
    )
    return Report(
        "consistency/report.html.jinja",
        {"rates": _rate_table(result), "statistic": _statistic_table(result)},
        charts,
        {},
        findings=_findings(result),
        cautions=[] if design["noise"] else [noiseless],
        methods=_methods(result),
    )


def _findings(result: StudyResult) -> list[str]:
    design = result.results["design"]
    errors = result.tables["by_size"].groupby("estimator")["error"].last()
    return [
        f"From {min(design['rows']):,} to {max(design['rows']):,} simulated rows, the search's "
        f"squared error goes as n to the power {measure(result, 'rate_gp')}.",
        f"The power is {measure(result, 'rate_parametric')} for least squares on the true form, "
        f"and {measure(result, 'rate_smoother')} for a smoother. At the largest size, the search "
        f"has {short(errors['gp'] / errors['smoother'])} times the smoother's squared error.",
        f"Milev's statistic, for the best of {counted(design['best_of'], 'run')}, is "
        f"{measure(result, 'statistic', 3)}. It reflects the noise and the units, and is no rate: "
        f"for the true curve itself it is {measure(result, 'statistic_of_truth', 3)}.",
    ]


def _rate_table(result: StudyResult) -> Display:
    errors = result.tables["by_size"].pivot(index="estimator", columns="rows", values="error")
    replications = result.results["design"]["replications"]
    sizes = {f"error_{rows}": f"n = {rows:,}" for rows in errors}
    rates = result.tables["measures"].set_index("measure").loc["rate_" + errors.index]
    frame = errors.add_prefix("error_").assign(
        label=errors.index.map(_LABELS),
        rate=rates["value"].to_numpy(),
        se=rates["se"].to_numpy(),
        theory=errors.index.map(_THEORY),
    )
    return Display(
        frame,
        {"label": "Estimator", "rate": "Rate", "se": "Standard error", "theory": "Theory"} | sizes,
        "The rate of convergence, and the mean squared error at each size",
        f"Errors are geometric means of {counted(replications, 'sample')}.",
        dict.fromkeys(["rate", "se", "theory"], decimals(2))
        | dict.fromkeys(sizes, "{:.2e}".format),
    )


def _statistic_table(result: StudyResult) -> Display:
    runs, rows = result.tables["runs"].sort_values("mse"), max(result.results["design"]["rows"])
    shown = runs.iloc[[0, len(runs) // 2, -1]]
    truth = result.tables["measures"].set_index("measure").at["statistic_of_truth", "value"]
    frame = pd.DataFrame(
        {
            "label": ["Best run", "Middle run", "Worst run", "The true curve"],
            "error": [*shown["error"], 0.0],
            "statistic": [*shown["statistic"], truth],
        }
    )
    return Display(
        frame.assign(rescaled=frame["statistic"] - np.log(100**2) / np.log(rows)),
        {"label": "Formula", "error": "Error against the true curve"}
        | {"statistic": "Statistic", "rescaled": "With y times 100"},
        f"Milev's statistic, -ln(SSE/n)/ln(n), at n = {rows:,}",
        "Errors are mean squares. The last column is the same fit in other units, which would not "
        "change a rate.",
        dict.fromkeys(["statistic", "rescaled"], decimals(3)) | {"error": "{:.2e}".format},
    )


def _rates(by_size: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    for place, (name, label) in enumerate(_LABELS.items()):
        style: dict[str, Any] = MARKED[place]
        rows = by_size[by_size["estimator"] == name].replace(np.inf, np.nan)
        error, factor = rows["error"], np.exp(2 * rows["log_se"].fillna(0))
        [line] = axes.plot(rows["rows"], error, label=label, **style)
        axes.vlines(rows["rows"], error / factor, error * factor, line.get_color(), linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="Rows", ylabel="Mean squared error")
    figure.legend(loc="outside lower center", ncols=3)


def _curve(curve: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    axes.plot(curve["x"], curve["best"], label="Best run", **LINES[0])
    axes.plot(curve["x"], curve["truth"], label="True curve", **LINES[1])
    axes.set(xlabel="x", ylabel="y")
    frame_on(axes, curve["truth"])
    axes.legend()


def _methods(result: StudyResult) -> list[str]:
    design = result.results["design"]
    reading = (
        " This is the function printed there without its factor of x squared, with which it is "
        "flat at zero or has a pole."
    )
    return [
        f"The design follows section 7.3 of {cite('milev')}. {data_method(design)}"
        f"{reading * (design['process'] == 's_curve')} {search_method(result.results['search'])}",
        f"Each replication has samples of {listed(f'{n:,}' for n in sorted(design['rows']))} rows, "
        "which share their random numbers. Errors are measured against the true curve at 1,000 "
        "points within a sample's range. The rate is the slope of the log error on log n, averaged "
        "over replications. The true form is fitted by least squares from its true values, with an "
        "intercept. The smoother is local linear regression with a Gaussian kernel, whose "
        "bandwidth minimises the corrected AIC.",
        "Milev's statistic uses the residuals of single runs on one further sample of the largest "
        "size. Residuals include the noise, so it tends to zero as n grows, for any estimator.",
    ]
