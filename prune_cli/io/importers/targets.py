"""Recognize the truth of each task: classes, numbers, or a column of 0 and 1 for each label."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from prune_cli.core.errors import InputError, examples
from prune_cli.core.task import MULTILABEL, REGRESSION, Task
from prune_cli.io import cells
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.class_columns import candidate_groups, loose_key
from prune_cli.io.importers.options import ImportOptions, is_named
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.raw_tables import Column, RawTable, is_nameless
from prune_cli.io.text_cells import odd_number, refuse_ambiguous


class OtherTaskError(InputError):
    """The labels are evidently those of ``task``."""

    def __init__(self, finding: str, task: Task) -> None:
        super().__init__(f"{finding}.\nFor such labels, use --task {task.name}.")
        self.task = task


def require_task(
    table: RawTable,
    label: Column | None,
    others: Sequence[Column],
    options: ImportOptions,
    offered: RawTable | None = None,
) -> None:
    """Refuse labels that do not suit the task. ``offered`` holds the likely predictions."""
    if label is None and not (options.regression or options.multilabel):
        # Fractions under a name such as "target" are the truth only beside a prediction.
        label = next((c for c in others if c.fractional and words.names_labels(c.name)), None)
        if offered is not None and not (
            offered.arrays or any(_is_output(c, label) for c in offered.columns)
        ):
            return
    if label is None or label.classes:
        return
    what = f"{table.name}: column {label.name!r}"
    if options.multilabel:
        raise InputError(f"{what}, row 0: is one value, not a 0 or 1 for each label. Check --task.")
    if options.regression:
        require_numbers(table, f"column {label.name!r}", label)
    elif label.fractional:
        assert label.numbers is not None
        row = int(cells.fractions(label.numbers).argmax())
        raise OtherTaskError(f"{what}, row {row}: {label.numbers[row]:g} is no class", REGRESSION)


def require_numbers(table: RawTable, what: str, column: Column) -> None:
    if column.numbers is None:
        refuse_ambiguous(table.name, column.name, column.saved)
        place = odd_number(texts := list(map(str, column.saved.to_pylist())))
        file, row = table.locate(place)
        raise InputError(f"{file}: {what}, row {row}: {texts[place]!r} is no number. Check --task.")


def _is_output(column: Column, label: Column | None) -> bool:
    return column is not label and (column.fractional or words.has_word(column.name, words.OUTPUT))


def marked_labels(
    table: RawTable, options: ImportOptions, *, anonymous: bool = False, chosen: Sequence[str] = ()
) -> tuple[Column, RawTable] | None:
    """Labels saved as rows of zeros and ones, and the table without them.

    ``anonymous`` says that the table holds no predictions, and ``chosen`` names those that it does.
    """
    for name, marks in () if options.regression else _marks(table, options):
        assert marks.scores is not None
        rest, rows = table.without(marks.origin), marks.scores
        classes = marks.classes or tuple(range(marks.width))
        worded = words.names_labels(name) or is_named(name, [options.label_column or "/"])
        outputs = [*chosen, *(c.name for c in rest.columns if c.fractional)]
        # Bare names are labels if the scores have them too, as in "cat" and "pred_cat".
        scored = all(
            any(words.has_word(n, words.OUTPUT) and loose_key(c) in loose_key(n) for n in outputs)
            for c in classes
        )
        predicted = (
            outputs or rest.arrays or any(words.has_word(n, words.OUTPUT) for n in rest.names)
        )
        if not (anonymous or (worded and predicted) or (not name and (scored or rest.arrays))):
            continue
        bad = np.asarray(~np.isin(rows, (0, 1)).all(axis=1))
        if not (options.multilabel or bad.any()) and (rows.sum(axis=1) == 1).all():
            names = pa.array(map(str, classes))
            return Column(marks.described, names.take(rows.argmax(axis=1))), rest
        if not options.multilabel:
            if 2 * bad.sum() < len(bad) and (rows.sum(axis=1) > 1).any():
                found = f"{table.name}: {marks.described} marks several classes in some rows"
                raise OtherTaskError(found, MULTILABEL)
            continue
        if bad.any() and not np.isnan(rows[bad]).any(axis=1).all():
            file, row = table.locate(int(bad.argmax()))
            shown = examples(rows[bad][0].tolist())
            raise InputError(f"{file}: {marks.described}, row {row}: {shown} are not all 0 or 1.")
        # As text, a row's labels are joined, compared and counted like any other value.
        sets, index = np.unique(rows == 1, axis=0, return_inverse=True)
        texts = [json.dumps(sorted(loose_key(classes[k]) for k in s.nonzero()[0])) for s in sets]
        saved = pa.array(texts).take(pa.array(index.ravel(), mask=bad))
        return Column(marks.described, saved, classes), rest
    return None


def _marks(table: RawTable, options: ImportOptions) -> Iterator[tuple[str, Output]]:
    """Each array and group of columns that could hold them, with its name."""
    for name, array in table.arrays.items():
        if array.ndim == 2 and array.dtype.kind in "biuf":
            yield name or "array", Output("", (name,), scores=array, classes=table.classes)
    flags = [c for c in table.columns if c.inside_unit and not c.fractional]
    groups = [group for group in candidate_groups(flags) if not group.suffix]
    groups.sort(key=lambda g: (not words.names_labels(g.prefix), -len(g.columns), -len(g.prefix)))
    for group in groups:
        names = None if group.prefix and is_nameless(f"{group.prefix}1") else list(group.columns)
        yield group.prefix, Output.stack("", list(group.columns.values()), names)
