"""The pages of the manual, and their fenced blocks."""

import re
from dataclasses import dataclass

from tests.pools import ROOT

PAGES = [
    "README.md",
    "sample_data/README.md",
    *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]

_FENCED = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """``place`` is the page and the line, as in ``README.md:12``."""

    place: str
    language: str
    text: str


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    text = read(page)
    found = []
    for match in _FENCED.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        found.append(Block(f"{page}:{line}", match[1], match[2]))
    return found
