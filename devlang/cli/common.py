"""The options and habits that commands share."""

import enum
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from devlang.check.overrides import number_of
from devlang.diagnostics import ModelError, fault
from devlang.model import Model, load
from devlang.plots.suffixes import picture_suffix
from devlang.simulation.destinations import check_destinations
lazy from devlang.plots.files import save_picture


class Backend(enum.StrEnum):
    auto = "auto"
    numpy = "numpy"
    numba = "numba"


FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The model.", show_default=False)]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="ADDRESS=VALUE", help="Change a param or entry. Repeatable."),
]
VariantOption = Annotated[
    list[str] | None, typer.Option("--variant", metavar="NAME", help="Apply a variant. Repeatable.")
]
BackendOption = Annotated[Backend, typer.Option(help="Which target runs the model.")]
RtolOption = Annotated[float | None, typer.Option(metavar="R", help="Relative tolerance.")]
AtolOption = Annotated[float | None, typer.Option(metavar="A", help="Absolute tolerance.")]
SeedOption = Annotated[int | None, typer.Option(metavar="N", min=0, help="Seed of the random draws.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


# The options that take several values, and the mark that tells a further value from FILE.
_LISTS = {"--map": ":", "--forget": ":", "--basin": ":", "--over": "=", "--with": ""}


class ListingCommand(TyperCommand):
    """Lets one option take several values, as in `--map 00:01 01:10`; those of `--with` may have commas between."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for word in args:
            option = spread[-2] if len(spread) > 1 else ""
            if option in _LISTS and _LISTS[option] in word and not word.startswith("-") and not word.endswith(".dvl"):
                spread.append(option)
            if spread[-1:] == ["--with"]:
                spread[-1:] = [part for name in word.split(",") if name for part in ("--with", name)]
            else:
                spread.append(word)
        return super().parse_args(ctx, spread)


def opened(file: Path, **outputs: Path | None) -> Model:
    """Load a model, and show its warnings. The `outputs`, by their roles, may replace none of its files."""
    model = load(file)
    if re.fullmatch(r"(?:[\s;]|#.*)*+", model.text):
        raise fault(str(file), "this file declares nothing", "write a model in it; `devlang new NAME` starts one")
    check_destinations(model.ir, outputs)
    for warning in model.warnings:
        print(warning, end="\n\n", file=sys.stderr)
    return model


def drawer(path: Path | None) -> Callable[[Any], None]:
    """What `--plot` does with a result. A name that says no format is refused now, before the work."""
    if path:
        picture_suffix(path)

    def draw(result: Any) -> None:
        if path:
            save_picture(result, path)

    return draw


def number(text: str, option: str) -> float:
    """A value on the command line, which may be a formula such as `log(2)/5`."""
    try:
        return number_of(text, option)
    except ModelError as error:
        raise typer.BadParameter(f"`{text}` is not a number: {error.diagnostics[0].cure}", param_hint=option) from None


def overrides(settings: Iterable[str] | None) -> dict[str, float]:
    """The `--set` options, in order."""
    found: dict[str, float] = {}
    for setting in settings or ():
        address, equals, value = setting.rpartition("=")
        if not equals or not address.strip():
            raise typer.BadParameter(f"write `{setting}` as ADDRESS=VALUE", param_hint="--set")
        found.pop(address.strip(), None)
        found[address.strip()] = number(value, "--set")
    return found


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, str], None] | None]:
    """A callback for the fraction done and a note, which draws a bar; None where no terminal would show it."""
    if not sys.stderr.isatty():
        yield None
        return

    columns = (
        TextColumn(description),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda done, note: bar.update(task, completed=done, description=note)
