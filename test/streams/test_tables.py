"""CSV files as people, loggers and spreadsheets save them."""

import numpy as np
import pytest

from hsom_ros.common.errors import InputError
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.recording import open_recording

PLAIN = "time,tilt °,force\n0.0,0.125,1200.5\n0.5,-0.25,999\n1.0,0.5,1250\n1.5,0.75,1100.25\n"
ROWS = [[1200.5, 0.125], [999, -0.25], [1250, 0.5], [1100.25, 0.75]]
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


class Read:
    def __init__(self, tmp_path, text, *specs, encoding="utf-8", **settings):
        (path := tmp_path / "in.csv").write_bytes(text.encode(encoding))
        with open_recording(path, specs, SamplerConfig(**settings)) as recording:
            _, self.rows, self.seams, times, _ = map(
                np.concatenate, zip(*recording.blocks(), strict=True)
            )
        self.times = (times / 1e9).tolist()
        self.names, self.rate = recording.layout.names, recording.layout.rate
        self.said = " ".join(recording.notices.history)


def timed(*times, header="time"):
    return f"{header},x\n" + "".join(f"{time},{i % 2}\n" for i, time in enumerate(times))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",\n") + ",,,\n",
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("1200.5", '"1,200.5"').replace("1250", '"1,250"'),
        PLAIN.replace("-0.25", "\u22120.25"),
        PLAIN.replace("force\n", "force\ns,deg,N\n"),
        "# " + PLAIN,
        "Drill test,,\nSample rate,2,\n,,\n" + PLAIN + "Total,1.125,4549.75\n",
        PLAIN.replace("1.0,", "time,tilt °,force\n1.0,"),
        "".join(",".join(line.split(",")[::-1]) + "\n" for line in PLAIN.splitlines()),
        GERMAN,
        "sep=;\n" + GERMAN.replace("1200,5", "1.200,5").replace("1250", "1.250"),
        GERMAN.replace("1200,5", "1\u00a0200,5"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_table_saved_in_many_ways(tmp_path, text, encoding):
    got = Read(tmp_path, text, encoding=encoding)
    assert (got.names, got.rate, got.times) == (["force", "tilt °"], 2, [0, 0.5, 1, 1.5])
    assert got.rows.tolist() == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_what_windows_saves(tmp_path, encoding):
    assert Read(tmp_path, GERMAN, encoding=encoding).names == ["force", "tilt °"]


@pytest.mark.parametrize(
    "text",
    [
        timed("2024-01-31T23:59:58Z", "2024-01-31T23:59:59Z", "2024-02-01T01:00:00+01:00"),
        timed("31.01.2024 23:59:58", "31.01.2024 23:59:59", "01.02.2024 00:00:00"),
        timed("01/02/2024 23:59:58", "01/02/2024 23:59:59", "02/02/2024 00:00:00"),
        timed("2/1/2024 11:59:58 PM", "2/1/2024 11:59:59 PM", "2/2/2024 12:00:00 AM"),
        timed("2/1/24 23:59:58", "2/1/24 23:59:59", "2/2/24"),
        timed("2024-01-31,23:59:58", "2024-01-31,23:59:59", "2024-02-01,00:00:00", header="d,h"),
        timed("10:00:59", "10:01:00", "10:01:01"),
        timed("00:59.5", "01:00.5", "01:01.5"),
        timed(45352.41666667, 45352.41667824, 45352.41668981, header="Date"),
        timed(1700000000, 1700000001, 1700000002, header="timestamp"),
        timed(1700000000000, 1700000001000, 1700000002000, header="timestamp"),
        timed(*(17 * 10**17 + i * 10**9 for i in range(3)), header="%time"),
        timed(5000, 6000, 7000, header="Time [ms]"),
        timed(5000, 6000, 7000, header="time_ms"),
        timed("0 s", "1 s", "2 s"),
    ],
)
def test_time_in_many_spellings(tmp_path, text):
    got = Read(tmp_path, text)
    assert (got.names, got.times) == (["x"], [0, 1, 2])


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("3 1\n1 2\n2 0\n", ["column 1", "column 2"], [[3, 1], [1, 2], [2, 0]]),
        ("3\n1\nnan\n2\n", ["column 1"], [[3], [1], [np.nan], [2]]),
        ("v\n0,5\n1\n-2,25\n", ["v"], [[0.5], [1], [-2.25]]),
        ("T,label,note\n20,0,a\n19,1,b\n21,1,c\n", ["T"], [[20], [19], [21]]),
        ("on\nTRUE\nFALSE\nTRUE\n", ["on"], [[1], [0], [1]]),
    ],
)
def test_without_a_time_column_time_counts_rows(tmp_path, text, names, rows):
    got = Read(tmp_path, text)
    assert (got.names, got.rate, got.times[:3]) == (names, None, [0, 1, 2])
    assert np.array_equal(got.rows, rows, equal_nan=True)
    assert Read(tmp_path, text, rate=4).times[:3] == [0, 0.25, 0.5]


