"""The pages that start from fitted models, or train them."""

import pickle
import re
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import prune_cli
from prune_cli.estimators import refit
from tests.docs.page import Page
from tests.docs.stand_ins import write_tables

pytestmark = pytest.mark.usefixtures("clone")


def kept_names():
    return prune_cli.load("selection.json").names


def applied(prune, pool):
    """The classes that `prune apply` predicts with the saved selection."""
    prune("apply", "selection.json", pool, "-o", "applied.parquet")
    return pd.read_parquet("applied.parquet")["prediction"].tolist()


def test_models(prune, monkeypatch):
    X, y = load_digits(return_X_y=True, as_frame=True)
    rows = np.split(np.random.default_rng(0).permutation(len(y)), [900, 1400])
    parts = zip(("train", "val", "test"), rows, strict=True)
    digits = {name: (X.iloc[own], y.iloc[own]) for name, own in parts}
    write_tables(digits, "digit")
    models = {
        "forest": RandomForestClassifier(random_state=0).fit(*digits["train"]),
        "linear": LogisticRegression(tol=0.01).fit(*digits["train"]),
        "neighbors": KNeighborsClassifier(15).fit(*digits["train"]),
    }
    monkeypatch.setattr(refit, "MIXED_ROWS", 2_000)

    with Page("docs/models.md", same_figures=False) as page:
        a_folder_of_models_becomes_one_file(page, prune, digits, models)
        a_dict_of_models_becomes_a_voting_classifier(page, digits, models)
        one_forest_becomes_a_smaller_forest(page, prune, digits, models["forest"])
        a_booster_that_was_trained_on_a_sparse_matrix(page)
        a_forest_is_refitted_within_its_bytes(page)


def a_folder_of_models_becomes_one_file(page, prune, digits, models):
    Path("models").mkdir()
    for name, model in models.items():
        joblib.dump(model, f"models/{name}.joblib")
    booster = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(*digits["train"])
    booster.save_model("models/xgboost.json")
    booster = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(*digits["train"])
    booster.booster_.save_model("models/lightgbm.txt")

    extracted, _, shrunk = page.run("prune extract models/")

    X_val, _ = digits["val"]
    kept, ensemble = kept_names(), joblib.load("ensemble.joblib")
    assert f"Wrote: 5 models on {len(X_val)} samples to val.parquet" in extracted.stderr
    assert f"VotingClassifier with {len(kept)} of 5 members" in shrunk.stderr
    assert len(ensemble.estimators_) == len(kept) <= 3
    assert ensemble.predict(X_val).tolist() == applied(prune, "val.parquet")
    assert b"prune_cli" not in Path("ensemble.joblib").read_bytes()


def a_dict_of_models_becomes_a_voting_classifier(page, digits, models):
    X_val, y_val = digits["val"]
    page.names |= {"models": models, "X_val": X_val, "y_val": y_val}

    page.run("prune_cli.shrink")

    selection, ensemble = page.names["selection"], page.names["ensemble"]
    assert isinstance(ensemble, VotingClassifier)
    expected = np.average(
        [models[name].predict_proba(X_val) for name in selection.names],
        weights=[model.weight for model in selection.models],
        axis=0,
    )
    np.testing.assert_allclose(ensemble.predict_proba(X_val), expected, atol=1e-6)


def one_forest_becomes_a_smaller_forest(page, prune, digits, forest):
    joblib.dump(forest, "forest.joblib")

    *_, shrunk = page.run("prune extract forest.joblib")

    small = joblib.load("small.joblib")
    assert isinstance(small, RandomForestClassifier)
    assert len(small) == len(kept_names()) < len(forest)
    assert small.predict(digits["val"][0]).tolist() == applied(prune, "val.parquet")
    before, after = (model.score(*digits["test"]) for model in (forest, small))
    assert re.search(rf"Members +{len(forest)} +{len(small)} ", shrunk.stdout)
    assert re.search(rf"accuracy +{before:.2%} +{after:.2%} +{after:.2%}", shrunk.stdout)


