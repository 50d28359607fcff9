"""Live topics through real nodes."""

import itertools
import math
import shutil
import signal
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from full_disk import files_limited_to
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, Joy, LaserScan
from std_msgs.msg import Bool, Float64, Float64MultiArray, Int32, String
from std_srvs.srv import Trigger

from hsom_ros import Status, StreamModel, load
from hsom_ros.core.flags import RESET
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.ros.codec import STREAM, set_stamp
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

RATE = 200


class Source:
    """Publishes `make(tick)` at RATE, stamped on a grid that starts at `origin`."""

    def __init__(self, bench, name, kind, make, qos=1000, origin=1000.0, rate=RATE):
        self.bench, self.make, self.origin, self.rate = bench, make, origin, rate
        self.tick = 0
        self.publisher = bench.user.create_publisher(kind, name, qos)
        self.timer = bench.user.create_timer(1 / rate, self.send)

    def send(self):
        message = self.make(self.tick)
        if hasattr(message, "header") and self.origin is not None:
            set_stamp(message.header.stamp, self.origin + self.tick / self.rate)
        self.publisher.publish(message)
        self.tick += 1

    def stop(self):
        self.bench.user.destroy_timer(self.timer)
        self.bench.user.destroy_publisher(self.publisher)


def force(tick):
    message = WrenchStamped()
    message.wrench.force.x, message.wrench.force.y = math.sin(tick * 0.3), math.cos(tick * 0.6)
    return message


@pytest.fixture
def attach(bench, tmp_path):
    """Start the graph in this process. Topics are named within the test's namespace."""

    def start(*topics, **settings):
        quick = {
            "sampler": {"look": 0.2},
            "model": {"warm_up": 0},
            "checkpoints": str(tmp_path / "out"),
        }
        topics = [f"{bench.namespace}/{topic}" for topic in topics]
        config = AttachConfig(namespace=bench.namespace, topics=topics, **quick | settings)
        nodes = {node.stage.name: node for node in make_nodes(build_graph(config))}
        for node in nodes.values():
            bench.add(node).start()
        return nodes

    return start


def ticks(node):
    return node.stage.counts()["ticks"]


def more_ticks(bench, nodes, count):
    goal = ticks(nodes["monitor"]) + count
    bench.until(lambda: ticks(nodes["monitor"]) >= goal)


def model_of(nodes):
    return nodes["monitor"].stage.shared.model


def test_every_answer_is_published_as_a_stock_message(bench, attach):
    kinds = {"novelty": Float64, "alarm": Bool, "state": Int32, "prediction": JointState}
    kinds |= {"status": Int32, "expected": JointState, "deviations": JointState}
    heard = {topic: bench.collect(kind, topic) for topic, kind in kinds.items()}
    spikes = bench.collect(Joy, "layer_1/spikes")
    nodes = attach("wrench")
    Source(bench, "wrench", WrenchStamped, force)
    bench.until(lambda: min(map(len, heard.values())) > 400 and bench.says("monitor", "Normal"))

    latest = heard["prediction"][-1]
    tick = (latest.header.stamp.sec + latest.header.stamp.nanosec / 1e9 - 1000) * RATE
    predicted = dict(zip(latest.name, latest.position, strict=True))
    assert predicted[f"{bench.namespace}/wrench.wrench.force.x"] == pytest.approx(
        math.sin(tick * 0.3), abs=0.05
    )
    expected = heard["expected"][-1]
    tick = (expected.header.stamp.sec + expected.header.stamp.nanosec / 1e9 - 1000) * RATE
    assert expected.name == heard["deviations"][-1].name == latest.name
    assert expected.position[0] == pytest.approx(math.sin(tick * 0.3), abs=0.3)
    assert max(heard["deviations"][-1].position) < 1
    assert Status.NORMAL in {message.data for message in heard["status"]}
    assert max(message.buttons[0] for message in spikes) > 0
    assert not any(message.data for message in heard["alarm"])
    assert float(bench.value("sensor", f"{bench.namespace}/wrench rate (Hz)")) > 0
    assert float(bench.value("sensor", f"{bench.namespace}/wrench age (s)")) >= 0
    assert float(bench.value("layer_1", "step time (us)")) > 0
    assert nodes["monitor"].stage.counts()["dropped ticks"] == 0


