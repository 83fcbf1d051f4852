"""AutoGluon's `EnsembleSelection` on a pool. It comes with the `peers` extra."""

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection


def one_hot(votes, labels):
    """Votes as probabilities, over only the classes that each sample names, in their order."""
    named = np.vstack([votes, labels]).T
    *votes, labels = np.array([np.unique(row, return_inverse=True)[1] for row in named]).T
    return np.eye(max(np.max(votes), labels.max()) + 1, dtype=np.float32)[np.array(votes)], labels


def held_out_accuracy(outputs, labels, seen, unseen, steps, metric):
    """The accuracy on the unseen rows, and the number of models kept."""
    if outputs.ndim == 2:
        outputs, labels = one_hot(outputs, labels)
    width = outputs.shape[2]
    # Its log loss wants to see every class, so each gets a row on which all models are level.
    scores = np.concatenate([outputs[:, seen], np.full_like(outputs[:, :width], 1 / width)], axis=1)
    selection = EnsembleSelection(steps, "multiclass", get_metric(metric, "multiclass"))
    weights = selection.fit(list(scores), np.r_[labels[seen], :width]).weights_
    mixed = np.tensordot(weights.astype(outputs.dtype), outputs[:, unseen], 1)
    return np.mean(mixed.round(6).argmax(axis=1) == labels[unseen]), np.count_nonzero(weights)


def regression_weights(values, targets, steps):
    """Each model's weight, chosen on the RMSE."""
    metric = get_metric("root_mean_squared_error", "regression")
    return EnsembleSelection(steps, "regression", metric).fit(list(values), targets).weights_
