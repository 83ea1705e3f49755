"""Apply a saved formula to new rows, and score it where their outcomes are known."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.datasets.event_table import MIN_ROWS
from erclab.analysis.formulas.binning import binned_means
from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.formulas.scoring import Mean, held_out_r2
from erclab.analysis.samples.periods import periods_of
from erclab.experiments.apply.config import Config, Data
from erclab.experiments.apply.predictions import LABELS, UNDEFINED, predict_rows
from erclab.experiments.config import NO_COLUMN, resolve_null_columns
from erclab.experiments.context import Context
from erclab.experiments.formulas import formula_files, read_formula
from erclab.experiments.reading.files import existing_source
from erclab.experiments.reading.tables import Table
from erclab.experiments.results import StudyResult
from erclab.primitives.errors import InputError, suggest
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.exports.sympy_text import to_sympy_text
from erclab.primitives.formula import Formula


def apply_formula(
    formula: Formula | StudyResult | str | Path,
    data: str | Path | pd.DataFrame,
    columns: Mapping[str, str | None] | None = None,
    *,
    allow_out_of_range: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Evaluate a formula on each row of a table. No parameter is estimated again.

    Parameters
    ----------
    formula
        A `Formula`, or anything that `load_formula` reads one from.
    data
        A file or a DataFrame with the formula's inputs, in the units that it was found in.
    columns
        The data's name for any input or the outcome. None ignores the outcome.
    allow_out_of_range
        Accept inputs whose spread suggests another unit than the formula's.
    **options
        Any other option below ``data``, such as ``date_format`` or ``surprise_unit``.

    Returns
    -------
    DataFrame
        The inputs; whether any was ``clipped`` to its limits; ``predicted``; with one input the
        ``erc``, its slope; the ``residual``, if the data has the outcome; and the ``reason`` why a
        row has no prediction or an unusable outcome. It has a DataFrame's index, or a file's line
        numbers.

    Raises
    ------
    InputError
        If the table is ambiguous, or its inputs are in other units than the formula's.

    Warns
    -----
    UserWarning
        With the count of rows for each ``reason`` but a missing input, and any unit conversion.
    """
    formula, target = (formula, "car") if isinstance(formula, Formula) else read_formula(formula)
    named = resolve_null_columns(columns)
    for role in named.keys() - (known := {*formula.inputs, target, *LABELS}):
        raise InputError(f"The formula has no use for {role!r}. {suggest(role, sorted(known))}")
    # A formula's inputs can have any names, which the study's Columns has no fields for.
    roles: Any = SimpleNamespace(named | dict.fromkeys({*LABELS} - {*formula.inputs}, NO_COLUMN))
    predictions = predict_rows(
        formula,
        target,
        existing_source(data, "data"),
        Data(columns=roles, **options),
        None if allow_out_of_range else "allow_out_of_range=True",
    )
    rows = predictions.rows
    counts = rows["reason"][rows[list(formula.inputs)].notna().all(axis=1)].value_counts()
    messages = [f"{count:,} row(s): {reason}." for reason, count in counts.items()]
    if messages := [*predictions.validation_notes, *messages]:
        warnings.warn(" ".join(messages), stacklevel=2)
    if not isinstance(data, pd.DataFrame):
        return rows.rename_axis("line")
    is_empty = ~pd.RangeIndex(len(data)).isin(rows.index)  # the reader skips empty rows
    rows = rows.reindex(range(len(data)))
    rows.loc[is_empty, "reason"] = f"no {formula.inputs[0]}"
    return rows.assign(clipped=rows["clipped"].eq(True)).set_axis(data.index)


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    if absent := [f"data.{name}" for name in ("formula", "path") if name not in context.sources]:
        raise InputError(
            f"Set {' and '.join(absent)}, as in study=apply data.formula=results/mine "
            "data.path=new.csv."
        )
    saved = context.sources["formula"]
    formula, target = read_formula(saved, config.apply.operators)
    override_option = None if config.apply.allow_out_of_range else "apply.allow_out_of_range=true"
    predictions = predict_rows(
        formula, target, context.sources["path"], config.data, override_option
    )
    rows, table = predictions.rows, predictions.table
    has_inputs = rows["predicted"].notna() | (rows["reason"] == UNDEFINED)
    if not has_inputs.any():
        raise InputError(f"{table.name} has no row with {', '.join(formula.inputs)}. Check it.")
    scored = rows.dropna(subset="residual") if "residual" in rows else rows[:0]
    is_scored = len(scored) >= MIN_ROWS and scored[target].nunique() > 1
    along = formula.inputs[0] if len(formula.inputs) == 1 else "predicted"
    tables = {"inputs": _inputs(formula, rows[has_inputs], table)}
    if is_scored:
        x = scored[along].clip(*formula.limits.get(along, (None, None)))
        tables["bins"] = binned_means(x, scored[target])
    if along != "predicted":
        low, high = formula.limits.get(along) or rows[along][has_inputs].agg(["min", "max"])
        grid = np.linspace(low, high, 801)
        tables["curve"] = pd.DataFrame({"x": grid, "y": formula({along: grid})})
    results = {
        "rows": len(rows),
        "predicted_rows": rows["predicted"].count(),
        "rows_without_inputs": (~has_inputs).sum(),
        "clipped_rows": rows["clipped"].sum(),
        "formula": to_sympy_text(formula),
        "latex": to_latex(formula),
        "limits": dict(formula.limits),
        "target": target,
        "columns": table.columns,
        "notes": [*table.notes, *predictions.validation_notes],
        "reasons": dict(rows["reason"].value_counts().sort_index()),
        "score": _score(scored, target) if is_scored else None,
    }
    exports = formula_files(
        formula, target, columns=table.columns, unit_factors=predictions.unit_factors
    )
    files = {"predictions.csv": rows.reset_index(names="line"), **exports}
    return StudyResult(config.study, results, tables, files)


def _inputs(formula: Formula, rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    records = []
    for name in formula.inputs:
        low, high = formula.limits.get(name, (np.nan, np.nan))
        records.append(
            {"input": name, "column": table.columns[name], "low": low, "high": high}
            | {f"p{share}": rows[name].quantile(share / 100) for share in (1, 50, 99)}
            | {"below": (rows[name] < low).sum(), "above": (rows[name] > high).sum()}
        )
    return pd.DataFrame(records)


def _score(rows: pd.DataFrame, target: str) -> dict[str, Any]:
    """R-squared is against these rows' own mean, which the formula did not know."""
    labels = rows.filter(LABELS).dropna(axis=1)
    periods = periods_of(labels["date"])[0] if "date" in labels else labels.get("year")
    errors = Errors(panel=Panel.checked(labels.get("firm"), periods, len(rows)))
    residuals, outcomes = rows["residual"].to_numpy(), rows[target].to_numpy()
    r2, error = held_out_r2(residuals**2, (outcomes - outcomes.mean()) ** 2, errors)
    mean = Mean.of(residuals, errors)
    return {
        "rows": len(rows),
        "r2": r2,
        "r2_error": error,
        "mean_residual": mean.value,
        "mean_residual_error": np.sqrt(mean.variance),
        "errors": mean.kind,
        "df": mean.df,
    }
