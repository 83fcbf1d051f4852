"""A loss for each sample that stands in for the metric while a cascade is fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import Metric
from prune_cli.core.metrics.base import FastSearch
from prune_cli.core.predictors import Decided, EachModel
from prune_cli.core.scoring import score_observed
from prune_cli.core.task import CLASSIFICATION
from prune_cli.selectors.cascade.sample import ALL_CLASSES, SearchSample

# The share of the rows whose decision is changed to see what a mistake costs.
_PROBED = 0.01
_MOST_PROBED_CLASSES = 200


def log_softmax(margins: Array) -> Array:
    """Along the first axis."""
    shifted = margins - margins.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Objective:
    """Mistakes, weighted by class; for a metric of probabilities, log loss or squared error.

    Attributes
    ----------
    imitation : the share of each target that is the whole pool's answer and not the label
    """

    metric: Metric
    class_weights: Array
    imitation: float

    def weights(self, rows: Batch) -> Array:
        return np.asarray(rows.frequencies * self.class_weights[rows.truth])

    def target(self, is_label: Array, pooled: Array) -> Array:
        return np.asarray((1 - self.imitation) * is_label + self.imitation * pooled, np.float32)

    def output_losses(self, margins: Array, target: Array) -> Array:
        """Both are (n_classes, n_samples)."""
        logs = log_softmax(margins)
        if self.metric.search is FastSearch.TRUE_CLASS:
            return np.asarray(-(target * logs).sum(axis=0))
        return np.asarray(((np.exp(logs) - target) ** 2).sum(axis=0))


def class_weights(metric: Metric, sample: SearchSample, n_classes: int) -> Array:
    """What the metric loses when a right answer on each class turns wrong, with a mean of 1.

    It is measured by changing a few of the pool's decisions, so any metric of decisions will do.
    """
    rows, weights = sample.rows, np.ones(n_classes)
    if metric.needs_outputs or metric.search is FastSearch.CORRECT or n_classes < 2:
        return weights
    totals = np.bincount(rows.truth, rows.weights, n_classes)
    present = np.flatnonzero(totals)
    if metric.search is FastSearch.RECALL:
        weights[present] = 1 / totals[present]
    elif len(present) <= (ALL_CLASSES if metric.function else _MOST_PROBED_CLASSES):
        weights[present] = _measured(metric, sample, present)
    if not weights[present].any():
        return np.ones(n_classes)
    weights[totals == 0] = weights[present].mean()
    weights = np.maximum(weights, 1e-4 * weights.max())
    return np.asarray(weights * totals.sum() / (weights @ totals))


def _measured(metric: Metric, sample: SearchSample, present: Array) -> Array:
    rows, pooled = sample.rows, sample.margins.sum(axis=0)
    places, labels = np.arange(len(rows)), rows.truth
    decisions = sample.classes[pooled.argmax(axis=0), places]
    rivals = sample.classes[np.where(sample.classes == labels, -1, pooled).argmax(axis=0), places]
    rivals = np.where(rivals < 0, np.where(labels, labels - 1, 1), rivals)
    if (rows.frequencies == 1).all():
        rows = Batch(rows.votes, labels=labels)
    losses = []
    for label in present:
        own = np.flatnonzero(labels == label)
        own = own[:: -(-len(own) // max(1, int(_PROBED * len(rows))))]
        pair = np.array([decisions, decisions])
        pair[:, own] = labels[own], rivals[own]
        observed = metric.observe(Decided(EachModel(CLASSIFICATION, range(2)), rows, pair))
        right, wrong = metric.sign * score_observed(observed, rows, metric)
        losses.append(max(right - wrong, 0) / rows.frequencies[own].sum())
    return np.array(losses)
