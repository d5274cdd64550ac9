"""Commands on discrete networks."""

import enum
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from devlang.cli import network_reports as report
from devlang.cli.common import (
    FileArgument,
    JsonOption,
    ListingCommand,
    SetOption,
    VariantOption,
    drawer,
    opened,
    overrides,
    progress_bar,
)
from devlang.networks.limits import LIMIT, MEMORY
from devlang.simulation.destinations import check_destinations
lazy from devlang.formats.convert import convert as convert_file
lazy from devlang.formats.logical_maps import read_maps
lazy from devlang.networks.network import Network

app = typer.Typer()


class Update(enum.StrEnum):
    sync = "sync"
    asynchronous = "async"


class By(enum.StrEnum):
    rules = "rules"
    wiring = "wiring"
    both = "both"


StateArgument = Annotated[str, typer.Argument(metavar="STATE", help="A digit for each node.", show_default=False)]
NetworkOption = Annotated[str | None, typer.Option("--network", metavar="NAME", help="Which of the model's networks.")]
InputsOption = Annotated[int | None, typer.Option(metavar="VALUE", min=0, help="Hold every input that --set does not.")]
SeedOption = Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the random choices.")]
AllOption = Annotated[bool, typer.Option("--all", help="Print every row and state, not only the first.")]


def opened_network(
    file: Path, name: str | None, settings: list[str] | None, variants: list[str] | None, inputs: int | None = None
) -> Network:
    """Load a network, and show what it leaves out."""
    sys.set_int_max_str_digits(0)  # a count of states has about a digit for every three nodes
    model = opened(file)
    network = model.network(name, set=overrides(settings), variant=variants)
    report.notes(network.notes)
    return network if inputs is None else network.clamped(dict.fromkeys(network.inputs, inputs))


