"""A compiled model, ready to run: binds its constants, makes its start, and drives it to the end."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from devlang.runtime.arrays import Array, Floats, aligned
from devlang.runtime.errors import RunError
from devlang.runtime.fields import Fields
from devlang.runtime.history import History
from devlang.runtime.inputs import InputTable
from devlang.runtime.limits import MOST_OBJECTS, MOST_STOPS
from devlang.runtime.methods import METHODS
from devlang.runtime.numpy_backend import Backend
from devlang.runtime.own_clocks import OwnClocks
from devlang.runtime.parameters import Bound, Parameters
from devlang.runtime.progress import Run
from devlang.runtime.recording import Recorder
from devlang.runtime.replay import Scene
from devlang.runtime.rounds import Registry
from devlang.runtime.schedule import Schedule, recorded_times
from devlang.runtime.sensitivity import Directions
from devlang.runtime.settings import Settings
from devlang.runtime.shared_clock import SharedClock
from devlang.runtime.sites import Graph, Lattice
from devlang.runtime.spaces import Filament, Free, Space, Stretch, Tree
from devlang.runtime.specification import Specification
from devlang.runtime.start import populate
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import LAST_ERROR, LEAST_SCAN, RECORDED, STEP

_SPACES: dict[str, type[Space]] = {
    "none": Space, "line": Filament, "ring": Filament, "stretch": Stretch, "tree": Tree,
    "grid": Lattice, "hex": Lattice, "graph": Graph, "free": Free,
}  # fmt: skip


class Setup(NamedTuple):
    """All that decides a run's results."""

    p: Bound
    variants: tuple[str, ...]
    seed: int
    settings: Settings
    times: Floats


