"""Prepare the panel, run the line and both forests on every year, and tabulate them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.levels import description, linear, views
from erclab.analysis.levels.averages import MeanEstimate
from erclab.analysis.levels.comparison import COMPARISON_TREES, check_sets, compare_predictors
from erclab.analysis.levels.ercs import ForestERCs, forest_ercs
from erclab.analysis.levels.premia import compute_mean_premia, convert_to_premium, risk_premia
from erclab.analysis.samples.firm_years import FirmYears, prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.experiments.context import Context
from erclab.experiments.levels.config import Config, Levels
from erclab.experiments.levels.identifiers import identifiers
from erclab.experiments.levels.inputs import load_panel, load_yields
from erclab.experiments.results import StudyResult
from erclab.primitives.errors import InputError

Tables = dict[str, pd.DataFrame]

_ESTIMATES = ("erc", "erc_paper", "erc_linear", "erc_linear_range", "erc_no_intercept", "erc_true")
_SHOWN_YEARS = 4
_SHOWN_FIRMS = 200
_RECENT_YEARS = 30


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    options, is_simulated = config.levels, "path" not in context.sources
    if options.compare:
        check_sets(options.predictor_sets())
    source: Any = simulate_panel(seed=config.seed) if is_simulated else context.sources["path"]
    with context.stage("sample"):
        panel = load_panel(source, config.data, options.variables())
        sample = prepare_firm_years(panel.frame, options, options.variables(), checks=None)
    shown, risk_free = _shown_years(sample, options), _risk_free(sample, config, context)
    with context.stage("forests"):
        forests = {
            name: forest_ercs(
                sample, design, curve_years=shown, seed=config.seed, runner=context.run
            )
            for name, design in options.designs().items()
        }
    with context.stage("tables"):
        tables = _erc_tables(sample, forests, source["true_k"] if is_simulated else None)
        tables |= _sample_tables(sample, options) | _line_tables(sample, shown[0])
        tables |= _forest_tables(sample, forests, options, config.seed)
        tables["identifiers"] = identifiers(source, panel, sample.rows.index, config.data)
        tables["means"] = _estimate_means(sample, forests).reset_index(names="coefficient")
        findings = {}
        if risk_free is not None:
            tables["premia"] = risk_premia(tables["years"], risk_free)
            findings["premia"] = _summarise_premia(tables["premia"], sample, forests)
    with context.stage("views"):
        tables |= _view_tables(sample, shown[0], config, context)
    if options.compare:
        with context.stage("comparison"):
            compared = compare_predictors(
                sample,
                options.predictor_sets(),
                trees=min(options.trees, COMPARISON_TREES),
                seed=config.seed,
                runner=context.run,
            )
        tables |= {"predictor_sets": compared.sets, "predictor_tests": compared.tests}
        tables["pricing_errors"] = compared.errors
    results = {
        "rows": len(sample.rows),
        "firms": sample.rows["firm"].nunique(),
        "simulated": is_simulated,
        **_findings(tables),
        **findings,
        "shown_years": shown,
        "designs": {name: asdict(design) for name, design in options.designs().items()},
        "sample": {
            "columns": panel.columns,
            "notes": panel.notes,
            "earnings": options.earnings,
            "winsorise": options.winsorise,
            "drop_short_histories": options.drop_short_histories,
            "drop_negative_book": options.drop_negative_book,
            "drop_missing_industry": options.drop_missing_industry,
            "dropped": dict(sample.dropped.value_counts().sort_index()),
            "counts": sample.counts,
        },
    }
    dropped = panel.frame.loc[sample.dropped.index, ["firm", "year"]].astype({"year": "Int64"})
    dropped = dropped.assign(reason=sample.dropped.astype(str)).rename_axis("line").reset_index()
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    return StudyResult(config.study, results, tables, {"dropped.csv": dropped})


def _shown_years(sample: FirmYears, options: Levels) -> list[int]:
    """The years of the figures. The first, by default the largest, is looked at most closely."""
    if options.show_years:
        sample.require([], options.show_years)
        return list(dict.fromkeys(options.show_years))
    largest = int(sample.rows["year"].value_counts().sort_index(ascending=False).idxmax())
    others = [year for year in sample.years if year != largest]
    places = np.linspace(0, len(others) - 1, min(_SHOWN_YEARS - 1, len(others))).round()
    return [largest, *(others[int(place)] for place in places)]


def _risk_free(sample: FirmYears, config: Config, context: Context) -> float | pd.Series | None:
    if "yields" not in context.sources:
        return config.levels.rate()
    if config.levels.risk_free is not None:
        raise InputError("Both data.yields and levels.risk_free are set. Leave one out.")
    rates = load_yields(context.sources["yields"], config.data)
    if not rates.index.isin(sample.years).any():
        raise InputError(
            f"data.yields covers {rates.index[0]} to {rates.index[-1]}, and the panel "
            f"{sample.years[0]} to {sample.years[-1]}. Give yields for the panel's years."
        )
    return rates


def _erc_tables(
    sample: FirmYears, forests: Mapping[str, ForestERCs], true_k: pd.Series | None
) -> Tables:
    default, paper = forests["default"], forests["paper"]
    own = ["erc", "r2", "split_half", "reliability", "k_noise"]
    years = default.years.join(paper.years[own].add_suffix("_paper"))
    years = years.merge(linear.linear_ercs(sample), on="year")
    firms = default.firms.join(paper.firms.drop(columns=["firm", "year"]).add_suffix("_paper"))
    firms["residual_linear"] = linear.linear_residuals(sample)
    if true_k is not None:
        firms["k_true"] = true_k
        years["erc_true"] = years["year"].map(firms.groupby("year")["k_true"].mean())
    across = years.filter(_ESTIMATES).agg(["mean", "std", "min", "median", "max"]).T
    return {"years": years, "firms": firms, "ercs": across.rename_axis("estimate").reset_index()}


def _estimate_means(
    sample: FirmYears, forests: Mapping[str, ForestERCs], years: list[int] | None = None
) -> pd.DataFrame:
    """Return each coefficient's mean over ``years``, with the fields of `MeanEstimate`."""
    means = [forests[design].estimate_mean(years) for design in ("default", "paper")]
    lines = linear.estimate_linear_means(sample, years)
    return pd.concat([pd.DataFrame(means, ["erc", "erc_paper"]), lines])


