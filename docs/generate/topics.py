"""The page of topics and services, read from each graph's real nodes once they are configured."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from docs.generate.markdown import codes, joined, table
from docs.generate.settings import graphs
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.labelling.config import TeachConfig
from hsom_ros.labelling.teaching import teach
from hsom_ros.replay.example import write_example
from hsom_ros.ros.context import ros_context
from hsom_ros.ros.isolation import isolating_environment
from hsom_ros.ros.runner import make_nodes

INTRODUCTION = """\
Names are under the graph's namespace, `/hsom` by default, unless they begin with `/`. A dash
stands for your side: your robot, or any viewer. [Nodes](nodes.md) and [Attach](attach.md) say
what the messages hold. Each node also has ROS's own lifecycle and parameter interfaces.

These are the connections with a process for each node. Nodes that share a process may pass a
tick by a call, and then publish it only while somebody subscribes. The source is a graph's
first node. `label` and `label_probability` need a classifier."""

_FEW = 5  # A graph that shares more rows than this with an earlier one lists only the others.


class Endpoint(NamedTuple):
    name: str
    kind: str
    senders: str
    receivers: str


def page() -> str:
    os.environ.update(isolating_environment(GraphConfig()))
    quiet = ["--ros-args", "--disable-rosout-logs", "--disable-external-lib-logs"]
    with tempfile.TemporaryDirectory() as folder, ros_context(quiet):
        configs = dict(_variants(Path(folder)))
        nodes = {title: config.node_names() for title, config in configs.items()}
        found = {title: _endpoints(config) for title, config in configs.items()}
    roles = [{_by_role(each, nodes[title]) for each in ends} for title, ends in found.items()]
    everywhere = set.intersection(*roles)
    parts = [INTRODUCTION, "## Every graph", *_tables(everywhere)]
    earlier: dict[str, set[Endpoint]] = {}
    for title, ends in found.items():
        own = _alike_merged(e for e in ends if _by_role(e, nodes[title]) not in everywhere)
        parts += [f"## {title}", f"Nodes: {_listed(nodes[title])}."]
        twin = next((name for name, other in earlier.items() if len(own & other) > _FEW), None)
        if twin:
            absent = codes(sorted(each.name for each in earlier[twin] - own))
            parts.append(f"It has all of [{twin}](#{twin}) but {absent}, and also:")
        parts += _tables(own - earlier.get(twin, set()))
        earlier[title] = own
    return joined("Topics and services", parts)


def _variants(folder: Path) -> Iterator[tuple[str, GraphConfig]]:
    """Yield each graph, once for each way in which its settings change its topics."""
    bag, spans, classifier = (str(folder / name) for name in ("bag", "spans.csv", "labels.npz"))
    write_example(bag)
    Path(spans).write_text("130,150,healthy\n155,175,weak\n")
    teach([(bag, spans)], config=TeachConfig().overridden({"classifier.maps": 4}))[0].save(
        classifier
    )
    variants: dict[str, dict[str, dict[str, Any]]] = {
        "attach": {"": {"classifier": classifier}},
        "replay": {"": {"bag": bag, "classifier": classifier}},
        "drive": {"": {"channels": 2, "actions": 2}},
        "crawler": {"": {}, ", with `simulate: false`": {"simulate": False}},
        "tiger": {"": {}, ", with `agent: event`": {"agent": "event"}},
    }
    for graph, kind in graphs().items():
        for suffix, settings in variants.get(graph, {"": {}}).items():
            place = {"out" if graph == "replay" else "checkpoints": tempfile.mkdtemp(dir=folder)}
            apart = f"/reference_{os.getpid()}"  # A graph refuses to share its namespace.
            yield graph + suffix, kind(namespace=apart, single_process=False, **settings, **place)


def _endpoints(config: GraphConfig) -> list[Endpoint]:
    stock = LifecycleNode("stock", namespace=config.namespace)
    usual = {(_name(name, config), kind) for name, kind, _ in _ends(stock)}
    stock.destroy_node()
    sides: dict[tuple[str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    graph = build_graph(config)
    for stage in graph.stages:
        (node,) = make_nodes(graph, [stage.name])
        if node.trigger_configure() != TransitionCallbackReturn.SUCCESS:
            raise RuntimeError(f"{stage.name} of {config.graph} could not be configured.")
        for name, kind, sends in _ends(node):
            if (_name(name.replace(f"/{stage.name}/", "/stock/"), config), kind) not in usual:
                sides[_name(name, config), kind][not sends].append(stage.name)
        node.destroy_node()
    return [Endpoint(*key, *(" ".join(side) for side in both)) for key, both in sides.items()]


def _ends(node: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield the full name and the type of each endpoint, and whether the node sends on it."""
    for sends, ends in ((True, node.publishers), (False, node.subscriptions)):
        for end in ends:
            yield end.topic_name, _type(end.msg_type), sends
    for service in node.services:
        yield node.resolve_service_name(service.srv_name), _type(service.srv_type), False


def _name(full: str, config: GraphConfig) -> str:
    return full.removeprefix(f"{config.namespace}/")


def _type(kind: type) -> str:
    package, folder, *_ = kind.__module__.split(".")
    return f"{package}/{folder}/{kind.__name__}"


def _by_role(endpoint: Endpoint, names: list[str]) -> Endpoint:
    roles = {"": "", " ".join(names): "all", names[0]: "source", " ".join(names[1:]): "others"}
    senders, receivers = (roles.get(side, side) for side in endpoint[2:])
    return endpoint._replace(senders=senders, receivers=receivers)


def _alike_merged(endpoints: Iterable[Endpoint]) -> set[Endpoint]:
    """Write `layer_N` for the topics that differ only in the layer that sends them."""
    groups = defaultdict(list)
    for each in endpoints:
        name = re.sub(r"^layer_\d+/", "layer_N/", each.name)
        groups[each._replace(name=name, senders="")].append(each)
    return {
        key._replace(senders=" ".join(each.senders for each in alike)) if alike[1:] else alike[0]
        for key, alike in groups.items()
    }


def _tables(endpoints: Iterable[Endpoint]) -> list[str]:
    topics, services = [], []
    for name, kind, senders, receivers in sorted(endpoints):
        if "/srv/" in kind:
            services.append((f"`{name}`", kind, _listed(receivers.split())))
        else:
            ends = _listed(senders.split()), _listed(receivers.split())
            topics.append((f"`{name}`", kind.replace("/msg/", "/"), *ends))
    return [
        table(["Topic", "Type", "From", "To"], topics),
        table(["Service", "Type", "Node"], services),
    ]


def _listed(names: list[str]) -> str:
    return re.sub(r"(layer_\d)(, layer_\d)+, layer_(\d)", r"\1 to \3", ", ".join(names)) or "-"
