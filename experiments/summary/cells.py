"""A sweep's finished cells: the options in which they differ, and what each measured."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.simulations.simulation import SHARES
from erclab.experiments.config import RUN_OPTIONS
from erclab.experiments.reporting.words import short
from erclab.experiments.storing.storage import load_study

_GROUPS = ("experiment", "study", "gp", "data")
_UNSET = "unset"
# Each cell's formula has parameters of its own, which share only their names.
_NOT_COMPARABLE = ("parameters", "jump_at_zero")


@dataclass(frozen=True)
class Cell:
    """One finished cell.

    Attributes
    ----------
    measures
        Each one's value and standard error, either of which may be NaN.
    texts
        Results that are not numbers, such as the formula.
    replications
        For each measure that is a mean over replications, its value in each.
    shares
        The measures that are a yes or a no in each draw.
    freedom
        The degrees of freedom of the cell's own standard errors.
    unused
        The options that could not act in it.
    """

    name: str
    manifest: dict[str, Any]
    measures: dict[str, tuple[float, float]]
    texts: dict[str, str]
    replications: dict[str, pd.Series]
    shares: set[str]
    freedom: int
    unused: set[str]


def read_cell(folder: Path, manifest: dict[str, Any]) -> Cell:
    study = load_study(folder, tables=["replications"], files=[])
    results = study.results
    if isinstance(results.get("measures"), dict):
        pairs = {name: (m["value"], m.get("se")) for name, m in results["measures"].items()}
    else:
        pairs = {name: (value, None) for name, value in _numbers(results)}
    measures = {name: tuple(np.array(pair, float).tolist()) for name, pair in pairs.items()}
    texts = {name: text for name, text in results.items() if isinstance(text, str)}
    if bounds := results.get("erc_range"):
        texts["erc_range"] = " to ".join(map(short, bounds))
    table, replications = study.tables.get("replications", pd.DataFrame()), {}
    if "replication" in table and table["replication"].is_unique:
        for name in table.columns.intersection(list(measures)):
            values = table.set_index("replication")[name].astype(float)
            if np.isinf(values).any() or np.isclose(values.mean(), measures[name][0], 1e-9, 1e-15):
                replications[name] = values
    shares = {name for name, (v, _) in pairs.items() if name in SHARES or isinstance(v, bool)}
    freedom = results.get("design", {}).get("replications", 1) - 1
    unused = {name for names in results.get("unused_options", {}).values() for name in names}
    return Cell(folder.name, manifest, measures, texts, replications, shares, freedom, unused)


def swept_options(cells: list[Cell]) -> pd.DataFrame:
    """A row a cell, and a column for each option that tells cells apart.

    A config group, such as ``gp=paper``, stands for all the options that only it changed.
    """
    configs = _as_text([dict(_flat(cell.manifest["config"])) for cell in cells])
    typed = _as_text([_typed(cell.manifest["overrides"]) for cell in cells])
    typed["study"] = configs["study"]
    own_groups = [name for name in typed if name not in {*configs, *_GROUPS} and "." not in name]
    was_swept = {"seed", *(option for option in typed if typed[option].nunique() > 1)}
    groups = [group for group in (*_GROUPS, *own_groups) if group in was_swept]
    for group in groups:
        owned = [option for option in configs if option not in was_swept and _owns(group, option)]
        typed[group] = _named_alike(typed[group], configs[owned])
    groups = [group for group in groups if typed[group].nunique() > 1]
    swept = typed[groups].copy()
    for option in dict.fromkeys([*typed, *configs]):
        if option not in configs or option in swept or configs[option].nunique() == 1:
            continue
        owners = [group for group in groups if _owns(group, option)]
        if option in was_swept or not _follows(configs[option], swept[owners]):
            swept[option] = configs[option]
    inputs = _as_text([cell.manifest["inputs"] for cell in cells])
    for name in inputs:
        option = f"data.{name}"
        if option in swept:
            swept[option] = swept[option].map(lambda path: re.split(r"[/\\]", path)[-1])
        # A file that changed between sweeps must not pass for the effect of a seed or an option.
        if not _follows(inputs[name], (swept if option in swept else configs)[[option]]):
            swept[f"{option} hash"] = "#" + inputs[name].str[:8]
    # Nor must a change of code.
    for part, digests in list_code_digests(cells).items():
        if digests.nunique() > 1:
            swept[f"{part} hash"] = ("#" + digests.str[:8]).fillna(_UNSET)
    if not _follows(names := pd.Series([cell.name for cell in cells]), swept):
        swept["copy"] = names
    return swept.apply(_as_numbers) if len(swept.columns) else swept


def list_code_digests(cells: list[Cell]) -> pd.DataFrame:
    """Return one row per cell, with the digest of erclab and of each user module that it used."""
    return pd.DataFrame(
        [c.manifest.get("code_parts", {"erclab": c.manifest.get("code", "")}) for c in cells]
    )


def _owns(group: str, option: str) -> bool:
    return group not in ("gp", "data") or option.startswith(f"{group}.")


def _named_alike(names: pd.Series, options: pd.DataFrame) -> list[str]:
    """A cell that left a group untyped, as by default, takes the name of one with its options."""
    cells = list(zip(names, map(tuple, options.to_numpy()), strict=True))
    typed = {(name, values) for name, values in cells if name != _UNSET}
    counts = Counter(values for _, values in typed)
    known = {values: name for name, values in typed if counts[values] == 1}
    return [known.get(values, name) if name == _UNSET else name for name, values in cells]


def _numbers(results: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The top-level numbers, and those of any top-level mapping that holds nothing else."""

    def is_number(value: Any) -> bool:
        return value is None or isinstance(value, int | float)

    for name, value in results.items():
        if is_number(value):
            yield name, value
        elif isinstance(value, dict) and name not in _NOT_COMPARABLE:
            parts = value.items() if all(map(is_number, value.values())) else ()
            yield from ((f"{name}.{part}", number) for part, number in parts)


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if prefix + name in RUN_OPTIONS:
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _typed(overrides: list[str]) -> dict[str, str]:
    return dict(text.lstrip("+").partition("=")[::2] for text in overrides)


def _as_text(rows: list[dict[str, Any]]) -> pd.DataFrame:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(text, value))}]"
        return _UNSET if value is None else str(value)

    names = dict.fromkeys(name for row in rows for name in row)
    return pd.DataFrame({n: [text(row.get(n)) for row in rows] for n in names}, range(len(rows)))


def _follows(column: pd.Series, others: pd.DataFrame) -> bool:
    """Whether cells that agree in the other columns agree in this one."""
    keys = [tuple(row) for row in others.to_numpy()]
    return len(set(zip(keys, column, strict=True))) == len(set(keys))


def _as_numbers(column: pd.Series) -> pd.Series:
    """The column as numbers, if that keeps its values apart."""
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.isna().any() or numbers.nunique() < column.nunique():
        return column
    is_whole = (numbers.abs() < 2**53).all() and (numbers == numbers.round()).all()
    return numbers.astype(int) if is_whole else numbers
