"""Calls pyoperon in a subprocess, since it has no build for the Python that erclab requires.

python3.14 -m venv operon && operon/bin/pip install pyoperon scikit-learn
"""

import argparse
import pickle
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Takes the name of a method of `operon_worker.Worker` and its arguments, and returns its result.
type OperonCall = Callable[..., Any]


def add_operon_option(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """Add ``--operon-python`` to a benchmark's options."""
    parser.add_argument(
        "--operon-python",
        type=_find_interpreter,
        required=required,
        help="an interpreter with pyoperon and scikit-learn, such as operon/bin/python",
    )


@contextmanager
def start_operon(interpreter: str) -> Iterator[OperonCall]:
    """Start `operon_worker.py` under ``interpreter``, and yield the function that calls it."""
    command = [interpreter, "-E", str(Path(__file__).with_name("operon_worker.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call_worker(method: str, *arguments: Any) -> Any:
            try:
                pickle.dump((method, arguments), process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except EOFError, BrokenPipeError:
                raise SystemExit(f"pyoperon failed under {interpreter}; see above.") from None

        try:
            yield call_worker
        finally:
            process.kill()


def _find_interpreter(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return path