def _summarise_premia(
    premia: pd.DataFrame, sample: FirmYears, forests: Mapping[str, ForestERCs]
) -> dict[str, Any]:
    rates = premia.set_index("year")["risk_free"].dropna()
    means = _estimate_means(sample, forests, rates.index.tolist())
    recent = premia[premia["year"] > premia["year"].max() - _RECENT_YEARS]
    return {
        "mean": dict(compute_mean_premia(premia)),
        "last_30_years": dict(compute_mean_premia(recent)),
        "of_mean_erc": {
            name: convert_to_premium(MeanEstimate(*mean), rates.mean())
            for name, mean in means.iterrows()
            if name in premia
        },
    }


def _sample_tables(sample: FirmYears, options: Levels) -> Tables:
    described = _quantities(sample, ["price", "earnings", *options.paper_proxies, *options.proxies])
    correlations = description.correlations(sample, described)
    items = {
        "Rows read": len(sample.rows) + len(sample.dropped),
        **{f"Left out: {why}": n for why, n in sample.dropped.value_counts().sort_index().items()},
        "Firm-years studied": len(sample.rows),
        **{f"Of these: {rule}": count for rule, count in sample.counts.items()},
    }
    return {
        "sample": pd.DataFrame({"item": list(items), "rows": list(items.values())}),
        "firm_years": sample.rows,
        "descriptives": description.describe_firm_years(sample, described),
        "correlations": correlations.rename_axis("variable").reset_index(),
    }


def _line_tables(sample: FirmYears, year: int) -> Tables:
    pairs = {
        name: linear.subsample_pair(sample, year, name)[["earnings", "price", "removed"]]
        for name in linear.EXPERIMENTS
    }
    points = _stacked(pairs, "experiment")
    return {
        "decile_ercs": linear.ercs_by_decile(sample),
        "subsample_tests": linear.subsample_tests(sample),
        "subsample_points": points.assign(removed=points["removed"].replace("", "neither")),
    }


def _forest_tables(
    sample: FirmYears, forests: Mapping[str, ForestERCs], options: Levels, seed: int
) -> Tables:
    residuals = {
        "linear": description.residuals_by_decile(
            sample, linear.linear_residuals(sample), ["earnings", "bvps"]
        )
    }
    for name, design in options.designs().items():
        variables = _quantities(sample, ["earnings", *design.proxies])
        errors = forests[name].firms["residual"]
        residuals[name] = description.residuals_by_decile(sample, errors, variables)
    return {
        "residuals": _stacked(residuals, "model"),
        "dependence": _stacked({n: found.dependence for n, found in forests.items()}, "design"),
        "ice": _stacked({n: _some_curves(found, seed) for n, found in forests.items()}, "design"),
    }


def _some_curves(found: ForestERCs, seed: int) -> pd.DataFrame:
    """The ICE curves of a random few firms a year: as many as a figure can show apart."""
    parts = {}
    for year, curves in found.curves.items():
        some = curves.sample(
            min(_SHOWN_FIRMS, len(curves)), random_state=np.random.default_rng(seed)
        )
        parts[year] = some.melt(var_name="earnings", value_name="price", ignore_index=False)
    return _stacked({year: part.reset_index() for year, part in parts.items()}, "year").astype(
        {"earnings": float}
    )


def _view_tables(sample: FirmYears, year: int, config: Config, context: Context) -> Tables:
    one_way, two_way, pairs = {}, {}, {}
    for name, design in config.levels.designs().items():
        one_way[name], two_way[name] = views.year_dependence(sample, year, design, seed=config.seed)
        pairs[name] = views.subsample_curves(
            sample, year, design, seed=config.seed, runner=context.run
        )
    parts = {"proxy_dependence": one_way, "surfaces": two_way, "subsample_curves": pairs}
    return {name: _stacked(by_design, "design") for name, by_design in parts.items()}


def _findings(tables: Tables) -> dict[str, Any]:
    mean = tables["means"].set_index("coefficient").loc["erc"]
    findings = {
        "erc": mean["estimate"],
        "erc_se": mean["std_error"],
        "erc_low": mean["low"],
        "erc_high": mean["high"],
        "means": dict(tables["ercs"][["estimate", "mean"]].to_numpy()),
        "years": tables["years"].to_dict("records"),
    }
    if "predictor_tests" in tables:
        findings["predictor_tests"] = tables["predictor_tests"].to_dict("records")
    return findings


def _quantities(sample: FirmYears, names: list[str]) -> list[str]:
    """Without the industry code, repeats, and variables that no firm has."""
    return [n for n in dict.fromkeys(names) if n != "sic" and sample.rows[n].notna().any()]


def _stacked(tables: Mapping[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)
