"""The predictors that a selection describes, over the models of a pool."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import WeightedPredictor
from prune_cli.core.rules import RULES, MarginSum, Vote, full_pool
from prune_cli.core.selection import Selection


def selection_predictor(selection: Selection, predictions: Predictions) -> WeightedPredictor:
    """``predictions`` must have been opened with the selection's models and classes."""
    kept = {model.name: model.weight for model in selection.models}
    return _rule(selection, predictions)(
        predictions.task,
        np.array([[kept.get(name, 0.0) for name in predictions.models]]),
        _row(selection.intercept),
        _row(selection.thresholds),
        selection.levels,
        selection.link,
        selection.floor,
    )


def pool_predictor(selection: Selection, predictions: Predictions) -> WeightedPredictor:
    """The full pool that the selection was chosen from, unless the user gives other weights."""
    pool = full_pool(predictions, _rule(selection, predictions))
    recorded = {model.name: model.weight for model in selection.pool}
    if recorded.keys() >= {*predictions.models} and not predictions.options.model_weights:
        pool = pool.with_weights(np.array([recorded[name] for name in predictions.models]))
    return replace(pool, thresholds=_row(selection.pool_thresholds), levels=selection.levels)


def _rule(selection: Selection, predictions: Predictions) -> type[WeightedPredictor]:
    rule = RULES[selection.combine]
    if (rule is MarginSum) != predictions.are_rounds:
        ours, theirs = ("sums", "lacks") if rule is MarginSum else ("does not sum", "has")
        raise InputError(
            f"{predictions.name}: the selection {ours} boosting rounds, but this file {theirs} a "
            "base_margin column."
        )
    if not predictions.has_scores and (rule.fitted or selection.thresholds):
        raise InputError(
            f"{predictions.name}: holds predicted classes, and the selection's fitted weights or "
            "thresholds need probabilities."
        )
    return rule if predictions.has_scores else Vote


def _row(values: tuple[float, ...] | None) -> Array | None:
    return None if values is None else np.array([values], dtype=np.float64)