def test_a_late_publisher_is_found_and_so_is_its_best_effort_successor(bench, attach):
    def scan(tick):
        ranges = [1 + 0.5 * math.sin(tick * 0.2), math.inf, math.nan, 0.0] * (50 + tick % 3)
        step = math.tau / len(ranges)
        return LaserScan(angle_increment=step, angle_max=math.tau, range_max=8.0, ranges=ranges)

    nodes = attach("scan")
    bench.until(lambda: bench.says("sensor", "Nothing publishes"))
    first = Source(bench, "scan", LaserScan, scan)
    more_ticks(bench, nodes, 50)
    first.stop()
    second = Source(bench, "scan", LaserScan, scan, qos=qos_profile_sensor_data, origin=5.0)
    bench.until(
        lambda: int(bench.value("sensor", f"{bench.namespace}/scan messages")) > 50 + first.tick
    )
    assert second.tick > 50


def test_silence_is_explained(bench, attach):
    Source(bench, "imu_data", Imu, lambda tick: Imu())
    bench.user.create_publisher(Imu, "paused", 10)
    attach("imu_dat", "paused")
    bench.until(lambda: bench.says("sensor", "Nothing publishes"))
    assert bench.says("sensor", f"Did you mean {bench.namespace}/imu_data?")
    assert bench.says("sensor", "as sensor_msgs/msg/Imu and the QoS fits, but no message arrives")
    assert bench.diagnostics["sensor"].level == DiagnosticStatus.ERROR
    assert bench.diagnostics["monitor"].level != DiagnosticStatus.OK


def test_a_topic_with_no_numbers_is_refused(bench, attach):
    Source(bench, "chatter", String, lambda tick: String(data="hello"))
    attach("chatter")
    with pytest.raises(ValueError, match="chatter"):
        bench.spin(20)


def test_a_dead_topic_on_another_clock_is_stale_and_an_alarm(bench, attach):
    def joints(tick):
        return JointState(name=["knee"], position=[math.sin(tick * 0.3)])

    Source(bench, "wrench", WrenchStamped, force, origin=1.7e9)
    slow = Source(bench, "joints", JointState, joints, origin=42.0, rate=50)
    attach("wrench", "joints")
    bench.until(lambda: bench.says("monitor", "Normal"))
    slow.stop()
    bench.until(lambda: bench.says("sensor", "joints is stale") and bench.says("monitor", "knee"))


@pytest.mark.parametrize("origin", [1000.0, None], ids=["looping", "zero stamps"])
def test_odd_stamps_neither_stop_the_output_nor_alarm(bench, attach, origin):
    alarms = bench.collect(Bool, "alarm")
    nodes = attach("wrench")
    source = Source(bench, "wrench", WrenchStamped, force, origin=origin)
    more_ticks(bench, nodes, 300)
    source.tick = 0 if origin else source.tick
    more_ticks(bench, nodes, 100)
    assert len(alarms) > 300
    assert not any(message.data for message in alarms)


def test_extreme_values_come_out_as_finite_numbers(bench, attach):
    odd = [1e300, -1e300, math.nan, math.inf, 0.0, 1e-300]
    novelty, predictions = (
        bench.collect(Float64, "novelty"),
        bench.collect(JointState, "prediction"),
    )
    attach("number")
    Source(bench, "number", Float64, lambda tick: Float64(data=odd[tick % 6]))
    bench.until(lambda: len(predictions) > 300)
    assert np.isfinite([message.data for message in novelty]).all()
    assert np.isfinite([message.position for message in predictions]).all()


def as_cyclone_gives(facts):
    """No sequence numbers, and the time of the take for that of arrival."""
    return {"source_timestamp": facts["source_timestamp"], "received_timestamp": time.time_ns()}