def test_a_cell_that_is_no_number_is_missing_and_its_line_is_named(tmp_path):
    got = Read(tmp_path, PLAIN.replace("999", "#DIV/0!").replace("1250", "inf"))
    assert np.isnan(got.rows[1:3, 0]).all() and "'#DIV/0!' on line 3" in got.said


def test_counters_are_left_out_unless_asked_for(tmp_path):
    text = "n,x\n" + "".join(f"{i},{i % 3}\n" for i in range(50))
    assert (Read(tmp_path, text).names, Read(tmp_path, text, "N").names) == (["x"], ["n"])


def test_each_row_is_a_tick_and_jumps_are_seams(tmp_path):
    got = Read(tmp_path, timed(*range(10), *range(100, 110), *range(10)))
    assert np.flatnonzero(got.seams).tolist() == [10, 20]
    assert got.times == [*range(10), *range(100, 120)]


def test_a_slow_column_is_held_between_its_rows(tmp_path):
    text = "t,fast,slow\n" + "".join(
        f"{i / 100},{i % 7},{'' if i % 10 else i % 3}\n" for i in range(99)
    )
    assert Read(tmp_path, text).rows.tolist() == [[i % 7, i // 10 * 10 % 3] for i in range(99)]


def test_a_lower_rate_gives_mean_and_spread(tmp_path):
    got = Read(tmp_path, timed(*np.arange(100) / 100), rate=10)
    assert got.names == ["x", "x.spread"] and np.allclose(got.rows, [[0.5, 0.5]] * 10)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("time,x\n", "no rows of numbers"),
        ("time\n1\n2\n3\n", "no column of numbers besides its time"),
        ('{\n"a": 1,\n"b": 2\n}', "JSON"),
        ("PK\x03\x04abc", "Save it as CSV"),
        (timed(5, 4, 3, 2, 1), "oldest first"),
        (PLAIN + "2.0,0,5,1000\n", "Line 6 .* more numbers"),
        (PLAIN + "2.0,0,5,1000,5\n", "[Ll]ine 6"),
        ("a\tb\n1,234\t1\n999\t2\n", "decimals or thousands"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        Read(tmp_path, text)


@pytest.mark.parametrize("header", ["sec,nanosec", "header.stamp.secs,header.stamp.nsecs"])
def test_a_stamp_in_two_columns_is_one_clock(tmp_path, header):
    rows = [f"{1700000000 + i // 50},{i % 50 * 20_000_000},{i % 7}" for i in range(300)]
    (tmp_path / "stamps.csv").write_text("\n".join([f"{header},force", *rows]))
    with open_recording(tmp_path / "stamps.csv") as recording:
        assert recording.layout.names == ["force"]
        assert recording.layout.rate == pytest.approx(50)
