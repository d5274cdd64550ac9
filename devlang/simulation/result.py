"""What a run recorded."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from devlang.diagnostics import fault
from devlang.ir.model import Model
from devlang.runtime.arrays import Array, Floats
from devlang.runtime.functions import slack
from devlang.runtime.lineage import Labels
from devlang.runtime.progress import Run
from devlang.runtime.recording import Frames
from devlang.runtime.rounds import Events
from devlang.runtime.simulator import Setup
from devlang.runtime.specification import Specification
from devlang.runtime.tables import Columns, Names, event_columns, measure_columns, trajectory_columns
from devlang.simulation.provenance import provenance
lazy from devlang.plots.development import draw
lazy from devlang.simulation.newick import NewickWriter
lazy from devlang.simulation.outputs import OutputFiles

MOST_VALUES_IN_MEMORY = 500_000_000
_INTERRUPTIONS_WORTH_A_TICK = 2_000_000


class Frame(NamedTuple):
    """The population at one recorded time: the trajectory's columns, and each field's mesh."""

    time: float
    columns: Mapping[str, Array]
    fields: Mapping[str, Floats]


class Result:
    """`partial` is set where the run was interrupted, and `stopped` where `stop when` ended it.

    `wants_tick` says that much of the time went to stopping everyone for the events of a few.
    """

    def __init__(
        self,
        model: Model,
        spec: Specification,
        setup: Setup,
        overrides: Mapping[str, float],
        extras: Sequence[str],
        wants_events: bool,
        only_last: bool = False,
    ) -> None:
        self.model, self.spec, self.setup, self.overrides, self.extras = model, spec, setup, overrides, extras
        self.wants_events, self.only_last = wants_events, only_last
        self.blocks: list[Frames] = []
        self.event_blocks: list[Events] = []
        self.partial = self.stopped = self.wants_tick = False
        self.backend, self.start_count, self.end = "", 0, 0.0
        self._values = 0

    def add_frames(self, frames: Frames) -> None:
        self.end = float(frames.times[-1])
        if self.only_last:
            self.blocks = [frames.only(slice(-1, None))]
            return
        self.blocks.append(frames)
        self._grow(
            len(frames.times) * (len(frames.id) * (len(self.spec.states) + len(self.extras)) + 1) + 2 * len(frames.id)
        )

    def add_events(self, events: Events) -> None:
        self.event_blocks.append(events)
        self._grow(3 * len(events.id) + 50)

    def conclude(self, run: Run) -> None:
        self.stopped, self.backend = run.progress.stopped, "numba" if run.backend.name == "numba" else "numpy"
        self.wants_tick = run.progress.interrupted > _INTERRUPTIONS_WORTH_A_TICK
        self.end = run.progress.last_instant if self.stopped else run.settings.horizon

    def _grow(self, values: int) -> None:
        self._values += values
        if self._values > MOST_VALUES_IN_MEMORY:
            message = f"this result has over {MOST_VALUES_IN_MEMORY:,} values, which is the limit in memory"
            raise fault(
                self.model.run.span,
                message,
                "record less often, pass `events=False`, or stream it to a file with `Model.run`",
            )

    @property
    def times(self) -> Floats:
        return np.concatenate([np.empty(0), *(block.times for block in self.blocks)])

    @property
    def provenance(self) -> dict[str, Any]:
        return provenance(self.model, self.setup.seed, self.overrides, self.setup.variants)

    def to_pandas(self) -> pd.DataFrame:
        """The trajectory: a row for each object and recorded time."""
        return data_frame(trajectory_columns(self.spec, self.blocks, self.extras))

    @cached_property
    def events(self) -> pd.DataFrame:
        """A row for each firing of a rule, and each output."""
        return data_frame(self._event_columns())

    @cached_property
    def measures(self) -> pd.DataFrame:
        return data_frame(measure_columns(self.spec, self.blocks))

    def _event_columns(self) -> Columns:
        if not self.wants_events:
            raise fault(None, "this run kept no events", "simulate again without `events=False`")
        return event_columns(self.spec, self.event_blocks, Labels())

    def frames(self) -> Iterator[Frame]:
        for block in self.blocks:
            for number in range(len(block.times)):
                yield self._frame(block, number)

    def at(self, time: float) -> Frame:
        for block in self.blocks:
            if (matches := np.abs(block.times - time) <= 2 * slack(time)).any():
                return self._frame(block, int(matches.argmax()))
        raise fault(None, f"time {time:g} was not recorded", "add it to `record at`, or choose one of `result.times`")

    @property
    def final(self) -> Frame:
        return self._frame(self.blocks[-1], len(self.blocks[-1].times) - 1)

    def _frame(self, block: Frames, number: int) -> Frame:
        columns = trajectory_columns(self.spec, [block.only(slice(number, number + 1))], self.extras)
        plain = {name: np.array(c.names)[c.numbers] if isinstance(c, Names) else c for name, c in columns.items()}
        return Frame(float(block.times[number]), plain, {name: meshes[number] for name, meshes in block.fields.items()})

    def newick(self) -> str:
        """The lineage trees, one for each start object, with times as branch lengths."""

        writer = NewickWriter()
        writer(self._event_columns())
        return writer.text(self.start_count, self.end)

    def save(self, path: str | Path) -> None:
        """Write the trajectory as CSV, Parquet or, for ParaView, a `.pvd` series."""

        with OutputFiles(self, {"output": path}) as files:
            for block in self.blocks:
                files.add_frames(block)

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw the run; by default in the way that suits its space."""

        return draw(self, kind, ax=ax, **options)

    def __repr__(self) -> str:
        times = self.times
        span = (
            f"{len(times)} times from {times[0]:g} to {times[-1]:g}, {len(self.blocks[-1].id):,} objects at the last"
            if len(times)
            else "nothing recorded"
        )
        return f"<{'partial ' * self.partial}Result: {span}>"

    def _repr_html_(self) -> str:
        if not self.blocks:
            return f"<p>{escape(repr(self))}</p>"
        last = data_frame(trajectory_columns(self.spec, self.blocks[-1:]))
        last = last[last["time"] == self.times[-1]].drop(columns=["time", "id"]).groupby("type")
        table = last.mean().assign(**{"objects ": last.size()}).to_html(escape=True)
        return f"<p>{escape(repr(self)[1:-1])}; the means there:</p>{table}"


def data_frame(columns: Columns) -> pd.DataFrame:

    def series(name: str, column: Array | Names) -> Any:
        if isinstance(column, Names):
            return pd.array(list(column.names), dtype="str").take(column.numbers, allow_fill=True)
        if column.dtype.kind == "T":
            return pd.array(np.where(column == "", None, column.astype(object)), dtype="str")  # type: ignore[call-overload]
        return (
            pd.arrays.IntegerArray(column, column < 0)
            if name in ("new_id", "parent") and column.dtype.kind == "i"
            else column
        )

    return pd.DataFrame({name: series(name, column) for name, column in columns.items()}, copy=False)
