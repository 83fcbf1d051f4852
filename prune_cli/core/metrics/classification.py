"""Metrics for one class a sample."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.errors import InputError
from prune_cli.core.metrics import ranking
from prune_cli.core.metrics.base import FastSearch, Metric, log_loss
from prune_cli.core.predictors import Combined
from prune_cli.core.task import CLASSIFICATION as TASK

__all__ = ["METRICS", "TASK"]


def _log_loss(combined: Combined) -> Array:
    return log_loss(combined.true_class_probability)


def _brier(combined: Combined) -> Array:
    """Two-class Brier scores are halved, as is customary and as scikit-learn does."""
    return combined.squared_error * (0.5 if combined.outputs.shape[2] == 2 else 1.0)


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


def f1(predicted: Array, labels: Array, shares: Array) -> Array:
    """Of the second class. Several labels a sample are counted together."""
    found = (2.0 * predicted * labels).reshape(len(shares), -1).sum(axis=1)
    named = (1.0 * predicted + labels).reshape(len(shares), -1).sum(axis=1)
    score = ratio(shares @ found, shares @ named)
    return np.asarray(score + ratio(found - score * named, shares @ named))


def _mcc(predicted: Array, labels: Array, shares: Array) -> Array:
    right, size = predicted == labels, int(max(predicted.max(), labels.max())) + 1
    named, actual = np.bincount(predicted, shares, size), np.bincount(labels, shares, size)
    rooms = 1 - named @ named, 1 - actual @ actual
    if min(rooms) < 1e-12:
        return np.zeros(len(labels))
    score = (shares @ right - named @ actual) / np.sqrt(rooms[0] * rooms[1])
    slopes = (right - actual[predicted] - named[labels]) / np.sqrt(rooms[0] * rooms[1])
    slopes += score * (named[predicted] / rooms[0] + actual[labels] / rooms[1])
    return np.asarray(score + slopes - shares @ slopes)


def quadratic_kappa(predicted: Array, labels: Array, shares: Array) -> Array:
    """1 less the mean squared distance over that of the same answers in shuffled order."""
    center = shares @ labels
    first, second = predicted - center, labels - center
    distance, by_chance = (first - second) ** 2, first**2 + second**2
    loss = ratio(shares @ distance, shares @ by_chance, 1.0)
    slopes = ratio(
        distance - loss * (by_chance - 2 * (shares @ first) * second), shares @ by_chance
    )
    return np.asarray(1 - loss - slopes)


def _positives(probabilities: Array, labels: Array, shares: Array | None) -> Array:
    """The classes that are each ranked against the rest."""
    present = np.flatnonzero(np.bincount(labels, shares))
    if len(present) < 2:
        raise InputError(
            "AUC and average precision need samples of at least two classes. Choose another "
            "--metric."
        )
    return present[1:] if probabilities.shape[1] == 2 else present


def _unweighted_auc(probabilities: Array, labels: Array) -> float:
    positives = _positives(probabilities, labels, None)
    return float(
        np.mean([ranking.unweighted_auc(probabilities[:, c], labels == c) for c in positives])
    )


def _one_against_rest(
    area: Callable[[Array, Array, Array], Array], probabilities: Array, labels: Array, shares: Array
) -> Array:
    positives = _positives(probabilities, labels, shares)
    values = sum(area(probabilities[:, c], labels == c, shares) for c in positives)
    return np.asarray(values / len(positives))


_decisions, _outputs = attrgetter("decisions"), attrgetter("outputs")

METRICS = (
    Metric("accuracy", 1, False, attrgetter("correct"), search=FastSearch.CORRECT, share=True),
    Metric(
        "balanced-accuracy",
        1,
        False,
        _decisions,
        _balanced_accuracy,
        search=FastSearch.RECALL,
        share=True,
        by_class=True,
    ),
    Metric("f1-macro", 1, False, _decisions, _f1_macro, by_class=True),
    Metric("f1", 1, False, _decisions, f1, by_class=True, binary=True),
    Metric("mcc", 1, False, _decisions, _mcc, by_class=True),
    Metric("qwk", 1, False, _decisions, quadratic_kappa, ordinal=True),
    Metric("log-loss", -1, True, _log_loss, search=FastSearch.TRUE_CLASS),
    Metric("brier", -1, True, _brier, search=FastSearch.SQUARED_ERROR),
    Metric(
        "auc",
        1,
        True,
        _outputs,
        partial(_one_against_rest, ranking.auc),
        unweighted=_unweighted_auc,
        search=FastSearch.RANKING,
        by_class=True,
        step=0.2,
    ),
    Metric(
        "average-precision",
        1,
        True,
        _outputs,
        partial(_one_against_rest, ranking.average_precision),
        by_class=True,
        step=1,
    ),
)
