"""``study=events`` on simulated files in vendors' layouts, and on real downloads."""

import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from erclab.experiments import load_study, run_study
from erclab.primitives.errors import InputError

DAYS = pd.bdate_range("2023-07-03", "2024-09-30")
RETURNS = np.random.default_rng(0).normal(0, 0.01, (2, len(DAYS)))
CLOSE, INDEX = (pd.Series(50 * (1 + row).cumprod(), DAYS) for row in RETURNS)
# The announcement is on 24 July after the close, and a 2-for-1 split follows in September.
CAR = np.log(CLOSE / INDEX).diff()["2024-07-24":"2024-07-26"].sum()
SURPRISE = 0.1 / CLOSE["2024-07-23"]
FACTOR = np.where(DAYS < "2024-09-02", 2, 1)

MARKET = INDEX.rename_axis("observation_date").rename("SP500").to_csv()
YAHOO = pd.DataFrame(
    {"Date": DAYS, "Open": 1, "Close": CLOSE, "Adj Close": 0.9 * CLOSE, "Volume": 1}
).to_csv(index=False)
CRSP = pd.DataFrame(
    {
        "PERMNO": 14593,
        "date": DAYS.strftime("%Y%m%d"),
        "TICKER": "NA",
        "PRC": -CLOSE * FACTOR,
        "RET": ["C", "-66", *RETURNS[0, 2:]],
        "CFACSHR": FACTOR,
        "vwretd": RETURNS[1],
    }
).to_csv(index=False)
CIZ = pd.DataFrame(
    {
        "PERMNO": 14593,
        "DlyCalDt": DAYS,
        "DlyPrc": CLOSE * FACTOR,
        "DlyRet": RETURNS[0],
        "DlyCumFacPr": FACTOR,
    }
)
CIZ = pd.concat([CIZ, CIZ[::3]]).to_csv(index=False, sep="|")
IBES_LINK = """TICKER,PERMNO,sdate,edate,SCORE
AB1,10001,01JAN1990,31DEC2019,1
AB1,14593,01JAN2020,31DEC2024,1
AB1,10002,01JAN2020,31DEC2024,6
"""
CCM_LINK = """gvkey,LINKPRIM,LINKTYPE,LPERMNO,LINKDT,LINKENDDT
1690,P,LU,14593,19801212,E
1690,J,LC,10002,19801212,E
"""
SUMMARY = """TICKER,OFTIC,STATPERS,MEASURE,FPI,MEDEST,MEANEST,FPEDATS,ACTUAL,ANNDATS_ACT,ANNTIMS_ACT
AB1,NA,20240620,EPS,6,0.8,0.8,20240630,1.1,20240724,16:30:00
AB1,NA,20240718,EPS,6,1.0,0.9,20240630,1.1,20240724,16:30:00
AB1,NA,20240815,EPS,6,1.1,1.1,20240630,1.1,20240724,16:30:00
AB1,NA,20240718,SAL,6,500,500,20240630,510,20240724,16:30:00
AB1,NA,20240718,EPS,1,4.0,4.0,20240630,4.4,20240724,16:30:00
"""
DETAIL = """ticker,analys,fpi,measure,value,fpedats,anndats,anntims,actual,anndats_act,anntims_act
AB1,7,6,EPS,0.9,2024-06-30,2024-07-01,08:00:00,1.1,2024-07-24,16:30:00
AB1,8,6,EPS,1.1,2024-06-30,2024-07-02,08:00:00,1.1,2024-07-24,16:30:00
AB1,8,6,EPS,5.0,2024-06-30,2024-07-25,08:00:00,1.1,2024-07-24,16:30:00
"""
IBES_SURPRISE = """TICKER,OFTIC,MEASURE,FISCALP,anndats,actual,surpmean,suescore
AB1,NA,EPS,QTR,2024-07-25,1.1,1.0,3
AB1,NA,EPS,ANN,2024-07-25,4.4,4.1,3
"""
COMPUSTAT = """gvkey,datadate,indfmt,rdq,epspxq,ajexq,saleq
001690,20230630,INDL,20230726,4.0,4,1
001690,20240630,INDL,20240725,2.2,2,1
001690,20240630,FS,20240725,9.9,2,1
"""
BLOOMBERG = """Ann Date,Per,Per End,Reported,Comp,Estimate,%Surp
10/23/2024,Q3 24,09/24,#N/A N/A,#N/A N/A,1.2,N.M.
07/25/2024,Q2 24,06/24,0.7,1.1,1.0,10%
"""
YFINANCE = "Earnings Date,EPS Estimate,Reported EPS\n2024-07-24 16:05:00-04:00,1.0,1.1\n"
TWO_FIRMS = "wer,date,close\nA,2024-07-24,1\nB,2024-07-24,2\n"
PLAIN = "firm,date,actual,estimate,timing\nNA,2024-07-24,1.1,1.0,post\n"


