"""Metrics whose value depends on which class is which."""

import numpy as np
import pytest
from sklearn import metrics as sk

from prune_cli import PruneError, apply, evaluate, from_arrays, load, save, select
from prune_cli.selectors.search.criteria import metric_criterion
from tests.pools import named, soft_pool, training_set, write

pytestmark = pytest.mark.usefixtures("rough_plots", "short_searches")

ALL = {"method": "top", "size": 4, "folds": 2}


def pool_of(classes):
    """A pool with uneven classes, its labels, and the mean of its models' probabilities."""
    scores, positions = soft_pool(4, 300, len(classes))
    rows = (positions != 0) | (np.arange(300) < 100)
    scores, labels = scores[:, rows], np.array(classes)[positions[rows]]
    return from_arrays(scores, labels, classes=classes), labels, scores.mean(axis=0)


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        (["fraud", "ok"], None, "ok"),
        (["fraud", "ok"], "fraud", "fraud"),
        ([0, 1], 0, 0),
        ([1, 2], "1.0", 1),
        ([False, True], "false", False),
        (["cat", "dog", "fox"], "cat", "cat"),
    ],
)
@pytest.mark.parametrize("metric", ["f1", "average-precision"])
def test_the_selection_records_its_class_and_evaluate_uses_it(
    metric, classes, given, expected, tmp_path
):
    pool, labels, mean = pool_of(classes)
    save(select(pool, metric=metric, positive_class=given, **ALL), tmp_path / "s.json")
    selection, column = load(tmp_path / "s.json"), classes.index(expected)
    assert selection.parameters.positive_class == str(expected)
    score = sk.average_precision_score(labels == expected, mean[:, column])
    if metric == "f1":
        score = sk.f1_score(labels == expected, mean.argmax(axis=1) == column)
    assert evaluate(selection, pool).selection == pytest.approx(score)


def test_the_threshold_is_tuned_for_the_named_class():
    pool, labels, mean = pool_of(["fraud", "ok"])
    selection = select(pool, metric="f1", positive_class="fraud", tune_threshold=True, **ALL)
    predicted = apply(selection, pool)["prediction"].to_pylist()
    precision, recall, _ = sk.precision_recall_curve(labels, mean[:, 0], pos_label="fraud")
    best = np.max(2 * precision * recall / (precision + recall + 1e-12))
    assert sk.f1_score(labels, predicted, pos_label="fraud") == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize(
    "command",
    [
        "select p.parquet --method top",
        "diversity p.parquet",
        "compare p.parquet --methods top",
        "cascade p.parquet --mean-cost 2 --folds 2",
        "evaluate s.json p.parquet",
    ],
)
def test_every_table_names_the_class(prune, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, positions = soft_pool(4, 120, 2)
    write("p.parquet", {"label": np.array(["fraud", "ok"])[positions], **named(scores)})
    prune("select", "p.parquet", "--method", "top", "--folds", 0, "-o", "s.json")
    prune(*command.split(), "--metric", "f1", "--format", "table", "-o", "shown.txt")
    assert "f1 of class ok" in (tmp_path / "shown.txt").read_text()


def test_the_report_names_the_class(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, positions = soft_pool(3, 90, 2)
    write("p.parquet", {"label": np.array(["<fraud>", "ok"])[positions], **named(scores)})
    prune(
        "select",
        "p.parquet",
        "--metric",
        "f1",
        "--positive-class",
        "<fraud>",
        "--folds",
        2,
        "-o",
        "s.json",
    )
    prune("report", "p.parquet", "--selection", "s.json", "-o", "report.html")
    assert "in f1 of class &lt;fraud&gt;" in (tmp_path / "report.html").read_text()


def test_a_class_that_the_pool_lacks_is_refused():
    with pytest.raises(PruneError, match="'Fraud' is not one of the classes: 'fraud', 'ok'"):
        select(pool_of(["fraud", "ok"])[0], metric="f1", positive_class="Fraud")


@pytest.mark.parametrize("classes", [[1, 2, 5], [5, 1, 2]])
def test_qwk_of_classes_agrees_with_scikit_learn(classes):
    pool, labels, mean = pool_of(classes)
    expected = sk.cohen_kappa_score(labels, np.take(classes, mean.argmax(1)), weights="quadratic")
    assert evaluate(select(pool, metric="qwk", **ALL), pool).full == pytest.approx(expected)


def test_qwk_of_a_regression_measures_the_distance_between_the_numbers():
    rng = np.random.default_rng(0)
    labels = rng.choice([1, 2, 5], 200)
    predicted = np.where(rng.random(200) < 0.6, labels, rng.permutation(labels))
    pool = from_arrays({"model": 1.0 * predicted}, labels, task="regression")
    found = evaluate(select(pool, metric="qwk", folds=0, combine="mean"), pool).full
    expected = sk.cohen_kappa_score(labels, predicted, labels=range(1, 6), weights="quadratic")
    assert found == pytest.approx(expected)


def test_the_auc_search_compares_rows_within_a_fold():
    scores, labels = soft_pool(3, 600, 2)
    folds = np.arange(600) // 200
    second = scores[..., 1] * np.array([0.1, 0.5, 1])[folds]
    training = training_set(from_arrays(second, labels, folds=folds), metric="auc")
    found = metric_criterion(training)(np.zeros(3), np.arange(3))
    by_fold = [
        [sk.roc_auc_score(labels[folds == k], model[folds == k]) for k in range(3)]
        for model in second
    ]
    assert found == pytest.approx(np.mean(by_fold, axis=1), abs=0.002)
