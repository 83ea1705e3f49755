"""What a comparison gives, for a panel and for events alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.forest import TunedForest
from erclab.analysis.comparisons.inputs import PanelInputs
from erclab.analysis.comparisons.responses import Grid, mask_undefined_ercs, response_of
from erclab.analysis.comparisons.scores import Scores, Share, score_models
from erclab.analysis.comparisons.settings import CompareSettings
from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.parallel import Seed
from erclab.primitives.formula import Formula


@dataclass(frozen=True)
class ModelComparison:
    """The result of `compare_on_panel` or `compare_on_events`.

    Attributes
    ----------
    formula
        The found formula. It clips its inputs to the fitting rows' limits.
    form
        The same as it was found: for a panel, in ``profit`` and ``loss`` and without limits.
    models
        A row a model: ``parameters``, ``erc``, ``erc_error``, and the columns of `Scores`.
        ``erc`` and its error take the model's form as true, and are NaN if that form is flat or
        not finite in ``erc_range``.
    fits
        The least-squares models. A panel's formula is not one: it is fitted to the forest.
    parts
        For each row of the input: "fitting", "held_out", "unused", or why it was left out.
    held_out, predictions
        The held-out rows as the models saw them, and a column a model for them.
    curves, slopes
        A column a model: its mean prediction by earnings or surprise, and its slope from ``low``
        to ``high``.
    erc_range
        Where ``erc`` is measured.
    tuning, candidates
        The forests and the formulas that were tried on the fitting rows.
    preparation
        By variable: its limits ``low`` and ``high``, how many of the fitting and held-out rows were
        ``clipped``, and how many were ``missing`` and got the ``median``.
    inputs
        For a panel, makes the formula's columns from other firm-years.
    """

    formula: Formula
    form: Formula = field(repr=False)
    models: pd.DataFrame
    scores: Scores = field(repr=False)
    fits: dict[str, FormulaFit] = field(repr=False)
    parts: pd.Series = field(repr=False)
    held_out: pd.DataFrame = field(repr=False)
    predictions: pd.DataFrame = field(repr=False)
    curves: pd.DataFrame = field(repr=False)
    slopes: pd.DataFrame = field(repr=False)
    erc_range: tuple[float, float]
    tuning: pd.DataFrame = field(repr=False)
    candidates: pd.DataFrame = field(repr=False)
    preparation: pd.DataFrame = field(repr=False)
    inputs: PanelInputs | None = field(default=None, repr=False)

    @property
    def gain_kept(self) -> Share:
        """The formula's share of the forest's held-out gain over the line."""
        return Share(*self.models.filter(like="gain_kept").loc["formula"].tolist())


@dataclass(frozen=True)
class Entrants:
    """The fitted models. ``formulas`` has all but the forest, with the grid's input first."""

    fits: dict[str, FormulaFit]
    formulas: dict[str, Formula]
    form: Formula
    forest: TunedForest
    candidates: pd.DataFrame
    grid: Grid

    def judge(
        self,
        parts: pd.Series,
        held_out: pd.DataFrame,
        panel: Panel,
        preparation: pd.DataFrame,
        settings: CompareSettings,
        seed: Seed,
    ) -> ModelComparison:
        """The one look at the held-out outcomes."""
        line, grid = self.fits["line"], self.grid
        predicted = {name: formula(held_out) for name, formula in self.formulas.items()}
        predictions = pd.DataFrame(predicted | {"forest": self.forest.predicted}, held_out.index)
        actual, mean = held_out[line.target_name].to_numpy(), line.problem.data.target.mean()
        scores = score_models(predictions, actual, mean, panel, settings, seed)
        responses = {
            name: response_of(formula, self.fits.get(name), held_out, grid)
            for name, formula in self.formulas.items()
        } | {"forest": (self.forest.curve, np.nan)}
        curves = pd.DataFrame({name: curve for name, (curve, _) in responses.items()}, grid.points)
        own = {
            "parameters": pd.Series({n: len(f.parameters) for n, f in self.formulas.items()}),
            "erc": grid.erc(curves.to_numpy().T),
            "erc_error": [error for _, error in responses.values()],
        }
        return ModelComparison(
            formula=self.formulas["formula"],
            form=self.form,
            models=mask_undefined_ercs(pd.DataFrame(own, scores.models.index)).join(scores.models),
            scores=scores,
            fits=self.fits,
            parts=parts,
            held_out=held_out,
            predictions=predictions,
            curves=curves.rename_axis("x"),
            slopes=grid.local_slopes(curves),
            erc_range=(grid.within[0], grid.within[-1]),
            tuning=self.forest.tuning,
            candidates=self.candidates,
            preparation=preparation,
        )


def describe_preparation(
    rows: pd.DataFrame, limits: Mapping[str, tuple[float, float]], medians: Mapping[str, float]
) -> pd.DataFrame:
    """`ModelComparison.preparation`, from the rows as they were."""
    return pd.DataFrame(
        {"variable": name, "low": low, "high": high}
        | {"clipped": int(((rows[name] < low) | (rows[name] > high)).sum())}
        | {"missing": int(rows[name].isna().sum()), "median": medians.get(name, np.nan)}
        for name, (low, high) in limits.items()
        if name in rows
    )
