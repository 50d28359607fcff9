"""Jobs on this machine's cores or on a Dask cluster. A job that fails spoils only its own outcome.

A job is a picklable call with no arguments. It may be run again, so it must be safe to repeat.
"""

import gc
import logging
import pickle
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from hsom_ros.common.errors import InputError, RunFailed, brief, import_extra
from hsom_ros.common.progress import Progress

logger = logging.getLogger(__name__)
Job = Callable[[], Any]

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 600  # A batch system may take minutes to start the first worker.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


class Outcome(NamedTuple):
    """What a job returned, or else why it did not."""

    value: Any = None
    problem: str = ""


DIED = Outcome(problem="Its worker died each time that it ran. It may need more memory.")


class Workers(ExitStack):
    """Runs jobs in parallel, and once more alone if their worker dies. Use it in a `with`."""

    def run(self, jobs: Sequence[Job], unit: str) -> Iterator[tuple[int, Outcome]]:
        """Yield each job's place and outcome as it ends, and show progress in `unit`."""
        packed = dict(enumerate(map(pickle.dumps, jobs)))
        with closing(Progress(len(jobs), unit)) as progress:
            for done, finished in enumerate(self._run_with_retry(packed), 1):
                progress.show(done)
                yield finished

    def outcomes(self, jobs: Sequence[Job], unit: str) -> list[Outcome]:
        """Return the outcomes in the order of `jobs`."""
        finished = dict(self.run(jobs, unit))
        return [finished[place] for place in range(len(jobs))]

    def _run_with_retry(self, jobs: dict[int, bytes]) -> Iterator[tuple[int, Outcome]]:
        suspects = []
        for place, outcome in self._run(jobs):
            if outcome is DIED:
                suspects.append(place)
            else:
                yield place, outcome
        # The cause may have been a neighbour, or all of them taking memory at once.
        for place in suspects:
            logger.warning("A worker died. Its job is run again, alone.")
            yield from self._run({place: jobs[place]})

    def _run(self, jobs: dict[int, bytes]) -> Iterator[tuple[int, Outcome]]:
        raise NotImplementedError


def open_workers(cluster: str | None, processes: int | None) -> Workers:
    """Return the Dask cluster at the address `cluster`, or else `processes` local ones."""
    if cluster and processes:
        raise InputError("--jobs counts local processes, so it does not go with --cluster.")
    if processes is not None and processes < 1:
        raise InputError(f"--jobs must be at least 1, not {processes}.")
    return _DaskWorkers(cluster) if cluster else _LocalWorkers(processes)


def require_shared(folder: Path) -> None:
    """In a job: refuse to go on if this worker does not see the caller's `folder`."""
    if not folder.is_dir():
        raise InputError(
            f"The worker does not see {folder}. The inputs and --out must have the same paths on "
            "every machine, as on a shared file system."
        )


class _LocalWorkers(Workers):
    """Each process is a pool of its own, since one death fails every job of a pool."""

    def __init__(self, processes: int | None) -> None:
        from joblib import cpu_count

        super().__init__()
        count = processes or cpu_count()
        self._threads = self.enter_context(ThreadPoolExecutor(count))
        self._pools = [self._new_pool() for _ in range(count)]
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(count):
            self._idle.put(slot)
        self.callback(self._stop)

    def _run(self, jobs: dict[int, bytes]) -> Iterator[tuple[int, Outcome]]:
        places = {self._threads.submit(self._run_one, job): place for place, job in jobs.items()}
        return ((places[future], future.result()) for future in as_completed(places))

    def _run_one(self, job: bytes) -> Outcome:
        slot = self._idle.get()
        try:
            return self._pools[slot].submit(_attempt, job).result()
        except BrokenExecutor:
            self._pools[slot] = self._new_pool()
            return DIED
        finally:
            self._idle.put(slot)

    def _stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    @staticmethod
    def _new_pool() -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        # The timeout ends an idle process whose parent was killed.
        return ProcessPoolExecutor(1, timeout=60, initializer=_prepare_process, env=_ONE_THREAD)


class _DaskWorkers(Workers):
    def __init__(self, address: str) -> None:
        dask = import_extra("distributed", "dask", "--cluster runs on Dask")
        super().__init__()
        self._address = address
        try:
            client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {brief(address)}. "
                "Give the address that it printed, as tcp://HOST:PORT."
            ) from None
        self._client = self.enter_context(closing(client))

    def _run(self, jobs: dict[int, bytes]) -> Iterator[tuple[int, Outcome]]:
        from distributed import KilledWorker

        futures = self._client.map(_attempt, list(jobs.values()), pure=False)
        places = dict(zip(futures, jobs, strict=True))
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        for _ in jobs:
            try:
                future = self._next(ended)
                outcome = future.result()
            except KilledWorker:
                outcome = DIED
            except (CancelledError, OSError):
                raise RunFailed(f"The Dask scheduler at {self._address} has gone.") from None
            except ImportError as error:
                outcome = Outcome(problem=f"Install hsom_ros on the workers. {error}.")
            future.release()  # Or Dask would run it again if its worker died later.
            yield places[future], outcome

    def _next(self, ended: "queue.SimpleQueue[Any]") -> Any:
        give_up_at = None
        while True:
            try:
                return ended.get(timeout=CONNECT_SECONDS)
            except queue.Empty:
                if self._client.nthreads():
                    give_up_at = None
                elif give_up_at is None:
                    give_up_at = time.monotonic() + WORKERLESS_SECONDS
                    logger.warning("The cluster has no worker. Waiting for one.")
                elif time.monotonic() > give_up_at:
                    raise RunFailed(f"No worker joined in {WORKERLESS_SECONDS} s.") from None


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends us.
    gc.set_threshold(200_000)  # Reading a bag makes millions of tuples and few cycles.
    tqdm.set_lock(threading.RLock())  # Its own is a named semaphore, which a killed worker leaks.


def _attempt(job: bytes) -> Outcome:
    """The job is unpacked only here, so that a Dask scheduler need not import what it runs."""
    try:
        return Outcome(pickle.loads(job)())
    except InputError as error:
        return Outcome(problem=str(error))
    except (Exception, SystemExit) as error:
        return Outcome(problem=f"{type(error).__name__}: {error}")
