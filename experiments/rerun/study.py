"""Compute a saved study again from its manifest, and compare the two."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

import pandas as pd

from erclab.experiments.config import RUN_OPTIONS, study_module
from erclab.experiments.context import Context
from erclab.experiments.reading.files import files_of
from erclab.experiments.rerun.config import Config, Rerun
from erclab.experiments.rerun.differences import differences
from erclab.experiments.results import StudyResult, plain
from erclab.experiments.running import execute, find_sources, frames_by_option
from erclab.experiments.storing import keys, storage
from erclab.experiments.storing.input_files import InputFiles, Sources, list_input_files
from erclab.experiments.storing.source import OwnCode, import_paths
from erclab.primitives.errors import InputError


def rerun_study(
    folder: str | Path,
    data: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None,
    *,
    inputs: str | Path | None = None,
    tolerance: float = Rerun.tolerance,
    operators: Sequence[str] = (),
    jobs: int = 1,
    progress: bool = False,
) -> StudyResult:
    """Run a saved study again. ``results["agree"]`` says whether the numbers do. It writes nothing.

    Parameters
    ----------
    data
        The DataFrames that `run_study` was given, if any.
    inputs, tolerance, operators
        As the options below ``rerun``.
    """
    rerun = Rerun(str(inputs) if inputs else None, tolerance, list(operators))
    config = Config("rerun", jobs=jobs, rerun=rerun)
    return _rerun(Path(folder).expanduser(), frames_by_option(data), config, progress)


def run(config: Config, context: Context) -> StudyResult:
    """The whole study."""
    return _rerun(_get_saved_path(context.sources), {}, config, context.progress)


def list_indirect_inputs(config: Config, sources: Sources) -> InputFiles:
    """Return the files of the saved study, and the files that running it again reads."""
    path = _get_saved_path(sources)
    directory = _get_study_directory(path)
    storage.load_study(directory, tables=(), files=())  # raises unless the study is readable
    options = _restore_study(directory, {}, config).options
    inputs = list_input_files(options, find_sources(options, {}))
    return {file: f"the saved study's settings ({origin})" for file, origin in inputs.items()} | (
        dict.fromkeys(storage.list_study_files(directory), f"data.path={path}")
    )


class _RestoredStudy(NamedTuple):
    """A saved study's options, with each input at its current path."""

    options: Any
    changed_inputs: list[str]
    lost_options: list[str]
    new_options: list[str]


def _get_saved_path(sources: Sources) -> Path:
    if not isinstance(path := sources.get("path"), Path):
        raise InputError("Set data.path to the folder of a finished study.")
    return path


def _get_study_directory(path: Path) -> Path:
    return path.parent if path.name == "manifest.json" else path


def _restore_study(
    folder: Path, frames: Mapping[str, pd.DataFrame], config: Config
) -> _RestoredStudy:
    if config.rerun.inputs and not Path(config.rerun.inputs).expanduser().is_dir():
        raise InputError(f"rerun.inputs={config.rerun.inputs} is not a folder. Check it.")
    manifest = storage.read_manifest(folder) or {}
    if manifest["config"]["study"] == "rerun":
        raise InputError(f"{folder} holds a study=rerun, which cannot be run again.")
    settings = {name: v for name, v in manifest["config"].items() if name not in RUN_OPTIONS}
    run_options = {name: getattr(config, name) for name in RUN_OPTIONS if name != "out"}
    schema = study_module(settings["study"], "config").Config
    try:
        options = replace(_restored(schema, settings), **run_options)
    except TypeError, AttributeError:
        raise InputError(f"The settings in {folder}'s manifest are damaged. Restore it.") from None
    _require_named(import_paths(options), config.rerun.operators)
    changed = [
        n
        for n, frame in frames.items()
        if keys.input_digest(options.study, n, frame) != manifest["inputs"].get(n)
    ]
    for name in sorted(manifest["inputs"].keys() - frames.keys()):
        found, is_same = _input(
            options, name, manifest["inputs"][name], folder, config.rerun.inputs
        )
        options = replace(options, data=replace(options.data, **{name: str(found)}))
        changed += [name] * (not is_same)
    current = {name: value for name, value in asdict(options).items() if name not in RUN_OPTIONS}
    lost, new = _list_absent_options(settings, current), _list_absent_options(current, settings)
    return _RestoredStudy(options, sorted(changed), list(lost), list(new))


