"""Where two results of one study differ."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from erclab.experiments.formulas import FORMULA_FILE, SEARCHED_ROWS
from erclab.experiments.results import StudyResult

_DECIMAL = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
# What rounding leaves of an exact zero.
ZERO = 1e-14
_TYPES = {"part": str, "item": str, "status": str, "values": int, "differing": int}
_TYPES |= {"largest_gap": float, "saved": str, "rerun": str}


def differences(saved: StudyResult, again: StudyResult, tolerance: float) -> pd.DataFrame:
    """A row for each entry of ``results.json`` and ``formula.json``, and each table's columns.

    Its ``status`` is "same", "close" (within the tolerance), "differs", "missing" from the rerun,
    or "new" in it. ``saved`` and ``rerun`` show the pair of values that lie farthest apart.
    """
    old, new, records = dict(_items(saved)), dict(_items(again)), []
    for key in old | new:
        if key not in old or key not in new:
            count = len(old.get(key, ()))
            record = ("missing" if key in old else "new", count, count, np.nan, "", "")
        else:
            record = _compared(old[key], new[key], tolerance)
        records.append((*key, *record))
    return pd.DataFrame(records, columns=list(_TYPES)).astype(_TYPES)


def _items(result: StudyResult) -> Iterator[tuple[tuple[str, str], pd.Series]]:
    entries: dict[tuple[str, str], list[Any]] = {}
    for part, record in (("results.json", result.results), (FORMULA_FILE, _formula(result))):
        for name, value in _leaves(record, ""):
            entries.setdefault((part, name), []).append(value)
    yield from ((key, pd.Series(values)) for key, values in entries.items())
    frames = {f"tables/{name}.csv": table for name, table in result.tables.items()}
    for name, content in (frames | result.files).items():
        if isinstance(content, pd.DataFrame):  # the other files are exports of the formula
            yield from (((name, str(column)), values) for column, values in content.items())


def _formula(result: StudyResult) -> dict[str, Any]:
    """What ``study=apply`` would use. Hashes cannot be close, and the nodes' order matters."""
    try:
        record = json.loads(result.files.get(FORMULA_FILE, "{}"))
        record.pop(SEARCHED_ROWS, None)
    except ValueError, TypeError, AttributeError:
        return {"its text": "damaged"}
    return record | {"nodes": json.dumps(record["nodes"])} if "nodes" in record else record


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The items of a list share its name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}".removeprefix("."))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


def _compared(old: pd.Series, new: pd.Series, tolerance: float) -> tuple[Any, ...]:
    if len(old) != len(new):
        counts = f"{len(old):,} values", f"{len(new):,} values"
        return "differs", len(old), len(old), np.inf, *counts
    if old.dtype.kind in "fiu" and new.dtype.kind in "fiu":
        gaps = _gaps(old.to_numpy(float, na_value=np.nan), new.to_numpy(float, na_value=np.nan))
    else:
        first, second = _texts(old), _texts(new)
        gaps = np.zeros(len(old))
        for place in np.flatnonzero(first != second):
            gaps[place] = _text_gap(first[place], second[place])
    if not gaps.any():
        return "same", len(old), 0, 0.0, "", ""
    are_counts = old.dtype.kind in "iu" and new.dtype.kind in "iu"  # which no rounding moves
    worst, differing = gaps.argmax(), (gaps > (0 if are_counts else tolerance)).sum()
    shown = (str(values.iloc[worst])[:200] for values in (old, new))
    return "differs" if differing else "close", len(old), differing, gaps[worst], *shown


def _gaps(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Relative, or absolute next to zero. That between a number and no number is infinite."""
    with np.errstate(all="ignore"):
        size = np.maximum(np.abs(old), np.abs(new))
        gaps = np.abs(old - new) / np.where(size < ZERO, 1, size)
    is_same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.where(is_same, 0.0, np.where(np.isnan(gaps), np.inf, gaps))


def _texts(values: pd.Series) -> np.ndarray:
    """A CSV file does not tell empty text from none."""
    return values.astype("string").fillna("").to_numpy(object)


def _text_gap(old: str, new: str) -> float:
    """Formulas agree if their words do, and the numbers between them."""
    first, second = _DECIMAL.split(old), _DECIMAL.split(new)
    if first[::2] != second[::2]:
        return np.inf
    return _gaps(np.array(first[1::2], float), np.array(second[1::2], float)).max()
