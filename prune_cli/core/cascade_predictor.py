"""Run models in order, and let a sample leave once its top class leads by enough."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from prune_cli.core.arithmetic import (
    Array,
    Exit,
    Margins,
    pool_stage,
    stage_input,
    stage_probabilities,
    walk,
)
from prune_cli.core.batch import Batch
from prune_cli.core.caching import unlocked_property
from prune_cli.core.predictors import Combined, Predictor
from prune_cli.core.rules import Mean, Stack, Vote

# What is added to a probability before its logarithm.
FLOOR = 1e-4
# The log probability of a predicted class, above that of every other class.
VOTE_MARGIN = math.log1p(1 / FLOOR)


@dataclass(frozen=True, eq=False)
class Staged(Predictor):
    """Models that run in order, with exits between them. The last exit takes every sample.

    Attributes
    ----------
    n_models : those of the pool
    order : the positions of its models in the pool, in running order
    name : the combining rule that a document records
    largest_lead : the top of the range on which thresholds are searched
    """

    n_models: int
    order: tuple[int, ...]
    exits: tuple[Exit, ...]

    name: ClassVar[str]
    largest_lead: ClassVar[float] = 16.0
    exits_early = True

    def __len__(self) -> int:
        return 1

    def outputs(self, batch: Batch) -> Array:
        return self.combine(batch).outputs

    @property
    def depths(self) -> list[int]:
        """How many models have run by each exit."""
        return [exit_.depth for exit_ in self.exits]

    @property
    def paths(self) -> Array:
        paths = np.zeros((len(self.exits), self.n_models), bool)
        paths[:, list(self.order)] = np.arange(len(self.order)) < np.array(self.depths)[:, None]
        return paths

    def with_thresholds(self, thresholds: Array, least_depth: int = 1) -> Self:
        """Exits with an infinite threshold go, and so does all that follows a threshold of 0.

        The first ``least_depth`` models stay in any case.
        """
        ends = np.append(thresholds[:-1], 0) <= 0
        last = int(np.argmax(ends & (np.array(self.depths) >= least_depth)))
        pairs = zip(self.exits[:last], thresholds.tolist(), strict=False)
        early = [exit_.at(value) for exit_, value in pairs if value < math.inf]
        final = self.exits[last].at(0.0)
        return replace(self, order=self.order[: final.depth], exits=(*early, final))


@dataclass(frozen=True, eq=False)
class CascadePredictor(Staged):
    """A cascade of classifiers, which adds weighted log probabilities.

    Attributes
    ----------
    floor : what is added to a probability before its logarithm
    """

    n_classes: int
    floor: float | None = None

    name = Stack.name

    def combine(self, batch: Batch) -> Exited:
        return Exited(self, batch)

    def inputs(self, batch: Batch, stages: slice, rows: Array) -> Array:
        """What these stages' models add on some samples: a vote, or a value for each class."""
        models = self.order[stages]
        if batch.scores is None or not self.reads_scores:
            return cells(batch.votes, models, rows)
        return stage_input(cells(batch.scores, models, rows), self.name, self.floor or FLOOR)

    def margins(self, inputs: Array, exit_: Exit) -> Margins:
        """What an exit pools, from the `inputs` of the stages up to it or beyond."""
        floor = self.floor or FLOOR
        return pool_stage(inputs[: exit_.depth], exit_, self.n_classes, self.name, floor)


def cells(values: Array, models: Sequence[int], rows: Array) -> Array:
    """``values[models][:, rows]``. One model at a time is several times faster than indexing."""
    taken = np.empty((len(models), len(rows), *values.shape[2:]), values.dtype)
    for place, model in enumerate(models):
        taken[place] = values[model].take(rows, axis=0)
    return taken


class MeanCascade(CascadePredictor):
    """It adds weighted probabilities."""

    name = Mean.name


class VoteCascade(MeanCascade):
    """It adds weighted votes, which must be positive."""

    name = Vote.name
    reads_scores = False


CASCADE_RULES = {rule.name: rule for rule in (CascadePredictor, MeanCascade, VoteCascade)}


@dataclass(frozen=True)
class StagedAnswers(Combined, ABC):
    """The answers of any `Staged` predictor."""

    predictor: Staged

    @property
    @abstractmethod
    def stages(self) -> Array:
        """How many models ran on each sample, (n_samples,)."""

    @property
    def path(self) -> Array:
        return np.asarray(np.searchsorted(self.predictor.depths, self.stages))

    @property
    def columns(self) -> dict[str, Array]:
        return {"stage": self.stages}


@dataclass(frozen=True)
class Exited(StagedAnswers):
    """A cascade's answers. No model counts on a sample that has left."""

    predictor: CascadePredictor

    @unlocked_property
    def _run(self) -> tuple[Array, Array, list[tuple[Array, Array]]]:
        cascade, found = self.predictor, []
        stages, decisions = np.zeros((2, 1, len(self.batch)), np.intp)

        # The inputs of the models that have run, on the rows that reached the last exit.
        known_rows = np.arange(len(self.batch))
        known = cascade.inputs(self.batch, slice(0), known_rows)

        def pool(exit_: Exit, rows: Array) -> Margins:
            nonlocal known, known_rows
            if len(rows) < len(known_rows):
                known, known_rows = known.take(np.searchsorted(known_rows, rows), axis=1), rows
            added = cascade.inputs(self.batch, slice(len(known), exit_.depth), rows)
            known = np.concatenate([known, added])
            return cascade.margins(known, exit_)

        for exit_, rows, top, margins in walk(cascade.exits, len(self.batch), pool):
            decisions[0, rows], stages[0, rows] = top, exit_.depth
            found.append((rows, margins.values))
        return stages, decisions, found

    @property
    def stages(self) -> Array:
        return np.asarray(self._run[0][0])

    @unlocked_property
    def decisions(self) -> Array:
        return self._run[1]

    @unlocked_property
    def outputs(self) -> Array:
        (_, first), *later = self._run[2]
        margins = first.copy()
        for rows, values in later:
            margins[rows] = values
        return stage_probabilities(margins, self.predictor.name)[None]
