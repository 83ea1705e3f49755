"""What `read_events` reports for each kind of fault in a table of simulated events."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from erclab.analysis import CompareSettings, compare_on_events, simulate_events
from erclab.analysis.datasets.event_table import validate_events
from erclab.analysis.datasets.return_checks import require_no_missing_codes
from erclab.experiments import read_events
from erclab.experiments.overrides import compose_config, to_options
from erclab.experiments.returns.data_config import Data
from erclab.experiments.returns.inputs import load_built_events, load_events
from erclab.primitives import InputError, SearchSettings

EVENTS = simulate_events(1000, seed=5)
NORMAL = np.random.default_rng(0).normal(size=len(EVENTS))
RANKS = EVENTS["surprise"].rank(method="first")
DECILES = np.ceil(RANKS / 100)


def get_reasons(events):
    return events.dropped.set_index("line")["reason"].to_dict()


def test_clean_table_is_unchanged():
    events = read_events(EVENTS)
    assert (events.notes, len(events.dropped), events.unit_factors) == ([], 0, {})
    assert events.frame[["surprise", "car"]].equals(EVENTS[["surprise", "car"]])


def test_each_dropped_row_has_its_line_and_reason(tmp_path):
    table = pd.concat([EVENTS, EVENTS[20:21]], ignore_index=True)
    table["size"] = table["surprise"].rank()
    table.loc[0:4, "car"] = [-99, 45, np.nan, 2.4, -1.2]  # a takeover and a crash are possible
    table.loc[5, "surprise"], table.loc[6, "size"] = -999, -99
    table.to_csv(tmp_path / "events.csv", index=False)
    assert get_reasons(load_events(tmp_path / "events.csv", Data(), ["size"])) == {
        2: "missing-value code -99 in car",
        3: "impossible car",
        4: "no car",
        7: "missing-value code -999 in surprise",
        8: "missing-value code -99 in control size",
        1002: "duplicate of an earlier row",
    }
    assert 3 not in get_reasons(read_events(tmp_path / "events.csv", max_return=50))


def test_percent_returns_are_converted_and_the_unit_is_stated():
    events = read_events(EVENTS.assign(car=100 * EVENTS["car"]))
    assert_allclose(events.frame["car"], EVENTS["car"])
    assert (events.car_unit, events.unit_factors) == ("percent", {"car": 0.01})
    assert "'car' is in percent" in events.notes[0]


def test_ambiguous_return_unit_is_settled_by_the_option_or_the_column_name():
    table = EVENTS.assign(car=NORMAL)
    with pytest.raises(InputError, match=r"data.car_unit=decimal or data.car_unit=percent"):
        read_events(table)
    assert_allclose(read_events(table, car_unit="percent").frame["car"], NORMAL / 100)
    named = read_events(table.rename(columns={"car": "CAR (%)"}), {"car": "CAR (%)"})
    assert_allclose(named.frame["car"], NORMAL / 100)


def test_long_window_returns_are_not_taken_for_percent():
    events = read_events(EVENTS.assign(car=np.exp(0.8 * NORMAL) - 1.1))
    assert (events.car_unit, len(events.dropped)) == ("decimal", 0)


def test_prices_in_the_return_column_are_refused():
    with pytest.raises(InputError, match="does not look like returns"):
        read_events(EVENTS.assign(car=20 * np.exp(NORMAL)))


@pytest.mark.parametrize(
    ("surprise", "unit"),
    [
        (DECILES, "decile"),
        (DECILES - 1, "decile"),
        (np.ceil(DECILES / 2), "quintile"),
        (np.ceil(RANKS / 10) - 1, "percentile"),
        (RANKS, "rank"),
        ((DECILES - 1) / 9 - 0.5, "full range of ranks"),
        (RANKS / 1000, "full range of ranks"),
        (NORMAL, "other"),
        ((30 * EVENTS["surprise"]).round(2), "other"),
        (np.sign(NORMAL), "other"),
        (EVENTS["surprise"].round(4), "decimal"),
    ],
)
def test_surprise_scales_are_recognised_and_kept(surprise, unit):
    events = read_events(EVENTS.assign(surprise=surprise))
    assert events.surprise_unit == unit
    assert_allclose(events.frame["surprise"], surprise)


@pytest.mark.parametrize(("multiplier", "unit"), [(100, "percent"), (10_000, "basis_points")])
def test_large_price_scaled_surprises_need_their_unit(multiplier, unit):
    table = EVENTS.assign(surprise=EVENTS["surprise"] * multiplier)
    with pytest.raises(InputError, match=f"data.surprise_unit={unit}"):
        read_events(table)
    assert_allclose(read_events(table, surprise_unit=unit).frame["surprise"], EVENTS["surprise"])
    assert read_events(table.rename(columns={"surprise": "sue"})).surprise_unit == "other"


def test_events_built_from_downloads_keep_their_units():
    table = EVENTS.assign(surprise=EVENTS["surprise"] * 100, car=NORMAL / 1.2)
    events = load_built_events(table, Data(), "forecast")
    assert events.frame[["surprise", "car"]].equals(table[["surprise", "car"]])


def test_few_conflicting_rows_are_dropped_and_groups_may_share_events():
    conflict = EVENTS[:1].assign(surprise=0.123)
    events = read_events(pd.concat([EVENTS, conflict], ignore_index=True))
    assert list(get_reasons(events)) == [0, 1000]
    stacked = pd.concat([EVENTS.assign(sample="a"), EVENTS.assign(sample="b")])
    assert len(read_events(stacked, {"group": "sample"}).frame) == 2000
    assert len(read_events(stacked, duplicate_events="keep").frame) == 2000


def test_one_message_names_every_problem():
    table = EVENTS.rename(columns={"surprise": "ue"}).assign(sue=NORMAL, date="soon")
    table.loc[600:, "car"] *= 100
    with pytest.raises(InputError, match=r"(?s)3 problems.*'ue' and 'sue'.*'soon'.*line 600 to"):
        read_events(table)
    with pytest.raises(InputError, match=r"(?s)columns.surprise=NAME.*columns.car=NAME"):
        read_events(pd.DataFrame({"x": NORMAL, "y": NORMAL}))


def test_null_disables_an_optional_role_only():
    options = to_options(compose_config(["data.columns.date=null", "data.columns.firm=none"])).data
    assert list(load_events(EVENTS, options).frame) == ["surprise", "car"]
    assert "firm" not in read_events(EVENTS, {"firm": None}).frame
    with pytest.raises(InputError, match="car is null, but that column is required"):
        read_events(EVENTS, {"car": None})


def test_column_used_as_a_control_is_no_candidate_for_a_role():
    table = EVENTS.drop(columns="date").assign(sue=NORMAL, quarter=DECILES)
    events = load_events(table, Data(), ["sue", "quarter"])
    assert list(events.frame) == ["surprise", "car", "firm", "control sue", "control quarter"]


def test_invalid_option_lists_its_values():
    with pytest.raises(InputError, match=r"data.car_unit cannot be 'percnt'.*'percent'"):
        read_events(EVENTS, car_unit="percnt")


def test_validate_events_takes_single_precision_and_other_columns():
    table = EVENTS.astype({"car": "float32"}).assign(comment=None)
    assert len(validate_events(table).frame) == len(EVENTS)
    with pytest.raises(InputError, match="no column 'car'"):
        validate_events(table.drop(columns="car"))


def test_array_with_missing_codes_is_refused():
    require_no_missing_codes(np.linspace(-99, 99, 50), "x", "variable")
    with pytest.raises(InputError, match=r"y has the missing-value code -99 in 1 row.*index 1000"):
        require_no_missing_codes([*EVENTS["car"], -99], "y")


def test_compare_on_events_validates_its_input():
    table = EVENTS.assign(car=100 * EVENTS["car"]).set_axis(EVENTS.index + 10)
    table.loc[12, "car"] = -999
    settings, search = CompareSettings(trees=50), SearchSettings(runs=1, generations=2)
    with pytest.warns(UserWarning, match=r"in percent.*1 row\(s\) were dropped"):
        comparison = compare_on_events(table, settings, search=search)
    assert comparison.parts[12] == "missing-value code -999 in car"
    assert_allclose(comparison.held_out["car"], EVENTS["car"][comparison.held_out.index - 10])
