"""devlang: a declarative language and compiler for models of development."""

from pathlib import Path

from devlang.diagnostics import Diagnostic, ModelError
from devlang.model import Model, load, loads
from devlang.version import VERSION
lazy from devlang.fitting.design import Range
lazy from devlang.fitting.results import Estimate, FitResult, Score, Sweep
lazy from devlang.formats.convert import convert
lazy from devlang.networks.network import Network
lazy from devlang.sharing.differences import Difference, diff
lazy from devlang.sharing.formatting import format_file
lazy from devlang.sharing.repository import new_repository
lazy from devlang.simulation.expectations import Verdict
lazy from devlang.simulation.result import Result
lazy from devlang.simulation.running import Interrupted

__version__ = VERSION
__all__ = [
    "Diagnostic", "Difference", "Estimate", "FitResult", "Interrupted", "Model", "ModelError", "Network", "Range",
    "Result", "Score", "Sweep", "Verdict", "convert", "diff", "format_file", "load", "loads", "new_repository",
]  # fmt: skip

# Python started in a checkout imports this folder and not the installed copy, and there `grammars` and
# `examples` stand beside it.
if (Path(__file__).parent.parent / "grammars" / "devlang.lark").exists():
    __path__.append(str(Path(__file__).parent.parent))
