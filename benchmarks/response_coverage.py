"""Coverage of the ERC's interval and the response curve's bands, and their width beside binsreg.

    python benchmarks/response_coverage.py EVENTS [--samples 400] [--rows 75,300] [--no-peer]
    python benchmarks/response_coverage.py EVENTS --designs other|ranges

Surprises and residuals are real, and returns are simulated. Bands are checked at 46 quantiles from
the 5th to the 95th percentile, and slopes at the median negative and positive surprise.

Targets, at each size and averaged over the six truths: the ERC's interval and the pointwise band
cover 93 to 97%, and the uniform band and the slope's interval at least 92%. No cell is under 90%.
At equal coverage, the uniform band is at most half as wide as binsreg's default.
"""

import argparse
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import cpu_seconds, read_real_events, show
from response_designs import HARD_TRUTHS, TRUTHS, Population, Truth
lazy from binsreg import binsreg

from erclab.analysis import estimate_erc, estimate_response_curve
from erclab.analysis.parallel import one_thread
from erclab.analysis.response.coefficient import compute_central_range

type Design = Callable[[np.random.Generator], dict[str, Any]]

PANEL_SHAPES = {75: (5, 15), 300: (30, 10), 3000: (100, 30), 30000: (750, 40)}  # firms, dates
GRID_QUANTILES = np.linspace(0.05, 0.95, 46)
COVERAGES = ["erc", "pointwise", "uniform", "uniform_1_99", "slope", "event"]
LEVELS = ["monotonicity", "symmetry", "jump"]


def measure_sample(
    population: Population,
    truth: Truth,
    true_values: np.ndarray,
    drawn: dict[str, Any],
    rng: np.random.Generator,
) -> dict[str, float]:
    """Return what covered and what rejected in one sample. A missing interval is a miss."""
    options = {name: value for name, value in drawn.items() if name not in ("x", "noise", "scale")}
    scale = drawn.get("scale", 1)
    x, y = drawn["x"], truth(drawn["x"]) + scale * drawn["noise"]
    erc = estimate_erc(x, y, **options)
    grid = np.quantile(x, GRID_QUANTILES, method="nearest")
    seconds, (curve, band) = cpu_seconds(
        lambda: (fit := estimate_response_curve(x, y, **options), fit.evaluate(grid))
    )
    true_erc = population.compute_true_erc(true_values, erc.surprise_range)
    if "absorb" in options:  # the slope within the effects is another estimand
        true_erc = estimate_erc(x, truth(x), **options).estimate
    medians = np.array([np.median(side) for side in (x[x < 0], x[x > 0]) if len(side)])
    true_slopes = (truth(1.0001 * medians) - truth(0.9999 * medians)) / (0.0002 * medians)
    slopes, whole = curve.evaluate(medians), curve.evaluate(curve.grid)
    return {
        "erc": erc.low <= true_erc <= erc.high,
        "pointwise": check_inside(truth(grid), band["low"], band["high"]).mean(),
        "uniform": check_inside(truth(grid), band["uniform_low"], band["uniform_high"]).all(),
        "uniform_1_99": check_inside(
            truth(curve.grid), whole["uniform_low"], whole["uniform_high"]
        ).all(),
        "slope": check_inside(true_slopes, slopes["erc_low"], slopes["erc_high"]).mean(),
        "event": np.nan
        if options
        else measure_event_coverage(population, truth, curve, scale, rng),
        **{name: getattr(curve, name).pvalue <= 0.05 for name in LEVELS},
        **summarize_band(truth(grid), band["uniform_low"], band["uniform_high"]),
        "seconds": seconds,
    }


def measure_event_coverage(
    population: Population, truth: Truth, curve: Any, scale: float, rng: np.random.Generator
) -> float:
    """Return the fraction of 20 new events that lie in their prediction intervals."""
    new = population.draw_cross_section(20, rng)
    interval = curve.predict_return(new["x"])
    is_inside = check_inside(
        truth(new["x"]) + scale * new["noise"], interval["event_low"], interval["event_high"]
    )
    return is_inside[interval["estimate"].notna()].mean()


def measure_peer(truth: Truth, drawn: dict[str, Any]) -> dict[str, float]:
    """Measure binsreg's default uniform band, which is linear within data-driven bins."""
    x, y = drawn["x"], truth(drawn["x"]) + drawn["noise"]
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        try:
            seconds, result = cpu_seconds(partial(binsreg, y, x, cb=True, noplot=True, simsseed=0))
        except ValueError:  # it fails on some samples with ties, which then count for neither side
            return {}
    if (band := result.data_plot[0].cb) is None:
        return {}
    band, grid = band.dropna(subset="cb_l"), np.quantile(x, GRID_QUANTILES, method="nearest")
    ends = (np.interp(grid, band["x"], band[name]) for name in ("cb_l", "cb_r"))
    summary = summarize_band(truth(grid), *ends) | {"seconds": seconds}
    return {f"peer_{name}": value for name, value in summary.items()}


