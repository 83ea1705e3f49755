"""Two tests of a null curve whose p-values stay valid although a search chose the alternative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from erclab.analysis.formulas.benchmarks import BENCHMARK_FORMS, benchmark_form
from erclab.analysis.formulas.fit import fit_formula
from erclab.analysis.formulas.observations import as_numbers, require_same_order
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.inference.departures import TEST_SEARCH, DepartureSearch
from erclab.analysis.inference.resampling import MAX_DRAWS
from erclab.analysis.inference.score import (
    Dependence,
    FittedNull,
    convert_score_to_t,
    list_test_effects,
)
from erclab.analysis.inference.within_firm import run_within_firm_test
from erclab.analysis.parallel import Runner, Seed, Unit, one_thread, run_units, spawn_units
from erclab.analysis.regression.sample import RegressionSample
from erclab.analysis.samples.holdout import last_by_date, random_share
from erclab.analysis.samples.winsorising import unclipped, winsor_limits
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula
from erclab.primitives.settings import SearchSettings

MIN_ROWS = 15
_DRAWS_A_UNIT = 10


@dataclass(frozen=True)
class NonlinearityTest:
    """The result of `nonlinearity_test` or `split_test`.

    Attributes
    ----------
    pvalue
        Small if the null's curve has the wrong shape.
    method
        "bootstrap" or "split".
    score
        The robust z statistic of ``term``. Only ``pvalue`` allows for the search.
    term
        The best addition to the null, fixed or searched, up to its scale.
    rows, left_out
        The rows that were tested, and those left out because they were clipped.
    dependence
        In words.
    effective_rows
        How many rows of equal say would carry the score as these do.
    within_firm_pvalue
        Of the null that each firm has a straight line of its own. If only ``pvalue`` is small, the
        bend may come from pooling firms whose slopes differ. It is NaN without ``firm``, with too
        few rows a firm, or for another null than the line.
    draws
        Each bootstrap draw's statistic, to compare with ``statistic``.
    """

    pvalue: float
    method: str
    null: str
    statistic: float
    score: float
    term: Formula | None
    rows: int
    left_out: int
    dependence: str
    effective_rows: float
    within_firm_pvalue: float
    draws: np.ndarray = field(repr=False)


def nonlinearity_test(
    x: Any,
    y: Any,
    *,
    null: str = "line",
    draws: int = 199,
    seed: Seed = 0,
    n_jobs: int | None = 1,
    limits: tuple[float, float] | None = None,
    winsorise: float = 0.01,
    firm: Any = None,
    period: Any = None,
    weights: Any = None,
    controls: Any = None,
    absorb: Sequence[str] = (),
    settings: SearchSettings = TEST_SEARCH,
    runner: Runner | None = None,
) -> NonlinearityTest:
    """Test a null curve by a wild bootstrap that repeats the whole search in every draw.

    The statistic is the squared robust score of the best term to add to the null: a fixed S, a
    fixed V, or what a search finds, which pays more as it grows. The data and every draw get
    the same search, and p = (1 + draws at least as large) / (draws + 1).

    Parameters
    ----------
    x, y : array_like, rows
        The surprise and the return.
    null
        A name in `BENCHMARK_FORMS`, or a formula in ``x``.
    limits
        The winsorising limits. Rows beyond them are left out, since clipping bends a straight
        line, and so do a few wrong surprises. So are rows that tie for an extreme of ``x``, as
        those of a winsorised column do.
    winsorise
        Without ``limits``, they cut this fraction off each tail of ``x``; 0 keeps every row.
    firm, period, weights : array_like, rows
        Give ``period`` for any panel. Each is clustered by if it has 8 groups or more; with fewer
        periods than that, their effects are absorbed.
    controls : DataFrame, rows x controls
    absorb
        Fixed effects: "firm", "period" or both.
    settings
        The search of each draw, with fitted constants.
    runner
        In place of plain joblib with ``n_jobs``; see `erclab.analysis.parallel`.
    """
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is {draws}. Give 1 to {MAX_DRAWS:,}, such as 199.")
    whole = _table(x, y, firm, period, weights, controls)
    limits = winsor_limits(whole["x"], winsorise) if limits is None else limits
    frame = whole[unclipped(whole["x"], limits)]
    with one_thread():
        fitted, dependence = _fit_null(null, frame, absorb)
        left_out, within = len(whole) - len(frame), _test_within_firms(null, frame, absorb)
        describe = partial(_result, "bootstrap", null, fitted, dependence, left_out, within)
        if fitted.is_exact:
            return describe(1.0, None)
        search = _search(fitted, dependence, settings)
        first, *units = spawn_units("bootstrap", 1 + -(-draws // _DRAWS_A_UNIT), seed)
        observed = search.run(fitted, np.random.default_rng(first.seed))
        job = _Draws(search, fitted, observed.statistic)
        batches = (runner or partial(run_units, jobs=n_jobs))(_Draws.run, job, units)
        statistics = np.concatenate(list(batches))[:draws]
        pvalue = (1 + (statistics >= observed.statistic).sum()) / (len(statistics) + 1)
        return describe(pvalue, observed.term(), observed.statistic, statistics)


def split_test(
    x: Any,
    y: Any,
    *,
    held_out: Any = 0.3,
    null: str = "line",
    seed: Seed = 0,
    limits: tuple[float, float] | None = None,
    winsorise: float = 0.01,
    firm: Any = None,
    period: Any = None,
    weights: Any = None,
    controls: Any = None,
    absorb: Sequence[str] = (),
    settings: SearchSettings = TEST_SEARCH,
) -> NonlinearityTest:
    """Search on one part of the rows, freeze the term, and test it once on the other part.

    The first part fixes the term's sign too, so the robust score test is one-sided. It is quicker
    than `nonlinearity_test`, which explains the terms and the other parameters, and has less power.

    Parameters
    ----------
    held_out : float, or array_like of bool
        The rows to test on; or their share: the last by ``period``, or else a random one.
    """
    whole = _table(x, y, firm, period, weights, controls)
    if np.ndim(held_out):
        require_same_order(x, held_out)
        is_held = as_numbers(held_out, "held_out", len(x))[whole.index] > 0
    elif not 0 < held_out < 1:
        raise InputError(f"held_out is {held_out}. Give a share between 0 and 1.")
    elif "period" in whole:
        is_held = last_by_date(whole["period"], held_out)
    else:
        is_held = random_share(len(whole), held_out, seed)
    _require_rows(int((~is_held).sum()))
    limits = winsor_limits(whole["x"][~is_held], winsorise) if limits is None else limits
    is_kept = unclipped(whole["x"], limits)
    frame, is_held = whole[is_kept], is_held[is_kept]
    with one_thread():
        fitted, searched_dependence = _fit_null(null, frame[~is_held], absorb)
        tested, dependence = _fit_null(null, frame[is_held], absorb)
        left_out, within = len(whole) - len(frame), _test_within_firms(null, frame, absorb)
        describe = partial(_result, "split", null, tested, dependence, left_out, within)
        if fitted.is_exact or tested.is_exact:
            return describe(1.0, None)
        search = _search(fitted, searched_dependence, settings)
        term = search.run(fitted, np.random.default_rng(seed)).term()
        score, count = _score(term, tested, dependence)[0], dependence.count
        pvalue = special.stdtr(count - 1, -convert_score_to_t(score, count))
        return describe(pvalue, term, score)


@dataclass(frozen=True)
class _Draws:
    search: DepartureSearch
    null: FittedNull
    observed: float

    def run(self, unit: Unit) -> np.ndarray:
        # A stream of its own, so that the signs do not depend on how much the search draws.
        rng = np.random.Generator(np.random.PCG64(unit.seed).jumped())
        # A draw that the null fits exactly counts against rejecting it.
        return np.array(
            [
                self.search.run(null, rng).statistic if null.residuals.any() else np.inf
                for null in self._nulls(unit)
            ]
        )

    def floors(self, unit: Unit) -> np.ndarray:
        """What `run` gives at least, from the fixed terms alone. It costs no search."""
        return np.array([self.search.fixed.best(null).statistic for null in self._nulls(unit)])

    def _nulls(self, unit: Unit) -> Iterator[FittedNull]:
        rng = np.random.default_rng(unit.seed)
        for _ in range(_DRAWS_A_UNIT):
            yield self.null.redrawn(self.search.dependence.draw_signs(rng))


def _table(x: Any, y: Any, firm: Any, period: Any, weights: Any, controls: Any) -> pd.DataFrame:
    """Return the rows of positive weight, sorted so that the input's order cannot matter."""
    require_same_order(x, y, firm, period, weights, controls)
    x = as_numbers(np.squeeze(np.asarray(x), 1) if np.shape(x)[1:] == (1,) else x, "x")
    panel = Panel.checked(firm, period, len(x))
    named = {} if controls is None else pd.DataFrame(controls).add_prefix("control ")
    numbers = {"y": y, "weight": weights, **named}
    columns = {"period": panel.periods, "firm": panel.firms, "x": x}
    columns |= {n: as_numbers(v, n, len(x)) for n, v in numbers.items() if v is not None}
    frame = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
    frame = frame[frame["weight"] != 0] if "weight" in frame else frame
    _require_rows(len(frame))
    return frame.sort_values(list(frame))


