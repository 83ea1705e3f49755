from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from erclab.analysis import (
    CompareSettings,
    compare_on_events,
    compare_on_panel,
    fit_formula,
    prepare_firm_years,
    simulate_events,
    simulate_panel,
)
from erclab.analysis.comparisons.industries import industry_scores, learn_industries
from erclab.analysis.comparisons.inputs import PanelInputs
from erclab.analysis.comparisons.price_models import fit_price_models
from erclab.analysis.comparisons.responses import Grid, mask_undefined_ercs
from erclab.analysis.comparisons.scores import gain_kept
from erclab.analysis.comparisons.split import split_rows
from erclab.analysis.formulas.covariance import Errors
from erclab.analysis.formulas.panel import Panel
from erclab.analysis.samples.simulated import true_response
from erclab.primitives import InputError, SearchSettings

QUICK = CompareSettings(searches=1, trees=50, resamples=200)
SEARCH = SearchSettings(population=150, generations=8, runs=1)


@pytest.fixture(scope="module")
def panel():
    """Prices follow (15) with k = 10, U = 2 and an upper slope of 2."""
    panel = simulate_panel(240, 3, seed=1)
    eps, noise = panel["eps"], np.random.default_rng(0).normal(0, 0.3, len(panel))
    price = 3 + 0.5 * panel["bvps"] + 10 * eps.clip(0, 2) + 2 * (eps - 2).clip(0) + noise
    panel.loc[(panel["year"] < 2000) & (panel.index % 3 == 0), "eps"] = np.nan  # so no growth
    return panel.assign(price=price.where(panel["price"].notna())).set_axis(panel.index + 7)


@pytest.fixture(scope="module")
def found(panel):
    return compare_on_panel(panel, QUICK, search=SEARCH)


def test_held_out_rows_are_of_new_firms_and_later_years(panel, found):
    fitting, held_out = (panel[found.parts == part] for part in ("fitting", "held_out"))
    assert not set(fitting["firm"]) & set(held_out["firm"])
    assert fitting["year"].max() < held_out["year"].min()
    assert (len(fitting), len(held_out)) == (320, 80)
    assert set(found.predictions.index) == set(held_out.index)


def test_a_known_three_piece_truth_is_recovered(found):
    estimates = found.fits["three_pieces"].params
    assert estimates[["k", "U", "d"]].tolist() == pytest.approx([10, 2, -8], rel=0.05)
    assert found.scores.confidence_set.included == ["three_pieces"]
    assert found.scores.against_line.pvalue == 0
    assert found.scores.against_formula.pvalue < 0.1
    assert found.models["erc"][["formula", "forest"]].tolist() == pytest.approx([10, 10], rel=0.15)
    assert found.gain_kept.low < found.gain_kept.estimate < found.gain_kept.high
    assert found.gain_kept.estimate > 0.95
    assert found.models["parameters"]["formula"] <= 8


def test_a_jump_at_zero_does_not_take_the_middle_piece(panel):
    rows = prepare_firm_years(panel).raw
    rows = rows.assign(profit=rows["earnings"].clip(0), loss=(-rows["earnings"]).clip(0))
    rows["price"] = 20 + rows["bvps"] + 10 * rows["profit"] - 15 * (rows["profit"] > 0)
    fit = fit_price_models(rows, [])["three_pieces"]
    assert fit.params["U"] == pytest.approx(rows["profit"][rows["profit"] > 0].quantile(0.2))
    rows["above"] = (rows["profit"] - fit.params["U"]).clip(0)
    expected = smf.ols("price ~ bvps + profit + above", rows).fit().params
    assert fit.params[["a", "b", "k", "d"]].tolist() == pytest.approx(expected.tolist())
    assert fit.bse.isna().all()


def test_the_order_of_a_firm_column_s_categories_does_not_change_the_split():
    rows = pd.DataFrame({"year": [2000] * 300 + [2001] * 300, "firm": [*range(300)] * 2})
    turned = rows.assign(firm=pd.Categorical(rows["firm"], range(299, -1, -1)))
    assert split_rows(turned, "year", 0.3, 1 / 3, 0).equals(split_rows(rows, "year", 0.3, 1 / 3, 0))


