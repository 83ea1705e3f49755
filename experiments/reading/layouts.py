"""Vendors' layouts, from ``conf/data``: recognising one, and finding each role's column in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

import yaml

from erclab.analysis.datasets.roles import get_roles
from erclab.experiments.reading.tables import known_names, places_of

IDENTIFIERS = ("permno", "gvkey", "ibes_ticker", "cusip", "isin", "ticker", "identifier")


@dataclass(frozen=True)
class Layout:
    """How one vendor lays out one kind of input. docs/data.md explains each field."""

    title: str
    signature: Sequence[str | Sequence[str]] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    falls_back: bool = True
    required: Sequence[str] = ()
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    keep_annual: Mapping[str, Sequence[str]] | None = None
    unsigned: Sequence[str] = ()
    missing: Mapping[str, str] = field(default_factory=dict)
    missing_numbers: Sequence[float] = ()
    units: Mapping[str, float] = field(default_factory=dict)
    has_decimal_returns: bool = False
    as_traded: bool | None = None
    share_basis: str | None = None
    usual_basis: str | None = None
    has_forecasts: bool = True
    currency: str | None = None

    def marks(self) -> list[Sequence[str]]:
        """The signature: a header has one name of each group."""
        return [[mark] if isinstance(mark, str) else mark for mark in self.signature]


@cache
def layouts_of(kind: str) -> tuple[Layout, ...]:
    """The layouts of a kind of input, the most specific first and the plain table last."""
    found = [Layout(vendor["title"], **vendor[kind]) for vendor in _vendors() if kind in vendor]
    plain = Layout("Plain table", columns={c: role.names for c, role in get_roles(kind).items()})
    return (*sorted(found, key=lambda layout: -len(layout.signature)), plain)


def header_names(kind: str) -> set[str]:
    """Every name by which the header of a kind of input can be told from the rows around it."""
    return known_names(
        names
        for layout in layouts_of(kind)
        for names in (*layout.columns.values(), *layout.marks())
    )


def recognise(kind: str, header: Sequence[str]) -> Layout:
    """The most specific layout whose signature a header has."""
    return next(
        layout
        for layout in layouts_of(kind)
        if all(places_of(names, header) for names in layout.marks())
    )


def role_names(kind: str, layout: Layout) -> dict[str, Sequence[str]]:
    """The names of each role: the layout's own roles first, since they have the first pick."""
    usual = layouts_of(kind)[-1].columns if layout.falls_back else {}
    return {**layout.columns, **{r: names for r, names in usual.items() if r not in layout.columns}}


@cache
def _vendors() -> list[dict[str, Any]]:
    files = sorted((resources.files("erclab.conf") / "data").iterdir(), key=lambda file: file.name)
    return [
        yaml.safe_load(file.read_text("utf-8")) for file in files if file.name.endswith(".yaml")
    ]
