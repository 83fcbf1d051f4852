"""Settle the pool's classes, and put every model's output in their terms and order."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_codes, class_key, sort_classes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.io import cells, class_order
from prune_cli.io.importers.class_columns import is_run, loose_key, spellings
from prune_cli.io.importers.options import ImportOptions
from prune_cli.io.importers.outputs import Output
from prune_cli.io.importers.raw_tables import Column
from prune_cli.io.importers.score_order import evident_order, shown_order

NO_ANSWER = "(no answer)"
_IGNORE_MARKS = {-9999, -999, -99, -1, 255}
# Beyond this many probabilities a model, a class with a confidence stays a class.
_MOST_SPREAD = 2**26


@dataclass(frozen=True)
class Matched:
    """``named`` is false if the classes are mere positions, which a selection may yet name."""

    classes: list[Label]
    named: bool
    labels: Any
    columns: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def match_classes(
    outputs: Sequence[Output], label: Column | None, labels_file: str, options: ImportOptions
) -> Matched:
    truth = list(sort_classes(label.distinct if label else ()))
    given: Sequence[Label] = options.classes or ()
    spelled = [name for name in truth if type(name) is not int or not class_order.are_words(given)]
    given = given and class_order.declared_classes("--classes", given, spelled)
    scored = [output for output in outputs if output.width and not output.confidence]
    shown = None if given else evident_order(scored, truth)
    notes = (
        [f"The files put the classes in the order {examples(shown)}."]
        if shown and shown != truth
        else []
    )
    order = list(given or shown or ())
    by_model = {
        output.model: output for output in _name_scores(scored, order or truth, bool(order))
    }
    named = [name for o in by_model.values() if o.width > 1 for name in o.classes or ()]
    for output in () if order else outputs:
        _refuse_other_coding(output, truth or named)
    seen = sort_classes([*truth, *named, *(name for o in outputs for name in o.predicted)])
    classes = order or list(sort_classes(_same_type(seen)))
    positional = [o for o in by_model.values() if o.width == 1 or not o.classes]
    if positional and not order:
        first, width = positional[0], max(2, positional[0].width)
        if len(truth) > width:
            _require_width(first, truth)
        classes, notice = class_order.position_classes(first.file, width, classes, ())
        notes += [notice] if notice else []
    class_order.require_few_classes(outputs[0].file, len(classes))
    known = bool(truth or order) or classes != list(range(len(classes)))
    silent = {
        o.model: count for o in outputs if o.model not in by_model and (count := o.missing().sum())
    }
    numbered = all(isinstance(name, int) for name in classes)
    blank = [min(0, *map(int, classes)) - 1 if numbered else NO_ANSWER] if silent else []
    pool = _same_type([*classes, *blank])
    notes += [
        f"Model {m!r}: {n:,} missing answers become class {pool[-1]!r}." for m, n in silent.items()
    ]
    labels = label and pa.array(pool).take(_codes(label.values, pool, f"{labels_file}: a label"))
    matched = Matched(
        pool, bool(order) or (known and any(o.width for o in outputs)), labels, {}, notes
    )
    for output in outputs:
        if output.model in by_model:
            matched.columns[output.model] = _placed(by_model[output.model], classes, matched)
        else:
            matched.columns[output.model] = _answers(output, len(classes), matched)
    answered = {*named, *(name for output in outputs for name in output.predicted)}
    for mark in () if positional else sorted(_IGNORE_MARKS.intersection(truth) - answered):
        matched.warnings.append(
            f"No model predicts label {mark}. If it marks rows to ignore, use --drop-label {mark}."
        )
    if alike := spelled_alike(pool):
        notes.append(f"Counted as different classes: {describe_spellings(alike)}.")
    if not matched.named and any(output.width == 1 for output in scored):
        notes.append("A single score is read as the probability of the second class.")
    return matched


def match_labels(
    outputs: Sequence[Output], label: Column | None, options: ImportOptions
) -> Matched:
    """For multilabel: the same labels in every model, by name where both sides have names."""
    own = label.classes if label else None
    named = (c for c in (own, *(output.classes for output in outputs)) if c and not is_run(c))
    classes = list(options.classes or next(named, own) or range(outputs[0].width))

    def places(names: Sequence[Label] | None, width: int, where: str) -> list[int]:
        keys = list(map(loose_key, names or ()))
        if sorted(keys) == sorted(map(loose_key, classes)):
            return [keys.index(loose_key(name)) for name in classes]
        if width != len(classes) or not (names is None or is_run(names)):
            raise InputError(
                f"{where}, row 0: has {width or 1} values a sample ({examples(names or ['...'])}), "
                f"and there are {len(classes)} labels: {examples(classes)}.\nGive each a value "
                "for every label, or check --task."
            )
        return list(range(width))

    columns = {}
    for output in outputs:
        order = places(output.classes, output.width, f"{output.file}: model {output.model!r}")
        columns[output.model] = np.asarray(output.scores)[:, order]
    marks = None
    if label and own:
        sets, index = cells.distinct(label.saved)
        keys = [loose_key(own[k]) for k in places(own, len(own), f"The labels in {label.name}")]
        marks = np.array([np.isin(keys, json.loads(text)) for text in sets], np.int8)[index]
    return Matched(classes, classes != list(range(len(classes))), marks, columns)


def _name_scores(outputs: Sequence[Output], known: Sequence[Label], given: bool) -> list[Output]:
    """Spell each score's class as the labels do, or forget names that only number the columns."""
    spelling, keys, result = spellings(known), class_codes(known), []
    singles = [output.classes[0] for output in outputs if output.width == 1 and output.classes]
    # Beside "prob_2" in another file, "prob_0" numbers a model.
    numbered = len({name for name in singles if isinstance(name, int)}) > 2
    for output in outputs:
        names, shown = output.classes or (), shown_order(output) or ()
        if shown and keys.keys() == class_codes(shown).keys():
            names = shown[-output.width :]
        elif output.width == 1 and numbered:
            names = ()
        if len(spellings(names)) == len(names):
            names = tuple(
                name if class_key(name) in keys else spelling.setdefault(loose_key(name), name)
                for name in names
            )
        shared = sum(class_key(name) in keys for name in names)
        if known and output.width > 1 and shared < len(names):
            fits = len(names) == len(known)
            if (is_run(names) and (fits or not shared)) or (given and fits and not shared):
                names = ()
            elif given or not shared:
                numbers = not given and keys.keys() <= set(map(str, range(len(names))))
                order = "those numbers" if numbers else "the columns"
                raise output.error(
                    f"has scores for {examples(names)}, and the classes are {examples(known)}.\n"
                    f"List the classes, in the order of {order}, with --classes."
                )
        result.append(replace(output, classes=names or None))
    return result


