"""Runs a sweep's cases on workers, and gathers their rows in order."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from devlang.diagnostics import Diagnostic, ModelError, fault
from devlang.fitting.design import Case, Design
from devlang.fitting.domains import WHOLE, domain_of
from devlang.fitting.results import Sweep
from devlang.fitting.subjects import Development, Networks, subject_of
from devlang.fitting.tables import joined, repeated, stream_table, unused
from devlang.fitting.workers import Workers, workers_for
from devlang.runtime.files import replacing
from devlang.runtime.tables import Columns, Names
from devlang.simulation.compiled import Compiler
from devlang.simulation.outputs import TABLE_SUFFIXES, check_suffix
from devlang.simulation.provenance import provenance
from devlang.simulation.running import Options, ProgressCallback

WILD_TYPE = "wild type"
_RUNS_TO_COMPILE_FOR = 16
_FEWEST_TASKS, _MOST_RUNS_IN_A_TASK = 200, 50
# Results wait in memory for those before them, so tasks do not run further ahead than this.
_MOST_TASKS_AHEAD = 1024


class _Unfinished(Exception):
    pass


@dataclass
class _Batch:
    columns: Columns | None
    labels: Sequence[str]
    failures: dict[int, Diagnostic]
    runs: int


@dataclass
class _Job:
    subject: Development | Networks
    swept: Sequence[str]
    seeded: bool
    mutated: bool

    def prepare(self) -> None:
        self.subject.prepare()

    def batch(self, cases: Sequence[Case]) -> _Batch:
        tables, labels, failures = [], list[str](), {}
        for case in cases:
            try:
                labels, table = self._rows(case)
                tables.append(table)
            except ModelError as error:
                failures[case.number] = error.diagnostics[0]
        return _Batch(joined(tables) if tables else None, labels, failures, len(cases))

    def _rows(self, case: Case) -> tuple[list[str], Columns]:
        subject = self.subject
        values = dict(zip(self.swept, case.values, strict=True))
        # Later overrides win, so the swept values go after `--set`, and knockouts last.
        overrides = dict(subject.options.overrides)
        for changes in (values, *(subject.knockouts[gene] for gene in case.knockout)):
            overrides = {a: value for a, value in overrides.items() if a not in changes} | changes
        seed = subject.seed + case.seed
        columns = subject.run(overrides, seed if self.seeded else subject.options.seed)
        labels: dict[str, str | float] = {}
        extras = [("seed", seed)] * self.seeded + [("knockout", "+".join(case.knockout) or WILD_TYPE)] * self.mutated
        for name, value in (("run", case.number), *values.items(), *extras):
            labels[unused(name, {*columns, *labels})] = value
        first = next(iter(columns.values()))
        count = len(first.numbers if isinstance(first, Names) else first)
        return list(labels), {name: repeated(value, count) for name, value in labels.items()} | columns


def sweep(
    compiler: Compiler,
    options: Options,
    design: Design,
    network: str | None,
    output: str | Path | None,
    keep: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: ProgressCallback | None,
) -> Sweep:
    """At Ctrl-C the rows so far are returned, and written beside `output` as `NAME.partial.csv`."""
    model, subject = compiler.model, subject_of(compiler, options, network, list(design.over))
    reached = {pattern: subject.addresses(pattern) for pattern in design.over}
    varied = _varied(reached)
    whole = [p for p, found in reached.items() if all(domain_of(model, a) in WHOLE for a in found)]
    if design.knockouts and not subject.knockouts:
        cure = "a knockout sets a gene's `R` to 0; to hold another state, write a variant with `clamp`"
        raise fault(model.sources[0].path, "this model has no gene to knock out", cure)
    if design.seeds and isinstance(subject, Networks) and subject.seed_address in varied:
        raise fault(None, f"both `--seeds` and `--over` vary `{subject.seed_address}`", "keep one of them")
    count, cases = design.cases(list(subject.knockouts), whole, options.seed or 0)
    if count >= _RUNS_TO_COMPILE_FOR and options.backend == "auto":
        subject.options = replace(options, backend="numba")
    subject.options = replace(subject.options, threads=None if jobs == 1 and not scheduler else 1)
    job = _Job(subject, list(design.over), bool(design.seeds), bool(design.knockouts))
    result = Sweep(subject.kind, (), (), (), provenance(model, subject.seed, options.overrides, options.variants))
    result.notes += subject.knockout_notes if design.knockouts else ()
    result.notes += ["nothing here is random, so every seed gives the same"] * (job.seeded and not subject.is_random)

    def gathered(workers: Workers) -> Iterator[Columns]:
        try:
            for batch in _in_order(workers, cases, min(max(count // _FEWEST_TASKS, 1), _MOST_RUNS_IN_A_TASK)):
                result.runs += batch.runs
                result.failures |= batch.failures
                if progress:
                    progress(result.runs / count, f"{result.runs:,} of {count:,} runs")
                if batch.columns:
                    result.labels, result.swept = batch.labels, batch.labels[1 : 1 + len(job.swept)]
                    result.quantities = subject.quantities or list(batch.columns)[len(batch.labels) :]
                    result.batches += [batch.columns] * (keep or output is None)
                    yield batch.columns
        except KeyboardInterrupt:
            if not result.labels:
                raise
            result.interrupted = True
        if result.failures:
            number, first = next(iter(result.failures.items()))
            if not result.labels:
                raise ModelError(replace(first, message=f"every run failed; in the first, {first.message}"))
            result.notes.append(f"{len(result.failures):,} of the runs failed; in run {number}, {first.message}")

    with workers_for(job, jobs, scheduler, tasks=count) as workers:
        if output is None:
            list(gathered(workers))
        else:
            _write(Path(output), gathered(workers), result)
    return result


def _varied(reached: Mapping[str, Sequence[str]]) -> Collection[str]:
    """The entries and nodes that the patterns set. Each has one pattern, or its column would not be its value."""
    patterns: dict[str, str] = {}
    for pattern, addresses in reached.items():
        for address in addresses or [pattern.strip("`")]:
            if (first := patterns.setdefault(address, pattern)) != pattern:
                message = f"both `{first}` and `{pattern}` vary `{address}`"
                raise fault(None, message, "sweep each entry once; `--set` can give the others a value")
    return patterns


def _write(path: Path, batches: Iterator[Columns], result: Sweep) -> None:
    """An interrupted sweep leaves any earlier whole file alone."""
    check_suffix(path, TABLE_SUFFIXES)
    with suppress(_Unfinished), replacing(path) as temporary:
        try:
            stream_table(temporary, batches, result.provenance)
        except KeyboardInterrupt:
            if not temporary.stat().st_size:
                raise
            result.interrupted = True
        if result.interrupted and temporary != path:
            partial = temporary.replace(path.with_suffix(f".partial{path.suffix}"))
            result.notes.append(f"the partial results are in {partial}")
            raise _Unfinished


def _in_order(workers: Workers, cases: Iterable[Case], size: int) -> Iterator[_Batch]:
    remaining = iter(cases)
    ready: dict[int, _Batch] = {}
    sent = given = 0
    while True:
        while (
            workers.has_room() and sent - given < _MOST_TASKS_AHEAD and (some := [*itertools.islice(remaining, size)])
        ):
            workers.submit(sent, _Job.batch, some)
            sent += 1
        if given == sent:
            return
        if taken := workers.take():
            ready[taken[0]] = taken[1]
        while given in ready:
            yield ready.pop(given)
            given += 1
