"""A table that was exported from a bag gives what the bag gives."""

import itertools

import numpy as np
import pytest
import table_exports as tools
from messages import EPOCH, decoded, joints, make, ns, write_bag
from replay_helpers import replay
from rosbags.typesys import Stores, get_typestore

from hsom_ros.common.errors import InputError
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.recording import open_recording

FORMS = [tools.rostopic, tools.ros2_echo, tools.bagpy, tools.arrays_in_cells, tools.plotjuggler]
FORMS.append(tools.parquet)
RANDOM = np.random.default_rng(0)


def read(path, *specs, saved=None, **settings):
    with open_recording(path, specs, SamplerConfig(**settings), saved=saved) as recording:
        return recording, np.concatenate([block.rows for block in recording.blocks()])


def imu(t):
    half = 0.3 * np.sin(t)
    turned = np.array([np.sin(half), 0, 0, np.cos(half)]) * (-1) ** int(t)
    spin = tuple(RANDOM.normal(size=3).tolist())
    return make("sensor_msgs/Imu", t, orientation=tuple(turned.tolist()), angular_velocity=spin)


def scan(t):
    ranges = np.where(RANDOM.random(40) < 0.2, np.inf, 1 + RANDOM.random(40))
    limits = {"angle_max": 1.21875, "angle_increment": 0.03125, "range_max": 8.0}
    return make("sensor_msgs/LaserScan", t, ranges=ranges, **limits)


def odometry(t):
    moving = {"pose__pose__position__x": t - EPOCH, "twist__twist__linear__x": 1 + np.sin(t)}
    return make("nav_msgs/Odometry", t, pose__pose__orientation__w=1.0, **moving)


def arm(t):
    order = slice(None, None, -1 if t % 1 > 0.5 else 1)
    return joints(
        t, ["hip", "knee_2"][order], [np.sin(t), 2.5][order], effort=[0.5, np.cos(t)][order]
    )


def fix(t):
    return make("sensor_msgs/NavSatFix", t, latitude=48 + (t - EPOCH) * 1e-5, longitude=11.5)


def events_of(*makers, count=150):
    timed = (
        (EPOCH + i / 50 + k / 200, each) for i in range(count) for k, each in enumerate(makers)
    )
    return [(f"/robot/{each.__name__}", t, each(t)) for t, each in timed]


def exported(form, folder, events):
    return form(folder / "table", [(topic, message, ns(t)) for topic, t, message in events])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("maker", [imu, scan, odometry, arm, fix])
def test_each_form_gives_the_bags_channels_and_rows(tmp_path, form, maker):
    events = events_of(maker)
    bag, expected = read(write_bag(tmp_path / "bag", events))
    table, rows = read(path := exported(form, tmp_path, events))
    prefix = "" if form is tools.plotjuggler else f"{events[0][0]}."
    assert [prefix + name for name in table.layout.names] == bag.layout.names
    assert (table.layout.rate, table.layout.units) == (bag.layout.rate, bag.layout.units)
    np.testing.assert_allclose(rows, expected, atol=1e-6)
    # A model of the bag finds its channels there too, and so does one of the table.
    for layout in bag.layout, table.layout:
        np.testing.assert_allclose(read(path, saved=layout)[1], expected, atol=1e-6)


@pytest.mark.parametrize("form", FORMS[:-1])
def test_an_export_whose_first_rows_all_lie_in_one_second_keeps_its_rate(tmp_path, form):
    events = [("/imu", t, imu(t)) for t in EPOCH + np.arange(1200) / 1000]
    assert read(exported(form, tmp_path, events))[0].layout.rate == 1000


@pytest.mark.parametrize("form", [tools.rostopic, tools.bagpy, tools.plotjuggler])
@pytest.mark.parametrize(
    "retype", [str.upper, lambda header: header.replace("_v", " V"), "{},Remark".format]
)
def test_an_export_may_have_been_through_a_spreadsheet(tmp_path, form, retype):
    clean, expected = read(path := exported(form, tmp_path, events_of(imu)))
    header, *lines = path.read_text().splitlines()
    remark = ",fine" * retype(header).endswith("Remark")
    path.write_text("\n".join([retype(header), *(line + remark for line in lines)]))
    table, rows = read(path)
    assert table.layout.names == clean.layout.names and (rows == expected).all()


def test_plotjugglers_topics_are_told_apart_and_joined_as_the_bags_are(tmp_path):
    def other(t):
        return make("geometry_msgs/PointStamped", t, point__x=np.sin(t))

    events = events_of(imu, arm, other)
    bag, expected = read(write_bag(tmp_path / "bag", events))
    table, rows = read(path := exported(tools.plotjuggler, tmp_path, events))
    assert (table.layout.names, table.left_out) == (bag.layout.names, bag.left_out)
    np.testing.assert_array_equal(rows, expected)
    assert read(path, "/robot/other.point.x")[0].layout.names == ["/robot/other.point.x"]
    assert read(path, "/robot/other/point/x")[0].layout.names == ["/robot/other/point/x"]


def test_a_model_of_raw_columns_still_finds_them(tmp_path):
    path = exported(tools.rostopic, tmp_path, events_of(imu))
    columns = ["field.orientation.x", "field.angular_velocity.y"]
    first, expected = read(path, *columns)
    saved = Layout.from_mapping(first.layout.to_mapping() | {"specs": []})
    again, rows = read(path, saved=saved)
    assert again.layout.names == columns and (rows == expected).all()


