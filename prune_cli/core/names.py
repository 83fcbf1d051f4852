"""When two names of columns, models or classes are the same but for their spelling."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from prune_cli.core.errors import InputError, examples


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The text by which names are matched: any case, any Unicode form, spaces as underscores.

    >>> name_key(" True Label") == name_key("true_label")
    True
    """
    return re.sub(r"[\s_]+", "_", _folded(name))


def find_name(names: Collection[str], wanted: str, where: str) -> str | None:
    """The one of a table's columns that goes by this name, if any."""
    found = [name for name in names if name_key(name) == name_key(wanted)]
    if len(found) > 1:
        raise InputError(f"{where}: columns {examples(found)} could each be {wanted!r}. Keep one.")
    return found[0] if found else None


def match_names(wanted: Sequence[str], available: Collection[str]) -> dict[str, str]:
    """Map each wanted name to the available name that it means.

    An exact match comes first. Otherwise a name matches another spelling of itself, if there is
    only one and no other wanted name has taken it. A name with no match is left out.

    >>> match_names(["Model A", "b", "c"], ["model_a", "b"])
    {'Model A': 'model_a', 'b': 'b'}
    """
    present = set(available)
    unclaimed: dict[str, list[str]] = {}
    for name in present.difference(wanted):
        unclaimed.setdefault(name_key(name), []).append(name)

    options: dict[str, list[str]] = {}
    for name in wanted:
        if name in present:
            options[name] = [name]
        else:
            options[name] = unclaimed.pop(name_key(name), [])
    return {name: found[0] for name, found in options.items() if len(found) == 1}


def spelled_alike(values: Iterable[object]) -> list[list[str]]:
    """The groups of texts that differ only by case, Unicode form or spaces around them.

    >>> spelled_alike(["Cat", "dog", "cat", "dog", 1])
    [['Cat', 'cat']]
    """
    alike: dict[str, list[str]] = {}
    texts = (value for value in values if isinstance(value, str))
    for text in dict.fromkeys(texts):
        alike.setdefault(_folded(text), []).append(text)
    return [group for group in alike.values() if len(group) > 1]


def describe_spellings(groups: Sequence[Sequence[str]], between: str = " and ") -> str:
    r"""The first groups, for a message. Texts that would look the same show their code points.

    >>> print(describe_spellings([["Cat", "cat"], ["\xe9", "e\u0301"]]))
    'Cat' and 'cat'; '\xe9' and 'e\u0301'
    """
    described = []
    for group in groups[:3]:
        appearances = {unicodedata.normalize("NFKC", text) for text in group}
        quote = repr if len(appearances) == len(group) else ascii
        described.append(between.join(quote(text) for text in group))
    return "; ".join(described)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()
