"""Starting values for a formula that comes with none, or with ones that lead nowhere."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from erclab.analysis.formulas.least_squares import Problem, Solution
from erclab.analysis.formulas.observations import Observations, bin_rows, cell_means, typical_size
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats

_ROWS = 500
_RETRY_ROWS = 8000
_GUESSES = 120
_DESCENTS = 6
_MAX_ROUNDS = 16


def iterate_solutions(
    problem: Problem, curve: Formula, given: Mapping[str, float]
) -> Iterator[Solution]:
    """Yield solutions from ever more distant starts, for the caller to stop at a proper minimum.

    ``curve`` is the problem's formula without its linear controls.
    """
    names = problem.formula.parameters
    is_missing = np.array([name not in given for name in names])
    if given and problem.linear[is_missing].all():
        yield _solve_from_values(problem, given)
    elif given:
        yield solve_from_guesses(problem, given)
    has_controls = len(names) > len(curve.parameters)
    if has_controls and len(curve.inputs) == 1 and not problem.linear.all():
        # One input can be binned, which loses far less than a subsample of noisy rows does.
        boxes = None if problem.boxes is None else problem.boxes[:, :1]
        alone = Problem(curve, replace(problem.data, columns=problem.data.columns[:1]), boxes)
        vector = solve_from_guesses(_smaller(alone, _ROWS), {}).vector
        yield _solve_from_values(problem, dict(zip(curve.parameters, vector, strict=True)))
        if len(problem.data) > _ROWS:
            return
    yield solve_from_guesses(problem, {})
    if len(problem.data) > _ROWS and len(problem.data.columns) > 1:
        yield solve_from_guesses(problem, {}, row_limit=_RETRY_ROWS)


def _solve_from_values(problem: Problem, given: Mapping[str, float]) -> Solution:
    """Start at the ``given`` values, and at the best values of the linear parameters left."""
    names = problem.formula.parameters
    start = np.array([given.get(name, 0.0) for name in names], float)
    is_missing = np.array([name not in given for name in names])
    if is_missing.any():
        start[is_missing] += problem.step(start, is_missing)
    return problem.solve(start)


def solve_from_guesses(
    problem: Problem, given: Mapping[str, float], steps: int | None = None, row_limit: int = _ROWS
) -> Solution:
    """The best minimum from many starts, all of which share the ``given`` values.

    Only nonlinear parameters are guessed, at the scales of the data; the linear ones are solved.
    Later rounds keep the best point but for a few parameters. The guesses are fixed, so the same
    data gives the same fit.
    """
    names, rng = problem.formula.parameters, np.random.default_rng(0)
    if problem.linear.all():
        return problem.solve(np.zeros(len(names)))
    guessed = ~problem.linear & np.array([name not in given for name in names])
    count, small = int(guessed.sum()), _smaller(problem, row_limit)
    best = Solution(np.array([given.get(name, 0.0) for name in names], float), math.inf)
    for _ in range(min(max(1, 3 * count - 3), _MAX_ROUNDS)):
        shape = (_GUESSES if count else 1, len(names))
        redrawn = guessed & ((best.rss == math.inf) | (rng.random(shape) * count < 2))
        starts = np.where(redrawn, _guesses(problem.data, shape, rng), best.vector)
        starts = np.where(problem.linear, 0.0, starts[redrawn.any(axis=1) | (count == 0)])
        best = min([best, *_descend(small, starts)], key=lambda solution: solution.rss)
    if best.rss == math.inf:
        return best
    return problem.solve(_prefer_positive(small, best, guessed), steps=steps)


def _smaller(problem: Problem, row_limit: int) -> Problem:
    if len(problem.data) <= row_limit:
        return problem
    data = _few_rows(problem.data, row_limit)
    is_enough = len(data) > len(problem.formula.parameters)
    return replace(problem, data=data, effects=None) if is_enough else problem


def _descend(problem: Problem, starts: Floats) -> list[Solution]:
    solved = sorted(map(problem.solve_linear, starts), key=problem.rss)
    return [problem.solve(start, 1e-10, 40 * len(start)) for start in solved[:_DESCENTS]]


def _guesses(data: Observations, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Numbers like 1, like an input's values or their spread, or like the inverse of one."""
    sizes = [1.0, 1.0, 1 / (np.abs(data.target).mean() or 1.0)]
    for column in data.columns[data.columns.any(axis=1)]:
        typical = typical_size(column)
        sizes += [typical, 1 / typical, 1 / typical, typical**-2, column.std() / 3 or typical]
    signs = np.where(rng.random(shape) < 0.75, 1.0, -1.0)
    guesses = signs * rng.choice(sizes, shape) * np.exp(rng.normal(0, 1.2, shape))
    places = rng.choice(data.columns.ravel(), shape) if data.columns.size else guesses
    return np.where((rng.random(shape) < 0.15) & (places != 0), places, guesses)


def _prefer_positive(problem: Problem, solution: Solution, guessed: np.ndarray) -> Floats:
    """b*atan(c*x) is also (-b)*atan(-c*x). Of such twins, take the one with c above zero."""
    vector = solution.vector
    for place in np.flatnonzero(guessed & (vector < 0)):
        mirrored = problem.solve_linear(np.where(np.arange(len(vector)) == place, -vector, vector))
        if problem.rss(mirrored) <= solution.rss * (1 + 1e-9):
            vector = mirrored
    return vector


def _few_rows(data: Observations, row_limit: int) -> Observations:
    """The means of bins of one input, or an even sample of the rows of several."""
    if len(data.columns) == 1:
        return cell_means(data, bin_rows(data.columns[0], row_limit))
    return data.take(np.linspace(0, len(data) - 1, min(row_limit, len(data))).round().astype(int))
