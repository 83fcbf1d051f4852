"""The simple rules that any method should beat."""

from __future__ import annotations

from collections.abc import Sequence

from prune_cli.core.budget import Budget
from prune_cli.selectors.base import Choice, Training


def top(training: Training, budgets: Sequence[Budget]) -> list[Choice]:
    """The models that score best on their own."""
    order = training.order.tolist()
    return [training.choice(budget.or_default().fill(order)) for budget in budgets]


def random(training: Training, budgets: Sequence[Budget]) -> list[Choice]:
    """Models drawn at random, afresh for each budget."""
    rng, n_models = training.generator(), training.predictions.n_models
    return [
        training.choice(b.or_default().fill(rng.permutation(n_models).tolist())) for b in budgets
    ]


def first_rounds(training: Training, budgets: Sequence[Budget]) -> list[Choice]:
    """Boosting stopped early."""
    rounds = range(training.predictions.n_models)
    return [Choice(budget.or_default().fill(rounds) * 1.0) for budget in budgets]
