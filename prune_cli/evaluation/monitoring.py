"""What a selection costs and how it changes predictions, on a file that has no labels.

For a cascade that file may be a production log, which holds only the stages that ran.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.branched_cascade import BranchedCascade
from prune_cli.core.cascade import Cascade
from prune_cli.core.cascade_predictor import Staged
from prune_cli.core.errors import InputError
from prune_cli.core.fingerprint import Checksum, describe_source
from prune_cli.core.predictions import Predictions
from prune_cli.core.restore import cascade_predictor
from prune_cli.core.selection import Selection
from prune_cli.evaluation import held_out
from prune_cli.evaluation.baseline import compare_with_baseline
from prune_cli.evaluation.evaluation_result import Evaluation, WatchedExits
from prune_cli.evaluation.exits import Spending, document_spending
from prune_cli.evaluation.gates import GateChecker, Gates

# A log's rounded probabilities can fall on the other side of a threshold in a few rows.
_MOST_UNEXPLAINED = 0.005


def evaluate_without_labels(
    selection: Selection,
    test: Predictions,
    gates: Gates,
    baseline: Selection | None = None,
    baseline_predictions: Predictions | None = None,
) -> Evaluation:
    """Apply the gates on cost and on changed predictions. No other gate may be set."""
    held_out.require_costs(selection, test, gates)
    checker = GateChecker(gates, no_interval_reason=held_out.why_no_interval(selection, test))
    changes = None
    if baseline is not None:
        comparison = compare_with_baseline(selection, test, baseline, baseline_predictions)
        changes, checker.identical = comparison.changes, comparison.identical
        checker.check_changed(comparison.changed)
    if isinstance(selection, Cascade):
        checker.warnings += _check_log(selection, test)
    spending = document_spending(selection, test, None)
    checker.check_cost(spending.cost if spending else None)
    checker.conclude(test.name)
    return Evaluation(
        passed=not checker.failures,
        gated=gates.asked,
        models=tuple(selection.names),
        pool_size=sum(bool(model.weight) for model in selection.pool) or test.n_models,
        mean_cost=spending.mean_cost if spending else None,
        p95_cost=spending.p95_cost if spending and spending.exits else None,
        worst_cost=spending.worst_cost if spending and spending.exits else None,
        cost_unit=selection.parameters.cost_unit,
        exits=watched_exits(selection, spending),
        changes=changes,
        failures=tuple(checker.failures),
        warnings=tuple(checker.warnings),
        parameters=gates,
        source=describe_source(test, test.scan(Checksum.of(test))),
    )


def watched_exits(selection: Selection, spending: Spending | None) -> tuple[WatchedExits, ...]:
    """Each stage's share of the exits here, beside its share when the cascade was fitted."""
    if spending is None or not isinstance(selection, Cascade):
        return ()
    fitted = {(each.branch, each.stage): each.share for each in selection.exits}
    return tuple(
        WatchedExits(**vars(each), fitted_share=fitted.get((each.branch, each.stage)))
        for each in spending.exits
    )


def _check_log(cascade: Cascade, log: Predictions) -> Iterator[str]:
    """Refuse a log that lacks stages which this cascade would have run.

    The cascade is run again on the logged outputs, so a log with every stage gives the same cost
    as one with only those that ran.
    """
    predictor = cascade_predictor(cascade, log)
    found = log.scan(partial(_stage_counts, predictor))
    needed, held, logged, first_absent = np.concatenate(found, axis=1)
    unexplained = np.flatnonzero(held < needed)
    never_ran = np.flatnonzero(logged == 0)
    if len(never_ran) or len(unexplained) > _MOST_UNEXPLAINED * log.n_samples:
        row = int(never_ran[0] if len(never_ran) else unexplained[0])
        model = log.models[first_absent[row]]
        raise InputError(
            f"{log.name}: model {model!r}, row {row}: the cascade runs this "
            f"model here, but the value is missing. {len(unexplained):,} of {log.n_samples:,} rows "
            "lack a stage that they reach.\nWas this log written by another cascade?"
        )
    has_gaps = (logged < len(cascade.names)).any()
    if has_gaps and (extra := float(np.mean(logged > needed))) > _MOST_UNEXPLAINED:
        yield (
            f"In {extra:.1%} of the rows, the log holds models that this cascade would not have "
            "run. Their cost is not counted."
        )


def _stage_counts(cascade: Staged | BranchedCascade, batch: Batch) -> list[Array]:
    """Four numbers for each sample, from the models on its path and those that the log holds.

    They are how many models run, how many of those are logged, how many of the whole cascade's
    are logged, and the position of the first model that runs and is not logged.
    """
    branches = cascade.branches if isinstance(cascade, BranchedCascade) else (cascade,)
    # For each path, each model's place in the running order, or infinity if it does not run.
    places = np.full(cascade.paths.shape, np.inf)
    orders = (branch.order[:depth] for branch in branches for depth in branch.depths)
    for own, order in zip(places, orders, strict=True):
        own[list(order)] = range(len(order))
    places = places[cascade.combine(batch).path]
    runs = np.isfinite(places)
    present = batch.columns.get("present", np.ones_like(runs)) & cascade.kept
    counts = [mask.sum(axis=1) for mask in (runs, runs & present, present)]
    return [np.array([*counts, np.where(present, np.inf, places).argmin(axis=1)])]