def _refuse_other_coding(output: Output, known: Sequence[Label]) -> None:
    if (
        known
        and output.predicted
        and class_codes(known).keys().isdisjoint(class_codes(output.predicted))
    ):
        advice = (
            "If those are positions, name the classes with --classes. If it is not a model, leave "
            "it out with --exclude."
        )
        if alike := spelled_alike([*output.predicted, *known]):
            advice = f"Spell {describe_spellings(alike)} alike."
        raise output.error(
            f"predicts {examples(output.predicted, 3)}, and the classes are {examples(known, 3)}."
            f"\n{advice}"
        )


def _same_type(classes: Iterable[Label]) -> list[Label]:
    """A column has one type: text if any class is text, else booleans, else integers."""
    classes = list(classes)
    if any(isinstance(label, str) for label in classes):
        return [label if isinstance(label, str) else class_key(label) for label in classes]
    if all(isinstance(label, bool) for label in classes):
        return classes
    small = all(abs(float(label)) < 2**63 for label in classes)
    return [int(label) if small else class_key(label) for label in classes]


def _codes(array: Any, classes: list[Label], where: str) -> Array:
    """Each cell's position; the last for a missing one. Integers may be positions already."""
    values, index = cells.distinct(array)
    codes = class_codes(classes)
    if class_order.are_words(classes):
        positions = {str(code): code for code in range(len(classes))}
        codes = positions if pa.types.is_integer(array.type) else positions | codes
    if unknown := [v for v in values if v is not None and class_key(v) not in codes]:
        raise InputError(
            f"{where}: {examples(unknown, 3)} is not among the classes, {examples(classes)}.\n"
            "List them all with --classes."
        )
    places = [len(classes) - 1 if value is None else codes[class_key(value)] for value in values]
    return np.asarray(np.array(places, np.int32)[index])


