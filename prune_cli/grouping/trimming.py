"""Make groups fit a budget."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.core.errors import InputError, examples
from prune_cli.grouping.groups import Groups


def group_masks(groups: Groups, models: Sequence[str]) -> Array:
    """(n_groups, n_models), true where a group holds a model."""
    places = {name: place for place, name in enumerate(models)}
    masks = np.zeros((len(groups.groups), len(models)), bool)
    for mask, group in zip(masks, groups.groups, strict=True):
        if missing := [name for name in group.models if name not in places]:
            raise InputError(f"The groups name model {examples(missing)}, which the pool lacks.")
        mask[[places[name] for name in group.models]] = True
    return masks


def fit_groups(groups: Array, order: Array, budget: Budget, *, trim: bool = True) -> Array:
    """The distinct groups after each is cut to the budget, keeping the earliest in ``order``.

    Without ``trim``, groups are cut only if none fits as it is. Only if an exact size or a
    cost limit leaves no group at all are models from outside a group let in.
    """
    fitted = [group for group in groups if budget.allows(group)]
    if trim or not fitted:
        cut = (g if budget.allows(g) else budget.fill(order[g[order]].tolist()) for g in groups)
        fitted = [group for group in cut if budget.allows(group)]
    if not fitted:
        fitted = [budget.fill([*order[g[order]].tolist(), *order.tolist()]) for g in groups]
    return np.array(list({group.tobytes(): group for group in fitted}.values()))
