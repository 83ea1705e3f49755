"""The files that a command reads, and the checks that keep its output away from them."""

import itertools
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from erclab.experiments.config import StudyConfig, study_module
from erclab.experiments.formulas import FORMULA_FILE
from erclab.experiments.reading.files import files_of
from erclab.experiments.storing import storage
from erclab.experiments.storing.keys import folder_options
from erclab.experiments.storing.source import OwnCode
from erclab.primitives.errors import InputError

# For each file that is read, the setting that names it, such as "data.path=events.csv".
type InputFiles = dict[Path, str]
type Sources = Mapping[str, Path | pd.DataFrame]


def list_input_files(options: StudyConfig, sources: Sources) -> InputFiles:
    """Return every file that a study reads.

    A study whose inputs name further files, as a rerun's manifest does, lists those with a
    function ``list_indirect_inputs(options, sources)`` in its ``study`` module.

    Parameters
    ----------
    options
        The study's options.
    sources
        The file, directory, pattern or DataFrame of each option below ``data``.

    Returns
    -------
    dict
        For each file, a description of the setting that names it.
    """
    input_files = {
        file: f"data.{name}={source}"
        for name, source in sources.items()
        if isinstance(source, Path)
        for file in _expand_source(source, is_sweep=name in folder_options(options.study))
    }
    for root, modules in OwnCode.of(options).sources.items():
        input_files |= {Path(root, name): f"the operator module {name}" for name in modules}
    if scheduler_file := options.cluster.scheduler_file:
        input_files[Path(scheduler_file).expanduser()] = f"cluster.scheduler_file={scheduler_file}"
    if list_indirect := getattr(study_module(options.study, "study"), "list_indirect_inputs", None):
        input_files = list_indirect(options, sources) | input_files
    return input_files


def select_saved_inputs(input_files: InputFiles, directories: Iterable[Path]) -> InputFiles:
    """Return the inputs that belong to a study saved in one of ``directories``.

    Files are compared by device and inode, so every link and spelling of a path matches.
    """
    saved = _identify_files(
        file for directory in directories for file in storage.list_study_files(directory)
    )
    return {file: origin for file, origin in input_files.items() if saved & _identify_files([file])}


def check_inputs_not_replaced(directory: Path, input_files: InputFiles, out: Path) -> None:
    """Refuse to save a study in ``directory`` if that would remove or replace an input.

    Parameters
    ----------
    directory
        The output directory of the study.
    input_files
        The result of `list_input_files`.
    out
        The value of the option ``out``: ``directory``, or its parent in a sweep.

    Raises
    ------
    InputError
        If an input is a file of the study that is saved there, whatever ``overwrite`` is.
    """
    for file, origin in select_saved_inputs(input_files, [directory]).items():
        raise InputError(
            f"This command reads {file.name} through {origin}, and saving to {directory} would "
            f"remove or replace that file. Choose another out, such as {_suggest_out(out)}."
        )


def check_outputs_not_read(
    directory: Path, output_patterns: Collection[str], study: str, sources: Sources
) -> None:
    """Refuse to add output files to a directory or a pattern of input files.

    Parameters
    ----------
    directory
        The output directory of the study.
    output_patterns
        The files that the study can write, relative to ``directory``.
    study
        The study's name.
    sources
        The file, directory, pattern or DataFrame of each option below ``data``.

    Raises
    ------
    InputError
        If the same command would read an output as data the next time that it runs.
    """
    resolved_directory = directory.resolve()
    for name, source in sources.items():
        if not isinstance(source, Path) or source.is_file() or name in folder_options(study):
            continue
        resolved_source, is_directory = source.resolve(), source.is_dir()
        for output in (resolved_directory / pattern for pattern in output_patterns):
            if (
                output.parent == resolved_source
                if is_directory
                else output.full_match(resolved_source)
            ):
                raise InputError(
                    f"data.{name}={source} would also match {output.name}, which this command "
                    f"writes in {directory}. Choose another out, outside those input files."
                )


def _expand_source(source: Path, is_sweep: bool) -> Iterator[Path]:
    """Yield the files that are read for a file, a pattern, a directory or a saved study."""
    if is_sweep:
        for directory in storage.saved_studies(source):
            yield from storage.list_study_files(directory)
        return
    yield from files_of(source)
    yield from storage.list_study_files(source)
    yield source / FORMULA_FILE


def _identify_files(files: Iterable[Path]) -> set[tuple[int, int]]:
    """Return the device and inode of each file that exists."""
    identities = set()
    for file in files:
        with suppress(OSError):
            status = file.stat()
            identities.add((status.st_dev, status.st_ino))
    return identities


def _suggest_out(out: Path) -> str:
    """Return an override that names an unused directory."""
    base = out / "results" if out.name in ("", "..") else out
    candidates = (base.with_name(f"{base.name}_{number}") for number in itertools.count(2))
    unused = next(path for path in candidates if not path.exists(follow_symlinks=False))
    return shlex.quote(f"out={unused}")
