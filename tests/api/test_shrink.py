"""`extract` and `shrink` on live objects. The reference is always the library's own predict."""

import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pyarrow as pa
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from prune_cli import PruneError, apply, extract, select, shrink
from prune_cli.core.selection import WeightedModel
from prune_cli.estimators import extract as extracting
from prune_cli.selectors.registry import METHODS
from tests.fitted import BOOSTERS, NAMES, TRAIN, VOTERS, codes, data, extracted, fitted, held_out

pytestmark = pytest.mark.usefixtures("short_searches")

QUICK = {"folds": 0, "generations": 3, "population": 6}
QUIET = {"verbose": -1, "n_jobs": 1}


def assert_predicts_as_applied(small, selection, pool, X):
    applied, predicted = apply(selection, pool), np.ravel(small.predict(X))
    if predicted.dtype.kind == "i" and isinstance(selection.classes[0], str):
        predicted = NAMES[predicted]
    assert predicted.tolist() == applied["prediction"].to_pylist()
    if "probabilities" in applied.column_names:
        expected = applied["probabilities"].to_pylist()
        np.testing.assert_allclose(small.predict_proba(X), expected, atol=1e-5)


def by_hand(pool, weights, **changes):
    members = tuple(WeightedModel(pool.models[place], weight) for place, weight in weights.items())
    return replace(select(pool, size=1, **QUICK), models=members, **changes)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", VOTERS)
def test_weights_and_rules_are_honored(name, n_classes):
    model, X = fitted(name, n_classes), held_out(name, n_classes)[0]
    pool = extracted(name, n_classes)
    before = model.predict(X)
    for options in (
        {"size": 4, "method": "top"},
        {"method": "blend"},
        {"method": "greedy", "steps": 6},
        {"method": "blend", "combine": "vote"},
        {"published": True},
    ):
        selection = select(pool, **QUICK, **options)
        assert_predicts_as_applied(shrink(model, selection), selection, pool, X)
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["forest", "bagging-feature-subsets", "adaboost"])
def test_every_method_can_be_shipped(name, method):
    model, X, pool = fitted(name), held_out()[0], extracted(name, 3)
    selection = select(pool, method=method, max_size=4, **QUICK)
    small = shrink(model, selection)
    assert type(small) is type(model)
    assert len(small.estimators_) == len(selection.models)
    assert_predicts_as_applied(small, selection, pool, X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_any_rounds_with_any_weights(name, n_classes):
    model, X = fitted(name, n_classes), held_out(name, n_classes)[0]
    pool, before = extracted(name, n_classes), model.predict_proba(X)
    everything = by_hand(pool, dict.fromkeys(range(pool.n_models), 1.0))
    assert_predicts_as_applied(model, everything, pool, X)
    for selection in (select(pool, folds=0), by_hand(pool, {pool.n_models - 1: 2.5, 1: -0.3})):
        small = shrink(model, selection)
        assert type(small) is type(model)
        assert_predicts_as_applied(small, selection, pool, X)
    assert (model.predict_proba(X) == before).all()


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(n_estimators=8, loss="exponential"),
        xgboost.XGBClassifier(n_estimators=8, objective="multi:softmax", num_class=2, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=8, objective="multiclass", num_class=2, **QUIET),
    ],
)
def test_other_links_become_log_odds(model):
    X, y = data(2)
    model.fit(X[TRAIN], codes(y[TRAIN]))
    pool = extract(model, X, codes(y))
    selection = select(pool, folds=0)
    assert_predicts_as_applied(shrink(model, selection), selection, pool, X)


def test_the_awkward_models_are_awkward():
    for n_classes in (2, 3):
        missed = fitted("bagging-missed-class", n_classes).estimators_
        assert min(len(member.classes_) for member in missed) < n_classes
        adaboost = fitted("adaboost-stopped-early", n_classes)
        assert 1 < len(adaboost.estimators_) < len(adaboost.estimator_weights_)
        stopped = fitted("xgboost-stopped-early", n_classes)
        rounds = extract(stopped, *held_out("", n_classes)).n_models
        assert rounds == stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()


