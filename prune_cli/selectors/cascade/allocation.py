"""Share a mean cost among routes, and mix two cascades at random to spend what is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.branched_cascade import BranchedCascade, Router
from prune_cli.core.budget import Budget
from prune_cli.core.cascade_predictor import Staged
from prune_cli.selectors.cascade.menu import Menu
from prune_cli.selectors.cascade.shrinkage import route_means

# A branch for fewer of a route's samples than this is not worth serving.
_LEAST_SHARE = 0.005
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Mix:
    """What one route takes: a cascade, and for a random share of its samples a dearer one."""

    usual: Staged
    dearer: Staged | None = None
    share: float = 0.0

    @property
    def cascades(self) -> list[Staged]:
        return [self.usual] if self.dearer is None else [self.usual, self.dearer]


@dataclass(frozen=True)
class Allocation:
    """A mix for each route, with the mean cost and loss that the menu gives them together."""

    mixes: list[Mix]
    cost: float
    loss: float

    @property
    def kept(self) -> Array:
        masks = [each.kept for mix in self.mixes for each in mix.cascades]
        return np.asarray(np.any(masks, axis=0))


def lower_hull(costs: Array, losses: Array) -> list[int]:
    """The points that are best at some price of cost, from the cheapest to the best.

    A random mix of two neighbors loses less than anything else of the same mean cost.
    """
    hull: list[int] = []
    x, y = costs.tolist(), losses.tolist()
    for new in np.lexsort((losses, costs)).tolist():
        if hull and y[new] >= y[hull[-1]] - 1e-9:
            continue
        while len(hull) > 1:
            first, middle = hull[-2:]
            earlier_gain = (y[first] - y[middle]) * (x[new] - x[middle])
            if earlier_gain > (y[middle] - y[new]) * (x[middle] - x[first]):
                break
            hull.pop()
        hull.append(new)
    return hull


@dataclass(frozen=True, eq=False)
class Allocator:
    """Starts each route on its cheapest cascade, and buys the upgrades of best value first.

    This is the greedy solution of a multiple-choice knapsack, so one price of cost holds on all
    routes. It is exact if the last upgrade may be bought in part, which is what mixing does.

    Attributes
    ----------
    routes : the routes of the menu to serve
    mixes : whether the last upgrade may go to a random share of a route
    allowed : a mask of the pool's models, if the cascades may use only those
    """

    menu: Menu
    routes: Sequence[int]
    mixes: bool
    allowed: Array | None = None

    @cached_property
    def _usable(self) -> Array:
        if self.allowed is None:
            return np.arange(len(self.menu.cascades))
        return np.flatnonzero([self.allowed[list(c.order)].all() for c in self.menu.cascades])

    @cached_property
    def _ladder(self) -> tuple[dict[int, int], list[tuple[float, int, int]]]:
        """Each route's cheapest cascade, and the upgrades in order as (slope, route, cascade)."""
        menu = self.menu
        costs = np.maximum(route_means(menu.costs, menu.shares, menu.router, menu.n_rows), 0)
        losses = route_means(menu.losses, menu.shares, menu.router, menu.n_rows)
        starts, upgrades = {}, []
        for route in self.routes:
            cost, loss = costs[route], losses[route]
            hull = self._usable[lower_hull(cost[self._usable], loss[self._usable])].tolist()
            starts[route] = hull[0]
            for old, new in pairwise(hull):
                upgrades.append(((loss[new] - loss[old]) / (cost[new] - cost[old]), route, new))
        return starts, sorted(upgrades)

    def spend(self, mean_cost: float) -> Allocation:
        """The least loss within this mean cost; or, if nothing fits, the cheapest there is."""
        menu, (starts, upgrades) = self.menu, self._ladder
        current = dict(starts)
        cost = sum(menu.costs[route, cascade] for route, cascade in starts.items())
        loss = sum(menu.losses[route, cascade] for route, cascade in starts.items())
        mixed: dict[int, tuple[Staged, float]] = {}
        for _, route, new in upgrades:
            added_cost = menu.costs[route, new] - menu.costs[route, current[route]]
            added_loss = menu.losses[route, new] - menu.losses[route, current[route]]
            if added_cost <= 0 or cost + added_cost <= mean_cost * _ROUNDING:
                current[route], cost, loss = new, cost + added_cost, loss + added_loss
            elif self.mixes:
                share = float(np.floor((mean_cost - cost) / added_cost * 1e4) / 1e4)
                if share >= _LEAST_SHARE:
                    mixed[route] = menu.cascades[new], share
                    cost, loss = cost + share * added_cost, loss + share * added_loss
                break
        mixes = [Mix(menu.cascades[current[route]], *mixed.get(route, ())) for route in self.routes]
        return Allocation(mixes, float(cost), float(loss))

    def within(self, budget: Budget, mean_cost: float, deployed: Array | None = None) -> Allocation:
        """`spend`, where the models of all branches together must keep the budget's other limits.

        ``deployed`` is a mask of models that are in use in any case. If the best allocation has
        too many models, each cascade's own set is tried in turn, filled up from that allocation.
        """
        best = self.spend(mean_cost)
        given = np.zeros_like(best.kept) if deployed is None else deployed
        if budget.allows(best.kept | given):
            return best
        wanted = [model for mix in best.mixes for each in mix.cascades for model in each.order]
        first = np.flatnonzero(given).tolist()
        orders = dict.fromkeys(cascade.order for cascade in self.menu.cascades)
        masks = (budget.fill([*first, *order, *wanted]) for order in orders)
        narrower = [
            Allocator(self.menu, self.routes, self.mixes, mask)
            for mask in {mask.tobytes(): mask for mask in masks}.values()
        ]
        found = [each.spend(mean_cost) for each in narrower if len(each._usable)]
        return min(found, key=lambda a: (max(a.cost, mean_cost * _ROUNDING), a.loss), default=best)


def as_predictor(mixes: Sequence[Mix], router: Router, seed: int) -> Staged | BranchedCascade:
    """``mixes`` has one for each route. If all take one cascade, the answer is that cascade."""
    places: dict[object, int] = {}
    branches: list[Staged] = []
    choices = []
    for mix in mixes:
        for cascade in mix.cascades:
            if _identity(cascade) not in places:
                places[_identity(cascade)] = len(branches)
                branches.append(cascade)
        choices.append([places[_identity(each)] for each in (mix.usual, mix.dearer or mix.usual)])
    if len(branches) == 1:
        return branches[0]
    shares = np.array([mix.share for mix in mixes])
    task = branches[0].task
    return BranchedCascade(task, tuple(branches), router, np.array(choices), shares, seed)


def _identity(cascade: Staged) -> object:
    """On one training set, the models so far decide an exit's weights."""
    return cascade.order, tuple((exit_.depth, exit_.threshold) for exit_ in cascade.exits)
