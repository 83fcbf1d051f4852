"""The groups that compete under a budget."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.diversity.counts import PairCounts
from prune_cli.grouping.trimming import GroupLoss, distinct, fit_groups

RIDGE_SAMPLES = 100
IMITATION = 0.2
# A model whose squared error is this many times the median is no part of the pool's consensus.
WILD = 4
# The candidates that are scored on the samples number this, divided by the pool's outputs.
SCORED_OUTPUTS = 2**27
FEWEST_SCORED = 2


def group_loss(counts: PairCounts, model_weights: Array, order: Array, *, votes: bool) -> GroupLoss:
    """The squared error, regularized so that a search for the least does not overfit.

    The truth is partly replaced by the pool's consensus, and a ridge favors larger groups. The
    error of ``votes`` is the share of the vote that is wrong.
    """
    errors = counts.both_wrong / counts.total if votes else counts.brier
    own = np.diag(errors)
    shares = model_weights * (own <= WILD * np.median(own))
    shares = shares / shares.sum()
    toward = errors @ shares
    products = errors + IMITATION * (shares @ toward - np.add.outer(toward, toward))
    return GroupLoss(products + np.diag(own * RIDGE_SAMPLES / counts.size), model_weights, order)


def candidates(
    groups: Array, loss: GroupLoss, budgets: Sequence[Budget], n_outputs: float
) -> list[Array]:
    """For each budget: each group cut to its best models and to its least loss; the best model."""
    order, found = loss.order, []
    scored = max(FEWEST_SCORED, int(SCORED_OUTPUTS / n_outputs))
    subsets = loss.trim(groups, [budget.or_default() for budget in budgets])
    for budget, trimmed in zip(budgets, subsets, strict=True):
        top = budget.fill(order.tolist())
        alone = np.arange(len(order)) == order[top[order].argmax()]
        cuts = [fit_groups(groups, order, budget), trimmed, *[alone[None]] * budget.allows(alone)]
        every = distinct(np.concatenate(cuts))[0]
        if budget.unlimited and len(every) > 1:
            every = every[~every.all(axis=1)]
        found.append(every if len(every) <= scored else _shortlist(every, loss, top, scored))
    return found


def _shortlist(groups: Array, loss: GroupLoss, top: Array, size: int) -> Array:
    """The groups of least loss, and those that are simply the best few models by the metric.

    The more outputs a pool holds, the more it costs to score a group, and the better the loss
    tells the groups apart.
    """
    ranked = groups[:, loss.order]
    stays = (ranked[:, :-1] >= ranked[:, 1:]).all(axis=1) | (groups == top).all(axis=1)
    stays[np.argsort(loss(groups).astype(np.float32), kind="stable")[:size]] = True
    return np.asarray(groups[stays])