class Overloaded:
    """A monitor that has learned a quick topic, and now gets only the turns that it is given."""

    RATE, QUEUE = 644, 250

    def __init__(self, bench, attach, origin, middleware):
        if middleware == "Cyclone DDS":
            bench.executor.rewrite_facts = as_cyclone_gives
        elif middleware == "two publishers":  # Then the sequence numbers are of no use.
            bench.user.create_publisher(WrenchStamped, "wrench", 10)
        self.bench, self.alarms, self.nodes = bench, bench.collect(Bool, "alarm"), attach("wrench")
        self.source = Source(bench, "wrench", WrenchStamped, force, rate=self.RATE, origin=origin)
        more_ticks(bench, self.nodes, 600)

    def fall_behind(self, turns, messages_a_turn):
        """Return how many messages the queue has shed, once the nodes have caught up."""
        counts = self.nodes["sensor"].stage.sampler.counts[f"{self.bench.namespace}/wrench"]
        before, start = self.source.tick - counts.messages, self.bench.clock.ns
        self.source.timer.cancel()
        for sent in range(1, 1 + turns * messages_a_turn):
            self.bench.clock.advance(sent / self.RATE - (self.bench.clock.ns - start) / 1e9)
            self.source.send()
            if sent % messages_a_turn == 0:
                self.bench.executor.turn()
        self.source.timer.reset()
        more_ticks(self.bench, self.nodes, 2 * self.QUEUE)
        return self.source.tick - counts.messages - before

    def check(self, shed):
        counts = self.nodes["sensor"].stage.counts()
        assert counts["dropped ticks"] == pytest.approx(shed, rel=0.01)
        assert self.nodes["monitor"].stage.counts() == counts
        assert {message.data for message in self.alarms} == {False}
        self.source.make = lambda tick: force(0)  # It was quiet because it is well, not deaf.
        self.bench.until(lambda: self.alarms[-1].data, seconds=3)


overloads = pytest.mark.parametrize("middleware", ["as it is", "two publishers", "Cyclone DDS"])
stampings = pytest.mark.parametrize("origin", [1000.0, None], ids=["stamped", "zero stamps"])


@overloads
@stampings
def test_overload_is_counted_and_is_not_novelty(bench, attach, origin, middleware):
    run = Overloaded(bench, attach, origin, middleware)
    shed = [run.fall_behind(turns=1, messages_a_turn=run.RATE) for _ in range(2)]
    assert shed == pytest.approx([run.RATE - run.QUEUE] * 2, abs=2)
    run.check(sum(shed))


@overloads
@stampings
def test_a_steady_overload_is_not_novelty_either(bench, attach, origin, middleware):
    run = Overloaded(bench, attach, origin, middleware)
    shed = run.fall_behind(turns=500, messages_a_turn=3)
    assert shed == pytest.approx(2 * 500 - run.QUEUE, abs=2)
    run.check(shed)


def test_a_sensor_that_keeps_cutting_out_is_not_taken_for_overload(bench, attach):
    nodes = attach("wrench")
    source = Source(bench, "wrench", WrenchStamped, force, rate=100)
    bench.until(lambda: bench.says("monitor", "Normal"))
    for seconds in (0.2, *[1.5] * 8):
        if not model_of(nodes).alarms:
            source.timer.cancel()
            bench.spin(seconds)
            source.tick += round(100 * seconds)
            source.timer.reset()
            bench.spin(0.3)
    assert model_of(nodes).alarms


@pytest.mark.parametrize(
    "arrives", [lambda tick: tick % 50 >= 4, lambda tick: tick % 5 == 0], ids=["bursts", "20 Hz"]
)
def test_a_gross_fault_is_an_alarm_though_samples_are_lost(bench, attach, arrives):
    def state(tick, offset=0.0):
        return math.sin(tick * 0.04) + offset, math.cos(tick * 0.08)

    def send():
        tick = next(clock)
        message = JointState(name=["hip", "knee"], position=state(tick, offset))
        set_stamp(message.header.stamp, 1000 + tick / 100)
        if tick < 500 or arrives(tick):
            publisher.publish(message)

    names = [f"{bench.namespace}/joints.{joint}.position" for joint in ("hip", "knee")]
    StreamModel(2, rate=100, channels=names).fit(list(map(state, range(6000)))).save("model.npz")
    alarms, clock, offset = bench.collect(Bool, "alarm"), itertools.count(), 0.0
    publisher = bench.user.create_publisher(JointState, "joints", 100)
    bench.user.create_timer(0.01, send)
    attach("joints", model_file="model.npz", frozen=True, model={})
    bench.spin(15)
    assert {message.data for message in alarms} == {False}
    offset = 10.0
    bench.until(lambda: alarms[-1].data, seconds=3)


