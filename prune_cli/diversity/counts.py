"""Sums over samples, from which every pairwise measure and Brier score follows.

They add over batches, workers and folds, so one pass serves a whole cross-validation.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from prune_cli.core.arrays import Array, weighted_products
from prune_cli.core.batch import Batch
from prune_cli.core.errors import InputError
from prune_cli.core.fingerprint import Checksum, describe_source
from prune_cli.core.metrics import log_loss
from prune_cli.core.predictions import MAX_LOADED_BYTES, Predictions
from prune_cli.core.scoring import effective_size
from prune_cli.core.source import Source
from prune_cli.diversity.agreement import count_agreement, pv_sums

# Pools up to this many probabilities take their Brier products in float64.
_PRECISE_CELLS = 2**25
_LEAST_FOCUS = 0.02


@dataclass(frozen=True)
class RequiredStatistics:
    """The optional sums to count. Right and wrong answers are counted whenever there are labels.

    With ``focus``, error products of probabilities favor the samples that the pool finds close.
    They then serve a search for accuracy better, but no longer give the Brier score.
    """

    agreement: bool = False
    pv_weights: tuple[float, ...] = ()
    brier: bool = False
    focus: bool = False
    log_loss: bool = False

    def __or__(self, other: RequiredStatistics) -> RequiredStatistics:
        return RequiredStatistics(
            *(getattr(self, f.name) or getattr(other, f.name) for f in fields(self))
        )


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Weighted sums over samples. A sum that was not counted is an empty array.

    Attributes
    ----------
    both_right, same_class, pv, error_products : (n_models, n_models)
        ``error_products[i, j]`` sums the dot product of the two models' probabilities
        minus the one-hot truth.
    predicted : (n_models, n_classes), how often each model names each class
    class_totals : (n_classes,), the weight of each label; zeros without labels
    log_loss : (n_models,)
    """

    samples: int
    total: float
    class_totals: Array
    both_right: Array
    same_class: Array
    predicted: Array
    pv: Array
    error_products: Array
    log_loss: Array

    def __add__(self, other: PairCounts) -> PairCounts:
        return PairCounts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def size(self) -> float:
        return effective_size(self.total, self.samples)

    @property
    def right(self) -> Array:
        return np.diag(self.both_right)

    @property
    def accuracy(self) -> Array:
        return self.right / self.total

    @property
    def only_first(self) -> Array:
        return self._exact_zeros(self.right[:, None] - self.both_right)

    @property
    def both_wrong(self) -> Array:
        return self._exact_zeros(
            self.total + self.both_right - np.add.outer(self.right, self.right)
        )

    @property
    def brier(self) -> Array:
        """G, such that weights w that sum to 1 have the Brier score w'Gw."""
        return self.error_products / self.total

    def _exact_zeros(self, counts: Array) -> Array:
        """Fractional weights leave rounding where a count is zero, and 0/0 must be seen."""
        return np.where(counts > 1e-13 * self.total, counts, 0.0)


@dataclass(frozen=True)
class _Sums:
    by_fold: dict[int, PairCounts]
    checksum: int

    def __add__(self, other: _Sums) -> _Sums:
        merged = dict(self.by_fold)
        for fold, counts in other.by_fold.items():
            merged[fold] = merged[fold] + counts if fold in merged else counts
        return _Sums(merged, self.checksum + other.checksum)


