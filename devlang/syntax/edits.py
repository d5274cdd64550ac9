"""Changes to a model's text that leave the rest as its author wrote it."""

import os
from collections.abc import Iterable
from pathlib import Path

from devlang.diagnostics import Source, Span, fault
from devlang.syntax.formatter import format_source, is_formatted
from devlang.syntax.parser import lex, parse


def replaced(source: Source, edits: Iterable[tuple[Span, str]]) -> str:
    """As `spliced`, and a formatted file comes out formatted."""
    edited = spliced(source, edits)
    return format_source(Source(source.path, edited)) if edited != source.text and is_formatted(source) else edited


def spliced(source: Source, edits: Iterable[tuple[Span, str]]) -> str:
    """The text with each span replaced; an empty span inserts. Unless a span is deleted, its comments move above it."""
    pieces, position = [], 0
    for span, text in sorted(dict.fromkeys(edits), key=lambda edit: (edit[0].start, edit[0].end)):
        if span.source.text != source.text:
            raise ValueError(f"the edit at {span} is not in {source.path}")
        if span.start < position:
            raise ValueError(f"two edits overlap at {span}")
        pieces.append(source.text[position : span.start])
        if text and (comments := _comments(span.text)):
            above, newline, line = "".join(pieces).rpartition("\n")
            indent = line.removesuffix(line.lstrip())
            pieces = [above, newline, *(f"{indent}{comment}\n" for comment in comments), line]
        pieces.append(text)
        position = span.end
    return "".join([*pieces, source.text[position:]])


def _comments(text: str) -> list[str]:
    return [text[token.start_pos : token.end_pos] for token in lex(text) if token.type == "COMMENT"]


def relocated(source: Source, new_path: Path) -> str:
    """The text as it must read at `new_path` to name the same files."""
    old_folder, new_folder = source.folder.resolve(), new_path.parent.resolve()
    if old_folder == new_folder:
        return source.text
    edits = []
    for node in parse(source).named_files:
        if not Path(node.text).is_absolute():
            named = old_folder / node.text
            # The folder is resolved, since `..` after a link does not lead back; a linked file keeps its name.
            target = named.parent.resolve() / named.name
            same_drive = target.anchor == new_folder.anchor
            name = (Path(os.path.relpath(target, new_folder)) if same_drive else target).as_posix()
            if '"' in name or "\n" in name:
                raise fault(node.span, f"a model cannot spell the path `{name}`", "save it in its own folder")
            edits.append((node.span, f'"{name}"'))
    return replaced(source, edits)
