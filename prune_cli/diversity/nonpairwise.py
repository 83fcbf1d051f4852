"""Diversity measures of a whole group (Kuncheva & Whitaker 2003).

For classifiers, all are means over samples of a function of l, the number of a group's L models
that are right. Where a measure is undefined it takes its "no diversity" value: 1 for kappa, 0 for
the others.
"""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import TIE, Array, ratio
from prune_cli.core.batch import Batch
from prune_cli.diversity.counts import PairCounts
from prune_cli.diversity.pairwise import squared_difference

# +1 where higher is more diverse.
GROUP_MEASURES = {"kw": 1, "kappa": -1, "entropy": 1, "theta": -1, "gd": 1, "cfd": 1}

_WORKING_CELLS = 2**21


def tally_groups(groups: Array, batch: Batch, weights: Array) -> Array:
    """The two sums that pair counts cannot give: of min(l, L - l) and of [l = L].

    ``groups`` is a boolean (n_groups, n_models) mask, and ``weights`` (n_samples, n_sums) weighs
    the samples for each sum. The result is (2, n_groups, n_sums). Each of several labels counts
    as that share of a sample.
    """
    members, correct = groups.astype(np.float32), batch.correct.reshape(groups.shape[1], -1)
    n_labels = correct.shape[1] // len(batch)
    weights = weights.repeat(n_labels, axis=0) / n_labels
    sizes = members.sum(axis=1, keepdims=True)
    sums = np.zeros((2, len(groups), weights.shape[1]))
    step = max(1, _WORKING_CELLS // max(groups.shape))
    for start in range(0, len(weights), step):
        right = members @ correct[:, start : start + step].astype(np.float32)
        for row, values in enumerate((np.minimum(right, sizes - right), right == sizes)):
            sums[row] += values @ weights[start : start + step]
    return sums


def ambiguity(weights: Array, counts: PairCounts) -> Array:
    """Krogh & Vedelsby (1995): the variance of regressors' predictions about their weighted mean.

    It is how far the mean's squared error lies below the models' own, for each row of ``weights``.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    return np.asarray((shares @ squared_difference(counts).clip(0) * shares).sum(axis=1) / 2)


def group_measures(groups: Array, counts: PairCounts, tallies: Array) -> dict[str, Array]:
    """Each of `GROUP_MEASURES` for each group, given the total of `tally_groups`."""
    members = groups.astype(np.float64)
    size = members.sum(axis=1)
    minority, flawless = tallies / counts.total
    accuracy = members @ counts.accuracy / size
    split = size**2 * accuracy - (members @ counts.both_right * members).sum(1) / counts.total
    # Rounding must not hide a zero, which makes some measures 0/0.
    error, split = np.where(1 - accuracy > TIE, 1 - accuracy, 0), split * (split > TIE * size**2)
    disagreement = ratio(2 * split, size * (size - 1))
    kw = split / size**2
    flawed = np.where(1 - flawless > TIE, 1 - flawless, 0)
    return {
        "kw": kw,
        "kappa": 1 - ratio(disagreement, 2 * accuracy * error),
        "entropy": ratio(minority, size // 2),
        "theta": np.maximum(accuracy * error - kw, 0),
        "gd": ratio(disagreement, 2 * error),
        "cfd": np.clip(ratio(size * (accuracy - flawless), (size - 1) * flawed), 0, 1),
    }
