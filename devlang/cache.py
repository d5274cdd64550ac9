"""Where devlang keeps what it can make again."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from pathlib import Path

# What numba compiles of `runtime`. A later module's functions take the place of an earlier one's.
COMPILED_MODULES = (
    "functions", "chance", "history", "work", "slices", "accuracy", "interpolation", "screening", "gauging", "stepper",
    "brackets", "vector_math", "crew", "loops", "tiles", "cell_sweeps",
)  # fmt: skip


@functools.cache
def cache_folder() -> Path:
    """`$DEVLANG_CACHE`, or `devlang` in the user's cache; a folder for this process if that is read-only."""
    try:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("DEVLANG_CACHE") or Path(home, "devlang"))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError, RuntimeError:
        folder = Path(tempfile.mkdtemp(prefix="devlang-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def sources_digest(*patterns: str) -> str:
    """A digest of some of devlang's own files, for the names of what they made."""
    paths = sorted(path for pattern in patterns for path in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def kernel_folder() -> Path:
    """numba notices a change only in a function's own file, so the folder is named after all that it compiles."""
    modules = (*COMPILED_MODULES, "intrinsics", "jit", "machine_code", "methods")
    return cache_folder() / f"numba-{sources_digest(*(f'runtime/{module}.py' for module in modules))}"
