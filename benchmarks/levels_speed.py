"""The speed of ICE curves and yearly ERCs against scikit-learn alone, on simulated data.

    python benchmarks/levels_speed.py curves   # target: 20 times as fast, and equal to 1e-9
    python benchmarks/levels_speed.py years    # target: 3 times; intervals at most double our time
    python benchmarks/levels_speed.py study    # target: the whole command within 2 GB

Times are CPU seconds on one core, and each year is timed by turns on both sides.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import partial_dependence

from erclab.analysis.levels.curves import ice_curves
from erclab.analysis.levels.designs import DEFAULT_DESIGN, PAPER_DESIGN, ForestDesign
from erclab.analysis.levels.ercs import forest_ercs
from erclab.analysis.levels.forests import CrossSection, grow, year_units
from erclab.analysis.parallel import one_thread
from erclab.analysis.samples.firm_years import FirmYears, prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel

Value = TypeVar("Value")
FIRMS = 3640  # for 47 years, the paper's 171,000 firm-years


def timed[Value](work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def sklearn_curves(forest: RandomForestRegressor, inputs: Any, grid: Any) -> Any:
    found = partial_dependence(forest, inputs, [0], custom_values={0: grid}, kind="individual")
    return found["individual"][0]


def sklearn_year(rows: pd.DataFrame, design: ForestDesign) -> float:
    """A year's uncorrected ERC from the same forest as ours, by `partial_dependence`."""
    section, unit = CrossSection(rows, design), year_units("", rows["year"][:1], 0)[0]
    forest = grow(section.inputs, section.price, design, unit)
    return float(section.slopes(sklearn_curves(forest, section.inputs, section.grid)).mean())


def our_year(sample: FirmYears, design: ForestDesign) -> float:
    found = forest_ercs(sample, design, curve_years=sample.years, diagnostics=False)
    return found.years["erc"].item()


def curves(_: argparse.Namespace) -> bool:
    rows, is_met = prepare_firm_years(simulate_panel(3600, 1)).rows, True
    for name, design in (("default", DEFAULT_DESIGN), ("paper", PAPER_DESIGN)):
        section = CrossSection(rows, design)
        inputs, grid = section.inputs.copy(), section.grid
        inputs[::5, -1] = inputs[::7, -2] = np.nan
        forest = grow(inputs, section.price, design, year_units("", [0], 0)[0])
        ice_curves(forest, inputs[:1], 0, grid)  # loads the compiled kernel
        ours, fast = timed(partial(ice_curves, forest, inputs, 0, grid))
        theirs, slow = timed(partial(sklearn_curves, forest, inputs, grid))
        gap = np.abs(ours - theirs).max()
        print(f"{name}: {fast:.3f} s against {slow:.2f} s, {slow / fast:.0f} times; gap {gap:.1e}")
        is_met &= bool(slow / fast >= 20 and gap <= 1e-9)
    return is_met


def years(options: argparse.Namespace) -> bool:
    sample = prepare_firm_years(simulate_panel(FIRMS, options.years))
    plain = replace(DEFAULT_DESIGN, corrected=False)
    spent = dict.fromkeys(("paper", "plain", "corrected", "sklearn"), 0.0)
    for year, rows in sample.by_year():
        one = replace(sample, rows=rows)
        for name, design in (("paper", PAPER_DESIGN), ("plain", plain)):
            ours, fast = timed(partial(our_year, one, design))
            theirs, slow = timed(partial(sklearn_year, rows, design))
            np.testing.assert_allclose(ours, theirs, atol=1e-9)
            spent[name] += fast
            spent["sklearn"] += slow
        spent["corrected"] += timed(partial(our_year, one, DEFAULT_DESIGN))[1]
        print(year, {name: round(total, 1) for name, total in spent.items()}, flush=True)
    without, whole = spent["paper"] + spent["plain"], spent["paper"] + spent["corrected"]
    print(f"{len(sample.rows):,} firm-years, both designs. scikit-learn: {spent['sklearn']:.0f} s.")
    print(f"Ours: {without:.0f} s, {spent['sklearn'] / without:.2f} times as fast.")
    print(f"With the correction and intervals: {whole:.0f} s, {whole / without:.2f} of our time.")
    return bool(spent["sklearn"] / without >= 3 and whole / without <= 2)


def study(options: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "panel.csv")
        simulate_panel(FIRMS, options.years).to_csv(path, index=False)
        settings = [f"data.path={path}", f"out={folder}/out", f"jobs={options.jobs}"]
        command = [sys.executable, "-m", "erclab.experiments", "study=levels", *settings]
        start = time.perf_counter()
        subprocess.run([*command, "levels.risk_free=4%"], check=True)
        print(json.loads(Path(folder, "out", "manifest.json").read_text())["seconds"])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"{time.perf_counter() - start:.0f} s, {usage.ru_utime:.0f} CPU s, {gigabytes:.2f} GB")
    return gigabytes <= 2


def main() -> None:
    parts = {part.__name__: part for part in (curves, years, study)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--years", type=int, default=47)
    parser.add_argument("--jobs", type=int, default=1, help="for the whole study")
    options = parser.parse_args()
    with one_thread():
        sys.exit(0 if parts[options.part](options) else 1)


if __name__ == "__main__":
    main()
