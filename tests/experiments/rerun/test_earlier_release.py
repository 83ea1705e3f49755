"""A rerun explains why a study that an earlier release saved comes out differently."""

import json
import shutil
from pathlib import Path

import pytest

from erclab.analysis import simulate_events
from erclab.experiments import rerun_study
from erclab.primitives import InputError

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def directory(tmp_path):
    """The stored study=apply, with the formula that it read and other rows as its input."""
    for study in "apply", "returns":
        shutil.unpack_archive(STORED / f"version_1_{study}.tar.xz", tmp_path / study)
    simulate_events(70).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "apply"


def test_the_summary_names_each_possible_cause(directory):
    manifest = json.loads((directory / "manifest.json").read_bytes())
    manifest["versions"]["numpy"] = "1.0"
    del manifest["config"]["apply"]
    manifest["config"]["data"]["removed"] = 1
    (directory / "manifest.json").write_text(json.dumps(manifest))
    result = rerun_study(directory, inputs=directory.parent)
    assert result.failed
    assert "apply" in result.results["new_options"]
    for text in [
        "rows was 80 and is now 70",
        "data.path is not as it was",
        "data.removed no longer exists",
        "numpy 1.0 to ",
        "took their defaults",
        "with the erclab that saved them",
    ]:
        assert text in result.summary()


def test_a_refused_rerun_gives_the_command_that_accepts_options(directory):
    (directory.parent / "new.csv").write_text("unknown\n1\n2\n")
    command = "erclab study=apply data.formula=returns data.path=new.csv"
    with pytest.raises(InputError, match=f"(?s)saved settings.*'surprise'.*{command}$"):
        rerun_study(directory, inputs=directory.parent)
