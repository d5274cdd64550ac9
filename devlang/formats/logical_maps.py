"""Reads a table of what a network is to learn."""

from pathlib import Path

from devlang.check.tables import read_table
from devlang.diagnostics import ModelError, listing
from devlang.networks.network import Network

KINDS = ("map", "forget", "basin")


def read_maps(path: str | Path, network: Network) -> dict[str, list[tuple[str, str]]]:
    """The pairs of states of each kind. The columns are `from`, `to` and, optionally, `kind`."""
    table = read_table(Path(path), ("from", "to", "kind"), required=("from", "to"))
    table.refuse_doubt("kind")
    pairs: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    kinds = table.texts("kind") if "kind" in table.columns else [""] * len(table.rows)
    for row, (kind, start, end) in enumerate(zip(kinds, table.texts("from"), table.texts("to"), strict=True)):
        if (kind.lower() or "map") not in KINDS:
            raise table.fault(row, table.columns["kind"], f"there is no kind `{kind}`", f"write {listing(KINDS, 'or')}")
        for column, state in (("from", start), ("to", end)):
            try:
                network.space.parse(state)
            except ModelError as error:
                [found] = error.diagnostics
                hint = "; a spreadsheet drops leading zeros unless the column is text" * (
                    0 < len(state) < len(network.nodes)
                )
                raise table.fault(row, table.columns[column], found.message, found.cure + hint) from None
        pairs[kind.lower() or "map"].append((start, end))
    return pairs
