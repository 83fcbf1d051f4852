"""Which columns describe the samples: their ids, labels, folds and weights, and the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.errors import InputError, examples
from prune_cli.core.names import name_key
from prune_cli.io.importers import words
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.sheets import Column, Sheet
from prune_cli.io.tables import is_index
from prune_cli.io.text_cells import is_text, matches

_NAMES = {
    "model": {"model", "config", "learner", "classifier", "estimator", "algorithm", "wflow"},
    "fold": {"fold", "kfold", "cvfold"},
    "weight": {"weight", "weights", "sampleweight"},
}
# Words that end the name of an id, from those of a mere row number to the surest.
_ID_WORDS = (
    {"row", "index", "idx", "rowindex"},
    {"name", "names", "filename", "file", "path", "image", "key", "sample"},
    {"id", "ids", "uid", "uuid", "guid", "rowid"},
)
# Below this many rows, a column of classes may well have no repeat.
_TELLING_ROWS = 20
_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")


def describe_samples(
    sheet: Sheet, options: ImportOptions, *, spare: bool
) -> tuple[dict[str, Column], Sheet]:
    """The column of each role, and the sheet without them. The flags have first pick.

    ``spare`` says that the predictions are elsewhere, so that even a last column may be the id.
    """
    asked = {role: named_column(sheet, role, options) for role in ("id", "label", "fold", "weight")}
    roles = {role: column for role, column in asked.items() if column and column.distinct}
    rest = sheet.without(column.name for column in asked.values() if column)
    indexes = [column for column in rest.columns if is_index(column.name)]
    empty = [c for c in rest.columns if c.values.null_count == len(c) and not says_id(c)]
    rest = rest.without(column.name for column in (*indexes, *empty))
    finders: dict[str, Callable[[Sheet], Column | None]] = {
        "label": _label_column,
        "fold": lambda rest: usual_column(rest, "fold"),
        "weight": lambda rest: usual_column(rest, "weight"),
        "id": lambda rest: _id_column(rest, roles.get("label"), spare),
    }
    for role, find in finders.items():
        if role not in roles and (found := find(rest)):
            roles[role], rest = found, rest.without([found.name])
    if (label := roles.get("label")) and not asked["label"] and not is_text(label.values.type):
        spelled = (c for c in _label_columns(rest) if is_text(c.values.type))
        if names := next((c for c in spelled if interchangeable(label, c)), None):
            roles["label name"], rest = names, rest.without([names.name])
    for column in indexes if "id" not in roles else ():
        if is_text(column.values.type):
            roles.setdefault("id", column)
        elif len(column.distinct) == len(column):
            roles.setdefault("index", column)
    return roles, rest


def named_column(sheet: Sheet, role: str, options: ImportOptions) -> Column | None:
    """The column that a flag gives this role, if the sheet has it."""
    asked = getattr(options, f"{role}_column")
    found = (c for c in sheet.columns if asked and name_key(c.name) == name_key(asked))
    return next(found, None)


def usual_column(sheet: Sheet, role: str) -> Column | None:
    """The model, fold or weight column. Of several, the one that varies."""
    found = [
        column
        for column in sheet.columns
        if words.bare(column.name) in _NAMES[role] and (role == "weight" or not column.fractional)
    ]
    if role == "model":
        # A column of predicted classes may be called "model" too, but then no sample repeats.
        found = [c for c in found if len(sheet.names) > 1 and _names_models(c, sheet)]
    return _one(sheet, [c for c in found if len(c.distinct) > 1] or found[:1], role)


def _names_models(column: Column, sheet: Sheet) -> bool:
    return is_text(column.values.type) or any(words.says(n, words.OUTPUT) for n in sheet.names)


def _label_columns(sheet: Sheet) -> list[Column]:
    return [c for c in sheet.columns if words.names_labels(c.name) and not c.fractional]


def _label_column(sheet: Sheet) -> Column | None:
    """A name that says "true" wins over one that only says "label"."""
    if named := _label_columns(sheet):
        sure = [column for column in named if words.says(column.name, words.TRUE)]
        plain = [column for column in named if not words.says(column.name, words.LOOSE_LABEL)]
        return _one(sheet, sure or plain or named, "label")
    for column in sheet.columns:
        if name_key(column.name) != "correct" or column.fractional:
            continue
        if set(column.distinct) <= {0, 1}:
            raise InputError(
                f"{sheet.name}: column {column.name!r} could be the true class, or say whether "
                f"the model was right.\nUse --label-column {column.name} or --exclude "
                f"{column.name}."
            )
        return column
    return None


def _one(sheet: Sheet, found: Sequence[Column], role: str) -> Column | None:
    """Columns that only spell each other's values differently count as one, and numbers win."""
    ordered = sorted(
        found, key=lambda c: (role == "label" and c.numbers is None, len(c.name), c.name)
    )
    if not all(interchangeable(ordered[0], column) for column in ordered[1:]):
        raise InputError(
            f"{sheet.name}: columns {examples(c.name for c in ordered)} could each be the {role}."
            f"\nChoose with --{role}-column, and name a prediction with --prediction-column."
        )
    return ordered[0] if ordered else None


