"""What is predicted: one class, a number, or a set of labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from prune_cli.core.arrays import TIE, Array, first_largest, link
from prune_cli.core.errors import lookup


def tie_tolerance(values: Array) -> float:
    """The gap below which two probabilities differ by rounding alone."""
    return TIE if values.dtype == np.float64 else 1e-6


def top_class(probabilities: Array) -> Array:
    """The first class within rounding of the most probable."""
    return first_largest(probabilities, tie_tolerance(probabilities))


def sigmoid(margins: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(margins / 2))


@dataclass(frozen=True)
class Task(ABC):
    """How outputs, of shape (..., n_samples, n_outputs), relate to decisions and to the truth.

    Attributes
    ----------
    outputs : what a model gives, in words
    metric, method, measure : the defaults
    exclusive : whether each sample has one class
    discrete : whether a decision is either right or wrong
    """

    name: str
    outputs: str
    metric: str
    method: str
    measure: str
    exclusive: bool
    discrete: bool

    @abstractmethod
    def decide(self, outputs: Array) -> Array:
        """The decisions, shaped like the labels."""

    @abstractmethod
    def residuals(self, outputs: Array, truth: Array) -> Array:
        """The outputs minus those of a perfect model."""

    @abstractmethod
    def to_margins(self, outputs: Array, floor: float) -> Array:
        """The outputs on the scale on which they add. ``floor`` keeps logarithms finite."""

    @abstractmethod
    def from_margins(self, margins: Array) -> Array: ...

    def position(self, outputs: Array) -> Array:
        """The number that thresholds cut: the value, or the expected position of the class."""
        if outputs.shape[-1] == 1:
            return outputs[..., 0]
        return np.asarray(outputs @ np.arange(outputs.shape[-1], dtype=outputs.dtype))

    def decide_at(self, outputs: Array, thresholds: Array) -> Array:
        """How many of its (n_candidates, n_thresholds) each candidate's `position` reaches."""
        return np.asarray((self.position(outputs)[..., None] >= thresholds[:, None]).sum(axis=-1))

    def strata(self, truth: Array) -> Array:
        """The stratum of each sample, which folds share out evenly."""
        return truth if self.exclusive else np.zeros(len(truth), np.intp)


class Classification(Task):
    def decide(self, outputs: Array) -> Array:
        return top_class(outputs)

    def residuals(self, outputs: Array, truth: Array) -> Array:
        errors = outputs.copy()
        errors[..., np.arange(len(truth)), truth] -= 1
        return errors

    def to_margins(self, outputs: Array, floor: float) -> Array:
        return np.asarray(np.log(outputs + floor))

    def from_margins(self, margins: Array) -> Array:
        return link(margins)


class Regression(Task):
    def decide(self, outputs: Array) -> Array:
        return outputs[..., 0]

    def residuals(self, outputs: Array, truth: Array) -> Array:
        return np.asarray(outputs - truth[:, None])

    def to_margins(self, outputs: Array, floor: float) -> Array:
        return outputs

    def from_margins(self, margins: Array) -> Array:
        return margins


class Multilabel(Task):
    def decide(self, outputs: Array) -> Array:
        return np.asarray(outputs > 0.5 + tie_tolerance(outputs)).view(np.uint8)

    def residuals(self, outputs: Array, truth: Array) -> Array:
        return np.asarray(outputs - truth.astype(outputs.dtype))

    def to_margins(self, outputs: Array, floor: float) -> Array:
        return np.asarray(np.log((outputs + floor) / (1 - outputs + floor)))

    def from_margins(self, margins: Array) -> Array:
        return sigmoid(margins)

    def decide_at(self, outputs: Array, thresholds: Array) -> Array:
        """Each label has a threshold of its own."""
        return np.asarray(outputs >= thresholds[:, None]).view(np.uint8)


CLASSIFICATION = Classification(
    "classification", "probabilities", "accuracy", "coloring", "q", True, True
)
REGRESSION = Regression(
    "regression", "predictions", "rmse", "blend", "residual-correlation", False, False
)
MULTILABEL = Multilabel("multilabel", "probabilities", "brier", "blend", "q", False, True)

TASKS: dict[str, Task] = {task.name: task for task in (CLASSIFICATION, REGRESSION, MULTILABEL)}


def get_task(name: str) -> Task:
    return lookup(TASKS, name, "task")
