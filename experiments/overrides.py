"""Overrides as people type them, turned into ones that Hydra accepts, and checked first."""

import dataclasses
import keyword
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

import yaml
from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from erclab.experiments.config import STUDIES, register_schemas, resolve_null, study_module
from erclab.primitives.errors import InputError, suggest

_OVERRIDE = re.compile(r"(\+{0,2})([\w.]+)=(.*)", re.DOTALL)
_GROUPS = {"study", "gp", "data", "cluster", "experiment"}
_BARE_WORD = re.compile(r"null|\$\{.*|'.*'|\".*\"|choice\(.*\)", re.DOTALL)


def prepare(override: str, is_sweep: bool = False, groups: Collection[str] = ()) -> str:
    """Quote a value that is text, and refuse an option that no study has.

    Hydra's grammar refuses ``events (1).csv`` and ``a+b*atan(c*x)``, and reads ``2024_01`` as a
    number. In a sweep, commas outside brackets still separate values. ``groups`` are the user's
    own config groups.
    """
    match = _OVERRIDE.fullmatch(override)
    if not match or match[2] in {*_GROUPS, *groups} or match[2].startswith("hydra."):
        return override
    prefix, option, value = match.groups()
    if keyword.iskeyword(option.rpartition(".")[2]):
        return prepare(f"{prefix}{option}_={value}", is_sweep)  # no field can be named `return`
    types = option_types()
    if option not in types:
        raise InputError(f"There is no option {option!r}. {_nearest_option(option, types)}")
    if not {str, Any} & _parts(types[option]):
        return override
    values = _split(value) if is_sweep else [value]
    quoted = (_quote(resolve_null(option, item), types[option]) for item in values)
    return f"{prefix}{option}={','.join(quoted)}"


def own_groups(config_dir: str | Path | None) -> list[str]:
    """The config groups in a user's folder."""
    if config_dir is None:
        return []
    if not (folder := Path(config_dir).expanduser()).is_dir():
        raise InputError(f"The config folder {config_dir} does not exist. Check its name.")
    return [path.name for path in folder.iterdir() if path.is_dir()]


def compose_config(overrides: Sequence[str], config_dir: str | Path | None = None) -> DictConfig:
    """The config of the one study that the command would run."""
    register_schemas()
    groups = own_groups(config_dir)
    prepared = [prepare(override, groups=groups) for override in overrides]
    if config_dir is not None:
        path = QuotedString(f"file://{Path(config_dir).expanduser().resolve()}", Quote.single)
        prepared.append(f"hydra.searchpath=[{path.with_quotes()}]")
    with own_hydra(), hydra_errors(), initialize_config_module("erclab.conf", version_base="1.3"):
        config = compose("config", prepared, return_hydra_config=True)
    if config.hydra.sweeper.get("params"):
        raise InputError(
            f"experiment={config.hydra.runtime.choices.experiment} is a sweep. Use run_sweep."
        )
    check_no_sweep_settings(config.hydra, "Use run_sweep")
    with open_dict(config):
        del config["hydra"]
    return config


def check_no_sweep_settings(hydra_config: Any, fix: str) -> None:
    """Refuse settings of a single run that Hydra applies only to a sweep.

    Parameters
    ----------
    hydra_config
        The ``hydra`` node of the run's config.
    fix
        How to start a sweep, as the beginning of a sentence.

    Raises
    ------
    InputError
        If a launcher, a sweeper or swept values are set.
    """
    choices = hydra_config.runtime.choices
    for group in ("hydra/launcher", "hydra/sweeper"):
        if (choice := choices.get(group, "basic")) != "basic":
            raise InputError(
                f"{group}={choice} applies only to a sweep. {fix}, which also takes a single "
                f"cell; or set {group}=basic to run the study in this process."
            )
    if swept := hydra_config.sweeper.get("params"):
        raise InputError(f"hydra.sweeper.params sweeps {', '.join(swept)}. {fix}.")


@contextmanager
def own_hydra() -> Iterator[None]:
    """A script may be a Hydra application itself, and must get its own instance back."""
    hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = hydra


def to_options(config: DictConfig) -> Any:
    """A composed config as its study's dataclass, which checks the values."""
    with hydra_errors():
        return OmegaConf.to_object(config)


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's complaints into one plain message."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        known = suggest(name, error.options) if error.options else "Check its name and folder."
        if group == "hydra/launcher":
            known += " Launchers come with: pip install 'erclab[cluster]'."
        raise InputError(f"There is no config {group}={name}. {known}") from None
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read {error.override!r}. Write options as name=value, with no spaces around "
            "the = sign, and quote a value that has spaces."
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"A config is not valid YAML: {' '.join(str(error).split())}.") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_explain(error)) from None


@cache
def option_types() -> dict[str, Any]:
    """The type of each dotted option of any study."""

    def walk(schema: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, hint in get_type_hints(schema).items():
            yield prefix + name, hint
            if dataclasses.is_dataclass(hint):
                yield from walk(hint, f"{prefix}{name}.")

    return dict(item for s in STUDIES for item in walk(study_module(s, "config").Config, ""))


def _nearest_option(option: str, known: dict[str, Any]) -> str:
    last = option.rpartition(".")[2]
    same_name = [name for name in known if name.rpartition(".")[2] == last]
    if same_name:
        return f"Did you mean {' or '.join(map(repr, same_name))}?"
    return suggest(option, known)


def _explain(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    first_line, option = str(cause).splitlines()[0], getattr(cause, "full_key", None)
    if first_line.startswith("Ambiguous value"):
        return f"{first_line}. To sweep over several values, add -m."
    if first_line.startswith("Key "):
        if option in option_types():
            return f"The option {option!r} belongs to another study. Set study, or leave it out."
        return f"There is no option {option!r}. {_nearest_option(str(option), option_types())}"
    return f"{option}: {first_line}. Give a value of that type." if option else first_line


def _parts(hint: Any) -> set[Any]:
    return {hint}.union(*map(_parts, get_args(hint)))


def _quote(value: str, hint: Any) -> str:
    if _BARE_WORD.fullmatch(value):
        return value
    takes_list = hint is Any or list[str] in _parts(hint)
    if takes_list and value.startswith("[") and value.endswith("]"):
        return f"[{','.join(_quote(item.strip(), str) for item in _split(value[1:-1]) if item)}]"
    if takes_list and (len(_split(value)) > 1 or hint == list[str]):
        return _quote(f"[{value}]", hint)
    return QuotedString(value, Quote.single).with_quotes()


def _split(value: str) -> list[str]:
    """At the commas that are outside brackets, and outside quotes that open a value."""
    items, depth, quote = [""], 0, ""
    for character in value:
        if character == quote or (character in "'\"" and not items[-1].strip()):
            quote = "" if quote else character
        depth += 0 if quote else (character in "([{") - (character in ")]}")
        if character == "," and not depth and not quote:
            items.append("")
        else:
            items[-1] += character
    return items
