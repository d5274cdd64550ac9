"""The cache of generated modules. Its keys come from the IR and devlang's sources, so a hit needs no sympy."""

import functools
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path

from devlang.cache import cache_folder, sources_digest
from devlang.ir.model import Model
from devlang.runtime.files import write_text

_GENERATORS = ("ir/*.py", "equations/*.py", "codegen/*.py", "codegen/templates/*", "runtime/specification.py")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def structure_key(model: Model, free: frozenset[str] | None) -> str:
    """Numbers and tables are no part of it. Which entries are written is, for rules that fire together."""
    written = [address for address, entry in model.definitions.items() if entry.written and entry.listed]
    wanted = None if free is None else sorted(free)
    return digest(repr((model, written, wanted, sources_digest(*_GENERATORS))))


def cached_source(name: str, make: Callable[[], str]) -> str:
    """The text stored under a name; made again if it is missing, or does not match the digest on its first line."""
    path = _path(name)
    try:
        check, _, text = path.read_text(encoding="utf-8").partition("\n")
        if check == f"# {digest(text)}":
            return text
    except OSError, UnicodeError:
        pass
    text = make()
    try:
        path.parent.mkdir(exist_ok=True)
        write_text(path, f"# {digest(text)}\n{text}")
    except OSError:
        pass  # a full disk only costs time
    return text


@functools.lru_cache(maxsize=256)
def module_of(source: str, on_disk: bool = False) -> types.ModuleType:
    """Run generated source. numba's cache needs it `on_disk`, and its module in `sys.modules`."""
    name = f"devlang_{digest(source)}"
    module = sys.modules[name] = types.ModuleType(name)
    if on_disk:
        cached_source(name, lambda: source)
    exec(compile(f"\n{source}", _path(name) if on_disk else name, "exec"), vars(module))
    return module


def is_stored(name: str) -> bool:
    return _path(name).exists()


def _path(name: str) -> Path:
    return cache_folder() / "models" / f"{name}.py"
