"""What identifies a study: its settings, the contents of its inputs, and the code."""

import hashlib
import math
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from erclab.experiments.config import RUN_OPTIONS, StudyConfig, deciding, study_module
from erclab.experiments.formulas import FORMULA_FILE
from erclab.experiments.reading.files import files_of
from erclab.experiments.storing.source import OwnCode, erclab_digest, versions
from erclab.experiments.storing.storage import saved_studies
from erclab.experiments.sweeping.ledger import unfinished_cells


def describe(
    options: StudyConfig,
    sources: Mapping[str, Path | pd.DataFrame],
    own_code: OwnCode,
    overrides: Sequence[str],
) -> dict[str, Any]:
    """The start of a study's manifest. Work is reused only under the same ``key``."""
    config = asdict(options)
    hashes = {name: input_digest(options.study, name, source) for name, source in sources.items()}
    # What decides the results: the settings and the inputs' contents, not where they lie.
    decisive = {name: value for name, value in config.items() if name not in RUN_OPTIONS}
    inputs = {name: (_besides(source), hashes[name]) for name, source in sources.items()}
    decisive["data"] = config.get("data", {}) | inputs
    settings_key, code = _of_value(decisive), _of_value([erclab_digest(), own_code.digest()])
    return {
        "key": _of_value([settings_key, code]),
        "settings_key": settings_key,
        "code": code,
        "code_parts": {"erclab": erclab_digest()} | own_code.file_digests(),
        "config": _with_infinity(config),
        "overrides": deciding(overrides),
        "seed": options.seed,
        "versions": {"python": platform.python_version()} | versions(),
        "inputs": hashes,
    }


def input_digest(study: str, option: str, source: Path | pd.DataFrame) -> str:
    """A hash of the contents of what an option below ``data`` names."""
    return _of_studies(source) if option in folder_options(study) else _of_input(source)


def folder_options(study: str) -> Sequence[str]:
    """The study's options below ``data`` that name a folder of saved studies."""
    return getattr(study_module(study, "config"), "FOLDER_OPTIONS", ())


def _with_infinity(value: Any) -> Any:
    """JSON has none, so an infinite option is kept as the text that sets it."""
    if isinstance(value, dict):
        return {name: _with_infinity(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_infinity(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _of_value(value: Any) -> str:
    # repr, since JSON would make one null of infinity, NaN and None.
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _of_input(source: Path | pd.DataFrame) -> str:
    if isinstance(source, pd.DataFrame):
        try:
            rows = pd.util.hash_pandas_object(source, index=False).to_numpy().tobytes()
        except TypeError:  # a column of lists, say
            return _of_input(source.astype(str))
        return hashlib.sha256(repr(list(source.columns)).encode() + rows).hexdigest()
    if not source.is_file():  # a folder or a pattern, whose file names say which firm is which
        parts = "".join(f"{file.name}{_of_input(file)}" for file in files_of(source))
        return hashlib.sha256(parts.encode()).hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _besides(source: Path | pd.DataFrame) -> Any:
    """What else a study reads of an input than `_of_input` hashes, which reruns hold it to."""
    if isinstance(source, pd.DataFrame):
        # The index may hold the firms and dates, and a type the dates' time zone.
        index = source.index.to_frame(index=False)
        return _of_input(index), [str(kind) for kind in (*index.dtypes, *source.dtypes)]
    if source.is_file():
        return source.name  # it can say which firm the file is about, or how to read it
    return _of_input(formula) if (formula := source / FORMULA_FILE).is_file() else None


def _of_studies(folder: Path) -> str:
    studies = saved_studies(folder)
    files = [path / name for path, manifest in studies.items() for name in manifest["files"]]
    hashes = [_of_input(f) for f in files if f.suffix in (".json", ".csv") and f.is_file()]
    keys = [(path.name, manifest["key"]) for path, manifest in studies.items()]
    return _of_value([keys, hashes, unfinished_cells(folder, studies.values())])
