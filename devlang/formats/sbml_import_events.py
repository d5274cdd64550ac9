"""SBML's events as jump rules.

An event fires as its trigger becomes true, so a state remembers whether it has been false. Rules that fire
together all read the values from before, so an event that must see what the others did waits for a round of its own.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from devlang.ir.expressions import Call, Expression
from devlang.syntax.formulas import FormulaWriter
from devlang.syntax.tree import quoted

_SPENT, _ARMED, _WAITING = 0, 1, 2


class Event(NamedTuple):
    id: str
    remark: str
    trigger: Expression
    jumps: list[str]
    armed_at_start: bool
    persistent: bool
    takes_turn: bool


def rules_of(events: Sequence[Event], subject: str, fresh: Callable[[str], str]) -> tuple[list[str], list[list[str]]]:
    """The lines that the events add to the type, and the lines of each one's rules."""

    def rule(name: str, guards: list[str], *jumps: str, remark: str = "") -> list[str]:
        head = f"rule {quoted(fresh(name))}: {subject} -> {subject} {{{remark}"
        return [head, *(f"when {guard}" for guard in guards), *jumps, "}"]

    members, rules, waiting = [], [], list[str]()
    turn = quoted(fresh("event_turn"))
    # Of two rules that set one state the first wins, which must not be one that read the state too early.
    for event in sorted(events, key=lambda event: event.takes_turn):
        armed, lines = quoted(fresh(f"{event.id}_armed")), []
        members.append(f"state {armed}" + f" = {_ARMED}" * event.armed_at_start)
        holds, fails = map(FormulaWriter().text, (event.trigger, Call("not", (event.trigger,))))
        fires, rearms = [f"{armed} == {_ARMED}", holds], f"{armed} == {_SPENT}"
        if event.takes_turn:
            lines += rule(f"queue_{event.id}", fires, f"{armed} := {_WAITING}")
            waiting.append(f"if {armed} == {_WAITING} then {len(waiting) + 1} else {len(events) + 1}")
            fires = [f"{turn} == {len(waiting)}"]
            if not event.persistent:
                fires, rearms = [*fires, holds], f"{armed} != {_ARMED}"
        lines += rule(f"on_{event.id}", fires, *event.jumps, f"{armed} := {_SPENT}", remark=event.remark)
        lines += rule(f"rearm_{event.id}", [rearms, fails], f"{armed} := {_ARMED}")
        rules.append(lines)
    if waiting:
        members.append(f"let {turn} = min({len(events) + 1}, {', '.join(waiting)})")
    return members, rules