@pytest.fixture
def run(tmp_path):
    def run(*overrides, **files):
        for option, text in ({"prices": YAHOO, "market": MARKET} | files).items():
            (tmp_path / f"{option}.csv").write_text(text)
            overrides += (f"data.{option}={tmp_path / option}.csv",)
        return run_study("study=events", *overrides)

    return run


@pytest.mark.parametrize(
    ("files", "layout", "dropped"),
    [
        ({"earnings": SUMMARY, "prices": CRSP, "market": CRSP, "link": IBES_LINK}, "summary", 4),
        ({"earnings": SUMMARY, "prices": CRSP}, "summary", 4),
        ({"earnings": DETAIL, "prices": CIZ, "link": IBES_LINK}, "detail", 1),
        ({"earnings": IBES_SURPRISE, "prices": CIZ, "link": IBES_LINK}, "surprise", 1),
        ({"earnings": COMPUSTAT, "prices": CRSP, "link": CCM_LINK}, "Compustat", 2),
        ({"earnings": COMPUSTAT}, "Compustat", 2),
        ({"earnings": BLOOMBERG}, "Bloomberg", 1),
        ({"earnings": YFINANCE}, "yfinance", 0),
        ({"earnings": PLAIN}, "Plain", 0),
    ],
)
def test_every_layout_gives_the_same_event(run, files, layout, dropped):
    result = run(**files)
    (event,) = result.files["events.csv"].itertuples()
    assert (event.surprise, event.car) == pytest.approx((SURPRISE, CAR))
    assert layout in result.tables["readings"]["layout"][0]
    assert result.results["dropped"] == len(result.files["dropped.csv"]) == dropped


@pytest.mark.parametrize(
    ("option", "difference"), [("events.consensus=mean", 0.2), ("data.annual=true", 0.4)]
)
def test_other_rows_of_the_summary(run, option, difference):
    result = run(option, "events.scale=none", earnings=SUMMARY)
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(difference)


def test_a_delisting_return_counts(run):
    prices = pd.DataFrame({"PERMNO": 1, "date": DAYS, "PRC": CLOSE, "RET": RETURNS[0], "DLRET": ""})
    prices.loc["2024-07-26", ["DLRET"]] = "-0.3"
    result = run(earnings=YFINANCE, prices=prices[:"2024-07-26"].to_csv(index=False))
    assert result.files["events.csv"]["car"].item() == pytest.approx(CAR + np.log(0.7))


def test_any_file_by_naming_its_columns(run):
    names = {"firm": "wer", "date": "tag", "actual": "ist", "estimate": "soll", "prices_date": "t"}
    names |= {"close": "kurs", "market_date": "t", "market_return": "r", "prices_firm": "aktie"}
    result = run(
        *(f"data.columns.{role}={name}" for role, name in names.items()),
        "events.window=[-1,1]",
        earnings="wer;tag;ist;soll\nx;25.07.2024;1,1;1\n",
        prices=pd.DataFrame({"aktie": "X", "t": DAYS, "kurs": CLOSE}).to_csv(index=False),
        market=pd.DataFrame({"t": DAYS, "r": 100 * RETURNS[1]}).to_csv(index=False),
    )
    assert result.files["events.csv"]["car"].item() == pytest.approx(CAR)


