"""Property: a fault in simulated downloads leaves the ERC within its standard error, or is refused.

Each corruption returns the faulty downloads. If they are refused, the message must contain the
corruption's ``advice``, and following that advice must give the clean ERC.
"""

import os
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import estimate_erc
from erclab.primitives.errors import InputError

SEEDS = range(int(os.environ.get("ERCLAB_TEST_SEEDS", 1)))
SURPRISE_RANGE = (-0.005, 0.005)
FIGURES = ["actual", "estimate"]
RATIOS = (2, 1.5, 3, 0.1, 4, 1.25, 7, 0.25)
CORRUPTIONS = {}


def register(advice=None, options=(), **arguments):
    """Add a corruption, with the options under which it is compared with the clean downloads."""

    def decorate(function):
        name = "-".join([function.__name__, *map(str, arguments.values())])
        CORRUPTIONS[name] = partial(function, **arguments), advice, options
        return function

    return decorate


def select_rows(table, rng, fraction):
    return rng.random(len(table)) < fraction


def get_firm_numbers(table):
    return table["ticker"].str[1:].astype(int)


def scale_columns(table, columns, multipliers):
    return table.assign(**table[columns].mul(multipliers, axis=0))


def add_returns(prices):
    return prices.assign(ret=prices.groupby("ticker")["close"].pct_change())


def convert_to_crsp(prices, **columns):
    names = {"close": "PRC", "ret": "RET", "ticker": "TICKER"}
    return (
        add_returns(prices)
        .assign(PERMNO=10000 + get_firm_numbers(prices), **columns)
        .rename(columns=names)
    )


def get_cusips(table):
    return "0" + (45210 + get_firm_numbers(table)).astype(str) + "10"


# Values


@register(column="actual", code=-99)
@register(column="estimate", code=-9.99)
@register(column="estimate", code=0)
def put_codes_in_earnings(clean, rng, column, code):
    values = clean.earnings[column].mask(select_rows(clean.earnings, rng, 0.04), code)
    return clean.replace(earnings=clean.earnings.assign(**{column: values}))


@register(code=-99)
@register(code=999.99)
@register(code=0.01)
def put_codes_in_closes(clean, rng, code):
    closes = clean.prices["close"].mask(select_rows(clean.prices, rng, 0.01), code)
    return clean.replace(prices=clean.prices.assign(close=closes))


@register(code=-99, unit=100)
@register(code=4.5, unit=1)
def put_codes_in_returns(clean, rng, code, unit):
    prices = add_returns(clean.prices)
    returns = (unit * prices["ret"]).mask(select_rows(prices, rng, 0.01), code)
    return clean.replace(prices=prices.assign(ret=returns))


@register()
def put_spikes_in_market(clean, rng):
    multipliers = np.where(select_rows(clean.market, rng, 0.01), 0.1, 1)
    return clean.replace(market=scale_columns(clean.market, ["close"], multipliers))


@register()
def freeze_prices(clean, rng):
    is_stale = (get_firm_numbers(clean.prices) < 3) & clean.prices["date"].between(
        "2019", "2020-06"
    )
    return clean.replace(
        prices=clean.prices.assign(close=clean.prices["close"].mask(is_stale).ffill())
    )


@register(lag_days=0)
@register(lag_days=21)
def repeat_announcements(clean, rng, lag_days):
    earnings = clean.earnings.drop(columns="period_end")
    copies = earnings.assign(date=earnings["date"] + pd.Timedelta(days=lag_days))
    return clean.replace(earnings=pd.concat([copies[select_rows(copies, rng, 0.7)], earnings]))


# Units


@register("events.earnings_unit=cents")
def state_earnings_in_cents(clean, rng):
    return clean.replace(earnings=scale_columns(clean.earnings, FIGURES, 100))


@register("events.price_unit=pence")
def state_prices_in_pence(clean, rng):
    return clean.replace(prices=scale_columns(clean.prices, ["close"], 100))


@register()
def label_prices_in_pence(clean, rng):
    prices = scale_columns(clean.prices, ["close"], 100).assign(currency="GBp")
    return clean.replace(earnings=clean.earnings.assign(currency="GBP"), prices=prices)


