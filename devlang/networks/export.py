"""What `compile` writes for a network: Wuensche's table, and a module that runs without devlang."""

import csv
import hashlib
import io
from decimal import Decimal
from importlib import resources
from typing import TYPE_CHECKING

lazy import jinja2

from devlang.ir.network import Table, number_of
from devlang.networks.program import FIRST_INPUT
from devlang.networks.tables import Rule
from devlang.version import VERSION

if TYPE_CHECKING:
    from devlang.networks.network import Network


def rule_number(table: Table, levels: int) -> str:
    # `str` refuses a long number; `Decimal` does not.
    return str(Decimal(number_of(table, levels)))


def table_csv(network: Network) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["node", "wiring", "rule", "table"])
    words = [f"`{name}`" if len(name.split()) != 1 else name for name in network.names]
    for node in network.nodes:
        table = Rule(node, network.space.levels).table()
        rule = [rule_number(table, node.levels), _digits(table)[::-1]] if table else ["", ""]
        writer.writerow([_as_text(node.name), _as_text(" ".join(words[wire] for wire in node.wiring)), *rule])
    return out.getvalue()


def module_text(network: Network) -> str:

    origin, program, width = network.origin, network.dynamics.program, network.dynamics.width
    provenance: dict[str, object] = {"devlang": VERSION, "network": network.name}
    if origin:
        text = "\0".join(source.text for source in origin.model.sources)
        overrides = {address: float(value) for address, value in origin.overrides.items()}
        provenance |= {
            "model": hashlib.sha256(text.encode()).hexdigest(),
            "set": overrides,
            "variants": origin.variants,
        }
    provenance["held"] = {
        n.name: n.rule.entries[0] for n in network.nodes if n.held and not n.wiring and isinstance(n.rule, Table)
    }
    tables = (Rule(node, network.space.levels).table() for node in network.nodes)
    words = ["zeros", "ones", *(f"x[{bit}]" for bit in range(width))]
    words += [f"t{number}" for number in range(program.registers - FIRST_INPUT - width)]
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["literal"] = ascii
    template = resources.files(__package__).joinpath("templates/module.py.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        provenance=provenance,
        rules=[
            (n.name, n.levels, n.wiring, t and tuple(t.entries)) for n, t in zip(network.nodes, tables, strict=True)
        ],
        batch=program.batch,
        lines=[f"{words[target]} = {words[a]} {'&|^'[how]} {words[b]}" for how, target, a, b in program.instructions],
        outputs=[words[output] for output in program.outputs],
    )


def _digits(table: Table) -> str:
    return "".join(map(str, table.entries))


def _as_text(cell: str) -> str:
    """A spreadsheet would take these for the start of a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
