"""The words and table of ``study=rerun``, drawn from a result alone."""

from typing import Any

from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, listed, number
from erclab.experiments.rerun.differences import ZERO
from erclab.experiments.results import StudyResult

_MOST_SHOWN, _MOST_NAMED = 60, 3
_MAX_LISTED = 6


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join([*_findings(result), *_cautions(result.results)])


def render(result: StudyResult) -> Report:
    table, found = result.tables["differences"], result.results
    unlike = table[table["status"] != "same"]
    unlike = unlike.sort_values("differing", key=lambda count: count == 0, kind="stable")
    parts = table[table["status"] != "new"].groupby("part", sort=False)
    tables = {
        "parts": Display(
            parts[["values", "differing"]].sum().reset_index(),
            {"part": "File", "values": "Values", "differing": "Differing"},
            "What was compared",
        )
    }
    if len(unlike):
        tables["differences"] = Display(
            unlike.head(_MOST_SHOWN).fillna({"saved": "", "rerun": ""}),
            {"part": "File", "item": "Item", "status": "Status", "largest_gap": "Largest gap"}
            | {"saved": "Saved", "rerun": "Rerun"},
            "Where the two are not identical",
            "Gaps are relative, and the values shown are those farthest apart. "
            "tables/differences.csv lists every item.",
            {"largest_gap": lambda gap: "" if gap == float("inf") else number(gap, 2)},
        )
    methods = (
        f"We ran study={found['rerun_of']} again with the settings and the seed ({found['seed']}) "
        "of its manifest, reusing none of its work, and compared every value in results.json, in "
        "its CSV tables and in any saved formula. Counts must be equal. Other numbers agree if "
        "they differ by no more than "
        f"{found['tolerance']:g} of the larger, or if both are smaller than {ZERO:g}. "
        "Figures are drawn from those values, and were not compared."
    )
    words = _findings(result), _cautions(found), [methods]
    return Report("rerun/report.html.jinja", tables, {}, {}, *words)


def _findings(result: StudyResult) -> list[str]:
    found, table = result.results, result.tables["differences"]
    values = f"{found['values']:,} values of the saved study={found['rerun_of']}"
    if found["identical"]:
        sentences = [f"The numbers agree: all {values} came out exactly the same."]
    elif found["agree"]:
        sentences = [
            f"The numbers agree: all {values} came out the same or nearly so; the largest gap is "
            f"{found['largest_gap']:.1g}."
        ]
    else:
        sentences = [f"The numbers do not agree: {found['differing']:,} of the {values} differ."]
        sentences += [
            f"In {row.part}, {row.item} "
            + (
                "is gone."
                if row.status == "missing"
                else f"was {row.saved} and is now {row.rerun}."
            )
            for row in table[table["differing"] > 0].head(_MOST_NAMED).itertuples()
        ]
    if new := table.loc[table["status"] == "new", "item"].tolist():
        sentences.append(
            f"The rerun also has {counted(len(new), 'item')} that the saved study lacks: "
            f"{_format_names(new)}."
        )
    return sentences


def _cautions(found: dict[str, Any]) -> list[str]:
    """What has changed since. The software matters only if the numbers are not identical."""
    cautions = [
        *(f"The input data.{n} is not as it was when saved." for n in found["changed_inputs"]),
        *(f"The option {name} no longer exists." for name in found["lost_options"]),
    ]
    if found["identical"]:
        return cautions
    if found["changed_code"]:
        cautions.append(
            "The code of erclab, of its libraries or of your operators has changed since the study "
            "was saved."
        )
    if changes := found["changed_versions"]:
        versions = (f"{name} {then} to {now}" for name, (then, now) in changes.items())
        cautions.append(f"Versions have changed: {listed(versions)}.")
    if found["agree"]:
        return cautions
    if new_options := found.get("new_options"):
        cautions.append(
            "These options are newer than the saved study, and took their defaults: "
            f"{_format_names(new_options)}."
        )
    if found["changed_code"]:
        cautions.append(
            "erclab's changelog lists the changes that affect results. To reproduce the saved "
            "numbers, run the rerun with the erclab that saved them."
        )
    return cautions


def _format_names(names: list[str]) -> str:
    hidden_count = len(names) - _MAX_LISTED
    return listed([*names[:_MAX_LISTED], *[f"{hidden_count:,} more"] * (hidden_count > 0)])
