"""A metric that ranks rows does so within each fold, whose model has a scale of its own."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold

from prune_cli import from_arrays, select
from prune_cli.core.metrics import get_metric
from prune_cli.core.predictors import EachModel
from prune_cli.core.scoring import score_candidates

pytestmark = pytest.mark.usefixtures("short_searches")

ROWS = 300
FOLDS = np.arange(ROWS) % 3
SCALES = np.array([0.1, 0.4, 1.0])[FOLDS]


def spearman(truth, scores):
    return spearmanr(truth, scores).statistic


def draw(task="classification", seed=0):
    rng = np.random.default_rng(seed)
    shape = (ROWS, 2) if task == "multilabel" else (ROWS,)
    truth = rng.normal(size=shape) if task == "regression" else rng.integers(2, size=shape)
    scores = 1 / (1 + np.exp(-truth - rng.normal(size=(4, *shape))))
    return scores * SCALES.reshape(-1, *[1] * (len(shape) - 1)), truth


def over_folds(function, truth, scores, folds=FOLDS):
    return np.mean([function(truth[folds == k], scores[folds == k]) for k in np.unique(folds)])


@pytest.mark.parametrize(
    ("task", "metric", "reference"),
    [
        ("classification", "auc", roc_auc_score),
        ("classification", "average-precision", average_precision_score),
        ("multilabel", "auc", roc_auc_score),
        ("multilabel", "average-precision", average_precision_score),
        ("regression", "spearman", spearman),
        ("regression", spearman, spearman),
    ],
)
def test_scores_are_means_over_the_folds_of_the_file(task, metric, reference):
    scores, truth = draw(task)
    pool = from_arrays(scores, truth, folds=FOLDS, task=task)
    selection = select(pool, method="top", size=1, metric=metric)
    own = [over_folds(reference, truth, one) for one in scores]
    assert [model.score for model in selection.pool] == pytest.approx(own, abs=1e-4)
    full = over_folds(reference, truth, scores.mean(axis=0))
    assert selection.estimate.full == pytest.approx(full, abs=1e-4)


@pytest.mark.parametrize("options", [{"folds": 0}, {"folds": KFold(2)}, {"tolerance": 0.1}])
def test_the_folds_of_the_file_outlast_other_splits(options):
    scores, truth = draw()
    pool = from_arrays(scores, truth, folds=FOLDS)
    selection = select(pool, method="top", metric="auc", **options)
    assert selection.pool[0].score == pytest.approx(over_folds(roc_auc_score, truth, scores[0]))


def test_splits_that_choose_models_on_different_scales_are_not_ranked_together():
    """Each half is best ranked by another model, and the models' scales do not overlap."""
    rng = np.random.default_rng(0)
    truth, halves = rng.integers(2, size=ROWS), np.arange(ROWS) // 150
    noise = rng.normal(size=(2, ROWS)) * np.where(halves == [[0], [1]], 0.3, 0.6)
    scores = 0.4 / (1 + np.exp(-truth - noise)) + [[0], [0.5]]
    selection = select(
        from_arrays(scores, truth), method="top", size=1, metric="auc", folds=KFold(2)
    )
    out_of_fold = np.where(halves == 0, scores[1], scores[0])
    expected = over_folds(roc_auc_score, truth, out_of_fold, halves)
    assert selection.estimate.selection == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["auc", "average-precision"])
def test_the_search_prefers_the_model_that_is_best_within_folds(metric):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=ROWS)
    sharp, blunt = 1 / (1 + np.exp(-truth - rng.normal(size=(2, ROWS)) * [[0.3], [0.7]]))
    pool = from_arrays({"sharp": sharp * SCALES, "blunt": blunt}, truth, folds=FOLDS)
    assert list(select(pool, method="greedy", size=1, metric=metric, folds=0).names) == ["sharp"]


def test_a_fold_of_one_class_joins_the_next():
    scores, truth = draw()
    truth[FOLDS == 0] = 0
    selection = select(from_arrays(scores, truth, folds=FOLDS), method="top", metric="auc", folds=0)
    joined, last = (roc_auc_score(truth[rows], scores[0, rows]) for rows in (FOLDS < 2, FOLDS == 2))
    assert selection.pool[0].score == pytest.approx((2 * joined + last) / 3)


@pytest.mark.parametrize("positives", [3, 60])
def test_the_standard_error_is_the_spread_over_new_samples(positives):
    rng, truth = np.random.default_rng(0), (np.arange(ROWS) < positives).astype(int)
    values, variances = [], []
    for _ in range(120):
        scores = SCALES / (1 + np.exp(-truth - rng.normal(size=(2, ROWS))))
        pool = from_arrays(scores, truth, folds=FOLDS)
        found = score_candidates(pool, [EachModel(pool.task, range(2))], get_metric("auc"))
        values += list(found.values)
        variances += list(found.errors() ** 2)
    assert np.sqrt(np.mean(variances)) == pytest.approx(np.std(values), rel=0.15)
