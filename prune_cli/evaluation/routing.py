"""Route a cascade only where that wins out of fold.

The estimate repeats this choice inside each of its folds, so it cannot make it optimistic.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from prune_cli.core.arrays import Array
from prune_cli.core.branched_cascade import BranchedCascade
from prune_cli.core.score_style import Style
from prune_cli.core.splits import Blocks
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.evaluation.cross_validation import score_out_of_fold
from prune_cli.evaluation.tuning import nested
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.cascade.branching import Routed
from prune_cli.selectors.cascade.routes import FEWEST_ROWS
from prune_cli.selectors.training import FoldStatistics


@dataclass(frozen=True, eq=False)
class RoutedIfBetter(Selector):
    """For each budget, the routed cascade if it scores better out of fold, else the overall one."""

    routed: Routed

    @property
    def requires(self) -> RequiredStatistics:
        return nested(self.routed.requires)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        budget = next(iter(problems.values()))[0]
        inner = [split.train for blocks in problems for split in data.splits(blocks)]
        menus = self.routed.menus.of(data, dict.fromkeys([*problems, *inner]), budget)
        overall = self.routed.overall.fit(data, problems)
        routed = self.routed.beside(data, problems, overall)
        column, fits = data.predictions.options.route_by, {}
        for blocks in problems:
            if menus[blocks].router.n_routes == 1:
                reason = f"it does not divide the rows into routes of {FEWEST_ROWS} or more"
                fits[blocks] = [_left_out(each, column, reason) for each in overall[blocks]]
                continue
            if not data.splits(blocks):
                reason = "there are too few samples to test it"
                fits[blocks] = [_left_out(each, column, reason) for each in overall[blocks]]
                continue
            fits[blocks] = []
            leads = self._leads(data, blocks, problems)
            for lead, with_routes, without in zip(
                leads, routed[blocks], overall[blocks], strict=True
            ):
                if lead > 0 and _has_routes(with_routes):
                    fits[blocks].append(with_routes)
                    continue
                style = Style.of_metric(data.metric)
                moved = f"{style.change(data.metric.sign * lead)}{style.unit}"
                reason = f"out of fold it moved {data.metric.name} by {moved}"
                if lead > 0:
                    reason = "no route has a better cascade within the limits"
                fits[blocks].append(_left_out(without, column, reason))
        return fits

    def _leads(self, data: FoldStatistics, blocks: Blocks, problems: Problems) -> Array:
        """What routing gains under each budget, cross-validated within these blocks."""
        splits = data.splits(blocks)
        budgets = [replace(budget, rough=True) for budget in problems[blocks]]
        inner = {split.train: budgets for split in splits}
        overall = self.routed.overall.fit(data, inner)
        routed = self.routed.beside(data, inner, overall)
        by_split = {split: routed[split.train] + overall[split.train] for split in splits}
        scores = score_out_of_fold(data, by_split, paired=0)
        with_routes, without = scores.values.reshape(2, -1)
        leads: Array = data.metric.sign * (with_routes - without)
        leads[abs(leads) <= scores.tie] = 0
        return leads


def _has_routes(choice: Choice) -> bool:
    return isinstance(choice.predictor, BranchedCascade) and choice.predictor.router.n_routes > 1


def _left_out(choice: Choice, column: str | None, reason: str) -> Choice:
    warning = f"Routing by {column!r} is left out: {reason}."
    return replace(choice, warnings=(*choice.warnings, warning))
