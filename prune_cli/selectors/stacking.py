"""Fit a regularized linear combiner to the models that another selector keeps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prune_cli.core.arrays import Array
from prune_cli.core.rules import Stack
from prune_cli.diversity.counts import RequiredStatistics
from prune_cli.selectors.base import Choice, Fits, Problems, Selector
from prune_cli.selectors.search.least_squares import best_weights
from prune_cli.selectors.search.logistic import LogisticCombiner
from prune_cli.selectors.search.regression_errors import RegressionErrors
from prune_cli.selectors.training import FoldStatistics, TrainingSet

# What is added to a probability before its logarithm. Trees, which say 0, want the first.
FLOORS = (2e-2, 1e-3, 1e-6)


@dataclass(frozen=True)
class Stacked(Selector):
    inner: Selector

    @property
    def requires(self) -> RequiredStatistics:
        return self.inner.requires | RequiredStatistics(rereads=True)

    def fit(self, data: FoldStatistics, problems: Problems) -> Fits:
        fits, stack = self.inner.fit(data, problems), _linear
        if data.predictions.task.discrete:
            data, stack = data.sampled, _logistic
        tracked = data.predictions.runner.track("Stacking", fits, len(fits))
        return {blocks: stack(data.training(blocks), fits[blocks]) for blocks in tracked}


def _linear(training: TrainingSet, choices: list[Choice]) -> list[Choice]:
    errors = RegressionErrors.of(training)
    matrix, stacked = errors.regularized(), []
    for choice in choices:
        weights = best_weights(matrix, choice.kept, signed=True)
        stretch = errors.stretch(weights)
        intercept = np.array([-stretch * errors.mean])
        stacked.append(_with(choice, (1 + stretch) * weights[choice.kept], intercept))
    return stacked


def _logistic(training: TrainingSet, choices: list[Choice]) -> list[Choice]:
    """The floor that suits the first choice best serves the rest of the curve."""
    task, floors, stacked = training.pool.task, list(FLOORS), []
    for choice in choices:
        start = choice.weights[choice.kept]
        found = {
            f: LogisticCombiner.of(task, training.samples, choice.kept, f).fit(start)
            for f in floors
        }
        floors = [min(found, key=lambda floor: found[floor][2])]
        stacked.append(_with(choice, *found[floors[0]][:2], floors[0]))
    return stacked


def _with(choice: Choice, kept: Array, intercept: Array, floor: float | None = None) -> Choice:
    weights = np.zeros((1, len(choice.weights)))
    # A weight of 0 would mean "left out".
    weights[0, choice.kept] = np.where(kept == 0, 1e-12, kept)
    predictor = Stack(choice.predictor.task, weights, intercept[None], floor=floor)
    return replace(choice, predictor=predictor)
