"""Expected results for faulty downloads: small simulated ones, and the shared cases."""

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import build_events
from erclab.experiments import read_input
from erclab.primitives.errors import InputError

INPUTS = ("earnings", "prices", "market", "link", "factors", "actuals")
FAMA_FRENCH = "events.model=fama_french"


@pytest.fixture(scope="module")
def clean(simulate):
    return simulate(firm_count=3)


@pytest.fixture
def run_case(cases, clean):
    def run_case(name, *overrides, **file_names):
        paths = {
            key: next((cases / name).glob(file_names.get(key, f"{key}.*")), None) for key in INPUTS
        }
        return clean.replace(**paths).build(*overrides)

    return run_case


def get_events(result):
    return result.files["events.csv"]


@pytest.mark.parametrize(
    ("name", "overrides", "files", "event_count", "reason"),
    [
        ("cusip_9_against_8", (), {}, 6, None),
        ("ibes_currency", (), {}, 11, "earnings in another currency than the price"),
        ("stale_prices", (), {}, 9, "stale price"),
        ("repeated_announcement", (), {}, 6, "repeat of an earlier announcement"),
        ("three_for_two_split", (), {}, 2, "likely unadjusted split in the prices"),
        ("undated_link", (), {}, 22, None),
        ("dual_class_issues", (), {}, 14, None),
        ("ciz_close_column", (), {}, 11, None),
        ("ciz_two_indices", ("data.market_series=1000200",), {}, 11, None),
        ("yfinance_calendar", (), {}, 11, None),
        ("momentum_file", (FAMA_FRENCH,), {}, 10, "under 100 days to fit the model"),
        ("tidy_finance_factors", (FAMA_FRENCH,), {}, 10, "under 100 days to fit the model"),
        ("simfin_filing_date", ("events.window=quarter",), {}, 7, None),
        ("wide_prices_named_date", ("data.columns.date=Reporting date",), {}, 6, None),
        ("dates_across_columns", (), {}, 6, None),
        ("index_name_with_spaces", (), {}, 6, None),
        ("unknown_vendor_names", (), {"earnings": "fmp.csv", "prices": "csmar.csv"}, 6, None),
        ("unknown_vendor_names", (), {"earnings": "expected.csv", "market": "market_q*"}, 6, None),
        (
            "unknown_vendor_names",
            ("data.columns.estimate=Consensus",),
            {"earnings": "two_*"},
            6,
            None,
        ),
    ],
)
def test_case_gives_expected_event_count(run_case, name, overrides, files, event_count, reason):
    files = {"earnings": "earnings.[cj]*"} | files
    result = run_case(name, *overrides, **files)
    assert len(get_events(result)) == event_count
    assert reason is None or reason in result.results["reasons"]


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("reported_eps_adjusted_close", {}, "AJEXQ"),
        ("reported_eps_adjusted_close", {"prices": "prices_stooq.csv"}, "AJEXQ"),
        ("ibes_adjusted_rounding", {}, r"rounding.*unadjusted files.*\(11\)"),
        ("simfin_filing_date", {}, "filing dates.*events.window=quarter"),
        ("wrong_units_and_dates", {"earnings": "*cents.csv"}, "events.earnings_unit=cents"),
        ("wrong_units_and_dates", {"earnings": "*period_ends.csv"}, "fiscal periods end"),
        ("year_to_date_eps", {}, "events.earnings_period=year_to_date"),
        ("ciz_two_indices", {}, r"1000200, 1000201.*data\.market_series"),
        ("unknown_vendor_names", {"earnings": "two_*"}, "data.columns.estimate=Consensus "),
    ],
)
def test_case_is_refused(run_case, name, files, message):
    with pytest.raises(InputError, match=message):
        run_case(name, **files)


