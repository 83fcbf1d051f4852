"""Parts that put samples in blocks while streaming, so that no list of samples is held."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array, splitmix64
from prune_cli.core.batch import Batch, Part, Request, WrappedPart
from prune_cli.core.task import Task


@dataclass(frozen=True)
class StratifiedPart(WrappedPart):
    """A part whose samples are dealt into folds.

    Picture all samples sorted by label. Each run of ``n_folds`` is dealt one to a fold,
    starting from a fold that the seed picks. A sample's fold thus depends on its label and
    on how many of that label came before it, and not on batches, files or workers.
    """

    task: Task
    first_places: Array
    n_folds: int
    seed: int

    def batches(self, request: Request) -> Iterator[Batch]:
        next_places = self.first_places.copy()
        salt = splitmix64(np.array([self.seed % 2**63]))
        for batch in self.inner.batches(request):
            strata = self.task.strata(batch.truth)
            counts = np.bincount(strata, minlength=len(next_places))
            shifts = np.repeat(next_places - (counts.cumsum() - counts), counts)
            places = np.empty(len(batch), np.uint64)
            places[np.argsort(strata, kind="stable")] = np.arange(len(batch)) + shifts
            next_places += counts
            starts = splitmix64(places // self.n_folds + salt) % self.n_folds
            yield batch.with_columns({"fold": ((places + starts) % self.n_folds).astype(np.intp)})


def stratify(parts: Sequence[Part], task: Task, n_folds: int, seed: int) -> tuple[Part, ...]:
    """The same parts, with shuffled, stratified folds."""
    counts = np.array([part.class_counts for part in parts])
    totals = counts.sum(axis=0)
    first_places = (totals.cumsum() - totals) + (counts.cumsum(axis=0) - counts)
    return tuple(
        StratifiedPart(part, task, places, n_folds, seed)
        for part, places in zip(parts, first_places, strict=True)
    )


@dataclass(frozen=True)
class SubdividedPart(WrappedPart):
    """A part whose folds are each cut at random into ``pieces`` blocks, with groups kept whole."""

    first_row: int
    pieces: int

    def batches(self, request: Request) -> Iterator[Batch]:
        start = self.first_row
        for batch in self.inner.batches(request):
            units = batch.columns.get("group", np.arange(start, start + len(batch)))
            piece = (splitmix64(units) % np.uint64(self.pieces)).astype(np.intp)
            start += len(batch)
            yield batch.with_columns({"fold": batch.columns["fold"] * self.pieces + piece})


@dataclass(frozen=True)
class ThinnedPart(WrappedPart):
    """A random ``share`` of a part's samples, which depends on their row numbers alone."""

    first_row: int
    share: float

    def batches(self, request: Request) -> Iterator[Batch]:
        start = self.first_row
        for batch in self.inner.batches(request):
            draws = splitmix64(np.arange(start, start + len(batch))) / 2.0**64
            start += len(batch)
            if len(kept := np.flatnonzero(draws < self.share)):
                yield batch.samples(kept)


def part_sizes(parts: Sequence[Part]) -> list[int]:
    return [int(part.class_counts.sum()) for part in parts]


def thin(parts: Sequence[Part], share: float) -> tuple[Part, ...]:
    starts = np.cumsum([0, *part_sizes(parts)]).tolist()
    return tuple(
        ThinnedPart(part, start, share) for part, start in zip(parts, starts, strict=False)
    )


@dataclass(frozen=True)
class BlockFilter(WrappedPart):
    """A part with only some of its blocks. It is not split again."""

    blocks: tuple[int, ...]

    def batches(self, request: Request) -> Iterator[Batch]:
        for batch in self.inner.batches(request):
            kept = np.flatnonzero(batch.in_blocks(self.blocks))
            if len(kept):
                yield batch if len(kept) == len(batch) else batch.samples(kept)
