"""Names and numbers as the tables show them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from prune_cli.core.errors import printable
from prune_cli.core.metrics import is_share


def literal(text: str, style: str = "") -> Text:
    """Users' text, which rich must not read as markup."""
    return Text(printable(text), style)


def listing(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def score(metric: str, value: float) -> str:
    return f"{value:.2%}" if is_share(metric) else f"{value:.4f}"


def change(metric: str, value: float) -> str:
    """A difference: in points if the metric is a share."""
    return f"{100 * value:+z.2f}" if is_share(metric) else f"{value:+z.4f}"


def unit(metric: str) -> str:
    return " points" if is_share(metric) else ""


def span(metric: str, interval: tuple[float, float]) -> str:
    return f"{change(metric, interval[0])} to {change(metric, interval[1])}"


def difference(metric: str, value: float, interval: tuple[float, float]) -> str:
    """
    >>> difference("accuracy", -0.002, (-0.005, 0.001))
    '-0.20 points (95% interval -0.50 to +0.10)'
    """
    return f"{change(metric, value)}{unit(metric)} (95% interval {span(metric, interval)})"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> Table:
    """A plain table whose first ``names`` columns are text and the rest numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        numeric = place >= names
        justify = "right" if numeric else "left"
        result.add_column(literal(header), justify=justify, no_wrap=numeric, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        result.add_row(*map(literal, row))
    return result
