"""The generic checks of the validation step, on simulated columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

from erclab.analysis.datasets.detection import find_missing_codes, find_scale_change
from erclab.analysis.datasets.roles import RATIOS, ROLES, get_roles
from erclab.analysis.datasets.validation import (
    ValidationError,
    Validator,
    check_constant_unit,
    check_ratio,
    convert_unit,
    drop_duplicates,
    drop_impossible_values,
    drop_missing_codes,
)
from erclab.analysis.samples.attrition import Ledger


def simulate_returns(row_count=1000, seed=0):
    return 0.04 * np.random.default_rng(seed).standard_t(4, row_count)


def make_validator(**columns):
    return Validator(Ledger(pd.DataFrame(columns)), "table.csv")


def test_tables_share_one_list_of_names_per_role():
    assert get_roles("events")["date"].names == get_roles("earnings")["date"].names
    roles = get_roles("panel", required=("price",))
    assert [column for column, role in roles.items() if role.required] == ["price"]


@pytest.mark.parametrize("code", [-99, -999, 9999, -66, np.float32(-99.99), -9])
@pytest.mark.parametrize("count", [1, 600])
def test_missing_codes_are_found_at_any_frequency(code, count):
    values = simulate_returns()
    values[:count] = code
    assert list(np.flatnonzero(find_missing_codes(values, ROLES["car"]))) == list(range(count))


def test_code_inside_the_distribution_is_found_only_as_a_spike():
    basis_points = (simulate_returns(20_000) * 2000).round()
    assert (basis_points == -99).any()
    assert not find_missing_codes(basis_points, ROLES["surprise"]).any()
    basis_points[:600] = -99
    assert (find_missing_codes(basis_points, ROLES["surprise"]) == (basis_points == -99)).all()
    assert not find_missing_codes(np.arange(1000) % 100, ROLES["surprise"]).any()


def test_dropped_rows_are_listed_with_their_reasons():
    validator = make_validator(close=[10, -99, 0, 99.99, np.inf, 12])
    drop_missing_codes(validator, "close")
    drop_impossible_values(validator, "close")
    assert validator.ledger.finish(validator.rows)["dropped"]["reason"].to_dict() == {
        1: "missing-value code -99 in close",
        2: "impossible close",
        4: "impossible close",
    }


@pytest.mark.parametrize(
    ("multiplier", "unit"), [(1, "decimal"), (100, "percent"), (10_000, "basis_points")]
)
def test_certain_unit_is_converted_and_noted(multiplier, unit):
    validator = make_validator(car=simulate_returns() * multiplier)
    assert convert_unit(validator, "car", "unit") == unit
    np.testing.assert_allclose(validator.rows["car"], simulate_returns())
    assert len(validator.ledger.notes) == (multiplier != 1)


@pytest.mark.parametrize(
    "rows", [slice(0, 30), slice(400, 900), slice(100, 1000), slice(700, 1000)]
)
@pytest.mark.parametrize("multiplier", [100, 0.01])
def test_scale_change_is_found(rows, multiplier):
    values = simulate_returns()
    values[rows] *= multiplier
    order = np.random.default_rng(1).permutation(len(values))
    change = find_scale_change(values[order], order)
    assert 40 < max(change.ratio, 1 / change.ratio) < 250


def test_sorted_and_trending_columns_have_no_scale_change():
    values = simulate_returns()
    for column in (values, np.sort(values), np.sort(abs(values)), values * np.logspace(0, 3, 1000)):
        assert find_scale_change(column) is None


def test_one_error_lists_every_problem():
    returns = simulate_returns()
    changing = returns * np.repeat([1, 100], 500)
    validator = make_validator(car=returns * 20, surprise=changing, eps=500.0, price=50.0)
    assert convert_unit(validator, "car", "unit") is None
    assert not check_constant_unit(validator, "surprise", "Use one unit.")
    assert not check_ratio(validator, RATIOS["eps_to_price"], "Use dollars.")
    with pytest.raises(
        ValidationError, match=r"(?s)3 problems.*unit=percent.*one unit.*dol"
    ) as info:
        validator.raise_problems()
    assert str(pickle.loads(pickle.dumps(info.value))) == str(info.value)


@pytest.mark.parametrize(
    ("decimals", "copies", "row_count", "is_refused"),
    [(8, 2, 1000, False), (2, 1, 1000, False), (3, 1, 1000, False), (2, 2, 2000, True)],
)
def test_copies_are_told_from_coincidences(decimals, copies, row_count, is_refused):
    x, y = (np.tile(simulate_returns(seed=seed).round(decimals), copies) for seed in (0, 1))
    validator = make_validator(surprise=x, car=y)
    drop_duplicates(validator, [], ["surprise", "car"], "Add identifiers.")
    assert (len(validator.rows), bool(validator.problems)) == (row_count, is_refused)
