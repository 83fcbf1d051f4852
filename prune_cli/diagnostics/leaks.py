"""Signs that models saw the labels of the samples that they are scored on."""

from __future__ import annotations

import math

import numpy as np

from prune_cli.core.arrays import Array

# A bootstrap sample leaves out this share of the rows.
_OUT_OF_BAG = math.exp(-1)
# A model is far ahead if its error is below this share of the next one's.
_FAR_AHEAD = 0.45


def flawless(error: Array, guessing: float, size: float) -> Array:
    """The mask of models with next to none of the error of guessing."""
    return np.asarray((error <= guessing / 500) & (guessing * size >= 20))


def too_good(error: Array, guessing: float, size: float) -> Array:
    """The mask of models that are all but flawless, or make a tenth of the usual mistakes."""
    usual = np.median(error)
    rare = (error < min(usual / 10, 0.02)) & (usual * size >= 30)
    return np.asarray(flawless(error, guessing, size) | rare)


def far_ahead(error: Array, size: float) -> Array:
    """The mask of the best model, or the best tenth, if a wide gap parts it from all the rest.

    ``error * size`` must vary about as a count of mistakes does.
    """
    ranked = np.sort(error)[: 2 + len(error) // 10]
    ahead, behind = ranked[:-1], ranked[1:]
    clear = (behind - ahead) ** 2 * size > 16 * (behind + ahead)
    gaps = ahead[clear & (ahead < _FAR_AHEAD * behind)]
    return np.asarray((error <= gaps.max(initial=-1)) & (len(error) > 2))


def mistake_sums(right: Array, weights: Array) -> Array:
    """From (n_models, n_samples, n_decisions), two sums over samples for `looks_in_bag`.

    They are of the squared share of models that are wrong, and of whether that share is more
    than the share that a bootstrap would have kept the sample from.
    """
    wrong = 1 - right.mean(axis=0)
    most = _OUT_OF_BAG + 2.5 * math.sqrt(_OUT_OF_BAG * (1 - _OUT_OF_BAG) / len(right))
    return np.array([(weights @ value).mean() for value in (wrong**2, wrong > max(most, 0.5))])


def looks_in_bag(error: Array, mistakes: Array, size: float, *, discrete: bool) -> bool:
    """Whether the pool looks like bagged models on their training rows.

    There, some samples are harder than others, yet none defeats the models that trained on it.
    ``mistakes`` holds the means of `mistake_sums`.
    """
    usual, (squares, hard), count = float(error.mean()), mistakes, len(error)
    if count < 8 or usual * size < 25 or usual > 1.1 * _OUT_OF_BAG:
        return False
    if not discrete:
        return bool(hard <= usual / 5)
    independent = float(error @ (1 - error)) / count**2
    shared = squares - usual**2 > independent * (1.2 + 5 / math.sqrt(size))
    return bool(shared and hard <= usual * min(count, 40) / 1000)
