"""Work out each model's kind and the pool's classes, reading as little as will settle them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prune_cli.core.classes import Label, class_codes, class_key, sort_classes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.runner import Runner
from prune_cli.core.selection import Selection
from prune_cli.core.source import ReadOptions
from prune_cli.core.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task
from prune_cli.io import cells, class_order, score_kinds
from prune_cli.io.parquet import survey
from prune_cli.io.parquet.layouts import WideTable
from prune_cli.io.parquet.model_kinds import KindFinder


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
    finder: KindFinder
    notices: list[str]

    def contents(self, task: Task) -> Contents:
        by_task = {
            CLASSIFICATION: self.classification,
            REGRESSION: self.regression,
            MULTILABEL: self.multilabel,
        }
        found = by_task[task]()
        self.finder.note(found.kinds)
        return found

    @property
    def expected(self) -> Sequence[Label]:
        return self.like.classes if self.like else ()

    def names(self) -> Sequence[Label] | None:
        """The classes that a flag, the metadata or the selection's flag lists."""
        for names in (self.options.classes, self.table.metadata.classes):
            if names is not None:
                return names
        if names := self.like.source.options.classes if self.like else None:
            self.notices.append(
                f"The selection's --classes is used for this file too: {examples(names)}. "
                "If its order differs, give --classes."
            )
        return names

    def regression(self) -> Contents:
        """One number in every column."""
        head = self._numeric_head(self.table.roles.label, "regression")
        for name, array in head.items():
            if (width := score_kinds.list_width(array)) > 1:
                raise self.table.error(name, 0, f"has {width} numbers, and regression needs one")
        kind = "margins" if self.table.roles.base_margin else "values"
        return Contents(dict.fromkeys(self.models, kind), dict.fromkeys(head, 1), [])

    def multilabel(self) -> Contents:
        """A list of the same length in every column."""
        where, head = self.table.name, self._numeric_head(self.table.roles.label, "multilabel")
        for name, array in head.items():
            if not cells.is_list(array.type):
                raise self.table.error(name, 0, "has one number, and multilabel needs a list")
        scored = {name: head[name] for name in self.models}
        width = score_kinds.common_width(where, scored)
        class_order.require_few_classes(where, width)
        named = self.names()
        names = named or self.expected or range(width)
        if len(names) != width:
            detail = f"has {width} scores for the {len(names)} labels {examples(names)}"
            raise self.table.error(self.models[0], 0, detail)
        if not named and list(names) != list(range(width)):
            self.notices.append(f"Lists are read in the selection's order: {examples(names)}.")
        found = dict.fromkeys(self.models, "margins")
        found |= {} if self.table.roles.base_margin else self.finder.kinds(scored)
        classes = class_order.declared_classes(where, names, ())
        return Contents(found, dict.fromkeys(head, width), classes)

    def classification(self) -> Contents:
        """Classes, or scores for each."""
        where, base, names = self.table.name, self.table.roles.base_margin, self.names()
        labels, expected = self.labels, self.expected
        positional = bool(names) and class_order.are_words(names or ())
        found = dict.fromkeys(self.models, "margins" if base else "classes")
        if base:
            head = self._numeric_head(None, "a boosting round")
        else:
            head = self._score_head(range(len(names or ())) if positional else names)
        widths = {name: score_kinds.list_width(array) for name, array in head.items()}
        if base and (odd := [name for name in widths if widths[name] != widths[base]]):
            raise self.table.error(odd[0], 0, "does not have the shape of base_margin")
        width = max(2, score_kinds.common_width(where, head)) if head else 0
        found |= {} if base else self.finder.kinds(head)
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
        return Contents(found, widths, classes, positional)

    def _numeric_head(self, label: str | None, purpose: str) -> dict[str, Any]:
        columns = [*filter(None, (label, self.table.roles.base_margin)), *self.models]
        head = survey.read_head(self.table, columns)
        for name, array in head.items():
            if not cells.is_number(cells.item_type(array.type)):
                detail = f"holds {array[0].as_py()!r}, and {purpose} needs numbers"
                raise self.table.error(name, 0, detail)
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
                usual = "scores" if self.finder.scores or certain else "classes"
                if len(keys) > 2 or self.finder.recorded.get(name, usual) == "classes":
                    del head[name]
            elif len(keys) > 2:
                row, value = survey.first_fraction(table, name) or (0, np.nan)
                detail = f"one fraction, {value:.4g}, cannot describe {len(keys)} classes"
                raise table.error(name, row, detail)
        return {name: head[name] for name in self.models if name in head}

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
