"""Commands for sharing and editing models."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from devlang.diagnostics import ModelError
lazy from devlang.lsp import serve
lazy from devlang.sharing import differences, driver
lazy from devlang.sharing.folders import model_files
lazy from devlang.sharing.formatting import format_file
lazy from devlang.sharing.repository import new_repository

app = typer.Typer()


@app.command()
def fmt(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The models, or folders of them.")],
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail if a file would change.")] = False,
) -> None:
    """Put models in the canonical layout."""

    failed = False
    for file in model_files(files):
        try:
            if format_file(file, check=check):
                print(f"{file}: {'needs formatting' if check else 'formatted'}")
                failed |= check
        except ModelError as error:
            print(error, end="\n\n", file=sys.stderr)
            failed = True
    raise typer.Exit(failed)


# As git's driver, the command gets file names that may start with a hyphen.
@app.command(context_settings={"ignore_unknown_options": True})
def diff(versions: Annotated[list[str], typer.Argument(metavar="OLD NEW", help="Each a file or REV:path.")]) -> None:
    """Show what changed in meaning. Also works as a git diff driver."""

    if driver.called_by_git(versions):
        print(driver.driver_text(versions), end="")
        return
    if len(versions) != 2 or any(version.startswith("--") for version in versions):
        raise typer.BadParameter("give two versions, as in `devlang diff HEAD:model.dvl model.dvl`")
    changes = differences.diff(*versions)
    print(differences.differences_text(changes), end="")
    raise typer.Exit(bool(changes))


@app.command()
def new(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to make.", show_default=False)],
    example: Annotated[str, typer.Option(metavar="NAME", help="The example to start from.")] = "blastoderm",
    source: Annotated[str | None, typer.Option(metavar="URL", help="Where CI installs devlang from.")] = None,
) -> None:
    """Start a model repository from an example."""

    print(new_repository(name, example, source=source))
    if not source:
        print("For CI, set the repository variable DEVLANG_SOURCE to git+ and the URL of devlang.", file=sys.stderr)


@app.command()
def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Serve an editor, over standard input and output."""

    serve()
