"""The decisions that are themselves made out of fold: which method, and how small.

They are repeated inside each fold of the estimate, so they cannot flatter it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import TIE, Array, first_best
from prune_cli.evaluation.workbench import Folds, Workbench
from prune_cli.selectors.base import Choice
from prune_cli.selectors.registry import get_method

# Standard errors by which a contender must beat the favorite: 2.5% one-sided, over four of them.
CLEAR_WIN = 2.5


@dataclass(frozen=True)
class Decision:
    """``curve`` holds the method's choice under each budget of the curve, if it was asked for."""

    method: str
    choice: Choice
    curve: list[Choice]
    within_tolerance: bool = True


def decide(bench: Workbench, held_out: Folds, *, curve: bool = False) -> Decision:
    """Make the whole selection without the ``held_out`` folds."""
    method, tolerance = _pick_method(bench, held_out), bench.settings.tolerance
    choice, *points = bench.fit(method, held_out, curve=curve or tolerance is not None)
    if tolerance is None:
        return Decision(method, choice, points)
    within = _within_tolerance(bench, method, held_out, tolerance)
    if within.any():
        spent = [(bench.budget.costs @ point.kept, point.kept.sum()) for point in points]
        return Decision(method, points[min(np.flatnonzero(within), key=spent.__getitem__)], points)
    everything = bench.predictions.pool_weights
    if bench.budget.allows(everything > 0):
        choice = Choice(everything if bench.rule == "sum" else everything / everything.sum())
    return Decision(method, choice, points, within_tolerance=False)


def _pick_method(bench: Workbench, held_out: Folds) -> str:
    contenders = get_method(bench.method, bench.predictions).contenders
    if not contenders or len(bench.folds_left(held_out)) < 2:
        return contenders[0] if contenders else bench.method
    tally, _ = bench.cross_validate(
        held_out, lambda folds: [bench.fit(name, folds)[0].weights for name in contenders]
    )
    lead = bench.metric.sign * (tally.scores - tally.scores[0])
    return contenders[first_best(np.where(lead > CLEAR_WIN * tally.errors(0) + TIE, lead, 0))]


def _within_tolerance(bench: Workbench, method: str, held_out: Folds, tolerance: float) -> Array:
    """Which budgets of the curve come within the tolerance of the full pool."""

    def candidates(folds: Folds) -> list[Array]:
        _, *points = bench.fit(method, folds, curve=True)
        return [bench.predictions.pool_weights, *(point.weights for point in points)]

    if len(bench.folds_left(held_out)) < 2:
        return np.zeros(len(bench.curve), bool)
    scores = bench.metric.sign * bench.cross_validate(held_out, candidates)[0].scores
    return np.asarray(scores[0] - scores[1:] <= tolerance + TIE)
