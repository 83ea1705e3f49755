"""The options that all studies share, and how studies make theirs known to Hydra.

A study named ``x`` is the file ``conf/study/x.yaml`` and the package ``experiments/x``. That has
``config.Config``, ``study.run`` and ``report.render``. Only the first is imported at start-up.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from erclab.primitives.errors import InputError, require_between, require_one_of
from erclab.primitives.settings import PRESETS

STUDIES = tuple(
    sorted(
        file.name.removesuffix(".yaml")
        for file in (resources.files("erclab.conf") / "study").iterdir()
    )
)
# These say where and how fast a study runs, and cannot change its results.
RUN_OPTIONS = ("out", "overwrite", "jobs", "cluster")
# The value of data.columns.ROLE that disables an optional role. None means to find it by name.
NO_COLUMN = "none"


@dataclass
class FileFormat:
    """What to assume where a file is ambiguous.

    Attributes
    ----------
    encoding
        Any of Python's, such as "cp1251". None means to find it out from the file.
    decimal
        The decimal mark, ``.`` or ``,``, for a file with only numbers like 1,234.
    date_format
        For ambiguous dates, as in ``%d/%m/%Y``; or "excel", "sas" or "stata" for day numbers.
    """

    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None


class TableOptions(FileFormat):
    """A study's ``data``, whose ``columns`` is a dataclass of the user's name for each role."""

    columns: Any  # no field here, so that each study lists it after its files

    def named(self) -> dict[str, str]:
        """The roles that the user has named a column for. ``return_`` is the role ``return``."""
        columns = vars(self.columns).items()
        return {role.rstrip("_"): name for role, name in columns if name and name != NO_COLUMN}

    def list_disabled_roles(self) -> list[str]:
        """Return the roles that the user has set to `NO_COLUMN`."""
        return [role.rstrip("_") for role, name in vars(self.columns).items() if name == NO_COLUMN]


def resolve_null(option: str, value: str) -> str:
    """Return an override's value, with an explicit ``data.columns.ROLE=null`` as `NO_COLUMN`.

    Null is also these options' default, so only the override's text shows that it was asked for.
    """
    return NO_COLUMN if option.startswith("data.columns.") and value == "null" else value


def resolve_null_columns(columns: Mapping[str, str | None] | None) -> dict[str, str]:
    """Return a function's ``columns`` argument, with each explicit None as `NO_COLUMN`."""
    return {role: NO_COLUMN if name is None else name for role, name in (columns or {}).items()}


@dataclass
class Cluster:
    """Where units of work run.

    Attributes
    ----------
    backend
        Set by ``cluster=NAME``: "threads", "processes", "dask", or "local", which starts on threads
        and moves to processes once that pays.
    address, scheduler_file
        Either one names a running Dask scheduler.
    wait
        Seconds to wait for the scheduler, and for its first worker.
    """

    backend: str = "local"
    address: str | None = None
    scheduler_file: str | None = None
    wait: float = 60

    def __post_init__(self) -> None:
        require_one_of("cluster.backend", self.backend, ("local", "threads", "processes", "dask"))
        require_between("cluster.wait", self.wait, 0.1, 1_000_000)
        given = [name for name in ("address", "scheduler_file") if getattr(self, name)]
        if given and self.backend != "dask":
            raise InputError(f"cluster.{given[0]} names a Dask scheduler. Add cluster=dask.")
        if len(given) != 1 and self.backend == "dask":
            raise InputError(
                "cluster=dask needs one running scheduler. Set either "
                "cluster.address=tcp://HOST:8786 or cluster.scheduler_file=FILE."
            )


@dataclass
class StudyConfig:
    """The options of every study.

    Attributes
    ----------
    study
        Which study to run.
    out
        The folder for the results; in a sweep, for the cells' folders. None means a new folder
        below ``results``.
    overwrite
        Whether to replace a finished study of other settings, data or code.
    seed
        Decides every random draw.
    jobs
        How many cores of this machine to use; -1 means all. Results do not depend on it.
    """

    study: str = ""
    out: str | None = None
    overwrite: bool = False
    seed: int = 0
    jobs: int = 1
    cluster: Cluster = field(default_factory=Cluster)

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"seed is {self.seed}. Give a whole number of 0 or more.")
        if self.jobs == 0:
            raise InputError("jobs is 0. Give 1 or more, or -1 for every core.")


def study_module(study: str, part: str) -> ModuleType:
    """A study's "config", "study" or "report"."""
    return import_module(f"erclab.experiments.{study}.{part}")


def deciding(overrides: Iterable[str]) -> list[str]:
    """The overrides that can change a study's results."""
    return [text for text in overrides if re.split("[.=]", text.lstrip("+~"))[0] not in RUN_OPTIONS]


def without_folders(overrides: Iterable[str]) -> list[str]:
    """The deciding overrides, with each path below ``data`` cut to its file's name."""
    return [re.sub(r"^(data\.\w+='?).*[/\\]", r"\1", text) for text in deciding(overrides)]


def changed(options: Any, group: str, names: Iterable[str] | None = None) -> list[str]:
    """The dotted names of a group's options, or of some of them, that are not at their defaults."""
    usual = vars(type(options)())
    return [f"{group}.{n.rstrip('_')}" for n in names or usual if getattr(options, n) != usual[n]]


def out_folder(out: str | None) -> Path:
    """The folder that the option ``out`` names, or the default one."""
    return Path(out or "results").expanduser()


def register_schemas() -> None:
    """Put the typed configs where the YAML files in ``conf`` look for them."""
    OmegaConf.register_new_resolver("erclab.studies", lambda: ", ".join(STUDIES), replace=True)
    OmegaConf.register_new_resolver("erclab.folder", lambda out: str(out_folder(out)), replace=True)
    store = ConfigStore.instance()
    if isinstance(store.repo.get("schema"), _Uncopied):
        return
    store.repo["schema"] = _Uncopied(store.repo.get("schema", {}))
    for study in STUDIES:
        schema = _overridable(study_module(study, "config").Config(study=study))
        store.store(study, schema, group="schema", provider="erclab")
    for name, settings in PRESETS.items():
        store.store(name, _overridable(settings), group="schema/gp", provider="erclab")


class _Uncopied(dict[str, Any]):
    """Hydra copies its whole store twice for each cell, and then any config that it takes out."""

    def __deepcopy__(self, _memo: Any) -> _Uncopied:
        return self


def _overridable(options: Any) -> DictConfig:
    """OmegaConf makes a frozen dataclass read-only, which would refuse every override."""
    node = OmegaConf.structured(options)

    def unlock(part: DictConfig, source: Any) -> None:
        OmegaConf.set_readonly(part, None)
        for option in fields(source):
            if is_dataclass(inner := getattr(source, option.name)):
                unlock(part[option.name], inner)

    unlock(node, options)
    return node
