"""The methods of ``study=compare``, as they were set and as far as they ran."""

from typing import Any

from erclab.analysis.comparisons.forest import FOLDS
from erclab.analysis.comparisons.industries import PRIOR_FIRMS
from erclab.analysis.comparisons.settings import INDUSTRY
from erclab.analysis.samples.firm_years_rules import OPTIONAL_VARIABLES, USUAL_VARIABLES
from erclab.experiments.compare.labels import rows_of, varied
from erclab.experiments.levels.labels import label
from erclab.experiments.reporting.references import as_in, cite, covariance_sources, see
from erclab.experiments.reporting.words import counted, listed, number, paragraph
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import benchmark_phrases


def methods(result: StudyResult) -> list[str]:
    """Paragraphs for a manuscript."""
    parts = (_sample(result), _rivals(result) + _search(result.results), _judging(result))
    return [paragraph(sentences) for sentences in parts]


def _sample(result: StudyResult) -> list[str]:
    found = result.results
    settings, sample, is_panel = found["settings"], found["sample"], found["kind"] == "panel"
    proxies = [label(name, True) for name in sample["inputs"] if name != INDUSTRY]
    # We cannot tell what a column of the user's own is made from.
    are_ours = set(sample["inputs"]) <= {*USUAL_VARIABLES, *OPTIONAL_VARIABLES, INDUSTRY}
    earnings = "earnings per share" if settings["earnings"] == "current" else "forecast earnings"
    how = "No firm and no year is in both" if is_panel else "The held-out events are the later ones"
    if not is_panel and not sample["held_out"]["span"]:
        how = "They are split at random"
    return [
        f"We fit every model to {rows_of(found, 'fitting')}, and judge it on "
        f"{rows_of(found, 'held_out')}. {how}"
        + ", and they share no firm" * bool(settings["firm_holdout"] and not is_panel)
        + f", which leaves {counted(sample['unused'], 'row')} unused" * bool(sample["unused"])
        + ".",
        f"The price is explained by {listed([earnings, *proxies])}"
        f"{', none made from the price' * are_ours}." * is_panel,
        "Firm-years without past growth are left out."
        * (is_panel and settings["drop_short_histories"]),
        "Firm-years without a positive book value are left out."
        * (is_panel and settings["drop_negative_book"]),
        "Firm-years without an industry code are left out."
        * (is_panel and settings.get("drop_missing_industry", False)),
        f"{'All variables are' if is_panel else 'The surprise is'} "
        + (
            f"winsorised at the {100 * settings['winsorise']:g}% tails"
            if settings["winsorise"]
            else "clipped to the range"
        )
        + " of the fitting rows.",
        "A missing input takes the fitting rows' median, except in the forest, which learns where "
        "to send it." * bool(result.tables["preparation"]["missing"].any()),
        "An industry's score is its fitting firms' mean price over that of a kinked line, "
        f"shrunk towards the broader industry's with the weight of {PRIOR_FIRMS} firms. A fitting "
        "row's score comes from other firms." * (INDUSTRY in sample["inputs"]),
    ]


def _rivals(result: StudyResult) -> list[str]:
    found, tuning = result.results, result.tables["tuning"]
    is_panel, chosen = found["kind"] == "panel", tuning[tuning["chosen"]].iloc[0]
    forms = benchmark_phrases() | {
        "line": "a line" + " in earnings and book value" * is_panel,
        "kinked": f"a line with a kink at zero earnings {see('hayn1995')}",
        "kinked_proxies": "the same with every proxy",
        "three_pieces": f"equation (15) of {cite('starica')} with one slope and one upper kink for "
        "all firms and a floor that is linear in book value",
    }
    fitted = [forms[name] for name in result.tables["models"]["model"] if name in forms]
    codes = "sic" in found["settings"]["proxies"] and "sic" in found["sample"]["columns"]
    return [
        f"By least squares we fit {listed(fitted)}.",
        f"The random forest {see('breiman2001', 'pedregosa2011')} has "
        f"{found['settings']['trees']:,} trees on bootstrap samples of half the rows"
        + ", and also sees any industry code"
        * codes
        + f". Cross-validation in {FOLDS} folds of the fitting {'firms' if is_panel else 'rows'} "
        f"chose leaves of at least {chosen['leaf']:,} rows"
        + f" and {chosen['input_share']:.0%} of the inputs at a split" * is_panel
        + ".",
    ]


def _search(found: dict[str, Any]) -> list[str]:
    search, is_panel = found["search"], found["kind"] == "panel"
    runs = search["runs"] * (found["settings"]["searches"] if is_panel else 1)
    return [
        f"Following {cite('milev')}, we search for a formula by genetic programming "
        f"{see('koza1992', 'fortin2012')}, in {counted(runs, 'run')} of {search['population']:,} "
        f"trees for up to {counted(search['generations'], 'generation')}.",
        "The search imitates the forest's values on the fitting rows, with profits and losses as "
        "two inputs. There a missing input takes its firm's next known value, and each row is "
        "weighted by the inverse of the forest's value, floored at its lower quartile. Of the "
        f"formulas that it proposes, of up to {search['max_parameters']} parameters, we take the "
        "one nearest to the forest, after a penalty for length that counts each firm once."
        if is_panel
        else "Its parameters are estimated by least squares.",
    ]


def _judging(result: StudyResult) -> list[str]:
    found = result.results
    (low, high), inference = found["erc_range"], found["inference"]
    has_few_years = found["kind"] == "panel" and inference["resampled"] != "period"
    draws = {
        "period": f"stationary-bootstrap resamples of periods {see('politis1994')}",
        "firm": "resamples of whole firms",
        "row": "resamples of rows",
    }
    return [
        "A model's gain is the line's mean squared error on the held-out rows less its own. The "
        "share that it keeps is its gain over the forest's, with the interval of "
        f"{cite('fieller1954')}.",
        f"Standard errors on those rows are {inference['errors']}"
        f"{as_in(*covariance_sources([inference['errors']]))}. They take the fitted models"
        + " and the held-out years" * has_few_years
        + " as given.",
        f"The Reality Check of {cite('white2000')}, the test of superior predictive ability (SPA) "
        f"of {cite('hansen2005')} and the model confidence set of "
        f"{cite('hansen2011')} use {found['settings']['resamples']:,} "
        f"{draws[inference['resampled']]}.",
        "A model's ERC is the least-squares slope of its mean prediction over the held-out rows "
        f"{see('friedman2001')}, for {varied(found)} from {number(low, 3)} to {number(high, 3)}.",
        "It takes the model's form as true.",
        "The ERC that assumes no form is the least-squares slope of the return on the surprise, "
        "for all events in the central 80% of surprises." * bool(found.get("form_free_erc")),
    ]
