"""A table of features, split into what a model reads and what describes the samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_codes, class_key
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.core.names import match_names
from prune_cli.estimators.ensemble import Ensemble
from prune_cli.estimators.feature_table import FeatureTable
from prune_cli.io import cells
from prune_cli.io.class_order import require_few_classes
from prune_cli.io.delimited import TextFormat
from prune_cli.io.parquet.decode import bad_weights
from prune_cli.io.tables import PLAIN_TEXT, is_index, is_parquet, read_cells, read_table
from prune_cli.io.text_cells import odd_number, refuse_ambiguous, typed


@dataclass(frozen=True, eq=False)
class SampleTable:
    """``data`` is the features, and ``written`` their cells if they come from a text file.

    ``target`` is the name of the ``labels``, for messages.
    """

    name: str
    data: Any
    labels: Any = None
    ids: Any = None
    weights: Any = None
    target: str = "y"
    written: Any = None

    def features(self, ensemble: Ensemble) -> FeatureTable:
        return FeatureTable.of(ensemble, self.data, self.name, self.written)

    def truth(self, ensemble: Ensemble, classes: Sequence[Label] | None) -> Array | None:
        """The labels as the model's task takes them: positions, numbers, or rows of 0 and 1."""
        family = ensemble.family
        if self.labels is None:
            return None
        if classes:
            return self.label_positions(classes, ensemble.name)
        return self.label_rows(family.n_outputs) if family.task.discrete else self.values()

    def values(self) -> Array:
        """The labels of a regression."""
        labels = typed(self.labels, amounts=True)
        if not cells.is_number(labels.type):
            row = odd_number(list(map(str, labels.to_pylist())))
            raise self._error(row, f"{labels[row].as_py()!r} is not a number")
        values: Array = np.asarray(labels.cast(pa.float64(), safe=False))
        if (bad := ~np.isfinite(values)).any():
            raise self._error(int(bad.argmax()), "the target is missing or infinite")
        return values

    def label_rows(self, width: int | None = None) -> Array:
        """The labels of a multilabel task, (n_samples, n_labels)."""
        rows = self.labels.to_pylist()
        width = width or (len(rows[0]) if isinstance(rows[0], list) else 0)
        for place, row in enumerate(rows):
            if not (isinstance(row, list) and len(row) == width and {*row} <= {0, 1}):
                raise self._error(
                    place,
                    f"{row!r} is not a list of {width or 'several'} labels, each 0 or 1. Give "
                    "a column of such lists, or --target once for each label",
                )
        return np.array(rows, np.int8)

    def distinct_labels(self) -> tuple[list[Label], Array]:
        """The classes that occur, and each sample's position among them."""
        labels = self.labels
        if not cells.is_scalar(labels.type):
            raise InputError(
                f"{self.name}: column {self.target!r} has type {labels.type}. Classification "
                "needs one class for each sample."
            )
        listed = labels.to_pylist()
        if gaps := [row for row, label in enumerate(listed) if label is None or label != label]:
            raise self._error(gaps[0], "the label is missing")
        if pa.types.is_decimal(labels.type):
            listed = list(map(float, listed))
        places = {label: place for place, label in enumerate(dict.fromkeys(listed))}
        for label in places:
            if isinstance(label, float) and not label.is_integer():
                raise self._error(
                    listed.index(label), f"{label:g} is a regression target, no class"
                )
        require_few_classes(self.name, len(places))
        return list(places), np.array([places[label] for label in listed])

    def label_positions(self, classes: Sequence[Label], model: str) -> Array:
        """Each sample's position among the model's classes."""
        seen, index = self.distinct_labels()
        codes = class_codes(c.strip() if isinstance(c, str) else c for c in classes)
        codes |= class_codes(classes)
        positions = np.array([codes.get(class_key(label), -1) for label in seen])[index]
        if (unknown := positions < 0).any():
            row = int(unknown.argmax())
            raise self._error(
                row,
                f"{seen[index[row]]!r} is not a class of {model} ({examples(classes)}).\nIf the "
                "model was fitted on codes, give their names in order with --classes",
            )
        return np.asarray(positions)

    def _error(self, row: int, fault: str) -> InputError:
        return InputError(
            f"{self.name}: column {self.target!r}, row {row}: {fault}. Rows count from 0."
        )


