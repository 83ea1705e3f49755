"""The words, tables and figure of ``study=forecast``, drawn from a result alone."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from erclab.analysis.simulations.settings import REGRESSORS
from erclab.experiments.reporting.figures import LINES, WIDTH, Chart
from erclab.experiments.reporting.page import Report
from erclab.experiments.reporting.references import cite
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import counted, decimals, listed, short
from erclab.experiments.results import StudyResult
from erclab.experiments.simulation.common import search_method

_REGRESSORS = {"ar": "AR(1)", "random_walk": "random walk", "t": "t", "t2": "t²", "t3": "t³"}
_METHODS = {"gp": "Search", "ols": "OLS"}


def summary(result: StudyResult) -> str:
    """What the command prints."""
    return "\n".join([*_findings(result), *_cautions(result)])


def render(result: StudyResult) -> Report:
    rows = result.tables["by_regressor"]
    rows = rows.assign(name=rows["regressor"].map(_REGRESSORS), by=rows["method"].map(_METHODS))
    labels = {"name": "Regressor", "k": "K", "by": "Method"}
    middle = {"median": "Median", "median_se": "Standard error", "q1": "First quartile"}
    middle |= {"q3": "Third quartile"}
    tails = {"mean": "Mean", "mean_se": "Standard error", "expected": "Expected", "worst": "Worst"}
    tables = {
        "medians": Display(
            rows,
            labels | middle | {"wins": "Share won"},
            "Forecast divergence, divided by K log n",
            "Lower is better, and 0 is as good as knowing the true model. A method wins a "
            "replication if its divergence is below the other's.",
            dict.fromkeys(middle, short) | {"wins": decimals(2)},
        ),
        "means": Display(
            rows,
            labels | tails | {"exact": "Share exact"},
            "Its mean and its worst case",
            "Expected is the exact mean for OLS, given the regressors. An exact forecast is the "
            "true model's own.",
            dict.fromkeys(tails, short) | {"exact": decimals(2)},
        ),
    }
    densities = Chart(
        partial(_densities, result.tables["divergences"]),
        "Kernel densities of the divergence over K log n, as in Milev's figure 11. Each panel has "
        "its own scale, which leaves out the far tails.",
        (WIDTH, 6.0),
    )
    return Report(
        "forecast/report.html.jinja",
        tables,
        {"densities": densities},
        {},
        findings=_findings(result),
        cautions=_cautions(result),
        methods=_methods(result),
    )


def _findings(result: StudyResult) -> list[str]:
    design, rows = result.results["design"], result.tables["by_regressor"]
    gp, ols = (rows[rows["method"] == method].set_index("regressor") for method in _METHODS)
    wins = round(gp["wins"].sum() * design["replications"])
    medians = (
        f"{short(gp.at[name, 'median'])} against {short(ols.at[name, 'median'])} for "
        f"{_REGRESSORS[name]}"
        for name in gp.index
    )
    return [
        f"The search forecast better than OLS on the true form in {wins:,} of "
        f"{len(gp) * design['replications']:,} simulated series of {design['rows']:,} periods.",
        f"Its median divergence over K log n, against that of OLS, is {listed(medians)}.",
    ]


def _cautions(result: StudyResult) -> list[str]:
    design, rows = result.results["design"], result.tables["by_regressor"]
    cautions = []
    if design["theta"] == 1 and result.results["search"]["constants"] == "evolved":
        cautions.append(
            "This search can write theta = 1 as a bare x, without estimating it, and OLS cannot. "
            "For a fair contest, try forecast.theta=0.7."
        )
    if infinite := rows["infinite"].sum():
        cautions.append(
            f"In {infinite:,} series a formula was undefined or overflowed at a new x. Their "
            "divergence counts as infinite."
        )
    if design["refit_every"] > 1:
        cautions.append(
            f"A fit forecasts {design['refit_every']:,} periods here, which costs most where x "
            "trends. The scale K log n assumes forecast.refit_every=1."
        )
    if design["replications"] < 100:
        cautions.append(
            f"With {counted(design['replications'], 'replication')}, the densities are rough. "
            "Raise forecast.replications to be surer."
        )
    return cautions


def _densities(divergences: pd.DataFrame, figure: Figure) -> None:
    for axes, (method, title) in zip(figure.subplots(2), _METHODS.items(), strict=True):
        stretched = np.arcsinh(divergences[method])
        finite = stretched[np.isfinite(stretched)]
        low, high = np.quantile(finite, [0, 0.95]) if len(finite) else (0, 0)
        grid = np.linspace(low - 0.5, high + 0.5, 500)
        for name, values in stretched.groupby(divergences["regressor"], sort=False):
            style = LINES[list(REGRESSORS).index(name)]
            axes.plot(grid, _density(values.to_numpy(), grid), label=_REGRESSORS[name], **style)
        ticks = np.unique([float(f"{tick:.1g}") for tick in np.sinh(np.linspace(1, grid[-1], 5))])
        ticks = np.concatenate([-ticks[::-1], [0], ticks])
        axes.set_xticks(np.arcsinh(ticks), [f"{tick:g}" for tick in ticks])
        axes.set_xlim(grid[0], grid[-1])
        axes.set(title=title, xlabel="Divergence / (K log n), on an asinh scale", ylabel="Density")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def _density(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """A Gaussian kernel with Silverman's width from the quartiles, which wild forecasts spare."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(np.quantile(finite, [0.25, 0.75])) / 1.34 if len(finite) else 0.0
    width = max(0.9 * spread * len(values) ** -0.2, np.ptp(grid) / 100)
    heights = [np.exp(-0.5 * ((finite - point) / width) ** 2).sum() for point in grid]
    return np.array(heights) / (len(values) * width * np.sqrt(2 * np.pi))


def _methods(result: StudyResult) -> list[str]:
    design = result.results["design"]
    step = design["refit_every"]
    return [
        f"The design follows section 7.3.1 of {cite('milev')}, after {cite('ploberger2003')}. The "
        f"data is simulated: y is {design['theta']:g} times x, plus standard normal noise, for "
        f"n = {design['rows']:,} periods. The AR(1) regressor has a coefficient of 0.5, and the "
        "random walk starts from 0.5; both have standard normal shocks. K is 1 and 2 for those, "
        "and 2p + 1 for the trend t to the power p.",
        f"Each method is fitted to the first {design['start']:,} periods, and again to all past "
        f"periods {'each period' if step == 1 else f'every {step:,} periods'}. It forecasts y from "
        "that period's x. The divergence is the sum of its squared forecast errors, less those of "
        "the true model. OLS fits the true form, with no intercept. "
        f"{search_method(result.results['search'])}",
        "Densities have a Gaussian kernel, and are those of the inverse hyperbolic sine of the "
        "scaled divergence, since a few wild forecasts give it a very long tail.",
    ]
