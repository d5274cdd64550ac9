"""Which of the wanted names each cell of a header stands for."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from devlang.check.table_dates import Day, day_of_gene, days_named, days_possible
from devlang.check.table_units import has_unit, qualified
from devlang.diagnostics import fault, listing

# The columns that say what a row is about. No gene has such a name, so whatever follows one is its unit.
KEYS = frozenset({"time", "x", "y", "z", "index", "id", "lineage", "type", "age", "weight", "kind"})
# What people call the columns that a table may do without.
OTHER_NAMES = {
    "time": (
        "t", "times", "timepoint", "timepoints", "elapsed", "hpf", "dpf", "hpi", "dpi", "hpa", "dpa", "dpc", "sec",
        "secs", "seconds", "mins", "minute", "minutes", "hr", "hrs", "hour", "hours", "day", "days", "zeit", "temps",
        "tiempo",
    ),
    "x": ("position", "pos"),
    "index": ("node", "site"),
    "weight": ("weights", "w", "strength"),
    "kind": ("kinds", "type"),
}  # fmt: skip
# Both usual headers and, in another letter case, names of genes.
_STATISTICS = frozenset({"n", "p", "t", "sd", "se", "sem", "ci", "cv", "mad", "min", "max", "no"})
_NAME_LIKE = re.compile(r"[^\W\d]|^\d{4}-")


def label(cell: str) -> str:
    """NumPy writes a header behind `#`."""
    return unicodedata.normalize("NFC", cell).lstrip("# ").strip().strip("`\u200b\ufeff")


def words_of(header: str) -> list[str]:
    """`cell_type`, `Cell type` and `cellType` have the same words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", header).casefold())


def stem(header: str) -> str:
    """Without its unit or letter case."""
    return (qualified(header) or (header,))[0].casefold()


class Wanted:
    """The names that a table is read for. Where they are `all_regulators`, no header is a statistic."""

    def __init__(self, names: Iterable[str], *, all_regulators: bool = False) -> None:
        self.names = dict.fromkeys(names)
        self.all_regulators = all_regulators
        self.by_folded: dict[str, list[str]] = {}
        self.by_day: dict[Day, list[str]] = {}
        for name in self.names:
            self.by_folded.setdefault(name.casefold(), []).append(name)
            if day := day_of_gene(name):
                self.by_day.setdefault(day, []).append(name)

    def named_in(self, cells: Iterable[str]) -> set[str]:
        """The names, in lower case, that a row may hold."""
        texts = [label(cell) for cell in cells if _NAME_LIKE.search(cell)]
        parts = {label(part).casefold() for text in texts for part in (text, stem(text), *text.split("*"))}
        dated = {name.casefold() for text in texts for name in self._dated(text)[:1]}
        return (parts & self.by_folded.keys()) | dated

    def spelt(self, text: str) -> str:
        """A name as the model has it; any other text as it is."""
        names = self._exact(text) or self._folded(text) or self._dated(text)
        return names[0] if len(names) == 1 else text

    def columns(self, header: Sequence[str], place: str) -> dict[str, int]:
        """An exact name beats one in another letter case, which beats a date, and then one with a unit after it."""
        columns: dict[str, int] = {}
        for meanings in (self._exact, self._folded, self._dated, self._qualified, self._perhaps_dated):
            for position, names in [*self._unclaimed(header, columns, meanings)]:
                cell, here = header[position], f"{place}:{position + 1}"
                if len(names) > 1:
                    raise fault(here, f"`{cell}` could be {listing(names, 'or')}", "spell it as the model does")
                if doubt := self._doubt(cell, names[0]):
                    cure = f"if it is `{names[0]}`, name it so; if not, remove the column or give it another name"
                    raise fault(here, f"`{cell}` could be `{names[0]}`{doubt}", cure)
                if columns.setdefault(names[0], position) != position:
                    cure = "keep one of them; replicates go in further rows, and another table in a file of its own"
                    raise fault(here, f"the column `{names[0]}` is given twice", cure)
        return dict(sorted(columns.items(), key=lambda item: item[1]))

    @staticmethod
    def _unclaimed(
        header: Sequence[str], columns: dict[str, int], meanings: Callable[[str], list[str]]
    ) -> Iterator[tuple[int, list[str]]]:
        taken = set(columns.values())
        for position, cell in enumerate(header):
            if position not in taken and (names := [name for name in meanings(cell) if name not in columns]):
                yield position, names

    def _doubt(self, cell: str, name: str) -> str:
        """What else a header that is not exactly the name could be."""
        if cell == name or name in (*KEYS, "from", "to") or name in self._dated(cell):
            return ""
        if name in self._perhaps_dated(cell):
            return ", which a spreadsheet turns into a date"
        is_folded = name in self._folded(cell)
        if not is_folded and not has_unit(cell):
            return " in a unit that devlang does not know, or something else"
        if is_folded and name.casefold() in _STATISTICS and not self.all_regulators:
            return ", or a count or other statistic"
        return ""

    def _exact(self, cell: str) -> list[str]:
        return [cell] * (cell in self.names)

    def _folded(self, cell: str) -> list[str]:
        return self.by_folded.get(cell.casefold(), [])

    def _dated(self, cell: str) -> list[str]:
        return self._on(days_named(cell)) if self.by_day else []

    def _perhaps_dated(self, cell: str) -> list[str]:
        return self._on(days_possible(cell)) if self.by_day else []

    def _on(self, days: Collection[Day]) -> list[str]:
        return [name for day in dict.fromkeys(days) for name in self.by_day.get(day, ())]

    def _qualified(self, cell: str) -> list[str]:
        name, after = qualified(cell) or ("", "")
        is_ratio = cell.endswith(f"/ {after}") and self._folded(after) and not has_unit(cell)
        return [] if is_ratio else self._exact(name) or self._folded(name) or self._dated(name)
