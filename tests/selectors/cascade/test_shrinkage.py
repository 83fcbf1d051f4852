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
