"""Bias and coverage of the forest ERC on simulated panels whose true ERC is known.

    python benchmarks/levels_accuracy.py years --draws 100 --trees 100
    python benchmarks/levels_accuracy.py means --draws 100 --trees 50
    python benchmarks/levels_accuracy.py lines --draws 200
    python benchmarks/levels_accuracy.py useless-predictor --draws 60

`years` measures one year's ERC. `means` measures the mean over 1 to 20 years, in panels whose
pricing errors persist within firms, and `lines` the same for the linear coefficients.
Targets: the ERC averages within 5% of the truth, or within 0.3
of a true zero, and its 95% interval covers the truth in 92% of the draws or more.
"""

import argparse
import sys
from dataclasses import replace
from itertools import batched
from typing import Any

import joblib
import numpy as np
import pandas as pd

from erclab.analysis.levels.comparison import compare_predictors
from erclab.analysis.levels.designs import PAPER_DESIGN, ForestDesign
from erclab.analysis.levels.ercs import forest_ercs
from erclab.analysis.levels.linear import estimate_linear_means, linear_ercs
from erclab.analysis.samples.firm_years import prepare_firm_years
from erclab.analysis.samples.firm_years_rules import SampleRules
from erclab.analysis.samples.simulated_panel import simulate_panel

type Record = dict[str, Any]

YEAR_DESIGNS: dict[str, Record] = {
    "small": {"firms": 1000, "loss_share": 0.2, "noise": 0.35, "spread": 0.25},
    "noisy": {"firms": 2500, "loss_share": 0.4, "noise": 0.5, "spread": 0.4},
    "large": {"firms": 4000, "loss_share": 0.3, "noise": 0.25, "spread": 0.15},
    "zero": {"firms": 2000, "loss_share": 0.3, "noise": 0.35, "erc": 0.0},
    "concave": {"firms": 3000, "loss_share": 0.28, "noise": 0.35, "form": "tanh"},
}
MEAN_DESIGNS: dict[str, Record] = {
    "kinked": {"firms": 1000, "years": 20},
    "tanh": {"firms": 1000, "years": 20, "form": "tanh"},
    "power": {"firms": 2000, "years": 10, "form": "power"},
    "few_firms": {"firms": 200, "years": 10, "form": "tanh"},
}
YEAR_COUNTS = (1, 3, 9, 10, 20)
LINEAR_ERCS = ["erc_linear", "erc_linear_range"]
FIRST_SEED = 20_000  # the estimator was chosen on lower seeds
PAPER_DRAWS = 20  # enough to show its bias
MIN_COVERAGE = 0.92
# About the 1st and 99th percentiles of the design "kinked".
FIXED_LIMITS = {"price": (1.5, 100), "eps": (-2.5, 7), "bvps": (1.3, 42)}


def simulate_year(design: str, seed: int, tree_count: int) -> list[Record]:
    """Return the truth and the estimates for one simulated year."""
    panel = simulate_panel(years=1, seed=seed, **YEAR_DESIGNS[design])
    sample = prepare_firm_years(panel)
    ercs = forest_ercs(sample, ForestDesign(trees=tree_count), diagnostics=False, seed=seed)
    true_k, firms = panel["true_k"][sample.rows.index], ercs.firms
    record = {"design": design, "truth": true_k.mean(), **ercs.years.iloc[0]}
    record["k_correlation"] = firms["k"].corr(true_k) if true_k.any() else np.nan
    for name in ("k", "k_forest"):
        record[f"{name}_rmse"] = (firms[name] - true_k).std()
    if seed % FIRST_SEED < PAPER_DRAWS:
        paper = forest_ercs(
            sample, replace(PAPER_DESIGN, trees=tree_count), diagnostics=False, seed=seed
        )
        record["erc_paper"] = paper.years["erc"].item()
    return [record | linear_ercs(sample)[LINEAR_ERCS].iloc[0].to_dict()]


def simulate_means(design: str, seed: int, tree_count: int) -> list[Record]:
    """Return a record for each disjoint run of 1, 3, 9, 10 and 20 years of one simulated panel."""
    panel = simulate_panel(persistent_errors=True, seed=seed, **MEAN_DESIGNS[design])
    sample = prepare_firm_years(panel)
    ercs = forest_ercs(sample, ForestDesign(trees=tree_count), diagnostics=False, seed=seed)
    truths = panel.groupby("year")["true_k"].mean()
    return [
        {"design": design, "years": year_count, "seed": seed, "truth": truths[list(run)].mean()}
        | ercs.estimate_mean(run)._asdict()
        for year_count in YEAR_COUNTS
        for run in batched(sample.years, year_count, strict=False)
        if len(run) == year_count
    ]


