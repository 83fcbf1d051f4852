"""Open predictions: settle what every column means, and hand back a pool that streams."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.budget import per_model
from prune_cli.core.classes import Label, class_codes, class_key, sort_classes
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.predictions import MAX_MODELS, Predictions
from prune_cli.core.runner import Runner
from prune_cli.core.selection import Selection
from prune_cli.core.settings import MAX_FOLDS
from prune_cli.core.source import ReadOptions
from prune_cli.io import cells, class_order
from prune_cli.io.files import Input
from prune_cli.io.parquet import layouts, survey
from prune_cli.io.parquet.contents import Contents, find_contents
from prune_cli.io.parquet.decode import LARGEST, Plan, TablePart
from prune_cli.io.parquet.layouts import WideTable
from prune_cli.io.parquet.roles import Roles, filter_models
from prune_cli.io.score_kinds import SCORE_KINDS, not_a_model


@dataclass(frozen=True)
class Reader:
    """A way to open pools.

    Attributes
    ----------
    like : read the models of this selection's pool, with its classes in its order
    kept_only : read only the models that ``like`` keeps, and no labels
    lenient : let bad cells through, recorded in each batch's ``faults``
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    runner: Runner = field(default_factory=Runner)
    like: Selection | None = None
    kept_only: bool = False
    lenient: bool = False

    def open(self, source: Input) -> Predictions:
        table = layouts.from_files(source.name, source.files(), self.options, self._inherited)
        return replace(self._pool(table), path=source.path, origin=source)

    def open_table(self, table: Any, name: str = "predictions") -> Predictions:
        """A pool from an Arrow table in any of the three layouts."""
        wide = layouts.from_table(name, table, self.options, self._inherited)
        return replace(self._pool(wide), origin=table)

    @property
    def _inherited(self) -> ReadOptions:
        return self.like.source.options if self.like else ReadOptions()

    def _pool(self, table: WideTable) -> Predictions:
        if self.options.scores not in (None, *SCORE_KINDS):
            raise OptionError(f"--scores must be one of {examples(SCORE_KINDS)}.")
        models, roles = self._models(table), self._roles(table)
        described = [column for column in (roles.label, roles.fold) if column]
        by_chunk = survey.count_values(table, described, self.runner)
        seen = survey.merge_counts(by_chunk)
        labels = seen.get(roles.label or "", Counter())
        class_order.require_class_labels(table.name, roles.label or "", labels)
        folds = sort_classes(seen.get(roles.fold or "", ()))
        if len(folds) > MAX_FOLDS:
            raise InputError(
                f"{table.name}: column {roles.fold!r} has more than {MAX_FOLDS} folds, the limit."
            )
        table = replace(table, roles=replace(roles, label=roles.label if labels else None))
        _require_weight(table)
        options = replace(self.options, scores=self.options.scores or self._inherited.scores)
        if options.classes is None and table.metadata.classes is None:
            options = replace(options, classes=self._inherited.classes)
        expected = self.like.classes if self.like else ()
        contents = find_contents(
            table, models, labels, options, expected, self.runner, lenient=self.lenient
        )
        classes = contents.classes
        if expected:
            classes = class_order.align_classes(
                table.name, classes, expected, have_scores=bool(contents.widths)
            )
        plan = self._plan(table, contents, classes, folds, options.scores)
        parts = tuple(
            TablePart(chunk, plan, _label_counts(counts.get(roles.label or "", {}), plan))
            for chunk, counts in zip(table.chunks, by_chunk, strict=True)
        )
        return Predictions(
            name=table.name,
            models=tuple(models),
            classes=tuple(classes),
            kinds=tuple(contents.kinds.values()),
            n_samples=table.n_rows,
            labelled=bool(labels),
            parts=parts,
            precise=plan.precise,
            n_folds=len(folds),
            model_weights=self._model_weights(table, models),
            declared_combine=table.metadata.combine if table.metadata.combine != "sum" else None,
            options=self.options,
            notices=contents.notices,
            runner=self.runner,
        )

    def _models(self, table: WideTable) -> list[str]:
        models = filter_models(table.roles.others, self.options, table.name)
        if self.like:
            present = set(models)
            if missing := [name for name in self.like.names if name not in present]:
                raise InputError(
                    f"{table.name}: lacks the selection's model {examples(missing)}. "
                    f"It has {examples(models)}."
                )
            pool = [member.name for member in self.like.pool] or models
            wanted = self.like.names if self.kept_only else [*pool, *self.like.names]
            models = [name for name in dict.fromkeys(wanted) if name in present]
        if not models:
            raise InputError(f"{table.name}: has no model columns.")
        if len(models) > MAX_MODELS:
            raise InputError(
                f"{table.name}: has {len(models):,} models, and the limit is {MAX_MODELS:,}.\n"
                "Narrow the pool with --models or --exclude."
            )
        for name in models:
            kind = table.types[name]
            scores = cells.is_list(kind) and cells.is_number(cells.item_type(kind))
            if not (scores or cells.is_scalar(kind)):
                raise not_a_model(table.name, name, f"has type {kind}, which no model gives")
        return models

    def _roles(self, table: WideTable) -> Roles:
        roles = table.roles
        if self.kept_only:
            roles = replace(roles, label=None, weight=None, fold=None)
        if roles.label and cells.is_list(table.types[roles.label]):
            raise InputError(
                f"{table.name}: column {roles.label!r} holds lists. Multilabel targets are not "
                "supported; give one class per sample."
            )
        for column in (roles.label, roles.fold, roles.weight, roles.base_margin):
            if column is None:
                continue
            kind, numeric = table.types[column], column in (roles.weight, roles.base_margin)
            shaped = cells.is_scalar(kind) or column == roles.base_margin
            if not shaped or (numeric and not cells.is_number(cells.item_type(kind))):
                raise InputError(f"{table.name}: column {column!r} cannot have type {kind}.")
        return roles

    def _plan(
        self,
        table: WideTable,
        contents: Contents,
        classes: list[Label],
        folds: tuple[Label, ...],
        scores: str | None,
    ) -> Plan:
        codes, stored = class_codes(classes), class_codes(contents.classes)
        reordered = contents.widths and list(codes) != list(stored)
        named = contents.declared and not any(key.lstrip("-").isdigit() for key in codes)
        narrow = (pa.float16(), pa.float32())
        return Plan(
            roles=table.roles,
            kinds=contents.kinds,
            widths=contents.widths,
            codes=codes,
            aliases={str(place): codes[key] for key, place in stored.items()} if named else {},
            order=tuple(stored[key] for key in codes) if reordered else None,
            fold_codes=class_codes(folds),
            precise=table.roles.base_margin is not None
            or any(cells.item_type(table.types[name]) not in narrow for name in contents.widths),
            rescale=scores == "probabilities",
            lenient=self.lenient,
        )

    def _model_weights(self, table: WideTable, models: list[str]) -> tuple[float, ...] | None:
        given = self.options.model_weights or table.metadata.model_weights
        if given is None or self.kept_only:
            return None
        weights = per_model(given, models, "vote weight")
        if not weights.all():
            raise InputError(
                f"{table.name}: model {models[int(weights.argmin())]!r} has vote weight 0.\n"
                "Leave it out with --exclude."
            )
        return tuple(weights.tolist())


def _label_counts(values: dict[Any, int], plan: Plan) -> dict[int, int]:
    counts: Counter[int] = Counter()
    for value, count in values.items():
        counts[0 if value is None else plan.lookup.get(class_key(value), 0)] += count
    return counts


def _require_weight(table: WideTable) -> None:
    if (column := table.roles.weight) is None:
        return
    pieces = (arrays[column] for chunk in table.chunks for arrays in chunk.read([column], 2**16))
    if not any(np.any((w > 0) & (w < LARGEST)) for w in map(cells.numbers, pieces)):
        raise InputError(f"{table.name}: column {column!r} holds no usable weight above 0.")
