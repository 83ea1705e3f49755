"""Figures of the yearly ERCs, and of the case against the line."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from erclab.experiments.levels.labels import (
    DESIGNS,
    ERC_AXIS,
    ESTIMATES,
    PRICE_AXIS,
    axis_label,
    label,
)
from erclab.experiments.reporting.figures import LINES, MARKED, POINTS, WIDTH, Chart
from erclab.experiments.results import StudyResult

STYLES = dict(zip(ESTIMATES, LINES, strict=True))
_MARKED = dict(zip(ESTIMATES, MARKED, strict=True))

_SIDES = {"low": LINES[0] | {"linewidth": 1.6}, "high": LINES[1]}


def draw_line_charts(result: StudyResult) -> dict[str, Chart]:
    tables, year = result.tables, result.results["shown_years"][0]
    charts = {
        "ercs": Chart(
            partial(_ercs, tables["years"]),
            "Each year's ERC. Bars are the default forest's 95% intervals.",
            (WIDTH, 3.8),
        ),
        "erc_histograms": Chart(
            partial(_histograms, tables["years"]),
            "The yearly ERCs, with their mean (the paper's figure 13).",
            (WIDTH, 2.3),
        ),
        "subsamples": Chart(
            partial(_subsamples, result),
            f"Regression (4) on nearly equal subsamples of {year}, at mean book value (figures 2 "
            "and 4). Squares are the firms removed: every fourth in the lowest or highest tenth of "
            "earnings, or every other in those of a proxy. The solid line is the fit with the low "
            "end thinned, and the dashed one with the high end. "
            "Standard errors are in brackets.",
            (WIDTH, 7.5),
        ),
        "subsample_tests": Chart(
            partial(_t_statistics, tables["subsample_tests"]),
            "The t statistics of equal ERC and of equal R² in each year's pairs (figures 3 and 5). "
            "Beyond the dashed lines a pair is called different, though it shares most firms.",
            (WIDTH, 4.0),
        ),
        "subsample_curves": Chart(
            partial(_subsample_curves, result),
            f"The forests' partial dependence on the same pairs of {year} (figure 8), with its "
            "uncorrected slope between the third and eighth deciles. Ticks mark the ventiles.",
            (WIDTH, 5.0),
        ),
    }
    for model, rows in tables["residuals"].groupby("model"):
        name = f"{DESIGNS[model]}: out-of-bag" if model in DESIGNS else "Regression (4):"
        charts[f"residuals_{model}"] = Chart(
            partial(_residuals, rows),
            f"{name} residuals of all years, by each year's deciles (figure "
            f"{7 if model in DESIGNS else 1}). Whiskers are quartiles, dots are means, and boxes "
            "their 95% intervals. Under a right model the means are near zero.",
            grid_size(rows["variable"].nunique()),
        )
    if "premia" in tables:
        charts["premia"] = Chart(
            partial(_premia, tables["premia"]),
            "Implied risk premia (figures 14 and 15). A gap is a year with no rate, or with an ERC "
            "that is not positive.",
            (WIDTH, 4.6),
        )
    return charts


def grid_size(panels: int, height: float = 2.6) -> tuple[float, float]:
    """The size of a figure with two panels a row."""
    return WIDTH, height * ((panels + 1) // 2)


def grid_of(figure: Figure, panels: int, **options: str) -> list[Axes]:
    """Two panels a row."""
    rows = (panels + 1) // 2
    return [figure.add_subplot(rows, 2, place + 1, **options) for place in range(panels)]


def rug(axes: Axes, values: pd.Series, parts: int) -> None:
    """Ticks along the bottom at the quantiles that make so many equal parts."""
    places = values.quantile(np.arange(1, parts) / parts)
    axes.vlines(places, 0, 0.035, "black", linewidth=0.7, transform=axes.get_xaxis_transform())


def _by_year(axes: Axes, table: pd.DataFrame, names: Sequence[str]) -> None:
    for name in names:
        style = _MARKED.get(name, _MARKED["erc_no_intercept"])
        words = ESTIMATES.get(name, "Mean earnings / mean price (28)")
        axes.plot(table["year"], table[name], label=words, **style)
    axes.set_xlabel("Fiscal year")
    axes.set_xlim(table["year"].min() - 0.5, table["year"].max() + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.axhline(0, color="#888888", linewidth=0.8)


def _ercs(years: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    colour = STYLES["erc"]["color"]
    axes.vlines(years["year"], years["erc_low"], years["erc_high"], colour, alpha=0.3, linewidth=5)
    _by_year(axes, years, [n for n in ESTIMATES if n in years and n != "erc_no_intercept"])
    axes.set_ylabel(ERC_AXIS)
    figure.legend(loc="outside upper center", ncols=3)


def _premia(premia: pd.DataFrame, figure: Figure) -> None:
    # Apart, or the line's premia would flatten all the others.
    groups = (["erc_linear"], ["erc", "erc_paper", "erc_linear_range", "earnings_yield"])
    for axes, names in zip(figure.subplots(2, height_ratios=[2, 3]), groups, strict=True):
        _by_year(axes, premia, names)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylabel("Risk premium (a year)")
    figure.legend(loc="outside upper center", ncols=3)


def _histograms(years: pd.DataFrame, figure: Figure) -> None:
    names = ["erc_linear", "erc_paper", "erc"]
    bins = np.histogram_bin_edges(years[names].stack().dropna(), 20).tolist()
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, name in zip(panels, names, strict=True):
        axes.hist(years[name].dropna(), bins, color=STYLES[name]["color"])
        axes.axvline(years[name].mean(), color="black")
        axes.set(title=f"{ESTIMATES[name]}: {years[name].mean():.2f}")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("Years (count)")
    figure.supxlabel(ERC_AXIS)


def _residuals(rows: pd.DataFrame, figure: Figure) -> None:
    by_variable = rows.groupby("variable", sort=False)
    for axes, (name, cells) in zip(grid_of(figure, len(by_variable)), by_variable, strict=True):
        axes.axhline(0, color="#888888", linewidth=0.8)
        axes.vlines(cells["decile"], cells["p25"], cells["p75"], "#444444", linewidth=1)
        heights = cells["high"] - cells["low"]
        axes.bar(cells["decile"], heights, 0.5, cells["low"], color=LINES[0]["color"], alpha=0.45)
        axes.plot(cells["decile"], cells["mean"], **POINTS)
        axes.use_sticky_edges = False
        axes.set(xticks=range(1, 11), xlabel=f"Decile of {label(name, in_sentence=True)}")
    figure.supylabel("Residual (currency per share)")


def _subsamples(result: StudyResult, figure: Figure) -> None:
    tests = result.tables["subsample_tests"]
    fits = tests[tests["year"] == result.results["shown_years"][0]].set_index("experiment")
    pairs = result.tables["subsample_points"].groupby("experiment", sort=False)
    for row, (name, points) in zip(figure.subplots(3, 2, sharey="row"), pairs, strict=True):
        fit, ends = fits.loc[name], points["earnings"].agg(["min", "max"]).to_numpy()
        for axes, side in zip(row, _SIDES, strict=True):
            kept, removed = (points[(points["removed"] == side) == flag] for flag in (False, True))
            axes.plot(kept["earnings"], kept["price"], ".", ms=2, c="#aaaaaa", rasterized=True)
            colour = _SIDES[side]["color"]
            axes.plot(removed["earnings"], removed["price"], "s", ms=3, mfc="none", c=colour)
            for other, style in _SIDES.items():
                axes.plot(ends, fit[f"level_{other}"] + fit[f"erc_{other}"] * ends, **style)
            axes.set_title(
                f"{label(name)}: {side} end thinned\nERC {fit[f'erc_{side}']:.2f} "
                f"({fit[f'se_{side}']:.2f}), R² {fit[f'r2_{side}']:.2f}",
            )
    figure.supylabel(PRICE_AXIS)
    figure.supxlabel(axis_label("earnings"))


def _t_statistics(tests: pd.DataFrame, figure: Figure) -> None:
    panels = figure.subplots(2, 3, sharey=True)
    for column, (name, rows) in zip(panels.T, tests.groupby("experiment", sort=False), strict=True):
        for axes, (statistic, words) in zip(
            column, (("t_erc", "ERC"), ("t_r2", "R²")), strict=True
        ):
            values = rows[statistic][np.isfinite(rows[statistic])]
            axes.hist(values, np.histogram_bin_edges([*values, -3, 3], 16), color=LINES[0]["color"])
            for limit in (-2, 2):
                axes.axvline(limit, color="black", linestyle="--", linewidth=0.9)
            axes.set_xlabel(f"Equal {words} (t statistic)")
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        column[0].set_title(label(name))
    figure.supylabel("Years (count)")


def _subsample_curves(result: StudyResult, figure: Figure) -> None:
    curves = result.tables["subsample_curves"].groupby(["design", "experiment"], sort=False)
    points = result.tables["subsample_points"]
    panels = figure.subplots(2, 3, sharey="row")
    for axes, ((design, name), pair) in zip(panels.flat, curves, strict=True):
        for side, curve in pair.groupby("side", sort=False):
            words = f"{side} thinned: {curve['slope'].iloc[0]:.2f}"
            axes.plot(curve["earnings"], curve["price"], label=words, **_SIDES[side])
        rug(axes, points["earnings"][points["experiment"] == name], 20)
        axes.set_title(f"{DESIGNS[design]}\n{label(name)}")
        axes.legend(fontsize=9, loc="upper left", handlelength=1.6)
    figure.supxlabel(axis_label("earnings"))
    figure.supylabel(PRICE_AXIS)
