"""Commands that fit and sweep models."""

import json
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from devlang.cli.common import (
    AtolOption,
    Backend,
    BackendOption,
    FileArgument,
    JsonOption,
    ListingCommand,
    RtolOption,
    SeedOption,
    SetOption,
    VariantOption,
    drawer,
    number,
    opened,
    overrides,
    progress_bar,
)
from devlang.diagnostics import fault
lazy from devlang.fitting.design import Range, Values
lazy from devlang.fitting.results import FitResult, Score
lazy from devlang.formats.convert import format_of
lazy from devlang.model import Model
lazy from devlang.simulation.destinations import check_destinations
lazy from devlang.simulation.outputs import TABLE_SUFFIXES, check_suffix

app = typer.Typer()
JobsOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="Processes; by default one for each core.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="A picture of the result.")]
ResidualsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="A table of each data point and the model's value.")
]


@app.command()
def score(
    file: FileArgument,
    as_json: JsonOption = False,
    residuals: ResidualsOption = None,
    plot: PlotOption = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = Backend.auto,
    seed: SeedOption = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Say how far a model is from the data of its `fit` block."""
    draw = drawer(plot)
    model = opened(file)
    _check_outputs(model, None, {"residuals": residuals}, plot)
    result = model.score(backend=backend.value, set=overrides(set), variant=variant, seed=seed, rtol=rtol, atol=atol)
    print(json.dumps(result.to_dict()) if as_json else _costs(result))
    if residuals:
        result.save_residuals(residuals)
    draw(result)


@app.command()
def fit(
    file: FileArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", dir_okay=False, help="The fitted model.")],
    starts: Annotated[int | None, typer.Option(metavar="N", min=1, help="Make this many starts.")] = None,
    time: Annotated[float | None, typer.Option(metavar="SECONDS", min=0.001, help="Search for this long.")] = None,
    target: Annotated[float | None, typer.Option(metavar="COST", help="Stop at a cost under this.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the search.")] = 0,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore the file's values of free parameters.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    ensemble: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="A table of every start's cost and values.")
    ] = None,
    bootstrap: Annotated[int, typer.Option(metavar="N", min=0, help="Refit N samples, for 95% intervals.")] = 0,
    as_json: JsonOption = False,
    residuals: ResidualsOption = None,
    plot: PlotOption = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = Backend.auto,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Fit a model's free parameters to its data. Ctrl-C keeps the best so far."""

    if format_of(output) != ".dvl":
        raise fault(str(output), "a fitted model is a `.dvl` file", "write it as one, and then use `devlang convert`")
    draw = drawer(plot)
    model, changes = opened(file), overrides(set)
    _check_outputs(model, output, {"ensemble": ensemble, "residuals": residuals}, plot, is_model=True)
    with progress_bar("Fitting") as progress:
        result = model.fit(
            starts=starts, time=time, target=target, seed=seed, fresh=fresh, bootstrap=bootstrap, jobs=jobs,
            scheduler=scheduler, backend=backend.value, set=changes, variant=variant, rtol=rtol, atol=atol,
            progress=progress,
        )  # fmt: skip
    result.model.save(output)
    if ensemble:
        result.save_ensemble(ensemble)
    if residuals:
        result.save_residuals(residuals)
    _tell(result.notes)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        _summarise(result)
    draw(result)
    if result.ended in ("interrupt", "workers"):
        print(f"interrupted; the best fit so far is in {output}", file=sys.stderr)
        raise typer.Exit(130 if result.ended == "interrupt" else 1)


@app.command(cls=ListingCommand)
def sweep(
    file: FileArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", dir_okay=False, help=".csv or .parquet.")],
    over: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS=LO:HI:N", help="N even values; add :log for ratios, or list A,B,C. Repeatable."),
    ] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Draw N points in place of the grid.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", min=1, help="Run each point with N seeds.")] = None,
    knockouts: Annotated[int, typer.Option(metavar="1|2", min=0, max=2, help="Each gene; with 2, each pair too.")] = 0,
    network: Annotated[str | None, typer.Option(metavar="NAME", help="Sweep this network.")] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plot: PlotOption = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = Backend.auto,
    seed: SeedOption = None,
    until: Annotated[float | None, typer.Option(metavar="T", min=0, help="End each run at this time.")] = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Put many runs in one table: the measures or, with none, the trajectories; for a network, its statistics."""
    draw = drawer(plot)
    axes = dict(map(_axis, over or ()))
    if len(axes) < len(over or ()):
        raise typer.BadParameter("an address is given twice", param_hint="--over")
    if not (axes or seeds or knockouts):
        raise typer.BadParameter("give --over, --seeds or --knockouts")
    model, changes = opened(file), overrides(set)
    _check_outputs(model, output, {}, plot)
    with progress_bar("Sweeping") as progress:
        result = model.sweep(
            axes, sample=sample, seeds=seeds, knockouts=knockouts, network=network, output=output,
            keep=plot is not None, jobs=jobs, scheduler=scheduler, backend=backend.value, set=changes,
            variant=variant, seed=seed, until=until, rtol=rtol, atol=atol, progress=progress,
        )  # fmt: skip
    _tell(result.notes)
    if result.interrupted:
        raise typer.Exit(130)
    print(f"{output}: the {result.kind} of {result.runs - len(result.failures):,} runs", file=sys.stderr)
    draw(result)


def _axis(text: str) -> tuple[str, Values]:

    address, _, values = text.rpartition("=")
    parts = values.removesuffix(":log").split(":")
    if not address.strip() or len(parts) > 3 or not all(count.strip().isdecimal() for count in parts[2:]):
        raise typer.BadParameter(f"write `{text}` as ADDRESS=LO:HI:N or ADDRESS=A,B,C", param_hint="--over")
    if len(parts) == 1:
        return address.strip(), [number(value, "--over") for value in values.split(",")]
    low, high = (number(end, "--over") for end in parts[:2])
    return address.strip(), Range(low, high, int(parts[2]) if parts[2:] else None, values.endswith(":log"))


def _check_outputs(
    model: Model,
    output: Path | None,
    tables: dict[str, Path | None],
    plot: Path | None,
    *,
    is_model: bool = False,
) -> None:

    for table in filter(None, tables.values()):
        check_suffix(table, TABLE_SUFFIXES)
    if plot:
        check_suffix(plot, (".png", ".svg", ".pdf"))
    check_destinations(model.ir, {"output": output, **tables, "picture": plot}, is_model=is_model)


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def _costs(result: Score) -> str:
    return (
        f"cost {result.cost:.9g} = residual {result.residual:.9g} + penalty {result.penalty:.9g}\n"
        f"rms {result.rms:.6g} over {result.points:,} points"
    )


def _summarise(result: FitResult) -> None:
    rows = [["", "value", "error", "95% interval", "same sign", ""]]
    for e in result.fitted:
        interval = f"{e.interval[0]:.4g} .. {e.interval[1]:.4g}" if e.interval else ""
        signs = f"{e.positive if e.value > 0 else e.negative} of {result.good}" if e.target else ""
        remarks = ["at a bound"] * e.at_bound + ["not identifiable"] * (not e.identifiable)
        error = "" if math.isnan(e.error) else f"{e.error:.2g}"
        rows.append([e.address, f"{e.value: .6g}", error, interval, signs, ", ".join(remarks)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
    print(f"\n{_costs(result)}\n{result.starts} starts: {result.good} near the best, {result.failed} failed")
