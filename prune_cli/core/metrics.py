"""The metrics, each written as one value per sample whose weighted mean is the metric.

That form gives every metric a paired standard error by the same arithmetic. For metrics that
are not plain means, the values are the metric plus each sample's influence on it (the delta
method; for AUC this is DeLong's estimate).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.errors import InputError, OptionError, lookup
from prune_cli.core.predictors import Combined

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def log_loss(true_class_probability: Array) -> Array:
    return np.asarray(-np.log(np.maximum(true_class_probability, SMALLEST_PROBABILITY)))


def brier_scale(n_classes: int) -> float:
    """Two-class Brier scores are halved, as is customary and as scikit-learn does."""
    return 0.5 if n_classes == 2 else 1.0


def _log_loss(combined: Combined) -> Array:
    return log_loss(combined.true_class_probability)


def _brier(combined: Combined) -> Array:
    probabilities = combined.probabilities
    squares = np.einsum("gnc,gnc->gn", probabilities, probabilities)
    errors = np.maximum(squares - 2 * combined.true_class_probability + 1, 0)
    return np.asarray(errors * brier_scale(probabilities.shape[2]))


def _balanced_accuracy(predicted: Array, labels: Array, shares: Array) -> Array:
    right = predicted == labels
    actual = np.bincount(labels, shares)
    recall = ratio(np.bincount(labels, shares * right), actual)
    influence = ratio(right - recall[labels], actual[labels])
    return np.asarray((recall.sum() + influence) / np.count_nonzero(actual))


def _f1_macro(predicted: Array, labels: Array, shares: Array) -> Array:
    right = predicted == labels
    size = int(max(predicted.max(), labels.max())) + 1
    named = np.bincount(labels, shares, size) + np.bincount(predicted, shares, size)
    f1 = ratio(2 * np.bincount(labels, shares * right, size), named)
    influence = sum(ratio(right - f1[side], named[side]) for side in (labels, predicted))
    return np.asarray((f1.sum() + influence) / np.count_nonzero(named))


def _auc(probabilities: Array, labels: Array, shares: Array) -> Array:
    present = np.flatnonzero(np.bincount(labels, shares))
    if len(present) < 2:
        raise InputError("AUC needs samples of at least two classes. Choose another --metric.")
    positives = present[1:] if probabilities.shape[1] == 2 else present
    values = sum(_one_auc(probabilities[:, c], labels == c, shares) for c in positives)
    return np.asarray(values / len(positives))


def _one_auc(scores: Array, positive: Array, shares: Array) -> Array:
    _, level = np.unique(scores, return_inverse=True)
    ups, downs = np.bincount(level, shares * positive), np.bincount(level, shares * ~positive)
    beaten = (downs.cumsum() - downs / 2) / downs.sum()
    beaten_by = 1 - (ups.cumsum() - ups / 2) / ups.sum()
    auc = ups @ beaten / ups.sum()
    influence = (beaten - auc) / ups.sum(), (beaten_by - auc) / downs.sum()
    return np.asarray(auc + np.where(positive, influence[0][level], influence[1][level]))


@dataclass(frozen=True)
class Metric:
    """How to score a combined prediction.

    ``observe`` runs on each batch. If ``finish`` is None it already returns the per-sample
    values and the metric streams. Otherwise ``finish(observed, labels, shares)`` turns one
    candidate's observations on all samples into the values.
    """

    name: str
    sign: int
    needs_probabilities: bool
    observe: Callable[[Combined], Array]
    finish: Callable[[Array, Array, Array], Array] | None = None

    def require(self, rule: str, where: str) -> None:
        if self.needs_probabilities and rule == "vote":
            raise OptionError(
                f"{where}: {self.name} needs probabilities, but these models vote with "
                "predicted classes.\nUse accuracy, balanced-accuracy or f1-macro, or average "
                "saved probabilities with --combine mean."
            )


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", 1, False, attrgetter("right")),
        Metric("balanced-accuracy", 1, False, attrgetter("classes"), _balanced_accuracy),
        Metric("f1-macro", 1, False, attrgetter("classes"), _f1_macro),
        Metric("log-loss", -1, True, _log_loss),
        Metric("brier", -1, True, _brier),
        Metric("auc", 1, True, attrgetter("probabilities"), _auc),
    )
}


def get_metric(name: str) -> Metric:
    return lookup(METRICS, name, "metric")
