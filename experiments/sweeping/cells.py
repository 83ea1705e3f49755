"""The cells that a sweep's overrides stand for, known before Hydra composes them."""

import itertools
import math
from contextlib import suppress

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, ValueType

from erclab.primitives.errors import InputError

MAX_CELLS = 20_000


def cells_of(overrides: list[str]) -> list[list[str]]:
    """Each cell's overrides, as Hydra's basic sweeper will write them."""
    return [list(cell) for cell in itertools.product(*_values(overrides))]


def require_few_cells(arguments: list[str]) -> None:
    """Refuse a sweep that Hydra would need hours just to compose."""
    overrides = [text for text in arguments if "=" in text and not text.startswith("-")]
    if math.prod(map(len, _values(overrides))) > MAX_CELLS:
        raise InputError(
            f"The sweep has over {MAX_CELLS:,} cells. Split it, or sweep fewer values."
        )


def with_first_study(arguments: list[str]) -> list[str]:
    """Name a swept study's first value too, ahead of the sweep, which then replaces it.

    Hydra would check the other options against the default study, which need not have them.
    """
    named = []
    for text in arguments:
        is_swept = text.startswith(("study=", "experiment=")) and len(_values([text])[0]) > 1
        named += [_values([text])[0][0], text] if is_swept else [text]
    return named


def _values(overrides: list[str]) -> list[list[str]]:
    hydra = GlobalHydra.instance().hydra
    parser = OverridesParser.create(hydra.config_loader if hydra else None)
    return list(
        {o.get_key_element(): _choices(o) for o in parser.parse_overrides(overrides)}.values()
    )


def _choices(override: Override) -> list[str]:
    if override.value_type == ValueType.GLOB_CHOICE_SWEEP and override.config_loader is None:
        return [str(override.input_line)]  # Hydra has yet to find the configs
    if not override.is_sweep_override():
        return [f"{override.get_key_element()}={override.get_value_element_as_str()}"]
    texts = []
    with suppress(ValueError):  # a step of 0
        texts = list(itertools.islice(override.sweep_string_iterator(), MAX_CELLS + 1))
    if not texts:
        raise InputError(f"{override.input_line} gives no value to sweep. Check its arguments.")
    return [f"{override.get_key_element()}={text}" for text in texts]
