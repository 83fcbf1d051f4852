"""Mi & Lu's pipeline: measure, color, rank. By default it is screened and guarded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from prune_cli.core.arrays import best_first
from prune_cli.core.budget import Budget
from prune_cli.core.source import Source
from prune_cli.diversity.matrix import matrix_from_counts
from prune_cli.grouping.groups import Groups, build_groups
from prune_cli.grouping.ranking import rank_groups
from prune_cli.grouping.trimming import fit_groups, group_masks
from prune_cli.selectors.base import Choice, Training


def find_groups(training: Training) -> Groups:
    settings = training.settings
    matrix = matrix_from_counts(training.counts, training.predictions.models, settings, Source())
    return build_groups(matrix, settings, training.generator())


def choose_group(groups: Groups, training: Training, budgets: Sequence[Budget]) -> list[Choice]:
    predictions, counts, settings = training.predictions, training.counts, training.settings
    masks, order = group_masks(groups, predictions.models), best_first(counts.accuracy)
    sets = [fit_groups(masks, order, budget, trim=not settings.published) for budget in budgets]
    return [
        replace(training.choice(r.groups[r.order[0]]), ranking=r, graphs=groups.graphs)
        for r in rank_groups(sets, predictions, counts, settings, training.rule)
    ]


def coloring(training: Training, budgets: Sequence[Budget]) -> list[Choice]:
    return choose_group(find_groups(training), training, budgets)
