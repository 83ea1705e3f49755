"""The options of a firm-year sample, and its variables. Quick to import, for the command."""

from dataclasses import dataclass

from erclab.primitives.errors import InputError, require_one_of

USUAL_VARIABLES = ("price", "earnings", "eps", "bvps", "size", "growth", "pb", "log_mv", "sic")
# Made on request, from these columns, unless the panel has them already.
OPTIONAL_VARIABLES = {
    "investment": ("assets",),
    "gross_profitability": ("revenue", "cogs", "assets"),
}
MADE_FROM_PRICE = ("pb", "log_mv")
MIN_FIRMS, MAX_FIRMS = 60, 100_000


@dataclass(frozen=True)
class SampleRules:
    """Which firm-years are studied, and how they are prepared.

    Attributes
    ----------
    earnings
        "current", or "forecast" for the AR forecast of persistent earnings. Firms with too short a
        history for a forecast keep their current earnings. Forests and lines both use it.
    winsorise
        The share of each tail that is clipped, within each year.
    min_firms
        Years with fewer firms are left out. The least is 60.
    drop_short_histories
        Leave out firm-years without past growth, as the paper does.
    drop_negative_book
        Leave out firm-years whose book value is not positive. If kept, they have no P/B.
    drop_missing_industry
        Leave out firm-years without an industry code, as the paper does.
    """

    earnings: str = "current"
    winsorise: float = 0.01
    min_firms: int = 100
    drop_short_histories: bool = False
    drop_negative_book: bool = False
    drop_missing_industry: bool = False

    def __post_init__(self) -> None:
        require_one_of("earnings", self.earnings, ("current", "forecast"))
        if not 0 <= self.winsorise <= 0.15:
            raise InputError(f"winsorise is {self.winsorise}. Give 0 to 0.15, such as 0.01 for 1%.")
        if self.min_firms < MIN_FIRMS:
            raise InputError(f"min_firms is {self.min_firms}. Give {MIN_FIRMS} or more.")
