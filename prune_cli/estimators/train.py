"""Train a pool from a table of features, for people who have no fitted model yet."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError, OptionError
from prune_cli.core.names import describe_spellings, spelled_alike
from prune_cli.core.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task
from prune_cli.estimators import column_types
from prune_cli.estimators.boosted_svm import BoostedSVM
from prune_cli.estimators.ensemble import about
from prune_cli.estimators.feature_table import FeatureTable, first_cell, is_number, stray_words

TRAIN, VALIDATION, TEST = range(3)
MOST_CATEGORIES = 64
_PARTS = np.array([TRAIN, VALIDATION, TRAIN, TEST, TRAIN])


@dataclass(frozen=True)
class TrainOptions:
    """The flags of ``prune train``. ``svm`` holds parameters of `BoostedSVM`."""

    kind: str
    pool_size: int | None
    max_depth: int | None
    seed: int
    svm: Mapping[str, Any]


def _forest(kind: Any, **parameters: Any) -> Callable[[TrainOptions], Any]:
    return lambda o: kind(
        o.pool_size or 100, max_depth=o.max_depth, random_state=o.seed, **parameters
    )


def _of_trees(kind: Any, tree: Any, depth: int | None = None) -> Callable[[TrainOptions], Any]:
    return lambda o: kind(
        tree(max_depth=o.max_depth or depth), n_estimators=o.pool_size or 100, random_state=o.seed
    )


KINDS: dict[str, dict[Task, Callable[[TrainOptions], Any]]] = {
    "bagging": {
        CLASSIFICATION: _of_trees(ensemble.BaggingClassifier, DecisionTreeClassifier),
        REGRESSION: _of_trees(ensemble.BaggingRegressor, DecisionTreeRegressor),
        # Bagging takes one target. A forest that tries every feature is the same thing.
        MULTILABEL: _forest(ensemble.RandomForestClassifier, max_features=None),
    },
    "forest": {
        CLASSIFICATION: _forest(ensemble.RandomForestClassifier),
        REGRESSION: _forest(ensemble.RandomForestRegressor, max_features=1 / 3),
        MULTILABEL: _forest(ensemble.RandomForestClassifier),
    },
    "adaboost": {
        CLASSIFICATION: _of_trees(ensemble.AdaBoostClassifier, DecisionTreeClassifier, 3),
        REGRESSION: _of_trees(ensemble.AdaBoostRegressor, DecisionTreeRegressor, 3),
    },
    "boosted-svm": {CLASSIFICATION: lambda o: BoostedSVM(o.pool_size or 20, **o.svm)},
}


def split(strata: Array, rng: np.random.Generator) -> Array:
    """Each sample's part, 3:1:1 within each stratum. Even one of a single sample is trained on."""
    parts = np.empty(len(strata), int)
    for stratum in np.unique(strata):
        index = rng.permutation(np.flatnonzero(strata == stratum))
        parts[index] = np.resize(_PARTS, len(index))
    return parts


def fit(
    options: TrainOptions, task: Task, table: Any, name: str, labels: Array, rows: Array
) -> tuple[Any, FeatureTable]:
    """The model, fitted on these rows, and every row as that model takes it."""
    if task not in KINDS[options.kind]:
        suited = ", ".join(kind for kind, tasks in KINDS.items() if task in tasks)
        raise OptionError(f"--kind {options.kind} is not for {task.name}. These are: {suited}.")
    values = {column: column_types.column_values(table[column]) for column in table.column_names}
    with about(name):
        if not values:
            raise InputError("has no feature columns.")
        numbers = {n: v.astype(float) for n, v in values.items() if not _is_category(n, v)}
    table = pa.table({n: pa.array(v, from_pandas=True) for n, v in (values | numbers).items()})
    notices = tuple(
        f"Column {column!r} has categories that differ only in spelling, and are kept apart: "
        f"{describe_spellings(alike)}."
        for column in values
        if column not in numbers and (alike := spelled_alike(values[column]))
    )
    features = FeatureTable(name, column_types.to_frame(table), table, notices=notices)
    model = first = KINDS[options.kind][task](options)
    if step := _preparation(list(values), numbers):
        model, first = Pipeline([("prepare", step), ("pool", model)]), step
    with features.given_to(f"--kind {options.kind}"):
        model.fit(features.rows(rows), labels[rows])
    if not isinstance(first, ColumnTransformer):
        # Without pandas it was fitted on a matrix, and has yet to learn the names.
        first.feature_names_in_ = np.array(list(values), object)
    return model, features


def _preparation(names: list[str], numbers: dict[str, Array]) -> Any:
    """The step that fills gaps and encodes text, or None if there is neither."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    if len(numbers) == len(names):
        return imputer if any(np.isnan(values).any() for values in numbers.values()) else None
    encoder = OneHotEncoder(
        handle_unknown="ignore", max_categories=MOST_CATEGORIES, sparse_output=False
    )
    numeric = [name in numbers for name in names]
    textual = [name not in numbers for name in names]
    return ColumnTransformer([("numbers", imputer, numeric), ("text", encoder, textual)])


def _is_category(name: str, values: Array) -> bool:
    """Whether a column is text. One that is neither text nor numbers is an error."""
    advice = f"\nIf it is no feature, leave it out with --exclude {name!r}."
    if values.dtype.kind in "biuf":
        return False
    present = [value for value in values.tolist() if value == value]
    if values.dtype != object or not all(isinstance(value, str) for value in present):
        raise InputError(f"column {name!r} holds neither numbers nor text.{advice}")
    if (words := stray_words(values)).any():
        raise InputError(
            f"{first_cell(name, values, words)}, and most of the column is numbers.\n"
            "Leave the cell empty if the value is missing. Rows count from 0."
        )
    if len(set(present)) > max(20, len(present) / 2):
        if (word := next((value for value in present if not is_number(value)), None)) is None:
            return False
        raise InputError(
            f"column {name!r} is text that seldom repeats, such as {word!r}, so it "
            f"is neither numbers nor categories.{advice}"
        )
    return True
