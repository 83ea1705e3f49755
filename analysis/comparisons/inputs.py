"""A panel's variables as the models see them, by rules learnt from the fitting rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from erclab.analysis.comparisons.industries import industry_scores, learn_industries
from erclab.analysis.comparisons.settings import INDUSTRY
from erclab.analysis.parallel import Seed
from erclab.analysis.samples.winsorising import variable_limits, winsor_limits
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula, Input
from erclab.primitives.parsing import parse_formula

ASSETS, BOOK_EQUITY = "log assets", "log book equity"

_SIDES = {"profit": "(abs(earnings) + earnings)/2", "loss": "(abs(earnings) - earnings)/2"}


@dataclass(frozen=True)
class PanelInputs:
    """Call it on firm-years, to get the columns that the formula reads.

    Attributes
    ----------
    limits
        Where the price and each input are winsorised.
    medians
        What stands for each input where it is missing.
    industries
        The ``score`` of the codes from ``first`` to ``last``, with the number of ``firms`` behind
        it. A code takes its narrowest range, or else 1. None if there is no score.
    size
        "log assets" or "log book equity". Firm-years whose size is the other one are refused.
    """

    limits: dict[str, tuple[float, float]]
    medians: dict[str, float]
    industries: pd.DataFrame | None = None
    size: str | None = None

    @classmethod
    def learn(
        cls, fitting: pd.DataFrame, names: Sequence[str], share: float, scored: bool, seed: Seed
    ) -> tuple[PanelInputs, pd.DataFrame]:
        """The rules, and the fitting rows under them. Inputs that do not vary are left out."""
        limits = {}
        for name in ("price", *names):
            low, high = variable_limits(fitting[name], share)
            if low < high:
                limits[name] = low, high
        inputs = cls(limits, {n: float(fitting[n].median()) for n in names if n in limits})
        rows = inputs(fitting)
        if not scored:
            return inputs, rows
        industries, scores = learn_industries(
            rows if "size" in limits else rows.drop(columns="size"), seed
        )
        limits = limits | {INDUSTRY: winsor_limits(scores, 0)}
        return replace(inputs, limits=limits, industries=industries), rows.assign(
            **{INDUSTRY: scores}
        )

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.size and "size" in self.limits and {"year", "size", "pb", "log_mv"} <= set(rows):
            _require_size(rows, self.size)
        if self.industries is not None:
            rows = rows.assign(**{INDUSTRY: industry_scores(self.industries, rows["sic"])})
        clipped = {n: rows[n].clip(*limits) for n, limits in self.limits.items() if n in rows}
        rows = rows.assign(**clipped).fillna(self.medians)
        earnings = rows["earnings"]
        return rows.assign(profit=earnings.clip(lower=0), loss=(-earnings).clip(lower=0))

    @property
    def names(self) -> list[str]:
        """The inputs besides earnings."""
        return [name for name in self.limits if name not in ("price", "earnings")]

    def standalone(self, formula: Formula) -> Formula:
        """With profit and loss spelt out in earnings, with its limits, and with no idle input."""
        formula = formula.substitute(
            {Input(name): parse_formula(text, ["earnings"]).nodes for name, text in _SIDES.items()}
        )
        used = ("earnings", *(name for name in self.names if Input(name) in formula.nodes))
        return replace(formula, inputs=used, limits={name: self.limits[name] for name in used})


def _require_size(rows: pd.DataFrame, wanted: str) -> None:
    """`prepare_firm_years` chooses a measure each year. Book equity is market value over P/B."""
    for year, known in rows.dropna(subset=["size", "pb"]).groupby("year"):
        is_book = np.isclose(known["size"], known["log_mv"] - np.log(known["pb"])).mean() > 0.5
        if (given := BOOK_EQUITY if is_book else ASSETS) != wanted:
            mend = "Add that year's assets" if is_book else "Leave the assets out of the panel"
            raise InputError(
                f"The formula's size is {wanted}, but in {year} it is {given}. {mend}."
            )
