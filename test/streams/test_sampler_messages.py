"""Messages into named channels."""

import io
import math

import numpy as np
import pytest
from messages import EPOCH, Sampled, joints, make, ns, steady, wrench
from PIL import Image

from hsom_ros.common.errors import InputError
from hsom_ros.streams.sampler import Sampler

NAN, INF = math.nan, math.inf


def sampled(messages, *picks, **settings):
    return Sampled(steady("/t", messages), [f"/t.{pick}" for pick in picks], **settings)


def names(got):
    return [name.removeprefix("/t.") for name in got.layout.names]


def at(i):
    return EPOCH + i / 100


def scan(ranges, range_min=0.12, first=0.0, view=math.tau):
    step = view / len(ranges)
    limits = {"range_min": range_min, "range_max": 8.0}
    return make(
        "sensor_msgs/LaserScan", ranges=ranges, angle_min=first, angle_increment=step, **limits
    )


def test_joints_go_by_name_and_empty_fields_do_no_harm():
    one = joints(at(0), "ba", [2, 1], effort=[NAN, NAN])
    got = sampled([one, joints(at(1), "ab", [1, 2])])
    assert names(got) == ["a.position", "b.position"]
    assert got.rows.tolist() == [[1, 2], [1, 2]]


def test_joints_are_merged_across_messages():
    arms = [["l1", "l2"], ["r1", "r2"]]
    got = sampled(joints(at(i - i % 2), arms[i % 2], [i % 7, -1]) for i in range(400))
    assert names(got) == ["l1.position", "l2.position", "r1.position", "r2.position"]
    assert got.layout.rate == 50 and np.isfinite(got.rows[1:]).all()
    assert (got["/t.r1.position"][1:] == np.arange(1, 399, 2) % 7).all()


