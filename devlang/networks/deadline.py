"""Ends a search on time. Solvers cannot be stopped from within, so a search with a deadline has its own process."""

import contextlib
import math
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any

from devlang.diagnostics import fault

# The path is handed over first, so that the process finds the same devlang as this one did.
_START = f"import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); from {__name__} import serve; serve()"


class OutOfTimeError(Exception):
    pass


def until[Item](deadline: float | None, search: Callable[..., Iterator[Item]], *arguments: Any) -> Generator[Item]:
    """What `search(*arguments)` yields before `time.monotonic()` reaches the deadline."""
    if deadline is None:
        yield from search(*arguments)
        return
    messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    job = pickle.dumps(sys.path) + pickle.dumps((deadline - time.monotonic(), search, arguments))
    command = [sys.executable, "-P", "-c", _START]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    listener = threading.Thread(target=_converse, args=(job, process.stdin, process.stdout, messages), daemon=True)
    listener.start()
    try:
        while (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(queue.Empty):
                kind, content = messages.get(timeout=min(left, 1))
                if kind == "end":
                    return
                if kind == "error":
                    raise content
                yield content
        raise OutOfTimeError
    finally:
        process.kill()
        process.wait()
        listener.join()


def _converse(job: bytes, to: IO[bytes], replies: IO[bytes], messages: queue.SimpleQueue[tuple[str, Any]]) -> None:
    with replies, contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        with to:
            to.write(job)
        while True:
            messages.put(pickle.load(replies))
    messages.put(("error", fault(None, "the search's process was stopped", "check that there is enough memory")))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    seconds, search, arguments = pickle.load(sys.stdin.buffer)
    if hasattr(signal, "alarm"):  # in case the caller is killed
        signal.alarm(math.ceil(min(max(seconds, 0), 1e9)) + 5)

    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), sys.stdout.buffer)
        sys.stdout.buffer.flush()

    try:
        for item in search(*arguments):
            send("item", item)
        send("end", None)
    except Exception as error:
        send("error", error)
