"""A fault that begins during an alarm is an alarm of its own."""

import numpy as np
import pytest
from stream_signals import waves

from hsom_ros import StreamModel

RATE, FIRST, SECOND, END = 50, 6500, 7000, 7500
FAULTS = {
    "offset": lambda values: values + 5 * values.std(),
    "stuck": lambda values: np.full_like(values, values[0]),
    "missing": lambda values: values * np.nan,
}


def watch(seed, *faults):
    rows = waves(END + 3000, 4, seed)
    for channel, (kind, start) in enumerate(faults):
        rows[start:END, channel] = FAULTS[kind](rows[start:END, channel])
    model = StreamModel(4, rate=RATE)
    return model, rows


@pytest.mark.parametrize("second", FAULTS)
@pytest.mark.parametrize("first", FAULTS)
def test_each_fault_is_named_and_both_end_with_the_alarm(first, second):
    model, rows = watch(0, (first, FIRST), (second, SECOND))
    model.run(rows[:END])
    one, other = model.alarms
    assert (one.channels[0], other.channels[0]) == ("channel_0", "channel_1")
    assert "channel_0" not in other.channels
    assert SECOND <= other.start < SECOND + 3 * RATE
    assert one.end is other.end is None
    alarm = model.run(rows[END:]).alarm
    assert {event.end for event in model.alarms} == {END + np.argmin(alarm)}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_and_its_repair_are_one_alarm(kind, seed):
    model, rows = watch(seed, (kind, FIRST))
    model.run(rows[: END + 1000])
    assert len(model.alarms) == 1


def test_accepting_covers_both():
    model, rows = watch(0, ("offset", FIRST), ("offset", SECOND))
    model.run(rows[: END - 200])
    model.accept()
    assert [alarm.end for alarm in model.alarms] == [END - 200] * 2
    assert not model.run(rows[END - 200 : END]).alarm.any()
