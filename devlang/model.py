"""The public face of a model. Each stage is imported when a method first needs it, so that start-up is short."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from devlang.check.model import check
from devlang.check.overrides import GivenOverrides, overrides_of
from devlang.diagnostics import Diagnostic, Source, read_source
from devlang.runtime.files import write_text
from devlang.simulation.binding import Variants, locating, parameters_of, variant_names
from devlang.simulation.destinations import check_destinations
from devlang.syntax.parser import MOST_BYTES
lazy from devlang.fitting.cost import Cost
lazy from devlang.fitting.design import Design, Values
lazy from devlang.fitting.fitter import Plan, fit
lazy from devlang.fitting.results import FitResult, Score, Sweep
lazy from devlang.fitting.sweeps import sweep
lazy from devlang.formats.convert import format_of, write_converted
lazy from devlang.formats.logical import read_logical
lazy from devlang.ir.model import Model as CheckedModel
lazy from devlang.networks.network import Network
lazy from devlang.plots.models import draw
lazy from devlang.plots.report import model_html, report_html
lazy from devlang.simulation.compiled import Compiler
lazy from devlang.simulation.emitting import equations, simulator
lazy from devlang.simulation.expectations import Verdict, verdicts
lazy from devlang.simulation.networks import network_of
lazy from devlang.simulation.result import Result
lazy from devlang.simulation.running import Options, ProgressCallback, simulate
lazy from devlang.simulation.streaming import run_to_files
lazy from devlang.syntax.edits import relocated


class Model:
    """A checked model. `load` and `loads` make one."""

    def __init__(self, checked: CheckedModel) -> None:
        self.ir = checked
        self._last_cost: Cost | None = None

    @property
    def text(self) -> str:
        return self.ir.sources[0].text

    @property
    def path(self) -> str:
        return self.ir.sources[0].path

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return self.ir.warnings

    @cached_property
    def compiler(self) -> Compiler:

        return Compiler(self.ir)

    def parameters(self, set: GivenOverrides | None = None, variant: Variants = None) -> Mapping[str, float]:
        """The value of every param and entry, by address."""
        with locating(self.ir):
            values = parameters_of(self.ir).bind(variant_names(variant), overrides_of(set))
        return {address: float(values[address]) for address, entry in self.ir.definitions.items() if entry.listed}

    def simulate(
        self,
        *,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        seed: int | None = None,
        until: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        threads: int | None = None,
        columns: Sequence[str] = (),
        events: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Result:
        """Run the model, and keep what it records in memory. `columns` adds lets, inputs, `age` and the like."""

        options = Options(overrides_of(set), variant_names(variant), backend, seed, until, rtol, atol, threads)
        return simulate(self.compiler, options, tuple(dict.fromkeys(variant_names(columns))), events, progress)

    def run(
        self,
        output: str | Path | None = None,
        *,
        events: str | Path | None = None,
        measures: str | Path | None = None,
        lineage: str | Path | None = None,
        checkpoint: str | Path | None = None,
        resume: str | Path | None = None,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        seed: int | None = None,
        until: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        threads: int | None = None,
        columns: Sequence[str] = (),
        keep: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Result:
        """Run the model, streaming its tables to files. Unless `keep`, the result holds only the last time."""

        options = Options(overrides_of(set), variant_names(variant), backend, seed, until, rtol, atol, threads)
        paths = {"output": output, "events": events, "measures": measures, "lineage": lineage, "checkpoint": checkpoint}
        return run_to_files(
            self.compiler, options, paths, tuple(dict.fromkeys(variant_names(columns))), resume, keep, progress
        )

    def equations(self, format: str = "text", *, set: GivenOverrides | None = None, variant: Variants = None) -> str:
        """Each rule's class and Γ, and the derived equations, as "text" or a "latex" document."""

        return equations(self.ir, format, overrides_of(set), variant)

    def compile(
        self,
        target: str = "numpy",
        *,
        set: GivenOverrides | None = None,
        variant: Variants = None,
        network: str | None = None,
    ) -> str:
        """The source of a simulator for "numpy" or "numba"; for a network, also its "tables" as CSV."""
        if target == "tables" or network or (self.ir.networks and not self.ir.start):
            chosen = self.network(network, set=set, variant=variant)
            return chosen.table_csv() if target == "tables" else chosen.module_text()

        return simulator(self.ir, target, overrides_of(set), variant)

    def test(
        self,
        *,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        seed: int | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        progress: ProgressCallback | None = None,
    ) -> list[Verdict]:
        """A verdict on each `expect` line."""

        return verdicts(
            self.compiler, Options(overrides_of(set), variant_names(variant), backend, seed, None, rtol, atol), progress
        )

    def score(
        self,
        *,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        seed: int | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> Score:
        """How far the model is from the data of its `fit` block."""

        options = Options(overrides_of(set), variant_names(variant), backend, seed, None, rtol, atol)
        self._last_cost = cost = self._last_cost.under(options) if self._last_cost else Cost(self.compiler, options)
        return cost.score()

    def fit(
        self,
        *,
        starts: int | None = None,
        time: float | None = None,
        target: float | None = None,
        seed: int = 0,
        fresh: bool = False,
        bootstrap: int = 0,
        jobs: int | None = None,
        scheduler: str | None = None,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        rtol: float | None = None,
        atol: float | None = None,
        progress: ProgressCallback | None = None,
    ) -> FitResult:
        """Search for the free values of least cost.

        The search ends after `starts` starts or `time` seconds, at a cost under `target`, or at Ctrl-C, and
        gives the best so far. `fresh` ignores the model's own free values. `jobs` local processes do the work,
        one for each core by default, or else the Dask cluster at the address `scheduler`.
        """

        options = Options(overrides_of(set), variant_names(variant), backend, None, None, rtol, atol)
        return fit(self, options, Plan(starts, time, target, seed, fresh, bootstrap, jobs, scheduler), progress)

    def sweep(
        self,
        over: Mapping[str, Values] | None = None,
        *,
        sample: int | None = None,
        seeds: int | None = None,
        knockouts: int = 0,
        network: str | None = None,
        output: str | Path | None = None,
        keep: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        backend: str = "auto",
        set: GivenOverrides | None = None,
        variant: Variants = None,
        seed: int | None = None,
        until: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        progress: ProgressCallback | None = None,
    ) -> Sweep:
        """Many runs in one table: the measures or, with none, the trajectories; for a network, its statistics.

        `over` gives each address its values, or a `Range`. Every combination is run, or a `sample` of them, each
        with `seeds` seeds and with up to `knockouts` genes knocked out. With `output` the rows are streamed to
        that file, and stay in memory only with `keep`.
        """

        options = Options(overrides_of(set), variant_names(variant), backend, seed, until, rtol, atol)
        check_destinations(self.ir, {"output": output})
        design = Design(over or {}, sample, seeds, knockouts)
        return sweep(self.compiler, options, design, network, output, keep, jobs, scheduler, progress)

    def __getstate__(self) -> dict[str, object]:
        return {"ir": self.ir, "_last_cost": None}

    def network(
        self, name: str | None = None, *, set: GivenOverrides | None = None, variant: Variants = None
    ) -> Network:
        """One of the model's discrete networks; `name` is needed where it has several."""

        return network_of(self.ir, name, overrides_of(set), variant)

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw the model: by default a run of it, or its network's basin field."""

        return draw(self, kind, ax=ax, **_with_overrides(options))

    def report(self, **options: Any) -> str:
        """One page of HTML that works offline. The options are those of `simulate`."""

        return report_html(self, **_with_overrides(options))

    def _repr_html_(self) -> str:

        return model_html(self)

    def save(self, path: str | Path) -> None:
        """Write the model's text, with the files that it names still found from the new place.

        Where the suffix names another format than the model's own, it is converted as by `convert`.
        """

        check_destinations(self.ir, {"output": path}, is_model=True)
        if format_of(path) != format_of(self.path):
            for note in write_converted(self.ir, Path(path)):
                warnings.warn(note, stacklevel=2)
        else:
            write_text(path, relocated(self.ir.sources[0], Path(path)) if format_of(path) == ".dvl" else self.text)


def _with_overrides(options: dict[str, Any]) -> dict[str, Any]:
    return {name: overrides_of(value) if name == "set" else value for name, value in options.items()}


def load(path: str | Path) -> Model:
    """Read and check a `.dvl`, `.bnet` or SBML-qual file. Raises `ModelError` with all its faults."""
    if Path(path).suffix.lower() in (".bnet", ".sbml", ".xml"):
        return Model(read_logical(Path(path)))
    return Model(check(read_source(path, MOST_BYTES)))


def loads(text: str, path: str | Path = "<model>") -> Model:
    """Check a model's text. The files that it names are relative to `path`."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Model(check(Source(str(path), lines)))
