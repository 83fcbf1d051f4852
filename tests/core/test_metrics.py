from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from prune_cli import from_arrays
from prune_cli.core.metrics import METRICS, get_metric
from prune_cli.core.rules import Mean, Vote
from prune_cli.core.scores import t_quantile
from prune_cli.core.scoring import score_candidates
from tests.core.plain_metrics import plain_score
from tests.pools import hard_pool, soft_pool, task_pool


def spearman(truth, predicted, sample_weight=None):
    repeats = 1 if sample_weight is None else sample_weight.astype(int)
    return stats.spearmanr(truth.repeat(repeats), predicted.repeat(repeats)).statistic


def flat(function):
    def over_all_labels(truth, predicted, sample_weight=None):
        weights = None if sample_weight is None else sample_weight.repeat(truth.shape[1])
        return function(truth.ravel(), predicted.ravel(), sample_weight=weights)

    return over_all_labels


def rounded_kappa(truth, predicted, **options):
    whole = predicted.round().clip(truth.min(), truth.max())
    levels = np.arange(truth.min(), truth.max() + 1)
    return sk.cohen_kappa_score(truth, whole, labels=levels, weights="quadratic", **options)


REFERENCES = {
    "classification": {
        "accuracy": sk.accuracy_score,
        "balanced-accuracy": sk.balanced_accuracy_score,
        "f1-macro": partial(sk.f1_score, average="macro"),
        "f1": sk.f1_score,
        "mcc": sk.matthews_corrcoef,
        "qwk": partial(sk.cohen_kappa_score, weights="quadratic"),
        "log-loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "auc": partial(sk.roc_auc_score, multi_class="ovr"),
        "average-precision": sk.average_precision_score,
    },
    "regression": {
        "rmse": sk.root_mean_squared_error,
        "mae": sk.mean_absolute_error,
        "r2": sk.r2_score,
        "rmsle": sk.root_mean_squared_log_error,
        "spearman": spearman,
        "qwk": rounded_kappa,
    },
    "multilabel": {
        "brier": flat(sk.brier_score_loss),
        "log-loss": flat(sk.log_loss),
        "f1-micro": partial(sk.f1_score, average="micro"),
        "f1-macro": partial(sk.f1_score, average="macro"),
        "hamming": sk.hamming_loss,
        "auc": sk.roc_auc_score,
        "average-precision": sk.average_precision_score,
    },
}
CASES = [
    (task, metric, width)
    for task, table in METRICS.items()
    # The score of graded answers is their mean grade, and is tested with their own pools.
    if task != "graded"
    for metric in table
    for width in ([2, 5] if task == "classification" and metric != "f1" else [2])
]


def reference(task, metric, labels, outputs, weights=None):
    if task == "classification":
        scores = outputs[:, 1] if outputs.shape[1] == 2 else outputs
        outputs = scores if METRICS[task][metric].needs_outputs else outputs.argmax(axis=1)
    elif task == "multilabel" and not METRICS[task][metric].needs_outputs:
        outputs = (outputs > 0.5).astype(int)
    return REFERENCES[task][metric](labels, outputs, sample_weight=weights)


def scores_of(pool, candidates, metric):
    return score_candidates(pool, [Mean(pool.task, candidates)], get_metric(metric, pool.task))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("task", "metric", "width"), CASES)
def test_metrics_match_scikit_learn_and_scipy(task, metric, width, weighted):
    outputs, labels = task_pool(task, 4, 200, width)
    outputs[:, 100:], labels[150:] = outputs[:, :100], labels[0]  # tied scores, uneven classes
    weights = np.random.default_rng(1).uniform(0, 3, 200) if weighted else None
    weights = weights.round() if weighted and metric == "spearman" else weights
    candidates = np.array([[1, 0, 0, 0], [0.2, 0.3, 0, 0.5]])
    found = scores_of(from_arrays(outputs, labels, weights=weights, task=task), candidates, metric)
    mixes = np.tensordot(candidates, outputs, 1)
    assert found.values == pytest.approx(
        [reference(task, metric, labels, m, weights) for m in mixes]
    )


@pytest.mark.parametrize(("task", "metric", "width"), [case for case in CASES if case[2] == 2])
def test_the_paired_error_matches_a_bootstrap(task, metric, width):
    outputs, labels = task_pool(task, 2, 400, 2 if metric == "f1" else 3)
    scores = scores_of(from_arrays(outputs, labels, task=task), np.eye(2), metric)
    resamples = np.random.default_rng(0).integers(400, size=(100, 400))
    gaps = [
        np.diff([plain_score(task, metric, labels[rows], model[rows]) for model in outputs])
        for rows in resamples
    ]
    first = labels[resamples[0]], outputs[0][resamples[0]]
    assert plain_score(task, metric, *first) == pytest.approx(reference(task, metric, *first))
    assert scores.errors(0)[1] == pytest.approx(np.std(gaps), rel=0.2)


def test_the_accuracy_error_is_that_of_the_per_sample_difference():
    votes, labels = hard_pool(2)
    pool = from_arrays(votes, labels)
    scores = score_candidates(pool, [Vote(pool.task, np.eye(2))], get_metric("accuracy"))
    right = (votes == labels) * 1.0
    assert scores.errors(0)[1] == pytest.approx(stats.sem(right[1] - right[0]))


def test_clustered_errors_are_those_of_the_group_means():
    outputs, labels = soft_pool(2, 300)
    scores = scores_of(
        from_arrays(outputs, labels, groups=np.arange(300) // 10), np.eye(2), "accuracy"
    )
    right = (outputs.argmax(axis=2) == labels).reshape(2, 30, 10).mean(axis=2)
    assert scores.errors(0)[1] == pytest.approx(stats.sem(right[1] - right[0]))
    assert scores.degrees == pytest.approx(29)


@pytest.mark.parametrize("degrees", [1, 7.5, 30, 200, 1e9])
def test_the_t_quantile(degrees):
    assert t_quantile(0.975, degrees) == pytest.approx(stats.t.ppf(0.975, degrees), abs=2e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["auc", "f1-macro", "f1-micro"])
def test_the_quick_multilabel_scores_match_scikit_learn(metric, dtype):
    outputs, labels = task_pool("multilabel", 1, 200, 5)
    outputs = outputs[0].astype(dtype)
    outputs[:, :2] = outputs[:, :2].round(1)  # ties, and outputs of exactly 0 and 1
    observed = outputs if metric == "auc" else (outputs > 0.5).astype(np.uint8)
    found = METRICS["multilabel"][metric].unweighted(observed, labels.astype(np.uint8))
    assert found == pytest.approx(reference("multilabel", metric, labels, outputs))
