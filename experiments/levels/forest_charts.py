"""Figures of what the forests found: ICE curves, partial dependence and surfaces."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from erclab.experiments.levels.labels import (
    DESIGNS,
    ESTIMATES,
    PRICE_AXIS,
    SUFFIXES,
    axis_label,
    label,
)
from erclab.experiments.levels.line_charts import STYLES, grid_of, grid_size, rug
from erclab.experiments.reporting.figures import LINES, SHADES, Chart
from erclab.experiments.results import StudyResult

_SIZES = {"default": "size", "paper": "log_mv"}
_SIZE_WORDS = {"default": "size", "paper": "market value"}
_THIRDS = dict(zip(("Lowest third", "Middle third", "Highest third"), SHADES, strict=True))
_HALVES = {"Below the median": SHADES[0], "Above the median": SHADES[2]}


def draw_forest_charts(result: StudyResult) -> dict[str, Chart]:
    years = result.results["shown_years"]
    charts = {
        "slopes": Chart(
            partial(_slopes, result),
            "Partial dependence of price on earnings, between their 5th and 95th percentiles "
            "(figure 12). Each ERC is drawn as a straight line over the shaded range, where it is "
            "measured; regression (4) is at mean book value. Ticks mark the deciles.",
            (grid_size(len(years))[0], grid_size(len(years), 2.9)[1] + 0.5),
        )
    }
    for design, name in DESIGNS.items():
        one_way = _of(result, "proxy_dependence", design)
        proxies = [variable for variable in one_way["variable"].unique() if variable != "earnings"]
        charts[f"ice_{design}"] = Chart(
            partial(_ice_by_year, result, design),
            f"{name}: ICE curves of randomly chosen firms, shaded by thirds of "
            f"{_SIZE_WORDS[design]} (figure 10). The black line is the mean of all "
            "firms' curves, and ticks mark the deciles.",
            grid_size(len(years), 3.0),
        )
        charts[f"ice_proxies_{design}"] = Chart(
            partial(_ice_by_proxy, result, design, proxies),
            f"{name}: the ICE curves of {years[0]} by each proxy, and the firms' costs of equity "
            "up to 50% (figure 11). Firms that lack a proxy are dotted. The vertical line is 1 "
            "over the median k of all firms.",
            grid_size(len(proxies) + 1, 3.0),
        )
        charts[f"dependence_{design}"] = Chart(
            partial(_one_way, one_way),
            f"{name}: partial dependence of price on each input in {years[0]}.",
            grid_size(len(proxies) + 1, 2.0),
        )
        if shapes := surfaces(result, design):
            charts[f"surfaces_{design}"] = Chart(
                partial(_surfaces, shapes),
                f"{name}: partial dependence of price on pairs of inputs in {years[0]} (figure 9).",
                grid_size(len(shapes), 3.1),
            )
    return charts


def surfaces(result: StudyResult, design: str) -> list[dict[str, Any]]:
    """A design's surfaces as plain lists, for a figure and for the report's viewer alike."""
    shapes = []
    for pair, rows in _of(result, "surfaces", design).groupby(["first", "second"], sort=False):
        heights = rows.pivot(index="x", columns="y", values="price")
        shapes.append(
            {
                "design": DESIGNS[design],
                "labels": [*map(axis_label, pair), PRICE_AXIS],
                "title": " and ".join(map(label, pair)),
                "x": heights.index.tolist(),
                "y": heights.columns.tolist(),
                "z": heights.to_numpy().tolist(),
            }
        )
    return shapes


def _of(result: StudyResult, table: str, design: str) -> pd.DataFrame:
    return result.tables[table][result.tables[table]["design"] == design]


def _in(table: pd.DataFrame, year: int) -> pd.DataFrame:
    return table[table["year"] == year]


def _slopes(result: StudyResult, figure: Figure) -> None:
    years = sorted(result.results["shown_years"])
    for axes, year in zip(grid_of(figure, len(years)), years, strict=True):
        found = _in(result.tables["years"], year).iloc[0]
        firms = _in(result.tables["firm_years"], year)
        middle = np.array([found["range_low"], found["range_high"]])
        ends = firms["earnings"].quantile([0.05, 0.95]).to_numpy()
        axes.axvspan(*middle, color="#f0f0f0", zorder=0)
        for design, suffix in SUFFIXES.items():
            curve, style = _in(_of(result, "dependence", design), year), STYLES[f"erc{suffix}"]
            curve = curve[curve["earnings"].between(*ends)]
            axes.plot(curve["earnings"], curve["price"], label=DESIGNS[design], **style)
            level = curve["price"][curve["earnings"].between(*middle)].mean()
            fitted = level + found[f"erc{suffix}"] * (middle - middle.mean())
            axes.plot(middle, fitted, color="black", linewidth=0.9, label=None if suffix else "ERC")
        level = found["intercept"] + found["book"] * firms["bvps"].mean()
        line = level + found["erc_linear"] * ends
        axes.plot(ends, line, label=ESTIMATES["erc_linear"], **STYLES["erc_linear"])
        rug(axes, firms["earnings"], 10)
        axes.set(title=str(year), xlabel=axis_label("earnings"), ylabel=PRICE_AXIS)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)


def _ice(
    axes: Axes, result: StudyResult, design: str, year: int, proxy: str, groups: dict[str, Any]
) -> None:
    firms = _in(result.tables["firm_years"], year).set_index("firm")
    mean = _in(_of(result, "dependence", design), year)
    curves = _in(_of(result, "ice", design), year)
    places = np.ceil(firms[proxy].rank(pct=True) * len(groups)).fillna(0).astype(int)
    points, rows = curves[["earnings", "price"]].to_numpy(), curves.groupby("firm").indices
    ranks = places[list(rows)].to_numpy()
    lines = LineCollection(
        [points[own] for own in rows.values()],
        colors=np.array(["#aaaaaa", *groups.values()])[ranks],
        linestyles=["-" if rank else ":" for rank in ranks],
        linewidths=0.5,
        alpha=0.6,
    )
    axes.add_collection(lines)
    axes.plot(mean["earnings"], mean["price"], color="white", linewidth=4.4)
    axes.plot(mean["earnings"], mean["price"], color="black", linewidth=2.4)
    for words, colour in groups.items():
        axes.plot([], [], color=colour, label=words, linewidth=3)
    rug(axes, firms["earnings"], 10)
    axes.set(xlabel=axis_label("earnings"), ylabel=PRICE_AXIS)


def _ice_by_year(result: StudyResult, design: str, figure: Figure) -> None:
    years = sorted(result.results["shown_years"])
    for axes, year in zip(grid_of(figure, len(years)), years, strict=True):
        _ice(axes, result, design, year, _SIZES[design], _THIRDS)
        axes.set_title(str(year))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _ice_by_proxy(result: StudyResult, design: str, proxies: Sequence[str], figure: Figure) -> None:
    year = result.results["shown_years"][0]
    *panels, last = grid_of(figure, len(proxies) + 1)
    for axes, proxy in zip(panels, proxies, strict=True):
        _ice(axes, result, design, year, proxy, _HALVES)
        axes.set_title(label(proxy))
    if panels:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    firms, suffix = _in(result.tables["firms"], year), SUFFIXES[design]
    last.hist(
        firms[f"cost_of_equity{suffix}"].dropna(), 50, range=(0, 0.5), color=LINES[0]["color"]
    )
    if (median := firms[f"k{suffix}"].median()) > 2:
        last.axvline(1 / median, color="black")
    last.xaxis.set_major_formatter(PercentFormatter(1, 0))
    last.set(title="Cost of equity", xlabel="1/k (a year)", ylabel="Firms (count)")


def _one_way(table: pd.DataFrame, figure: Figure) -> None:
    curves = table.groupby("variable", sort=False)
    panels = grid_of(figure, len(curves))
    for axes, (name, curve) in zip(panels, curves, strict=True):
        axes.sharey(panels[0])
        axes.plot(curve["x"], curve["price"], **LINES[0])
        axes.set_xlabel(axis_label(name))
    figure.supylabel(PRICE_AXIS)


def _surfaces(shapes: list[dict[str, Any]], figure: Figure) -> None:
    panels: list[Any] = grid_of(figure, len(shapes), projection="3d")
    for axes, shape in zip(panels, shapes, strict=True):
        x, y = np.meshgrid(shape["x"], shape["y"], indexing="ij")
        axes.plot_surface(x, y, np.array(shape["z"]), cmap="viridis", linewidth=0)
        for axis, words in zip((axes.xaxis, axes.yaxis, axes.zaxis), shape["labels"], strict=True):
            axis.set_label_text(words.replace(" (", "\n("), fontsize=9)
            axis.set_major_locator(MaxNLocator(4))
            axis.labelpad = 3
        axes.tick_params(labelsize=8.5, pad=-1)
        axes.view_init(22, -125)
        axes.set_box_aspect(None, zoom=0.88)
