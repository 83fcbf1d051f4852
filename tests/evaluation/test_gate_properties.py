"""Every metric, in both directions, with every gate: worse fails, and equal passes."""

from functools import cache

import numpy as np
import pytest

from prune_cli import Selection, Settings, evaluate, from_arrays
from prune_cli.core.metrics import METRICS
from prune_cli.core.selection import WeightedModel

N = 400
# Which way each metric points is written out here, so that the test does not ask the code.
LOSSES = {"log-loss", "brier", "rmse", "mae", "rmsle", "hamming", "own loss"}


def own_loss(y_true, y_pred):
    return float(np.mean(np.abs(y_true - 1.0 * y_pred)))


def own_gain(y_true, y_pred):
    return 1 - own_loss(y_true, y_pred)


OWN = {
    "own loss": {"metric": own_loss, "minimize": True},
    "own gain": {"metric": own_gain},
}
TASKS = ("classification", "regression", "multilabel")
CASES = [(task, metric) for task in TASKS for metric in (*METRICS[task], *OWN)]


@cache
def pool(task):
    """``twin`` is a copy of ``good``. ``bad`` has four times the noise, and costs more."""
    rng = np.random.default_rng(0)
    shape = (N, 2) if task == "multilabel" else (N,)
    if task == "regression":
        labels = rng.integers(20, 30, shape)
        good, bad = (labels + scale * rng.uniform(-1, 1, shape) for scale in (1.2, 4.8))
    else:
        labels = rng.integers(0, 2, shape)
        margins = (2 * labels - 1 + scale * rng.normal(size=shape) for scale in (0.55, 2.2))
        good, bad = (1 / (1 + np.exp(-2 * margin)) for margin in margins)
    outputs = {"good": good, "twin": good, "bad": bad}
    return from_arrays(outputs, labels, task=task, slices={"site": np.arange(N) % 2})


def judged(task, metric, name, baseline="good", **gates):
    settings = Settings(**OWN.get(metric, {"metric": metric}))

    def keeping(model):
        models = (WeightedModel(model, 1.0, cost=3.0 if model == "bad" else 1.0),)
        return Selection(task=task, combine="mean", models=models, parameters=settings)

    return evaluate(keeping(name), pool(task), baseline=keeping(baseline), **gates)


@pytest.mark.parametrize(("task", "metric"), CASES)
def test_a_worse_selection_fails_every_gate_and_an_equal_one_passes(
    task, metric, at_most_replicates
):
    at_most_replicates(30)
    measured = judged(task, metric, "bad")
    assert (measured.difference > 0) == (metric in LOSSES)
    limit = abs(measured.difference) / 3
    limits = {
        "max_drop": limit,
        "min_score": (measured.selection + measured.baseline) / 2,
        "max_slice_drop": limit,
        "max_mean_cost": 2,
        "max_changed": 0.05,
    }
    if task != "regression":
        limits["max_class_drop"] = 0.1

    for mode in ({}, {"confidence": 0.9}, {"significant_only": True}):
        failures = judged(task, metric, "bad", **limits, **mode).failures
        for gate in limits:
            assert any(f"--{gate.replace('_', '-')}" in failure for failure in failures), mode
        assert judged(task, metric, "twin", **limits, **mode).failures == ()


@pytest.mark.parametrize(("task", "metric"), [("regression", "mae"), ("classification", "brier")])
def test_a_slice_whose_loss_rises_fails_and_one_whose_loss_falls_passes(
    task, metric, at_most_replicates
):
    at_most_replicates(30)
    worse = judged(task, metric, "bad", max_slice_drop=0.01)
    better = judged(task, metric, "good", baseline="bad", max_slice_drop=0.01)
    assert [(each.difference > 0, each.passed) for each in worse.slices] == [(True, False)] * 2
    assert [(each.difference > 0, each.passed) for each in better.slices] == [(False, True)] * 2
