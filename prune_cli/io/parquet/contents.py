"""Work out each model's kind and the pool's classes, reading as little as will settle them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prune_cli.core.classes import Label, class_key, sort_classes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.runner import Runner
from prune_cli.core.source import ReadOptions
from prune_cli.io import cells, class_order, score_kinds
from prune_cli.io.parquet import survey
from prune_cli.io.parquet.layouts import WideTable
from prune_cli.io.parquet.survey import Values


@dataclass(frozen=True)
class Contents:
    """``classes`` is in list order; ``declared`` says that a flag or the metadata gave it."""

    kinds: dict[str, str]
    widths: dict[str, int]
    classes: list[Label]
    declared: bool
    notices: tuple[str, ...]


def find_contents(
    table: WideTable,
    models: list[str],
    labels: Values,
    options: ReadOptions,
    expected: Sequence[Label],
    runner: Runner,
    *,
    lenient: bool,
) -> Contents:
    where, base = table.name, table.roles.base_margin
    names = options.classes if options.classes is not None else table.metadata.classes
    known = list(names or labels or expected)
    if base:
        head = _margin_head(table, [base, *models])
    else:
        head = _score_head(table, models, known, options.scores, runner)
    width = max(2, score_kinds.common_width(where, head)) if head else 0
    found = dict.fromkeys(models, "margins" if base else "classes")
    if not base:
        found |= score_kinds.score_kinds(where, head, options.scores, lenient=lenient)
    class_order.require_few_classes(where, max(width, len(names or ())))
    voters = [name for name in models if found[name] == "classes"]
    notice = None
    if names is not None:
        classes = class_order.declared_classes(where, names, labels)
        if head and len(classes) != width:
            raise InputError(
                f"{where}: {len(classes)} classes are named, and model {list(head)[-1]!r} gives "
                f"scores for {width}.\nList them all with --classes."
            )
    elif head:
        seen = labels or _predicted(table, voters, labels, runner)
        classes, notice = class_order.position_classes(where, width, seen, expected)
    else:
        predicted = _predicted(table, voters, labels or Counter(expected), runner)
        classes = list(sort_classes([*(labels or expected), *predicted]))
        class_order.require_few_classes(where, len(classes))
        if not classes:
            raise InputError(f"{where}: model {models[0]!r}, row 0: the value is missing.")
        truth = {class_key(label) for label in labels}
        if labels and (never := [c for c in classes if class_key(c) not in truth]):
            notice = f"Predicted, but never the label: {examples(never)}."
    logits = [name for name in models if found[name] == "logits"]
    softmax = None
    if logits and not options.scores:
        who = "All models give" if logits == models else f"Model {examples(logits, 3)}: these are"
        softmax = f"{who} logits, so softmax is applied."
    widths = {name: score_kinds.list_width(array) for name, array in head.items()}
    return Contents(
        found, widths, classes, names is not None, tuple(filter(None, (softmax, notice)))
    )


def _margin_head(table: WideTable, columns: list[str]) -> dict[str, Any]:
    for name in columns:
        if not cells.is_number(cells.item_type(table.types[name])):
            raise score_kinds.not_a_model(
                table.name, name, "is not numeric, so it is no boosting round"
            )
    head = survey.read_head(table, columns)
    width = score_kinds.list_width(head[columns[0]])
    for name in columns:
        if score_kinds.list_width(head[name]) != width:
            raise score_kinds.not_a_model(
                table.name, name, "does not have the shape of base_margin"
            )
    return head


def _score_head(
    table: WideTable, models: list[str], known: list[Label], asked: str | None, runner: Runner
) -> dict[str, Any]:
    """The first rows of the columns that hold scores rather than classes."""
    floats = [name for name in models if cells.is_real(table.types[name])]
    head = survey.read_head(table, [n for n in models if cells.is_list(table.types[n])] + floats)
    whole = [name for name in floats if _all_whole(cells.numbers(head[name]))]
    values = survey.merge_counts(survey.count_values(table, whole, runner))
    keys = {class_key(label) for label in known}
    for name in floats:
        if name in values and _all_whole(np.array(list(values[name]), dtype=float)):
            held = {class_key(value) for value in values[name]}
            certain = held <= {"0", "1"} and not held <= keys and len(keys) == 2
            if len(keys) > 2 or not (asked or certain):
                del head[name]
        elif len(keys) > 2:
            raise score_kinds.not_a_model(
                table.name,
                name,
                f"holds one fraction per sample, which cannot describe {len(keys)} classes",
            )
    return {name: head[name] for name in models if name in head}


def _all_whole(values: Any) -> bool:
    return bool(np.all((values == np.round(values)) | np.isnan(values)))


def _predicted(table: WideTable, voters: list[str], labels: Values, runner: Runner) -> list[Label]:
    """The classes that the models name, leaving out columns proven to name only labels."""
    unproven = voters
    if labels and all(type(label) is int for label in labels):
        low, high = min(labels), max(labels)
        if high - low + 1 == len(labels):
            proven = survey.within_range(table, voters, low, high)
            unproven = [name for name in voters if name not in proven]
    predicted = survey.merge_counts(survey.count_values(table, unproven, runner))
    for name, values in predicted.items():
        if any(isinstance(value, float) and not np.isfinite(value) for value in values):
            raise score_kinds.not_a_model(table.name, name, "holds an infinite value")
    score_kinds.refuse_strays(table.name, predicted, labels, len(voters))
    return [value for values in predicted.values() for value in values]
