"""Dates and periods in tables of simulated events."""

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import simulate_events
from erclab.analysis.samples.periods import periods_of
from erclab.experiments import read_events
from erclab.primitives import InputError

EVENTS = simulate_events(400, seed=3)
VALUES = EVENTS[["surprise", "car"]]
DAYS = (EVENTS["date"] - pd.DateOffset(years=14)).map(pd.offsets.BDay().rollforward)  # 1996-2005
YEARS, QUARTERS, MONTHS = DAYS.dt.year, DAYS.dt.quarter, DAYS.dt.month
QUARTER_STARTS, MONTH_STARTS = (DAYS.dt.to_period(unit).dt.start_time for unit in "QM")


def assert_dates_equal(events, expected):
    assert events.frame["date"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    "template",
    [
        *("Q{q} {year}", "{q}Q{yy}", "{year}:Q{q}", "{year}q{q}", "Q{q}'{yy}", "FY{year} Q{q}"),
        *("{q}Q {year}", "Q{q}-FY{yy}", "{year}-{q}Q", "{year}{q}", "Quarter {q}, {year}"),
    ],
)
def test_quarter_labels(template):
    pairs = zip(YEARS, QUARTERS, strict=True)
    labels = [template.format(year=year, yy=str(year)[2:], q=q) for year, q in pairs]
    assert_dates_equal(read_events(VALUES.assign(period=labels)), QUARTER_STARTS)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"year": YEARS, "quarter": QUARTERS}, QUARTER_STARTS),
        ({"year": YEARS, "period": "Q" + QUARTERS.astype(str)}, QUARTER_STARTS),
        ({"year": YEARS + 1, "fyearq": YEARS, "fqtr": QUARTERS}, QUARTER_STARTS),
        ({"year": YEARS, "month": MONTHS}, MONTH_STARTS),
        ({"year": YEARS, "month": MONTHS, "date": DAYS.dt.day}, DAYS),
        ({"date": YEARS * 100 + MONTHS}, MONTH_STARTS),
        ({"date": YEARS.astype(str) + "m" + MONTHS.astype(str)}, MONTH_STARTS),
        ({"period": "pre", "fyear": YEARS}, YEARS),
        ({"period": YEARS - 1995, "year": YEARS}, YEARS - 1995),
        ({"Earnings Date": DAYS, "quarter": QUARTERS}, DAYS),
    ],
)
def test_date_from_parts(columns, expected):
    assert_dates_equal(read_events(VALUES.assign(**columns)), expected)


@pytest.mark.parametrize("date_format", ["%y%m%d", "%m%d%y", "%d%m%y"])
@pytest.mark.parametrize("dtype", [str, int])
def test_six_digit_dates(date_format, dtype):
    events = read_events(VALUES.assign(date=DAYS.dt.strftime(date_format).astype(dtype)))
    assert_dates_equal(events, DAYS)
    assert date_format in events.notes[0]


def test_ambiguous_six_digit_dates_are_refused():
    table = VALUES.assign(date=np.resize(["100304", "110405", "120506"], len(VALUES)))
    with pytest.raises(InputError, match=r"date_format=%y%m%d or data.date_format=%m%d%y"):
        read_events(table)
    assert read_events(table, date_format="%m%d%y").frame["date"][0] == pd.Timestamp("2004-10-03")


@pytest.mark.parametrize(
    "columns",
    [
        {"quarter": QUARTERS},
        {"period": np.where(YEARS > 2000, "post", "pre")},
        {"period": (YEARS > 2000).astype(int)},
        {"date": DAYS.dt.day},
    ],
)
def test_column_without_a_time_order_is_not_the_date(columns):
    events = read_events(VALUES.assign(**columns))
    assert "date" not in events.frame
    assert "not used as the date" in events.notes[0]


def test_named_column_of_small_numbers_counts_periods():
    assert_dates_equal(read_events(VALUES.assign(wave=QUARTERS), {"date": "wave"}), QUARTERS)


def test_one_bad_label_among_quarters_is_refused():
    labels = DAYS.dt.to_period("Q").astype(str).mask(DAYS.index == 7, "2001Q5")
    with pytest.raises(InputError, match=r"'2001Q5' on line 7.*data.columns.date=null"):
        read_events(VALUES.assign(quarter=labels))


@pytest.mark.parametrize("code", [0, 99999999, -99, 19000101, 99991231])
def test_placeholder_dates_are_dropped(code):
    dates = DAYS.dt.strftime("%Y%m%d").astype(int).mask(DAYS.index < 3, code)
    assert read_events(VALUES.assign(date=dates)).dropped["line"].tolist() == [0, 1, 2]


def test_stata_day_numbers_are_recognised_by_their_weekdays():
    numbers = (DAYS - pd.Timestamp("1960-01-01")).dt.days
    assert_dates_equal(read_events(VALUES.assign(date=numbers)), DAYS)


def test_few_dates_with_a_two_digit_year_first_are_refused():
    days = pd.Series(np.resize(pd.date_range("2015-02-03", periods=6, freq="13W-TUE"), len(VALUES)))
    table = VALUES.assign(date=days.dt.strftime("%y/%m/%d"))
    with pytest.raises(InputError, match="more plausible if the year comes first"):
        read_events(table)
    assert_dates_equal(read_events(table, date_format="%y/%m/%d"), days)
    assert_dates_equal(read_events(VALUES.assign(date=days.dt.strftime("%d-%b-%y"))), days)


def test_few_quarters_are_not_described_as_days():
    assert periods_of(QUARTER_STARTS[YEARS < 1999])[1] == "quarter"