def test_the_lines_and_the_share_agree_with_statsmodels(panel, found):
    rows = panel[["firm", "price", "eps", "bvps"]].copy()
    is_fitting = found.parts == "fitting"
    for name in ("price", "eps", "bvps"):
        rows[name] = rows[name].clip(*rows[name][is_fitting].quantile([0.01, 0.99]))
    held_out, losses = rows.loc[found.predictions.index], {}
    for name, terms in {"line": "eps", "kinked": "eps + I(np.minimum(eps, 0))"}.items():
        clusters = {"groups": pd.factorize(rows["firm"][is_fitting])[0]}
        fit = smf.ols(f"price ~ bvps + {terms}", rows[is_fitting]).fit("pinv", "cluster", clusters)
        losses[name] = ((held_out["price"] - fit.predict(held_out)) ** 2).mean()
        expected = [losses[name], fit.params["eps"], fit.bse["eps"]]
        assert found.models.loc[name, ["mse", "erc", "erc_error"]].tolist() == pytest.approx(
            expected
        )
    forest = ((held_out["price"] - found.predictions["forest"]) ** 2).mean()
    share = (losses["line"] - losses["kinked"]) / (losses["line"] - forest)
    assert found.models["gain_kept"]["kinked"] == pytest.approx(share)


def test_nothing_is_learnt_from_other_rows_nor_from_held_out_prices(panel, found):
    changed, rng = panel.copy(), np.random.default_rng(1)
    is_other = found.parts.isin(["held_out", "unused"])
    changed.loc[is_other, "price"] *= rng.uniform(1, 50, is_other.sum())
    watched = panel["firm"].isin(found.held_out["firm"][::2])
    moved = is_other & ~watched
    changed.loc[moved, ["eps", "bvps", "assets"]] *= 30
    changed.loc[moved, "sic"] = 9999
    again = compare_on_panel(changed, QUICK, checks=None, search=SEARCH)
    assert again.formula == found.formula
    assert again.inputs.limits == found.inputs.limits
    assert again.tuning.equals(found.tuning)
    assert again.inputs.industries.equals(found.inputs.industries)
    assert again.predictions[::2].equals(found.predictions[::2])
    assert (again.models["mse"] > 2 * found.models["mse"]).all()


def test_the_formula_is_unbiased_and_knows_which_rows_chose_it(panel, found):
    rows = found.inputs(found.held_out)
    assert found.form(rows) == pytest.approx(found.predictions["formula"])
    assert not fit_formula(found.form, found.held_out, "price").ignores_search
    assert found.form.origin
    fitting = found.inputs(
        prepare_firm_years(panel).raw[lambda r: found.parts[r.index] == "fitting"]
    )
    assert found.formula(fitting).mean() == pytest.approx(fitting["price"].mean(), rel=0.01)
    assert found.preparation.set_index("variable")["missing"]["growth"] > 0


def test_the_formula_keeps_up_with_a_forest_that_dates_rows_by_their_missing_growth():
    panel = simulate_panel(240, 10, seed=1).dropna(subset="price")
    has_growth = panel["year"] >= panel["year"].min() + 4
    noise = np.random.default_rng(0).normal(0, 0.3, len(panel))
    panel["price"] = 5 + np.where(has_growth, 15, 10) * panel["eps"].clip(0) + noise
    found = compare_on_panel(panel, replace(QUICK, proxies=["growth"]), search=SEARCH)
    assert found.models["erc"]["kinked"] < 13
    assert found.models["erc"]["formula"] == pytest.approx(15, rel=0.05)


def test_an_industry_score_ignores_a_size_that_is_no_input(panel):
    rows = prepare_firm_years(panel).raw
    scores = [
        PanelInputs.learn(rows.assign(size=size), ["earnings", "bvps"], 0.01, True, 0)[0].industries
        for size in (rows["size"], rows["size"].mask(rows.index % 17 == 0))
    ]
    assert scores[0].equals(scores[1])


def test_new_rows_must_measure_size_as_the_fitting_rows_did(panel, found):
    late = panel.assign(assets=panel["assets"].where(panel["year"] > 2002))
    with pytest.raises(InputError, match="in 2001 it is log book equity"):
        found.inputs(prepare_firm_years(late).raw)
    on_book = compare_on_panel(late, QUICK, search=replace(SEARCH, generations=0))
    with pytest.raises(InputError, match="in 2003 it is log assets"):
        on_book.inputs(prepare_firm_years(late).raw)
    rows = on_book.inputs(prepare_firm_years(late.drop(columns="assets")).raw)
    assert rows["size"][on_book.held_out.index].equals(on_book.held_out["size"])


