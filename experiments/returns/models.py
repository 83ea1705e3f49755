"""Fitting and scoring formulas on the study's sample, with its weights, controls and limits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.benchmarks import fit_benchmarks
from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.fit import effects_of, fit_formula, without_controls
from erclab.analysis.formulas.panel import Effects, Panel
from erclab.analysis.formulas.scoring import held_out_r2
from erclab.experiments.returns.config import Returns
from erclab.experiments.returns.data_config import CONTROL
from erclab.experiments.returns.labels import MODEL_LABELS
from erclab.experiments.returns.sample import Sample
from erclab.primitives.errors import InputError
from erclab.primitives.exports.sympy_text import to_sympy_text
from erclab.primitives.formula import Formula
from erclab.primitives.kernels.jit import Floats


@dataclass(frozen=True)
class Model:
    """A form fitted to the fitting rows; its curve in the surprise alone; and its fit to test.

    ``tested`` is the form estimated again on the held-out rows, or ``fit`` if there are none. It is
    None if the held-out rows cannot identify the form.
    """

    fit: FormulaFit
    curve: Formula
    tested: FormulaFit | None


@dataclass(frozen=True)
class Fitter:
    """Applies the study's options to every model alike.

    ``losses`` keeps the held-out losses of everything that was scored, since the tests of data
    snooping must know of every look at those rows.
    """

    sample: Sample
    options: Returns
    losses: dict[str, Floats] = field(default_factory=dict)

    @property
    def controls(self) -> list[str]:
        return list(self.sample.fitting.filter(like=CONTROL))

    @property
    def at_means(self) -> dict[str, Any]:
        """The controls' values for a curve or an ERC."""
        return dict.fromkeys(self.controls, 0.0)

    def panel_options(self, rows: pd.DataFrame) -> dict[str, Any]:
        roles = {role: rows.get(role) for role in ("firm", "period")}
        return roles | {"weights": rows.get("weight"), "absorb": self.options.absorb}

    def fit(self, curve: Formula, rows: pd.DataFrame, pole_free: bool = True) -> FormulaFit:
        """The formula takes the sample's limits and controls."""
        formula = replace(curve, limits={"surprise": self.sample.limits})
        return self.fit_unclipped(formula, rows, pole_free)

    def fit_unclipped(
        self, formula: Formula, rows: pd.DataFrame, pole_free: bool = True
    ) -> FormulaFit:
        """As `fit`, but the formula keeps its own limits, if it has any."""
        return fit_formula(formula, rows, "car", pole_free=pole_free, **self._fit_options(rows))

    def try_fit(self, curve: Formula, rows: pd.DataFrame, pole_free: bool) -> FormulaFit | None:
        """None where these rows cannot identify it, as with a surprise of only two values."""
        try:
            return self.fit(curve, rows, pole_free)
        except InputError:
            return None

    def curve_of(self, fit: FormulaFit) -> Formula:
        return without_controls(fit.formula, len(self.controls))

    def model(self, name: str, fit: FormulaFit) -> Model:
        fit, held_out = replace(fit, label=MODEL_LABELS[name]), self.sample.held_out
        curve = self.curve_of(fit)
        if held_out.empty:
            return Model(fit, curve, fit)
        again = self.try_fit(replace(curve, origin=b""), held_out, not fit.has_pole)
        return Model(fit, curve, again and replace(again, label=fit.label))

    def benchmarks(self) -> dict[str, Model]:
        rows = self.sample.fitting
        fits = fit_benchmarks(
            rows, "surprise", "car", limits=self.sample.limits, **self._fit_options(rows)
        )
        return {name: self.model(name, fit) for name, fit in fits.items()}

    def score(self, name: str, curve: Formula, fit: FormulaFit) -> tuple[float, float]:
        """A curve's held-out R-squared and its standard error, with the controls of ``fit``."""
        fitting, rows = self.sample.fitting, self.sample.held_out
        if rows.empty:
            return np.nan, np.nan
        with np.errstate(all="ignore"):
            predicted = replace(curve, limits={"surprise": self.sample.limits})(rows)
            predicted += sum(
                fit.formula.values[f"b_{name}"] * rows[name].to_numpy() for name in self.controls
            )
            self.losses[name] = self._squared_errors(predicted)
        totals = self._squared_errors(np.average(fitting["car"], weights=fitting.get("weight")))
        return held_out_r2(self.losses[name], totals, Errors(panel=self._held_out_panel))

    def _fit_options(self, rows: pd.DataFrame) -> dict[str, Any]:
        errors = {"cov": self.options.cov, "lags": self.options.lags}
        return errors | self.panel_options(rows) | {"controls": self.controls}

    def _squared_errors(self, predicted: Any) -> Floats:
        """Later periods' effects cannot be known beforehand, so absorbed effects are taken out."""
        rows, effects = self.sample.held_out, self._held_out_effects
        errors = ((rows["car"] - predicted) * np.sqrt(rows.get("weight", 1.0))).to_numpy()
        return (errors if effects is None else effects.remove(errors)) ** 2

    @cached_property
    def _held_out_panel(self) -> Panel:
        rows = self.sample.held_out
        return Panel.checked(rows.get("firm"), rows.get("period"), len(rows))

    @cached_property
    def _held_out_effects(self) -> Effects | None:
        rows = self.sample.held_out
        weights = np.asarray(rows.get("weight", np.ones(len(rows))))
        return effects_of(self.options.absorb, self._held_out_panel, weights)


def form_of(formula: Formula) -> str:
    """The formula with its parameters by name, and x for the surprise."""
    return to_sympy_text(formula, numbers=False).replace("surprise", "x")
