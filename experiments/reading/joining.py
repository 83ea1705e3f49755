"""Reading a study's inputs together, with one message for all of their missing columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erclab.analysis.datasets.validation import Problem, ValidationError
from erclab.experiments.config import TableOptions
from erclab.experiments.reading.conventions import select_kept_rows
from erclab.experiments.reading.inputs import (
    REQUIRED_ROLES,
    Input,
    OpenedInput,
    load_input,
    open_input,
)
from erclab.experiments.reading.layouts import IDENTIFIERS, layouts_of
from erclab.experiments.reading.linking import link_inputs, list_identifiers
from erclab.experiments.reading.matching import ColumnRequest
from erclab.experiments.reading.sheets import plain_name
from erclab.primitives.errors import InputError, suggest

Sources = Mapping[str, Path | pd.DataFrame]

# A column name that the user gives for these roles applies to each file that has such a column.
_SHARED_ROLES = ("firm", "date", "close", "adjusted_close", "return")
_ACTUALS_ROLES = ("actual", "timing", "period_end")
_SOURCE_NAME = "The input"
_ONE_FIRM = "the firm"


@dataclass(frozen=True)
class Joined:
    """Inputs by the names of their options, in which ``firm`` is the identifier that joins them.

    ``links`` has ``firm`` and ``security``, unless the identifiers match directly.
    """

    inputs: dict[str, Input]
    links: pd.DataFrame | None
    notes: list[str]

    def kept(self, option: str) -> pd.DataFrame:
        """The rows of an input that pass its layout's filters."""
        return select_kept_rows(self.inputs[option].frame)

    def as_traded(self, stated: bool | None) -> bool | None:
        """Whether a plain close is the price at the time: as stated, or else by the layout."""
        return self.inputs["prices"].layout.as_traded if stated is None else stated

    def readings(self) -> pd.DataFrame:
        """How each column was read."""
        rows = [
            (option, one.layout.title, name, "filter" if " " in role else role.replace("_", " "))
            for option, one in self.inputs.items()
            for role, name in one.columns.items()
        ]
        return pd.DataFrame(rows, columns=["input", "layout", "column", "role"])

    def located(self, option: str) -> pd.DataFrame:
        """An input with the ``line`` of each row, and its ``file`` if there are several."""
        one = self.inputs[option]
        files = {"file": one.files} if len(one.files.categories) > 1 else {}
        return one.frame.assign(line=one.frame.index, **files)


def read_joined(
    sources: Sources,
    options: tuple[str, ...],
    data: TableOptions,
    *,
    expectation: str = "random_walk",
    **load_options: Any,
) -> Joined:
    """Read a study's downloads, and link the first of them to the prices.

    Parameters
    ----------
    sources
        The file or DataFrame of each option below ``data`` that was given.
    options
        The options to read, if they were given.
    data
        The study's options of that name.
    expectation
        ``events.expectation``, which decides whether the earnings need a column of forecasts.
    **load_options
        ``timezone`` and ``annual``, as for `read_input`.

    Returns
    -------
    Joined
        The inputs and their links.

    Raises
    ------
    InputError
        If a file cannot be read or joined. One message names every missing or ambiguous role.
    """
    kinds = {name: "market" if name == "factors" else name for name in options if name in sources}
    opened = {
        option: open_input(sources[option], kind, _build_request(option, kind, data, sources), data)
        for option, kind in kinds.items()
    }
    problems = [problem for table in opened.values() for problem in table.problems]
    problems += _check_shared_names(data.named(), opened, "actuals" in sources)
    if "earnings" in opened and "estimate" not in data.list_disabled_roles():
        problems += _check_estimate(opened["earnings"], expectation)
    if problems:
        raise ValidationError(_SOURCE_NAME, [*problems, *_check_firm_columns(opened, options[0])])
    inputs = {option: load_input(table, data, **load_options) for option, table in opened.items()}
    notes = [
        f"{option.capitalize()}: {note}"
        for option, one in inputs.items()
        for note in (*one.notes, *(_filter_notes(one) if option != options[0] else ()))
    ]
    firms, prices, link = inputs[options[0]], inputs["prices"], inputs.get("link")
    if link or (list_identifiers(firms) and list_identifiers(prices)):
        firms, prices, links, note = link_inputs(firms, prices, link)
        return Joined(inputs | {options[0]: firms, "prices": prices}, links, [*notes, note])
    label = _single_firm(firms, prices)
    for option in (options[0], "prices"):
        frame = inputs[option].frame
        only = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [label])
        inputs[option] = replace(inputs[option], frame=frame.assign(firm=only))
    return Joined(inputs, None, [*notes, "The files were taken to be of one firm."])


