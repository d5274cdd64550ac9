"""A run's files: CSV and Parquet through pyarrow, Newick, and VTK. Each is written whole or not at all."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import csv, parquet

from devlang.diagnostics import fault, listing
from devlang.runtime.arrays import Array
from devlang.runtime.files import replacing
from devlang.runtime.recording import Frames
from devlang.runtime.rounds import Events
from devlang.runtime.tables import Columns, Names, as_text, write_header
from devlang.runtime.writers import TableWriter
from devlang.simulation.newick import NewickWriter
from devlang.simulation.result import Result
lazy from devlang.formats.vtk import VtkSeries

TABLE_SUFFIXES = (".csv", ".parquet")


class TableFile:
    """Takes a table in batches. The suffix of `path` says the format; Parquet also keeps the `provenance`."""

    def __init__(self, path: Path, provenance: Mapping[str, Any]) -> None:
        self.file, self.provenance, self.is_parquet = path.open("wb"), provenance, path.suffix.lower() == ".parquet"
        self.writer: Any = None
        self.has_header = False

    def __call__(self, columns: Columns) -> None:

        table = pa.table({name: _arrow(column, self.is_parquet) for name, column in columns.items()})
        (self._write_parquet if self.is_parquet else self._write_csv)(table, columns)

    def _write_parquet(self, table: Any, columns: Columns) -> None:

        if not self.writer:
            schema = table.schema.with_metadata({"devlang": json.dumps(dict(self.provenance))})
            self.writer = parquet.ParquetWriter(
                self.file, schema, use_dictionary=[n for n, c in columns.items() if isinstance(c, Names)]
            )
        self.writer.write_table(table)

    def _write_csv(self, table: Any, columns: Columns) -> None:

        if not self.has_header:
            header = io.StringIO()
            write_header(header, columns)
            self.file.write(header.getvalue().encode())
            self.has_header = True
        # pyarrow quotes every text or none, and a later batch may bring new names.
        names = [name for column in columns.values() if isinstance(column, Names) for name in column.names]
        plain = not any(mark in name for name in names for mark in ',"\r')
        options = csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed", batch_size=16384)
        csv.write_csv(table, self.file, options)

    def close(self) -> None:
        writer, self.writer = self.writer, None
        try:
            if writer:
                writer.close()
        finally:
            self.file.close()


def _arrow(column: Array | Names, verbatim: bool) -> Any:
    """Built from buffers, as `pyarrow.array` would import pandas, which takes longer than a small run."""

    def from_buffers(kind: Any, present: Array | None, *buffers: Any) -> Any:
        validity = None if present is None or present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
        return pa.Array.from_buffers(
            kind, len(buffers[0]) - (len(buffers) > 1), [validity, *map(pa.py_buffer, buffers)]
        )

    def strings(texts: Sequence[str]) -> Any:
        encoded = [text.encode() for text in texts]
        ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return from_buffers(pa.large_string(), np.diff(ends) > 0, ends, b"".join(encoded))

    if isinstance(column, Names):
        names = strings([name if verbatim else as_text(name) for name in column.names])
        return pa.DictionaryArray.from_arrays(_arrow(column.numbers, True), names).cast(pa.large_string())
    if column.dtype.kind in "TUO":
        return strings(column.tolist())
    whole = column.dtype.kind in "iub"
    values = np.ascontiguousarray(column, np.int64 if whole else np.float64)
    return from_buffers(pa.int64() if whole else pa.float64(), values != -1 if whole else values == values, values)


def check_suffix(path: str | Path, allowed: Sequence[str]) -> None:
    if Path(path).suffix.lower() not in (*allowed, "", ".txt"):
        raise fault(
            str(path),
            "this name does not say a format that devlang writes here",
            f"end it with {listing(allowed, 'or')}",
        )


class OutputFiles:
    """A keeper that writes the files among "output", "events", "measures" and "lineage" that have a path."""

    def __init__(self, result: Result, paths: Mapping[str, str | Path | None]) -> None:
        self.spec, self.extras, self.provenance, self.p = result.spec, result.extras, result.provenance, result.setup.p
        self.paths = {role: Path(path) for role, path in paths.items() if path is not None}
        for role, path in self.paths.items():
            check_suffix(
                path,
                {"output": (*TABLE_SUFFIXES, ".pvd"), "lineage": (".nwk", ".newick", ".tree")}.get(
                    role, TABLE_SUFFIXES
                ),
            )
        self.wants_events = "events" in self.paths or "lineage" in self.paths
        self.roots, self.end = 0, 0.0

    def __enter__(self) -> OutputFiles:
        with ExitStack() as stack:
            self.series = None
            if "output" in self.paths and self.paths["output"].suffix.lower() == ".pvd":
                self.series = stack.enter_context(VtkSeries(self.paths.pop("output"), self.spec, self.p))
            self.temporaries = {role: stack.enter_context(replacing(path)) for role, path in self.paths.items()}
            self.tables = {
                role: TableFile(path, self.provenance) for role, path in self.temporaries.items() if role != "lineage"
            }
            for table in self.tables.values():
                stack.callback(table.close)
            self.tree = NewickWriter() if "lineage" in self.paths else None
            events = self._send_events if self.wants_events else None
            self.writer = TableWriter(
                self.spec, self.extras, self.tables.get("output"), events, self.tables.get("measures")
            )
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0] is not None:
            self.stack.__exit__(*error)
            return
        with self.stack:
            self._complete()

    def _send_events(self, columns: Columns) -> None:
        for sink in (self.tables.get("events"), self.tree):
            if sink:
                sink(columns)

    def add_frames(self, frames: Frames) -> None:
        self.writer.add_frames(frames)
        if self.series:
            self.series.add_frames(frames)

    def add_events(self, events: Events) -> None:
        self.writer.add_events(events)

    def _complete(self) -> None:
        self.writer.close()
        if self.tree:
            self.temporaries["lineage"].write_text(self.tree.text(self.roots, self.end), encoding="utf-8")

    def keep_partial(self) -> list[Path]:
        """Save what there is beside each file, as `NAME.partial.csv`, leaving any earlier whole file alone."""
        self.provenance = {**self.provenance, "partial": True}
        self._complete()
        kept = []
        for role, temporary in self.temporaries.items():
            if role in self.tables:
                self.tables[role].close()
            if temporary != self.paths[role]:
                kept.append(temporary.replace(self.paths[role].with_suffix(f".partial{self.paths[role].suffix}")))
        return kept
