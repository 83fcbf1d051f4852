"""Where samples leave a cascade, and what they cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch, join_batches
from prune_cli.core.cascade import Cascade, StageExits
from prune_cli.core.cascade_predictor import CascadePredictor
from prune_cli.core.errors import PruneError
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.restore import cascade_predictor
from prune_cli.core.scores import Scores, ScoreSums
from prune_cli.core.scoring import score_observed
from prune_cli.core.selection import Selection


@dataclass(frozen=True)
class Spending:
    """A cascade on some samples. ``cost`` holds the mean cost and its error."""

    cost: Scores
    exits: tuple[StageExits, ...]

    @property
    def mean_cost(self) -> float:
        return float(f"{self.cost.values[0]:.12g}")

    @property
    def p95_cost(self) -> float:
        shares = np.cumsum([each.share for each in self.exits])
        return self.exits[int(np.argmax(shares >= 0.95 - 1e-9))].cost


def document_spending(
    selection: Selection, predictions: Predictions, metric: Metric
) -> Spending | None:
    """At the costs that it records, if any. A plain selection has one cost and no exits."""
    known = {model.name: model.cost for model in selection.models if model.cost is not None}
    if len(known) < len(selection.models):
        return None
    costs = np.array([known.get(name, 0.0) for name in predictions.models])
    if not isinstance(selection, Cascade):
        return Spending(Scores(costs.sum(keepdims=True), np.zeros((1, 1))), ())
    return measure_spending(predictions, cascade_predictor(selection, predictions), costs, metric)


def measure_spending(
    predictions: Predictions, cascade: CascadePredictor, costs: Array, metric: Metric
) -> Spending:
    scores = predictions.has_scores and cascade.reads_scores
    found = predictions.scan(partial(_observe, cascade, metric), scores=scores)
    stages, observed = (np.concatenate([each[i] for each in found], axis=1) for i in (0, 1))
    samples, spent = join_batches([each[2] for each in found]), costs[list(cascade.order)].cumsum()

    def exits(stage: int) -> StageExits:
        rows = np.flatnonzero((stages[0] == stage) & (samples.frequencies > 0))
        share = float(samples.frequencies[rows].sum() / samples.frequencies.sum())
        score = _score(observed[:, rows], samples.samples(rows), metric) if share else None
        return StageExits(stage, float(f"{spent[stage - 1]:.12g}"), share, score)

    cost = ScoreSums.of(spent[stages - 1], samples).scores()
    return Spending(cost, tuple(exits(exit_.depth) for exit_ in cascade.exits))


def _observe(
    cascade: CascadePredictor, metric: Metric, batch: Batch
) -> list[tuple[Array, Array, Batch]]:
    exited = cascade.combine(batch)
    return [(exited.stages, metric.observe(exited), batch.without_models())]


def _score(observed: Array, samples: Batch, metric: Metric) -> float | None:
    try:
        return float(score_observed(observed, samples, metric)[0])
    except PruneError:
        return None


def mean_spending(
    predictions: Predictions, by_block: Mapping[int, Sequence[CascadePredictor]], costs: Array
) -> Array:
    """The mean cost and the mean number of models of each place in the blocks' lists."""
    scores = any(cascade.reads_scores for own in by_block.values() for cascade in own)
    work = partial(_spending_sums, by_block, costs)
    total, *sums = predictions.only_blocks(tuple(by_block)).scan(work, scores=scores)
    return np.asarray(sums / total)


def _spending_sums(
    by_block: Mapping[int, Sequence[CascadePredictor]], costs: Array, batch: Batch
) -> Array:
    sums = np.zeros((3, len(next(iter(by_block.values())))))
    for block, _, rows in batch.by_fold():
        for place, cascade in enumerate(by_block[block]):
            stages = cascade.combine(rows).stages[0]
            spent = costs[list(cascade.order)].cumsum()[stages - 1]
            sums[:, place] += np.array([np.ones(len(rows)), spent, stages]) @ rows.frequencies
    return sums
