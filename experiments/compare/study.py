"""Read a panel or a table of events, compare the models on it, and tabulate them."""

from dataclasses import asdict
from typing import Any, NamedTuple

import pandas as pd

from erclab.analysis.comparisons.events import compare_on_events
from erclab.analysis.comparisons.outcome import ModelComparison
from erclab.analysis.comparisons.panel import compare_on_panel
from erclab.analysis.comparisons.split import FITTING, HELD_OUT, UNUSED
from erclab.analysis.response.coefficient import estimate_erc
from erclab.analysis.samples.periods import periods_of
from erclab.analysis.samples.simulated import simulate_events, true_response
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.experiments.compare.config import Config
from erclab.experiments.compare.inputs import kind_of
from erclab.experiments.context import Context
from erclab.experiments.formulas import formula_files
from erclab.experiments.levels.inputs import load_panel
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.inputs import load_events
from erclab.primitives.errors import InputError
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.exports.sympy_text import to_sympy_text

_SIMULATED: dict[str, Any] = {"firms": 1500, "years": 3, "noise": 0.2}
# It is fitted with absolute values, which hide its shape.
_SHORT_FORMS = {
    "three_pieces": {
        "form": "a + b*bvps + k*profit + d*Max(profit - U, 0)",
        "latex": r"a + b\,\text{bvps} + k\,\text{profit} + d\,\max(\text{profit} - U, 0)",
    }
}


class _Compared(NamedTuple):
    """``parts`` is by line of the file. ``extras`` has the results of one kind of sample."""

    found: ModelComparison
    frame: pd.DataFrame
    parts: pd.Series
    columns: dict[str, str]
    notes: list[str]
    extras: dict[str, Any]


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    source, kind = context.sources.get("path"), config.compare.sample
    if kind == "auto":
        kind = "panel" if source is None else kind_of(source, config.data)
    with context.stage("comparison"):
        compared = (_on_panel if kind == "panel" else _on_events)(source, config, context)
    found, parts = compared.found, compared.parts
    formula, scores = found.form, found.scores
    results = {
        "kind": kind,
        "simulated": source is None,
        "rows": parts.isin([FITTING, HELD_OUT]).sum(),
        "formula": to_sympy_text(formula),
        "form": to_sympy_text(formula, numbers=False),
        "latex": to_latex(formula),
        "parameters": dict(formula.values),
        "limits": dict(found.formula.limits),
        "gain_kept": found.gain_kept.estimate,
        "gain_kept_low": found.gain_kept.low,
        "gain_kept_high": found.gain_kept.high,
        "held_out_r2": dict(found.models["r2"]),
        "erc": dict(found.models["erc"]),
        "erc_range": found.erc_range,
        "reality_check_p": scores.against_line.pvalue,
        "formula_spa_p": scores.against_formula.pvalue,
        "confidence_set": scores.confidence_set.included,
        **compared.extras,
        "sample": _describe_sample(compared),
        "inference": {"errors": scores.errors, "resampled": scores.resampled},
        "settings": asdict(config.compare),
        "search": asdict(config.gp),
    }
    predicted = found.predictions.add_prefix("predicted_")
    is_dropped = ~parts.isin([FITTING, HELD_OUT, UNUSED])
    files = {
        **formula_files(found.formula, found.fits["line"].target_name),
        "held_out.csv": _by_line(pd.concat([found.held_out, predicted], axis=1)),
        "split.csv": _by_line(parts[~is_dropped].to_frame("part")),
        "dropped.csv": _by_line(parts[is_dropped].to_frame("reason")),
    }
    return StudyResult(config.study, results, _tables(found, parts), files)


