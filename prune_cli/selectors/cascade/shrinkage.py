"""Estimate each route's mean loss or cost from few rows, with the help of the other routes."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.branched_cascade import Router

# A route's means count as if it also had this many rows that were like all the rows.
CATEGORY_PRIOR_ROWS = 100
# For clusters, by the kernel. A trend is shared by all of them, so it can bear a stronger prior.
LINEAR_PRIOR_ROWS = 200
GAUSSIAN_PRIOR_ROWS = 50
# The share of the differences between clusters that is taken to follow from their centers.
SMOOTH_SHARE = 0.9


def route_means(parts: Array, shares: Array, router: Router, n_rows: int) -> Array:
    """Each route's mean for each cascade, (n_routes, n_cascades).

    ``parts`` has that shape too, and holds each route's part of the mean over all ``n_rows``.
    ``shares`` is each route's share of those rows.

    A category's own mean is drawn toward the overall mean. A cluster also learns from the clusters
    near it: the result is the posterior mean of a Gaussian process over the centers. Of two
    kernels, it takes the one under which these means are likelier (empirical Bayes).
    """
    overall = parts.sum(axis=0)
    if router.centers is None:
        prior_share = CATEGORY_PRIOR_ROWS / n_rows
        return np.asarray((parts + prior_share * overall) / (shares[:, None] + prior_share))
    prior = _cluster_prior(parts, shares, router.centers, n_rows)
    system = shares[:, None] * prior + np.eye(len(shares))
    return np.asarray(overall + prior @ np.linalg.solve(system, parts - shares[:, None] * overall))


def _cluster_prior(parts: Array, shares: Array, centers: Array, n_rows: int) -> Array:
    """The covariance of the routes' true means, in units of the variance of a mean of all rows."""
    linear, gaussian = (n_rows * kernel for kernel in _kernels(centers, shares))
    # The kernels are compared at one strength, so that their shapes alone decide.
    linear_fit, gaussian_fit = (
        _log_likelihood(kernel / GAUSSIAN_PRIOR_ROWS, parts, shares)
        for kernel in (linear, gaussian)
    )
    if gaussian_fit > linear_fit:
        return np.asarray(gaussian / GAUSSIAN_PRIOR_ROWS)
    return np.asarray(linear / LINEAR_PRIOR_ROWS)


def _kernels(centers: Array, shares: Array) -> list[Array]:
    """A linear and a Gaussian kernel over the centers, each with an average variance of 1.

    A linear kernel suits models whose skill changes steadily along some direction. A Gaussian
    kernel suits models that are each good in some regions. Route 0 has no center and no rows.
    """
    offsets = np.zeros((len(shares), centers.shape[1]))
    offsets[1:] = centers - shares[1:] @ centers
    linear = offsets @ offsets.T
    linear /= shares @ linear.diagonal() or 1
    squared_distances = np.add.outer(linear.diagonal(), linear.diagonal()) - 2 * linear
    gaussian = np.exp(-squared_distances)

    own = (1 - SMOOTH_SHARE) * np.eye(len(shares))
    return [SMOOTH_SHARE * smooth + own for smooth in (linear, gaussian)]


def _log_likelihood(prior: Array, parts: Array, shares: Array) -> float:
    """The marginal likelihood of the routes' means, up to a constant, at the best common scale.

    Only the differences between cascades count, since a route that is hard for all of them does
    not change which one it should take.
    """
    filled = np.flatnonzero(shares)
    deviations = parts[filled] / shares[filled, None] - parts.sum(axis=0)
    deviations -= deviations.mean(axis=1, keepdims=True)
    covariance = prior[np.ix_(filled, filled)] + np.diag(1 / shares[filled])
    misfit = np.sum(deviations * np.linalg.solve(covariance, deviations))
    if misfit <= 0:
        return 0.0
    return float(-len(filled) * np.log(misfit) - np.linalg.slogdet(covariance).logabsdet) / 2
