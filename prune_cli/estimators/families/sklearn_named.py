"""Members of any type that the user named: Voting, Stacking, or a dict of fitted models."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.utils import Bunch

from prune_cli.core.arrays import Array
from prune_cli.core.classes import Label, sort_classes
from prune_cli.core.errors import InputError, examples
from prune_cli.core.names import match_names
from prune_cli.core.task import CLASSIFICATION, REGRESSION, Task
from prune_cli.estimators.families import sklearn_members as members
from prune_cli.estimators.families.base import (
    Combination,
    Family,
    MemberOutputs,
    class_positions,
    input_features,
)


def member_output(
    member: Any, X: Any, classes: Sequence[Label] | None, *, votes: bool = False
) -> Array:
    """A regressor's column, or a classifier's probabilities or else the positions of its classes.

    It may have been fitted on some of the classes, or on their positions.
    """
    if classes is None:
        return np.asarray(member.predict(X), float).reshape(-1, 1)
    own = np.asarray(member.classes_).tolist()
    places = np.array(list(map(classes.index, own)) if {*own} <= {*classes} else own, np.intp)
    if votes or not hasattr(member, "predict_proba"):
        return np.asarray(places[class_positions(member.predict(X), np.array(own))])
    found = member.predict_proba(X)
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, places] = found
    return probabilities


class NamedMembers(Family):
    named = True
    members: dict[str, Any]

    @property
    def weights(self) -> Array:
        return np.ones(len(self.members))

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @property
    def features(self) -> Sequence[str] | int | None:
        # The model copies its last member's names, and LightGBM takes the spaces out of them.
        found = map(input_features, self.members.values())
        named = [names for names in found if isinstance(names, list)]
        return max(named, key=lambda names: "".join(names).count(" "), default=super().features)

    def outputs(self, X: Any) -> MemberOutputs:
        return MemberOutputs([self.output(member, X) for member in self.members.values()])

    def output(self, member: Any, X: Any) -> Array:
        return member_output(member, X, self.classes, votes=self.rule == "vote")

    def chosen(self, kept: Combination) -> dict[str, Any]:
        """The kept members by name, ready to combine as asked."""
        chosen = {self.names[place]: self.members[self.names[place]] for place in kept.weights}
        if not self.task.exclusive:
            return chosen
        for place, (name, member) in zip(kept.weights, chosen.items(), strict=True):
            by_class = place in kept.by_class
            if (kept.rule != "vote") if by_class else not hasattr(member, "predict_proba"):
                raise InputError(
                    f"member {name!r} gives no probabilities, in the model or in the selection. "
                    "Select again from the members' predicted classes, or with --combine vote."
                )
            if kept.rule == "vote" and not by_class:
                chosen[name] = members.naming_top_class(member)
        return chosen

    def voting(self, kept: Combination) -> Any:
        chosen, weights = self.chosen(kept), list(kept.weights.values())
        if kept.intercept:
            scales = np.sign(weights) * np.abs(weights).sum()
            pairs = zip(chosen.items(), scales, strict=True)
            chosen = {name: _rescaled(m, scale, kept.intercept[0]) for (name, m), scale in pairs}
        weights = members.vote_weights(dict(enumerate(map(abs, weights)))).tolist()
        if kept.rule == "mean":
            chosen = members.settle_ties(chosen, self.n_outputs)
        voting = "soft" if kept.rule == "mean" else "hard"
        small = members.fitted_voting(
            chosen, getattr(self.model, "classes_", None), voting, weights
        )
        for name in ("n_jobs", "flatten_transform", "verbose", "feature_names_in_"):
            if hasattr(self.model, name):
                setattr(small, name, getattr(self.model, name))
        return small

    def fitted_members(self) -> dict[str, Any]:
        model = self.model
        fitted = [n for n, _ in model.estimators if not isinstance(model.named_estimators_[n], str)]
        if fitted != [name for name, member in model.estimators if not isinstance(member, str)]:
            raise InputError("a member was set to 'drop' after fitting, which removes nothing.")
        if self.task.discrete and not self.task.exclusive:
            raise InputError(f"a multilabel {type(model).__name__} is not supported.")
        return dict(zip(fitted, model.estimators_, strict=True))


class Voting(NamedMembers):
    """Members that were dropped or have weight 0 are left out."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.rule = "vote" if getattr(model, "voting", None) == "hard" else "mean"
        self.rules = self.rules if self.task.discrete else ("mean", "stack")
        weights = np.ones(len(model.estimators)) if model.weights is None else model.weights
        if min(weights) < 0:
            raise InputError("a member has a negative weight, which is not supported.")
        self.by_name = dict(zip(dict(model.estimators), weights, strict=True))
        self.members = {n: member for n, member in self.fitted_members().items() if self.by_name[n]}

    @property
    def weights(self) -> Array:
        return np.array([self.by_name[name] for name in self.members], float)

    def keep(self, kept: Combination) -> Any:
        return self.voting(kept)


