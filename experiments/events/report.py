"""The words, tables and figure of ``study=events``, drawn from a result alone."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from erclab.analysis.formulas.panel import MIN_CLUSTERS
from erclab.analysis.samples.news import MIN_EVENTS
from erclab.experiments.events.audit_report import audit_displays, left_out
from erclab.experiments.events.methods import definitions, event_methods
from erclab.experiments.reporting.figures import MARKED, WIDTH, Chart
from erclab.experiments.reporting.journal import Estimates, journal_table
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import covariance_sources, see
from erclab.experiments.reporting.tables import Display, Table
from erclab.experiments.reporting.words import counted, decimals, p_equals, p_value
from erclab.experiments.results import StudyResult

_MOST_GROUPS = 20
_NEWS = {"bad": "Bad news", "none": "No surprise", "good": "Good news", "gap": "Good less bad"}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    found = result.results
    return "\n".join([headline(found), *definitions(found), *found["warnings"]])


def render(result: StudyResult) -> Report:
    return sample_report(result.results, result.tables)


def headline(found: Mapping[str, Any]) -> str:
    return (
        f"events.csv has {counted(found['rows'], 'event')} of {counted(found['firms'], 'firm')}, "
        f"from {found['first_date']} to {found['last_date']}. {left_out(found['dropped'])}"
    )


def sample_report(found: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Report:
    """The report, whose parts another study may merge into its own."""
    news, timing = tables.get("news", pd.DataFrame()), tables["timing"]
    displays = {"news": _news_table(found, news)} if len(news) else {}
    displays |= audit_displays(tables)
    if len(timing):
        displays["timing"] = Display(
            timing.head(_MOST_GROUPS).fillna({"firm": "(all)"}),
            {"firm": "Firm", "timing": "Label", "first": "From", "last": "To"}
            | {"events": "Events", "contradicted": "Contradicted", "p": "p"}
            | ({"corrected": "Corrected"} if "corrected" in timing else {}),
            "Timing labels that the returns contradict",
            "An event contradicts its label if the larger market-adjusted move, of its day and "
            "the next, is not on day 0. p is that of a sign test. tables/timing.csv has them all.",
            {"p": p_value},
        )
    reaction = Chart(
        partial(_reaction, tables["reaction"]),
        "The mean absolute market-adjusted return around day 0, by the announcement's timing. "
        "With the right dates and labels, each line peaks at day 0.",
        (WIDTH, 2.9),
    )
    values = {"built": {**found, "definitions": definitions(found)}}
    methods = event_methods(found, tables["readings"])
    if len(news):
        methods.append(
            "Standard errors of mean returns are clustered by firm and by period where there are "
            f"{MIN_CLUSTERS} or more, and otherwise HC3 {see(*covariance_sources(news['errors']))}."
        )
    words = _findings(found, tables), found["warnings"], methods
    return Report("events/report.html.jinja", displays, {"reaction": reaction}, values, *words)


def _news_table(found: Mapping[str, Any], news: pd.DataFrame) -> Table:
    percent = news.assign(estimate=100 * news["estimate"], std_error=100 * news["std_error"])
    columns = {
        _NEWS[name]: Estimates(
            row.set_axis(["Mean abnormal return (%)"]),
            row["errors"].item(),
            {"Observations": row["rows"].item()},
        )
        for name, row in percent.groupby("news", sort=False)
    }
    return journal_table(
        columns,
        "Abnormal returns by the sign of the surprise",
        f"{counted(found['rows'], 'announcement')} of {counted(found['firms'], 'firm')}, "
        f"{found['first_date']} to {found['last_date']}; nothing is winsorised. "
        + " ".join(definitions(found)),
        f"A sign with under {MIN_EVENTS} events has no column."
        * int(news["rows"][news["news"] != "gap"].sum() < found["rows"]),
        coefficient=decimals(2),
    )


def _findings(found: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[str]:
    sentences = [headline(found)]
    if "news" in tables:
        gap = tables["news"].query("news == 'gap' and p >= 0")
        sentences += [
            f"Returns are {abs(100 * row.estimate):.2f} percentage points "
            f"{'higher' if row.estimate > 0 else 'lower'} after good news than after bad, which "
            f"{'is more than chance' if row.p <= 0.05 else 'chance could explain'} "
            f"(standard error {100 * row.std_error:.2f}, {p_equals(row.p)})."
            for row in gap.itertuples()
        ] or ["There are too few events to compare returns after good and after bad news."]
    sentences.append(
        "The returns contradict some timing labels: see below."
        if len(tables["timing"])
        else "The returns do not contradict the announcements' timing."
    )
    return sentences


def _reaction(profile: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    for (timing, rows), style in zip(profile.groupby("timing"), MARKED, strict=False):
        axes.plot(rows["day"], 100 * rows["move"], label=timing, **style)
    axes.set(xlabel="Time from day 0 (trading days)", ylabel="Mean absolute return (%)")
    axes.set(xticks=profile["day"].unique(), ylim=(0, None))
    axes.legend()
