from functools import cache, partial

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk

from prune_cli import PruneError, apply, evaluate, from_arrays, load, save, select
from tests.pools import hard_pool, soft_pool, task_pool

pytestmark = pytest.mark.usefixtures("short_searches")

RNG = np.random.default_rng(0)
RARE = (RNG.random(1500) < 0.08).astype(int)
ODDS = special.expit(1.5 * RARE - 3.5 + RNG.normal(size=1500) + RNG.normal(size=(4, 1500)) / 2)
TUNED = {"method": "top", "size": 4, "tune_threshold": True}


@cache
def best_score(reference):
    mean = ODDS.mean(axis=0)
    return max(reference(RARE, mean >= cut) for cut in mean[RARE == 1][::2])


def predicted(selection, pool):
    return np.array(apply(selection, pool)["prediction"].to_pylist())


@pytest.mark.parametrize(
    ("metric", "reference"),
    [("balanced-accuracy", sk.balanced_accuracy_score), ("f1", sk.f1_score), (sk.f1_score,) * 2],
)
def test_a_binary_threshold_is_about_the_best_there_is(metric, reference):
    pool, mean = from_arrays(ODDS, RARE), ODDS.mean(axis=0)
    selection = select(pool, metric=metric, folds=0, **TUNED)
    assert predicted(selection, pool).tolist() == (mean >= selection.thresholds[0]).tolist()
    best = best_score(reference)
    assert reference(RARE, predicted(selection, pool)) > best - 0.015


def test_the_full_pool_gets_its_own_threshold_so_a_gate_cannot_pass_on_tuning_alone(tmp_path):
    pool = from_arrays(ODDS, RARE)
    plain = select(pool, metric="balanced-accuracy", method="top", size=4, folds=2)
    save(select(pool, metric="balanced-accuracy", folds=2, **TUNED), tmp_path / "s.json")
    tuned = load(tmp_path / "s.json")
    assert tuned.estimate.selection > plain.estimate.selection + 0.15
    assert tuned.estimate.difference == evaluate(tuned, pool).difference == 0


def test_thresholds_are_fitted_inside_the_folds():
    pool = from_arrays(RNG.random((1, 60, 40)), RNG.integers(2, size=(60, 40)), task="multilabel")
    selection = select(pool, metric="hamming", method="top", tune_threshold=True, folds=2)
    assert evaluate(selection, pool).selection < 0.45 < selection.estimate.selection


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_cut_points_raise_the_quadratic_kappa(task):
    signal = RNG.normal(size=1200)
    grades = np.digitize(signal + 0.8 * RNG.normal(size=1200), [0.3, 0.9, 1.5])
    values = 0.8 + 0.45 * (signal + 0.3 * RNG.normal(size=(4, 1200)))
    scores = special.softmax(-((values[..., None] - np.arange(4)) ** 2), axis=2)
    pool = from_arrays(values if task == "regression" else scores, grades, task=task)
    tuned = select(pool, metric="qwk", folds=2, **TUNED)
    plain = select(pool, metric="qwk", folds=2, method="top", size=4)
    assert list(tuned.thresholds) == sorted(tuned.thresholds)
    assert tuned.estimate.selection > plain.estimate.selection + 0.05
    kappa = sk.cohen_kappa_score(grades, predicted(tuned, pool).astype(int), weights="quadratic")
    assert evaluate(tuned, pool).selection == pytest.approx(kappa)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_each_label_gets_a_threshold(average):
    scores, labels = task_pool("multilabel", 4, 600)
    pool = from_arrays(scores ** np.array([0.3, 1, 4]), labels, task="multilabel")
    selection = select(pool, metric=f"f1-{average}", folds=0, **TUNED)
    assert selection.thresholds[0] > 0.6 > 0.3 > selection.thresholds[2]
    f1 = partial(sk.f1_score, labels, average=average)
    assert f1(predicted(selection, pool)) > f1(scores.mean(axis=0) > 0.5) - 0.03


@pytest.mark.parametrize(
    ("pool", "metric", "message"),
    [
        (hard_pool(4, 60, 2), "f1", "needs probabilities"),
        (soft_pool(4, 60, 2), "auc", "cannot change auc"),
        (soft_pool(4, 60, 3), "accuracy", "needs two classes"),
    ],
)
def test_thresholds_that_could_do_nothing_are_refused(pool, metric, message):
    with pytest.raises(PruneError, match=message):
        select(from_arrays(*pool), metric=metric, **TUNED)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_labels_threshold_is_about_the_best_there_is(weighted):
    scores, labels = task_pool("multilabel", 1, 500, 4)
    outputs = scores[0]
    outputs[:, 1] = 0.3 + outputs[:, 1] / 500  # a narrow range
    outputs[:, 2] = outputs[:, 2].round(1)  # few values, with 0 and 1 among them
    outputs[:, 3] = np.where(np.arange(500) % 2, 0, outputs[:, 3] > 0.99)  # best to flag all
    weights = np.random.default_rng(0).uniform(0, 3, 500) if weighted else None
    pool = from_arrays(outputs[None], labels, task="multilabel", weights=weights)
    selection = select(pool, metric="f1-macro", method="top", tune_threshold=True, folds=0)
    found = sk.f1_score(labels, predicted(selection, pool), average=None, sample_weight=weights)
    for label, score in enumerate(found):
        precision, recall, _ = sk.precision_recall_curve(
            labels[:, label], outputs[:, label], sample_weight=weights
        )
        assert score > np.max(2 * precision * recall / (precision + recall + 1e-12)) - 0.006


def test_cut_points_need_numbers_in_order():
    scores, positions = soft_pool(4, 60, 3)
    pool = from_arrays(scores, np.array([1, 10, 2])[positions], classes=[1, 10, 2])
    with pytest.raises(PruneError, match="out of order"):
        select(pool, metric="qwk", **TUNED)
