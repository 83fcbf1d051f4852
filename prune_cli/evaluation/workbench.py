"""A pool counted once, fold by fold, so that a method can be rerun without any set of folds."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.core.metrics import Metric, get_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import choose_rule
from prune_cli.core.scoring import Tally, score_candidates
from prune_cli.core.settings import DEFAULT_FOLDS, Settings
from prune_cli.core.source import Source
from prune_cli.diversity.counts import PairCounts, count_pairs
from prune_cli.selectors.base import Choice, Training
from prune_cli.selectors.registry import Search, get_method, method_name, method_needs

# A pool up to this size is kept in memory when the work takes many passes.
CACHE_BYTES = 256 * 2**20
CURVE_POINTS = 8
TOLERANCE_POINTS = 24

Folds = tuple[int, ...]


@dataclass(eq=False)
class Workbench:
    """``searches`` replaces the search of a method, as when the groups are already given."""

    predictions: Predictions
    settings: Settings
    method: str
    rule: str
    budget: Budget
    counts: dict[int, PairCounts]
    source: Source
    searches: dict[str, Search] = field(default_factory=dict)
    fits: dict[tuple[str, Folds, bool], list[Choice]] = field(default_factory=dict)

    @classmethod
    def of(cls, predictions: Predictions, settings: Settings) -> Workbench:
        """Check that the settings suit the pool, then make the first pass."""
        predictions.require_labels("selection")
        name = method_name(predictions, settings)
        settings = replace(settings, method=name)
        method, metric = get_method(name, predictions), get_metric(settings.metric)
        voting = settings.published and not metric.needs_probabilities
        rule = choose_rule(predictions, settings.combine or ("vote" if voting else None))
        metric.require(rule, predictions.name)
        budget = Budget.of(settings, predictions.models)
        needs = method_needs(name, predictions, settings)
        tuned = method.search is None or settings.tolerance is not None
        if folded := bool(settings.folds or tuned):
            predictions = predictions.with_folds(settings.folds or DEFAULT_FOLDS, settings.seed)
        scores = rule != "vote" or bool(needs.pv_weights)
        rereads = method.reads != "counts" or tuned or metric.finish is not None
        small = predictions.size_in_memory(scores=scores) <= CACHE_BYTES
        if rereads and small and not predictions.runner.remote:
            predictions = predictions.cached(scores=scores)
        counts, source = count_pairs(predictions, needs, rule=rule, by_fold=folded)
        return cls(predictions, settings, name, rule, budget, counts, source)

    @property
    def metric(self) -> Metric:
        return get_metric(self.settings.metric)

    @cached_property
    def curve(self) -> list[Budget]:
        """Ever larger budgets, up to the user's: of cost if there are costs, else of size."""
        budget, costs = replace(self.budget, exact=False, unlimited=False), self.budget.costs
        points = CURVE_POINTS if self.settings.tolerance is None else TOLERANCE_POINTS
        if costs.any():
            most = min(budget.max_cost, np.sort(costs)[-budget.size :].sum())
            least = min(costs[costs > 0].min(), most)
            limits = np.unique(np.geomspace(least, most, points)) if least else [0.0]
            return [replace(budget, max_cost=float(limit)) for limit in limits]
        sizes = {*range(1, points // 2 + 1), *np.geomspace(1, budget.size, points).round().tolist()}
        return [replace(budget, size=int(size)) for size in sorted(sizes) if size <= budget.size]

    def limit(self, budget: Budget) -> float:
        """The place of one of the curve's budgets on its axis."""
        return budget.max_cost if budget.costs.any() and budget.max_cost < math.inf else budget.size

    def folds_left(self, held_out: Folds) -> list[int]:
        return [fold for fold in self.counts if fold not in held_out]

    def training(self, held_out: Folds) -> Training:
        counts = reduce(operator.add, (self.counts[fold] for fold in self.folds_left(held_out)))
        predictions = self.predictions.without_folds(held_out)
        return Training(predictions, counts, self.settings, self.rule, held_out)

    def fit(self, method: str, held_out: Folds, *, curve: bool = False) -> list[Choice]:
        """The choice under the user's budget, then, if asked, under each of the curve's."""
        key = method, held_out, curve
        if key not in self.fits:
            search = self.searches.get(method) or get_method(method, self.predictions).search
            assert search is not None
            budgets = [self.budget, *(self.curve if curve else ())]
            choices = search(self.training(held_out), budgets)
            self.fits[key] = [Choice(c.weights) for c in choices] if held_out else choices
        return self.fits[key]

    def cross_validate(
        self, held_out: Folds, choose: Callable[[Folds], Sequence[Array]]
    ) -> tuple[Tally, Array]:
        """Score candidates on the folds left, each fold by what ``choose`` gives without it.

        Returns their tally, and their weights as (n_folds, n_candidates, n_models).
        """
        folds = self.folds_left(held_out)
        task = "Tuning" if held_out else "Folds"
        tracked = self.predictions.runner.track(task, folds, len(folds))
        chosen = np.array([choose(tuple(sorted((*held_out, fold)))) for fold in tracked])
        # A fold that has no weight still needs candidates; any will do.
        by_fold = np.repeat(chosen[:1], self.predictions.n_folds, axis=0)
        by_fold[folds] = chosen
        samples = self.predictions.without_folds(held_out)
        return score_candidates(samples, by_fold, self.rule, self.metric), chosen