def _require_rows(row_count: int) -> None:
    if row_count < MIN_ROWS:
        raise InputError(f"There are {row_count} rows to test on. Give at least {MIN_ROWS}.")


def _test_within_firms(null: str, frame: pd.DataFrame, absorb: Sequence[str]) -> float:
    if null != "line" or "firm" not in frame:
        return np.nan
    sample = RegressionSample.from_arrays(
        frame["x"],
        frame["y"],
        firm=frame["firm"],
        period=frame.get("period"),
        weights=frame.get("weight"),
        controls=frame.filter(like="control "),
        absorb=absorb,
    )
    try:
        return run_within_firm_test(sample)
    except InputError:  # the firms' lines are not identified beside the controls and effects
        return np.nan


def _fit_null(
    null: str, frame: pd.DataFrame, absorb: Sequence[str]
) -> tuple[FittedNull, Dependence]:
    _require_rows(len(frame))
    form = benchmark_form(null) if null in BENCHMARK_FORMS or null.isidentifier() else null
    panel = Panel.checked(frame.get("firm"), frame.get("period"), len(frame))
    fit = fit_formula(
        form,
        frame.drop(columns=["firm", "period", "weight"], errors="ignore"),
        "y",
        cov="classical",
        weights=frame.get("weight"),
        firm=panel.firms,
        period=panel.periods,
        controls=[name for name in frame if name.startswith("control ")],
        absorb=list_test_effects(panel, absorb),
        pole_free=True,
    )
    if fit.formula.inputs[:1] != ("x",):
        raise InputError(f"The null {null!r} must be a formula in x, such as a + b*x.")
    return FittedNull.at(fit.problem, fit.formula.vector()), Dependence(fit.errors.panel, fit.nobs)


