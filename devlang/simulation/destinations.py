"""Finds a bad name for an output before the work, and not after it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from devlang.diagnostics import fault
from devlang.ir.model import Model

_MODEL = "the model"
_COMMENT_OR_STRING = re.compile(r'#.*|["“„]([^"“”\n\0]+)["“”]')


def check_destinations(
    model: Model | None,
    paths: Mapping[str, str | Path | None],
    also_read: Mapping[str, str | Path | None] = {},
    *,
    is_model: bool = False,
) -> None:
    """No two outputs may share a file, and none may replace an input.

    `paths` and `also_read` are by their roles. Where the "output" `is_model`, it may replace the model's own file.
    """
    inputs = _inputs(model) if model else {}
    taken = {_identity(path): f"the {role}" for role, path in also_read.items() if path is not None}
    for role, path in paths.items():
        if path is None:
            continue
        place = _identity(path)
        use = taken.get(place) or inputs.get(place)
        if use and not (is_model and role == "output" and use == _MODEL):
            raise fault(str(path), f"this file is {use}, and cannot also take the {role}", "choose another name")
        if not Path(path).exists() and not os.access(Path(path).resolve().parent, os.W_OK):
            raise fault(str(path), "its folder does not exist, or cannot be written", "choose another place")
        taken[place] = f"the {role}"


def _inputs(model: Model) -> dict[object, str]:
    named = (s.folder / name for s in model.sources for name in _COMMENT_OR_STRING.findall(s.text) if name)
    uses = {_identity(path): "an input of the model" for path in named}
    uses |= {_identity(source.path): "imported by the model" for source in model.sources[1:]}
    return uses | {_identity(model.sources[0].path): _MODEL}


def _identity(path: str | Path) -> object:
    """Where letter case does not count, two paths can be one file."""
    if not Path(path).is_file():
        return Path(path).resolve()
    status = Path(path).stat()
    return status.st_dev, status.st_ino
