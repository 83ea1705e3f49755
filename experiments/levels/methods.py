"""The methods of ``study=levels``, as they were set."""

from typing import Any

from erclab.experiments.levels.labels import label
from erclab.experiments.reporting.references import as_in, cite, covariance_sources, see
from erclab.experiments.reporting.words import counted, listed, paragraph
from erclab.experiments.results import StudyResult


def methods(result: StudyResult) -> list[str]:
    """Paragraphs for a manuscript."""
    parts = _sample(result.results), _forests(result.results), _inference(result)
    return [paragraph(sentences) for sentences in parts]


def _sample(found: dict[str, Any]) -> list[str]:
    sample, years = found["sample"], found["years"]
    span = f"from {years[0]['year']} to " * (len(years) > 1) or "in "
    return [
        f"We study {found['rows']:,} {'simulated ' * found['simulated']}firm-years of "
        f"{counted(found['firms'], 'firm')}, {span}{years[-1]['year']}.",
        "Earnings per share are those of the year."
        if sample["earnings"] == "current"
        else "Earnings per share are the one-step forecast of an autoregression on the firm's "
        f"past, of the order up to 3 that AIC chooses {see('akaike1974')}; a firm with too short a "
        "history keeps those of the year.",
        f"Variables are winsorised at {100 * sample['winsorise']:g}% in each tail, within each "
        "year."
        if sample["winsorise"]
        else "Nothing is winsorised.",
        *_definitions(found),
        *(
            f"Firm-years {words} are left out."
            for rule, words in (
                ("drop_short_histories", "with too short a history for past growth"),
                ("drop_negative_book", "whose book value is not positive"),
                ("drop_missing_industry", "without an industry code"),
            )
            if sample.get(rule)
        ),
        "No year's estimates use a later year's data.",
    ]


def _definitions(found: dict[str, Any]) -> list[str]:
    used = {name for design in found["designs"].values() for name in design["proxies"]}
    by_book = found["sample"]["counts"].get("size is book equity, for want of assets", 0)
    size = "book equity" if by_book == found["rows"] else "total assets"
    if 0 < by_book < found["rows"]:
        size += ", or of book equity in years where under half of the firms have assets"
    return [
        f"Size is the log of {size}." * ("size" in used),
        "Past growth is the median of at least four of the last seven yearly changes in earnings "
        "per share, each over the absolute earlier value." * ("growth" in used),
    ]


def _forests(found: dict[str, Any]) -> list[str]:
    default, paper = found["designs"]["default"], found["designs"]["paper"]

    def inputs(design: dict[str, Any]) -> str:
        return listed(["earnings", *(label(name, in_sentence=True) for name in design["proxies"])])

    def grown(design: dict[str, Any]) -> str:
        return (
            f"each split tries {design['input_share']:.0%} of the inputs, and each tree's "
            f"bootstrap sample is {design['row_share']:.0%} of the firms"
        )

    return [
        f"Following {cite('starica')}, we grow a random forest "
        f"{see('breiman2001', 'pedregosa2011')} of price for each year, with {default['trees']:,} "
        f"trees and leaves of at least {counted(default['leaf'], 'firm')}.",
        f"The default forest takes {inputs(default)}; {grown(default)}.",
        f"A firm's individual conditional expectation curve {see('goldstein2015')} is its "
        "predicted price as its earnings alone move, and the mean curve is the partial dependence "
        f"{see('friedman2001')}.",
        "The earnings response coefficient (ERC) is the mean of the curves' slopes between the "
        "third decile of earnings, or zero if that is a loss, and the eighth.",
        "We correct it for the forest's bias by regressing out-of-bag errors on earnings and the "
        "proxies, which also gives its 95% interval.",
        "That regression lets the slope vary across firms, and its slope is averaged over all "
        "firms. Each firm's ERC is shrunk towards the year's, by as much as that regression fails "
        "to confirm the forest's differences between firms." * ("shrinkage" in found["years"][0]),
        f"Beside it stands the paper's design, uncorrected, which takes {inputs(paper)}; "
        f"{grown(paper)}.",
    ]


def _inference(result: StudyResult) -> list[str]:
    tables, years = result.tables, len(result.results["years"])
    mean_error = (
        "sums each firm's influence over the years, which allows for pricing errors that persist "
        "within firms"
        if "means" in tables
        else "is the mean of those errors, which allows for any correlation between years"
    )
    sentences = [
        "The linear benchmark regresses price on earnings, book value and a constant in each year, "
        "on all firms and on those in the forests' range of earnings.",
        f"A year's standard errors are HC3 {see('mackinnon1985')}.",
        "A mean over the years estimates the unweighted mean of those years' coefficients. Its "
        f"standard error {mean_error}." * (years > 1),
    ]
    if "premia" in tables:
        rates = tables["premia"]["risk_free"]
        is_fixed = rates.notna().all() and rates.nunique() == 1
        rate = (
            f"a risk-free rate of {100 * rates.iloc[0]:g}%" if is_fixed else "the year's mean yield"
        )
        sentences.append(f"The implied risk premium is 1/ERC less {rate}.")
    if "predictor_tests" in tables:
        kind = tables["predictor_tests"]["errors"].iloc[0]
        sources = covariance_sources([kind])
        sentences.append(
            "Sets of predictors are compared by the paired differences in their absolute "
            f"out-of-bag errors, with standard errors {kind}{as_in(*sources)}."
        )
    return sentences
