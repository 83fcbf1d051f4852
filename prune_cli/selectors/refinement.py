"""Improve another selector's weights on the metric itself."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import TIE, Array, first_best
from prune_cli.core.budget import Budget
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.selectors.base import Fits, Problems, Selector
from prune_cli.selectors.search.criteria import metric_criterion
from prune_cli.selectors.search.forward_selection import Criterion
from prune_cli.selectors.training import FoldStatistics

PICKS_PER_MODEL = 2
# Wider than float32 rounding in a score.
_GAIN = 1e-6


@dataclass(frozen=True)
class Refined(Selector):
    inner: Selector

    @property
    def requires(self) -> RequiredStatistics:
        return self.inner.requires | RequiredStatistics(rereads=True)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        fits, repeats = self.inner.fit(data, problems), not data.settings.equal_weights
        for blocks in data.predictions.runner.track("Refining", fits, len(fits)):
            training = data.sampled.training(blocks)
            criterion, refined = metric_criterion(training), []
            for choice, budget in zip(fits[blocks], problems[blocks], strict=True):
                shares = np.abs(choice.weights) / training.model_weights
                picks = (shares / shares.sum() * choice.kept.sum() * PICKS_PER_MODEL).round()
                picks = np.maximum(picks * repeats, choice.kept)
                predictor = training.predictor(
                    _backfit(criterion, picks, budget.or_default(), repeats)
                )
                objective = f"{choice.objective}, then {data.metric.name}"
                refined.append(replace(choice, predictor=predictor, objective=objective))
            fits[blocks] = refined
        return fits


def _backfit(criterion: Criterion, picks: Array, budget: Budget, repeats: bool) -> Array:
    """Offer each model's picks to the others all together, and then one at a time."""
    for model in np.flatnonzero(picks).tolist():
        picks = _handed_over(criterion, picks, model, picks[model], budget, repeats)
    for model in np.repeat(np.arange(len(picks)), picks.astype(int) * repeats).tolist():
        picks = _handed_over(criterion, picks, model, 1, budget, repeats)
    return picks


def _handed_over(
    criterion: Criterion, picks: Array, model: int, count: float, budget: Budget, repeats: bool
) -> Array:
    """The picks after some of a model's go to the best taker, if that improves the score."""
    own = np.arange(len(picks)) == model
    rest = picks - count * own
    allowed = budget.additions(rest > 0) | ((rest > 0) & (repeats and budget.allows(rest > 0)))
    if not len(candidates := np.flatnonzero(allowed & ~own)):
        return picks
    scores = criterion(rest, candidates)
    taker = np.arange(len(picks)) == candidates[first_best(scores, TIE * abs(scores.max()))]
    before, after = (criterion(rest + (count - 1) * m, np.flatnonzero(m))[0] for m in (own, taker))
    return rest + count * taker if after > before + _GAIN * abs(before) else picks
