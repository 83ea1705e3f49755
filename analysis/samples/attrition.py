"""Rows on their way into a sample, with an account of each one that leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from erclab.primitives.errors import InputError, suggest


@dataclass(frozen=True)
class BuiltSample:
    """A sample and its audit trail.

    Attributes
    ----------
    frame
        The sample.
    attrition
        Each ``step``, the rows that it ``removed``, and those ``remaining``.
    dropped
        The input rows that were left out, with a ``reason``.
    notes
        Sentences on what was assumed or changed.
    warnings
        Sentences on what looks wrong.
    adjusted_prices
        If its closes were found to be adjusted for later dividends: "kept" or "restored".
    """

    frame: pd.DataFrame
    attrition: pd.DataFrame
    dropped: pd.DataFrame
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    adjusted_prices: str | None


class Ledger:
    """The rows that remain of a table, indexed by their place in it.

    Rows with a reason in the column ``excluded`` leave at once. Dropping the last row raises an
    `InputError`, unless ``allow_empty`` is set.
    """

    def __init__(self, source: pd.DataFrame, allow_empty: bool = False) -> None:
        self.allow_empty = allow_empty
        self.rows = source.reset_index(drop=True)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.adjusted_prices: str | None = None
        self._source = source
        self._removed: dict[str, int] = {}
        self._reasons = np.full(len(source), None, object)
        if "excluded" in source:
            for reason in sorted(source["excluded"].dropna().unique()):
                self.drop(self.rows["excluded"].isin([reason]), reason)

    def drop(self, is_out: Any, reason: str) -> None:
        """Leave out some of the remaining rows."""
        self._reasons[self.rows.index[np.asarray(is_out, bool)]] = reason
        self.absorb(is_out, reason)

    def absorb(self, is_out: Any, step: str) -> None:
        """Count rows that were merged into another, and so are neither kept nor dropped."""
        is_out = np.asarray(is_out, bool)
        if count := int(is_out.sum()):
            self._removed[step] = self._removed.get(step, 0) + count
            self.rows = self.rows[~is_out]
        if self.rows.empty and not self.allow_empty:
            causes = "; ".join(f"{why} ({n:,})" for why, n in self._removed.items())
            raise InputError(
                f"None of the {len(self._source):,} row(s) is left: {causes or 'there were none'}. "
                "Check that the files cover the same firms and dates."
            )

    def get_source_labels(self) -> pd.Index:
        """Return the source's index labels, such as line numbers, of the remaining rows."""
        return self._source.index[self.rows.index]

    def get_reasons(self) -> pd.Series:
        """Return the reason of each dropped row, indexed by its label in the source."""
        is_dropped = pd.notna(self._reasons)
        return pd.Series(self._reasons[is_dropped], self._source.index[is_dropped], "str")

    def assign(self, **columns: Any) -> None:
        self.rows = self.rows.assign(**columns)

    def drop_repeats(self, keys: Sequence[str], values: Sequence[str], what: str) -> None:
        """Keep one of the rows that agree, and none of those that share ``keys`` and disagree."""
        compared = [*keys, *(name for name in values if name in self.rows)]
        self.drop(self.rows.duplicated(compared), f"duplicate of another {what}")
        self.drop(self.rows.duplicated(keys, keep=False), f"duplicate {what} with other values")

    def finish(self, frame: pd.DataFrame) -> dict[str, Any]:
        """The fields of a `BuiltSample`."""
        removed = np.array([0, *self._removed.values()])
        attrition = {
            "step": ["rows read", *self._removed],
            "removed": removed,
            "remaining": len(self._source) - removed.cumsum(),
        }
        is_dropped = pd.notna(self._reasons)
        dropped = self._source[is_dropped].drop(columns="excluded", errors="ignore")
        return {
            "frame": frame.reset_index(drop=True),
            "attrition": pd.DataFrame(attrition),
            "dropped": dropped.assign(reason=pd.array(self._reasons[is_dropped], "string")),
            "notes": tuple(self.notes),
            "warnings": tuple(self.warnings),
            "adjusted_prices": self.adjusted_prices,
        }


def require_columns(frame: pd.DataFrame, what: str, *needs: str | tuple[str, ...]) -> None:
    """Refuse a table that lacks a column, or all of a tuple of them."""
    for need in needs:
        names = (need,) if isinstance(need, str) else need
        if not any(name in frame for name in names):
            hint = suggest(names[0], map(str, frame.columns))
            raise InputError(f"The {what} have no column {' or '.join(map(repr, names))}. {hint}")


def finite(values: pd.Series) -> pd.Series:
    """Floats, with infinity as missing."""
    values = values.astype(float)
    return values.mask(np.isinf(values))