def _on_panel(source: Any, config: Config, context: Context) -> _Compared:
    options, is_simulated = config.compare, source is None
    source = simulate_panel(**_SIMULATED, seed=config.seed) if is_simulated else source
    table = load_panel(source, config.data, options.proxies)
    found = compare_on_panel(
        table.frame,
        options,
        rules=options,
        checks=None,
        search=config.gp,
        seed=config.seed,
        runner=context.run,
    )
    truth = {"true_erc": source["true_k"][found.held_out.index].mean()} if is_simulated else {}
    return _Compared(found, table.frame, found.parts, table.columns, list(table.notes), truth)


def _on_events(source: Any, config: Config, context: Context) -> _Compared:
    truth = {"true_formula": to_sympy_text(true_response())} if source is None else {}
    events = load_events(simulate_events(seed=config.seed) if truth else source, config.data)
    found = compare_on_events(
        events.frame,
        config.compare,
        winsorise=config.compare.winsorise,
        checks=None,
        search=config.gp,
        seed=config.seed,
        runner=context.run,
    )
    parts = pd.concat([found.parts, events.dropped.set_index("line")["reason"]]).sort_index()
    extras = {"form_free_erc": _estimate_form_free_erc(events.frame), **truth}
    return _Compared(found, events.frame, parts, events.columns, events.notes, extras)


def _estimate_form_free_erc(events: pd.DataFrame) -> dict[str, Any] | None:
    """Return the ERC of all the events, or None if its range does not identify a slope."""
    period = periods_of(events["date"])[0] if "date" in events else None
    try:
        erc = estimate_erc(
            events["surprise"], events["car"], firm=events.get("firm"), period=period
        )
    except InputError:
        return None
    return {"estimate": erc.estimate, "low": erc.low, "high": erc.high, "range": erc.surprise_range}


def _describe_sample(compared: _Compared) -> dict[str, Any]:
    def describe(part: str) -> dict[str, Any]:
        rows = compared.frame[compared.found.parts == part]
        times = next((rows[role] for role in ("year", "date", "window_end") if role in rows), None)
        span = [] if times is None else [times.min(), times.max()]
        return {
            "rows": len(rows),
            "firms": rows["firm"].nunique() if "firm" in rows else None,
            "span": [str(time).removesuffix(" 00:00:00").removesuffix(".0") for time in span],
        }

    parts = compared.parts
    return {
        FITTING: describe(FITTING),
        HELD_OUT: describe(HELD_OUT),
        UNUSED: (parts == UNUSED).sum(),
        "dropped": dict(
            parts[~parts.isin([FITTING, HELD_OUT, UNUSED])].value_counts().sort_index()
        ),
        "columns": compared.columns,
        "notes": compared.notes,
        "inputs": [] if compared.found.inputs is None else compared.found.inputs.names,
    }


def _tables(found: ModelComparison, parts: pd.Series) -> dict[str, pd.DataFrame]:
    formulas = {name: fit.formula for name, fit in found.fits.items()} | {"formula": found.form}
    records, parameters = {}, {}
    for name, formula in formulas.items():
        fit = found.fits.get(name)
        records[name] = {
            "form": to_sympy_text(formula, numbers=False),
            "latex": to_latex(formula, numbers=False),
            "errors": fit.cov_type if fit else "none",
        } | _SHORT_FORMS.get(name, {})
        parameters[name] = fit.table() if fit else pd.DataFrame({"estimate": dict(formula.values)})
    forms = pd.DataFrame.from_dict(records, "index")
    candidates = found.candidates
    tables = {
        "models": found.models.join(forms).reset_index(),
        "parameters": pd.concat(parameters, names=["model", "parameter"]).reset_index(),
        "curves": found.curves.reset_index(),
        "erc_curves": found.slopes.reset_index(),
        "sample": parts.value_counts().sort_index().rename_axis("part").reset_index(name="rows"),
        "preparation": found.preparation,
        "tuning": found.tuning,
        "candidates": candidates.assign(formula=candidates["formula"].map(to_sympy_text)),
    }
    if found.inputs is not None and found.inputs.industries is not None:
        tables["industries"] = found.inputs.industries
    return tables


def _by_line(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_index().reset_index(names="line")