@dataclass(frozen=True)
class TableColumns:
    """The flags that say how a table was saved, and which of its columns are not features."""

    targets: tuple[str, ...] = ()
    id_column: str | None = None
    weight_column: str | None = None
    exclude: tuple[str, ...] = ()
    text: TextFormat = PLAIN_TEXT

    def read(self, path: str, ensemble: Ensemble | None = None) -> SampleTable:
        """The table's samples. A model with feature names may take any column that it names."""
        features = ensemble.features if ensemble else None
        features = features if isinstance(features, list) else []
        table, written = read_table(path, self.text), None
        if ensemble and not is_parquet(path):
            written = read_cells(path, replace(self.text, trim=False))
        # A model may have taken the row names for a feature, as "Unnamed: 0".
        for feature in filter(is_index, features):
            whole = read_cells(path, self.text)
            if found := {feature, ""}.intersection(whole.column_names):
                table = table.append_column(feature, typed(whole[max(found)]))
        names = table.column_names
        wanted = {*match_names(features, names).values()}
        targets = [_find(names, target, "--target", path, "label") for target in self.targets]
        targets = targets or [n for n in match_names(["label"], names).values() if n not in wanted]
        id_ = _find(names, self.id_column, "--id-column", path, "id")
        weight = _find(names, self.weight_column, "--weight-column", path)
        others = {*targets, id_, weight, *self._excluded(names, path)} - wanted
        labels = _labels(table, targets, path)
        classes = (ensemble.family.classes if ensemble else None) or ()
        # As classes, 1.1 is not 1.10.
        if written and len(targets) == 1 and any(isinstance(label, str) for label in classes):
            labels = pc.if_else(labels.is_null(), None, _trimmed(written[targets[0]], classes))
        return SampleTable(
            path,
            table.select([name for name in names if name not in others]),
            labels,
            table[id_] if id_ else None,
            _weights(table, weight, path) if weight else None,
            ", ".join(map(str, targets)),
            written,
        )

    def _excluded(self, names: list[str], path: str) -> list[str]:
        excluded = []
        for glob in self.exclude:
            found = [glob] if glob in names else [n for n in names if fnmatchcase(n, glob)]
            if not found:
                raise OptionError(
                    f"{path}: --exclude {glob!r} matches nothing. It has {examples(names, 8)}."
                )
            excluded += found
        return excluded


def without_labels(
    samples: SampleTable, ensemble: Ensemble, classes: Sequence[Label]
) -> SampleTable:
    """Drop the column of labels, if a model takes columns by order and only one can be it."""
    table, keys = samples.data, class_codes(classes).keys()
    if samples.labels is not None or ensemble.features != table.num_columns - 1:
        return samples
    found = [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if cells.is_scalar(column.type)
        and all(
            isinstance(value, Label) and class_key(value) in keys
            for value in column.unique().to_pylist()
        )
    ]
    return replace(samples, data=table.drop_columns(found)) if len(found) == 1 else samples


def _labels(table: Any, targets: Sequence[str | None], path: str) -> Any:
    """The one target column, or several as a column of lists."""
    if len(targets) < 2:
        return table[targets[0]] if targets else None
    try:
        return pa.array(zip(*(table[n].cast("float").to_pylist() for n in targets), strict=True))
    except pa.ArrowException as error:
        raise InputError(f"{path}: several targets must each be 0 or 1 ({error}).") from error


def _trimmed(written: Any, classes: Sequence[Label]) -> Any:
    """The cells without the spaces around them, unless those are part of a class."""
    exact = pc.is_in(written, pa.array(map(str, classes)))
    return pc.if_else(exact, written, pc.utf8_trim_whitespace(written))


def _weights(table: Any, name: str, path: str) -> Any:
    refuse_ambiguous(path, name, table[name])
    weights = typed(table[name], amounts=True)
    if cells.is_number(cells.item_type(weights.type)) and not cells.is_list(weights.type):
        bad = bad_weights(cells.numbers(weights.combine_chunks()))
        if not bad.any():
            return weights
        row, hint = int(bad.argmax()), ""
    else:
        row = odd_number(list(map(str, weights.to_pylist())))
        hint = "\nWeights must be plain numbers, without a unit or leading zeros."
    cell = weights[row].as_py()
    fault = "the weight is missing" if cell is None else f"{cell!r} is not a weight of 0 or more"
    raise InputError(f"{path}: column {name!r}, row {row}: {fault}. Rows count from 0.{hint}")


def _find(
    names: list[str], asked: str | None, flag: str, path: str, usual: str | None = None
) -> str | None:
    wanted = asked or usual
    found = match_names([wanted], names).get(wanted) if wanted else None
    if asked and found is None:
        raise OptionError(f"{path}: no column {asked!r} for {flag}. It has {examples(names, 8)}.")
    return found
