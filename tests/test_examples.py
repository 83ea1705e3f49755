"""The scripts in examples/ run, and docs/options.md is that of the config classes."""

import re
import runpy
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from erclab.analysis import simulate_events, simulate_panel

ROOT = Path(__file__).parents[1]
QUICK = ("gp.runs=1", "gp.generations=4", "tests.draws=19", "tests.nulls=[line]")


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    simulate_events(1500).to_csv("events.csv", index=False)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_paper_table(example):
    events = simulate_events(1500)
    events.assign(window_end=events["date"] + pd.Timedelta(days=90)).to_csv(
        "drift.csv", index=False
    )
    printed = example("paper_table.py", "drift.csv", *QUICK)
    unseen = re.search(r"On (\d+) events that the search never saw", printed)[1]
    assert f"{unseen} announcements" in Path("table.tex").read_text()
    sheet = openpyxl.load_workbook("table.xlsx").active
    assert [cell.value for cell in sheet[3]][1:3] == ["Line", "Line and step"]
    assert "ignoring the search" not in Path("table.tex").read_text()
    assert Path("curve.pdf").read_bytes().startswith(b"%PDF")


def test_firm_ercs_to_stata(example):
    panel = simulate_panel(120, 1).rename(columns={"firm": "permno", "year": "fyear"})
    panel["permno"] = 10_000 + panel["permno"].str[1:].astype(int)
    panel["exchange"], panel["filed"] = 11, pd.Timestamp("1960-01-11")
    labels = {"value_labels": {"exchange": {11: "NYSE"}}, "variable_labels": {"eps": "Basic"}}
    panel.to_stata("panel.dta", write_index=False, convert_dates={"filed": "td"}, **labels)
    example("firm_ercs_to_stata.py", "panel.dta", "levels.trees=50", "levels.paper_proxies=[]")
    with pd.read_stata("panel_with_ercs.dta", iterator=True) as file:
        merged = file.read(convert_categoricals=False, convert_dates=False)
        assert file.variable_labels()["eps"] == "Basic"
    assert merged.loc[0, ["exchange", "filed"]].tolist() == [11, 10]
    assert merged["permno"].tolist() == panel["permno"].tolist()
    assert merged["erc_k"].notna().tolist() == panel["price"].notna().tolist()


def test_own_operator(example):
    printed = example("own_operator.py", "events.csv", *QUICK)
    cells = re.findall(r"R-squared (\S+) on later events: (.*)", printed)
    assert ["soft(u)" in words for _, words in cells] == [False, True]
    assert 0 < float(cells[1][0]) < 0.2  # the true curve explains about 0.08


def test_the_page_of_options_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "make_options.py"))
    is_current = generator["PAGE"].read_text("utf-8") == generator["page"]()
    assert is_current, "Run python docs/make_options.py"
