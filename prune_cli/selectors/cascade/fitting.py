"""Set the thresholds of the orders that a search found, on the margins that will be served."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, softmax
from prune_cli.core.batch import Batch
from prune_cli.core.cascade_predictor import FLOOR, CascadePredictor, Exit, Margins, weighted_sum
from prune_cli.core.splits import Blocks
from prune_cli.selectors.cascade.frontier import Frontier
from prune_cli.selectors.cascade.sample import Thinning, with_draws
from prune_cli.selectors.cascade.thresholds import ExitOutcomes, ExitTable, levels, thresholds
from prune_cli.selectors.training import FoldStatistics

# A pass serves as many training sets as have room for their outcomes.
_TABLE_BYTES = 160 * 2**20
_BYTES_PER_OUTCOME = 6

# Each exit, with a cascade that has it.
Exits = Mapping[Exit, CascadePredictor]


@dataclass(frozen=True)
class Fitted:
    """A cascade, and its mean cost on the samples that set its thresholds."""

    cascade: CascadePredictor
    mean_cost: float


def set_thresholds(
    data: FoldStatistics, wanted: Mapping[Frontier, Sequence[float]], costs: Array, n_rows: int
) -> dict[Blocks, list[Fitted]]:
    """A cascade for each mean cost of each frontier, with thresholds from about this many rows."""
    predictions = with_draws(data.predictions, data.settings.seed)
    thinning, frontiers = Thinning.to(n_rows, predictions), list(wanted)
    orders = {f: [f.best_order(limit) for limit in limits] for f, limits in wanted.items()}
    exits = {f: {e: cascade for cascade in own for e in cascade.exits} for f, own in orders.items()}
    largest = max(map(len, exits.values()), default=1) * min(n_rows, predictions.n_samples)
    step = max(1, _TABLE_BYTES // (largest * _BYTES_PER_OUTCOME))

    def fit(frontier: Frontier, pieces: list[tuple[Array, list[ExitOutcomes]]]) -> list[Fitted]:
        weights, outcomes = _joined(pieces)
        by_exit, found = dict(zip(exits[frontier], outcomes, strict=True)), []
        for cascade, limit in zip(orders[frontier], wanted[frontier], strict=True):
            spent = costs[list(cascade.order)].cumsum()[[e.depth - 1 for e in cascade.exits]]
            table = ExitTable([by_exit[e] for e in cascade.exits], spent, weights)
            cuts = table.within(limit, frontier.prices)
            found.append(Fitted(cascade.with_thresholds(thresholds(cuts.cuts)), cuts.cost))
        return found

    fits = {}
    for group in (frontiers[start : start + step] for start in range(0, len(frontiers), step)):
        work = partial(_outcomes, thinning, [(frontier, exits[frontier]) for frontier in group])
        by_batch = predictions.scan(work, scores=data.pool.reads_scores)
        for place, frontier in enumerate(group):
            fits[frontier.blocks] = fit(frontier, by_batch[place :: len(group)])
    return fits


def _joined(pieces: list[tuple[Array, list[ExitOutcomes]]]) -> tuple[Array, list[ExitOutcomes]]:
    """Weights with a mean of 1, and each exit's outcomes. The pieces are emptied on the way."""
    weights, outcomes = np.concatenate([own for own, _ in pieces]), []
    while pieces[0][1]:
        own = [exits.pop(0) for _, exits in pieces]
        losses = np.concatenate([each.losses for each in own]) / np.float32(weights.mean())
        outcomes.append(ExitOutcomes(np.concatenate([each.levels for each in own]), losses))
    return weights / weights.mean(), outcomes


def _outcomes(
    thinning: Thinning, requests: Sequence[tuple[Frontier, Exits]], batch: Batch
) -> list[tuple[Array, list[ExitOutcomes]]]:
    batch, task = thinning(batch), requests[0][0].whole.task
    logs = None if batch.scores is None else task.to_margins(batch.scores, FLOOR)
    return [_own_outcomes(frontier, exits, batch, logs) for frontier, exits in requests]


def _own_outcomes(
    frontier: Frontier, exits: Exits, batch: Batch, logs: Array | None
) -> tuple[Array, list[ExitOutcomes]]:
    rows, objective = np.flatnonzero(batch.in_blocks(frontier.blocks)), frontier.objective
    samples = batch.without_models().samples(rows)
    if not len(rows):
        return np.zeros(0), [ExitOutcomes(levels(rows), np.zeros(0, np.float32))] * len(exits)
    inputs = None if logs is None else logs.take(rows, axis=1)

    def margins(exit_: Exit, cascade: CascadePredictor) -> Margins:
        if inputs is None:
            return cascade.margins(batch, exit_, rows)
        return weighted_sum(inputs[list(cascade.order[: exit_.depth])], exit_)

    whole = margins(frontier.whole.exits[0], frontier.whole)
    classes = np.arange(whole.values.shape[1]) if whole.classes is None else whole.classes
    target = objective.target(classes == samples.truth[:, None], softmax(whole.values))
    weights, outcomes = objective.weights(samples), []
    for exit_, cascade in exits.items():
        pooled = margins(exit_, cascade)
        decisions, leads = pooled.leaders()
        if objective.metric.needs_outputs:
            losses = objective.output_losses(pooled.values.T, target.T)
        else:
            losses = 1 - np.einsum("nc,nc->n", target, classes == decisions[:, None])
        outcomes.append(ExitOutcomes(levels(leads), (losses * weights).astype(np.float32)))
    return samples.frequencies, outcomes
