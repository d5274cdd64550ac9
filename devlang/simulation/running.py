"""Runs a model: into memory, or only to look at it at some times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from devlang.runtime.arrays import Floats
from devlang.runtime.progress import Run
from devlang.runtime.recording import Probe, Recorder
from devlang.runtime.simulator import Setup, carry_out
from devlang.runtime.work import TIME
from devlang.simulation.binding import locating
from devlang.simulation.result import Result

if TYPE_CHECKING:
    from devlang.simulation.compiled import Compiled, Compiler

# Is told the fraction of a job that is done, and a few words on it.
ProgressCallback = Callable[[float, str], None]


@dataclass(frozen=True)
class Options:
    """What a caller may change about a run; None leaves it as the model has it."""

    overrides: Mapping[str, float] = field(default_factory=dict)
    variants: Sequence[str] = ()
    backend: str = "auto"
    seed: int | None = None
    until: float | None = None
    rtol: float | None = None
    atol: float | None = None
    threads: int | None = None
    trial: Mapping[str, float] | None = None  # a fit's values, which variants and overrides still change

    def setup(self, compiled: Compiled) -> Setup:
        return compiled.simulator.setup(
            self.overrides, self.variants, self.seed, self.until, self.rtol, self.atol, self.trial
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` holds what was recorded until then, and `files` are the partial files kept."""

    def __init__(self, result: Result, files: Sequence[Path] = ()) -> None:
        super().__init__("the run was interrupted; this exception's `result` holds what it had recorded")
        self.result, self.files = result, files


def reporting(progress: ProgressCallback | None) -> Callable[[Run], None] | None:
    def report(run: Run) -> None:
        assert progress is not None
        time = max(run.clock[TIME], run.progress.reached)
        progress(time / run.settings.horizon, f"time {time:.4g}, {run.tissue.n:,} objects")

    return report if progress else None


def simulate(
    compiler: Compiler,
    options: Options,
    extras: Sequence[str] = (),
    events: bool = True,
    progress: ProgressCallback | None = None,
) -> Result:
    with locating(compiler.model):
        compiled = compiler(options.variants)
        setup, spec = options.setup(compiled), compiled.simulator.spec
        result = Result(compiler.model, spec, setup, options.overrides, extras, events)
        run = compiled.simulator.begin(
            setup, Recorder(spec, setup.times, [result], extras), compiled.backend(options.backend, options.threads)
        )
        result.start_count = run.tissue.n
        try:
            carry_out(run, reporting(progress))
        except KeyboardInterrupt:
            result.partial = True
            raise Interrupted(result) from None
    result.conclude(run)
    return result


def look_at(
    compiled: Compiled,
    options: Options,
    times: Floats,
    probe: Probe,
    *,
    at_end: bool = False,
    lineage: bool = False,
    slopes: Mapping[str, Floats] | None = None,
    progress: ProgressCallback | None = None,
) -> Run:
    """Run as far as needed, recording nothing, and call `probe(k, time, tissue)` at each `times[k]` that is reached.

    With `at_end`, k = -1 is the end of the run. With `lineage`, `tissue.lineage` holds the labels. `slopes` are
    for a model compiled with free constants. Raises the runtime's `RunError`.
    """
    setup, spec = options.setup(compiled), compiled.simulator.spec
    if not at_end:
        setup = setup._replace(
            settings=setup.settings._replace(horizon=min(setup.settings.horizon, times.max(initial=0.0)))
        )
    recorder = Recorder(spec, np.empty(0), (), ["lineage"] * lineage, times, probe, at_end)
    run = compiled.simulator.begin(setup, recorder, compiled.backend(options.backend, options.threads), slopes)
    carry_out(run, reporting(progress))
    return run
