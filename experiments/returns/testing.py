"""The tables of tests. One that the sample is too small for is left out, and listed with why."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from erclab.analysis.formulas.groups import fit_by_group
from erclab.analysis.formulas.panel import MIN_CLUSTERS
from erclab.analysis.inference.comparison import compare_fits
from erclab.analysis.inference.nonnested import j_regression
from erclab.analysis.inference.outcome import outcome_table
from erclab.analysis.inference.specification import reset_test
from erclab.analysis.inference.stability import stability
from erclab.analysis.parallel import Runner
from erclab.experiments.returns.config import Config
from erclab.experiments.returns.headline import valid_test
from erclab.experiments.returns.models import Fitter, Model, form_of
from erclab.experiments.returns.response import Response
from erclab.experiments.returns.sample import Sample
from erclab.experiments.returns.snooping import Tables, compare_in_windows, compare_on_held_out_rows
from erclab.primitives.errors import InputError


def testing_tables(
    fitter: Fitter, models: dict[str, Model], response: Response, config: Config, runner: Runner
) -> Tables:
    """Call it once every candidate has been scored on the held-out rows."""
    tables: Tables = {}
    skipped = {"The response curve": response.curve_error} if response.curve_error else {}
    windows = partial(compare_in_windows, fitter.sample, config, runner)
    parts: dict[str, Callable[[], Tables]] = {"Classical tests": partial(_classical, models)}
    if fitter.sample.held_out.empty:
        parts["Tests of data snooping"] = windows
    else:
        parts["Tests of data snooping"] = partial(compare_on_held_out_rows, fitter, config)
        parts["Evaluation in windows"] = windows
    parts["ERCs by group"] = partial(_groups, fitter, models, response, config.seed)
    parts["Stability"] = partial(_stability, fitter, models["formula"], config, runner)
    for name, part in parts.items():
        try:
            tables |= part()
        except InputError as error:
            skipped[name] = str(error)
    return tables | {
        "not_run": pd.DataFrame(skipped.items(), columns=["part", "reason"], dtype=str)
    }


def run_valid_tests(
    sample: Sample, fitted: Collection[str], config: Config, runner: Runner
) -> pd.DataFrame:
    """Return one row per null among the ``fitted`` benchmarks, with the line's first."""
    nulls = [null for null in dict.fromkeys(["line", *config.tests.nulls]) if null in fitted]
    tests = [valid_test(null, sample, config, runner) for null in nulls]
    return pd.DataFrame(
        asdict(replace(test, term=None))
        | {"term": test.term and form_of(test.term), "draws": len(test.draws)}
        for test in tests
    )


def _classical(models: dict[str, Model]) -> Tables:
    fits = {name: model.tested for name, model in models.items() if model.tested is not None}
    if not {"formula", "line"} <= fits.keys():
        raise InputError("The held-out rows cannot identify the formula.")
    found, line = fits.pop("formula"), fits["line"]
    tests = [compare_fits(found, other).assign(against=name) for name, other in fits.items()]
    tests.append(outcome_table(map(reset_test, (line, found))))
    regressions = [
        j_regression(null, other)
        .table()
        .rename_axis("parameter")
        .reset_index()
        .assign(null=null.name)
        for null, other in ((line, found), (found, line))
    ]
    return {
        "classical_tests": pd.concat(tests, ignore_index=True),
        "j_regressions": pd.concat(regressions, ignore_index=True),
    }


def _groups(fitter: Fitter, models: dict[str, Model], response: Response, seed: int) -> Tables:
    """Compare the groups' ERCs over the headline's range, and their heights of the found form."""
    rows = fitter.sample.whole(fitter.options.period)
    if (labels := rows.get("group", rows.get("firm"))) is None or labels.nunique() < 2:
        raise InputError("It needs several firms, or data.columns.group.")
    limits, found = response.headline.estimate.surprise_range, models["formula"]
    # The line is not clipped, since the range may reach beyond the winsorising limits.
    line = replace(models["line"].curve, limits={}, origin=b"")
    inside = rows[rows["surprise"].between(*limits)]
    fit = fitter.fit_unclipped(line, inside)
    result = fit_by_group(fit, labels.loc[inside.index], surprise_range=limits, seed=seed)
    ercs, form_pvalue = result.groups.drop(columns=result.params.index), np.nan
    with suppress(InputError):  # such as for a constant
        fit = fitter.fit(found.curve, rows, not found.fit.has_pole)
        form_pvalue = fit_by_group(fit, labels, seed=seed).pvalue
    summary = {
        "groups": ercs["erc"].count(),
        "left_out": result.left_out,
        "pooled": result.params["pooled"].iloc[1],
        "mean": ercs["erc"].mean(),
        # The spread of a few groups is no basis for a standard error.
        "std_error": result.mean_erc_std_error if len(ercs) >= MIN_CLUSTERS else np.nan,
        "median": ercs["erc"].median(),
        "pvalue": result.pvalue,
        "form_pvalue": form_pvalue,
    }
    return {"groups": pd.DataFrame([summary]), "group_ercs": ercs}


def _stability(fitter: Fitter, found: Model, config: Config, runner: Runner) -> Tables:
    if not config.tests.stability:
        return {}
    rows = fitter.sample.fitting[found.fit.used_rows]
    result = stability(
        found.curve,
        rows["surprise"].clip(*fitter.sample.limits),
        found.curve(rows) + found.fit.resid.to_numpy(),  # net of any controls and effects
        repeats=config.tests.stability,
        period=rows.get("period"),
        weights=rows.get("weight"),
        settings=config.gp,
        seed=config.seed,
        runner=runner,
    )
    searches = result.searches.assign(formula=result.searches["formula"].map(form_of))
    return {
        "stability": result.summary().assign(shape=result.shape),
        "stability_searches": searches,
    }
