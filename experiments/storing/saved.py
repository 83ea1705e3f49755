"""Render a saved study again from its stored numbers."""

from dataclasses import replace
from pathlib import Path

from erclab.experiments.reporting.words import listed
from erclab.experiments.results import StudyResult
from erclab.experiments.storing import storage
from erclab.experiments.storing.locking import exclusive
from erclab.primitives.errors import InputError


def redraw_study(
    folder: str | Path, out: str | Path | None = None, *, overwrite: bool = False
) -> StudyResult:
    """Write a saved study's report, tables and figures again, from its saved numbers.

    Nothing is estimated, and the inputs are not needed. The files that hold the numbers are
    never rewritten: they stay as they are, or are copied byte for byte.

    Parameters
    ----------
    folder
        The directory of the saved study.
    out
        A directory for a redrawn copy. Without it, the study is redrawn in place.
    overwrite
        Whether to replace edited files, such as a table's TeX, or another study in ``out``.

    Returns
    -------
    StudyResult
        The study, whose ``folder`` is the directory that was written.

    Raises
    ------
    InputError
        If the study cannot be loaded, or a file would be lost.
    """
    source = Path(folder).expanduser()
    target = source if out is None else Path(out).expanduser()
    with exclusive(target):
        result, manifest = storage.load_study(source), dict(storage.read_manifest(source) or {})
        del manifest["format_version"]
        data = {name: (source / name).read_bytes() for name in storage.list_data_files(result)}
        preserved = [name for name in data if _is_same_file(source / name, target / name)]
        if not overwrite:
            _check_nothing_lost(target, manifest["key"], preserved)
        # With the original digests, an edit to the numbers remains detectable after redrawing.
        digests = {name: digest for name, digest in manifest["digests"].items() if name in data}
        files = storage.render_files(result) | data
        storage.save(target, result, files, manifest | {"digests": digests}, preserved=preserved)
    return replace(result, folder=target)


def _is_same_file(source: Path, target: Path) -> bool:
    return target.is_file() and target.samefile(source)


def _check_nothing_lost(target: Path, key: str, preserved: list[str]) -> None:
    earlier = storage.read_manifest(target)
    if earlier and earlier["finished"] and earlier["key"] != key:
        raise InputError(
            f"{target} holds a study with other settings, data or code. Choose another out, or "
            "pass overwrite=True."
        )
    edited = set(storage.list_edited_files(target)) - {target / name for name in preserved}
    if edited:
        raise InputError(
            f"Redrawing would discard the edits to {listed(sorted(edited))}. Redraw into a new "
            "directory with out=DIRECTORY, or pass overwrite=True."
        )
