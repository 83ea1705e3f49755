"""The tables that describe the sample, the models and their curves."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.formulas.bands import erc_band
from erclab.analysis.formulas.binning import binned_means
from erclab.analysis.formulas.covariance import two_sided_p
from erclab.analysis.formulas.estimates import FormulaFit
from erclab.analysis.formulas.response import compute_reportable_slopes
from erclab.analysis.formulas.search import SearchResult
from erclab.analysis.samples.winsorising import winsor_limits
from erclab.experiments.returns.inputs import Events
from erclab.experiments.returns.labels import MODEL_LABELS
from erclab.experiments.returns.models import Fitter, Model, form_of
from erclab.experiments.returns.response import Response
from erclab.experiments.returns.sample import Sample
from erclab.primitives.exports.sympy_text import to_sympy_text
from erclab.primitives.formula import Formula

_WINSOR_LEVELS = (0.0, 0.001, 0.01, 0.025, 0.05)
_MOST_POINTS = 1000  # more events than this are drawn only as binned means


def estimation_tables(
    events: Events,
    fitter: Fitter,
    search: SearchResult,
    models: dict[str, Model],
    response: Response,
    truth: Formula | None,
) -> dict[str, pd.DataFrame]:
    sample = fitter.sample
    curves = {name: model.curve for name, model in models.items()} | (
        {"truth": replace(truth, limits={"surprise": sample.limits})} if truth else {}
    )
    grid = _grid(sample)
    tables = {
        "models": _models(models, fitter),
        "parameters": _parameters(models, search.formula, fitter),
        "fits": _fits(models, fitter),
        "erc": _slopes(np.unique(sample.typical_surprises()), curves, response),
        "predictions": _predictions(models, fitter, response),
        "front": _front(search, models["formula"], fitter),
        "winsorising": _winsorising(models, fitter),
        "sample": _attrition(events, sample, models["formula"]),
        "bins": _bins(models["formula"], fitter),
        "curves": _at(grid, curves, lambda formula, x: formula({"surprise": x})),
        "erc_curves": _at(grid, curves, compute_reportable_slopes),
        "generations": _generations(search),
    }
    if len(events.frame) <= _MOST_POINTS:
        tables["points"] = events.frame[["surprise", "car"]].sort_values(["surprise", "car"])
    return tables | response.build_tables(grid)


def _models(models: dict[str, Model], fitter: Fitter) -> pd.DataFrame:
    def row(name: str, model: Model) -> dict[str, Any]:
        r2, error = fitter.score(MODEL_LABELS[name], model.curve, model.fit)
        return {
            "model": name,
            "form": form_of(model.curve),
            "parameters": len(model.curve.parameters),
            "r2": model.fit.rsquared,
            "held_out_r2": r2,
            "held_out_error": error,
            "has_pole": model.fit.has_pole,
            "converged": model.fit.converged,
        }

    return pd.DataFrame(row(name, model) for name, model in models.items())


def _each_fit(models: dict[str, Model], fitter: Fitter) -> Iterator[tuple[str, str, FormulaFit]]:
    """Each model's fit on the fitting rows, and again on the rows that did not choose it."""
    for name, model in models.items():
        yield name, "fitting", model.fit
        if model.tested is not None and not fitter.sample.held_out.empty:
            yield name, "held_out", model.tested


def _parameters(models: dict[str, Model], found: Formula, fitter: Fitter) -> pd.DataFrame:
    parts = []
    for name, rows, fit in _each_fit(models, fitter):
        table = fit.table().rename_axis("parameter").reset_index()
        values = table["parameter"].map(found.values) if name == "formula" else np.nan
        parts.append(table.assign(search_value=values, model=name, rows=rows, errors=fit.cov_type))
    table = pd.concat(parts, ignore_index=True)
    return table[["model", "rows", *table.columns.drop(["model", "rows"])]]


def _fits(models: dict[str, Model], fitter: Fitter) -> pd.DataFrame:
    """Each fit's R-squared, and its slope at a typical surprise, which takes its form as true."""
    typical, records = fitter.sample.typical_surprises()[-2], []
    for name, rows, fit in _each_fit(models, fitter):
        band = erc_band(fit, typical, **fitter.at_means).iloc[0]
        if not fit.converged or np.isnan(
            compute_reportable_slopes(fitter.curve_of(fit), typical)[0]
        ):
            band[:] = np.nan
        t = band["estimate"] / band["std_error"] if band["std_error"] > 0 else np.nan
        records.append(
            {"model": name, "rows": rows, "observations": fit.nobs, "r2": fit.rsquared}
            | {"erc_at": typical, "erc": band["estimate"], **band[["std_error", "low", "high"]]}
            | {"p": two_sided_p(t, fit.covariance.df)}
        )
    return pd.DataFrame(records)


def _slopes(points: np.ndarray, curves: dict[str, Formula], response: Response) -> pd.DataFrame:
    """The response curve's slope with its interval, and each form's slope."""
    table = _at(points, curves, compute_reportable_slopes)
    if response.curve is None:
        return table
    slopes = response.curve.evaluate(points)[["erc", "erc_low", "erc_high"]]
    return table.join(slopes.set_axis(["curve", "curve_low", "curve_high"], axis=1))


