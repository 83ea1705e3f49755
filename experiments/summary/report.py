"""The words, tables and charts of ``study=summary``, drawn from a result alone."""

import re
from collections import Counter

import pandas as pd

from erclab.experiments.reporting.figures import Chart
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, listed, number
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.report import LABELS
from erclab.experiments.summary.charts import curves, heatmap
from erclab.experiments.summary.comparison import label
from erclab.experiments.summary.intervals import has_confidence_interval, select_estimates

_MOST_ROWS, _MOST_SENTENCES = 200, 3
# So many differences of one sign have a two-sided p-value below 0.05.
_SIGN_TEST_DRAWS = 6
_STATES = {"waiting": "not started", "started": "running or stopped", "failed": "failed"}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join([*_findings(result), *_cautions(result)])


def render(result: StudyResult) -> Report:
    found, tables = result.results, {"cells": _cells(result)}
    if len(effects := _shown_effects(result)):
        tables["effects"] = _effects(effects)
    if found["unfinished"]:
        rows = result.tables["unfinished"]
        tables["unfinished"] = Display(
            rows.assign(state=rows["state"].map(_STATES)).head(_MOST_ROWS),
            {"cell": "Cell", "state": "State", "reason": "Reason"},
            "Cells that have not finished",
            _cut(len(rows), "unfinished"),
        )
    charts: dict[str, Chart] = {}
    figures: dict[str, list[Chart]] = {}
    for measure in found["shown"] if found["options"] else ():
        rows = select_estimates(result, measure)
        drawn = {
            "heatmap": heatmap(rows, found["options"], measure),
            "curves": curves(rows, found["options"], found["x"], measure),
        }
        stem = re.sub(r"\W", "_", measure)
        charts |= {f"{stem}_{kind}": figure for kind, figure in drawn.items() if figure}
        figures[measure] = [figure for figure in drawn.values() if figure]
    values = {
        "figures": figures,
        "labels": LABELS,
        "others": [m for m in found["measures"] if m not in found["shown"]],
    }
    return Report(
        "summary/report.html.jinja",
        tables,
        charts,
        values,
        _findings(result),
        _cautions(result),
        _methods(result),
    )


def _findings(result: StudyResult) -> list[str]:
    found = result.results
    swept = found["options"] + ["seed"] * (found["seeds"] > 1)
    sentences = [
        f"{counted(len(found['cells']), 'finished cell')} of study={','.join(found['studies'])}"
        + (f", which differ in {listed(swept)}." if swept else ".")
    ]
    for measure in found["shown"][: 1 if found["options"] else None]:
        rows = select_estimates(result, measure).dropna(subset="value")
        rows = rows.astype(dict.fromkeys(found["options"], object)).sort_values("value")
        if rows["value"].nunique() > 1:
            low, high = (_setting(rows.iloc[at], found["options"]) for at in (0, -1))
            sentences.append(f"The measure {measure} runs from {low} to {high}.")
        elif len(rows) > 1:
            value = _short(rows["value"].iloc[0])
            sentences.append(f"The measure {measure} is {value} in every setting.")
        elif len(rows):
            sentences.append(
                f"The measure {measure} is {_setting(rows.iloc[0], found['options'])}."
            )
    effects = _shown_effects(result).dropna(subset="se")
    is_constant = effects["low"].isna() & (effects["pairs"] >= _SIGN_TEST_DRAWS)
    is_clear = (effects["low"] > 0) | (effects["high"] < 0) | is_constant
    clear = effects[is_clear & (effects["difference"] != 0)]
    if len(effects):
        sentences.append(
            f"Of {counted(len(effects), 'average paired difference')}, {len(clear) or 'none'} "
            f"{'are' if len(clear) > 1 else 'is'} significant at the 5% level. One in twenty would "
            "be by chance."
        )
    surest = (clear["se"] / clear["difference"].abs()).sort_values(kind="stable").index
    return sentences + [_change(row) for _, row in clear.loc[surest[:_MOST_SENTENCES]].iterrows()]


def _change(row: pd.Series) -> str:
    spread = "the same in every draw" if pd.isna(row["low"]) else _interval(row)
    return (
        f"Going from {row['option']}={row['from']} to {row['to']} changes {row['measure']} by "
        f"{_short(row['difference'])} ({spread})."
    )


def _interval(row: pd.Series) -> str:
    return f"{row.get('interval', '95% interval')} {_short(row['low'])} to {_short(row['high'])}"


