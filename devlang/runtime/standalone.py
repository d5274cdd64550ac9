"""The command line and the Python function of an emitted simulator."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from devlang.runtime.arrays import Array
from devlang.runtime.errors import RunError
from devlang.runtime.files import replacing
from devlang.runtime.numpy_backend import Backend
from devlang.runtime.recording import Recorder
from devlang.runtime.simulator import Simulator, carry_out
from devlang.runtime.tables import Columns, Names, write_header, write_rows
from devlang.runtime.writers import Sink, TableWriter


def stream(
    simulator: Simulator, backend: Backend, sinks: Sequence[Sink | None], extras: Sequence[str] = (), **options: Any
) -> None:
    """Run, and send the trajectory, the events and the measures to their sinks."""
    setup, writer = simulator.setup(**options), TableWriter(simulator.spec, extras, *sinks)
    carry_out(simulator.begin(setup, Recorder(simulator.spec, setup.times, [writer], extras), backend))
    writer.close()


def trajectory(
    simulator: Simulator, backend: Backend, extras: Sequence[str] = (), **options: Any
) -> Mapping[str, Array]:
    """Run, and return the trajectory's columns."""
    batches: list[Columns] = []
    stream(simulator, backend, [batches.append, None, None], extras, **options)

    def plain(column: Array | Names) -> Array:
        return np.array(column.names)[column.numbers] if isinstance(column, Names) else column

    return {name: np.concatenate([plain(batch[name]) for batch in batches]) for name in batches[0]}


def _setting(text: str) -> tuple[str, float]:
    address, _, value = text.rpartition("=")
    try:
        return address.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write `{text}` as ADDRESS=NUMBER") from None


def command_line(
    make: Callable[[], Simulator], backend: Backend, overrides: Mapping[str, float], variants: Sequence[str]
) -> None:
    """`overrides` and `variants` are those that the file was compiled with."""
    parser = argparse.ArgumentParser(description="Run the model, and write its trajectory as CSV.")
    parser.add_argument("-o", "--output", help="the trajectory; without it, standard output")
    parser.add_argument("--events", help="a file for the events")
    parser.add_argument("--measures", help="a file for the measures")
    parser.add_argument("--set", action="append", default=[], type=_setting, metavar="ADDRESS=VALUE")
    parser.add_argument("--variant", action="append", default=[], metavar="NAME")
    parser.add_argument("--with", dest="extras", action="extend", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--seed", type=int)
    for name in ("until", "rtol", "atol"):
        parser.add_argument(f"--{name}", type=float)
    given = parser.parse_args()
    paths = [Path(path).resolve() for path in (given.output, given.events, given.measures) if path]
    if len(set(paths)) < len(paths):
        parser.error("two outputs name the same file; give each its own")
    if any(path.suffix.lower() == ".parquet" for path in paths):
        parser.error("this file writes only CSV; `devlang run` writes Parquet")
    try:
        with ExitStack() as files:
            sinks = [
                _csv_sink(files, path) if path or not number else None
                for number, path in enumerate([given.output, given.events, given.measures])
            ]
            stream(
                make(),
                backend,
                sinks,
                given.extras,
                overrides={**overrides, **dict(given.set)},
                variants=[*variants, *given.variant],
                seed=given.seed,
                until=given.until,
                rtol=given.rtol,
                atol=given.atol,
            )
    except (RunError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _csv_sink(files: ExitStack, path: str | None) -> Sink:
    file = (
        files.enter_context(files.enter_context(replacing(path)).open("w", encoding="utf-8", newline=""))
        if path
        else sys.stdout
    )
    begun = False

    def sink(columns: Columns) -> None:
        nonlocal begun
        if not begun:
            write_header(file, columns)
        begun = True
        write_rows(file, columns)

    return sink
