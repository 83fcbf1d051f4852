"""Search for good orders of models, from the cheapest cascade to the dearest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.selectors.cascade.stage_model import Order, StageModel
from prune_cli.selectors.cascade.thresholds import ExitOutcomes, ExitTable

# Moves are tried among this many of the first models, on orders up to this long. The rest of the
# pool can only follow them.
MOVED_MODELS = 20
MOVED_STAGES = 10
# Each price is this many times the next.
PRICE_RATIO = 3.0
_MOST_PRICES = 24
# The lowest price values the whole pool's cost at this share of the pool's loss.
_LEAST_WORTH = 0.01
# A further stage must gain this share, or else stages that no sample reaches would pile up.
STAGE_GAIN = 1e-4
# The third model of a new cascade is one of this many.
_ARBITERS = 2
# Exits on agreement give many local optima. On this few rows there is time to try more prices and
# arbiters, and to improve a new cascade even if it starts out behind.
_FEW_ROWS = 1500
_FINE_RATIO = 2.0
_MORE_ARBITERS = 4
_CACHED_SETS = 1024
_CACHED_ORDERS = 128
# Every model up to this depth has an exit. Then each exit is this much deeper than the last.
_DENSE_EXITS = 12
_EXIT_GROWTH = 1.2


def exit_depths(n_models: int) -> list[int]:
    depths = list(range(1, min(n_models, _DENSE_EXITS) + 1))
    while depths[-1] < n_models:
        depths.append(min(n_models, round(depths[-1] * _EXIT_GROWTH)))
    return depths


def _exit_table(
    stages: StageModel,
    budget: Budget,
    outcomes: Callable[[Order, bool], ExitOutcomes],
    weights: Array,
    order: Order,
    *,
    fitted: bool = False,
) -> ExitTable:
    """The search makes do with approximate weights. ``fitted`` ones are those served."""
    depths = exit_depths(len(order))
    exits = [outcomes(tuple(sorted(order[:depth])), fitted) for depth in depths]
    return ExitTable(exits, budget.cost.of_stages(order, depths, stages.rows.costs), weights)


class OrderSearch:
    """Local search at each of a falling series of prices, starting from the last price's order.

    Models are numbered as in the sample: the cheapest, and then the most promising first.
    """

    def __init__(self, stages: StageModel, budget: Budget, required: Array) -> None:
        self._stages, self._budget = stages, budget
        self._required = tuple(
            sorted(np.flatnonzero(required).tolist(), key=budget.costs.__getitem__)
        )
        weights = stages.rows.frequencies / stages.rows.frequencies.mean()
        # A local search comes back to the same sets and orders again and again.
        self._outcomes = lru_cache(_CACHED_SETS)(stages.outcomes)
        # Caching a method of this object would make a cycle, and keep its arrays after the search.
        self.table = partial(_exit_table, stages, budget, self._outcomes, weights)
        self._tables = lru_cache(_CACHED_ORDERS)(self.table)
        self._values: dict[tuple[Order, float], float] = {}
        self._allowed: dict[frozenset[int], bool] = {}
        self._moved = range(min(MOVED_MODELS, len(budget.costs)))
        self._is_thorough = stages.needs_witnesses and len(stages.rows) <= _FEW_ROWS
        self.prices = self._prices()

    def orders(self) -> list[Order]:
        order = self._starting_with(0)
        found = [order]
        for price in self.prices:
            singles = [self._starting_with(model) for model in self._moved]
            order = self._improved(self._best([order, *singles], price), price)
            if self._stages.needs_witnesses:
                order = self._with_witness(order, price)
            found += [order, self._best([order, *self._extended(order)], price)]
        return list(dict.fromkeys([*found, *self._cheaper_starts(found)]))

    def shortest_orders(self) -> list[Order]:
        """Each of the most promising models by itself, or with those that are required."""
        orders = dict.fromkeys(map(self._starting_with, self._moved))
        return [order for order in orders if self._allows(order)]

    def _starting_with(self, model: int) -> Order:
        """The shortest allowed order: this model if it fits, and then those that are required."""
        order = tuple(dict.fromkeys((model, *self._required)))
        return order if not self._required or self._allows(order) else self._required

    def _allows(self, order: Order) -> bool:
        most = self._stages.most_stages
        if most is not None and len(order) > most + len(self._required):
            return False
        models = frozenset(order)
        if models not in self._allowed:
            kept = np.zeros(len(self._budget.costs), bool)
            kept[list(order)] = True
            self._allowed[models] = self._budget.allows(kept) and models >= set(self._required)
        return self._allowed[models]

    def _cheaper_starts(self, orders: list[Order]) -> Iterator[Order]:
        """For mean costs below that of an order's first model, which no price may lead to."""
        costs = self._budget.costs
        for order in {order[0]: order for order in reversed(orders)}.values():
            cost = costs[order[0]]
            while cheaper := [(model,) for model in self._moved if costs[model] < cost]:
                (first,) = min(cheaper, key=self._loss_alone)
                cost, longer = costs[first], (first, *(m for m in order if m != first))
                yield longer if self._allows(longer) else self._starting_with(first)

    def _loss_alone(self, order: Order) -> float:
        fits = self._budget.affords(np.arange(len(self._budget.costs)) == order[0])
        return self.table(order).value(0) if fits else np.inf

    def _prices(self) -> Array:
        costs = self._budget.costs
        steps = np.unique(costs[costs > 0])
        if not len(steps):
            return np.ones(1)
        ends = (0,), tuple(range(len(costs)))
        first, whole = (max(float(self._outcomes(end, False).losses.mean()), 1e-4) for end in ends)
        highest = max(first, whole) / np.sort(costs)[1:].clip(steps[0]).min(initial=steps[-1])
        lowest = _LEAST_WORTH * whole / costs.sum()
        count = np.log(highest / lowest) / np.log(_FINE_RATIO if self._is_thorough else PRICE_RATIO)
        return np.geomspace(highest, lowest, min(_MOST_PRICES, int(count) + 2))

    def _value(self, order: Order, price: float) -> float:
        """The mean of loss + price × cost, with a penalty for each stage. Lower is better."""
        if not self._allows(order):
            return np.inf
        if (order, price) not in self._values:
            value = self._tables(order).value(price)
            value *= 1 + STAGE_GAIN * min(len(order), MOVED_STAGES)
            self._values[order, price] = value + self._stages.stage_penalty * len(order)
        return self._values[order, price]

    def _best(self, orders: Sequence[Order], price: float) -> Order:
        return min(orders, key=lambda order: self._value(order, price))

    def _improved(self, order: Order, price: float) -> Order:
        value = self._value(order, price)
        for model in [*self._moved, *order]:
            for moved in list(self._moves(order, model)):
                if (own := self._value(moved, price)) < value:
                    order, value = moved, own
        return order

    def _with_witness(self, order: Order, price: float) -> Order:
        """The best order found by adding two models at once to the first of this one.

        A second model shows which answers are in doubt, but that gains nothing until a third
        settles them. Moves of one model never cross that gap.
        """
        start = order if self._required else order[:1]
        longer = [
            (*start, witness, arbiter)
            for witness in self._moved
            for arbiter in self._arbiters
            if arbiter != witness and not {witness, arbiter} & {*start}
        ]
        best = self._best(longer or [order], price)
        value = self._value(best, price)
        if value < self._value(order, price) or (self._is_thorough and value < np.inf):
            return self._best([order, self._improved(best, price)], price)
        return order

    @cached_property
    def _arbiters(self) -> list[int]:
        """The best of the models that no cheaper one beats."""
        losses = np.array([self._outcomes((m,), False).losses.mean() for m in self._moved])
        by_cost = np.lexsort((losses, self._budget.costs[: len(losses)]))
        unbeaten = losses[by_cost] <= np.minimum.accumulate(losses[by_cost])
        count = _MORE_ARBITERS if self._is_thorough else _ARBITERS
        return list(by_cost[unbeaten][-count:].tolist())

    def _moves(self, order: Order, model: int) -> Iterator[Order]:
        """Drop or shift a model of the order. Add another by its cost, or swap it for its like."""
        costs, rest = self._budget.costs, tuple(other for other in order if other != model)
        if model in order:
            place = order.index(model)
            yield from [rest] if rest else []
            places = {max(place - 1, 0), min(place + 1, len(rest))} - {place}
        else:
            place = int(np.count_nonzero(costs[list(order)] <= costs[model]))
            places = {0, place, len(order)} if len(order) < MOVED_STAGES else set()
            like = int(np.abs(costs[list(order)] - costs[model]).argmin())
            yield (*order[:like], model, *order[like + 1 :])
        yield from ((*rest[:place], model, *rest[place:]) for place in sorted(places))

    def _extended(self, order: Order) -> Iterator[Order]:
        """The order followed by ever more of the other models, by weight for their cost."""
        costs, weights = self._budget.costs, self._stages.worth
        if weights is None:
            return
        worth = weights / np.maximum(costs, 1e-9 * (costs.max() or 1))
        preferred = [*order, *np.argsort(-worth, kind="stable").tolist()]
        kept = self._budget.fill(preferred)
        longest = tuple(model for model in dict.fromkeys(preferred) if kept[model])
        length = len(order)
        while length < len(longest):
            length = max(4 * length, 2 * MOVED_STAGES)
            yield longest[:length]
