"""An earlier selection as the reference: reading its models too, and what has changed since."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.cascade import Cascade
from prune_cli.core.classes import class_codes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import Predictor
from prune_cli.core.selection import Selection


@dataclass(frozen=True)
class Changes:
    """From the baseline to the selection. Costs are means a sample, where they are known."""

    added: tuple[str, ...]
    removed: tuple[str, ...]
    reweighted: tuple[str, ...]
    baseline_models: tuple[str, ...]
    cost: float | None
    baseline_cost: float | None


def with_baseline(selection: Selection, baseline: Selection | None) -> Selection:
    """The selection to open a file with: its pool has the baseline's models too, at weight 0."""
    if baseline is None:
        return selection
    if baseline.task != selection.task:
        raise InputError(f"The baseline is for {baseline.task}, the selection {selection.task}.")
    placed = baseline.intercept or baseline.thresholds or isinstance(baseline, Cascade)
    if placed and list(class_codes(baseline.classes)) != list(class_codes(selection.classes)):
        raise InputError(
            f"The baseline is fitted to the classes {examples(baseline.classes)}, in that order, "
            f"and the selection has {examples(selection.classes)}."
        )
    known = {model.name for model in selection.pool}
    others = (replace(model, weight=0.0) for model in baseline.models if model.name not in known)
    return replace(selection, pool=(*selection.pool, *others)) if known else selection


def changes(
    selection: Selection, baseline: Selection, predictions: Predictions, pair: list[Predictor]
) -> Changes:
    """``pair`` holds the two predictors. Where both know a model's cost, the selection's counts."""
    new, old = ({m.name: m.weight for m in each.models} for each in (selection, baseline))
    listed = (*baseline.pool, *baseline.models, *selection.pool, *selection.models)
    known = {model.name: model.cost for model in listed if model.cost is not None}
    costs: list[float | None] = [None, None]
    if known:
        each = np.array([known.get(name, 0.0) for name in predictions.models])
        scores = predictions.has_scores and any(predictor.reads_scores for predictor in pair)
        total, *sums = predictions.scan(partial(_cost_sums, pair, each), scores=scores).tolist()
        costs = [
            float(f"{own / total:.12g}") if names.keys() <= known.keys() else None
            for own, names in zip(sums, (new, old), strict=True)
        ]
    return Changes(
        tuple(name for name in new if name not in old),
        tuple(name for name in old if name not in new),
        tuple(name for name in new if name in old and not math.isclose(new[name], old[name])),
        tuple(old),
        costs[0],
        costs[1],
    )


def _cost_sums(pair: list[Predictor], model_costs: Array, batch: Batch) -> Array:
    costs = (predictor.costs(batch, model_costs)[0] for predictor in pair)
    return np.array([np.ones(len(batch)), *costs]) @ batch.frequencies
