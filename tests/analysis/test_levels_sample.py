"""The rules of the firm-year sample, and what is made from a firm's history."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.tsa.ar_model import ar_select_order

from erclab.analysis.samples.firm_years import prepare_firm_years
from erclab.analysis.samples.firm_years_history import ar_forecast, past_growth, persistent_earnings
from erclab.analysis.samples.firm_years_rules import SampleRules
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.primitives.errors import InputError


@pytest.fixture
def panel():
    return simulate_panel(200, 3)


def history(eps, years=None, firm="A"):
    return pd.DataFrame({"firm": firm, "year": years or range(2000, 2000 + len(eps)), "eps": eps})


def test_ar_forecasts_match_the_reference(reference):
    expected = reference("ar_order.json")
    for name, rows in reference("ar_series.csv").groupby("series"):
        (forecast,), (order,) = ar_forecast(rows["value"].to_numpy()[np.newaxis])
        if name == "constant_8":  # statsmodels' order there comes from rounding
            assert (forecast, order) == (1.25, 0)
        else:
            assert order == expected[name]["statsmodels"]["order"]
            assert_allclose(forecast, expected[name]["statsmodels"]["forecast"], 1e-9)


def test_forecasts_use_the_unbroken_run_of_past_years():
    eps = np.random.default_rng(0).normal(size=24).cumsum()
    first = history(eps[:14], [1990, 1991, *range(1993, 2005)])
    panel = pd.concat([first, history(eps[14:], range(2005, 2015), "B")], ignore_index=True)
    forecasts = persistent_earnings(panel)
    assert forecasts.dropna().index.tolist() == [9, 10, 11, 12, 13, 21, 22, 23]
    for start, end in ((2, 11), (14, 23)):
        fit = ar_select_order(eps[start : end + 1], 3, ic="aic", trend="c").model.fit()
        assert_allclose(forecasts[end], fit.forecast(1)[0], 1e-9)


def test_growth_is_the_median_of_four_or_more_changes_over_the_absolute_earlier_value():
    growth = past_growth(history([-2, -1, 0, 1, 3, 3.3, 6.6, 6.6, 3.3]))
    # The changes are 0.5, 1, none (from zero), 2, 0.1, 1, 0 and -0.5.
    assert_allclose(growth, [np.nan] * 5 + [0.75, 1, 0.75, 0.55])


def test_growth_bridges_no_gap_and_joins_no_firms():
    gapped = history([1, 2, 3, 4, 5], [2000, 2001, 2002, 2004, 2005])
    later = history([1, 2, 3, 4], range(2006, 2010), "B")
    assert past_growth(pd.concat([gapped, later], ignore_index=True)).isna().all()


def test_a_split_changes_neither_growth_nor_the_forecast(panel):
    factor = np.where(panel["year"] <= 2001, 2.0, 1.0)  # two for one, in 2002
    split = panel.assign(eps=panel["eps"] * factor, split_factor=factor)
    plain, adjusted = (prepare_firm_years(p, SampleRules("forecast")).raw for p in (panel, split))
    assert_allclose(adjusted["growth"], plain["growth"])
    assert_allclose(adjusted["earnings"], plain["earnings"] * factor[plain.index])


@pytest.mark.parametrize("known_from", [2001, 2003, 2004])
def test_years_without_a_split_factor_still_count_as_history(panel, known_from):
    # A factor from a file of prices is missing before those prices begin.
    patchy = panel.assign(split_factor=np.where(panel["year"] >= known_from, 3.0, np.nan))
    plain, found = (prepare_firm_years(p, SampleRules("forecast")) for p in (panel, patchy))
    assert_frame_equal(found.raw, plain.raw, rtol=1e-9)
    assert not any("split" in rule for rule in found.counts)


def test_a_split_is_seen_across_a_year_without_a_factor(panel):
    factor = np.where(panel["year"] <= 2001, 2.0, 1.0)
    split = panel.assign(eps=panel["eps"] * factor, split_factor=factor)
    split.loc[panel["year"].isin([1994, 2001, 2003]), "split_factor"] = np.nan
    assert_allclose(*(prepare_firm_years(p).raw["growth"] for p in (split, panel)))


@pytest.mark.parametrize("keys", [["year"], ["firm", "year"]])
def test_the_panel_may_be_indexed_by_its_own_columns(panel, keys):
    sample = prepare_firm_years(panel.set_index(keys, drop=False))
    assert [len(rows) for _, rows in sample.by_year()] == [200] * 3


def test_variables_are_as_defined(panel):
    panel = panel.assign(revenue=panel["assets"] * 0.9, cogs=panel["assets"] * 0.5)
    panel["assets"] *= 1.1 ** (panel["year"] - 2001)
    raw = prepare_firm_years(panel, variables=["investment", "gross_profitability"]).raw
    first, source = raw[raw["year"] == 2001], panel[panel["year"] == 2001]
    assert_allclose(first["pb"], source["price"] / source["bvps"])
    assert_allclose(first["log_mv"], np.log(source["price"] * source["shares"]))
    assert_allclose(first["size"], np.log(source["assets"]))
    assert_allclose(first[["investment", "gross_profitability"]] - [0.1, 0.4], 0, atol=1e-12)


def test_each_year_is_winsorised_at_its_own_limits_and_counted(panel):
    panel.loc[panel["year"] == 2002, "price"] *= 3
    sample = prepare_firm_years(panel.assign(flag=panel["firm"] == "F00003"), variables=["flag"])
    limits = panel.groupby("year")["price"].quantile([0.01, 0.99]).dropna()
    assert_allclose(sample.rows.groupby("year")["price"].agg(["min", "max"]).stack(), limits)
    assert sample.counts["price winsorised"] == 12
    assert sample.rows["flag"].sum() == 3


@pytest.mark.parametrize("earnings", ["current", "forecast"])
def test_later_years_and_the_order_of_rows_change_nothing(panel, earnings):
    panel.loc[panel["year"] == 2001, "assets"] = np.nan
    rules = SampleRules(earnings)
    whole = prepare_firm_years(panel.sample(frac=1, random_state=0), rules).rows
    early = prepare_firm_years(panel[panel["year"] <= 2001], rules).rows
    assert_frame_equal(whole[whole["year"] == 2001], early, check_exact=True)
    assert (early["earnings"] == early["eps"]).all() == (earnings == "current")


def test_every_row_is_kept_or_has_a_reason(panel):
    rows = panel.index[panel["year"] == 2001]
    faults = [("firm", None), ("eps", np.inf), ("price", -3), ("shares", 0), ("bvps", -1)]
    for row, (column, value) in zip(rows, [*faults, ("sic", np.nan)], strict=False):
        panel.loc[row, column] = value
    copies = panel.loc[rows[10:13]].copy()
    copies.loc[rows[11], "price"], copies.loc[rows[12], "sic"] = 1.0, np.nan
    panel = pd.concat([panel.drop(panel.index[panel["year"] == 2003][99:]), copies])
    sample = prepare_firm_years(panel)
    assert dict(sample.dropped.value_counts()) == {
        "no price (used as history)": 1400,
        "year has fewer than 100 firms": 99,
        "conflicts with a row of the same firm and year": 2,
        "a fuller row has the same firm and year": 1,
        "repeats another row": 1,
        **dict.fromkeys(["no firm", "no eps", "price not positive", "shares not positive"], 1),
    }
    assert len(sample.rows) + len(sample.dropped) == len(panel)
    assert sample.counts["book value not positive, so no P/B"] == sample.counts["no sic"] == 1
    assert sample.rows["pb"].isna().sum() == 1


def test_short_histories_and_negative_books_stay_unless_asked(panel):
    panel = panel[(panel["firm"] > "F00009") | (panel["year"] > 2000)].copy()
    panel.loc[panel["firm"] == "F00100", "bvps"] = -1.0
    assert prepare_firm_years(panel).counts["history too short for growth"] == 30
    rules = SampleRules(drop_short_histories=True, drop_negative_book=True)
    reasons = prepare_firm_years(panel, rules).dropped.value_counts()
    assert reasons[["history too short for growth", "book value not positive"]].tolist() == [30, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.rename(columns={"bvps": "bvp"}), "needs one column 'bvps'"),
        (lambda p: p.assign(price="high"), "'price' is not numeric"),
        (lambda p: p.assign(year=p["year"] * 100 + 12), "Give years such as 2015"),
        (lambda p: p.assign(eps=-p["eps"].abs()), "too few distinct profits"),
        (lambda p: p.assign(price=5.0), "one price for all firms"),
        (lambda p: p[:0], "the panel is empty"),
    ],
)
def test_a_panel_that_cannot_be_studied_is_refused(panel, change, message):
    with pytest.raises(InputError, match=message):
        prepare_firm_years(change(panel))


def test_simulated_prices_follow_equation_15():
    with_slope, flat = (simulate_panel(500, 1, erc=erc, noise=0).dropna() for erc in (10, 0))
    is_low = with_slope["eps"] <= with_slope["eps"].quantile(0.85)
    gain, linear = with_slope["price"] - flat["price"], with_slope["true_k"] * flat["eps"].clip(0)
    assert_allclose(gain[is_low], linear[is_low], atol=1e-9)
    assert (gain < linear - 1e-6).sum() >= 15
    assert (with_slope["eps"] < 0).mean() == 0.28
