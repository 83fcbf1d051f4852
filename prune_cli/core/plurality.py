"""Weighted plurality votes, without a one-hot tensor."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import TIE, Array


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
