"""Units and finished studies come back from the disk as they went in, or not at all."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erclab.experiments import StudyResult, load_study, running
from erclab.experiments.overrides import compose_config, to_options
from erclab.experiments.storing import keys, source, storage
from erclab.experiments.work.packing import pack, unpack
from erclab.primitives import define_operator, parse_formula
from erclab.primitives.errors import InputError
from erclab.primitives.formula import Formula, Input

FRAME = pd.DataFrame(
    {
        "float": [0.1, np.nan, -np.inf],
        "int": np.array([1, 2, 3], np.int16),
        "text": ["a", None, "é\n"],
        "mixed": [1, "b", None],
        "date": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        "zoned": pd.to_datetime(["2020-01-01", None, "2021-01-01"]).tz_localize("Asia/Tokyo"),
        "kind": pd.Categorical(["y", "x", None], ["y", "x"], ordered=True),
        "count": pd.array([1, None, 3], "Int64"),
    },
    pd.Index(["f", "f", "g"], name="firm"),
)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME[:0],
        FRAME[[]],
        FRAME.set_index(["int", "text"]),
        pd.DataFrame(np.eye(2), columns=[0.5, 0.5]),
    ],
)
def test_a_frame_keeps_its_values_labels_and_types(frame):
    pd.testing.assert_frame_equal(unpack(pack(frame), {}), frame, check_exact=True)


def test_plain_values_keep_their_types():
    value = {1: (None, True, 2**70, -0.0, float("nan"), "a\nb", b"\0"), (2, "k"): [np.float32(0.1)]}
    assert repr(unpack(pack(value), {})) == repr(value)
    array = unpack(pack(np.arange(6.0).reshape(2, 3)[:, ::2]), {})
    assert array.tolist() == [[0, 2], [3, 5]]
    assert array.flags.writeable
    assert array.flags.c_contiguous


def test_a_formula_comes_back_with_the_user_s_own_operator():
    own = define_operator("square(u) = u*u*u")  # under a built-in one's name
    formulas = [parse_formula("a*atan(x)**2", ["x"]), Formula((own, Input("x")), ("x",))]
    assert unpack(pack(formulas), {"square": own}) == formulas


def test_nothing_but_plain_data_is_packed_or_built():
    @dataclass
    class Foreign:
        value: int = 0

    for value in Foreign(), print, {1}:
        with pytest.raises(TypeError, match="plain data"):
            pack(value)
    for path in ["subprocess", "Popen"], ["erclab.experiments.storing.storage", "Path"]:
        with pytest.raises(TypeError, match="not one of erclab's records"):
            unpack(json.dumps(["record", *path, ["dict", ["list"], ["list"]]]).encode(), {})


def save(folder, key):
    result = StudyResult("returns", {}, {"table": pd.DataFrame({"key": [key]})})
    results = {"format_version": 1, "study": "returns", "key": key}
    files = {
        "results.json": json.dumps(results).encode(),
        "tables/table.csv": f"key\n{key}\n".encode(),
        f"figures/{key}.png": b"",
    }
    storage.save(folder, result, files, {"key": key, "config": {"study": "returns"}})


@pytest.mark.parametrize("moved", range(5))
def test_a_kill_among_the_final_files_leaves_no_mixture_that_loads(tmp_path, monkeypatch, moved):
    save(tmp_path, "old")
    replace, left = Path.replace, iter(range(moved))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *paths: (next(left), replace(*paths)))
        with pytest.raises(StopIteration):
            save(tmp_path, "new")
    assert not storage.holds_study(tmp_path, "new")
    if moved:
        with pytest.raises(InputError, match="cut short"):
            load_study(tmp_path)
        assert not storage.saved_studies(tmp_path)
    else:
        assert storage.holds_study(tmp_path, "old")
    save(tmp_path, "new")
    assert load_study(tmp_path).tables["table"]["key"].tolist() == ["new"]
    assert [file.name for file in tmp_path.glob("figures/*")] == ["new.png"]


@pytest.mark.parametrize("moved", range(5))
def test_a_study_that_is_being_redrawn_loads_throughout(tmp_path, monkeypatch, moved):
    save(tmp_path, "same")
    replace, left = Path.replace, iter(range(moved))
    monkeypatch.setattr(Path, "replace", lambda *paths: (next(left), replace(*paths)))
    with pytest.raises(StopIteration):
        save(tmp_path, "same")
    assert load_study(tmp_path).tables["table"]["key"].tolist() == ["same"]


@pytest.mark.parametrize("name", ["results.json", "tables/table.csv"])
def test_a_spoiled_file_is_named(tmp_path, name):
    save(tmp_path, "key")
    (tmp_path / name).write_bytes(b'key\n"\xff')
    with pytest.raises(InputError, match=f"{Path(name).name} is not as erclab wrote it"):
        load_study(tmp_path)


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    save(study := tmp_path / "study", "key")
    (tmp_path / "notes.txt").write_text("mine")
    manifest = storage.read_manifest(study) | {"extra_files": ["../notes.txt"]}
    (study / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="outside its folder"):
        load_study(study)


def key_of(options, **sources):
    return keys.describe(options, sources, source.OwnCode.of(options), ())["key"]


def test_a_frame_s_key_covers_all_that_is_read_of_it():
    options, frame = to_options(compose_config([])), FRAME.drop(columns="date")
    frames = [
        frame,
        frame.set_axis(frame.index[::-1]),
        frame.rename_axis("date"),
        frame.assign(zoned=frame["zoned"].dt.tz_convert("UTC")),
        frame.assign(lists=[[1]] * 3),
        frame.assign(lists=[[1]] * 3, float=0.2),
    ]
    assert len({key_of(options, path=one) for one in frames}) == len(frames)
    assert key_of(options, path=frame) == key_of(options, path=frame.copy())


@pytest.mark.parametrize(
    ("overrides", "edited", "counts"),
    [
        (["gp.operators=[mine.soft]"], "tools.py", True),
        (["gp.operators=[tools.soft]"], "tools.py", True),
        (["gp.select=tools.selBest"], "tools.py", False),
        (["study=apply", "apply.operators=[mine.soft]"], "mine.py", True),
        (["study=apply"], "formula/formula.json", True),
    ],
)
def test_the_key_covers_the_user_s_files(tmp_path, monkeypatch, overrides, edited, counts):
    (tmp_path / "formula").mkdir()
    for name in "mine.py", "tools.py", "formula/formula.json":
        (tmp_path / name).write_text("import tools\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(source.sys.modules, "mine", raising=False)
    options = to_options(compose_config(overrides))
    before = key_of(options, formula=tmp_path)
    (tmp_path / edited).write_text("import tools\nsoft = 2\n")
    assert (key_of(options, formula=tmp_path) != before) is counts


def test_cells_whose_hashes_begin_alike_get_their_own_folders(tmp_path):
    options = to_options(compose_config([f"out={tmp_path}"]))
    running._folder(options, {"settings_key": "0" * 64}, ["seed=0"]).mkdir()
    assert not running._folder(options, {"settings_key": "0" * 10 + "1" * 54}, ["seed=1"]).exists()


def test_any_change_to_erclab_s_source_changes_its_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(source.resources, "files", lambda _: tmp_path)
    (file := tmp_path / "deep" / "module.py").parent.mkdir()
    digests = []
    for text in "a = 1", "a = 2", "a = 1":
        file.write_text(text)
        digests.append(source.erclab_digest.__wrapped__())
    assert digests[0] == digests[2] != digests[1]
