"""The words and tables of ``study=simulation``, drawn from a result alone."""

import pandas as pd

from erclab.analysis.simulations.simulation import RESPONSE_TOLERANCE, STUCK_BEYOND
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import cite
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, rounded, short, shortened
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.charts import charts
from erclab.experiments.simulation.common import data_method, search_method

_SHOWN, _LONGEST = 10, 240
LABELS = {
    "recovered": "True form recovered",
    "response_recovered": f"Response function within {RESPONSE_TOLERANCE:.0%}",
    "error": "Error at the sample's x",
    "new_error": "Error at new x",
    "parametric_error": "Error of least squares on the true form",
    "response_error": "Error of the response function",
    "spike": "Formula has a spike",
    "overfitting": "Overfitting: share of the noise followed",
    "size": "Size (nodes)",
    "parameters": "Parameters",
    "stuck": "Stuck: fits worse than the truth",
    "collapsed": "Trees collapsed",
    "false_convergence": "False convergence",
}
_FALSE_CONVERGENCE = {
    "fitted": "That counts as false convergence.",
    "evolved": "That counts as false convergence if its trees have also collapsed, which is "
    "Milev's warning sign: their mean size in the best run ends no larger than it began.",
}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join(_findings(result))


def render(result: StudyResult) -> Report:
    replications, measures = result.tables["replications"], result.tables["measures"]
    names = measures["measure"]
    measures = measures.assign(
        label=names.map(LABELS), median=names.map(replications[names].median())
    )
    first = replications.head(_SHOWN)
    tables = {
        "measures": Display(
            measures.dropna(subset="value"),
            {"label": "Measure", "value": "Mean", "se": "Standard error", "median": "Median"},
            f"The search in {counted(len(replications), 'simulated sample')}",
            "Errors are against the true curve, as a share of its standard deviation. A yes "
            "counts as 1 and a no as 0, so their mean is a share of the samples.",
            dict.fromkeys(["value", "se", "median"], short),
        ),
        "formulas": Display(
            first,
            {"replication": "Sample", "formula": "Formula", "recovered": "True form"}
            | {"size": "Size", "error": "Error"},
            "The first formulas",
            "Constants are rounded here. The file replications.csv has every formula in full.",
            {
                "formula": lambda text: shortened(rounded(text), _LONGEST),
                "error": short,
                "recovered": ("no", "yes").__getitem__,
            },
        ),
    }
    return Report(
        "simulation/report.html.jinja",
        tables,
        charts(result.tables),
        {},
        findings=_findings(result),
        cautions=_cautions(replications),
        methods=_methods(result),
    )


def _findings(result: StudyResult) -> list[str]:
    design, rows = result.results["design"], result.tables["replications"]
    noise = f"a signal-to-noise ratio of {design['snr']:g}" if design["noise"] else "no noise"
    findings = [
        f"The search recovered the form of {design['truth']} in {rows['recovered'].sum():,} of "
        f"{counted(len(rows), 'simulated sample')} of {design['rows']:,} rows with {noise}.",
        f"Its median error against the true curve is {_percent(rows['error'].median())} of the "
        f"curve's standard deviation, where least squares on the true form has "
        f"{_percent(rows['parametric_error'].median())}. Its median formula has "
        f"size {rows['size'].median():g}.",
    ]
    if rows["response_recovered"].count():
        findings.append(
            f"The slope is within {RESPONSE_TOLERANCE:.0%} of the true response function in "
            f"{rows['response_recovered'].sum():,.0f} of them."
        )
    if design["noise"]:
        findings.append(
            f"On average a formula follows {_percent(rows['overfitting'].mean())} of the noise."
        )
    if not (stuck := rows["stuck"].sum()):
        return [*findings, "No search was stuck at a worse fit than the truth's."]
    findings.append(f"In {stuck:,} the search was stuck at a worse fit than the truth's.")
    if rows["collapsed"].count():
        findings.append(f"Its trees had collapsed in {rows['false_convergence'].sum():,} of those.")
    return findings


def _cautions(replications: pd.DataFrame) -> list[str]:
    cautions = []
    if spikes := replications["spike"].sum():
        cautions.append(
            f"In {counted(spikes, 'sample')} the formula has a spike between the data points. "
            "Spikes can dominate the mean errors at new x, so read the medians too."
        )
    if len(replications) < 30:
        cautions.append(
            f"With {counted(len(replications), 'replication')}, a share is known only roughly, "
            "even where its standard error is 0. Raise simulation.replications to be surer."
        )
    return cautions


def _methods(result: StudyResult) -> list[str]:
    return [
        f"The design follows sections 7.1 and 7.2 of {cite('milev')}. "
        f"{data_method(result.results['design'])} {search_method(result.results['search'])}",
        "A formula has the true form if some values of its constants make it the true curve, and "
        "it has no other term than an intercept. Errors are root mean squares, at the sample's x "
        "or at 1,000 new points within its range. The response function is the exact slope, and "
        "its error is relative to the true slope's root mean square. A spike is an error larger "
        "than the whole range of the true curve.",
        "Overfitting is the slope of the formula's errors on the noise, which averages k/n for "
        "least squares with k parameters and n rows. A search is stuck if its best mean squared "
        f"residual is above the true curve's by {STUCK_BEYOND:.1%} of the curve's variance. "
        f"{_FALSE_CONVERGENCE[result.results['search']['constants']]}",
    ]


def _percent(share: float) -> str:
    return "0%" if abs(share) < 1e-10 else f"{short(100 * share)}%"
