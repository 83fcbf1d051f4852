"""Open predictions from a path or from arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import Predictions
from prune_cli.core.runner import Runner
from prune_cli.core.selection import Selection
from prune_cli.core.source import ReadOptions
from prune_cli.io.files import Input
from prune_cli.io.parquet.reader import Reader
from prune_cli.io.parquet.wide import wide_table

Pool = Predictions | str | os.PathLike[str]


def read_predictions(
    path: str | os.PathLike[str],
    *,
    label_column: str | None = None,
    id_column: str | None = None,
    weight_column: str | None = None,
    fold_column: str | None = None,
    models: Sequence[str] = (),
    exclude: Sequence[str] = (),
    classes: Sequence[Label] | None = None,
    scores: str | None = None,
    model_weights: Mapping[str, float] | None = None,
    executor: Executor | None = None,
) -> Predictions:
    """Open a Parquet file, a folder of parts or an ``s3://`` address.

    The options are the input flags of the command line. Passes over the data run on
    ``executor``, or on this thread if there is none. Other functions also take a bare path.
    """
    options = ReadOptions(
        label_column,
        id_column,
        weight_column,
        fold_column,
        (models,) if isinstance(models, str) else tuple(models),
        (exclude,) if isinstance(exclude, str) else tuple(exclude),
        None if classes is None else tuple(np.asarray(classes).tolist()),
        scores,
        None if model_weights is None else {k: float(w) for k, w in model_weights.items()},
    )
    return Reader(options, Runner(executor)).open(Input.of(path))


def from_arrays(
    outputs: Mapping[str, ArrayLike] | ArrayLike,
    labels: ArrayLike | None = None,
    *,
    ids: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    classes: Sequence[Label] | None = None,
    scores: str | None = None,
    model_weights: Mapping[str, float] | None = None,
) -> Predictions:
    """A pool from arrays, checked as a file would be.

    Parameters
    ----------
    outputs
        Each model's name and output: (n_samples,) classes or binary scores, or
        (n_samples, n_classes) probabilities or logits. One stacked array with the models on
        its first axis gives models called ``model_0``, ``model_1`` and so on.
    labels, ids, weights, folds : (n_samples,)
    classes
        The class of each score column.

    Examples
    --------
    >>> from_arrays({"a": ["cat", "dog"], "b": ["dog", "dog"]}, ["cat", "dog"]).classes
    ('cat', 'dog')
    """
    given: Any = outputs
    named = (
        given.items()
        if hasattr(given, "items")
        else ((f"model_{i}", a) for i, a in enumerate(given))
    )
    table = wide_table(
        {str(name): values for name, values in named},
        labels,
        ids=ids,
        weights=weights,
        folds=folds,
        classes=classes,
        model_weights=model_weights,
    )
    return Reader(ReadOptions(scores=scores)).open_table(table)


def open_pool(pool: Pool) -> Predictions:
    return pool if isinstance(pool, Predictions) else read_predictions(pool)


def open_like(selection: Selection, pool: Pool, *, kept_only: bool = False) -> Predictions:
    """The pool with the selection's models and classes, matched by name."""
    reader = Reader(like=selection, kept_only=kept_only)
    if not isinstance(pool, Predictions):
        return reader.open(Input.of(pool))
    if pool.origin is None:
        raise InputError(f"{pool.name}: cannot be opened again. Pass its path.")
    reader = replace(reader, options=pool.options, runner=pool.runner)
    if isinstance(pool.origin, Input):
        return reader.open(pool.origin)
    return reader.open_table(pool.origin, pool.name)
