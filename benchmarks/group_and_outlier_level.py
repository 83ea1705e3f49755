"""How often tests of groups, tests within firms and tests on wrong surprises reject a true null.

    python benchmarks/group_and_outlier_level.py EVENTS [--samples 400] [--only TEXT]

Every call has its function's defaults. The target is at most 7.5% at the 5% level; a cell whose
name starts with "power" has a false null. ``covered`` is the percentage of groups' ERC intervals
that cover the truth, where that is known.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import read_real_events, show
from level_and_power import until_decided
from response_designs import TRUTHS, Population

from erclab.analysis import fit_by_group, fit_formula, nonlinearity_test
from erclab.analysis.inference.within_firm import run_within_firm_test
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.samples.winsorising import unclipped, winsor_limits

type Cell = Callable[[np.random.Generator], dict[str, float]]

SLOPE = 2.0


def split_real_events(
    events: pd.DataFrame, column: str, absorb: list[str], rng: np.random.Generator
) -> dict[str, float]:
    """Compare random halves of the firms or of the quarters, among 600 real firms."""
    rows = events[events["firm"].isin(rng.choice(events["firm"].unique(), 600, replace=False))]
    codes = pd.factorize(rows[column])[0]
    halves = (rng.permutation(codes.max() + 1) % 2)[codes]
    fit = fit_formula("a + b*x", rows, "car", firm="firm", period="quarter", absorb=absorb)
    return {"rejected": fit_by_group(fit, halves, seed=rng).pvalue <= 0.05}


def compare_simulated_groups(
    population: Population, group_count: int, difference: float, rng: np.random.Generator
) -> dict[str, float]:
    """Compare groups of 200 firms over 24 dates, with slopes that vary by chance within groups."""
    drawn = pd.DataFrame(population.draw_panel(200, 24, rng))
    groups, x = drawn["firm"] % group_count, drawn["x"].clip(-0.02, 0.02)
    is_firm = group_count == 200
    means = SLOPE + difference * (np.arange(group_count) % 2)
    shocks = rng.normal(size=200)[drawn["firm"]] * (not is_firm)
    shocks += rng.normal(size=(group_count, 24))[groups, drawn["period"]]
    size = groups % 2 * x * 50 + rng.normal(size=len(x))  # it moves with one group's surprises
    rows = drawn.assign(x=x, size=size, y=(means[groups] + shocks) * x + size / 50 + drawn["noise"])
    options = {"firm": "firm", "period": "period", "controls": ["size"], "absorb": ["period"]}
    result = fit_by_group(fit_formula("a + b*x", rows, "y", **options), groups, seed=rng)
    table = result.groups.dropna(subset="erc")
    truths = means[table["group"]]
    error = table["erc"].mean() - truths.mean()
    return {
        "rejected": result.pvalue <= 0.05,
        "covered": ((table["erc_low"] <= truths) & (truths <= table["erc_high"])).mean(),
        "mean covered": abs(error) <= 1.96 * result.mean_erc_std_error if is_firm else np.nan,
    }


def pool_firms(
    population: Population, shape: tuple[int, int], is_curved: bool, rng: np.random.Generator
) -> dict[str, float]:
    """Test within firms whose slopes fall as the spread of their surprises rises."""
    drawn = population.draw_panel(*shape, rng)
    spreads = rng.lognormal(0, 1, shape[0])[drawn["firm"]]
    x = spreads * drawn["x"].clip(-0.01, 0.01)
    y = (TRUTHS["arctan"](x / spreads) if is_curved else 8 * x / spreads) + drawn["noise"]
    sample = RegressionSample.from_arrays(x, y, firm=drawn["firm"], period=drawn["period"])
    pvalue = run_within_firm_test(sample.select_rows(unclipped(x, winsor_limits(x, 0.01))))
    return {"rejected": pvalue <= 0.05}


def corrupt_surprises(
    population: Population, row_count: int, rng: np.random.Generator
) -> dict[str, float]:
    """Test a true line when one surprise in 200 is 100 times too large."""
    drawn = population.draw_cross_section(row_count, rng)
    x, y = drawn["x"], SLOPE * drawn["x"] + drawn["noise"]
    recorded = np.where(np.arange(row_count) % 200 == 0, 100 * x, x)
    pvalue = nonlinearity_test(recorded, y, seed=rng, runner=until_decided).pvalue
    return {"rejected": pvalue <= 0.05}


def list_cells(path: Path) -> Iterator[tuple[str, Cell]]:
    events, population = read_real_events(path), Population.from_file(path)
    events["quarter"] = events["date"].dt.to_period("Q")
    events["x"] = events["surprise"].clip(*winsor_limits(events["surprise"], 0.01))
    for column in ("firm", "quarter"):
        yield f"groups: real halves by {column}", partial(split_real_events, events, column, [])
        effects = partial(split_real_events, events, column, ["firm", "period"])
        yield f"groups: real halves by {column}, effects absorbed", effects
    for count in (2, 10, 200):
        yield f"groups: {count} simulated", partial(compare_simulated_groups, population, count, 0)
    yield "power, groups: 2 simulated", partial(compare_simulated_groups, population, 2, 2)
    for shape in ((5, 60), (30, 10), (125, 40), (1000, 5)):
        name = f"within firms: {shape[0]} firms, {shape[1]} dates"
        yield name, partial(pool_firms, population, shape, False)
    yield "power, within firms: 125 firms", partial(pool_firms, population, (125, 40), True)
    for row_count in (200, 2000):
        yield f"wrong surprises: {row_count}", partial(corrupt_surprises, population, row_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="keep the cells whose name has this text")
    options = parser.parse_args()
    records = []
    for index, (name, cell) in enumerate(list_cells(options.events)):
        if options.only in name:
            seeds = ([options.seed, index, sample] for sample in range(options.samples))
            outcomes = pd.DataFrame(cell(np.random.default_rng(seed)) for seed in seeds)
            records.append({"cell": name} | dict(100 * outcomes.astype(float).mean()))
            print(*records[-1].values(), sep="\t", flush=True)
    show(pd.DataFrame(records))


if __name__ == "__main__":
    main()
