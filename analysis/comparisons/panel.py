"""A formula for the price-earnings relation, against lines, Starica's (15) and a forest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.distilling import distil, with_later_values
from erclab.analysis.comparisons.forest import tuned_forest
from erclab.analysis.comparisons.inputs import ASSETS, BOOK_EQUITY, PanelInputs
from erclab.analysis.comparisons.outcome import Entrants, ModelComparison, describe_preparation
from erclab.analysis.comparisons.price_models import fit_price_models
from erclab.analysis.comparisons.responses import Grid
from erclab.analysis.comparisons.settings import CompareSettings
from erclab.analysis.comparisons.split import FITTING, HELD_OUT, UNUSED, split_rows
from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.analysis.formulas.observations import Observations
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.parallel import Runner, Seed, one_thread, run_units
from erclab.analysis.samples.firm_years import DEFAULT_CHECKS, earnings_range, prepare_firm_years
from erclab.analysis.samples.firm_years_rules import SampleRules
from erclab.primitives.errors import InputError
from erclab.primitives.settings import PRESETS, SearchSettings

FIRM_HOLDOUT = 1 / 3

_SETTINGS, _RULES = CompareSettings(), SampleRules()


def compare_on_panel(
    panel: pd.DataFrame,
    settings: CompareSettings = _SETTINGS,
    *,
    rules: SampleRules = _RULES,
    checks: PanelChecks | None = DEFAULT_CHECKS,
    search: SearchSettings = PRESETS["default"],
    seed: Seed = 0,
    runner: Runner = run_units,
) -> ModelComparison:
    """Fit every model to some firms' early years, and judge it on other firms' late years.

    The models are "line", "kinked", "kinked_proxies", "three_pieces", "formula" and "forest".

    Parameters
    ----------
    panel, rules, checks
        As for `prepare_firm_years`. The winsorising limits come from the pooled fitting rows.
    search
        The budget and the language of each search.
    """
    if settings.firm_holdout == 0:
        raise InputError("compare.firm_holdout is 0, and a panel is judged on new firms. Raise it.")
    rows, parts, size = _split_firm_years(panel, settings, rules, checks, seed)
    raw = rows[parts[rows.index] == FITTING], rows[parts[rows.index] == HELD_OUT]
    names = list(dict.fromkeys(["earnings", "bvps", *settings.proxies]))
    has_codes = "sic" in names and raw[0]["sic"].nunique() > 1
    names = [name for name in names if name != "sic"]
    _require_variation(raw[0])
    with one_thread():
        is_scored = has_codes and settings.industry_score
        inputs, fitting = PanelInputs.learn(raw[0], names, rules.winsorise, is_scored, seed)
        held_out = inputs(raw[1])
        grid = Grid.of(fitting["earnings"], earnings_range(fitting["earnings"]))
        # The forest has all that the formula has, and the codes, and sees what is missing.
        columns = ["earnings", *inputs.names, *["sic"] * has_codes]
        seen, unseen = (
            part[columns].mask(before.reindex(columns=columns, fill_value=0).isna())
            for part, before in zip((fitting, held_out), raw, strict=True)
        )
        imitated = with_later_values(seen, fitting["firm"], fitting["year"])
        forest = tuned_forest(
            *(seen, fitting["price"], fitting["firm"], unseen, grid.points),
            trees=settings.trees,
            seed=seed,
            runner=runner,
            imitated=imitated,
        )
        fits = fit_price_models(fitting, [name for name in inputs.names if name != "bvps"])
        sides = [name for name in ("profit", "loss") if fitting[name].any()]
        given = fitting[[*sides, *inputs.names]]
        filled = given.assign(**imitated[inputs.names].fillna(inputs.medians))
        form, candidates = distil(
            *(filled, fitting["price"], forest.guide),
            firms=fitting["firm"].nunique(),
            searches=settings.searches,
            settings=search,
            seed=seed,
            runner=runner,
        )
        # Through the forest, these prices chose it: a later fit to them must know that.
        chosen_by = Observations.checked(dict(given.items()), fitting["price"])
        form = replace(form, origin=chosen_by.fingerprints())
        formulas = {name: inputs.standalone(fit.formula) for name, fit in fits.items()}
        formulas["formula"] = inputs.standalone(form)
        found = Entrants(fits, formulas, form, forest, candidates, grid).judge(
            parts.set_axis(panel.index),
            held_out,
            Panel.checked(held_out["firm"], held_out["year"], len(held_out)),
            describe_preparation(pd.concat(raw), inputs.limits, inputs.medians),
            settings,
            seed,
        )
    index = panel.index[held_out.index]
    return replace(
        found,
        held_out=held_out[["firm", "year", "price", "profit", "loss", *columns]].set_axis(index),
        predictions=found.predictions.set_axis(index),
        inputs=replace(inputs, size=size),
    )


def _split_firm_years(
    panel: pd.DataFrame,
    settings: CompareSettings,
    rules: SampleRules,
    checks: PanelChecks | None,
    seed: Seed,
) -> tuple[pd.DataFrame, pd.Series, str]:
    """The firm-years before winsorising, and every row's part, by place; and what size is."""
    variables = [*settings.proxies, "shares", *["assets"] * ("assets" in panel)]
    sample = prepare_firm_years(panel.reset_index(drop=True), rules, variables, checks=checks)
    rows = sample.raw
    parts = split_rows(rows, "year", settings.holdout, settings.firm_holdout or FIRM_HOLDOUT, seed)
    # The models pool the years, so size must mean one thing in all of them.
    measure, size = BOOK_EQUITY, rows["bvps"].where(rows["bvps"] > 0) * rows["shares"]
    if "assets" in rows and rows["assets"][parts == FITTING].notna().mean() >= 0.5:
        measure, size = ASSETS, rows["assets"]
    rows = rows.assign(size=np.log(size))[parts != UNUSED]
    return rows, pd.concat([parts, sample.dropped]).sort_index().astype(str).rename("part"), measure


def _require_variation(fitting: pd.DataFrame) -> None:
    low, high = earnings_range(fitting["earnings"])
    if low >= high or min(fitting["firm"].nunique(), fitting["bvps"].nunique()) < 10:
        raise InputError(
            "The fitting rows have too few firms, profits or book values. Lower compare.holdout "
            "or compare.firm_holdout."
        )
