"""Which of a sheet's remaining columns and arrays are predictions, and of which model."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prune_cli.core.errors import InputError, examples
from prune_cli.io.files import natural_order
from prune_cli.io.importers import words
from prune_cli.io.importers.families import (
    find_families,
    is_run,
    loose_key,
    probe,
    read_class,
    sums_to_one,
)
from prune_cli.io.importers.options import TOP_K, ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.sheets import Column, Sheet, is_nameless
from prune_cli.io.importers.stacks import Hints, split_array
from prune_cli.io.score_kinds import SCORE_KINDS

_MARKS = words.OUTPUT | {"oof"}
_GRADES = frozenset({"correct", "wrong", "error", "hit", "match"})
_OF_CLASS = re.compile(
    r"(?i)(?:^p(?=[\d_(])|(?:^|[\s_.])(?:prob[a-z]*|score|confidence|class)(?=[\d\s_.(]))"
    r"[\s_.(]*(?:(?:of|class)[\s_.]*)?(.+?)\)?$"
)


def find_outputs(
    sheet: Sheet, options: ImportOptions, hints: Hints, *, chosen: bool, alone: bool
) -> list[Output]:
    """Every reading of a model that the sheet offers; a model may have several.

    ``chosen`` says that the user named these columns, and ``alone`` that this is the only file.
    """
    if all(map(is_nameless, sheet.names)) and len(sheet.columns) > (not sheet.arrays):
        return _nameless(sheet, options, hints)
    for name in sheet.arrays if not chosen else ():
        if words.names_labels(name) and not hints.classes:
            raise InputError(
                f"{sheet.name}: {name!r} does not mark one class a row. Multilabel targets are "
                f"not supported.\nIf it is the prediction, use --prediction-column {name}."
            )
    outputs, loose = _by_class(sheet.columns, options, hints)
    outputs += _ranked_classes(sheet, loose, options)
    taken = {name for output in outputs for name in output.origin}
    loose = [column for column in loose if column.name not in taken]
    marked = [c for c in loose if chosen or words.says(c.name, _MARKS)]
    names = [*sheet.arrays, *(column.name for column in marked)]
    unnamed = not all(output.model for output in outputs) or any(
        words.says(name, words.OUTPUT) and not _model(name) for name in names
    )
    for name, array in sheet.arrays.items():
        if chosen or not unnamed or words.says(name, words.OUTPUT):
            outputs += split_array(array, Output(_model(name), (name,)), sheet, options, hints)
    outputs += [_single(column, hints) for column in marked]
    rest = [column for column in loose if column not in marked]
    if not outputs:
        _refuse_guess(sheet, rest, options, hints, alone)
    elif all(output.model for output in outputs) and (alone or len(outputs) > 1):
        rest = [column for column in rest if _could_predict(column, outputs, hints)]
    else:
        rest = []
    models = {output.model for output in outputs}
    for column in rest:
        # "rf_label" beside "rf_score" is the same model.
        model, output = words.model_name(column.name, words.LABEL), _single(column, hints)
        outputs.append(replace(output, model=model) if model in models else output)
    places = {name: place for place, name in enumerate(sheet.names)}
    return sorted(outputs, key=lambda output: places[output.origin[0]])


def _model(name: str) -> str:
    if is_nameless(name):
        return ""
    return words.model_name(name, words.LABEL if words.says(name, words.OUTPUT) else frozenset())


def _single(column: Column, hints: Hints) -> Output:
    model = _model(column.name)
    certain = words.says(column.name, words.SCORE) and set(column.distinct[:3]) <= {0, 1}
    as_score = certain and len(hints.classes) <= 2
    output = Output.of(column.name if model.isdigit() else model, column, as_score=as_score)
    # "prob_cat" or "cat_prob" may be the probability of the class cat, whichever place that has.
    follows = _OF_CLASS.search(column.name)
    said = follows[1] if follows else "" if model.isdigit() else model
    return replace(output, classes=(read_class(said),)) if output.width and said else output


def _by_class(
    columns: Sequence[Column], options: ImportOptions, hints: Hints
) -> tuple[list[Output], list[Column]]:
    """The models that have a column a class, and the other columns."""
    if options.columns_are_models:
        return [], list(columns)
    told = options.scores in SCORE_KINDS or options.axes == ("sample", "class")
    outputs, taken = [], set[Column]()
    families = find_families(columns, hints.classes, told)
    if families and not hints.classes and sum(len(f.columns) for f in families) < len(columns):
        # A model whose scores do not sum to 1 is still known by the classes of the others.
        families = find_families(columns, families[0].columns, told)
    for family in families:
        classes = list(family.columns)
        classes = sorted(classes) if is_run(classes) else classes
        members = [family.columns[label] for label in classes]
        outputs.append(Output.stack(family.model, members, classes))
        taken.update(members)
    return outputs, [column for column in columns if column not in taken]


def _ranked_classes(sheet: Sheet, columns: list[Column], options: ImportOptions) -> list[Output]:
    """Numbered columns of classes that never agree are one model's top k."""
    alike: dict[str, list[Column]] = {}
    for column in sorted(columns, key=lambda column: natural_order(column.name)):
        if not column.fractional:
            alike.setdefault(re.sub(r"\d+", "#", column.name), []).append(column)
    for first, *others in alike.values() if not options.columns_are_models else ():
        best = probe(np.asarray(first.values))
        if others and not any((probe(np.asarray(c.values)) == best).any() for c in others):
            if options.scores != TOP_K:
                raise InputError(
                    f"{sheet.name}: columns {first.name!r} to {others[-1].name!r} never agree, "
                    "so they look like one model's top-k classes.\nIf so, use --scores top-k. "
                    "If each is a model, use --axes sample,model."
                )
            return [Output("", tuple(c.name for c in (first, *others)), first.values)]
    return []