def simulate_lines(design: str, seed: int, tree_count: int) -> list[Record]:
    """Return each line's mean over the first 1, 3, 9, 10 and 20 years of one simulated panel.

    A line's standard error takes the winsorising limits as given, so all draws share them.
    """
    panel = simulate_panel(persistent_errors=True, seed=seed, **MEAN_DESIGNS[design])
    clipped = {name: panel[name].clip(*limits) for name, limits in FIXED_LIMITS.items()}
    sample = prepare_firm_years(panel.assign(**clipped), SampleRules(winsorise=0))
    truths = panel.groupby("year")["true_k"].mean()[sample.years]
    return [
        {"line": line, "years": year_count, "seed": seed, "erc": truths.iloc[:year_count].mean()}
        | mean.to_dict()
        for year_count in YEAR_COUNTS
        for line, mean in estimate_linear_means(sample, sample.years[:year_count]).iterrows()
    ]


def compute_useless_predictor_p(seed: int) -> float:
    """Return the p-value of adding to earnings a firm's fixed random number."""
    panel = simulate_panel(600, 2, seed=seed)
    numbers = np.random.default_rng(seed + 999).normal(size=600)
    sample = prepare_firm_years(
        panel.assign(junk=np.resize(numbers, len(panel))), variables=["junk"]
    )
    sets = [["earnings"], ["earnings", "junk"]]
    return compare_predictors(sample, sets, trees=100, seed=seed).tests["p"].item()


def summarise_years(draws: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each design: each estimator's mean error, and the interval's coverage."""
    errors = draws.filter(["erc", "erc_forest", "erc_paper", *LINEAR_ERCS])
    errors = errors.sub(draws["truth"], axis=0).groupby(draws["design"], sort=False)
    is_covered = draws["truth"].between(draws["erc_low"], draws["erc_high"])
    means = draws.assign(coverage=is_covered).groupby("design", sort=False).mean()
    table = pd.concat([errors.size().rename("draws"), means["truth"], errors.mean()], axis=1)
    table = table.assign(erc_sd=errors["erc"].std()).join(
        means[["erc_se", "coverage", "k_correlation", "k_rmse", "k_forest_rmse"]]
    )
    return table.rename(columns={"erc": "bias"})


def summarise_means(draws: pd.DataFrame, key: str = "design") -> pd.DataFrame:
    """Return a row for each value of the column ``key`` and each number of years."""
    draws = draws.assign(
        error=draws["estimate"] - draws["truth"],
        is_covered=draws["truth"].between(draws["low"], draws["high"]),
    )
    return draws.groupby([key, "years"]).agg(
        panels=("seed", "nunique"),
        runs=("seed", "size"),
        truth=("truth", "mean"),
        bias=("error", "mean"),
        sd=("error", "std"),
        std_error=("std_error", "mean"),
        coverage=("is_covered", "mean"),
    )


def summarise_lines(draws: pd.DataFrame) -> pd.DataFrame:
    """A line's estimand is not the true ERC, but is linear in it: fit that across the draws."""
    truths = [
        np.polynomial.Polynomial.fit(group["erc"], group["estimate"], 1)(group["erc"])
        for _, group in draws.groupby(["line", "years"])
    ]
    ordered = draws.sort_values(["line", "years"], kind="stable")
    return summarise_means(ordered.assign(truth=np.concatenate(truths)), "line")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["years", "means", "lines", "useless-predictor"])
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--trees", type=int, default=ForestDesign().trees)
    parser.add_argument("--designs", nargs="+", help="the default is all designs of the part")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.part == "useless-predictor":
        count = sum(compute_useless_predictor_p(seed) < 0.05 for seed in range(options.draws))
        print(f"The 5% test rejected in {count} of {options.draws} simulated panels.")
        return
    designs, simulate, summarise = {
        "years": (YEAR_DESIGNS, simulate_year, summarise_years),
        "means": (MEAN_DESIGNS, simulate_means, summarise_means),
        "lines": (["kinked"], simulate_lines, summarise_lines),
    }[options.part]
    if unknown := set(options.designs or []) - set(designs):
        parser.error(f"--designs has {sorted(unknown)}. Choose from: {list(designs)}.")
    # Each design has seeds of its own, so that the designs' results are independent.
    results = joblib.Parallel(options.jobs)(
        joblib.delayed(simulate)(design, FIRST_SEED * index + number, options.trees)
        for index, design in enumerate(designs, 1)
        if design in (options.designs or designs)
        for number in range(options.draws)
    )
    table = summarise(pd.DataFrame([record for records in results for record in records]))
    tolerance = (0.05 * table["truth"]).where(table["truth"] > 0, 0.3)
    table["met"] = (table["bias"].abs() <= tolerance) & (table["coverage"] >= MIN_COVERAGE)
    print("Simulated data. A column that is named after an estimator is its mean error.")
    print(table.round(3).to_string())
    sys.exit(0 if table["met"].all() else 1)


if __name__ == "__main__":
    main()
