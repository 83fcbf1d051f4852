"""Whether the models do differently in different periods."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.batch import Batch
from prune_cli.core.predictors import EachModel
from prune_cli.core.scores import effective_size
from prune_cli.core.task import Task
from prune_cli.selectors.training import FoldStatistics

# The chance of a warning for a pool that does not drift.
FALSE_ALARMS = 0.02


def drift_warnings(data: FoldStatistics) -> Iterator[str]:
    """Cochran's Q across periods, of the models' mean loss and of each one's lead over it."""
    if not (splits := data.splits()) or data.predictions.are_rounds:
        return
    from scipy.special import chdtrc

    predictions, periods = data.predictions, [splits[0].train, *(split.test for split in splits)]
    work = partial(_moments, predictions.task, predictions.n_folds)
    by_block = predictions.scan(work, scores=data.pool.reads_scores)
    samples, total, sums, squares = np.array([by_block[list(p)].sum(0) for p in periods]).swapaxes(
        0, 1
    )
    means, size = sums / total, effective_size(total[:, 0].sum(), samples[:, 0].sum())
    variance = np.maximum((squares - sums * means).sum(axis=0) / total.sum(axis=0), 0)
    between = (total * (means - sums.sum(axis=0) / total.sum(axis=0)) ** 2).sum(axis=0)
    chances = chdtrc(len(periods) - 1, ratio(between / total.sum(axis=0) * size, variance))
    advice = "The estimate describes the past, and may not hold for what follows."
    if chances[1:].min() < FALSE_ALARMS / 2 / predictions.n_models:
        name = predictions.models[int(chances[1:].argmin())]
        yield f"The periods show drift: {name!r} gains or loses against the other models. {advice}"
    elif chances[0] < FALSE_ALARMS / 2:
        yield f"The periods show drift: the models' errors rise or fall together. {advice}"


def _moments(task: Task, n_blocks: int, batch: Batch) -> Array:
    """By block: samples, weight, sum and sum of squares of the mean loss and each model's lead."""
    sums = np.zeros((n_blocks, 4, 1 + len(batch.votes)))
    for block, _, rows in batch.by_fold():
        own = EachModel(task, range(len(rows.votes))).combine(rows)
        losses = 1.0 * ~own.correct if rows.scores is None else np.sqrt(own.squared_error)
        losses = losses.reshape(len(losses), len(rows), -1).mean(axis=2, dtype=np.float64)
        values, each = (
            np.vstack([losses.mean(axis=0), losses - losses.mean(axis=0)]),
            rows.frequencies,
        )
        sums[block, :2] = [[np.count_nonzero(each)], [each.sum()]]
        sums[block, 2:] = values @ each, values**2 @ each
    return sums
