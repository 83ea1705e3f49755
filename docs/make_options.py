"""Write docs/options.md from the config classes' defaults and their docstrings' Attributes."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from erclab.experiments.config import STUDIES
from erclab.experiments.overrides import compose_config, to_options
from erclab.primitives.settings import PRESETS

PAGE = Path(__file__).with_name("options.md")

_OPENING = """# Options

<!-- Written by docs/make_options.py from the config classes. Edit their docstrings, and run it. -->

Give options as `name=value`, and lists as `[a,b]`. `erclab study=NAME --help` prints one study's
defaults. [search.md](search.md#settings) has the choices for `gp.*`, and [sweeps.md](sweeps.md) the
config groups `cluster` and `experiment`.

Some options act only with others, as `data.factors` does with `events.model=fama_french`, or only
on some samples. If you set one to no effect, a caution names it and says why, and so does
`unused_options` in `results.json`.
"""
_COLUMNS = "The file's own name for a column. The roles: {}."

# For each row of the page, by its options and meaning: the default in each study that has it.
Rows = dict[tuple[tuple[str, ...], str], dict[str, str]]


def page() -> str:
    """The whole of options.md."""
    groups: dict[str, Rows] = {"": {}, "data": {}}
    for study in sorted(STUDIES, key=lambda name: name != "returns"):
        for names, meaning, default in _options(to_options(compose_config([f"study={study}"])), ""):
            group = names[0].rpartition(".")[0].partition(".")[0].removeprefix("cluster")
            shown = "`returns`" if names == ("study",) else default
            groups.setdefault(group, {}).setdefault((names, meaning), {})[study] = shown
    index = [
        f"| `{study}` | "
        + ", ".join(f"[`{g}`](#{g})" for g, rows in groups.items() if g and study in _studies(rows))
        + " |"
        for study in STUDIES
    ]
    contents = "\n".join(["| Study | Its groups of options |", "| --- | --- |", *index]) + "\n"
    return "\n".join([_OPENING, contents, *(_section(*group) for group in groups.items())])


def _options(config: Any, prefix: str) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """Names, meaning and defaults. Options that one entry of a docstring describes share a row."""
    meanings, entries = _meanings(type(config)), dict[str, list[str]]()
    for name in (field.name for field in fields(config)):
        if is_dataclass(getattr(config, name)):
            continue
        if name not in meanings:
            raise SystemExit(f"Describe {name} under Attributes in {type(config)}'s docstring.")
        entries.setdefault(meanings[name], []).append(name)
    for meaning, names in entries.items():
        default = ", ".join(_typed(getattr(config, name)) for name in names)
        yield tuple(prefix + name for name in names), meaning, default
    for name, inner in vars(config).items():
        if name == "columns":
            roles = ", ".join(f"`{field.name.removesuffix('_')}`" for field in fields(inner))
            yield (f"{prefix}columns.ROLE",), _COLUMNS.format(roles), _typed(None)
        elif is_dataclass(inner):
            yield from _options(inner, f"{prefix}{name}.")


def _meanings(schema: type) -> dict[str, str]:
    meanings = {}
    for ancestor in reversed(schema.__mro__):
        attributes = inspect.cleandoc(ancestor.__doc__ or "").partition("----------\n")[2]
        for names, text in re.findall(r"(?m)^(\w[\w, ]*)\n((?:    .*\n?)+)", attributes):
            words = re.sub(r'"(\w+)"', r"`\1`", " ".join(text.split()).replace("``", "`"))
            words = re.sub(r"\bNone\b", "`null`", words)
            meanings |= dict.fromkeys(names.split(", "), words.replace("|", r"\|"))
    return meanings


def _typed(value: Any) -> str:
    """A default as it is typed on the command line."""
    if isinstance(value, list | tuple):
        return f"`[{','.join(map(str, value))}]`"
    return (
        "`null`"
        if value is None
        else f"`{str(value).lower() if isinstance(value, bool) else value}`"
    )


def _studies(rows: Rows) -> list[str]:
    return list(dict.fromkeys(study for defaults in rows.values() for study in defaults))


def _section(group: str, rows: Rows) -> str:
    extra = {"data": "Studies", "gp": "With `gp=paper`"}.get(group)
    headings = ["Option", "Default", *[extra] * bool(extra), "Meaning"]
    lines = [headings, ["---"] * len(headings)]
    for (names, meaning), defaults in sorted(rows.items()) if group == "data" else rows.items():
        usual = next(iter(defaults.values()))
        others = [f"in `{study}`: {value}" for study, value in defaults.items() if value != usual]
        cells = [", ".join(f"`{name}`" for name in names), "; ".join([usual, *others])]
        if group == "data":
            cells.append(", ".join(defaults))
        if group == "gp":
            paper = (getattr(PRESETS["paper"], name.removeprefix("gp.")) for name in names)
            cells.append(", ".join(map(_typed, paper)))
        lines.append([*cells, meaning])
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {f'`{group}`' if group else 'Every study'}\n\n{table}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