@register("events.suspects=drop", table="earnings", scope="late")
@register("events.suspects=drop", table="prices", scope="late")
@register(table="earnings", scope="firm")
@register(table="prices", scope="firm")
def change_unit_within_column(clean, rng, table, scope):
    rows, columns = getattr(clean, table), FIGURES if table == "earnings" else ["close"]
    is_changed = rows["date"] > "2020-09-20" if scope == "late" else get_firm_numbers(rows) == 1
    return clean.replace(**{table: scale_columns(rows, columns, np.where(is_changed, 100, 1))})


@register("data.columns.return=null", start="2020-09")
@register("data.columns.return=null", start="2018-09")
@register(start="2000")
def state_returns_in_percent(clean, rng, start):
    prices = add_returns(clean.prices)
    return clean.replace(
        prices=scale_columns(prices, ["ret"], np.where(prices["date"] > start, 100, 1))
    )


@register()
def mix_currencies(clean, rng):
    numbers = get_firm_numbers(clean.earnings)
    currencies = numbers.map({0: "CAD", 1: "JPY", 2: "SEK"}).fillna("USD")
    rates = currencies.map({"CAD": 1.35, "JPY": 140, "SEK": 10, "USD": 1})
    return clean.replace(
        earnings=scale_columns(clean.earnings, FIGURES, rates).assign(currency=currencies)
    )


@register(
    "events.earnings_period=year_to_date",
    options=("events.expectation=random_walk",),
    expectation="walk",
)
@register("events.earnings_period=year_to_date", expectation="forecast")
def accumulate_earnings(clean, rng, expectation):
    earnings = clean.earnings
    # Half of the firms end their fiscal year in June.
    months = 6 * (get_firm_numbers(earnings) % 2) + earnings["period_end"].dt.month - 1
    years = earnings["period_end"].dt.year + months // 12
    totals = earnings.groupby(["ticker", years])["actual"].cumsum()
    is_complete = (years > 2018) | (months < 6) | (get_firm_numbers(earnings) % 2 == 0)
    return clean.replace(earnings=earnings.assign(actual=totals.where(is_complete)))


# Share bases


def draw_splits(clean, rng, lag_days):
    """Return a function for the factor. Each firm splits near its seventh announcement."""
    announcements = clean.earnings.groupby("ticker")["date"].nth(6).to_numpy()
    tickers = clean.earnings["ticker"].unique()
    dates = pd.Series(announcements + np.timedelta64(lag_days, "D"), tickers)
    ratios = pd.Series(np.resize(RATIOS, len(tickers)), tickers)

    def get_factors(table, column="date"):
        return table["ticker"].map(ratios).where(table[column] < table["ticker"].map(dates), 1)

    return get_factors, pd.DataFrame({"SPDATES": dates, "ADJ": ratios})


@register(lag_days=40, basis="reported")
@register(lag_days=40, basis="adjusted")
def leave_closes_unadjusted(clean, rng, lag_days, basis):
    get_factors, _ = draw_splits(clean, rng, lag_days)
    factors = get_factors(clean.earnings) if basis == "reported" else 1
    return clean.replace(
        earnings=scale_columns(clean.earnings, FIGURES, factors),
        prices=scale_columns(clean.prices, ["close"], get_factors(clean.prices)),
    )


@register("data.columns.actual_factor=shares_now")
def pair_reported_earnings_with_adjusted_closes(clean, rng):
    factors = draw_splits(clean, rng, 40)[0](clean.earnings).clip(lower=1)
    return clean.replace(
        earnings=scale_columns(clean.earnings, FIGURES, factors).assign(shares_now=factors)
    )


@register(lag_days=-5, basis_date="period_end")
@register(lag_days=5, basis_date="filing")
def split_near_announcement(clean, rng, lag_days, basis_date):
    """The figures count the shares of another day than the announcement's, as their factor says."""
    get_factors, _ = draw_splits(clean, rng, lag_days)
    earnings = clean.earnings.assign(filing=clean.earnings["date"] + pd.Timedelta(days=15))
    factors, price_factors = get_factors(earnings, basis_date), get_factors(clean.prices)
    return clean.replace(
        earnings=scale_columns(clean.earnings, FIGURES, factors).assign(actual_factor=factors),
        prices=scale_columns(clean.prices, ["close"], price_factors).assign(factor=price_factors),
    )