def _cautions(result: StudyResult) -> list[str]:
    found, cautions = result.results, []
    if states := Counter(_STATES[cell["state"]] for cell in found["unfinished"]):
        cautions.append(
            f"The sweep is unfinished. Still to do: {counted(states.total(), 'cell')} "
            f"({listed(f'{count} {state}' for state, count in states.items())})."
        )
    if found["code_versions"] > 1:
        cautions.append(
            f"The cells come from {found['code_versions']} versions of erclab, its libraries or "
            "your operators, which may account for some of their differences."
        )
    if idle := found.get("idle"):
        cautions.append(f"In some cells {listed(idle)} had no effect. Their reports say why.")
    if not found["measures"]:
        cautions.append("These cells' results hold no single numbers to compare.")
    elif result.tables["estimates"]["se"].isna().all():
        cautions.append("No measure has a Monte Carlo error. Sweep over seed too, to get one.")
    return cautions


def _methods(result: StudyResult) -> list[str]:
    seeds = result.results["seeds"]
    return [
        "A setting is one combination of the swept options. "
        + f"Its cells under {seeds} seeds are pooled. " * (seeds > 1)
        + "A draw is one replication under one seed, or, for a measure that is no mean of "
        "replications, one seed. A Monte Carlo standard error says how much an estimate would vary "
        "with new random numbers. It is no sampling error of real data.",
        "Cells give a draw the same random numbers, so differences are taken draw by draw, against "
        "the setting with the option's first value and all else equal. A draw in which either "
        "value is undefined is left out. Average differences weight each setting of the other "
        "options equally, and their errors allow for the draws that those settings share. "
        "Intervals use Student's t, and are not adjusted for their number. A share has the exact "
        "binomial interval. That of a difference in shares counts one more draw in each direction, "
        "since few draws would make it too narrow. Any other difference that is the same in every "
        "draw has no interval, and is significant by the sign test if there are six draws or more.",
        *[
            "The ERC is shown with its cell's own confidence interval, or over several seeds with "
            "the mean of those bounds. Whether two cells' ERCs differ is not tested."
        ]
        * has_confidence_interval(result, "erc"),
    ]


def _cells(result: StudyResult) -> Display:
    found, cells = result.results, result.tables["cells"]
    options = found["options"] + ["seed"] * (found["seeds"] > 1)
    headings = {option: option.replace(".", ". ") for option in options} or {"cell": "Cell"}
    numbers: dict[str, str] = {}
    for measure in found["shown"]:
        numbers |= {measure: measure} | (
            {"erc_low": "95% from", "erc_high": "to"}
            if has_confidence_interval(result, measure)
            else {f"{measure}_se": "s.e."}
        )
    numbers = {name: heading for name, heading in numbers.items() if name in cells}
    texts = {"erc_range": "ERC's range of surprises", "formula": "Formula"}
    return Display(
        cells.head(_MOST_ROWS),
        headings | numbers | {name: heading for name, heading in texts.items() if name in cells},
        "The finished cells",
        _cut(len(cells), "cells"),
        dict.fromkeys(options, label) | dict.fromkeys(numbers, _short),
    )


def _effects(effects: pd.DataFrame) -> Display:
    numbers = {"difference": "Difference", "se": "s.e.", "low": "95% from", "high": "to"}
    change = effects["option"] + ": " + effects["from"] + " to " + effects["to"]
    return Display(
        effects.assign(change=change).head(_MOST_ROWS),
        {"measure": "Measure", "change": "Change", **numbers, "pairs": "Draws"}
        | {"settings": "Settings"},
        "Paired differences, averaged over the settings of the other options",
        f"tables/differences.csv has each setting's own. {_cut(len(effects), 'effects')}".strip(),
        dict.fromkeys(numbers, _short),
    )


def _shown_effects(result: StudyResult) -> pd.DataFrame:
    effects = result.tables["effects"]
    # A difference beyond Monte Carlo error would be misread as a test that two ERCs differ.
    measures = [m for m in result.results["shown"] if not has_confidence_interval(result, m)]
    return effects[effects["measure"].isin(measures)]


def _setting(row: pd.Series, options: list[str]) -> str:
    details = [] if pd.isna(row.get("low")) else [_interval(row)]
    details += [" ".join(f"{option}={label(row[option])}" for option in options)] * bool(options)
    return _short(row["value"]) + f" ({'; '.join(details)})" * bool(details)


def _cut(rows: int, name: str) -> str:
    return f"The first {_MOST_ROWS} of tables/{name}.csv." * (rows > _MOST_ROWS)


def _short(value: float) -> str:
    return number(int(value) if abs(value) < 1e9 and value == int(value) else float(value), 3)
