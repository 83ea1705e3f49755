"""The figures of ``study=compare``."""

from functools import partial
from typing import Any

from matplotlib.figure import Figure

from erclab.experiments.compare.labels import LABELS, varied
from erclab.experiments.levels.labels import ERC_AXIS, PRICE_AXIS, axis_label
from erclab.experiments.reporting.figures import ERROR_BARS, LINES, MARKED, WIDTH, Chart
from erclab.experiments.reporting.words import own_units
from erclab.experiments.results import StudyResult
from erclab.experiments.returns.labels import ERC_AXIS as RETURNS_ERC_AXIS

_FIRST = {"formula": 0, "forest": 1, "line": 5}  # places among the styles


def draw_charts(result: StudyResult) -> dict[str, Chart]:
    found = result.results
    held = " as the other inputs stay as they are" * (found["kind"] == "panel")
    charts = {
        "erc": Chart(
            partial(_ercs, result),
            f"Each model's ERC if its form is true: its slope from one quantile of {varied(found)} "
            "to the next, drawn at the middle. A jump shows as a steep slope, and the flat parts "
            "of a step are not drawn. The shaded range gives the ERC of the tables.",
        ),
        "curves": Chart(
            partial(_curves, result),
            f"Each model's mean prediction for the held-out rows{held}, from the 2nd to the 98th "
            f"percentile of the fitting rows' {varied(found)}.",
        ),
    }
    if found["gain_kept_low"] is not None:
        caption = "The share of the forest's gain over the line, with its 95% interval."
        charts["gains"] = Chart(partial(_gains, result), caption, (WIDTH, 2.3))
    return charts


def _ercs(result: StudyResult, figure: Figure) -> None:
    axes, slopes = figure.subplots(), result.tables["erc_curves"]
    is_panel = result.results["kind"] == "panel"
    if not is_panel and len(slopes) > 4:  # the far tails are flat, and would crowd the middle
        slopes = slopes[1:-1]
    axes.axvspan(*result.results["erc_range"], color="#f0f0f0", zorder=0)
    for model, style in _styles(result, MARKED).items():
        axes.plot((slopes["low"] + slopes["high"]) / 2, slopes[model], **style)
    axes.set(xlabel=_x_label(result), ylabel=ERC_AXIS if is_panel else RETURNS_ERC_AXIS)
    figure.legend(loc="outside lower center", ncols=3)


def _curves(result: StudyResult, figure: Figure) -> None:
    axes, curves, found = figure.subplots(), result.tables["curves"], result.results
    for model, style in _styles(result, LINES).items():
        axes.plot(curves["x"], curves[model], **style)
    axes.set_xlabel(_x_label(result))
    axes.set_ylabel(
        PRICE_AXIS if found["kind"] == "panel" else _own("Abnormal return", "car", found)
    )
    figure.legend(loc="outside lower center", ncols=3)


def _gains(result: StudyResult, figure: Figure) -> None:
    axes, models = figure.subplots(), result.tables["models"]
    models = models[~models["model"].isin(["line", "forest"])][::-1]
    share, low, high = (100 * models[f"gain_kept{end}"] for end in ("", "_low", "_high"))
    axes.errorbar(
        share, models["model"].map(LABELS), xerr=[share - low, high - share], **ERROR_BARS
    )
    axes.axvline(0, label=LABELS["line"], **LINES[5])
    axes.axvline(100, label=LABELS["forest"], **LINES[1])
    axes.set_xlabel("Gain kept (% of the forest's)")
    axes.margins(y=0.15)
    figure.legend(loc="outside right center")


def _styles(result: StudyResult, styles: tuple[dict[str, Any], ...]) -> dict[str, dict[str, Any]]:
    """The formula, the forest and the line look the same in every report."""
    others = [name for name in result.tables["models"]["model"] if name not in _FIRST]
    chosen = dict(zip(others, styles[2:], strict=False)) | {n: styles[i] for n, i in _FIRST.items()}
    return {name: chosen[name] | {"label": LABELS[name]} for name in [*_FIRST, *others]}


def _x_label(result: StudyResult) -> str:
    if result.results["kind"] == "panel":
        return axis_label("earnings")
    return _own("Earnings surprise", "surprise", result.results)


def _own(words: str, role: str, found: dict[str, Any]) -> str:
    return f"{words} ({own_units(found['sample']['columns'][role], role)})"
