"""Closes that are adjusted for dividends, on simulated firms whose traded prices are known."""

import re

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import EventSettings, build_events, build_panel
from erclab.analysis.samples.price_history import DIVIDENDS_BACK

DAYS = pd.bdate_range("1995", "2015")
ROWS = np.arange(len(DAYS))
VALUE = 40 * np.exp(np.random.default_rng(0).normal(0, 0.012, len(DAYS)).cumsum())
TICKS = np.select([DAYS < "1997-06", DAYS < "2001"], [1 / 8, 1 / 16], 0.01)
SPLITS = np.where(DAYS < "2004", 1.5, 1) * np.where(DAYS < "2009", 2, 1)
ANNOUNCED = ROWS[30:-10:65]


def closes(splits=SPLITS):
    """Traded in ticks, and then adjusted for splits."""
    return np.round(VALUE * splits / TICKS) * TICKS / splits


def dividend_factor(quarterly_yield):
    """What Yahoo multiplies each close by."""
    yields = np.where(ROWS % 65 == 50, quarterly_yield * np.sqrt(40 / VALUE), 0)
    return (1 - yields)[::-1].cumprod()[::-1]


def table(close):
    return pd.DataFrame({"firm": "A", "date": DAYS[: len(close)], "close": close})


def events(close, columns=(), **options):
    earnings = pd.DataFrame({"firm": "A", "date": DAYS[ANNOUNCED], "actual": 1.1, "estimate": 1})
    market = pd.DataFrame({"date": DAYS, "close": VALUE[::-1]})
    prices = table(close).assign(**dict(columns))
    return build_events(earnings, prices, market, **options)


@pytest.mark.parametrize(
    ("days", "stored"),
    [(None, np.float32), (None, lambda close: close.round(4)), (2300, np.float32)],
    ids=["yfinance", "rounded", "ends long before its download"],
)
def test_the_shortfall_is_measured_and_undone(days, stored):
    factor, traded = dividend_factor(0.007), closes(2.0 ** (DAYS < "2009"))
    adjusted = stored(traded * factor)[:days]
    kept, restored = events(adjusted, accept_adjusted=True), events(adjusted)
    before = ANNOUNCED[: len(kept.frame)] - 2
    stated = int(re.search(r"some (\d+)%", " ".join(kept.warnings))[1]) / 100
    assert stated == pytest.approx(1 - factor[before].mean(), abs=0.03)
    assert kept.frame["price"].tolist() == pytest.approx(adjusted[before])
    assert restored.frame["surprise"].tolist() == pytest.approx(0.1 / traded[before], rel=0.03)
    assert (kept.adjusted_prices, restored.adjusted_prices) == ("kept", "restored")


def test_rounding_to_cents_for_a_time_does_not_hide_the_shortfall():
    traded = np.round(VALUE * 100 / np.median(VALUE * dividend_factor(0.007)), 2)
    adjusted = traded * dividend_factor(0.007)
    sample = events(np.where(adjusted < 100, adjusted.round(3), adjusted.round(2)))
    errors = sample.frame["price"] / traded[ANNOUNCED - 2] - 1
    assert errors.abs().mean() < 0.05


def prices_by_firm(**firms):
    prices = pd.concat(table(close).assign(firm=firm) for firm, close in firms.items())
    earnings = pd.DataFrame({"date": DAYS[ANNOUNCED], "actual": 1.1, "estimate": 1})
    earnings = pd.concat(earnings.assign(firm=firm) for firm in reversed(firms))
    sample = build_events(earnings, prices, pd.DataFrame({"date": DAYS, "close": VALUE[::-1]}))
    return sample.frame.groupby("firm")["price"].agg(list)


def test_only_the_firms_that_pay_are_raised():
    found = prices_by_firm(A=closes() * dividend_factor(0.01), B=closes())
    assert found["A"] == pytest.approx(closes()[ANNOUNCED - 2], rel=0.05)
    assert found["B"] == pytest.approx(closes()[ANNOUNCED - 2])


@pytest.mark.parametrize("ratio", [3, 7, 10])
def test_the_other_firms_show_that_a_split_followed_the_file(ratio):
    adjusted = (closes(1) * dividend_factor(0.005))[:4500]
    found = prices_by_firm(A=adjusted, B=adjusted, C=adjusted / ratio)["C"]
    assert found == pytest.approx(closes(1)[ANNOUNCED[: len(found)] - 2] / ratio, rel=0.04)