def test_adaboost_votes_with_its_own_weights():
    model, (X, y) = fitted("adaboost"), held_out()
    pool = extract(model, X, y)
    assert pool.model_weights == tuple(model.estimator_weights_)
    assert select(pool, method="top").estimate.full == pytest.approx(model.score(X, y))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("family", ["bagging", "voting"])
def test_a_vote_follows_the_probabilities_where_predict_does_not(family):
    X, y = data(3)
    svms = [(f"svm{c}", SVC(C=c, probability=True, random_state=0)) for c in (0.05, 0.1, 1)]
    model = ensemble.VotingClassifier(svms, voting="soft")
    if family == "bagging":
        model = ensemble.BaggingClassifier(svms[0][1], 3, random_state=0)
    pool = extract(model.fit(X[TRAIN], y[TRAIN]), X, y)
    selection = select(pool, method="top", size=3, combine="vote", folds=0)
    assert_predicts_as_applied(shrink(model, selection), selection, pool, X)


def test_weights_that_cannot_be_repeats_name_the_flag():
    pool = extract(fitted("bagging-neighbors"), *held_out())
    with pytest.raises(PruneError, match="select --equal-weights"):
        shrink(fitted("bagging-neighbors"), by_hand(pool, {0: 1, 1: np.pi}))


@pytest.mark.parametrize("combine", ["mean", "vote"])
@pytest.mark.parametrize("name", ["forest", "forest-with-fractions", "bagging-feature-subsets"])
def test_trees_carry_any_weights_and_can_be_shrunk_again(name, combine):
    model, (X, y) = fitted(name), held_out()
    for weights in ({0: 0.1, 3: 0.2, 4: 0.3, 7: np.pi / 9}, {0: 1, 1: 2, 2: 3}, {1: 1, 2: 1}):
        pool = extract(model, X, y)
        selection = by_hand(pool, weights, combine=combine)
        model = shrink(model, selection)
        assert len(model.estimators_) == len(weights) and model.predict_proba(X).max() <= 1
        assert_predicts_as_applied(model, selection, pool, X)


@pytest.mark.parametrize("name", ["forest", "bagging-neighbors", "hist", "xgboost", "lightgbm"])
def test_a_twin_fitted_on_other_samples_is_another_model(name):
    X, y = held_out()
    selection = select(extracted(name, 3), size=2, **QUICK)
    twin = (VOTERS | BOOSTERS)[name]().fit(X, codes(y) if name == "xgboost" else y)
    with pytest.raises(PruneError, match="made from another model"):
        shrink(twin, selection)


@pytest.mark.parametrize("name", VOTERS | BOOSTERS)
def test_names_survive_pickling_and_predicting(name):
    X, y = held_out(name)
    names = extracted(name, 3).models
    assert extract(pickle.loads(pickle.dumps(fitted(name))), X[:9], y[:9]).models == names


def test_a_pipelines_earlier_steps_are_part_of_the_model():
    X, y = data(3)
    first = make_pipeline(StandardScaler(), ensemble.ExtraTreesClassifier(5)).fit(X, y)
    second = make_pipeline(StandardScaler().fit(2 * X), first[-1])
    with pytest.raises(PruneError, match="made from another model"):
        shrink(second, select(extract(first, X, y), **QUICK))


def test_a_selection_with_reordered_classes_is_refused():
    selection = select(extract(fitted("forest"), *held_out()), **QUICK)
    with pytest.raises(PruneError, match="its classes are"):
        shrink(fitted("forest"), replace(selection, classes=selection.classes[::-1]))


