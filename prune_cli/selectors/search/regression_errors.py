"""A regression pool's squared errors as one matrix, made robust and regularized."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import Array, best_first, ratio
from prune_cli.core.batch import Batch
from prune_cli.selectors.training import TrainingSet

# A sample whose error is beyond this many root mean squares counts linearly (Huber 1964).
HUBER = 3.0
# Pools up to this many values are read again to find such samples. Larger ones need it less.
ROBUST_CELLS = 2**23
# The ridge, in standard errors of a model's gradient: when the models clearly differ, and when
# chance could explain all of their differences.
RIDGE = (0.5, 6.0)
# The squared t statistic at which half of a fitted slope is believed.
SLOPE_EVIDENCE = 10


@dataclass(frozen=True, eq=False)
class RegressionErrors:
    """Mean products of residuals. The last row is that of always predicting ``mean``."""

    products: Array
    mean: float
    size: float

    @classmethod
    def of(cls, training: TrainingSet) -> RegressionErrors:
        counts, predictions = training.counts, training.data.predictions
        mean = counts.target_mean
        if predictions.n_models * predictions.n_samples > ROBUST_CELLS:
            return cls(counts.brier_with_mean, mean, counts.size)
        return cls(_huber(training.samples, _better_half(counts.brier), mean), mean, counts.size)

    def regularized(self) -> Array:
        """The models' products, with a ridge as large as the noise in comparing them."""
        errors = self.products[:-1, :-1]
        own, center = np.diag(errors), _better_half(errors)
        toward = errors @ center
        apart = np.maximum(own - 2 * toward + center @ toward, 0)
        noise = np.sqrt((own * apart + (own - toward) ** 2) / self.size)
        spread = 1.48 * np.median(np.abs(own - np.median(own)))
        by_chance = float(ratio(2 * np.median(noise), spread, 1.0)) ** 2
        ridge = np.interp(by_chance, (0, 1), RIDGE) * noise + 1e-9 * own
        return np.asarray(errors + np.diag(ridge + 1e-30 * (own.max() or 1)))

    def stretch(self, weights: Array) -> float:
        """How much further from the mean target to move an ensemble whose weights sum to 1."""
        own, away = np.r_[weights, 0], np.r_[weights, -1]
        spread, pull = away @ self.products @ away, -own @ self.products @ away
        if spread <= 1e-12 * self.products[-1, -1] or not pull:
            return 0.0
        slope, left = pull / spread, max(own @ self.products @ own - pull * (pull / spread), 0)
        return float(slope**3 / (slope**2 + SLOPE_EVIDENCE * left / (self.size * spread)))


def _better_half(errors: Array) -> Array:
    """Equal weights on the better half of the models: a center that no wild model moves."""
    own = np.diag(errors)
    better = np.argsort(best_first(-np.log(own + 1e-300))) < len(own) / 2
    return np.asarray(better / better.sum())


def _huber(samples: Batch, center: Array, mean: float) -> Array:
    residuals = np.vstack([samples.votes, np.full(len(samples), mean)]) - samples.truth
    size, shares = np.abs(center @ residuals[:-1]), samples.frequencies / samples.frequencies.sum()
    shares = shares * np.minimum(1, ratio(HUBER * np.sqrt(shares @ size**2), size, 1.0))
    return np.asarray((residuals * (shares / shares.sum())) @ residuals.T)
