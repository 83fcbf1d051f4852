"""A step whose cost is counted once is also run once."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import prune_cli

VALUES, Y = make_classification(500, 6, n_informative=4, random_state=0)
X = pd.DataFrame(VALUES * 50, columns=list("abcdef"))
COSTS = pa.table(
    {
        "model": ["linear", "bayes", "tree", "bare", "scaler"],
        "per_call": [0] * 5,
        "per_row": [1, 2, 3, 3, 5],
        "needs": ["scaler", "scaler", "scaler", "", ""],
    }
)


@pytest.fixture
def models():
    """Each is a copy of its own, as if loaded from a file. One step works in place."""
    fitted = {
        "linear": make_pipeline(StandardScaler(), MinMaxScaler(copy=False), LogisticRegression()),
        "bayes": make_pipeline(StandardScaler(), "passthrough", GaussianNB()),
        "tree": make_pipeline(StandardScaler(), DecisionTreeClassifier(min_samples_leaf=10)),
        "bare": DecisionTreeClassifier(max_depth=3),
    }
    return {name: pickle.loads(pickle.dumps(m.fit(X[:200], Y[:200]))) for name, m in fitted.items()}


@pytest.fixture
def scaled_rows(monkeypatch):
    """The number of rows in each call of any scaler."""
    counts, transform = [], StandardScaler.transform

    def counted(self, rows):
        counts.append(len(rows))
        return transform(self, rows)

    monkeypatch.setattr(StandardScaler, "transform", counted)
    return counts


def exported(models, make):
    pool = prune_cli.extract(models, X, Y)
    if make == "select":
        chosen = prune_cli.select(pool, costs=COSTS, method="top", size=4, folds=0)
    else:
        chosen = prune_cli.cascade(pool, costs=COSTS, mean_cost=9, keep=list(models), folds=0)
    exec(prune_cli.export(chosen), served := {})
    return served["predict"]


def whole_pipelines(predict, models):
    functions = {name: model.predict_proba for name, model in models.items()}
    return predict(functions, X, details=True)["probabilities"]


@pytest.mark.parametrize("make", ["select", "cascade"])
def test_the_scaler_runs_once_and_the_result_is_the_same(models, scaled_rows, make):
    predict = exported(models, make)
    expected = whole_pipelines(predict, models)
    scaled_rows.clear()
    found = predict(models, X[X.columns[::-1]], details=True)["probabilities"]
    assert len(scaled_rows) == 1
    np.testing.assert_allclose(found, expected)


def test_a_step_that_was_refitted_is_no_longer_shared(models, scaled_rows):
    predict = exported(models, "select")
    predict(models, X)
    models["bayes"].fit(X[200:] + 30, Y[200:])
    expected = whole_pipelines(predict, models)
    scaled_rows.clear()
    found = predict(models, X, details=True)["probabilities"]
    assert len(scaled_rows) == 2
    np.testing.assert_allclose(found, expected)
