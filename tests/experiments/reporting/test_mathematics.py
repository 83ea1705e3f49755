"""A saved study's LaTeX is typeset only if it is a plain formula."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import sympy

from erclab.experiments import redraw_study
from erclab.experiments.reporting.figures import Chart
from erclab.experiments.reporting.mathematics import render_mathml
from erclab.primitives import OPERATORS, Formula
from erclab.primitives.exports.latex import to_latex
from erclab.primitives.formula import Input

LINK = r"\href{javascript:void(0)}{x}"


@pytest.mark.parametrize(
    "latex",
    [
        *(LINK, rf"\text{{{LINK}}}", r"\style{color:red}{x}", r"\mbox{<b>x</b>}"),
        *(r"\input{notes}", r"^^5cinput{notes}", r"x$ y $", r"\def\a{\a\a}\a", r"\left( x", "x^"),
    ],
)
def test_other_commands_and_malformed_formulas_are_not_typeset(latex):
    assert render_mathml(latex) == ""


@pytest.mark.parametrize("latex", [r"\operatorname{<b>x</b>}", r"\text{&lt;b&gt;<b>}", "x <b> y"])
def test_markup_in_a_formula_stays_text(latex):
    root = ElementTree.fromstring(render_mathml(latex))
    assert all(element.tag.partition("}")[2].startswith("m") for element in root.iter())
    assert "<b>" in "".join(root.itertext())


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_every_built_in_operator_is_typeset(operator):
    inputs = ("x", "R&D 50% $_#{}~^\\<>|")[: operator.arity]
    formula = Formula((operator, *map(Input, inputs)), inputs)
    text = "".join(ElementTree.fromstring(render_mathml(to_latex(formula))).itertext())
    assert all(name in text for name in inputs)


@pytest.mark.parametrize("name", ["erf", "gamma", "floor", "asinh", "Heaviside", "LambertW"])
def test_functions_of_user_defined_operators_are_typeset(name):
    x = sympy.Symbol("x")
    assert "<mi>x</mi>" in render_mathml(sympy.latex(sympy.Max(getattr(sympy, name)(x), x / 2)))


def test_a_link_in_a_saved_study_is_not_redrawn(tmp_path, monkeypatch):
    monkeypatch.setattr(Chart, "png", b"")
    monkeypatch.setattr(Chart, "pdf", b"")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/version_1_compare.tar.xz", tmp_path)
    results = json.loads((tmp_path / "results.json").read_bytes())
    (tmp_path / "results.json").write_text(json.dumps(results | {"latex": LINK}))
    models = tmp_path / "tables/models.csv"
    models.write_bytes(models.read_bytes().replace(rb"\text{bvps}", LINK.encode()))
    assert LINK.encode() in models.read_bytes()
    redraw_study(tmp_path)
    for name in "report.html", "tables/estimates.tex":
        text = (tmp_path / name).read_text("utf-8")
        assert "javascript" not in text
        assert "bvps" in text
