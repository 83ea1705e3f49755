"""Canonical forms, and the evaluation that fits their constants."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from erclab.primitives.errors import InputError
from erclab.primitives.evaluation import require_inputs
from erclab.primitives.kernels.algebra import Algebra
from erclab.primitives.kernels.canonical import rewrite
from erclab.primitives.kernels.fitting import Effort, Solver, fit_trees
from erclab.primitives.kernels.jit import Floats, Integers, stream_of
from erclab.primitives.kernels.machine import Tape
from erclab.primitives.kernels.tables import Rows, Trees
from erclab.primitives.population import Population

# Each offspring brings its own starting values, so another fit of a form can leave a poor optimum.
_FITS_OF_A_FORM = 3
_MAX_SLOTS = 2**28


def canonical_forms(
    population: Population, max_length: int, max_terms: int = 1
) -> tuple[Population, Integers]:
    """Each member as ``a + b*U + c*V + ...`` with the same values, and a hash of that form.

    Members whose form is longer than ``max_length`` are left out. Products of sums are multiplied
    out where that gives at most ``max_terms`` terms.
    """
    language = population.language
    if min(language.arithmetic[:2]) < 0:
        raise InputError("Fitted formulas are sums of products. Put add and mul in the operators.")
    algebra = Algebra.allocate(population.longest, max_terms, *language.arithmetic)
    out = Trees.allocate(len(population), len(population) * max_length)
    forms, sums = np.empty(len(population), np.int64), population.new_stack()
    rewrite(language.opcodes, population.trees, max_terms, max_length, algebra, sums, out, forms)
    rewritten = Population.unevaluated(language, out)
    written = rewritten.lengths > 0
    return rewritten.take(written), forms[written]


def fit_constants(
    forms: Population, rows: Rows, boxes: Floats, effort: Effort, rng: Generator
) -> Population:
    """Fit canonical forms. Those with a pole in ``boxes`` or a needless part are left out."""
    language, losses = forms.language, np.empty(len(forms))
    require_inputs(language, len(rows.columns))
    require_inputs(language, boxes.shape[1])
    trees = forms.trees._replace(constants=forms.trees.constants.copy())
    tape = Tape.allocate(forms.longest)
    solver = Solver.allocate(int(forms.parameters.max(initial=1)), len(rows.given))
    fit_trees(language.opcodes, trees, rows, boxes, effort, stream_of(rng), tape, solver, losses)
    return Population(language, trees, losses).take(np.isfinite(losses))


@dataclass
class FormFitter:
    """The toolbox's ``evaluate`` for a search with fitted constants.

    It returns the members that are worth keeping, in canonical form and fitted. It drops a form
    that is too large, and one that it has fitted a few times, as counted by hash in ``fits``.
    """

    rows: Rows
    boxes: Floats
    effort: Effort
    max_size: int
    max_depth: int
    max_parameters: int
    fits: np.ndarray

    def __call__(self, population: Population, rng: Generator) -> Population:
        forms, hashes = canonical_forms(population, self.max_size)
        slots, wanted = np.unique(hashes % len(self.fits), return_index=True)
        is_due = self.fits[slots] < _FITS_OF_A_FORM
        self.fits[slots[is_due]] += 1
        forms = forms.take(wanted[is_due])
        allowed = (
            (forms.sizes <= self.max_size)
            & (forms.depths <= self.max_depth)
            & (forms.parameters <= self.max_parameters)
        )
        return self.fit(forms.take(allowed), rng)

    def fit(self, forms: Population, rng: Generator) -> Population:
        return fit_constants(forms, self.rows, self.boxes, self.effort, rng)


def fit_counts(trees: int) -> np.ndarray:
    """A table for `FormFitter.fits`, in which few of this many trees' forms share a slot."""
    return np.zeros(min(32 * trees, _MAX_SLOTS) | 1, np.uint8)
