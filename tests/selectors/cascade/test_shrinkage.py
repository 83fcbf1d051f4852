"""Routes' means, against their textbook formulas."""

import numpy as np
import pytest

from prune_cli.core.branched_cascade import Router
from prune_cli.selectors.cascade.shrinkage import route_means

RNG = np.random.default_rng(0)
ROUTE = 1 + RNG.integers(6, size=500)
LOSS = RNG.random(500)
SHARES = np.bincount(ROUTE) / 500
PARTS = np.bincount(ROUTE, LOSS)[:, None] / 500


def test_a_category_is_averaged_with_a_hundred_typical_rows():
    found = route_means(PARTS, SHARES, Router(), 500)[:, 0]
    typical = [LOSS.mean()] * 100
    expected = [np.mean([*LOSS[route == ROUTE], *typical]) for route in range(7)]
    assert found == pytest.approx(expected)


def test_clusters_get_the_posterior_mean_of_a_gaussian_process_on_the_rows():
    centers = RNG.normal(size=(6, 3))
    offsets = centers[ROUTE - 1] - centers[ROUTE - 1].mean(axis=0)
    linear = offsets @ offsets.T / (offsets**2).sum(axis=1).mean()
    kernel = 0.9 * linear + 0.1 * (ROUTE[:, None] == ROUTE)
    by_row = LOSS.mean() + kernel @ np.linalg.solve(kernel + 200 * np.eye(500), LOSS - LOSS.mean())
    found = route_means(PARTS, SHARES, Router("v", centers=centers), 500)[ROUTE, 0]
    assert found == pytest.approx(by_row)


def error_beside_own_means(truth_of):
    """The squared error of the clusters' estimates, over that of their own plain means."""
    rng, errors = np.random.default_rng(1), np.zeros(2)
    for _ in range(20):
        centers = rng.uniform(-1, 1, size=(24, 2))
        # The second cascade is a constant, so the first is the difference between them.
        truth = np.column_stack([truth_of(*centers.T), np.zeros(24)])
        means = truth + rng.normal(size=(24, 1)) * [0.05, 0]
        shares = np.r_[0, np.full(24, 1 / 24)]
        parts = np.r_[np.zeros((1, 2)), means / 24]
        found = route_means(parts, shares, Router("v", centers=centers), 2400)[1:]
        errors += [np.sum((estimate - truth) ** 2) for estimate in (found, means)]
    return errors[0] / errors[1]


def test_a_steady_trend_is_learned_from_all_the_clusters():
    assert error_beside_own_means(lambda x, y: 0.05 * x) < 0.35


def test_a_pattern_with_no_trend_is_not_smoothed_away():
    assert error_beside_own_means(lambda x, y: 0.3 * x * y) < 0.9
