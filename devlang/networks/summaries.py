"""What the results of networks share: a picture, and a summary for notebooks."""

import html
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

lazy from devlang.plots.networks import draw

_MOST_ROWS = 25


class Pictured:
    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw this on matplotlib's axes `ax`, or in a new figure."""

        return draw(self, kind, ax=ax, **options)


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    shown = list(itertools.islice(rows, _MOST_ROWS + 1))
    shown[_MOST_ROWS:] = [["…"] * len(header)] * (len(shown) > _MOST_ROWS)
    lines = [_row("th", header), *(_row("td", row) for row in shown)]
    return f"<table><caption>{html.escape(caption)}</caption>{''.join(lines)}</table>"


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
