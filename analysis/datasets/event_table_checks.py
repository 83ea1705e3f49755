"""The options that settle a doubt about a table of events. This module imports nothing slow."""

from dataclasses import dataclass

from erclab.analysis.datasets.roles import RETURN_UNITS
from erclab.primitives.errors import InputError, require_one_of

_CHOICES = {
    "surprise_unit": (*RETURN_UNITS, "other"),
    "car_unit": tuple(RETURN_UNITS),
    "mixed_units": ("convert", "keep"),
    "duplicate_events": ("first", "keep"),
    "zero_returns": ("drop", "keep"),
}


@dataclass
class EventChecks:
    """How to read a table of events where its values leave a doubt.

    Attributes
    ----------
    surprise_unit
        "decimal", "percent" or "basis_points", of the price; or "other" to use the surprises as
        they are. None means to infer it.
    car_unit
        "decimal" (used as it is), "percent" or "basis_points". None means to infer it.
    mixed_units
        For a column whose unit seems to change: "convert" rescales a range of rows by a power of
        100, and "keep" accepts the values. None means to refuse.
    duplicate_events
        "first" keeps the first row of each event, and "keep" keeps every row. None means to drop
        the rows that are certainly copies, and to refuse if that is unclear.
    zero_returns
        "drop" or "keep", for returns of exactly 0. None means to refuse if they are too frequent.
    max_return
        The largest possible absolute return, as a decimal. None means a limit from the column.
    """

    surprise_unit: str | None = None
    car_unit: str | None = None
    mixed_units: str | None = None
    duplicate_events: str | None = None
    zero_returns: str | None = None
    max_return: float | None = None

    def require_valid_checks(self) -> None:
        """Raise an `InputError` if one of these options has an invalid value."""
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) is not None:
                require_one_of(f"data.{option}", value, choices)
        if self.max_return is not None and not self.max_return > 0:
            raise InputError(
                f"data.max_return is {self.max_return}. Give a positive decimal, such as 5."
            )
