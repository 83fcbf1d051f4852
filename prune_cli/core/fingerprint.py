"""A fingerprint of a pool that adds over batches and ignores the order of rows and columns."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array, splitmix64
from prune_cli.core.batch import Batch
from prune_cli.core.classes import class_key
from prune_cli.core.predictions import Predictions
from prune_cli.core.source import Source


@dataclass(frozen=True)
class Checksum:
    """Hashes each sample's label, weight and predicted classes, and adds the hashes."""

    model_keys: Array

    @classmethod
    def of(cls, predictions: Predictions) -> Checksum:
        return cls(_keys(predictions.models))

    def __call__(self, batch: Batch) -> int:
        votes = _bits(batch.votes)
        width = np.uint64 if votes.dtype == np.uint64 else np.uint32
        hashes = splitmix64(
            _per_sample(np.einsum("m,m...->...", self.model_keys, votes, dtype=width))
        )
        if batch.labels is not None:
            hashes = splitmix64(hashes + _per_sample(_bits(batch.labels).astype(np.uint64)))
        if batch.weights is not None:
            hashes = splitmix64(hashes + batch.weights.view(np.uint64))
        return int(hashes.sum())


def describe_source(predictions: Predictions, checksum: int) -> Source:
    """The source of a document, given the sum of `Checksum` over every batch."""
    classes = [class_key(value) for value in predictions.classes]
    text = json.dumps([sorted(predictions.models), classes, checksum % 2**64])
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    return Source(
        predictions.path,
        digest,
        predictions.n_samples,
        predictions.options,
        predictions.task.name,
        predictions.effective_size,
    )


def _keys(names: Iterable[str]) -> Array:
    checks = np.array([zlib.crc32(name.encode()) for name in names])
    return splitmix64(checks).astype(np.uint32) | np.uint32(1)


def _bits(values: Array) -> Array:
    return values.view(np.uint64) if values.dtype == np.float64 else values


def _per_sample(values: Array) -> Array:
    """One integer for each sample, however many labels it has."""
    return values if values.ndim == 1 else values @ splitmix64(np.arange(values.shape[1]))
