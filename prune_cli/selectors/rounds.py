"""Choose gradient boosting rounds one at a time, and refit one weight for each.

Neighboring rounds are much alike, so a candidate is judged by what it adds once the weights of
the rounds already kept have adjusted to it: forward selection on a quadratic model of the log
loss, which is renewed as the selection grows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prune_cli.core.arrays import Array, first_best
from prune_cli.core.budget import Budget
from prune_cli.selectors.base import Choice
from prune_cli.selectors.search.margin_loss import LossAtWeights, MarginLoss
from prune_cli.selectors.training import TrainingSet

# The model's own output counts as much as the labels when there are this many samples for each
# round. The more rounds there are to choose from, the more easily they fit noise in the labels.
IMITATION_SAMPLES = 15
RIDGE = 3.0
# A longer selection must lower the log loss by this much.
WORTHWHILE = 1e-6
_RENEWAL_GROWTH = 1.4
_TIE = 1e-7

# Rounds, in the order in which they were picked.
Picks = tuple[int, ...]


def choose_rounds(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    """One choice for each budget. With no limit set, a fifth of the rounds, but at least five."""
    size, settings = training.counts.size, training.settings
    imitated = IMITATION_SAMPLES * training.predictions.n_models
    imitation = imitated / (imitated + size)
    loss = MarginLoss.of(training.samples, imitation=imitation, ridge=RIDGE / size)
    search = _Search(loss, settings.equal_weights)
    found = (search.best(_limited(budget, settings.steps)) for budget in budgets)
    return [Choice(training.pool.with_weights(weights)) for weights in found]


def _limited(budget: Budget, steps: int | None) -> Budget:
    if steps and not budget.exact:
        return replace(budget, size=min(budget.size, steps))
    if budget.unlimited:
        return replace(budget, size=min(budget.size, max(5, budget.size // 5)))
    return budget


def _last_renewal(size: int) -> int:
    """The latest size, up to this one, at which the quadratic model is built anew."""
    renewal = 0
    while (following := max(renewal + 1, math.ceil(renewal * _RENEWAL_GROWTH))) <= size:
        renewal = following
    return renewal


@dataclass(frozen=True, eq=False)
class _Remainder:
    """Each round's slope and curvature once the picked rounds are projected out.

    ``factor`` holds the picked rounds' rows of the Hessian's Cholesky factor.
    """

    slopes: Array
    curvatures: Array
    factor: tuple[Array, ...] = ()

    def without(self, pick: int, hessian_row: Array, floor: float) -> _Remainder:
        pivot = math.sqrt(self.curvatures[pick])
        factor = np.reshape(self.factor, (-1, len(hessian_row)))
        row = (hessian_row - factor[:, pick] @ factor) / pivot
        slopes = self.slopes - row * self.slopes[pick] / pivot
        return _Remainder(slopes, np.maximum(self.curvatures - row**2, floor), (*self.factor, row))


@dataclass(eq=False)
class _Search:
    """Remembers its work by the picks so far, because the paths of different budgets overlap."""

    loss: MarginLoss
    equal_weights: bool
    fits: dict[Picks, tuple[Array, float]] = field(default_factory=dict)
    gains: dict[Picks, Array] = field(default_factory=dict)
    remainders: dict[Picks, _Remainder] = field(default_factory=dict)
    latest: tuple[Picks, LossAtWeights] | None = None

    def best(self, budget: Budget) -> Array:
        """The weights of the best path. A cost limit also gets paths that favor cheap rounds."""
        powers = (0.0, 0.5, 1.0) if budget.binds else (0.0,)
        paths = [self._path(budget, power) for power in powers]
        if not budget.exact:
            paths += [p[: _last_renewal(n)] for p in paths for n in range(1, len(p))]
        paths = sorted(dict.fromkeys(paths), key=len)
        losses = np.array([self._fit(path)[1] for path in paths])
        return self._fit(paths[first_best(-losses, WORTHWHILE)])[0]

    def _path(self, budget: Budget, power: float) -> Picks:
        prices = (budget.prices + 1e-6) ** power
        picks: Picks = ()
        kept = np.zeros(len(prices), bool)
        while (allowed := budget.additions(kept)).any():
            if picks not in self.gains:
                self.gains[picks] = (self._equal if self.equal_weights else self._free)(picks)
            gains = self.gains[picks]
            worth = np.where(allowed, np.where(gains > 0, gains / prices, gains), -np.inf)
            picks += (first_best(worth, _TIE * abs(worth.max())),)
            kept[picks[-1]] = True
        return picks

    def _fit(self, picks: Picks) -> tuple[Array, float]:
        """The best weights for these rounds, and their loss."""
        if picks not in self.fits:
            rounds, weights = list(picks), np.zeros(len(self.loss.margins))
            start = self._fit(picks[: _last_renewal(len(picks) - 1)])[0] if picks else weights
            own = replace(self.loss, margins=self.loss.margins[rounds])
            if self.equal_weights and picks:
                summed = own.margins.sum(axis=0, keepdims=True)
                own = replace(own, margins=summed, ridge=own.ridge * len(picks))
                point = own.minimize(start[rounds].mean(keepdims=True))
            else:
                point = own.minimize(start[rounds])
            # A weight of 0 would mean "left out", and an exact size may need a useless round.
            weights[rounds] = np.where(point.weights == 0, 1e-12, point.weights)
            self.fits[picks] = weights, point.value
        return self.fits[picks]

    def _point(self, picks: Picks) -> LossAtWeights:
        """The center of the quadratic model that these picks use."""
        anchor = picks[: _last_renewal(len(picks))]
        if self.latest is None or self.latest[0] != anchor:
            self.latest = anchor, LossAtWeights(self.loss, self._fit(anchor)[0])
        return self.latest[1]

    def _free(self, picks: Picks) -> Array:
        """Twice the fall in loss from adding each round, when every weight is refitted."""
        point = self._point(picks)
        if len(picks) == _last_renewal(len(picks)):
            left, new = _Remainder(point.gradient, point.hessian_diagonal), picks
        else:
            left, new = self.remainders[picks[:-1]], picks[-1:]
        for pick, row in zip(new, point.hessian_rows(np.array(new, np.intp)), strict=True):
            left = left.without(pick, row, self.loss.ridge)
        self.remainders[picks] = left
        return np.asarray(left.slopes**2 / left.curvatures)

    def _equal(self, picks: Picks) -> Array:
        """The same, when all kept rounds share one positive weight."""
        point, kept = self._point(picks), np.zeros(len(self.loss.margins))
        kept[list(picks)] = 1
        pulls = point.hessian_times(point.weights) - point.gradient
        overlaps = point.hessian_times(kept)
        pull, curvature = kept @ pulls, kept @ overlaps
        joint = np.maximum(curvature + 2 * overlaps + point.hessian_diagonal, self.loss.ridge)
        now = pull * abs(pull) / curvature if picks else 0
        return np.asarray((pull + pulls) * np.abs(pull + pulls) / joint - now)