@pytest.mark.parametrize("name", ["forest", "voting-soft", "hist", "xgboost", "lightgbm"])
def test_every_container_gives_the_same_predictions(name, monkeypatch):
    X, y = held_out()
    expected = extracted(name, 3).load(scores=True).scores
    shuffled = X.iloc[:, ::-1].assign(extra="x")
    monkeypatch.setattr(extracting, "BLOCK_BYTES", 30_000)
    for given in (shuffled, pa.table(shuffled), X.to_numpy(), X.to_numpy().tolist()):
        found = extract(fitted(name), given, y).load(scores=True).scores
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_sparse_samples_and_a_search():
    X, y = data(3)
    X = sparse.coo_matrix(X.to_numpy())
    search = GridSearchCV(ensemble.BaggingClassifier(), {"max_features": [3]}, cv=2).fit(X, y)
    pool = extract(search, X, y)
    selection = select(pool, **QUICK)
    assert_predicts_as_applied(shrink(search, selection), selection, pool, X)


def test_classes_name_the_codes():
    X, y = data(3)
    model = ensemble.ExtraTreesClassifier(5, random_state=0).fit(X[TRAIN], 2 - codes(y[TRAIN]))
    with pytest.raises(PruneError, match="--classes"):
        extract(model, X, y)
    pool = extract(model, X, y, classes=NAMES[::-1])
    selection = select(pool, **QUICK)
    predicted = NAMES[::-1][shrink(model, selection).predict(X)]
    assert predicted.tolist() == apply(selection, pool)["prediction"].to_pylist()


def test_stale_training_scores_are_dropped():
    X, y = data(2)
    model = ensemble.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    small = shrink(model, select(extract(model, X, y), method="top", size=2, folds=0))
    assert small.n_estimators == 2 and not hasattr(small, "oob_score_")
    assert hasattr(model, "oob_score_")


class Stubborn(ensemble.RandomForestClassifier):
    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


class Tilted(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (ensemble.RandomForestClassifier(), None, "not fitted"),
        (make_pipeline(StandardScaler(), ensemble.AdaBoostClassifier()), None, "not fitted"),
        (xgboost.XGBClassifier(), None, "not fitted"),
        (lightgbm.LGBMClassifier(), None, "not fitted"),
        ({"model": 1}, None, "has no predict method"),
        ({"model": LogisticRegression()}, None, "not fitted"),
        (
            CalibratedClassifierCV(ensemble.BaggingClassifier(), cv=2),
            lambda y: y,
            "FrozenEstimator",
        ),
        (LogisticRegression(), lambda y: y, "LogisticRegression is not a supported ensemble"),
        (ensemble.RandomForestRegressor(2), lambda y: np.c_[y, y], "several targets"),
        (
            ensemble.GradientBoostingRegressor(loss="quantile", n_estimators=2),
            lambda y: y,
            "no quantile",
        ),
        (
            lightgbm.LGBMRegressor(reg_sqrt=True, n_estimators=2, **QUIET),
            lambda y: y,
            "not supported",
        ),
        (
            xgboost.XGBRegressor(objective="binary:logistic", n_estimators=2),
            lambda y: y > 0,
            "Give its booster",
        ),
        (ensemble.RandomForestClassifier(2), lambda y: np.c_[y, y], "several targets"),
        (xgboost.XGBClassifier(n_estimators=2), lambda y: np.c_[y > 0, y > 1], "multilabel"),
        (xgboost.XGBRFClassifier(n_estimators=3), lambda y: y, "single round"),
        (xgboost.XGBClassifier(n_estimators=2, booster="gblinear"), lambda y: y, "no rounds"),
        (
            lightgbm.LGBMClassifier(objective="ova", n_estimators=2, **QUIET),
            lambda y: y,
            "not supported",
        ),
        (ensemble.RandomForestClassifier(2), lambda y: 0 * y, "single class"),
        (Stubborn(3), lambda y: y, "do not recombine"),
        (Tilted(3), lambda y: y, "do not recombine"),
    ],
)
def test_models_that_cannot_be_pruned(model, target, message):
    X, y = data(3)
    if target:
        model.fit(X, target(codes(y)))
    with pytest.raises(PruneError, match=message):
        extract(model, X, codes(y))


def test_labels_must_match_the_samples():
    X, y = held_out()
    with pytest.raises(PruneError, match="299 labels are given for 300 samples"):
        extract(fitted("forest"), X, y[1:])
