"""``study=levels`` from file to report, and its readers."""

import io
import json
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.tsa.ar_model import ar_select_order

from erclab.analysis.levels.designs import ForestDesign
from erclab.analysis.levels.ercs import forest_ercs
from erclab.analysis.samples.firm_years import prepare_firm_years
from erclab.analysis.samples.simulated_panel import simulate_panel
from erclab.experiments import load_study, run_study
from erclab.experiments.levels import study
from erclab.experiments.levels.config import Columns, Data
from erclab.experiments.levels.identifiers import identifiers
from erclab.experiments.levels.inputs import load_panel, read_panel, read_yields
from erclab.experiments.levels.methods import methods
from erclab.experiments.levels.report import render
from erclab.experiments.overrides import compose_config, to_options
from erclab.primitives.errors import InputError

QUICK = ("study=levels", "levels.trees=50")
ODD_NAME = "<b>beta$x$"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A panel under Compustat's names, with a column of the user's own; and yields."""
    folder, panel = tmp_path_factory.mktemp("levels"), simulate_panel(150, 2)
    panel[ODD_NAME] = np.random.default_rng(0).normal(size=len(panel))
    panel.loc[panel["firm"] == "F00001", ["bvps", "sic"]] = -1.0, np.nan
    names = {"firm": "GVKEY", "year": "fyear", "shares": "csho", "assets": "at", "price": "P4"}
    panel.rename(columns=names).to_csv(folder / "panel.csv", index=False)
    (folder / "gs10.csv").write_text("DATE,GS10\n2001-01-01,4\n2001-02-01,.\n2001-03-01,5\n")
    return folder


@pytest.fixture(scope="module")
def options(files):
    return (
        *(*QUICK, f"data.path={files}/panel.csv", f"data.yields={files}/gs10.csv"),
        *("data.columns.price=P4", f"levels.proxies=[bvps,{ODD_NAME}]", "levels.show_years=[2002]"),
        "levels.paper_proxies=[pb]",
    )


@pytest.fixture(scope="module")
def result(files, options):
    return run_study(*options, f"out={files}/out")


def test_the_folder_holds_what_scripts_rely_on(result):
    found = json.loads((result.folder / "results.json").read_text())
    assert [(year["year"], year["rows"]) for year in found["years"]] == [(2001, 150), (2002, 150)]
    for year in found["years"]:
        assert year["erc_low"] < year["erc"] < year["erc_high"]
        assert len({year["erc"], year["erc_paper"], year["erc_linear"]}) == 3
    assert_allclose(found["premia"]["mean"]["erc"], 1 / found["years"][0]["erc"] - 0.045)
    assert_allclose(
        found["premia"]["of_mean_erc"]["erc"]["low"], 1 / found["years"][0]["erc_high"] - 0.045
    )
    assert_allclose(found["erc"], np.mean([year["erc"] for year in found["years"]]))
    assert f"(95% interval {found['erc_low']:.2f} to {found['erc_high']:.2f})" in result.summary()
    dropped = pd.read_csv(result.folder / "dropped.csv")
    assert dropped.iloc[0].tolist() == [2, "F00000", 1994, "no price (used as history)"]
    assert len(dropped) + found["rows"] == 9 * 150
    assert "1,050 more row(s) have no price" in result.summary()
    assert "No yield, and so no risk premium, for 2002" in result.summary()


def test_the_report_is_offline_and_keeps_names_as_text(result):
    page = (result.folder / "report.html").read_text()
    assert "<b>beta" not in page
    assert "&lt;b&gt;beta$x$" in page
    assert "://" not in page
    assert page.count("<img") == len(list(result.folder.glob("figures/*.png")))
    assert page.count("<table") == len(list(result.folder.glob("tables/*.tex")))


def test_a_saved_study_loads_as_it_was(result):
    loaded = load_study(result.folder)
    assert loaded.summary() == result.summary()
    for name, table in result.tables.items():
        assert_frame_equal(loaded.tables[name], table, obj=name)


def test_results_do_not_depend_on_jobs(result, options):
    again = run_study(*options, "jobs=2")
    assert json.dumps(again.results) == json.dumps(result.results)
    for name, table in result.tables.items():
        assert_frame_equal(again.tables[name], table, check_exact=True, obj=name)


def test_python_gives_the_commands_numbers(files, result):
    panel = read_panel(files / "panel.csv", {"price": "P4"}, [ODD_NAME])
    sample = prepare_firm_years(panel, variables=[ODD_NAME])
    found = forest_ercs(sample, ForestDesign(("bvps", ODD_NAME), trees=50))
    assert_allclose(found.firms["k"], result.tables["firms"]["k"], rtol=1e-12)


def test_experiment_starica_uses_forecasts_and_drops_short_histories():
    panel = simulate_panel(130, 1)
    panel = panel[(panel["firm"] >= "F00010") | (panel["year"] > 1998)]
    panel = panel.assign(sic=panel["sic"].mask(panel["firm"] == "F00020"))
    bare = (
        "levels.trees=50",
        "levels.proxies=[]",
        "levels.paper_proxies=[pb]",
        "levels.compare=[]",
    )
    result = run_study("experiment=starica", *bare, data=panel)
    assert result.results["sample"]["dropped"]["history too short for growth"] == 10
    assert result.results["sample"]["dropped"]["no sic"] == 1
    firm = result.tables["firm_years"].sort_values("earnings").iloc[60]
    history = panel["eps"][panel["firm"] == firm["firm"]].to_numpy()
    forecast = ar_select_order(history, 3, ic="aic", trend="c").model.fit().forecast(1)[0]
    assert_allclose(firm["earnings"], forecast)


def test_command_refuses_cents_and_its_advice_restores_the_earnings(files, options, erclab):
    panel = pd.read_csv(files / "panel.csv")
    panel.assign(eps=100 * panel["eps"]).to_csv(files / "cents.csv", index=False)
    message = erclab(*options, f"data.path={files}/cents.csv", f"out={files}/cents", fails=True)
    assert "cents.csv: The column 'eps' is typically" in message
    assert "Set data.eps_unit=cents." in message
    data = to_options(compose_config([*options, "data.eps_unit=cents"])).data
    assert_allclose(load_panel(files / "cents.csv", data, []).frame["eps"], panel["eps"])


def test_without_a_file_the_truth_is_shown(monkeypatch):
    panel = simulate_panel(120, 1)
    monkeypatch.setattr(study, "simulate_panel", lambda seed: panel)
    bare = ("levels.proxies=[]", "levels.paper_proxies=[]", "levels.compare=[]")
    result = run_study(*QUICK, *bare, "levels.risk_free=4.5%", "levels.earnings=forecast")
    truth = panel.dropna()["true_k"].mean()
    assert_allclose(result.results["years"][0]["erc_true"], truth)
    assert result.tables["premia"]["risk_free"].item() == 0.045
    assert f"the truth is {truth:.2f}" in render(result).files()["report.html"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("levels.risk_free=4.5", "with a percent sign"),
        ("levels.risk_free=0.045", "with a percent sign"),
        ("levels.proxies=[bvps,pb]", "made from the price"),
        ("levels.proxies=[grwth]", "Did you mean 'growth'"),
        ("levels.proxies=[gross_profitability]", "which gross_profitability needs"),
        ("levels.compare=[earnings]", "2 to 8 different lists"),
        ("levels.show_years=[1990]", "no year 1990"),
        ("levels.earnings=ar", "Choose from: current, forecast"),
        ("levels.winsorise=1", "0.01 for 1%"),
        ("levels.min_firms=500", "fewer than 500 firms"),
    ],
)
def test_bad_options_get_one_message(option, message):
    with pytest.raises(InputError, match=message):
        run_study(*QUICK, option, data=simulate_panel(120, 1))


def test_crsps_midpoints_are_prices_and_its_z_is_no_industry():
    panel = simulate_panel(120, 1).dropna()
    crsp = panel.assign(price=-panel["price"], sic=["Z", *panel["sic"].iloc[1:].astype(str)])
    read = read_panel(crsp.rename(columns={"price": "PRC", "sic": "SICCD"}))
    assert_allclose(read["price"], panel["price"])
    assert read["sic"].isna().sum() == 1
    assert (read_panel(crsp)["price"] < 0).all()  # under another name, the sign is no code


def yields(*cells):
    rows = "".join(f"{2001 + place}-06-01,{cell}\n" for place, cell in enumerate(cells))
    return pd.read_csv(io.StringIO(f"observation_date,DGS10\n{rows}"), dtype=str)


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        (("4.5", "0.8"), None),
        (("4.5%", "0.8%"), None),
        (("4.5%", "0.8%"), "percent"),
        (("0.045", "0.008"), "decimal"),
    ],
)
def test_yields_become_decimals(cells, unit):
    assert_allclose(read_yields(yields(*cells), unit)[[2001, 2002]], [0.045, 0.008])


@pytest.mark.parametrize(
    ("cells", "unit", "message"),
    [
        (("0.045", "0.05"), None, "may mean 0.05% or 5%"),
        (("4.5", "5"), "decimal", "a yield of 450%"),
        (("4.5%", "5"), None, "in some cells only"),
        (("4.5", "5"), "points", "cannot be 'points'"),
    ],
)
def test_yields_in_a_doubtful_unit_are_refused(cells, unit, message):
    with pytest.raises(InputError, match=message):
        read_yields(yields(*cells), unit)


def test_freds_export_agrees_with_the_monthly_series(real_data):
    yearly = read_yields(real_data / "exports" / "fred_GS10.csv")
    monthly = read_yields(real_data / "market" / "treasury_10y_monthly.csv")
    assert 0.13 < monthly[1981] < 0.15
    assert yearly.corr(monthly) > 0.9
    assert_allclose(yearly.mean(), monthly[yearly.index].mean(), atol=0.002)


@pytest.mark.parametrize("name", ["sec", "simfin"])
def test_real_panels_give_sensible_ercs_outliers_and_all(real_data, name):
    panel = read_panel(real_data / f"panel_{name}" / "firm_years.csv.gz")
    sample = prepare_firm_years(panel[panel["year"] == 2016])
    year = forest_ercs(sample, ForestDesign(trees=50), diagnostics=False).years.iloc[0]
    assert 6 < year["erc_low"] < year["erc"] < 18


def test_the_surfaces_draw_and_turn_in_a_browser_and_the_report_prints(result, browse):
    script = """
      const canvas = document.getElementById("surface"), choice = all("#surface-choice")[0];
      const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
      const views = [canvas.toDataURL()];
      canvas.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
      views.push(canvas.toDataURL());
      choice.selectedIndex = 1;
      choice.dispatchEvent(new Event("change"));
      views.push(canvas.toDataURL());
      const coloured = pixels.filter((red, i) => i % 4 === 0 && red !== pixels[i + 2]).length;
      return {views: new Set(views).size, coloured: 4 * coloured / pixels.length,
        choices: [...choice.options].map(option => option.text)};"""
    page = browse(result.folder / "report.html", script)
    assert page["own"]["views"] == 3
    assert 0.03 < page["own"]["coloured"] < 0.6
    assert f"Default forest: Earnings per share and {ODD_NAME}" in page["own"]["choices"]
    assert 8 < page["pages"] < 30


def test_the_journal_table_and_the_methods_follow_the_study(result, check_report):
    report, years = result.report(), result.tables["years"]
    erc, error = report.tables["estimates"].blocks()[0][:2]
    assert_allclose([erc[2].value, erc[5].value], years[["erc_linear", "erc"]].mean())
    firm_sums = result.tables["firms"].groupby("firm")["influence"].sum()
    assert_allclose([error[5].value, result.results["erc_se"]], np.linalg.norm(firm_sums) / 2)
    assert "clustered by firm" in report.tables["estimates"].note
    assert "300 firm-years of 150 firms, 2001 to 2002" in report.tables["estimates"].note
    sources = check_report(report, ["ercs", "premia", "dependence_default", "surfaces_paper"])
    assert {"starica", "breiman2001"} < sources
    assert not sources & {"fama1973", "akaike1974"}
    assert "Size is" not in report.methods[0]
    designs = {name: d | {"proxies": ["size"]} for name, d in result.results["designs"].items()}
    sized = methods(replace(result, results=result.results | {"designs": designs}))
    assert "Size is the log of total assets." in sized[0]
    assert "with 50 trees" in report.methods[1]
    assert f"takes earnings, book value per share and {ODD_NAME};" in report.methods[1]
    flat = replace(result, tables=result.tables | {"years": years.assign(erc_low=-1.0)})
    assert "above zero in no year" in flat.report().findings[1]


def test_firms_ercs_merge_back_into_the_user_s_file(files, result):
    panel, ercs = pd.read_csv(files / "panel.csv"), pd.read_stata(result.folder / "firm_ercs.dta")
    merged = panel.merge(ercs, on=["GVKEY", "fyear"], validate="1:1")
    expected = result.tables["firms"].set_index(["firm", "year"])["k"]
    assert len(merged) == 300
    assert merged.set_index(["GVKEY", "fyear"])["erc_k"].to_dict() == expected.to_dict()
    slopes, year = merged[merged["fyear"] == 2002], result.results["years"][1]
    deviations = slopes["erc_k_forest"] - year["erc_forest"]
    assert_allclose(slopes["erc_k"], year["erc"] + year["shrinkage"] * deviations)


@pytest.mark.parametrize(
    ("suffix", "firms", "expected"),
    [
        ("csv", ["10001", "10002"], [10002, 10001]),
        ("csv", ["001690", "10002"], ["10002", "001690"]),
        ("csv", ["=1+1", "NA"], ["NA", "=1+1"]),
        ("parquet", ["10001", "10002"], ["10002", "10001"]),
        ("parquet", [Decimal(10001), Decimal(10002)], [10002, 10001]),
        ("parquet", [2**60, 2**60 + 1], [str(2**60 + 1), str(2**60)]),
        ("dta", [10001, 10002], [10002, 10001]),
        ("dta", pd.Categorical(["IBM", "KO"]), [1, 0]),  # Stata merges on the codes
    ],
)
def test_identifiers_keep_their_names_and_types(tmp_path, suffix, firms, expected):
    panel = pd.DataFrame({"permno": firms, "datadate": pd.Timestamp("1960-01-11")})
    panel, path = panel.assign(price=1.0, eps=1.0, bvps=1.0, shares=1.0), tmp_path / f"p.{suffix}"
    if suffix == "dta":
        panel.to_stata(path, write_index=False, convert_dates={"datadate": "td"})
    else:
        getattr(panel, f"to_{suffix}")(path, index=False)
    options = Data(columns=Columns(year="datadate"))
    table = load_panel(path, options, [])
    found = identifiers(path, table, table.frame.index[::-1], options)
    assert found["permno"].tolist() == expected
    dates = {"csv": "1960-01-11", "parquet": pd.Timestamp("1960-01-11"), "dta": 10}
    assert found["datadate"].tolist() == [dates[suffix]] * 2
