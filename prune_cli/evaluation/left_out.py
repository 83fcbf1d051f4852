"""Say why each model was left out."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.budget import Budget
from prune_cli.core.scoring import Z_95
from prune_cli.core.selection import LeftOut
from prune_cli.diversity.pairwise import disagreement
from prune_cli.selectors.base import Training


def left_out(training: Training, kept: Array, budget: Budget) -> tuple[LeftOut, ...]:
    """The first reason that applies: cost, a kept twin, weakness, or the budget."""
    counts, models = training.counts, training.predictions.models
    members = np.flatnonzero(kept)
    distance, accuracy = disagreement(counts)[:, members], counts.accuracy
    weakest = int(accuracy[members].argmin())
    no_room = ~budget.additions(kept)

    def reason(model: int) -> str:
        if budget.costs[model] > budget.ceiling:
            return f"too costly: it alone costs {budget.costs[model]:g}"
        if training.predictions.are_rounds:
            return "adds too little: the kept rounds cover it"
        nearest = int(distance[model].argmin())
        twin = models[members[nearest]]
        if distance[model, nearest] == 0:
            return f"duplicate: right on the same samples as {twin}"
        gap = accuracy[members[weakest]] - accuracy[model]
        if gap > Z_95 * np.sqrt(distance[model, weakest] / counts.size):
            return f"weak: {accuracy[model]:.1%} accurate, clearly below every kept model"
        likeness = f"right or wrong with {twin} on {1 - distance[model, nearest]:.1%} of samples"
        return f"{'no room in the budget' if no_room[model] else 'adds too little'}: {likeness}"

    return tuple(LeftOut(models[model], reason(model)) for model in np.flatnonzero(~kept).tolist())
