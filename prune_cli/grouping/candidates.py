"""The groups that compete under a budget."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.diversity.counts import PairCounts
from prune_cli.grouping.trimming import GroupLoss, distinct, fit_groups

RIDGE_SAMPLES = 100
IMITATION = 0.3
# A model whose squared error is this many times the median is no part of the pool's consensus.
WILD = 4
# A pool of this many outputs has one candidate scored on its samples, a pool half its size two.
SCORED_OUTPUTS = 2**27
FEWEST_SCORED = 4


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


def candidates(groups: Array, loss: GroupLoss, budget: Budget, n_outputs: float) -> Array:
    """Each group cut to its best models, and cut to its least loss; and the best model alone.

    The more outputs the pool holds, the more it costs to score a candidate and the better the
    loss tells them apart. So only those of least loss stay, beside the runs of best models.
    """
    order = loss.order
    alone = budget.fill(order.tolist())[order].argmax() == np.argsort(order)
    found = [fit_groups(groups, order, budget), loss.trim(groups, budget.or_default())]
    found += [alone[None]] * budget.allows(alone)
    every = distinct(np.concatenate(found))[0]
    if budget.unlimited and len(every) > 1:
        every = every[~every.all(axis=1)]
    ranked = every[:, order]
    stays = (ranked[:, :-1] >= ranked[:, 1:]).all(axis=1)
    stays |= (every == budget.fill(order.tolist())).all(axis=1)
    scored = max(FEWEST_SCORED, int(SCORED_OUTPUTS / n_outputs))
    if scored < len(every):
        stays[np.argsort(loss(every).astype(np.float32), kind="stable")[:scored]] = True
        return np.asarray(every[stays])
    return every
