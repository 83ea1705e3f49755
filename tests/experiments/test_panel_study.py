"""``study=panel`` on a simulated firm, whose true figures per share of today are known."""

import numpy as np
import pandas as pd
import pytest

from erclab.experiments import run_study
from erclab.primitives.errors import InputError

YEARS = np.arange(2010, 2017)
MONTHS = pd.date_range("2012-01-01", "2017-02-28", freq="BME")
EPS = 1.1 ** (YEARS - 2010)
PRICE = pd.Series(20.0 + np.arange(len(MONTHS)), MONTHS)
# A 2-for-1 split in February 2014: after the year's end, and before its price.
FACTOR = np.where(MONTHS < "2014-02-01", 2, 1)
CRSP = pd.DataFrame(
    {"PERMNO": 14593, "date": MONTHS, "PRC": -PRICE * FACTOR, "CFACSHR": FACTOR}
).assign(SHROUT=100_000 / FACTOR)
LINK = pd.DataFrame(
    {"gvkey": [1690], "LINKTYPE": "LU", "LPERMNO": 14593, "LINKDT": 20120101, "LINKENDDT": "E"}
)


def compustat(last_old_year=2013):
    ajex = np.where(last_old_year >= YEARS, 2, 1)
    return pd.DataFrame(
        {"gvkey": "001690", "datadate": [f"31DEC{year}" for year in YEARS], "fyear": YEARS}
        | {"indfmt": "INDL", "ib": 100 * EPS, "ceq": 1000, "csho": 100 / ajex, "at": 3000}
        # A 3-for-1 split after the end of the prices is in Compustat's factor alone.
        | {"ajex": 3 * ajex, "sich": [None, *[3571] * 6], "sic": 3663}
    )


def run(fundamentals, *overrides, prices=CRSP):
    data = {"fundamentals": fundamentals, "prices": prices, "link": LINK}
    return run_study("study=panel", *overrides, data=data)


def test_the_panel(tmp_path, check_report):
    accounts = compustat()
    result = run(pd.concat([accounts, accounts[:1].assign(indfmt="FS")]), f"out={tmp_path}")
    panel = pd.read_csv(tmp_path / "panel.csv", dtype={"firm": str}).set_index("year")
    expected = ["001690", 2 * PRICE["2013-03-29"], pytest.approx(2 * 1.21), 20, 5e7, 3571, 3e9]
    assert list(panel.loc[2012, :"assets"]) == expected
    assert panel["sic"][2010] == 3663
    assert panel["unpriced"].dropna().to_dict() == {
        **dict.fromkeys((2010, 2011), "no link in force on that date"),
        2016: "no close at the month's end",
    }
    np.testing.assert_allclose((panel["eps"] / panel["split_factor"]).pct_change()[1:], 0.1)
    assert list(result.files["dropped.csv"]["reason"]) == ["INDFMT is not INDL"]
    assert "earnings history" in (tmp_path / "report.html").read_text()
    assert check_report(result.report()) == {"starica"}
    assert "ends 3 months after" in (tmp_path / "methods.tex").read_text()


@pytest.mark.parametrize("last_old_year", [2012, 2013])
@pytest.mark.parametrize("lacking", ["ajex", "SHROUT"])
def test_price_and_earnings_share_a_basis_across_a_split(last_old_year, lacking):
    accounts, prices = (
        t.drop(columns=lacking, errors="ignore") for t in (compustat(last_old_year), CRSP)
    )
    panel = run(accounts, prices=prices).files["panel.csv"].dropna(subset="price")
    assert list(panel["year"]) == [2012, 2013, 2014, 2015]
    ratios = PRICE[panel["price_date"]].to_numpy() / EPS[2:6]
    np.testing.assert_allclose(panel["price"] / panel["eps"], ratios)
    np.testing.assert_allclose((panel["eps"] / panel["split_factor"]).pct_change()[1:], 0.1)


def test_a_close_with_no_factor():
    prices = CRSP.drop(columns="CFACSHR")
    panel = run(compustat(), prices=prices).files["panel.csv"].set_index("year")
    assert panel["price"][2012] == 2 * PRICE["2013-03-29"]
    assert "split may precede" in panel["unpriced"][2013]
    adjusted = pd.DataFrame({"permno": 14593, "date": MONTHS, "close": PRICE.to_numpy() / 3})
    with pytest.raises(InputError, match=r"data\.as_traded"):
        run(compustat(), prices=adjusted)
    panel = run(compustat(), "data.as_traded=false", prices=adjusted).files["panel.csv"]
    assert panel["price"][3] == pytest.approx(2 * PRICE["2014-03-31"])


