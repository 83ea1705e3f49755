"""The other tools. Each takes inputs, a target, a seed and a budget, and gives its models."""

import operator
import random
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import DeapTree
from deap import algorithms, base, gp, tools
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor as Gplearn
from operon_client import OperonCall
from scipy.linalg import block_diag
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import SplineTransformer


class Model(NamedTuple):
    predict: Callable[[pd.DataFrame], np.ndarray]
    formula: str | None = None
    subprocess_seconds: float | None = None  # the search's CPU time, if another process ran it


class Budget(NamedTuple):
    seconds: float  # of CPU time
    noise: float  # the true standard deviation, which only pyoperon can use


def operon(
    call_operon: OperonCall, inputs: pd.DataFrame, y: np.ndarray, seed: int, budget: Budget
) -> list[Model]:
    """Its choices by MDL and by BIC, which can predict until its next search.

    The settings are the best of a few tried on tuning tasks.
    """
    settings = {
        "allowed_symbols": "add,sub,mul,div,abs,atan,tanh,sqrt,log,exp,square,constant,variable",
        "objectives": ["r2", "length"],
        "uncertainty": [max(budget.noise, 1e-4 * y.std())],
        "generations": 10**6,
        "max_evaluations": 10**12,
        "random_state": seed,
        "population_size": 300 if len(y) <= 1000 else 100 if len(y) <= 10_000 else 50,
        "optimizer_iterations": 8,
        "max_length": 20 if inputs.shape[1] == 1 else 35,
    }
    seconds, formulas = call_operon(
        "search_formulas", _with_signs(inputs), y, _names(inputs), budget.seconds, settings
    )

    def evaluate_model(index: int, new: pd.DataFrame) -> np.ndarray:
        return call_operon("evaluate_model", index, _with_signs(new))

    return [Model(partial(evaluate_model, i), text, seconds) for i, text in enumerate(formulas)]


def gplearn(inputs: pd.DataFrame, y: np.ndarray, seed: int, budget: Budget) -> list[Model]:
    extra = {"atan": np.arctan, "tanh": np.tanh, "exp": _safe_exp, "square": np.square}
    functions = ["add", "sub", "mul", "div", "abs", "sqrt", "log"] + [
        make_function(function=_plain(function), name=name, arity=1, wrap=False)
        for name, function in extra.items()
    ]
    search = Gplearn(
        population_size=500,
        generations=0,
        init_depth=(2, 4),
        function_set=functions,
        metric="mse",
        warm_start=True,
        random_state=seed,
    )
    deadline = time.process_time() + budget.seconds
    with np.errstate(all="ignore"):
        while time.process_time() < deadline:
            search.set_params(generations=search.generations + 1)
            search.fit(_with_signs(inputs), (y - y.mean()) / y.std())
    return [_rescaled(lambda new: search.predict(_with_signs(new)), str(search), inputs, y)]


def deap(inputs: pd.DataFrame, y: np.ndarray, seed: int, budget: Budget) -> list[Model]:
    pset = gp.PrimitiveSet("plain", 2 * inputs.shape[1], prefix="X")
    binary = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": np.divide}
    for name, function in binary.items():
        pset.addPrimitive(function, 2, name)
    for name in ("abs", "atan", "tanh", "exp", "square"):
        pset.addPrimitive(getattr(np, name), 1, name)
    pset.addPrimitive(lambda u: np.sqrt(np.abs(u)), 1, "sqrt")
    pset.addPrimitive(lambda u: np.log(np.abs(u)), 1, "log")
    pset.addEphemeralConstant("number", _NUMBER)
    columns, target = _with_signs(inputs).T.copy(), (y - y.mean()) / y.std()

    def evaluate(tree: DeapTree) -> tuple[float]:
        loss = np.mean((gp.compile(tree, pset)(*columns) - target) ** 2)
        return (np.nan_to_num(loss, nan=np.inf),)

    toolbox, limit, best = base.Toolbox(), gp.staticLimit(len, 35), tools.HallOfFame(1)
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=5)
    toolbox.register("mate", limit(gp.cxOnePoint))
    grow = partial(gp.genGrow, min_=0, max_=2)
    toolbox.register("mutate", limit(gp.mutUniform), expr=grow, pset=pset)
    random.seed(seed)
    trees = [DeapTree(gp.genHalfAndHalf(pset, 1, 3)) for _ in range(300)]
    deadline = time.process_time() + budget.seconds
    with np.errstate(all="ignore"):
        while time.process_time() < deadline:
            algorithms.eaSimple(trees, toolbox, 0.8, 0.2, 1, halloffame=best, verbose=False)

    def predict(new: pd.DataFrame) -> np.ndarray:
        return gp.compile(best[0], pset)(*_with_signs(new).T) + np.zeros(len(new))

    return [_rescaled(predict, str(best[0]), inputs, y)]


