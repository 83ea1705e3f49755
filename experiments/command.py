"""The ``erclab`` command: a Hydra application."""

import argparse
import contextlib
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from erclab.experiments.config import register_schemas
from erclab.experiments.overrides import (
    check_no_sweep_settings,
    hydra_errors,
    own_groups,
    own_hydra,
    prepare,
    to_options,
)
from erclab.experiments.sweeping.callback import Sweep, callback_errors
from erclab.experiments.sweeping.cells import require_few_cells, with_first_study
from erclab.experiments.sweeping.ledger import FAILED, FINISHED, REUSED, Entry
from erclab.experiments.sweeping.progress import SweepProgress
from erclab.primitives.errors import InputError
lazy from erclab.experiments.running import execute

_INTERRUPTED = 130
_FAILURES: list[Exception] = []


def main() -> None:
    """Run the command line. Only this function exits, so one bad cell cannot end a sweep."""
    # Last, so that `gp.operators=mine.soft` is found and the user's files shadow nothing.
    sys.path.append(str(Path.cwd()))
    try:
        _run_hydra(sys.argv[1:], progress=True)
    except (InputError, OSError) as error:
        sys.exit(f"erclab: {error}")
    except KeyboardInterrupt:
        print(
            "erclab: interrupted. The same command will do only what is missing.", file=sys.stderr
        )
        sys.exit(_INTERRUPTED)


def run_sweep(
    *overrides: str, progress: bool = False, config_dir: str | Path | None = None
) -> list[Path]:
    """Run a sweep as ``erclab -m`` does, and give its cells' folders.

    If a cell fails, the others go on, and an `InputError` follows them.

    Parameters
    ----------
    *overrides
        As on the command line, such as ``"study=simulation", "simulation.snr=80,5", "out=grid"``.
    config_dir
        A folder of your own configs, as ``--config-dir``.
    """
    own = [] if config_dir is None else [f"--config-dir={Path(config_dir).expanduser()}"]
    with own_hydra():
        return _run_hydra(["-m", *own, *overrides], progress)


def _run_hydra(arguments: Sequence[str], progress: bool) -> list[Path]:
    register_schemas()
    flags = argparse.ArgumentParser("erclab", add_help=False, allow_abbrev=False)
    flags.add_argument("-m", "--multirun", action="store_true")
    flags.add_argument("-cd", "--config-dir")
    flags.add_argument("-c")  # or it would be read as short for -cd
    given = flags.parse_known_args(arguments)[0]
    groups = own_groups(given.config_dir)
    prepared = [prepare(argument, given.multirun, groups) for argument in arguments]
    if given.multirun:
        with hydra_errors():
            require_few_cells(prepared)
            prepared = with_first_study(prepared)
    # Hydra takes overrides only in one row, with no flag among them.
    prepared.sort(key=lambda argument: argument in ("-m", "--multirun"), reverse=True)
    with (
        SweepProgress(progress) as sweep,
        hydra_errors(),
        callback_errors(),
        _hydra_environment(prepared),
    ):
        hydra.main("pkg://erclab.conf", "config", version_base="1.3")(_run_job)()
    if _FAILURES:
        raise _FAILURES.pop()
    return sweep.folders()


def _run_job(config: DictConfig) -> None:
    """One study, or one cell. An error raised through Hydra would get a second message."""
    overrides, sweep = list(HydraConfig.get().overrides.task), Sweep.current
    try:
        if sweep is None:
            check_no_sweep_settings(HydraConfig.get(), "Add -m")
        entry = _execute(config, overrides, sweep)
    except Exception as error:
        if sweep is None:
            _FAILURES.append(error)
            return
        is_expected = isinstance(error, InputError | OSError)
        entry = Entry(overrides, FAILED, str(error) if is_expected else traceback.format_exc())
    if sweep is not None:
        sweep.report(entry)
        return
    print(entry.message)
    if entry.state == FAILED:
        _FAILURES.append(InputError("the check did not pass; see above."))


def _execute(config: DictConfig, overrides: list[str], sweep: Sweep | None) -> Entry:
    options = to_options(config)
    cell, sweep_inputs = None, sweep.input_files if sweep else {}
    if sweep is not None:
        options = replace(options, jobs=sweep.limit(options.jobs))
        cell = [text for text in overrides if text not in sweep.common]
    # The bars of cells that run side by side would write over each other.
    has_bars = not (sweep and sweep.is_launched) and SweepProgress.current.is_shown
    result, was_saved = execute(
        options,
        overrides=overrides,
        cell=cell,
        sweep_inputs=sweep_inputs,
        save=True,
        progress=has_bars,
    )
    report = f"Report{', from an earlier run' * was_saved}: {result.folder}{os.sep}report.html"
    state = FAILED if result.failed else REUSED if was_saved else FINISHED
    return Entry(overrides, state, f"{result.summary()}\n{report}", str(result.folder))


@contextlib.contextmanager
def _hydra_environment(arguments: list[str]) -> Iterator[None]:
    """Hydra reads sys.argv, and without this variable prints tracebacks and exits by itself."""
    with (
        mock.patch.object(sys, "argv", ["erclab", *arguments]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        # argparse checks help strings, and one of Hydra 1.3's is not a string.
        mock.patch.object(argparse.ArgumentParser, "_check_help"),
    ):
        yield
