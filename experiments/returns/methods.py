"""The methods of ``study=returns``, as they were set and as far as they ran."""

from typing import Any

from erclab.experiments.events.methods import event_methods
from erclab.experiments.reporting.references import as_in, cite, covariance_sources, see
from erclab.experiments.reporting.words import counted, listed, number, paragraph
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.findings import PERIOD_MEANS, allowed_for, dates_of
from erclab.experiments.returns.labels import MODEL_LABELS, benchmark_phrases
from erclab.experiments.returns.response_report import format_range
from erclab.primitives.settings import OPERATOR_SETS

_CLASSICAL_TESTS = {
    "J": ("the J and P tests", "davidson1981"),
    "Cox": ("Cox's test", "cox1962"),
    "Cleveland-Devlin F": ("an approximate F test", "cleveland1988"),
    "Vuong": ("a likelihood-ratio test", "vuong1989"),
    "Clarke": ("a distribution-free test", "clarke2007"),
    "RESET": ("RESET", "ramsey1969"),
}


def methods(result: StudyResult) -> list[str]:
    """Paragraphs for a manuscript."""
    found = result.results
    formula = _search(found["search"]) + _estimation(result)
    parts = filter(None, (_sample(found), _response(found), formula, _tests(result)))
    built = event_methods(found["events"], result.tables["readings"]) if "events" in found else []
    return [*built, *(paragraph(sentences) for sentences in parts)]


def _sample(found: dict[str, Any]) -> list[str]:
    sample, (low, high) = found["sample"], found["surprise_range"]
    firms = f" of {counted(sample['firms'], 'firm')}" if sample["firms"] else ""
    held_out = f"{sample['held_out_rows']:,}"
    start = f" ({dates})" if (dates := dates_of(sample, "held_out")) else ""
    split = {
        "date": f"We hold out the last {held_out} by date{start}",
        "random": f"We hold out a random {held_out}",
    }
    return [
        f"We study {found['rows']:,} {'simulated ' * found['simulated']}earnings "
        f"announcements{firms}." * (found.get("events", {}).get("rows") != found["rows"]),
        f"{split[sample['split']]}, and take the formula and its parameters from the other "
        f"{sample['fitting_rows']:,}."
        if sample["held_out_rows"]
        else "No events are held out.",
        f"The surprise is winsorised at {100 * sample['winsorise']:g}% in each tail"
        + " of those fitting events" * bool(sample["held_out_rows"])
        + f", which limits it to [{number(low)}, {number(high)}]; returns are not winsorised."
        if sample["winsorise"]
        else "Neither variable is winsorised"
        + f", but {counted(sample['clipped_rows'], 'held-out surprise')} beyond the fitting "
        f"events' range, [{number(low)}, {number(high)}], must be clipped to it"
        * (sample["clipped_rows"] > 0)
        + ".",
        f"Every model also has {listed(allowed_for(sample))}." * bool(allowed_for(sample)),
        f"Events are weighted by {sample['columns'].get('weight')}."
        * ("weight" in sample["columns"]),
    ]


def _response(found: dict[str, Any]) -> list[str]:
    if "erc" not in found:
        return []
    erc_sample, curve = found["erc_sample"], found["response_curve"]
    fraction, unit = erc_sample["central_fraction"], found["sample"]["periods"].get("all")
    sentences = [
        "The earnings response coefficient (ERC) is the least-squares slope of the return on the "
        f"surprise, over the {erc_sample['rows']:,} events with a surprise from "
        f"{format_range(found['erc_range'])}"
        + (f" (the central {fraction:.0%})" if fraction and fraction < 1 else "")
        + f", as in {cite('freeman1992')}.",
        f"Its standard error is {erc_sample['errors']}"
        + f", a period being a {unit}" * ("period" in erc_sample["errors"] and unit is not None)
        + f"{as_in(*covariance_sources([erc_sample['errors']]))}.",
        f"It leaves out {counted(erc_sample['singletons'], 'singleton')} of the absorbed effects."
        * bool(erc_sample["singletons"]),
    ]
    if curve:
        sentences.append(
            "The response curve is a quadratic regression spline on each side of zero, with a "
            f"level of its own at zero, on the {curve['rows']:,} events with a surprise from "
            f"{format_range(curve['range'])}. Its uniform band, and its tests of monotonicity and "
            "of symmetry, use the simulated distribution of the largest t statistic."
        )
    return sentences


def _search(search: dict[str, Any]) -> list[str]:
    settings = search["settings"]
    language = f"the operators {listed(dict.fromkeys(_operators(settings['operators'])))}"
    choice = (
        " If any curve does, we take the one nearest to the average of the plausible curves, each "
        "weighted by its evidence."
    ) * (search.get("choice") == "central")
    choice += (
        " That gives a formula which our tests reject, so we take the shortest description among "
        "the others."
    ) * (search.get("choice") == "not_rejected")
    return [
        f"Following {cite('milev')}, we search for the form of the relation by genetic programming "
        f"{see('koza1992', 'fortin2012')} over {language}: {counted(settings['runs'], 'run')} of "
        f"{settings['population']:,} trees for up to "
        f"{counted(settings['generations'], 'generation')}, which scored "
        f"{search['evaluations']:,} formulas.",
        "Each formula's constants are fitted by least squares, none may have a pole in the range "
        "of the surprise, and its gain in likelihood must pay for its description length "
        f"{see('rissanen1978')}.{choice}"
        if settings["constants"] == "fitted"
        else "Constants are drawn at random and never fitted, the surprise is multiplied by "
        f"{settings['x_scale']:g} and the return by {settings['y_scale']:g}, and the tree with the "
        "least sum of squared errors wins. It is simplified, and its constants are then estimated.",
    ]


