"""The options that settle a doubt about a firm-year panel. This module imports nothing slow."""

from dataclasses import dataclass
from math import inf

from erclab.primitives.errors import InputError, require_one_of

PER_SHARE_COLUMNS = ("price", "eps", "bvps")
PER_SHARE, CENTS, TOTAL = "per_share", "cents", "total"

_CHOICES = {
    **{f"{column}_unit": (PER_SHARE, CENTS, TOTAL) for column in PER_SHARE_COLUMNS},
    "mixed_units": ("convert", "keep"),
    "share_basis": ("convert", "keep"),
    "implausible_rows": ("drop", "keep"),
    "zero_values": ("drop", "keep"),
}


@dataclass
class PanelChecks:
    """How to read a panel where its values leave a doubt.

    Attributes
    ----------
    price_unit, eps_unit, bvps_unit
        "per_share"; "cents" for cents or pence per share; or "total" for the whole firm's figure,
        which is divided by the shares.
    shares_scale
        The factor that puts the shares in the unit of the totals, such as 0.001 for shares in
        thousands beside totals in millions.
    price_scale
        The factor that puts the price in the currency of the accounts, such as an exchange rate.
    check_units
        Whether to refuse a panel whose prices, earnings and book values seem to differ in unit.
    mixed_units
        For a column whose unit changes from one year to the next: "convert" rescales those years by
        a power of 10, and "keep" accepts the values. None means to refuse.
    share_basis
        For prices and accounts of which only one is adjusted for splits: "convert" puts the price
        on the accounts' basis, and "keep" accepts it. None means to refuse.
    implausible_rows
        "drop" or "keep", for rows with a stale price, or with figures about 100 times out of
        proportion. None means to drop a few, and to refuse many.
    zero_values
        "drop" or "keep", for earnings or book values of exactly 0. None means to refuse if they are
        too frequent.
    """

    price_unit: str = PER_SHARE
    eps_unit: str = PER_SHARE
    bvps_unit: str = PER_SHARE
    shares_scale: float = 1.0
    price_scale: float = 1.0
    check_units: bool = True
    mixed_units: str | None = None
    share_basis: str | None = None
    implausible_rows: str | None = None
    zero_values: str | None = None

    def require_valid_panel_checks(self) -> None:
        """Raise an `InputError` if one of these options has an invalid value."""
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) is not None:
                require_one_of(f"data.{option}", value, choices)
        for option in ("shares_scale", "price_scale"):
            if not 0 < (value := getattr(self, option)) < inf:
                raise InputError(
                    f"data.{option} is {value}. Give a positive factor, such as 0.001."
                )
