"""Finds a bad name for an output before the work, and not after it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from devlang.diagnostics import fault
from devlang.ir.model import Model

_COMMENT_OR_STRING = re.compile(r'#.*|["“]([^"”\n\0]+)["”]')


def check_destinations(
    model: Model, paths: Mapping[str, str | Path | None], also_read: Mapping[str, str | Path | None] = {}
) -> None:
    """No two outputs may share a file, and only the "output", which is `-o`, may replace an input of the model.

    `paths` and `also_read` are by their roles.
    """
    inputs = input_files(model)
    taken = {Path(path).resolve(): f"the {role}" for role, path in also_read.items() if path is not None}
    for role, path in paths.items():
        if path is None:
            continue
        place = Path(path).resolve()
        if use := taken.get(place) or (role != "output" and place in inputs and "an input of the model"):
            raise fault(str(path), f"this file is {use}, and cannot also take the {role}", "choose another name")
        if not Path(path).exists() and not os.access(place.parent, os.W_OK):
            raise fault(str(path), "its folder does not exist, or cannot be written", "choose another place")
        taken[place] = f"the {role}"


def input_files(model: Model) -> set[Path]:
    """The model's files, and those that they name."""
    named = (s.folder / name for s in model.sources for name in _COMMENT_OR_STRING.findall(s.text) if name)
    return {path.resolve() for path in (*(Path(source.path) for source in model.sources), *named)}