def _operators(choice: Any) -> list[str]:
    """With each named set spelt out."""
    if isinstance(choice, str) and choice not in OPERATOR_SETS:
        return ["the sign of the surprise" if choice == "signs" else choice]
    items = OPERATOR_SETS[choice] if isinstance(choice, str) else choice
    return [name for item in items for name in _operators(item)]


def _estimation(result: StudyResult) -> list[str]:
    benchmarks = benchmark_phrases()
    fitted = [benchmarks[name] for name in result.tables["models"]["model"] if name in benchmarks]
    table = result.tables["parameters"].query("errors != 'none'")
    kinds, units = table.groupby("rows")["errors"].first(), result.results["sample"]["periods"]
    is_split = result.results["sample"]["held_out_rows"] > 0
    errors = [
        kind
        + f" on the {rows.replace('_', '-')} events" * is_split
        + f", a period being a {units.get(rows)}" * ("period" in kind and rows in units)
        for rows, kind in kinds.items()
    ]
    sources = covariance_sources(kinds)
    return [
        f"We estimate the formula by least squares, beside {listed(fitted)}"
        + ", and estimate each again on the held-out events" * is_split
        + ".",
        f"Standard errors are {'; and '.join(errors)}{as_in(*sources)}." * bool(errors),
        PERIOD_MEANS * ("fama1973" in sources),
    ]


def _tests(result: StudyResult) -> list[str]:
    tables, options = result.tables, result.results["tests"]
    test = tables["valid_tests"].iloc[0]
    nulls = listed(
        "Milev's formula" if name == "milev" else f"the {MODEL_LABELS[name].lower()}"
        for name in tables["valid_tests"]["null"]
    )
    wild = see("wu1986", *["cameron2008"] * test["dependence"].startswith("clustered"))
    sentences = [
        f"We test {nulls} by the robust score of the term that most improves the null, less a "
        "penalty for its size: a fixed S-shape, a fixed V-shape, or the result of a search."
        if "fits" in tables
        # A study saved before that table also came before the fixed terms.
        else f"We test {nulls} by the robust score of the best term that a search finds.",
        f"The p-value comes from a wild bootstrap {wild} that repeats this search in each "
        f"of {test['draws']:,} draws ({test['dependence']})."
        if test["method"] == "bootstrap"
        else "The term is chosen on the fitting events and tested once on the held-out ones "
        f"({test['dependence']}).",
        f"This test leaves out {counted(test['left_out'], 'event')} at the limits of the surprise, "
        "since winsorising bends a straight line." * int(test["left_out"] > 0),
    ]
    if result.results.get("within_firm_p") is not None:
        sentences.append(
            f"Firms that are each linear can pool to a curve {see('teets1996')}, so we also score "
            "the fixed shapes after fitting each firm's own line."
        )
    if "snooping" in tables:
        is_split = result.results["sample"]["held_out_rows"] > 0
        scored_on = "the held-out events" if is_split else "forecasts from earlier events"
        if not is_split and "windows" not in tables:
            scored_on += " in a random order"
        block_length = ["politis2004"] * ("date" in result.results["sample"]["columns"])
        sentences.append(
            f"Over all {len(tables['candidates'])} candidates that were scored on {scored_on}, "
            f"we run the Reality Check {see('white2000')}, the test of superior predictive "
            f"ability {see('hansen2005')}, StepM {see('romano2005')} and the model confidence set "
            f"{see('hansen2011')}, with {options['resamples']:,} draws of the stationary bootstrap "
            f"{see('politis1994', *block_length)}."
        )
    if "diebold_mariano" in tables:
        sentences.append(f"Pairs of forecasts are compared as in {cite('diebold1995')}.")
    if "windows" in tables:
        windows = counted(len(tables["windows"]), f"{options['window_scheme']} window")
        sentences.append(
            f"We also repeat the search in {windows}, each predicting the next events."
        )
    if "classical_tests" in tables:
        ran = set(tables["classical_tests"].dropna(subset="pvalue")["test"])
        named = [f"{words} {see(key)}" for n, (words, key) in _CLASSICAL_TESTS.items() if n in ran]
        where = (
            "on the held-out events"
            if result.results["sample"]["held_out_rows"]
            else "on the events that chose the formula, where they reject too often"
        )
        sentences.append(f"We report {listed(named)} {where}." * bool(named))
    if "groups" in tables:
        sentences.append(
            f"The pooled ERC is set against those of groups, as in {cite('teets1996')}."
        )
    if "stability" in tables:
        sentences.append(
            f"To see how stable the shape is, we search {counted(options['stability'], 'time')} "
            "more with new seeds, and as often on resamples."
        )
    return sentences
