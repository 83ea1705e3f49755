"""Telling a panel from a table of events."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from erclab.experiments.compare.config import Data
from erclab.experiments.levels.inputs import PANEL_ROLES, load_panel
from erclab.experiments.reading.files import open_sheets
from erclab.experiments.reading.tables import Role, known_names, places_of
from erclab.experiments.returns.inputs import ROLES
from erclab.primitives.errors import InputError


def kind_of(source: Path | pd.DataFrame, options: Data) -> str:
    """Either "events" or "panel", by the header. A panel may have a surprise or a return too."""
    named, usual = options.named(), [*ROLES.values(), *PANEL_ROLES.values()]
    known = known_names([*(role.names for role in usual), named.values()])
    header = open_sheets(source, known, options)[0].header

    def present(roles: Mapping[str, Role]) -> list[bool]:
        return [
            name in named or bool(places_of(role.names, header))
            for name, role in roles.items()
            if role.required
        ]

    of_events, is_panel = present(ROLES), all(present(PANEL_ROLES))
    if all(of_events) or (any(of_events) and not is_panel):
        return "events"
    if not is_panel:
        try:
            load_panel(source, options, [])  # for its message on the column that is missing
        except InputError as error:
            hint = "If the file holds events, set compare.sample=events."
            raise InputError(f"{error} {hint}") from None
    return "panel"