def _predictions(models: dict[str, Model], fitter: Fitter, response: Response) -> pd.DataFrame:
    """The response curve's predictions with their intervals, and each form's without."""
    typical = fitter.sample.typical_surprises()
    surprises = np.array(fitter.options.surprises or typical[[1, -2]])
    parts = (
        []
        if response.curve is None
        else [response.curve.predict_return(surprises).assign(model="curve")]
    )
    for name, model in models.items():
        with np.errstate(all="ignore"):
            values = model.curve({"surprise": surprises})
        finite = np.where(np.isfinite(values), values, np.nan)
        parts.append(pd.DataFrame({"surprise": surprises, "estimate": finite, "model": name}))
    return pd.concat(parts).sort_values("surprise", kind="stable", ignore_index=True)


def _front(search: SearchResult, found: Model, fitter: Fitter) -> pd.DataFrame:
    formulas = search.front["formula"]
    return search.front.assign(
        held_out_r2=[fitter.score(f"Front, size {f.size}", f, found.fit)[0] for f in formulas],
        form=formulas.map(form_of),
        formula=formulas.map(to_sympy_text),
    )


def _winsorising(models: dict[str, Model], fitter: Fitter) -> pd.DataFrame:
    """The same forms, estimated again at other levels. The search is not repeated."""
    sample, records, typical = fitter.sample, [], fitter.sample.typical_surprises()[-2]
    for level in sorted({*_WINSOR_LEVELS, fitter.options.winsorise}):
        limits = winsor_limits(sample.fitting["surprise"], level)
        other = replace(fitter, sample=replace(sample, limits=limits))
        record = {"level": level, "low": limits[0], "high": limits[1], "erc_at": typical}
        for name in ("line", "arctan", "formula"):
            slope = r2 = np.nan
            label, fit = MODEL_LABELS[name], models[name].fit if name in models else None
            if fit is not None and limits != sample.limits:
                label += f", winsorised at {100 * level:g}%"
                fit = other.try_fit(models[name].curve, sample.fitting, not fit.has_pole)
            if fit is not None:
                curve = fitter.curve_of(fit)
                slope = compute_reportable_slopes(curve, typical)[0]
                r2 = fit.rsquared if sample.held_out.empty else other.score(label, curve, fit)[0]
            record |= {f"{name}_erc": slope, f"{name}_r2": r2}
        records.append(record)
    return pd.DataFrame(records)


def _grid(sample: Sample) -> np.ndarray:
    """Points for curves: even steps, more where the rows are, and both sides of zero."""
    low, high = sample.limits
    dense = sample.fitting["surprise"].quantile(np.linspace(0, 1, 201)).to_numpy()
    middle, near_zero = (
        np.linspace(dense[20], dense[-21], 101),
        (high - low) * np.array([-1e-6, 0, 1e-6]),
    )
    points = np.concatenate([np.linspace(low, high, 201), dense, middle, near_zero])
    return np.unique(points[(points >= low) & (points <= high)])


def _at(
    points: np.ndarray, formulas: dict[str, Formula], function: Callable[..., Any]
) -> pd.DataFrame:
    return pd.DataFrame(
        {"surprise": points} | {n: function(f, points) for n, f in formulas.items()}
    )


def _bins(found: Model, fitter: Fitter) -> pd.DataFrame:
    """Mean returns net of any controls and effects, which is what the curves describe."""
    sample, parts = fitter.sample, []
    for name, rows, fit in (
        ("fitting", sample.fitting, found.fit),
        ("held_out", sample.held_out, found.tested),
    ):
        if len(rows) and fit is not None:
            rows = rows[fit.used_rows]
            net = fitter.curve_of(fit)(rows) + fit.resid.to_numpy()
            means = binned_means(
                rows["surprise"].clip(*sample.limits), net, rows.get("weight", 1.0)
            )
            parts.append(means.assign(part=name))
    return pd.concat(parts, ignore_index=True).rename(columns={"x": "surprise", "y": "car"})


def _attrition(events: Events, sample: Sample, found: Model) -> pd.DataFrame:
    frame, reasons = events.frame, events.dropped["reason"].value_counts().sort_index()
    held_out_fit = None if sample.held_out.empty else found.tested
    singletons = {
        "Fitting rows dropped as singletons": found.fit.singleton_count,
        "Held-out rows dropped as singletons": held_out_fit and held_out_fit.singleton_count,
    }
    counts = {
        "Rows read": len(frame) + len(events.dropped),
        **{f"Left out: {reason}": count for reason, count in reasons.items()},
        "Rows used": len(frame),
        "Fitting rows": len(sample.fitting),
        "Held-out rows": len(sample.held_out),
        **{label: count for label, count in singletons.items() if count},
        "Surprise raised to the lower limit": (frame["surprise"] < sample.limits[0]).sum(),
        "Surprise cut to the upper limit": (frame["surprise"] > sample.limits[1]).sum(),
        "Surprise exactly zero": (frame["surprise"] == 0).sum(),
        "Exact copies of another row (kept)": frame.duplicated().sum(),
    }
    return pd.DataFrame(counts.items(), columns=["item", "rows"])


def _generations(search: SearchResult) -> pd.DataFrame:
    return pd.DataFrame(
        {"run": run, **entry} for run, log in enumerate(search.logbooks) for entry in log
    )
