"""Run models that give answers in order, and stop once one answer is likely enough to be right."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from prune_cli.core.arithmetic import (
    AnswerExit,
    Array,
    Chances,
    pool_answers,
    standard_confidence,
    walk,
)
from prune_cli.core.batch import PASSING_GRADE, Batch
from prune_cli.core.caching import unlocked_property
from prune_cli.core.cascade import ConfidenceScale
from prune_cli.core.cascade_predictor import Staged, StagedAnswers
from prune_cli.core.rules import Vote


@dataclass(frozen=True, eq=False)
class AnswerCascade(Staged):
    """A cascade of graded answers. Its decisions read answers and confidences, and never a grade.

    Attributes
    ----------
    scales : by position in the pool, for the models that give a confidence
    """

    exits: tuple[AnswerExit, ...]
    scales: Mapping[int, ConfidenceScale] = field(default_factory=dict)

    name = Vote.name
    reads_scores = False
    largest_lead = 1.0

    def combine(self, batch: Batch) -> Answered:
        return Answered(self, batch)

    @property
    def reads_confidence(self) -> bool:
        return any(e.evidence is not None and e.evidence[:, e.depth :].any() for e in self.exits)

    @property
    def compares_answers(self) -> bool:
        for exit_ in self.exits:
            if exit_.evidence is None:
                if exit_.depth > 1:
                    return True
            elif exit_.evidence[:, : exit_.depth].any():
                return True
        return False

    def inputs(self, batch: Batch) -> tuple[Array, Array]:
        """The codes of its models' answers and their standard confidences, in running order."""
        confidence = np.zeros((len(self.order), len(batch)))
        for place, model in enumerate(self.order):
            if batch.confidence is not None and (scale := self.scales.get(model)):
                own = batch.confidence[model]
                confidence[place] = standard_confidence(own, scale.knots, scale.scores)
        return batch.votes[list(self.order)], confidence


@dataclass(frozen=True)
class Answered(StagedAnswers):
    """The answers of an `AnswerCascade`. No model counts on a sample that has left."""

    predictor: AnswerCascade

    @unlocked_property
    def _run(self) -> tuple[Array, Array]:
        """For each sample, how many models ran, and the code of the answer that is returned."""
        codes, confidence = self.predictor.inputs(self.batch)
        stages, answers = np.zeros(len(self.batch), np.intp), np.zeros_like(codes[0])

        def pool(exit_: AnswerExit, rows: Array) -> Chances:
            return pool_answers(codes[: exit_.depth, rows], confidence[: exit_.depth, rows], exit_)

        for exit_, rows, source, _ in walk(self.predictor.exits, len(self.batch), pool):
            stages[rows], answers[rows] = exit_.depth, codes[source, rows]
        return stages, answers

    @property
    def stages(self) -> Array:
        return self._run[0]

    @unlocked_property
    def decisions(self) -> Array:
        return self._run[1][None]

    @unlocked_property
    def grades(self) -> Array:
        """A judge may grade one answer differently for two models, so their grades are averaged."""
        assert self.batch.grades is not None
        order, (stages, answers) = list(self.predictor.order), self._run
        ran = np.arange(len(order))[:, None] < stages
        gave = ran & (self.batch.votes[order] == answers)
        return np.asarray((self.batch.grades[order] * gave).sum(axis=0) / gave.sum(axis=0))[None]

    @unlocked_property
    def correct(self) -> Array:
        return np.asarray(self.grades >= PASSING_GRADE)
