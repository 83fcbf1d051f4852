"""The rules that turn several models' outputs into one prediction.

Every function scores many candidate ensembles at once: ``weights`` is (n_candidates, n_models).
A tie goes to the first class.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prune_cli.core.arrays import TIE, Array, link
from prune_cli.core.batch import Batch
from prune_cli.core.errors import OptionError, lookup
from prune_cli.core.predictions import Predictions
from prune_cli.core.task import tie_tolerance, top_class

RULES = {
    "mean": "weighted mean of probabilities",
    "vote": "weighted plurality vote",
    "sum": "sum of boosting margins",
}

_FEW_CLASSES = 16
# A half, with room for float32 rounding.
_MAJORITY = 0.501
# Settled samples are set aside only if the rest are at most this share of the batch.
_WORTH_COPYING = 0.8


def choose_rule(predictions: Predictions, asked: str | None) -> str:
    """The rule that was asked for, if the pool allows it, else the pool's natural one."""
    if asked is not None:
        lookup(RULES, asked, "combining rule")
    if predictions.are_rounds:
        if asked not in (None, "sum"):
            predictions.require_voters(f"the {asked!r} rule")
        return "sum"
    if asked == "sum":
        raise OptionError(
            f"{predictions.name}: the 'sum' rule is for boosting rounds, in a file with a "
            "base_margin column."
        )
    if not predictions.has_scores:
        if asked == "mean":
            raise OptionError(
                f"{predictions.name} holds predicted classes, so there are no probabilities "
                "to average.\nUse --combine vote."
            )
        return "vote"
    return asked or predictions.declared_combine or "mean"


def plurality(votes: Array, weights: Array) -> Array:
    """The winner of each weighted vote, (n_candidates, n_samples).

    Each step tallies the lowest class still uncounted on each sample, so the work follows
    the number of classes that the models name on a sample and not the number that exist.
    """
    units = weights / np.where(weights > 0, weights, np.inf).min(axis=1, keepdims=True)
    whole = np.abs(units - units.round()).max() < 1e-9 and units.sum(axis=1).max() < 2**24
    ballots = (units.round().astype(np.float32) if whole else weights).T
    slack = 0 if whole else TIE * weights.sum(axis=1)
    counted = np.iinfo(votes.dtype).max
    winners = np.empty((votes.shape[1], len(weights)), votes.dtype)
    samples, left = np.arange(votes.shape[1]), votes.copy()
    leader, lead = np.zeros_like(winners), np.zeros(winners.shape, ballots.dtype)
    while True:
        lowest = left.min(axis=0)
        done = lowest == counted
        if 4 * np.count_nonzero(done) >= len(done):
            winners[samples[done]] = leader[done]
            if done.all():
                return winners.T
            samples, left, lowest = samples[~done], left.compress(~done, axis=1), lowest[~done]
            leader, lead, done = leader[~done], lead[~done], done[~done]
        named = (left == lowest) & ~done
        tally = named.astype(ballots.dtype).T @ ballots
        # Classes come in rising order, so the latest to take the lead is also the largest.
        ahead = tally > (lead if whole else lead + slack)
        np.maximum(leader, ahead * lowest[:, None], out=leader)
        np.maximum(lead, tally, out=lead)
        left |= named * votes.dtype.type(counted)


@dataclass(frozen=True)
class Combined:
    """Candidate ensembles on one batch. Each view is computed when first used."""

    batch: Batch
    weights: Array
    rule: str

    @property
    def has_probabilities(self) -> bool:
        return self.rule != "vote" and self.batch.scores is not None

    @cached_property
    def probabilities(self) -> Array:
        """(n_candidates, n_samples, n_classes)"""
        scores = self.batch.scores
        assert scores is not None
        mixed = self._mix(scores.reshape(len(scores), -1)).reshape(-1, *scores.shape[1:])
        return link(mixed + self.batch.base_margin) if self.rule == "sum" else mixed

    @cached_property
    def classes(self) -> Array:
        """The predicted classes, (n_candidates, n_samples)."""
        votes = self.batch.votes
        if self.rule == "sum":
            return top_class(self.probabilities).astype(votes.dtype)
        # Where all models agree, so does every ensemble of them.
        open_ = np.flatnonzero((votes != votes[0]).any(axis=0))
        classes = np.repeat(votes[:1], len(self.weights), axis=0)
        if len(open_):
            rest = Combined(self.batch.samples(open_), self.weights, self.rule)
            classes[:, open_] = rest._winners()
        return classes

    @cached_property
    def true_class_probability(self) -> Array:
        """(n_candidates, n_samples); for a vote, the true class's share of it."""
        if not self.has_probabilities:
            return self._mix(self.batch.correct.astype(np.float32))
        if self.rule == "sum":
            return self.probabilities[:, np.arange(len(self.batch)), self.batch.truth]
        return self._mix(self.batch.true_class_scores())

    @cached_property
    def right(self) -> Array:
        """Whether each prediction is the label, (n_candidates, n_samples)."""
        if self.rule == "sum":
            return np.asarray(self.classes == self.batch.truth)
        scores = self.batch.scores
        if self.rule == "mean" and scores is not None and scores.shape[2] > _FEW_CLASSES:
            return self._unbeaten(scores)
        # With over half of the weight the true class wins, and with none it loses.
        share = self.true_class_probability
        right: Array = share > _MAJORITY
        open_ = np.flatnonzero((~right & (share > 0)).any(axis=0))
        if len(open_) > _WORTH_COPYING * len(self.batch):
            return np.asarray(self._winners() == self.batch.truth)
        if len(open_):
            rest = Combined(self.batch.samples(open_), self.weights, self.rule)
            right[:, open_] = rest._winners() == rest.batch.truth
        return right

    def _unbeaten(self, scores: Array) -> Array:
        """`right`, averaging only the classes that some model puts level with the true one."""
        truth, true_scores = self.batch.truth, self.batch.true_class_scores()
        tie = tie_tolerance(scores)
        close = (scores >= true_scores[:, :, None] - tie).any(axis=0)
        # The true class stays among them, so every sample has a run of one or more.
        sample, rival = np.nonzero(close)
        leads = self._mix(scores.reshape(len(scores), -1).compress(close.ravel(), axis=1))
        leads -= leads[:, rival == truth[sample]].take(sample, axis=1)
        beaten = leads > np.where(rival < truth[sample], -tie, tie).astype(leads.dtype)
        starts = np.flatnonzero(np.diff(sample, prepend=-1))
        return np.asarray(~np.logical_or.reduceat(beaten, starts, axis=1))

    def _winners(self) -> Array:
        if self.has_probabilities:
            return top_class(self.probabilities)
        return plurality(self.batch.votes, self.weights)

    def _mix(self, values: Array) -> Array:
        weights = self.weights
        if self.rule != "sum":
            weights = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(weights.astype(values.dtype) @ values)
