"""Join the parsed files into one wide table, with a summary of how they were understood."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from prune_cli.core.errors import InputError
from prune_cli.core.task import CLASSIFICATION
from prune_cli.io import cells
from prune_cli.io.importers.class_columns import loose_key
from prune_cli.io.importers.class_matching import Matched, match_classes, match_labels
from prune_cli.io.importers.excluded_rows import ZERO_ROWS, usable_rows, zero_rows
from prune_cli.io.importers.guess_warnings import join_notes, join_warnings
from prune_cli.io.importers.joining import agreed, agreed_folds, join, key_column
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.probabilities import to_probabilities
from prune_cli.io.importers.summary import ImportedModel, ImportSummary
from prune_cli.io.parquet.wide import wide_table
from prune_cli.io.tables import is_index
from prune_cli.io.text_cells import refuse_ambiguous, typed


def build_table(files: Sequence[ParsedFile], options: ImportOptions) -> tuple[Any, ImportSummary]:
    sizes = {file.name: len(file) for file in files if not file.outputs}
    files, conversions = to_probabilities(files, options)
    files, n_seen = join(files, options)
    notes = [note for file in files for note in file.table.notes]
    if lacking := n_seen - len(files[0]):
        notes.append(f"--intersect dropped {lacking:,} of {n_seen:,} ids, which some files lack.")
    spare = {name: size - n_seen for name, size in sizes.items() if size > n_seen}
    notes += [f"{name}: {count:,} labels have no prediction." for name, count in spare.items()]
    kept, dropped = usable_rows(files, options)
    files = [file.take(np.flatnonzero(kept)) for file in files]
    warnings = [*_zero_warnings(files, options), *join_warnings(files, options)]
    outputs = [output for file in files for output in file.outputs]
    label_role = "label name" if _use_label_names(files) else "label"
    label = {role: agreed(files, role) for role in ("label", label_role)}[label_role]
    if options.regression:
        values = {o.model: o.scores[:, 0] for o in outputs if o.scores is not None}
        matched = Matched([], False, label and label.values, values)
    elif options.multilabel:
        matched = match_labels(outputs, label, options)
    else:
        matched = match_classes(outputs, label, _source(files, label_role) or "", options)
    folds, fold_notes = agreed_folds(files)
    key = next(filter(None, map(key_column, files)), None)
    group, time = agreed(files, "group"), agreed(files, "time")
    slices = [c for name in options.slice_column if (c := agreed(files, f"slice {name}"))]
    table = wide_table(
        matched.columns,
        matched.labels,
        ids=key.text if key else None,
        weights=_weights(files),
        folds=folds,
        classes=matched.classes if matched.named else None,
        task=options.task if options.regression or options.multilabel else None,
        groups=group.text if group else None,
        times=time.values if time else None,
        slices={column.name: column.values for column in slices},
        group_column=group.name if group else "group",
        time_column=time.name if time else "time",
    )
    notes += [*dropped, *join_notes(files, options), *conversions, *matched.notes, *fold_notes]
    ignored = (n for f in files if f.outputs for n in (*f.table.names, *f.table.unread))
    return table, ImportSummary(
        samples=table.num_rows,
        dropped=n_seen - table.num_rows,
        classes=tuple(matched.classes),
        ids=None if key is None else "index" if is_index(key.name) else key.name,
        labels=_source(files, label_role),
        weights=_source(files, "weight"),
        folds=None if folds is None else _source(files, "fold"),
        models=tuple(ImportedModel(o.model, o.file, o.described, o.kind) for o in outputs),
        ignored=tuple(dict.fromkeys(name for name in ignored if not is_index(name))),
        notes=tuple(dict.fromkeys(notes)),
        warnings=(*warnings, *matched.warnings),
        task=options.task or CLASSIFICATION.name,
        groups=_source(files, "group"),
        times=_source(files, "time"),
        slices=tuple(column.name for column in slices),
    )


def _zero_warnings(files: Sequence[ParsedFile], options: ImportOptions) -> list[str]:
    """Probabilities of all classes cannot be 0, so those are an error."""
    for file in () if options.multilabel else files:
        for output in file.outputs:
            zeros = np.asarray(output.zeros)
            if output.width > 1 and output.kind != "logits" and zeros.any():
                message = f"every score is 0, in {zeros.sum():,} rows.\n{ZERO_ROWS}"
                raise file.error(output, zeros, message)
    zeros = zero_rows(files, options)
    found = f"{zeros.sum():,} of {len(zeros):,} rows are exactly 0 in one model or all."
    return [f"{found} {ZERO_ROWS}"] if zeros.any() else []


def _weights(files: Sequence[ParsedFile]) -> Any:
    if (column := agreed(files, "weight")) is None:
        return None
    where = next(file.table.name for file in files if "weight" in file.roles)
    refuse_ambiguous(where, column.name, column.saved)
    if not cells.is_number((weights := typed(column.values, amounts=True)).type):
        raise InputError(
            f"{where}: the weights in column {column.name!r} must be numbers.\n"
            "If it is not the samples' weight, leave it out with --exclude."
        )
    return weights


def _use_label_names(files: Sequence[ParsedFile]) -> bool:
    """Whether the models use the names of labels that are saved both by number and by name."""
    column = first_role(files, "label name")
    used = chain.from_iterable(o.classes or o.predicted for file in files for o in file.outputs)
    return bool(column and set(map(loose_key, column.distinct)) & set(map(loose_key, used)))


def _source(files: Sequence[ParsedFile], role: str) -> str | None:
    """The column and the files that gave the role."""
    holders = [file for file in files if role in file.roles]
    if not holders:
        return None
    first, names = holders[0], list(dict.fromkeys(file.table.name for file in holders))
    several = len(first.roles) > 1 or first.outputs or first.table.names
    column = f"{first.roles[role].name!r} in " if several else ""
    return column + (names[0] if len(names) == 1 else f"{len(names)} files, which agree")
