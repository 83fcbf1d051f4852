from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import metrics as sk

from prune_cli import from_arrays
from prune_cli.core.arrays import weighted_products
from prune_cli.core.metrics import METRICS
from prune_cli.core.predictors import Combined, plurality, top_class
from prune_cli.core.scoring import score_candidates
from tests.pools import hard_pool, soft_pool

seeds = st.integers(0, 10_000)


def sklearn_score(metric, labels, probabilities, weights=None):
    scores = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    function = {
        "accuracy": sk.accuracy_score,
        "balanced-accuracy": sk.balanced_accuracy_score,
        "f1-macro": partial(sk.f1_score, average="macro"),
        "log-loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "auc": partial(sk.roc_auc_score, multi_class="ovr"),
    }[metric]
    output = scores if METRICS[metric].needs_probabilities else probabilities.argmax(axis=1)
    return function(labels, output, sample_weight=weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("metric", METRICS)
def test_metrics_match_scikit_learn(metric, n_classes, weighted):
    scores, labels = soft_pool(4, 200, n_classes)
    scores[:, 100:], labels[150:] = scores[:, :100], 0  # tied scores, uneven classes
    weights = np.random.default_rng(1).uniform(0, 3, 200) if weighted else None
    candidates = np.array([[1, 0, 0, 0], [0.2, 0.3, 0, 0.5]])
    pool = from_arrays(scores, labels, weights=weights)
    found = score_candidates(pool, candidates, "mean", METRICS[metric]).scores
    mixes = [np.einsum("m,mnc->nc", candidate, scores) for candidate in candidates]
    assert found == pytest.approx([sklearn_score(metric, labels, mix, weights) for mix in mixes])


@pytest.mark.parametrize("metric", METRICS)
def test_the_paired_error_matches_a_bootstrap(metric):
    scores, labels = soft_pool(2, 400, 3)
    tally = score_candidates(from_arrays(scores, labels), np.eye(2), "mean", METRICS[metric])
    gaps = [
        np.diff([sklearn_score(metric, labels[rows], model[rows]) for model in scores])
        for rows in np.random.default_rng(0).integers(400, size=(120, 400))
    ]
    assert tally.errors(0)[1] == pytest.approx(np.std(gaps), rel=0.2)


def test_the_accuracy_error_is_that_of_the_per_sample_difference():
    votes, labels = hard_pool(2)
    tally = score_candidates(from_arrays(votes, labels), np.eye(2), "vote", METRICS["accuracy"])
    right = (votes == labels) * 1.0
    assert tally.errors(0)[1] == pytest.approx(stats.sem(right[1] - right[0]))


@given(seeds, st.sampled_from([1, 2, 5, 300]), st.booleans())
def test_plurality_matches_a_one_hot_vote(seed, n_classes, equal):
    rng = np.random.default_rng(seed)
    votes = rng.integers(n_classes, size=(6, 50)).astype(np.uint16)
    weights = (rng.random((4, 6)) < 0.6) * (1 if equal else rng.random(6))
    weights[:, 0] += weights.sum(axis=1) == 0
    expected = np.tensordot(weights, np.eye(n_classes)[votes], 1).argmax(axis=2)
    assert_array_equal(plurality(votes, weights / weights.sum(axis=1, keepdims=True)), expected)


@pytest.mark.parametrize("shape", [(401, 4094), (603, 8190), (450, 1)])
def test_packed_counts_are_the_plain_product(shape):
    rng = np.random.default_rng(0)
    rows = rng.random(shape) < rng.choice([0, 0.6, 1], (shape[0], 1))
    assert_array_equal(weighted_products(rows, None), rows.astype(float) @ rows.T)


@given(seeds, st.sampled_from([2, 3, 12, 40]), st.sampled_from([np.float32, np.float64]))
def test_shortcuts_predict_as_the_plain_mean_does_even_with_ties(seed, n_classes, kind):
    rng = np.random.default_rng(seed)
    scores = rng.multinomial(3, rng.dirichlet([0.4] * n_classes, 80), size=(5, 80)) / 3
    labels = np.where(rng.random(80) < 0.8, scores[0].argmax(axis=1), 0)
    batch = from_arrays(scores.astype(kind), labels).load(scores=True)
    assert_array_equal(batch.votes, scores.argmax(axis=2))
    picks = rng.integers(3, size=(7, 5)) + np.eye(7, 5)[:, ::-1] + np.eye(5)[[0] * 7]
    expected = np.tensordot(picks, (scores * 3).round(), 1).argmax(axis=2)
    combined = Combined(batch, picks, "mean")
    assert_array_equal(combined.right, expected == labels)
    assert_array_equal(combined.classes, expected)
    assert_array_equal(top_class(combined.probabilities), expected)
