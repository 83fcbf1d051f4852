"""Score many candidate ensembles in one pass over the data."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch, join_batches
from prune_cli.core.bootstrap import REPLICATES, bootstrap_covariance
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import EachModel, Predictor, WeightedPredictor, joined
from prune_cli.core.scores import Scores, ScoreSums

_WORKING_CELLS = 2**21
_OBSERVED_CELLS = 2**25

# Predictors for every sample, or, by the code in a batch's fold column, for those of one block.
Candidates = Sequence[Predictor] | Mapping[int, Sequence[Predictor]]


def score_candidates(
    predictions: Predictions,
    candidates: Candidates,
    metric: Metric,
    *,
    paired: int | None = None,
    replicates: int = REPLICATES,
) -> Scores:
    """Each candidate's score, and the errors of the first ``paired`` (by default, of all).

    Given by block, each sample is predicted by the candidates of its own block, and the samples
    of other blocks are passed over.
    """
    if isinstance(candidates, Mapping):
        predictions = predictions.only_blocks(tuple(candidates))
    first = next(iter(candidates.values())) if isinstance(candidates, Mapping) else candidates
    scores = predictions.has_scores and any(predictor.reads_scores for predictor in first)
    n_classes = predictions.n_classes if predictions.task.exclusive else 0
    if metric.streams:
        work = partial(_sums, _window(candidates), metric, paired, n_classes)
        return predictions.scan(work, scores=scores).scores(metric)
    count = sum(map(len, first))
    wide = metric.needs_outputs or metric.function or not predictions.task.exclusive
    step = max(
        1, _OBSERVED_CELLS // (predictions.n_samples * ((wide and predictions.n_classes) or 1))
    )
    means: list[float] = []
    kept: list[Array] = []
    for start in range(0, count, step):
        work_kept = partial(_keep, _window(candidates, start, start + step), metric)
        observations, batches = zip(*predictions.scan(work_kept, scores=scores), strict=True)
        samples = join_batches(batches)
        for observed in np.concatenate(observations, axis=1):
            if paired is None or len(kept) < paired:
                mean, values = _finished(observed, samples, metric)
                kept.append(values)
            else:
                mean = _mean(observed, samples, metric)
            means.append(mean)
    if metric.finish:
        per_sample = np.array(kept).reshape(-1, len(samples))
        found = ScoreSums.of(per_sample, samples, n_classes=n_classes).scores(metric)
        return replace(found, values=metric.from_mean(np.array(means)))
    found = ScoreSums.of(np.zeros((0, len(samples))), samples, n_classes=n_classes).scores()
    covariance = bootstrap_covariance(kept, samples, metric, replicates)
    return replace(found, values=np.array(means), covariance=covariance)


def score_batch(batch: Batch, predictor: Predictor, metric: Metric) -> Array:
    """Each candidate's score on samples that are all in one batch."""
    return score_observed(observe(batch, [predictor], metric), batch, metric)


def score_observed(observed: Array, batch: Batch, metric: Metric) -> Array:
    """The scores, given what ``metric.observe`` returns for the batch."""
    if metric.streams:
        return metric.from_mean(observed @ (batch.frequencies / batch.frequencies.sum()))
    return metric.from_mean(np.array([_mean(one, batch, metric) for one in observed]))


def observe(batch: Batch, candidates: Candidates, metric: Metric) -> Array:
    """``metric.observe`` for every candidate and sample, worked in pieces that fit the cache."""
    if isinstance(candidates, Mapping):
        found = [
            (i, observe(rows, candidates[block], metric)) for block, i, rows in batch.by_fold()
        ]
        order = np.argsort(np.concatenate([index for index, _ in found]))
        return np.concatenate([values for _, values in found], axis=1).take(order, axis=1)
    values = [
        np.concatenate([metric.observe(p.combine(rows)) for rows in pieces(batch, len(p))], axis=1)
        for p in candidates
    ]
    return values[0] if len(values) == 1 else np.concatenate(values)


def pieces(batch: Batch, n_candidates: int) -> Iterator[Batch]:
    """Runs of samples short enough to combine for all candidates at once."""
    width = 1 if batch.scores is None else batch.scores.shape[2]
    step = max(1, _WORKING_CELLS // (max(n_candidates, len(batch.votes)) * width))
    for start in range(0, len(batch), step):
        yield batch.samples(slice(start, start + step))


def _mean(observed: Array, samples: Batch, metric: Metric) -> float:
    if metric.unweighted and samples.weights is None:
        return metric.unweighted(observed, samples.truth)
    return _finished(observed, samples, metric)[0]


def _finished(observed: Array, samples: Batch, metric: Metric) -> tuple[float, Array]:
    """One candidate's score, and what its error is worked out from."""
    if metric.function is not None:
        return metric.function(observed, samples.truth, samples.weights), observed
    assert metric.finish is not None
    shares = samples.frequencies / samples.frequencies.sum()
    values = metric.finish(observed, samples.truth, shares)
    return float(values @ shares), values


def _window(candidates: Candidates, start: int = 0, stop: int | None = None) -> Candidates:
    """The candidates from ``start`` to ``stop``, in as few predictors as can hold them."""
    if isinstance(candidates, Mapping):
        return {block: _between(own, start, stop) for block, own in candidates.items()}
    return _between(candidates, start, stop)


def _between(predictors: Sequence[Predictor], start: int, stop: int | None) -> list[Predictor]:
    """A predictor of any other type is taken whole, if it begins in the window."""
    found: list[Predictor] = []
    first = 0
    for predictor in joined(predictors):
        rows = slice(max(0, start - first), None if stop is None else max(0, stop - first))
        if isinstance(predictor, WeightedPredictor):
            found.append(predictor.take(rows))
        elif isinstance(predictor, EachModel):
            found.append(replace(predictor, models=predictor.models[rows]))
        elif rows.start == 0 and rows.stop != 0:
            found.append(predictor)
        first += len(predictor)
    return [predictor for predictor in found if len(predictor)]


def _sums(
    candidates: Candidates, metric: Metric, paired: int | None, n_classes: int, batch: Batch
) -> ScoreSums:
    if isinstance(candidates, Mapping):
        own = (
            _sums(candidates[k], metric, paired, n_classes, rows) for k, _, rows in batch.by_fold()
        )
        return reduce(operator.add, own)
    values = observe(batch, candidates, metric)
    return ScoreSums.of(values, batch, paired=paired, n_classes=n_classes)


def _keep(candidates: Candidates, metric: Metric, batch: Batch) -> list[tuple[Array, Batch]]:
    return [(observe(batch, candidates, metric), batch.without_models())]
