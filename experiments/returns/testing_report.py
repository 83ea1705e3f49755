"""The words and tables of the report's tests."""

from typing import Any

import pandas as pd

from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import decimals, p_equals, p_value, percent
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import LEVEL, MODEL_LABELS

_MAX_LISTED_GROUPS = 30
_FEW_ROWS = 3
_METHODS = {"bootstrap": "search-adjusted bootstrap", "split": "split-sample test"}
_FORMATS = {
    **dict.fromkeys(["pvalue", "p", "set_pvalue", "form_pvalue", "within_firm_pvalue"], p_value),
    **dict.fromkeys(["statistic", "score", "t"], decimals(2)),
    **dict.fromkeys(["formula", "line", "arctan"], decimals(4)),
    **dict.fromkeys(["same_shape", "same_form"], percent(0)),
    **dict.fromkeys(["effective_rows", "block"], decimals(1)),
    "model": MODEL_LABELS.__getitem__,
    "method": _METHODS.__getitem__,
}


def verdicts(result: StudyResult) -> list[str]:
    """A sentence for each valid test."""
    sentences = []
    for test in result.tables["valid_tests"].itertuples():
        name = f"The {MODEL_LABELS[test.null].lower()}" if test.null != "milev" else "Milev's form"
        sentences.append(
            f"{name} is {'' if test.pvalue <= LEVEL else 'not '}rejected at the 5% level "
            f"({p_equals(test.pvalue)}, {_METHODS[test.method]})."
        )
    return sentences


def testing_cautions(result: StudyResult) -> list[str]:
    line, cautions = result.tables["valid_tests"].iloc[0], []
    if line["pvalue"] <= LEVEL and line["effective_rows"] < _FEW_ROWS:
        cautions.append("A few rows carry the evidence against the line. Check them for errors.")
    return cautions


