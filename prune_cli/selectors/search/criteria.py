"""The metric after one more model joins an ensemble, for all candidates at once."""

from __future__ import annotations

import numpy as np

from prune_cli.core.arrays import TIE, Array
from prune_cli.core.batch import Batch
from prune_cli.core.metrics import SMALLEST_PROBABILITY
from prune_cli.core.scoring import score_batch
from prune_cli.selectors.base import Training
from prune_cli.selectors.search.accuracy_criterion import gap_criterion
from prune_cli.selectors.search.forward_selection import Criterion, remembering
from prune_cli.selectors.search.quadratic import Quadratic

_WORKING_CELLS = 2**17


def metric_criterion(training: Training) -> Criterion:
    """The quickest way to get the merits that `plain_criterion` defines."""
    name = training.settings.metric
    if name == "brier":
        return Quadratic(training.counts.brier, training.model_weights).merits
    if training.rule == "vote":
        return remembering(_vote(training))
    quick = {"log-loss": _log_loss, "accuracy": gap_criterion, "balanced-accuracy": gap_criterion}
    return remembering(quick.get(name, plain_criterion)(training))


def plain_criterion(training: Training) -> Criterion:
    """Combine each enlarged ensemble from scratch, and score it."""

    def merits(picks: Array, candidates: Array) -> Array:
        enlarged = np.tile(picks, (len(candidates), 1))
        enlarged[np.arange(len(candidates)), candidates] += 1
        scores = score_batch(
            training.samples, enlarged * training.model_weights, training.rule, training.metric
        )
        return training.metric.sign * scores

    return merits


def _log_loss(training: Training) -> Criterion:
    """Only each model's probability of the true class matters."""
    found = training.predictions.collect(_truths, bytes_per_cell=4)
    truths, frequencies = (np.concatenate(arrays, axis=-1) for arrays in zip(*found, strict=True))
    model_weights = training.model_weights.astype(truths.dtype)
    truths *= model_weights[:, None]
    # Scaling to a mean of 1 keeps any weights within float32.
    emphasis = (frequencies / frequencies.mean()).astype(truths.dtype)
    weighted, step = (emphasis != 1).any(), max(1, _WORKING_CELLS // len(emphasis))

    def merits(picks: Array, candidates: Array) -> Array:
        kept, picks = np.flatnonzero(picks), picks.astype(truths.dtype)
        base, sums = picks[kept] @ truths[kept], []
        for start in range(0, len(candidates), step):
            block = candidates[start : start + step]
            mixed = truths[block]
            mixed += base
            mixed *= 1 / (picks @ model_weights + model_weights[block, None])
            np.log(np.maximum(mixed, SMALLEST_PROBABILITY, out=mixed), out=mixed)
            sums.append((mixed * emphasis if weighted else mixed).sum(axis=1))
        return np.concatenate(sums).astype(np.float64) / len(emphasis)

    return merits


def _truths(batch: Batch) -> tuple[Array, Array]:
    return batch.true_class_scores(), batch.frequencies


def _vote(training: Training) -> Criterion:
    """One more vote either puts its own class ahead, or leaves the leader where it was."""
    samples, metric = training.samples, training.metric
    votes, truth = samples.votes, samples.truth.astype(samples.votes.dtype)
    shares = samples.frequencies / samples.frequencies.sum()
    even = (training.model_weights == training.model_weights[0]).all()
    model_weights = np.ones(len(votes), np.int32) if even else training.model_weights
    step = max(1, _WORKING_CELLS // len(truth))
    # The weight that the models in ``counted`` give to the class that each model names.
    support, counted = np.zeros(votes.shape, model_weights.dtype), np.zeros(len(votes))

    def merits(picks: Array, candidates: Array) -> Array:
        if (picks < counted).any():
            support[:], counted[:] = 0, 0
        for model in np.flatnonzero(picks - counted):
            added = model_weights.dtype.type((picks[model] - counted[model]) * model_weights[model])
            np.add(support, (votes == votes[model]) * added, out=support)
        counted[:] = picks
        kept, slack = np.flatnonzero(picks), 0 if even else TIE * (picks @ model_weights)
        lead = support[kept].max(axis=0, initial=0)
        last = np.iinfo(votes.dtype).max
        leader = np.where(support[kept] >= lead - slack, votes[kept], last).min(0, initial=last)
        scores = []
        for start in range(0, len(candidates), step):
            block = candidates[start : start + step]
            named, ahead = votes[block], support[block] + model_weights[block, None] - lead
            wins = (ahead > slack) | ((ahead >= -slack) & (named < leader))
            classes = leader + wins * (named - leader)
            if metric.finish is None:
                scores += np.einsum("mn,n->m", classes == truth, shares).tolist()
            else:
                scores += [metric.finish(one, samples.truth, shares) @ shares for one in classes]
        return np.array(scores)

    return merits
