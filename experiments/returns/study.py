"""Search for the formula, estimate it and the benchmarks, and test them."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from erclab.analysis.formulas.estimates import range_boxes
from erclab.analysis.formulas.response import jump_at_zero
from erclab.analysis.formulas.search import SearchResult, search_formula
from erclab.analysis.samples.simulated import simulate_events, true_response
from erclab.experiments.context import Context
from erclab.experiments.events.study import events_from_files
from erclab.experiments.formulas import formula_files
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.config import Config
from erclab.experiments.returns.estimation import estimation_tables
from erclab.experiments.returns.inputs import Events, load_built_events, load_events
from erclab.experiments.returns.labels import LEVEL
from erclab.experiments.returns.models import Fitter, Model
from erclab.experiments.returns.response import Response
from erclab.experiments.returns.sample import Sample, prepare_sample
from erclab.experiments.returns.selection import exclude_rejected_forms
from erclab.experiments.returns.testing import run_valid_tests, testing_tables
from erclab.primitives.errors import InputError
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.exports.sympy_text import to_sympy_text


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    events, built = _events(config, context)
    sample = prepare_sample(events.frame, config.returns, config.seed)
    with context.stage("response"):
        response = Response.from_sample(sample, config.returns, events.surprise_unit)
    # Every model gets the effects of firms or periods that are too few to cluster by.
    absorb = list(response.headline.estimate.absorb)
    config = replace(config, returns=replace(config.returns, absorb=absorb))
    fitter, truth = Fitter(sample, config.returns), None if context.sources else true_response()
    benchmarks = fitter.benchmarks()
    with context.stage("search"):
        search = unrestricted = _search(fitter, config, context)
    with context.stage("valid tests"):
        valid_tests = run_valid_tests(sample, benchmarks.keys(), config, context.run)
        line_test = valid_tests.iloc[0]
    if sample.held_out.empty:  # otherwise the tests have seen rows that must not choose it
        search = exclude_rejected_forms(
            unrestricted,
            is_constant_rejected=response.headline.estimate.pvalue <= LEVEL,
            is_line_rejected=bool(line_test["pvalue"] <= LEVEL),
        )
    with context.stage("estimation"):
        # The paper's formulas may have poles already; the others must not gain one.
        pole_free = search.formula.is_bounded(range_boxes(np.array([sample.limits])))
        found = fitter.model("formula", fitter.fit(search.formula, sample.fitting, pole_free))
        models = {"formula": found, **benchmarks}
        tables = estimation_tables(events, fitter, search, models, response, truth)
    with context.stage("tests"):
        tables["valid_tests"] = valid_tests
        tables |= testing_tables(fitter, models, response, config, context.run)
    results = {
        "rows": len(events.frame),
        "simulated": truth is not None,
        **response.build_results(found),
        **_describe_formula(found),
        "nonlinearity_p": line_test["pvalue"],
        "within_firm_p": line_test["within_firm_pvalue"],
        "held_out_r2": dict(tables["models"][["model", "held_out_r2"]].to_numpy()),
        "sample": _describe_sample(events, sample, config),
        "search": _describe_search(search, search is not unrestricted),
        "tests": asdict(config.tests),
        **({"true_formula": to_sympy_text(truth)} if truth else {}),
    }
    exports = formula_files(found.curve, columns=events.columns, unit_factors=events.unit_factors)
    files = {**exports, "dropped.csv": events.dropped}
    result = StudyResult(config.study, results, tables, files)
    if built is None:
        return result
    # Any row left out here is a row of events.csv, and not of the downloads.
    own = {"dropped_events.csv": events.dropped} if len(events.dropped) else {}
    return replace(
        result,
        results=results | {"events": built.results},
        tables=tables | built.tables,
        files=files | built.files | own,
    )


def _events(config: Config, context: Context) -> tuple[Events, StudyResult | None]:
    """The table of events; and the account of building it, if it came from downloads."""
    controls, downloads = config.returns.controls, sorted(context.sources.keys() - {"path"})
    if not downloads:
        source = context.sources["path"] if context.sources else simulate_events(seed=config.seed)
        return load_events(source, config.data, controls), None
    if "path" in context.sources:
        raise InputError(
            f"data.path and data.{downloads[0]} are both set. Give a table or downloads."
        )
    built = events_from_files(config.data, config.events, context)
    table = built.files["events.csv"]
    return load_built_events(table, config.data, config.events.scale, controls), built


def _search(fitter: Fitter, config: Config, context: Context) -> SearchResult:
    rows = fitter.sample.fitting
    return search_formula(
        {"surprise": rows["surprise"].clip(*fitter.sample.limits)},
        rows["car"],
        controls=rows[fitter.controls],
        settings=config.gp,
        seed=config.seed,
        runner=context.run,
        **fitter.panel_options(rows),
    )


def _describe_formula(model: Model) -> dict[str, Any]:
    formula, jump = model.curve, jump_at_zero(model.curve)
    low, high = formula.limits["surprise"]
    return {
        "formula": to_sympy_text(formula),
        "surprise_range": [low, high],
        "form": to_sympy_text(formula, numbers=False),
        "parameters": dict(formula.values),
        "converged": model.fit.converged,
        "latex": to_latex(formula, labels={"surprise": "x"}),
        "has_pole": not formula.is_bounded(range_boxes(np.array([[low, high]]))),
        "jump_at_zero": asdict(jump) | {"size": jump.size} if jump and low <= 0 <= high else None,
    }


def _describe_sample(events: Events, sample: Sample, config: Config) -> dict[str, Any]:
    frame = events.frame

    def first(role: str) -> str | None:
        is_dated = sample.split == "date" and role in frame
        return str(sample.held_out[role].min()).removesuffix(" 00:00:00") if is_dated else None

    return {
        "columns": events.columns,
        "notes": events.notes,
        "surprise_unit": events.surprise_unit,
        "car_unit": events.car_unit,
        "dropped": dict(events.dropped["reason"].value_counts().sort_index()),
        "fitting_rows": len(sample.fitting),
        "held_out_rows": len(sample.held_out),
        "split": sample.split,
        "first_held_out": first("date"),
        "first_held_out_end": first("window_end"),
        "winsorise": config.returns.winsorise,
        "clipped_rows": int((~frame["surprise"].between(*sample.limits)).sum()),
        "firms": frame["firm"].nunique() if "firm" in frame else None,
        "periods": sample.period_units,
        "controls": config.returns.controls,
        "absorb": config.returns.absorb,
    }


def _describe_search(search: SearchResult, is_restricted: bool) -> dict[str, Any]:
    choice = "central" if search.settings.constants == "fitted" else "least_error"
    return {
        "settings": asdict(search.settings),
        "formula_as_found": to_sympy_text(search.formula),
        "evaluations": sum(sum(logbook.select("evaluations")) for logbook in search.logbooks),
        "stopped_by": search.stopped_by,
        "choice": "not_rejected" if is_restricted else choice,
    }
