"""Markdown in which users' text stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from prune_cli.core.errors import printable


def table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = ([escape(cell) for cell in row] for row in rows)
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def escape(words: str) -> str:
    marked = re.sub(r"[\\`*_\[\]|~$#@!]", r"\\\g<0>", printable(words))
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
