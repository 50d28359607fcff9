"""One thread runs a model while another saves it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from specimens import SPECIMENS, grown, samples

from hsom_ros import Checkpoints, load

SAVES = 12
ROWS = samples(5000)


@pytest.fixture(autouse=True)
def threads_switch_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@contextmanager
def running(call):
    """Do `call(0)`, `call(1)` and so on in a thread. Yield a list of the numbers begun."""
    stop, begun = threading.Event(), []

    def loop():
        while not stop.is_set():
            begun.append(len(begun))
            call(begun[-1])

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(loop)
        try:
            yield begun
        finally:
            stop.set()
        future.result()


def state(model):
    saved = model.to_file()
    return saved.description, {name: array.tobytes() for name, array in saved.arrays.items()}


def assert_saves_fall_between_calls(name, call, folder):
    model, twin, spans = grown(name), grown(name), []
    call(model, -1)  # Compiles.
    call(twin, -1)
    with running(lambda number: call(model, number)) as begun:
        for number in range(SAVES):
            first = len(begun) - 1
            model.save(folder / f"{number}.npz")
            spans.append((first, len(begun)))
    done = 0
    for number, (first, last) in enumerate(spans):
        saved = state(load(folder / f"{number}.npz"))
        while done < first or state(twin) != saved:
            assert done < last, f"Save {number} is of no state that the model had between calls."
            call(twin, done)
            done += 1


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_file_saved_while_the_model_steps_is_of_a_moment_between_two_steps(name, tmp_path):
    def step(model, number):
        SPECIMENS[name].feed(model, ROWS[number % len(ROWS)], number % 1000)

    assert_saves_fall_between_calls(name, step, tmp_path)


@pytest.mark.parametrize("name", ["hierarchy", "stream_model", "phase_map"])
def test_a_loop_of_whole_runs_lets_a_save_in_between_two(name, tmp_path):
    assert_saves_fall_between_calls(name, lambda model, _: model.run(ROWS[:1000]), tmp_path)


def test_a_file_never_holds_the_steps_that_a_prediction_imagines(tmp_path):
    assert_saves_fall_between_calls("hierarchy", lambda net, _: net.predict(50), tmp_path)


def test_two_threads_may_share_checkpoints(tmp_path):
    checkpoints = Checkpoints(grown("hierarchy"), tmp_path, keep=2)
    with running(lambda _: checkpoints.save()) as begun:
        for _ in range(SAVES):
            checkpoints.save()
    last = SAVES + len(begun)
    names = [f"checkpoint_{last - 1:06}.npz", f"checkpoint_{last:06}.npz", "model.npz"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
