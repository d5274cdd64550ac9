"""The threads that help a run."""

import contextvars
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "devlang")


def helpers() -> ThreadPoolExecutor:
    """A pool for each process, as a forked one has none of its parent's threads."""
    return _pool(os.getpid())


def spread[Item, Done](function: Callable[[Item], Done], items: Sequence[Item], threads: int) -> list[Done]:
    """`map`, on this thread and some helpers, under this one's NumPy settings."""
    threads = max(min(threads, len(items)), 1)

    def share(number: int) -> list[Done]:
        return [function(item) for item in items[number * len(items) // threads : (number + 1) * len(items) // threads]]

    others = [helpers().submit(contextvars.copy_context().run, share, number) for number in range(1, threads)]
    return share(0) + [result for other in others for result in other.result()]
