"""scikit-learn estimators that cross-validate their members and keep the few that are needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch, _safe_indexing, check_array, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d

from prune_cli.api.apply import apply
from prune_cli.api.predictions import from_arrays
from prune_cli.api.select import select
from prune_cli.core.arrays import Array
from prune_cli.core.errors import PruneError
from prune_cli.core.metrics import metric_names
from prune_cli.core.settings import Settings
from prune_cli.core.task import CLASSIFICATION, REGRESSION, Task
from prune_cli.estimators.families.base import class_positions
from prune_cli.estimators.families.sklearn_named import member_output

_OPTIONS = ("method", "size", "max_size", "tolerance", "costs", "max_cost", "combine")
# Scorers that `select` has under another name. Its own metrics are far quicker to search on.
_SCORERS = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "matthews_corrcoef": "mcc",
    "neg_brier_score": "brier",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_error": "rmse",
    "neg_root_mean_squared_log_error": "rmsle",
}

_PARAMETERS = """Parameters
    ----------
    estimators : list of (str, estimator)
        The members, unfitted, as in scikit-learn's Voting models. ``"drop"`` leaves one out, and
        ``set_params`` reaches into each by its name.
    cv : int, splitter or iterable of (train, test), default 5
        Gives the out-of-fold predictions. A row that is never tested takes no part in the
        selection, and one that is tested several times counts once in all.
    scoring : str or callable, optional
        A metric of `select`, the name of a scikit-learn scorer, a scorer or a metric function.
    method : str, optional
        The method of `select`.
    size, max_size : int, optional
        Keep exactly, or at most, this many members.
    tolerance : float, optional
        Keep the fewest members that score within this of them all.
    costs : mapping of str to float, optional
        Each member's cost.
    max_cost : float, optional
        The most that the kept members may cost together.
    combine : {"mean", "vote", "stack"}, optional
        How the kept members combine.
    tune_threshold : bool, default False
        Fit a decision threshold, or ordinal cut points, for the metric.
    settings : Settings, optional
        Any other option of `select`. Those above take precedence.
    n_jobs : int, optional
        How many members to fit at once.

    Attributes
    ----------
    selection_ : Selection
        The kept members, their weights and the estimate of their score.
    estimators_ : list of estimators
        The kept members, refitted on every row. A classifier learns its classes' positions.
    named_estimators_ : Bunch
        The same by name.
