"""Names and numbers as the tables show them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from prune_cli.core.classes import Label
from prune_cli.core.errors import printable
from prune_cli.core.metrics import direction, metric_label
from prune_cli.core.source import Source


def literal(text: str, style: str = "") -> Text:
    """Users' text, which rich must not read as markup."""
    return Text(printable(text), style)


def listing(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def metric_title(metric: str, minimize: bool = False, positive_class: Label | None = None) -> str:
    label = metric_label(metric, positive_class)
    return label if direction(metric, minimize) > 0 else f"{label} (lower is better)"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "class"), counted(1000, "class")
    ('1 class', '1,000 classes')
    """
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def samples(source: Source) -> str:
    effective = f" (effective size {source.effective_size:,.0f})" if source.effective_size else ""
    return counted(source.samples, "sample") + effective


def two_lines(header: str, after: str) -> str:
    """A long heading, broken after a word so that its column stays narrow."""
    return header.replace(f"{after} ", f"{after}\n", 1)


def _lines(header: str) -> Text:
    return Text("\n").join(map(literal, header.split("\n")))


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> Table:
    """A plain table whose first ``names`` columns are text and the rest numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        numeric = place >= names
        justify = "right" if numeric else "left"
        result.add_column(_lines(header), justify=justify, no_wrap=numeric, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        result.add_row(*map(literal, row))
    return result
