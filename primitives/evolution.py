"""The one evolution loop. It calls only the toolbox."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from deap import base, tools
from numpy.random import Generator

from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.kernels.tables import Trees
from erclab.primitives.language import Language
from erclab.primitives.population import Population
from erclab.primitives.settings import SearchSettings
from erclab.primitives.variation import draw_in_proportion

_REPRODUCE, _CROSS, _MUTATE = range(3)
_HEADER = "gen", "evaluations", "best_loss", "median_loss", "mean_size"


@dataclass(frozen=True)
class Run:
    """What one run leaves.

    Attributes
    ----------
    population
        The last generation.
    best
        The one tree with the lowest loss in any generation.
    logbook
        For each generation: ``gen``, ``evaluations``, ``best_loss`` so far, ``median_loss`` and
        ``mean_size``.
    stopped_by
        The setting that ended the run: "generations", "stop_loss" or "patience".
    """

    population: Population
    best: Population
    logbook: tools.Logbook
    stopped_by: str

    def plain(self) -> PlainRun:
        """As numbers and text alone, which can be stored or sent to another process."""
        parts = [(part.trees, part.losses) for part in (self.population, self.best)]
        history = {name: np.array(self.logbook.select(name)) for name in _HEADER}
        return PlainRun(parts[0], parts[1], history, self.stopped_by)


class PlainRun(NamedTuple):
    """A `Run` without its language."""

    population: tuple[Trees, Floats]
    best: tuple[Trees, Floats]
    history: dict[str, np.ndarray]
    stopped_by: str

    def in_language(self, language: Language) -> Run:
        logbook = _new_logbook()
        for values in zip(*(self.history[name].tolist() for name in _HEADER), strict=True):
            logbook.record(**dict(zip(_HEADER, values, strict=True)))
        population, best = (Population(language, *part) for part in (self.population, self.best))
        return Run(population, best, logbook, self.stopped_by)


def evolve(toolbox: base.Toolbox, settings: SearchSettings, rng: Generator) -> Run:
    """Run genetic programming as in Milev's section 5, with the toolbox's operators.

    The toolbox holds, each for a whole generation:

    - ``population(size, rng)``, ``mate(parents, rng)``, ``mutate(parents, rng)`` and
      ``evaluate(population, rng)``, which return a `Population`;
    - ``select(population, count, rng)``, which returns indices;
    - ``survive(parents, offspring, size)``, which returns the next generation;
    - if wanted, ``review(population, generation, rng)``, which returns it scored anew, or None.

    Raises
    ------
    InputError
        If the trees outgrow the available memory.
    """
    try:
        return _run_generations(toolbox, settings, rng)
    except MemoryError:
        raise InputError(
            f"The search ran out of memory with gp.population={settings.population} and "
            f"gp.max_depth={settings.max_depth}. Lower either, or run fewer jobs at once."
        ) from None


def _run_generations(toolbox: base.Toolbox, settings: SearchSettings, rng: Generator) -> Run:
    logbook = _new_logbook()
    offspring = toolbox.evaluate(toolbox.population(settings.population, rng), rng)
    population = best = offspring.take([])
    best_losses: list[float] = []
    review = getattr(toolbox, "review", lambda *_: None)
    while True:
        population = toolbox.survive(population, offspring, settings.population)
        if len(offspring) and (not len(best) or offspring.losses.min() < best.losses[0]):
            best = offspring.best()
        if (reviewed := review(population, len(logbook), rng)) is not None:
            population, best = reviewed, reviewed.best()
        best_losses.append(float(best.losses[0]))
        middle = len(population) // 2
        logbook.record(
            gen=len(logbook),
            evaluations=len(offspring),
            best_loss=best_losses[-1],
            median_loss=float(np.partition(population.losses, middle)[middle]),
            mean_size=len(population.trees.codes) / len(population),
        )
        if reason := _reason_to_stop(best_losses, settings):
            return Run(population, best, logbook, reason)
        offspring = toolbox.evaluate(_breed(toolbox, population, settings, rng), rng)


def _new_logbook() -> tools.Logbook:
    logbook = tools.Logbook()
    logbook.header = _HEADER
    return logbook


def _breed(
    toolbox: base.Toolbox, population: Population, settings: SearchSettings, rng: Generator
) -> Population:
    """Pick one operation after another until the generation is full; a crossover adds two."""
    size = settings.population
    shares = settings.reproduction, settings.crossover, settings.mutation
    steps = draw_in_proportion(shares, size, rng)
    children = np.cumsum(1 + (steps == _CROSS))
    counts = np.bincount(steps[: np.searchsorted(children, size) + 1], minlength=3) * (1, 2, 1)
    chosen = np.split(toolbox.select(population, int(counts.sum()), rng), counts.cumsum()[:2])
    copied = population.take(chosen[_REPRODUCE])
    mutated = toolbox.mutate(population.take(chosen[_MUTATE]), rng)
    crossed = toolbox.mate(population.take(chosen[_CROSS]), rng)
    return Population.join([copied, mutated, crossed]).head(size)


def _reason_to_stop(best_losses: list[float], settings: SearchSettings) -> str | None:
    if settings.stop_loss is not None and best_losses[-1] <= settings.stop_loss:
        return "stop_loss"
    if settings.patience is not None and len(best_losses) > settings.patience:
        earlier = best_losses[-1 - settings.patience]
        if not best_losses[-1] < (1 - settings.min_gain) * earlier:
            return "patience"
    return "generations" if len(best_losses) > settings.generations else None