@dataclass(frozen=True)
class _Counter:
    needs: RequiredStatistics
    n_classes: int
    average: bool
    precise: bool

    def count(self, batch: Batch) -> PairCounts:
        needs, weights = self.needs, batch.weights
        sums: dict[str, Any] = {f.name: np.zeros(0) for f in fields(PairCounts)}
        sums["total"] = total = float(batch.frequencies.sum())
        sums["samples"] = int(np.count_nonzero(batch.frequencies))
        sums["class_totals"] = np.zeros(self.n_classes)
        if batch.labels is not None:
            sums["both_right"] = weighted_products(batch.correct, weights)
            sums["class_totals"] = np.bincount(batch.labels, weights, self.n_classes)
        if needs.agreement or (needs.brier and not self.average):
            same_class = count_agreement(batch.votes, weights)
        if needs.agreement:
            sums["same_class"] = same_class
            tallies = [np.bincount(votes, weights, self.n_classes) for votes in batch.votes]
            sums["predicted"] = np.array(tallies, dtype=np.float64)
        if needs.pv_weights:
            assert batch.scores is not None
            sums["pv"] = pv_sums(batch.scores, needs.pv_weights, weights)
        if needs.brier and self.average:
            sums["error_products"] = self._error_products(batch)
        elif needs.brier:
            right = np.diag(sums["both_right"])
            sums["error_products"] = same_class + total - np.add.outer(right, right)
        if needs.log_loss:
            sums["log_loss"] = log_loss(batch.true_class_scores()) @ batch.frequencies
        return PairCounts(**sums)

    def _error_products(self, batch: Batch) -> Array:
        assert batch.scores is not None
        scores, emphasis = batch.scores, batch.frequencies
        kind = np.float64 if self.precise else np.float32
        if self.needs.focus:
            emphasis = emphasis * _closeness(scores.mean(axis=0, dtype=kind), batch.truth)
        scale = np.sqrt(emphasis).astype(kind)
        spread = np.repeat(scale[:, None], scores.shape[2], axis=1)
        errors = np.multiply(scores, spread, dtype=kind)
        errors[:, np.arange(len(batch)), batch.truth] -= scale
        flat = errors.reshape(len(errors), -1)
        return np.asarray(flat @ flat.T, dtype=np.float64)


def _closeness(pooled: Array, labels: Array) -> Array:
    """Near 1 where the true class and its best rival are level, and near 0 where either is sure."""
    samples = np.arange(len(labels))
    true_class = pooled[samples, labels]
    pooled[samples, labels] = 0
    return np.asarray((1 - (true_class - pooled.max(axis=1)) ** 2) ** 2 + _LEAST_FOCUS)


def _count_batch(counter: _Counter, checksum: Checksum, by_fold: bool, batch: Batch) -> _Sums:
    folds = batch.by_fold() if by_fold else [(0, None, batch)]
    return _Sums({fold: counter.count(rows) for fold, _, rows in folds}, checksum(batch))


def count_pairs(
    predictions: Predictions,
    needs: RequiredStatistics,
    *,
    rule: str = "vote",
    by_fold: bool = False,
) -> tuple[dict[int, PairCounts], Source]:
    """One pass over the data: the counts of each fold that has weight, and the fingerprint.

    Without ``by_fold`` all samples are fold 0. ``rule`` says whether Brier scores are of
    averaged probabilities or of vote shares.
    """
    matrices = predictions.labelled + needs.agreement + bool(needs.pv_weights) + needs.brier
    size = 8 * predictions.n_models**2 * matrices * (predictions.n_folds if by_fold else 1)
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{predictions.name}: the sums over pairs of {predictions.n_models:,} models take "
            f"{size / 2**30:,.1f} GB; the limit is {MAX_LOADED_BYTES // 2**30} GB.\n"
            "Use fewer models, or fewer folds: --folds 0 leaves the estimate out."
        )
    average = rule == "mean"
    cells = predictions.n_models * predictions.n_samples * predictions.n_classes
    counter = _Counter(needs, predictions.n_classes, average, cells <= _PRECISE_CELLS)
    sums = predictions.scan(
        partial(_count_batch, counter, Checksum.of(predictions), by_fold),
        scores=bool(needs.pv_weights or needs.log_loss or (needs.brier and average)),
    )
    folds = {fold: counts for fold, counts in sorted(sums.by_fold.items()) if counts.total > 0}
    return folds, describe_source(predictions, sums.checksum)
