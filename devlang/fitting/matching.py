"""Says which object each row of a data file is about."""

from collections.abc import Mapping

import numpy as np
lazy from scipy.spatial import KDTree

from devlang.diagnostics import Span, fault
from devlang.runtime.arrays import Array, Floats, Ints
from devlang.runtime.functions import wrap
from devlang.runtime.tissue import Tissue

_MOST_PAIRS_COMPARED = 20_000


def by_label(key: str, wanted: Array, labels: Array, time: float, place: Span) -> Ints:
    """The objects whose `index` or `lineage` is as wanted."""
    number_of = {label: number for number, label in enumerate(labels.tolist())}
    found = np.array([number_of.get(label, -1) for label in wanted.tolist()], np.int64)
    if (found < 0).any():
        label = wanted[found.argmin()]
        message = f"at time {time:g} no object has the {key} `{label if key == 'lineage' else f'{label:g}'}`"
        raise fault(place, message, f"`devlang run --with {key}` shows those that there are")
    return found


def by_place(wanted: Mapping[str, Floats], tissue: Tissue, values: Floats, time: float, place: Span) -> Ints:
    """The nearest objects, which must be within one spacing."""
    axes, coordinates = tissue.spec.space.coordinates, tissue.space.coordinates(tissue, values)
    if not tissue.n:
        raise fault(place, f"at time {time:g} there is no object to compare with", "remove the rows of that time")
    for axis, row in zip(axes, coordinates, strict=True):
        if axis not in wanted and np.ptp(row) > 0:
            raise fault(place, f"the objects differ in `{axis}`, and the data do not give it", "add that column")
    given = [axes.index(axis) for axis in wanted]
    points = np.array(list(wanted.values()))
    distances, found = _nearest(coordinates[given], points, tissue.periods[given])
    spacing = tissue.length[found] if tissue.spec.space.kind == "stretch" else 1.0
    if (far := distances > spacing * (1 + 1e-9)).any():
        where = ", ".join(f"{axis} = {column[far.argmax()]:g}" for axis, column in wanted.items())
        message = f"at time {time:g} the nearest object to {where} is {distances[far.argmax()]:.3g} away"
        raise fault(place, message, "a row must lie within one spacing of an object; check the data's units")
    return found


def _nearest(objects: Floats, points: Floats, periods: Floats) -> tuple[Floats, Ints]:
    if objects.shape[1] * points.shape[1] <= _MOST_PAIRS_COMPARED:
        gaps = folded(points[:, :, None] - objects[:, None], periods[:, None, None])
        distances = np.sqrt((gaps**2).sum(axis=0))
        return distances.min(axis=1), distances.argmin(axis=1)

    def inside(places: Floats) -> Floats:
        return np.array([wrap(x, 0.0, period) if period else x for x, period in zip(places, periods, strict=True)]).T

    distances, found = KDTree(inside(objects), boxsize=periods if periods.any() else None).query(inside(points))
    return np.asarray(distances), np.asarray(found, np.int64)


def folded(gaps: Floats, periods: Floats) -> Floats:
    """Differences of coordinates, the short way round where the period is not 0."""
    return gaps - periods * np.round(gaps / np.where(periods > 0, periods, 1.0))
