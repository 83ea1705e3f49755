"""Validation of the rows that a saved formula is applied to, on simulated events."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from erclab.analysis import simulate_events
from erclab.analysis.samples.simulated import true_response
from erclab.experiments import apply_formula, run_study
from erclab.experiments.formulas import FORMULA_FILE, formula_files
from erclab.primitives import InputError
from erclab.primitives.parsing import parse_formula

EVENTS = simulate_events(1200, seed=4)
FORMULA = replace(true_response(), limits={"surprise": (-0.03, 0.03)})
EXPECTED = -0.007 + 0.025 * np.arctan(900 * EVENTS["surprise"].clip(-0.03, 0.03))


@pytest.fixture
def study_options(tmp_path):
    path = tmp_path / "formula.json"
    path.write_text(formula_files(FORMULA)[FORMULA_FILE])
    return "study=apply", f"data.formula={path}"


@pytest.mark.parametrize(("multiplier", "unit"), [(100, "percent"), (10_000, "basis_points")])
def test_surprises_in_another_unit_are_refused_and_the_advice_works(
    study_options, multiplier, unit
):
    events = EVENTS.assign(surprise=EVENTS["surprise"] * multiplier)
    with pytest.raises(InputError, match=f"would be clipped. Set data.surprise_unit={unit} "):
        run_study(*study_options, data=events)
    result = run_study(*study_options, f"data.surprise_unit={unit}", data=events)
    assert_allclose(result.files["predictions.csv"]["predicted"], EXPECTED)
    assert f"divided by {multiplier:,}" in result.summary()


def test_out_of_range_inputs_can_be_allowed():
    events = EVENTS.assign(surprise=EVENTS["surprise"] / 100)
    with pytest.raises(InputError, match=r"98% of its values.*allow_out_of_range=True"):
        apply_formula(FORMULA, events)
    assert apply_formula(FORMULA, events, allow_out_of_range=True)["predicted"].notna().all()


def test_grid_beyond_the_limits_is_not_taken_for_another_unit():
    grid = pd.DataFrame({"surprise": np.linspace(-0.2, 0.2, 101)})
    assert apply_formula(FORMULA, grid)["clipped"].sum() > 80


def test_unusable_rows_keep_their_position_and_get_a_reason(study_options):
    events = pd.concat([EVENTS, EVENTS[10:12]], ignore_index=True)
    events["car"] *= 100
    events.loc[0, "surprise"], events.loc[1, "car"], events.loc[2, "car"] = -99, -999, np.nan
    result = run_study(*study_options, data=events)
    rows = result.files["predictions.csv"]
    assert rows["reason"].dropna().to_dict() == {
        0: "missing-value code -99 in surprise",
        1: "missing-value code -999 in car",
        1200: "duplicate of an earlier row",
        1201: "duplicate of an earlier row",
    }
    assert rows.index[rows["predicted"].isna()].tolist() == [0]
    assert_allclose(rows["residual"].dropna(), (EVENTS["car"] - EXPECTED)[3:])
    assert result.results["score"]["rows"] == 1197
    assert "2 rows as not used: duplicate" in result.summary()


def test_rows_outside_the_domain_are_counted():
    formula = parse_formula("a*log(x)", ["x"]).with_values([2])
    with pytest.warns(UserWarning, match=r"^2 row\(s\): outside the formula's domain"):
        rows = apply_formula(formula, pd.DataFrame({"x": [np.e, 0, -1, np.nan]}))
    assert_allclose(rows["predicted"], [2, np.nan, np.nan, np.nan])
    assert rows["reason"].notna().tolist() == [False, True, True, True]


def test_formula_fitted_to_percent_returns_is_not_scored_against_decimals():
    formula = FORMULA.with_values([-0.7, 2.5, 900])
    events = EVENTS.assign(car=EVENTS["car"] * 100)
    with pytest.raises(InputError, match=r"fitted in another unit.*car_unit=decimal"):
        apply_formula(formula, events)
    residuals = apply_formula(formula, events, car_unit="decimal")["residual"]
    assert_allclose(residuals, 100 * (EVENTS["car"] - EXPECTED))
    assert "residual" not in apply_formula(formula, events, {"car": None})


@pytest.mark.parametrize("surprises", [[np.nan, np.nan], [-99.0, -99.0]])
def test_table_without_usable_inputs_gets_no_predictions(surprises, recwarn):
    rows = apply_formula(FORMULA, pd.DataFrame({"surprise": surprises, "car": 0.1}))
    assert rows["predicted"].isna().all()
    assert rows["reason"].notna().all()