def test_stock_dividends_beside_cash_are_not_undone():
    traded = closes(1.05 ** (ROWS[::-1] // 260))
    prices = events(traded * dividend_factor(0.007)).frame["price"]
    assert prices.tolist() == pytest.approx(traded[ANNOUNCED - 2], rel=0.05)


def test_dividends_that_were_put_back_must_reach_to_the_download():
    traded, factor = closes(1), dividend_factor(0.007)
    marked = {DIVIDENDS_BACK: True}
    for close in (traded, closes(1.31 ** (len(DAYS) - 15 > ROWS))):
        assert not events(close, marked | {"adjusted_close": close * factor}).adjusted_prices
    early = traded[:2300]
    sample = events(early * factor[2299], marked | {"adjusted_close": early * factor[:2300]})
    prices = sample.frame["price"]
    assert prices.tolist() == pytest.approx(early[ANNOUNCED[: len(prices)] - 2], rel=0.005)


@pytest.mark.parametrize(
    "splits",
    [np.full(len(DAYS), 1.2), 1.31 ** (len(DAYS) - 15 > ROWS), 1.0175 ** (ROWS[::-1] // 260)],
    ids=["a split after the file", "a late spin-off", "odd stock dividends"],
)
def test_a_close_that_lacks_the_returns_dividends_is_the_price(splits):
    adjusted = closes(splits) * dividend_factor(0.007)
    for column in ({"adjusted_close": adjusted}, {"return": pd.Series(adjusted).pct_change()}):
        assert not events(closes(splits), column).adjusted_prices


def test_untidy_files_give_the_same_prices():
    close = closes() * dividend_factor(0.007)
    close[np.setdiff1d(ROWS[7::50], ANNOUNCED[:, None] + np.arange(-2, 2))] = np.nan
    stubs = table(close[:1]).assign(firm="B"), table(np.full(99, np.nan)).assign(firm="C")
    prices = pd.concat([table(close)[300:-300], *stubs]).sample(frac=1, random_state=0)
    one = pd.DataFrame({"date": DAYS[ANNOUNCED], "actual": 1.1, "estimate": 1})
    earnings = pd.concat(one.assign(firm=firm) for firm in "DCBA")[::-1]
    market = pd.DataFrame({"date": DAYS, "close": VALUE[::-1]})
    found = build_events(earnings, prices.astype({"firm": "category"}), market).frame
    traded = closes()[DAYS.get_indexer(found["date"]) - 2]
    assert found["price"].tolist() == pytest.approx(traded, rel=0.05)


def test_a_small_shortfall_is_reported():
    assert events(closes() * dividend_factor(0.001)).adjusted_prices == "kept"


def test_closes_that_scale_nothing_are_not_checked():
    adjusted = closes() * dividend_factor(0.007)
    assert not events(adjusted, settings=EventSettings(scale="forecast")).warnings


def test_a_panel_is_checked_too():
    ends = pd.date_range("1995", "2014", freq="YE")
    accounts = pd.DataFrame(
        {"firm": "A", "period_end": ends, "income": 1, "equity": 9, "shares": 1}
    )
    restored = build_panel(accounts, table(closes() * dividend_factor(0.007)))
    plain = build_panel(accounts, table(closes()))
    assert (restored.adjusted_prices, plain.adjusted_prices) == ("restored", None)
    assert restored.frame["price"].tolist() == pytest.approx(plain.frame["price"].tolist(), 0.05)


@pytest.mark.parametrize("days", [2, 3, 5])
def test_simulated_returns_that_repeat_raise_no_alarm(days):
    returns = 0.0003 + 0.002 * (ROWS % days - (days - 1) / 2)
    assert not events(40 * np.cumprod(1 + returns)).adjusted_prices


@pytest.mark.parametrize("decimals", [2, 3, 4, 12])
@pytest.mark.parametrize(
    "close",
    [
        *(VALUE, 40 * 1.0003**ROWS, closes(1), closes()),
        *(closes(ratio ** (ROWS[::-1] // 260)) for ratio in (1.015, 1.03, 1.05)),
    ],
    ids=["simulated", "steady", "traded", "splits", "1.5% in stock", "3% in stock", "5% in stock"],
)
def test_other_closes_raise_no_alarm(close, decimals):
    assert not events(close.round(decimals)).adjusted_prices
