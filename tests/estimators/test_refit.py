import pickle
from functools import cache

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeRegressor

from prune_cli import PruneError, extract, select, shrink
from prune_cli.estimators import refit
from prune_cli.estimators.subtrees import cut_subtrees
from tests.fitted import HELD_OUT, TRAIN, data, fitted, held_out, save_pickle, save_table


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(refit, "MIXED_ROWS", 10_000)


def five_of(model, X, y):
    return select(extract(model, X, y), method="top", size=5, folds=0)


@cache
def forest():
    X, y = make_classification(3000, 8, n_informative=6, n_classes=3, random_state=0)
    model = ensemble.RandomForestClassifier(40, random_state=0).fit(X[:800], y[:800])
    return model, five_of(model, X[800:1000], y[800:1000]), X[:800], X[1000:]


def test_refitted_trees_imitate_the_forest_with_valid_probabilities():
    model, selection, rows, X = forest()
    before = model.predict(X)
    plain, refitted = shrink(model, selection), shrink(model, selection, refit=rows)
    assert (refitted.predict(X) != before).mean() < 0.8 * (plain.predict(X) != before).mean()
    for tree in refitted.estimators_:
        assert tree.tree_.value.min() >= 0 and np.allclose(tree.tree_.value.sum(axis=2), 1)
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize("most", [8_000, 30_000])
def test_limits_are_met_closely(most):
    model, selection, rows, _ = forest()
    assert (
        0.85 * most
        < len(pickle.dumps(shrink(model, selection, refit=rows, max_bytes=most)))
        <= most
    )
    small = shrink(model, selection, refit=rows, max_leaves=most // 100)
    assert 0.95 * most / 100 <= sum(tree.get_n_leaves() for tree in small) <= most / 100


def test_cuts_are_scikit_learns_cost_complexity_pruning():
    X, y = make_friedman1(300, random_state=0)
    tree = DecisionTreeRegressor(random_state=0).fit(X, y)
    for alpha in (0.02, 0.2, 2):
        pruned = DecisionTreeRegressor(random_state=0, ccp_alpha=alpha).fit(X, y)
        weights = [tree.tree_.weighted_n_node_samples]
        ((small, nodes),) = cut_subtrees([tree], weights, pruned.get_n_leaves())
        np.testing.assert_allclose(small.predict(X), pruned.predict(X))
        assert (small.apply(X) == nodes[tree.apply(X)]).all()
        assert (small.get_depth(), small.tree_.node_count) == (
            pruned.get_depth(),
            pruned.tree_.node_count,
        )


def test_a_regressor_with_missing_values():
    X, y = make_friedman1(1500, 5, random_state=0)
    X[::7, 2] = np.nan
    model = ensemble.ExtraTreesRegressor(40, random_state=0).fit(X[:500], y[:500])
    selection, new = five_of(model, X[500:700], y[500:700]), X[700:]
    plain, refitted = (
        shrink(model, selection, refit=rows).predict(new) for rows in (None, X[:500])
    )
    assert np.std(refitted - model.predict(new)) < 0.85 * np.std(plain - model.predict(new))


@pytest.mark.parametrize("name", ["bagging-feature-subsets", "pipeline-mixed"])
def test_the_command_reports_the_written_models_own_score(prune, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (X, y), model = data(3, name.endswith("mixed")), save_pickle(fitted(name), tmp_path / "m.pkl")
    rows, test = (save_table(tmp_path / f"{r.start}.csv", X[r], y[r]) for r in (TRAIN, HELD_OUT))
    options = "--trust-pickle", "--target", "species"
    prune("extract", model, test, *options, "-o", "pool.parquet")
    prune("select", "pool.parquet", "--method", "top", "--size", 4, "--folds", 0, "-o", "kept.json")
    command = "shrink", model, "kept.json", *options, "--refit", rows, "--max-bytes", 12_000
    assert "For its own score" in prune(*command, "-o", "first.pkl").stderr
    assert "optimistic" in prune(*command, "-o", "s.pkl", "--verify", rows).stderr
    report = prune.json(*command, "-o", "s.pkl", "--verify", test)
    written = (tmp_path / "s.pkl").read_bytes()
    assert written == (tmp_path / "first.pkl").read_bytes()
    assert len(written) <= 12_000 and b"prune_cli" not in written
    score = report["verification"]["scores"][0]
    assert score["after"] == pickle.loads(written).score(X[HELD_OUT], y[HELD_OUT]) > 0.5
    assert score["before"] == fitted(name).score(X[HELD_OUT], y[HELD_OUT])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hist", {}, "training a smaller model does as well"),
        ("bagging-neighbors", {}, "Bagging of trees"),
        ("forest", {"max_bytes": 500}, "no room"),
        ("forest", {"max_leaves": 50, "refit": None}, "need --refit"),
    ],
)
def test_refusals(name, options, message):
    X, y = held_out()
    selection = select(extract(fitted(name), X, y), method="greedy", size=2, folds=0)
    with pytest.raises(PruneError, match=message):
        shrink(fitted(name), selection, **{"refit": X} | options)