@pytest.mark.parametrize(
    ("overrides", "files", "message"),
    [
        ((), {}, r"also give data\.earnings"),
        ((), {"earnings": DETAIL, "prices": CRSP}, r"I/B/E/S code.*data\.link"),
        ((), {"earnings": PLAIN + "B,2024-07-24,1,1,post\n"}, "2 firms.*prices_firm"),
        ((), {"earnings": PLAIN.replace("estimate", "cons")}, r"data\.columns\.estimate"),
        ((), {"earnings": YFINANCE, "prices": TWO_FIRMS}, "several rows a day"),
        ((), {"earnings": PLAIN.replace("post", "lunch")}, "'lunch'"),
        (("data.columns.close=Kurs",), {"earnings": PLAIN}, "'Kurs', which no file has"),
        (
            ("data.columns.timing=before_open",),
            {"earnings": PLAIN.replace("timing", "before_open").replace("post", "true")},
            "true after the close",
        ),
    ],
)
def test_bad_input(run, overrides, files, message):
    with pytest.raises(InputError, match=message):
        run(*overrides, **files)


def test_the_saved_study(run, tmp_path):
    prices = pd.concat(pd.DataFrame({"firm": f, "close": CLOSE}) for f in ("NA", "001690"))
    earnings = PLAIN + "001690,2024-07-24,1,1,\n=<b>,2024-07-24,1,1,\nNA,2030-01-23,,1,\n"
    out = tmp_path / "out"
    result = run(f"out={out}", earnings=earnings, prices=prices.to_csv())
    lines = (out / "events.csv").read_text().splitlines()
    assert [line[:17] for line in lines[:2]] == ["firm,date,surpris", "001690,2024-07-24"]
    assert lines[2].startswith("NA,2024-07-24,")
    assert (out / "dropped.csv").read_text().splitlines()[1:] == [
        "4,'=<b>,2024-07-24,1.0,1.0,firm has no prices",
        '5,NA,2030-01-23,,1.0,"no actual, as for a future announcement"',
    ]
    found = json.loads((out / "results.json").read_text())
    assert (found["rows"], found["dropped"]) == (2, 2)
    assert "Sample attrition" in (out / "report.html").read_text()
    assert load_study(out).summary() == result.summary()


