"""Estimate each route's mean loss or cost from few rows, with the help of the other routes."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.branched_cascade import Router

# A route's means count as if it also had this many rows that were like all the rows.
CATEGORY_PRIOR_ROWS = 100
CLUSTER_PRIOR_ROWS = 200
# The share of the differences between clusters that is taken to be linear in their centers.
LINEAR_SHARE = 0.9


def route_means(parts: Array, shares: Array, router: Router, n_rows: int) -> Array:
    """Each route's mean for each cascade, (n_routes, n_cascades).

    ``parts`` has that shape too, and holds each route's part of the mean over all ``n_rows``.
    ``shares`` is each route's share of those rows.

    A category's own mean is drawn toward the overall mean. A cluster also learns from the clusters
    near it: the result is the posterior mean of a Gaussian process over the centers.
    """
    overall = parts.sum(axis=0)
    if router.centers is None:
        prior_share = CATEGORY_PRIOR_ROWS / n_rows
        return np.asarray((parts + prior_share * overall) / (shares[:, None] + prior_share))
    kernel = _kernel(router.centers, shares)
    system = shares[:, None] * kernel + np.eye(len(shares)) * CLUSTER_PRIOR_ROWS / n_rows
    return np.asarray(overall + kernel @ np.linalg.solve(system, parts - shares[:, None] * overall))


def _kernel(centers: Array, shares: Array) -> Array:
    """The prior covariance of the routes' means, scaled so that the average variance is 1.

    Route 0 has no center and no rows.
    """
    offsets = np.zeros((len(shares), centers.shape[1]))
    offsets[1:] = centers - shares[1:] @ centers
    linear = offsets @ offsets.T
    linear /= shares @ linear.diagonal() or 1
    return np.asarray(LINEAR_SHARE * linear + (1 - LINEAR_SHARE) * np.eye(len(shares)))
