"""The code exports take the user's own variables, under valid names and in their own units."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from erclab.experiments.formulas import FORMULA_FILE, formula_files
from erclab.primitives import Formula, export, parse_formula
from erclab.primitives.formula import Input

ARCTAN = replace(
    parse_formula("a + b*atan(c*surprise)", ["surprise"]).with_values([-0.007, 0.025, 900]),
    limits={"surprise": (-0.02, 0.03)},
)


def evaluate_stata(source, **variables):
    """Evaluate the right-hand side with NumPy's equivalents of Stata's functions."""
    return eval(source.rpartition(" = ")[2], {"atan": np.arctan, "clip": np.clip} | variables)


@pytest.mark.parametrize(("input_factor", "target_factor"), [(1, 1), (0.01, 1), (0.0001, 0.01)])
def test_code_takes_and_returns_the_user_s_units(input_factor, target_factor):
    surprise = np.array([-0.5, -0.001, 0, 0.002, 0.5])
    expected = (-0.007 + 0.025 * np.arctan(900 * surprise.clip(-0.02, 0.03))) / target_factor
    files = formula_files(
        ARCTAN,
        columns={"surprise": "sue", "car": "ret"},
        unit_factors={"surprise": input_factor, "car": target_factor},
    )
    sue, module = surprise / input_factor, {}
    exec(files["formula/formula.py"], module)
    assert_allclose(module["predict"](sue=sue), expected, 1e-13)
    assert_allclose(evaluate_stata(files["formula/formula.do"], sue=sue), expected, 1e-13)
    assert "function(sue)" in files["formula/formula.R"]
    assert files["formula/formula.wl"].startswith("predict[sue_]")
    for name in FORMULA_FILE, "formula/formula.txt", "formula/formula.tex":
        assert files[name] == formula_files(ARCTAN)[name]


@pytest.mark.parametrize("name", ["SUE", "_sue", "sue__1_", "überraschung", "predicted", "x" * 32])
def test_a_valid_stata_name_is_kept(name):
    source = formula_files(ARCTAN, columns={"surprise": name})["formula/formula.do"]
    output = "predicted1" if name == "predicted" else "predicted"
    assert source.startswith(f"generate double {output} = ")
    assert f"clip({name}, " in source


@pytest.mark.parametrize(
    "name",
    ["EPS surprise (%)", "1st", "in", "_N", "str12", "x" * 33, "x²", "a\nlist /* $b `c' ///"],
)
def test_an_invalid_stata_name_is_replaced_and_stays_in_a_comment(name):
    files = formula_files(ARCTAN, columns={"surprise": name})
    comment, command = files["formula/formula.do"].splitlines()
    variable = re.fullmatch(r'\* Rename .* "[^"/*$`]+" to ([A-Za-z]\w{,31}) first\.', comment)[1]
    assert variable != name
    assert evaluate_stata(command, **{variable: 0.0}) == -0.007
    module = {}
    exec(files["formula/formula.py"], module)
    assert module["predict"](0.0) == -0.007


def test_a_replaced_stata_name_does_not_take_another_input_s():
    source = export(Formula((Input("a b"),), ("a b", "a_b")), "stata")
    assert source.endswith("predicted = a_b1\n")
