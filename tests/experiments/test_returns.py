"""`study=returns` from Python."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erclab.analysis import simulate_events
from erclab.experiments import load_study, read_events, running
from erclab.experiments.storing import storage
from erclab.primitives import InputError

EVENTS = simulate_events(1500, seed=2)
run_study = partial(running.run_study, "tests.draws=19", "tests.stability=1", "tests.windows=2")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    events = EVENTS.rename(columns={"car": "<b>R&D_50%$"})
    events.loc[[3, 4], "surprise"] = np.nan, np.inf
    out = tmp_path_factory.mktemp("study")
    return run_study("data.columns.car=<b>R&D_50%$", f"out={out}", data=events)


def test_dropped_rows_are_counted_and_listed(saved):
    assert saved.results["rows"] == 1498
    assert saved.files["dropped.csv"].to_numpy().tolist() == [
        [3, "no surprise"],
        [4, "infinite surprise"],
    ]
    assert "2 more row(s)" in saved.summary()


def test_held_out_surprises_that_are_clipped_without_winsorising_are_named():
    events = EVENTS.sort_values("date", ignore_index=True)
    events.loc[len(events) - 1, "surprise"] = 10
    report = run_study("returns.winsorise=0", "tests.windows=0", data=events).report()
    fitting = events["surprise"][: -int(0.3 * len(events))]
    beyond = (~events["surprise"].between(fitting.min(), fitting.max())).sum()
    assert f"Neither variable is winsorised, but {beyond} held-out" in report.methods[0]
    assert "clipped to the range of the fitting sample" in report.tables["estimates_held_out"].note
    assert "the winsorised surprise" not in report.to_html()


def test_a_column_s_name_stays_text(saved):
    page = (saved.folder / "report.html").read_text()
    assert "&lt;b&gt;R&amp;D_50%$" in page
    assert "<b>R&D" not in page


def test_a_saved_study_loads_whole(saved):
    loaded = load_study(saved.folder)
    assert loaded.results == saved.results
    assert loaded.files.keys() == saved.files.keys()
    for name, table in saved.tables.items():
        pd.testing.assert_frame_equal(
            loaded.tables[name], table.reset_index(drop=True), check_exact=True
        )


def test_text_that_a_spreadsheet_would_run_is_guarded_and_restored(saved, tmp_path):
    firms = pd.DataFrame({"=firm": ["=1+1", "NA", "001690", "'q", None], "x": -1.5})
    firms["date"] = pd.Timestamp("2020-01-02")
    result = replace(saved, files={"firms.csv": firms})
    manifest = json.loads((saved.folder / "manifest.json").read_text())
    storage.save(tmp_path, result, storage.render_files(result), manifest, False)
    assert (tmp_path / "firms.csv").read_text().startswith("'=firm,x,date\n'=1+1,-1.5,")
    pd.testing.assert_frame_equal(load_study(tmp_path).files["firms.csv"], firms)


def test_format_version_1_still_opens():
    study = load_study(Path(__file__).parent / "stored" / "version_1")
    assert (study.study, study.results["rows"], len(study.tables["models"])) == ("returns", 40, 5)
    assert study.results["formula"][:8] in study.files["formula/formula.txt"]
    assert "report.html" in storage.render_files(study)


def test_a_later_format_or_an_empty_folder_is_refused(saved, tmp_path):
    with pytest.raises(InputError, match="no finished study"):
        load_study(tmp_path)
    manifest = json.loads((saved.folder / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="later erclab"):
        load_study(tmp_path)


def test_nothing_is_learnt_from_the_held_out_rows():
    first = run_study(data=EVENTS).results
    is_late = EVENTS["date"] >= first["sample"]["first_held_out"]
    changed = EVENTS.copy()
    changed.loc[is_late, ["surprise", "car"]] *= [7, -3]
    second = run_study(data=changed).results
    assert (second["formula"], second["surprise_range"]) == (
        first["formula"],
        first["surprise_range"],
    )
    assert second["held_out_r2"]["formula"] < 0 < first["held_out_r2"]["formula"]


def test_without_dates_the_split_is_random_and_ignores_the_file_s_order():
    events = EVENTS[["surprise", "car"]]
    results = run_study(data=events).results
    assert (results["sample"]["split"], results["sample"]["held_out_rows"]) == ("random", 450)
    assert run_study(data=events.sort_values("car")).results == results


def test_a_jump_is_reported():
    events = EVENTS[:300].assign(car=lambda f: 0.1 * np.sign(f["surprise"]) + f["car"] / 20)
    result = run_study(data=events)
    assert result.results["jump_at_zero"]["size"] == pytest.approx(0.2, abs=0.01)
    assert "jumps at zero" in result.summary()


def test_a_surprise_of_two_values_leaves_out_the_forms_that_it_cannot_identify(tmp_path):
    events = EVENTS[:300].assign(surprise=lambda f: np.where(f["surprise"] > 0, 1, -1))
    assert run_study(f"out={tmp_path}", data=events).tables["models"]["model"].tolist() == [
        "formula",
        "line",
    ]


def test_read_events_gives_what_the_study_reads(tmp_path):
    EVENTS.rename(columns={"surprise": "UE", "car": "ret"}).to_csv(tmp_path / "e.csv", index=False)
    events = read_events(tmp_path / "e.csv", {"car": "ret"})
    assert events.columns == {"surprise": "UE", "car": "ret", "firm": "firm", "date": "date"}
    assert events.frame["car"].tolist() == EVENTS["car"].tolist()


@pytest.mark.parametrize("holdout", [0.2, 0.3, 0.4])
def test_on_real_events_a_short_formula_matches_the_arctan(real_events, holdout):
    results = run_study(f"returns.holdout={holdout}", data=real_events).results
    assert len(results["parameters"]) <= 5
    assert not results["has_pole"]
    assert results["held_out_r2"]["formula"] > results["held_out_r2"]["arctan"] - 0.002


def test_the_headline_is_the_bootstrap_unless_the_sample_is_large(saved):
    small = saved.tables["valid_tests"].iloc[0]
    assert (small["null"], small["method"], small["draws"]) == ("line", "bootstrap", 19)
    assert saved.results["nonlinearity_p"] == small["pvalue"] == 1 / 20
    assert small["left_out"] == saved.results["sample"]["clipped_rows"]
    large = run_study("tests.windows=0", "tests.stability=0", data=simulate_events(21_000))
    assert large.tables["valid_tests"]["method"].tolist() == ["split", "split"]


def test_every_look_at_the_held_out_rows_is_a_candidate(saved):
    tables = saved.tables
    looks = len(tables["models"]) + len(tables["front"]) + 3 * (len(tables["winsorising"]) - 1)
    assert len(tables["candidates"]) == looks
    assert tables["snooping"]["winner"].eq(tables["candidates"]["candidate"][0]).all()
    assert not tables["classical_tests"]["ignores_search"].any()


def test_without_held_out_rows_the_classical_tests_are_labelled(tmp_path):
    result = run_study(f"out={tmp_path}", data=EVENTS[:400])
    tests = result.tables["classical_tests"]
    assert (
        tests["ignores_search"].tolist()
        == (tests[["null", "alternative"]] == "Found formula").any(axis=1).tolist()
    )
    assert "IGNORES THE SEARCH" in (tmp_path / "report.html").read_text()
    assert result.tables["not_run"].empty


def test_controls_and_effects_that_move_with_the_surprise_are_allowed_for(tmp_path):
    rng, x = np.random.default_rng(0), EVENTS["surprise"].clip(-0.01, 0.01)
    size = 5 + np.sign(x) + rng.normal(size=len(x))
    by_firm = np.sign(x).groupby(EVENTS["firm"]).transform("mean")
    events = EVENTS.assign(
        surprise=x, size=size, car=2 * x + 0.05 * size + by_firm + rng.normal(0, 0.005, len(x))
    )
    result = run_study(
        "returns.controls=[size]", "returns.absorb=firm", f"out={tmp_path}", data=events
    )
    assert result.results["form"] == "a + b*surprise"
    estimates = (
        result.tables["parameters"]
        .query("model == 'formula'")
        .groupby("parameter")["estimate"]
        .mean()
    )
    assert estimates[["b", "b_control size"]].tolist() == pytest.approx([2, 0.05], rel=0.05)
    assert result.results["nonlinearity_p"] > 0.05
    assert result.results["held_out_r2"]["formula"] > 0.99


def test_predictions_are_made_at_the_surprises_asked_for():
    table = run_study("returns.surprises=[-0.002,0.5]", data=EVENTS).tables["predictions"]
    assert table.groupby("surprise").size().to_dict() == {-0.002: 6, 0.5: 6}
    bounds = table[["event_low", "low", "estimate", "high", "event_high"]].dropna()
    assert table["model"][bounds.index].tolist() == ["curve"]  # 0.5 lies beyond its range
    assert (np.diff(bounds) > 0).all()


def test_one_command_takes_ibm_from_downloads_to_tests(real_data, tmp_path):
    result = run_study(
        f"data.earnings={real_data}/ibm/IBM_earnings_alphavantage.csv",
        f"data.prices={real_data}/ibm/IBM_prices_yfinance.csv.gz",
        f"data.market={real_data}/market/IXIC_yahoo.csv.gz",
        f"out={tmp_path}",
    )
    assert result.results["rows"] == len(result.files["events.csv"]) > 70
    assert result.tables["j_regressions"]["null"].nunique() == 2
    assert "changed to 'after close'" in result.summary()
    assert result.results["erc_low"] > 0
    assert "Reality Check" in set(result.tables["snooping"]["test"])


def test_the_report_opens_offline_and_prints(saved, browse):
    page = browse(saved.folder / "report.html")
    assert "car from <b>R&D_50%$" in page["text"]
    assert page["bold"] == saved.report().findings[:1]
    assert 5 < page["pages"] < 20


def test_the_journal_table_has_the_study_s_numbers_and_names_its_sample(saved):
    tables, parameters = saved.report().tables, saved.tables["parameters"]
    line = parameters.query("model == 'line' and parameter == 'b'").set_index("rows")
    for name, rows in (("estimates", "fitting"), ("estimates_held_out", "held_out")):
        coefficients = tables[name].blocks()[0]
        expected = line.loc[rows, ["estimate", "std_error"]].tolist()
        column = list(tables[name].models).index("Line") + 1
        index = [row[0].text for row in coefficients].index("b")
        assert [row[column].value for row in coefficients[index : index + 2]] == expected
        assert [row[column].value for row in coefficients[-2:]] == pytest.approx(expected)  # slope
        assert f"{saved.results['sample'][f'{rows}_rows']:,} " in tables[name].note
        assert line["errors"][rows] in tables[name].note
    assert not any(row[-1].stars for row in tables["estimates"].blocks()[0])
    assert {"estimates.tex", "estimates_formatted.csv", "tables.xlsx"} < {
        file.name for file in (saved.folder / "tables").iterdir()
    }


def test_findings_and_methods_follow_the_result_and_the_settings(saved, check_report):
    curved = saved.report()
    assert any(text.startswith("Returns do not follow a straight") for text in curved.findings)
    assert {"white2000", "wu1986", "cameron2008", "rissanen1978"} < check_report(
        curved, curved.charts
    )
    assert "average of the plausible curves" in curved.methods[2]
    assert "each of 19 draws" in curved.methods[-1]

    noise = EVENTS[:300].assign(car=np.random.default_rng(2).normal(0, 0.05, 300))
    options = "returns.cov=driscoll_kraay", "returns.winsorise=0", "tests.stability=0"
    null = run_study(*options, "gp=paper", "gp.population=50", "gp.runs=1", data=noise).report()
    assert any(text.startswith("These events show no departure") for text in null.findings)
    assert "(95% interval -" in null.findings[0]
    assert "Neither variable is winsorised" in null.methods[0]
    sources = check_report(null)
    assert "driscoll1998" in sources
    assert not sources & {"rissanen1978", "mackinnon1985", "cameron2011"}


def test_a_notebook_shows_the_finding_its_figure_and_its_table(saved):
    shown = load_study(saved.folder)._repr_html_()
    assert (shown.count("<img"), shown.count("<table")) == (1, 1)
    assert "Returns do not follow" in shown
    assert "<b>R&D" not in shown
    assert "body" not in shown.partition("</style>")[0].replace("tbody", "")


def test_notes_name_the_split_the_test_and_the_estimator_that_ran():
    random = np.random.default_rng(0)
    ends = EVENTS["date"] + pd.to_timedelta(random.integers(1, 400, len(EVENTS)), "D")
    events = EVENTS.assign(window_end=ends, size=random.normal(size=len(EVENTS)))
    options = "tests.method=split", "returns.cov=fama_macbeth", "returns.period=year"
    quick = (
        "tests.stability=0",
        "tests.windows=0",
        "tests.nulls=[]",
        "gp.generations=1",
        "gp.runs=1",
    )
    result = run_study(*options, *quick, "returns.controls=[size]", data=events)
    report, sample = result.report(), result.results["sample"]
    assert (ends < sample["first_held_out_end"]).sum() == sample["fitting_rows"]
    note = report.tables["estimates"].note
    assert f"whose windows end before {sample['first_held_out_end']}" in note
    assert "Controls are measured from their means" in note
    assert all("means of each period's estimates" in text for text in (note, report.methods[2]))
    assert "draws" not in report.tables["valid_tests"].note


def test_options_that_cannot_act_are_said_to_have_had_no_effect():
    quick = "gp.population=50", "gp.generations=2", "gp.runs=1", "tests.nulls=[]"
    idle = "events.window=[0,5]", "data.annual=true", "data.columns.return=R", "returns.lags=2"
    result = run_study(*quick, *idle, "data.columns.firm=firm", data=simulate_events(100))
    assert "events.window, data.annual and data.columns.return had no effect" in result.summary()
    assert "returns.lags had no effect" in result.summary()
