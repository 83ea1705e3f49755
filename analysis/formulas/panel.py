"""Which firm and period each row belongs to, and taking their fixed effects out of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from erclab.primitives.errors import InputError
from erclab.primitives.kernels.jit import Floats, Integers

# Fewer clusters than this give standard errors that cannot be trusted.
MIN_CLUSTERS = 20
# A wild bootstrap and a score test hold their level with fewer clusters than a Wald test does.
FEWEST_CLUSTERS = 8
MAX_LEVELS = 5000


@dataclass(frozen=True)
class Panel:
    """Each row's firm and period as numbers from 0, where known. Periods are in time order."""

    firms: Integers | None = None
    periods: Integers | None = None

    @classmethod
    def checked(cls, firm: Any, period: Any, rows: int) -> Panel:
        """From any labels."""
        return cls(
            None if firm is None else group_codes(firm, "firm", rows),
            None if period is None else time_codes(period, "period", rows),
        )

    def take(self, rows: Any) -> Panel:
        firms, periods = (
            None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
            for codes in (self.firms, self.periods)
        )
        return Panel(firms, periods)

    def need(self, role: str, purpose: str) -> Integers:
        """The codes of "firm" or "period"."""
        if (codes := self.firms if role == "firm" else self.periods) is None:
            raise InputError(f"{purpose} needs each row's {role}. Name that column.")
        return codes

    def clusters(self, fewest: int = MIN_CLUSTERS) -> tuple[str, ...]:
        """Which of "firm" and "period" have enough groups, and rows that share one."""
        return tuple(
            role
            for role, codes in (("firm", self.firms), ("period", self.periods))
            if codes is not None and fewest <= codes.max() + 1 < len(codes)
        )

    def list_undersized_roles(self, min_clusters: int) -> list[str]:
        """Return the roles whose rows share groups, but too few groups to cluster by."""
        return [role for role in self.clusters(2) if role not in self.clusters(min_clusters)]

    def get_factors(self, absorb: Sequence[str]) -> list[Integers]:
        """Return the codes of each role in ``absorb``."""
        roles = [absorb] if isinstance(absorb, str) else absorb
        if unknown := set(roles) - {"firm", "period"}:
            raise InputError(f"absorb cannot hold {unknown.pop()!r}. Choose from: firm, period.")
        return [self.need(role, f"Absorbing {role} effects") for role in dict.fromkeys(roles)]

    def find_singletons(self, absorb: Sequence[str], row_count: int) -> np.ndarray:
        """Return a mask of the rows that are alone in an absorbed effect, found iteratively.

        Their effect fits them exactly, so they would only inflate the counts of rows and clusters
        (Correia, 2015).
        """
        factors, is_singleton = self.get_factors(absorb), np.zeros(row_count, bool)
        while True:
            previous_count = is_singleton.sum()
            for codes in factors:
                is_singleton |= np.bincount(codes, ~is_singleton)[codes] == 1
            if is_singleton.sum() == previous_count:
                break
        if is_singleton.all() and factors:
            raise InputError(
                f"Each of the {row_count:,} rows is alone in its firm or period, so the absorbed "
                "effects fit it exactly. Absorb fewer effects, or use longer periods."
            )
        return is_singleton


def group_codes(labels: Any, name: str, rows: int) -> Integers:
    """Labels as numbers from 0, in their sorted order."""
    if np.ndim(labels) != 1 or len(labels) != rows:
        raise InputError(f"{name} has the shape {np.shape(labels)}. Give one label for each row.")
    column = pd.Series(labels)
    if column.dtype == "category" and not column.cat.ordered:  # its categories' order is chance
        column = column.astype(object)
    codes = pd.factorize(column, sort=True)[0].astype(np.int64)
    if missing := (codes < 0).sum():
        raise InputError(f"{name} is missing in {missing:,} row(s). Mend or drop those rows.")
    return codes


def time_codes(labels: Any, name: str, rows: int) -> Integers:
    """Dates or periods as numbers from 0, in time order."""
    codes, column = group_codes(labels, name, rows), pd.Series(labels)
    distinct = pd.Series(column.unique().tolist() if column.dtype.kind not in "Miuf" else [])
    is_text = pd.api.types.infer_dtype(distinct) == "string"
    if (
        is_text
        and not getattr(column.dtype, "ordered", False)
        and (distinct.str.len().nunique() > 1 or not distinct.str.match(r"(1[89]|20)\d\d").all())
    ):
        raise InputError(
            f"{name} is text, such as {distinct.iloc[0]!r}, that may not sort in time order. "
            "Convert it with pandas.to_datetime, or give numbers."
        )
    return codes


def crossed(one: Integers, other: Integers) -> Integers:
    """A code for each pair of codes that occurs."""
    return np.unique(one * (other.max() + 1) + other, return_inverse=True)[1]


def group_matrix(codes: Integers, values: Floats | None = None) -> sparse.csr_array:
    """Groups x rows. Its product with a column sums that column within each group."""
    entries = np.ones(len(codes)) if values is None else values
    return sparse.csr_array((entries, (codes, np.arange(len(codes)))))


class Effects:
    """One or two sets of fixed effects, taken out exactly rather than by iteration."""

    def __init__(self, factors: list[Integers], weights: Floats) -> None:
        self.factors = sorted(factors, key=lambda codes: -codes.max())
        self.root_weights = np.sqrt(weights)
        self.constant = self.root_weights / np.linalg.norm(self.root_weights)  # of length 1
        lengths = np.sqrt(np.bincount(self.factors[0], weights))
        self._first = group_matrix(self.factors[0], self.root_weights / lengths[self.factors[0]])
        self.count = len(lengths)
        if len(factors) == 2:
            if self.factors[1].max() >= MAX_LEVELS:
                raise InputError(
                    f"Both sets of effects have over {MAX_LEVELS:,} levels. Use longer periods."
                )
            self._second = group_matrix(self.factors[1], self.root_weights)
            self._overlap = self._first @ self._second.T
            shared = self._overlap.T @ self._overlap
            parts = connected_components(shared, directed=False)[1]
            # Each connected part has one redundant effect. Pinning their sum makes this invertible.
            normal = (self._second @ self._second.T - shared).toarray()
            self._inverse = linalg.inv(normal + weights.mean() * (parts[:, np.newaxis] == parts))
            self.count += len(parts) - (parts.max() + 1)

    def remove(self, weighted: Floats) -> Floats:
        """What the effects leave of columns that are already times the root of the weights."""
        rest = weighted - self._first.T @ (self._first @ weighted)
        if len(self.factors) == 1:
            return rest
        effects = self._inverse @ (self._second @ rest)
        return rest - self._second.T @ effects + self._first.T @ (self._overlap @ effects)

    @cached_property
    def leverages(self) -> Floats:
        """The diagonal of the effects' hat matrix."""
        own = self._first.sum(axis=0)
        if len(self.factors) == 1:
            return own**2
        first, second = self.factors
        solved = self._overlap @ self._inverse
        return (
            own**2 * (1 + self._overlap.multiply(solved).sum(axis=1)[first])
            + self.root_weights**2 * self._inverse.diagonal()[second]
            - 2 * own * self.root_weights * solved[first, second]
        )


def remove_rounding_error(residuals: Floats, columns: Floats) -> Floats:
    """Zero the residuals of columns that a projection explained, lest they look identified."""
    remaining, total = (np.einsum("i...,i...->...", one, one) for one in (residuals, columns))
    is_explained = remaining <= 1e-22 * total
    return residuals * ~is_explained if is_explained.any() else residuals
