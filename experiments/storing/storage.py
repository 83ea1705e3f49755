"""A study's folder: checking that it is free, writing it, and reading it again."""

import csv
import glob
import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from erclab.experiments.config import STUDIES
from erclab.experiments.reporting.words import listed
from erclab.experiments.results import StudyResult, to_json
from erclab.experiments.storing.csv_text import from_csv, to_bytes
from erclab.experiments.storing.disk import write_durably
from erclab.primitives.errors import InputError

FORMAT_VERSION = 1

_MANIFEST, _RESULTS, _REPORT = "manifest.json", "results.json", "report.html"


def load_study(
    folder: str | Path,
    *,
    tables: Collection[str] | None = None,
    files: Collection[str] | None = None,
) -> StudyResult:
    """The study that was saved in a folder; if ``tables`` or ``files`` are named, only those."""
    folder = Path(folder).expanduser()
    if (manifest := read_manifest(folder)) is None:
        raise InputError(f"{folder} holds no finished study. Give the folder that has its report.")
    if manifest["format_version"] > FORMAT_VERSION or manifest["config"]["study"] not in STUDIES:
        raise InputError(f"{folder} was written by a later erclab. Upgrade to read it.")
    if not manifest["finished"]:
        raise InputError(f"Writing {folder} was cut short. Run its command again to finish it.")

    def read(name: str) -> Any:
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"{folder / _MANIFEST} lists {name}, outside its folder. Restore it.")
        if not (path := folder / name).is_file():
            raise InputError(f"{path} is missing. Run the study again.")
        try:
            if name in manifest["column_types"]:
                return from_csv(path, manifest["column_types"][name])
            return json.loads(path.read_bytes()) if name == _RESULTS else path.read_text("utf-8")
        except ValueError, csv.Error:
            raise InputError(
                f"{path} is not as erclab wrote it. Restore it, or run the study again with "
                "overwrite=true."
            ) from None

    results = read(_RESULTS)
    del results["format_version"], results["study"]
    frames = {
        n: read(f"tables/{n}.csv") for n in manifest["tables"] if tables is None or n in tables
    }
    extras = {n: read(n) for n in manifest["extra_files"] if files is None or n in files}
    if read_manifest(folder) != manifest:  # readers take no lock, since a folder may be read-only
        raise InputError(f"Another command changed {folder} while it was being read. Try again.")
    return StudyResult(manifest["config"]["study"], results, frames, extras, folder)


def holds_study(folder: Path, key: str) -> bool:
    """Whether the folder has this very study, with each of its files as it was written."""
    manifest = read_manifest(folder)
    if manifest is None or manifest["key"] != key or not manifest["finished"]:
        return False
    return not any(_changed_files(folder, manifest))


def list_study_files(directory: Path) -> list[Path]:
    """Return the files of the study in ``directory``, which saving another there would replace."""
    manifest = read_manifest(directory)
    return [directory / name for name in (_MANIFEST, *manifest["files"])] if manifest else []


def list_edited_files(directory: Path) -> list[Path]:
    """Return the files of a finished study whose contents differ from its manifest's digests."""
    manifest = read_manifest(directory)
    changed = _changed_files(directory, manifest) if manifest and manifest["finished"] else ()
    return [path for path in changed if path.is_file()]


def saved_studies(folder: Path) -> dict[Path, dict[str, Any]]:
    """The manifest of each finished study in a folder, or just below it.

    Summaries are left out, so that one can be kept inside its sweep.
    """
    manifests = {path: read_manifest(path) for path in (folder, *sorted(folder.iterdir()))}
    return {
        path: manifest
        for path, manifest in manifests.items()
        if manifest and manifest["finished"] and manifest["config"]["study"] != "summary"
    }


def check_overwrite_allowed(directory: Path, key: str, overwrite: bool) -> None:
    """Refuse to replace another study, or an edited file, unless ``overwrite`` is set.

    Raises
    ------
    InputError
        If ``directory`` holds a finished study with another ``key``, or with an edited file.
    """
    earlier = read_manifest(directory)
    if overwrite or earlier is None or not earlier["finished"]:
        return
    edited = listed(list_edited_files(directory))
    if earlier["key"] != key:
        raise InputError(
            f"{directory} holds a study with other settings, data or code. Choose another out, "
            f"or add overwrite=true{f', which also discards the edits to {edited}' * bool(edited)}."
        )
    if edited:
        raise InputError(
            f"{edited} has been edited since erclab wrote it. Move it elsewhere, or add "
            "overwrite=true to lose the edit."
        )


