"""The default search: forms with fitted constants, on unit-free data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from erclab.analysis.formulas.choice import Contest, description_lengths, front_of
from erclab.analysis.formulas.condensed import Condensed, View
from erclab.analysis.formulas.fitted_task import EXACT, FittedTask, fitted_toolbox, shortlist
from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.nuisance import Nuisance
from erclab.analysis.formulas.observations import Observations, Units, standardise
from erclab.analysis.formulas.prices import (
    form_prices,
    is_linear,
    kind_prices,
    next_extremes,
    shape_prices,
)
from erclab.primitives.evaluation import covering_boxes, evaluate_as_written, values_at
from erclab.primitives.evolution import Run
from erclab.primitives.forms import canonical_forms, fit_constants
from erclab.primitives.formula import Formula, Input
from erclab.primitives.kernels.fitting import Effort
from erclab.primitives.kernels.jit import Floats, Integers
from erclab.primitives.language import Language
from erclab.primitives.operators import OPERATORS
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.simplify import canonical

_SEARCH_BINS, _SEARCH_CELLS, _FINAL_BINS = 96, 512, 1024
_CONTENDERS = 24
_FAR = 1e3  # standard deviations of the target, beyond which one wild value is as bad as another


class FittedSearch:
    """Prepares the runs' task, and turns their results into a front of formulas."""

    def __init__(
        self,
        data: Observations,
        nuisance: Nuisance,
        names: list[str],
        settings: SearchSettings,
        language: Language,
    ) -> None:
        self.data, self.nuisance, self.names, self.settings = data, nuisance, names, settings
        self.adjusted = nuisance.removed_from(data)
        self.standard, self.units = standardise(self.adjusted)
        limit = settings.search_rows or (_SEARCH_BINS if len(names) == 1 else _SEARCH_CELLS)
        condensed, rows = Condensed.of(self.standard, limit), len(self.standard)
        self.cells, view = condensed.means, condensed.view()
        # A margin stops short of an input's own zero, and not of the one that centring made.
        offsets = np.divide(self.units.centres, self.units.scales)[:, np.newaxis]
        boxes = covering_boxes(self.standard.columns + offsets, settings.margin) - offsets
        self.task = FittedTask(
            settings,
            fitted_toolbox(settings, language, rows),
            view.cells.as_rows(),
            view.unexplainable,
            boxes,
            rows,
            condensed if len(condensed.means) < rows else None,
        )

    def conclude(self, runs: list[Run]) -> tuple[list[Formula], Floats, Floats, int]:
        """The front's formulas, description lengths and prices, and the chosen one's place."""
        pools = [shortlist(run.population, self.task.rows) for run in runs]
        contest, formula = self._contest(self.task.polish(Population.join(pools)))
        chosen, sizes, lengths = contest.choose(), contest.sizes, contest.lengths
        front = [i for i in front_of(sizes, contest.losses, lengths) if sizes[i] != sizes[chosen]]
        front = sorted([*front, chosen], key=sizes.__getitem__)
        formulas, place = list(map(formula, front)), front.index(chosen)
        formulas[place] = self.nuisance.curve_of(self._exact(formulas[place], 1e-15))
        return formulas, lengths[front] - lengths[front[0]], contest.prices[front], place

    def _contest(self, pool: Population) -> tuple[Contest, Callable[[int], Formula]]:
        """The best of the pool, fitted to all the data; and a way to each in the user's units."""
        final = Condensed.of(self.standard, _FINAL_BINS if len(self.names) == 1 else len(self.data))
        view = final.view(pool.best())
        finalists = self._refit(pool, view)
        rows = max(len(self.standard) - self.nuisance.count, 2)
        beyond = values_at(finalists, next_extremes(self.standard.columns))
        prices = form_prices(finalists, rows) + kind_prices(finalists, rows)
        prices += shape_prices(finalists, self.cells, beyond)
        kept = _contenders(finalists, description_lengths(finalists.losses, prices, rows))
        if self.nuisance.count:
            kept = self._drop_cancelling(finalists, kept)
        finalists, prices = finalists.take(kept), prices[kept]
        beyond = np.nan_to_num(beyond[kept]).clip(-_FAR, _FAR) / np.sqrt(rows)
        forms = [Formula.from_member(finalists, i, self.names) for i in range(len(finalists))]
        contest = Contest(
            [Problem(form, view.cells) for form in forms],
            finalists.sizes,
            finalists.losses,
            prices,
            beyond,
            is_linear(finalists),
            rows,
            np.bincount(final.cells),
            view.within,
        )

        def in_units(index: int) -> Formula:
            return _in_units(forms[index], self.units, self.cells.columns)

        if not self.nuisance.count:
            return contest, in_units
        # Taking the controls and effects out first leaves wiggles that only the joint fit exposes.
        problems = [self._exact(in_units(index), 1e-7) for index in range(len(forms))]
        total = self.adjusted.total_squares()
        joint = replace(
            contest,
            problems=problems,
            losses=np.maximum([p.rss(p.formula.vector()) for p in problems], EXACT * total),
            beyond=beyond * np.sqrt(total),
            counts=np.ones(len(self.data), np.int64),
            within=np.zeros(len(self.data)),
        )
        return joint, lambda index: self.nuisance.curve_of(problems[index])

    def _drop_cancelling(self, finalists: Population, indices: Integers) -> Integers:
        """Return the ``indices`` of the finalists with no term that a control would cancel."""
        forms = (Formula.from_member(finalists, index, self.names) for index in indices)
        formulas = (_in_units(form, self.units, self.cells.columns) for form in forms)
        return indices[~self.nuisance.find_cancelling_formulas(list(formulas), self.data)]

    def _refit(self, finalists: Population, view: View) -> Population:
        effort = Effort(0, 40, 1e-3 / len(self.standard), view.unexplainable + EXACT)
        fitted = fit_constants(
            finalists, view.cells.as_rows(), self.task.boxes, effort, np.random.default_rng(0)
        )
        # Fitting can turn a sign, and with it the canonical form and its size.
        unscored, forms = canonical_forms(fitted, 2 * fitted.longest)
        scored = evaluate_as_written(unscored, rows=self.standard.as_rows())
        scored = replace(scored, losses=np.maximum(scored.losses, EXACT))
        order = np.argsort(scored.losses, kind="stable")
        return scored.take(order[np.unique(forms[order], return_index=True)[1]])

    def _exact(self, formula: Formula, tolerance: float) -> Problem:
        """Solved on the user's own rows, together with any controls and effects."""
        centres = np.array(self.units.centres)[:, np.newaxis]
        boxes = self.task.boxes * np.array(self.units.scales)[:, np.newaxis] + centres
        problem = self.nuisance.problem(formula, self.data, boxes)
        vector = problem.solve(problem.solve_linear(problem.formula.vector()), tolerance).vector
        return replace(problem, formula=problem.formula.with_values(vector))


