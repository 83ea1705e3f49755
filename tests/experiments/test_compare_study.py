import numpy as np
import pandas as pd
import pytest
import sympy

from erclab.analysis import simulate_events, simulate_panel
from erclab.experiments import apply_formula, load_study, run_study
from erclab.experiments.compare.config import Data
from erclab.experiments.compare.inputs import kind_of
from erclab.primitives import InputError

QUICK = ("study=compare", "compare.searches=1", "compare.trees=50", "compare.resamples=200")
QUICK += ("gp.population=100", "gp.generations=6", "gp.runs=1")
ODD = "<b>R&D_50%$"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, panel = tmp_path_factory.mktemp("compare"), simulate_panel(180, 3, noise=0.1)
    panel[ODD] = np.random.default_rng(0).uniform(0, 3, len(panel))
    panel["price"] *= 1 + panel[ODD]
    panel.rename(columns={"price": "P"}).to_csv(folder / "panel.csv", index=False)
    own = (f"data.path={folder / 'panel.csv'}", "data.columns.price=P")
    return run_study(*QUICK, *own, f"compare.proxies=[sic,'{ODD}']", f"out={folder / 'out'}")


def test_a_panel_gives_a_formula_that_can_be_applied(saved):
    found, rows = saved.results, pd.read_csv(saved.folder / "held_out.csv")
    assert found["kind"] == "panel"
    assert saved.tables["sample"]["rows"].sum() == 1800
    errors = {n: ((rows["price"] - rows[f"predicted_{n}"]) ** 2).mean() for n in found["erc"]}
    share = (errors["line"] - errors["formula"]) / (errors["line"] - errors["forest"])
    assert found["gain_kept"] == pytest.approx(share)
    applied = apply_formula(saved.folder, saved.folder / "held_out.csv")
    assert applied["predicted"].to_numpy() == pytest.approx(rows["predicted_formula"])
    rows = rows.assign(profit=rows["earnings"].clip(0), loss=(-rows["earnings"]).clip(0))
    formula = sympy.sympify(found["formula"])
    assert sympy.Symbol(ODD) in formula.free_symbols
    value = formula.subs({symbol: rows[symbol.name][0] for symbol in formula.free_symbols})
    assert float(value) == pytest.approx(rows["predicted_formula"][0])


def test_the_report_is_drawn_from_the_saved_study(saved, check_report, browse):
    report = load_study(saved.folder).report()
    assert report.to_html().count("<table") == 5
    assert report.findings == saved.report().findings
    assert f"{saved.results['gain_kept']:.0%}" in report.findings[0]
    assert {"starica", "white2000", "hansen2011"} <= check_report(report, ["erc"])
    assert "none made from the price" not in report.methods[0]  # ODD may be
    assert ODD in browse(saved.folder / "report.html")["text"]


def test_a_null_result_is_said_plainly_and_does_not_depend_on_jobs(check_report):
    events = simulate_events(600)[["surprise"]].clip(-0.01, 0.01)
    events["car"] = 2 * events["surprise"] + np.random.default_rng(0).normal(0, 0.01, 600)
    events.loc[5, "car"] = np.nan
    result = run_study(*QUICK, data=events)
    found, report = result.results, result.report()
    assert (found["kind"], found["gain_kept"], len(found["parameters"])) == ("events", None, 2)
    assert found["sample"]["dropped"] == {"no car": 1}
    assert "Left out: no car (1)." in result.summary()
    assert "no better than the line" in result.summary()
    central = events.dropna()[
        lambda rows: rows["surprise"].between(*found["form_free_erc"]["range"])
    ]
    slope = np.polyfit(central["surprise"], central["car"], 1)[0]
    assert found["form_free_erc"]["estimate"] == pytest.approx(slope)
    assert "With no form assumed, the ERC" in result.summary()
    assert "Taking each model's form as true" in result.summary()
    assert "no dates" in report.cautions[-1]
    assert report.cautions[0].startswith("compare.searches had no effect")
    assert "starica" not in check_report(report, ["erc", "curves"])
    assert run_study(*QUICK, "jobs=2", "cluster=threads", data=events).results == found


def test_events_that_are_split_by_their_windows_ends_are_not_said_to_be_split_at_random():
    events = simulate_events(300)[["surprise", "car", "date"]]
    result = run_study(
        *QUICK, "compare.alpha=0.025", data=events.rename(columns={"date": "window_end"})
    )
    assert "are the later ones" in result.report().methods[0]
    assert "random share" not in result.summary()
    assert "97.5% model confidence set" in result.summary()


def test_the_kind_of_file_is_told_from_its_columns():
    panel, events = simulate_panel(5, 1), simulate_events(30)
    assert kind_of(panel.assign(sue=0.1), Data()) == "panel"
    assert kind_of(panel.assign(sue=0.1, price="a bad cell"), Data()) == "panel"
    assert kind_of(events.rename(columns={"car": "CAR3"}), Data()) == "events"
    with pytest.raises(InputError, match=r"no column 'bvps'.*compare\.sample=events"):
        kind_of(panel.drop(columns="bvps"), Data())
