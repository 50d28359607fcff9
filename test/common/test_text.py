"""Names from users stay text in a terminal and in a spreadsheet."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsom_ros.common.text import printable, printable_lines, spreadsheet_text


@pytest.mark.parametrize("name", ["/imu.x", "Drehzahl (°/s)", "関節\u30001", "می\u200cرود", "a-b"])
def test_an_ordinary_name_is_unchanged(name):
    assert printable(name) == spreadsheet_text(name) == name


def test_controls_are_spelled_out():
    assert printable("\x1b[2J\x9b\r\n\u202e\u2066\udcff") == r"\x1b[2J\x9b\r\n\u202e\u2066\udcff"
    assert printable_lines(["a\nb", "c"]) == "a\\nb\nc"


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(' =+-@;,"\t\r\na1', max_size=8))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(name):
    file = io.StringIO()
    csv.writer(file).writerow(["time", spreadsheet_text(name)])
    for separator in ",;\t":
        (row,) = csv.reader(io.StringIO(file.getvalue()), delimiter=separator)
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in row)