def _search(null: FittedNull, dependence: Dependence, settings: SearchSettings) -> DepartureSearch:
    if settings.constants != "fitted":
        raise InputError("The test searches with fitted constants. Set constants to 'fitted'.")
    return DepartureSearch(null, dependence, settings)


def _score(term: Formula, null: FittedNull, dependence: Dependence) -> tuple[float, float]:
    """A term's score, and the effective number of rows behind it."""
    values = term({"x": null.problem.data.columns[0]})
    shares = (null.leftover(values * null.problem.root_weights) * null.residuals) ** 2
    effective = shares.sum() ** 2 / (shares**2).sum() if shares.any() else 0.0
    return float(null.scores(values[:, np.newaxis], dependence)[0]), float(effective)


def _result(
    method: str,
    name: str,
    null: FittedNull,
    dependence: Dependence,
    left_out: int,
    within_firm_pvalue: float,
    pvalue: float,
    term: Formula | None,
    statistic: float = 0.0,
    draws: Any = (),
) -> NonlinearityTest:
    rows = len(null.residuals)
    score, effective = (0.0, rows) if term is None else _score(term, null, dependence)
    return NonlinearityTest(
        float(pvalue),
        method,
        name,
        statistic,
        score,
        term,
        rows,
        left_out,
        dependence.name,
        effective,
        within_firm_pvalue,
        np.asarray(draws),
    )
