"""A saved formula's value on each row of a new table, after validation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from erclab.analysis.datasets.formula_inputs import check_inputs, check_outcomes
from erclab.analysis.datasets.roles import ROLES as REGISTRY
from erclab.analysis.datasets.roles import Role
from erclab.analysis.datasets.validation import ValidationError, Validator
from erclab.analysis.formulas.response import erc
from erclab.analysis.samples.attrition import Ledger
from erclab.experiments.apply.config import Data
from erclab.experiments.reading.tables import Table
from erclab.experiments.returns.inputs import ROLES, read_event_table
from erclab.primitives.formula import Formula

LABELS = ("firm", "date", "year")
UNDEFINED = "outside the formula's domain"

_ROLES = ROLES | {"year": replace(REGISTRY["year"], kind="text", required=False)}


@dataclass(frozen=True)
class Predictions:
    """The rows of ``predictions.csv``, the table as read, and the record of its validation."""

    rows: pd.DataFrame
    table: Table
    validation_notes: list[str]
    unit_factors: dict[str, float]


def predict_rows(
    formula: Formula,
    target: str,
    source: Path | pd.DataFrame,
    options: Data,
    override_option: str | None,
) -> Predictions:
    """Read a table, validate it, and evaluate a formula on it. Every row is kept.

    Parameters
    ----------
    formula, target
        The formula, and the name of the outcome that it predicts.
    source, options
        The table, and how to read it.
    override_option
        The setting that accepts inputs far from the formula's limits. None if it is set.

    Returns
    -------
    Predictions
        A row without a prediction, or whose outcome cannot be used, has a ``reason``.

    Raises
    ------
    InputError
        If the table is ambiguous, or its inputs are in other units than the formula's.
    """
    options.require_valid_checks()
    inputs = list(formula.inputs)
    roles = {name: _ROLES[name] for name in LABELS}
    for name in (*inputs, target):
        usual = _ROLES.get(name, Role("number", (name,)))
        roles[name] = replace(usual, kind="number", required=name in inputs)
    table, problems = read_event_table(source, roles, options)
    rows = table.frame.reset_index(drop=True)
    rows["clipped"], rows["predicted"] = False, np.nan
    if len(inputs) == 1:
        rows["erc"] = np.nan
    reasons = pd.Series(np.nan, rows.index, "str")
    notes: list[str] = []
    unit_factors: dict[str, float] = {}

    def create_validator(selected: pd.DataFrame) -> Validator:
        ledger = Ledger(selected.set_axis(table.frame.index[selected.index]), allow_empty=True)
        variables = dict.fromkeys({*inputs, target} - {"surprise", "car"}, REGISTRY["variable"])
        validator = Validator(ledger, table.name, table.columns, variables)
        validator.problems, validator.unit_factors, ledger.notes = problems, unit_factors, notes
        return validator

    validator = create_validator(rows[inputs])
    check_inputs(validator, formula.limits, options, override_option)
    usable = validator.rows
    rows.loc[usable.index, inputs] = usable
    reasons[~rows.index.isin(usable.index)] = validator.ledger.get_reasons().to_numpy()
    if len(usable):
        _fill_predictions(formula, usable, rows)
    reasons[reasons.isna() & rows["predicted"].isna()] = UNDEFINED
    if target in rows:
        known = rows[reasons.isna() & rows[target].notna()]
        validator = create_validator(known.filter([*LABELS[:2], *inputs, target]))
        if len(known):
            check_outcomes(validator, target, known["predicted"], options)
        scored = known.index[validator.rows.index]
        rows.loc[scored, target] = validator.rows[target].to_numpy()
        rows["residual"] = (rows[target] - rows["predicted"]).loc[scored]
        reasons[known.index.difference(scored)] = validator.ledger.get_reasons().to_numpy()
    if problems:
        raise ValidationError(table.name, problems)
    rows = rows.assign(reason=reasons).set_axis(table.frame.index)
    return Predictions(rows, table, notes, unit_factors)


def _fill_predictions(formula: Formula, inputs: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Fill in ``predicted``, ``erc`` and ``clipped`` for the ``rows`` that have ``inputs``."""
    predicted = formula(inputs)
    is_defined = np.isfinite(predicted)
    rows.loc[inputs.index, "predicted"] = np.where(is_defined, predicted, np.nan)
    if "erc" in rows:
        slopes = erc(formula, inputs.iloc[:, 0])
        rows.loc[inputs.index, "erc"] = np.where(is_defined, slopes, np.nan)
    for name, limits in formula.limits.items():
        rows.loc[inputs.index, "clipped"] |= ~inputs[name].between(*limits)
