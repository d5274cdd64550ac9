"""Keeps rows of data that are about different things from being compared with the same values of a model."""

from collections.abc import Mapping

from devlang.check.context import Context
from devlang.check.table import Table
from devlang.check.table_doubts import refuse_variation
from devlang.check.table_headers import words_of
from devlang.runtime.arrays import Array

# Columns that tell experiments apart, each of which needs a run of its own.
_CONDITIONS = frozenset({
    "variant", "genotype", "knockout", "knockdown", "ko", "mutant", "mutation", "allele", "strain", "cellline",
    "condition", "cond", "treatment", "treated", "trt", "group", "dose", "dosage", "drug", "compound", "inhibitor",
    "stimulus", "perturbation", "rnai", "sirna", "shrna", "morpholino",
})  # fmt: skip
# With one of these, as in `group size`, a header only says something about a condition.
_REMARKS = frozenset({"replicate", "rep", "size", "n", "rate", "date", "note", "comment", "remark"})
_POOLED = "would all be compared with the same values of the model"
_OWN_FILES = "give each a file of its own, read by `data … in VARIANT`"


def refuse_conditions(context: Context, table: Table, keys: Mapping[str, Array]) -> None:
    for position, header in table.unused.items():
        if _is_condition(header):
            _refuse_pooling(table, position, _OWN_FILES)
    inputs = {
        name for members in context.members.values() for name, member in members.items() if member.role == "input"
    }
    # An input may vary with time and place, but has one value at each.
    for name in filter(_is_condition, [name for name in table.columns if name in inputs]):
        seen: dict[tuple[object, ...], float] = {}
        places = zip(*(column.tolist() for column in keys.values()), strict=True)
        for row, (key, value) in enumerate(zip(places, table.numbers(name).tolist(), strict=True)):
            if value == value and seen.setdefault(key, value) != value:
                raise table.fault(row, table.columns[name], f"the rows differ in `{name}`, and {_POOLED}", _OWN_FILES)


def _is_condition(header: str) -> bool:
    words = {form for word in words_of(header) for form in (word, word.rstrip("0123456789").removesuffix("s"))}
    return not _CONDITIONS.isdisjoint({*words, "".join(words_of(header))}) and _REMARKS.isdisjoint(words)


def population_keys(context: Context, table: Table, observed: list[str]) -> list[str]:
    """Where rows name no object, only a type can tell them apart."""
    cures = dict.fromkeys("xyz", "name the objects by `index`, or declare a space that has this coordinate")
    for name, cure in (cures | {"type": "name the column `type`"}).items():
        if header := table.resembling(name):
            _refuse_pooling(table, table.header.index(header), cure)
    if "type" not in table.columns or "type" in observed:
        return []
    given = {text.casefold() for text in table.texts("type")}
    if len(given) == 1 and given.isdisjoint(name.casefold() for name in context.members):
        return []  # a remark, such as `mRNA`
    if context.declared.of("measure").keys() >= set(observed):
        _refuse_pooling(table, table.columns["type"], "give each type a measure and a column of its own")
        return []
    return ["type"]


def _refuse_pooling(table: Table, position: int, cure: str) -> None:
    refuse_variation(table, position, _POOLED, f"{cure}; to pool the rows, remove the column")