def _build_request(option: str, kind: str, data: TableOptions, sources: Sources) -> ColumnRequest:
    """Select the ``data.columns`` options that apply to one input."""
    roles = {"firm" if role in IDENTIFIERS else role for role in layouts_of(kind)[-1].columns}
    if kind in ("market", "link") or (kind == "prices" and "link" in sources):
        roles.discard("firm")
    # These options without a prefix belong to another input.
    roles -= {
        "earnings": {"issue"},
        "prices": {"currency"},
        "adjustments": {"factor"},
    }.get(option, {"series"} if option == "factors" else set())
    prefix, given = f"{option}_", data.named()
    shared_roles = (*_SHARED_ROLES, *(_ACTUALS_ROLES if "actuals" in sources else ()))
    named = {role: name for role, name in given.items() if role in roles}
    preferred = {role: named.pop(role) for role in shared_roles if role in named}
    named |= {r.removeprefix(prefix): name for r, name in given.items() if r.startswith(prefix)}
    disabled = {
        role.removeprefix(prefix)
        for role in data.list_disabled_roles()
        if role.startswith(prefix) or (role in roles and kind != "market")
    }
    prefixed = [name.removeprefix(prefix) for name in vars(data.columns) if name.startswith(prefix)]
    is_forecast_file = option == "earnings" and "actuals" in sources
    return ColumnRequest(
        (("period_end",),) if is_forecast_file else REQUIRED_ROLES[kind],
        named,
        preferred,
        disabled | (set(IDENTIFIERS) if "firm" in disabled else set()),
        {role: prefix + role for role in prefixed},
    )


def _check_shared_names(
    named: Mapping[str, str], opened: Mapping[str, OpenedInput], has_actuals: bool
) -> Iterator[Problem]:
    headers = [name for table in opened.values() for name in table.sheets[0].header]
    for role in (*_SHARED_ROLES, *(_ACTUALS_ROLES if has_actuals else ())):
        if role in named and plain_name(named[role]) not in map(plain_name, headers):
            yield Problem(
                f"data.columns.{role} is {named[role]!r}, which no file has.",
                suggest(named[role], headers),
            )


def _check_estimate(earnings: OpenedInput, expectation: str) -> Iterator[Problem]:
    """Yield a problem if the forecasts are missing, or may be in a column of unknown name."""
    if {"estimate", "mean_estimate"} & earnings.matches[0].columns.keys():
        return
    may_be_unread = expectation == "auto" and earnings.unread and earnings.layout.has_forecasts
    if may_be_unread or expectation == "forecast":
        hint = suggest("estimate", earnings.unread or earnings.sheets[0].header)
        yield Problem(
            f"{earnings.sheets[0].name} has no column 'estimate'. {hint}",
            "Name it with data.columns.estimate=NAME or, with no forecasts, set "
            "events.expectation=random_walk.",
        )


def _check_firm_columns(opened: Mapping[str, OpenedInput], first: str) -> Iterator[Problem]:
    """Yield a problem for an input that cannot be read yet, and may hide a column of firms."""
    for option, suffix in ((first, "firm"), ("prices", "prices_firm")):
        table = opened[option]
        if not table.has_identifier and len(table.unread) > len(table.problems) > 0:
            yield Problem(
                f"{table.sheets[0].name} has no column 'firm'.",
                f"If it holds several firms, name it with data.columns.{suffix}=NAME.",
            )


def _filter_notes(one: Input) -> list[str]:
    counts = one.frame["excluded"].value_counts() if "excluded" in one.frame else {}
    return [f"{count:,} row(s) were left out: {why}." for why, count in counts.items() if count]


def _single_firm(firms: Input, prices: Input) -> str:
    """The label of the firm, where one of the two inputs does not say whose it is."""
    for one, other in ((firms, prices), (prices, firms)):
        if list_identifiers(one):
            labels = one.frame[list_identifiers(one)[0]].dropna().unique()
            if len(labels) == 1:
                return labels[0]
            option = "prices_firm" if other is prices else "firm"
            raise InputError(
                f"{one.name} has {len(labels):,} firms, but {other.name} has no column of firms. "
                f"Name it with data.columns.{option}=NAME, or give a folder with a file for each."
            )
    if prices.frame.drop_duplicates()["date"].duplicated().mean() > 0.25:
        raise InputError(
            f"{prices.name} has several rows a day, but no column of firms that is known. Name it "
            "with data.columns.firm=NAME, or with data.columns.prices_firm=NAME for this file."
        )
    return _ONE_FIRM
