"""Runs tasks on one shared job: in this process, in local processes, or on a Dask cluster."""

import functools
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any, Protocol

import loky
from threadpoolctl import ThreadpoolController
lazy from distributed import Client, KilledWorker, comm

from devlang.diagnostics import fault
from devlang.extras import require
from devlang.version import VERSION

_SECONDS_TO_CONNECT = 10
_preparing = threading.Lock()


class Job(Protocol):
    def prepare(self) -> None:
        """Compile what the tasks need."""


class Workers:
    """Calls `function(job, *arguments)` for each task, and gives the results as they come. This one does it here."""

    losses: tuple[type[BaseException], ...] = ()  # what is raised when the workers are gone for good

    def __init__(self, job: Job) -> None:
        self.job, self.busy = job, 0
        self.finished: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()

    def has_room(self) -> bool:
        return not self.busy

    def submit(self, number: int, function: Callable[..., Any], *arguments: Any) -> None:
        self.finished.put((number, function(self.job, *arguments)))
        self.busy += 1

    def take(self, seconds: float = 0.2) -> tuple[int, Any] | None:
        """A task's number and result, or None if none ends in this time."""
        try:
            taken = self.finished.get(timeout=seconds)
        except queue.Empty:
            return None
        self.busy -= 1
        return taken

    def forget(self) -> None:
        """Drop the results of the tasks that are under way."""
        self.busy, self.finished = 0, queue.SimpleQueue()


class _Elsewhere(Workers):
    """Each task carries the whole job, so it needs no shared disk and any worker can take it over."""

    def __init__(self, job: Job, send: Callable[..., Future[Any]], count: Callable[[], int]) -> None:
        super().__init__(job)
        self.packed, self.send, self.count = pickle.dumps(job), send, count
        self.futures: set[Future[Any]] = set()

    def has_room(self) -> bool:
        return self.busy < self.count()

    def submit(self, number: int, function: Callable[..., Any], *arguments: Any) -> None:
        future = self.send(_work, VERSION, self.packed, function, *arguments)
        self.futures.add(future)
        self.busy += 1
        finished = self.finished
        future.add_done_callback(lambda _: finished.put((number, future)))

    def take(self, seconds: float = 0.2) -> tuple[int, Any] | None:
        if (taken := super().take(seconds)) is None:
            return None
        number, future = taken
        self.futures.remove(future)
        return number, future.result()


@functools.cache
def _libraries() -> Any:
    return ThreadpoolController()


@functools.lru_cache(maxsize=64)
def _unpacked(packed: bytes, thread: int) -> Job:
    """Each thread of a worker has its own copy, since a job keeps what it has matched and compiled."""
    job: Job = pickle.loads(packed)
    with _preparing:
        job.prepare()
    return job


def _work(version: str, packed: bytes, function: Callable[..., Any], *arguments: Any) -> Any:
    if version != VERSION:
        raise fault(None, f"a worker has devlang {VERSION}, and this is {version}", "install the same on all machines")
    job = _unpacked(packed, threading.get_ident())
    with _libraries().limit(limits=1):
        return function(job, *arguments)


@contextmanager
def workers_for(job: Job, jobs: int | None, scheduler: str | None, tasks: int | None = None) -> Iterator[Workers]:
    """`jobs` is the most tasks at once; by default, one for each core or each thread of the cluster.

    No more processes are started than there are `tasks`.
    """
    if jobs is not None and jobs < 1:
        raise fault(None, f"{jobs} jobs can do no work", "give 1 or more")
    job.prepare()
    # Threads in BLAS only slow matrices this small, and would make the results depend on the cores.
    with _libraries().limit(limits=1):
        if scheduler:
            yield from _on_cluster(job, jobs, scheduler)
        elif (count := min(jobs or loky.cpu_count(), tasks or sys.maxsize)) > 1:
            yield from _in_processes(job, count)
        else:
            yield Workers(job)


def _in_processes(job: Job, count: int) -> Iterator[Workers]:
    """The processes stay for a minute, so that the next fit or sweep finds them ready."""
    pool = loky.get_reusable_executor(
        count, timeout=60, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    workers = _Elsewhere(job, pool.submit, lambda: count)
    workers.losses = (loky.BrokenProcessPool,)
    try:
        yield workers
    except workers.losses:
        raise fault(None, "a worker process was killed", "if memory ran out, give fewer `--jobs`") from None
    finally:
        if not all(future.done() for future in workers.futures):
            pool.shutdown(kill_workers=True)


def _on_cluster(job: Job, jobs: int | None, address: str) -> Iterator[Workers]:
    require("distributed", "dask", "`--scheduler`")

    cure = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
    try:
        comm.get_address_host(address)  # a client that fails on a malformed one cannot be closed
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise fault(None, f"cannot reach a Dask scheduler at `{address}`: {error}", cure) from None
    with client:
        # One task more than the threads hides the trip to the scheduler, and waits for a first worker.
        send = client.get_executor(pure=False).submit
        workers = _Elsewhere(job, send, lambda: jobs or sum(client.nthreads().values()) + 1)
        workers.losses = (KilledWorker, CancelledError, OSError, ImportError, RuntimeError)
        try:
            yield workers
        except workers.losses as error:
            if getattr(error, "filename", None):
                raise  # a file here, and not the cluster
            cure = "see its logs; the scheduler and every worker need devlang installed"
            raise fault(None, f"the cluster failed: {error}", cure) from None
