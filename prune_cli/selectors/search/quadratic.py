"""Minimize w'Gw over weighted subsets. It reads a matrix and never the samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prune_cli.core.arrays import Array, first_best
from prune_cli.core.budget import Budget
from prune_cli.selectors.search.forward_selection import grow

# Wider than float32 rounding in G, so that twins tie however the sums were batched.
TIE = 1e-6
PICKS_PER_MODEL = 3
# Under a cost limit, restarts that favor cheap models by these powers of their cost.
_THRIFT = (0.25, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The loss of picks c is w'Gw, where w is ``c * model_weights`` scaled to sum to 1."""

    matrix: Array
    model_weights: Array

    @cached_property
    def _scaled(self) -> Array:
        if (self.model_weights == 1).all():
            return self.matrix
        return np.asarray(self.matrix * np.outer(self.model_weights, self.model_weights))

    @cached_property
    def _own(self) -> Array:
        return self._scaled.diagonal().copy()

    @cached_property
    def _latest(self) -> Array:
        """The last picks and their `_state`'s first array, which the next picks mostly share."""
        return np.zeros((2, len(self.matrix)))

    def _state(self, picks: Array) -> tuple[Array, float, float]:
        """Each model's product with the picks, the picks' own, and their total weight."""
        earlier, pull = self._latest
        # Taking a wild model away again would leave its rounding behind.
        if (picks < earlier).any():
            self._latest[:] = 0
        added = np.flatnonzero(picks != earlier)
        pull += (picks[added] - earlier[added]) @ self._scaled[added]
        earlier[:] = picks
        return pull, float(pull @ picks), float(self.model_weights @ picks)

    def loss(self, picks: Array) -> float:
        _, square, total = self._state(picks)
        return square / total**2

    def signed_scores(self, picks: Array, candidates: Array) -> Array:
        """Minus the loss after one more pick of each candidate."""
        pull, square, total = self._state(picks)
        squares = square + (2 * pull + self._own)[candidates]
        return np.asarray(-squares / (total + self.model_weights[candidates]) ** 2)

    def minimize(self, budget: Budget, *, repeats: bool) -> Array:
        """Greedy picks, improved by swaps. A cost limit gets several starts."""
        steps = budget.most_models * (PICKS_PER_MODEL if repeats else 1)
        starts = [grow(self.signed_scores, budget, steps, repeats=repeats, tie=TIE)[0]]
        if budget.binds:
            starts += [self._thrifty(budget, power, steps, repeats) for power in _THRIFT]
        found = [self._improve(picks, budget, steps if repeats else 0) for picks in starts]
        losses = np.array([self.loss(picks) for picks in found])
        return found[first_best(-losses, TIE * abs(losses.min()))]

    def _thrifty(self, budget: Budget, power: float, steps: int, repeats: bool) -> Array:
        """Choose the models by gain per cost, then weigh them."""
        prices = (budget.prices + 1e-6) ** power
        kept = np.zeros(len(prices), bool)
        current = 2 * max(self.matrix.max(), -self.matrix.min())
        while len(candidates := np.flatnonzero(budget.additions(kept))):
            losses = -self.signed_scores(kept * 1.0, candidates)
            gains = current - losses
            worth = np.where(gains > 0, gains / prices[candidates], gains)
            chosen = first_best(worth, TIE * abs(worth.max()))
            if losses[chosen] >= current and not budget.exact and kept.any():
                break
            kept[candidates[chosen]], current = True, losses[chosen]
        return kept * float(max(1, steps // kept.sum()) if repeats else 1)

    def _improve(self, picks: Array, budget: Budget, most_picks: int) -> Array:
        """Make the best single change until none helps."""
        while True:
            current = self.loss(picks)
            moves = [self._swapped(picks, budget), *self._stepped(picks, budget, most_picks)]
            losses = np.array([self.loss(move) for move in moves])
            if losses.min() >= current - TIE * abs(current):
                return picks
            picks = moves[first_best(-losses, TIE * abs(current) / 2)]

    def _swapped(self, picks: Array, budget: Budget) -> Array:
        """The picks after the best handover of one model's picks to a model that is left out."""
        pull, square, total = self._state(picks)
        kept, own = np.flatnonzero(picks), self._own
        moved = picks[kept, None]
        losses = self._scaled[kept] * -2
        losses += own + own[kept, None]
        losses *= moved
        losses += 2 * (pull - pull[kept, None])
        losses *= moved
        losses += square
        if self._scaled is self.matrix:
            losses /= total**2
        else:
            losses /= (total + moved * (self.model_weights - self.model_weights[kept, None])) ** 2
        losses[(picks > 0) | ~budget.swaps(kept)] = np.inf
        if losses.min() == np.inf:
            return picks
        out, in_ = divmod(first_best(-losses.ravel(), TIE * abs(losses.min())), len(picks))
        result = picks.copy()
        result[in_], result[kept[out]] = picks[kept[out]], 0
        return result

    def _stepped(self, picks: Array, budget: Budget, most_picks: int) -> list[Array]:
        """The picks with the best one added, and with the worst one taken away."""
        pull, square, total = self._state(picks)
        kept = picks > 0
        can_add = budget.additions(kept) | (kept & (picks.sum() < most_picks))
        can_drop = kept & (picks.sum() > 1) & ((picks > 1) | (not budget.exact))
        moves = []
        for step, allowed in ((1, can_add), (-1, can_drop)):
            if len(models := np.flatnonzero(allowed)):
                squares = square + 2 * step * pull[models] + self._own[models]
                losses = (
                    squares / np.maximum(total + step * self.model_weights[models], 1e-150) ** 2
                )
                move = picks.copy()
                move[models[first_best(-losses, TIE * abs(losses.min()))]] += step
                moves.append(move)
        return moves
