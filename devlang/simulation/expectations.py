"""Tests a model's `expect` lines."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from devlang.diagnostics import Diagnostic, Span
from devlang.ir.expressions import comparisons
from devlang.ir.model import Expectation
from devlang.runtime.recording import summary
from devlang.runtime.specification import EXPECTED_AT_ONCE
from devlang.runtime.tissue import Tissue
from devlang.simulation.binding import locating
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options, ProgressCallback, look_at


@dataclass(frozen=True)
class Verdict:
    """`detail` gives the values that were compared, or says why there were none."""

    place: Span
    passed: bool
    detail: str

    @property
    def text(self) -> str:
        return " ".join(self.place.text.split())

    def __str__(self) -> str:
        return (
            f"{self.place}: ok" if self.passed else str(Diagnostic(self.place, "this expectation fails", self.detail))
        )


def verdicts(compiler: Compiler, options: Options, progress: ProgressCallback | None = None) -> list[Verdict]:
    """One run for each set of variants that the expectations name."""
    expectations = compiler.model.expectations
    found: dict[int, Verdict] = {}
    with locating(compiler.model):
        for variants in dict.fromkeys(expectation.variants for expectation in expectations):
            numbers = [number for number, expectation in enumerate(expectations) if expectation.variants == variants]
            found |= _judge(compiler, replace(options, variants=(*options.variants, *variants)), numbers, progress)
    return [found[number] for number in sorted(found)]


def _judge(
    compiler: Compiler, options: Options, numbers: list[int], progress: ProgressCallback | None
) -> Iterator[tuple[int, Verdict]]:
    expectations, compiled = compiler.model.expectations, compiler(options.variants)
    expect, setup = compiled.simulator.spec.expect, options.setup(compiled)
    firsts = np.cumsum([0, *(1 + 2 * len(comparisons(expectation.condition)) for expectation in expectations)])
    timed = [number for number in numbers if expectations[number].time]
    seen: dict[int, Verdict] = {}

    def probe(place: int, time: float, tissue: Tissue) -> None:
        batch = functools.cache(lambda k: summary(expect[k], time, tissue))
        for number in [timed[place]] if place >= 0 else set(numbers) - set(timed):
            k, within = divmod(number, EXPECTED_AT_ONCE)
            start, end = firsts[number : number + 2] - firsts[number - within]
            seen[number] = _verdict(expectations[number], time, batch(k)[start:end].tolist())

    times = np.array([setup.p[expectations[number].time or ""] for number in timed], float)
    run = look_at(compiled, options, times, probe, at_end=len(timed) < len(numbers), progress=progress)
    end = run.progress.last_instant if run.progress.stopped else setup.settings.horizon
    for number in numbers:
        yield (
            number,
            seen.get(number) or Verdict(expectations[number].span, False, f"the run ends at time {end:g}, before this"),
        )


def _verdict(expectation: Expectation, time: float, rows: list[float]) -> Verdict:
    tests = zip(comparisons(expectation.condition), rows[1::2], rows[2::2], strict=True)
    shown = ", ".join(f"{left:.10g} {test.function} {right:.10g}" for test, left, right in tests)
    return Verdict(
        expectation.span,
        rows[0] != 0,
        f"at time {time:g} " + (f"it compares {shown}" if shown else f"it is {rows[0]:g}"),
    )
