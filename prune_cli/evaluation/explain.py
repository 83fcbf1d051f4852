"""What dropping, adding or exchanging each model would change.

Each figure compares two ensembles on the same rows. On new rows, the first is the selection
itself. The rows that chose a selection flatter its members, so there it is made again without
each fold, and that fold's own ensemble is compared with and without the model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from prune_cli.core.arrays import first_best
from prune_cli.core.batch import Batch, MemoryPart, join_batches
from prune_cli.core.errors import InputError
from prune_cli.core.fingerprint import Checksum, describe_source
from prune_cli.core.metrics import Metric, get_metric
from prune_cli.core.metrics.custom import resolve_metric, with_metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import Predictor
from prune_cli.core.restore import document_cost, document_predictor
from prune_cli.core.scores import Scores
from prune_cli.core.scoring import score_candidates
from prune_cli.core.selection import Selection
from prune_cli.evaluation.cascade_variants import edited
from prune_cli.evaluation.explanation import Explanation, ModelEffect, Swap
from prune_cli.evaluation.overlap import MUCH_OVERLAP
from prune_cli.evaluation.refitting import refit_in_folds
from prune_cli.evaluation.reselected import find_overlap
from prune_cli.evaluation.scaled_variants import Edit, editor
from prune_cli.evaluation.select import CACHE_BYTES
from prune_cli.evaluation.spending import mean_spending

# All swaps are tried on at most this many candidates × rows × outputs, to find each model's best.
_SWAP_CELLS = 2**25
_FEWEST_SWAP_ROWS = 500


class Change(NamedTuple):
    """The position of the member that leaves, and of the model that joins."""

    drop: int | None
    add: int | None


@dataclass(frozen=True, eq=False)
class _Figures:
    """The scores of many ensembles, and for each change the places of its before and after."""

    scores: Scores
    places: dict[Change, tuple[int, int]]

    def difference(self, change: Change) -> float:
        before, after = self.places[change]
        return float(self.scores.values[after] - self.scores.values[before])

    def interval(self, change: Change, n_tried: int) -> tuple[float, float] | None:
        """With Bonferroni's correction, so that all ``n_tried`` hold together 95% of the time."""
        before, after = self.places[change]
        margin = self.scores.margin(after, before, 1 - 0.025 / n_tried)
        if margin == np.inf:
            return None
        return self.difference(change) - margin, self.difference(change) + margin


def explain_selection(
    selection: Selection,
    predictions: Predictions,
    options: Mapping[str, Any],
    files_at_hand: Callable[[Predictions], Iterable[Predictions]],
) -> Explanation:
    """``predictions`` holds the selection's models in its class order, and any others."""
    predictions.require_labels("explaining")
    if selection.kind == Selection.kind:
        predictions.require_answers("the vote of a selection's models", "Add an answer column.")
    settings = selection.parameters.updated(options)
    selection = replace(selection, parameters=settings)
    metric, chosen = (
        resolve_metric(settings, predictions),
        document_predictor(selection, predictions),
    )
    metric.require(predictions, type(chosen))
    pool = predictions
    if predictions.size_in_memory(scores=True) <= CACHE_BYTES and not predictions.runner.remote:
        pool = predictions.cached(scores=True)
    source = describe_source(pool, pool.scan(Checksum.of(pool)))
    overlap = find_overlap(selection, pool, source, files_at_hand(predictions))
    out_of_fold = overlap.share >= MUCH_OVERLAP

    members, others = np.flatnonzero(chosen.kept).tolist(), np.flatnonzero(~chosen.kept).tolist()
    first_rows = _first_rows(pool, len(members) * len(others))
    edit = editor(pool, metric)
    partners = _best_swaps(chosen, first_rows, metric, edit, whole=first_rows is pool)
    changes = [Change(member, None) for member in members if len(members) > 1]
    changes += [Change(None, other) for other in others]
    changes += [Change(partner, other) for other, partner in partners.items()]
    ensembles, scored = {0: chosen}, pool
    if out_of_fold:
        scored, ensembles = refit_in_folds(selection, pool)
        if not ensembles:
            raise InputError(
                f"{predictions.name}: these rows chose the selection, and are too few for folds. "
                "Give held-out rows."
            )
    figures = _measure(scored, ensembles, changes, metric, edit, by_block=out_of_fold)
    costs = _cost_changes(selection, chosen, changes, pool, first_rows)

    def effect(model: int) -> ModelEffect:
        name, kept = pool.models[model], model in members
        change = Change(model, None) if kept else Change(None, model)
        if change not in figures.places:
            return ModelEffect(name, kept, None, None, None, None)
        interval, swap = figures.interval(change, pool.n_models), None
        if not kept:
            own = Change(partners[model], model)
            span = figures.interval(own, len(members) * len(others))
            swap = Swap(pool.models[partners[model]], figures.difference(own), span, costs[own])
        verdict, reason = _verdict(interval, metric), None if kept else _reason(selection, name)
        difference = figures.difference(change)
        return ModelEffect(name, kept, difference, interval, verdict, costs[change], swap, reason)

    def gain(found: ModelEffect) -> float:
        return metric.sign * (found.difference or 0.0)

    reasons = (figures.scores.why_no_interval(*pair[::-1]) for pair in figures.places.values())
    return Explanation(
        metric=metric.name,
        minimize=metric.sign < 0,
        positive_class=with_metric(settings, metric).positive_class,
        score=float(figures.scores.values[0]),
        out_of_fold=out_of_fold,
        cost_unit=settings.cost_unit,
        models=(
            *sorted(map(effect, members), key=gain),
            *sorted(map(effect, others), key=gain, reverse=True),
        ),
        no_interval_reason=next(filter(None, reasons), None),
        source=source,
    )