def test_real_cars(real_data, real_events):
    folder = real_data / "events"
    result = run_study(
        "study=events",
        f"data.earnings={folder / 'earnings_latest.csv.gz'}",
        f"data.prices={folder / 'prices.parquet'}",
        f"data.market={folder / 'SPY_stooq.csv.gz'}",
    )
    expected = real_events.assign(date=pd.to_datetime(real_events["date"]))
    both = expected.merge(result.files["events.csv"], on=["firm", "date"])
    np.testing.assert_allclose(both["car_y"], both["car_x"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(both["surprise_y"], both["surprise_x"], rtol=1e-4, atol=1e-12)
    explained = expected.merge(result.files["dropped.csv"], on=["firm", "date"])
    assert len(both) + len(explained) == len(expected)
    assert len(explained) < 0.005 * len(expected)
    assert result.results["adjusted_prices"]
    # Crashes and takeovers stay, unless their figures are faulty for another reason.
    extreme = explained[explained["car"].abs() > 0.3]
    assert not extreme["reason"].str.contains("in the prices|impossible|stale").any()
    assert len(extreme) < 0.03 * (expected["car"].abs() > 0.3).sum()


@pytest.mark.parametrize(
    ("name", "is_wrong"),
    [("alphavantage.csv", True), ("alphavantage_2021.json", True), ("yfinance.csv", False)],
)
def test_real_timing_of_ibm(real_data, name, is_wrong):
    result = run_study(
        "study=events",
        f"data.earnings={real_data / 'ibm' / f'IBM_earnings_{name}'}",
        f"data.prices={real_data / 'ibm' / 'IBM_prices_spliced.csv.gz'}",
        f"data.market={real_data / 'market' / 'IXIC_yahoo.csv.gz'}",
    )
    assert ("timing labels look wrong" in result.summary()) == is_wrong
    # IBM reported after the close, except in October 2014.
    events = result.files["events.csv"]
    assert set(events["timing"][events["date"] != "2014-10-20"]) == {"after close"}


def test_returns_beside_a_close_do_not_show_that_it_is_as_traded(run):
    prices = pd.DataFrame({"date": DAYS, "close": CLOSE, "ret": RETURNS[0]}).to_csv(index=False)
    with pytest.raises(InputError, match="as_traded"):
        run(earnings=COMPUSTAT, prices=prices)
    result = run("data.as_traded=false", earnings=COMPUSTAT, prices=prices)
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(SURPRISE)


def test_a_close_that_is_said_to_be_as_traded_is_used_beside_an_adjusted_one(run):
    # The split came after the prices were downloaded, so only the earnings know of it.
    prices = pd.DataFrame({"date": DAYS, "close": 2 * CLOSE, "adj_close": 1.9 * CLOSE})
    result = run("data.as_traded=true", earnings=COMPUSTAT, prices=prices.to_csv(index=False))
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(SURPRISE)


@pytest.mark.parametrize(
    ("close", "adjusted"),
    [(CLOSE * np.where(FACTOR == 2, 1, 0.7), 0.7 * CLOSE), (CLOSE * FACTOR, CLOSE)],
    ids=["dividend", "split"],
)
def test_a_large_dividend_in_yahoos_prices_is_not_a_split(run, close, adjusted):
    prices = pd.DataFrame({"Date": DAYS, "Open": 1, "Close": close, "Adj Close": adjusted})
    result = run(earnings=YFINANCE, prices=prices.assign(Volume=1).to_csv(index=False))
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(SURPRISE)


@pytest.mark.parametrize(("does_firm_move", "day0"), [(False, "2024-07-26"), (True, "2024-07-25")])
def test_a_holiday_that_repeats_the_last_close_is_no_trading_day(run, does_firm_move, day0):
    def padded(series):
        return series.mask(DAYS == "2024-07-25").ffill()

    prices, market = (
        series.rename_axis("Dates").rename("PX_LAST").to_csv()
        for series in (CLOSE if does_firm_move else padded(CLOSE), padded(INDEX))
    )
    result = run(earnings=YFINANCE, prices=prices, market=market)
    assert result.files["events.csv"]["day0"].item() == pd.Timestamp(day0)


def test_reported_earnings_with_no_factor_and_adjusted_prices_are_refused(run):
    with pytest.raises(InputError, match="AJEXQ"):
        run(earnings=COMPUSTAT.replace("ajexq", "niq"))
    assert not run(earnings=COMPUSTAT).results["warnings"]


def test_a_time_of_day_may_name_the_exchanges_zone(run):
    earnings = PLAIN.replace("post", "4:05 PM ET")
    assert run(earnings=earnings).files["events.csv"]["car"].item() == pytest.approx(CAR)
    with pytest.raises(InputError, match="timing column"):
        run("events.timezone=Europe/London", earnings=earnings)


def test_the_methods_follow_the_settings(run, check_report, tmp_path):
    usual = run(f"out={tmp_path}/out", earnings=PLAIN).report()
    assert check_report(usual, usual.charts) == {"brown1985"}
    assert "over days [-1, +1]" in usual.methods[0]
    assert "too few events to compare" in usual.findings[1]
    other = run("events.model=market_model", "events.window=[0,2]", earnings=COMPUSTAT).report()
    assert check_report(other) == {"brown1985", "foster1977"}
    assert "the market model's, over days [+0, +2]" in other.methods[0]


def test_a_firm_named_like_a_formula_stays_text_in_spreadsheets(run, tmp_path, browse):
    dates = DAYS[5:-5:8]
    jumps = pd.Series(0.0, DAYS).mask(DAYS.isin(dates + pd.offsets.BDay()), 0.08)
    prices = pd.DataFrame({"firm": "=1+1", "date": DAYS, "close": CLOSE * (1 + jumps).cumprod()})
    earnings = pd.DataFrame({"firm": "=1+1", "date": dates, "estimate": 1.0, "timing": "pre"})
    earnings["actual"] = np.resize([0.9, 1.1], len(dates))
    others = [table.assign(firm="B") for table in (earnings[:3], prices.assign(close=CLOSE))]
    files = {
        name: pd.concat([table, other]).to_csv(index=False)
        for name, table, other in zip(
            ("earnings", "prices"), (earnings, prices), others, strict=True
        )
    }
    folder = run(f"out={tmp_path}/out", "events.timing=given", **files).folder
    sheet = openpyxl.load_workbook(folder / "tables" / "tables.xlsx")["timing"]
    assert ("=1+1", "s") in [(cell.value, cell.data_type) for cell in sheet["A"]]
    assert (folder / "events.csv").read_text().splitlines()[1].startswith("'=1+1,")
    text = browse(folder / "report.html")["text"]
    assert "which chance could explain" in text
    assert "The returns contradict some timing labels" in text


def test_yfinance_s_close_gets_its_dividends_back(run):
    paid = pd.Series({"2024-03-01": 1.0, "2024-07-25": 2.0, "2024-09-03": 3.0})
    paid = paid.rename(pd.Timestamp).reindex(DAYS, fill_value=0.0)
    adjusted = CLOSE * (1 - paid.shift(-1) / CLOSE).fillna(1)[::-1].cumprod()
    table = pd.DataFrame({"Ticker": "NA", "Date": DAYS, "Open": 1, "Close": adjusted, "Volume": 1})
    table = table.assign(**{"Dividends": paid, "Stock Splits": 0})
    # With another firm, a repeated day, and the latest day first.
    prices = pd.concat([table, table.assign(Ticker="B"), table[paid == 3]])[::-1]
    result = run(earnings=PLAIN, prices=prices.to_csv(index=False))
    (event,) = result.files["events.csv"].itertuples()
    with_dividend = CAR - np.log(1 - 2 / CLOSE["2024-07-24"])
    assert (event.surprise, event.car) == pytest.approx((SURPRISE, with_dividend))
    assert "were put back" in " ".join(result.results["notes"])
    trimmed = table.drop(columns=["Open", "Volume"]).to_csv(index=False)
    result = run(earnings=PLAIN, prices=trimmed)
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(SURPRISE)
    both = table.assign(**{"Close": CLOSE, "Adj Close": adjusted}).to_csv(index=False)
    result = run("data.columns.close=Close", earnings=PLAIN, prices=both)
    assert result.files["events.csv"]["surprise"].item() == pytest.approx(SURPRISE)


def test_real_closes_without_their_dividends_are_restored(real_data):
    prices = pd.read_csv(real_data / "ibm" / "IBM_prices_yfinance.csv.gz")
    data = {
        "earnings": pd.read_csv(real_data / "ibm" / "IBM_earnings_alphavantage.csv"),
        "market": pd.read_csv(real_data / "market" / "IXIC_yahoo.csv.gz"),
    }

    def built(prices, *options):
        return run_study("study=events", *options, data=data | {"prices": prices})

    exact, plain = built(prices), prices[["Date", "Close", "High", "Low", "Open", "Volume"]]
    traded = exact.files["events.csv"]["price"]
    assert not exact.results["adjusted_prices"]
    # Yahoo takes IBM's spin-off of 2021 for a split of 1.046, which a shorter file cannot show.
    for given, split in ((plain, 1), (prices[prices["Date"] < "2012"], 1.046)):
        found = built(given)
        ratios = (found.files["events.csv"]["price"] / traded).dropna()
        assert ratios.tolist() == pytest.approx([split] * len(ratios), rel=0.04)
        assert "estimated from the ticks" in found.report().methods[0]
    kept = built(plain, "data.accept_adjusted=true")
    ratios = kept.files["events.csv"]["price"] / traded
    stated = re.search(r"some (\d+)%", " ".join(kept.results["warnings"]))
    assert int(stated[1]) / 100 == pytest.approx(1 - ratios.mean(), abs=0.04)


def test_stooq_s_closes_are_pointed_out(run):
    def stooq(closes):
        columns = {"Date": DAYS, "Open": 1, "Close": closes, "Volume": 1, "OpenInt": 0}
        return {"earnings": PLAIN, "prices": pd.DataFrame(columns).to_csv(index=False)}

    report = run(**stooq(CLOSE.round(3))).report()
    assert "window, as adjusted for later dividends" in report.methods[0]
    assert "Stooq" in report.cautions[0]
    assert not run("events.scale=forecast", **stooq(CLOSE.round(3))).results["warnings"]
    assert not run(**stooq(CLOSE.round(2))).results["warnings"]
    assert not run(**stooq(CLOSE)).results["warnings"]


@pytest.mark.parametrize(
    ("earnings", "consensus"),
    [
        (PLAIN, "is the data source's own."),
        (SUMMARY, "source's median forecast, the last in the 35 days before"),
        (DETAIL, "the median of the analysts' last forecasts in the 90 days before"),
    ],
    ids=["plain", "summary", "detail"],
)
def test_the_methods_name_the_consensus_and_the_price_that_were_used(run, earnings, consensus):
    model = "events.model=market_model", "events.min_estimation_days=120"
    methods = run("events.window=[2,5]", *model, earnings=earnings).report().methods[0]
    assert "at least 120 must have a return" in methods
    assert consensus in methods
    assert "divided by the last close before day 0" in methods
