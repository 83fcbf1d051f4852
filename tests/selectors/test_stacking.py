import numpy as np
import pytest
from scipy import optimize, special

from prune_cli import PruneError, apply, from_arrays, select
from prune_cli.selectors import training
from prune_cli.selectors.search.logistic import INTERCEPT_RIDGE, WEIGHT_RIDGE
from tests.pools import hard_pool, soft_pool, task_pool


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_the_stored_numbers_are_the_ridge_logistic_fit(task):
    scores, labels = task_pool(task, 3, 400)
    pool = from_arrays(scores, labels, task=task)
    found = select(pool, method="top", size=3, combine="stack", folds=0)
    margins = np.log(scores + found.floor)
    if task == "multilabel":
        margins -= np.log(1 - scores + found.floor)

    def probabilities(point):
        sums = np.tensordot(point[:3], margins, 1) + point[3:]
        return special.expit(sums) if task == "multilabel" else special.softmax(sums, axis=1)

    def loss(point):
        fitted = probabilities(point)
        if task == "multilabel":
            of_truth = np.where(labels, fitted, 1 - fitted)
        else:
            of_truth = fitted[np.arange(len(labels)), labels]
        ridge = (
            WEIGHT_RIDGE * np.sum((point[:3] - 1 / 3) ** 2)
            + INTERCEPT_RIDGE * point[3:] @ point[3:]
        )
        return -np.log(of_truth).sum() + ridge / 2

    stored = np.array([*(model.weight for model in found.models), *found.intercept])
    assert stored == pytest.approx(optimize.minimize(loss, np.zeros(6)).x, abs=2e-3)
    assert np.array(apply(found, pool)["probabilities"].to_pylist()) == pytest.approx(
        probabilities(stored)
    )


def test_it_repairs_timid_models_out_of_fold_and_learns_nothing_from_noise():
    scores, labels = soft_pool(6, 600)
    options = {"method": "blend", "metric": "brier", "max_size": 4}
    mean, stack = (
        select(from_arrays(scores, labels), combine=rule, **options).estimate
        for rule in ("mean", "stack")
    )
    assert stack.selection < 0.8 * mean.selection
    assert stack.full == pytest.approx(mean.full)
    noise = from_arrays(soft_pool(60, 300, 2)[0], np.arange(300) // 150)
    assert select(noise, method="top", size=40, combine="stack").estimate.selection < 0.57


def test_a_large_pool_is_fitted_on_a_sample(monkeypatch):
    pool, options = from_arrays(*soft_pool(3, 4000)), {"size": 3, "combine": "stack", "folds": 0}
    whole = [model.weight for model in select(pool, **options).models]
    monkeypatch.setattr(training, "SAMPLED_ROWS", 2000)
    sampled = [model.weight for model in select(pool, **options).models]
    assert sampled != whole
    assert sampled == pytest.approx(whole, abs=0.08)


def test_regression_undoes_a_shrunken_prediction():
    values, targets = task_pool("regression", 5, 2000)
    pool = from_arrays(20 + (values - 20) / 2, targets, task="regression")
    found = select(pool, max_size=3, folds=0)
    slope, intercept = np.polyfit(apply(found, pool)["prediction"].to_numpy(), targets, 1)
    assert (slope, intercept) == pytest.approx((1, 0), abs=0.02 * 20)
    assert sum(model.weight for model in found.models) > 1.5


def test_votes_cannot_be_stacked():
    with pytest.raises(PruneError, match="no probabilities"):
        select(from_arrays(*hard_pool()), combine="stack")
