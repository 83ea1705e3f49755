"""How much of the forest's held-out gain over the line does a short formula keep, on real panels?

    python benchmarks/compare_panels.py FILE [FILE ...] [--seeds 10] [--no-industry-score]

The target: at most 8 parameters keep 95% of the gain, and do no worse than the kinked line. Each
seed holds out other firms. To show that tuning has not weakened the forest, `levels_forest` is the
error of one with the inputs and settings of study=levels, on the same rows.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from common import cpu_seconds, show

from erclab.analysis import (
    DEFAULT_DESIGN,
    CompareSettings,
    ModelComparison,
    compare_on_panel,
    prepare_firm_years,
)
from erclab.analysis.levels.forests import grow
from erclab.analysis.parallel import spawn_units
from erclab.experiments import read_panel

MODELS = ["line", "kinked", "kinked_proxies", "three_pieces", "formula", "forest"]


def levels_forest_error(panel: pd.DataFrame, found: ModelComparison, seed: int) -> float:
    rows, limits = prepare_firm_years(panel).raw, found.inputs.limits
    rows = rows.assign(**{name: rows[name].clip(*limits[name]) for name in limits if name in rows})
    fitting, held_out = (rows[found.parts[rows.index] == part] for part in ("fitting", "held_out"))
    names, unit = ["earnings", *DEFAULT_DESIGN.proxies], spawn_units("forest", 1, seed)[0]
    forest = grow(fitting[names], fitting["price"], DEFAULT_DESIGN, unit)
    return ((held_out["price"] - forest.predict(held_out[names])) ** 2).mean()


def measure(panel: pd.DataFrame, settings: CompareSettings, seed: int) -> dict[str, float]:
    seconds, found = cpu_seconds(partial(compare_on_panel, panel, settings, seed=seed))
    print(f"seed {seed}: price = {found.form.to_sympy().evalf(3)}", flush=True)
    models = found.models
    return {
        "seed": seed,
        "held_out": len(found.held_out),
        "parameters": models["parameters"]["formula"],
        "size": found.form.size,
        **dict(zip(("gain_kept", "low", "high"), found.gain_kept, strict=True)),
        **models["mse"][MODELS],
        "levels_forest": levels_forest_error(panel, found, seed),
        "p_kinked": models["formula_lead_p"]["kinked"],
        "in_set": models["in_set"]["formula"],
        "erc": models["erc"]["formula"],
        "erc_forest": models["erc"]["forest"],
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--no-industry-score", action="store_true")
    options = parser.parse_args()
    settings = CompareSettings(industry_score=not options.no_industry_score)
    for path in options.files:
        print(path)
        panel = read_panel(path)
        table = pd.DataFrame(measure(panel, settings, seed) for seed in range(options.seeds))
        show(table, 4)
        errors = table[[*MODELS, "levels_forest"]].mean()
        gains = errors["line"] - errors
        pooled = {"model": errors.index, "mean_mse": errors, "gain_kept": gains / gains["forest"]}
        show(pd.DataFrame(pooled), 4)
        is_met = (table["gain_kept"] >= 0.95) & (table["formula"] <= table["kinked"])
        is_met &= table["parameters"] <= 8
        print(f"The target is met with {is_met.sum()} of {len(table)} seeds.\n", flush=True)


if __name__ == "__main__":
    main()
