"""What goes in the columns of a sample submission: which class, as a label or a probability."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.classes import Label, class_key
from prune_cli.core.errors import InputError, examples
from prune_cli.core.metrics import metrics_of
from prune_cli.core.names import name_key
from prune_cli.core.predictions import Predictions
from prune_cli.core.selection import Selection
from prune_cli.io import cells


@dataclass
class Submission:
    """``notes`` say what each column holds, and ``warnings`` what had to be assumed.

    ``own_texts`` is the text that the sample file itself holds.
    """

    name: str
    table: Any
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    own_texts: set[str] = field(default_factory=set)

    def fill(self, name: str, values: Any) -> None:
        self.table = self.table.set_column(self.table.column_names.index(name), name, [values])


def fill_classes(
    sample: Submission,
    targets: list[str],
    answers: Any,
    selection: Selection,
    predictions: Predictions,
    wanted: bool | None,
) -> None:
    classes, one_class = predictions.classes, predictions.task.arithmetic.chooses_class
    decisions, scored = answers["prediction"].chunk(0), "probabilities" in answers.column_names
    shown = {text for name in targets for text in map(str, sample.table[name].unique().to_pylist())}
    by_class = len(targets) > 1 or len(classes) == 1
    if wanted is None:
        wanted = _wants_probabilities(shown, selection, predictions, by_class=by_class)
        if scored and not wanted and _scores_probabilities(selection, predictions):
            sample.warnings.append(
                f"The selection was scored by {selection.metric} on its probabilities, but the "
                "sample holds classes, so classes are written. If the competition scores "
                "probabilities, give --values probabilities."
            )
    if wanted and not scored:
        raise InputError(
            f"{sample.name}: asks for probabilities, and the selection's models vote with "
            "predicted classes.\nSelect from their probabilities, or give --values classes."
        )
    if wanted:
        grid = cells.score_rows(answers["probabilities"].chunk(0), len(classes))[0]
    elif one_class:
        labels = decisions.to_pylist()
    else:
        grid = cells.score_rows(decisions, len(classes))[0]
    first, what = targets[0], "probabilities" if wanted else "predicted classes"
    if by_class:
        keys = np.array(list(map(class_key, labels))) if one_class and not wanted else None
        for name, code in zip(targets, _match_columns(sample, targets, predictions), strict=True):
            own = grid[:, code] if keys is None else 1 * (keys == class_key(classes[code]))
            sample.fill(name, pa.array(own))
    elif wanted:
        if not one_class or len(classes) != 2:
            raise InputError(
                f"{sample.name}: has one column, {first!r}, for the probabilities of "
                f"{len(classes):,} classes.\nFor predicted classes, give --values classes."
            )
        code = 0 if _named_class(first, classes) == 0 else 1
        sample.fill(first, pa.array(grid[:, code]))
        what = f"the probability of class {classes[code]!r}"
    elif one_class:
        sample.fill(first, pa.array(_spelled(sample, first, shown, labels, classes)))
    else:
        names = np.array(list(map(str, classes)))
        sample.fill(first, pa.array([" ".join(names[row > 0]) for row in grid]))
        what = "the predicted labels, with spaces between"
    hint = " --values changes that." if scored else ""
    sample.notes.append(f"Column {examples(targets, 3)} of the submission: {what}.{hint}")


def _wants_probabilities(
    shown: set[str], selection: Selection, predictions: Predictions, *, by_class: bool
) -> bool:
    """By the sample's cells; where all zeros or ones could mean either, by the metric."""
    classes, task = predictions.classes, predictions.task
    known = {class_key(label) for label in classes}
    numbers = [_number(text) for text in shown - {"", "None"}]
    if any(0 < number < 1 for number in numbers):
        return True
    if by_class and task.sums_to_one:
        return True
    if not set(numbers) <= {0, 1} or not (by_class or (task.sums_to_one and len(classes) == 2)):
        return False
    if not predictions.has_scores or selection.thresholds:
        return False
    if shown >= {"0", "1"} and (by_class or shown <= known):
        return False
    dotted = any(len(text) > 1 and text != "None" for text in shown)
    foreign = not by_class and bool(shown & {"0", "1"} - known)
    return dotted or foreign or _scores_probabilities(selection, predictions)


def _scores_probabilities(selection: Selection, predictions: Predictions) -> bool:
    metric = metrics_of(predictions.task).get(selection.metric)
    return bool(metric and metric.needs_outputs)


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def _named_class(name: str, classes: Sequence[Label]) -> int | None:
    """The class that a column is named for, alone or after a word such as ``prob_``."""
    keys = [name_key(class_key(label)) for label in classes]
    own = name_key(class_key(name))
    bare = re.sub(r"^(p|prob|proba|probability|class|is)[_.-]", "", own)
    return next((keys.index(text) for text in (own, bare) if keys.count(text) == 1), None)


def _match_columns(sample: Submission, targets: list[str], predictions: Predictions) -> list[int]:
    """The class of each column: by name; or by place, where the classes are only positions."""
    classes = predictions.classes
    exact = {class_key(label): code for code, label in enumerate(classes)}
    # What all the names start with, up to a separator or a number: "Class_" in Class_1, Class_2.
    prefix = re.fullmatch(r"(.*[_. -]|[^\d\n]*(?=\d)|).*(\n\1.*)*", "\n".join(targets))
    cut = prefix.end(1) if prefix else 0
    for codes in (
        [exact.get(class_key(name)) for name in targets],
        [_named_class(name, classes) for name in targets],
        [_named_class(name[cut:], classes) for name in targets],
    ):
        if len(codes) == len(classes) and set(codes) == set(exact.values()):
            return [code or 0 for code in codes]
    positions = list(exact) == list(map(str, range(len(targets))))
    from_one = [name[cut:] for name in targets] == list(map(str, range(1, len(targets) + 1)))
    if positions and (from_one or not (predictions.task.sums_to_one or exact.keys() & targets)):
        sample.warnings.append(
            f"The classes have only numbers, from 0, and are taken to be the columns of "
            f"{sample.name} in order: {examples(targets, 3)}."
        )
        return list(range(len(targets)))
    raise InputError(
        f"{sample.name}: its {len(targets)} columns {examples(targets)} are not the selection's "
        f"{len(classes)} classes, {examples(classes)}.\nName the classes as the sample does, with "
        "--classes when you import or select, or remove a column that takes no predictions."
    )


def _spelled(
    sample: Submission, name: str, shown: set[str], labels: list[Label], classes: Sequence[Label]
) -> list[Label]:
    """The predicted classes, with 0 and 1 or false and true written as the sample has them."""
    known = {class_key(label) for label in classes}
    words = {text for text in shown if text.lower() in ("true", "false")}
    if known == {"0", "1"} and (words or shown & known):
        case = next((f for f in (str.upper, str.lower) if words == set(map(f, words))), str.title)
        spelling = {"0": case("false"), "1": case("true")} if words else {"0": "0", "1": "1"}
        return [spelling[class_key(label)] for label in labels]
    strays = sorted(text for text in shown - {"", "None"} if class_key(text) not in known)
    if strays and not all(re.fullmatch(r"-?[01](\.0*)?", text) for text in strays):
        sample.warnings.append(
            f"Column {name!r} of {sample.name} holds {examples(strays, 3)}, and the selection's "
            f"classes are {examples(classes, 3)}. Check that those are what is asked for."
        )
    return labels
