"""Cut groups to a budget: to their best models, or to those whose errors cancel best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.core.errors import InputError, examples
from prune_cli.grouping.groups import Groups

# Under a cost limit, each search charges this share of the loss for spending all of it.
CHARGES = (0.0, 0.1, 0.3, 1.0, 3.0)
_ROUNDING = 1e-9


def group_masks(groups: Groups, models: Sequence[str]) -> Array:
    """(n_groups, n_models), true where a group holds a model."""
    places = {name: place for place, name in enumerate(models)}
    masks = np.zeros((len(groups.groups), len(models)), bool)
    for mask, group in zip(masks, groups.groups, strict=True):
        if missing := [name for name in group.models if name not in places]:
            raise InputError(f"The groups name model {examples(missing)}, which the pool lacks.")
        mask[[places[name] for name in group.models]] = True
    return masks


def distinct(groups: Array) -> tuple[Array, Array]:
    """The different rows in the order in which they appear, and each row's place among them."""
    seen: dict[bytes, int] = {}
    places = np.array([seen.setdefault(group.tobytes(), len(seen)) for group in groups])
    return groups[np.unique(places, return_index=True)[1]], places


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
    return distinct(np.array(fitted))[0]


@dataclass(frozen=True, eq=False)
class GroupLoss:
    """The squared error of any group, from sums over pairs of models.

    Attributes
    ----------
    products : (n_models, n_models); weights w that sum to 1 have the loss w' products w
    model_weights : (n_models,), each model's say in a group
    order : the models, best first; the earlier one wins a tie
    """

    products: Array
    model_weights: Array
    order: Array

    def __call__(self, groups: Array) -> Array:
        weights = groups * self.model_weights
        return np.asarray(((weights @ self.products) * weights).sum(1) / weights.sum(1) ** 2)

    def trim(self, groups: Array, budgets: Sequence[Budget]) -> list[Array]:
        """For each budget, each group's subset of least loss that forward selection finds.

        A group that holds nothing that the budget allows has no row. Budgets that limit the size
        alone share one search.
        """
        largest = max((b for b in budgets if not b.binds), key=lambda b: b.size, default=None)
        shared = largest and self._forward(groups, np.zeros(len(groups)), largest)
        found = []
        for budget in budgets:
            if shared and not budget.binds:
                steps, losses = shared[0], shared[1][:, : budget.size].copy()
            else:
                charges = np.tile(CHARGES, len(groups))
                steps, losses = self._forward(groups.repeat(len(CHARGES), axis=0), charges, budget)
            if budget.exact:
                losses[:, :-1] = np.inf
            losses = losses.reshape(len(groups), -1)
            search, last = np.divmod(_first_least(losses), budget.size)
            steps = steps.reshape(len(groups), -1, groups.shape[1])[np.arange(len(groups)), search]
            found.append((steps <= last[:, None])[np.isfinite(losses.min(axis=1))])
        return found

    def _forward(self, groups: Array, charges: Array, budget: Budget) -> tuple[Array, Array]:
        """For each group, the step that adds each model, and the loss after each step."""
        order, binds, budget = self.order, budget.binds, budget.among(self.order)
        weights = self.model_weights[order]
        own = np.diag(self.products)[order] * weights**2
        shares = np.max([0 * own, *(costs / (limit or 1) for costs, limit in budget.limits)], 0)
        steps = np.full(groups.shape, budget.size)
        losses = np.full((len(groups), budget.size), np.inf)
        # For each search still under way: what each model would add to w'Gw; the weight and w'Gw.
        rows: Array = np.arange(len(groups))
        free, sums = groups[:, order], np.tile(own, (len(groups), 1))
        totals, current = np.zeros((2, len(groups), 1))
        for step in range(budget.size):
            if binds:
                kept = steps[rows] < step
                free &= budget.fits(lambda c, kept=kept: (kept @ c)[:, None] + c, free.shape)  # type: ignore[misc]
            going = free.any(axis=1)
            if not going.all():
                rows, free, sums, totals, current = (
                    state[going] for state in (rows, free, sums, totals, current)
                )
            if not len(rows):
                break
            trials = (current + sums) / (totals + weights) ** 2
            charged = trials * (1 + charges[rows, None] * shares) if binds else trials
            added = _first_least(np.where(free, charged, np.inf))
            each = np.arange(len(rows)), added
            steps[rows, added], losses[rows, step], free[each] = step, trials[each], False
            current += sums[each][:, None]
            totals += weights[added, None]
            sums += 2 * weights[added, None] * weights * self.products[order[added]][:, order]
        return steps[:, np.argsort(order)], losses


def _first_least(values: Array) -> Array:
    """In each row, the first value that is the least but for rounding."""
    least = values.min(axis=1, keepdims=True)
    return np.asarray((values <= least + _ROUNDING * np.abs(least)).argmax(axis=1))
