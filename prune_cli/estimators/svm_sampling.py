"""How each round of the boosted SVM picks its rows and features (Tian et al.)."""

from __future__ import annotations

import numpy as np
from scipy.special import rel_entr

from prune_cli.core.arrays import Array, best_first

_LEAST_VARIANCE = 1e-9


def describe(rows: Array) -> Array:
    """The mean and the variance of each row's own values, (2, ...)."""
    return np.array([rows.mean(axis=-1), rows.var(axis=-1) + _LEAST_VARIANCE])


def bhattacharyya(first: Array, second: Array) -> Array:
    """The distance between normal distributions, each given as its mean and variance.

    >>> float(bhattacharyya(np.array([0.0, 1.0]), np.array([2.0, 1.0])))
    0.5
    """
    (mean, variance), (other_mean, other_variance) = first, second
    both = variance + other_variance
    spread = np.log(both / (2 * np.sqrt(variance * other_variance))) / 2
    return np.asarray((mean - other_mean) ** 2 / (4 * both) + spread)


def mean_neighbors(rows: Array, weights: Array, quota: int) -> list[int]:
    """``quota`` rows of one class: near its weighted mean, but not near each other.

    The row nearest the mean is selected, and the rows close to it are set aside. They return
    only when no other row is left.
    """
    described = describe(rows)
    distances = bhattacharyya(described, describe(np.average(rows, axis=0, weights=weights)))
    radius = np.quantile(distances, 0.25)
    unselected, available = np.ones(len(rows), bool), np.ones(len(rows), bool)
    selected: list[int] = []
    while len(selected) < quota:
        if not available.any():
            available = unselected.copy()
        row = int(np.where(available, distances, np.inf).argmin())
        selected.append(row)
        unselected[row] = available[row] = False
        available &= bhattacharyya(described, described[:, row]) > radius
    return selected


def relative_entropy(rows: Array, labels: Array) -> Array:
    """For each feature, how far the class shares move when the feature is above its mean."""
    members = labels[:, None] == np.unique(labels)
    occurs = (rows > rows.mean(axis=0)).astype(float)
    prior = members.mean(axis=0)
    given = (occurs.T @ members + prior) / (occurs.sum(axis=0)[:, None] + 1)
    return np.asarray((rel_entr(given, prior) + rel_entr(1 - given, 1 - prior)).sum(axis=1))


def top_features(entropies: Array, count: int | None, decay: float) -> Array:
    """The ``count`` best features, or else those with at least ``decay`` of the best's entropy."""
    if count is not None:
        return np.sort(best_first(entropies)[:count])
    entropies = np.maximum(entropies, 0)
    return np.flatnonzero(entropies >= decay * entropies.max())
