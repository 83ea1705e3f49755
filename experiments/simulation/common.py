"""What the three simulation studies record and say alike."""

from dataclasses import asdict, fields
from typing import Any

import pandas as pd

from erclab.analysis.simulations.settings import ProcessSettings
from erclab.experiments.reporting.references import cite, see
from erclab.experiments.reporting.words import counted, short
from erclab.experiments.results import StudyResult
from erclab.primitives.settings import SearchSettings

_INPUTS = {
    "grid": "evenly spaced",
    "uniform": "drawn uniformly",
    "normal": "drawn from a normal distribution, cut off at three standard deviations,",
}


def to_result(name: str, study: Any, design: Any, gp: SearchSettings) -> StudyResult:
    """A study's DataFrames as tables, and its measures and design as results."""
    tables = {
        field.name: value
        for field in fields(study)
        if isinstance(value := getattr(study, field.name), pd.DataFrame)
    }
    described = asdict(design)
    if isinstance(design, ProcessSettings):
        low, high = design.range()
        described |= {"truth": design.formula(), "low": low, "high": high, "noise": study.noise}
    search = ("constants", "population", "generations", "runs", "max_depth")
    results = {
        "measures": study.measures.to_dict("index"),
        "design": described,
        "search": {option: getattr(gp, option) for option in search},
    }
    return StudyResult(name, results, tables | {"measures": study.measures.reset_index()})


def measure(result: StudyResult, name: str, places: int = 2) -> str:
    """A measure for a sentence, with its Monte Carlo error if it has one."""
    found = result.results["measures"][name]
    if found["value"] is None:
        return "undefined"
    error = "" if found["se"] is None else f" (standard error {found['se']:.{places}f})"
    return f"{found['value']:z.{places}f}{error}"


def data_method(design: dict[str, Any]) -> str:
    noise = (
        f"plus independent normal noise with a standard deviation of {short(design['noise'])}, so "
        f"that the curve has {design['snr']:g} times the variance of the noise"
        if design["noise"]
        else "with no noise"
    )
    return (
        f"The data is simulated: y = {design['truth']}, {noise}. The input x is "
        f"{_INPUTS[design['inputs']]} from {design['low']:g} to {design['high']:g}."
    )


def search_method(search: dict[str, Any]) -> str:
    kind = (
        f"as in {cite('milev')}: constants evolve with the trees, and the lowest squared error wins"
        if search["constants"] == "evolved"
        else "with constants fitted by least squares; a formula must pay for its description "
        "length, and the most central of the plausible curves wins"
    )
    return (
        f"A search is genetic programming {see('koza1992')}, {kind}. It has "
        f"{counted(search['runs'], 'run')} of {counted(search['population'], 'tree')}, for up to "
        f"{counted(search['generations'], 'generation')}, at a depth of at most "
        f"{search['max_depth']}."
    )
