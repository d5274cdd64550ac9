"""numba's cache, kept in devlang's folder. A damaged entry or a full disk only means compiling again."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps


class _CheckedFiles:
    """Damaged machine code would crash the process, so each entry has a checksum, and the key that it is for."""

    def __init__(self, files: Any) -> None:
        self.files, self.flush = files, files.flush

    def save(self, key: Any, data: Any) -> None:
        packed = dumps(data)
        with contextlib.suppress(OSError):
            self.files.save(key, (key, zlib.crc32(packed), packed))

    def load(self, key: Any) -> Any:
        try:
            if (entry := self.files.load(key)) is not None and entry[:2] == (key, zlib.crc32(entry[2])):
                return pickle.loads(entry[2])
        except Exception:  # unpickling can raise anything
            with contextlib.suppress(OSError):
                self.flush()
        return None


def cache_for(function: Callable[..., Any], folder: Path) -> Any:
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        cache = FunctionCache(function)
    except RuntimeError:  # its source could not be written
        return NullCache()
    finally:
        numba.config.CACHE_DIR = before
    cache._cache_file = _CheckedFiles(cache._cache_file)
    return cache
