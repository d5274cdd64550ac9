"""Diffusing fields, which take steps of their own around the objects' steps.

Diffusion and decay are solved exactly, mode by mode, so their speed does not limit a step. Before a step,
the field's mean over it is predicted with the sinks taken implicitly, and the objects see a straight line
with that mean. They sum what they really secrete, and that is what the field gains.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from devlang.runtime.arrays import Array, Floats
from devlang.runtime.errors import RunError
from devlang.runtime.functions import slack
from devlang.runtime.meshes import Footprint, Mesh
from devlang.runtime.settings import Settings
from devlang.runtime.specification import FieldSpec
from devlang.runtime.tissue import Tissue

_NEWTON_TURNS = 25
_FAINTEST = 1e-40  # below any level in any units; the steps need not follow the tail of a pulse further
# Sinks that take less than this share of the field in half a step need not be implicit.
_WEAK = 0.01


@dataclass
class _Fading:
    """Over a step h, a mode keeps `kept` of its value, and gains `gain` of a steady source.

    Its mean over the step has `gain` / h of its value and `mean_gain` of the source.
    """

    h: float
    kept: Floats
    gain: Floats
    mean_gain: Floats

    @classmethod
    def over(cls, rates: Floats, h: float) -> _Fading:
        z = rates * h
        small, lost = z < 1e-4, np.expm1(-z)
        first = np.where(small, 1 - z / 2 + z * z / 6, -lost / z)
        return cls(h, 1 + lost, h * first, h * np.where(small, 0.5 - z / 6 + z * z / 24, (1 - first) / z))


class _Field:
    """One field. It is held as the modes of its difference from the `edge` value."""

    def __init__(self, tissue: Tissue, spec: FieldSpec) -> None:
        p = tissue.p
        self.spec, self.mesh, self.edge = spec, Mesh(tissue.spec, p, spec), float(p[spec.edge]) if spec.edge else 0.0
        self.now = np.full(self.mesh.shape, p[spec.initial] - self.edge)
        self.modes = self.mesh.modes(self.now)
        self.drain = self.mesh.modes(np.full(self.mesh.shape, -p[spec.decay] * self.edge))
        # The plan for a step: each object's source, the root of minus its slope, and the mean that it will see.
        self.sources = self.stiffness = self.mean = np.empty(0)
        self.supply: Array = self.drain
        self.trend = np.zeros(self.mesh.shape)  # the rate of change over the last step
        self.planned = self.now
        self._fading = _Fading.over(self.mesh.rates, 0.0)
        self._footprint: tuple[Floats, Footprint] | None = None

    def fading(self, h: float) -> _Fading:
        h = float(f"{h:.11e}")  # steps that differ by rounding alone share their factors
        if h != self._fading.h:
            self._fading = _Fading.over(self.mesh.rates, h)
        return self._fading

    def footprint(self, places: Floats) -> Footprint:
        if self._footprint is None or (
            self._footprint[0] is not places and not np.array_equal(self._footprint[0], places)
        ):
            self._footprint = places, self.mesh.footprint(places)
        return self._footprint[1]

    def ahead(self, h: float, supply: Array) -> Array:
        """The modes after a time with a steady supply."""
        return self.fading(h).kept * self.modes + self.fading(h).gain * supply

    def bend(self, level: Floats, h: float) -> float:
        """How far a level after a time is off the last step's straight line, as a share of the field's range."""
        return float(np.abs(level - self.now - h * self.trend).max() / self.scale(level))

    def scale(self, level: Floats) -> float:
        return float(max(np.abs(self.edge + level).max(), np.abs(self.edge + self.now).max(), _FAINTEST))

    def added(self, footprint: Footprint, amounts: Floats) -> Array:
        return self.mesh.modes(self.mesh.spread(footprint, amounts))

    def sensed(self, values: Floats, places: Floats) -> Floats:
        """[1 + axis, object]: the level, and its gradient if the model reads that."""
        slopes = self.mesh.gradient(values, places) if self.spec.sloped else np.zeros(places.shape)
        return np.vstack([self.edge + self.footprint(places).read(values), slopes])

    def answer(self, footprint: Footprint, rise: Floats, gain: Floats) -> Floats:
        """How the objects' sources change if the level at them would rise, once they have acted back on it."""
        root = self.stiffness
        if not root.any():
            return np.zeros(len(rise))
        from scipy.sparse.linalg import LinearOperator, cg

        def with_feedback(x: Floats) -> Floats:
            return x + root * footprint.read(self.mesh.values(gain * self.added(footprint, root * x)))

        system = LinearOperator((len(root), len(root)), with_feedback, dtype=float)
        return -root * cg(system, root * rise, rtol=1e-4, atol=1e-8 * np.linalg.norm(root * self.mean), maxiter=1000)[0]


