"""A whole fit: search, polish the best, bootstrap, and write the values into the model."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from devlang.diagnostics import Diagnostic, ModelError, fault, listing
from devlang.fitting.bystanders import frozen, stranded
from devlang.fitting.descent import Descent
from devlang.fitting.problem import Problem
from devlang.fitting.results import Ending, FitResult, Score
from devlang.fitting.rewriting import rewritten
from devlang.fitting.search import Starts, descend
from devlang.fitting.tables import unused
from devlang.fitting.uncertainty import estimates
from devlang.fitting.workers import Workers, workers_for
from devlang.runtime.arrays import Floats
from devlang.runtime.tables import Columns
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options, ProgressCallback

if TYPE_CHECKING:
    from devlang.model import Model

_FEWEST_DEFAULT_STARTS, _STARTS_PER_PARAMETER, _MOST_DEFAULT_STARTS = 20, 2, 100
_SHARE_FOR_POLISH, _MOST_SECONDS_FOR_POLISH = 0.1, 30.0
_GOOD_WITHIN = 0.1
_DIGITS = 9


@dataclass(frozen=True)
class Plan:
    starts: int | None = None
    seconds: float | None = None
    target: float | None = None
    seed: int = 0
    fresh: bool = False
    bootstrap: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        demands = {
            "`starts` must be 1 or more": self.starts is None or self.starts >= 1,
            "`time` must be above 0": self.seconds is None or self.seconds > 0,
            "`seed` and `bootstrap` cannot be negative": min(self.seed, self.bootstrap) >= 0,
        }
        for demand, met in demands.items():
            if not met:
                raise fault(None, demand)


def fit(model: Model, options: Options, plan: Plan, progress: ProgressCallback | None) -> FitResult:
    tell = progress or (lambda *_: None)
    tell(0.0, "compiling")
    # One target throughout, since the two differ in rounding and a search would amplify that.
    options = replace(options, backend="numba" if options.backend == "auto" else options.backend, threads=1)
    searched = frozen(model.ir)
    compiler = model.compiler if searched is model.ir else Compiler(searched)
    fitter = _Fitter(Problem(compiler, options, plan.fresh), plan, tell)
    with workers_for(
        fitter.problem, plan.jobs, plan.scheduler, plan.starts and plan.starts + plan.bootstrap
    ) as workers:
        try:
            fitter.search(workers)
            fitter.bootstrap(workers)
        except KeyboardInterrupt:
            fitter.ended = "interrupt"
        except workers.losses:
            if not any(descent.cost < np.inf for descent in fitter.descents.values()):
                raise
            fitter.ended = "workers"
        return fitter.result(model)


class _Fitter:
    def __init__(self, problem: Problem, plan: Plan, tell: ProgressCallback) -> None:
        self.problem, self.box, self.plan, self.tell = problem, problem.box, plan, tell
        self.descents: dict[int, Descent] = {}
        self.polished: dict[int, Descent] = {}
        self.resampled: dict[int, Descent] = {}
        self.ended: Ending = "starts"

    def search(self, workers: Workers) -> None:
        plan, began = self.plan, time.monotonic()
        seconds, count = plan.seconds or np.inf, plan.starts
        if count is None and plan.seconds is None:
            count = min(
                max(_FEWEST_DEFAULT_STARTS, _STARTS_PER_PARAMETER * len(self.box.addresses)), _MOST_DEFAULT_STARTS
            )
        end = began + seconds - min(_SHARE_FOR_POLISH * seconds, _MOST_SECONDS_FOR_POLISH)
        starts = Starts(self.problem, plan.seed, plan.fresh, plan.starts, self.descents)
        for _ in descend(workers, self.descents, starts, count, end):
            ended = [descent for descent in self.descents.values() if descent.done]
            least = min((descent.cost for descent in self.descents.values()), default=np.inf)
            failed = sum(descent.fault is not None for descent in ended)
            share = max(len(ended) / (count or np.inf), (time.monotonic() - began) / seconds)
            self.tell(share, f"{len(ended)} starts, {f'{failed} failed, ' * bool(failed)}least cost {least:.8g}")
            if plan.target is not None and least < plan.target:
                self.ended = "target"
                break
        else:
            self.ended = "starts" if time.monotonic() < end else "time"
        workers.forget()
        _, best = self.ranked()[0]
        first = Descent(best.point, fine=True, cost=best.cost)
        for _ in descend(workers, self.polished, lambda _: first, 1, began + seconds):
            self.tell(1.0, "polishing the best fit")
        workers.forget()

    def bootstrap(self, workers: Workers) -> None:
        count, point = self.plan.bootstrap, self.ranked()[0][1].point

        def sample(number: int) -> Descent:
            return Descent(point, fine=True, resample=(self.plan.seed, number, 1))

        for _ in descend(workers, self.resampled, sample, count, np.inf):
            self.tell(len(self.resampled) / count, f"bootstrap sample {len(self.resampled)} of {count}")

    def ranked(self) -> list[tuple[int, Descent]]:
        """The starts that have a cost, best first. The model's own values count, however soon the search ended."""
        if not self.plan.fresh and not (0 in self.descents and (self.descents[0].done or self.descents[0].legs)):
            self.descents[0] = self._unmoved()
        found = sorted(((n, d) for n, d in self.descents.items() if d.cost < np.inf), key=lambda e: (e[1].cost, e[0]))
        if not found:
            raise self._nothing_found()
        if self.polished:
            found[0] = found[0][0], self.polished[0]
        return found

    def _unmoved(self) -> Descent:
        problem = self.problem
        try:
            return Descent(self.box.own, cost=problem.value(self.box.own, problem.tight, problem.cost.weights))
        except ModelError as error:
            return Descent(self.box.own, done=True, fault=error.diagnostics[0])

    def _faults(self) -> list[Diagnostic]:
        return [descent.fault for _, descent in sorted(self.descents.items()) if descent.fault]

    def _nothing_found(self) -> BaseException:
        if self.ended == "interrupt":
            return KeyboardInterrupt()
        if faults := self._faults():
            return ModelError(replace(faults[0], message=f"every start failed; in the first, {faults[0].message}"))
        return fault(None, "the time ran out before any start had a cost", "give the fit more `--time`")

    def result(self, model: Model) -> FitResult:
        problem, box, ranked = self.problem, self.box, self.ranked()
        values = np.array([box.values(descent.point) for _, descent in ranked])
        values[0] = [_shortened(value, *limits) for value, limits in zip(values[0], box.limits.T, strict=True)]
        trial = dict(zip(box.addresses, values[0].tolist(), strict=True))
        kept = stranded(model.ir, trial)
        checked, notes, variants = rewritten(model.ir, trial | kept)
        if kept:
            notes.append(
                f"the fit leaves no valid value for {listing(kept)}, which only `expect` reads, "
                "so the result has the old value in place of the formula"
            )
        fitted, options = type(model)(checked), problem.options
        score = fitted.score(
            backend=options.backend, set=options.overrides, variant=(*variants, *options.variants),
            rtol=options.rtol, atol=options.atol,
        )  # fmt: skip
        costs = np.array([score.cost, *(descent.cost for _, descent in ranked[1:])])
        good = costs <= costs[0] + _GOOD_WITHIN * abs(costs[0]) + problem.exact
        ensemble: Columns = {
            unused("start", trial): np.array([number for number, _ in ranked]),
            unused("cost", trial): costs,
            unused("good", trial): good,
            **dict(zip(box.addresses, values.T, strict=True)),
        }
        samples = [box.values(d.point) for _, d in sorted(self.resampled.items()) if d.done and not d.fault]
        everything = [*self.descents.values(), *self.polished.values(), *self.resampled.values()]
        believed = estimates(problem, values[0], list(values[good]), samples)
        if any(np.isnan(estimate.error) for estimate in believed):
            notes.append("there are no more data points than free parameters, so standard errors need the data's `sd`")
        return FitResult(
            score.residual, score.penalty, score.rms, score.points, score.states, score._residual_columns, fitted,
            believed, problem.method, len(ranked) + len(self._faults()), len(self._faults()), int(good.sum()),
            sum(descent.evaluations for descent in everything), self.ended,
            [*problem.notes, *notes, *self._notes(score, trial, samples)], ensemble,
        )  # fmt: skip

    def _notes(self, score: Score, trial: dict[str, float], samples: list[Floats]) -> list[str]:
        problem, notes = self.problem, []
        if faults := self._faults():
            notes.append(f"{len(faults)} of the starts failed; in the first, {faults[0].message}")
        if any(descent.ran_out for descent in self.polished.values()):
            notes.append("the best fit was still improving when its descent ran out of steps: fit the result again")
        if self.ended == "workers":
            notes.append("the workers were lost, so this is the best fit until then")
        if len(samples) < self.plan.bootstrap:
            notes.append(f"the intervals rest on {len(samples)} of the {self.plan.bootstrap} bootstrap samples")
        if problem.options.overrides or problem.options.variants:
            notes.append("`--set` and `--variant` are not written into the result, so give them again to score it")
        rtol, atol = problem.tight
        try:
            exact = problem.cost.score(trial, (max(rtol / 100, 1e-13), atol / 100)).cost
        except ModelError:
            exact = np.nan
        if not abs(exact - score.cost) <= 1e-3 * abs(score.cost) + problem.exact:
            notes.append(f"at a tighter tolerance the cost is {exact:.8g}: fit again with a smaller `--rtol`")
        return notes


def _shortened(value: float, low: float, high: float) -> float:
    """Few enough digits to read, unless that would cross a bound."""
    short = float(f"{value:.{_DIGITS}g}")
    return short if low <= short <= high else value
