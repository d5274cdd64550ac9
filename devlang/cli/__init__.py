"""The `devlang` command: thin shells over the public API."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from devlang.cli import development, fitting, networks, pictures, sharing
from devlang.diagnostics import Diagnostic, ModelError
from devlang.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (development, fitting, networks, pictures, sharing):
    app.add_typer(group.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"devlang {VERSION}")
        raise typer.Exit


@app.callback()
def _devlang(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Write, check, run and fit models of development."""


def main() -> None:
    """Run the command line. A fault in a model, its data or its run has status 1; a wrong call has 2."""
    # Nearly all that a command makes lives to its end, so looking for garbage, then too, is a tenth of a short one.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
    try:
        app(prog_name="devlang")
    except ModelError as error:
        sys.exit(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(str(Diagnostic(error.filename, error.strerror or str(error), "check the path, and the free space")))
    except MemoryError:
        sys.exit(
            str(Diagnostic(None, "this job needs more memory than there is", "make the model or its output smaller"))
        )
