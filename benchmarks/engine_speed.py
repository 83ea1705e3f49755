"""Trees a second in the whole generation loop: erclab, pyoperon, plain DEAP and gplearn.

    python benchmarks/engine_speed.py --operon-python PYTHON

PYTHON is an interpreter with pyoperon; see operon_client.py.

One core each; + - * /; 3,000 trees; tournaments of 5; no constant fitting; every tree evaluated.
No two of these programs limit size in the same way, so erclab gets the lowest depth limit at which
its trees are on average no smaller than pyoperon's. Each time is the best of three.
Target: 5 times pyoperon on 100 rows, and 4 times on 10,000.
"""

import argparse
import operator
import random
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DeapTree, cpu_seconds, show
from deap import algorithms, base, gp, tools
from gplearn.genetic import SymbolicRegressor as Gplearn
from operon_client import OperonCall, add_operon_option, start_operon

from erclab import primitives

POPULATION, GENERATIONS, SLOW_GENERATIONS = 3000, 40, 4


class Speed(NamedTuple):
    program: str
    mean_nodes: float
    trees_a_second: float


def time_erclab(x: np.ndarray, y: np.ndarray, operators: str, nodes: float) -> Speed:
    def run(depth: int) -> primitives.Run:
        settings = replace(
            primitives.preset("paper"),
            operators=operators,
            generations=GENERATIONS,
            initial_depth=6,
            max_depth=depth,
            reproduction=0.0,
            crossover=0.75,
            mutation=0.25,
            select="tournament",
        )
        toolbox = primitives.build_toolbox(settings, primitives.build_language(settings, 1))
        rows = primitives.prepare_rows(x[np.newaxis], y)
        toolbox.register("evaluate", primitives.evaluate_as_written, rows=rows)
        return primitives.evolve(toolbox, settings, np.random.default_rng(0))

    depth = next(d for d in range(6, 50) if np.mean(run(d).logbook.select("mean_size")) >= nodes)
    seconds = min(cpu_seconds(partial(run, depth))[0] for _ in range(3))
    sizes, trees = run(depth).logbook.select("mean_size", "evaluations")
    return Speed(f"erclab, {operators}", np.mean(sizes), sum(trees) / seconds)


def time_operon(call_operon: OperonCall, x: np.ndarray, y: np.ndarray) -> Speed:
    def run_search(objective: str, generations: int = GENERATIONS) -> tuple[float, int, float]:
        settings = {
            "allowed_symbols": "add,sub,mul,div,constant,variable",
            "population_size": POPULATION,
            "generations": generations,
            "max_evaluations": 10**9,
            "initialization_max_length": 50,
            "optimizer_iterations": 0,
            "objectives": [objective],
            "epsilon": 0.0,
            "n_threads": 1,
            "random_state": 0,
        }
        return call_operon("time_generations", x[:, np.newaxis], y, settings)

    seconds, generations, _, objective = min((*run_search(n), n) for n in ("r2", "mse") * 3)
    # It keeps no log, so sample the sizes from shorter runs with the same seed.
    nodes = np.mean([run_search(objective, count)[2] for count in range(4, GENERATIONS, 8)])
    return Speed("pyoperon", nodes, POPULATION * (generations + 1) / seconds)


def time_deap(x: np.ndarray, y: np.ndarray) -> Speed:
    pset = gp.PrimitiveSet("plain", 1)
    for function in (operator.add, operator.sub, operator.mul, np.divide):
        pset.addPrimitive(function, 2)
    pset.addEphemeralConstant("number", partial(random.random))
    sizes = []

    def evaluate(tree: DeapTree) -> tuple[float]:
        sizes.append(len(tree))
        return (np.nan_to_num(((gp.compile(tree, pset)(x) - y) ** 2).sum(), nan=np.inf),)

    toolbox, limit = base.Toolbox(), gp.staticLimit(len, 63)
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=5)
    toolbox.register("mate", limit(gp.cxOnePoint))
    toolbox.register(
        "mutate", limit(gp.mutUniform), expr=partial(gp.genGrow, min_=1, max_=2), pset=pset
    )

    def run() -> None:
        trees = [DeapTree(gp.genFull(pset, 4, 4)) for _ in range(POPULATION)]
        algorithms.eaSimple(trees, toolbox, 1.0, 0.25, SLOW_GENERATIONS, verbose=False)

    random.seed(0)
    with np.errstate(all="ignore"):
        seconds = cpu_seconds(run)[0]
    return Speed("DEAP with NumPy", np.mean(sizes), len(sizes) / seconds)


def time_gplearn(x: np.ndarray, y: np.ndarray) -> Speed:
    model = Gplearn(
        population_size=POPULATION,
        generations=SLOW_GENERATIONS,
        tournament_size=5,
        init_depth=(4, 4),
        init_method="full",
        parsimony_coefficient=0.0,
        metric="mse",
        random_state=0,
    )
    seconds = cpu_seconds(lambda: model.fit(x[:, np.newaxis], y))[0]
    sizes = model.run_details_["average_length"]
    return Speed("gplearn", np.mean(sizes), POPULATION * len(sizes) / seconds)


def compare_speeds(call_operon: OperonCall) -> None:
    for rows in (100, 10_000):
        rng = np.random.default_rng(0)
        x = rng.normal(size=rows)
        y = np.arctan(3 * x) + rng.normal(0, 0.3, rows)
        operon = time_operon(call_operon, x, y)
        ours = [time_erclab(x, y, name, operon.mean_nodes) for name in ("arithmetic", "wide")]
        table = pd.DataFrame([*ours, operon, time_deap(x, y), time_gplearn(x, y)])
        table["times_pyoperon"] = table["trees_a_second"] / operon.trees_a_second
        show(table.assign(rows=rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_operon_option(parser, required=True)
    with start_operon(parser.parse_args().operon_python) as call_operon:
        compare_speeds(call_operon)