def a_booster_that_was_trained_on_a_sparse_matrix(page):
    X = np.random.default_rng(0).integers(2, size=(300, 4)).astype(float)
    y = (X[:, :3].sum(axis=1) > 1).astype(int)
    booster = xgboost.XGBClassifier(n_estimators=5, n_jobs=1)
    booster.fit(sparse.csr_matrix(X[:200]), y[:200]).save_model("booster.json")
    X_val, y_val = X[200:], y[200:]
    sparse.save_npz("val.npz", sparse.csr_matrix(X_val))
    pd.DataFrame({"label": y_val}).to_csv("val_labels.csv", index=False)
    write_tables({"val": (pd.DataFrame(X_val, columns=list("abcd")), y_val)}, "churn")

    page.run("--zeros missing", replacing={"val_labels.csv -o val": "val_labels.csv -o sparse"})

    # The rounds' margins add up to the model's own on the sparse matrix, and not on the array.
    right = booster.predict(sparse.csr_matrix(X_val), output_margin=True)
    misread = booster.predict(X_val, output_margin=True)
    assert np.ptp(right - misread) > 1
    for path in ("sparse.parquet", "val.parquet"):
        total = pd.read_parquet(path).filter(regex="^round").sum(axis=1).to_numpy()
        np.testing.assert_allclose(total - total[0], right - right[0], atol=1e-5)


def a_forest_is_refitted_within_its_bytes(page):
    # Noisy labels grow trees large enough that the page's limit has to cut them.
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(5_000, 3)), columns=list("abc"))
    y = np.where(X.a + rng.normal(size=len(X)) > 0, "oak", "ash")
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=400, random_state=0)
    forest = RandomForestClassifier(10, random_state=0).fit(X_train, y_train)
    pool = prune_cli.extract(forest, X_test[:200], y_test[:200])
    selection = prune_cli.select(pool, method="top", size=5, folds=0)
    assert len(pickle.dumps(prune_cli.shrink(forest, selection))) > 500_000
    joblib.dump(forest, "forest.joblib")
    prune_cli.save(selection, "selection.json")
    test = X_test[200:], y_test[200:]
    write_tables({"train": (X_train, y_train), "test": test}, "digit")

    (shrunk,) = page.run("--refit")

    tiny = joblib.load("tiny.joblib")
    assert Path("tiny.joblib").stat().st_size <= 500_000
    assert (type(tiny), len(tiny)) == (RandomForestClassifier, 5)
    np.testing.assert_allclose(tiny.predict_proba(test[0]).sum(axis=1), 1)
    assert tiny.score(*test) > forest.score(*test) - 0.05
    assert re.search(rf"accuracy .* {tiny.score(*test):.2%}", shrunk.stdout)


def test_training(prune):
    X, y = load_wine(return_X_y=True, as_frame=True)
    write_tables({"wine": (X, y)}, "cultivar")
    with Page("docs/training.md") as page:
        trained, *_ = page.run("prune train")
        assert trained.stderr == page.shown
        small = pickle.loads(Path("small.pkl").read_bytes())
        assert len(small.estimators_) == len(kept_names()) < 100
        test_rows = pd.read_parquet("test.parquet")["id"]
        assert small.predict(X.iloc[test_rows]).tolist() == applied(prune, "test.parquet")

        page.run("BoostedSVM")
        X, y, model, portable = (page.names[name] for name in ("X", "y", "model", "portable"))
        assert model.score(X, y) > 0.9
        assert len(page.names["reduced"]) < len(X) / 2
        assert set(y[model.important_rows_]) == set(y)
        assert portable.predict(X).tolist() == model.predict(X).tolist()
        assert b"prune_cli" not in pickle.dumps(portable)


def test_the_scikit_learn_estimators():
    with Page("docs/scikit-learn.md") as page:
        (first,) = page.run("PrunedClassifier")
        assert first.stdout == page.shown
        prefixes = {"GridSearchCV": "candidate_", "optuna": "trial_", "prefit": "epoch_"}
        for words, prefix in prefixes.items():
            page.run(words)
            model, X, y = (page.names[name] for name in ("model", "X", "y"))
            assert all(name.startswith(prefix) for name in model.named_estimators_)
            assert model.predict(X).shape == y.shape