def check_paths_writable(directory: Path, patterns: Iterable[str]) -> None:
    """Refuse to replace a file that erclab did not write, or to write where it cannot.

    Parameters
    ----------
    directory
        The output directory.
    patterns
        Glob patterns of the files to write, relative to ``directory``.

    Raises
    ------
    InputError
        If a match is not a file of the study saved there, or its parent is not a writable
        directory.
    """
    owned, patterns = set(list_study_files(directory)), [_MANIFEST, *patterns]
    for parent in sorted({(directory / pattern).parent for pattern in patterns}):
        if not parent.exists(follow_symlinks=False):
            continue
        if not parent.is_dir():
            raise InputError(f"{parent} is not erclab's to replace. Choose another out.")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise InputError(f"{parent} is read-only. Make it writable, or choose another out.")
    matches = {path for pattern in patterns for path in directory.glob(pattern)}
    conflicts = sorted(path for path in matches | owned if path not in owned or path.is_dir())
    if conflicts:
        raise InputError(
            f"{listed(conflicts)} {'is' if len(conflicts) == 1 else 'are'} not erclab's to "
            "replace. Choose another out."
        )


def list_data_files(result: StudyResult) -> list[str]:
    """Return the relative paths of the files that `load_study` reads, besides the manifest."""
    return list(dict.fromkeys([_RESULTS, *_frames(result), *result.files]))


def render_files(result: StudyResult) -> dict[str, bytes]:
    """Every file of a study but its manifest, by relative path."""
    header = {"format_version": FORMAT_VERSION, "study": result.study}
    contents: dict[str, Any] = {
        _RESULTS: to_json(header | result.results),
        **_frames(result),
        **result.files,
        **result.report().files(),
    }
    return {name: to_bytes(content) for name, content in contents.items()}


def save(
    folder: Path,
    result: StudyResult,
    files: dict[str, bytes],
    manifest: dict[str, Any],
    scratch: Path | None = None,
    preserved: Collection[str] = (),
) -> None:
    """Write a study. Files are moved in only once all are whole, so a full disk loses nothing.

    The caller holds the directory's lock, and has checked that its study may be replaced.

    Until then they lie in ``scratch``, which is on the same disk; or else in a hidden folder.
    The ``preserved`` names of ``files`` are already in ``folder``, and are not written again.
    Any ``digests`` in ``manifest`` take precedence over those of ``files``.
    """
    check_paths_writable(folder, map(glob.escape, files))
    earlier = read_manifest(folder) or {"files": [], "finished": False}
    # A redrawn study may have no other copy, and loads from any mixture of its old and new files.
    is_same = earlier["finished"] and earlier["key"] == manifest["key"]
    whole = {
        "format_version": FORMAT_VERSION,
        **manifest,
        "finished": True,
        "files": list(files),
        "tables": list(result.tables),
        "extra_files": list(result.files),
        "column_types": {
            name: frame.dtypes.astype(str).to_dict() for name, frame in _frames(result).items()
        },
        "digests": {name: _digest(content) for name, content in files.items()}
        | manifest.get("digests", {}),
    }
    written = {name: content for name, content in files.items() if name not in preserved}
    kept = files if is_same else preserved
    # This goes in first, so that after a crash the files are known to be ours, and a mixture.
    partial = whole | {"finished": is_same, "files": sorted({*earlier["files"], *files})}
    moves = [
        (_MANIFEST, to_json(partial).encode()),
        *sorted(written.items(), key=lambda file: file[0] == _RESULTS),
        (_MANIFEST, to_json(whole).encode()),
    ]
    (scratch := scratch or folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=scratch) as staging:
        for place, (_, content) in enumerate(moves):
            write_durably(Path(staging, str(place)), content)
        for place, (name, _) in enumerate(moves):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(place)).replace(folder / name)
            if place == 0:
                _remove(folder, [n for n in earlier["files"] if n not in kept])


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The folder's manifest, if it has one that erclab wrote."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    is_ours = isinstance(manifest, dict) and {"format_version", "key", "files"} <= manifest.keys()
    return {"finished": True, "overrides": [], "digests": {}} | manifest if is_ours else None


def _remove(folder: Path, names: list[str]) -> None:
    for name in names:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)


def _changed_files(folder: Path, manifest: dict[str, Any]) -> Iterator[Path]:
    for name, digest in manifest["digests"].items():
        if not (path := folder / name).is_file() or _digest(path.read_bytes()) != digest:
            yield path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _frames(result: StudyResult) -> dict[str, pd.DataFrame]:
    tables = {f"tables/{name}.csv": table for name, table in result.tables.items()}
    return tables | {n: f for n, f in result.files.items() if isinstance(f, pd.DataFrame)}
