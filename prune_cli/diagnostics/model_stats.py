"""One pass that describes each model by itself, with no sum over pairs."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch, Fault
from prune_cli.core.predictions import Predictions
from prune_cli.core.scores import effective_size


@dataclass(frozen=True, eq=False)
class ModelStats:
    """Weighted sums over samples, which add over batches.

    Attributes
    ----------
    predicted, mass : (n_models, n_classes), the sums of each model's votes and probabilities
    digests : for each model, a hash of all its output
    first : (n_models, ...), each model's output on the first sample
    constant : (n_models,), whether a model gives that output on every sample
    """

    samples: int
    total: float
    class_totals: Array
    right: Array
    predicted: Array
    mass: Array
    digests: tuple[bytes, ...]
    first: Array
    constant: Array
    faults: tuple[Fault, ...]

    def __add__(self, other: ModelStats) -> ModelStats:
        return ModelStats(
            self.samples + other.samples,
            self.total + other.total,
            self.class_totals + other.class_totals,
            self.right + other.right,
            self.predicted + other.predicted,
            self.mass + other.mass,
            tuple(_digest(a + b) for a, b in zip(self.digests, other.digests, strict=True)),
            self.first,
            self.constant & other.constant & (self.first == other.first).all(axis=1),
            self.faults + other.faults,
        )

    @property
    def size(self) -> float:
        return effective_size(self.total, self.samples)

    @property
    def accuracy(self) -> Array:
        return self.right / self.total


def model_stats(predictions: Predictions) -> ModelStats:
    return predictions.scan(partial(_count, predictions.n_classes))


def _count(n_classes: int, batch: Batch) -> ModelStats:
    weights = batch.frequencies
    labels = np.zeros(len(batch), np.intp) if batch.labels is None else batch.labels
    outputs = batch.votes[:, :, None] if batch.scores is None else batch.scores
    predicted = np.array([np.bincount(votes, weights, n_classes) for votes in batch.votes])
    return ModelStats(
        samples=int(np.count_nonzero(weights)),
        total=float(weights.sum()),
        class_totals=np.bincount(labels, weights, n_classes),
        right=np.array([weights @ (votes == labels) for votes in batch.votes]),
        predicted=predicted,
        mass=predicted if batch.scores is None else np.array([weights @ s for s in batch.scores]),
        digests=tuple(_digest(output.tobytes()) for output in outputs),
        first=outputs[:, 0].copy(),
        constant=np.array([(output == output[0]).all() for output in outputs]),
        faults=batch.faults,
    )


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
