"""Settle the task: as declared, or else where the labels and predictions make it evident."""

from __future__ import annotations

import numpy as np

from prune_cli.core.errors import InputError
from prune_cli.core.selection import Selection
from prune_cli.core.source import ReadOptions
from prune_cli.core.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task, get_task
from prune_cli.io import cells, score_kinds
from prune_cli.io.parquet import survey
from prune_cli.io.parquet.layouts import WideTable


def declared_task(table: WideTable, options: ReadOptions, like: Selection | None) -> Task | None:
    name = options.task or table.metadata.task
    if like is None:
        return get_task(name) if name else None
    if name not in (None, like.task) and (options.task or not like.source.options.task):
        raise InputError(f"{table.name}: the task is {name}, and the selection's is {like.task}.")
    return get_task(like.task)


def infer_task(table: WideTable, models: list[str], options: ReadOptions) -> tuple[Task, list[str]]:
    """The task, and a notice if the labels alone do not show it."""
    label = table.roles.label
    if label and cells.is_list(table.types[label]):
        _refuse_one_hot(table, label, models)
        return MULTILABEL, []
    named = options.classes or table.metadata.classes or options.scores
    if not label or named or not cells.is_number(table.types[label]):
        return CLASSIFICATION, []
    if survey.first_fraction(table, label):
        return REGRESSION, []
    reals = [name for name in models if cells.is_real(table.types[name])]
    head = np.array([cells.numbers(array) for array in survey.read_head(table, reals).values()])
    fractional = sum(cells.fractions(values).any() for values in head)
    unbounded = table.roles.base_margin or np.any((head < 0) | (head > 1))
    if 2 * fractional > len(models) and unbounded and survey.has_three_values(table, label):
        return REGRESSION, ["Read as regression: the labels are whole, but not the predictions."]
    return CLASSIFICATION, []


def require_classes(table: WideTable, label: str) -> None:
    if not cells.is_scalar(kind := table.types[label]):
        raise table.error(label, 0, f"has type {kind}, and classification needs one class")
    if found := survey.first_fraction(table, label, infinite=True):
        detail = f"{found[1]:g} is not a class. For numeric targets, use --task regression"
        raise table.error(label, found[0], detail)


def other_task(table: WideTable, models: list[str]) -> str:
    """Advice on the task that a table of this shape could also be."""
    label, types = table.roles.label, [table.types[name] for name in models]
    numeric = not label or cells.is_number(cells.item_type(table.types[label]))
    if numeric and all(map(cells.is_number, types)):
        return "\nIf the models predict numbers, use --task regression."
    if not label and all(map(cells.is_list, types)):
        return "\nIf a sample can have several labels, use --task multilabel."
    return ""


def _refuse_one_hot(table: WideTable, label: str, models: list[str]) -> None:
    """One label a sample beside probabilities that sum to 1 may as well be classification."""
    for array in survey.read_head(table, [label, *models]).values():
        if not cells.is_number(cells.item_type(array.type)):
            return
        rows, _ = cells.score_rows(array, score_kinds.list_width(array))
        if not np.allclose(rows.sum(axis=1, dtype=float), 1, atol=score_kinds.SUM_TOLERANCE):
            return
    raise InputError(
        f"{table.name}: column {label!r} looks like one-hot classes.\n"
        "Give one class per sample, or use --task multilabel if a sample can have several."
    )