def _answers(output: Output, n_classes: int, matched: Matched) -> Any:
    """The votes in the pool's spelling or, with a confidence, the rest of it spread evenly."""
    codes = _codes(output.votes, matched.classes, f"{output.file}: model {output.model!r}")
    if output.scores is None or n_classes < 2 or len(codes) * n_classes > _MOST_SPREAD:
        if output.confidence:
            matched.notes.append(f"Model {output.model!r}: only its classes are kept.")
        return pa.array(matched.classes).take(codes)
    # Even with a low or missing confidence, the answer must stay the likeliest class.
    sure = np.nan_to_num(output.scores[:, 0]).clip(1 / n_classes + 1e-5, 1)
    spread = np.zeros((len(codes), len(matched.classes)))
    spread[:, :n_classes] = ((1 - sure) / (n_classes - (codes < n_classes)))[:, None]
    spread[np.arange(len(codes)), codes] = sure
    matched.notes.append("A class with a confidence leaves the rest evenly to the other classes.")
    return spread


def _require_width(output: Output, classes: Sequence[Label]) -> None:
    width = max(2, output.width)
    if width != len(classes):
        extra = [name for name in classes if name not in range(width)]
        advice = "Name its columns after their classes, or choose others with --prediction-column."
        if len(extra) == len(classes) - width == 1 and extra[0] != width:
            advice = f"If {extra[0]!r} marks rows to ignore, use --drop-label {extra[0]}."
        if alike := spelled_alike(classes):
            advice = f"Spell {describe_spellings(alike)} alike."
        raise output.error(
            f"has {output.width} score{'s' * (output.width > 1)} a sample in {output.described}, "
            f"and there are {len(classes)} classes: {examples(classes)}.\n{advice} If it predicts "
            "a number, use --task regression."
        )


def _placed(output: Output, classes: list[Label], matched: Matched) -> Array:
    """The scores in the order of the classes, with zeros for those that the model lacks."""
    scores, names, codes = output.scores, output.classes, class_codes(classes)
    assert scores is not None
    if output.width == 1 or names is None:
        _require_width(output, classes)
    if output.width == 1 and names and codes.get(class_key(names[0])) == 0:
        scores = 1 - scores
        matched.notes.append(
            f"Model {output.model!r}: {output.described} is read as the probability of the first "
            f"class, {classes[0]!r}."
        )
    placed = np.hstack([1 - scores, scores]) if output.width == 1 else scores
    order = class_codes(names if names and output.width > 1 else classes)
    if list(order) != list(class_codes(matched.classes)):
        scores = np.zeros((len(scores), len(matched.classes)), scores.dtype)
        scores[:, [codes[key] for key in order]] = placed
        placed = scores
    if lacking := [label for label in classes if class_key(label) not in order]:
        matched.notes.append(f"Model {output.model!r} lacks class {examples(lacking)}: it gets 0.")
    if (
        output.votes is not None
        and class_codes(Column("", output.votes).distinct).keys() <= codes.keys()
    ):
        own = placed[np.arange(len(placed)), _codes(output.votes, classes, "")]
        if count := np.sum((own < placed.max(axis=1) - 1e-6) & ~cells.missing(output.votes)):
            matched.warnings.append(
                f"Model {output.model!r}: the saved class is not the one with the largest score "
                f"in {count:,} of {len(own):,} rows. The scores are used. To use the classes, "
                "name them with --prediction-column."
            )
    return scores[:, 0] if scores.shape[1] == 1 else scores
