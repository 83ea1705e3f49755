"""The report's sentences and tables on the ERC and the response curve."""

from typing import Any

import pandas as pd

from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import decimals, listed, p_equals, p_value, short
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import LEVEL, is_rank_unit


def format_range(limits: Any) -> str:
    return f"{short(float(limits[0]))} to {short(float(limits[1]))}"


def describe_erc(results: dict[str, Any]) -> str:
    """Return the headline: the ERC with its interval and its range."""
    if "erc" not in results:
        return "This study was saved without an ERC that assumes no form. Run it again for one."
    unit, fraction = results["sample"]["surprise_unit"], results["erc_sample"]["central_fraction"]
    value = f"a return of {short(results['erc'])} per {unit}" if is_rank_unit(unit) else None
    extent = {None: "", 1: ", which is all of them"}.get(fraction)
    return (
        f"The ERC is {value or short(results['erc'])} (95% interval "
        f"{format_range((results['erc_low'], results['erc_high']))}) over surprises from "
        f"{format_range(results['erc_range'])}"
        f"{f', the central {fraction:.0%}' if extent is None else extent}."
    )


def describe_other_ercs(result: StudyResult) -> list[str]:
    """Return a sentence on the narrowest and widest ranges, and one on good and bad news."""
    if (table := result.tables.get("erc_ranges")) is None:
        return []
    others = table.iloc[1:]
    central, by_news = others[others["news"] == "all"], others.set_index("news")["estimate"]
    sentences = []
    if len(central) > 1:
        ends = central.iloc[[0, -1]].itertuples()
        parts = (
            f"{short(end.estimate)} over the central {end.central_fraction:.0%}" for end in ends
        )
        sentences.append(f"It is {listed(parts)}.")
    if parts_by_news := [
        f"{short(by_news[n])} for {n} news" for n in ("good", "bad") if n in by_news
    ]:
        sentences.append(f"Within its range, the slope is {listed(parts_by_news)} alone.")
    return sentences


def describe_curve_shape(result: StudyResult) -> list[str]:
    """Return a sentence for each null on the curve's shape that is rejected."""
    if (table := result.tables.get("shape_tests")) is None:
        return []
    claims = {
        "monotonicity": "The response curve falls somewhere as the surprise rises",
        "symmetry": "The response to bad news does not mirror the response to good news",
        "jump": "The response curve jumps at zero",
    }
    rejected = table[table["pvalue"] <= LEVEL].itertuples()
    return [f"{claims[test.test]} ({p_equals(test.pvalue)})." for test in rejected]


def describe_formula_in_band(results: dict[str, Any]) -> list[str]:
    """Return a sentence on whether the formula lies inside the curve's uniform band."""
    if not (curve := results.get("response_curve")):
        return []
    if curve["merged_controls"]:
        return [
            f"The surprise determines {listed(curve['merged_controls'])}, so the response curve "
            "includes that effect. The formula holds it fixed, and is not compared with the curve."
        ]
    if curve["formula_inside_band"]:
        return ["The formula lies inside the response curve's 95% uniform band."]
    return [
        "The formula lies outside the response curve's 95% uniform band at "
        f"{curve['formula_outside_fraction']:.0%} of the surprises, so it only approximates it."
        + " It is also fitted to the clipped events, which can bend or tilt it."
        * bool(results["sample"]["clipped_rows"])
    ]


def build_response_displays(result: StudyResult) -> dict[str, Display]:
    """Return the tables of ERCs by range and of shape tests, if the study has them."""
    tables, displays = result.tables, {}
    if "erc_ranges" in tables:
        table, erc_sample = tables["erc_ranges"], result.results["erc_sample"]
        displays["erc_ranges"] = Display(
            table.assign(label=[_label_range(row) for row in table.itertuples()]),
            {"label": "Surprises", "range_low": "From", "range_high": "To", "row_count": "Events"}
            | {"estimate": "ERC", "std_error": "Std. error", "low": "95% from", "high": "to"},
            "The ERC, and how it changes with the range",
            "Least-squares slopes on all the events in each range, which assume no form. The first "
            "is the headline; set its range with returns.erc_range. Under an S-shape the slope "
            "falls as the range widens, so compare samples over one range. Good and bad news each "
            "have their own intercept and leave out zero. Standard errors of the headline: "
            f"{erc_sample['errors']}.",
            dict.fromkeys(
                ["range_low", "range_high", "estimate", "std_error", "low", "high"], short
            ),
        )
    if "shape_tests" in tables:
        displays["shape_tests"] = Display(
            tables["shape_tests"],
            {"null": "Null", "statistic": "z", "pvalue": "p"}
            | {"estimate": "Jump", "low": "95% from", "high": "to"},
            "Tests of the response curve's shape",
            "They assume no form. A jump cannot be told from a rise that is over before the "
            "smallest surprises. A row is empty if the surprises do not allow its test.",
            dict.fromkeys(["estimate", "low", "high"], short)
            | {"statistic": decimals(2), "pvalue": p_value},
        )
    return displays


def _label_range(row: Any) -> str:
    if row.news != "all":
        return f"{row.news.capitalize()} news"
    if pd.isna(row.central_fraction):
        return "As chosen"
    return "All" if row.central_fraction == 1 else f"Central {row.central_fraction:.0%}"