def test_an_industry_is_scored_from_other_firms():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"firm": range(900), "sic": np.repeat([2834, 2836, 6022], 300)})
    rows = rows.assign(profit=rng.uniform(1, 2, 900), loss=0.0, bvps=rng.uniform(1, 2, 900))
    rows["price"] = 10 * rows["profit"] * np.repeat([1.4, 1.0, 0.6], 300)
    table, own = learn_industries(rows, 0)
    codes = pd.Series([2834, 2836, 6022, 2899, 9999, np.nan])
    assert industry_scores(table, codes) == pytest.approx([1.4, 1, 0.6, 1.2, 1, 1], abs=0.03)
    rows.loc[0, "price"] *= 3
    changed = learn_industries(rows, 0)[1]
    assert changed[0] == own[0]
    assert (changed != own).any()


def test_the_interval_of_the_share_covers_the_truth_with_clustered_gains():
    rng, firms = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    errors, covered = Errors(panel=Panel.checked(firms, None, 500)), []
    for _ in range(300):
        forest = 1 + 2 * rng.normal(size=100)[firms] + rng.normal(size=500)
        share = gain_kept(0.8 + 0.5 * (forest - 1) + rng.normal(size=100)[firms], forest, errors)
        covered.append(share.low < 0.8 < share.high)
    assert 0.91 < np.mean(covered) < 0.98


def test_there_is_no_share_of_no_gain_and_no_interval_for_a_doubtful_one():
    noise = np.tile([-1.0, 1.0], 50)
    assert np.isnan(gain_kept(noise, noise - 0.1, Errors())).all()
    share = gain_kept(noise + 0.05, noise + 0.1, Errors())
    assert share.estimate == pytest.approx(0.5)
    assert np.isnan([share.low, share.high]).all()


def test_events_find_the_true_curve_and_learn_nothing_from_late_ones():
    events = simulate_events(3000, seed=2)
    truth = true_response()(events)
    events["car"] = truth + (events["car"] - truth) / 5
    found = compare_on_events(events, QUICK, search=SEARCH)
    is_late = found.parts == "held_out"
    assert events["date"][~is_late].max() < events["date"][is_late].min()
    assert found.gain_kept.estimate == pytest.approx(1, abs=0.05)
    assert {"arctan", "formula"} <= set(found.scores.confidence_set.included)
    assert "line" not in found.scores.confidence_set.included
    grid = np.linspace(*found.erc_range, 50)
    erc = np.polyfit(grid, true_response()({"surprise": grid}), 1)[0]
    assert found.models["erc"][["formula", "forest"]].tolist() == pytest.approx([erc] * 2, rel=0.1)
    events.loc[is_late, ["surprise", "car"]] *= -20
    again = compare_on_events(events[::-1], QUICK, checks=None, search=SEARCH)
    assert again.formula == found.formula
    assert again.curves.equals(found.curves)


def test_a_lopsided_panel_still_holds_out_its_last_year():
    rows = pd.DataFrame({"year": [2000] * 100 + [2001] * 900, "firm": [*range(100), *range(900)]})
    parts = split_rows(rows, "year", 0.3, 1 / 3, 0)
    assert rows["year"].groupby(parts).unique()[["fitting", "held_out"]].tolist() == [2000, 2001]


def test_bad_input_is_refused(panel):
    for name, words in {"pb": "made from the price", "price": "already", "loss": "Rename"}.items():
        with pytest.raises(InputError, match=words):
            CompareSettings(proxies=[name])
    with pytest.raises(InputError, match="one year"):
        compare_on_panel(panel[panel["year"] <= 2001])
    with pytest.raises(InputError, match="new firms"):
        compare_on_panel(panel, replace(QUICK, firm_holdout=0))
    with pytest.raises(InputError, match="Give more rows"):
        compare_on_events(simulate_events(40))
    with pytest.raises(InputError, match="no column 'car'"):
        compare_on_events(simulate_events(400).drop(columns="car"))


def test_flat_and_infinite_slopes_are_not_estimates():
    grid = Grid.of(np.linspace(-1, 1, 201), (0.2, 0.6))
    points = grid.points
    pole = np.where(points == grid.within[-1], np.inf, points)
    curves = pd.DataFrame({"line": 3 * points, "step": np.sign(points), "pole": pole}, points)
    with np.errstate(invalid="ignore"):
        models = pd.DataFrame({"erc": grid.erc(curves.to_numpy().T), "erc_error": 0.5})
    expected = [[3, 0.5], [np.nan, np.nan], [np.nan, np.nan]]
    np.testing.assert_allclose(mask_undefined_ercs(models), expected)
    assert grid.local_slopes(curves)["step"].dropna().gt(0).tolist() == [True, True]
