"""Typed formulas in, and exported formulas out."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sympy.parsing.mathematica import parse_mathematica

from erclab.primitives import Formula, InputError, export, parse_formula
from erclab.primitives.simplify import simplify

X = np.array([-3.0, -0.7, -1e-3, 0.0, 0.02, 0.4, 5.0])


def examples():
    texts = [
        "-0.1234567890123456 + 2e-7*atan(1e6*x) - x^2*sign(x)/(1 + abs(x))",
        "tanh(x)*exp(-x) + sqrt(abs(x)) + log(4 + x) - 2^x + (x + 9)^-1.5 + sin(pi*x)",
        "7.5",
    ]
    formulas = [replace(parse_formula(text, "x"), inputs=("x",)) for text in texts]
    formulas.append(simplify(parse_formula("x + pdiv(3, x) + pdiv(x, sign(x) - 1)", "x"), X[None]))
    return [*formulas, *(replace(formula, limits={"x": (-1.0, 1e-05)}) for formula in formulas)]


def run_numpy(source, *columns):
    module = {}
    exec(source, module)
    with np.errstate(all="ignore"):
        return module["predict"](*columns)


def run_sympy(expression, x):
    with np.errstate(all="ignore"):
        return sympy.lambdify("x", expression)(x) + 0 * x


@pytest.mark.parametrize("formula", examples())
def test_numpy_and_sympy_exports_give_the_formula_s_values(formula):
    assert_allclose(run_numpy(export(formula, "numpy"), X), formula({"x": X}), 1e-13, strict=True)
    clipped = np.clip(X, *formula.limits.get("x", (None, 9)))
    assert_allclose(
        run_sympy(sympy.sympify(export(formula, "sympy")), clipped), formula({"x": X}), 1e-13
    )


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_r_export_runs_in_r(tmp_path):
    points = ", ".join(map(str, X))
    call = f"cat(sprintf('%.17g', predict_formula(c({points}))), '\\n')\n"
    (tmp_path / "all.R").write_text("".join(export(formula, "r") + call for formula in examples()))
    printed = subprocess.check_output(["Rscript", tmp_path / "all.R"], text=True)
    assert_allclose(np.loadtxt(printed.splitlines()), [f({"x": X}) for f in examples()], 1e-13)


@pytest.mark.parametrize("formula", examples())
def test_stata_export_uses_only_stata_functions(formula):
    # Stata cannot be run here, so its documented functions stand in for it.
    functions = {name: getattr(np, name) for name in "abs sign atan tanh exp sqrt sin clip".split()}  # noqa: SIM905
    functions |= {"ln": np.log, "cond": np.where, "_pi": np.pi, "x": X, "__builtins__": {}}
    body = export(formula, "stata").removeprefix("generate double predicted = ")
    assert "**" not in body
    with np.errstate(all="ignore"):
        assert_allclose(eval(body.replace("^", "**"), functions), formula({"x": X}), 1e-13)


@pytest.mark.parametrize("formula", examples()[:3])
def test_mathematica_export_is_read_back_by_sympy(formula):
    head, body = export(formula, "mathematica").split(" := ")
    assert head == "predict[x_]"
    expression = parse_mathematica(re.sub(r"([\d.]+)\*\^(-?\d+)", r"(\1*10^(\2))", body))
    expression = expression.replace(sympy.Function("Abs"), sympy.Abs)
    assert_allclose(run_sympy(expression, X), formula({"x": X}), 1e-12)


def test_mathematica_pieces_and_limits():
    formula = simplify(parse_formula("pdiv(3, x)", "x"), X[None])
    clipped = "Clip[x, {-1.0, 1.0*^-5}]"
    assert export(replace(formula, limits={"x": (-1, 1e-5)}), "mathematica") == (
        f"predict[x_] := Piecewise[{{{{1000000.0, Abs[{clipped}] < 1.0*^-9}}}}, 3.0/{clipped}]\n"
    )


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32 - 1), operators=st.sampled_from(["wide", "paper"]))
def test_any_printed_formula_gives_the_values_of_its_tree(language, deap_trees, seed, operators):
    columns = np.random.default_rng(seed).integers(-6, 7, (2, 30)) / 4
    _, population = deap_trees(language(operators), seed)
    formula = Formula.from_member(population, 0, ["x", "z"])
    points = np.repeat(columns.T[:, np.newaxis, :, np.newaxis], 2, axis=3)
    if operators == "wide":  # the search admits only formulas that are defined on the data
        columns = columns[:, [formula.is_bounded(point) for point in points]]
    if columns.size:
        formula = simplify(formula, columns)
        values = formula.run(columns)[0]
        printed = run_numpy(export(formula, "numpy"), *columns)
        assert_allclose(printed, values, 1e-9, 1e-9 * np.abs(values).max())


def test_odd_names_stay_text():
    names = ["<b>R&D_50%$", "lambda", "beta"]
    formula = parse_formula("`<b>R&D_50%$` + 2*lambda + 4*beta", names)
    assert export(formula, "latex").count(r"\text{\textless{}b\textgreater{}R\&D\_50\%\$}") == 1
    assert sympy.sympify(export(formula, "sympy")).free_symbols == set(map(sympy.Symbol, names))
    assert run_numpy(export(formula, "numpy"), 1, 10, 100) == 421
    assert "b_R_D_50" in export(formula, "stata")


def test_latex_is_rounded_and_typeset():
    formula = parse_formula("a + b*atan(c*x)", "x").with_values([-0.0123456, 2.5e-7, 900.0])
    assert (
        export(formula, "latex") == r"-0.01235 + 2.5 \times 10^{-7}\,\arctan{\left(900\,x \right)}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [("-x^2", -9), ("2^x^2", 512), ("1e-1*x - -1", 1.3), ("np.arctan(x - 3) + LN(1) + Abs(-x)", 3)],
)
def test_typed_formulas_follow_the_usual_rules(text, expected):
    assert parse_formula(text, "x")({"x": 3}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + b*atna(x)", "Did you mean 'atan'"),
        ("a + (b*x", "balanced"),
        ("y = a + b*x", "right-hand side"),
        ("2x", "Cannot read"),
        ("", "Cannot read"),
        ("atan(x, 2)", "takes 1 operand"),
        ("__import__('os').getcwd()", "Cannot read"),
        ("x[0]", "Cannot read"),
        ("x*9**9**9", "powers come to"),
        ("x + 1/0", "undefined"),
        ("(((x + x)^64)^64)^64", "powers come to"),
        ("x" + "+x" * 400, "nests over"),
        ("(" * 5000 + "x" + ")" * 5000, "Cannot read"),
        ("x" * 30_000, "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_formulas_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, "x")
