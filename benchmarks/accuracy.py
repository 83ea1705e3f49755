"""The default search against its peers, which get ten times its CPU time.

    python benchmarks/accuracy.py STORE [--operon-python PYTHON] [--seeds 3] [--real FOLDER]

PYTHON is an interpreter with pyoperon; see operon_client.py. Without it, pyoperon is left out.
Each run is kept as a file in STORE, so the benchmark can be stopped and started again. Delete a
tool's files to run it anew. A peer's run is repeated if it had less than ten times ours. FOLDER
holds events/events_with_car.csv.gz, panel_sec/firm_years.csv.gz and panel_simfin/firm_years.csv.gz.

Targets: an excess risk no higher than pyoperon's, and then half as far from the true form's; the
true form twice as often as any peer at an R-squared of 0.9 or more, or in 90% of runs, with
formulas no larger; a line for a line and a constant for noise in 90% of samples; no pole.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import accuracy_peers as peers
import numpy as np
import pandas as pd
from accuracy_peers import Budget, Model
from accuracy_real import real_tasks
from accuracy_tasks import TASKS, Task, plain_sample
from common import cpu_seconds, show
from operon_client import add_operon_option, start_operon
from threadpoolctl import threadpool_limits

from erclab.analysis import is_same_form, search_formula
from erclab.analysis.formulas.benchmarks import BENCHMARK_FORMS, benchmark_form
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.observations import Observations
from erclab.analysis.simulations.recovery import free_form
from erclab.primitives import OPERATORS, Formula, InputError, Population, parse_formula, toolboxes
from erclab.primitives.exports import export
from erclab.primitives.forms import canonical_forms

Tool = Callable[[pd.DataFrame, np.ndarray, int, Budget], list[Model]]
Tools = dict[str, Tool]
TIMES_OURS = 10
SLOW_PEERS = {"gplearn": peers.gplearn, "deap": peers.deap}
TIMED = ("operon", *SLOW_PEERS)
SMOOTHERS = {"spline": peers.spline, "boosting": peers.boosting}


def erclab(inputs: pd.DataFrame, y: np.ndarray, seed: int, _budget: Budget) -> list[Model]:
    formula = search_formula(inputs, y, seed=seed).formula
    return [Model(formula, export(formula, "sympy"))]


def unseeded(inputs: pd.DataFrame, y: np.ndarray, seed: int, budget: Budget) -> list[Model]:
    """erclab, with every tree that has one of the literature's forms taken out of its start."""
    start = toolboxes._smallest_and_random

    def without_forms(*arguments: Any, **options: Any) -> Population:
        trees, hashes = canonical_forms(start(*arguments, **options), 99)
        forms = [
            replace(free_form(_at_one(benchmark_form(form, name))), inputs=tuple(inputs))
            for form in BENCHMARK_FORMS
            for name in inputs
        ]
        known = canonical_forms(Population.join([f.encode(trees.language) for f in forms]), 99)[1]
        return trees.take(~np.isin(hashes, known))

    with mock.patch.object(toolboxes, "_smallest_and_random", without_forms):
        return erclab(inputs, y, seed, budget)


def true_form(task: Task, inputs: pd.DataFrame, y: np.ndarray, *_: Any) -> list[Model]:
    truth = task.truth
    problem = Problem(truth, Observations(truth.columns_of(inputs), y, np.ones(len(y))))
    fitted = truth.with_values(problem.solve(truth.vector(), 1e-10, 100).vector)
    return [Model(fitted, export(fitted, "sympy"))]


def runs_of(task: Any, seed: int, store: Path, common_tools: Tools) -> Iterator[dict[str, Any]]:
    """Each tool's result on one sample, as the better of its models."""
    tools = {"erclab": erclab, **common_tools}
    if isinstance(task, Task):
        tools["true form"] = partial(true_form, task)
        tools |= {"unseeded": unseeded} if task.is_held_out else {}
    # These two are far behind, and would double the benchmark's time.
    tools |= SLOW_PEERS if task.is_held_out and seed == 0 else {}
    ours = 0.0
    for name, tool in tools.items():
        path = store / f"{name} {task.name} {task.rows} {task.r2} {seed}.json".replace("*", "")
        run = json.loads(path.read_text()) if path.exists() else None
        if run is None or (name in TIMED and run["seconds"] < TIMES_OURS * ours):
            work = partial(tool, *task.sample(seed), seed, Budget(TIMES_OURS * ours, task.noise))
            seconds, models = cpu_seconds(work)
            risks = [task.excess_risk(model.predict(task.fresh)) for model in models]
            found = [{"risk": r, "formula": m.formula} for r, m in zip(risks, models, strict=True)]
            run = {"seconds": models[0].subprocess_seconds or seconds, "models": found}
        for model in run["models"]:
            if "size" not in model:
                model |= describe(model["formula"], task, seed)
        path.write_text(json.dumps(run))
        ours = ours or run["seconds"]
        best = min(run["models"], key=lambda m: (np.nan_to_num(m["risk"]), m["size"]))
        recovered = np.max([model["recovered"] for model in run["models"]])
        yield best | {"tool": name, "seconds": run["seconds"], "recovered": recovered}


