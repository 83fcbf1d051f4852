"""Warn of each guess that left a column out, or that paired rows with no proof."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from prune_cli.core.errors import examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.io import cells
from prune_cli.io.importers import name_words as words
from prune_cli.io.importers.excluded_rows import padding_rows
from prune_cli.io.importers.joining import key_column
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.parsed_files import ParsedFile, first_role
from prune_cli.io.importers.raw_tables import Column
from prune_cli.io.importers.repeated_rows import is_regular, repeated_positions
from prune_cli.io.importers.sample_columns import id_rank, repeats_samples
from prune_cli.io.importers.unmarked_columns import resembles_model
from prune_cli.io.score_kinds import TELLING_ROWS


def join_notes(files: Sequence[ParsedFile], options: ImportOptions) -> Iterator[str]:
    if all(file.table.header_advice for file in files):
        yield files[0].table.header_advice
    labelled = [file for file in files if "label" in file.roles]
    proven = [file for file in files if key_column(file)] + (labelled if labelled[1:] else [])
    bare = [file.name for file in files if file not in proven and (file.outputs or proven)]
    if bare and files[1:]:
        yield f"Joined by position, with no ids or labels as proof: {examples(bare, 2)}."
    groups = (
        column.name
        for file in files
        for column in file.table.columns
        if named_like_group(column) and 1 < len(column.saved.unique()) < len(column)
    )
    if not options.group_column and (found := list(dict.fromkeys(groups))):
        yield (
            f"Dropped {examples(found, 3)}, which may name groups of rows. If rows of a group are "
            "alike, keep it with --group-column, or the estimates will be optimistic."
        )


def named_like_group(column: Column) -> bool:
    named = words.has_word(column.name, words.GROUP) or id_rank(column) > 2
    return named and not column.fractional


def join_warnings(files: Sequence[ParsedFile], options: ImportOptions) -> Iterator[str]:
    models = [file for file in files if file.outputs]
    label = first_role(files, "label")
    guessed = [f.name for f in files if f.table.averaged and f.table.numbered]
    if guessed and not options.fold_files:
        yield (
            "Averaged by position, though nothing shows that the folds hold the same samples: "
            f"{examples(guessed, 2)}. If each has its own, use --fold-files stack. If not, "
            "--fold-files average says so."
        )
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
    named = [o for f in models for o in f.outputs if words.names_labels(o.origin[0])]
    voters = [output.file for output in named if not output.width]
    if not label and len(voters) == 1 < len(named):
        yield (
            f"{voters[0]} is read as a model, but has classes where the others have scores. If it "
            f"is the truth, use --labels {shlex.quote(voters[0])}."
        )
    unused = () if key_column(files[0]) or options.group_column else files[0].table.columns
    for column in (c for c in unused if label and not c.fractional and not c.unique):
        if len(column) == len(files[0]) and repeats_samples(column, label):
            yield (
                f"Rows with the same {column.name!r} have the same label. If they are one sample, "
                f"use --id-column {shlex.quote(column.name)} --average-repeats. If they are a "
                "group, use --group-column."
            )
            break
    if not any(map(key_column, files)) and (samples := repeated_positions(label)):
        yield (
            f"The labels repeat every {len(samples.distinct):,} rows. If those are the same "
            "samples, as in repeated cross-validation, use --average-repeats."
        )
    elif padded := padding_rows(files).sum():
        yield f"The last {padded} rows copy the first, as a sampler pads. Use --average-repeats."
    yield from _position_warnings(files, options) if files[1:] else ()


def _position_warnings(files: Sequence[ParsedFile], options: ImportOptions) -> Iterator[str]:
    bare = [file for file in files if not key_column(file)]
    unused = (column for file in bare for column in file.table.columns)
    if names := list(dict.fromkeys(c.name for c in unused if _could_be_id(c, files))):
        yield (
            f"Rows are joined by position, though {examples(names, 3)} could be their id. If so, "
            "use --id-column, with a,b for two columns."
        )
    labels = [file.roles["label"] for file in bare if "label" in file.roles]
    numbered = [file.name for file in bare if file.table.numbered and not options.fold_files]
    advice = "If files are folds of one model, use --fold-files stack."
    few = labels[1:] and 4 * len(labels[0].distinct) <= len(labels[0])
    if few and is_regular(cells.distinct(labels[0].values)[1]):
        yield (
            "Rows are joined by position, and their labels are sorted or take turns, so nothing "
            f"shows that the files hold the same samples. {advice}"
        )
    elif numbered and not labels[1:]:
        yield (
            f"{examples(numbered, 2)} differ only by a number, and are taken for separate models. "
            f"{advice} If not, --fold-files separate says so."
        )


def _could_be_id(column: Column, files: Sequence[ParsedFile]) -> bool:
    """Whether a column that the files do not share is named or filled like an id, or part of it."""
    theirs = [file.table.columns for file in files if file.outputs]
    if all(any(other.saved == column.saved for other in columns) for columns in theirs):
        return False
    if id_rank(column) or (column.unique and len(column) >= TELLING_ROWS):
        return True
    if column.fractional or words.has_word(column.name, words.GRADES | words.OUTPUT):
        return False
    first = next((c.text for columns in theirs for c in columns if c.name == column.name), None)
    return bool(first and first != column.text and first.sort() == column.text.sort())


def _possible_models(file: ParsedFile, label: Column | None) -> Iterator[str]:
    shapes = [output.scores.shape for output in file.outputs if output.scores is not None]
    yield from (name for name, array in file.table.arrays.items() if array.shape in shapes)
    yield from (c.name for c in file.table.columns if resembles_model(c, file.outputs[0], label))