def interchangeable(first: Column, second: Column) -> bool:
    pairs = set(zip(first.values.to_pylist(), second.values.to_pylist(), strict=True))
    same_coding = set(first.distinct) == set(second.distinct)
    one_to_one = len(pairs) == len(first.distinct) == len(second.distinct)
    return all(a == b for a, b in pairs) if same_coding else one_to_one


def says_id(column: Column) -> int:
    """How surely the name is that of an id, from 0 for not at all."""
    said = words.words(column.name)
    if not said or words.says(column.name, words.OUTPUT | words.LABEL | words.TRUE):
        return 0
    ranks = (rank for rank, endings in enumerate(_ID_WORDS, 1) if said[-1] in endings)
    return next(ranks, 0)


def _id_column(sheet: Sheet, label: Column | None, spare: bool) -> Column | None:
    """By name among the columns that seldom repeat; else by having no repeat at all."""
    columns = [column for column in sheet.columns if not column.fractional]
    named = sorted(
        filter(says_id, columns), key=lambda c: (-says_id(c), len(c.name), c.name.casefold())
    )
    # A patient's id may repeat beside the name of each image, but a row number hides no repeat.
    sound = [c for c in named if says_id(c) > 1 and c.unique and not is_counter(c)]
    for column in named:
        if 2 * len(column.saved.unique()) > len(column):
            return column if column.unique or not sound else sound[0]
    # Top-k class ids may have no repeat, but then neither has the next of their columns.
    only_integers = all(
        c.numbers is not None and not c.fractional and 2 * len(c.distinct) > len(c)
        for c in sheet.columns
    )
    for column in columns if spare or label or len(sheet.names) > 1 else ():
        plain = column is columns[0] and (is_text(column.values.type) or is_counter(column))
        ranks = only_integers and column.name[-1].isdigit()
        keyed = (
            column is sheet.columns[0] or column.numbers is None or "id" in words.words(column.name)
        )
        likely = plain or (keyed and len(column) >= _TELLING_ROWS and not ranks)
        predicts = words.says(column.name, words.OUTPUT) or (
            label is not None and set(column.distinct) <= set(label.distinct)
        )
        if likely and not predicts and len(column.distinct) == len(column):
            return column
    # An id that repeats is taken as well, so that the join reports it.
    return next((column for column in named if says_id(column) > 1), None)


def is_counter(column: Column) -> bool:
    """Whether it just numbers the rows, from 0 or from 1."""
    numbers = column.numbers
    return bool(numbers is not None and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def id_text(column: Column) -> Any:
    """The ids as text: as they were written, or whole floats without their ".0"."""
    saved = column.saved
    if pa.types.is_floating(saved.type) and not column.fractional:
        saved = pc.if_else(pc.is_finite(saved), saved, None).cast(pa.int64(), safe=False)
    text = saved.cast(pa.string())
    if pc.all(matches(text, _WHOLE_FLOAT)).as_py():
        text = pc.utf8_slice_codeunits(text, 0, -2)
    return pc.if_else(pc.equal(text, ""), None, text)


def with_compound(sheet: Sheet, key: str | None) -> Sheet:
    """A key such as "user,item" becomes one column, which takes the place of those two."""
    by_key = {name_key(column.name): column for column in sheet.columns}
    wanted = list(map(name_key, (key or "").split(",")))
    if not key or len(wanted) < 2 or not by_key.keys() >= set(wanted):
        return sheet
    joined = pc.binary_join_element_wise(*(id_text(by_key[name]) for name in wanted), "_")
    others = (column for column in sheet.columns if name_key(column.name) not in wanted)
    return replace(sheet, columns=(Column(key, joined), *others))
