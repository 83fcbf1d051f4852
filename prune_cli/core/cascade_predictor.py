"""Run models in order, and let a sample leave once its top class leads by enough."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prune_cli.core.arrays import Array, first_largest, softmax
from prune_cli.core.batch import Batch
from prune_cli.core.caching import unlocked_property
from prune_cli.core.predictors import Combined, Predictor
from prune_cli.core.rules import Mean, Stack, Vote
from prune_cli.core.task import tie_tolerance

# What is added to a probability before its logarithm.
FLOOR = 1e-4
# The log probability of a predicted class, above that of every other class.
VOTE_MARGIN = math.log1p(1 / FLOOR)
# With more classes than this, votes are counted only for the classes that get any.
_FEW_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Exit:
    """A place to stop: it pools the first ``len(weights)`` models of a cascade.

    A sample leaves if its top class leads the second by ``threshold`` or more.
    """

    weights: Array
    intercept: Array | None = None
    threshold: float = 0.0

    @property
    def depth(self) -> int:
        return len(self.weights)


@dataclass(frozen=True)
class Margins:
    """``values`` is (n_samples, n_columns). ``classes`` names each cell, or else columns do."""

    values: Array
    classes: Array | None = None

    def leaders(self) -> tuple[Array, Array]:
        """Each sample's top class, and its lead over the second."""
        rows, rest = np.arange(len(self.values)), self.values.copy()
        top, tolerance = rest.argmax(axis=1), tie_tolerance(rest)
        best, rest[rows, top] = rest[rows, top], -np.inf
        second = rest[rows, rest.argmax(axis=1)]
        lead = best - second
        if len(tied := np.flatnonzero(second >= best - tolerance)):
            first = first_largest(self.values[tied], tolerance)
            lead[tied[first != top[tied]]], top[tied] = 0, first
        return top if self.classes is None else self.classes[rows, top], lead


@dataclass(frozen=True, eq=False)
class CascadePredictor(Predictor):
    """One cascade, which adds weighted log probabilities. The last exit takes every sample.

    Attributes
    ----------
    order : the positions of its models in the pool, in running order
    floor : what is added to a probability before its logarithm
    """

    n_classes: int
    order: tuple[int, ...]
    exits: tuple[Exit, ...]
    floor: float | None = None

    name = Stack.name

    def __len__(self) -> int:
        return 1

    def combine(self, batch: Batch) -> Exited:
        return Exited(self, batch)

    def outputs(self, batch: Batch) -> Array:
        return self.combine(batch).outputs

    def costs(self, batch: Batch, model_costs: Array) -> Array:
        return np.asarray(model_costs[list(self.order)].cumsum()[self.combine(batch).stages - 1])

    def with_thresholds(self, thresholds: Array) -> Self:
        """Exits with an infinite threshold go, and so does all that follows a threshold of 0."""
        last = int(np.argmax(np.append(thresholds[:-1], 0) <= 0))
        pairs = zip(self.exits[:last], thresholds.tolist(), strict=False)
        early = [replace(exit_, threshold=value) for exit_, value in pairs if value < math.inf]
        final = replace(self.exits[last], threshold=0.0)
        return replace(self, order=self.order[: final.depth], exits=(*early, final))

    def inputs(self, batch: Batch, stages: slice, rows: Array) -> Array:
        """What these stages' models add on some samples: a vote, or a value for each class."""
        cells = np.array(self.order[stages], np.intp)[:, None], rows
        if batch.scores is None or not self.reads_scores:
            return batch.votes[cells]
        return self._transformed(batch.scores[cells])

    def margins(self, inputs: Array, exit_: Exit) -> Margins:
        """What an exit pools, from the `inputs` of the stages up to it or beyond."""
        inputs, intercept = inputs[: exit_.depth], exit_.intercept
        if inputs.ndim == 2:
            return self._tally(inputs, exit_)
        flat = exit_.weights.astype(inputs.dtype) @ inputs.reshape(len(inputs), -1)
        values = flat.reshape(inputs.shape[1:])
        return Margins(values if intercept is None else values + intercept.astype(values.dtype))

    def probabilities(self, margins: Array) -> Array:
        return softmax(margins)

    def _transformed(self, scores: Array) -> Array:
        return self.task.to_margins(scores, self.floor or FLOOR)

    def _vote_weights(self, exit_: Exit) -> Array:
        return exit_.weights * math.log1p(1 / (self.floor or FLOOR))

    def _tally(self, votes: Array, exit_: Exit) -> Margins:
        width, classes, n_samples = self.n_classes, None, votes.shape[1]
        if width > _FEW_CLASSES and not self.reads_scores and exit_.intercept is None:
            votes, classes = named_classes(votes)
            width = classes.shape[1]
        cells = (votes + width * np.arange(n_samples)).ravel()
        weights = np.repeat(self._vote_weights(exit_), n_samples)
        values = np.bincount(cells, weights, n_samples * width).reshape(-1, width)
        return Margins(values if exit_.intercept is None else values + exit_.intercept, classes)


