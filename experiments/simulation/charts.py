"""Milev's figures 7 to 9, the response function, and how size goes with error."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from erclab.experiments.reporting.figures import LINES, POINTS, WIDTH, Chart

_FAINT: dict[str, Any] = {"color": "#999999", "linewidth": 0.6}


def charts(tables: dict[str, pd.DataFrame]) -> dict[str, Chart]:
    curves = tables["curves"]
    return {
        "fits": Chart(
            partial(_fits, curves, tables["samples"]),
            "The true curve and the found formula in the first replications, as in Milev's "
            "figures 8 and 9.",
            (WIDTH, 3.6),
        ),
        "difference": Chart(
            partial(_difference, curves),
            "The true curve F less the found formula G, in percent of G, as in Milev's figure 7. "
            "It spikes wherever G is near zero, and the axis leaves out the largest tenth.",
            (WIDTH, 3.4),
        ),
        "response": Chart(
            partial(_response, curves),
            "The response function: each curve's slope between neighbouring points.",
            (WIDTH, 3.4),
        ),
        "sizes": Chart(
            partial(_sizes, tables["replications"]),
            "Each replication's error against the true curve, by the size of its formula.",
            (WIDTH, 3.4),
        ),
    }


def frame_on(axes: Axes, values: pd.Series, margin: float = 0.15) -> None:
    """Limit the vertical axis to these values, so that a formula's pole does not flatten them."""
    low, high = values.min(), values.max()
    reach = margin * (high - low if high - low > 1e-6 * abs(high) else abs(high) or 1)
    axes.set_ylim(low - reach, high + reach)


def _fits(curves: pd.DataFrame, samples: pd.DataFrame, figure: Figure) -> None:
    groups = samples.groupby("replication")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (place, sample) in zip(panels, groups, strict=True):
        dots = POINTS | {"markersize": 2.5, "alpha": 0.5}
        axes.plot(sample["x"], sample["y"], label="Simulated data", **dots)
        axes.plot(curves["x"], curves[f"fit_{place}"], label="Found formula", **LINES[0])
        axes.plot(curves["x"], curves["truth"], label="True curve", **LINES[1])
        axes.set(xlabel="x", title=f"Replication {place}")
    frame_on(panels[0], samples["y"])
    panels[0].set_ylabel("y")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _difference(curves: pd.DataFrame, figure: Figure) -> None:
    fits = curves.filter(like="fit_")
    percent = 100 * fits.rsub(curves["truth"], axis=0) / fits
    axes = _crowd(figure, curves["x"], percent, "(F - G) / G (percent)")
    sizes = np.abs(percent.to_numpy())
    reach = max(np.quantile(np.nan_to_num(sizes), 0.9, method="lower"), 1e-6)
    axes.set_ylim(-min(reach, 1e6), min(reach, 1e6))
    figure.legend(loc="outside lower center", ncols=2)


def _response(curves: pd.DataFrame, figure: Figure) -> None:
    slopes = curves.diff().div(curves["x"].diff(), axis=0)
    x = curves["x"].rolling(2).mean()
    axes = _crowd(figure, x, slopes.filter(like="fit_"), "Slope of y in x")
    axes.plot(x, slopes["truth"], label="True curve", **LINES[1])
    frame_on(axes, slopes["truth"], 0.4)
    figure.legend(loc="outside lower center", ncols=3)


def _crowd(figure: Figure, x: pd.Series, fits: pd.DataFrame, label: str) -> Axes:
    """The first replication's line, over those of the next few."""
    axes = figure.subplots()
    axes.plot(x, fits["fit_0"], label="Replication 0", zorder=2, **LINES[0])
    if others := axes.plot(x, fits.iloc[:, 1:], zorder=1.9, **_FAINT) if fits.shape[1] > 1 else []:
        others[0].set_label(f"The next {len(others)}")
    axes.set(xlabel="x", ylabel=label)
    return axes


def _sizes(replications: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    recovered, false = replications["recovered"] == 1, replications["false_convergence"] == 1
    kinds = {
        "Another form": (~recovered & ~false, "o", POINTS["color"]),
        "True form": (recovered & ~false, "s", LINES[0]["color"]),
        "False convergence": (false, "x", LINES[1]["color"]),
    }
    for label, (chosen, marker, color) in kinds.items():
        if len(rows := replications[chosen]):
            style: dict[str, Any] = POINTS | {"marker": marker, "color": color, "markersize": 5}
            axes.plot(rows["size"], rows["error"].clip(lower=1e-16), label=label, **style)
    axes.set(xlabel="Size (nodes)", ylabel="Error (share of the curve's s.d.)", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=3)