def check_inside(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    return (np.asarray(low) <= values) & (values <= np.asarray(high))


def summarize_band(values: np.ndarray, low: Any, high: Any) -> dict[str, float]:
    """Return a band's mean width, and the factor by which it must be scaled just to cover."""
    low, high = np.asarray(low), np.asarray(high)
    distances = np.abs(2 * values - low - high) / (high - low)
    return {"width": np.nanmean(high - low), "scale": np.nan_to_num(distances, nan=np.inf).max()}


def list_cells(population: Population, row_count: int, designs: str) -> Iterator[tuple]:
    """Yield each cell's name, truth and design."""
    cross_section = partial(population.draw_cross_section, row_count)
    panel = partial(population.draw_panel, *PANEL_SHAPES[row_count])
    if designs == "main":
        yield from ((name, truth, cross_section) for name, truth in TRUTHS.items())
        yield "panel", TRUTHS["mixture"], panel
        return

    def draw_with_effects(rng: np.random.Generator) -> dict[str, Any]:
        drawn = panel(rng)
        control = rng.normal(size=row_count)
        return drawn | {
            "noise": drawn["noise"] + 0.03 * control,
            "controls": pd.DataFrame({"size": control}),
            "weights": rng.uniform(0.5, 2, row_count),
            "absorb": ["firm", "period"],
        }

    def draw_low_noise(rng: np.random.Generator) -> dict[str, Any]:
        return cross_section(rng) | {"scale": 0.1}

    yield from ((name, truth, cross_section) for name, truth in HARD_TRUTHS.items())
    yield "skewed noise", TRUTHS["arctan"], partial(cross_section, is_skewed=True)
    yield "a tenth of the noise", TRUTHS["arctan"], draw_low_noise
    yield "effects, control, weights", TRUTHS["arctan"], draw_with_effects


def measure_size(population: Population, row_count: int, options: Any) -> pd.DataFrame:
    records = []
    for index, (name, truth, design) in enumerate(
        list_cells(population, row_count, options.designs)
    ):
        if options.only not in name:
            continue
        true_values = truth(population.surprises)
        for sample_index in range(options.samples):
            rng = np.random.default_rng([options.seed, row_count, index, sample_index])
            drawn = design(rng)
            record = measure_sample(population, truth, true_values, drawn, rng)
            if name in TRUTHS and not options.no_peer:
                record |= measure_peer(truth, drawn)
            records.append({"cell": name} | record)
    return pd.DataFrame(records)


def compare_widths(samples: pd.DataFrame) -> dict[str, float]:
    """Compare mean widths as drawn, and with each truth's bands scaled to 95% coverage."""
    cells = samples.dropna(subset="peer_width").groupby("cell")
    widths, scales = cells[["width", "peer_width"]].mean(), cells[["scale", "peer_scale"]]
    scaled = widths.to_numpy() * scales.quantile(0.95, interpolation="nearest").to_numpy()
    return {
        "binsreg ran": 100 * len(cells.obj) / samples["cell"].isin(list(TRUTHS)).sum(),
        "binsreg covers": 100 * (cells.obj["peer_scale"] <= 1).mean(),
        "width ratio": (widths["width"] / widths["peer_width"]).mean(),
        "at equal coverage": np.mean(scaled[:, 0] / scaled[:, 1]),
        "median of truths": np.median(scaled[:, 0] / scaled[:, 1]),
        "times as fast": cells.obj["peer_seconds"].sum() / cells.obj["seconds"].sum(),
    }


def compare_ranges(path: Path) -> None:
    """Show, for real events, how precise each range's ERC is and how far wrong rows move it."""
    events, rng, records = read_real_events(path), np.random.default_rng(0), []
    x, y = events["surprise"].to_numpy(), events["car"].to_numpy()
    subsamples = rng.integers(len(x), size=(400, 3000))
    corrupted = np.where(rng.random(len(x)) < 0.01, 100 * x, x)
    for fraction in (0.5, 0.7, 0.8, 0.9, 0.98):

        def compute_slope(x: np.ndarray, y: np.ndarray, fraction: float = fraction) -> float:
            return estimate_erc(x, y, compute_central_range(x, fraction)).estimate

        erc, slopes = compute_slope(x, y), [compute_slope(x[i], y[i]) for i in subsamples]
        records.append(
            {"central": fraction, "erc": erc, "% sd on 3,000 rows": 100 * np.std(slopes) / erc}
            | {"% change, 1% wrong": 100 * (compute_slope(corrupted, y) / erc - 1)}
        )
    show(pd.DataFrame(records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--rows", default=",".join(map(str, PANEL_SHAPES)))
    parser.add_argument("--designs", choices=["main", "other", "ranges"], default="main")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="keep the cells whose name has this text")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    if options.designs == "ranges":
        compare_ranges(options.events)
        return
    population = Population.from_file(options.events)
    for row_count in map(int, options.rows.split(",")):
        with one_thread():
            samples = measure_size(population, row_count, options)
        table = 100 * samples.groupby("cell", sort=False)[COVERAGES + LEVELS].mean()
        if options.designs == "main" and not options.only:
            table.loc["mean of six truths"] = table.loc[list(TRUTHS)].mean()
        print(f"{row_count:,} rows: percent covered, and percent rejected at the 5% level")
        show(table.reset_index())
        if "peer_width" in samples:
            show(pd.DataFrame([compare_widths(samples)]))


if __name__ == "__main__":
    main()