def test_a_stuck_sensor_is_caught_though_its_samples_are_averaged(bench, attach):
    nodes = attach("wrench", sampler={"look": 0.2, "rate": 0.45 * RATE})
    source = Source(bench, "wrench", WrenchStamped, lambda tick: force(tick / 10))
    more_ticks(bench, nodes, 800)
    assert not model_of(nodes).alarms
    source.make = lambda tick: force(7)
    bench.until(lambda: bench.says("monitor", "Alarm (stuck)"), seconds=3)


def test_a_paused_simulation_is_not_a_dead_sensor(bench, attach):
    clock = bench.user.create_publisher(Clock, "/clock", 10)

    def force_and_clock(tick):
        now = Clock()
        set_stamp(now.clock, 1000 + tick / RATE)
        clock.publish(now)
        return force(tick)

    nodes = attach("wrench", use_sim_time=True)
    source = Source(bench, "wrench", WrenchStamped, force_and_clock)
    more_ticks(bench, nodes, 300)
    source.timer.cancel()
    bench.spin(1.5)
    source.timer.reset()
    more_ticks(bench, nodes, 50)
    assert ticks(nodes["monitor"]) <= source.tick
    assert not model_of(nodes).alarms


def test_freeze_is_refused_before_the_warm_up(bench, attach):
    attach("wrench")
    answer = bench.call(Trigger, "freeze")
    assert not answer.success and "warm-up" in answer.message


def test_services_freeze_unfreeze_and_accept(bench, attach, tmp_path):
    def swing(tick):
        return math.sin(tick * 0.03), math.cos(tick * 0.06)

    names = [f"{bench.namespace}/pair.data[{index}]" for index in range(2)]
    model = StreamModel(2, rate=RATE, channels=names).fit(list(map(swing, range(60 * RATE))))
    model.learning = True
    model.save(tmp_path / "model.npz")
    nodes = attach("pair", model_file=str(tmp_path / "model.npz"), model={})
    source = Source(bench, "pair", Float64MultiArray, lambda t: Float64MultiArray(data=swing(t)))
    more_ticks(bench, nodes, RATE)
    bench.until(lambda: bench.says("monitor", "Normal"))
    assert bench.call(Trigger, "freeze").success
    more_ticks(bench, nodes, 3)
    before = model_of(nodes).layers[0].weights
    source.make = lambda tick: Float64MultiArray(data=np.add(swing(tick), [4, 0]))
    bench.until(lambda: bench.says("monitor", "Alarm"))
    assert np.array_equal(model_of(nodes).layers[0].weights, before)

    assert bench.call(Trigger, "unfreeze").success
    assert bench.call(Trigger, "accept").success
    bench.until(lambda: bench.says("monitor", "Normal"))
    assert not np.array_equal(model_of(nodes).layers[0].weights, before)


@pytest.mark.parametrize("absent", [None, "layer_4", "monitor"])
def test_accept_reaches_the_detector_even_if_its_tick_is_lost(bench, attach, absent):
    def stuck(tick):
        message = force(tick)
        message.wrench.force.y = 0.37
        return message

    nodes = attach("wrench")
    assert not bench.call(Trigger, "accept").success
    source = Source(bench, "wrench", WrenchStamped, force)
    more_ticks(bench, nodes, 600)
    source.make = stuck
    bench.until(lambda: bench.says("monitor", "force.y"))
    if absent:
        assert bench.transition(absent, "deactivate")
    assert bench.call(Trigger, "accept").success
    sent = ticks(nodes["sensor"])
    bench.until(lambda: ticks(nodes["sensor"]) > sent + 5)
    if absent:
        assert bench.transition(absent, "activate")
    more_ticks(bench, nodes, 3)
    assert model_of(nodes).alarms[-1].end is not None


def test_a_silent_command_is_no_fault(bench, attach):
    def command(tick):
        return Float64(data=0.0)

    Source(bench, "wrench", WrenchStamped, force)
    teleop = Source(bench, "cmd_speed", Float64, command, rate=50)
    nodes = attach("wrench", "cmd_speed")
    more_ticks(bench, nodes, 400)
    teleop.stop()
    more_ticks(bench, nodes, 4 * RATE)
    assert model_of(nodes).commands == (f"{bench.namespace}/cmd_speed.data",)
    assert not model_of(nodes).alarms
    bench.until(lambda: bench.says("sensor", "Running"))


