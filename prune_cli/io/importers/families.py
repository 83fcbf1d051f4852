"""Find the columns that hold one model's score for each class, such as ``rf_cat, rf_dog``.

Every way to cut a class out of a name is tried. Columns that share the rest of their name are
a family if they sum to 1, or else if what was cut out looks like classes.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_key
from prune_cli.core.names import name_key
from prune_cli.io.importers import words
from prune_cli.io.importers.sheets import Column

_STARTS = re.compile(r"^|(?<=[\s_.:=/(\[-])|(?<=[^\W\d_])(?=\d)")
_ENDS = re.compile(r"$|(?=[\s_.:=/)\]-])")
_GLUED = re.compile(r"(?i)(^|[\s_.-])[pc]$")
_PROBE_ROWS = 200
_MOST_CUTS = 8


@dataclass(frozen=True)
class Family:
    prefix: str
    suffix: str
    columns: dict[Label, Column]

    @property
    def model(self) -> str:
        rest = f"{_GLUED.sub('', self.prefix)}_{self.suffix}"
        return words.model_name(re.sub(r"[:=/()\[\]]", "_", rest), words.LABEL - {"y"})

    @property
    def speaks_of_scores(self) -> bool:
        return not self.model or words.says(f"{self.prefix} {self.suffix}", words.OUTPUT)


def read_class(text: str) -> Label:
    """The class that a part of a column's name stands for."""
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?", text)
    return int(whole[1]) if whole else text


def loose_key(label: Label) -> str:
    """Like `class_key`, for a class in a header, whose case and spaces may have changed."""
    return name_key(class_key(label))


def spellings(classes: Sequence[Label]) -> dict[str, Label]:
    """Each class by its loose key, unless two of them share it."""
    counts = Counter(map(loose_key, classes))
    return {loose_key(label): label for label in classes if counts[loose_key(label)] == 1}


def is_run(classes: Collection[Label]) -> bool:
    """Whether the classes are numbers that count up from 0 or 1."""
    return any(set(classes) == set(range(start, start + len(classes))) for start in (0, 1))


def probe(values: Array) -> Array:
    return values[:: -(-len(values) // _PROBE_ROWS)]


def sums_to_one(scores: Array, axis: int = -1) -> bool:
    """Judged by most rows, so that a bad row is reported and changes no meaning."""
    with np.errstate(all="ignore"):
        sums, lowest = scores.sum(axis=axis, dtype=np.float64), scores.min(axis=axis)
    fine = (np.abs(sums - 1) <= 0.02) & (lowest > -1e-6)
    return bool(2 * fine.sum() > np.isfinite(sums).sum())


def find_families(columns: Sequence[Column], known: Collection[Label], told: bool) -> list[Family]:
    """Families that share no column. ``told`` says that the user vouches for them as scores."""
    probes = {
        column.name: probe(column.numbers) for column in columns if column.numbers is not None
    }
    keys, ranked = set(map(loose_key, known)), []
    for family, whole in _candidates([c for c in columns if c.name in probes], keys):
        scores = np.column_stack([probes[column.name] for column in family.columns.values()])
        matched = len(keys.intersection(map(loose_key, family.columns)))
        proven = sums_to_one(scores)
        if proven or (whole and _plausible(family, scores, len(keys), matched, told)):
            numbered = all(isinstance(label, int) for label in family.columns)
            worded = words.OUTPUT.intersection(words.words(family.prefix)[-1:])
            rest = len(family.prefix + family.suffix)
            size = len(family.columns)
            fit = matched, size * proven, numbered, not family.suffix, bool(worded), size, rest
            ranked.append(((proven, *fit), family))
    families, taken = [], set[Column]()
    for _, family in sorted(ranked, key=lambda entry: entry[0], reverse=True):
        if taken.isdisjoint(family.columns.values()):
            families.append(family)
            taken.update(family.columns.values())
    return families


def _candidates(columns: Sequence[Column], known: set[str]) -> Iterator[tuple[Family, bool]]:
    """Each family, and then its likeliest parts, since bare class names may stand by features."""
    found: dict[tuple[str, str], Family] = {}
    for column in columns:
        name = column.name
        starts = [match.start() for match in _STARTS.finditer(name)][:_MOST_CUTS]
        ends = [match.start() for match in _ENDS.finditer(name)][-_MOST_CUTS:]
        for start, end in ((start, end) for start in starts for end in ends if start < end):
            prefix, suffix = name[:start], name[end:]
            key = prefix.casefold(), suffix.casefold()
            family = found.setdefault(key, Family(prefix, suffix, {}))
            family.columns[read_class(name[start:end])] = column
    for family in found.values():
        if len(family.columns) < 2:
            continue
        yield family, True
        if family.prefix or family.suffix:
            continue
        named = {k: c for k, c in family.columns.items() if loose_key(k) in known}
        shares = {k: c for k, c in family.columns.items() if c.fractional and c.inside_unit}
        for part in (part for part in (named, shares) if 1 < len(part) < len(family.columns)):
            yield Family("", "", part), False


def _plausible(family: Family, scores: Array, n_known: int, matched: int, told: bool) -> bool:
    """Whether columns that do not sum to 1 are still one model, and not a binary model each."""
    if not (told or any(column.fractional for column in family.columns.values())):
        return False
    size = len(family.columns)
    if not is_run(family.columns):
        logits = words.says(family.prefix + " " + family.suffix, words.LOGITS)
        return matched >= max(2, size - 1) or (not n_known and logits and not family.model)
    if n_known > 2:
        return True
    if n_known == 2 and size > 2:
        return False
    return told or family.speaks_of_scores or bool((scores < 0).any())
