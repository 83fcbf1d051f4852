"""Check that the settings suit the pool, and settle everything that they leave open."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.budget import Budget
from prune_cli.core.metrics import Metric
from prune_cli.core.metrics.custom import resolve_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import WeightedPredictor
from prune_cli.core.rules import Vote, choose_rule
from prune_cli.core.settings import Settings
from prune_cli.core.splits import Splitter, choose_splitter
from prune_cli.diversity.pairwise import with_measure
from prune_cli.selectors.registry import Method, choose_method

CURVE_POINTS = 8
TOLERANCE_POINTS = 24


@dataclass(frozen=True, eq=False)
class SelectionPlan:
    """``curve`` holds ever larger budgets, up to the user's: of cost if there are any, or size."""

    settings: Settings
    method: Method
    metric: Metric
    rule: type[WeightedPredictor]
    splitter: Splitter
    budget: Budget
    curve: tuple[Budget, ...]


def resolve(predictions: Predictions, settings: Settings) -> SelectionPlan:
    predictions.require_labels("selection")
    name, method = choose_method(predictions, settings)
    metric = resolve_metric(settings, predictions)
    voting = settings.published and not metric.needs_outputs
    rule = choose_rule(predictions, settings.combine or (Vote.name if voting else None))
    metric.require(predictions, rule)
    budget = Budget.of(settings, predictions.models)
    return SelectionPlan(
        replace(with_measure(settings, predictions), method=name, metric=metric.name),
        method,
        metric,
        rule,
        choose_splitter(predictions, settings),
        budget,
        _curve(budget, CURVE_POINTS if settings.tolerance is None else TOLERANCE_POINTS),
    )


def _curve(budget: Budget, points: int) -> tuple[Budget, ...]:
    budget, costs = replace(budget, exact=False, unlimited=False), budget.costs
    if costs.any():
        most = min(budget.max_cost, np.sort(costs)[-budget.size :].sum())
        least = min(costs[costs > 0].min(), most)
        limits = np.unique(np.geomspace(least, most, points)) if least else [0.0]
        curve = (replace(budget, max_cost=float(limit)) for limit in limits)
        return tuple(point for point in curve if point.is_feasible)
    sizes = {*range(1, points // 2 + 1), *np.geomspace(1, budget.size, points).round().tolist()}
    return tuple(replace(budget, size=int(size)) for size in sorted(sizes) if size <= budget.size)
