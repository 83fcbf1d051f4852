import pickle
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

from prune_cli import PruneError, Settings, evaluate, from_arrays, select
from prune_cli.core.metrics.custom import resolve_metric
from prune_cli.core.task import GRADED
from tests.pools import named, soft_pool, task_pool, write

OPTIONS = {"method": "top", "size": 2, "folds": 2}
SCORES, LABELS = soft_pool(4, 300, 2)


@pytest.mark.parametrize(
    ("task", "own", "built_in", "given"),
    [
        ("classification", sk.roc_auc_score, "auc", {}),
        ("classification", sk.accuracy_score, "accuracy", {"groups": np.arange(300) // 5}),
        ("classification", sk.get_scorer("neg_log_loss"), "log-loss", {}),
        ("regression", sk.r2_score, "r2", {"weights": np.arange(300) % 3}),
        ("regression", sk.get_scorer("neg_mean_absolute_error"), "mae", {}),
        ("multilabel", sk.get_scorer("f1_micro"), "f1-micro", {}),
    ],
)
def test_functions_and_scorers_agree_with_the_built_in_metric(
    task, own, built_in, given, at_most_replicates
):
    at_most_replicates(80)
    outputs, labels = task_pool(task, 4, 300, 2)
    labels = np.array(["no", "yes"])[labels] if task == "classification" else labels
    pool = from_arrays(outputs, labels, task=task, **given)
    selection = select(pool, **OPTIONS)
    theirs, ours = (evaluate(selection, pool, metric=metric) for metric in (own, built_in))
    assert abs(theirs.selection) == pytest.approx(ours.selection)
    assert np.ptp(theirs.interval) == pytest.approx(np.ptp(ours.interval), rel=0.25)


def test_a_module_in_the_working_folder(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "def cost(y_true, y_pred):\n    return float(((y_true == 0) & (y_pred == 1)).mean())\n"
    (tmp_path / "own_costs.py").write_text(source)
    write("p.parquet", {"label": LABELS, **named(SCORES), "zero": np.tile([0.6, 0.4], (300, 1))})
    own = ["--metric", "own_costs:cost"]
    prune("select", "p.parquet", "--method", "top", "--size", 1, *own, "--minimize", "-o", "s.json")
    assert "runs no code that a file names" in prune.error("evaluate", "s.json", "p.parquet")
    found = prune.json("evaluate", "s.json", "p.parquet", *own, "--max-drop", 0, "--allow-overlap")
    assert (found["models"], found["selection"], found["passed"]) == (["zero"], 0, True)
    assert "cannot be loaded" in prune.error("select", "p.parquet", "--metric", "own_costs:none")


@pytest.mark.parametrize("metric", [lambda a, b: 1 / 0, lambda a, b: np.nan, lambda a, b: "high"])
def test_a_metric_that_fails_is_named(metric):
    with pytest.raises(PruneError, match="<lambda>"):
        select(from_arrays(SCORES, LABELS), metric=metric, **OPTIONS)


def test_a_metric_of_another_task_is_refused():
    with pytest.raises(PruneError, match="accuracy is not a metric for regression"):
        select(from_arrays(*task_pool("regression")), metric="accuracy")


def unsorted_pool(classes):
    """A pool whose probability columns are in the order of ``classes``, and their mean, sorted."""
    scores, positions = soft_pool(4, 300, len(classes))
    labels = np.array(classes)[positions]
    mean = scores.mean(axis=0)[:, np.argsort(classes)]
    return from_arrays(scores, labels, classes=classes), labels, mean


@pytest.mark.parametrize("classes", [["ok", "fraud"], ["low", "mid", "high"], [5, 1, 2]])
@pytest.mark.parametrize("as_scorer", [False, True])
def test_probabilities_come_in_sorted_class_order(classes, as_scorer, at_most_replicates):
    at_most_replicates(4)
    pool, labels, mean = unsorted_pool(classes)
    own = {"metric": sk.log_loss, "minimize": True, "metric_input": "probabilities"}
    if as_scorer:
        own = {"metric": sk.get_scorer("neg_log_loss")}
    found = evaluate(select(pool, **OPTIONS), pool, **own)
    assert abs(found.full) == pytest.approx(sk.log_loss(labels, mean), rel=1e-5)


@pytest.mark.parametrize(("given", "pos_label"), [({}, 1), ({"positive_class": 2}, 2)])
def test_a_function_gets_the_probability_of_its_pos_label(given, pos_label, at_most_replicates):
    at_most_replicates(4)
    pool, labels, mean = unsorted_pool([1, 2])
    found = evaluate(select(pool, **OPTIONS), pool, metric=sk.average_precision_score, **given)
    expected = sk.average_precision_score(labels, mean[:, pos_label - 1], pos_label=pos_label)
    assert found.full == pytest.approx(expected)


def odds_ratio(y_true, y_pred):
    right = (y_true == y_pred).sum()
    return right / (len(y_true) - right)


@pytest.mark.parametrize(
    ("task", "own", "is_loss"),
    [
        ("classification", sk.zero_one_loss, True),
        ("classification", sk.brier_score_loss, True),
        ("classification", sk.roc_auc_score, False),
        ("classification", odds_ratio, False),
        ("classification", sk.make_scorer(sk.zero_one_loss), True),
        ("regression", sk.mean_absolute_error, True),
        ("regression", sk.r2_score, False),
        ("multilabel", sk.hamming_loss, True),
    ],
)
def test_a_metric_that_prefers_a_guess_to_the_truth_is_refused(task, own, is_loss):
    pool = from_arrays(*task_pool(task, 4, 300, 2), task=task)
    assert resolve_metric(Settings(metric=own, minimize=is_loss), pool).sign == 1 - 2 * is_loss
    with pytest.raises(PruneError, match="give --minimize" if is_loss else "leave out --minimize"):
        select(pool, metric=own, minimize=not is_loss, **OPTIONS)


@pytest.mark.parametrize(
    ("task", "own", "ranks"),
    [
        ("classification", sk.roc_auc_score, True),
        ("classification", sk.get_scorer("average_precision"), True),
        ("classification", sk.get_scorer("neg_log_loss"), False),
        ("classification", sk.f1_score, False),
        ("regression", lambda truth, values: np.corrcoef(truth, values)[0, 1], True),
        ("regression", sk.r2_score, False),
    ],
)
def test_a_metric_that_reads_only_the_order_is_known_to_rank(task, own, ranks):
    pool = from_arrays(*task_pool(task, 4, 300, 2), task=task)
    assert resolve_metric(Settings(metric=own), pool).ranks == ranks


def test_a_scorer_cannot_mistake_predictions_for_features():
    def by_amount(estimator, X, y):
        return np.average(estimator.predict(X) == y, weights=1 + X[:, 0])

    with pytest.raises(PruneError, match="holds no features"):
        select(from_arrays(SCORES, LABELS), metric=by_amount, **OPTIONS)


def test_a_worker_needs_no_module_to_receive_a_metric(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "only_here.py").write_text("def hits(a, b):\n    return (a == b).mean()\n")
    pool = from_arrays(SCORES, LABELS)
    sent = pickle.dumps(resolve_metric(Settings(metric="only_here:hits"), pool))
    monkeypatch.chdir(tmp_path.parent)
    monkeypatch.delitem(sys.modules, "only_here")
    received = pickle.loads(sent)
    with pytest.raises(PruneError, match="only_here:hits cannot be loaded"):
        received.function(LABELS, LABELS, None)


def test_settings_that_name_a_metric_of_another_task_are_refused():
    with pytest.raises(PruneError, match="accuracy is not a metric for regression"):
        select(from_arrays(*task_pool("regression")), Settings(metric="accuracy"))


def total_cost(y_true, y_pred):
    return 5 * ((y_true == 1) & (y_pred != 1)).sum() + ((y_true != 1) & (y_pred == 1)).sum()


@pytest.mark.parametrize(
    ("n_classes", "own", "weighted"),
    [
        (2, partial(sk.fbeta_score, beta=2), False),
        (2, partial(sk.fbeta_score, beta=2), True),
        (3, total_cost, False),
        (8, partial(sk.f1_score, average="macro"), False),
    ],
)
def test_influences_give_the_error_of_a_bootstrap(n_classes, own, weighted):
    scores, labels = soft_pool(1, 400, n_classes)
    predicted, rng = scores[0].argmax(axis=1), np.random.default_rng(0)
    weights = rng.uniform(0.2, 1.8, 400) if weighted else np.ones(400)

    def score(rows):
        keywords = {"sample_weight": weights[rows]} if weighted else {}
        return own(labels[rows], predicted[rows], **keywords)

    settings = Settings(metric=own, minimize=own is total_cost)
    metric = resolve_metric(settings, from_arrays(scores, labels))
    found = metric.influences(predicted, labels, weights if weighted else None, score(slice(None)))
    resampled = [score(rows) for rows in rng.integers(400, size=(200, 400))]
    error = np.linalg.norm(weights * found) / weights.sum()
    assert error == pytest.approx(np.std(resampled), rel=0.15)


def test_a_metric_that_reads_the_order_of_the_rows_is_left_to_the_bootstrap():
    def recent_accuracy(y_true, y_pred):
        return np.average(y_true == y_pred, weights=np.arange(len(y_true)))

    metric = resolve_metric(Settings(metric=recent_accuracy), from_arrays(SCORES, LABELS))
    predicted = SCORES[0].argmax(axis=1)
    assert metric.influences(predicted, LABELS, None, recent_accuracy(LABELS, predicted)) is None


def test_a_metric_that_equals_f1_by_chance_keeps_its_own_influences():
    labels, predicted = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [200, 20, 20, 60], axis=1)
    metric = resolve_metric(Settings(metric=sk.precision_score), from_arrays(SCORES, LABELS))
    found = metric.influences(predicted, labels, None, 0.75)
    # Precision does not depend on the samples that were not flagged.
    assert found[predicted == 0] == pytest.approx(0, abs=0.02)


def test_graded_answers_take_no_metric_of_true_answers():
    pool = replace(from_arrays(SCORES, LABELS), task=GRADED)
    with pytest.raises(PruneError, match="no true answer"):
        resolve_metric(Settings(metric=sk.f1_score), pool)
