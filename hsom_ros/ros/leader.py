"""The source node's duties to its run: admitting the others, watching them, and checkpoints."""

import time
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import String, UInt8MultiArray
from std_srvs.srv import Trigger

from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros import codec
from hsom_ros.ros.managed import ManagedNode
from hsom_ros.runtime.membership import (
    ACTIVE,
    ENDED,
    FAILED,
    HEARTBEAT_PERIOD,
    INACTIVE,
    STOPPING,
    Heartbeat,
    Membership,
)
from hsom_ros.runtime.shards import unpack_shard
from hsom_ros.runtime.source import SaveResult, Source
from hsom_ros.runtime.watchdog import Watchdog

# A graph that finds an older one in its namespace gives way, unless it is this old itself.
_ESTABLISHED_AFTER = 10.0
_LAST_WORD_COPIES = 5


class Leader:
    """Its endpoints work in every lifecycle state, so a deactivated graph can still save."""

    admitted = True

    def __init__(self, node: ManagedNode, source: Source, graph: Graph) -> None:
        self.failure = ""
        self._node, self._source, self._coordinator = node, source, graph.coordinator
        self._started = time.monotonic()
        self._stopping = False
        self._changes_taken: dict[tuple[str, str], Any] = {}
        self.watchdog = Watchdog(
            graph.names[1:], source.run, graph.shared_settings, graph.config.timeout, self._started
        )
        source.paused = True
        self._membership = node.create_publisher(String, "roster", codec.STATUS)
        node.listen_always(String, "heartbeat", self._hear, codec.STATUS)
        node.listen_always(String, "roster", self._hear_rival, codec.STATUS)
        node.listen_always(UInt8MultiArray, "checkpoint_part", self._take_shard, codec.SHARDS)
        node.every(HEARTBEAT_PERIOD, self.beat)
        # It waits for the file, so the node's other callbacks must go on meanwhile.
        node.create_service(Trigger, "save", self._save, callback_group=ReentrantCallbackGroup())
        if self._coordinator:
            self._coordinator.open()

    @property
    def over(self) -> bool:
        return self._source.finished or bool(self.failure)

    @property
    def not_ready(self) -> str:
        return "Waiting for the other nodes." if self._source.paused else ""

    @property
    def unsaved(self) -> str:
        return self._coordinator.trouble if self._coordinator else ""

    def on_transition(self) -> None:
        if self._node.active:
            self.watchdog.restart(time.monotonic())
        elif self._coordinator:
            self._coordinator.request_if_unsaved()
        self.beat()

    def change(self, name: str, value: Any) -> None:
        self._source.change(name, value)

    def beat(self) -> None:
        now, trouble = time.monotonic(), ""
        if self._node.active and not self._stopping:
            trouble = self.watchdog.check(now, self._source.waiting_for())
        # Processes take a few seconds to start, which is no cause for a warning.
        if trouble.startswith("Not started") and now - self._started < _ESTABLISHED_AFTER:
            trouble = ""
        self._node.note_trouble(trouble)
        self._poll_coordinator(now)
        self._publish(STOPPING if self._stopping else ACTIVE if self._node.active else INACTIVE)

    def stop(self, failure: str, *, asked: bool) -> None:
        """Start no more ticks, and begin the last checkpoint."""
        # Ctrl-C reaches all processes at once, so then it is no fault that another has stopped.
        self.failure = failure or ("" if asked else self.failure)
        self._stopping = self._source.paused = True
        # A fault may have left a simulation halfway through a step.
        if self._coordinator and not (failure and self._source.simulator_state):
            self._coordinator.request_if_unsaved()

    def winding_down(self) -> bool:
        asked_at = self._coordinator and self._coordinator.asking_at
        self._poll_coordinator(time.monotonic())
        if self._coordinator and self._coordinator.asking_at != asked_at:
            self._publish(STOPPING)
        return bool(self._coordinator and self._coordinator.busy)

    def close(self) -> None:
        for _ in range(_LAST_WORD_COPIES):
            self._publish(FAILED if self.failure else ENDED)
        if self._coordinator:
            self._coordinator.close()

    def _poll_coordinator(self, now: float) -> None:
        gone = self.watchdog.gone(now)
        if self._coordinator:
            self._coordinator.poll(
                self._source.elsewhere.intersection(gone if self._stopping else ())
            )

    def _publish(self, condition: str) -> None:
        watchdog, source = self.watchdog, self._source
        asking_at = self._coordinator.asking_at if self._coordinator else None
        membership = Membership(
            run=source.run,
            age=time.monotonic() - self._started,
            condition=condition,
            trouble=self.failure or self._node.trouble,
            members=watchdog.members,
            refused=watchdog.refused,
            metadata=source.metadata() if source.paused else {},
            asking_at=-1 if asking_at is None else asking_at,
        )
        self._membership.publish(codec.encode_status(membership))

    def _hear(self, message: Any) -> None:
        watchdog = self.watchdog
        members, alarmed = len(watchdog.members), watchdog.alarmed
        beat = codec.decode_status(Heartbeat, message)
        if why := watchdog.hear(beat, time.monotonic()):
            self._node.refuse(InputError(why))
        if watchdog.members.get(beat.name) == beat.instance:
            self._take_changes(beat)
        if self._coordinator and watchdog.alarmed and not alarmed:
            self._coordinator.note_alarm()
        self.failure = self.failure or ("" if self._stopping else watchdog.stopped)
        if why or len(watchdog.members) > members:
            self.beat()
        if self._source.paused and watchdog.all_ready(self._source.revision) and not self._stopping:
            self._source.paused = False

    def _take_changes(self, beat: Heartbeat) -> None:
        for name in beat.changes.keys() & self._source.adjustable.keys():
            if self._changes_taken.get((beat.name, name)) != beat.changes[name]:
                _, value = self._changes_taken[beat.name, name] = beat.changes[name]
                self.change(name, value)

    def _hear_rival(self, message: Any) -> None:
        rival, age = codec.decode_status(Membership, message), time.monotonic() - self._started
        if rival.run == self._source.run or rival.condition != ACTIVE or self._stopping:
            return
        clash = f"Another graph runs in {self._node.get_namespace()}. Give each its own namespace."
        if age < _ESTABLISHED_AFTER and rival.age > age - HEARTBEAT_PERIOD:
            raise RunFailed(clash)
        raise InputError(clash)

    def _take_shard(self, message: Any) -> None:
        source = self._source
        if source.elsewhere and source.ready() and source.model:
            source.on_shard(unpack_shard(bytes(message.data), source.run, source.model.arrays()))

    async def _save(self, request: Any, response: Any) -> Any:
        executor: Any = self._node.executor
        saved = Future(executor=executor)

        def settle(outcome: SaveResult) -> None:
            saved.set_result(outcome)
            executor.resume_soon()

        (self._coordinator.request if self._coordinator else self._source.save)(settle)
        response.success, response.message = await saved
        return response
