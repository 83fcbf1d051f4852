"""Two predictors side by side on each slice and each class of the samples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch, MemoryPart, join_batches
from prune_cli.core.classes import Label
from prune_cli.core.errors import InputError, PruneError
from prune_cli.core.metrics import Metric, get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import EachModel, Predictor
from prune_cli.core.runner import Runner
from prune_cli.core.sample_columns import SLICE
from prune_cli.core.scores import Scores
from prune_cli.core.scoring import observe, score_candidates

MAX_SLICES = 10_000
RECALL = replace(get_metric("accuracy"), name="recall")


@dataclass(frozen=True)
class Slice:
    """The samples with one value of a column. ``scores`` is None if the metric fails on them."""

    column: str
    value: Label
    samples: int
    metric: Metric
    scores: Scores | None


def slice_columns(predictions: Predictions) -> dict[str, str]:
    """The name of each slice column, by its key in a batch."""
    return {key: own.name for key, own in predictions.columns.items() if key.startswith(SLICE)}


def score_slices(
    predictions: Predictions, pair: Sequence[Predictor], metric: Metric
) -> Iterator[Slice]:
    """The metric on every value of every slice column."""
    names = slice_columns(predictions)
    for key, name in names.items():
        if (count := predictions.columns[key].n_values) > MAX_SLICES:
            raise InputError(
                f"{predictions.name}: slice column {name!r} has {count:,} values, and the limit is "
                f"{MAX_SLICES:,}. Put them in bins."
            )
    if names:
        observed = _observed(predictions, pair, metric)
    for key, name in names.items():
        for code, rows in _rows_by_code(observed.columns[key]):
            value = predictions.columns[key].values[code]
            yield from _slice(predictions, name, value, observed.samples(rows), metric)


def score_classes(predictions: Predictions, pair: Sequence[Predictor]) -> Iterator[Slice]:
    """The recall of every class, or of every label, that some sample has."""
    observed, name = _observed(predictions, pair, RECALL), predictions.options.label_column
    if predictions.task.exclusive:
        parts = ((code, observed.samples(rows)) for code, rows in _rows_by_code(observed.truth))
    else:
        parts = (
            (code, replace(observed, votes=observed.votes[..., code]).samples(np.flatnonzero(has)))
            for code, has in enumerate(observed.truth.T)
        )
    for code, samples in parts:
        yield from _slice(predictions, name or "label", predictions.classes[code], samples, RECALL)


def _observed(predictions: Predictions, pair: Sequence[Predictor], metric: Metric) -> Batch:
    """Every sample, with what the metric reads of each predictor in place of the models' votes."""
    scores = predictions.has_scores and any(predictor.reads_scores for predictor in pair)
    return join_batches(predictions.scan(partial(_observe, pair, metric), scores=scores))


def _observe(pair: Sequence[Predictor], metric: Metric, batch: Batch) -> list[Batch]:
    return [replace(batch.without_models(), votes=observe(batch, pair, metric))]


def _rows_by_code(codes: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=True)


def _slice(
    pool: Predictions, column: str, value: Label, samples: Batch, metric: Metric
) -> Iterator[Slice]:
    """Nothing if no sample has weight."""
    if not (count := int(np.count_nonzero(samples.frequencies))):
        return
    if "cluster" in samples.columns and not np.ptp(samples.columns["cluster"]):
        # A slice within one group speaks of that group alone, so its rows are the sample.
        samples = replace(samples, columns={})
    part = replace(
        pool,
        parts=(MemoryPart(samples, 0),),
        n_samples=len(samples),
        classes=() if metric.streams else pool.classes,
        runner=Runner(),
    )
    stored = replace(metric, observe=attrgetter("decisions"))
    try:
        scores = score_candidates(part, [EachModel(pool.task, range(2))], stored)
    except PruneError:
        scores = None
    yield Slice(column, value, count, metric, scores)
