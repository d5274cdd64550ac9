"""Runs a model into files, with checkpoints, and stops tidily at Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from devlang.diagnostics import fault
from devlang.runtime.progress import Run
from devlang.runtime.recording import Keeper, Recorder
from devlang.runtime.schedule import recorded_times
from devlang.runtime.simulator import carry_out
from devlang.runtime.work import TIME
from devlang.simulation import checkpoints
from devlang.simulation.binding import locating
from devlang.simulation.compiled import Compiler
from devlang.simulation.destinations import check_destinations
from devlang.simulation.outputs import OutputFiles
from devlang.simulation.result import Result
from devlang.simulation.running import Interrupted, Options, ProgressCallback, reporting

SECONDS_BETWEEN_CHECKPOINTS = 60.0
_FIXED_BY_A_CHECKPOINT = ("overrides", "variants", "seed", "rtol", "atol")


def run_to_files(
    compiler: Compiler,
    options: Options,
    paths: Mapping[str, str | Path | None],
    extras: Sequence[str],
    resume: str | Path | None,
    keep: bool,
    progress: ProgressCallback | None,
) -> Result:
    """`paths` has those of `OutputFiles`, and "checkpoint". Unless `keep`, the result has only the last time."""
    model, checkpoint = compiler.model, paths["checkpoint"]
    renewed = resume and checkpoint and Path(resume).resolve() == Path(checkpoint).resolve()
    check_destinations(model, paths, {"checkpoint being resumed": None if renewed else resume})
    saved = checkpoints.Checkpoint(Path(resume), model) if resume else None
    if saved:
        options, extras = _as_begun(saved, options, extras)
    with locating(model):
        compiled = compiler(options.variants)
        setup, spec = options.setup(compiled), compiled.simulator.spec
        if paths["measures"] and not spec.measures:
            raise fault(
                model.sources[0].path,
                "the model has no measures to write",
                "declare one, as in `measure total = count(cell)`",
            )
        if (
            checkpoint
            and not (spec.run.record_every or spec.run.record_at)
            and setup.settings.horizon < setup.settings.until
        ):
            # A pause keeps the default times of the whole run.
            whole = recorded_times(spec.run, setup.p, setup.settings.until)
            setup = setup._replace(times=whole[whole <= setup.settings.horizon * (1 + 1e-11)])
        result = Result(model, spec, setup, options.overrides, extras, wants_events=keep, only_last=not keep)
        about = {
            "identity": checkpoints.identity(model) if checkpoint else None,
            **result.provenance,
            "rtol": setup.settings.rtol,
            "atol": setup.settings.atol,
            "extras": extras,
        }
        with (
            OutputFiles(result, {**paths, "checkpoint": None}) as files,
            _deferring_interrupts() as interrupted,
        ):
            spool = checkpoints.Spool(Path(checkpoint).absolute().parent) if checkpoint else None
            keepers: list[Keeper] = [result, files, *filter(None, [spool])]
            run = compiled.simulator.begin(
                setup, Recorder(spec, setup.times, keepers, extras), compiled.backend(options.backend, options.threads)
            )
            files.roots = result.start_count = run.tissue.n
            if saved:
                saved.restore(run)
            report, due = reporting(progress), time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

            def save() -> None:
                if checkpoint and spool:
                    checkpoints.save(Path(checkpoint), run, spool, about)

            def pause(run: Run) -> None:
                nonlocal due
                if report:
                    report(run)
                if interrupted.is_set():
                    save()
                    files.end, result.partial = max(run.clock[TIME], run.progress.reached), True
                    raise Interrupted(result, files.keep_partial())
                if checkpoint and (began := time.monotonic()) > due:
                    save()
                    due = time.monotonic() + max(SECONDS_BETWEEN_CHECKPOINTS, 10 * (time.monotonic() - began))

            carry_out(run, pause)
            save()
            result.conclude(run)
            files.end = result.end
    return result


def _as_begun(saved: checkpoints.Checkpoint, options: Options, extras: Sequence[str]) -> tuple[Options, Sequence[str]]:
    """A resumed run keeps the options that it was begun with."""
    about = saved.about
    given: dict[str, Any] = {name: getattr(options, name) for name in _FIXED_BY_A_CHECKPOINT}
    given |= {
        "overrides": dict(options.overrides) or None,
        "variants": list(options.variants) or None,
        "extras": list(extras) or None,
    }
    for name, value in given.items():
        if value is not None and value != about[name]:
            option = {"overrides": "set", "variants": "variant", "extras": "with"}.get(name, name)
            raise fault(
                str(saved.path),
                f"this run was begun with another `--{option}`: {about[name] or 'none'}",
                "leave the option out",
            )
    backend = about["backend"] if options.backend == "auto" else options.backend
    return replace(options, backend=backend, **{name: about[name] for name in _FIXED_BY_A_CHECKPOINT}), about["extras"]


@contextmanager
def _deferring_interrupts() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, which the run sees at its next pause; a second one acts at once."""
    flag = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield flag
        return

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(*_: object) -> None:
        flag.set()
        restore()

    # A cluster's scheduler ends a job with SIGTERM. A program that has its own use for that keeps it.
    numbers = [signal.SIGINT, *[signal.SIGTERM] * (signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)]
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield flag
    finally:
        restore()