"""


class _PrunedEnsemble(BaseEstimator):  # type: ignore[misc]
    _task: Task

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        *,
        cv: Any = 5,
        scoring: Any = None,
        method: str | None = None,
        size: int | None = None,
        max_size: int | None = None,
        tolerance: float | None = None,
        costs: Mapping[str, float] | None = None,
        max_cost: float | None = None,
        combine: str | None = None,
        tune_threshold: bool = False,
        settings: Settings | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.scoring = scoring
        self.method = method
        self.size = size
        self.max_size = max_size
        self.tolerance = tolerance
        self.costs = costs
        self.max_cost = max_cost
        self.combine = combine
        self.tune_threshold = tune_threshold
        self.settings = settings
        self.n_jobs = n_jobs

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{parameters}\n", _PARAMETERS)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cross-validate every member, select, and refit those that are kept.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Whatever the members take. It reaches them unchanged.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            For the members' ``fit``, and for the selection.
        groups : array-like of shape (n_samples,), optional
            Rows that belong together, for ``cv``.

        Returns
        -------
        self
            The fitted estimator.
        """
        members, target = self._members(), self._encode(column_or_1d(y, warn=True))
        weights = None if sample_weight is None else column_or_1d(sample_weight, dtype=float)
        X, target, weights, groups = indexable(X, target, weights, groups)
        splitter = check_cv(self.cv, target, classifier=self._task.exclusive)
        splits = list(splitter.split(X, target, groups))
        run = Parallel(self.n_jobs)
        found = run(
            delayed(self._test)(member, X, target, weights, *split)
            for member in members.values()
            for split in splits
        )
        outputs = {
            name: np.concatenate(found[place * len(splits) :][: len(splits)])
            for place, name in enumerate(members)
        }
        tests = [np.arange(len(target))[test] for _, test in splits]
        try:
            pool = self._pool(outputs, **self._tested_rows(tests, target, weights, groups))
            self.selection_ = select(pool, self.settings, **self._options())
        except PruneError as error:
            raise ValueError(str(error)) from error
        kept = self.selection_.names
        self.estimators_ = run(delayed(_fitted)(members[n], X, target, weights) for n in kept)
        self.named_estimators_ = Bunch(**dict(zip(kept, self.estimators_, strict=True)))
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features that the members saw."""
        return int(self.estimators_[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if they had any."""
        return np.asarray(self.estimators_[0].feature_names_in_)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and if ``deep`` each member and its own, as in ``name__C``."""
        params: dict[str, Any] = super().get_params(deep)
        for name, member in self._listed().items() if deep else ():
            inner = member.get_params() if hasattr(member, "get_params") else {}
            params |= {name: member, **{f"{name}__{key}": value for key, value in inner.items()}}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, members by name, or their parameters."""
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & self._listed().keys():
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # What is valid input is for the kept members to say.
        tags.no_validation = True
        members = [m for m in self._listed().values() if hasattr(m, "__sklearn_tags__")]
        for name in ("allow_nan", "sparse"):
            found = (getattr(get_tags(member).input_tags, name) for member in members)
            setattr(tags.input_tags, name, all(found))
        return tags

    def _listed(self) -> dict[str, Any]:
        """Parameters may hold anything until ``fit``."""
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def _members(self) -> dict[str, Any]:
        listed = self._listed()
        members = {name: member for name, member in listed.items() if member != "drop"}
        if not members or len(listed) != len(self.estimators):
            raise ValueError("estimators must be a list of (name, estimator), with unique names.")
        for name, member in members.items():
            if not isinstance(name, str) or "__" in name or name in self.get_params(deep=False):
                raise ValueError(f"{name!r} cannot name a member: it would clash with a parameter.")
            if is_classifier(member) != self._task.exclusive:
                raise ValueError(f"Member {name!r} is not an estimator for {self._task.name}.")
        return members

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in _OPTIONS}
        metric = self.scoring
        if isinstance(metric, str):
            name = _SCORERS.get(metric, metric.removeprefix("neg_").replace("_", "-"))
            metric = name if name in metric_names() else get_scorer(metric)
        options["metric"] = metric
        options["tune_threshold"] = self.tune_threshold or None
        return {name: value for name, value in options.items() if value is not None}

    def _encode(self, y: Array) -> Array:
        return np.asarray(check_array(y, ensure_2d=False, dtype=float, input_name="y"))

    def _decode(self, target: Array) -> Array:
        return target

    def _output(self, member: Any, X: Any) -> Array:
        return member_output(member, X, None)[:, 0]

    def _test(
        self, member: Any, X: Any, y: Array, weights: Array | None, train: Array, test: Array
    ) -> Array:
        own = None if weights is None else weights[train]
        fitted = _fitted(member, _safe_indexing(X, train), y[train], own)
        return self._output(fitted, _safe_indexing(X, test))

    def _tested_rows(
        self, tests: list[Array], target: Array, weights: Array | None, groups: Any
    ) -> dict[str, Any]:
        """Each test of a row is a sample. A row's tests share its weight, and stay in one fold."""
        rows = np.concatenate(tests)
        counts = np.bincount(rows)[rows]
        described = {"labels": self._decode(target[rows])}
        if weights is not None or counts.max() > 1:
            described["weights"] = (1 if weights is None else weights[rows]) / counts
        if groups is not None or counts.max() > 1:
            described["groups"] = rows if groups is None else np.asarray(groups)[rows]
        return described

    def _pool(self, outputs: dict[str, Array], **described: Any) -> Any:
        classes = getattr(self, "classes_", None)
        return from_arrays(outputs, task=self._task.name, classes=classes, **described)

    def _apply(self, X: Any) -> Any:
        check_is_fitted(self, "estimators_")
        outputs = {name: self._output(member, X) for name, member in self.named_estimators_.items()}
        return apply(self.selection_, self._pool(outputs))

    def predict(self, X: Any) -> Array:
        """The kept members' combined prediction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Classes or values.
        """
        return np.array(self._apply(X)["prediction"].to_numpy())


def _fitted(member: Any, X: Any, y: Array, weights: Array | None) -> Any:
    return clone(member).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


class PrunedClassifier(ClassifierMixin, _PrunedEnsemble):  # type: ignore[misc]
    """A voting classifier that keeps only the members that it needs.

    It selects on the members' out-of-fold predictions, and then fits only the kept ones.

    {parameters}
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> members = [("guess", DummyClassifier()), ("bayes", GaussianNB())]
    >>> model = PrunedClassifier(members, max_size=1).fit(*load_wine(return_X_y=True))
    >>> model.selection_.names
    ['bayes']
    """

    _task = CLASSIFICATION

    def predict(self, X: Any) -> Array:
        predicted = super().predict(X).astype(self.classes_.dtype)
        return np.asarray(self.classes_[class_positions(predicted, self.classes_)])

    def _averages(self) -> bool:
        members = [member for member in self._listed().values() if member != "drop"]
        chosen = getattr(self, "selection_", self if self.combine else self.settings)
        votes = getattr(chosen, "combine", None) == "vote"
        return not votes and all(hasattr(member, "predict_proba") for member in members)

    @available_if(_averages)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The combined probabilities. There are none if the members vote, or one has none.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        values = self._apply(X)["probabilities"].combine_chunks().flatten()
        return np.array(values, float).reshape(-1, len(self.classes_))

    def _encode(self, y: Array) -> Array:
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("PrunedClassifier needs two classes or more; y has only one class.")
        return np.asarray(positions)

    def _decode(self, target: Array) -> Array:
        return np.asarray(self.classes_[target])

    def _output(self, member: Any, X: Any) -> Array:
        output = member_output(member, X, range(len(self.classes_)))
        return self._decode(output) if output.ndim == 1 else output


class PrunedRegressor(RegressorMixin, _PrunedEnsemble):  # type: ignore[misc]
    """A voting regressor that keeps only the members that it needs.

    It selects on the members' out-of-fold predictions, and then fits only the kept ones.

    {parameters}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> members = [("guess", DummyRegressor()), ("linear", LinearRegression())]
    >>> model = PrunedRegressor(members, max_size=1).fit(*load_diabetes(return_X_y=True))
    >>> model.selection_.names
    ['linear']
    """

    _task = REGRESSION
