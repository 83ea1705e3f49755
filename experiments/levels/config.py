"""The options of ``study=levels``."""

import re
from dataclasses import dataclass, field, replace

from erclab.analysis.datasets.panel_checks import PanelChecks
from erclab.analysis.levels.designs import DEFAULT_DESIGN, PAPER_DESIGN, ForestDesign
from erclab.analysis.samples.firm_years_rules import MADE_FROM_PRICE, SampleRules
from erclab.experiments.config import StudyConfig, TableOptions
from erclab.primitives.errors import InputError

FILE_OPTIONS = ("path", "yields")
MAX_SHOWN_YEARS = 8


@dataclass
class PanelColumns:
    """The file's name for each role, where it is not one of the usual ones."""

    firm: str | None = None
    year: str | None = None
    price: str | None = None
    eps: str | None = None
    bvps: str | None = None
    shares: str | None = None
    sic: str | None = None
    assets: str | None = None
    split_factor: str | None = None
    revenue: str | None = None
    cogs: str | None = None


@dataclass
class Columns(PanelColumns):
    rate_date: str | None = None
    rate: str | None = None


@dataclass
class PanelOptions(PanelChecks, TableOptions):
    """What reading and validating a panel needs, in any study."""


@dataclass
class Data(PanelOptions):
    """The panel, and a file of yields.

    Attributes
    ----------
    path
        The panel of firm-years. Without it, the panel is simulated.
    yields
        A file of dates and risk-free yields, for the risk premia.
    yield_unit
        "percent" or "decimal". It is needed unless a yield exceeds 1 or the cells have a % sign.
    """

    path: str | None = None
    yields: str | None = None
    yield_unit: str | None = None
    columns: Columns = field(default_factory=Columns)


@dataclass(frozen=True)
class Levels(SampleRules):
    """The sample's rules, the two forests, and what the report shows.

    Attributes
    ----------
    proxies
        What is held constant for ``erc``. ``pb`` and ``log_mv`` are refused, since they contain the
        price.
    paper_proxies
        What is held constant for ``erc_paper``.
    trees, leaf
        For both forests: 50 to 5,000 trees, and the fewest firms in a leaf.
    compare
        Two to eight sets of predictors to compare, or ``[]`` for none.
    risk_free
        One rate for all years, with its sign, such as ``4.5%``.
    show_years
        Up to eight years to draw; the first also gets the surfaces and the subsample figures. Empty
        means the largest year and three others.
    """

    proxies: list[str] = field(default_factory=lambda: list(DEFAULT_DESIGN.proxies))
    paper_proxies: list[str] = field(default_factory=lambda: list(PAPER_DESIGN.proxies))
    trees: int = DEFAULT_DESIGN.trees
    leaf: int = DEFAULT_DESIGN.leaf
    compare: list[str] = field(default_factory=lambda: ["earnings", "earnings+bvps"])
    risk_free: str | None = None
    show_years: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in set(self.proxies) & set(MADE_FROM_PRICE):
            raise InputError(
                f"levels.proxies has {name}, which is made from the price that it would explain "
                "and biases the ERC. Put it in levels.paper_proxies."
            )
        if len(self.show_years) > MAX_SHOWN_YEARS:
            raise InputError(f"levels.show_years has too many years. Give up to {MAX_SHOWN_YEARS}.")
        # Both refuse bad values, before any file is read.
        self.designs()
        self.rate()

    def designs(self) -> dict[str, ForestDesign]:
        designs = {
            "default": replace(DEFAULT_DESIGN, proxies=tuple(self.proxies)),
            "paper": replace(PAPER_DESIGN, proxies=tuple(self.paper_proxies)),
        }
        return {n: replace(d, trees=self.trees, leaf=self.leaf) for n, d in designs.items()}

    def predictor_sets(self) -> list[list[str]]:
        return [[name.strip() for name in names.split("+")] for names in self.compare]

    def variables(self) -> list[str]:
        """Every variable that an option names."""
        compared = [name for names in self.predictor_sets() for name in names]
        return list(dict.fromkeys([*self.proxies, *self.paper_proxies, *compared]))

    def rate(self) -> float | None:
        """``risk_free`` as a decimal. It needs its % sign, since 0.2 could be 0.2% or 20%."""
        if self.risk_free is None:
            return None
        if not (match := re.fullmatch(r"(-?\d{1,2}(\.\d+)?) ?%", self.risk_free)):
            raise InputError(
                f"levels.risk_free is {self.risk_free}. Write it with a percent sign, as in "
                "levels.risk_free=4.5%."
            )
        return float(match[1]) / 100


@dataclass
class Config(StudyConfig):
    data: Data = field(default_factory=Data)
    levels: Levels = field(default_factory=Levels)
