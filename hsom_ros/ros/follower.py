"""What every node but the source owes to its run: a heartbeat, and its shard of each checkpoint."""

import time
from array import array
from typing import Any

from std_msgs.msg import String, UInt8MultiArray

from hsom_ros.common.errors import RunFailed
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros import codec
from hsom_ros.ros.managed import ManagedNode
from hsom_ros.runtime.membership import (
    ACTIVE,
    ENDED,
    FAILED,
    GONE_AFTER,
    HEARTBEAT_PERIOD,
    INACTIVE,
    NAMED_AFTER,
    STOPPING,
    WAITING,
    Heartbeat,
    Membership,
    Silence,
)
from hsom_ros.runtime.packet import new_run_id
from hsom_ros.runtime.shards import Shard, pack_shard
from hsom_ros.runtime.stage import Stage

# A stream's last ticks may still be on their way when the source asks for the shards.
_SECONDS_TO_CATCH_UP = 0.7
_SECONDS_TO_ARRIVE = 3.0


class Follower:
    """Takes no packet until a source has admitted it, and then only those of that source's run."""

    unsaved = ""

    def __init__(
        self, node: ManagedNode, stage: Stage, graph: Graph, *, beside_source: bool
    ) -> None:
        self.admitted, self.over, self.failure = False, False, ""
        self._node, self._stage, self._graph = node, stage, graph
        self._source_name = graph.names[0]
        self._instance, self._run = new_run_id(), 0
        self._stopping: str | None = None
        self._source_trouble = ""
        self._metadata: dict[str, Any] = {}
        self._silence = Silence([self._source_name], time.monotonic())
        self._asked_at = self._sent_for = -1
        self._asked_since = self._sent_at = 0.0
        self._beside_source = beside_source
        self._changes: dict[str, Any] = {}
        self._heartbeat = node.create_publisher(String, "heartbeat", codec.STATUS)
        node.listen_always(String, "roster", self._hear, codec.STATUS)
        node.every(HEARTBEAT_PERIOD, self.beat)
        if not beside_source:
            self._shards = node.create_publisher(UInt8MultiArray, "checkpoint_part", codec.SHARDS)
            self._stage.on_shard = self._send_shard

    @property
    def not_ready(self) -> str:
        return "" if self.admitted and self._stage.ready() else f"Waiting for {self._source_name}."

    def on_transition(self) -> None:
        self.beat()

    def change(self, name: str, value: Any) -> None:
        """Ask the source. Every heartbeat repeats it, and the count tells a new wish from that."""
        self._changes[name] = self._changes.get(name, [0])[0] + 1, value

    def beat(self) -> None:
        node, stopping = self._node, self._stopping is not None
        running = WAITING if self.not_ready else ACTIVE
        beat = Heartbeat(
            name=self._stage.name,
            instance=self._instance,
            run=self._run,
            condition=STOPPING if stopping else running if node.active else INACTIVE,
            complaint=self._stopping or node.complaint(),
            warming_up=self._stage.warming_up,
            settings={} if self.admitted else self._graph.shared_settings,
            alarmed=self._stage.alarmed,
            revision=self._stage.revision,
            changes=self._changes,
        )
        self._heartbeat.publish(codec.encode_status(beat))
        if self.admitted and not stopping:
            self._watch_source()

    def stop(self, failure: str, *, asked: bool) -> None:
        """Ask the source to end the run, and stay for its last checkpoint."""
        self._stopping = failure
        if self.admitted and not self.over and not self._beside_source:
            self.beat()

    def winding_down(self) -> bool:
        gone = self._silence.over(GONE_AFTER, time.monotonic())
        return self.admitted and not (self.over or gone or self._beside_source)

    def close(self) -> None:
        pass

    def _watch_source(self) -> None:
        timeout = self._graph.config.timeout
        silent = self._silence.over(min(NAMED_AFTER, timeout), time.monotonic())
        trouble = f"No word from {self._source_name}." if silent else ""
        if silent and silent[self._source_name] >= timeout:
            raise RunFailed(f"{trouble} Gave up after {timeout:g} s.")
        self._node.note_trouble(trouble or self._source_trouble, log=bool(trouble))

    def _hear(self, message: Any) -> None:
        membership, now = codec.decode_status(Membership, message), time.monotonic()
        before = self.not_ready, self._stage.revision
        if not self.admitted and self._stopping is None:
            why = membership.refused.get(str(self._instance))
            if why and not self._beside_source:
                raise RunFailed(str(why))
            if membership.members.get(self._stage.name) == self._instance:
                self._run, self.admitted = membership.run, True
                self._stage.join_run(membership.run)
        if not self.admitted or membership.run != self._run:
            return
        self._silence.hear(self._source_name, now)
        if membership.metadata not in ({}, self._metadata):
            self._metadata = membership.metadata
            self._stage.take_metadata(membership.metadata)
        if membership.condition in (ENDED, FAILED):
            self.over = True
            self.failure = membership.trouble if membership.condition == FAILED else ""
        elif not self._beside_source:
            self._answer(membership.asking_at, now)
        changed = (self.not_ready, self._stage.revision) != before
        if changed or membership.trouble != self._source_trouble:
            self._source_trouble = membership.trouble
            self.beat()

    def _answer(self, asking_at: int, now: float) -> None:
        if asking_at != self._asked_at:
            self._asked_at, self._asked_since = asking_at, now
        caught_up = self._stage.next_tick >= asking_at
        due = caught_up or now - self._asked_since > _SECONDS_TO_CATCH_UP
        on_its_way = asking_at == self._sent_for and now - self._sent_at < _SECONDS_TO_ARRIVE
        if asking_at >= 0 and due and not on_its_way and self._stage.ready():
            self._send_shard(self._stage.shard(asking_at))

    def _send_shard(self, shard: Shard) -> None:
        self._shards.publish(UInt8MultiArray(data=array("B", pack_shard(shard, self._run))))
        self._sent_for, self._sent_at = shard.wanted_at, time.monotonic()
