"""The topics of a bag that are worth using, and their messages as samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.common.text import listed
from hsom_ros.streams.bags.bag import Bag, Topic
from hsom_ros.streams.bags.shortcuts import Shortcut, make_shortcut
from hsom_ros.streams.bags.storage import Connection
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.fields import Sample, Schema, Values
from hsom_ros.streams.limits import TooLarge
from hsom_ros.streams.meanings import is_sensor_type, short_type
from hsom_ros.streams.topics import UNREADABLE, TopicReader, parse_specs, topic_name

MOST_SHORTCUTS = 64  # For one connection. Past this, its messages are too varied to gain by them.
# Their numbers are line numbers, sizes and the like.
NOT_SIGNALS = (
    *("rcl_interfaces/", "rosgraph_msgs/", "rosbag2_interfaces/", "lifecycle_msgs/"),
    *("diagnostic_msgs/", "statistics_msgs/", "actionlib_msgs/", "action_msgs/", "bond/"),
    *("visualization_msgs/", "dynamic_reconfigure/", "roslib/", "theora_image_transport/"),
    *("map_msgs/", "nav_msgs/OccupancyGrid", "nav_msgs/Path"),
    *("sensor_msgs/CameraInfo", "sensor_msgs/PointCloud", "nav_msgs/MapMetaData"),
    *("std_msgs/String", "std_msgs/Empty", "std_msgs/Header"),
)


def choose_topics(bag: Bag, specs: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the specs to use, and for each other topic why it is left out.

    With no `specs`, these are the sensor topics or, if there are none, any that may hold numbers.
    """
    if specs:
        named = parse_specs(specs)
        for name in named:
            if name not in bag.topics:
                hint = suggest(name, list(bag.topics)[:500])
                raise InputError(f"{bag.path} has no topic {name}. {hint}")
            if obstacle := find_obstacle(bag, bag.topics[name]):
                raise InputError(f"{name} ({bag.topics[name].type}) cannot be used: {obstacle}.")
        return list(specs), {name: "not asked for" for name in bag.topics if name not in named}
    reasons = {name: _reason_to_leave(bag, name, True) for name in bag.topics}
    if all(reasons.values()):
        reasons = {name: _reason_to_leave(bag, name, False) for name in bag.topics}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return [name for name in reasons if name not in left_out], left_out


def no_numbers(bag: Bag, left_out: dict[str, str]) -> InputError:
    """Return the error for a bag that gives nothing to learn."""
    topics = [
        f"{name} ({topic.type}, {topic.messages:,} messages: {left_out.get(name, 'no numbers')})"
        for name, topic in bag.topics.items()
        if topic.messages
    ]
    holds = f"It has {listed(topics, 5)}." if topics else "It has no messages."
    return InputError(f"{bag.path} holds no numeric topic to learn from. {holds}")


def find_obstacle(bag: Bag, topic: Topic) -> str | None:
    return bag.decoder(topic.connections[0]).obstacle() if topic.messages else "no messages"


def _reason_to_leave(bag: Bag, name: str, sensors_only: bool) -> str | None:
    topic = bag.topics[name]
    if not topic.messages:
        return "no messages"
    if name == "/":
        return "no name"
    if "/hsom/" in name:
        return "an output of hsom"
    is_service = "/srv/" in topic.type or "/action/" in topic.type
    if is_service or name == "/tf_static" or short_type(topic.type).startswith(NOT_SIGNALS):
        return "not a signal"
    if sensors_only and not is_sensor_type(topic.type):
        return "not a sensor type"
    return find_obstacle(bag, topic)


def read_samples(
    bag: Bag,
    specs: Sequence[str],
    config: SamplerConfig,
    warning_log: WarningLog,
    counts: defaultdict[str, TopicCounts],
) -> Iterator[list[Sample]]:
    """Yield the messages that `specs` name as lists of samples, in order of receive time."""
    picks = parse_specs(specs)
    readers = {topic: TopicReader(topic, picks[topic], config, warning_log) for topic in picks}
    sources = {
        connection: _Source(bag, connection, reader, counts[topic], warning_log)
        for topic, reader in readers.items()
        if topic in bag.topics
        for connection in bag.topics[topic].connections
    }
    for batch in bag.batches(readers):
        samples: list[Sample] = []
        for received, connection, raw in batch:
            source = sources[connection]
            source.counts.messages += 1
            for structure, expected, numbers, fetch, schema in source.shortcuts.get(len(raw), ()):
                if structure(raw) == expected:
                    try:
                        stamp, values = fetch(numbers(raw))
                    except UNREADABLE:
                        continue  # Decoding it in full counts and reports it.
                    samples.append((schema, values, stamp, received))
                    break
            else:
                if decoded := source.decode(raw):
                    samples.append((*decoded, received))
        yield samples
    for reader in readers.values():
        reader.report_unmet_picks()


class _Source:
    def __init__(
        self,
        bag: Bag,
        connection: Connection,
        reader: TopicReader,
        counts: TopicCounts,
        warning_log: WarningLog,
    ) -> None:
        self.counts = counts
        self.shortcuts: dict[int, list[Shortcut]] = {}  # By the length of the message.
        self._tries = 0
        self._decoder = bag.decoder(connection)
        self._reader = reader
        self._warning_log = warning_log
        counts.type = bag.topics[topic_name(connection.topic)].type

    def decode(self, raw: bytes) -> tuple[Schema, Values, int] | None:
        try:
            message = self._decoder(raw)
            plan = self._reader.plan(self._decoder.type, message)
            stamp, values = plan.fetch(message)
        except TooLarge as error:
            raise InputError(f"{self._reader.topic} cannot be used: {error}.") from None
        except InputError:
            raise
        except UNREADABLE as error:
            self.counts.unreadable += 1
            self._warning_log.warn_unreadable(self._reader.topic, error)
            return None
        if self._tries < MOST_SHORTCUTS:
            self._tries += 1
            if shortcut := make_shortcut(plan, self._decoder, raw):
                self.shortcuts.setdefault(len(raw), []).append(shortcut)
        return plan.schema, values, stamp
