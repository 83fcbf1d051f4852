"""Selectors that wrap selectors, and decide out of fold: which method, and how small.

The estimate repeats them inside each of its folds, so they cannot make it optimistic.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from prune_cli.core.arrays import Array, first_best
from prune_cli.core.budget import Budget
from prune_cli.core.scores import Scores
from prune_cli.core.splits import Blocks
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.evaluation.cross_validation import score_out_of_fold
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.training import FoldStatistics

# Standard errors by which a contender must beat the favorite: 2.5% one-sided, over four of them.
CLEAR_WIN = 2.5


def _nested(requires: RequiredStatistics) -> RequiredStatistics:
    return replace(requires, rereads=True, depth=requires.depth + 1)


def _inner(data: FoldStatistics, problems: Problems, budgets: Sequence[Budget]) -> Problems:
    """A problem for each training set that cross-validates any of these."""
    return {split.train: budgets for blocks in problems for split in data.splits(blocks)}


@dataclass(frozen=True)
class BestOf(Selector):
    """The first of the contenders, unless another clearly beats it."""

    contenders: Mapping[str, Selector]

    @property
    def requires(self) -> RequiredStatistics:
        return _nested(reduce(operator.or_, (each.requires for each in self.contenders.values())))

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        inner = _inner(data, problems, next(iter(problems.values()))[:1])
        trials = [selector.fit(data, inner) for selector in self.contenders.values()]
        names = list(self.contenders)
        winners = {blocks: names[_winner(data, blocks, trials)] for blocks in problems}
        fits = {}
        for name in dict.fromkeys(winners.values()):
            won = {blocks: problems[blocks] for blocks in problems if winners[blocks] == name}
            for blocks, choices in self.contenders[name].fit(data, won).items():
                fits[blocks] = [replace(choice, method=name) for choice in choices]
        return fits


def _winner(data: FoldStatistics, blocks: Blocks, trials: Sequence[Fits]) -> int:
    if not (splits := data.splits(blocks)):
        return 0
    scores = score_out_of_fold(data, {s: [fits[s.train][0] for fits in trials] for s in splits})
    lead = data.metric.sign * (scores.values - scores.values[0])
    return first_best(np.where(lead > CLEAR_WIN * scores.errors(0) + scores.tie, lead, 0), 0)


@dataclass(frozen=True)
class Tolerance(Selector):
    """The cheapest point of the curve that is shown to be within a tolerance of ``full``."""

    inner: Selector
    full: Selector
    curve: Sequence[Budget]
    tolerance: float
    confidence: float

    @property
    def requires(self) -> RequiredStatistics:
        return _nested(self.inner.requires)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        budgets = [next(iter(problems.values()))[0], *self.curve]
        every = dict.fromkeys([*problems, *_inner(data, problems, budgets)], budgets)
        fits, full = (
            self.inner.fit(data, every),
            self.full.fit(data, dict.fromkeys(every, budgets[:1])),
        )
        return {
            blocks: [self._decide(data, blocks, fits, full, own[0]), *fits[blocks][1 : len(own)]]
            for blocks, own in problems.items()
        }

    def _decide(
        self, data: FoldStatistics, blocks: Blocks, fits: Fits, full: Fits, budget: Budget
    ) -> Choice:
        choice, *points = fits[blocks]
        advice = ""
        if splits := data.splits(blocks):
            by_split = {s: [*full[s.train], *fits[s.train][1:], *points] for s in splits}
            scores = score_out_of_fold(data, by_split)
            losses, margins = self._bounds(scores, data.metric.sign, len(points))
            spent = [(budget.costs @ point.kept, point.kept.sum()) for point in points]
            if len(shown := np.flatnonzero(losses + margins <= self.tolerance + scores.tie)):
                return points[min(shown, key=spent.__getitem__)]
        whole = budget.allows(full[blocks][0].kept)
        kept = "the whole pool" if whole else "the best that the budget allows"
        warning = f"No subset came within --tolerance {self.tolerance:g}; this is {kept}.{advice}"
        choice = replace(full[blocks][0], method=choice.method) if whole else choice
        return replace(choice, warnings=(*choice.warnings, warning))

    def _bounds(self, scores: Scores, sign: int, n_points: int) -> tuple[Array, Array]:
        points = range(1, n_points + 1)
        losses = sign * (scores.values[0] - scores.values[points])
        return losses, 0 * losses