@register(columns=("estimate",))
@register(columns=("actual", "estimate"))
def leave_figures_on_old_shares(clean, rng, columns):
    """A split falls just before the announcement, and no column shows the share basis."""
    get_factors, _ = draw_splits(clean, rng, -5)
    earnings, price_factors = clean.earnings, get_factors(clean.prices)
    figures = {
        name: earnings[name] * get_factors(earnings, "period_end" if name in columns else "date")
        for name in FIGURES
    }
    prices = scale_columns(clean.prices, ["close"], price_factors).assign(factor=price_factors)
    return clean.replace(earnings=earnings.assign(**figures), prices=prices)


@register(lag_days=-5, prices="crsp", basis="reported")
@register(lag_days=-5, prices="adjusted", basis="reported")
@register(lag_days=1, prices="crsp", basis="reported")
@register(lag_days=2000, prices="crsp", basis="reported")
@register(lag_days=2000, prices="crsp", basis="adjusted")
def convert_to_ibes(clean, rng, lag_days, prices, basis):
    """The split falls after the forecast, in the window, or after the last price."""
    get_factors, splits = draw_splits(clean, rng, lag_days)
    rows = clean.earnings.assign(forecast_date=clean.earnings["date"] - pd.Timedelta(days=12))
    codes = pd.Series(
        rows["ticker"].unique()[::-1], rows["ticker"].unique()
    )  # other firms' tickers
    shared = {"TICKER": rows["ticker"].map(codes), "OFTIC": rows["ticker"], "MEASURE": "EPS"}
    summary = pd.DataFrame(
        shared | {"STATPERS": rows["forecast_date"], "FPEDATS": rows["period_end"]}
    )
    splits = splits.assign(TICKER=codes)
    adjustments = pd.concat([splits.assign(SPDATES=pd.Timestamp("2000")), splits.assign(ADJ=1)])
    result = clean.replace(adjustments=adjustments.reset_index(drop=True))
    if prices == "crsp":
        factors = get_factors(clean.prices)
        crsp = convert_to_crsp(clean.prices)
        relative = factors / factors.groupby(clean.prices["ticker"]).transform("last")
        result = result.replace(prices=crsp.assign(PRC=crsp["PRC"] * factors, CFACSHR=relative))
    if basis == "adjusted":
        announced = {
            "ACTUAL": rows["actual"],
            "ANNDATS_ACT": rows["date"],
            "ANNTIMS_ACT": "16:30:00",
        }
        return result.replace(earnings=summary.assign(MEDEST=rows["estimate"], **announced))
    actuals = pd.DataFrame(shared | {"PENDS": rows["period_end"], "ANNDATS": rows["date"]})
    return result.replace(
        earnings=summary.assign(MEDEST=rows["estimate"] * get_factors(rows, "forecast_date")),
        actuals=actuals.assign(ANNTIMS="16:30:00", VALUE=rows["actual"] * get_factors(rows)),
    )


# Identifiers


@register()
def drop_leading_zeros_of_long_cusips(clean, rng):
    earnings = clean.earnings.assign(cusip=(get_cusips(clean.earnings) + "7").astype(int))
    prices = convert_to_crsp(clean.prices, NCUSIP=get_cusips(clean.prices))
    # Each security had another firm's ticker.
    prices["TICKER"] = prices["TICKER"].to_numpy()[::-1]
    return clean.replace(earnings=earnings, prices=prices)


@register()
def reuse_tickers(clean, rng):
    prices = convert_to_crsp(clean.prices)
    is_early = prices["date"] < "2020-06"
    swapped = prices["TICKER"].replace({"F00": "F01", "F01": "F00"})
    return clean.replace(prices=prices.assign(TICKER=swapped.where(is_early, prices["TICKER"])))


