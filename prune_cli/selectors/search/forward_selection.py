"""The greedy loop that several methods share. Each brings its own criterion."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prune_cli.core.arrays import Array, first_best
from prune_cli.core.budget import Budget

# (how often each model is picked so far, candidate models) -> the score after adding each
Criterion = Callable[[Array, Array], Array]


def grow(
    criterion: Criterion, budget: Budget, steps: int, *, repeats: bool, tie: float = 1e-12
) -> tuple[Array, float]:
    """Add the best candidate ``steps`` times; return the shortest best prefix and its signed score.

    Scores within ``tie`` of each other, relative to their size, are equal.
    """
    picks = np.zeros(len(budget.costs))
    best, best_score = picks, -np.inf
    steps = max(steps, budget.size) if budget.exact else steps
    for step in range(steps):
        kept = picks > 0
        allowed = budget.additions(kept)
        owed = budget.size - np.count_nonzero(kept) if budget.exact else 0
        if repeats and owed < steps - step:
            allowed |= kept
        if not allowed.any():
            break
        candidates = np.flatnonzero(allowed)
        signed_scores = criterion(picks, candidates)
        slack = tie * abs(signed_scores.max())
        chosen = first_best(signed_scores, slack)
        picks = picks.copy()
        picks[candidates[chosen]] += 1
        if signed_scores[chosen] > best_score + slack and budget.allows(picks > 0):
            best, best_score = picks, float(signed_scores[chosen])
    return best, best_score


def remembering(criterion: Criterion) -> Criterion:
    """The same criterion, computing no score twice. Searches under several budgets overlap."""
    known: dict[bytes, Array] = {}

    def signed_scores(picks: Array, candidates: Array) -> Array:
        row = known.setdefault(picks.tobytes(), np.full(len(picks), np.nan))
        if len(new := candidates[np.isnan(row[candidates])]):
            row[new] = criterion(picks, new)
        return row[candidates]

    return signed_scores
