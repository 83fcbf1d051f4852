"""Make a selection, estimate it, and gather what is known about it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.selection import Selection, WeightedModel
from prune_cli.diagnostics.findings import free_warnings
from prune_cli.evaluation.cross_validation import OutOfFold, out_of_fold
from prune_cli.evaluation.left_out import left_out
from prune_cli.evaluation.tuning import Decision, decide
from prune_cli.evaluation.workbench import Workbench
from prune_cli.grouping.groups import Groups
from prune_cli.selectors.coloring import choose_group, find_groups


def make_selection(bench: Workbench, groups: Groups | None = None) -> Selection:
    """Run the workbench's method, or, given ``groups``, rank those."""
    settings, predictions, everything = bench.settings, bench.predictions, bench.training(())
    warnings = free_warnings(predictions, everything.counts)
    if groups is not None:
        bench.searches["coloring"] = partial(choose_group, groups)
    decision = decide(bench, ())
    folded = OutOfFold()
    if settings.folds and len(bench.counts) < 2:
        warnings.append("There are too few samples to make folds, so there is no estimate.")
    elif settings.folds:
        if groups is not None:
            made = find_groups(replace(everything, settings=groups.parameters))
            if made.groups == groups.groups:
                bench = replace(bench, searches={}, fits={})
            else:
                warnings.append(
                    "These groups cannot be rebuilt inside each fold, so only their ranking is "
                    "repeated. If they were picked on these samples, the estimate flatters them."
                )
        folded = out_of_fold(bench)
    choice, accuracy = decision.choice, everything.counts.accuracy
    full = predictions.pool_weights
    return Selection(
        method=bench.method,
        combine=bench.rule,
        models=_members(bench, choice.weights, accuracy),
        chosen_method=decision.method,
        estimate=folded.estimate,
        baselines=folded.baselines,
        curve=folded.curve,
        frequency=folded.frequency,
        left_out=left_out(everything, choice.kept, bench.budget),
        warnings=(*warnings, *_warnings(bench, decision, folded)),
        classes=predictions.classes,
        pool=_members(bench, full if bench.rule == "sum" else full / full.sum(), accuracy),
        entropy_weights=choice.ranking.entropy_weights if choice.ranking else {},
        graphs=choice.graphs,
        ranking=choice.ranking.table(predictions.models) if choice.ranking else (),
        parameters=settings,
        source=bench.source,
    )


def _members(bench: Workbench, weights: Array, accuracy: Array) -> tuple[WeightedModel, ...]:
    return tuple(
        WeightedModel(
            bench.predictions.models[model],
            float(weights[model]),
            None if bench.rule == "sum" else float(accuracy[model]),
            float(bench.budget.costs[model]) if bench.settings.costs else None,
        )
        for model in np.flatnonzero(weights)
    )


def _warnings(bench: Workbench, decision: Decision, folded: OutOfFold) -> list[str]:
    settings, found = bench.settings, []
    if settings.size and settings.size > bench.predictions.n_models:
        found.append(f"--size {settings.size} is more than the pool holds, so every model is kept.")
    if not decision.within_tolerance:
        kept = "the whole pool" if decision.choice.kept.all() else "the best that the budget allows"
        found.append(f"No subset came within --tolerance {settings.tolerance:g}; this is {kept}.")
    for baseline in folded.baselines:
        if baseline.beats_selection and folded.estimate:
            found.append(
                f"The {baseline.name} baseline clearly beats this selection out of fold: "
                f"{settings.metric} {baseline.score:.4f} against {folded.estimate.selection:.4f}."
            )
    return found