def test_an_echo_of_an_unknown_type_is_not_taken_for_a_known_one_of_its_size(tmp_path):
    def anything(t):
        return make("sensor_msgs/Joy", t, axes=RANDOM.normal(size=36), buttons=[1])

    table, _ = read(exported(tools.ros2_echo, tmp_path, events_of(anything)))
    assert table.layout.rate == 50
    assert table.layout.names == [f"column {place}" for place in range(4, 41)]


def test_arrays_that_were_cut_short_are_refused(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "".join(f"{EPOCH},{i * 10**7},laser,1.5,2.5,...,\n" for i in range(20))
    )
    with pytest.raises(InputError, match="--full-length"):
        read(path)
    path.write_text("t,ranges\n" + "".join(f'{i},"[1.5 {i % 2} ... 2.5]"\n' for i in range(9)))
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("spell", [tuple, list, np.array, lambda v: f"array('d', {v})"])
def test_an_array_in_one_cell_is_opened(tmp_path, spell):
    values = RANDOM.normal(size=(20, 30)).round(4)
    rows = [{"time": i / 10, "skin": spell(row)} for i, row in enumerate(values.tolist())]
    table, got = read(tools.written(tmp_path / "in.csv", rows))
    assert table.layout.names == [f"skin[{i}]" for i in range(30)] and (got == values).all()


def test_a_table_in_which_only_a_long_array_moves_is_refused(tmp_path):
    rows = [{"time": i / 10, "gain": 2.5, "skin": [i % 3] * 600} for i in range(20)]
    with pytest.raises(InputError, match="Only long arrays move"):
        read(tools.written(tmp_path / "in.csv", rows))


@pytest.mark.parametrize(
    "names", ["qx qy qz qw", "q[1] q[2] q[3] q[0]", "quat_x quat_y quat_z quat_w", "q1 q2 q3 q0"]
)
def test_a_quaternion_in_a_plain_table_may_change_its_sign(tmp_path, names):
    def table(scale):
        turns = (np.multiply([0.6, 0, 0, 0.8], scale * (-1) ** i) for i in range(20))
        rows = [{"t": i, **dict(zip(names.split(), q, strict=True))} for i, q in enumerate(turns)]
        return read(tools.written(tmp_path / "in.csv", rows))[1]

    assert table(1).shape == (20, 6) and not np.ptp(table(1), axis=0).any()
    assert table(3).shape == (20, 4)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("in.csv", "gyro_rad[0],accelerometer_m_s2[0]"),
        ("in.csv", "timestamp_sample,baro_alt_meter"),
        ("log_7_2024-1-2_vehicle_local_position_0.csv", "vx,vy"),
    ],
)
def test_ulog2csv_counts_microseconds(tmp_path, name, columns):
    rows = "".join(f"{112_000_000 + 4000 * i},{i % 3},{i % 5}\n" for i in range(50))
    (tmp_path / name).write_text(f"timestamp,{columns}\n{rows}")
    assert read(tmp_path / name)[0].layout.rate == 250


def test_a_clock_of_unknown_unit_is_refused_unless_a_flag_or_a_model_tells(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "time,x\n" + "".join(f"{20 * i},{i % 3}\n" for i in range(50))
    )
    with pytest.raises(InputError, match="--time-unit"):
        read(path)
    for unit, rate in ("ms", 50), ("s", 0.05):
        layout = read(path, time_unit=unit)[0].layout
        assert layout.rate == rate and len(read(path, saved=layout)[1]) == 50


@pytest.mark.parametrize(
    ("name", "topic", "count"),
    [
        ("ros1_husky_imu_odom.bag", "/imu/data", 4000),
        ("ros1_wx200_joint_states.bag", "/wx200/joint_states", 4000),
    ],
)
def test_a_real_robots_exports_raise_the_bags_alarms(data, tmp_path, name, topic, count):
    first = itertools.islice(decoded(data / "bags" / name, [topic]), count)
    events = [(topic, message, received) for _, _, message, received in first]
    for _, message, _ in events[2500:2900]:  # A fault, so that there is an alarm to compare.
        if hasattr(message, "effort"):
            message.effort = np.where(np.arange(8) == 1, np.nan, message.effort)
        else:
            message.linear_acceleration.x = 1.5

    def verdict(path):
        _, summary = replay(path, tmp_path / "out", "--overwrite", "--warm-up", 20)
        names = [name.removeprefix(f"{topic}.") for name in summary["channels"]]
        blamed = [a["channels"][0].removeprefix(f"{topic}.") for a in summary["alarms"]]
        return names, blamed, [alarm["start"] for alarm in summary["alarms"]]

    timed = [(topic, received / 1e9, message) for _, message, received in events]
    store = get_typestore(Stores.ROS1_NOETIC)
    names, blamed, starts = verdict(write_bag(tmp_path / "in.bag", timed, "ros1", store))
    assert blamed
    for form in FORMS:
        got = verdict(form(tmp_path / "table", events))
        assert got == (names, blamed, pytest.approx(starts, abs=0.1)), form