def test_case_values(run_case):
    assert get_events(run_case("ticker_reuse"))["price"][0] == 139.95
    for name in ("ibes_detail_window", "ibes_unadjusted_detail"):
        events = get_events(run_case(name))
        assert len(events) == 33
        assert list(events.groupby("firm")["estimate"].first()) == pytest.approx([1.005, 1, 1])
    events = get_events(run_case("reported_eps_adjusted_close", earnings="*ajexq.csv"))
    assert events["surprise"][:4].between(0.0021, 0.003).all()
    options = "events.earnings_period=year_to_date", "events.scale=none"
    events = get_events(run_case("year_to_date_eps", *options))
    assert list(events["surprise"]) == pytest.approx([-0.3, 0.1, 0.1, 0.05])
    first = get_events(run_case("timing_column_ignored", "events.window=[0,0]")).iloc[0]
    assert first["day0"] == pd.Timestamp("2021-02-09")
    assert first["car"] == pytest.approx(0.080485, abs=1e-6)


def test_one_message_names_every_missing_role_and_its_advice_works(clean):
    names = {"firm": "wer", "date": "tag", "actual": "ist", "estimate": "soll"}
    names |= {"prices_firm": "aktie", "prices_date": "t", "close": "kurs"}
    renamed = clean.replace(
        earnings=clean.earnings.set_axis(
            ["wer", "tag", "period_end", "timing", "ist", "soll"], axis=1
        ),
        prices=clean.prices.set_axis(["aktie", "t", "kurs"], axis=1),
    )
    with pytest.raises(InputError, match="7 problems") as error:
        renamed.build()
    assert all(f"data.columns.{role}=NAME" in str(error.value) for role in names)
    result = renamed.build(*(f"data.columns.{role}={name}" for role, name in names.items()))
    pd.testing.assert_frame_equal(get_events(result), get_events(clean.build()))


def test_one_message_names_every_implausible_value(clean):
    earnings = clean.earnings.drop(columns="period_end").assign(
        date=clean.earnings["period_end"], **100 * clean.earnings[["actual", "estimate"]]
    )
    with pytest.raises(InputError, match=r"(?s)2 problems.*periods end.*earnings_unit=cents"):
        clean.replace(earnings=earnings).build()


def test_equal_candidates_are_not_ambiguous(clean):
    table = clean.earnings.assign(consensus=clean.earnings["estimate"])
    assert read_input(table, "earnings").columns["estimate"] == "estimate"
    assert "timing" not in read_input(table, "earnings", {"timing": None}).columns


@pytest.mark.parametrize(
    ("earnings_column", "earnings_labels", "price_labels"),
    [
        (
            "isin",
            ["US0045211072", "US22222B1052", "US0378331005"],
            ["00452110", "22222B10", "03783310"],
        ),
        ("cusip", ["004521", "22222B", "037833"], ["00452110", "22222B10", "03783310"]),
        ("cusip", ["452110", "22222b10", "3783310"], ["004521107", "22222B105", "037833100"]),
    ],
)
def test_cusips_of_other_lengths_match(clean, earnings_column, earnings_labels, price_labels):
    def relabel(table, column, labels):
        mapping = dict(zip(table["ticker"].unique(), labels, strict=True))
        return table.assign(**{column: table["ticker"].map(mapping)}).drop(columns="ticker")

    earnings = relabel(clean.earnings, earnings_column, earnings_labels)
    result = clean.replace(
        earnings=earnings, prices=relabel(clean.prices, "cusip", price_labels)
    ).build()
    assert sorted(get_events(result)["car"]) == sorted(get_events(clean.build())["car"])


def test_unreliable_identifiers_do_not_join(clean):
    prices = clean.prices.rename(columns={"ticker": "code"})
    # I/B/E/S's own codes are other firms' tickers.
    ibes = clean.earnings.assign(oftic="X" + clean.earnings["ticker"])
    # The tickers match, and the CUSIPs show that the firms differ.
    other_firms = clean.earnings.assign(cusip="11111A10"), clean.prices.assign(cusip="22222B10")
    numbers = {"F00": 10001, "F01": 10002, "F02": 10003}
    gvkeys = clean.earnings.assign(gvkey=clean.earnings["ticker"].map(numbers)).drop(
        columns="ticker"
    )
    permnos = prices.assign(code=prices["code"].map(numbers) + 2)
    for earnings, prices_table in ((ibes, prices), other_firms, (gvkeys, permnos)):
        with pytest.raises(InputError, match=r"do not match.*data\.link"):
            clean.replace(earnings=earnings, prices=prices_table).build()