def test_restated_shares_take_a_restated_price():
    accounts = compustat().assign(csho=100).drop(columns="ajex")
    result = run(accounts, "panel.restated_shares=true")
    assert "prices are restated for later splits" in result.report().methods[0]
    panel = result.files["panel.csv"].dropna(subset="price")
    assert list(panel["price"]) == list(PRICE[panel["price_date"]])
    assert set(panel["split_factor"]) == {1}


def test_a_year_of_53_weeks_and_a_changed_year_end():
    accounts = compustat()[2:4].assign(datadate=["2013-01-02", "2013-06-30"], fyear=2012)
    assert run(accounts[:1]).files["panel.csv"]["price_date"].item() == pd.Timestamp("2013-03-29")
    result = run(accounts, "panel.lag_months=0")
    assert result.files["panel.csv"]["price_date"].item() == pd.Timestamp("2013-06-28")
    assert result.results["dropped"] == 1


def test_no_record_of_splits_is_said():
    result = run(compustat().drop(columns="ajex"), prices=CRSP.drop(columns="CFACSHR"))
    assert "No file records splits" in result.summary()
    unpriced = result.files["panel.csv"].set_index("year")["unpriced"]
    assert unpriced[unpriced.str.contains("split may precede")].index.tolist() == [2013]


def test_prices_of_other_years_are_refused():
    with pytest.raises(InputError, match="same firms and dates"):
        run(compustat(), prices=CRSP[:2])


def test_a_second_share_class_in_the_merged_file_is_not_a_second_firm():
    first = compustat().assign(LINKPRIM="P", LINKTYPE="LC", LPERMNO=14593)
    data = {
        "fundamentals": pd.concat([first, first.assign(LINKPRIM="J", LPERMNO=10002)]),
        "prices": pd.concat([CRSP, CRSP.assign(PERMNO=10002)]),
    }
    result = run_study("study=panel", data=data)
    assert list(result.files["panel.csv"]["year"]) == list(YEARS)
    assert list(result.files["dropped.csv"]["reason"]) == ["LINKPRIM is not P or C"] * len(YEARS)


def test_accounts_with_no_factor_and_adjusted_prices_are_refused():
    prices = pd.DataFrame({"permno": 14593, "date": MONTHS, "close": PRICE, "adj_close": PRICE})
    accounts = compustat().drop(columns="ajex")
    with pytest.raises(InputError, match=r"seem adjusted.*panel\.restated_shares=true"):
        run(accounts, prices=prices)
    assert run(accounts, "panel.restated_shares=true", prices=prices).results["priced_rows"] == 4
    assert not run(compustat(), prices=prices).results["warnings"]


def test_units_and_missing_value_codes_of_the_downloads():
    firms = range(8)
    accounts = pd.concat(
        pd.DataFrame({"ticker": f"F{firm}", "period_end": [f"{year}-12-31" for year in YEARS]})
        .assign(income=100 * EPS + firm, equity=1000.0 + firm, shares=50.0)
        for firm in firms
    ).reset_index(drop=True)  # fmt: skip
    accounts.loc[3, "income"], accounts.loc[4, "equity"] = -9999, -9999
    prices = pd.concat(
        pd.DataFrame({"ticker": f"F{firm}", "date": MONTHS, "close": PRICE + firm})
        for firm in firms
    )

    def build(price_factor, *overrides):
        data = {
            "fundamentals": accounts,
            "prices": prices.assign(close=prices["close"] * price_factor),
        }
        return run_study("study=panel", "data.as_traded=true", *overrides, data=data).files

    with pytest.raises(InputError, match=r"Set panel\.accounts_scale=100,"):
        build(100)
    pounds, pence = build(1), build(100, "panel.accounts_scale=100")
    columns = ["price", "eps", "bvps"]
    np.testing.assert_allclose(pence["panel.csv"][columns], 100 * pounds["panel.csv"][columns])
    assert list(pounds["dropped.csv"]["reason"]) == ["missing-value code -9999 in income"]
    assert pounds["panel.csv"]["bvps"].isna().sum() == 1


def test_an_empty_close_at_the_months_end_does_not_hide_the_one_before():
    # Good Friday, which files with a row for every weekday leave empty.
    moved = CRSP.assign(
        date=CRSP["date"].replace(pd.Timestamp("2013-03-29"), pd.Timestamp("2013-03-28"))
    )
    prices = pd.concat([moved, CRSP[CRSP["date"] == "2013-03-29"].assign(PRC=np.nan)])
    panel = run(compustat(), prices=prices).files["panel.csv"].set_index("year")
    assert panel["price"][2012] == 2 * PRICE["2013-03-29"]
    assert panel["price_date"][2012] == pd.Timestamp("2013-03-28")
