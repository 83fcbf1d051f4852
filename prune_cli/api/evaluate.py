"""Put selections to use: score them, predict with them, compare the methods that make them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from prune_cli.api.predictions import Pool, open_like, open_pool
from prune_cli.api.select import merge
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
from prune_cli.evaluation.compare import (
    DEFAULT_METHODS,
    Comparison,
    compare_methods,
    default_methods,
    entrants,
)
from prune_cli.evaluation.evaluate import Evaluation, Gates, evaluate_selection
from prune_cli.io.applied import applied_tables


def evaluate(
    selection: Selection,
    predictions: Pool,
    *,
    metric: str | None = None,
    max_drop: float | None = None,
    min_score: float | None = None,
) -> Evaluation:
    """Score a selection beside the full pool, by default on the metric that chose it.

    ``passed`` says whether the gates ``max_drop`` and ``min_score`` held.
    """
    pool = open_like(selection, predictions)
    settings = selection.parameters.updated({"metric": metric} if metric else {})
    return evaluate_selection(selection, pool, settings, Gates(max_drop, min_score))


def apply(selection: Selection, predictions: Pool) -> Any:
    """The combined predictions, as a `pyarrow.Table`.

    Its columns are ``id``, ``prediction`` and, unless the models vote, ``probabilities`` in the
    order of ``selection.classes``. Only the kept models are read.

    Examples
    --------
    >>> from prune_cli import from_arrays, select
    >>> chosen = select(from_arrays({"a": ["x", "y"], "b": ["y", "y"]}, ["x", "y"]), size=1)
    >>> apply(chosen, from_arrays({"a": ["y", "x"]}))["prediction"].to_pylist()
    ['y', 'x']
    """
    pool = open_like(selection, predictions, kept_only=True)
    return pa.concat_tables(applied_tables(selection, pool))


def compare(
    pools: Sequence[Pool],
    settings: Settings | None = None,
    *,
    methods: Sequence[str] = DEFAULT_METHODS,
    measures: Sequence[str] = (),
    timed: bool = True,
    **options: Any,
) -> Comparison:
    """Run each method on the same folds of each pool.

    ``methods`` may include ``"published"``. A method that uses a measure runs once for each of
    ``measures``. Times differ from run to run; ``timed=False`` leaves them out.
    """
    settings = merge(settings, options)
    opened = [open_pool(pool) for pool in pools]
    if methods is DEFAULT_METHODS and opened:
        methods = default_methods(opened[0].task)
    rows = entrants(methods, measures, settings)
    return compare_methods(opened, rows, settings, timed=timed)
