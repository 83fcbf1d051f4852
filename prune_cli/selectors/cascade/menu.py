"""Many cascades from one training set, with what each loses and costs on each route."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.branched_cascade import Router
from prune_cli.core.cascade_predictor import Staged
from prune_cli.core.cost import Cost
from prune_cli.core.splits import Blocks
from prune_cli.selectors.cascade.fitting import Outcomes, fit_to_outcomes
from prune_cli.selectors.cascade.frontier import Frontier
from prune_cli.selectors.cascade.routes import fit_router
from prune_cli.selectors.cascade.thresholds import ExitTable
from prune_cli.selectors.training import ROUGH_ROWS, FoldStatistics

# Each order gets thresholds at this many prices for each price that the search tried.
PRICES_PER_STEP = 2


@dataclass(frozen=True, eq=False)
class Menu:
    """Cascades with their thresholds set, among which a budget can be shared out.

    Attributes
    ----------
    losses, costs : (n_routes, n_cascades)
        Each route's part of the mean over all samples, so that a column adds up to that mean.
    overall_costs : (n_cascades,), without routes
        It is less than that sum if calls cost something, since each route makes its own calls.
    shares : (n_routes,), of the samples' weight
    n_rows : that the figures come from
    """

    cascades: Sequence[Staged]
    router: Router
    losses: Array
    costs: Array
    overall_costs: Array
    shares: Array
    n_rows: int

    def without_routes(self) -> Menu:
        losses, costs = self.losses.sum(axis=0)[None], self.overall_costs[None]
        return replace(self, router=Router(), losses=losses, costs=costs, shares=np.ones(1))


def make_menus(
    data: FoldStatistics, frontiers: Sequence[Frontier], cost: Cost
) -> dict[Blocks, Menu]:
    """Set the thresholds of each frontier's orders at many prices, on a sample of the rows."""
    exits = {
        frontier: {
            exit_: order.cascade
            for order in (*frontier.orders, *frontier.shortest)
            for exit_ in order.cascade.exits
        }
        for frontier in frontiers
    }
    n_rows = min(ROUGH_ROWS, data.predictions.n_samples)
    return fit_to_outcomes(data, exits, n_rows, partial(_menu, data, cost))


def _menu(data: FoldStatistics, cost: Cost, frontier: Frontier, outcomes: Outcomes) -> Menu:
    router, n_rows = Router(), len(outcomes.weights)
    if outcomes.route is not None:
        rng = data.training(frontier.blocks).generator()
        router = fit_router(data.predictions, outcomes.route, rng)
    routes, rows = router.routes(outcomes.route, n_rows), np.arange(n_rows)

    def by_route(values: Array) -> Array:
        return np.asarray(np.bincount(routes, values, router.n_routes) / n_rows)

    shares = by_route(outcomes.weights)
    cascades, losses, costs, overall_costs = [], [], [], []
    for order in (*frontier.orders, *frontier.shortest):
        table = outcomes.table(order.cascade, cost)
        exit_losses = np.array([exit_.losses for exit_ in table.exits])
        exit_costs = np.broadcast_to(table.costs.rows, exit_losses.shape)
        for cuts in _distinct_cuts(table, frontier.prices):
            cascade, reached = order.with_cuts(cuts), table.reached(cuts)
            penalty = frontier.stage_penalty * len(cascade.order)
            cascades.append(cascade)
            losses.append(by_route(exit_losses[reached, rows]) + penalty * shares)
            own = by_route(exit_costs[reached, rows] * outcomes.weights)
            reach = np.zeros((router.n_routes, len(table.exits)))
            if table.costs.has_calls:
                for place in range(len(table.exits)):
                    reach[:, place] = by_route((reached >= place) * outcomes.weights)
            costs.append(own + table.costs.of_calls(reach))
            overall_costs.append(own.sum() + table.costs.of_calls(reach.sum(axis=0)))
    figures = np.transpose(losses), np.transpose(costs), np.array(overall_costs)
    return Menu(cascades, router, *figures, shares, n_rows)


def _distinct_cuts(table: ExitTable, prices: Array) -> Iterator[Array]:
    """The first model alone, and then the best cuts at each of a fine series of prices."""
    found = [np.zeros(len(table.exits), np.intp)]
    if len(table.exits) > 1:
        fine = np.geomspace(prices.max(), prices.min(), PRICES_PER_STEP * len(prices))
        found += [table.at_price(price).cuts for price in fine]
    return iter({cuts.tobytes(): cuts for cuts in found}.values())