class MeanCascade(CascadePredictor):
    """It adds weighted probabilities."""

    name = Mean.name

    def probabilities(self, margins: Array) -> Array:
        return np.asarray(margins / margins.sum(axis=1, keepdims=True))

    def _transformed(self, scores: Array) -> Array:
        return scores

    def _vote_weights(self, exit_: Exit) -> Array:
        return exit_.weights


class VoteCascade(MeanCascade):
    """It adds weighted votes, which must be positive."""

    name = Vote.name
    reads_scores = False


CASCADE_RULES = {rule.name: rule for rule in (CascadePredictor, MeanCascade, VoteCascade)}


def named_classes(votes: Array) -> tuple[Array, Array]:
    """Number each sample's classes afresh, in order: the votes so numbered, and the classes.

    The classes are (n_samples, n_columns), filled up with -1. The last column is always spare.
    """
    by_class = np.argsort(votes, axis=0, kind="stable")
    ordered = np.take_along_axis(votes, by_class, axis=0).astype(np.intp)
    columns = (np.diff(ordered, axis=0, prepend=ordered[:1]) != 0).cumsum(axis=0)
    renumbered = np.empty_like(columns)
    np.put_along_axis(renumbered, by_class, columns, axis=0)
    classes = np.full((votes.shape[1], columns.max(initial=0) + 2), -1)
    classes[np.arange(votes.shape[1]), columns] = ordered
    return renumbered, classes


@dataclass(frozen=True)
class Exited(Combined):
    """A cascade's answers. No model counts on a sample that has left."""

    predictor: CascadePredictor

    @unlocked_property
    def _run(self) -> tuple[Array, Array, list[tuple[Array, Array]]]:
        cascade, rows, found = self.predictor, np.arange(len(self.batch)), []
        stages, decisions = np.zeros((2, 1, len(rows)), np.intp)
        inputs = cascade.inputs(self.batch, slice(0), rows)
        for exit_ in cascade.exits:
            added = cascade.inputs(self.batch, slice(len(inputs), exit_.depth), rows)
            inputs = np.concatenate([inputs, added])
            margins = cascade.margins(inputs, exit_)
            decisions[0, rows], lead = margins.leaders()
            stages[0, rows] = exit_.depth
            found.append((rows, margins.values))
            if not len(staying := np.flatnonzero(lead < exit_.threshold)):
                break
            rows, inputs = rows[staying], inputs.take(staying, axis=1)
        return stages, decisions, found

    @property
    def stages(self) -> Array:
        """How many models ran on each sample, (1, n_samples)."""
        return self._run[0]

    @unlocked_property
    def decisions(self) -> Array:
        return self._run[1]

    @unlocked_property
    def outputs(self) -> Array:
        (_, first), *later = self._run[2]
        margins = first.copy()
        for rows, values in later:
            margins[rows] = values
        return self.predictor.probabilities(margins)[None]
