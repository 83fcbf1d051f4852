"""A table of features, split into what a model reads and what describes the samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, class_codes, class_key
from prune_cli.core.errors import InputError, OptionError, examples
from prune_cli.estimators.categories import known_categories
from prune_cli.estimators.columns import match_names
from prune_cli.estimators.ensemble import Ensemble
from prune_cli.io import cells
from prune_cli.io.class_order import require_class_labels
from prune_cli.io.parquet.decode import bad_weights
from prune_cli.io.tables import is_index, read_cells, read_table
from prune_cli.io.text_cells import odd_number, typed


@dataclass(frozen=True, eq=False)
class Samples:
    """``data`` is the features. ``target`` is the name of the ``labels``, for messages."""

    name: str
    data: Any
    labels: Any = None
    ids: Any = None
    weights: Any = None
    target: str = "y"

    def distinct_labels(self) -> tuple[list[Label], Array]:
        """The labels that occur, and each sample's position among them."""
        labels = self.labels
        if not cells.is_scalar(labels.type):
            raise InputError(
                f"{self.name}: column {self.target!r} has type {labels.type}. Labels must be one "
                "class for each sample; multilabel targets are not supported."
            )
        listed = labels.to_pylist()
        if gaps := [row for row, label in enumerate(listed) if label is None or label != label]:
            raise InputError(
                f"{self.name}: column {self.target!r}, row {gaps[0]}: the label is missing. "
                "Rows count from 0."
            )
        if pa.types.is_decimal(labels.type):
            listed = list(map(float, listed))
        places = {label: place for place, label in enumerate(dict.fromkeys(listed))}
        require_class_labels(self.name, self.target, places)
        return list(places), np.array([places[label] for label in listed])

    def label_positions(self, classes: Sequence[Label], model: str) -> Array:
        """Each sample's position among the model's classes."""
        seen, index = self.distinct_labels()
        codes = class_codes(c.strip() if isinstance(c, str) else c for c in classes)
        codes |= class_codes(classes)
        positions = np.array([codes.get(class_key(label), -1) for label in seen])[index]
        if (unknown := positions < 0).any():
            row = int(unknown.argmax())
            raise InputError(
                f"{self.name}: column {self.target!r}, row {row}: {seen[index[row]]!r} is not a "
                f"class of {model} ({examples(classes)}).\nIf the model was fitted on codes, give "
                "their names in order with --classes. Rows count from 0."
            )
        return np.asarray(positions)


@dataclass(frozen=True)
class TableColumns:
    """The flags that say which columns of a table are not features."""

    target: str | None = None
    id_column: str | None = None
    weight_column: str | None = None
    exclude: tuple[str, ...] = ()

    def read(self, path: str, ensemble: Ensemble | None = None) -> Samples:
        """The table's samples. A model with feature names may take any column that it names."""
        features = ensemble.features if ensemble else None
        table = _with_row_names(path, features) if isinstance(features, list) else read_table(path)
        names = table.column_names
        target = _find(names, self.target, "--target", path, "label")
        id_ = _find(names, self.id_column, "--id-column", path, "id")
        weight = _find(names, self.weight_column, "--weight-column", path)
        wanted = match_names(features, names) if isinstance(features, list) else {}
        if target in wanted.values() and not self.target:
            target = None
        if ensemble:
            known, classes = known_categories(ensemble, table)[0], ensemble.family.classes or ()
            textual = [wanted[name] for name in wanted if _has_text(known.get(name, ()))]
            textual += [target] if target and _has_text(classes) else []
            table = _as_written(table, path, textual)
        others = {target, id_, weight, *self._excluded(names, path)} - {*wanted.values()}
        labels, ids = (table[name] if name else None for name in (target, id_))
        weights = _weights(table, weight, path) if weight else None
        data = table.select([name for name in names if name not in others])
        return Samples(path, data, labels, ids, weights, target or "")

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


def without_labels(samples: Samples, ensemble: Ensemble, classes: Sequence[Label]) -> Samples:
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


def _weights(table: Any, name: str, path: str) -> Any:
    weights = typed(table[name], amounts=True)
    if cells.is_number(cells.item_type(weights.type)) and not cells.is_list(weights.type):
        bad = bad_weights(cells.numbers(weights.combine_chunks()))
        if not bad.any():
            return weights
        row, hint = int(bad.argmax()), ""
    else:
        row = odd_number(list(map(str, weights.to_pylist())))
        hint = "\nWeights must be plain numbers, without leading zeros or thousands separators."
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


def _with_row_names(path: str, features: list[str]) -> Any:
    """The table, with its row names if the model took them for a feature, as "Unnamed: 0"."""
    table = read_table(path)
    for feature in filter(is_index, features):
        written = read_cells(path)
        if found := {feature, ""}.intersection(written.column_names):
            table = table.append_column(feature, typed(written[max(found)]))
    return table


def _has_text(values: Sequence[Any]) -> bool:
    return any(isinstance(value, str) for value in values)


def _as_written(table: Any, path: str, names: list[str]) -> Any:
    """Undo the guess that these columns are numbers: as categories, 1.1 is not 1.10."""
    guessed = [name for name in names if cells.is_number(table[name].type)]
    written = read_cells(path) if guessed else table
    for name in guessed:
        table = table.set_column(table.column_names.index(name), name, written[name])
    return table
