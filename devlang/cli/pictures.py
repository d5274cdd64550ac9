"""Commands that draw."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

from devlang.cli.common import (
    AtolOption,
    Backend,
    FileArgument,
    RtolOption,
    SeedOption,
    SetOption,
    VariantOption,
    opened,
    overrides,
    progress_bar,
)
from devlang.cli.networks import InputsOption, NetworkOption
from devlang.diagnostics import fault
from devlang.plots.suffixes import picture_suffix
from devlang.runtime.files import write_text
lazy from devlang.plots.files import save_picture
lazy from devlang.plots.saved import SavedRun

app = typer.Typer()
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_KINDS = (
    "Of a run: time, counts, measures, profile, spacetime, tissue, field, lineage. Of a model: circuit, matrix, "
    "grammar. Of a network: field, basin, subtree, spacetime, wiring, derrida. By default, what suits the model."
)


class Labels(enum.StrEnum):
    binary = "binary"
    decimal = "decimal"


BackendOption = Annotated[Backend | None, typer.Option(help="Which target runs the model.")]
UntilOption = Annotated[float | None, typer.Option(metavar="T", min=0, help="End the run at this time.")]


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command()
def plot(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A model, or a saved trajectory.", show_default=False)],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help=".png, .svg, .pdf, .gif, .graphml or .dot.")
    ],
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help=_KINDS)] = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Draw this value, or `type`. Repeatable, or with commas.")
    ] = None,
    time: Annotated[float | None, typer.Option(metavar="T", help="Draw the recorded time nearest to this.")] = None,
    section: Annotated[float | None, typer.Option(metavar="Z", help="Cut a solid at this height.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="NAME", help="Only this rule's circuit or matrix.")] = None,
    saved: Annotated[
        Path | None, typer.Option("--from", metavar="RUN", help="Draw this saved trajectory of the model.")
    ] = None,
    state: Annotated[str | None, typer.Option("--state", metavar="STATE", help="A network's state.")] = None,
    depth: Annotated[int | None, typer.Option(metavar="N", min=0, help="Levels of a subtree.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", min=1, help="Steps of a network's pattern.")] = None,
    labels: Annotated[Labels | None, typer.Option(help="Write each state on its node.")] = None,
    most: Annotated[int | None, typer.Option(metavar="N", min=1, help="Thin basins to about N states.")] = None,
    dpi: Annotated[float | None, typer.Option(metavar="N", help="Dots per inch.")] = None,
    network: NetworkOption = None,
    inputs: InputsOption = None,
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = None,
    seed: SeedOption = None,
    until: UntilOption = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Draw a model, a run of it, its network, or a saved trajectory."""
    picture_suffix(output)

    options = _given(
        show=show and [name.strip() for names in show for name in names.split(",")], time=time, section=section,
        rule=rule, state=state, depth=depth, steps=steps, labels=labels and labels.value, most=most, dpi=dpi,
        network=network, inputs=inputs, backend=backend and backend.value, seed=seed, until=until, rtol=rtol, atol=atol,
    )  # fmt: skip
    if file.suffix.lower() in _TABLES:
        if saved or set or variant:
            raise typer.BadParameter("with --from, --set or --variant, FILE is the model", param_hint="FILE")
        save_picture(SavedRun(file), output, kind, **options)
    elif saved:
        save_picture(
            SavedRun(saved, opened(file, picture=output), set=overrides(set), variant=variant), output, kind, **options
        )
    else:
        model = opened(file, picture=output)
        with progress_bar("Running") as progress:
            save_picture(model, output, kind, set=overrides(set), variant=variant, progress=progress, **options)


@app.command()
def report(
    file: FileArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.html", help="The page.")],
    set: SetOption = None,
    variant: VariantOption = None,
    backend: BackendOption = None,
    seed: SeedOption = None,
    until: UntilOption = None,
    rtol: RtolOption = None,
    atol: AtolOption = None,
) -> None:
    """Write one page that works offline: the source, equations, parameters, expectations and pictures."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise fault(str(output), "a report is a web page", "end its name with `.html`")
    model = opened(file, report=output)
    options = _given(backend=backend and backend.value, seed=seed, until=until, rtol=rtol, atol=atol)
    with progress_bar("Running") as progress:
        write_text(output, model.report(set=overrides(set), variant=variant, progress=progress, **options))