def _nameless(sheet: Sheet, options: ImportOptions, hints: Hints) -> list[Output]:
    """Columns without names are an array, provided that they are all of one kind."""
    columns = sheet.columns
    if options.columns_are_models and not sheet.arrays:
        return [Output.of(f"model_{i}", column) for i, column in enumerate(columns)]
    if options.scores == TOP_K and not columns[0].fractional:
        return [Output.of("", columns[0])]
    if not sheet.arrays and all(column.numbers is not None for column in columns):
        whole = Output.stack("", columns)
        assert whole.scores is not None
        alike = len({column.fractional for column in columns}) == 1
        if alike or sums_to_one(whole.scores) or options.axes:
            return split_array(whole.scores, whole, sheet, options, hints)
    raise InputError(
        f"{sheet.name}: has no header to say what {examples(sheet.names)} are.\nName them with "
        "--id-column, --label-column and --prediction-column, or use --exclude. If each is a "
        "model, use --axes sample,model."
    )


def _refuse_guess(
    sheet: Sheet, columns: list[Column], options: ImportOptions, hints: Hints, alone: bool
) -> None:
    """No name says "prediction", so the columns are taken only if nothing else is likely."""
    doubtful = [column.name for column in columns if words.names_labels(column.name)]
    if doubtful and not (options.labels and len(columns) == 1):
        raise prediction_or_label(sheet.name, doubtful[0])
    if options.columns_are_models:
        return
    if len(columns) > 1 and not alone:
        raise InputError(
            f"{sheet.name}: any of {examples(c.name for c in columns)} could be the prediction.\n"
            "Choose with --prediction-column. If each is a model, use --axes sample,model."
        )
    whole = [column.name for column in columns if not column.fractional]
    if len(whole) == 1 < len(columns) and not hints.classes:
        raise InputError(
            f"{sheet.name}: column {whole[0]!r} is the only one with classes, and could be the "
            f"label.\nIf so, use --label-column {shlex.quote(whole[0])}. If each column is a "
            "model, use --axes sample,model."
        )


def prediction_or_label(where: str, column: str, why: str = "") -> InputError:
    return InputError(
        f"{where}: column {column!r} is named like the true class, but "
        f"{why or 'no other column is a prediction'}.\nIf it is the prediction, use "
        f"--prediction-column {shlex.quote(column)}. For a file of true classes, use --labels."
    )


def _could_predict(column: Column, outputs: list[Output], hints: Hints) -> bool:
    """Whether a column beside named models looks like one more."""
    if words.names_labels(column.name) or words.says(column.name, _GRADES):
        return False
    if words.model_name(column.name, words.LABEL) in {output.model for output in outputs}:
        return True
    named = (label for output in outputs if output.width > 1 for label in output.classes or ())
    known = set(map(loose_key, hints.classes or named))
    # Where the models say so in their names, a plain share or flag is a feature.
    marked = all(words.says(output.origin[0], _MARKS) for output in outputs)
    if column.fractional:
        return not marked and len(known) <= 2 and column.inside_unit
    if marked and (column.inside_unit or not known):
        return False
    shared = sum(loose_key(value) in known for value in column.distinct)
    return 2 * shared > len(column.distinct) if known else 2 * len(column.distinct) <= len(column)
