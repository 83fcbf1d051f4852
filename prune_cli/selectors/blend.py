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
    originals = _originals(training.counts, budgets[0].prices)
    choices = []
    for budget in (budget.or_default() for budget in budgets):
        # The ridge would reward a model for being its own second opinion, so copies sit out.
        pool = np.flatnonzero(originals)
        narrowed = budget.among(pool)
        if (budget.exact and budget.size > len(pool)) or not narrowed.is_feasible:
            pool, narrowed = np.arange(len(matrix)), budget
        picks = np.zeros(len(matrix))
        loss = Quadratic(matrix[np.ix_(pool, pool)], training.model_weights[pool])
        picks[pool] = loss.minimize(narrowed, repeats=repeats)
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
    errors = counts.brier
    trust = np.interp(np.sqrt(_noise_share(counts)), (0, 1), IMITATION)
    ridge = np.diag(np.diag(errors)) * RIDGE_SAMPLES / counts.size
    return np.asarray((1 - trust) * errors + trust * _centered(errors, shares) + ridge)


def _centered(products: Array, shares: Array) -> Array:
    """The products that remain once the pool's weighted mean is taken from every model."""
    toward = products @ shares
    return np.asarray(products - np.add.outer(toward, toward) + shares @ toward)


def _noise_share(counts: PairCounts) -> float:
    """How much of the variance of the models' accuracies chance alone would explain."""
    even = np.full(len(counts.right), 1 / len(counts.right))
    spread = counts.accuracy.var()
    noise = np.diag(_centered(counts.both_right / counts.total, even)).mean() - spread
    return float(ratio(max(noise, 0) / counts.size, spread, 1.0))


def _originals(counts: PairCounts, costs: Array) -> Array:
    """A mask that keeps the cheapest, then the first, of each set of identical models."""
    own = np.diag(counts.brier)
    same = np.add.outer(own, own) - 2 * counts.brier <= TIE * own
    same &= np.diag(counts.both_wrong) * counts.size / counts.total >= COPY_MISTAKES
    places = np.argsort(np.argsort(costs, kind="stable"))
    return np.asarray(~(same & (places[:, None] < places)).any(axis=0))
