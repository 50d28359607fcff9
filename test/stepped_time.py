"""Time that passes only when a test lets it, so that a busy machine changes no result.

The nodes, their timers and the middleware are real. Within a process, a message is in its reader's
queue by the time that `publish` returns, so a turn that takes none means that the nodes are idle.
"""

import sys
import time
from bisect import bisect
from contextlib import contextmanager

import pytest
from rclpy.clock import ROSClock
from rclpy.time import Time

from hsom_ros.ros import managed
from hsom_ros.ros.executor import TickExecutor

TURN_SECONDS = 1e-4  # Or a closed loop, which is never idle, would starve the timers.
real_time_ns, real_sleep = time.time_ns, time.sleep


class SteppedClock:
    def __init__(self):
        self.ns = 1000 * 10**9  # Since the boot.
        self._boot = real_time_ns() - self.ns
        self._real_times, self._dates = [0], [self.date_ns()]
        self._ros_clocks = []
        self.ros_clock = self.drive(ROSClock())

    def date_ns(self):
        return self._boot + self.ns

    def date_at(self, real_ns):
        """Return what this clock showed at a moment that the middleware has stamped."""
        return self._dates[bisect(self._real_times, real_ns) - 1]

    def drive(self, ros_clock):
        """Set a ROS clock from now on, as /clock would."""
        ros_clock._set_ros_time_is_active(True)
        self._ros_clocks.append(ros_clock)
        self.advance(0)
        return ros_clock

    def advance(self, seconds):
        self.ns += round(seconds * 1e9)
        self._real_times.append(real_time_ns())
        self._dates.append(self.date_ns())
        now = Time(nanoseconds=self.date_ns())
        for ros_clock in self._ros_clocks:
            ros_clock.set_ros_time_override(now)


@contextmanager
def stepped_clock():
    clock = SteppedClock()

    def sleep(seconds):
        # A library waits for something real, such as a lock that another process holds.
        ours = sys._getframe(1).f_globals["__name__"].startswith(("hsom_ros", "test_"))
        (clock.advance if ours else real_sleep)(seconds)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock.ns / 1e9)
        patch.setattr(time, "monotonic_ns", lambda: clock.ns)
        patch.setattr(time, "time", lambda: clock.date_ns() / 1e9)
        patch.setattr(time, "time_ns", clock.date_ns)
        patch.setattr(time, "sleep", sleep)
        patch.setattr(managed, "timer_clock", lambda: clock.ros_clock)
        yield clock


class SteppedExecutor(TickExecutor):
    """Where it would wait for a timer, it moves the clock on instead."""

    def __init__(self, clock):
        super().__init__()
        self._stepped, self._idle = clock, True
        self.rewrite_facts = lambda facts: facts  # To pass for another middleware.

    def _take_messages(self, seconds):
        self._idle = True
        super()._take_messages(0.0)
        self._stepped.advance(max(seconds, 1e-6) if self._idle else TURN_SECONDS)

    def _deliver(self, subscription, message, facts):
        self._idle = False
        times = ("source_timestamp", "received_timestamp")
        facts |= {name: self._stepped.date_at(facts[name]) for name in times}
        super()._deliver(subscription, message, self.rewrite_facts(facts))
