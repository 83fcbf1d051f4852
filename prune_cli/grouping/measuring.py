"""Score the candidate groups of many training sets in one pass over the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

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
    every, places = distinct(np.concatenate([contest.groups for contest in contests]))
    rows = np.split(
        places, np.cumsum([len(contest.groups) for contest in contests[:-1]], dtype=int)
    )
    paired = 0 if contests[0].losses is None else None
    # Without folds, a file's own fold column says nothing of the blocks.
    trained = [contest.blocks if predictions.n_folds else () for contest in contests]
    work = _Pass(every, trained, rows, pool, metric, paired)
    blocks = tuple({block for contest in contests for block in contest.blocks})
    sums = predictions.only_blocks(blocks).scan(work, scores=pool.reads_scores)
    score = partial(score_candidates, metric=metric, paired=paired, replicates=REPLICATES)
    return [
        GroupScores(
            values.scores(metric)
            if metric.streams
            else score(predictions.only_blocks(c.blocks), [_predictor(pool, c.groups)]),
            squared_error.scores(),
            tallies,
        )
        for c, (values, squared_error, tallies) in zip(contests, sums, strict=True)
    ]


def _predictor(pool: WeightedPredictor, groups: Array) -> WeightedPredictor:
    return pool.with_weights(groups * pool.weights)


@dataclass(frozen=True, eq=False)
class _Pass:
    """A batch's sums for each contest, in an array of objects so that they add one by one."""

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
        within = {
            blocks: np.isin(batch.columns["fold"], blocks) if blocks else np.ones(len(batch), bool)
            for blocks in dict.fromkeys(self.blocks)
        }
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
