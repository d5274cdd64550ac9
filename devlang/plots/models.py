"""Draws a model: runs it, or builds its network, as far as the kind of picture needs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from devlang.diagnostics import fault
from devlang.plots import development, networks
from devlang.plots.canvas import known, names_of, paint
from devlang.plots.structure import Bound

if TYPE_CHECKING:
    from devlang.model import Model
    from devlang.simulation.result import Result

_OF_A_RUN = ("backend", "seed", "until", "rtol", "atol", "threads", "progress")


def draw(model: Model, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
    """The options are the picture's, those of `simulate`, and `network` and `inputs`."""
    binding = {name: options.pop(name, None) for name in ("set", "variant")}
    if kind is not None:
        known(kind, development.OF_A_RUN | development.OF_A_MODEL | networks.PAINTERS, "kind of picture")
    if _is_of_a_network(model, kind, options):
        network, inputs = model.network(options.pop("network", None), **binding), options.pop("inputs", None)
        held = {} if inputs is None else dict.fromkeys(network.inputs, inputs)
        options.pop("progress", None)
        return networks.draw(network.clamped(held), kind, ax=ax, **options)
    running = {name: options.pop(name) for name in _OF_A_RUN if name in options}
    if kind in development.OF_A_MODEL or not model.ir.start:
        if kind is not None and kind not in development.OF_A_MODEL:
            raise fault(
                model.path, "this model has no `start`, so there is no run to draw", "choose the kind `grammar`"
            )
        bound = Bound(model.ir, model.parameters(**binding))
        return paint(development.OF_A_MODEL, kind or "grammar", bound, ax, options)
    wants_events = kind == "lineage" or (kind in (None, "spacetime") and len(model.ir.space.coordinates) == 1)
    result = run_for_pictures(model, names_of(options.get("show")), wants_events, binding | running)
    return development.draw(result, kind, ax=ax, **options)


def _is_of_a_network(model: Model, kind: str | None, options: Mapping[str, Any]) -> bool:
    if options.get("network") or "state" in options or (model.ir.networks and not model.ir.start):
        return kind not in development.OF_A_MODEL
    if kind == "field":
        return bool(model.ir.networks) and not model.ir.fields
    return kind in networks.PAINTERS and kind not in development.OF_A_RUN


def run_for_pictures(model: Model, shown: list[str], events: bool, options: Mapping[str, Any]) -> Result:
    """A run that also records the lets and inputs that are to be shown, and the objects' sizes."""
    ir = model.ir
    derived = {formula.name for kind in ir.types.values() for formula in (*kind.lets, *kind.inputs)}
    derived |= {name for kind in ir.types.values() for table in kind.tables for name in table.names}
    columns = [name for name in shown if name in derived or name in ("age", "generation")]
    columns += ["radius"] * ("radius" in derived and ir.space.kind == "free")
    return model.simulate(columns=columns, events=events, **options)
