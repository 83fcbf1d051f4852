"""Exit thresholds for one order of models: at a price of cost, or within a mean cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.caching import unlocked_property
from prune_cli.core.cascade_predictor import Staged
from prune_cli.core.cost import StageCosts

# Leads are rounded down to one of this many levels. A cut is the lowest level that leaves.
LEVELS = 1024
_BISECTIONS = 10
# On many more rows than this, a sample of this size first finds the price roughly. The bisection
# on all rows then starts within this factor of that price, and takes this many steps.
_ROUGH_PRICE_ROWS = 15_000
_PRICE_MARGIN = 1.2
_FINE_BISECTIONS = 4
# Before any cut is known, each exit is taken to be reached by this share of the samples.
_TYPICAL_REACH = 0.25
_ROUNDING = 1 + 1e-9


def levels(leads: Array, largest: float = Staged.largest_lead) -> Array:
    return np.asarray(np.minimum(leads * (LEVELS / largest), LEVELS - 1).astype(np.int16))


def thresholds(cuts: Array, largest: float = Staged.largest_lead) -> Array:
    return np.where(cuts < LEVELS, cuts * (largest / LEVELS), np.inf)


@dataclass(frozen=True)
class ExitOutcomes:
    """For each sample, the level of its lead at one exit, and its weighted loss if it leaves."""

    levels: Array
    losses: Array


@dataclass(frozen=True)
class Cuts:
    """A cut for each exit, with the mean cost and loss that follow."""

    cuts: Array
    cost: float
    loss: float


@dataclass(frozen=True, eq=False)
class ExitTable:
    """What each sample loses and costs at each exit of one order. ``weights`` have a mean of 1."""

    exits: Sequence[ExitOutcomes]
    costs: StageCosts
    weights: Array
    _by_price: dict[float, Cuts] = field(default_factory=dict, init=False)
    _by_cuts: dict[bytes, Cuts] = field(default_factory=dict, init=False)

    @unlocked_property
    def _unit_weights(self) -> Array | float:
        """A plain 1 where all weights are, which spares a product of arrays."""
        return 1.0 if (self.weights == 1).all() else self.weights

    @unlocked_property
    def _stage_costs(self) -> list[Array | float]:
        """What a sample pays to come to each exit from the one before: a number, or one each."""
        rows = self.costs.rows
        by_exit = rows[:, 0].tolist() if rows.shape[1] == 1 else list(rows)
        return [by_exit[0], *(later - earlier for earlier, later in pairwise(by_exit))]

    @unlocked_property
    def _first_stage_cost(self) -> float:
        """The mean over the samples."""
        rows = self.costs.rows
        if rows.shape[1] == 1:
            return float(rows[0, 0])
        return float(rows[0] @ self.weights / len(self.weights))

    def value(self, price: float) -> float:
        """The least mean of loss + price × cost that `priced` finds."""
        cuts, mean = self.priced(price)
        if not self.costs.has_calls:
            return mean
        found = self.measured(cuts)
        return found.loss + price * found.cost

    def priced(self, price: float, reached: Array | None = None) -> tuple[Array, float]:
        """The cuts that minimize loss + price × cost, and the mean of that, by backward induction.

        ``future`` is what each sample comes to if it goes on from an exit, so leaving gains that
        less its loss there. Each cut is judged on all samples, or on those whose ``reached`` exit
        is no earlier. A call's cost counts by what one more row adds to it, so where there are
        any, the mean is only a guide.
        """
        calls = self.costs.calls
        if self.costs.has_calls:
            reach = np.array(_TYPICAL_REACH) if reached is None else self.reach(reached)
            calls = self.costs.marginal_calls(reach)
        cuts = np.zeros(len(self.exits), np.intp)
        future = self.exits[-1].losses.astype(np.float64)
        for place in reversed(range(len(self.exits) - 1)):
            exit_ = self.exits[place]
            next_stage = self._stage_costs[place + 1] + calls[place + 1]
            future += price * next_stage * self._unit_weights
            gains = future - exit_.losses
            counted = gains
            if reached is not None and place > 0:
                counted = gains * (reached >= place)
            cuts[place] = cut = _best_cut(exit_.levels, counted)
            if cut < LEVELS:
                gains *= exit_.levels >= cut
                future -= gains
        return cuts, float(future.sum() / len(future) + price * self._first_stage_cost)

    def reach(self, reached: Array) -> Array:
        """The share of the samples that come as far as each exit."""
        leaving = np.bincount(reached, self.weights, len(self.exits)) / len(reached)
        return np.asarray(leaving[::-1].cumsum()[::-1])

    def at_price(self, price: float) -> Cuts:
        """A second pass judges each cut on the samples that the first pass lets through to it."""
        if price not in self._by_price:
            cuts, _ = self.priced(price)
            # Every sample reaches the first exit, so with one cut a second pass would repeat this.
            if len(self.exits) > 2 or self.costs.has_calls:
                cuts, _ = self.priced(price, self.reached(cuts))
            self._by_price[price] = self.measured(cuts)
        return self._by_price[price]

    def reached(self, cuts: Array) -> Array:
        """The exit that each sample takes."""
        staying, found = np.ones(len(self.weights), bool), np.zeros(len(self.weights), np.int16)
        for exit_, cut in zip(self.exits[:-1], cuts.tolist(), strict=False):
            staying &= exit_.levels < cut
            found += staying
        return found

    def measured(self, cuts: Array) -> Cuts:
        """The mean cost and loss of these cuts. Many prices lead to the same ones."""
        key = cuts.tobytes()
        if key not in self._by_cuts:
            self._by_cuts[key] = self._measure(cuts)
        return self._by_cuts[key]

    def _measure(self, cuts: Array) -> Cuts:
        reached = self.reached(cuts)
        loss = sum(float(e.losses @ (reached == place)) for place, e in enumerate(self.exits))
        rows, reach = self.costs.rows, self.reach(reached)
        if rows.shape[1] == 1:
            cost = reach @ np.diff(rows[:, 0], prepend=0)
        else:
            cost = rows[reached, np.arange(len(reached))] @ self.weights / len(reached)
        cuts = np.where(np.arange(len(cuts)) < reached.max(), cuts, 0)
        return Cuts(cuts, float(cost + self.costs.of_calls(reach)), loss / len(reached))

    def within(self, mean_cost: float, prices: Array) -> Cuts:
        """The least loss found at this mean cost, which the first model must fit.

        Bisection of the price finds cuts on either side of the limit. Cost can jump between two
        prices, so one cut of each is then moved to spend what is left.
        """
        lowest, highest = float(prices.min()), float(prices.max())
        bracket = self._bracket_from_sample(mean_cost, lowest, highest)
        if bracket is None:
            dearest = self.at_price(lowest)
            if dearest.cost <= mean_cost * _ROUNDING:
                return dearest
            bracket = self._bisect(mean_cost, lowest, highest, _BISECTIONS)
        low, high = bracket
        over, under = self.at_price(low), self._by_price.get(high)
        if under is None or under.cost > mean_cost * _ROUNDING:
            under = self.measured(np.zeros(len(self.exits), np.intp))
        changes = (cuts for side in (under, over) for cuts in self._changes(side, mean_cost))
        return self.measured(min((under, *changes), key=lambda cuts: cuts.loss).cuts)

    def _bisect(self, mean_cost: float, low: float, high: float, steps: int) -> tuple[float, float]:
        """Two close prices, of which the lower spends too much and the higher does not."""
        for _ in range(steps):
            price = float(np.sqrt(low * high))
            if self.at_price(price).cost <= mean_cost * _ROUNDING:
                high = price
            else:
                low = price
        return low, high

    def _bracket_from_sample(
        self, mean_cost: float, lowest: float, highest: float
    ) -> tuple[float, float] | None:
        """`_bisect` in fewer passes. None if the rows are few, or if the sample misleads."""
        step = len(self.weights) // _ROUGH_PRICE_ROWS
        if step < 3:
            return None
        rough_price, _ = self._every(step)._bisect(mean_cost, lowest, highest, _BISECTIONS)
        low, high = max(rough_price / _PRICE_MARGIN, lowest), rough_price * _PRICE_MARGIN
        low, high = self._bisect(mean_cost, low, high, _FINE_BISECTIONS)
        if self.at_price(high).cost <= mean_cost * _ROUNDING < self.at_price(low).cost:
            return low, high
        return None

    def _every(self, step: int) -> ExitTable:
        """The table of every ``step``-th sample."""
        exits = [ExitOutcomes(e.levels[::step].copy(), e.losses[::step].copy()) for e in self.exits]
        costs = replace(self.costs, rows=self.costs.rows[:, ::step])
        return ExitTable(exits, costs, self.weights[::step])

    def _changes(self, start: Cuts, mean_cost: float) -> Iterator[Cuts]:
        """For each exit, the cut that spends most of the limit while the others stay."""
        reached, size, rows = self.reached(start.cuts), len(self.weights), self.costs.rows
        # What each sample comes to if it goes on from the exit in hand: its exit, loss and cost.
        later = np.full(size, len(self.exits) - 1, np.int16)
        loss, cost = self.exits[-1].losses, rows[-1]
        for place in reversed(range(len(self.exits) - 1)):
            exit_, here, old = self.exits[place], reached >= place, LEVELS - start.cuts[place]
            gains = _from_top(exit_.levels, here * (loss - exit_.losses)) / size
            saved = _from_top(exit_.levels, here * (cost - rows[place]) * self.weights) / size
            costs = start.cost + saved[old] - saved
            if self.costs.has_calls:
                calls = self._calls_by_cut(place, old, reached, later)
                costs += calls - calls[old]
            if (fits := costs <= mean_cost * _ROUNDING)[new := int(fits.argmax())]:
                cuts = start.cuts.copy()
                cuts[place] = LEVELS - new
                yield Cuts(cuts, costs[new], start.loss + gains[old] - gains[new])
            leaves = exit_.levels >= start.cuts[place]
            later[leaves] = place
            loss = np.where(leaves, exit_.losses, loss)
            cost = np.where(leaves, rows[place], cost)

    def _calls_by_cut(self, place: int, old: int, reached: Array, later: Array) -> Array:
        """The calls' cost when the highest 0, 1, 2 and so on of one exit's levels leave there."""
        reach = np.tile(self.reach(reached), (LEVELS + 1, 1))
        weights = (reached >= place) * self.weights / len(reached)
        for stage in range(place + 1, len(self.exits)):
            spared = _from_top(self.exits[place].levels, weights * (later >= stage))
            reach[:, stage] += spared[old] - spared
        return self.costs.of_calls(reach)


def _best_cut(levels: Array, gains: Array) -> int:
    """The highest cut with the largest sum of gains from there up, or none if nothing gains."""
    sums = np.bincount(levels, gains)[::-1].cumsum()
    best = int(sums.argmax())
    return len(sums) - 1 - best if sums[best] > 0 else LEVELS


def _from_top(levels: Array, values: Array) -> Array:
    """The sum of the values on the highest 0, 1, 2 and so on up to all of the levels."""
    return np.asarray(np.bincount(levels, values, LEVELS + 1)[::-1].cumsum())
