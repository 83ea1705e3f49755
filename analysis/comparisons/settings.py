"""The options of a comparison. Quick to import, for the command."""

from dataclasses import dataclass, field

from erclab.analysis.levels.designs import DEFAULT_DESIGN, MAX_TREES, MIN_TREES, ForestDesign
from erclab.analysis.samples.firm_years_rules import MADE_FROM_PRICE
from erclab.primitives.errors import InputError, require_between

INDUSTRY = "industry_score"
_OWN_NAMES = ("profit", "loss", INDUSTRY)


@dataclass(frozen=True)
class CompareSettings:
    """How rows are held out, what the models see, and how they are judged.

    Attributes
    ----------
    holdout
        The latest share of the rows, in whole years or dates, that no model sees.
    firm_holdout
        The share of the firms that no model sees; only their late rows are scored. None means a
        third for a panel. For events it means 0, and all late events are scored.
    proxies
        A panel's inputs besides earnings and book value, named as in ``levels.proxies``.
    industry_score
        If ``sic`` is a proxy, give the formula and the forest a number for how dear each industry
        is. Otherwise only the forest knows the industry.
    searches
        How many searches, each with the budget of ``gp``, propose formulas for a panel.
    trees
        The forest's. Its leaves and its inputs a split are tuned on the fitting rows.
    resamples
        The draws of the Reality Check and of the model confidence set.
    alpha
        The chance that the model confidence set misses the best model.
    """

    holdout: float = 0.3
    firm_holdout: float | None = None
    proxies: list[str] = field(default_factory=lambda: list(DEFAULT_DESIGN.proxies))
    industry_score: bool = True
    searches: int = 6
    trees: int = DEFAULT_DESIGN.trees
    resamples: int = 1000
    alpha: float = 0.10

    def __post_init__(self) -> None:
        require_between("compare.holdout", self.holdout, 0.05, 0.9)
        require_between("compare.firm_holdout", self.firm_holdout or 0, 0, 0.9)
        require_between("compare.searches", self.searches, 1, 1000)
        require_between("compare.trees", self.trees, MIN_TREES, MAX_TREES)
        require_between("compare.resamples", self.resamples, 100, 1_000_000)
        require_between("compare.alpha", self.alpha, 0.001, 0.5)
        for name in self.proxies:
            if name in MADE_FROM_PRICE:
                raise InputError(
                    f"compare.proxies has {name}, which is made from the price that it would "
                    "explain. Take it out."
                )
            if name in _OWN_NAMES:
                raise InputError(f"The comparison makes its own {name!r}. Rename your column.")
        ForestDesign(tuple(self.proxies))  # refuses price, earnings and repeats
