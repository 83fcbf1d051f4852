"""Smaller Voting and Stacking models convert with skl2onnx, and onnxruntime agrees with `apply`."""

import pickle

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from prune_cli import PrunedClassifier, PrunedRegressor, PruneError, apply, extract, select, shrink
from tests.api.test_shrink import assert_predicts_as_applied
from tests.fitted import HELD_OUT, TRAIN, data


def samples(n_classes):
    X, y = data(n_classes)
    return X.to_numpy(np.float32), y


def classifiers():
    return [
        ("linear", LogisticRegression()),
        ("tree", DecisionTreeClassifier(max_depth=4, random_state=0)),
        ("forest", ensemble.RandomForestClassifier(3, max_depth=4, random_state=0)),
    ]


def regressors():
    return [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=4, random_state=0))]


def converted(model, X):
    # These are slow to import, so only the pytest worker that gets these tests loads them.
    import onnxruntime
    from skl2onnx import to_onnx

    assert b"prune_cli" not in pickle.dumps(model)
    options = {id(model): {"zipmap": False}} if hasattr(model, "classes_") else None
    graph = to_onnx(model, X[:1], options=options).SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, settings, providers=["CPUExecutionProvider"])
    return session.run(None, {"X": X})


def fit(kind, members, X, y):
    if kind is dict:
        return {name: member.fit(X[TRAIN], y[TRAIN]) for name, member in members}
    options = {"voting": "soft", "flatten_transform": False}
    model = kind(members, **(options if kind is ensemble.VotingClassifier else {}))
    return model.fit(X[TRAIN], y[TRAIN])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", [ensemble.VotingClassifier, ensemble.StackingClassifier, dict])
def test_classifiers(kind, n_classes):
    X, y = samples(n_classes)
    model = fit(kind, classifiers(), X, y)
    X, y = X[HELD_OUT], y[HELD_OUT]
    pool = extract(model, X, y)
    choices = [{}, {"combine": "vote"}, {"size": 2, "exclude": True}]
    for options in choices + [{"combine": "stack"}] * (kind is not ensemble.VotingClassifier):
        # Without the linear model, sums of probabilities can tie, and the members lean.
        offered = pool.origin.drop_columns(pool.models[0]) if options.pop("exclude", 0) else pool
        selection = select(offered, **{"method": "blend", "size": 3, "folds": 0} | options)
        small = shrink(model, selection)
        assert_predicts_as_applied(small, selection, pool, X)
        labels, probabilities = converted(small, X)
        # float32 may settle an exact tie otherwise.
        assert np.mean(labels == small.predict(X)) > 0.98
        if selection.combine != "vote":
            np.testing.assert_allclose(probabilities, small.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("combine", ["mean", "stack"])
@pytest.mark.parametrize("kind", [ensemble.VotingRegressor, ensemble.StackingRegressor, dict])
def test_regressors(kind, combine):
    X = samples(2)[0]
    y = X[:, 0] + np.abs(X[:, 1])
    model = fit(kind, regressors(), X, y)
    pool = extract(model, X, y)
    selection = select(pool, size=2, combine=combine, folds=0)
    (found,) = converted(shrink(model, selection), X)
    np.testing.assert_allclose(found.ravel(), apply(selection, pool)["prediction"], atol=1e-4)


def test_models_without_probabilities_vote_or_count_as_certain():
    X, y = samples(3)
    hard = [("ridge", RidgeClassifier()), ("svm", LinearSVC())]
    models = fit(dict, [*hard, classifiers()[1]], X, y)
    pool = extract(models, X, y)
    for combine in ("mean", "stack", "vote"):
        selection = select(pool, method="top", size=3, combine=combine, folds=0)
        small = shrink(models, selection)
        assert_predicts_as_applied(small, selection, pool, X)
    assert np.mean(converted(small, X)[0] == small.predict(X)) > 0.98


def test_pruned_estimators():
    X, y = samples(3)
    model = PrunedClassifier(classifiers(), cv=2, method="blend", size=2).fit(X, y)
    np.testing.assert_allclose(converted(shrink(model), X)[1], model.predict_proba(X), atol=1e-4)
    with pytest.raises(PruneError, match="would not load without prune"):
        shrink({"inner": model}, select(extract({"inner": model}, X, y), size=1, folds=0))
    y = X[:, 0] + np.abs(X[:, 1])
    model = PrunedRegressor(regressors(), cv=2, size=2).fit(X, y)
    np.testing.assert_allclose(converted(shrink(model), X)[0].ravel(), model.predict(X), atol=1e-4)


def test_a_tuned_threshold_goes_with_the_model():
    X, y = samples(2)
    y = np.where(y == "ant", 1, 2)
    members = [("linear", LogisticRegression()), ("near", KNeighborsClassifier())]
    model = PrunedClassifier(members, cv=2, size=2, scoring="f1", tune_threshold=True).fit(X, y)
    small = pickle.loads(pickle.dumps(shrink(model)))
    assert (small.predict(X) == model.predict(X)).all()
    assert (small.predict(X) != small.estimator_.predict(X)).any()
