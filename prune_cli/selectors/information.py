"""Grow a subset by the information I(X; Y) that its votes carry about the label.

A model's gain I(X_v; Y | kept) is estimated as its mean over the kept models taken one at a
time: its relevancy plus its mean pairwise diversity. This is the JMI criterion (Yang & Moody
1999). Larger sets have too many joint outcomes to estimate on a validation set.

Information is blind to how models are combined: one that is always wrong is as informative as
one that is always right. So weak models are screened out, and the metric decides where to stop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from prune_cli.core.arrays import TIE, Array, first_best
from prune_cli.core.budget import Budget, usual_size
from prune_cli.core.scores import Z_95
from prune_cli.core.scoring import score_candidates
from prune_cli.diversity.information.dissent import Dissent
from prune_cli.diversity.information.outcomes import Outcomes
from prune_cli.grouping.groups import screen_sizes
from prune_cli.selectors.base import Choice
from prune_cli.selectors.training import TrainingSet


def information(training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    predictions, screen = training.predictions, training.settings.screen
    outcomes, n_models = Outcomes.of(predictions.load(scores=False)), predictions.n_models

    @cache
    def gains_over(kept: int) -> Array:
        joint = Dissent(outcomes, kept, n_models).entropies(outcomes.cells(kept), n_models)
        return np.asarray(joint[0] - joint[1] - outcomes.relevancy[kept])

    half = max(-(-n_models // 2), usual_size(n_models))
    strong = np.argsort(training.order) < (screen_sizes(screen, n_models)[0] if screen else half)
    paths = [_path(outcomes.relevancy, gains_over, strong, b.or_default()) for b in budgets]
    return [Choice(training.predictor(kept)) for kept in _longest_sound(paths, training)]


def _path(
    relevancy: Array, gains_over: Callable[[int], Array], strong: Array, budget: Budget
) -> list[Array]:
    """The masks that are valid answers, as the subset grows.

    A weak model, or one that adds nothing to some kept model, joins only if the budget would
    have no answer without it.
    """
    kept, useful = np.zeros_like(strong), strong.copy()
    gains = np.zeros(len(strong))
    path: list[Array] = []
    while (allowed := budget.additions(kept)).any():
        if (allowed & useful).any():
            allowed &= useful
        elif path:
            break
        model = first_best(np.where(allowed, gains if kept.any() else relevancy, -np.inf))
        kept[model] = True
        gains += gains_over(model)
        useful &= gains_over(model) > TIE
        if budget.allows(kept):
            path.append(kept.copy())
    return path


def _longest_sound(paths: list[list[Array]], training: TrainingSet) -> list[Array]:
    """Of each path, the last subset that does not score clearly worse than the path's best."""
    if not training.settings.guard:
        return [path[-1] for path in paths]
    steps: Array = np.concatenate(paths)
    masks, rows = np.unique(steps, axis=0, return_inverse=True)
    metric = training.metric
    scores = score_candidates(training.predictions, [training.predictor(masks)], metric)
    chosen = []
    for own in np.split(rows.ravel(), np.cumsum([len(path) for path in paths])[:-1]):
        signed = metric.sign * scores.values[own]
        sound = signed.max() - signed <= Z_95 * scores.errors(own[first_best(signed)])[own] + TIE
        chosen.append(masks[own[sound][-1]])
    return chosen
