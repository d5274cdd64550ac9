"""Reads a saved trajectory, so that it can be drawn without running again."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import parquet

from devlang.check.overrides import GivenOverrides, overrides_of
from devlang.check.tables import read_table
from devlang.diagnostics import fault
from devlang.plots.recordings import SHAPE_COLUMNS, Recording, Snapshot, observations, space_bounds
from devlang.runtime.arrays import Array
from devlang.runtime.tables import as_text
lazy from devlang.plots.development import draw
lazy from devlang.simulation.binding import locating, parameters_of, variant_names

if TYPE_CHECKING:
    from devlang.model import Model

_KEYS, _AXES = ("time", "id", "type"), ("x", "y", "z")
_NUMBER = re.compile(r"[-+−]?[.,]?\d")
_NOT_STATES = ("age", "generation", "index", *SHAPE_COLUMNS)


class SavedRun:
    """A trajectory in a CSV, Excel or Parquet file. Its `model` adds the space, the data and the colours.

    Without one, the space is told from the coordinates.
    """

    def __init__(
        self,
        path: str | Path,
        model: Model | None = None,
        *,
        set: GivenOverrides | None = None,
        variant: str | Sequence[str] | None = None,
    ) -> None:

        path, ir = Path(path), model.ir if model else None
        wanted = [*_KEYS, *(ir.space.coordinates if ir else _AXES), *(ir.states if ir else ())]
        columns = _parquet_columns(path) if path.suffix.lower() == ".parquet" else _table_columns(path, wanted)
        for name in wanted if ir else _KEYS:
            if name not in columns:
                cure = "give a trajectory that `devlang run -o` wrote" + " for this model" * bool(ir)
                raise fault(str(path), f"this table has no column `{name}`", cure)
        order = columns["time"].argsort(kind="stable")
        columns = {name: column[order] for name, column in columns.items()}
        names, firsts, numbers = np.unique(columns.pop("type"), return_index=True, return_inverse=True)
        types = list(ir.types) if ir else names[firsts.argsort()].tolist()
        for name in names.tolist():
            if name not in types:
                raise fault(str(path), f"the model has no type `{name}`", "give the model that made this trajectory")
        kinds = np.array([types.index(name) for name in names.tolist()])[numbers]
        times, starts = np.unique(columns.pop("time"), return_index=True)
        ids, ends = columns.pop("id").astype(np.int64), [*starts[1:], len(order)]

        def snapshot(index: int) -> Snapshot:
            rows = slice(starts[index], ends[index])
            return Snapshot(float(times[index]), ids[rows], kinds[rows], {n: c[rows] for n, c in columns.items()}, {})

        axes = [axis for axis in _AXES if axis in columns and axis in wanted]
        states = list(ir.states) if ir else [name for name in columns if name not in (*axes, *_NOT_STATES)]
        extras = [name for name in columns if name not in (*axes, *states)]
        space = ir.space.kind if ir else _space_of(columns, axes)
        self.recording = Recording(times, snapshot, types, states, extras, space, axes, ir)
        if ir:
            with locating(ir):
                self.recording.bounds = space_bounds(
                    ir, parameters_of(ir).bind(variant_names(variant), overrides_of(set))
                )
            self.recording.data = observations(ir, variant_names(variant))

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:

        return draw(self.recording, kind, ax=ax, **options)


def _unguarded(text: str) -> str:
    """A name without the apostrophe that kept a spreadsheet from running it."""
    return text[1:] if as_text(text[1:]) == text else text


def _table_columns(path: Path, wanted: Sequence[str]) -> dict[str, Array]:
    table = read_table(path, [as_text(name) for name in (*wanted, *_NOT_STATES)], required=_KEYS)
    # A column in which nothing starts like a number holds remarks, or the lineage.
    others = {name: table.header.index(name) for name in table.others}
    positions = table.columns | {
        name: k for name, k in others.items() if k in table.plain or any(map(_NUMBER.match, table.texts(k)))
    }
    types = table.texts(positions.pop("type"))
    columns = {_unguarded(n): table.numbers(k, complete=n in (*_KEYS, *_AXES)) for n, k in positions.items()}
    if "" in types:
        raise table.fault(types.index(""), table.columns["type"], "`type` has no value in this row", "fill it in")
    names = {text: _unguarded(text) for text in {*types}}
    return columns | {"type": np.array([names[text] for text in types])}


def _parquet_columns(path: Path) -> dict[str, Array]:

    try:
        with path.open("rb") as file:
            table = parquet.read_table(file)
    except pa.ArrowException:
        raise fault(str(path), "this is not a Parquet file", "write it again with `devlang run -o`") from None
    if not table.num_rows:
        raise fault(str(path), "this table has no rows", "record a time at which there are objects")
    columns = {name: table[name].to_numpy() for name in table.column_names}
    numbers = {name: column.astype(float) for name, column in columns.items() if column.dtype.kind in "fiu"}
    return numbers | ({"type": columns["type"].astype(str)} if "type" in columns else {})


def _space_of(columns: Mapping[str, Array], axes: Sequence[str]) -> str:
    def whole(values: Array) -> bool:
        return bool(np.allclose(values, values.round(), rtol=0, atol=1e-6) and 0 <= values.min() <= values.max() < 5000)

    if not axes:
        return "tree" if "parent" in columns else "none"
    if all(whole(columns[axis]) for axis in axes):
        return "line" if len(axes) == 1 else "grid"
    if len(axes) == 2 and whole(2 * columns["x"]) and whole(columns["y"] * 2 / 3**0.5):
        return "hex"
    return "stretch" if len(axes) == 1 else "free"
