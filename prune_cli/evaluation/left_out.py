"""Say why each model was left out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.core.metrics.base import FastSearch
from prune_cli.core.score_style import Style
from prune_cli.core.scores import Z_95
from prune_cli.core.selection import LeftOut
from prune_cli.core.task import ByTask, Regression, Rounds, Task
from prune_cli.diversity.pairwise import disagreement, squared_difference
from prune_cli.selectors.training import TrainingSet


def left_out(training: TrainingSet, kept: Array, budget: Budget) -> tuple[LeftOut, ...]:
    """The first reason that applies: cost, a kept twin, weakness, or the budget."""
    predictions = training.predictions
    affordable = budget.affords_each(np.zeros_like(kept))
    reasons = _REASONS[predictions.task](training, np.flatnonzero(kept), budget.additions(kept))
    found = []
    for model in np.flatnonzero(~kept).tolist():
        if affordable[model]:
            reason = reasons.of(model)
        else:
            reason = f"too costly: it alone costs {budget.cost_over_limit(model):g}"
        found.append(LeftOut(predictions.models[model], reason))
    return tuple(found)


@dataclass(frozen=True, eq=False)
class _Reasons:
    """For models that are right or wrong.

    Attributes
    ----------
    members : the positions of the kept models
    has_room : the mask of the models that the budget could still take
    """

    training: TrainingSet
    members: Array
    has_room: Array

    @cached_property
    def distances(self) -> Array:
        """From every model to each kept one, (n_models, n_kept)."""
        return disagreement(self.training.counts)[:, self.members]

    @cached_property
    def signed_scores(self) -> Array:
        return self.training.signed_scores

    def likeness(self, twin: str, distance: float) -> str:
        return f"right or wrong with {twin} on {1 - distance:.1%} of samples"

    def of(self, model: int) -> str:
        metric, signed = self.training.metric, self.signed_scores
        nearest = int(self.distances[model].argmin())
        twin = self.training.predictions.models[self.members[nearest]]
        distance = self.distances[model, nearest]
        weakest = int(signed[self.members].argmin())
        gap = signed[self.members[weakest]] - signed[model]

        if metric.search is FastSearch.CORRECT:
            if distance == 0:
                return f"duplicate: right on the same samples as {twin}"
            if gap > Z_95 * np.sqrt(self.distances[model, weakest] / self.training.counts.size):
                return f"weak: {signed[model]:.1%} accurate, clearly below every kept model"
        elif gap > 0:
            score = metric.sign * signed[model]
            shown = Style.of_metric(metric, score).score(score)
            return f"weak: {metric.name} {shown}, behind every kept model"
        cause = "adds too little" if self.has_room[model] else "no room in the budget"
        return f"{cause}: {self.likeness(twin, distance)}"


class _RegressorReasons(_Reasons):
    @cached_property
    def distances(self) -> Array:
        return squared_difference(self.training.counts)[:, self.members]

    def likeness(self, twin: str, distance: float) -> str:
        return f"predicts within {np.sqrt(max(distance, 0)):.3g} of {twin} (root mean square)"


class _RoundReasons(_Reasons):
    def of(self, model: int) -> str:
        return "adds too little: the kept rounds cover it"


_REASONS: ByTask[type[_Reasons]] = ByTask(
    {Task: _Reasons, Regression: _RegressorReasons, Rounds: _RoundReasons}
)
