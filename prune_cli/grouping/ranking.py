"""The third step: measure the candidate groups and put them in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prune_cli.core.arrays import Array, best_first, first_best
from prune_cli.core.batch import Batch
from prune_cli.core.errors import lookup
from prune_cli.core.metrics import Metric
from prune_cli.core.metrics.base import FastSearch
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import WeightedPredictor
from prune_cli.core.scores import Scores, ScoreSums
from prune_cli.core.scoring import pieces, score_candidates
from prune_cli.core.selection import RankedGroup
from prune_cli.core.settings import Settings
from prune_cli.diversity.counts import PairCounts
from prune_cli.diversity.nonpairwise import GROUP_MEASURES, group_measures, tally_groups
from prune_cli.grouping.entropy import entropy_scores

SCORED_MEASURES = ("kw", "kappa", "entropy", "theta", "gd")
RANKINGS = {"score": 1, **GROUP_MEASURES, "accuracy": 1}


@dataclass(frozen=True, eq=False)
class Ranking:
    """Figures for each row of ``groups``, a (n_groups, n_models) mask, and their best order."""

    groups: Array
    columns: dict[str, Array]
    entropy_weights: dict[str, float]
    passed: Array
    order: Array

    def table(self, models: Sequence[str]) -> tuple[RankedGroup, ...]:
        return tuple(
            RankedGroup(
                models=tuple(models[i] for i in np.flatnonzero(self.groups[row]).tolist()),
                score=float(self.columns["score"][row]),
                accuracy=float(self.columns["accuracy"][row]),
                measures={name: float(self.columns[name][row]) for name in GROUP_MEASURES},
                passed_guard=bool(self.passed[row]),
            )
            for row in self.order
        )


@dataclass(frozen=True)
class _GroupSums:
    """What a pass gathers on one set of groups: right answers, squared_error and `tally_groups`."""

    right: ScoreSums
    squared_error: ScoreSums
    tallies: Array

    def __add__(self, other: _GroupSums) -> _GroupSums:
        return _GroupSums(
            self.right + other.right,
            self.squared_error + other.squared_error,
            self.tallies + other.tallies,
        )


def _measure(
    groups: Array,
    sets: Sequence[Array],
    predictor: WeightedPredictor,
    paired: int | None,
    batch: Batch,
) -> Array:
    """The `_GroupSums` of each set of rows of ``groups``, in an array so that they add one by one.

    The squared error is the squared weight that misses the true class. Unlike accuracy, it
    tells a sound group from one good model and two that cancel out.
    """
    observed = []
    for piece in pieces(batch, len(groups)):
        combined = predictor.combine(piece)
        observed.append((combined.correct, 1 - combined.true_class_probability))
    right, missed = (np.concatenate(values, axis=1) for values in zip(*observed, strict=True))
    tallies = tally_groups(groups, batch)
    sums = [
        _GroupSums(
            ScoreSums.of(right[rows], batch, paired=paired),
            ScoreSums.of(np.square(missed[rows], dtype=np.float64), batch, paired=paired),
            tallies[:, rows],
        )
        for rows in sets
    ]
    return np.array(sums, dtype=object)


def rank_groups(
    sets: Sequence[Array],
    predictions: Predictions,
    counts: PairCounts,
    settings: Settings,
    pool: WeightedPredictor,
    metric: Metric,
) -> list[Ranking]:
    """Rank each set of groups. One pass over the data serves all the sets."""
    sign = lookup(RANKINGS, settings.rank_by, "--rank-by")
    guarded = settings.guard and not settings.published
    distinct = {group.tobytes(): group for groups in sets for group in groups}
    places = {key: place for place, key in enumerate(distinct)}
    rows = [np.array([places[group.tobytes()] for group in groups]) for groups in sets]
    every = np.array(list(distinct.values()))
    predictor = pool.with_weights(every * pool.weights)
    measure = partial(_measure, every, rows, predictor, None if guarded else 0)
    sums = predictions.scan(measure, scores=pool.reads_scores)
    rankings = []
    for groups, found in zip(sets, sums, strict=True):
        columns = group_measures(groups, counts, found.tallies) | {
            "accuracy": found.right.scores().values
        }
        weights, columns["score"] = _score(columns, settings.absolute_kappa)
        passed: Array = np.ones(len(groups), bool)
        if guarded:
            scores = found.right.scores()
            if metric.search is not FastSearch.CORRECT:
                candidates = [pool.with_weights(groups * pool.weights)]
                scores = score_candidates(predictions, candidates, metric, replicates=20)
            passed = within_one_error(scores, metric.sign, passed)
            if not metric.needs_outputs and settings.rank_by != "accuracy":
                passed = within_one_error(found.squared_error.scores(), -1, passed)
        order = best_first(sign * columns[settings.rank_by])
        order = order[np.argsort(~passed[order], kind="stable")]
        rankings.append(Ranking(groups, columns, weights, passed, order))
    return rankings


def _score(columns: dict[str, Array], absolute: bool) -> tuple[dict[str, float], Array]:
    table = np.column_stack([columns[name] for name in SCORED_MEASURES])
    signs = np.array([GROUP_MEASURES[name] for name in SCORED_MEASURES])
    weights, scores = entropy_scores(np.abs(table) if absolute else table, signs)
    return dict(zip(SCORED_MEASURES, weights.tolist(), strict=True)), scores


def within_one_error(scores: Scores, sign: int, racing: Array) -> Array:
    """The guard: the candidates still racing that are within a paired error of the best."""
    signed = sign * scores.values
    best = first_best(np.where(racing, signed, -np.inf))
    return np.asarray(
        racing & (signed[best] - signed <= scores.errors(best) * (1 + 1e-9) + scores.tie)
    )
