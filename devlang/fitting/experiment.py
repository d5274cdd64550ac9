"""The runs that serve all the data files of one set of variants."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from devlang.diagnostics import fault
from devlang.fitting.comparison import Comparison
from devlang.ir.fit import Observations
from devlang.runtime.arrays import Floats
from devlang.runtime.progress import Run
from devlang.runtime.recording import Recorder
from devlang.runtime.schedule import distinct_times
from devlang.runtime.settings import Settings, fitting_atol
from devlang.runtime.simulator import carry_out
from devlang.runtime.tissue import Tissue
from devlang.simulation.compiled import Compiled, Compiler
from devlang.simulation.running import Options
from devlang.simulation.sensitivities import Chain

Tolerance = tuple[float, float]
# Is called now and then in a run, and may end it by raising.
Watch = Callable[[Run], None]
# One who has scored a model a few times is likely to go on, and this many times as long.
_LIKELY_REPEATS = 20


class _Reader(Recorder):
    def __init__(self, experiment: Experiment, layers: int) -> None:
        super().__init__(experiment.spec, experiment.times, extras=experiment.extras)
        self.comparisons = experiment.comparisons
        self.found = [np.empty((layers, len(comparison.data))) for comparison in self.comparisons]

    def take(self, values: Floats, tissue: Tissue) -> None:
        first, self.done = self.done, self.done + len(values)
        lineage = self.lineage(tissue) if self.labels else None
        for comparison, found in zip(self.comparisons, self.found, strict=True):
            comparison.read(first, values, tissue, lineage, found)


class Experiment:
    def __init__(
        self, compiler: Compiler, options: Options, files: Sequence[Observations], free: Sequence[str], seeds: int
    ) -> None:
        self.compiler, self.free, self.seeds = compiler, free, seeds
        self.options = replace(options, variants=(*options.variants, *files[0].variants))
        self.compiled = compiler(self.options.variants)
        self.spec = self.compiled.simulator.spec
        observed = [~np.isnan([column.values for column in file.values.values()]).all(axis=0) for file in files]
        self.times = distinct_times(
            np.concatenate([file.keys["time"].values[rows] for file, rows in zip(files, observed, strict=True)])
        )
        self.comparisons = [Comparison(compiler.model, file, self.spec, self.times) for file in files]
        self.extras = ["lineage"] * any("lineage" in file.keys for file in files)
        self.spent = 0.0

    def under(self, options: Options) -> Experiment:
        twin = copy(self)
        twin.options = replace(options, variants=self.options.variants)
        return twin

    @cached_property
    def chain(self) -> Chain:
        fixed = [a for pattern in self.options.overrides for a in self.compiler.parameters.book.match(pattern)]
        return Chain(self.compiler.model, self.free, self.options.variants, fixed)

    def settings(self) -> Settings:
        """With the `atol` that a run from the file's values would choose."""
        setup = self.options.setup(self.compiled)
        start = self.compiled.simulator.start(setup, self.compiled.backend("numpy"))
        with np.errstate(all="ignore"):
            return setup.settings._replace(atol=fitting_atol(start, setup.settings))

    def predict(
        self,
        trial: Mapping[str, float] | None,
        tolerance: Tolerance | None = None,
        directions: Floats | None = None,
        watch: Watch | None = None,
    ) -> list[Floats]:
        """For each file, the model's values as [1 + direction, point]: the mean over the seeds."""
        options = self.options
        compiled = self.compiled if directions is None else self.compiler(options.variants, self.chain.following)
        rtol, atol = tolerance or (options.rtol, options.atol)
        setup = compiled.simulator.setup(options.overrides, options.variants, options.seed, None, rtol, atol, trial)
        horizon = min(setup.settings.horizon, self.times[-1])
        setup = setup._replace(settings=setup.settings._replace(horizon=horizon))
        slopes = None if directions is None else self.chain(setup.p, trial or {}, directions)[0]
        # Variants may have set every free constant, and then nothing depends on them.
        layers = 1 if directions is None else 1 + directions.shape[1]
        if directions is not None and not slopes:
            return [np.pad(found, ((0, layers - 1), (0, 0))) for found in self.predict(trial, tolerance, None, watch)]
        totals: list[Floats] = []
        for number in range(self.seeds):
            reader, backend = _Reader(self, layers), compiled.backend(self._backend(compiled), options.threads)
            run = compiled.simulator.begin(setup._replace(seed=setup.seed + number), reader, backend, slopes)
            carry_out(run, watch)
            self.spent += run.progress.spent
            if reader.done < len(self.times):
                self._refuse_unreached(reader.done, run)
            totals = [a + b for a, b in zip(totals, reader.found, strict=True)] if totals else reader.found
        return totals if self.seeds == 1 else [total / self.seeds for total in totals]

    def _backend(self, compiled: Compiled) -> str:
        if self.options.backend != "auto":
            return self.options.backend
        return "numba" if self.spent and _LIKELY_REPEATS * self.spent > compiled.seconds_to_numba() else "auto"

    def _refuse_unreached(self, done: int, run: Run) -> None:
        file = next(c.observations for c in self.comparisons if c.firsts[done] < len(c.data))
        end = run.progress.last_instant if run.progress.stopped else run.settings.horizon
        cure = "loosen `stop when`" if run.progress.stopped else "raise `until`"
        message = f"the run ends at time {end:g}, before the data of time {self.times[done]:g}"
        raise fault(file.span, message, f"{cure}, or remove those rows")
