"""The figures of ``study=returns``."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from erclab.experiments.events.methods import units
from erclab.experiments.reporting.figures import ERROR_BARS, LINES, POINTS, WIDTH, Chart
from erclab.experiments.reporting.words import own_units
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import CURVE_LABEL, ERC_AXIS, MODEL_LABELS

_CURVES = dict(zip([*MODEL_LABELS, "truth"], LINES, strict=True))
_RESPONSE: dict[str, Any] = {"color": "#555555", "linewidth": 1.6}
_LABELS = MODEL_LABELS | {"truth": "True curve (simulated)"}


def draw_charts(result: StudyResult) -> dict[str, Chart]:
    has_jump = result.results["jump_at_zero"] is not None
    band = slope_band = ""
    if result.results.get("response_curve"):
        band = (
            " The shading is the response curve's 95% band, which assumes no form: pointwise "
            "(dark) and uniform (light)."
        )
        slope_band = " The shading is the 95% interval of the response curve's slope."
    elif "curve_band" in result.tables and result.tables["curve_band"]["low"].count():
        band = slope_band = " The shaded 95% band takes the found form as true."
    charts = {
        "curve": Chart(
            partial(_curve, result),
            "Each model, over mean returns in bins of the clipped surprise. Bars are two "
            "standard errors of a bin's mean, as if its rows were independent. The right panel "
            "enlarges the middle of the left." + band,
        ),
        "erc": Chart(
            partial(_erc, result),
            "The slope of each curve at each surprise."
            + " The found formula also jumps at zero, which no slope shows." * has_jump
            + slope_band,
            (WIDTH, 3.4),
        ),
        "front": Chart(
            partial(_front, result.tables["front"]),
            "The best formula of each size. Held-out rows played no part in the choice.",
            (WIDTH, 2.8),
        ),
    }
    if "points" in result.tables:
        caption = "Every event as it was read, with each model (Milev's figures 12 to 14)."
        charts["events"] = Chart(partial(_events, result), caption)
    return charts


def _events(result: StudyResult, figure: Figure) -> None:
    axes, points = figure.subplots(), result.tables["points"]
    axes.plot(points["surprise"], points["car"], label="Events", alpha=0.5, **POINTS)
    _draw_models(axes, result, result.tables["curves"], result.results["surprise_range"])
    _limit_height(axes, points["car"])
    axes.set_ylabel(_axis_label("Abnormal return", "car", result))
    figure.legend(loc="outside lower center", ncols=4)


def _curve(result: StudyResult, figure: Figure) -> None:
    bins = result.tables["bins"]
    panels = figure.subplots(1, 2, sharey=True)
    for axes, span in zip(panels, (result.results["surprise_range"], _middle(bins)), strict=True):
        _draw_models(axes, result, result.tables["curves"], span)
        _draw_band(axes, result, "curve_band", span)
        for part, label, face in (
            ("fitting", "Fitting rows", None),
            ("held_out", "Held-out rows", "w"),
        ):
            means = bins[(bins["part"] == part) & bins["surprise"].between(*span)]
            if len(means):
                errors = 2 * means["std_error"]
                style = ERROR_BARS | {"markerfacecolor": face}
                axes.errorbar(
                    means["surprise"], means["car"], errors, label=label, zorder=1.8, **style
                )
    reach = bins["std_error"].fillna(0) * 2
    _limit_height(panels[0], pd.concat([bins["car"] - reach, bins["car"] + reach]))
    panels[0].set_ylabel(_axis_label("Abnormal return", "car", result))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def _erc(result: StudyResult, figure: Figure) -> None:
    axes, slopes = figure.subplots(), result.tables["erc_curves"]
    span = _middle(result.tables["bins"])
    _draw_models(axes, result, slopes, span)
    _draw_band(axes, result, "erc_band", span)
    # A curve that is vertical at zero must not flatten the rest.
    shown = slopes[
        slopes["surprise"].between(*span) & (slopes["surprise"].abs() > np.ptp(span) / 500)
    ]
    heights = [shown.filter(["formula", "line", "arctan", "truth"]).stack()]
    if (band := result.tables.get("erc_band")) is not None:
        heights.append(band["estimate"][band["surprise"].isin(shown["surprise"])])
    _limit_height(axes, pd.concat(heights))
    axes.set_ylabel(ERC_AXIS)
    figure.legend(loc="outside lower center", ncols=3)


def _front(front: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    axes.plot(front["size"], front["r2"], label="Fitting rows", marker="o", **LINES[0])
    if front["held_out_r2"].notna().any():
        axes.plot(
            front["size"], front["held_out_r2"], label="Held-out rows", marker="s", **LINES[1]
        )
    chosen = front[front["chosen"]]
    axes.plot(chosen["size"], chosen["r2"], "ko", fillstyle="none", markersize=14, label="Chosen")
    _limit_height(
        axes, pd.concat([front["r2"], front["held_out_r2"].clip(lower=-front["r2"].max())])
    )
    axes.set(xlabel="Size (nodes)", ylabel="R² (share of variance)")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside right center")


def _draw_models(axes: Axes, result: StudyResult, curves: pd.DataFrame, span: list[float]) -> None:
    curves = curves[curves["surprise"].between(*span)].copy()
    # A gap at zero, so that a jump is not drawn as a steep slope.
    curves.loc[curves["surprise"] == 0, curves.columns[1:]] = np.nan
    for name in curves.columns[1:]:
        order = 2.2 if name == "formula" else 2.5
        axes.plot(
            curves["surprise"], curves[name], label=_LABELS[name], zorder=order, **_CURVES[name]
        )
    axes.set_xlabel(_axis_label("Earnings surprise", "surprise", result))
    axes.locator_params("x", nbins=5)


def _draw_band(axes: Axes, result: StudyResult, name: str, span: list[float]) -> None:
    if (band := result.tables.get(name)) is None:
        return
    band = band[band["surprise"].between(*span)]
    x, is_drawn = band["surprise"], band["surprise"] != 0
    for prefix, opacity in (("uniform_", 0.13), ("", 0.2)):
        if f"{prefix}low" in band:
            ends = band[f"{prefix}low"], band[f"{prefix}high"]
            axes.fill_between(x, *ends, is_drawn, color="k", alpha=opacity, linewidth=0)
    if result.results.get("response_curve"):
        axes.plot(x, band["estimate"].where(is_drawn), label=CURVE_LABEL, zorder=2.1, **_RESPONSE)


def _axis_label(words: str, role: str, result: StudyResult) -> str:
    found = result.results
    if "events" in found or found["simulated"]:
        scale = "price" if found["simulated"] else found["events"]["settings"]["scale"]
        return f"{words} ({units(scale)[role]})"
    sample = found["sample"]
    if role == "car" and "car_unit" in sample:
        return f"{words} (decimal)"
    if role == "surprise" and sample.get("surprise_unit", "other") != "other":
        return f"{words} ({sample['surprise_unit']})"
    return f"{words} ({own_units(found['sample']['columns'][role], role)})"


def _middle(bins: pd.DataFrame) -> list[float]:
    low, high = bins["surprise"].quantile([0.1, 0.9])
    return [low, high] if low < high else [bins["surprise"].min(), bins["surprise"].max()]


def _limit_height(axes: Axes, values: pd.Series) -> None:
    finite = values[np.isfinite(values)]
    if (margin := 0.12 * (finite.max() - finite.min())) > 0:
        axes.set_ylim(finite.min() - margin, finite.max() + margin)