def spline(inputs: pd.DataFrame, y: np.ndarray, _seed: int, _budget: Budget) -> list[Model]:
    """Cubic splines on quantile knots, added over the inputs, with a penalty chosen by GCV."""
    bases = [
        SplineTransformer(knots=knots[:, np.newaxis], extrapolation="constant")
        for knots in (np.unique(np.quantile(inputs[n], np.linspace(0, 1, 20))) for n in inputs)
    ]
    for basis, name in zip(bases, inputs, strict=True):
        basis.fit(inputs[[name]])

    def design(new: pd.DataFrame) -> np.ndarray:
        return np.hstack([b.transform(new[[n]]) for b, n in zip(bases, inputs, strict=True)])

    bends = block_diag(*(np.diff(np.eye(b.n_features_out_), 2, axis=0) for b in bases))
    columns = design(inputs)
    gram, moments = columns.T @ columns, columns.T @ y

    def fit(penalty: float) -> tuple[float, np.ndarray]:
        inverse = np.linalg.pinv(gram + penalty * bends.T @ bends, hermitian=True)
        coefficients, used = inverse @ moments, np.trace(inverse @ gram)
        return ((y - columns @ coefficients) ** 2).sum() / (len(y) - used) ** 2, coefficients

    coefficients = min(map(fit, np.logspace(-6, 6, 25)), key=operator.itemgetter(0))[1]
    return [Model(lambda new: design(new) @ coefficients)]


def boosting(inputs: pd.DataFrame, y: np.ndarray, seed: int, _budget: Budget) -> list[Model]:
    model = HistGradientBoostingRegressor(
        max_iter=500,
        max_depth=3,
        min_samples_leaf=max(5, min(20, len(y) // 20)),
        early_stopping=True,
        validation_fraction=0.2,
        random_state=seed,
    )
    return [Model(model.fit(inputs, y).predict)]


_NUMBER = partial(random.uniform, -2, 2)


def _plain(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda u: function(u)  # gplearn counts a function's arguments in its code


def _safe_exp(u: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(u, 50))


def _with_signs(inputs: pd.DataFrame) -> np.ndarray:
    return np.hstack([inputs, np.sign(inputs)])


def _names(inputs: pd.DataFrame) -> list[str]:
    return [*inputs, *(f"sign({name})" for name in inputs)]


def _rescaled(predict: Callable[..., Any], text: str, inputs: pd.DataFrame, y: np.ndarray) -> Model:
    """With the best intercept and slope, which neither tool fits. Its sqrt and log take abs."""

    def column(new: pd.DataFrame) -> np.ndarray:
        with np.errstate(all="ignore"):
            return predict(new)

    line = LinearRegression().fit(column(inputs)[:, np.newaxis], y)
    intercept, slope = float(line.intercept_), float(line.coef_[0])
    text = re.sub(r"X(\d+)", lambda name: _names(inputs)[int(name[1])], text)
    text = re.sub(r"\b(sqrt|log)\(", r"safe_\1(", text)
    return Model(lambda new: intercept + slope * column(new), f"{intercept} + {slope}*{text}")
