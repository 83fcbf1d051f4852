"""Weights that sum to 1 and minimize w'Gw, for a positive definite G."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array, first_best
from prune_cli.core.budget import Budget
from prune_cli.selectors.search.quadratic import TIE


def best_weights(matrix: Array, kept: Array, *, signed: bool) -> Array:
    """For a mask of models. Unless ``signed``, those that would be negative are dropped."""
    weights = np.zeros(len(matrix))
    weights[kept] = _solve(matrix, kept, np.ones(np.count_nonzero(kept)))
    if signed or weights[kept].min() > 0:
        return np.asarray(weights / weights.sum())
    worst = np.where(kept, weights * np.sqrt(np.diag(matrix)), np.inf).argmin()
    return best_weights(matrix, kept & (np.arange(len(kept)) != worst), signed=False)


def extended(matrix: Array, weights: Array, budget: Budget, *, signed: bool) -> Array:
    """Add the model that lowers the loss most, with all weights refitted, while there is room."""
    own = np.diag(matrix)
    for _ in range(2 * budget.size):
        kept, loss = weights != 0, weights @ matrix @ weights
        slopes = loss - weights @ matrix
        left = own - np.einsum("km,km->m", matrix[kept], _solve(matrix, kept, matrix[kept]))
        allowed = budget.additions(kept) & (signed | (slopes > 0)) & (left > 1e-12 * own)
        gains = np.where(allowed, slopes**2 / np.where(allowed, left, 1), 0)
        if gains.max() <= TIE * loss:
            break
        kept[first_best(gains, TIE * gains.max())] = True
        weights = best_weights(matrix, kept, signed=signed)
    return weights


def _solve(matrix: Array, kept: Array, right: Array) -> Array:
    return np.linalg.solve(matrix[np.ix_(kept, kept)], right)
