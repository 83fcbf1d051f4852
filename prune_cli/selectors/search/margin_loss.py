"""The log loss of a weighted sum of boosting rounds, as a function of the weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from prune_cli.core.arrays import Array, link
from prune_cli.core.batch import Batch

_NEWTON_STEPS = 50
_HALVINGS = 30
_CONVERGED = 1e-11


@dataclass(frozen=True, eq=False)
class MarginLoss:
    """Mean cross-entropy of ``link(base + weights @ margins)``, plus ``ridge * |weights|^2 / 2``.

    Attributes
    ----------
    margins : (n_rounds, n_samples, n_margins)
    base : (n_samples, n_margins)
    target : (n_samples, n_classes), the probabilities to aim for
    shares : (n_samples,), summing to 1
    """

    margins: Array
    base: Array
    target: Array
    shares: Array
    ridge: float

    @classmethod
    def of(cls, samples: Batch, *, imitation: float, ridge: float) -> MarginLoss:
        """Aim for the labels, moved by the share ``imitation`` toward the model's own output.

        That is its output at the best round to stop at, so that overfitting is not imitated.
        ``ridge`` counts in units of a round's mean square, so the learning rate does not matter.
        """
        margins, base = samples.scores, samples.base_margin
        assert margins is not None and base is not None
        shares = samples.frequencies / samples.frequencies.sum()
        truth = np.arange(len(samples)), samples.truth
        stages = map(link, accumulate(margins, initial=base.astype(np.float64)))
        target = imitation * max(stages, key=lambda p: np.log(p[truth] + 1e-300) @ shares)
        target[truth] += 1 - imitation
        square = np.einsum("rnc,rnc->n", margins, margins) @ shares / len(margins)
        return cls(margins, base, target, shares, ridge * float(square or 1))

    @property
    def flat(self) -> Array:
        return self.margins.reshape(len(self.margins), self.base.size)

    def minimize(self, start: Array) -> LossAtWeights:
        """Newton's method from ``start``, halving any step that overshoots."""
        point = LossAtWeights(self, start)
        for _ in range(_NEWTON_STEPS):
            step = np.linalg.solve(point.hessian_rows(np.arange(len(start))), point.gradient)
            if step @ point.gradient < _CONVERGED:
                return LossAtWeights(self, point.weights - step)
            trials = (LossAtWeights(self, point.weights - step / 2**n) for n in range(_HALVINGS))
            better = next((trial for trial in trials if trial.value < point.value), None)
            if better is None:
                break
            point = better
        return point


@dataclass(frozen=True, eq=False)
class LossAtWeights:
    """The loss and its derivatives at one set of weights."""

    loss: MarginLoss
    weights: Array

    @cached_property
    def _probabilities(self) -> Array:
        return link(self.loss.base + np.tensordot(self.weights, self.loss.margins, 1))

    @property
    def _fitted(self) -> Array:
        """The probabilities of the classes that have a margin."""
        return self._probabilities[:, -self.loss.base.shape[1] :]

    @cached_property
    def value(self) -> float:
        loss, logs = self.loss, np.log(np.maximum(self._probabilities, 1e-300))
        entropy = -np.einsum("nc,nc->n", loss.target, logs) @ loss.shares
        return float(entropy + loss.ridge * self.weights @ self.weights / 2)

    @cached_property
    def gradient(self) -> Array:
        loss, fitted = self.loss, self._fitted
        errors = (fitted - loss.target[:, -fitted.shape[1] :]) * loss.shares[:, None]
        return np.asarray(loss.flat @ errors.ravel() + loss.ridge * self.weights)

    @cached_property
    def hessian_diagonal(self) -> Array:
        loss, fitted = self.loss, self._fitted
        squares = np.einsum("rnc,rnc,nc->rn", loss.margins, loss.margins, fitted)
        squares -= np.einsum("rnc,nc->rn", loss.margins, fitted) ** 2
        return np.asarray(np.maximum(squares @ loss.shares, 0) + loss.ridge)

    def hessian_rows(self, rounds: Array) -> Array:
        rows = self._curvature(self.loss.margins[rounds])
        rows[np.arange(len(rounds)), rounds] += self.loss.ridge
        return rows

    def hessian_times(self, vector: Array) -> Array:
        mixed = np.tensordot(vector, self.loss.margins, 1)
        return np.asarray(self._curvature(mixed[None])[0] + self.loss.ridge * vector)

    def _curvature(self, directions: Array) -> Array:
        """Each direction's covariance with each round, under the fitted probabilities."""
        fitted = self._fitted
        centered = directions - np.einsum("dnc,nc->dn", directions, fitted)[..., None]
        centered *= fitted * self.loss.shares[:, None]
        return np.asarray(centered.reshape(len(directions), fitted.size) @ self.loss.flat.T)
