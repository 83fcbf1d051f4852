"""DREP (Li, Yu & Zhou 2012), reconstructed: add the best of the models that differ most."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, best_first, first_best
from prune_cli.core.budget import Budget
from prune_cli.selectors.base import Choice
from prune_cli.selectors.search.criteria import metric_criterion
from prune_cli.selectors.search.forward_selection import Criterion, grow
from prune_cli.selectors.training import TrainingSet

RHOS = (0.2, 0.35, 0.5)
STEPS = 100


def _shortlisted(
    criterion: Criterion, agreement: Array, rho: float, picks: Array, candidates: Array
) -> Array:
    """The scores of the share ``rho`` of candidates that agree least with the picks."""
    if not picks.any():
        return criterion(picks, candidates)
    length = max(1, math.ceil(rho * len(candidates) - 1e-9))
    shortlist = best_first(-(picks @ agreement)[candidates])[:length]
    signed_scores = np.full(len(candidates), -np.inf)
    signed_scores[shortlist] = criterion(picks, candidates[shortlist])
    return signed_scores


def drep(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    settings, criterion = training.settings, metric_criterion(training)
    agreement = training.counts.same_class * training.model_weights[:, None]
    criteria = [
        partial(_shortlisted, criterion, agreement, rho)
        for rho in (RHOS if settings.rho is None else [settings.rho])
    ]
    choices = []
    for budget in budgets:
        found = [grow(each, budget, settings.steps or STEPS, repeats=False) for each in criteria]
        choices.append(
            Choice(training.predictor(found[first_best(np.array([m for _, m in found]))][0]))
        )
    return choices