class Stacking(NamedMembers):
    """The smaller model's final estimator is set to the selection's weights, and is not trained."""

    rules = ("mean", "vote", "stack")
    rule = None
    notices = (
        "The final estimator of a Stacking model is left out: a selection replaces it, and the "
        "full pool is the members' plain mean or vote.",
    )

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.members = self.fitted_members()

    def keep(self, kept: Combination) -> Any:
        if kept.rule == "vote":
            if self.model.cv == "prefit" and self.classes != tuple(range(self.n_outputs)):
                raise InputError("prefit members cannot vote. Select again with --combine mean.")
            return self.voting(kept)
        chosen, small = self.chosen(kept), copy.copy(self.model)
        small.estimators, small.estimators_ = list(chosen.items()), list(chosen.values())
        small.named_estimators_, small.passthrough = Bunch(**chosen), False
        small.stack_method = "predict_proba" if self.task.exclusive else "predict"
        small.stack_method_ = [small.stack_method] * len(chosen)
        small.final_estimator_ = _final_estimator(kept, self.n_outputs)
        return small


def _rescaled(regressor: Any, scale: float, shift: float) -> Any:
    """A regressor that predicts ``scale * prediction + shift``."""
    wrapper = TransformedTargetRegressor(transformer=StandardScaler()).fit([[0], [1]], [0, 1])
    wrapper.regressor = wrapper.regressor_ = regressor
    wrapper.transformer_.scale_[:], wrapper.transformer_.mean_[:] = scale, shift
    return wrapper


def _final_estimator(kept: Combination, n_outputs: int) -> Any:
    """A fitted estimator that combines the members' columns. Two classes have one column each."""
    weights = np.array(list(kept.weights.values()))
    weights = weights if kept.intercept else weights / weights.sum()
    intercept = np.array(kept.intercept or np.zeros(n_outputs))
    if n_outputs == 1:
        linear = LinearRegression()
        linear.coef_, linear.intercept_ = weights, intercept[0]
        return linear
    binary = n_outputs == 2
    identity = np.eye(1 if binary else n_outputs)
    mixing, floor = np.kron(weights, identity), max(kept.floor, members.LEAN)
    # This adds the floor to every probability, and to its complement.
    ends = np.outer([-floor, 1 + floor], np.ones(mixing.shape[1 if kept.intercept else 0]))
    steps = [MinMaxScaler().fit(ends), FunctionTransformer(logit if binary else np.log)]
    if not kept.intercept:
        # The softmax of the logarithms of the mean is the mean.
        steps.insert(0, FunctionTransformer(np.dot, kw_args={"b": mixing.T}))
    logistic, intercept = LogisticRegression(), intercept - members.LEAN * np.arange(n_outputs)
    logistic.classes_, logistic.coef_ = np.arange(n_outputs), mixing if kept.intercept else identity
    logistic.intercept_ = np.diff(intercept) if binary else intercept
    return make_pipeline(*steps, logistic)


class ModelDict(NamedMembers):
    """Fitted models by name. Each takes the columns that it was fitted on."""

    rules = ("mean", "vote", "stack")
    rule = None

    def __init__(self, model: dict[Any, Any]) -> None:
        super().__init__(model)
        self.members = {str(name): member for name, member in model.items()}
        if others := [name for name, m in self.members.items() if not hasattr(m, "predict")]:
            raise InputError(f"{examples(others)} in the dict has no predict method.")
        classes = {name: getattr(m, "classes_", ()) for name, m in self.members.items()}
        for name, member in self.members.items():
            if not len(classes[name]) and hasattr(member, "get_params") and is_classifier(member):
                raise InputError(f"{name!r} in the dict is not fitted.")
        own = [np.asarray(found).tolist() for found in classes.values()]
        if any(own) != all(own):
            raise InputError("the dict holds both classifiers and regressors.")
        # Beside models that know the classes, one that knows 0, 1 and so on knows positions.
        named = sort_classes(c for found in own if found != list(range(len(found))) for c in found)
        coded = [found for found in own if found != list(range(len(named)))]
        self._classes = sort_classes(label for found in coded for label in found)

    @property
    def task(self) -> Task:
        return CLASSIFICATION if self._classes else REGRESSION

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self._classes or None

    @property
    def n_outputs(self) -> int:
        return len(self._classes) or 1

    @property
    def features(self) -> None:
        return None

    def output(self, member: Any, X: Any) -> Array:
        names = input_features(member)
        if isinstance(names, list) and hasattr(X, "columns"):
            found = match_names(names, list(map(str, X.columns)))
            X = X[list(found.values())] if len(found) == len(names) else X
        return super().output(member, X)

    def keep(self, kept: Combination) -> Any:
        items = list(self.model.items())
        return dict(items[place] for place in kept.weights)
