"""An estimator that returns saved predictions, for a scikit-learn scorer to call."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from prune_cli.core.arrays import Array


class SavedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def predict(self, rows: Array) -> Array:
        return rows[:, 0]


class SavedClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Each row of X holds a sample's decisions, then its probabilities if there are any."""

    def __init__(self, classes: Array, multilabel: bool) -> None:
        self.classes_, self.multilabel = classes, multilabel
        self.classes = classes

    def predict(self, rows: Array) -> Array:
        if self.multilabel:
            return rows[:, : len(self.classes_)].astype(np.intp)
        return np.asarray(self.classes_[rows[:, 0].astype(np.intp)])

    def predict_proba(self, rows: Array) -> Array:
        if rows.shape[1] <= len(self.classes_):
            raise ValueError("these models vote, so there are no probabilities")
        return rows[:, -len(self.classes_) :]


def saved_estimator(classes: Array | None, label_shape: tuple[int, ...]) -> Any:
    if label_shape:
        return SavedClassifier(np.arange(label_shape[0]), multilabel=True)
    return SavedRegressor() if classes is None else SavedClassifier(classes, multilabel=False)
