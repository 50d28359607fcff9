"""Run one trial in a child process, under a cap on memory and on time."""

import multiprocessing
import resource
import signal
import time
from typing import NamedTuple

import psutil

from hsom_ros import InputError


class Outcome(NamedTuple):
    verdict: str  # "done", "refused", or what went wrong.
    detail: object = ""
    seconds: float = 0.0
    megabytes: float = 0.0  # How far the resident memory rose.


def capped(trial, seconds=5, megabytes=2000):
    """The child is a fork, so kernels that are compiled already cost it nothing."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=lambda: theirs.send(_measure(trial, seconds, megabytes)))
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        child.join()
        return Outcome("hang" if child.exitcode == -signal.SIGPROF else "crash", child.exitcode)
    finally:
        child.join()


def _measure(trial, seconds, megabytes):
    before = psutil.Process().memory_info()
    resource.setrlimit(resource.RLIMIT_AS, (before.vms + megabytes * 10**6, -1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    started = time.process_time()
    try:
        verdict, detail = "done", trial()
    except InputError as error:
        verdict, detail = "refused", str(error)
    except Exception as error:
        verdict, detail = type(error).__name__, str(error)[:100]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Outcome(verdict, detail, time.process_time() - started, (peak - before.rss) / 1e6)
