"""Metrics of the order in which scores put the samples, with each sample's influence."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array, ratio


def _levels(scores: Array) -> Array:
    """The rank of each score among the distinct ones, from the lowest."""
    return np.unique(scores, return_inverse=True)[1]


def _below(level: Array, shares: Array) -> Array:
    """For each level, the share of lower samples plus half of its own."""
    sums = np.bincount(level, shares)
    return np.asarray(sums.cumsum() - sums / 2)


def auc(scores: Array, positive: Array, shares: Array) -> Array:
    level = _levels(scores)
    ups, downs = shares * positive, shares * ~positive
    beaten = (_below(level, downs) / downs.sum())[level]
    beaten_by = (1 - _below(level, ups) / ups.sum())[level]
    area = ups @ beaten / ups.sum()
    influence = (beaten - area) / ups.sum(), (beaten_by - area) / downs.sum()
    return np.asarray(area + np.where(positive, *influence))


def unweighted_auc(scores: Array, positive: Array) -> float:
    """Sorting values is many times faster than sorting their positions."""
    downs, ups = np.sort(scores[~positive]), np.sort(scores[positive])
    beaten = np.searchsorted(downs, ups, "left").sum() + np.searchsorted(downs, ups, "right").sum()
    return float(beaten / (2 * len(ups) * len(downs)))


def average_precision(scores: Array, positive: Array, shares: Array) -> Array:
    level = _levels(scores)
    ups = np.bincount(level, shares * positive)
    flagged = np.bincount(level, shares)[::-1].cumsum()[::-1]
    precision = ratio(ups[::-1].cumsum()[::-1], flagged)
    area = ups @ precision / ups.sum()
    # A sample changes the precision of every positive that scores no higher.
    reach = ratio(ups, flagged)
    others = positive * reach.cumsum()[level] - (reach * precision).cumsum()[level]
    return np.asarray(area + (positive * (precision[level] - area) + others) / ups.sum())


def spearman(predicted: Array, labels: Array, shares: Array) -> Array:
    """The correlation of the midranks; 0 if either side is constant."""
    levels = _levels(predicted), _levels(labels)
    first, second = (_below(level, shares)[level] - 0.5 for level in levels)
    spread = np.sqrt((shares @ first**2) * (shares @ second**2))
    if spread < 1e-12:
        return np.zeros(len(labels))
    # A sample also lifts the rank of every sample above it.
    lifts = _below(levels[0], shares * second)[levels[0]]
    lifts += _below(levels[1], shares * first)[levels[1]]
    return np.asarray((first * second - lifts + shares @ lifts) / spread)
