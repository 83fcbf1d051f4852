"""Ensemble selection (Caruana et al. 2004): add the best model, again and again."""

from __future__ import annotations

from collections.abc import Sequence

from prune_cli.core.budget import Budget
from prune_cli.selectors.base import Choice
from prune_cli.selectors.search.criteria import metric_criterion
from prune_cli.selectors.search.forward_selection import grow
from prune_cli.selectors.training import TrainingSet

STEPS = 25


def greedy(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    settings, criterion = training.settings, metric_criterion(training)
    steps = settings.steps or max(STEPS, budgets[0].size if settings.max_size else 0)
    repeats = not settings.equal_weights
    return [
        Choice(training.predictor(grow(criterion, b, steps, repeats=repeats)[0])) for b in budgets
    ]