class Simulator:
    """`data` holds the model's tables: `edges`, `start.N.NAME`, and `table.N.times`, `.places` and `.values`."""

    def __init__(self, spec: Specification, parameters: Parameters, data: Mapping[str, Array], seed: int = 0) -> None:
        self.spec, self.parameters, self.data, self.seed = spec, parameters, data, seed
        self.tables = [InputTable(data, number) for number in range(spec.tables)]
        self._last_setup: tuple[object, Setup] | None = None
        self._last_scenes: tuple[object, Scene] | None = None
        self._last_start: tuple[object, Tissue] | None = None

    def setup(
        self,
        overrides: Mapping[str, float] | None = None,
        variants: Sequence[str] = (),
        seed: int | None = None,
        until: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        trial: Mapping[str, float] | None = None,
    ) -> Setup:
        key = (tuple((overrides or {}).items()), tuple(variants), seed, until, rtol, atol, tuple((trial or {}).items()))
        last = self._last_setup
        if last is None or last[0] != key:
            p = self.parameters.bind(variants, overrides, trial)
            p.blocks = self.spec.blocks
            settings = self._settings(p, until, rtol, atol)
            times = recorded_times(self.spec.run, p, settings.horizon)
            self._last_setup = last = (
                key,
                Setup(p, tuple(variants), self.seed if seed is None else seed, settings, times),
            )
        return last[1]

    def _settings(self, p: Bound, horizon: float | None, rtol: float | None, atol: float | None) -> Settings:
        spec, run = self.spec, self.spec.run

        def setting(address: str | None, default: float) -> float:
            return float(p[address]) if address else default

        if not spec.start:
            raise RunError("the model has no objects", "add a block such as `start { 1 cell }`", ("call", ""))
        if horizon is None and run.until is None:
            raise RunError(
                "the model does not say when to end", "add `run { until = 10 }`, or give `--until`", ("call", "")
            )
        atol_is_default = atol is None and run.atol is None
        until = setting(run.until, horizon or 0.0)
        horizon = until if horizon is None else float(horizon)
        rtol, atol = (
            setting(run.rtol, 1e-6) if rtol is None else float(rtol),
            setting(run.atol, 1e-9) if atol is None else float(atol),
        )
        if not (0 <= horizon < np.inf and 1e-14 <= rtol < 1 and 0 <= atol < np.inf):
            raise RunError(
                "the end time or a tolerance is out of range",
                "`until` and `atol` are 0 or more, and `rtol` is from 1e-14 to 1",
            )
        span, lags = until or horizon or 1.0, [float(p[lag]) for lag in spec.lags]
        longest = min([setting(run.max_step, span / 100 if spec.may_pulse else span), *(lag / 1.02 for lag in lags)])
        step = setting(run.step, min(1e-4 * span, longest))
        if spec.noisy and not run.step:
            raise RunError("`noise` needs a fixed step", "add `run { until = …; method = euler; step = … }`")
        if run.step and step > min(lags, default=np.inf):
            raise RunError("the step is longer than a delay", "shorten `step`", ("address", run.step))
        if horizon / (step if run.step else longest) > MOST_STOPS:
            raise RunError(
                f"this run takes over {MOST_STOPS:,} steps, which is the limit",
                "lengthen `step`, `max_step` or the shortest delay",
            )
        tick = setting(run.tick, 0.0) or None
        return Settings(
            METHODS[run.method],
            span,
            horizon,
            rtol,
            atol,
            step,
            longest,
            tick,
            round(setting(run.max_population, MOST_OBJECTS)),
            atol_is_default,
        )

    def empty(self, setup: Setup, backend: Backend) -> Tissue:
        space = _SPACES[self.spec.space.kind](self.spec.space, setup.p, self.data)
        return Tissue(
            spec=self.spec, p=setup.p, space=space, finder=backend.finder, variants=setup.variants, tables=self.tables
        )

    def start(self, setup: Setup, backend: Backend, slopes: Mapping[str, Floats] | None = None) -> Tissue:
        """The objects before any round. Runs that differ only in what `start` does not read share them."""
        p, spec = setup.p, self.spec
        count = len(next(iter(slopes.values()))) if slopes else 0
        dp = Directions(slopes, count, spec.blocks) if slopes else None
        read = [*spec.start_reads, *spec.space.reaches.values()]
        key = (
            [p[a] for a in read],
            setup.seed,
            setup.settings.most,
            count,
            [slopes[a].tolist() for a in read if slopes and a in slopes],
        )
        last = self._last_start
        if last is None or last[0] != key:
            empty = self.empty(setup, backend).view(directions=count, dp=dp)
            with np.errstate(all="ignore"):
                self._last_start = last = key, populate(empty, self.data, setup.seed, setup.settings.most)
        values = aligned(last[1].v.size).reshape(last[1].v.shape)
        values[...] = last[1].v
        tissue = last[1].view(v=values, p=p, dp=dp, variants=setup.variants, finder=backend.finder)
        if spec.space.kind == "free":
            tissue.found = {}
        if spec.lags:
            tissue.history = History.starting(tissue.v[list(spec.delayed)])
            tissue.carry(column=np.arange(tissue.n))
        return tissue

    def begin(
        self, setup: Setup, recorder: Recorder, backend: Backend, slopes: Mapping[str, Floats] | None = None
    ) -> Run:
        """`slopes` gives, by address, a constant's slope along each direction of the sensitivities wanted."""
        tissue, settings = self.start(setup, backend, slopes), setup.settings
        tissue.fixed_step = 0.0 if settings.method.adaptive else settings.step
        clock = np.zeros(RECORDED + 1)
        clock[STEP], clock[LAST_ERROR], clock[LEAST_SCAN] = settings.step, 1.0, settings.least_scan
        registry = Registry(tissue.n, settings.most, recorder.note if recorder.wants_events else None)
        run = Run(tissue, settings, backend, recorder, registry, clock)
        if self.spec.timetable is not None and not slopes and not recorder.wants_events:
            run.scene = self._first_scene(tissue)
        if self.spec.fields:
            run.fields = Fields(tissue, settings)
            recorder.observe_fields = run.fields.observe
        return run

    def _first_scene(self, tissue: Tissue) -> Scene:
        """Runs share their scenes if they share their start objects, and all constants that their choices read."""
        key = [tissue.fixed_step, *(tissue.p[name].tobytes() for name in self.spec.timetable or ())]
        last = self._last_scenes
        if last is None or last[0] != key or last[1].after.id is not tissue.id:
            self._last_scenes = last = key, Scene(tissue.view())
        return last[1]


def carry_out(run: Run, pause: Callable[[Run], None] | None = None) -> None:
    """Take a run from where it is to its horizon."""
    run.pause = pause
    with np.errstate(all="ignore"):
        np.setbufsize(256)  # NumPy copies any shorter row through a buffer, at thrice the cost; `errstate` undoes this
        schedule = Schedule(run.tissue, run.settings)
        apart = "stride" in run.tissue.carried
        while not (OwnClocks if apart else SharedClock)(run, schedule).go():
            apart = not apart
