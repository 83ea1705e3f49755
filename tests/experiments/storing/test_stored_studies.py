"""Studies saved in format version 1 load whole, and can be summarised and redrawn."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from erclab.experiments import load_study, redraw_study, run_study
from erclab.experiments.reporting.figures import Chart
from erclab.experiments.storing import storage
from erclab.experiments.storing.csv_text import from_csv, to_bytes

STORED = Path(__file__).parents[1] / "stored"
# For each study: a number of rows that its summary states, and its main table.
EXPECTED = {
    "returns": (320, "estimates_held_out"),
    "apply": (80, "inputs"),
    "events": (48, "news"),
    "levels": (520, "estimates"),
    "compare": (43, "models"),
}


def unpack_study(study, directory):
    shutil.unpack_archive(STORED / f"version_1_{study}.tar.xz", directory / study)
    return directory / study


@pytest.fixture(params=EXPECTED)
def directory(request, tmp_path):
    return unpack_study(request.param, tmp_path)


def test_every_stored_value_is_loaded(directory):
    result = load_study(directory)
    stored = {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}
    assert set(storage.list_data_files(result)) == stored - {"manifest.json"}
    header = {"format_version": 1, "study": directory.name}
    assert header | result.results == json.loads((directory / "results.json").read_bytes())
    tables = {f"tables/{name}.csv": table for name, table in result.tables.items()}
    for name, content in (tables | result.files).items():
        assert to_bytes(content) == (directory / name).read_bytes(), name


def test_a_stored_study_is_summarised_and_redrawn(directory, monkeypatch):
    def draw_without_rasterising(chart):
        chart.draw(figure := Figure(chart.size))
        assert figure.axes
        return b""

    monkeypatch.setattr(Chart, "pdf", property(draw_without_rasterising))
    monkeypatch.setattr(Chart, "png", b"")
    row_count, main_table = EXPECTED[directory.name]
    data = {path: path.read_bytes() for path in directory.rglob("*.csv")}
    result = redraw_study(directory)
    assert f"{row_count} " in result.summary()
    report = result.report()
    text = " ".join([result.summary(), *report.findings, *report.cautions, *report.methods])
    assert not re.search(r"\b(nan|None|inf)\b", text)
    assert "<table>" in (directory / "report.html").read_text("utf-8")
    assert r"\toprule" in (directory / "tables" / f"{main_table}.tex").read_text("utf-8")
    assert {path: path.read_bytes() for path in data} == data
    assert load_study(directory).results == result.results


def test_stored_studies_are_read_by_study_summary(tmp_path):
    for study in EXPECTED:
        unpack_study(study, tmp_path)
    summary = run_study("study=summary", f"data.path={tmp_path}")
    assert summary.results["studies"] == sorted(EXPECTED)
    assert summary.tables["cells"].set_index("cell").loc["returns", "rows"] == 320


@pytest.mark.parametrize("columns", [["year", "firm"], ["firm", "year", "note"], ["firm"]])
def test_a_table_with_edited_columns_is_not_read_by_position(tmp_path, columns):
    table = pd.DataFrame({"firm": [1], "year": [2020], "note": [3]})
    (path := tmp_path / "table.csv").write_bytes(to_bytes(table[columns]))
    with pytest.raises(ValueError, match="Expected the columns"):
        from_csv(path, {"firm": "int64", "year": "int64"})
