"""The AUC of two classes after one more model joins, from histograms and without a sort."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.selectors.search.forward_selection import Criterion
from prune_cli.selectors.training import TrainingSet

# The top bits of a float32 are a bin: odds within 1 part in 64 tie, and earn half the credit.
_DROPPED_BITS = 17
_SMALLEST = 2.0**-30
_LOWEST_BIN = (127 - 32) << (23 - _DROPPED_BITS)
_BINS = 64 << (23 - _DROPPED_BITS)
# A class with more samples is thinned, which leaves the AUC's expectation as it is.
MOST_SAMPLES = 2**15


def binned_auc(training: TrainingSet) -> Criterion:
    samples, model_weights = training.samples, training.model_weights.astype(np.float32)
    assert samples.scores is not None
    rows = [np.flatnonzero((samples.truth == c) & (samples.frequencies > 0)) for c in (0, 1)]
    rows = [
        own[np.linspace(0, len(own) - 1, min(len(own), MOST_SAMPLES)).astype(int)] for own in rows
    ]
    taken = np.concatenate(rows)
    against, for_ = (
        (samples.scores[:, taken, c] + _SMALLEST).astype(np.float32, order="C")
        * model_weights[:, None]
        for c in (0, 1)
    )
    weights = None if samples.weights is None else samples.weights[taken]
    offsets = np.repeat([-_LOWEST_BIN, _BINS - _LOWEST_BIN], [len(own) for own in rows])

    def signed_scores(picks: Array, candidates: Array) -> Array:
        kept = np.flatnonzero(picks)
        top, bottom = (picks[kept].astype(np.float32) @ side[kept] for side in (for_, against))
        areas = np.empty(len(candidates))
        for place, model in enumerate(candidates):
            odds = (top + for_[model]) / (bottom + against[model])
            bins = (odds.view(np.int32) >> _DROPPED_BITS) + offsets
            downs, ups = np.bincount(bins, weights, 2 * _BINS).reshape(2, -1)
            areas[place] = ups @ (downs.cumsum() - downs / 2) / (ups.sum() * downs.sum() or 1)
        return areas

    return signed_scores
