"""Undoing a vendor's conventions, in place: its extra rows, codes, signs and units."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from erclab.analysis.datasets.detection import find_missing_codes
from erclab.analysis.datasets.roles import ROLES
from erclab.analysis.samples.market import FACTORS
from erclab.experiments.reading.layouts import Layout
from erclab.experiments.reading.sheets import plain_name
from erclab.experiments.reading.tables import Table
from erclab.primitives.errors import InputError

_RETURNS = ("return", "delisting_return", "riskfree", *FACTORS)
# The upper quartile of absolute returns stays below this in a crash, as a decimal, and above it in
# the calmest year, in percent.
_PERCENT_ABOVE = {"market": 0.12, "prices": 0.35}
_SAMPLE = 100_000


def exclude(
    frame: pd.DataFrame,
    columns: Mapping[str, str],
    keep: Mapping[str, Sequence[str]],
) -> None:
    """Add the column ``excluded``: why a row fails the first of the filters that it fails."""
    roles = {plain_name(name): role for role, name in columns.items()}
    faults = {}
    for name, values in keep.items():
        if role := roles.get(plain_name(name)):
            column = frame[role].astype("category")
            labels = column.cat.categories
            allowed = labels[[str(label).upper().removesuffix(".0") in values for label in labels]]
            faults[f"{name.upper()} is not {' or '.join(values)}"] = ~column.isin(allowed)
    if faults:
        masks = [fault.to_numpy(bool) for fault in faults.values()]
        codes = np.select(masks, [np.int8(code) for code in range(len(masks))], np.int8(-1))
        frame["excluded"] = pd.Categorical.from_codes(codes, list(faults))


def add_exclusion(frame: pd.DataFrame, is_excluded: pd.Series, reason: str) -> None:
    """Set ``excluded`` to ``reason`` in the selected rows that have no earlier reason."""
    if is_excluded.any():
        reasons = frame.get("excluded", pd.Series(index=frame.index)).astype("string")
        frame["excluded"] = reasons.mask(reasons.isna() & is_excluded, reason).astype("category")


def select_kept_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have no reason in the column ``excluded``."""
    return frame[frame["excluded"].isna()] if "excluded" in frame else frame


def standardise(table: Table, kind: str, layout: Layout, notes: list[str]) -> None:
    """Put a table's numbers into our units, and note any that the layout does not fix."""
    frame = table.frame
    for role in set(layout.unsigned) & set(frame):
        frame[role] = frame[role].abs()
    for role in layout.units.keys() & set(frame):
        frame[role] *= layout.units[role]
    if kind == "earnings" and "actual" not in frame and "income" in frame:
        frame["actual"] = frame["income"] / frame["shares"]
    if "close" in frame and (_sample(frame["close"]).between(-5, 0, "left")).mean() > 0.25:
        raise InputError(
            f"{table.name}: column {table.columns['close']!r} is often negative, so it is no "
            "price. If it holds returns, name it with data.columns.return=NAME or "
            "data.columns.market_return=NAME."
        )
    returns = [role for role in _RETURNS if role in frame]
    for role in returns:
        if layout.missing_numbers:
            frame[role] = frame[role].mask(frame[role].isin(layout.missing_numbers))
        # Before the unit is converted, since -99 in percent would become a valid return.
        if (is_code := find_missing_codes(frame[role], ROLES["return"])).any():
            frame[role] = frame[role].mask(is_code)
            notes.append(
                f"{is_code.sum():,} missing-value code(s) in {table.columns[role]!r} count as "
                "missing."
            )
    lead = next((role for role in ("return", "market_excess", "momentum") if role in frame), None)
    if lead and not layout.has_decimal_returns and _is_percent(table, lead, _PERCENT_ABOVE[kind]):
        frame[returns] /= 100
        notes.append(f"{table.columns[lead]!r} is in percent, by its size, and was divided by 100.")
    if {"return", "close"} <= set(frame) and _is_logarithmic(frame[:_SAMPLE]):
        frame["return"] = np.expm1(frame["return"])
        notes.append(f"{table.columns['return']!r} holds log returns, as the closes show.")
    if {"delisting_return", "return"} <= set(frame):
        last = frame.pop("delisting_return")
        compounded = (1 + frame["return"].fillna(0)) * (1 + last) - 1
        frame["return"] = np.where(last.isna(), frame["return"], compounded)


def _sample(values: pd.Series) -> pd.Series:
    return values.iloc[:: len(values) // _SAMPLE + 1].dropna()


def _is_percent(table: Table, role: str, threshold: float) -> bool:
    moves = _sample(table.frame[role])
    if len(moves) > 20 and moves.min() > 0.3:
        raise InputError(
            f"{table.name}: column {table.columns[role]!r} is never near zero, so it holds no net "
            "returns. Subtract 1 from gross returns, or name a price with data.columns.close=NAME."
        )
    return bool(moves[moves != 0].abs().quantile(0.75) > threshold)


def _is_logarithmic(frame: pd.DataFrame) -> bool:
    firms = frame.select_dtypes("category").columns.tolist()
    frame = frame.sort_values([*firms, "date"])
    closes = frame["close"].where(frame["close"].between(0, np.inf, "neither"))
    growth = closes / closes.shift()
    errors = [(frame["return"] - x).abs().quantile(0.6) for x in (np.log(growth), growth - 1)]
    return bool(errors[0] < min(errors[1] / 3, 1e-3))
