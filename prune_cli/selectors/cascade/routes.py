"""Divide the samples of a training set into routes, by a category or by a vector."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arithmetic import Array, nearest_center
from prune_cli.core.branched_cascade import Router
from prune_cli.core.predictions import Predictions

# A smaller route tells nothing of its own, and its name or center would tell of single samples.
FEWEST_ROWS = 20
MOST_CATEGORIES = 200
MOST_CLUSTERS = 24
_ROWS_PER_CLUSTER = 100
_CLUSTERED_ROWS = 5000
_MOST_ITERATIONS = 20
# A missing category is read as empty text, or as a float's NaN.
_MISSING = ("", "nan")


def fit_router(predictions: Predictions, values: Array, rng: np.random.Generator) -> Router:
    """``values`` is `Batch.route` on the training rows. No label or grade is read."""
    column, categories = predictions.options.route_by, predictions.routes
    if categories:
        counts = np.bincount(values, minlength=len(categories))
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
        common = (categories[place] for place in commonest if counts[place] >= FEWEST_ROWS)
        own = tuple(category for category in common if category not in _MISSING)
        return Router.by_category(column, own, categories)
    n_clusters = min(MOST_CLUSTERS, len(values) // _ROWS_PER_CLUSTER)
    if n_clusters < 2:
        return Router(column)
    sample = values[rng.permutation(len(values))[:_CLUSTERED_ROWS]].astype(np.float64)
    centers = _k_means(sample, n_clusters, rng)
    if len(centers) < 2:
        return Router(column)
    short = [[float(f"{value:.6g}") for value in center] for center in centers.tolist()]
    return Router(column, centers=np.array(short))


def _k_means(vectors: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Lloyd's algorithm from a k-means++ start. Clusters with too few rows are dropped.

    Every center that is returned is therefore the mean of at least `FEWEST_ROWS` vectors.
    """
    starts = [vectors[0]]
    distances = np.full(len(vectors), np.inf)
    for _ in range(n_clusters - 1):
        distances = np.minimum(distances, ((vectors - starts[-1]) ** 2).sum(axis=1))
        if not distances.any():
            break
        starts.append(vectors[rng.choice(len(vectors), p=distances / distances.sum())])
    centers = np.array(starts)
    for _ in range(_MOST_ITERATIONS):
        members = nearest_center(vectors, centers) == np.arange(len(centers))[:, None]
        members = members[members.sum(axis=1) >= FEWEST_ROWS]
        previous, centers = centers, members @ vectors / members.sum(axis=1, keepdims=True)
        # An outlier that stayed would pull the next center away from its own rows.
        vectors = vectors[members.any(axis=0)]
        if np.array_equal(previous, centers):
            break
    return centers
