"""Work out each model's kind and the pool's classes, reading as little as will settle them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_codes, class_key, sort_classes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.runner import Runner
from prune_cli.core.selection import Selection
from prune_cli.core.source import ReadOptions
from prune_cli.core.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task
from prune_cli.io import cells, class_order, score_kinds
from prune_cli.io.parquet import survey
from prune_cli.io.parquet.layouts import WideTable

# Fewer logits than this may all lie within 0..1 by chance.
_TELLING_ROWS = 20


@dataclass(frozen=True)
class Contents:
    """``classes`` is in list order; ``positional`` says that numbers are positions in it."""

    kinds: dict[str, str]
    widths: dict[str, int]
    classes: list[Label]
    positional: bool = False


@dataclass
class Inspector:
    """Looks at a table's first rows and distinct values, and notes what it has to assume."""

    table: WideTable
    models: list[str]
    labels: survey.Values
    options: ReadOptions
    like: Selection | None
    runner: Runner
    lenient: bool
    notices: list[str] = field(default_factory=list)

    def contents(self, task: Task) -> Contents:
        by_task = {CLASSIFICATION: self.classes, REGRESSION: self.values, MULTILABEL: self.tags}
        found = by_task[task]()
        for name, kind in found.kinds.items():
            if self.recorded.get(name, kind) != kind:
                self.notices.append(
                    f"Model {name!r} is read as {kind}; for the selection it gave "
                    f"{self.recorded[name]}."
                )
        logits = [n for n, kind in found.kinds.items() if kind == "logits"]
        if not self.scores and (logits := [n for n in logits if n not in self.recorded]):
            who = f"Model {examples(logits, 3)}: these are"
            self.notices.insert(
                0,
                f"{'All models give' if logits == self.models else who} logits, so "
                f"{'softmax' if task.exclusive else 'a sigmoid'} is applied.",
            )
        return found

    @property
    def inherited(self) -> ReadOptions:
        return self.like.source.options if self.like else ReadOptions()

    @property
    def scores(self) -> str | None:
        return self.options.scores or self.inherited.scores

    @property
    def expected(self) -> Sequence[Label]:
        return self.like.classes if self.like else ()

    @cached_property
    def recorded(self) -> dict[str, str]:
        """The selection's kinds, unless a ``--scores`` other than its own overrules them."""
        if not self.like or self.scores != self.inherited.scores:
            return {}
        return {model.name: model.kind for model in self.like.pool + self.like.models if model.kind}

    @cached_property
    def names(self) -> Sequence[Label] | None:
        """The classes that a flag, the metadata or the selection's flag lists."""
        for names in (self.options.classes, self.table.metadata.classes):
            if names is not None:
                return names
        if self.inherited.classes:
            self.notices.append(
                f"The selection's --classes is used for this file too: "
                f"{examples(self.inherited.classes)}. If its order differs, give --classes."
            )
        return self.inherited.classes

    def values(self) -> Contents:
        """Regression: one number in every column."""
        head = self._numeric_head(REGRESSION)
        for name, array in head.items():
            if (width := score_kinds.list_width(array)) > 1:
                raise self.table.error(name, 0, f"has {width} numbers, and regression needs one")
        kind = "margins" if self.table.roles.base_margin else "values"
        return Contents(dict.fromkeys(self.models, kind), dict.fromkeys(head, 1), [])

    def tags(self) -> Contents:
        """Multilabel: a list of the same length in every column."""
        where, head = self.table.name, self._numeric_head(MULTILABEL)
        for name, array in head.items():
            if not cells.is_list(array.type):
                raise self.table.error(name, 0, "has one number, and multilabel needs a list")
        scored = {name: head[name] for name in self.models}
        width = score_kinds.common_width(where, scored)
        class_order.require_few_classes(where, width)
        names = self.names or self.expected or range(width)
        if len(names) != width:
            detail = f"has {width} scores for the {len(names)} labels {examples(names)}"
            raise self.table.error(self.models[0], 0, detail)
        if not self.names and list(names) != list(range(width)):
            self.notices.append(f"Lists are read in the selection's order: {examples(names)}.")
        if self.table.roles.base_margin:
            found = dict.fromkeys(self.models, "margins")
        else:
            found = self._score_kinds(scored, MULTILABEL)
        classes = class_order.declared_classes(where, names, ())
        return Contents(found, dict.fromkeys(head, width), classes)

    def classes(self) -> Contents:
        """Classification: classes, or scores for each."""
        where, base, names = self.table.name, self.table.roles.base_margin, self.names
        labels, expected = self.labels, self.expected
        positional = bool(names) and all(map(_is_word, names or ()))
        if base:
            head = self._margin_head(base)
        else:
            head = self._score_head(range(len(names or ())) if positional else names)
        width = max(2, score_kinds.common_width(where, head)) if head else 0
        found = dict.fromkeys(self.models, "margins" if base else "classes")
        if not base:
            found |= self._score_kinds(head, CLASSIFICATION)
        class_order.require_few_classes(where, max(width, len(names or ()), len(labels)))
        voters = [name for name in self.models if found[name] == "classes"]
        notice = None
        if names is not None:
            spellings = [v for v in labels if isinstance(v, bool | str) or not positional]
            classes = class_order.declared_classes(where, names, spellings)
            if head and len(classes) != width:
                raise InputError(
                    f"{where}: {len(classes)} classes are named, and model {list(head)[-1]!r} "
                    f"gives scores for {width}.\nList them all with --classes."
                )
        elif head:
            seen = labels or self._predicted(voters, labels)
            classes, notice = class_order.position_classes(where, width, seen, expected)
        else:
            predicted = self._predicted(voters, labels or Counter(expected))
            classes = list(sort_classes([*(labels or expected), *predicted]))
            class_order.require_few_classes(where, len(classes))
            if not classes:
                raise self.table.error(self.models[0], 0, "the value is missing")
            truth = class_codes(labels)
            if labels and (never := [c for c in classes if class_key(c) not in truth]):
                notice = f"Predicted, but never the label: {examples(never)}."
        self.notices += [notice] if notice else []
        widths = {name: score_kinds.list_width(array) for name, array in head.items()}
        return Contents(found, widths, classes, positional)

    def _numeric_head(self, task: Task) -> dict[str, Any]:
        columns = [*filter(None, (self.table.roles.label, self.table.roles.base_margin))]
        head = survey.read_head(self.table, [*columns, *self.models])
        for name, array in head.items():
            if not cells.is_number(cells.item_type(array.type)):
                detail = f"holds {array[0].as_py()!r}, and {task.name} needs numbers"
                raise self.table.error(name, 0, detail)
        return head

    def _margin_head(self, base: str) -> dict[str, Any]:
        where, head = self.table.name, survey.read_head(self.table, [base, *self.models])
        for name, array in head.items():
            if not cells.is_number(cells.item_type(array.type)):
                raise score_kinds.not_a_model(
                    where, name, "is not numeric, so it is no boosting round"
                )
            if score_kinds.list_width(array) != score_kinds.list_width(head[base]):
                raise score_kinds.not_a_model(where, name, "does not have the shape of base_margin")
        return head

    def _score_head(self, names: Sequence[Label] | None) -> dict[str, Any]:
        """The first rows of the columns that hold scores rather than classes."""
        table, keys = self.table, class_codes(names or self.labels or self.expected).keys()
        floats = [name for name in self.models if cells.is_real(table.types[name])]
        lists = [name for name in self.models if cells.is_list(table.types[name])]
        head = survey.read_head(table, lists + floats)
        whole = [name for name in floats if not cells.fractions(cells.numbers(head[name])).any()]
        values = survey.merge_counts(survey.count_values(table, whole, self.runner))
        for name in floats:
            if name in values and not cells.fractions(np.array(list(values[name]))).any():
                held = class_codes(values[name]).keys()
                certain = held <= {"0", "1"} and not held <= keys and len(keys) == 2
                usual = "scores" if self.scores or certain else "classes"
                if len(keys) > 2 or self.recorded.get(name, usual) == "classes":
                    del head[name]
            elif len(keys) > 2:
                row, value = survey.first_fraction(table, name) or (0, np.nan)
                detail = f"one fraction, {value:.4g}, cannot describe {len(keys)} classes"
                raise table.error(name, row, detail)
        return {name: head[name] for name in self.models if name in head}

    def _score_kinds(self, head: dict[str, Any], task: Task) -> dict[str, str]:
        """Probabilities or logits: as recorded, else as they look, else as ``--scores`` says."""
        evident = {name: _evident_kind(array, task) for name, array in head.items()}
        forced = self.scores == "logits" and self._all_look_like_probabilities(evident, task)
        found, doubtful = {}, {}
        for name, kind in evident.items():
            recorded = self.recorded.get(name)
            if recorded == "logits" and kind == "probabilities":
                summed = task.exclusive and score_kinds.list_width(head[name]) > 1
                flagged = self.scores == "logits" and "probabilities" not in self.recorded.values()
                telling = summed or len(head[name]) >= _TELLING_ROWS
                found[name] = kind if telling and not flagged else recorded
                if telling and flagged and not self.options.scores:
                    self.notices.append(
                        f"Model {name!r} looks like probabilities, but is read as logits, as it "
                        "was for the selection. If it is not, use --scores probabilities."
                    )
            elif recorded in score_kinds.SCORE_KINDS:
                found[name] = (None if self.scores else kind) or recorded
            elif kind == "probabilities":
                found[name] = "logits" if forced else kind
            elif task.exclusive:
                doubtful[name] = head[name]
            else:
                found[name] = self.scores or kind or "probabilities"
        found |= score_kinds.score_kinds(
            self.table.name, doubtful, self.scores, lenient=self.lenient
        )
        return {name: found[name] for name in head}

    def _all_look_like_probabilities(self, evident: dict[str, str | None], task: Task) -> bool:
        """Judged on the selection's whole pool, so that it does not matter which are read."""
        types = self.table.types
        others = {model.name for model in self.like.pool} - set(self.models) if self.like else set()
        if set(evident.values()) != {"probabilities"}:
            return False
        if others - types.keys() and not self.options.scores:
            self.notices += [] if self.recorded else ["The scores are read as probabilities."]
            return False
        scored = [n for n in others & types.keys() if cells.is_real(cells.item_type(types[n]))]
        head = survey.read_head(self.table, scored)
        return all(_evident_kind(array, task) == "probabilities" for array in head.values())

    def _predicted(self, voters: list[str], labels: survey.Values) -> list[Label]:
        """The classes that the models name, leaving out columns proven to name only labels."""
        table, unproven = self.table, voters
        if labels and all(type(label) is int for label in labels):
            low, high = min(labels), max(labels)
            if high - low + 1 == len(labels):
                proven = survey.within_range(table, voters, low, high)
                unproven = [name for name in voters if name not in proven]
        predicted = survey.merge_counts(survey.count_values(table, unproven, self.runner))
        for name, values in predicted.items():
            if any(isinstance(value, float) and not np.isfinite(value) for value in values):
                raise score_kinds.not_a_model(table.name, name, "holds an infinite value")
        score_kinds.refuse_strays(table.name, predicted, labels, len(voters))
        return [value for values in predicted.values() for value in values]


def _is_word(name: Label) -> bool:
    return not class_key(name).lstrip("-").isdigit() or (isinstance(name, str) and name.isalpha())


def _evident_kind(array: Any, task: Task) -> str | None:
    rows: Array = cells.score_rows(array, score_kinds.list_width(array))[0]
    if task.exclusive:
        return score_kinds.evident_kind(rows)
    independent = score_kinds.evident_kind(rows.reshape(-1, 1))
    return independent or ("logits" if cells.fractions(rows).any() and (rows < 0).any() else None)