def describe(text: str | None, task: Any, seed: int) -> dict[str, float]:
    """One rule for every tool: the size of erclab's canonical form of its formula."""
    if text is None:
        return dict.fromkeys(["size", "recovered", "pole"], np.nan)
    is_asked = isinstance(task, Task) and task.r2 >= 0.9 and task.is_in_language
    inputs = task.sample(seed)[0]
    try:
        formula = _read(text, list(inputs))
        size = free_form(formula).size
    except InputError:  # it holds an overflowed constant
        return {"size": np.nan, "recovered": 0.0 if is_asked else np.nan, "pole": 1.0}
    recovered = float(is_same_form(formula, task.truth, task.fresh[:2000])) if is_asked else np.nan
    return {"size": size, "recovered": recovered, "pole": float(_blows_up(formula, inputs))}


def simulated(store: Path, seeds: int, common_tools: Tools) -> None:
    runs = pd.DataFrame(
        run
        | {"task": task, "rows": task.rows}
        | {"part": "held out" if task.is_held_out else "tuning"}
        | {"inputs": "one" if len(task.inputs) == 1 else "several"}
        for seed in range(seeds)
        for task in TASKS
        for run in runs_of(task, seed, store, common_tools)
    )
    runs["task"] = runs["task"].map(repr)
    groups, columns = ["part", "inputs", "tool"], ["erclab", *common_tools, "true form"]
    risks = runs.groupby([*groups, "task", "rows"], sort=False)["risk"].median().dropna()
    table = runs.groupby(groups, sort=False)[["seconds", "size", "recovered", "pole"]].mean()
    table.insert(0, "excess_risk", _geometric(risks, groups))
    show(table.sort_index(level=[0, 1], sort_remaining=False).reset_index())
    show(_geometric(risks, ["inputs", "tool"]).unstack()[columns].reset_index())
    clean = runs[runs["tool"].isin(["erclab", "operon"])].dropna(subset="recovered")
    for parts in (["part", "tool"], ["tool"]):
        show(clean.groupby(parts)[["recovered", "size"]].mean().reset_index())
    show(_geometric(risks, ["rows", "tool"]).unstack()[columns].reset_index())
    if "operon" not in common_tools:
        return
    ratios = risks.droplevel(["part", "inputs", "rows"]).unstack("tool")[columns].dropna()
    ratios["ratio"] = ratios["erclab"] / ratios["operon"]
    won, lost = (ratios["ratio"] < 1 / 1.1).sum(), (ratios["ratio"] > 1.1).sum()
    print(f"Of {len(ratios)} tasks, by over a tenth: {won} won and {lost} lost. The worst:")
    show(ratios.nlargest(8, "ratio").reset_index())


def real(store: Path, seeds: int, folder: Path, common_tools: Tools) -> None:
    runs = pd.DataFrame(
        run | {"data": task.name, "held_out_r2": 1 - run["risk"]}
        for task in real_tasks(folder)
        for seed in range(seeds)
        for run in runs_of(task, seed, store, common_tools)
    )
    table = runs.groupby(["data", "tool"], sort=False)[["held_out_r2", "size", "seconds"]].median()
    show(table.reset_index())


def plain(samples: int) -> None:
    """How often a constant is returned for noise, and a line for a line."""
    shares = [
        (rows, "line" if slope else "constant", "growing" if growth else "even", np.mean(hits))
        for rows in (75, 2000)
        for slope in (0, 1)
        for growth in (0, 1)
        for drawn in [[plain_sample(rows, slope, growth, seed) for seed in range(samples)]]
        for hits in [[search_formula(*one).formula.size == 1 + 4 * slope for one in drawn]]
    ]
    show(pd.DataFrame(shares, columns=["rows", "truth", "noise", "returned"]))


def _geometric(risks: pd.Series, groups: list[str]) -> pd.Series:
    return np.exp(np.log(risks.clip(upper=1e6)).groupby(groups).mean())


def _at_one(form: Formula) -> Formula:
    return form.with_values(np.ones(len(form.parameters)))


def _read(text: str, inputs: list[str]) -> Formula:
    safe = {replace(OPERATORS[n], name=f"safe_{n}"): OPERATORS[n] for n in ("sqrt", "log")}
    formula = parse_formula(text, inputs, safe)
    return formula.substitute({mask: (plain, OPERATORS["abs"]) for mask, plain in safe.items()})


def _blows_up(formula: Formula, inputs: pd.DataFrame) -> bool:
    """Whether it is undefined, or 1,000 times its largest value on the data, between near rows."""
    rng, rows = np.random.default_rng(0), inputs.sort_values(list(inputs)).to_numpy()
    first, share = rng.integers(len(rows) - 1, size=100_000), rng.random((100_000, 1))
    between = pd.DataFrame(share * rows[first] + (1 - share) * rows[first + 1], columns=[*inputs])
    if not formula.inputs:
        return False
    return not (np.abs(formula(between)) <= 1000 * np.abs(formula(inputs)).max()).all()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=100, help="of each plain truth")
    parser.add_argument("--real", type=Path)
    parser.add_argument("--parts", nargs="+", default=["simulated", "real", "plain"])
    add_operon_option(parser, required=False)
    options = parser.parse_args()
    options.store.mkdir(exist_ok=True)
    search_formula(*TASKS[0].sample(0))  # loads the engine
    with threadpool_limits(1), ExitStack() as stack:
        tools: Tools = SMOOTHERS
        if options.operon_python:
            call_operon = stack.enter_context(start_operon(options.operon_python))
            tools = {"operon": partial(peers.operon, call_operon)} | tools
        if "simulated" in options.parts:
            simulated(options.store, options.seeds, tools)
        if "real" in options.parts and options.real:
            real(options.store, options.seeds, options.real, tools)
        if "plain" in options.parts:
            plain(options.samples)
