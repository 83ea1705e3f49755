"""What ``study=returns`` found, and how sure that is, in plain sentences."""

from typing import Any

import pandas as pd

from erclab.experiments.events.report import headline
from erclab.experiments.reporting.words import counted, number, p_equals
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import CONSTANT_FORM, LEVEL, LINE_FORM, MODEL_LABELS
from erclab.experiments.returns.response_report import (
    describe_curve_shape,
    describe_erc,
    describe_formula_in_band,
    describe_other_ercs,
)
from erclab.experiments.returns.testing_report import testing_cautions, verdicts

PERIOD_MEANS = (
    "Coefficients are means of each period's estimates, except in forms that are nonlinear in "
    "their parameters, which keep their pooled ones."
)


def findings(result: StudyResult) -> list[str]:
    """The sentences that open the report."""
    return [
        describe_erc(result.results),
        *describe_other_ercs(result),
        *shape_sentences(result),
        *verdicts(result)[1:],
        *describe_curve_shape(result),
        *_fit(result),
        *formula_sentences(result),
    ]


def sample_sentences(found: dict[str, Any]) -> list[str]:
    sample, (low, high) = found["sample"], found["surprise_range"]
    dropped = sum(sample["dropped"].values())
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in sample["dropped"].items())
    held_out = {
        "date": f"the last {sample['held_out_rows']:,} by date are held out",
        "random": f"a random {sample['held_out_rows']:,} are held out, for want of enough dates",
        "none": "none are held out",
    }[sample["split"]]
    listing = "dropped_events.csv" if "events" in found else "dropped.csv"
    return [
        *([headline(found["events"])] if "events" in found else []),
        *sample["notes"],
        *[f"Every model also has {', '.join(allowed_for(sample))}; curves are at their means."]
        * bool(allowed_for(sample)),
        f"{found['rows']:,} {'simulated ' * found['simulated']}events; {held_out}."
        + f" {dropped:,} more row(s) were dropped ({reasons}), and are listed in {listing}."
        * (dropped > 0),
        f"The surprise is {winsorised(sample)}: the formula clips it to [{number(low)}, "
        f"{number(high)}], which changes {counted(sample['clipped_rows'], 'row')}.",
    ]


def formula_sentences(result: StudyResult) -> list[str]:
    """Return sentences on how the formula stands to the tests and to the response curve."""
    found, sentences = result.results, []
    is_rejected = found["nonlinearity_p"] <= LEVEL
    kind = {CONSTANT_FORM: "constant", LINE_FORM: "line"}.get(
        found["form"].replace("surprise", "x")
    )
    has_slope = "erc" in found and not found["erc_low"] <= 0 <= found["erc_high"]
    if found["search"].get("choice") == "not_rejected":
        sentences.append(
            "The search alone would return a simpler formula, which the tests reject; this is the "
            "best one that they do not. Other forms fit about as well."
        )
    elif kind and (is_rejected or (kind == "constant" and has_slope)):
        sentences.append(
            f"The formula is a {kind}, although the tests reject that: they pool the evidence of "
            "every event, while no one other formula overcomes its complexity penalty on the "
            "fitting events."
        )
    elif not kind and not is_rejected and not _has_other_evidence(found):
        sentences.append("The line is not rejected, so the formula's curve may be chance.")
    if jump := found["jump_at_zero"]:
        pvalue = (found.get("response_curve") or {}).get("jump_p")
        sentences.append(
            f"The formula jumps at zero, from {number(jump['below'], 3)} to "
            f"{number(jump['above'], 3)}"
            + (
                "."
                if pvalue is None or pvalue <= LEVEL
                else f", but the data cannot tell a jump from a steep rise ({p_equals(pvalue)})."
            )
        )
    return sentences + describe_formula_in_band(found)


def cautions(result: StudyResult) -> list[str]:
    found = result.results
    own = []
    if found["has_pole"]:
        own.append("The formula may have a pole within the range of the surprise.")
    return own + testing_cautions(result) + found.get("events", {}).get("warnings", [])


