"""Set the thresholds of the orders that a search found, on the margins that will be served."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.cascade_predictor import Staged
from prune_cli.core.cost import Cost
from prune_cli.core.runner import Runner
from prune_cli.core.splits import Blocks
from prune_cli.selectors.base import Choice
from prune_cli.selectors.cascade.frontier import Frontier
from prune_cli.selectors.cascade.stage_model import Exits, ServedOutcomes, SharedBatch
from prune_cli.selectors.cascade.thresholds import ExitOutcomes, ExitTable
from prune_cli.selectors.training import FoldStatistics

T = TypeVar("T")

# The outcomes of all training sets together wait in memory up to this size, and beyond it on disk.
_WAITING_BYTES = 96 * 2**20
# As many training sets are fitted at once as take this much, and at least one. A row takes some
# bytes for each exit, and more for the working arrays of the search for thresholds.
_FITTING_BYTES = 192 * 2**20
_BYTES_PER_EXIT = 6
_WORKING_BYTES = 64

# What a pass collects for one training set.
_Request = tuple[Blocks, ServedOutcomes, Exits]


def set_thresholds(
    data: FoldStatistics, wanted: Mapping[Frontier, Sequence[float]], cost: Cost, n_rows: int
) -> dict[Blocks, list[Choice]]:
    """A cascade for each mean cost of each frontier, with thresholds from about this many rows."""

    def fit(frontier: Frontier, outcomes: Outcomes) -> list[Choice]:
        return _fitted(frontier, wanted[frontier], outcomes, cost)

    exits = {frontier: _exits(frontier, limits) for frontier, limits in wanted.items()}
    return fit_to_outcomes(data, exits, n_rows, fit)


def fit_to_outcomes(
    data: FoldStatistics,
    exits: Mapping[Frontier, Exits],
    n_rows: int,
    fit: Callable[[Frontier, Outcomes], T],
) -> dict[Blocks, T]:
    """Call ``fit`` on what happens at each frontier's exits, on its share of about ``n_rows``.

    One pass over the data serves every training set. A thread then takes one set at a time.
    """
    if not exits:
        return {}
    predictions = data.row_samples.of(n_rows)
    requests = [(each.blocks, each.served_outcomes, own) for each, own in exits.items()]
    with ExitStack() as files:
        room = _WAITING_BYTES // len(exits)
        waiting = {
            each: _Waiting(files.enter_context(SpooledTemporaryFile(room))) for each in exits
        }
        for pieces in predictions.each(partial(_outcomes, requests), scores=data.pool.reads_scores):
            for own, (rows, outcomes) in zip(waiting.values(), pieces, strict=True):
                own.add(rows, outcomes)

        def fit_one(frontier: Frontier) -> tuple[Blocks, T]:
            return frontier.blocks, fit(frontier, waiting[frontier].outcomes(exits[frontier]))

        row_bytes = _WORKING_BYTES + _BYTES_PER_EXIT * max(map(len, exits.values()))
        at_once = max(1, _FITTING_BYTES // (row_bytes * predictions.n_samples))
        return dict(on_threads(data).map("Setting thresholds", fit_one, exits, at_once))


def on_threads(data: FoldStatistics) -> Runner:
    """A runner for work on arrays in this process, which only its own threads can share."""
    runner = data.predictions.runner
    return runner if runner.threads else Runner(progress=runner.progress)


class _Waiting:
    """One training set's outcomes, batch by batch, in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []

    def add(self, rows: Batch, outcomes: list[ExitOutcomes]) -> None:
        pickle.dump((rows, outcomes), self._file, pickle.HIGHEST_PROTOCOL)
        self._sizes.append(len(rows))

    def outcomes(self, exits: Exits) -> Outcomes:
        table = Outcomes(exits, sum(self._sizes))
        self._file.seek(0)
        for _ in self._sizes:
            table.extend(*pickle.load(self._file))
        self._file.close()
        table.finish()
        return table


def _exits(frontier: Frontier, limits: Sequence[float]) -> Exits:
    cascades = (frontier.best_order(limit).cascade for limit in limits)
    return {exit_: cascade for cascade in cascades for exit_ in cascade.exits}


def _outcomes(requests: Sequence[_Request], batch: Batch) -> list[tuple[Batch, list[ExitOutcomes]]]:
    """For each training set, its rows of the batch and their outcomes at each exit."""
    found, shared = [], SharedBatch(batch)
    without_models = Batch(
        batch.votes[:0], weights=batch.weights, costs=batch.costs, route=batch.route
    )
    for blocks, outcomes_of, exits in requests:
        inside = np.flatnonzero(batch.in_blocks(blocks))
        outcomes = outcomes_of(exits, shared, inside) if len(inside) else []
        found.append((without_models.samples(inside), outcomes))
    return found


class Outcomes:
    """Samples' weights, costs and routes, and their levels and losses at each exit.

    It is filled in place, batch by batch. After `finish`, the weights have a mean of 1.
    """

    def __init__(self, exits: Exits, n_rows: int) -> None:
        self.weights = np.empty(n_rows)
        self.costs: Array | None = None
        self.route: Array | None = None
        self._places = {exit_: place for place, exit_ in enumerate(exits)}
        self._size = 0
        self._levels = np.empty((len(exits), n_rows), np.int16)
        self._losses = np.empty((len(exits), n_rows), np.float32)
        self._costs: list[Array] = []
        self._routes: list[Array] = []

    def extend(self, rows: Batch, outcomes: Sequence[ExitOutcomes]) -> None:
        added = slice(self._size, self._size + len(rows))
        self.weights[added], self._size = rows.frequencies, added.stop
        for place, own in enumerate(outcomes):
            self._levels[place, added], self._losses[place, added] = own.levels, own.losses
        if rows.costs is not None:
            self._costs.append(rows.costs)
        if rows.route is not None:
            self._routes.append(rows.route)

    def finish(self) -> None:
        self._losses /= np.float32(self.weights.mean())
        self.weights /= self.weights.mean()
        if self._costs:
            self.costs = np.concatenate(self._costs, axis=1)
        if self._routes:
            self.route = np.concatenate(self._routes)

    def table(self, cascade: Staged, cost: Cost) -> ExitTable:
        places = (self._places[exit_] for exit_ in cascade.exits)
        exits = [ExitOutcomes(self._levels[place], self._losses[place]) for place in places]
        costs = cost.of_stages(cascade.order, cascade.depths, self.costs)
        return ExitTable(exits, costs, self.weights)


def _fitted(
    frontier: Frontier, limits: Sequence[float], outcomes: Outcomes, cost: Cost
) -> list[Choice]:
    tables, choices = {}, []
    for limit in limits:
        order = frontier.best_order(limit)
        if order not in tables:
            tables[order] = outcomes.table(order.cascade, cost)
        cuts = tables[order].within(limit, frontier.prices)
        choices.append(Choice(order.with_cuts(cuts.cuts), mean_cost=cuts.cost))
    return choices
