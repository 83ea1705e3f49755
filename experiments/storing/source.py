"""The code that decides a study's results: erclab's, its libraries', and the user's operators.

The version number stays the same from one commit to the next, so the source itself is hashed.
"""

import ast
import hashlib
import re
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from importlib import invalidate_caches, metadata, resources, util
from pathlib import Path
from typing import Any

from erclab.primitives.definitions import resolve_operators
from erclab.primitives.operators import Operator
from erclab.primitives.settings import SearchSettings

_PACKAGES = ("erclab", "deap", "numba", "numpy", "pandas", "scikit-learn", "scipy", "sympy")
_FOLDERS = ("primitives", "analysis", "experiments", "conf")
_NOT_THE_USER_S = {"erclab", "deap", *sys.stdlib_module_names} - {"__main__"}
# Other names below deap reach further: gp.compile evaluates text, and gp.sys is sys.
_DEAP_OPERATOR = re.compile(r"deap\.(gp\.(cx|mut|gen)|tools\.(cx|mut|sel))[A-Z]\w*")

# Each of the user's files, as the last study in this process found it.
_last_read: dict[Path, bytes] = {}


@cache
def versions() -> dict[str, str]:
    """Of erclab, and of the libraries that compute for it."""
    return {name: metadata.version(name) for name in _PACKAGES}


@cache
def erclab_digest() -> str:
    """A hash of erclab's files and its libraries' versions, the same wherever they lie."""
    digest = hashlib.sha256(repr((sys.version_info[:2], versions())).encode())
    for name in _FOLDERS:
        folder = Path(str(resources.files(f"erclab.{name}")))
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
        for relative in sorted(files):
            if relative.endswith((".py", ".yaml", ".jinja")):
                digest.update(f"{relative}\0{files[relative].read_text('utf-8')}\0".encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class OwnCode:
    """The user's modules that a study's settings name, and those of theirs that these import.

    Attributes
    ----------
    sources
        For each folder on the import path, its files' contents by relative path.
    is_whole
        False if a module has no source file, as a notebook has none.
    """

    sources: dict[str, dict[str, bytes]] = field(default_factory=dict)
    is_whole: bool = True

    @classmethod
    def of(cls, options: Any) -> OwnCode:
        named = {re.split("[.:]", path)[0] for path in import_paths(options)} - _NOT_THE_USER_S
        sources: dict[str, dict[str, bytes]] = {}
        waiting, seen, is_whole = sorted(named), set(_NOT_THE_USER_S), True
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            root, files = _source_files(name)
            is_whole &= bool(files) or name not in named or name not in sys.modules
            is_installed = bool({"site-packages", "dist-packages"} & set(root.parts))
            for file in files if name in named or not is_installed else ():
                source = file.read_bytes()
                sources.setdefault(str(root), {})[file.relative_to(root).as_posix()] = source
                waiting += [] if is_installed else _imports(source)
        return cls(sources, is_whole)

    def digest(self) -> str:
        """A hash of the sources. Code that cannot be read is never the same as any other."""
        files = sorted(file for files in self.sources.values() for file in files.items())
        return hashlib.sha256(repr(files if self.is_whole else uuid.uuid4()).encode()).hexdigest()

    def file_digests(self) -> dict[str, str]:
        """A hash of each file, by its path below the import path."""
        files = (file for files in self.sources.values() for file in files.items())
        return {name: hashlib.sha256(source).hexdigest() for name, source in files}

    def load_edits(self) -> None:
        """After an edit in a notebook or a sweep, the old code would run under the new key."""
        now = {Path(root, n): s for root, files in self.sources.items() for n, s in files.items()}
        if any(_last_read.get(path, source) != source for path, source in now.items()):
            self.install()
        _last_read.update(now)

    def install(self) -> None:
        """Make these very sources the ones that are imported."""
        for root, files in self.sources.items():
            paths = {Path(root, name): source for name, source in files.items()}
            if not all(path.is_file() and path.read_bytes() == paths[path] for path in paths):
                root = tempfile.mkdtemp(prefix="erclab-operators-")
                for name, source in files.items():
                    Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(root, name).write_bytes(source)
            tops = {re.split("[./]", name)[0] for name in files}
            for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
                del sys.modules[name]
            invalidate_caches()
            if any(_source_files(top)[0] != Path(root) for top in tops):
                sys.path.insert(0, root)


def own_operators(options: Any) -> dict[str, Operator]:
    """The operators of the user's own that a study's settings name."""
    chosen = (resolve_operators(settings.operators)[0] for settings in _searches(options))
    return {item.name: item for items in chosen for item in items if not item.is_built_in}


def import_paths(options: Any) -> list[str]:
    """All that a study's settings would import, but for DEAP's operators. This imports nothing."""
    paths: list[str] = []
    for option in fields(options):
        value = getattr(options, option.name)
        if option.name == "operators":
            paths += _paths_in_list(value)
        elif option.name in ("select", "mate", "mutate") and isinstance(value, str):
            with suppress(SyntaxError, ValueError):  # the search will refuse it
                paths += _paths_in_call(ast.parse(value.strip(), mode="eval"))
        elif is_dataclass(value):
            paths += import_paths(value)
    return [path for path in dict.fromkeys(paths) if not _DEAP_OPERATOR.fullmatch(path)]


def _paths_in_list(choice: Any) -> Iterator[str]:
    """As `resolve_operators` reads it."""
    if isinstance(choice, list | tuple):
        for item in choice:
            yield from _paths_in_list(item)
    elif isinstance(choice, str) and "." in choice and "=" not in choice:
        yield choice


def _paths_in_call(node: ast.AST) -> Iterator[str]:
    """As `primitives.stock` reads it."""
    if isinstance(node, ast.Attribute):
        path = ast.unparse(node)
        yield f"deap.{path}" if path.startswith(("gp.", "tools.")) else path
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths_in_call(child)


def _searches(options: Any) -> Iterator[SearchSettings]:
    if isinstance(options, SearchSettings):
        yield options
    elif is_dataclass(options):
        for option in fields(options):
            yield from _searches(getattr(options, option.name))


def _source_files(name: str) -> tuple[Path, list[Path]]:
    """The folder in which Python finds a top-level module, and the module's files."""
    try:
        spec = None if name == "__main__" else util.find_spec(name)
    except ValueError:  # made in memory
        spec = None
    if spec and spec.submodule_search_locations:
        package = Path(next(iter(spec.submodule_search_locations)))
        return package.parent, sorted(package.rglob("*.py"))
    if spec and spec.origin and spec.origin.endswith(".py"):
        return Path(spec.origin).parent, [Path(spec.origin)]
    return Path(), []


def _imports(source: bytes) -> Iterable[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:  # importing it will say so, if it is ever imported
        return []
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level]
    return [name.partition(".")[0] for name in names]
