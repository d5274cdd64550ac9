"""Where no state decides who divides or dies, a run can repeat the instants of an earlier one with its own values.

Scores, fits and sweeps run a small model many times, and would spend as long on its rounds as on its steps.
"""

from dataclasses import dataclass
from typing import Any

from devlang.runtime.rounds import Registry, Round, settle
from devlang.runtime.tissue import Tissue

_MOST_OBJECTS, _MOST_SCENES = 1000, 50


@dataclass
class Scene:
    """An instant as it was played; the first of a chain stands for the start."""

    after: Tissue
    when: tuple[float, float] | None = None
    rounds: tuple[Round, ...] = ()
    next_id: int = 0
    number: int = 0
    following: Any = None  # a scene; a quoted name would stop an emitted file from loading outside `sys.modules`


def settle_after(
    scene: Scene, tissue: Tissue, t: float, instant: float, fresh: bool, registry: Registry
) -> tuple[Tissue, Scene | None]:
    """`settle`, for a tissue that has come through a scene; and the scene that it has then come through."""
    known = scene.following
    if known is not None and known.when == (t, instant):
        v = tissue.v
        for played in known.rounds:
            v = played.again(v, tissue.p)
        registry.next_id = known.next_id
        return known.after.view(v=v, p=tissue.p, finder=tissue.finder, threads=tissue.threads), known
    rounds: list[Round] = []
    tissue = settle(tissue, t, instant, fresh, registry, lambda played, _: rounds.append(played))
    if max([tissue.n, *(played.old.n for played in rounds)]) > _MOST_OBJECTS or scene.number == _MOST_SCENES:
        return tissue, None
    if tissue.spec.profiled:
        _ = tissue.profiles  # so that the scene keeps them
    scene.following = known = Scene(tissue.view(), (t, instant), tuple(rounds), registry.next_id, scene.number + 1)
    return tissue, known
