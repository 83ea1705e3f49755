"""Read a sweep's cells, and compare them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erclab.experiments.config import without_folders
from erclab.experiments.context import Context
from erclab.experiments.results import StudyResult
from erclab.experiments.storing.storage import saved_studies
from erclab.experiments.summary.cells import Cell, list_code_digests, read_cell, swept_options
from erclab.experiments.summary.comparison import compare, label
from erclab.experiments.summary.config import Config
from erclab.experiments.summary.intervals import ERC_UNCERTAINTY
from erclab.experiments.sweeping.ledger import Entry, common_to, unfinished_cells
from erclab.primitives.errors import InputError, require_one_of

_SHOWN = 4
# What a reader of each study looks for first.
_LEADING = (
    *("recovered", "error", "overfitting", "size"),
    *("erc", "held_out_r2.formula", "nonlinearity_p", "gain_kept"),
)


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    folder = context.sources.get("path")
    if not isinstance(folder, Path):
        raise InputError("study=summary needs a sweep. Set data.path to the folder of its out.")
    manifests = saved_studies(folder)
    unfinished = unfinished_cells(folder, manifests.values())
    if not manifests:
        mend = "Let the sweep finish one." if unfinished else "Give the folder of a sweep's out."
        raise InputError(f"data.path={config.data.path} holds no finished cell. {mend}")
    cells = [read_cell(*saved) for saved in manifests.items()]
    swept = swept_options(cells)
    swept = swept.sort_values(list(swept)) if len(swept.columns) else swept
    cells, swept = [cells[place] for place in swept.index], swept.reset_index(drop=True)
    measures = _measures(cells, swept)
    comparison, options = compare(cells, swept, measures), [o for o in swept if o != "seed"]
    common = common_to([c.manifest["overrides"] for c in cells] + [e.overrides for e in unfinished])
    results = {
        "studies": sorted({cell.manifest["config"]["study"] for cell in cells}),
        "options": options,
        "seeds": len({cell.manifest["seed"] for cell in cells}),
        "measures": measures,
        "shown": _shown(config.summary.measures, measures, comparison.estimates),
        "x": _along(config.summary.x, swept[options]),
        "code_versions": _code_versions(cells),
        "idle": [option for option in swept if any(option in cell.unused for cell in cells)],
        "cells": [
            _describe(cell, dict(zip(swept, row, strict=True)))
            for cell, row in zip(cells, swept.astype(object).to_numpy(), strict=True)
        ],
        "unfinished": [
            {"cell": _name(entry, common), "state": entry.state} for entry in unfinished
        ],
    }
    reasons = [entry.message.strip().rpartition("\n")[2] for entry in unfinished]
    tables = {
        "cells": _table(cells, swept, measures),
        **asdict(comparison),
        "unfinished": pd.DataFrame(results["unfinished"], columns=["cell", "state"]).assign(
            reason=reasons
        ),
    }
    return StudyResult(config.study, results, tables)


def _measures(cells: list[Cell], swept: pd.DataFrame) -> list[str]:
    found = (name for c in cells for name, (value, _) in c.measures.items() if not np.isnan(value))
    return [name for name in dict.fromkeys(found) if name not in swept]


def _code_versions(cells: list[Cell]) -> int:
    """The most versions of any one part. A module that only some cells use is no other version."""
    return int(list_code_digests(cells).nunique().max())


def _shown(chosen: list[str], measures: list[str], estimates: pd.DataFrame) -> list[str]:
    for name in chosen:
        require_one_of("summary.measures", name, measures)
    varies = estimates.groupby("measure")["value"].nunique() > 1
    candidates = [name for name in measures if name not in ERC_UNCERTAINTY]
    ranked = sorted(candidates, key=lambda n: (n != "erc", n not in _LEADING, not varies[n]))
    worth = [name for name in ranked if name in _LEADING or varies[name]] or ranked
    return list(dict.fromkeys(chosen)) or worth[:_SHOWN]


def _along(chosen: str | None, swept: pd.DataFrame) -> str | None:
    if chosen is not None:
        if not len(swept.columns):
            raise InputError("The cells differ in no option but the seed. Leave summary.x out.")
        require_one_of("summary.x", chosen, list(swept))
        return chosen
    return max(swept, key=lambda o: (swept[o].dtype.kind in "if", swept[o].nunique()), default=None)


def _describe(cell: Cell, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "cell": cell.name,
        # JSON has no infinity.
        "options": {o: label(v) if v in (np.inf, -np.inf) else v for o, v in options.items()},
        "measures": {name: {"value": v, "se": se} for name, (v, se) in cell.measures.items()},
        **{name: text for name, text in cell.texts.items() if name == "formula"},
    }


def _name(entry: Entry, common: set[str]) -> str:
    return " ".join(without_folders(text for text in entry.overrides if text not in common))


def _table(cells: list[Cell], swept: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name in measures:
        values, errors = np.array([c.measures.get(name, (np.nan, np.nan)) for c in cells]).T
        columns |= {name: values} | ({} if np.isnan(errors).all() else {f"{name}_se": errors})
    for name in dict.fromkeys(name for cell in cells for name in cell.texts if name not in swept):
        columns[name] = [cell.texts.get(name) for cell in cells]
    columns["cell"] = [cell.name for cell in cells]
    return pd.concat([swept, pd.DataFrame(columns)], axis=1)
