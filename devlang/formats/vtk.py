"""A run for ParaView: `NAME.pvd`, which lists a `.vtu` file in `NAME_vtk/` for each time, and for each field."""

import html
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

import numpy as np
lazy import meshio

from devlang.extras import require
from devlang.formats.xml_text import xml_characters
from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.files import replacing
from devlang.runtime.meshes import mesh_axes
from devlang.runtime.parameters import Bound
from devlang.runtime.recording import Frames
from devlang.runtime.specification import Specification
from devlang.runtime.tables import Names, trajectory_columns

_OWN_FILE = re.compile(r"(objects|field\d+)_\d+\.vtu")
# VTK's cell for each number of dimensions, with the steps to its corners in VTK's order.
_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
_CELLS: dict[int, tuple[str, Sequence[tuple[int, ...]]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", _SQUARE),
    3: ("hexahedron", [(*corner, z) for z in (0, 1) for corner in _SQUARE]),
}


class VtkSeries(ExitStack):
    """Objects are points, with the trajectory's columns as their data; `type` counts the types from 0.

    Nothing is replaced until the block ends well.
    """

    def __init__(self, path: Path, spec: Specification, p: Bound) -> None:
        super().__init__()
        require("meshio", "vtk", "writing for ParaView")
        self.path, self.spec, self.folder = path, spec, path.with_name(f"{path.stem}_vtk")
        self.meshes = {field.name: _mesh(mesh_axes(spec, p, field.name)) for field in spec.fields}
        self.listing, self.numbers = ElementTree.Element("Collection"), itertools.count()

    def __enter__(self) -> Self:
        self.enter_context(self._writing())
        return self

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with replacing(self.path) as index, tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".") as staging:
            self.staging = Path(staging)
            yield
            root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
            root.append(self.listing)
            ElementTree.indent(root)
            ElementTree.ElementTree(root).write(index, "utf-8", xml_declaration=True)
            self.folder.mkdir(exist_ok=True)
            for old in self.folder.iterdir():
                if _OWN_FILE.fullmatch(old.name):
                    old.unlink()
            for file in self.staging.iterdir():
                shutil.move(file, self.folder / file.name)

    def add_frames(self, frames: Frames) -> None:
        extras = [name for name, column in frames.extras.items() if column.dtype.kind in "fiu"]
        for moment, time in enumerate(frames.times.tolist()):
            number = next(self.numbers)
            columns = trajectory_columns(self.spec, [frames.only(slice(moment, moment + 1))], extras)
            data = {name: c.numbers if isinstance(c, Names) else c for name, c in columns.items() if name != "time"}
            rows = np.arange(len(frames.id))
            points = _in_three_dimensions([data.pop(axis) for axis in self.spec.space.coordinates] or [rows])
            self._write(f"objects_{number:05}.vtu", time, 0, "objects", points, ("vertex", rows[:, None]), data)
            for part, (name, (points, cells)) in enumerate(self.meshes.items(), 1):
                values = {name: frames.fields[name][moment].ravel()}
                self._write(f"field{part}_{number:05}.vtu", time, part, name, points, cells, values)

    def _write(
        self,
        file: str,
        time: float,
        part: int,
        name: str,
        points: Floats,
        cells: tuple[str, Ints],
        data: Mapping[str, Array],
    ) -> None:

        # meshio puts names into the XML as they are, in the locale's encoding.
        safe = {
            html.escape(xml_characters(k)).encode("ascii", "xmlcharrefreplace").decode(): v for k, v in data.items()
        }
        meshio.vtu.write(self.staging / file, meshio.Mesh(points, [cells], point_data=safe))
        entry = {"timestep": repr(time), "part": str(part), "name": xml_characters(name)}
        ElementTree.SubElement(self.listing, "DataSet", entry, file=f"{self.folder.name}/{file}")


def _in_three_dimensions(axes: Sequence[Array]) -> Floats:
    return np.pad(np.column_stack(axes).astype(float), ((0, 0), (0, 3 - len(axes))))


def _mesh(axes: Sequence[Floats]) -> tuple[Floats, tuple[str, Ints]]:
    """A field's points, in the order of its values, and the cells between them."""
    points = _in_three_dimensions([grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")])
    numbers = np.arange(len(points)).reshape([len(axis) for axis in axes if len(axis) > 1])
    kind, corners = _CELLS.get(numbers.ndim, ("vertex", [()]))
    ends = [numbers[tuple(slice(1, None) if step else slice(-1) for step in corner)] for corner in corners]
    return points, (kind, np.column_stack([end.ravel() for end in ends]))
