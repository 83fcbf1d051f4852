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
    """Take back each pick in turn, and give it to the model that then scores best."""
    picks = picks.copy()
    for model in np.repeat(np.arange(len(picks)), picks.astype(int)):
        picks[model] -= 1
        kept = picks > 0
        allowed = budget.additions(kept) | (kept & (repeats and budget.allows(kept)))
        allowed[model] = True
        candidates = np.flatnonzero(allowed)
        scores = criterion(picks, candidates)
        better = scores.max() > scores[candidates == model][0] + TIE * abs(scores.max())
        picks[candidates[first_best(scores, TIE * abs(scores.max()))] if better else model] += 1
    return picks