def _rerun(
    path: Path, frames: Mapping[str, pd.DataFrame], config: Config, progress: bool
) -> StudyResult:
    folder = _get_study_directory(path)
    saved, manifest = storage.load_study(folder), storage.read_manifest(folder) or {}
    options, changed_inputs, lost_options, new_options = _restore_study(folder, frames, config)
    try:
        again = execute(options, frames, save=False, progress=progress).result
    except InputError as error:
        command = shlex.join(["erclab", *manifest["overrides"]])
        raise InputError(
            f"The study in {folder} cannot be computed again with its saved settings. {error}\n"
            "study=rerun changes no setting. To change one, add it to the study's own command: "
            f"{command}"
        ) from None
    table = differences(saved, again, config.rerun.tolerance)
    compared = table[table["status"] != "new"]
    now = keys.describe(options, {}, OwnCode.of(options), ())
    results = {
        "agree": compared["status"].isin(["same", "close"]).all(),
        "identical": compared["status"].eq("same").all(),
        "rerun_of": saved.study,
        "seed": options.seed,
        "values": compared["values"].sum(),
        "differing": compared["differing"].sum(),
        "largest_gap": compared["largest_gap"].max(),
        "tolerance": config.rerun.tolerance,
        "changed_inputs": changed_inputs,
        "changed_code": manifest.get("code") != now["code"],
        "changed_versions": {
            name: [then, now["versions"][name]]
            for name, then in manifest["versions"].items()
            if now["versions"].get(name, then) != then
        },
        "lost_options": lost_options,
        "new_options": new_options,
    }
    return StudyResult("rerun", plain(results), {"differences": table})


def _require_named(paths: list[str], named: list[str]) -> None:
    """A manifest is data, and may be a stranger's. Only the user can have code imported."""
    if set(paths) - set(named):
        raise InputError(
            f"The study's settings would import and run {', '.join(map(repr, paths))}. If you "
            "trust that code, name it in rerun.operators=[...]."
        )


def _restored(hint: Any, saved: Any) -> Any:
    """Options from a manifest. Any that it lacks are newer than the study, and take defaults."""
    if is_dataclass(hint) and isinstance(hint, type):
        hints = get_type_hints(hint)
        return hint(**{n: _restored(hints[n], value) for n, value in saved.items() if n in hints})
    is_number = float in (hint, *get_args(hint))
    return float(saved) if is_number and saved in ("inf", "-inf") else saved  # JSON has no infinity


def _list_absent_options(
    settings: Mapping[str, Any], others: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    """Yield the dotted name of each option that is in ``settings`` and not in ``others``."""
    for name, value in settings.items():
        if name not in others:
            yield prefix + name
        elif isinstance(value, dict) and isinstance(others[name], dict):
            yield from _list_absent_options(value, others[name], f"{prefix}{name}.")


def _input(
    options: Any, name: str, digest: str, folder: Path, moved_to: str | None
) -> tuple[Path, bool]:
    """Where an input is now, and whether its contents are as they were."""
    if (written := getattr(options.data, name)) is None:
        raise InputError(
            f"The study's data.{name} was a DataFrame. Pass it again from Python, as in "
            f"rerun_study(folder, {{{name!r}: frame}})."
        )
    path = Path(written).expanduser()
    tails = [Path(*path.parts[start:]) for start in range(path.is_absolute(), len(path.parts))]
    named = [Path(moved_to).expanduser() / tail for tail in tails] if moved_to else []
    # A relative path was typed in some folder, most likely one above the study's.
    above = [parent / path for parent in folder.resolve().parents]
    beside = [parent / tail for parent in folder.resolve().parents[:2] for tail in tails]

    def existing(places: list[Path]) -> list[Path]:
        return [place for place in dict.fromkeys(places) if place.is_dir() or files_of(place)]

    for place in existing([*named, path, *above, *beside]):
        if keys.input_digest(options.study, name, place) == digest:
            return place, True
    # Elsewhere, a file that only has the same name is no evidence of anything.
    for place in existing([*named, path]):
        return place, False
    raise InputError(
        f"Cannot find the study's data.{name}={written}. Give the folder that has it now, with "
        "rerun.inputs=FOLDER."
    )