@register()
def add_second_issues(clean, rng):
    def add_gvkey(table):
        return table.assign(gvkey=1000 + get_firm_numbers(table)).drop(columns="ticker")

    first = add_gvkey(clean.prices).rename(columns={"date": "datadate", "close": "prccd"})
    second = first.assign(prccd=first["prccd"].to_numpy()[::-1], iid="02")
    return clean.replace(
        earnings=add_gvkey(clean.earnings), prices=pd.concat([second, first.assign(iid="01")])
    )


@register()
def link_successive_securities_without_dates(clean, rng):
    prices = convert_to_crsp(clean.prices)
    prices["PERMNO"] += 500 * (prices["date"] > "2019-09-15")
    link = prices[["TICKER", "PERMNO"]].drop_duplicates()
    return clean.replace(prices=prices.drop(columns="TICKER"), link=link)


# Dates


@register("data.columns.date=first_seen", column="period_end")
@register("data.columns.date=first_seen", column="filing_date")
def give_other_dates(clean, rng, column):
    earnings = clean.earnings
    lags = pd.to_timedelta(rng.integers(5, 20, len(earnings)), "D")
    dates = earnings.assign(filing_date=earnings["date"] + lags)[column]
    return clean.replace(
        earnings=earnings.drop(columns="period_end").assign(date=dates, first_seen=earnings["date"])
    )


@register()
def fill_unknown_dates_with_period_ends(clean, rng):
    earnings = clean.earnings
    dates = earnings["date"].mask(select_rows(earnings, rng, 0.1), earnings["period_end"])
    return clean.replace(earnings=earnings.drop(columns="period_end").assign(date=dates))


@register(options=("events.window=[0,0]",), column="timing", label="BMO")
@register(options=("events.window=[0,0]",), column="timing", label=None)
@register(options=("events.window=[0,0]",), column="slot", label="AMC")
def relabel_timing(clean, rng, column, label):
    return clean.replace(earnings=clean.earnings.drop(columns="timing").assign(**{column: label}))


# Columns


@register("data.columns.estimate=consensus")
def add_second_candidate(clean, rng):
    earnings = clean.earnings
    return clean.replace(
        earnings=earnings.assign(
            consensus=earnings["estimate"], estimate=earnings["actual"].shift()
        )
    )


@register("data.columns.timing=null")
def add_unrelated_column_with_usual_name(clean, rng):
    return clean.replace(earnings=clean.earnings.assign(timing="quarterly"))


def estimate_from_downloads(downloads, *overrides):
    events = downloads.build(*overrides).files["events.csv"]
    return estimate_erc(events["surprise"], events["car"], SURPRISE_RANGE), events


@pytest.fixture(scope="module")
def get_clean(simulate):
    @cache
    def get_clean(seed, options):
        downloads = simulate(seed).replace(options=options)
        return downloads, *estimate_from_downloads(downloads)

    return get_clean


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CORRUPTIONS)
def test_erc_is_unchanged_or_advice_restores_it(get_clean, name, seed):
    corrupt, advice, options = CORRUPTIONS[name]
    clean, expected, clean_events = get_clean(seed, options)
    downloads = corrupt(clean, np.random.default_rng(seed))
    overrides = ()
    if advice:
        # The message cannot know the name of the right column.
        is_column = advice.startswith("data.columns") and not advice.endswith("null")
        with pytest.raises(InputError, match=advice.partition("=")[0] if is_column else advice):
            downloads.build()
        overrides = (advice,)
    result, events = estimate_from_downloads(downloads, *overrides)
    assert result.estimate == pytest.approx(expected.estimate, abs=expected.std_error)
    assert 0.75 * len(clean_events) <= len(events) <= len(clean_events)
    # A standard error would hide a fault in a few events, so compare the events themselves too.
    matches = events.merge(clean_events, on="day0").eval(
        "abs(car_x - car_y) < 1e-6 and abs(surprise_x - surprise_y) < 1e-6", engine="python"
    )
    assert matches.sum() >= 0.98 * len(events)


def test_clean_downloads_lose_no_event_and_give_the_true_erc(get_clean):
    clean, result, events = get_clean(0, ())
    assert len(events) == len(clean.earnings)
    assert result.low < 6 < result.high
