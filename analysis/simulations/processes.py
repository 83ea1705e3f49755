"""Simulated samples from a known curve, and a search of them in their own units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from erclab.analysis.formulas.least_squares import Problem
from erclab.analysis.formulas.observations import Observations
from erclab.analysis.formulas.search import SearchResult, search_formula
from erclab.analysis.parallel import Seed, spawn_units
from erclab.analysis.simulations.recovery import free_form
from erclab.analysis.simulations.settings import PROCESSES, ProcessSettings
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats
from erclab.primitives.parsing import parse_formula
from erclab.primitives.settings import SearchSettings, preset
from erclab.primitives.toolboxes import build_language, build_toolbox

_NEW_POINTS = 1000
_REACH = 3.0  # of normal inputs, in standard deviations


@dataclass(frozen=True)
class Sample:
    """Simulated rows, with the true curve's value on each."""

    x: Floats
    y: Floats
    signal: Floats


@dataclass(frozen=True)
class Process:
    """A true curve and its noise. ``spread`` is the standard deviation of f(x)."""

    design: ProcessSettings
    truth: Formula
    spread: float

    @classmethod
    def of(cls, design: ProcessSettings) -> Process:
        text = design.formula()
        truth = parse_formula(text, ["x"])
        if text.isidentifier() and truth.parameters:
            raise InputError(
                f"There is no process {text!r}. {suggest(text, PROCESSES)} Or type a formula in x."
            )
        if truth.parameters or not truth.inputs:
            raise InputError(
                f"The process {text[:200]!r} must be a formula in x, with numbers for all else, "
                "as in 2*tanh(x/10)."
                + "".join(f" Replace {name!r}." for name in truth.parameters[:1])
            )
        process = cls(design, truth, np.nan)
        values = process.curve(process.new_points())
        if not values.std() > 1e-12 * np.abs(values).max():
            raise InputError(
                f"The process {text[:200]!r} is constant. Give one that varies with x."
            )
        return replace(process, spread=float(values.std()))

    @property
    def noise(self) -> float:
        """The noise's standard deviation."""
        return self.spread / self.design.snr**0.5

    def sample(self, rows: int, seed: Seed) -> Sample:
        """The random numbers depend only on the seed, and a longer sample extends a shorter one."""
        if self.design.inputs == "grid":
            x = np.linspace(*self.design.range(), rows)
        else:
            x = self._quantiles(stream("inputs", seed).random(rows))
        signal = self.curve(x)
        return Sample(x, signal + self.noise * stream("noise", seed).standard_normal(rows), signal)

    def new_points(self) -> Floats:
        """Evenly spread quantiles of x, at which errors are measured."""
        return self._quantiles((np.arange(_NEW_POINTS) + 0.5) / _NEW_POINTS)

    def curve(self, x: Floats) -> Floats:
        """The true values."""
        values = self.truth({"x": x})
        if (bad := ~(np.abs(values) < 1e100)).any():
            raise InputError(
                f"The process {self.design.process[:200]!r} is undefined or too large at x = "
                f"{x[bad][0]:g}. Change it, or the options low and high that give the range of x."
            )
        return values

    def fit_true_form(self, sample: Sample) -> Formula:
        """Least squares from the true values: what knowing the form would give."""
        form = free_form(self.truth)
        data = Observations.checked({"x": sample.x}, sample.y)
        if len(data) < len(form.parameters):
            raise InputError("The process has more constants than a sample has rows. Add rows.")
        return form.with_values(Problem(form, data).solve(form.vector(), 1e-10, 200).vector)

    def points_within(self, sample: Sample) -> Floats:
        """The new points that need no extrapolation from a sample; the rest move to its ends."""
        return np.clip(self.new_points(), sample.x.min(), sample.x.max())

    def _quantiles(self, shares: Floats) -> Floats:
        low, high = self.design.range()
        if self.design.inputs == "normal":
            tail = special.ndtr(-_REACH)
            shares = 0.5 + special.ndtri(tail + shares * (1 - 2 * tail)) / (2 * _REACH)
        return low + shares * (high - low)


def stream(name: str, seed: Seed) -> np.random.Generator:
    """A generator for one purpose, whatever else is drawn from the seed."""
    return np.random.default_rng(spawn_units(name, 1, seed)[0].seed)


def unscaled(gp: SearchSettings | str) -> SearchSettings:
    """Checked settings under which the paper's search takes the data as it is, unless told."""
    gp = preset(gp) if isinstance(gp, str) else gp
    build_toolbox(gp, build_language(gp, 1))  # so that a bad operator is refused before any work
    return replace(gp, x_scale=gp.x_scale or 1.0, y_scale=gp.y_scale or 1.0)


def search(x: Floats, y: Floats, gp: SearchSettings, seed: Seed) -> SearchResult:
    return search_formula({"x": x}, y, settings=gp, seed=seed)


def mean_square(errors: Floats) -> float:
    """Infinite if any error is undefined."""
    with np.errstate(over="ignore"):
        return float(np.mean(np.where(np.isnan(errors), np.inf, errors) ** 2))
