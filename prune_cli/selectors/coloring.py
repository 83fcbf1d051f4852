"""Mi & Lu's pipeline: measure, color, rank. By default it is screened and guarded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prune_cli.core.arrays import best_first
from prune_cli.core.budget import Budget
from prune_cli.core.settings import Settings
from prune_cli.core.source import Source
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.diversity.matrix import matrix_from_counts
from prune_cli.grouping.groups import Groups, build_groups
from prune_cli.grouping.ranking import rank_groups
from prune_cli.grouping.trimming import fit_groups, group_masks
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.training import FoldStatistics, TrainingSet

_NOT_REBUILT = (
    "These groups cannot be rebuilt inside each fold, so only their ranking is repeated. If they "
    "were picked on these samples, the estimate is optimistic."
)


@dataclass(frozen=True)
class Coloring(Selector):
    """``given`` groups stand for those of all the samples. Folds make theirs in the same way."""

    statistics: RequiredStatistics
    given: Groups | None = None

    @property
    def requires(self) -> RequiredStatistics:
        return self.statistics

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        given, settings = self.given, self.given.parameters if self.given else data.settings
        fixed = bool(given and problems.keys() - {data.blocks})
        if given and fixed:
            fixed = find_groups(data.training(), settings).groups != given.groups
        settings, fits = replace(settings, max_size=data.settings.max_size), {}
        for blocks in data.predictions.runner.track("Selecting", problems, len(problems)):
            training = data.training(blocks)
            reuse = given and (fixed or blocks == data.blocks)
            groups = given if given and reuse else find_groups(training, settings)
            choices = choose_group(groups, training, problems[blocks])
            fits[blocks] = [replace(c, warnings=(_NOT_REBUILT,) * fixed) for c in choices]
        return fits


def find_groups(training: TrainingSet, settings: Settings) -> Groups:
    matrix = matrix_from_counts(training.counts, training.predictions.models, settings, Source())
    return build_groups(matrix, settings, training.generator(settings))


def choose_group(groups: Groups, training: TrainingSet, budgets: Sequence[Budget]) -> list[Choice]:
    predictions, counts, settings = training.predictions, training.counts, training.settings
    masks, order = group_masks(groups, predictions.models), best_first(counts.accuracy)
    sets = [fit_groups(masks, order, budget, trim=not settings.published) for budget in budgets]
    return [
        Choice(training.predictor(r.groups[r.order[0]]), ranking=r, graphs=groups.graphs)
        for r in rank_groups(sets, predictions, counts, settings, training.pool, training.metric)
    ]
