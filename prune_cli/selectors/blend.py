"""Minimize a regularized squared error, from a matrix of the models' error products."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prune_cli.core.arrays import Array, ratio
from prune_cli.core.budget import Budget
from prune_cli.core.rules import RULES
from prune_cli.diversity.counts import PairCounts
from prune_cli.selectors.base import Choice
from prune_cli.selectors.search.least_squares import best_weights, extended
from prune_cli.selectors.search.quadratic import TIE, Quadratic
from prune_cli.selectors.search.regression_errors import RegressionErrors
from prune_cli.selectors.training import TrainingSet

RIDGE_SAMPLES = 100
IMITATION = (0.1, 0.5)
# Two models are copies only if they share this many mistakes; perfect ones may differ elsewhere.
COPY_MISTAKES = 10
LIGHT = 0.02
# The share of the loss that negative weights must save, times the number of samples.
SUBTRACTION_EVIDENCE = 15


def blend(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    matrix, repeats = regularized(training), not training.settings.equal_weights
    everyone = np.arange(len(matrix)), Quadratic(matrix, training.model_weights)
    # The ridge would reward a model for being its own second opinion, so copies sit out.
    originals, pool = everyone, np.flatnonzero(_originals(training.counts, budgets[0].prices))
    if len(pool) < len(matrix):
        originals = pool, Quadratic(matrix[np.ix_(pool, pool)], training.model_weights[pool])
    choices = []
    for budget in (budget.or_default() for budget in budgets):
        enough = budget.size <= len(pool) or not budget.exact
        models, loss = originals if enough and budget.among(pool).is_feasible else everyone
        picks = np.zeros(len(matrix))
        picks[models] = loss.minimize(budget.among(models), repeats=repeats)
        choices.append(Choice(training.predictor(picks)))
    return choices


def blend_values(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    """For regression. A combiner that will be fitted may also subtract models."""
    settings, errors = training.settings, RegressionErrors.of(training)
    matrix, choices = errors.regularized(), []
    loss = Quadratic(matrix, training.model_weights)
    for budget in (budget.or_default() for budget in budgets):
        picks = loss.minimize(budget, repeats=not settings.equal_weights)
        if not (settings.equal_weights or budget.exact):
            weights = best_weights(matrix, picks > 0, signed=False)
            weights = extended(matrix, weights, budget, signed=False)
            if RULES[settings.combine or training.pool.name].fitted:
                weights = _subtracting(matrix, weights, budget, errors.size)
            picks = weights / training.model_weights
        choices.append(Choice(training.predictor(picks)))
    return choices


def _subtracting(matrix: Array, weights: Array, budget: Budget, size: float) -> Array:
    """Give the room of the lightest models to any, if that gains more than chance would."""
    heavy = best_weights(matrix, weights >= min(LIGHT, weights.max()), signed=True)
    free = extended(matrix, heavy, budget, signed=True)
    gain = 1 - ratio(free @ matrix @ free, weights @ matrix @ weights, 1.0)
    return free if gain * size > SUBTRACTION_EVIDENCE else weights


def regularized(training: TrainingSet) -> Array:
    """The error matrix, with the truth partly replaced by the full pool's answer, plus a ridge.

    The less the samples can tell the models apart, the more the search imitates the pool.
    """
    counts, shares = training.counts, training.model_weights / training.model_weights.sum()
    matrix, trust = counts.brier, np.interp(np.sqrt(_noise_share(counts)), (0, 1), IMITATION)
    ridge, toward = np.diag(matrix) * RIDGE_SAMPLES / counts.size, matrix @ shares
    # To imitate is to take the pool's weighted mean from every model.
    shift = trust * (toward - shares @ toward / 2)
    matrix -= shift
    matrix -= shift[:, None]
    matrix[np.diag_indices_from(matrix)] += ridge
    return matrix


def _noise_share(counts: PairCounts) -> float:
    """How much of the variance of the models' accuracies chance alone would explain."""
    spread = counts.accuracy.var()
    noise = counts.accuracy.mean() - counts.both_right.mean() / counts.total - spread
    return float(ratio(max(noise, 0) / counts.size, spread, 1.0))


def _originals(counts: PairCounts, costs: Array) -> Array:
    """A mask that keeps the cheapest, then the first, of each set of identical models."""
    products, own = counts.error_products, np.diag(counts.error_products)
    telling = (1 - counts.accuracy) * counts.size >= COPY_MISTAKES * (1 - 1e-9)
    places = np.argsort(np.argsort(costs, kind="stable"))
    copies = (
        (own + own[model] - 2 * products[model] <= TIE * own[model]) & (places < places[model])
        for model in range(len(own))
    )
    return np.asarray(~(telling & [same.any() for same in copies]))
