"""The maze and a sensor stream with each node in its own network namespace, on a lossy network.

sudo python -m benchmarks.stress.network [maze] [stream]

It needs Linux, iproute2 and nftables. No interface of the machine itself is used.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hsom_ros import load
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig

PARTITION_SECONDS = 5
# Shared memory would carry the messages past the network.
ENVIRONMENT = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}


class Network:
    """Hosts on one bridge. Each loses a share of the IP packets that come to it."""

    def __init__(self, hosts, undo):
        self.hosts, self._undo = hosts, undo
        for host in ("switch", *hosts):
            self._ip("", f"netns add {self._name(host)}")
            undo.callback(self._ip, "", f"netns delete {self._name(host)}")
        self._ip("switch", "link add name bridge up type bridge mcast_snooping 0")
        for number, host in enumerate(hosts, 1):
            peer = f"peer name eth0 netns {self._name(host)}"
            self._ip("switch", f"link add name port{number} up master bridge type veth {peer}")
            self._ip(host, f"address add 10.77.0.{number}/24 dev eth0")
            self._ip(host, "link set eth0 up")
            self._ip(host, "link set lo up")
            self._ip(host, "route add default dev eth0")

    def command(self, host, *words):
        return ["ip", "netns", "exec", self._name(host), *map(str, words)]

    def start(self, host, module, *arguments, **options):
        command = self.command(host, sys.executable, "-m", module, *arguments)
        process = subprocess.Popen(command, env=os.environ | ENVIRONMENT, text=True, **options)
        self._undo.callback(process.wait)
        self._undo.callback(process.kill)
        return process

    def lose(self, percent):
        rules = (
            "add table ip lossy\n"
            "add chain ip lossy arriving { type filter hook prerouting priority -500; }\n"
            f"add rule ip lossy arriving iifname eth0 numgen random mod 100 < {percent} drop\n"
        )
        for host in self.hosts:
            subprocess.run(self.command(host, "nft", "-f", "-"), input=rules, text=True, check=True)

    def partition(self, host):
        port = f"port{self.hosts.index(host) + 1}"
        self._ip("switch", f"link set {port} nomaster")
        time.sleep(PARTITION_SECONDS)
        self._ip("switch", f"link set {port} master bridge")

    def _name(self, host):
        return f"hsom{os.getpid()}_{host}"

    def _ip(self, host, words):
        where = ["-netns", self._name(host)] if host else []
        subprocess.run(["ip", *where, *words.split()], check=True)


@contextmanager
def graph_on_hosts(graph, names, settings, loss):
    with ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        where = {"single_process": False, "checkpoints": str(folder / "kept"), "timeout": 60}
        (folder / "settings.yaml").write_text(json.dumps(settings | where))
        network = Network(names, undo)
        network.lose(loss)
        nodes = [
            network.start(
                name, "hsom_ros", "node", graph, name, "--config=settings.yaml", cwd=folder
            )
            for name in names
        ]
        yield network, nodes, folder


def maze(loss):
    settings = {"steps": 600, "seed": 5, "thesis": {"random_steps": 100}, "trace": "nodes.csv"}
    settings["resend"] = 0.01  # Most ticks need several tries, as each has nine messages.
    config = TigerConfig(**settings)
    with graph_on_hosts("tiger", config.node_names(), settings, loss) as (network, nodes, folder):
        build_graph(config.overridden({"trace": str(folder / "loop.csv")})).run_locally()
        trace = folder / "nodes.csv"
        while not trace.exists() and nodes[0].poll() is None:
            time.sleep(0.1)
        began = time.monotonic()
        time.sleep(2)
        assert nodes[0].poll() is None, "The run ended before the partition."
        network.partition("layer_2")
        statuses = [node.wait() for node in nodes]
        same = trace.read_bytes() == (folder / "loop.csv").read_bytes()
        saved = int(load(folder / "kept").policy.counters[0]["steps"])
    print(f"Maze: same trace: {same}; statuses {statuses}; {saved} steps saved; ", end="")
    print(f"{time.monotonic() - began:.0f} s.")
    return same and not any(statuses) and saved == config.steps


def stream(loss):
    names = ["sensor", "layer_1", "layer_2", "layer_3", "layer_4", "monitor"]
    settings = {"topics": ["/joints"], "model": {"warm_up": 15}}
    with graph_on_hosts("attach", names, settings, loss) as (network, nodes, folder):
        robot = network.start("sensor", __spec__.name, "--be-the-robot", stdout=subprocess.PIPE)
        reports = map(json.loads, robot.stdout)
        marks = [next(report for report in reports if report["ticks"])]

        def watch(seconds, title):
            seen = [next(reports) for _ in range(seconds)]
            ticks, dropped, alarms = (
                seen[-1][k] - marks[-1][k] for k in ("ticks", "lost", "alarms")
            )
            print(f"Stream, {title}: {ticks} ticks scored, {dropped} counted as lost, ", end="")
            print(f"{alarms} in alarm. Said: {sorted({report['says'] for report in seen})}")
            marks.append(seen[-1])
            return ticks, dropped, alarms

        before = watch(30, "30 s before")
        network.partition("layer_1")
        during = watch(PARTITION_SECONDS + 10, "the partition and 10 s more")
        after = watch(20, "20 s after")
        nodes[0].send_signal(signal.SIGINT)
        statuses = [node.wait() for node in nodes]
        print(f"Statuses {statuses}; {load(folder / 'kept').ticks} ticks saved.")
    return during[1] > 0 and after[0] > 0 and not any([before[2], during[2], after[2], *statuses])


def be_the_robot():
    """Runs on the sensor's host, and prints what the monitor says each second."""
    import benchmarks.isolated  # noqa: F401

    os.environ.update(ENVIRONMENT, ROS_DOMAIN_ID="0")
    from benchmarks.live_robot import Robot, rclpy

    rclpy.init()
    robot = Robot(channels=6, rate=100)
    while True:
        robot.play(1)
        counts = {"ticks": robot.count("monitor", "ticks"), "alarms": robot.alarms}
        says = robot.status.get("sensor", {}).get("message", "")
        lost = robot.count("monitor", "dropped ticks")
        print(json.dumps({**counts, "lost": lost, "says": says}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["maze", "stream"])
    parser.add_argument("--loss", type=int, default=10, help="Percent of packets.")
    parser.add_argument("--be-the-robot", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_the_robot:
        be_the_robot()
    os.environ["ROS_DOMAIN_ID"] = "0"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    passed = [{"maze": maze, "stream": stream}[job](options.loss) for job in options.jobs]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
