"""Predict with a selection."""

from __future__ import annotations

import warnings
from typing import Any

import pyarrow as pa

from prune_cli.api.predictions import Pool, open_like
from prune_cli.core.selection import Selection
from prune_cli.io.applied import applied_tables
from prune_cli.io.delimited import TextFormat
from prune_cli.io.output import PathLike
from prune_cli.io.submission import submission


def apply(
    selection: Selection,
    predictions: Pool,
    *,
    like: PathLike | None = None,
    values: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Any:
    """Combine the kept models' predictions. Only those models are read, and no labels.

    Parameters
    ----------
    selection : Selection or Cascade
    predictions : Predictions, path or frame
    like : path, optional
        A sample submission, whose columns and row order the result takes. What had to be
        assumed about it is issued as a warning.
    values : {"classes", "probabilities"}, optional
        What the columns of ``like`` should hold. By default its own cells decide.
    encoding, delimiter : str, optional
        Of ``like``.

    Returns
    -------
    pyarrow.Table
        ``id``, ``prediction`` and, unless the models vote or predict numbers, ``probabilities``
        in the order of ``selection.classes``. A multilabel prediction is a list of 0 and 1.
        A cascade adds ``stage``, the number of models that ran.

    Examples
    --------
    >>> from prune_cli import from_arrays, select
    >>> chosen = select(from_arrays({"a": ["x", "y"], "b": ["y", "y"]}, ["x", "y"]), size=1)
    >>> apply(chosen, from_arrays({"a": ["y", "x"]}))["prediction"].to_pylist()
    ['y', 'x']
    """
    pool = open_like(selection, predictions, kept_only=True)
    if like is None and values is None:
        return pa.concat_tables(applied_tables(selection, pool))
    filled = submission(selection, pool, like, values, TextFormat(encoding, delimiter))
    for message in filled.warnings:
        warnings.warn(message, stacklevel=2)
    return filled.table
