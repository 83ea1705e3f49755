"""What a comparison found, and how sure that is, in sentences."""

from erclab.analysis.comparisons.responses import mask_undefined_ercs
from erclab.analysis.comparisons.settings import INDUSTRY
from erclab.experiments.compare.labels import named, rows_of, varied
from erclab.experiments.reporting.words import counted, listed, number, p_equals
from erclab.experiments.results import StudyResult

_LEVEL = 0.05
_FEW_ROWS = 200
_MANY_CLIPPED = 0.1


def findings(result: StudyResult) -> list[str]:
    found, models = result.results, result.tables["models"].set_index("model")
    r2 = models["r2"]
    return [
        _headline(result),
        f"On {rows_of(found, 'held_out')} that no model saw, R² is {r2['formula']:z.3f} for the "
        f"formula, {r2['forest']:z.3f} for the forest and {r2['line']:z.3f} for the line.",
        *_against(result, "kinked" if found["kind"] == "panel" else "arctan"),
        "Allowing for the number of models, "
        f"{_beats(result, 'line', 'Reality Check', 'reality_check_p')}, and "
        f"{_beats(result, 'formula', 'SPA test', 'formula_spa_p')}.",
        f"The {100 * (1 - found['settings']['alpha']):g}% model confidence set holds "
        f"{listed(map(named, found['confidence_set']))}.",
        *_describe_ercs(result),
    ]


def _describe_ercs(result: StudyResult) -> list[str]:
    found, sentences = result.results, []
    if erc := found.get("form_free_erc"):
        estimate, low, high, start, end = (
            number(value, 3) for value in (erc["estimate"], erc["low"], erc["high"], *erc["range"])
        )
        sentences.append(
            f"With no form assumed, the ERC of all the events is {estimate} (95% interval {low} to "
            f"{high}), for surprises from {start} to {end}."
        )
    slopes = mask_undefined_ercs(result.tables["models"]).set_index("model")["erc"]
    phrases = [
        f"{number(slope, 3)} by the {model}"
        for model, slope in slopes[["formula", "forest", "line"]].dropna().items()
    ]
    start, end = (number(value, 3) for value in found["erc_range"])
    if phrases:
        sentences.append(
            f"Taking each model's form as true, the slope for {varied(found)} from {start} to "
            f"{end} is {listed(phrases)}."
            + (f" The true mean slope is {found['true_erc']:.2f}." if "true_erc" in found else "")
            + " For the ERC with its interval, run study=levels." * (found["kind"] == "panel")
        )
    return sentences


def cautions(result: StudyResult) -> list[str]:
    found, sample = result.results, result.results["sample"]
    held_out, clipped = sample["held_out"]["rows"], result.tables["preparation"]
    clipped = clipped[
        clipped["clipped"] > found["rows"] * (2 * found["settings"]["winsorise"] + _MANY_CLIPPED)
    ]
    sentences = [
        f"The formula reads {INDUSTRY}, a table of industries that is learnt from the fitting "
        "rows and is not counted among its parameters. The forest has it too."
        * (INDUSTRY in found["limits"]),
        f"Only {counted(held_out, 'row')} are held out, so the tests have little power."
        * (held_out < _FEW_ROWS),
        "The events have no dates, so a random share is held out, and the tests take them to be "
        "independent across dates." * (not sample["held_out"]["span"]),
        f"Many held-out values of {listed(clipped['variable'])} lie beyond the fitting rows' "
        "limits, and were clipped. Check that their units do not change." * bool(len(clipped)),
    ]
    return list(filter(None, sentences))


def _headline(result: StudyResult) -> str:
    found = result.results
    if found["gain_kept"] is None:
        return (
            "The forest predicts no better than the line on held-out rows, so there is no gain for "
            "a formula to keep."
        )
    formula = f"formula of {counted(len(found['parameters']), 'parameter')}"
    if found["gain_kept_low"] is None:
        return (
            "The forest's held-out gain over the line is within chance, so the share that the "
            f"{formula} keeps, {found['gain_kept']:z.0%}, could be anything."
        )
    return (
        f"A {formula} keeps {found['gain_kept']:z.0%} of the forest's held-out gain over the line "
        f"(95% interval {found['gain_kept_low']:z.0%} to {found['gain_kept_high']:z.0%})."
    )


def _against(result: StudyResult, rival: str) -> list[str]:
    models = result.tables["models"].set_index("model")
    if rival not in models.index:
        return []
    lead, p = models.loc[rival, ["formula_lead", "formula_lead_p"]]
    if lead == 0:
        return [f"The formula is {named(rival)}."]
    return [
        f"The formula does {'better' if lead > 0 else 'worse'} than {named(rival)}"
        f"{', but within chance' * bool(p >= _LEVEL)} ({p_equals(p)})."
    ]


def _beats(result: StudyResult, model: str, test: str, key: str) -> str:
    p, draws = result.results[key], result.results["settings"]["resamples"]
    # Few draws cannot show a very small p-value.
    size = p_equals(p) if p or draws >= 1000 else f"p < {1 / draws:.2g}"
    return f"{'at least one' if p < _LEVEL else 'none clearly'} beats the {model} ({test}, {size})"
