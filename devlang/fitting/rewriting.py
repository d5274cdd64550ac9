"""Writes fitted values into the text of the model that they belong to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from devlang.check.model import check
from devlang.diagnostics import ModelError, Source, Span, listing
from devlang.fitting.tables import unused
from devlang.ir.model import Definition, Model
from devlang.runtime.addresses import split_address
from devlang.simulation.binding import parameters_of
from devlang.syntax.edits import relocated, replaced
from devlang.syntax.parser import parse
from devlang.syntax.tree import Node, quoted

_Edit = tuple[Span, str]


def rewritten(model: Model, values: Mapping[str, float]) -> tuple[Model, list[str], tuple[str, ...]]:
    """The model with these values, notes on any change beyond the numbers, and the variant that it needs, if any.

    No other file changes, so an import or a table file that holds a fitted value is taken into the text.
    """
    parameters, main = parameters_of(model), model.sources[0]
    changed = {address: value for address, value in values.items() if value != parameters.numbers.get(address)}
    wanted, notes, flat = parameters.bind(trial=values), [], model
    with suppress(ModelError):
        if any(model.definitions[address].span.source is not main for address in changed):
            flat = check(Source(main.path, _without_imports(model, main, set())))
            notes.append("some fitted values stand in imported files, so the imports are written out in the result")
        result = check(Source(main.path, replaced(flat.sources[0], _edits(flat, changed, notes))))
        if parameters_of(result).bind() == wanted:
            return result, notes, ()
    name = unused("fitted", model.variants)
    lines = "".join(f"  {address} = {number_text(value)}\n" for address, value in changed.items())
    result = check(Source(main.path, f"{main.text.rstrip()}\n\nvariant {name} {{\n{lines}}}\n"))
    note = f"{listing(changed)} cannot all be written in place, so they stand in a variant: use `--variant {name}`"
    return result, [note], (name,)


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _without_imports(model: Model, source: Source, done: set[Path]) -> str:
    """A file's text with each import replaced by what it takes in, less the blocks that another file replaces."""
    main = model.sources[0]
    used = [model.run.span, model.fit and model.fit.span, *(group.span for group in model.start)]
    moved = Source(source.path, relocated(source, Path(main.path)))
    edits = []
    for node, twin in zip(parse(source).declarations, parse(moved).declarations, strict=True):
        if node.kind == "import":
            path = (source.folder / node.name).resolve()
            inner = next(other for other in model.sources if Path(other.path).resolve() == path)
            fresh = path not in done
            done.add(path)
            edits.append((twin.span, _without_imports(model, inner, done).rstrip() + "\n" if fresh else ""))
        elif node.kind in ("population", "run", "fit") and not any(span and _holds(node, span) for span in used):
            edits.append((twin.span, ""))
    return replaced(moved, edits)


def _holds(node: Node, span: Span) -> bool:
    return node.source is span.source and node.start <= span.start and span.end <= node.end


def _edits(model: Model, values: Mapping[str, float], notes: list[str]) -> Iterator[_Edit]:
    source = model.sources[0]
    document, own = parse(source), parameters_of(model).bind()
    files = {node.span: node for node in document.walk() if node.kind == "file"}
    sharing: dict[Span, list[Definition]] = defaultdict(list)
    for entry in model.definitions.values():
        if entry.written:
            sharing[entry.span].append(entry)
    added: dict[Node, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for address, value in values.items():
        entry, text = model.definitions[address], number_text(value)
        together = [other.address for other in sharing[entry.span]] if entry.written else []
        if entry.span in files and together:
            yield entry.span, _table({a: values.get(a, own[a]) for a in together}, _indent(entry.span))
            note = f"the fitted table is written out in the result, which no longer reads `{files[entry.span].name}`"
            notes += [note] * (note not in notes)
        elif len(together) == 1:
            yield entry.span, text
        elif together and values.keys() >= set(together):
            yield entry.span, "{" + ", ".join(f"{_keys(a)}: {number_text(values[a])}" for a in together) + "}"
        elif not entry.listed:
            yield Span(source, entry.span.end, entry.span.end), f" = {text}"  # a state with no start value
        else:
            owner = next(node for node in document.declarations if _holds(node, entry.span))
            _, *labels, field = split_address(address)[0][::2]
            keys = f"[{_keys(address)}]" if address.endswith("]") else ""
            added[owner]["".join(labels)].append(f"{field}{keys} = {text}")
    for owner, by_label in added.items():
        outputs = {node.name: node for node in owner.statements if node.kind == "override"}
        statements = by_label.pop("", [])
        for label, settings in by_label.items():
            if label in outputs:
                yield _appended(outputs[label], settings)
            else:
                statements.append(f"{quoted(label)} {{ {'; '.join(settings)} }}")
        if statements:
            yield _appended(owner, statements)


def _keys(address: str) -> str:
    """What stands in an address's square brackets. A quoted name may hold any mark."""
    opening = next(k for k, mark in enumerate(address) if mark == "[" and address.count("`", 0, k) % 2 == 0)
    return address[opening + 1 : -1]


def _indent(span: Span) -> str:
    return " " * (span.source.position(span.start)[1] - 1)


def _table(entries: Mapping[str, float], indent: str) -> str:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for address, value in entries.items():
        target = quoted(split_address(address)[1][0][0])
        rows[target][_keys(address).removeprefix(f"{target}, ")] = number_text(value)
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [["", *columns], *([target, *(row.get(c, "") for c in columns)] for target, row in rows.items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return f"\n{indent}".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in cells)


def _appended(owner: Node, statements: list[str]) -> _Edit:
    """The edit that adds statements at the end of a declaration's block, in the block's own layout."""
    source, block = owner.source, owner.find("block")
    if block is None:
        return Span(source, owner.end, owner.end), f" {{ {'; '.join(statements)} }}"
    end = len(source.text[: block.end - 1].rstrip())
    if "\n" in source.text[end : block.end]:
        return Span(source, end, end), "".join(f"\n{_indent(owner.span)}  {statement}" for statement in statements)
    return Span(source, end, end), "; " * bool(block.children) + "; ".join(statements)
