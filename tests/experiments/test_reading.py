"""Files as people save them, and the real exports."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from erclab.experiments.config import FileFormat
from erclab.experiments.reading import sheets
from erclab.experiments.reading.inputs import read_input
from erclab.experiments.reading.tables import Role, read_table
from erclab.primitives.errors import InputError

CLEAN = pd.DataFrame(
    {
        "firm": ["NA", "001690", "Société"],
        "date": pd.to_datetime(["2015-04-03", "2015-04-14", "2015-12-31"]),
        "close": [1234.5, 0.25, 7.0],
    }
)
TEXT = "firm,date,close\nNA,2015-04-03,1234.5\n001690,2015-04-14,0.25\nSociété,2015-12-31,7\n"


def values(frame):
    return list(frame[list(CLEAN)].itertuples(index=False, name=None))


@pytest.fixture
def read(tmp_path):
    def read(content, kind="prices", name="file.csv", **file_format):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_input(path, kind, file_format=FileFormat(**file_format))

    return read


def zipped(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._prices.csv", "junk")
        archive.writestr("prices.csv", frame.to_csv(index=False))


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a download"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)


WRITERS = {
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "a.TSV": lambda frame, path: frame.to_csv(path, sep="\t"),
    "a.zip": zipped,
    "a.xlsx": workbook,
    "a.parquet": lambda frame, path: frame.set_index("date").to_parquet(path),
    "a.dta": lambda frame, path: frame.to_stata(path, convert_dates={"date": "td"}, version=118),
    "a.xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](CLEAN, tmp_path / name)
    assert values(read_input(tmp_path / name, "prices").frame) == values(CLEAN)


@pytest.mark.parametrize("name", [*WRITERS, "a.sas7bdat"])
def test_a_broken_file_is_named(read, name):
    with pytest.raises(InputError, match=name):
        read(bytes(range(256)) * 3, name=name)


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r"),
        TEXT.replace(",", "|").replace("firm|date|close", "FIRM | Date | Close"),
        "sep=;\n" + TEXT.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        "Prices, by firm\n\n" + TEXT.replace("\n0", "\n\n  \n0") + ",,\n",
        TEXT.replace("close\n", "close\n,,USD\n") + "Total,,1241.75\nSource: a vendor\n",
        TEXT.replace("1234.5", '"$1,234.50"').replace("0.25", "2.5E-1,,"),
        TEXT.replace("\n001690", "\nfirm,date,close\n001690"),
        TEXT.replace("close", '"Adj\nClose"').replace("firm,", "ticker,"),
    ],
)
def test_text_as_people_save_it(read, content):
    assert values(read(content).frame.rename(columns={"adjusted_close": "close"})) == values(CLEAN)


def test_skipped_lines_are_counted_and_line_numbers_kept(read):
    found = read("Title\n" + TEXT.replace("\n0", "\n\n0") + "Total,,1\n")
    assert list(found.frame.index) == [3, 5, 6]
    assert [note[:6] for note in found.notes] == ["1 line", "1 empt", "Line 7"]


@pytest.mark.parametrize(
    "dates",
    [
        ("03/04/2015", "14/04/2015"),
        ("4/3/15", "4/14/15"),
        ("03.04.2015", "14.04.2015"),
        ("20150403", "20150414.0"),
        ("03APR2015", "14apr2015"),
        ("April 3rd 2015", "Apr 14 2015"),
        ("42097", "42108"),
        ('"20,150,403"', "2.0150414E+07"),
        ("2015-04-03 00:00:00+09:00", "2015-04-14 00:00:00+09:00"),
        ("2015-04-04T01:30:00+05:30", "2015-04-14T20:00:00Z"),
    ],
)
def test_date_spellings(read, dates):
    found = read("date,close\n{},1\n{},2\n".format(*dates))
    assert list(found.frame["date"]) == list(CLEAN["date"][:2])


def test_an_option_settles_only_what_is_ambiguous(read):
    options = {"date_format": "%d/%m/%Y", "decimal": ","}
    ambiguous = read('date,close\n03/04/2015,"1,234"\n', **options).frame
    assert ambiguous.to_numpy().tolist() == [[pd.Timestamp("2015-04-03"), 1.234]]
    assert values(read(TEXT, **options).frame) == values(CLEAN)
    assert read("date,close\n20181,1\n", date_format="sas").frame["date"].item() == CLEAN["date"][0]


def test_time_stamps_become_the_exchanges_clock(read):
    stamps = {
        "2024-07-24 16:05:00-04:00": "2024-07-24 16:05",
        "2024-01-24 23:30:00-05:00": "2024-01-24 23:30",
        "2024-07-25T00:05:00Z": "2024-07-24 20:05",
        "2024-07-24 1:05 PM PDT": "2024-07-24 16:05",
        "2024-07-24 07:00": "2024-07-24 07:00",
    }
    found = read("date,actual\n" + "".join(f"{stamp},1\n" for stamp in stamps), "earnings")
    assert list(found.frame["date"]) == list(map(pd.Timestamp, stamps.values()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,close\n03/04/2015,1\n05/06/2015,2\n", "'03/04/2015' on line 2, whose day and month"),
        ("date,close\n13/04/2015,1\n04/14/2015,2\n", "not a date like the others"),
        ("date,close\n20181,1\n", "excel, sas or stata"),
        ("date,close\n2015-04-03 10:00 XYZ,1\n", "time zone"),
        ('date,close\n2015-04-03,"1,234"\n', r"data\.decimal"),
        ("date,close\n2015-04-03,1\n2015-04-06,about 2\n", "'about 2' on line 3"),
        ("date,close\n2015-04-03,1,234.5\n", "line 2 has more cells"),
        ('date,name,close\n2015-04-03,"A,1\n2015-04-06,B,2\n', "quotation mark"),
        ('date,close,note\n2015-04-03,1,"A\n2015-04-06,2,B\n', "quotation mark"),
        ("date,close,close\n2015-04-03,1,2\n", "2 columns named"),
        ("date,open,clos\n2015-04-03,1,2\n", r"Did you mean 'clos'.*data\.columns\.close"),
        ("date,mkt\n2015-04-03,-0.01\n2015-04-06,0.02\n", "no price"),
        ("date,close\n", "no rows"),
        ("", "empty"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="over 2 rows"):
        read(TEXT)


@pytest.mark.parametrize("cells", [("0.012", "-0.008"), ("1.2", "-0.8"), ("1.2%", "(0.8%)")])
def test_percent_and_decimal_returns_are_told_apart(read, cells):
    found = read("date,return\n2015-04-03,{}\n2015-04-06,{}\n".format(*cells))
    assert list(found.frame["return"]) == pytest.approx([0.012, -0.008])


def test_each_column_has_its_own_decimal_mark(read):
    found = read("date;close;ret\n2015-04-03;12,5;0.01\n2015-04-06;1.234;\u22120.02\n").frame
    assert found[["close", "return"]].to_numpy().tolist() == [[12.5, 0.01], [1234, -0.02]]


def test_a_calm_market_in_percent(read):
    found = read(
        ",Mkt-RF,RF\n20170103,0.05,0.002\n20170104,-0.2,0.002\n20170105,0.1,0.002\n", "market"
    )
    assert list(found.frame.iloc[0, 1:]) == pytest.approx([5e-4, 2e-5])


@pytest.mark.parametrize("kind", [np.log, lambda growth: growth - 1])
def test_log_returns_are_told_by_the_closes(kind):
    close = pd.Series(
        [10, 11, 9.5, 9.7, 10.4], pd.bdate_range("2015-04-06", periods=5), name="close"
    )
    table = close.to_frame().assign(ret=kind(close / close.shift()))[::-1]
    np.testing.assert_allclose(
        read_input(table, "prices").frame["return"][::-1], close.pct_change()
    )


def test_a_column_for_each_ticker(read):
    frame = read("Date,NA,BRK-B\n2015-04-03,1,2\n2015-04-06,3,4\n").frame
    assert list(zip(frame["firm"], frame["close"], strict=True)) == [
        ("NA", 1),
        ("NA", 3),
        ("BRK-B", 2),
        ("BRK-B", 4),
    ]


def test_a_file_for_each_firm(tmp_path):
    (tmp_path / "daily_NA.csv").write_text("Date,Close\n03/04/2015,1\n")
    (tmp_path / "daily_BRK-B.csv").write_text("DATE;CLOSE\n14/04/2015;2\n")
    (tmp_path / "daily_X.csv.gz").write_bytes(gzip.compress(b"Close,Date\n3,15/04/2015\n"))
    (tmp_path / "README.txt").write_text("Prices")
    for source in (tmp_path, tmp_path / "daily_*"):
        frame = read_input(source, "prices").frame
        assert list(frame["firm"]) == ["BRK-B", "NA", "X"]
        assert list(frame["date"].dt.day) == [14, 3, 15]
    (tmp_path / "daily_Y.csv").write_text("Date,Close\n2015-04-16,1\n2015-04-17,x1\n")
    with pytest.raises(InputError, match=r"daily_Y\.csv.*line 3"):
        read_input(tmp_path, "prices")


@pytest.mark.parametrize("by_ticker", [False, True])
def test_yfinance_with_several_tickers(read, by_ticker):
    columns = pd.MultiIndex.from_product([["Close", "Open"], ["A", "B"]], names=["Price", "Ticker"])
    wide = pd.DataFrame(np.arange(1.0, 13).reshape(3, 4), CLEAN["date"].rename("Date"), columns)
    wide = wide.swaplevel(axis=1) if by_ticker else wide
    for found in (read(wide.to_csv()), read_input(wide, "prices")):
        closes = found.frame.groupby("firm", observed=True)["close"].agg(list)
        assert closes.to_dict() == {"A": [1, 5, 9], "B": [2, 6, 10]}


def test_alpha_vantage_json(read):
    day = {"4. close": "10", "5. adjusted close": "5", "8. split coefficient": "1.0"}
    answer = {"Meta Data": {"2. Symbol": "NA"}, "Time Series (Daily)": {"2015-04-03": day}}
    row = read(json.dumps(answer), name="a.json").frame.iloc[0]
    assert (row["firm"], row["date"], row["adjusted_close"]) == ("NA", CLEAN["date"][0], 5)
    with pytest.raises(InputError, match="rate limit"):
        read('{"Information": "You have reached the rate limit"}', name="a.json")


def test_read_table_takes_frames_of_mixed_cells():
    frame = pd.DataFrame({"Y": [1.5, "2.5", None], "t": ["2015Q1", "2015Q2", "2015Q3"]})
    roles = {"y": Role("number", ("y",)), "when": Role("date", ("date",))}
    found = read_table(frame, roles, {"when": "t"}, FileFormat()).frame
    assert list(found["y"][:2]) == [1.5, 2.5]
    assert list(found["when"].dt.month) == [1, 4, 7]


@pytest.mark.parametrize(
    ("name", "skipped", "date", "role", "column"),
    [
        ("alphavantage_daily_adjusted.csv", [], "timestamp", "adjusted_close", "adjusted_close"),
        ("alphavantage_daily_via_pandas.csv", [], "Date", "close", "Close"),
        ("fred_GS10.csv", [], "DATE", "close", "GS10"),
        ("simfin_income_annual.csv", [], "Publish Date", "income", "Net Income (Common)"),
        ("stooq_ibm.us.txt", [], "Date", "close", "Close"),
        ("yahoo_site_download.csv", [], "Date", "adjusted_close", "Adj Close"),
        ("yfinance_download_3_header_rows.csv", [1, 2], "Price", "close", "Close"),
        ("yfinance_flattened_stray_ticker_row.csv", [1], "date", "close", "close"),
        ("yfinance_history_tz.csv", [], "Date", "close", "Close"),
    ],
)
def test_real_exports(real_data, name, skipped, date, role, column):
    path, is_simfin = real_data / "exports" / name, "simfin" in name
    expected = pd.read_csv(path, sep=";" if is_simfin else ",", skiprows=skipped, na_values=".")
    found = read_input(path, "earnings" if is_simfin else "prices").frame
    assert list(found["date"].astype(str)) == list(expected[date].str[:10])
    np.testing.assert_allclose(found[role], expected[column], rtol=1e-12)


def test_a_two_digit_year_that_comes_first_is_not_taken_for_the_day(read):
    days = pd.bdate_range("2015-01-05", periods=90)
    frame = pd.DataFrame({"date": days, "close": 1.5})
    year_first, day_first = (frame.to_csv(date_format=f) for f in ("%y/%m/%d", "%d/%m/%y"))
    with pytest.raises(InputError, match="year comes first"):
        read(year_first)
    assert list(read(year_first, date_format="%y/%m/%d").frame["date"]) == list(days)
    assert list(read(day_first).frame["date"]) == list(days)


@pytest.mark.parametrize("separator", [" ", "\t", ";"])
def test_the_tables_that_r_writes(read, separator):
    numbered = CLEAN.set_axis(["1", "2", "4"])
    text = numbered.to_csv(sep=separator, quoting=2, index_label=False)
    assert values(read(text).frame) == values(CLEAN)


def test_columns_that_are_aligned_by_spaces(read):
    text = CLEAN.to_string(index=False)
    assert values(read(text).frame) == values(CLEAN)
    with pytest.raises(InputError, match="fewer cells"):
        read(text.replace("001690", "      "))


def test_summary_statistics_below_a_table_are_not_firms(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("firm,car\nA,0.1\nMAX,0.3\n\nMean,0.2\nMedian,0.2\nStd. Dev.,0.14\nCount,2\n")
    roles = {"firm": Role("text", ("firm",)), "car": Role("number", ("car",))}
    assert list(read_table(path, roles, {}, FileFormat()).frame["firm"]) == ["A", "MAX"]
