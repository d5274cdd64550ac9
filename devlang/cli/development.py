"""Commands on development models."""

import enum
import sys
import time
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from devlang.cli.common import (
    AtolOption,
    Backend,
    BackendOption,
    FileArgument,
    ListingCommand,
    RtolOption,
    SeedOption,
    SetOption,
    VariantOption,
    drawer,
    opened,
    overrides,
    progress_bar,
)
from devlang.diagnostics import ModelError, fault
from devlang.runtime.files import write_text
from devlang.sharing.folders import model_files
from devlang.simulation.destinations import check_destinations
lazy from devlang.formats.junit import Case, Suite, junit_xml
lazy from devlang.simulation.networks import check_levels
lazy from devlang.simulation.result import Result
lazy from devlang.simulation.running import Interrupted

app = typer.Typer()
FilesArgument = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Models, or folders of them.")]


class Format(enum.StrEnum):
    text = "text"
    latex = "latex"


class Target(enum.StrEnum):
    numpy = "numpy"
    numba = "numba"
    tables = "tables"


def _path(help: str, *names: str) -> object:
    return typer.Option(*names, metavar="FILE", help=help, dir_okay=False)


def _deliver(text: str, output: Path | None) -> None:
    if output:
        write_text(output, text)
    else:
        print(text, end="")


@app.command()
def check(files: FilesArgument) -> None:
    """Report every fault and warning."""
    failed = False
    for file in model_files(files):
        try:
            if (model := opened(file).ir).networks:
                check_levels(model)
            print(f"{file}: ok")
        except ModelError as error:
            print(error, end="\n\n", file=sys.stderr)
            failed = True
    raise typer.Exit(failed)


@app.command()
def equations(
    file: FileArgument,
    format: Annotated[Format, typer.Option(help="Plain text, or a LaTeX document.")] = Format.text,
    output: Annotated[Path | None, _path("Where to write them.", "-o", "--output")] = None,
    set: SetOption = None,
    variant: VariantOption = None,
) -> None:
    """Show each rule's class and Γ, and the derived equations."""
    _deliver(opened(file, equations=output).equations(format.value, set=overrides(set), variant=variant), output)


@app.command(cls=ListingCommand)
def run(
    file: FileArgument,
    output: Annotated[Path | None, _path("The trajectory: .csv, .parquet or .pvd.", "-o", "--output")] = None,
    events: Annotated[Path | None, _path("The events table.")] = None,
    measures: Annotated[Path | None, _path("The measures.")] = None,
    lineage: Annotated[Path | None, _path("The lineage tree, as Newick.")] = None,
    plot: Annotated[Path | None, _path("A picture of the run.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="NAME...", help="More columns: lets, inputs, age, generation, lineage."),
    ] = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = Backend.auto,
    seed: SeedOption = None,
    until: Annotated[float | None, typer.Option(metavar="T", min=0, help="End at this time.")] = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
    threads: Annotated[int | None, typer.Option(metavar="N", min=1, help="At most this many threads.")] = None,
    checkpoint: Annotated[Path | None, _path("Save the run each minute, at its end, and at Ctrl-C.")] = None,
    resume: Annotated[Path | None, _path("Go on from a checkpoint.")] = None,
) -> None:
    """Simulate a model. With no file to write, print a summary."""

    draw, model, changes = drawer(plot), opened(file, picture=plot), overrides(set)
    try:
        with progress_bar("Running") as progress:
            result = model.run(
                output, events=events, measures=measures, lineage=lineage, checkpoint=checkpoint, resume=resume,
                backend=backend.value, set=changes, variant=variant, seed=seed, until=until, rtol=rtol, atol=atol,
                threads=threads, columns=columns or (), keep=plot is not None, progress=progress,
            )  # fmt: skip
    except Interrupted as stop:
        notes = [f"the partial results are in {path}" for path in stop.files]
        notes += [f"go on with --resume {checkpoint}"] * bool(checkpoint)
        print("; ".join([f"interrupted after time {stop.result.end:g}", *notes]), file=sys.stderr)
        raise typer.Exit(130) from None
    if result.wants_tick:
        print("note: each event stopped the whole tissue; `tick = …` in `run` would be much quicker", file=sys.stderr)
    draw(result)
    if not output:
        _summarise(result)


def _summarise(result: Result) -> None:

    frame = result.final
    types = frame.columns["type"]
    counts = ", ".join(f"{count:,} {name}" for name in result.spec.types if (count := (types == name).sum()))
    print(f"At time {frame.time:g}{', where `stop when` ended the run' * result.stopped}: {counts or 'no objects'}")
    table = Table("", "least", "mean", "greatest", box=None, header_style="dim")
    for name, column in frame.columns.items():
        if name != "time" and column.dtype.kind == "f" and len(values := column[~np.isnan(column)]):
            table.add_row(Text(name), *(f"{value:.6g}" for value in (values.min(), values.mean(), values.max())))
    if table.rows:
        Console().print(table)
    for name, value in zip(result.spec.measures, result.blocks[-1].measures[-1], strict=True):
        print(f"{name} = {value:.10g}")


@app.command()
def compile(
    file: FileArgument,
    output: Annotated[Path | None, _path("Where to write it.", "-o", "--output")] = None,
    target: Annotated[Target, typer.Option(help="`tables` is for networks.")] = Target.numpy,
    network: Annotated[str | None, typer.Option(metavar="NAME", help="Compile this network.")] = None,
    set: SetOption = None,
    variant: VariantOption = None,
) -> None:
    """Write a simulator that runs by itself, or a network's tables."""
    model = opened(file, output=output)
    _deliver(model.compile(target.value, set=overrides(set), variant=variant, network=network), output)


@app.command()
def test(
    files: FilesArgument,
    junit: Annotated[Path | None, _path("Also write the results as JUnit XML.")] = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = Backend.auto,
    seed: SeedOption = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Run the `expect` lines of models."""

    if junit and junit.suffix.lower() != ".xml":  # `--junit *.dvl` would otherwise replace the first model
        raise fault(str(junit), "a JUnit report is XML", "end its name with `.xml`")
    changes, suites = overrides(set), []
    for file in model_files(files):
        check_destinations(None, {"report": junit}, {"model": file})
        began = time.monotonic()
        try:
            with progress_bar("Testing") as progress:
                verdicts = opened(file).test(
                    backend=backend.value,
                    set=changes,
                    variant=variant,
                    seed=seed,
                    rtol=rtol,
                    atol=atol,
                    progress=progress,
                )
            cases = [Case(f"line {v.place.line}: {v.text}", None if v.passed else str(v)) for v in verdicts]
        except ModelError as error:
            cases = [Case("the model runs", str(error), is_error=True)]
        suites.append(Suite(str(file), cases, time.monotonic() - began))
        problems = [case.problem for case in cases if case.problem]
        for problem in problems:
            print(problem, end="\n\n", file=sys.stderr)
        print(f"{file}: " + ("FAILED" if problems else "ok" if cases else "ok, but it has no `expect` line"))
    failed = sum(bool(case.problem) for suite in suites for case in suite.cases)
    print(f"{sum(len(suite.cases) for suite in suites) - failed} passed, {failed} failed")
    if junit:
        write_text(junit, junit_xml(suites))
    raise typer.Exit(bool(failed))
