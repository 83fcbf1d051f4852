"""Metrics for a number a sample."""

from __future__ import annotations

from operator import attrgetter

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError
from prune_cli.core.metrics.base import FastSearch, Metric
from prune_cli.core.metrics.classification import quadratic_kappa
from prune_cli.core.metrics.ranking import spearman
from prune_cli.core.predictors import Combined
from prune_cli.core.task import REGRESSION as TASK

__all__ = ["METRICS", "TASK"]


def _absolute_error(combined: Combined) -> Array:
    return np.asarray(np.abs(combined.outputs[..., 0] - combined.batch.truth))


def _squared_log_error(combined: Combined) -> Array:
    """A prediction below 0 counts as 0."""
    if (lowest := combined.batch.truth.min()) < 0:
        raise InputError(f"rmsle needs targets of 0 or more, and one is {lowest:g}. Use rmse.")
    logs = np.log1p(np.maximum(combined.outputs[..., 0], 0))
    return np.asarray((logs - np.log1p(combined.batch.truth)) ** 2)


def _r2(squared_error: Array, labels: Array, shares: Array) -> Array:
    if not np.ptp(labels[shares > 0]):
        raise InputError("r2 needs targets that differ. Choose another --metric.")
    spread = (labels - shares @ labels) ** 2
    unexplained = (shares @ squared_error) / (shares @ spread)
    return np.asarray(1 - unexplained - (squared_error - unexplained * spread) / (shares @ spread))


def _rounded_kappa(predicted: Array, labels: Array, shares: Array) -> Array:
    if (labels != labels.round()).any():
        raise InputError("qwk needs targets that are whole numbers. Choose another --metric.")
    return quadratic_kappa(np.clip(predicted.round(), labels.min(), labels.max()), labels, shares)


_squared, _decisions = attrgetter("squared_error"), attrgetter("decisions")

METRICS = (
    Metric("rmse", -1, True, _squared, search=FastSearch.SQUARED_ERROR, root=True),
    Metric("mae", -1, True, _absolute_error),
    Metric("r2", 1, True, _squared, _r2, search=FastSearch.SQUARED_ERROR),
    Metric("rmsle", -1, True, _squared_log_error, root=True),
    Metric("spearman", 1, True, _decisions, spearman),
    Metric("qwk", 1, False, _decisions, _rounded_kappa, ordinal=True),
)
