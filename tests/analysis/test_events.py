"""Events from simulated prices, against sums written out here and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from erclab.analysis.samples.event_settings import EventSettings
from erclab.analysis.samples.events import build_events
from erclab.primitives.errors import InputError

DAYS = pd.bdate_range("2023-01-02", "2024-12-31").drop(pd.to_datetime(["2024-07-04"]))
RNG = np.random.default_rng(0)
INDEX = pd.Series(100 * np.exp(RNG.normal(0, 0.01, len(DAYS)).cumsum()), DAYS)
CLOSE = (INDEX / 100) ** 1.3 * 50 * np.exp(RNG.normal(0, 0.015, len(DAYS)).cumsum())
MARKET = pd.DataFrame({"date": DAYS, "close": INDEX.to_numpy()})
PRICES = pd.DataFrame({"firm": "A", "date": DAYS, "close": CLOSE.to_numpy()})
SPLIT_DAY = "2024-07-15"
FACTOR = np.where(pd.Timestamp(SPLIT_DAY) > DAYS, 4.0, 1.0)
TRADED = PRICES.assign(close=PRICES["close"] * FACTOR, factor=FACTOR)


def earnings(*dates, **columns):
    frame = pd.DataFrame({"firm": "A", "date": dates, "actual": 1.1, "estimate": 1.0} | columns)
    names = frame.columns.intersection(["date", "forecast_date", "period_end"])
    return frame.assign(**{name: pd.to_datetime(frame[name], format="ISO8601") for name in names})


def build(table, prices=PRICES, market=MARKET, links=None, factors=None, **settings):
    return build_events(
        table, prices, market, EventSettings(**settings), links=links, factors=factors
    )


def event(*arguments, **options):
    (row,) = build(*arguments, **options).frame.itertuples()
    return row


def log_car(before, last):
    return np.log(CLOSE[last] / CLOSE[before]) - np.log(INDEX[last] / INDEX[before])


def test_default_definitions():
    found = event(earnings("2024-07-24"))
    assert found.car == pytest.approx(log_car("2024-07-22", "2024-07-25"))
    assert found.surprise == pytest.approx(0.1 / CLOSE["2024-07-22"])
    assert (found.sign, found.window_end) == (1, pd.Timestamp("2024-07-25"))


@pytest.mark.parametrize(
    ("window", "before", "last"),
    [
        ("[-1,3]", "2024-07-22", "2024-07-29"),
        ((-1, 2), "2024-07-22", "2024-07-26"),
        (["0", "0"], "2024-07-23", "2024-07-24"),
        ([2, 5], "2024-07-25", "2024-07-31"),
        ("quarter", "2024-04-25", "2024-07-26"),
        # The quarter's last trading day is 28 June, and 12 June is twelve before it.
        ("quarter_early", "2024-04-25", "2024-06-11"),
        ("quarter_late", "2024-06-11", "2024-07-26"),
    ],
)
def test_windows(window, before, last):
    table = earnings(
        "2024-04-24", "2024-07-24", estimate=[None, 1.0], period_end=["2024-03-31", "2024-06-30"]
    )
    found = event(table, window=window)
    assert found.car == pytest.approx(log_car(before, last))
    assert found.price == CLOSE[min(before, "2024-07-23")]


def test_a_quarter_window_does_not_span_a_missing_announcement():
    sample = build(earnings("2023-10-25", "2024-01-24", "2024-07-24"), window="quarter")
    assert list(sample.frame["date"]) == [pd.Timestamp("2024-01-24")]
    assert set(sample.dropped["reason"]) == {"no announcement of the quarter before"}


@pytest.mark.parametrize("returns", ["log", "simple"])
def test_buy_and_hold(returns):
    found = event(earnings("2024-07-24"), aggregate="buy_and_hold", returns=returns)
    grown = [series["2024-07-25"] / series["2024-07-22"] for series in (CLOSE, INDEX)]
    assert found.car == pytest.approx(grown[0] - grown[1])


def test_returns_give_what_closes_give():
    prices = PRICES.assign(**{"return": PRICES["close"].pct_change()}).drop(columns="close")
    market = MARKET.assign(**{"return": MARKET["close"].pct_change()}).drop(columns="close")
    found = event(earnings("2024-07-24"), prices, market, scale="forecast")
    assert (found.car, found.surprise) == pytest.approx((log_car("2024-07-22", "2024-07-25"), 0.1))
    with pytest.raises(InputError, match=r"events\.scale"):
        build(earnings("2024-07-24"), prices)


def fitted_car(y, x):
    day0 = DAYS.get_loc("2024-07-24")
    x, past, window = sm.add_constant(x), slice(day0 - 261, day0 - 11), slice(day0 - 1, day0 + 2)
    fit = sm.OLS(y.iloc[past], x.iloc[past], missing="drop").fit()
    return (y.iloc[window] - fit.predict(x.iloc[window])).sum()


def test_market_model_against_statsmodels():
    holed = CLOSE.mask(DAYS == "2024-02-01")
    found = event(earnings("2024-07-24"), PRICES[DAYS != "2024-02-01"], model="market_model")
    assert found.car == pytest.approx(fitted_car(np.log(holed).diff(), np.log(INDEX).diff()))
    assert found.estimation_days == 248


def test_fama_french_against_statsmodels():
    others = np.random.default_rng(1).normal(0, 0.005, (2, len(DAYS)))
    x = pd.DataFrame(
        {"market_excess": INDEX.pct_change() - 2e-4, "smb": others[0], "hml": others[1]}
    )
    factors = x.assign(riskfree=2e-4, date=DAYS)
    options = {"model": "fama_french", "returns": "simple"}
    expected = fitted_car(CLOSE.pct_change() - 2e-4, x)
    assert event(earnings("2024-07-24"), factors=factors, **options).car == pytest.approx(expected)
    assert event(earnings("2024-07-24"), market=factors, **options).car == pytest.approx(expected)


@pytest.mark.parametrize("model", ["market_adjusted", "market_model"])
def test_saturday_is_monday_before_the_open(model):
    saturday, friday, monday = (
        event(earnings(date, timing=timing), model=model)
        for date, timing in (("2024-07-20", "pre"), ("2024-07-19", "AMC"), ("2024-07-22", "BMO"))
    )
    assert saturday.car == monday.car == friday.car
    assert saturday.date == pd.Timestamp("2024-07-20")


@pytest.mark.parametrize(
    ("stamp", "timing", "day0"),
    [
        ("2024-07-24 16:05:00-04:00", None, "2024-07-25"),
        ("2024-07-24 07:00:00-04:00", None, "2024-07-24"),
        ("2024-07-24 20:05:00+00:00", None, "2024-07-25"),
        ("2024-01-24 20:05:00+00:00", None, "2024-01-24"),
        ("2024-07-24 00:00:00+00:00", None, "2024-07-24"),
        ("2024-07-03 16:00", None, "2024-07-05"),
        ("2024-07-24", "4:30 PM", "2024-07-25"),
        ("2024-07-24", "15:59:59", "2024-07-24"),
        ("2024-07-24", 57_900.0, "2024-07-25"),
        ("2024-07-24", True, "2024-07-25"),
        ("2024-07-24", "After Market Close", "2024-07-25"),
        ("2024-07-24", "time-not-supplied", "2024-07-24"),
    ],
)
def test_day_zero(stamp, timing, day0):
    assert event(earnings(stamp, timing=timing)).day0 == pd.Timestamp(day0)


def test_another_exchange():
    table = earnings("2024-07-24 15:45:00+00:00")
    assert event(table, timezone="Europe/Berlin", close="17:30").day0 == pd.Timestamp("2024-07-25")


def test_an_event_is_never_moved_to_a_price():
    prices = PRICES[(DAYS > "2023-03-01") & (DAYS < "2024-11-01") & (DAYS != "2024-04-25")]
    is_lost = (DAYS > "2023-08-01") & (DAYS < "2023-08-31")
    market = MARKET[~is_lost & (DAYS != "2023-10-25")]
    reasons = {
        "2022-12-01": "before the market's first day",
        "2023-02-01": "before the firm's first price",
        "2023-08-28": "gap in the market's data",
        "2023-10-25": "gap in the market's data",
        "2024-04-24": "gap in the firm's prices",
        "2024-10-31": "after the firm's last price",
        "2025-02-01": "after the market's last day",
    }
    sample = build(
        earnings(*reasons, "2024-07-24"), prices[~prices["date"].isin(DAYS[is_lost])], market
    )
    assert list(sample.dropped["reason"]) == list(reasons.values())
    assert sample.attrition["remaining"].iloc[-1] == len(sample.frame) == 1


def test_filled_weekends_row_order_and_repeats_change_nothing():
    filled = [
        table.set_index("date").asfreq("D").ffill().drop("2024-07-04").reset_index()
        for table in (PRICES, MARKET)
    ]
    shuffled = [pd.concat([table, table]).sample(frac=1, random_state=0) for table in filled]
    assert event(earnings("2024-07-22"), *shuffled).car == event(earnings("2024-07-22")).car


def test_prices_that_disagree_are_missing():
    other = PRICES[DAYS == "2024-07-24"].assign(close=1.0)
    sample = build(earnings("2024-04-24", "2024-07-24"), pd.concat([PRICES, other]))
    assert list(sample.dropped["reason"]) == ["gap in the firm's prices"]


@pytest.mark.parametrize(("consensus", "expected"), [("median", 1.0), ("mean", 1.2)])
def test_consensus_of_analysts(consensus, expected):
    forecasts = [
        ("a", "2024-07-01", 9.0),
        ("a", "2024-07-10", 0.9),
        ("b", "2024-06-25", 1.0),
        ("c", "2024-07-23", 1.7),
        ("c", "2024-07-25", 9.0),
        ("d", "2024-07-24", 9.0),
        ("e", "2024-04-01", 9.0),
    ]
    columns = dict(
        zip(["analyst", "forecast_date", "estimate"], zip(*forecasts, strict=True), strict=True)
    )
    sample = build(earnings(*["2024-07-24"] * 7, **columns), consensus=consensus, scale="none")
    assert sample.frame[["surprise", "analysts"]].to_numpy().tolist() == [
        [pytest.approx(1.1 - expected), 3]
    ]
    assert list(sample.dropped.index) == [0, 4, 5, 6]
    assert sample.attrition["removed"].sum() == 6


def test_rounding_makes_no_sign():
    assert event(earnings("2024-07-24", actual=np.float32(0.3), estimate=0.3)).sign == 0


@pytest.mark.parametrize("prices", [TRADED, "returns", "splits", "adjusted"])
def test_a_split_between_forecast_and_actual_is_undone(prices):
    if isinstance(prices, str):
        evidence = {
            "returns": {"return": CLOSE.pct_change().to_numpy()},
            "splits": {"split": np.where(DAYS == SPLIT_DAY, 4, 1)},
            "adjusted": {"adjusted_close": CLOSE.to_numpy()},
        }
        prices = TRADED.drop(columns="factor").assign(**evidence[prices])
    table = earnings("2024-07-16", actual=2.31, estimate=9.2, forecast_date="2024-06-20")
    found = event(table, prices)
    assert found.surprise == pytest.approx(0.01 / CLOSE["2024-07-12"])
    assert found.car == pytest.approx(log_car("2024-07-12", "2024-07-17"))


def test_factors_beside_the_earnings():
    table = earnings("2024-07-10", actual=9.21, estimate=2.3, actual_factor=4, estimate_factor=1)
    prices = PRICES.rename(columns={"close": "adjusted_close"})
    assert event(table, prices).surprise == pytest.approx((9.21 / 4 - 2.3) / CLOSE["2024-07-08"])


@pytest.mark.parametrize("prices", [PRICES, TRADED])
def test_a_split_that_cannot_be_undone_is_no_surprise(prices):
    table = earnings("2024-04-24", "2024-07-24", actual=[1.1, 9.21], estimate=[1.0, 2.3])
    basis = "reported" if prices is TRADED else "auto"
    assert list(build(table, prices, share_basis=basis).dropped["reason"]) == [
        "likely unadjusted split between actual and forecast"
    ]
    assert "split" in build(table, prices, share_basis=basis, suspects="keep").frame["flags"][1]


@pytest.mark.parametrize(("before", "basis"), [(4, "reported"), (1, "adjusted")])
def test_the_share_basis_is_read_from_the_splits(before, basis):
    table = earnings("2024-04-24", "2024-07-24", actual=[1.1 * before, 1.1], estimate=[before, 1])
    sample = build(table, TRADED)
    assert sample.settings.share_basis == basis
    assert sample.frame["surprise"][0] == pytest.approx(0.1 / CLOSE["2024-04-22"])


def test_seasonal_random_walk():
    dates = ("2023-07-26", "2023-10-25", "2024-04-24", "2024-07-24")
    table = earnings(*dates, actual=[4.0, 5.0, 4.4, 1.2]).drop(columns="estimate")
    assert event(table, TRADED, scale="none").surprise == pytest.approx(1.2 - 4.0 / 4)


def test_an_unadjusted_split_is_dropped_but_a_crash_is_kept():
    table = earnings("2024-04-24", SPLIT_DAY, actual=[4.4, 1.1], estimate=[4.0, 1.0])
    split = build(table, TRADED.drop(columns="factor"))
    assert list(split.dropped["reason"]) == ["likely unadjusted split in the prices"]
    crashes = [
        PRICES.assign(firm=firm, close=PRICES["close"] * np.where(FACTOR > 1, ratio, 1))
        for firm, ratio in zip("ABCDE", (2, 1.7, 1.8, 2.25, 2.7), strict=True)
    ]
    flags = build(table, pd.concat(crashes)).frame["flags"]
    assert list(flags) == ["", "one-day move that may be a split"]


def test_restated_earnings_are_not_scaled_by_an_unadjusted_close():
    table = earnings("2024-04-24", "2024-10-23")
    sample = build(table, TRADED.drop(columns="factor"), share_basis="adjusted")
    assert list(sample.frame["date"]) == [pd.Timestamp("2024-10-23")]


def test_a_factor_that_multiplies_is_refused():
    with pytest.raises(InputError, match="adds jumps"):
        build(earnings("2024-07-24"), TRADED.assign(factor=1 / FACTOR))


def test_duplicates_impossible_surprises_and_future_rows():
    dates = ["2024-01-24"] * 2 + ["2024-04-24"] * 2 + ["2024-07-24", "2024-10-23"]
    sample = build(earnings(*dates, actual=[1.1, 1.1, 1.1, 1.2, -900, None]))
    assert list(sample.dropped["reason"]) == [
        "duplicate of another announcement",
        *["duplicate announcement with other values"] * 2,
        "surprise larger than the share price",
        "no actual, as for a future announcement",
    ]


def test_period_ends_given_as_announcements_are_refused():
    ends = pd.date_range("2023-03-31", periods=5, freq="QE")
    with pytest.raises(InputError, match=r"fiscal periods end.*events\.dates=announcement"):
        build(earnings(*ends))
    assert len(build(earnings(*ends), dates="announcement").frame) == 5
    assert not build(earnings(*(ends + pd.Timedelta(days=24)))).warnings


def test_links_hold_only_between_their_dates():
    prices = pd.concat([PRICES.assign(firm=1), PRICES.assign(firm=2, close=2 * PRICES["close"])])
    links = pd.DataFrame(
        {
            "firm": "A",
            "security": [1, 2, 1],
            "start": pd.to_datetime(["2023-06-01", "2024-04-25", "2024-10-01"]),
            "end": pd.to_datetime(["2024-04-24", None, None]),
        }
    )
    sample = build(
        earnings("2023-04-26", "2024-04-24", "2024-07-24", "2024-10-23"), prices, links=links
    )
    assert list(sample.frame["price"]) == [CLOSE["2024-04-22"], 2 * CLOSE["2024-07-22"]]
    assert list(sample.dropped["reason"]) == [
        "no link in force on that date",
        "linked to several securities",
    ]


@pytest.mark.parametrize(("label", "groups"), [("pre", 1), ("post", 0)])
def test_wrong_timing_labels_are_corrected(label, groups):
    places = np.arange(20, 500, 20)
    jumps = np.zeros(len(DAYS))
    jumps[places + 1] = 0.1 * (-1) ** np.arange(len(places))
    prices = PRICES.assign(close=PRICES["close"] * np.exp(jumps.cumsum()))
    sample = build(earnings(*DAYS[places], timing=label), prices)
    assert len(sample.timing) == sum("timing labels" in text for text in sample.warnings) == groups
    assert list(sample.frame["day0"]) == list(DAYS[places + 1])
    kept = build(earnings(*DAYS[places], timing=label), prices, timing="given")
    assert kept.profile.loc[kept.profile["move"].idxmax(), "day"] == groups


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "[3,1]"}, "first and then the last"),
        ({"model": "marketmodel"}, "market_model"),
        ({"timezone": "New_York"}, "America/New_York"),
        ({"model": "fama_french"}, r"data\.factors"),
        ({"window": "quarter_late"}, "period_end"),
        ({"market": MARKET[::21]}, "not daily"),
        ({"prices": PRICES.assign(firm="B")}, r"firm has no prices \(1\)"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        build(earnings("2024-07-24"), **options)
