"""dd's BDDs in plain Python, for where it was built without CUDD, with the bounds that CUDD has of its own."""

import sys

from dd import autoref, bdd


class _Table(bdd.BDD):  # type: ignore[misc]
    most: int

    def find_or_add(self, level: int, low: int, high: int) -> int:
        """dd's own `max_nodes` leaves the table broken."""
        if len(self._succ) > self.most:
            self.collect_garbage()
            raise RuntimeError("the table is full")
        return bdd.BDD.find_or_add(self, level, low, high)  # type: ignore[no-any-return]

    def __del__(self) -> None:
        """dd's prints the whole table if Python frees it before its functions."""


def plain_manager(variables: int, most_vertices: int) -> autoref.BDD:
    # Operations recurse once for each variable, and one may call another.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 3 * variables + 1000))
    manager, table = autoref.BDD(), _Table()
    manager._bdd, manager.vars, table.most = table, table.vars, most_vertices
    return manager