def test_diagnostics_tell_of_unfamiliar_work_and_of_blindness(bench, attach, tmp_path):
    rows = np.column_stack([np.sin(np.arange(12_000) * 0.01), np.cos(np.arange(12_000) * 0.01)])
    rows += np.random.default_rng(0).normal(0, 0.01, rows.shape)
    learned = rows.copy()
    learned[3000:5000] = np.nan  # So that a gap is no alarm.
    names = [f"{bench.namespace}/pair.data[{index}]" for index in range(2)]
    model = StreamModel(2, rate=RATE, channels=names, commands=names[1:])
    model.fit(learned).save(tmp_path / "model.npz")
    statuses = bench.collect(Int32, "status")
    attach("pair", model_file=str(tmp_path / "model.npz"), frozen=True, model={})
    source = Source(bench, "pair", Float64MultiArray, lambda t: Float64MultiArray(data=rows[t]))
    bench.until(lambda: bench.says("monitor", "Normal"))
    source.make = lambda tick: Float64MultiArray(data=[math.nan, rows[tick % len(rows), 1]])
    bench.until(lambda: bench.says("monitor", "Blind"))
    assert bench.diagnostics["monitor"].level == DiagnosticStatus.ERROR
    source.make = lambda tick: Float64MultiArray(data=5 + rows[tick % len(rows)])
    bench.until(lambda: bench.says("monitor", "Unfamiliar"))
    assert {Status.BLIND, Status.UNFAMILIAR} <= {message.data for message in statuses}


def test_in_separate_processes_freeze_waits_for_the_warm_up(bench, start_hsom):
    statuses = bench.collect(Int32, "status")
    Source(bench, "wrench", WrenchStamped, force, rate=50)
    options = ["--namespace", bench.namespace, "--no-single-process", "--warm-up", 5]
    start_hsom("attach", f"{bench.namespace}/wrench", *options)
    bench.until(lambda: statuses, seconds=120)
    bench.until(lambda: bench.call(Trigger, "freeze").success)
    # Frozen any sooner, it would warm up for ever.
    bench.until(lambda: statuses[-1].data != Status.WARMING_UP)


def test_a_failed_save_says_why_and_the_stream_goes_on(bench, attach, tmp_path):
    nodes = attach("wrench")
    Source(bench, "wrench", WrenchStamped, force)
    more_ticks(bench, nodes, 20)
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "out").write_text("in the way")
    answer = bench.call(Trigger, "save")
    assert not answer.success
    assert str(tmp_path / "out") in answer.message
    more_ticks(bench, nodes, 20)


def test_an_inactive_node_stops_the_stream_until_it_is_back(bench, attach):
    nodes = attach("wrench")
    Source(bench, "wrench", WrenchStamped, force)
    more_ticks(bench, nodes, 20)
    assert bench.transition("layer_2", "deactivate")
    stopped_at = ticks(nodes["monitor"])
    bench.until(
        lambda: bench.says("sensor", "Not active: layer_2") and bench.says("monitor", "layer_2")
    )
    assert ticks(nodes["monitor"]) == stopped_at
    assert bench.transition("layer_2", "activate")

    assert not bench.transition("sensor", "cleanup")
    for name in ("deactivate", "cleanup", "configure", "activate") * 2:
        assert bench.transition("sensor", name)
    more_ticks(bench, nodes, 20)
    assert bench.user.count_subscribers(f"{bench.namespace}/wrench") == 1


