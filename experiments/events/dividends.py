"""Yahoo's and Stooq's usual close is adjusted for later dividends, so it was never the price."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from erclab.analysis.samples.adjusted_prices import MEND
from erclab.analysis.samples.attrition import BuiltSample
from erclab.analysis.samples.price_history import DIVIDENDS_BACK
from erclab.experiments.reading.joining import Joined
from erclab.experiments.reading.tables import places_of

Sample = TypeVar("Sample", bound=BuiltSample)


def with_dividends_restored(joined: Joined, as_traded: bool | None) -> Joined:
    """Such a close gives the returns, and with its dividends put back, the price."""
    prices = joined.inputs["prices"]
    # Beside an Adj Close, whether that was read or not, the close is not adjusted for dividends.
    has_adjusted = "adjusted_close" in prices.frame or places_of(
        ["Adj Close"], [*prices.unread, *prices.columns.values()]
    )
    if as_traded or has_adjusted or not {"close", "dividend"} <= set(prices.frame):
        return joined
    ratios = _price_ratios(prices.frame[["firm", "date", "close", "dividend"]])
    if not (ratios > 1).any():
        return joined
    close = prices.frame["close"]
    frame = prices.frame.assign(adjusted_close=close, close=close * ratios.to_numpy())
    frame[DIVIDENDS_BACK] = True
    note = (
        "Prices: the close is adjusted for dividends, as yfinance's is by default. Those in the "
        f"file were put back, which raises prices by up to {ratios.max() - 1:.0%}."
    )
    inputs = joined.inputs | {"prices": replace(prices, frame=frame)}
    return replace(joined, inputs=inputs, notes=[*joined.notes, note])


def checked_for_stooq[Sample: BuiltSample](sample: Sample, joined: Joined) -> Sample:
    """Stooq's closes are rounded so coarsely that they may not show their dividends.

    Its files are known by their open interest, and by closes of five or six digits.
    """
    prices = joined.inputs["prices"]
    if not places_of(["OpenInt"], prices.unread) or "close" not in prices.frame:
        return sample
    closes = prices.frame["close"][prices.frame["close"] > 0].to_numpy(float)
    digits = closes / 10 ** np.floor(np.log10(closes))
    if _are_rounded(closes, 2) or not _are_rounded(digits, 5):
        return sample
    warning = (
        f"{prices.name} has Stooq's layout. Stooq adjusts its closes for later dividends, and its "
        f"rounding can hide that, which leaves the ERCs of firms that pay them too small. {MEND}"
    )
    treatment = sample.adjusted_prices or "kept"
    return replace(sample, warnings=(*sample.warnings, warning), adjusted_prices=treatment)


def _are_rounded(values: np.ndarray, decimals: int) -> bool:
    return np.allclose(values, values.round(decimals), rtol=1e-7, atol=0)


def _price_ratios(rows: pd.DataFrame) -> pd.Series:
    """The price over the adjusted close, by each row's place.

    Yahoo multiplies earlier closes by 1 - dividend/price, at the price of the day before. Going
    back past a dividend, the ratio therefore grows by the dividend over that day's adjusted close.
    """
    days = rows.reset_index(drop=True).dropna(subset=["firm", "date"]).sort_values(["firm", "date"])
    firms = days["firm"].astype(object)
    before = days["close"].where(days["close"] > 0).groupby(firms).ffill().groupby(firms).shift()
    steps = (days["dividend"] / before).mask(days.duplicated(["firm", "date"])).fillna(0)
    later = steps[::-1].groupby(firms).cumsum() - steps
    return (1 + later).reindex(range(len(rows)), fill_value=1.0)