@app.command()
def trace(
    file: FileArgument,
    state: StateArgument,
    steps: Annotated[int, typer.Option(metavar="N", min=0, help="How many successors.")] = 20,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """Print a network's state and its successors."""
    net = opened_network(file, network, settings, variant, inputs)
    states = net.trace(state, steps)
    report.json(net.header() | {"states": states}) if json else report.lines(states)


@app.command()
def basins(
    file: FileArgument,
    state: Annotated[str | None, typer.Option(metavar="STATE", help="Only the basin that this state is in.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="OUT", help="Draw the result too.")] = None,
    memory: Annotated[float, typer.Option(metavar="GB", min=0, help="Refuse a field that needs more.")] = MEMORY,
    threads: Annotated[int | None, typer.Option(metavar="N", min=1, max=1024, help="All cores by default.")] = None,
    everything: AllOption = False,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """Find a network's basin of attraction field, largest basin first."""
    draw = drawer(plot)
    net = opened_network(file, network, settings, variant, inputs)
    with progress_bar("stepping") as progress:
        found = net.basins(memory=memory, threads=threads, progress=progress) if state is None else net.basin(state)
    report.basins(found, json, everything)
    draw(found)


@app.command()
def attractors(
    file: FileArgument,
    update: Annotated[Update, typer.Option(help="All nodes together, or any one at a time.")] = Update.sync,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Run N random states instead.")] = None,
    fixed_points: Annotated[bool, typer.Option("--fixed-points", help="Only the fixed points.")] = False,
    count: Annotated[bool, typer.Option("--count", help="Only how many there are.")] = False,
    sizes: Annotated[bool, typer.Option("--basins", help="Add the exact size of each basin.")] = False,
    trap_spaces: Annotated[bool, typer.Option("--trap-spaces", help="The minimal trap spaces instead.")] = False,
    time: Annotated[float | None, typer.Option(metavar="SECONDS", help="End the search after this long.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="End the search at this many.")] = LIMIT,
    seed: SeedOption = 0,
    everything: AllOption = False,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """Find all of a network's attractors, without enumerating its states."""
    if time is not None and not time > 0:
        raise typer.BadParameter("give a number of seconds above 0", param_hint="--time")
    asked = {"--trap-spaces": trap_spaces, "--sample": sample, "--fixed-points": fixed_points, "--basins": sizes}
    asked |= {"--count": count, "--update async": update is Update.asynchronous}
    for first, others in _EXCLUSIVE.items():
        for other in others:
            if asked[first] and asked[other]:
                raise typer.BadParameter(f"it cannot go with {other}", param_hint=first)
    net = opened_network(file, network, settings, variant, inputs)
    if time is None and sys.stderr.isatty():
        hint = threading.Timer(10, report.notes, [["`--time SECONDS` ends a long search, and keeps what it has found"]])
        hint.daemon = True
        hint.start()
    on_aeon = trap_spaces or update is Update.asynchronous
    with _ending_at_once() if on_aeon and time is None else nullcontext():  # a timed search has a process to end
        if trap_spaces:
            report.trap_spaces(net, net.trap_spaces(time=time, limit=limit), json, everything)
        elif fixed_points and count:
            report.count(net, net.count_fixed_points(time=time), "", json)
        else:
            found = net.attractors(
                update.value, sample=sample, seed=seed, fixed_points=fixed_points, basins=sizes, time=time, limit=limit
            )
            report.count(net, len(found), found.note, json) if count else report.attractors(found, json, everything)


_EXCLUSIVE = {
    "--trap-spaces": ("--sample", "--fixed-points", "--basins", "--count"),
    "--sample": ("--fixed-points", "--basins", "--update async"),
    "--basins": ("--count", "--update async"),
}


@app.command()
def preimages(
    file: FileArgument,
    state: StateArgument,
    count: Annotated[bool, typer.Option("--count", help="Only how many there are.")] = False,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """List the states whose successor is STATE, as disjoint patterns in which * is any value."""
    with _ending_at_once():
        found = opened_network(file, network, settings, variant, inputs).preimages(state)
    report.preimages(found, count, json)


@app.command()
def subtree(
    file: FileArgument,
    state: StateArgument,
    depth: Annotated[int | None, typer.Option(metavar="N", min=0, help="Go back at most N steps.")] = None,
    count: Annotated[bool, typer.Option("--count", help="With --json, leave out the states.")] = False,
    everything: AllOption = False,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """Find all the states that flow into STATE, level by level."""
    with _ending_at_once():
        found = opened_network(file, network, settings, variant, inputs).subtree(state, depth)
    report.subtree(found, count, json, everything)


@app.command(cls=ListingCommand)
def learn(
    file: FileArgument,
    out: Annotated[Path, typer.Option("-o", "--output", "--out", metavar="OUT.dvl", help="The changed model.")],
    maps: Annotated[list[str] | None, typer.Option("--map", metavar="FROM:TO", help="FROM is to step to TO.")] = None,
    forget: Annotated[list[str] | None, typer.Option(metavar="FROM:TO", help="FROM is not to step to TO.")] = None,
    basin: Annotated[
        list[str] | None, typer.Option(metavar="FROM:ATTRACTOR", help="FROM is to end on the cycle of ATTRACTOR.")
    ] = None,
    table: Annotated[Path | None, typer.Option("--from", metavar="MAPS.csv", help="Columns from, to, kind.")] = None,
    by: Annotated[By, typer.Option(help="Change table entries, move wires, or both.")] = By.rules,
    plot: Annotated[Path | None, typer.Option(metavar="OUT", help="Draw the field before and after.")] = None,
    seed: SeedOption = 0,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    json: JsonOption = False,
) -> None:
    """Teach a network new transitions, and report the side effects. Each demand is repeatable."""

    pairs = {kind: _pairs(given or (), kind) for kind, given in {"map": maps, "forget": forget, "basin": basin}.items()}
    if not table and not any(pairs.values()):
        raise typer.BadParameter("give --map, --forget, --basin or --from")
    draw, net = drawer(plot), opened_network(file, network, settings, variant)
    assert net.origin is not None
    check_destinations(net.origin.model, {"output": out, "picture": plot}, {"table of maps": table}, is_model=True)
    for kind, listed in read_maps(table, net).items() if table else ():
        pairs[kind] += listed
    learnt = net.learn(pairs["map"], forget=pairs["forget"], basins=pairs["basin"], by=by.value, seed=seed)
    report.notes(learnt.save(out))
    report.learning(learnt, json)
    draw(learnt)


@contextmanager
def _ending_at_once() -> Iterator[None]:
    """The solvers can keep Python from seeing Ctrl-C for many seconds, and there is nothing to tidy."""
    before = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _pairs(texts: Iterable[str], kind: str) -> list[tuple[str, str]]:
    for text in texts:
        if text.count(":") != 1:
            raise typer.BadParameter(f"write `{text}` as two states with `:` between", param_hint=f"--{kind}")
    return [(start.strip(), end.strip()) for start, end in (text.split(":") for text in texts)]


@app.command()
def derrida(
    file: FileArgument,
    seed: SeedOption = 0,
    everything: AllOption = False,
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
    inputs: InputsOption = None,
    json: JsonOption = False,
) -> None:
    """Show how a network spreads or heals a perturbation in one step, and its average sensitivity."""
    report.derrida(opened_network(file, network, settings, variant, inputs).derrida(seed=seed), json, everything)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="The model.", show_default=False)],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="Its suffix names the format.", show_default=False)],
    network: NetworkOption = None,
    settings: SetOption = None,
    variant: VariantOption = None,
) -> None:
    """Convert between .dvl, .bnet and SBML (.sbml or .xml)."""

    report.notes(convert_file(source, target, network=network, set=overrides(settings), variant=variant))