def test_separate_processes_save_what_the_library_would_have_learned(bench, start_hsom, tmp_path):
    topic, inputs = f"{bench.namespace}/wrench", []
    bench.user.create_subscription(Float64MultiArray, "input", inputs.append, STREAM)
    Source(bench, "wrench", WrenchStamped, force, rate=50)
    run = start_hsom(
        "attach", topic, "--namespace", bench.namespace, "--no-single-process", "--checkpoints=out"
    )
    bench.until(lambda: len(inputs) > 50, seconds=120)
    answer = bench.call(Trigger, "save")
    assert answer.success, answer.message
    model = load(tmp_path / "out")
    sent = len(inputs)
    bench.until(lambda: len(inputs) > sent + 20)
    run.send_signal(signal.SIGINT)
    bench.until(lambda: run.poll() is not None)

    last = load(tmp_path / "out")
    later = [message.data for message in inputs if model.ticks <= message.data[1] < last.ticks]
    assert len(later) == last.ticks - model.ticks >= 20
    for _, _, flags, stamp, *vector in later:
        if int(flags) & RESET:
            model.reset()
        values = force(round((stamp - 1000) * 50)).wrench.force
        row = [getattr(values, name[-1]) if "force" in name else 0 for name in model.channels]
        # If this process stalls, its topic falls silent, and those ticks are of missing values.
        model.step(np.where(np.isnan(vector[-len(row) :]), np.nan, row))
    for name, array in model.arrays().items():
        assert array.tobytes() == last.arrays()[name].tobytes(), name


def test_a_live_run_checkpoints_unasked_and_rides_out_a_full_disk(bench, attach, ros_home):
    nodes = attach("wrench", checkpoints="", checkpoint_period=0.1, checkpoints_kept=2)
    Source(bench, "wrench", WrenchStamped, force)
    (folder,) = ros_home.glob("hsom/attach_*")
    bench.until((folder / "checkpoint_000004.npz").exists)
    with files_limited_to(1000):
        bench.until(lambda: bench.says("sensor", "Cannot save"))
        kept = load(folder).ticks
        more_ticks(bench, nodes, 50)
        assert load(folder).ticks == kept
    assert len(list(folder.glob("checkpoint_*"))) == 2
    bench.until(lambda: bench.says("sensor", "Running") and load(folder).ticks > kept)


def test_a_folder_that_cannot_be_made_does_not_stop_the_monitoring(bench, attach, tmp_path):
    (tmp_path / "out").write_text("in the way")
    nodes = attach("wrench")
    Source(bench, "wrench", WrenchStamped, force)
    more_ticks(bench, nodes, 20)
    bench.until(lambda: bench.says("sensor", f"Cannot save {tmp_path / 'out'}"))


def test_a_stop_saves_the_model_and_a_second_run_continues_it(bench, start_hsom, tmp_path):
    novelty = bench.collect(Float64, "novelty")
    Source(bench, "wrench", WrenchStamped, force)
    learned = 0
    for out, source, stop in (
        ("a", f"{bench.namespace}/wrench", signal.SIGINT),
        ("b", "--model=a/model.npz", signal.SIGHUP),
    ):
        novelty.clear()
        run = start_hsom("attach", source, "--namespace", bench.namespace, "--checkpoints", out)
        bench.until(lambda: len(novelty) > 100, seconds=120)
        run.send_signal(stop)
        errors = run.communicate(timeout=30)[1]
        assert "Traceback" not in errors
        assert "force.x" in errors
        assert load(tmp_path / out / "model.npz").ticks > learned + 100
        learned = load(tmp_path / out / "model.npz").ticks
        bench.spin(0.3)


def test_a_run_that_could_not_alarm_is_refused_at_once(tmp_path):
    StreamModel(1, channels=["/x.data"]).save(tmp_path / "young.npz")
    with pytest.raises(ValueError, match="could never raise an alarm"):
        build_graph(AttachConfig(model_file=str(tmp_path / "young.npz"), frozen=True))


def test_an_alarm_that_stood_when_the_model_was_saved_does_not_carry_over(bench, attach, tmp_path):
    nodes = attach("wrench")
    source = Source(bench, "wrench", WrenchStamped, force)
    more_ticks(bench, nodes, 400)
    source.timer.cancel()
    bench.until(lambda: model_of(nodes).alarms)
    model_of(nodes).save(tmp_path / "alarmed.npz")
    for node in nodes.values():
        node.trigger_shutdown()

    source.timer.reset()
    again = attach("wrench", model_file=str(tmp_path / "alarmed.npz"), frozen=True, checkpoints="b")
    more_ticks(bench, again, 200)
    assert [alarm.end for alarm in model_of(again).alarms] == [model_of(nodes).ticks]