def _first_rows(pool: Predictions, n_swaps: int) -> Predictions:
    """The pool, or as many of its first rows as there is time to try every swap on."""
    n_rows = max(_FEWEST_SWAP_ROWS, _SWAP_CELLS // max(1, n_swaps * max(1, pool.n_classes)))
    if n_rows >= pool.n_samples:
        return pool
    batches: list[Batch] = []
    for batch in pool.batches():
        batches.append(batch.samples(slice(0, n_rows - sum(map(len, batches)))))
        if sum(map(len, batches)) == n_rows:
            break
    part = MemoryPart(join_batches(batches), pool.n_classes)
    return replace(pool, parts=(part,), n_samples=n_rows, runner=pool.local_runner)


def _best_swaps(
    chosen: Predictor, rows: Predictions, metric: Metric, edit: Edit, *, whole: bool
) -> dict[int, int]:
    """For each other model, the member in whose place it scores best on these rows."""
    members, others = np.flatnonzero(chosen.kept).tolist(), np.flatnonzero(~chosen.kept).tolist()
    if not others:
        return {}
    if not whole and not metric.streams:
        # The first rows may lack a class, which a metric such as AUC cannot do without.
        metric = get_metric(rows.task.metric, rows.task)
    swaps = [edit(chosen, member, other) for other in others for member in members]
    scores = score_candidates(rows, swaps, metric, paired=0).values.reshape(len(others), -1)
    best = (members[first_best(metric.sign * own)] for own in scores)
    return dict(zip(others, best, strict=True))


def _before_and_after(
    ensemble: Predictor, change: Change, edit: Edit
) -> tuple[Predictor, Predictor]:
    """The nearest two ensembles that differ by the change, whichever models this one holds."""

    def holding(present: int | None, absent: int | None) -> Predictor:
        kept = ensemble.kept
        add = present if present is not None and not kept[present] else None
        drop = absent if absent is not None and kept[absent] else None
        # A fold's only model cannot go unless another comes.
        if add is None and (drop is None or kept.sum() == 1):
            return ensemble
        return edit(ensemble, drop, add)

    return holding(change.drop, change.add), holding(change.add, change.drop)


def _measure(
    pool: Predictions,
    ensembles: Mapping[int, Predictor],
    changes: Sequence[Change],
    metric: Metric,
    edit: Edit,
    *,
    by_block: bool,
) -> _Figures:
    """Score both sides of every change in one pass. The first column is the unchanged ensemble."""
    # A column holds a predictor for each block. Most changes begin from the first column.
    columns = [list(ensembles.values())]

    def place(column: Sequence[Predictor]) -> int:
        if all(own is first for own, first in zip(column, columns[0], strict=True)):
            return 0
        columns.append(list(column))
        return len(columns) - 1

    places = {}
    for change in changes:
        pairs = [_before_and_after(each, change, edit) for each in columns[0]]
        before, after = zip(*pairs, strict=True)
        places[change] = place(before), place(after)
    candidates = dict(zip(ensembles, map(list, zip(*columns, strict=True)), strict=True))
    scores = score_candidates(pool, candidates if by_block else candidates[0], metric)
    return _Figures(scores, places)


def _cost_changes(
    selection: Selection,
    chosen: Predictor,
    changes: Sequence[Change],
    pool: Predictions,
    rows: Predictions,
) -> dict[Change, float | None]:
    """Costs read no label, so they are those of the selection itself, measured on ``rows``."""
    cost = document_cost(selection, pool)
    if cost is None:
        return dict.fromkeys(changes)
    listed = {model.name for model in selection.pool if model.cost is not None}
    priced = [cost.by_sample or name in listed | set(selection.names) for name in pool.models]
    predictors = [chosen, *(edited(chosen, *change) for change in changes)]
    totals = dict.fromkeys(range(max(1, rows.n_folds)), 0.0)
    for batch in rows.batches(scores=False):
        for block, _, samples in batch.without_models().by_fold():
            totals[block] += float(samples.frequencies.sum())
    by_block = dict.fromkeys(totals, predictors)
    own, *others = mean_spending(rows, by_block, cost, totals).costs.tolist()
    return {
        change: float(f"{other - own:.10g}") if change.add is None or priced[change.add] else None
        for change, other in zip(changes, others, strict=True)
    }


def _verdict(interval: tuple[float, float] | None, metric: Metric) -> str | None:
    if interval is None:
        return None
    low, high = sorted(metric.sign * end for end in interval)
    if low > 0:
        return "gain"
    return "loss" if high < 0 else None


def _reason(selection: Selection, name: str) -> str:
    recorded = {entry.name: entry.reason for entry in selection.left_out}
    if name in recorded:
        return recorded[name]
    if name not in {model.name for model in selection.pool}:
        return "new: it was not in the pool that the selection was made from"
    return "adds too little for its cost"
