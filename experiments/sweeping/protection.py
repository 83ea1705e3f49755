"""Checks that a sweep replaces neither the user's files nor the inputs of its own cells."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, open_dict

from erclab.experiments.overrides import hydra_errors, option_types, to_options
from erclab.experiments.sweeping.ledger import common_to
from erclab.primitives.errors import InputError
lazy from erclab.experiments.running import find_sources
lazy from erclab.experiments.storing.input_files import list_input_files, select_saved_inputs


def check_multirun_file(config: DictConfig) -> None:
    """Refuse to let Hydra replace a ``multirun.yaml`` that is the user's, or that it has read.

    Parameters
    ----------
    config
        The sweep's config, with its ``hydra`` node.

    Raises
    ------
    InputError
        If the file exists in the sweep's directory, unless it is only an earlier sweep's record.
    """
    file = Path(config.hydra.sweep.dir, "multirun.yaml")
    if not file.exists(follow_symlinks=False):
        return
    if not _is_sweep_record(file):
        raise InputError(f"{file} is not erclab's to replace. Choose another out.")
    if any(path.is_file() and path.samefile(file) for path in _list_config_files(config)):
        raise InputError(
            f"This sweep reads {file} as a config, and would replace it. Choose another out."
        )


def list_shared_inputs(config: DictConfig, cells: Sequence[Sequence[str]]) -> dict[Path, str]:
    """Return the files of saved cells that any cell of this sweep reads.

    With ``overwrite=true``, one cell could otherwise replace the input of another.

    Parameters
    ----------
    config
        The sweep's config, with its ``hydra`` node.
    cells
        Each cell's overrides.

    Returns
    -------
    dict
        For each file's absolute path, a description of the setting that names it.
    """
    directories = [path.parent for path in Path(config.hydra.sweep.dir).glob("*/manifest.json")]
    swept = {text.partition("=")[0].lstrip("+") for text in set().union(*cells) - common_to(cells)}
    # A swept config group, which is not among the options, can set overwrite too.
    may_overwrite = config.overwrite or swept - (option_types().keys() - {"overwrite"})
    if not directories or not may_overwrite:
        return {}
    input_files: dict[Path, str] = {}
    loader = GlobalHydra.instance().config_loader()
    for overrides in cells:
        # A cell with invalid options reads nothing, and reports the error when it runs.
        with suppress(InputError, OSError), hydra_errors():
            cell_config = loader.load_sweep_config(config, list(overrides))
            HydraConfig.instance().set_config(cell_config)
            with open_dict(cell_config):
                del cell_config["hydra"]
            options = to_options(cell_config)
            input_files |= list_input_files(options, find_sources(options, {}))
    HydraConfig.instance().set_config(config)
    shared_inputs = select_saved_inputs(input_files, directories)
    return {file.absolute(): origin for file, origin in shared_inputs.items()}


def _is_sweep_record(file: Path) -> bool:
    try:
        callbacks = yaml.safe_load(file.read_bytes())["hydra"]["callbacks"]
        return callbacks["sweep"]["_target_"].startswith("erclab.")
    except OSError, yaml.YAMLError, LookupError, TypeError, AttributeError:
        return False


def _list_config_files(config: DictConfig) -> list[Path]:
    """Return the paths at which Hydra looks for the primary config and the chosen groups."""
    runtime = config.hydra.runtime
    names = [f"{group}/{choice}" for group, choice in runtime.choices.items()]
    return [
        Path(source.path, f"{name.removesuffix('.yaml')}.yaml")
        for source in runtime.config_sources
        if source.schema == "file"
        for name in (config.hydra.job.config_name, *names)
    ]
