"""Make a selection and estimate it."""

from __future__ import annotations

from dataclasses import replace

from prune_cli.core.predictions import Predictions
from prune_cli.core.rules import full_pool
from prune_cli.core.selection import Selection
from prune_cli.core.settings import Settings
from prune_cli.core.splits import unsplit
from prune_cli.diversity.counts import RequiredStatistics, count_pairs
from prune_cli.evaluation.cross_validation import OutOfFold, Reference, cross_validate
from prune_cli.evaluation.describe import describe
from prune_cli.evaluation.plan import SelectionPlan, resolve
from prune_cli.evaluation.tuning import HELPS, BestOf, Tolerance
from prune_cli.grouping.groups import Groups
from prune_cli.selectors.base import Search, Selector
from prune_cli.selectors.baselines import every_model, first_rounds, random, top
from prune_cli.selectors.coloring import Coloring
from prune_cli.selectors.refinement import Refined
from prune_cli.selectors.registry import METHODS, Method
from prune_cli.selectors.stacking import Stacked
from prune_cli.selectors.thresholds import TunedThreshold
from prune_cli.selectors.training import FoldStatistics

# A pool up to this size is kept in memory when the work takes many passes.
CACHE_BYTES = 256 * 2**20
RANDOM_DRAWS = 4


def make_selection(
    predictions: Predictions,
    settings: Settings,
    groups: Groups | None = None,
    *,
    compared: bool = True,
) -> Selection:
    """Run the method, or, given ``groups``, rank those. ``compared`` adds baselines and curve."""
    plan = resolve(predictions, settings)
    selector = build_selector(predictions, plan, groups)
    data = count_folds(predictions, plan, selector.requires)
    splits = data.splits() if settings.folds else []
    budgets = [plan.budget, *plan.curve * compared]
    problems = {data.blocks: budgets[:1]} | {split.train: budgets for split in splits}
    fits = selector.fit(data, problems)
    pools = full(plan).fit(data, dict.fromkeys(problems, budgets[:1]))
    references = baselines(predictions, plan) if compared else {}
    scores = cross_validate(data, plan, fits, pools, references) if splits else OutOfFold()
    return describe(fits[data.blocks][0], pools[data.blocks][0], scores, data, plan)


def build_selector(
    predictions: Predictions, plan: SelectionPlan, groups: Groups | None = None
) -> Selector:
    """The method inside its wrappers, such as ``Tolerance(BestOf([blend, top]))``."""
    settings, metric = plan.settings, plan.search_metric

    def build(method: Method) -> Selector:
        if method.build is None:
            return BestOf({name: build(METHODS[name]) for name in method.contenders})
        return method.build(predictions, settings, metric)

    selector = build(plan.method)
    if groups is not None:
        selector = Coloring(selector.requires, groups)
    if plan.refined:
        selector = BestOf({None: selector, settings.method: Refined(selector)}, HELPS)
    if plan.rule.fitted:
        selector = Stacked(selector)
    selector = _with_thresholds(selector, plan)
    if settings.tolerance is not None:
        return Tolerance(selector, full(plan), plan.curve, settings.tolerance, settings.confidence)
    return selector


def full(plan: SelectionPlan) -> Selector:
    return _with_thresholds(Search(every_model), plan)


def baselines(predictions: Predictions, plan: SelectionPlan) -> dict[str, Reference]:
    if predictions.are_rounds:
        return {"first-rounds": Reference(_with_thresholds(Search(first_rounds), plan))}
    best, any_ = (_with_thresholds(Search(rule), plan) for rule in (top, random))
    return {
        "best-single": Reference(best, size=1),
        "top": Reference(best),
        "random": Reference(any_, RANDOM_DRAWS),
    }


def _with_thresholds(selector: Selector, plan: SelectionPlan) -> Selector:
    """Whatever the selection is set beside gets thresholds of its own."""
    return (
        TunedThreshold(selector, plan.search_metric) if plan.settings.tune_threshold else selector
    )


def count_folds(
    predictions: Predictions, plan: SelectionPlan, requires: RequiredStatistics
) -> FoldStatistics:
    """The first pass: split the samples into blocks, and count each."""
    metric, pool = plan.search_metric, full_pool(predictions, plan.rule)
    folded = bool(plan.settings.folds or requires.depth)
    folds = plan.splitter.split(predictions, requires.depth) if folded else unsplit(predictions)
    scores = pool.reads_scores or bool(requires.pv_weights)
    small = predictions.size_in_memory(scores=scores) <= CACHE_BYTES
    if (requires.rereads or not metric.streams) and small and not predictions.runner.remote:
        folds = replace(folds, predictions=folds.predictions.cached(scores=scores))
    if metric.streams and not predictions.are_rounds:
        requires = replace(requires, metric=metric)
    counts, source = count_pairs(
        folds.predictions, requires, average=pool.reads_scores, by_fold=folded
    )
    return FoldStatistics(folds, counts, source, plan.settings, plan.metric, requires.metric, pool)
