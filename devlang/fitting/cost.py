"""Σ weight · (model − data)² + penalty, over all of a model's data."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from devlang.check.constants import evaluate
from devlang.diagnostics import fault
from devlang.fitting.experiment import Experiment, Tolerance, Watch
from devlang.fitting.results import Score
from devlang.fitting.tables import joined
from devlang.ir.fit import Fit, Observations
from devlang.ir.model import Model
from devlang.runtime.arrays import Floats
from devlang.runtime.parameters import Bound
from devlang.runtime.tables import Columns
from devlang.simulation.binding import locating
from devlang.simulation.compiled import Compiler
from devlang.simulation.running import Options


def fit_block(model: Model) -> Fit:
    if model.fit is None:
        cure = 'add `fit { data "observations.csv" }`, with a `free` line for what may change'
        raise fault(model.sources[0].path, "this model has no `fit` block", cure)
    return model.fit


class Cost:
    """A `trial` gives other values for the `free` addresses. Faults of a run are raised as `ModelError`s."""

    def __init__(self, compiler: Compiler, options: Options, free: Sequence[str] = ()) -> None:
        self.compiler, self.options, self.model = compiler, options, compiler.model
        self.fit = fit_block(self.model)
        self._last_penalty: tuple[object, float] | None = None
        groups: dict[tuple[tuple[str, ...], int], list[Observations]] = {}
        with locating(self.model):
            values = compiler.parameters.bind(options.variants, options.overrides)
        for file in self.fit.data:
            groups.setdefault((file.variants, round(values[file.seeds]) if file.seeds else 1), []).append(file)
        self.experiments = [Experiment(compiler, options, files, free, seeds) for (_, seeds), files in groups.items()]
        self.comparisons = [comparison for experiment in self.experiments for comparison in experiment.comparisons]
        self.data = np.concatenate([comparison.data for comparison in self.comparisons])
        self.weights = np.concatenate([comparison.weights for comparison in self.comparisons])

    def under(self, options: Options) -> Cost:
        """The cost for other options. It keeps what this one has matched, if the runs are of the same variants."""
        if options == self.options:
            return self
        if options.variants != self.options.variants or any(file.seeds for file in self.fit.data):
            return Cost(self.compiler, options)
        twin = copy(self)
        twin.options, twin.experiments = options, [experiment.under(options) for experiment in self.experiments]
        return twin

    def predict(
        self,
        trial: Mapping[str, float] | None = None,
        tolerance: Tolerance | None = None,
        directions: Floats | None = None,
        watch: Watch | None = None,
    ) -> Floats:
        """The model's values, and their slopes along `directions[free, direction]`, as [1 + direction, point]."""
        with locating(self.model):
            parts = [part for e in self.experiments for part in e.predict(trial, tolerance, directions, watch)]
        for comparison, part in zip(self.comparisons, parts, strict=True):
            if not (finite := np.isfinite(part[0])).all():
                name, time = comparison.describe(int(finite.argmin()))
                cure = "look for a division by 0, or the root or log of a negative value"
                raise fault(comparison.observations.span, f"the model's `{name}` is not finite at time {time:g}", cure)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def constants(self, trial: Mapping[str, float] | None = None) -> Bound:
        """As the penalty sees them: without the variants of any data file."""
        with locating(self.model):
            return self.compiler.parameters.bind(self.options.variants, self.options.overrides, trial)

    def penalty(self, trial: Mapping[str, float] | None = None) -> float:
        if self.fit.penalty is None:
            return 0.0
        key = self.options, trial
        if self._last_penalty is None or self._last_penalty[0] != key:
            self._last_penalty = key, evaluate(self.fit.penalty, self.constants(trial), self.model.functions)
        return self._last_penalty[1]

    def score(self, trial: Mapping[str, float] | None = None, tolerance: Tolerance | None = None) -> Score:
        predicted, penalty = self.predict(trial, tolerance)[0], self.penalty(trial)
        with np.errstate(over="ignore"):
            squares = (predicted - self.data) ** 2
        residual = float(self.weights @ squares)
        if not np.isfinite(residual + penalty):
            what = "residual" if np.isfinite(penalty) else "penalty"
            raise fault(self.fit.span, f"the {what} is not finite", "start from smaller values, or fit with `--fresh`")
        rms = float(np.sqrt(squares.sum() / len(squares)))
        return Score(residual, penalty, rms, len(squares), self.model.states, lambda: self._residuals(predicted))

    def _residuals(self, predicted: Floats) -> Columns:
        keys = list(dict.fromkeys(key for comparison in self.comparisons for key in comparison.keys))
        parts = np.split(predicted, np.cumsum([len(comparison.data) for comparison in self.comparisons])[:-1])
        return joined(
            [
                comparison.columns(keys, (*self.options.variants, *comparison.observations.variants), part)
                for comparison, part in zip(self.comparisons, parts, strict=True)
            ]
        )
