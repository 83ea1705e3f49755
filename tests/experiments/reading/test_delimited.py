"""Valid text files that look malformed, and files that are not text."""

import pytest

from erclab.analysis.datasets.roles import Role
from erclab.experiments.config import FileFormat
from erclab.experiments.reading.tables import read_table
from erclab.primitives import InputError

ROLES = {"name": Role("text", ("name",)), "price": Role("number", ("price", "index"), False)}


def read_bytes(path, content, roles=ROLES, **file_format):
    path.write_bytes(content)
    return read_table(path, roles, {}, FileFormat(**file_format)).frame


def test_spaces_in_a_header_do_not_become_the_separator(tmp_path):
    content = b"Day;NAME OF PRICE INDEX\n04.01.2021;1000.75\n05.01.2021;999.96\n"
    with pytest.raises(InputError, match="Choose from: Day, NAME OF PRICE INDEX"):
        read_bytes(tmp_path / "a.csv", content)


def test_lines_quoted_as_one_cell_are_unquoted(tmp_path):
    content = b'"Name,""Price"""\r\n"A,""1,000.75"""\r\n"B,""999.96"""\r\n'
    assert read_bytes(tmp_path / "a.csv", content)["price"].to_dict() == {2: 1000.75, 3: 999.96}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["€", "Å1", "São", "Société Générale"])
def test_encoding_is_detected_from_one_character(tmp_path, encoding, name):
    content = f"name,price\nA,1\n{name},2\nB,3\n".encode(encoding)
    assert read_bytes(tmp_path / "a.csv", content)["name"][3] == name


@pytest.mark.parametrize(
    ("encoding", "message"), [("utf-8", "Set data.encoding, or"), ("utf-9", "'utf-9' is unknown")]
)
def test_wrong_encoding_names_the_option(tmp_path, encoding, message):
    with pytest.raises(InputError, match=message):
        read_bytes(tmp_path / "a.csv", b"name,price\nS\xe3o,1\n", encoding=encoding)


def test_r_workspace_is_refused_with_the_export_command(tmp_path):
    with pytest.raises(InputError, match=r'write.csv\(get\(load\("a.rda"\)\)'):
        read_bytes(tmp_path / "a.rda", b"\x1f\x8b\x08")


@pytest.mark.parametrize(
    ("last_row", "row_count"), [("Total,6057", 3), ("Average,2019.5", 3), ("Total,2021", 4)]
)
def test_total_row_is_told_from_a_firm_by_its_year(tmp_path, last_row, row_count):
    content = f"name,year\nA,2018\nA,2019\nA,2020\n{last_row}\n".encode()
    roles = ROLES | {"year": Role("date", ("year",))}
    assert len(read_bytes(tmp_path / "a.csv", content, roles)) == row_count
