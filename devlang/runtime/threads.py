"""The threads that help a run."""

import contextvars
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "devlang")


def helpers() -> ThreadPoolExecutor:
    """A pool for each process, as a forked one has none of its parent's threads."""
    return _pool(os.getpid())


def spread(function: Callable[[_Item], _Done], items: Sequence[_Item], threads: int) -> list[_Done]:
    """`map`, on this thread and some helpers, under this one's NumPy settings."""
    threads = max(min(threads, len(items)), 1)

    def share(number: int) -> list[_Done]:
        return [function(item) for item in items[number * len(items) // threads : (number + 1) * len(items) // threads]]

    others = [helpers().submit(contextvars.copy_context().run, share, number) for number in range(1, threads)]
    return share(0) + [result for other in others for result in other.result()]