def _contenders(finalists: Population, lengths: Floats) -> Integers:
    """The front, and the few with the shortest descriptions."""
    best = np.argsort(lengths, kind="stable")[:_CONTENDERS]
    return np.union1d(best, front_of(finalists.sizes, finalists.losses, lengths))


def _in_units(form: Formula, units: Units, columns: Floats) -> Formula:
    """A form of standard data in the user's units. ``columns`` are standard rows to check it on."""
    add, sub, mul, div = (OPERATORS[name] for name in ("add", "sub", "mul", "div"))
    inputs, scales = [Input(name) for name in form.inputs], np.array(units.scales)[:, np.newaxis]
    form = canonical(replace(form, nodes=(add, units.mean, mul, units.spread, *form.nodes)))
    scaled = form.substitute({x: (div, x, s) for x, s in zip(inputs, units.scales, strict=True)})
    # The canonical form has a constant wherever a scale can lodge, so its shape stays the same.
    # But a high power of a scale can overflow, and then the scales must stay in view.
    lodged = canonical(scaled)
    agrees = np.allclose(lodged.run(columns * scales), form.run(columns), 1e-8, 1e-8 * units.spread)
    return (lodged if agrees and len(lodged.nodes) == len(form.nodes) else scaled).substitute(
        {x: (sub, x, centre) for x, centre in zip(inputs, units.centres, strict=True) if centre}
    )
