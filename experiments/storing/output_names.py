"""The names of the files that a study can write, known before it runs."""

from collections.abc import Collection
from functools import cache
from importlib import resources

import yaml

_TEMPLATES = {
    "files": ("{}",),
    "tables": ("tables/{}.csv", "tables/{}.tex", "tables/{}_formatted.csv"),
    "figures": ("figures/{}.png", "figures/{}.pdf"),
}


def list_output_patterns(study: str, input_options: Collection[str]) -> list[str]:
    """Return a glob pattern for each file that a study can write.

    Parameters
    ----------
    study
        The study's name.
    input_options
        The names of the file options below ``data`` that are set.

    Returns
    -------
    list of str
        Patterns relative to the output directory, from ``output_names.yaml``.
    """
    builds_events = study == "returns" and "earnings" in input_options
    return _expand_entry("returns_from_downloads" if builds_events else study)


def _expand_entry(entry_name: str) -> list[str]:
    entry = _load_entries()[entry_name]
    included = [pattern for name in entry.get("include", ()) for pattern in _expand_entry(name)]
    return included + [
        template.format(name)
        for kind, templates in _TEMPLATES.items()
        for name in entry.get(kind, ())
        for template in templates
    ]


@cache
def _load_entries() -> dict[str, dict[str, list[str]]]:
    return yaml.safe_load((resources.files(__package__) / "output_names.yaml").read_bytes())