def test_forecasts_without_actuals_ask_for_them_and_must_share_their_basis(clean):
    names = {"period_end": "FPEDATS", "estimate": "MEDEST", "ticker": "OFTIC"}
    summary = clean.earnings.rename(columns=names).assign(
        STATPERS=clean.earnings["period_end"] + pd.Timedelta(days=15)
    )
    with pytest.raises(InputError, match=r"^[^\n]*data\.actuals=FILE"):
        clean.replace(earnings=summary.drop(columns=["date", "actual", "timing"])).build()
    actuals = clean.earnings.assign(actual=2 * clean.earnings["actual"])
    with pytest.raises(InputError, match="actuals of its own that differ"):
        clean.replace(earnings=summary, actuals=actuals).build()


def test_yfinance_split_column_gives_the_price_at_the_time(clean):
    prices = clean.prices.rename(columns={"close": "Close"}).assign(Dividends=0)
    prices["Stock Splits"] = 3 * (prices["date"] == "2019-09-16")
    factors = np.where(clean.earnings["date"] < "2019-09-16", 3, 1)
    earnings = clean.earnings.assign(**clean.earnings[["actual", "estimate"]].mul(factors, axis=0))
    surprises = get_events(clean.replace(earnings=earnings, prices=prices).build())["surprise"]
    assert list(surprises) == pytest.approx(list(get_events(clean.build())["surprise"]))


def test_mixed_unknown_timing_needs_a_window_with_both_days(simulate):
    clean = simulate()
    is_moved = np.arange(len(clean.earnings)) % 2 == 0
    dates = clean.earnings["date"].mask(is_moved, clean.earnings["date"] + pd.offsets.BDay())
    mixed = clean.replace(earnings=clean.earnings.drop(columns="timing").assign(date=dates))
    with pytest.raises(InputError, match=r"day \+1.*events\.window=\[-1,1\]"):
        mixed.build("events.window=[0,0]")
    assert len(get_events(mixed.build("events.window=[-1,1]"))) == len(dates)


@pytest.mark.parametrize("move", [-0.3, -0.42, -0.57, 0.35, 0.7])
def test_crashes_and_takeovers_stay(clean, move):
    earnings = clean.earnings.rename(columns={"ticker": "firm"})
    prices = clean.prices.rename(columns={"ticker": "firm"})
    differences = (earnings["actual"] - earnings["estimate"]) * np.sign(move)
    event = earnings.loc[differences.idxmax()]
    is_after = (prices["firm"] == event["firm"]) & (prices["date"] > event["date"])
    moved = prices.assign(close=prices["close"] * np.where(is_after, 1 + move, 1))
    before, after = (build_events(earnings, p, clean.market).frame for p in (prices, moved))
    assert len(after) == len(earnings)
    assert (after["car"] - before["car"]).sum() == pytest.approx(np.log1p(move))


def test_missing_labels_written_as_text_match_nothing(clean):
    cusips = {"F00": "NA", "F01": "22222B10", "F02": "03783310"}
    earnings, prices = (
        t.assign(cusip=t["ticker"].map(cusips)) for t in (clean.earnings, clean.prices)
    )
    earnings["currency"] = np.resize(["USD", "NA"], len(earnings))
    result = clean.replace(earnings=earnings, prices=prices).build()
    assert result.results["reasons"] == {"firm has no prices": 12}


def test_kept_suspect_has_its_unadjusted_return(clean):
    event = clean.earnings.iloc[5]
    is_after = (clean.prices["ticker"] == event["ticker"]) & (clean.prices["date"] >= event["date"])
    halved = clean.replace(prices=clean.prices.assign(close=clean.prices["close"] / (1 + is_after)))
    kept = get_events(halved.build("events.suspects=keep")).iloc[5]
    assert "unadjusted split in the prices" in kept["flags"]
    assert kept["car"] == pytest.approx(get_events(clean.build())["car"][5] - np.log(2))
