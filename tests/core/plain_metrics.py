"""The metrics from their definitions, for resampling, where scikit-learn's are too slow."""

import numpy as np


def mid_ranks(values):
    """Ranks from 1, in which tied values share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2


def auc(truth, scores):
    positives, negatives = truth.sum(), (~truth).sum()
    wins = mid_ranks(scores)[truth].sum() - positives * (positives + 1) / 2
    return wins / (positives * negatives)


def average_precision(truth, scores):
    """The mean, over the positives, of the precision among the samples that score as high."""
    flagged = len(scores) - np.sort(scores).searchsorted(scores[truth])
    hits = truth.sum() - np.sort(scores[truth]).searchsorted(scores[truth])
    return np.mean(hits / flagged)


def f1(truth, flagged):
    return 2 * (truth & flagged).sum() / (truth.sum() + flagged.sum())


def quadratic_kappa(truth, predicted):
    by_chance = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    return 1 - np.mean((truth - predicted) ** 2) / by_chance


def matthews(truth, flagged):
    """The correlation of two one-hot matrices."""
    first, second = truth - truth.mean(axis=0), flagged - flagged.mean(axis=0)
    return (first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum())


def over_columns(function, truth, outputs):
    return np.mean([function(*pair) for pair in zip(truth.T, outputs.T, strict=True)])


def classification_score(metric, labels, scores):
    one_hot = np.eye(scores.shape[1], dtype=bool)
    predicted = scores.argmax(axis=1)
    truth, flagged = one_hot[labels], one_hot[predicted]
    return {
        "accuracy": lambda: np.mean(predicted == labels),
        "balanced-accuracy": lambda: np.mean((truth & flagged).sum(axis=0) / truth.sum(axis=0)),
        "f1-macro": lambda: over_columns(f1, truth, flagged),
        "f1": lambda: f1(truth[:, 1], flagged[:, 1]),
        "mcc": lambda: matthews(truth, flagged),
        "qwk": lambda: quadratic_kappa(labels, predicted),
        "log-loss": lambda: -np.log(scores[truth]).mean(),
        "brier": lambda: ((scores - truth) ** 2).sum(axis=1).mean(),
        "auc": lambda: over_columns(auc, truth, scores),
        "average-precision": lambda: over_columns(average_precision, truth, scores),
    }[metric]()


def regression_score(metric, targets, values):
    return {
        "rmse": lambda: np.sqrt(np.mean((values - targets) ** 2)),
        "mae": lambda: np.abs(values - targets).mean(),
        "r2": lambda: 1 - np.mean((values - targets) ** 2) / targets.var(),
        "rmsle": lambda: np.sqrt(np.mean((np.log1p(values) - np.log1p(targets)) ** 2)),
        "spearman": lambda: np.corrcoef(mid_ranks(targets), mid_ranks(values))[0, 1],
        "qwk": lambda: quadratic_kappa(targets, values.round().clip(targets.min(), targets.max())),
    }[metric]()


def multilabel_score(metric, labels, scores):
    truth, flagged = labels == 1, scores > 0.5
    return {
        "brier": lambda: np.mean((scores - truth) ** 2),
        "log-loss": lambda: -np.log(np.where(truth, scores, 1 - scores)).mean(),
        "f1-micro": lambda: f1(truth, flagged),
        "f1-macro": lambda: over_columns(f1, truth, flagged),
        "hamming": lambda: np.mean(truth != flagged),
        "auc": lambda: over_columns(auc, truth, scores),
        "average-precision": lambda: over_columns(average_precision, truth, scores),
    }[metric]()


def plain_score(task, metric, labels, outputs):
    by_task = {
        "classification": classification_score,
        "regression": regression_score,
        "multilabel": multilabel_score,
    }
    return by_task[task](metric, labels, outputs)
