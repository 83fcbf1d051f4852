"""A fitted model as users hold it: a family's ensemble, perhaps at the end of a Pipeline."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from prune_cli.core.arrays import Array
from prune_cli.core.errors import InputError
from prune_cli.estimators.boosted_svm import BoostedSVM
from prune_cli.estimators.digest import digest
from prune_cli.estimators.families.base import Family, input_features
from prune_cli.estimators.families.registry import find_family


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put a file's name before the messages of code that does not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A fitted model, taken apart.

    Attributes
    ----------
    original : the user's own object, whose public methods everything is checked against
    model : the same, out of any search and in the library's own types
    steps : the transformers that come before the ``family``'s model
    """

    name: str
    original: Any
    model: Any
    steps: tuple[Any, ...]
    family: Family

    @classmethod
    def of(cls, original: Any, name: str = "model") -> Ensemble:
        with about(name):
            model = _unwrapped(original)
            *steps, final = _flattened(model)
            family = find_family(final)
            if isinstance(final, BaseEstimator):
                _require_fitted(final)
            opened = family(final)
            if not len(opened.weights):
                raise InputError("it has no fitted members.")
        return cls(name, original, model, tuple(steps), opened)

    @property
    def title(self) -> str:
        return type(self.family.model).__name__

    @cached_property
    def digest(self) -> str:
        return digest([*self.steps, self.family.model])

    @cached_property
    def names(self) -> list[str]:
        """The members' names. Each ends in the digest, which ties a selection to this model."""
        if isinstance(self.model, dict):
            return self.family.names
        return [f"{name}_{self.digest}" for name in self.family.names]

    @property
    def features(self) -> Sequence[str] | int | None:
        """The names of the columns that it reads, or else their number."""
        if not self.steps:
            return self.family.features
        features, first = input_features(self.steps[0]), self.steps[0]
        if isinstance(first, ColumnTransformer) and isinstance(features, list):
            places = first._transformer_to_input_indices
            used = {
                p for name, part, _ in first.transformers_ if part != "drop" for p in places[name]
            }
            return [features[place] for place in sorted(used)]
        return features

    def transform(self, X: Any) -> Any:
        """The features as the members take them."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def predict(self, X: Any) -> Array:
        """The model's public ``predict``: class positions, or else (n_samples, n_outputs)."""
        return self.family.predict(self.original, X)

    def decide(self, X: Any) -> Array:
        """The same as decisions, shaped like the labels."""
        found = self.predict(X)
        return found if found.ndim == 1 else self.family.task.decide(found)

    def library_outputs(self, X: Any) -> Array:
        """The most exact answer that the model's public methods give."""
        if isinstance(self.model, dict):
            return np.column_stack(self.family.outputs(X).members)
        probabilities = self.family.probabilities(self.original, X)
        return self.predict(X) if probabilities is None else probabilities

    def ending_in(self, final: Any) -> Ensemble:
        """A copy of the whole model, with another ensemble at its end."""
        return Ensemble.of(copy.deepcopy(_ending_in(self.model, final)), "the smaller model")


def _unwrapped(model: Any) -> Any:
    """The model that a search settled on, in scikit-learn's own types."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline) and model.steps:
        return _ending_in(model, _unwrapped(_flattened(model)[-1]))
    if isinstance(model, BoostedSVM):
        _require_fitted(model)
        return model.to_voting()
    return model


def _flattened(model: Any) -> list[Any]:
    """The steps that act when predicting: no placeholders, and no resamplers."""
    if not isinstance(model, Pipeline) or not model.steps:
        return [model]
    *steps, final = (step for _, step in model.steps)
    return [*(step for step in steps if hasattr(step, "transform")), *_flattened(final)]


def _ending_in(model: Any, final: Any) -> Any:
    if not isinstance(model, Pipeline):
        return final
    pipeline, (name, last) = copy.copy(model), model.steps[-1]
    pipeline.steps = [*model.steps[:-1], (name, _ending_in(last, final))]
    return pipeline


def _require_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise InputError(
            f"this {type(model).__name__} is not fitted. Call its fit method first."
        ) from error
    classes = getattr(model, "classes_", None)
    if isinstance(classes, np.ndarray) and len(classes) < 2:
        raise InputError("it was fitted on a single class.")
