"""The nodes work through rclpy's public interface alone, as they must if its internals change."""

import math
import time

import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Float64, Int32
from std_srvs.srv import Trigger

from hsom_ros import Status
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros import executor
from hsom_ros.ros.context import ros_context
from hsom_ros.ros.runner import make_nodes, spin_nodes

pytestmark = pytest.mark.ros


@pytest.fixture(autouse=True)
def public_interface_only(monkeypatch):
    monkeypatch.setattr(executor, "USES_INTERNALS", False)


def test_the_maze_gives_the_trace_of_one_loop(tmp_path):
    config = TigerConfig(steps=100, single_process=True, namespace="/stock")
    build_graph(config.overridden({"trace": str(tmp_path / "loop.csv")})).run_locally()
    with ros_context():
        spin_nodes(build_graph(config.overridden({"trace": str(tmp_path / "nodes.csv")})))
    assert (tmp_path / "nodes.csv").read_bytes() == (tmp_path / "loop.csv").read_bytes()


def test_a_live_topic_is_learned_and_saved():
    from ros_bench import Bench

    with ros_context():
        bench = Bench()
        assert isinstance(bench.executor, executor.StockExecutor)
        statuses = bench.collect(Int32, "status")
        level = bench.user.create_publisher(Float64, "level", 10)
        timer = bench.user.create_timer(
            0.02, lambda: level.publish(Float64(data=math.sin(len(statuses))))
        )
        topics = [f"{bench.namespace}/level"]
        config = AttachConfig(namespace=bench.namespace, topics=topics)
        for node in make_nodes(build_graph(config)):
            bench.add(node).start()
        bench.until(lambda: len(statuses) > 20)
        assert statuses[-1].data == Status.WARMING_UP
        assert bench.call(Trigger, "save").success
        (subscription,) = (s for s in bench.nodes[1].subscriptions if s.topic_name == topics[0])
        asked = time.monotonic()
        bench.user.destroy_timer(timer)
        bench.until(lambda: subscription.empty_at > asked)
        bench.close()
