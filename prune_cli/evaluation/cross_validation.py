"""What a selection will lose on new samples, found by repeating it inside each fold."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from prune_cli.core.arrays import TIE, Array
from prune_cli.core.budget import Budget
from prune_cli.core.scoring import Z_95, Tally
from prune_cli.core.selection import Baseline, CurvePoint, Estimate
from prune_cli.evaluation.tuning import decide
from prune_cli.evaluation.workbench import Folds, Workbench
from prune_cli.selectors.baselines import first_rounds, random, top
from prune_cli.selectors.registry import Search

RANDOM_DRAWS = 4
_SELECTION, _FULL = 0, 1

# Each rule, and how many of its draws are averaged.
_BASELINES: dict[str, tuple[Search, int]] = {"top": (top, 1), "random": (random, RANDOM_DRAWS)}
_ROUND_BASELINES: dict[str, tuple[Search, int]] = {"first-rounds": (first_rounds, 1)}


@dataclass(frozen=True)
class OutOfFold:
    estimate: Estimate | None = None
    baselines: tuple[Baseline, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    frequency: dict[str, float] = field(default_factory=dict)


def estimate_only(bench: Workbench) -> tuple[Estimate, Array]:
    """The estimate, and the mask of models that each fold kept."""
    full = bench.predictions.pool_weights
    tally, chosen = bench.cross_validate((), lambda f: [decide(bench, f).choice.weights, full])
    return _estimate(bench, tally), chosen[:, _SELECTION] != 0


def out_of_fold(bench: Workbench) -> OutOfFold:
    """The estimate with its baselines and curve, all scored in one pass."""
    names: list[tuple[str, int | None]] = []

    def choose(folds: Folds) -> list[Array]:
        named = _candidates(bench, folds)
        names[:] = [(name, point) for name, point, _ in named]
        return [weights for *_, weights in named]

    tally, chosen = bench.cross_validate((), choose)

    def columns(name: str, point: int | None) -> Array:
        return np.array([entry == (name, point) for entry in names])

    rules = list(dict.fromkeys(name for name, point in names[2:] if point is None))
    curve = []
    for point, budget in enumerate(bench.curve):
        kept = chosen[:, columns("selection", point)][:, 0] != 0
        scores = {
            name: float(tally.scores[columns(name, point)].mean()) for name in _on_curve(bench)
        }
        curve.append(
            CurvePoint(
                limit=bench.limit(budget),
                size=float(kept.sum(axis=1).mean()),
                cost=float((kept @ budget.costs).mean()) if bench.settings.costs else None,
                score=float(tally.scores[columns("selection", point)][0]),
                baselines=scores,
            )
        )
    shares = (chosen[:, _SELECTION] != 0).mean(axis=0).tolist()
    return OutOfFold(
        _estimate(bench, tally),
        tuple(_baseline(name, tally, columns(name, None), bench.metric.sign) for name in rules),
        tuple(curve),
        dict(zip(bench.predictions.models, shares, strict=True)),
    )


def _on_curve(bench: Workbench) -> dict[str, tuple[Search, int]]:
    return _ROUND_BASELINES if bench.predictions.are_rounds else _BASELINES


def _candidates(bench: Workbench, folds: Folds) -> list[tuple[str, int | None, Array]]:
    """Each candidate's name, its point on the curve if any, and its weights."""
    decision, training = decide(bench, folds, curve=True), bench.training(folds)

    def sized(size: int) -> Budget:
        return replace(bench.budget, size=size, exact=False, unlimited=False)

    named: list[tuple[str, int | None, Array]] = [
        ("selection", None, decision.choice.weights),
        ("full", None, bench.predictions.pool_weights),
        *(("selection", point, choice.weights) for point, choice in enumerate(decision.curve)),
    ]
    if not bench.predictions.are_rounds:
        named.append(("best-single", None, top(training, [sized(1)])[0].weights))
    budgets = [sized(int(decision.choice.kept.sum())), *bench.curve]
    points = [None, *range(len(bench.curve))]
    for name, (search, draws) in _on_curve(bench).items():
        choices = search(training, budgets * draws)
        named += [(name, p, c.weights) for p, c in zip(points * draws, choices, strict=True)]
    return named


def _estimate(bench: Workbench, tally: Tally) -> Estimate:
    selection, full = float(tally.scores[_SELECTION]), float(tally.scores[_FULL])
    interval = tally.interval(_SELECTION, _FULL)
    return Estimate(
        bench.metric.name, selection, full, selection - full, interval, len(bench.counts)
    )


def _baseline(name: str, tally: Tally, draws: Array, sign: int) -> Baseline:
    pair = tally.mixed(np.array([np.arange(len(draws)) == _SELECTION, draws / draws.sum()]))
    lead = sign * (pair.scores[1] - pair.scores[0])
    beats = bool(lead > Z_95 * pair.errors(0)[1] + TIE)
    return Baseline(name, float(pair.scores[1]), pair.interval(1, 0), beats)
