"""Warn of each guess that left a column out, or that paired rows with no proof."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from prune_cli.core.errors import examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.io import cells
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.excluded_rows import padding_rows
from prune_cli.io.importers.joining import key_column
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.raw_tables import SERIES_HEADER, Column
from prune_cli.io.importers.sample_columns import id_rank, repeats_samples
from prune_cli.io.importers.unmarked_columns import resembles_model


def join_notes(files: Sequence[ParsedFile], options: ImportOptions) -> Iterator[str]:
    if all(file.table.may_have_header for file in files):
        yield f"{files[0].name}: is read with no header. {SERIES_HEADER}"
    labelled = [file for file in files if "label" in file.roles]
    proven = [file for file in files if key_column(file)] + (labelled if labelled[1:] else [])
    bare = [file.name for file in files if file not in proven and (file.outputs or proven)]
    if bare and files[1:]:
        yield f"Joined by position, with no ids or labels as proof: {examples(bare, 2)}."
    groups = (
        column.name
        for file in files
        for column in file.table.columns
        if (words.has_word(column.name, words.GROUP) or id_rank(column) > 2)
        and not column.fractional
        and 1 < len(column.saved.unique()) < len(column)
    )
    if not options.group_column and (found := list(dict.fromkeys(groups))):
        yield (
            f"Dropped {examples(found, 3)}, which may name groups of rows. If rows of a group are "
            "alike, keep it with --group-column, or the estimates will be optimistic."
        )


def join_warnings(files: Sequence[ParsedFile], options: ImportOptions) -> Iterator[str]:
    models = [file for file in files if file.outputs]
    label = first_role(files, "label")
    if alike := spelled_alike(output.model for file in files for output in file.outputs):
        yield f"Counted as different models, but spelled alike: {describe_spellings(alike)}."
    lost = (name for file in models for name in _possible_models(file, label))
    if not options.prediction_column and (names := list(dict.fromkeys(lost))):
        truth = "" if label else "If one is the truth, name it with --label-column. "
        yield (
            f"Ignored, but could be a model: {examples(names)}. {truth}To keep them as models, "
            "name every model's columns with --prediction-column. If they are none, use --exclude."
        )
    plain = [o.model for f in models for o in f.outputs[1:] and f.outputs if o.model in o.origin]
    if options.regression and plain and not (label or options.prediction_column):
        yield f"There are no labels. If one of {examples(plain)} is the truth, use --label-column."
    unused = () if key_column(files[0]) or options.group_column else files[0].table.columns
    for column in (c for c in unused if label and not c.fractional and not c.unique):
        if len(column) == len(files[0]) and repeats_samples(column, label):
            yield (
                f"Rows with the same {column.name!r} have the same label. If they are one sample, "
                f"use --id-column {shlex.quote(column.name)} --average-repeats. If they are a "
                "group, use --group-column."
            )
            break
    if padded := padding_rows(files).sum():
        yield f"The last {padded} rows copy the first, as a sampler pads. Use --average-repeats."
    bare = [file for file in files if not key_column(file)] if files[1:] else []
    for column in (c for file in bare for c in file.table.columns if id_rank(c)):
        if not all(any(c.saved == column.saved for c in file.table.columns) for file in models):
            yield (
                f"Rows are joined by position, though column {column.name!r} could be their id. "
                "If it is, use --id-column."
            )
            break
    if label and sum("label" in file.roles for file in bare) > 1 and _is_sorted(label):
        yield (
            "Rows are joined by position, and their labels are sorted, so nothing shows that the "
            "files hold the same samples. If files are folds of one model, use --fold-files stack."
        )


def _possible_models(file: ParsedFile, label: Column | None) -> Iterator[str]:
    shapes = [output.scores.shape for output in file.outputs if output.scores is not None]
    yield from (name for name, array in file.table.arrays.items() if array.shape in shapes)
    yield from (c.name for c in file.table.columns if resembles_model(c, file.outputs[0], label))


def _is_sorted(label: Column) -> bool:
    values, codes = cells.distinct(label.values)
    return bool(np.count_nonzero(np.diff(codes)) < len(values) <= len(codes) // 4)
