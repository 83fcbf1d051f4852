"""Voting, Stacking and dicts, whose members are matched to a selection by name."""

import pickle
from functools import cache

import numpy as np
import pytest
import xgboost
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from prune_cli import PruneError, apply, extract, from_arrays, select, shrink
from tests.api.test_shrink import assert_predicts_as_applied
from tests.fitted import NAMES, codes, data

MEMBERS = [
    ("linear", LogisticRegression()),
    ("bayes", GaussianNB()),
    ("near", KNeighborsClassifier()),
]


def pools(members, X, y, method):
    """Out-of-fold predictions, and those of the members fitted on every row."""
    folded = {name: cross_val_predict(m, X, y, cv=3, method=method) for name, m in members}
    whole = {name: getattr(clone(m).fit(X, y), method)(X) for name, m in members}
    return from_arrays(folded, y), from_arrays(whole, y)


@cache
def member_pools(method, n_classes):
    return pools(MEMBERS, *data(n_classes), method)


@cache
def combined(kind, n_classes):
    return kind(MEMBERS).fit(*data(n_classes))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("kind", "method", "combine"),
    [
        (ensemble.VotingClassifier, "predict_proba", "mean"),
        (ensemble.VotingClassifier, "predict", None),
        (ensemble.StackingClassifier, "predict_proba", "mean"),
        (ensemble.StackingClassifier, "predict_proba", "stack"),
        (ensemble.StackingClassifier, "predict_proba", "vote"),
    ],
)
def test_a_selection_from_out_of_fold_predictions(kind, method, combine, n_classes):
    X = data(n_classes)[0]
    folded, whole = member_pools(method, n_classes)
    selection = select(folded, method="blend", size=2, combine=combine, folds=0)
    small = shrink(combined(kind, n_classes), selection)
    assert type(small) is (ensemble.VotingClassifier if combine == "vote" else kind)
    assert {*small.named_estimators_} == {*selection.names}
    assert b"prune_cli" not in pickle.dumps(small)
    assert_predicts_as_applied(small, selection, whole, X)


@pytest.mark.parametrize("kind", [ensemble.VotingRegressor, ensemble.StackingRegressor])
def test_a_stacked_regression(kind):
    X, members = data(2)[0], [("ridge", Ridge()), ("near", KNeighborsRegressor())]
    folded, whole = pools(members, X, y := X["size 0"] * X["size 1"], "predict")
    selection = select(folded, combine="stack", size=2, folds=0)
    small = shrink(kind(members).fit(X, y), selection)
    assert type(small) is kind
    np.testing.assert_allclose(small.predict(X), apply(selection, whole)["prediction"], atol=1e-5)


def test_a_member_without_probabilities_cannot_be_averaged():
    X, y = data(2)
    selection = select(pools(MEMBERS, X, y, "predict_proba")[0], size=3, folds=0)
    model = ensemble.VotingClassifier([("linear", RidgeClassifier()), *MEMBERS[1:]]).fit(X, y)
    with pytest.raises(PruneError, match="'linear' gives no probabilities"):
        shrink(model, selection)


def test_a_dict_of_models_with_their_own_columns_and_classes():
    X, y = data(3)
    models = {
        "narrow": LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1).fit(
            X[["size 3", "size 1"]], y
        ),
        "coded": xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, codes(y)),
        "partial": GaussianNB().fit(X[y != "ant"], y[y != "ant"]),
    }
    pool = extract(models, X, y)
    assert pool.models == tuple(models) and pool.classes == tuple(NAMES)
    narrow, coded, partial = pool.load(scores=True).scores
    np.testing.assert_allclose(narrow, models["narrow"].predict_proba(X[["size 3", "size 1"]]))
    np.testing.assert_allclose(coded, models["coded"].predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(partial[:, 1:], models["partial"].predict_proba(X))
    for options in ({"size": 1}, {"size": 3}, {"combine": "vote"}, {"combine": "stack"}):
        selection = select(pool, **{"method": "top", "size": 3, "folds": 0} | options)
        assert_predicts_as_applied(shrink(models, selection), selection, pool, X)
