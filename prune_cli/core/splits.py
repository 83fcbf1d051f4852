"""Folds that are worked out while streaming, so that no list of samples is ever held."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array, splitmix64
from prune_cli.core.batch import Batch, Part, Request


@dataclass(frozen=True)
class StratifiedPart:
    """A part whose samples are dealt into folds.

    Picture all samples sorted by label. Each run of ``n_folds`` is dealt one to a fold,
    starting from a fold that the seed picks. A sample's fold thus depends on its label and
    on how many of that label came before it, and not on batches, files or workers.
    """

    inner: Part
    first_places: Array
    n_folds: int
    seed: int

    @property
    def class_counts(self) -> Array:
        return self.inner.class_counts

    def batches(self, request: Request) -> Iterator[Batch]:
        next_places = self.first_places.copy()
        salt = splitmix64(np.array([self.seed % 2**63]))
        for batch in self.inner.batches(request):
            counts = np.bincount(batch.truth, minlength=len(next_places))
            shifts = np.repeat(next_places - (counts.cumsum() - counts), counts)
            places = np.empty(len(batch), np.uint64)
            places[np.argsort(batch.truth, kind="stable")] = np.arange(len(batch)) + shifts
            next_places += counts
            starts = splitmix64(places // self.n_folds + salt) % self.n_folds
            yield batch.with_columns({"fold": ((places + starts) % self.n_folds).astype(np.intp)})


def stratify(parts: Sequence[Part], n_folds: int, seed: int) -> tuple[Part, ...]:
    """The same parts, with shuffled, stratified folds."""
    counts = np.array([part.class_counts for part in parts])
    totals = counts.sum(axis=0)
    first_places = (totals.cumsum() - totals) + (counts.cumsum(axis=0) - counts)
    return tuple(
        StratifiedPart(part, places, n_folds, seed)
        for part, places in zip(parts, first_places, strict=True)
    )


@dataclass(frozen=True)
class FoldFilter:
    """A part with some folds left out."""

    inner: Part
    held_out: tuple[int, ...]

    @property
    def class_counts(self) -> Array:
        counts = np.zeros_like(self.inner.class_counts)
        for batch in self.batches(Request(scores=False)):
            counts += np.bincount(batch.truth, minlength=len(counts))
        return counts

    def batches(self, request: Request) -> Iterator[Batch]:
        for batch in self.inner.batches(request):
            kept = np.flatnonzero(~np.isin(batch.columns["fold"], self.held_out))
            if len(kept):
                yield batch.samples(kept)
