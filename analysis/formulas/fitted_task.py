"""One run of the default search, and the polishing of what the runs found."""

import copy
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from deap import base

from erclab.analysis.formulas.choice import description_lengths
from erclab.analysis.formulas.condensed import Condensed
from erclab.analysis.formulas.prices import form_prices
from erclab.primitives.evaluation import evaluate_as_written
from erclab.primitives.evolution import Run, evolve
from erclab.primitives.forms import FormFitter, fit_counts
from erclab.primitives.kernels.fitting import Effort
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.kernels.tables import Rows
from erclab.primitives.language import Language
from erclab.primitives.neighbours import neighbours
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.toolboxes import build_toolbox

# Losses are shares of the target's variance. Below this they are rounding error, and all equal.
EXACT = 1e-13

_REVIEW_EVERY = 4  # generations
_FINALISTS, _FINALISTS_OF_A_SIZE = 60, 2
_POLISH_ROUNDS, _POLISHED = 8, 3
# Nats that a node must gain to rank ahead during the search: less than the final choice asks.
_SEARCH_NODE_NATS = 0.5


@dataclass(frozen=True)
class FittedTask:
    """What each run needs."""

    settings: SearchSettings
    toolbox: base.Toolbox
    data: Rows
    unexplainable: float
    boxes: Floats
    rows: int  # that `data` stands for
    condensed: Condensed | None = None  # if `data` is a view of this, and may be improved

    def run(self, rng: np.random.Generator) -> Run:
        toolbox, fitter = copy.copy(self.toolbox), self._fitter()
        toolbox.register("evaluate", fitter)
        if self.condensed is not None:
            toolbox.register("review", _Guide(self.condensed, fitter).review)
        return evolve(toolbox, self.settings, rng)

    def polish(self, forms: Population) -> Population:
        """The forms, and the neighbours of the best of them, step by step while that gains."""
        fitter, rng, visited = self._fitter(), np.random.default_rng(0), set[bytes]()
        guide = None if self.condensed is None else _Guide(self.condensed, fitter)
        if guide is not None:
            guide.adopt(forms)
        forms = fitter.fit(forms, rng)
        for _ in range(_POLISH_ROUNDS):
            if guide is not None and guide.adopt(forms):
                forms = fitter.fit(forms, rng)
            forms = shortlist(forms, self.rows)
            keys = [forms.member(i)[0].tobytes() for i in range(min(_POLISHED, len(forms)))]
            if keys[0] in visited:
                break
            fresh = forms.take([i for i, key in enumerate(keys) if key not in visited])
            visited.update(keys)
            forms = Population.join([forms, fitter(neighbours(fresh), rng)])
        return shortlist(forms, self.rows)

    def _fitter(self) -> FormFitter:
        settings = self.settings
        return FormFitter(
            self.data,
            self.boxes,
            Effort(2, 12, 0.02 / self.rows, self.unexplainable + EXACT),
            settings.max_size,
            settings.max_depth,
            min(settings.max_parameters, max(2, self.rows // 3)),
            fit_counts(settings.population * (settings.generations + 3)),
        )


def shortlist(pool: Population, rows: int) -> Population:
    """The best distinct forms in order, then the best of each size."""
    lengths = description_lengths(pool.losses, form_prices(pool, rows), rows)
    order = np.argsort(lengths, kind="stable")
    places: dict[bytes, int] = {}
    of_size: Counter[int] = Counter()
    for index, size in zip(order.tolist(), pool.sizes[order].tolist(), strict=True):
        if len(places) < _FINALISTS or of_size[size] < _FINALISTS_OF_A_SIZE:
            of_size[size] += places.setdefault(pool.member(index)[0].tobytes(), index) == index
    return pool.take(list(places.values()))


@dataclass
class _Guide:
    """Lets the best formula so far correct the cells that a fitter sees."""

    condensed: Condensed
    fitter: FormFitter
    loss: float = math.inf

    def review(
        self, population: Population, generation: int, rng: np.random.Generator
    ) -> Population | None:
        is_stale = generation % _REVIEW_EVERY == 0 and self.adopt(population)
        return self.fitter.fit(population, rng) if is_stale else None

    def adopt(self, population: Population) -> bool:
        """Take the best member as the guide, if it is better and would change the scores."""
        guide = population.best()
        view, old = self.condensed.view(guide), self.fitter.rows
        rows = view.cells.as_rows()
        loss = evaluate_as_written(guide.unscored(), rows=rows).losses[0] + view.unexplainable
        if not loss < self.loss:
            return False
        shift = ((rows.weighted_target - old.weighted_target) ** 2).sum()
        noise = (loss + EXACT) * len(self.condensed.means) / len(self.condensed.data)
        floor = view.unexplainable + EXACT
        if shift < noise / 4 and abs(floor - self.fitter.effort.floor) < loss / 10:
            return False
        self.loss, self.fitter.rows = loss, rows
        self.fitter.effort = self.fitter.effort._replace(floor=floor)
        return True


def fitted_toolbox(settings: SearchSettings, language: Language, rows: int) -> base.Toolbox:
    return build_toolbox(settings, language, 2 * _SEARCH_NODE_NATS / rows)
