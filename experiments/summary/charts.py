"""A measure over a sweep's settings: as a heatmap, and as curves along one option."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from erclab.experiments.reporting.figures import MARKED, WIDTH, Chart
from erclab.experiments.summary.comparison import label

_MOST_ROWS, _MOST_COLUMNS, _MOST_PANELS, _PANELS_A_ROW = 40, 8, 16, 4
_MOST_TICKS, _LONGEST_LABEL = 12, 30


def heatmap(estimates: pd.DataFrame, options: list[str], measure: str) -> Chart | None:
    """Every setting in one grid; or None, if there are too many to read."""
    across: list[str] = []
    for option in reversed(options[1:] or options):
        wider = [option, *across]
        if len(across) < max(len(options) // 2, 1) and _count(estimates, wider) <= _MOST_COLUMNS:
            across = wider
    down = [option for option in options if option not in across]
    if (rows := _count(estimates, down)) > _MOST_ROWS:
        return None
    has_errors = estimates["se"].notna().any()
    caption = f"The measure {measure} in each setting"
    caption += ", with its Monte Carlo standard error" * bool(has_errors)
    size = WIDTH, 1.1 + 0.2 * len(across) + max(0.42 * rows, 0.8, 0.3 * len(down))
    return Chart(partial(_heatmap, estimates, down, across, measure), f"{caption}.", size)


def curves(estimates: pd.DataFrame, options: list[str], x: str, measure: str) -> Chart | None:
    """Lines along ``x`` for the values of the other options; or None, if there are too many."""
    lines: list[str] = []
    for option in reversed([option for option in options if option != x]):
        if len(lines) < 2 and _count(estimates, [option, *lines]) <= len(MARKED):
            lines = [option, *lines]
    panels = [option for option in options if option not in (x, *lines)]
    if (count := _count(estimates, panels)) > _MOST_PANELS:
        return None
    bars = (
        f" Each bar is the {estimates['interval'].iloc[0]}."
        if "interval" in estimates
        else " Bars are 95% intervals. The paired differences are often more precise than their "
        "overlap suggests."
    )
    # A summary may have been saved without intervals.
    estimates = estimates.reindex(columns=[*options, "value", "low", "high"])
    caption = f"The measure {measure} by {x}." + bars * bool(estimates["low"].notna().any())
    size = WIDTH, 1.3 + (2.1 + 0.15 * len(panels)) * math.ceil(count / _PANELS_A_ROW)
    return Chart(partial(_curves, estimates, x, lines, panels, measure), caption, size)


def _heatmap(
    estimates: pd.DataFrame, down: list[str], across: list[str], measure: str, figure: Figure
) -> None:
    (rows, row_of), (columns, column_of) = _levels(estimates, down), _levels(estimates, across)
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[row_of, column_of] = estimates["value"]
    axes = figure.subplots()
    image = axes.pcolormesh(grid, cmap="Blues", edgecolors="white", linewidth=1)
    # Errors can span powers of ten, and one wild cell would leave the others one colour.
    known = grid[np.isfinite(grid)]
    if len(known) and known.min() > 0 and known.max() > 20 * np.median(known):
        image.set_norm(LogNorm(max(known.min(), np.median(known) / 100), known.max(), clip=True))
    figure.colorbar(image, label=_short(measure), format="%g").minorticks_off()
    is_dark = np.ma.filled(image.norm(np.ma.masked_invalid(grid)), 0) > 0.6
    numbers = zip(row_of, column_of, estimates["value"], estimates["se"], strict=True)
    for row, column, value, error in numbers:
        text = "undefined" if np.isnan(value) else f"{value:.3g}"
        text += "" if np.isnan(error) else f"\n({error:.2g})"
        colour = "white" if is_dark[row, column] else "black"
        axes.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=9
        ).set_in_layout(False)
    axes.set_xticks(np.arange(len(columns)) + 0.5, [_named(level, "\n") for level in columns])
    axes.set_yticks(np.arange(len(rows)) + 0.5, [_named(level, ", ") for level in rows])
    axes.set(xlabel=", ".join(across), ylim=(len(rows), 0))
    axes.set_ylabel((", " if len(rows) > 3 * len(down) else ",\n").join(down))
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _curves(
    estimates: pd.DataFrame,
    x: str,
    lines: list[str],
    panels: list[str],
    measure: str,
    figure: Figure,
) -> None:
    (ticks, tick_of), (names, line_of) = _levels(estimates, [x]), _levels(estimates, lines)
    titles, panel_of = _levels(estimates, panels)
    places, scale = _places([tick[0] for tick in ticks])
    width = min(len(titles), _PANELS_A_ROW)
    grid = figure.subplots(
        math.ceil(len(titles) / width), width, sharex=True, sharey=True, squeeze=False
    )
    values, handles = estimates["value"].to_numpy(), {}
    bars = np.abs(estimates[["low", "high"]].to_numpy().T - values)
    # A line between names would suggest values between them.
    unjoined = {"linestyle": ""} if isinstance(ticks[0][0], str) else {}
    # Side by side, so that one line's bars do not hide another's.
    nudges = (np.arange(len(names)) - (len(names) - 1) / 2) * 0.015 * (np.ptp(places) or 1)
    for panel, (axes, title) in enumerate(zip(grid.flat, titles, strict=False)):
        for line in range(len(names)):
            (at,) = np.nonzero((panel_of == panel) & (line_of == line))
            at = at[np.argsort(tick_of[at])]
            handles[line] = axes.errorbar(
                places[tick_of[at]] + nudges[line],
                values[at],
                bars[:, at],
                elinewidth=0.8,
                **MARKED[line] | unjoined,
            )[0]
        parts = zip(panels, title, strict=True)
        axes.set_title("\n".join(_short(f"{o}={label(v)}") for o, v in parts), size=9)
    for axes in grid.flat[len(titles) :]:
        axes.set_visible(False)
    step = math.ceil(len(ticks) * width / _MOST_TICKS / 1.5)
    grid[0, 0].set_xticks(places[::step], [_named(tick, "") for tick in ticks[::step]])
    grid[0, 0].margins(x=0.12)
    figure.supxlabel(x + scale)
    figure.supylabel(_short(measure))
    if lines:
        labels = [_named(name, ", ") for name in names]
        heading, columns = ", ".join(lines), max(85 // (max(map(len, labels)) + 8), 1)
        figure.legend(
            handles.values(), labels, loc="outside upper center", ncols=columns, title=heading
        )


def _places(values: list) -> tuple[np.ndarray, str]:
    """Where an option's values lie along the axis, and any note on its scale."""
    if isinstance(values[0], str):
        return np.arange(len(values), dtype=float), ""
    if np.isinf(values).any():
        return np.arange(len(values), dtype=float), " (not to scale)" * (len(values) > 2)
    if len(values) > 2 and values[0] > 0 and values[-1] >= 10 * values[0]:
        return np.log(values), " (log scale)"
    return np.array(values, float), ""


def _levels(estimates: pd.DataFrame, options: list[str]) -> tuple[list[tuple], np.ndarray]:
    """The options' combinations in order, and the place of each row's among them."""
    rows = [tuple(row) for row in estimates[options].astype(object).to_numpy()]
    places = {level: place for place, level in enumerate(sorted(set(rows)))}
    return list(places), np.array([places[row] for row in rows])


def _count(estimates: pd.DataFrame, options: list[str]) -> int:
    return len(_levels(estimates, options)[0])


def _named(level: tuple, between: str) -> str:
    return between.join(_short(label(value)) for value in level)


def _short(text: str) -> str:
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"
