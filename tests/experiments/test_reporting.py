"""Tables, citations and figures: what every report is made with."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.colors import to_rgb

from erclab.analysis import fit_formula, simulate_events
from erclab.analysis.samples.news import mean_returns_by_news
from erclab.experiments import Estimates, journal_table
from erclab.experiments.reporting import figures
from erclab.experiments.reporting.excel import to_excel
from erclab.experiments.reporting.references import (
    bibliography,
    cite,
    cited_in,
    covariance_sources,
    see,
)
from erclab.experiments.reporting.tables import Display
from erclab.experiments.reporting.words import p_value
from erclab.primitives import InputError

ODD_NAME = "<b>R&D_50%$"
EVENTS = simulate_events(1200, seed=1).assign(x=lambda f: f["surprise"].clip(-0.01, 0.01))


@pytest.fixture(scope="module")
def known():
    first = pd.DataFrame(
        {"estimate": [-0.0123, 2500.0, 1.5e-7], "std_error": [0.004, 1300, np.nan]}
        | {"p": [0.002, 0.054, np.nan]},
        ["a", ODD_NAME, "=1+1"],
    )
    second = pd.DataFrame({"estimate": 1.0, "std_error": 0.5, "p": 0.046}, ["a"])
    models = {
        "First": Estimates(
            first, "classical", {"Observations": 1200, "R²": 0.25}, "a/b", r"\frac{a}{b}"
        ),
        ODD_NAME: Estimates(second, "clustered by firm (30)", {"Observations": 900}),
    }
    return journal_table(models, f"On {ODD_NAME}", "1,200 events; β ≥ 0.")


@pytest.fixture(scope="module")
def long_and_wide():
    frame = pd.DataFrame(np.full((90, 14), -1234.5678)).assign(firm="[=1+1] " * 20, p=1e-9)
    headings = {name: f"A heading for {name}" for name in frame}
    return Display(frame, headings, "Long", "100% & more", {"p": p_value})


def texts(table):
    return [[cell.text + cell.stars for cell in row] for block in table.blocks() for row in block]


def test_models_stand_side_by_side_with_errors_in_brackets(known):
    header = [[cell.text for cell in row] for row in known.header()]
    assert header == [["", "(1)", "(2)"], ["", "First", ODD_NAME]]
    assert texts(known) == [
        ["a", "-0.0123***", "1.00**"],
        ["", "(0.00400)", "(0.500)"],
        [ODD_NAME, "2,500*", ""],
        ["", "(1,300)", ""],
        ["=1+1", "1.50e-07", ""],
        ["", "", ""],
        ["Observations", "1,200", "900"],
        ["R²", "0.2500", ""],
    ]
    assert known.note.startswith("1,200 events")
    assert "in (1), classical; in (2), clustered by firm (30)." in known.note


def test_a_fit_s_column_is_that_of_statsmodels():
    fit = fit_formula("a + b*x", EVENTS, y="car", cov="HC3")
    table = journal_table({"Line": fit}, "", "")
    theirs = sm.OLS(EVENTS["car"], sm.add_constant(EVENTS["x"])).fit(cov_type="HC3")
    expected = [*np.ravel([theirs.params, theirs.bse], "F"), theirs.nobs, theirs.rsquared]
    assert [row[1].value for block in table.blocks() for row in block] == pytest.approx(expected)
    assert "(HC3)" in table.note


def test_a_column_s_name_stays_text_within_mathematics():
    form = f"a + b*`{ODD_NAME}`/sqrt(1 + log_x**2)"
    fit = fit_formula(form, EVENTS.assign(**{ODD_NAME: EVENTS["x"], "log_x": 1.0}), y="car")
    shown = journal_table({"Odd": fit}, "", "")._repr_html_()
    assert set(re.findall("<mtext>(.*?)</mtext>", shown)) == {"&lt;b&gt;R&amp;D_50%$", "log_x"}


def test_excel_holds_numbers_as_numbers_and_names_as_text(known, long_and_wide):
    content = to_excel({"known": known, "long/" * 9: long_and_wide, "long/" * 10: long_and_wide})
    book = openpyxl.load_workbook(io.BytesIO(content))
    sheet = book["known"]
    assert (sheet["B4"].value, sheet["B4"].number_format) == (-0.0123, '0.0000"***"')
    assert (sheet["B5"].value, sheet["B5"].number_format[:11]) == (0.004, r"\(0.00000\)")
    assert (sheet["A8"].value, sheet["A8"].data_type) == ("=1+1", "s")
    assert sheet["A13"].value == known.note
    assert book.worksheets[2]["P3"].value == 1e-9
    assert not any(cell.data_type == "f" for page in book for row in page for cell in row)


def test_excel_parts_text_from_the_number_before_it():
    table = Display(pd.DataFrame({"n": [5], "form": ["a"]}), {"n": "Size", "form": "Form"}, "Front")
    sheet = openpyxl.load_workbook(io.BytesIO(to_excel({"front": table})))["front"]
    assert [cell.alignment.indent for cell in sheet[3]] == [0, 1]


def test_csv_has_no_bracket_that_a_spreadsheet_would_read_as_a_minus(known, tmp_path):
    known.save(tmp_path / "known.csv")
    lines = (tmp_path / "known.csv").read_text("utf-8").splitlines()
    assert lines[5].startswith("'=1+1,")
    assert lines[1:4] == ["a,-0.0123,***,1.00,**", ",[0.00400],,[0.500],", f"{ODD_NAME},2500,*,,"]


def test_latex_keeps_names_as_text_and_breaks_long_tables(known, long_and_wide):
    latex = known.to_latex("known")
    assert r"\textless{}b\textgreater{}R\&D\_50\%\$" in latex
    assert r"$-$0.0123\rlap{$^{***}$}" in latex
    assert latex.isascii()
    assert long_and_wide.to_latex().count(r"\begin{table}") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_latex_compiles_and_fits_the_page(known, long_and_wide, tmp_path):
    wide = replace(long_and_wide, frame=long_and_wide.frame.assign(firm="[=1+1]"))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,amsmath,graphicx}\begin{document}"
        + f"{known.to_latex('known')}{wide.to_latex()}"
        + r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout)


def test_a_citation_brings_its_own_reference_and_no_other():
    for key, source in bibliography().items():
        assert cited_in(f"As in {cite(key)}.") == cited_in(f"So {see(key)}.") == [source]
    assert (
        str(bibliography()["white2000"])
        == "White, H. (2000). A reality check for data snooping. Econometrica 68: 1097\u20131126."
    )


@pytest.mark.parametrize(
    ("cov", "sources"),
    [
        ("classical", []),
        ("HC0", ["white1980"]),
        ("HC3", ["mackinnon1985"]),
        ("cluster_period", ["liang1986"]),
        ("cluster_two_way", ["cameron2011"]),
        ("newey_west", ["newey1987"]),
        ("driscoll_kraay", ["driscoll1998"]),
        ("fama_macbeth", ["fama1973"]),
    ],
)
def test_each_covariance_cites_its_source(cov, sources):
    years = EVENTS["date"].dt.year
    fit = fit_formula("a + b*x", EVENTS, y="car", cov=cov, firm="firm", period=years)
    assert covariance_sources([fit.cov_type]) == sources


def test_no_series_is_told_by_hue_alone():
    assert len({line["linestyle"] for line in figures.LINES}) == len(figures.LINES)
    greys = [np.dot(to_rgb(shade), [0.299, 0.587, 0.114]) for shade in figures.SHADES]
    assert all(lighter - darker > 0.2 for lighter, darker in pairwise(greys))


def test_a_log_axis_has_plain_numbers():
    figure = figures.Chart(lambda f: f.subplots().semilogy([0.1, 100]), "").figure()
    assert {"0.1", "100"} < {text.get_text() for text in figure.axes[0].get_yticklabels()}


def test_mean_returns_by_news_match_statsmodels():
    events = EVENTS.assign(date=pd.Timestamp("2020-01-02"))
    table = mean_returns_by_news(events).set_index("news")
    rows = events[events["surprise"] != 0]
    theirs = sm.OLS(rows["car"], sm.add_constant(1.0 * (rows["surprise"] > 0))).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(rows["firm"])[0]}, use_t=True
    )
    expected = [values["surprise"] for values in (theirs.params, theirs.bse, theirs.pvalues)]
    assert table.loc["gap", ["estimate", "std_error", "p"]].tolist() == pytest.approx(expected)
    assert table["estimate"]["bad"] == pytest.approx(theirs.params["const"])
    assert mean_returns_by_news(events[:4]).empty


def test_a_table_takes_any_headings_shows_effects_and_refuses_other_models():
    fit = fit_formula("a + b*x", EVENTS, y="car", firm="firm", absorb=["firm"])
    table = journal_table({2015: fit}, "", "")
    assert "2015" in table.to_latex()
    assert ["Fixed effects absorbed", str(EVENTS["firm"].nunique())] in texts(table)
    for model in (fit.table(), Estimates(fit.table().drop(columns="p"), "classical")):
        with pytest.raises(InputError, match="one row for each term"):
            journal_table({"Mine": model}, "", "")