def winsorised(sample: dict[str, Any]) -> str:
    level = sample["winsorise"]
    return f"winsorised at {100 * level:g}%" if level else "not winsorised"


def dates_of(sample: dict[str, Any], rows: str) -> str:
    """The dates of the "fitting" or the "held_out" rows. Windows' ends part them, where known."""
    end, first = sample.get("first_held_out_end"), sample["first_held_out"]
    if end:
        return f"whose windows end {'on or after' if rows == 'held_out' else 'before'} {end}"
    return f"{'from' if rows == 'held_out' else 'before'} {first}" if first else ""


def allowed_for(sample: dict[str, Any]) -> list[str]:
    return [*sample["controls"], *(f"{role} effects" for role in sample["absorb"])]


def shape_sentences(result: StudyResult) -> list[str]:
    """Return sentences on whether the relation is a straight line, pooled and within firms."""
    test, within = result.tables["valid_tests"].iloc[0], result.results.get("within_firm_p")
    is_least = test["draws"] > 0 and test["pvalue"] <= 1 / (test["draws"] + 1) + 1e-12
    evidence = f"{p_equals(test['pvalue'])}, by a test that allows for the search" + (
        f"; its {test['draws']:,} draws can give no less" * int(is_least)
    )
    is_within = within is not None and within <= LEVEL
    if test["pvalue"] > LEVEL and _has_other_evidence(result.results):
        return [
            f"The general test does not reject a straight line ({evidence}), but a more specific "
            "one does, so the evidence is mixed.",
            *[f"The response bends within firms ({p_equals(within or 0.0)})."] * is_within,
        ]
    if test["pvalue"] > LEVEL:
        return [
            f"These events show no departure from a straight line ({evidence}).",
            f"That does not prove the line right: a curve can go unseen in {test['rows']:,} "
            "events.",
        ]
    rejection = f"Returns do not follow a straight line in the earnings surprise ({evidence})."
    if within is None:
        return [rejection]
    if is_within:
        return [rejection, f"The response bends within firms too ({p_equals(within)})."]
    return [
        f"Pooled over firms, the relation bends ({evidence}), but these events show no bend within "
        f"firms ({p_equals(within)}).",
        "Firms that are each linear, with different slopes, give that pattern; so do too few "
        "events a firm.",
    ]


def _has_other_evidence(found: dict[str, Any]) -> bool:
    """Return whether the test within firms, of symmetry or of a jump rejects a straight line."""
    curve = found.get("response_curve") or {}
    pvalues = found.get("within_firm_p"), curve.get("symmetry_p"), curve.get("jump_p")
    return any(pvalue is not None and pvalue <= LEVEL for pvalue in pvalues)


def _fit(result: StudyResult) -> list[str]:
    found, models = result.results, result.tables["models"].set_index("model")
    if "surprise" not in found["form"]:
        return ["No formula in the surprise overcomes its complexity penalty."]
    if not (rows := found["sample"]["held_out_rows"]):
        return [
            f"The formula below has an R² of {models['r2']['formula']:z.4f}, against "
            f"{models['r2']['line']:z.4f} for the line; no events were held out to check it on."
        ]
    scores = models["held_out_r2"]
    if pd.isna(scores["formula"]):
        return ["The formula below is undefined for some held-out events, so it has no score."]
    others = [f"{scores[n]:z.4f} for the {n}" for n in ("line", "arctan") if n in scores]
    sentences = [
        f"On {rows:,} events that the search never saw, the formula below has an R² of "
        f"{scores['formula']:z.4f} (standard error {models['held_out_error']['formula']:.4f}), "
        f"against {' and '.join(others)}."
    ]
    if (pairs := result.tables.get("diebold_mariano")) is not None:
        for test in (
            pairs[pairs["null"] == MODEL_LABELS["line"]].dropna(subset="pvalue").itertuples()
        ):
            better = "better" if scores["formula"] > scores["line"] else "worse"
            verdict = better if test.pvalue <= LEVEL else "neither clearly better nor worse"
            sentences.append(f"It predicts them {verdict} than the line ({p_equals(test.pvalue)}).")
    return sentences
