"""Errors for a metric that is known only as a function."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.errors import OptionError
from prune_cli.core.metrics import Metric
from prune_cli.core.scores import effective_size

REPLICATES = 200


def bootstrap_covariance(
    observed: Sequence[Array], samples: Batch, metric: Metric, replicates: int
) -> Array:
    """The covariance of the candidates' scores, when samples or whole clusters are drawn again.

    A draw on which the metric fails, as when it lacks a class, is passed over.
    """
    if not observed:
        return np.zeros((0, 0))
    rng, scores = np.random.default_rng(0), []
    with warnings.catch_warnings(action="ignore"):
        for _ in range(replicates):
            rows, weights = _draw(samples, rng)
            with suppress(OptionError):
                assert metric.function is not None
                scores.append(
                    [metric.function(o[rows], samples.truth[rows], weights) for o in observed]
                )
    if len(scores) < replicates / 2:
        raise OptionError(
            f"The metric {metric.name} fails on most resamples, so it has no interval."
        )
    return np.atleast_2d(np.cov(scores, rowvar=False))


def _draw(samples: Batch, rng: np.random.Generator) -> tuple[Array, Array | None]:
    """The rows of one Poisson bootstrap, and their weights if the samples have any."""
    each = samples.frequencies
    if (cluster := samples.columns.get("cluster")) is not None:
        weights = rng.poisson(1, int(cluster.max()) + 1)[cluster] * each
    else:
        repeats = effective_size(each.sum(), int(np.count_nonzero(each))) / each.sum()
        weights = rng.poisson(np.minimum(each * repeats, 1e15)) / repeats
    if samples.weights is None:
        return np.repeat(np.arange(len(samples)), weights.astype(np.intp)), None
    return np.flatnonzero(weights), weights[weights > 0]