class Fields:
    def __init__(self, tissue: Tissue, settings: Settings) -> None:
        with np.errstate(all="ignore"):
            self.fields, self.settings = [_Field(tissue, spec) for spec in tissue.spec.fields], settings
        # How much of its range a field may change by in half a step. The error goes with its square.
        self.pace = min(10 * settings.rtol**0.5, 0.05)
        # A field that rises from 0 always changes by much of its range, so only a bend may ask for less than `short`.
        self.short = 0.05 * self.pace * settings.until
        self.longest = min(settings.until * self.pace, settings.longest)
        self.begun, self.end, self.h = 0.0, 0.0, self.short
        self.places, self.rows = self._places(tissue), 1 + len(tissue.spec.space.coordinates)
        tissue.carry(velocity=np.zeros(self.places.shape), sensed_from=self.places)
        self._sense(tissue, [field.now for field in self.fields], 0.0)

    def _places(self, tissue: Tissue) -> Floats:
        return tissue.v[tissue.moving_rows].copy() if tissue.spec.space.kind == "free" else tissue.place

    def _sense(self, tissue: Tissue, values: list[Floats], t: float) -> None:
        places = self._places(tissue)
        sensed = np.vstack([field.sensed(level, places) for field, level in zip(self.fields, values, strict=True)])
        tissue.carry(sensed=sensed, sensed_rate=np.zeros(sensed.shape))
        tissue.sensed_at = t

    def follow(self, tissue: Tissue) -> None:
        """Those whom a round has put somewhere else sense the fields there."""
        places = self._places(tissue)
        moved = (places != vars(tissue)["sensed_from"]).any(axis=0)
        if moved.any():
            sensed, rate = tissue.sensed.copy(), np.where(moved, 0.0, tissue.sensed_rate)
            sensed[:, moved] = np.vstack([field.sensed(field.now, places[:, moved]) for field in self.fields])
            tissue.carry(sensed=sensed, sensed_rate=rate, sensed_from=places)

    def _exchanges(self, tissue: Tissue, t: float) -> Floats:
        """[field, source or slope, object], where each object sees its planned mean."""
        sensed = tissue.sensed.copy()
        sensed[:: self.rows] = [field.mean for field in self.fields]
        view = tissue.view(sensed=sensed, sensed_rate=np.zeros(sensed.shape))
        rows = (
            tissue.spec.exchanges(t, view.v, view)
            if tissue.spec.exchanges
            else np.zeros((2 * len(self.fields), tissue.n))
        )
        if not np.isfinite(rows[::2]).all():
            number, who = np.argwhere(~np.isfinite(rows[::2]))[0]
            name = self.fields[number].spec.name
            raise RunError(
                f"what {tissue.describe(who)} adds to `{name}` is not finite at time {t:g}",
                "look for a division by 0",
                ("field", name),
            )
        return rows.reshape(len(self.fields), 2, tissue.n)

    def plan(self, tissue: Tissue, t: float, stop: float) -> float:
        """The end of the fields' step, begun now if none is under way."""
        if self.end > self.begun:
            return self.end
        settings, velocity = self.settings, vars(tissue)["velocity"]
        self.begun, self.places = t, self._places(tissue)
        tissue.space.keep_up(tissue)
        least = 1e-9 * settings.until if settings.method.adaptive else settings.step
        while True:
            h = self.h if settings.method.adaptive else max(self.h // least, 1) * least
            self.end = (
                stop if (t + 1.2 * h >= stop and settings.method.adaptive) or t + h >= stop - slack(stop) else t + h
            )
            h = self.end - t
            middle, last = (
                self.places + velocity * share * h if velocity.any() else self.places for share in (0.5, 1.0)
            )
            means = np.vstack(self._predict(tissue, h, middle))
            for field in self.fields:
                field.planned = field.mesh.values(field.ahead(h, field.supply))
            ends = np.vstack([field.sensed(field.planned, last) for field in self.fields])
            if h <= 1.2 * least:
                break
            if self._drains_too_fast(means[:: self.rows], ends[:: self.rows]):
                self.h = min(self.h, h) / 3
            elif h > 1e-3 * self.short and max(field.bend(field.planned, h) for field in self.fields) > 10 * self.pace:
                self.h = min(self.h, h) / 8
            else:
                break
        tissue.sensed, tissue.sensed_rate, tissue.sensed_at = means, (ends - means) / (h / 2), t + h / 2
        return self.end

    def _drains_too_fast(self, means: Floats, ends: Floats) -> bool:
        """A sink that takes much of what is there in one step would overshoot."""
        for field, mean, end in zip(self.fields, means, ends, strict=True):
            scale = np.abs(field.edge + field.now).max()
            if (
                (field.stiffness > 0)
                & (mean - end > np.minimum(2 * self.pace * scale, 0.3 * np.abs(mean) + 1e-4 * scale))
            ).any() and scale:
                return True
        return False

    def _predict(self, tissue: Tissue, h: float, places: Floats) -> list[Floats]:
        """Newton's method on each field's mean over the step; what the objects then sense of it."""
        prints, t = [field.footprint(places) for field in self.fields], self.begun + h / 2
        for field, footprint in zip(self.fields, prints, strict=True):
            start, guess = (
                field.edge + footprint.read(level) for level in (field.now, field.now + h / 2 * field.trend)
            )
            field.mean = np.where(start > 0, np.maximum(guess, start / 2), guess)
        meshes: list[Floats] = []
        for turn in range(_NEWTON_TURNS):
            exchanges = self._exchanges(tissue, t)
            misses = [
                np.abs(f.sources - now[0]).sum() - 1e-4 * np.abs(now[0]).sum()
                for f, now in zip(self.fields, exchanges, strict=True)
                if turn
            ]
            if turn and max(misses) <= 0:
                break
            meshes = [self._refine(*parts, h) for parts in zip(self.fields, prints, exchanges, strict=True)]
            if not any(field.stiffness.any() for field in self.fields):
                break
        return [field.sensed(mean, places) for field, mean in zip(self.fields, meshes, strict=True)]

    def _refine(self, field: _Field, footprint: Footprint, exchange: Floats, h: float) -> Floats:
        fading = field.fading(h)

        def mean_with(sources: Floats) -> Floats:
            field.sources, field.supply = (
                sources,
                field.drain + (field.added(footprint, sources) if sources.any() else 0),
            )
            return field.mesh.values(fading.gain / h * field.modes + fading.mean_gain * field.supply)

        uptake = np.where(exchange[1] < 0, -exchange[1], 0.0)
        field.stiffness = np.sqrt(uptake) * (h / 2 * field.mesh.spread(footprint, uptake).max() > _WEAK)
        mean = mean_with(exchange[0])
        if field.stiffness.any():
            mean = mean_with(
                exchange[0] + field.answer(footprint, field.edge + footprint.read(mean) - field.mean, fading.mean_gain)
            )
        # A sink that saturates must not be asked what it would do below 0.
        level = field.edge + footprint.read(mean)
        field.mean = np.where((field.mean > 0) & (field.stiffness > 0), np.maximum(level, field.mean / 10), level)
        return mean

    def _after(self, tissue: Tissue, t: float) -> list[tuple[Floats, Floats, Array | None]]:
        """Each field at a time within the step; as the plan would have had it; and its modes, if at hand."""
        h = t - self.begun
        if self.end <= self.begun or h <= 0:
            return [(field.now, field.now, field.modes) for field in self.fields]
        places = self._places(tissue)
        middle = places if places is self.places else (self.places + places) / 2
        tissue.space.keep_up(tissue)
        found: list[tuple[Floats, Floats, Array | None]] = []
        for field, (sources, _) in zip(self.fields, self._exchanges(tissue, t), strict=True):
            fading, mesh, modes = field.fading(h), field.mesh, field.ahead(h, field.supply)
            planned = level = field.planned if t == self.end else mesh.values(modes)
            if field.spec.amount is not None:
                # The source is a straight line in time, with the sum and the end that the objects gave.
                rate, footprint = (
                    field.added(field.footprint(middle), tissue.v[field.spec.amount] / fading.h),
                    field.footprint(places),
                )
                modes = field.ahead(h, rate + field.drain) + (2 * fading.mean_gain - fading.gain) * (
                    field.added(footprint, sources) - rate
                )
                level = mesh.values(modes)
                if field.stiffness.any():
                    found.append((self._with_feedback(field, footprint, level, planned, fading), planned, None))
                    continue
            found.append((level, planned, modes))
        return found

    def _with_feedback(
        self, field: _Field, footprint: Footprint, level: Floats, planned: Floats, fading: _Fading
    ) -> Floats:
        """What the plan did not foresee is damped by the sinks too, or a starved core would go below 0."""
        mesh = field.mesh
        answer = field.answer(footprint, footprint.read(level - planned), fading.mean_gain)
        damped = level + mesh.values(fading.mean_gain * field.added(footprint, answer))
        if mesh.held:
            return damped
        weights = np.abs(damped)  # in a closed space the total stays exactly as the objects left it
        return damped + weights * (
            ((level - damped) * mesh.volumes).sum() / max((weights * mesh.volumes).sum(), 1e-300)
        )

    def observe(self, tissue: Tissue, t: float) -> dict[str, Floats]:
        """The meshes at a time within the step. The tissue, an observer's own, senses them as they are."""
        levels = [level for level, _, _ in self._after(tissue, t)]
        self._sense(tissue, levels, t)
        return {field.spec.name: field.edge + level for field, level in zip(self.fields, levels, strict=True)}

    def conclude(self, tissue: Tissue, t: float, keeps_senses: bool) -> None:
        """End the step here. Where an event ended it, the objects must still see what caused the event."""
        h, change, bend = t - self.begun, 0.0, 1e-18
        if self.end <= self.begun:
            return
        for number, (field, (level, planned, modes)) in enumerate(
            zip(self.fields, self._after(tissue, t), strict=True)
        ):
            scale, bend = field.scale(level), max(bend, field.bend(level, h))
            drift = np.abs(tissue.sensed_rate[number * self.rows]).max(initial=0) * h / 2
            change = max(change, drift / scale, 3 * np.abs(level - planned).max() / scale)
            field.trend = (level - field.now) / h if h > 1e-6 * self.h else field.trend
            field.now, field.modes = level, field.mesh.modes(level) if modes is None else modes
            if field.spec.amount is not None:
                tissue.v[field.spec.amount] = 0.0
        tissue.carry(sensed_from=self._places(tissue))
        moved = vars(tissue)["sensed_from"] - self.places
        if h > 1e-6 * self.h:
            spacing = min(axis.spacing for field in self.fields for axis in field.mesh.axes)
            strides = np.sqrt((moved**2).sum(axis=0).mean()) / spacing if tissue.n else 0.0
            fitting = h / max(change / self.pace, strides / (25 * self.pace), 1e-9)
            fitting = min(max(fitting, min(self.short, 4 * self.pace * h / bend**0.5)), 2 * self.h, self.longest)
            self.h = self.h if self.h <= fitting < 1.2 * self.h else fitting  # a new length is dear to prepare
            if not set(tissue.spec.noisy) & set(range(len(tissue.v))[tissue.moving_rows]):
                tissue.carry(velocity=moved / h)
        self.begun = self.end = t
        if not keeps_senses:
            self._sense(tissue, [field.now for field in self.fields], t)

    def state(self, tissue: Tissue) -> dict[str, Array]:
        own: dict[str, Array] = {
            "times": np.array([self.begun, self.end, self.h, tissue.sensed_at]),
            "places": self.places,
        }
        return own | {f"{k}.{name}": vars(field)[name] for k, field in enumerate(self.fields) for name in _FIELD_STATE}

    def restore(self, state: Mapping[str, Array], tissue: Tissue) -> None:
        (self.begun, self.end, self.h, tissue.sensed_at), self.places = state["times"], state["places"]
        for number, field in enumerate(self.fields):
            vars(field).update({name: state[f"{number}.{name}"] for name in _FIELD_STATE})


_FIELD_STATE = ("now", "modes", "supply", "sources", "stiffness", "mean", "trend", "planned")
