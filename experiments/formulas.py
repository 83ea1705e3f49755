"""A found formula's files: its exports, and the one from which it is read again."""

import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from erclab.experiments.results import StudyResult, to_json
from erclab.primitives.definitions import define_operator, resolve_operators
from erclab.primitives.errors import InputError
from erclab.primitives.exports import export
from erclab.primitives.exports.variables import convert_to_variables
from erclab.primitives.formula import Formula, Input, Node, Parameter
from erclab.primitives.operators import Operator, built_in
from erclab.primitives.parsing import parse_formula

FORMAT_VERSION = 1
FORMULA_FILE = "formula/formula.json"
# Their hashes, so that a fit to the same rows still knows that it ignores the search.
SEARCHED_ROWS = "searched_rows"

_EXTENSIONS = {
    "sympy": "txt",
    "latex": "tex",
    "mathematica": "wl",
    "numpy": "py",
    "r": "R",
    "stata": "do",
}


def formula_files(
    formula: Formula,
    target: str = "car",
    *,
    columns: Mapping[str, str] = frozendict(),
    unit_factors: Mapping[str, float] = frozendict(),
) -> dict[str, str]:
    """Return the files that a study writes in ``formula/``.

    The code exports take the user's own variables, in their own units. ``formula.json`` and the
    SymPy and LaTeX expressions are in the study's roles and units, as its report is.

    Parameters
    ----------
    formula
        The formula, whose inputs are roles.
    target
        The role that it predicts.
    columns
        The user's name for each role that was read from a column.
    unit_factors
        For each role that was converted, the factor by which its column was multiplied.

    Returns
    -------
    dict
        Each file's text, by its path relative to the output directory.
    """
    record = {
        "format_version": FORMAT_VERSION,
        "target": target,
        "inputs": formula.inputs,
        "limits": dict(formula.limits),
        "parameters": dict(formula.values),
        "nodes": [_record_of(node) for node in formula.nodes],
        SEARCHED_ROWS: base64.b64encode(formula.origin).decode(),
    }
    files = {FORMULA_FILE: to_json(record)}
    in_variables = convert_to_variables(formula, target, columns, unit_factors)
    for language, extension in _EXTENSIONS.items():
        exported = formula if language in ("sympy", "latex") else in_variables
        try:
            files[f"formula/formula.{extension}"] = export(exported, language).rstrip() + "\n"
        except InputError as error:
            files[f"formula/no_{language}_export.txt"] = f"{error}\n"
    return files


def load_formula(study: str | Path | StudyResult, operators: Any = ()) -> Formula:
    """The formula that a study found. It clips its inputs to the study's winsorising limits.

    Parameters
    ----------
    study
        A result, its folder, or a copy of its ``formula/formula.json``.
    operators
        Any hand-written operators that the formula uses, as ``gp.operators`` names them. Nothing
        that the file names is imported.
    """
    return read_formula(study, operators)[0]


def read_formula(study: str | Path | StudyResult, operators: Any = ()) -> tuple[Formula, str]:
    """`load_formula`, and the role of what the formula predicts."""
    own = {op.name: op for op in resolve_operators(operators)[0]} if operators else {}
    name = "The study" if isinstance(study, StudyResult) else str(study)
    try:
        record = _record(study)
        if record.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{name} was written by a later erclab. Upgrade to read it.")
        if "surprise_range" in record:
            return _from_results(record, name), "car"
        return _from_record(record, own), str(record["target"])
    except InputError:
        raise
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        raise InputError(
            f"{name} holds no saved formula. Give the folder of a study that found one, or its "
            f"{FORMULA_FILE}."
        ) from None


def _record(study: str | Path | StudyResult) -> Any:
    """The formula's file; or the results, of a study that is older than that file."""
    if isinstance(study, StudyResult):
        text = study.files.get(FORMULA_FILE)
        return study.results if text is None else json.loads(text)
    path = Path(study).expanduser()
    files = (path / FORMULA_FILE, path / Path(FORMULA_FILE).name, path / "results.json")
    return json.loads(next((file for file in files if file.is_file()), path).read_bytes())


def _record_of(node: Node) -> Any:
    if isinstance(node, Input | Parameter):
        return {type(node).__name__.lower(): node.name}
    if not isinstance(node, Operator):
        return node
    if node.is_built_in:
        return {"operator": node.name}
    if node.recipe is not None and node.recipe[0] is define_operator:
        return {"definition": node.recipe[1][0], "cost": node.cost}
    return {"own_operator": node.name}


def _from_record(record: Mapping[str, Any], own: Mapping[str, Operator]) -> Formula:
    inputs = tuple(map(str, record["inputs"]))

    def node_of(entry: Any) -> Node:
        match entry:
            case {"input": name} if name in inputs:
                return Input(name)
            case {"parameter": name} if name in record["parameters"]:
                return Parameter(name)
            case {"operator": name}:
                return built_in(name)
            case {"definition": text, "cost": cost}:
                return define_operator(text, cost)
            case {"own_operator": name} if name in own:
                return own[name]
            case {"own_operator": name}:
                raise InputError(
                    f"The formula uses your operator {name!r}. Say where it is, as in "
                    f"apply.operators=[mine.{name}], or pass it as `operators`."
                )
        return float(entry)

    nodes, wanted = tuple(map(node_of, record["nodes"])), 1
    limits = {name: (float(low), float(high)) for name, (low, high) in record["limits"].items()}
    # The evaluator trusts its trees, so a damaged one must not reach it.
    for node in nodes:
        if not wanted:
            raise ValueError("nodes are left over")
        wanted += node.arity - 1 if isinstance(node, Operator) else -1
    origin = base64.b64decode(record.get(SEARCHED_ROWS, ""))
    has_limits = all(name in inputs and low <= high for name, (low, high) in limits.items())
    if wanted or not inputs or not has_limits or len(origin) % 8:
        raise ValueError("it is not whole")
    values = {name: float(value) for name, value in record["parameters"].items()}
    return Formula(nodes, inputs, values, limits, origin)


def _from_results(results: Mapping[str, Any], name: str) -> Formula:
    try:
        form = parse_formula(results["form"], ["surprise"])
        formula = form.with_values(results["parameters"][name] for name in form.parameters)
    except InputError, KeyError:
        raise InputError(
            f"{name} has no {FORMULA_FILE}, and its formula cannot be read from text. Run that "
            "study again, or use its formula/formula.py."
        ) from None
    low, high = results["surprise_range"]
    return replace(formula, inputs=("surprise",), limits={"surprise": (low, high)})
