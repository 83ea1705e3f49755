"""The examples in the manual run as they are written."""

import importlib
import inspect
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from erclab.experiments.overrides import compose_config, prepare, to_options
from erclab.experiments.sweeping.cells import cells_of
from erclab.primitives import InputError

ROOT = Path(__file__).parents[1]
PAGES = ["README.md"]
PAGES += [
    f"docs/{name}.md"
    for name in ("erc", "validation", "python", "search", "simulations", "sweeps", "results")
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


def test_commands_have_valid_options():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    lines = "".join(page.read_text("utf-8") for page in pages).replace("\\\n", "")
    commands = [
        shlex.split(line, comments=True)
        for line in re.findall(r"(?m)^erclab (?:-m )?\S*=.*|^erclab .gp.*", lines)
    ]
    single_runs = [words[1:] for words in commands if "-m" not in words]
    assert len(single_runs) > 5
    for overrides in single_runs:
        to_options(compose_config(overrides))
    for sweep in (words[2:] for words in commands if words[1] == "-m"):
        cell = cells_of([prepare(override, is_sweep=True) for override in sweep])[-1]
        cell = [*cell, "hydra.sweeper.params=null"]
        if launcher := [text for text in cell if re.match("hydra[./]launcher", text)]:
            with pytest.raises(InputError, match="only to a sweep"):  # raised once they compose
                compose_config(cell)
        to_options(compose_config([text for text in cell if text not in launcher]))


@pytest.mark.parametrize("package", ["primitives", "analysis", "experiments"])
def test_every_public_name_imports(package):
    module = importlib.import_module(f"erclab.{package}")
    names = re.findall(r" as (\w+)", (ROOT / package / "__init__.py").read_text())
    assert sorted(names) == module.__all__
    assert not any(inspect.ismodule(getattr(module, name)) for name in names)


def test_every_package_reaches_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = [ROOT / folder for folder in listed["package-dir"].values()]
    found = [file.parent.relative_to(ROOT) for top in folders for file in top.rglob("__init__.py")]
    assert sorted(".".join(["erclab", *path.parts]) for path in found) == sorted(listed["packages"])