def testing_displays(result: StudyResult) -> dict[str, Display]:
    """One for each table of tests that the study has."""
    is_split, options = result.results["sample"]["held_out_rows"] > 0, result.results["tests"]
    where = (
        "Every form is estimated on the held-out rows, which played no part in the search."
        if is_split
        else "IGNORES THE SEARCH: these rows chose the formula, so its p-values are far too small."
    )
    scored_on = "the held-out rows" if is_split else "the windows' forecasts"
    has_within_test = result.results.get("within_firm_p") is not None
    pairs = {"null": "Benchmark", "statistic": "Statistic", "pvalue": "p", "winner": "Lower loss"}
    beats = {f"beats_{name}": f"Beats {label.lower()}" for name, label in MODEL_LABELS.items()}
    layouts: dict[str, tuple[dict[str, str], str, str]] = {
        "valid_tests": (
            {
                "null": "Null",
                "method": "Test",
                "pvalue": "p",
                "within_firm_pvalue": "p within firms",
                "term": "Best added term",
                "score": "Its z",
            }
            | {"rows": "Rows", "left_out": "Clipped", "dependence": "Dependence"},
            "Tests that allow for the search",
            "Each takes the term that best improves the null: a fixed S, a fixed V, or a searched "
            "one. The null concerns the rows within the winsorising limits; clipped rows are left "
            "out, since winsorising bends a straight line."
            + " Within firms, the null gives each firm its own line." * has_within_test
            + f" The bootstrap has {options['draws']:,} draws, which sets its smallest p-value."
            * ("bootstrap" in set(result.tables["valid_tests"]["method"])),
        ),
        "snooping": (
            {
                "benchmark": "Benchmark",
                "test": "Test",
                "pvalue": "p",
                "winner": "Lowest loss",
                "block": "Block",
            },
            f"Does any candidate beat the benchmark on {scored_on}?",
            f"Stationary bootstrap with {options['resamples']:,} draws, over every candidate that "
            "was scored there. Events that share a date are resampled together.",
        ),
        "candidates": (
            {"candidate": "Candidate", "mean_loss": "Mean loss", "set_pvalue": "Confidence set p"}
            | beats,
            f"Every candidate that was scored on {scored_on}",
            "Those with p above 0.10 form the 90% model confidence set. The last columns are "
            "Romano and Wolf's StepM at 5%.",
        ),
        "diebold_mariano": (
            pairs,
            "The found formula against each benchmark",
            "Diebold-Mariano tests of equal loss, two-sided. An empty row is the same curve.",
        ),
        "windows": (
            {
                "first": "From",
                "last": "To",
                "fitting_rows": "Fitted on",
                "rows": "Rows",
                "found": "Form",
            }
            | {name: f"R², {name}" for name in ("formula", "line", "arctan")},
            f"Searching again in {options['window_scheme']} windows",
            "Each window's limits, formula and parameters come from earlier rows alone, by one "
            "run of the search, without controls or effects.",
        ),
        "window_tests": (
            pairs,
            "The windows' formulas against each benchmark",
            "Diebold-Mariano tests over all windows, two-sided.",
        ),
        "classical_tests": (
            {
                "test": "Test",
                "null": "Null, or first",
                "alternative": "Against",
                "statistic": "Statistic",
            }
            | {"df": "df", "pvalue": "p", "winner": "Better"},
            "Nonnested and specification tests",
            f"{where} Nested pairs get F tests. Cox, Cleveland-Devlin, Clarke and Vuong's variance "
            "test assume independent rows; the others use the models' standard errors. Undefined "
            "tests are not shown.",
        ),
        "j_regressions": (
            {
                "null": "Null",
                "parameter": "Parameter",
                "estimate": "Estimate",
                "std_error": "Std. error",
                "t": "t",
            },
            "The J regressions of the line and the formula",
            f"b_fitted multiplies the other model's fitted values. {where}",
        ),
        "groups": (
            {
                "model": "Model",
                "groups": "Groups",
                "left_out": "Rows left out",
                "pooled": "Pooled ERC",
            }
            | {"mean": "Mean ERC", "std_error": "Std. error", "median": "Median ERC"}
            | {"pvalue": "p, one ERC", "form_pvalue": "p, one curve"},
            "ERCs by firm or group",
            "Each group with 10 events or more in the headline's range has its own slope there, "
            "beside the shared controls and effects. Under an S-shape, a group with smaller "
            "surprises has the higher ERC even on the same curve. The second test allows for that, "
            "but takes the found form as true. Both draw signs by firm and by period."
            if "erc" in result.results
            else "Slopes at a typical surprise, without controls or effects. They take each form "
            "as true, and the test and the standard error take rows as independent.",
        ),
        "group_ercs": (
            {"group": "Group", "rows": "Events", "erc": "ERC", "erc_std_error": "Std. error"}
            | {"erc_low": "95% from", "erc_high": "to"},
            "Each group's ERC",
            "Over the headline's range of surprises.",
        ),
        "stability": (
            {
                "kind": "Searches of",
                "searches": "Count",
                "shape": "Found shape",
                "same_shape": "Same shape",
            }
            | {"same_form": "Same form", "distance": "Distance"},
            "How often other searches agree",
            "Single runs with new seeds, on the same rows and on resamples. Distance is "
            "the median gap between the two curves, in standard deviations of the return.",
        ),
    }
    return {
        name: _display(name, result.tables[name], *layout)
        for name, layout in layouts.items()
        if name in result.tables and (name != "group_ercs" or _is_listed(result.tables[name]))
    }


def _is_listed(group_ercs: pd.DataFrame) -> bool:
    return "erc" in group_ercs and len(group_ercs) <= _MAX_LISTED_GROUPS


def _display(name: str, table: pd.DataFrame, headings: dict[str, str], *words: str) -> Display:
    formats: dict[str, Any] = dict(_FORMATS)
    if name == "valid_tests":
        formats["null"] = formats["model"]
        table = table.loc[:, (table.columns != "within_firm_pvalue") | table.notna().any()]
    if name == "classical_tests":
        table = table.dropna(subset="pvalue")
    if name == "stability":
        formats |= {"kind": {"rerun": "The same rows", "resample": "Resamples"}.get}
        formats |= {"distance": decimals(3)}
    caption, note = words
    return Display(table, {k: v for k, v in headings.items() if k in table}, caption, note, formats)