def test_a_joint_that_stops_being_sent_goes_missing_alone():
    got = sampled(joints(at(i), "ab"[: 2 - i // 200], [1, 2][: 2 - i // 200]) for i in range(400))
    assert (got["/t.a.position"] == 1).all() and len(got.ticks) == 400
    assert np.isnan(got["/t.b.position"][260:]).all()


def test_joints_without_names_go_by_place_with_a_notice():
    got = sampled([joints(at(0), [], [1, 2], velocity=[3, 4])])
    assert names(got) == ["position[0]", "position[1]", "velocity[0]", "velocity[1]"]
    assert "no names" in got.said[0]


def test_a_joint_that_wraps_becomes_sine_and_cosine():
    got = sampled(joints(at(i), "a", [p]) for i, p in enumerate([3.13, 3.14, -3.14]))
    assert names(got) == ["a.position.sin", "a.position.cos"]
    assert np.abs(np.diff(got.rows, axis=0)).max() < 0.011


def test_a_joint_that_first_wraps_after_the_look_does_not_jump():
    got = sampled(joints(at(i), "a", [p]) for i, p in enumerate([3.13] * 200 + [3.14, -3.14] * 9))
    assert np.abs(np.diff(got["/t.a.position"])).max() < 0.011


@pytest.mark.parametrize(
    ("low", "turn"), [(-math.pi, math.tau), (0, math.tau), (-180, 360), (0, 360)]
)
@pytest.mark.parametrize("way", [1, -1])
def test_a_heading_that_first_wraps_late_becomes_sine_and_cosine_with_no_jump(low, turn, way):
    sampler, rows = Sampler(["/t"], growing=True), []
    for i in range(600):
        heading = low + turn * ((0.5 + way * i / 500) % 1)
        message = make("geometry_msgs/Pose2D", theta=heading)
        rows += [tick.row for tick in sampler.push("/t", "my_msgs/Compass", message, ns(at(i)))]
        if i % 10 == 0:
            sampler.grow(ns(at(i)), lambda layout: True)
    assert sampler.layout.names[2:] == ["/t.theta", "/t.theta.sin", "/t.theta.cos"]
    assert np.abs(np.diff([row[2] for row in rows if len(row) == 3])).max() < turn / 400
    angle = heading * math.tau / turn
    assert np.allclose(rows[-1][2:], [NAN, math.sin(angle), math.cos(angle)], equal_nan=True)


@pytest.mark.parametrize(("speed", "leap", "added"), [(1, 0, ["a.position.rate"]), (0, 10, [])])
def test_a_joint_that_turns_out_to_grow_becomes_a_rate_but_not_one_that_leaps(speed, leap, added):
    got = Sampler(["/t"], growing=True)
    for i in range(800):
        message = joints(at(i), "a", [speed * i / 100 + leap * (i > 300)])
        got.push("/t", message.__msgtype__, message, ns(at(i)))
        got.grow(ns(at(i)), lambda layout: True)
    assert names(got) == ["a.position", *added]


def test_an_angle_can_be_declared_circular():
    got = sampled(
        [make("std_msgs/Float64", data=a) for a in (0.5, 0.5 + math.tau)], circular="data"
    )
    assert np.allclose(got.rows, [[math.sin(0.5), math.cos(0.5)]] * 2)


@pytest.mark.parametrize("name", ["left_wheel", "j1"])
def test_steady_driving_is_constant(name):
    bare = sampled(joints(at(i), [name], [5 * i / 100]) for i in range(400))
    assert names(bare) == [f"{name}.position.rate"] and np.allclose(bare.rows[1:], 5, rtol=1e-3)
    full = sampled(joints(at(i), [name], [5 * i / 100], velocity=[5]) for i in range(400))
    assert names(full) == [f"{name}.velocity"]


def test_odometry_gives_speeds_and_makes_them_if_the_twist_is_unset():
    def drive(twist):
        return sampled(
            make(
                "nav_msgs/Odometry",
                at(i),
                pose__pose__position__x=i / 50,
                twist__twist__linear__x=twist,
            )
            for i in range(200)
        )

    assert all(name.startswith("twist.twist.") for name in names(drive(2.0)))
    assert np.allclose(drive(0.0)["/t.pose.pose.position.x.rate"][1:], 2, rtol=1e-3)


@pytest.mark.parametrize("kind", ["sensor_msgs/Imu", "geometry_msgs/Pose"])
def test_a_quaternion_equals_its_negative_and_zeros_are_missing(kind):
    quaternions = [(0.6, 0.0, 0.0, 0.8), (-0.6, 0.0, 0.0, -0.8), (0.0,) * 4]
    got = sampled([make(kind, orientation=q) for q in quaternions], "orientation")
    assert (got.rows[0] == got.rows[1]).all() and np.isnan(got.rows[2]).all()
    assert np.allclose(got.rows[0, -3:], [0, 0.96, 0.28])


def test_a_full_turn_is_smooth_and_ends_where_it_began():
    halves = np.linspace(0, math.pi, 101)
    turn = [(0.0, 0.0, math.sin(h), math.cos(h)) for h in halves]
    got = sampled(make("geometry_msgs/Pose", orientation=q) for q in turn)
    assert np.abs(np.diff(got.rows, axis=0)).max() < 0.07 and np.ptp(got.rows, axis=0).max() > 1.9
    assert np.allclose(got.rows[0], got.rows[-1])


def test_an_imu_leaves_out_what_it_marks_as_absent():
    imu = make("sensor_msgs/Imu", orientation__w=1.0, orientation_covariance=[-1] + [0] * 8)
    assert [name[:-2] for name in names(sampled([imu]))][::3] == [
        "angular_velocity",
        "linear_acceleration",
    ]


@pytest.mark.parametrize("range_min", [0.12, 0.0])
def test_a_scan_reads_infinities_as_far_and_near_and_zero_as_missing(range_min):
    odd = scan([1.0, INF, -INF, NAN, 0.0], range_min, view=1.0)
    got = sampled([scan([1.0] * 5, view=1.0), odd], sectors=5)
    assert np.allclose(got.rows[1], [1, 8, range_min, NAN, NAN], equal_nan=True)


def test_a_room_looks_the_same_whatever_the_number_of_beams_or_the_first_angle():
    def room(beams, first):
        return scan(3 + np.sin(first + np.arange(beams) * math.tau / beams), first=first)

    got = sampled([room(455, 0), room(454, 0), room(460, 0), room(455, -3.1)])
    assert got.rows.shape == (4, 16) and np.ptp(got.rows, axis=0).max() < 0.015
    assert np.ptp(got.rows[0]) > 1.8


def test_a_range_reads_infinities_as_its_limits():
    limits = {"min_range": 0.25, "max_range": 4.0}
    got = sampled(make("sensor_msgs/Range", range=r, **limits) for r in (1.0, INF, -INF, 0.0, 9.0))
    assert np.allclose(got.rows[:, 0], [1, 4, 0.25, NAN, NAN], equal_nan=True)


@pytest.mark.parametrize(
    ("encoding", "dtype", "planes"),
    [
        ("mono8", "u1", 1),
        ("bgr8", "u1", 3),
        ("rgba8", "u1", 4),
        ("16UC1", "<u2", 1),
        ("32FC1", "<f4", 1),
    ],
)
def test_an_image_becomes_a_thumbnail(encoding, dtype, planes):
    pixels = np.kron([[10, 20], [30, 40]], np.ones((15, 20)))[..., None].repeat(planes, 2)
    rows = np.pad(pixels.astype(dtype).reshape(30, -1).view("u1"), ((0, 0), (0, 4)))
    size = {"height": 30, "width": 40, "step": rows.shape[1], "encoding": encoding}
    whole, cut = (make("sensor_msgs/Image", data=d, **size) for d in (rows.ravel(), rows[0]))
    got = sampled([whole, cut], thumbnail=2)
    assert got.rows.tolist() == [[10, 20, 30, 40]] and got.sampler.counts["/t"].unreadable == 1


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (make("std_msgs/Int32MultiArray", data=[1, 2]), {"data[0]": 1, "data[1]": 2}),
        (make("std_msgs/Bool", data=True), {"data": 1}),
        (make("sensor_msgs/Joy", axes=[0.5], buttons=[1]), {"axes[0]": 0.5, "buttons[0]": 1}),
        (make("sensor_msgs/Temperature", temperature=21.0, variance=1.0), {"temperature": 21}),
        (
            make("sensor_msgs/BatteryState", voltage=12.0, current=-2.0, temperature=NAN),
            {"voltage": 12, "current": -2},
        ),
    ],
)
def test_other_types_give_their_numbers(message, expected):
    got = sampled([message])
    assert dict(zip(names(got), got.rows[0], strict=True)) == expected


def picture(pixels, kind, description="", header=b""):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    data = list(header + file.getvalue())
    return make("sensor_msgs/CompressedImage", format=description, data=data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("planes", [1, 3])
def test_a_compressed_image_becomes_a_thumbnail(kind, planes):
    grey = np.kron([[10, 80], [160, 240]], np.ones((240, 320))).astype(np.uint8)
    got = sampled([picture(np.dstack([grey] * planes).squeeze(), kind)], thumbnail=2)
    assert got.rows[0] == pytest.approx([10, 80, 160, 240], abs=1)


def test_compressed_depth_keeps_its_16_bits_and_skips_no_return():
    depth = np.kron([[1000, 0], [300, 60_000]], np.ones((32, 32))).astype(np.uint16)
    depth[:16, :32] = 0
    both = [depth, depth + 1]
    messages = [picture(d, "PNG", "16UC1; compressedDepth png", bytes(12)) for d in both]
    np.testing.assert_array_equal(sampled(messages, thumbnail=2).rows[0], [1000, NAN, 300, 60_000])


def test_a_broken_picture_or_a_message_past_a_limit_is_skipped_live():
    whole = picture(np.zeros((64, 64), np.uint8), "PNG")
    cut = make("sensor_msgs/CompressedImage", data=whole.data[:50])
    crowd = joints(0, map(str, range(9000)), [])
    for good, bad, words in (whole, cut, "not whole"), (joints(0, "a", [1]), crowd, "limit"):
        got = sampled([good, good, bad, good])
        assert got.sampler.counts["/t"].unreadable == 1 and words in got.said[0]
        assert np.isfinite(got.rows[-1]).all()


def test_fields_are_picked_by_path():
    arm = [joints(at(0), "abc", [1, 2, 3], effort=[4, 5, 6])]
    assert sampled(arm, "position[2]").rows.tolist() == [[3]]
    assert sampled(arm, "b").rows.tolist() == [[2, 5]]
    assert names(sampled(arm, "effort")) == ["a.effort", "b.effort", "c.effort"]
    assert sampled(arm, "b", "bb").said == ["No message of /t holds a number at 'bb'."]
    assert names(sampled([make("geometry_msgs/Pose")], "orientation.x")) == ["orientation.x"]
    assert names(sampled([scan([1.0] * 90)], "ranges", sectors=2)) == ["sector[0]", "sector[1]"]
    imu = [make("sensor_msgs/Imu", orientation__x=0.6, linear_acceleration__z=9.8)]
    got = sampled(imu, "orientation.x", "linear_acceleration.z")
    assert got.rows.tolist() == [[0.6, 9.8]]
    assert names(sampled(imu, ignore=["angular*.", "orientation"]))[0] == "linear_acceleration.x"


@pytest.mark.parametrize(
    ("pick", "words"),
    [
        ("wrench.forc.x", "Did you mean 'wrench.force.x'"),
        ("a); b(", "no field"),
        ("x[9]", "no numeric"),
    ],
)
def test_a_wrong_pick_is_one_clear_error(pick, words):
    with pytest.raises(InputError, match=words):
        sampled([wrench(at(0), 1)], pick)


def test_rows_hold_no_infinity_and_nothing_whose_square_overflows():
    got = sampled(wrench(at(i), x) for i, x in enumerate([1, INF, 1e300]))
    assert np.allclose(got.rows[:, 0], [1, NAN, 1e30], equal_nan=True)


@pytest.mark.ros
def test_rclpy_messages_give_the_rows_that_rosbags_messages_give():
    from messages import JAZZY

    serialization = pytest.importorskip("rclpy.serialization")
    from importlib import import_module

    for message in [
        make("sensor_msgs/Imu", 1.5, orientation=(0.6, 0.0, 0.0, 0.8), angular_velocity__y=0.1),
        joints(1.5, "ab", [1, 2], effort=[3, 4]),
        scan(np.linspace(1, 5, 90)),
        make("sensor_msgs/Joy", 1.5, axes=[0.1], buttons=[1]),
        make("sensor_msgs/NavSatFix", 1.5, latitude=47.5),
        make("sensor_msgs/Image", 1.5, height=2, width=2, step=2, encoding="mono8", data=range(4)),
        make("nav_msgs/Odometry", 1.5, twist__twist__linear__x=0.3),
        make("std_msgs/Byte", data=7),
        make("std_msgs/Float32MultiArray", data=[0.1, 0.2]),
    ]:
        kind = message.__msgtype__
        package, _, name = kind.split("/")
        raw = bytes(JAZZY.serialize_cdr(message, kind))
        live = serialization.deserialize_message(
            raw, getattr(import_module(f"{package}.msg"), name)
        )
        results = []
        for decoded in (JAZZY.deserialize_cdr(raw, kind), live):
            sampler = Sampler(["/t"])
            sampler.push("/t", kind, decoded, ns(2))
            results.append((sampler.finish()[0].row.tolist(), sampler.layout.names))
        np.testing.assert_equal(*results, kind)
