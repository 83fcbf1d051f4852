"""Score the candidate groups of many training sets in one pass over the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import Metric
from prune_cli.core.predictions import Predictions
from prune_cli.core.predictors import Combined, WeightedPredictor
from prune_cli.core.scores import Scores, ScoreSums
from prune_cli.core.scoring import pieces, score_candidates
from prune_cli.core.splits import Blocks
from prune_cli.diversity.nonpairwise import tally_groups
from prune_cli.grouping.trimming import distinct

# Resamples behind the guard's errors, for a metric that is known only as a function.
REPLICATES = 20
_MOST_PAIRED = 200
_PAIRED_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Contest:
    """Groups, as an (n_groups, n_models) mask, that compete on the samples of some blocks.

    ``losses`` holds each one's `GroupLoss`, if there is a guard.
    """

    blocks: Blocks
    groups: Array
    losses: Array | None


@dataclass(frozen=True, eq=False)
class GroupScores:
    """
    Attributes
    ----------
    metric : each group's score
    squared_error : for classes, the square of the weight that misses the true one
    tallies : (3, n_groups) the sums of `tally_groups` and of right decisions; 0 for regression
    """

    metric: Scores
    squared_error: Scores
    tallies: Array


def score_groups(
    contests: Sequence[Contest],
    predictions: Predictions,
    pool: WeightedPredictor,
    metric: Metric,
) -> list[GroupScores]:
    """Each group is combined once, and its values are summed over the blocks of each contest."""
    if not contests:
        return []
    paired = 0 if contests[0].losses is None else None
    runs = list(_runs(contests, min(_MOST_PAIRED, _PAIRED_CELLS // predictions.n_samples)))
    sets, members = zip(
        *(_pooled([contest.groups for contest in run]) for run in runs), strict=True
    )
    every, rows = _pooled(sets)
    trained = [run[0].blocks for run in runs]
    used = predictions.only_blocks(tuple({block for run in runs for block in run[0].blocks}))
    sums = used.scan(_Pass(every, trained, rows, pool, metric, paired), scores=pool.reads_scores)
    found = []
    for run, groups, places, (values, squared, tallies) in zip(
        runs, sets, members, sums, strict=True
    ):
        if metric.streams:
            scores = values.scores(metric)
        else:
            samples, each = predictions.only_blocks(run[0].blocks), [_predictor(pool, groups)]
            scores = score_candidates(samples, each, metric, paired=paired, replicates=REPLICATES)
        errors = squared.scores()
        found += [GroupScores(_take(scores, p), _take(errors, p), tallies[:, p]) for p in places]
    return found


def _runs(contests: Sequence[Contest], most: int) -> Iterator[list[Contest]]:
    """Neighbors on the same blocks, which share their sums while they hold few enough groups."""
    run: list[Contest] = []
    for contest in contests:
        together = _pooled([each.groups for each in (*run, contest)])[0]
        if run and (contest.blocks != run[0].blocks or len(together) > most):
            yield run
            run = []
        run.append(contest)
    yield run


def _pooled(sets: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The distinct groups of several sets, and the places of each set's groups among them."""
    every, places = distinct(np.concatenate(sets))
    return every, np.split(places, np.cumsum([len(groups) for groups in sets])[:-1])


def _take(scores: Scores, places: Array) -> Scores:
    paired = places if scores.covariance.size else places[:0]
    covariance = scores.covariance[np.ix_(paired, paired)]
    return replace(scores, values=scores.values[places], covariance=covariance)


def _predictor(pool: WeightedPredictor, groups: Array) -> WeightedPredictor:
    return pool.with_weights(groups * pool.weights)


@dataclass(frozen=True, eq=False)
class _Pass:
    """A batch's sums for each set of rows, in an array of objects so that they add one by one."""

    groups: Array
    blocks: Sequence[Blocks]
    rows: Sequence[Array]
    pool: WeightedPredictor
    metric: Metric
    paired: int | None

    def __call__(self, batch: Batch) -> Array:
        predictor = _predictor(self.pool, self.groups)
        observed = [self._observe(predictor.combine(p)) for p in pieces(batch, len(predictor))]
        values, squared, right = (np.concatenate(v, axis=1) for v in zip(*observed, strict=True))
        within = {blocks: batch.in_blocks(blocks) for blocks in dict.fromkeys(self.blocks)}
        weights = np.array(list(within.values())).T * batch.frequencies[:, None]
        tallies = np.zeros((3, len(predictor), len(within)))
        if self.pool.task.discrete:
            tallies[:2], tallies[2] = tally_groups(self.groups, batch, weights), right @ weights
        samples = {b: batch.without_models().samples(np.flatnonzero(m)) for b, m in within.items()}
        sums = np.zeros((len(self.rows), 3), object)
        for own, blocks, rows in zip(sums, self.blocks, self.rows, strict=True):
            for place, each in enumerate((values, squared)):
                if each.size:
                    each = each[rows].compress(within[blocks], axis=1)
                    own[place] = ScoreSums.of(each, samples[blocks], paired=self.paired)
            own[2] = tallies[:, rows, list(within).index(blocks)]
        return sums

    def _observe(self, combined: Combined) -> tuple[Array, Array, Array]:
        """The metric's values, the squared error and the right decisions; empty if not needed."""
        task, metric = self.pool.task, self.metric
        right = values = np.zeros((0, 0))
        if task.exclusive:
            squared = np.square(1 - combined.true_class_probability, dtype=np.float64)
        else:
            squared = combined.squared_error / combined.outputs.shape[2]
        if task.discrete:
            right = combined.correct if task.exclusive else combined.correct.mean(axis=2)
        if metric.streams:
            values = metric.observe(combined)
        return values, squared, right
