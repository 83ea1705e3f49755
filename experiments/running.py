"""Run a study, for the command and for scripts alike."""

import errno
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from erclab.analysis.parallel import one_thread
from erclab.experiments.config import StudyConfig, out_folder, study_module, without_folders
from erclab.experiments.context import Context
from erclab.experiments.overrides import compose_config, to_options
from erclab.experiments.progress import explaining_waits
from erclab.experiments.reading.files import existing_file
from erclab.experiments.results import StudyResult, plain
from erclab.experiments.storing import input_files, keys, storage
from erclab.experiments.storing.locking import exclusive
from erclab.experiments.storing.output_names import list_output_patterns
from erclab.experiments.storing.source import OwnCode, own_operators
from erclab.experiments.unused import unused_options
from erclab.experiments.work import units
from erclab.experiments.work.workers import Workers
from erclab.primitives.errors import InputError, suggest

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONGEST_NAME = 140  # bytes
_HASH_DIGITS = 12  # with 8, one in twenty of the largest sweeps would put two cells in one folder


class Executed(NamedTuple):
    """A study, and whether its folder held it already."""

    result: StudyResult
    was_saved: bool


def run_study(
    *overrides: str,
    data: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None,
    progress: bool = False,
    config_dir: str | Path | None = None,
) -> StudyResult:
    """Run a study as the command does. It writes files only if ``out`` is among the overrides.

    Parameters
    ----------
    *overrides
        As on the command line, such as ``"study=returns", "gp.runs=8"``.
    data
        A DataFrame in place of the file ``data.path``; or DataFrames by the names of other file
        options below ``data``.
    config_dir
        A folder of your own configs, as ``--config-dir``.
    """
    options = to_options(compose_config(overrides, config_dir))
    frames, save = frames_by_option(data), options.out is not None
    return execute(options, frames, overrides=overrides, save=save, progress=progress).result


def execute(
    options: StudyConfig,
    frames: Mapping[str, pd.DataFrame] | None = None,
    *,
    overrides: Sequence[str] = (),
    cell: Sequence[str] | None = None,
    sweep_inputs: Mapping[Path, str] = frozendict(),
    save: bool,
    progress: bool,
) -> Executed:
    """Run a study on checked options, or as much of it as its folder lacks.

    In a sweep, ``cell`` has the overrides that set this cell apart, which name its folder;
    and ``sweep_inputs`` has the files that other cells read, which this one must not replace.
    """
    sources, own_code = find_sources(options, frames or {}), OwnCode.of(options)
    own_code.load_edits()
    workers = Workers(options.jobs, options.cluster, own_code)
    context = Context(sources, workers, progress, operators=own_operators(options))
    if not save:
        return Executed(_compute(options, context), False)
    manifest = keys.describe(options, sources, own_code, overrides)
    folder = _folder(options, manifest, cell)
    # A rerun is a check of this machine today, which an earlier one cannot stand in for.
    if options.study != "rerun" and storage.holds_study(folder, manifest["key"]):
        return Executed(storage.load_study(folder), True)
    try:
        with exclusive(folder):
            _check_output_directory(options, sources, sweep_inputs, folder, manifest["key"])
            return Executed(_compute_and_save(options, context, folder, manifest), False)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Make room, and run the same command "
            "again. It will do only what is missing."
        ) from None


def frames_by_option(
    data: pd.DataFrame | Mapping[str, pd.DataFrame] | None,
) -> dict[str, pd.DataFrame]:
    """A lone DataFrame stands for ``data.path``."""
    return {"path": data} if isinstance(data, pd.DataFrame) else dict(data or {})


def _check_output_directory(
    options: StudyConfig,
    sources: input_files.Sources,
    sweep_inputs: Mapping[Path, str],
    directory: Path,
    key: str,
) -> None:
    """Raise any conflict before the study runs. Those that ``overwrite`` cannot fix come first."""
    if storage.list_study_files(directory):
        inputs = dict(sweep_inputs) | input_files.list_input_files(options, sources)
        input_files.check_inputs_not_replaced(directory, inputs, out_folder(options.out))
    patterns = list_output_patterns(options.study, sources)
    input_files.check_outputs_not_read(directory, patterns, options.study, sources)
    storage.check_paths_writable(directory, [*patterns, f"{units.UNFINISHED}/{key}"])
    storage.check_overwrite_allowed(directory, key, options.overwrite)


@contextmanager
def _explain_memory_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise InputError(
            f"The study ran out of memory{detail}. Lower jobs, or the size options that you "
            "raised; or give it fewer rows or more memory."
        ) from None


def _compute_and_save(
    options: StudyConfig, context: Context, folder: Path, manifest: dict[str, Any]
) -> StudyResult:
    scratch = units.units_folder(folder, manifest["settings_key"], manifest["key"])
    context.store = units.UnitStore(scratch)
    result = _compute(options, context)
    with context.stage("report"):
        files = storage.render_files(result)
    manifest = manifest | {"seconds": context.seconds}
    # Again, since the user may have edited a file while the study ran.
    storage.check_overwrite_allowed(folder, manifest["key"], options.overwrite)
    storage.save(folder, result, files, manifest, scratch)
    units.discard(scratch)
    return replace(result, folder=folder)


@_explain_memory_errors()
def _compute(options: StudyConfig, context: Context) -> StudyResult:
    with (
        closing(context.workers),
        explaining_waits(context.progress),
        one_thread(),
        context.stage("study"),
    ):
        result = study_module(options.study, "study").run(options, context)
    unused = unused_options(options, context.sources, result)
    noted = {"unused_options": unused} if unused else {}
    return replace(result, results=plain(result.results | noted))


def find_sources(options: Any, frames: Mapping[str, pd.DataFrame]) -> input_files.Sources:
    """Return the existing path, or the DataFrame, of each option below ``data`` that is set."""
    names = study_module(options.study, "config").FILE_OPTIONS
    for name in frames.keys() - set(names):
        raise InputError(f"study={options.study} takes no data {name!r}. {suggest(name, names)}")
    finders = {name: existing_file for name in names if name not in frames}
    finders |= dict.fromkeys(keys.folder_options(options.study), _existing_folder)
    paths = {name: getattr(options.data, name) for name in finders}
    found = {n: finders[n](path, f"data.{n}") for n, path in paths.items() if path is not None}
    return {**found, **frames}


def _existing_folder(path: str | Path, option: str) -> Path:
    if not (folder := Path(path).expanduser()).is_dir():
        raise InputError(f"{option}={path} is not a folder. Give the one that out named.")
    return folder


def _folder(options: StudyConfig, manifest: dict[str, Any], cell: Sequence[str] | None) -> Path:
    parent = out_folder(options.out)
    if options.out is not None and cell is None:
        return parent
    # Nobody chose a folder without `out`, so changed code may as well get a new one.
    suffix = manifest["key" if options.out is None else "settings_key"][:_HASH_DIGITS]
    # A cell is found again by its settings, however they were typed.
    typed = ",".join(without_folders(cell or ()))
    name = re.sub(r"[^\w=.,+-]+", "", typed).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return min(parent.glob(f"*-{suffix}"), default=parent / f"{name or options.study}-{suffix}")
