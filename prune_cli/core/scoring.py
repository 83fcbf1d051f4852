"""Score many candidate ensembles in one pass, with paired standard errors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, weighted_products
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import Combined

Z_95 = 1.959964
_WORKING_CELLS = 2**21
_OBSERVED_CELLS = 2**25


@dataclass(frozen=True)
class Tally:
    """Weighted sums of the candidates' per-sample values and of their products. Tallies add."""

    samples: int
    total: float
    sums: Array
    products: Array | None

    @classmethod
    def of(cls, values: Array, weights: Array | None, *, paired: bool = True) -> Tally:
        products = weighted_products(values, weights) if paired else None
        if weights is None:
            count = values.shape[1]
            return cls(count, count, values.sum(axis=1, dtype=np.float64), products)
        return cls(int(np.count_nonzero(weights)), float(weights.sum()), values @ weights, products)

    def __add__(self, other: Tally) -> Tally:
        products = None if other.products is None else self.products + other.products
        total = self.total + other.total
        return Tally(self.samples + other.samples, total, self.sums + other.sums, products)

    @property
    def scores(self) -> Array:
        return self.sums / self.total

    def mixed(self, shares: Array) -> Tally:
        """The tally of weighted means of the candidates, one mean to a row of ``shares``."""
        products = shares @ self.products @ shares.T
        return Tally(self.samples, self.total, shares @ self.sums, products)

    def errors(self, reference: int | None = None) -> Array:
        """The standard error of each score, or of its difference from the reference's."""
        assert self.products is not None
        means, squares = self.scores, np.diag(self.products)
        if reference is not None:
            means = means - means[reference]
            squares = squares + squares[reference] - 2 * self.products[reference]
        variance = np.maximum(squares / self.total - means**2, 0)
        return np.asarray(np.sqrt(variance / max(1, effective_size(self.total, self.samples) - 1)))

    def interval(self, candidate: int, reference: int | None = None) -> tuple[float, float]:
        """The 95% interval of a score, or of its difference from the reference's."""
        center = self.scores[candidate] - (0 if reference is None else self.scores[reference])
        margin = Z_95 * self.errors(reference)[candidate]
        return float(center - margin), float(center + margin)


def effective_size(total_weight: float, samples: int) -> float:
    """Weights count as repeats, but small weights do not make the samples fewer."""
    return max(total_weight, samples)


def score_candidates(
    predictions: Predictions, weights: Array, rule: str, metric: Metric, *, paired: bool = True
) -> Tally:
    """Score each row of ``weights``, (n_candidates, n_models).

    With weights of shape (n_folds, n_candidates, n_models), each sample is predicted by the
    candidates of its own fold.
    """
    scores = rule != "vote"
    if metric.finish is None:
        return predictions.scan(partial(_tally, weights, rule, metric, paired), scores=scores)
    width = predictions.n_classes if metric.needs_probabilities else 1
    step = max(1, _OBSERVED_CELLS // (predictions.n_samples * width))
    values = []
    for start in range(0, weights.shape[-2], step):
        keep = partial(_keep, weights[..., start : start + step, :], rule, metric)
        observed, labels, frequencies = (
            np.concatenate(arrays, axis=axis)
            for arrays, axis in zip(
                zip(*predictions.scan(keep, scores=scores), strict=True), (1, 0, 0), strict=True
            )
        )
        values += [metric.finish(one, labels, frequencies / frequencies.sum()) for one in observed]
    return Tally.of(np.array(values), frequencies, paired=paired)


def score_batch(batch: Batch, weights: Array, rule: str, metric: Metric) -> Array:
    """Each candidate's score on samples that are all in one batch."""
    values = observe(batch, weights, rule, metric)
    shares = batch.frequencies / batch.frequencies.sum()
    if metric.finish is not None:
        values = np.array([metric.finish(one, batch.truth, shares) for one in values])
    return np.asarray(values @ shares)


def observe(batch: Batch, weights: Array, rule: str, metric: Metric) -> Array:
    """``metric.observe`` for every candidate and sample, worked in pieces that fit the cache."""
    if weights.ndim == 2:
        values = [metric.observe(Combined(p, weights, rule)) for p in pieces(batch, len(weights))]
        return np.concatenate(values, axis=1)
    found = [(i, observe(rows, weights[fold], rule, metric)) for fold, i, rows in batch.by_fold()]
    order = np.argsort(np.concatenate([index for index, _ in found]))
    return np.concatenate([values for _, values in found], axis=1).take(order, axis=1)


def pieces(batch: Batch, n_candidates: int) -> Iterator[Batch]:
    """Runs of samples short enough to combine for all candidates at once."""
    width = 1 if batch.scores is None else batch.scores.shape[2]
    step = max(1, _WORKING_CELLS // (max(n_candidates, len(batch.votes)) * width))
    for start in range(0, len(batch), step):
        yield batch.samples(slice(start, start + step))


def _tally(weights: Array, rule: str, metric: Metric, paired: bool, batch: Batch) -> Tally:
    return Tally.of(observe(batch, weights, rule, metric), batch.weights, paired=paired)


def _keep(weights: Array, rule: str, metric: Metric, batch: Batch) -> list[tuple[Array, ...]]:
    return [(observe(batch, weights, rule, metric), batch.truth, batch.frequencies)]
