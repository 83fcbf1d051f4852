"""The default method as a whole."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from prune_cli import PruneError, from_arrays, group, measure_diversity, rank, select
from prune_cli.core.metrics import METRICS
from prune_cli.core.rules import RULES, Mean
from prune_cli.grouping import candidates
from prune_cli.grouping.groups import Group
from tests.pools import SAMPLES, hard_pool, named, soft_pool, task_pool, write

# Graded answers have no outputs to combine, and are tested with their own pools.
TASKS = [task for task in METRICS if task != "graded"]
CASES = [(task, metric) for task in TASKS for metric in METRICS[task]]


def choose(pool, **options):
    return select(pool, **{"method": "coloring", "folds": 0, **options})


def rare_positives():
    """No model ever names the rare class, so all are equally accurate. Four of 24 rank well."""
    rng = np.random.default_rng(0)
    labels = (np.arange(2000) % 50 == 0).astype(int)
    skill = np.where(np.arange(24) < 20, 0.05, 1.5)[:, None]
    positive = 0.4 / (1 + np.exp(3 - skill * labels - rng.normal(size=(24, 2000))))
    return named(np.stack([1 - positive, positive], axis=2)), labels


def own_auc(y_true, y_score):
    ranks = y_score.argsort().argsort()
    return (ranks[y_true == 1].mean() - ranks[y_true == 0].mean()) / len(ranks) + 0.5


@pytest.mark.parametrize("metric", ["auc", own_auc])
@pytest.mark.parametrize("step", [1, -1])
def test_every_step_follows_the_metric(metric, step):
    outputs, labels = rare_positives()
    pool = from_arrays(dict([*outputs.items()][::step]), labels)
    selection = choose(pool, metric=metric, max_size=4, combine="mean")
    assert set(selection.names) <= {"m20", "m21", "m22", "m23"}
    score = roc_auc_score(labels, sum(outputs[name][:, 1] for name in selection.names))
    assert score > 0.95
    assert selection.ranking[0].metric_score == pytest.approx(score)
    assert set(selection.graphs[-1].models) <= {"m20", "m21", "m22", "m23"}


def test_the_diversity_document_gives_each_models_score():
    outputs, labels = rare_positives()
    matrix = measure_diversity(from_arrays(outputs, labels), metric="auc")
    expected = [roc_auc_score(labels, scores[:, 1]) for scores in outputs.values()]
    assert (matrix.metric, matrix.scores) == ("auc", pytest.approx(expected))


@pytest.mark.parametrize("make", [soft_pool, hard_pool])
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_columns_does_not_matter(make, seed):
    outputs, labels = make(30, 80, 3, seed)
    columns = [*named(outputs).items()]
    shuffled = [columns[i] for i in np.random.default_rng(seed).permutation(30)]
    first, second = (choose(from_arrays(dict(c), labels), max_size=6) for c in (columns, shuffled))
    assert set(first.names) == set(second.names)


@pytest.mark.parametrize("n_weak", [2, 6, 30])
def test_weak_models_are_not_kept_beside_a_dominant_one(n_weak):
    rng = np.random.default_rng(0)
    labels, skill = rng.integers(3, size=1000), np.array([0.45] * n_weak + [0.99])[:, None]
    votes = np.where(rng.random((n_weak + 1, 1000)) < skill, labels, (labels + 1) % 3)
    assert choose(from_arrays(votes, labels)).names == [f"model_{n_weak}"]


def test_under_a_cost_limit_several_cheap_models_beat_the_best_costly_one():
    rng = np.random.default_rng(0)
    labels, skill = rng.integers(2, size=2000), np.array([0.86] * 4 + [0.8] * 9)[:, None]
    pool = from_arrays(np.where(rng.random((13, 2000)) < skill, labels, 1 - labels), labels)
    costs = dict(zip(pool.models, [9] * 4 + [1] * 9, strict=True))
    selection = choose(pool, costs=costs, max_cost=9, folds=3)
    assert selection.names == list(pool.models[4:])
    assert all(point.score > point.baselines["top"] - 0.02 for point in selection.curve)


@pytest.mark.parametrize("share", [0.05, 0.15, 0.4])
def test_under_a_cost_limit_it_keeps_up_with_top_on_a_real_pool(share):
    rows = (SAMPLES / "fashion_cnn_costs.csv").read_text().split()[1:]
    costs = {row.split(",")[0]: float(row.split(",")[1]) for row in rows}
    options = {"costs": costs, "max_cost": share * sum(costs.values()), "folds": 2}
    path = SAMPLES / "fashion_cnn.parquet"
    ours, top = (select(path, method=method, **options) for method in ("coloring", "top"))
    assert ours.estimate.selection > top.estimate.selection - 0.003


@pytest.mark.parametrize(("task", "metric"), CASES)
def test_the_three_steps_give_what_select_gives(task, metric):
    pool = from_arrays(*task_pool(task, 8, 60, 2), task=task)
    whole = choose(pool, metric=metric, max_size=4, folds=2)
    steps = rank(
        group(measure_diversity(pool, metric=metric), max_size=4), predictions=pool, folds=2
    )
    assert (steps.ranking, steps.estimate) == (whole.ranking, whole.estimate)
    assert steps.warnings == whole.warnings


def test_the_metric_may_be_given_at_any_step(tmp_path):
    outputs, labels = rare_positives()
    path = write(tmp_path / "p.parquet", {"label": labels, **outputs})
    matrix, expected = measure_diversity(path), choose(path, metric="auc").ranking
    assert group(matrix, metric="auc").groups == group(path, metric="auc").groups
    assert rank(group(matrix), metric="auc", folds=0).ranking == expected
    assert choose(matrix, metric="auc").ranking == expected
    tuned = {"metric": "f1", "tune_threshold": True, "folds": 0}
    assert rank(group(path, metric="f1"), **tuned).ranking == choose(path, **tuned).ranking


def test_a_users_own_groups_are_ranked_as_they_are():
    pool = from_arrays(*soft_pool())
    own = Group(pool.models[:5]), Group(pool.models[3:])
    selection = rank(replace(group(pool), groups=own), predictions=pool)
    assert {entry.models for entry in selection.ranking} == {entry.models for entry in own}
    assert any("cannot be rebuilt" in warning for warning in selection.warnings)


def test_a_large_pool_scores_a_shortlist_that_holds_the_best_models(monkeypatch):
    pool = from_arrays(*soft_pool(40, 400))
    every, top = choose(pool, max_size=6, measure="q"), choose(pool, max_size=6, method="top")
    monkeypatch.setattr(candidates, "SCORED_OUTPUTS", 1)
    few = choose(pool, max_size=6, measure="q")
    assert len(few.ranking) < len(every.ranking) / 2
    assert tuple(top.names) in {entry.models for entry in few.ranking}


def test_regressors_are_ranked_by_ambiguity_under_the_guard():
    outputs, targets = task_pool("regression", 16)
    pool = from_arrays(outputs, targets, task="regression")
    ranking = choose(pool, max_size=5).ranking
    for entry in ranking:
        own = outputs[[pool.models.index(name) for name in entry.models]]
        assert entry.measures == {"ambiguity": pytest.approx(own.var(axis=0).mean(), abs=1e-5)}
        assert entry.metric_score == pytest.approx(np.sqrt(np.mean((own.mean(0) - targets) ** 2)))
    assert ranking[0].score == max(entry.score for entry in ranking if entry.passed_guard)
    assert ranking[0].score < max(entry.score for entry in ranking)
    with pytest.raises(PruneError, match="ranked by their ambiguity"):
        choose(pool, rank_by="kw")


@pytest.mark.parametrize("measure", ["residual-correlation", "squared-difference"])
@pytest.mark.parametrize("wild", [0, 1e9])
def test_the_units_of_the_targets_do_not_matter(measure, wild):
    outputs, targets = task_pool("regression", 20)
    outputs[3] += wild * np.random.default_rng(0).normal(size=len(targets))
    found = [
        choose(from_arrays(outputs * a + b, targets * a + b, task="regression"), measure=measure)
        for a, b in ((1, 0), (1e-9, 0), (1, 1e9), (1e9, 0))
    ]
    assert len({tuple(selection.names) for selection in found}) == 1
    assert len({tuple(graph.edges for graph in selection.graphs) for selection in found}) == 1
    assert found[0].ranking[0].metric_score < np.sqrt(((outputs - targets) ** 2).mean(1).min())


def test_each_sample_and_label_is_one_decision():
    outputs, labels = task_pool("multilabel", 9, 100, 4)
    flat = from_arrays((outputs > 0.5).reshape(9, -1).astype(int), labels.ravel())
    pool = from_arrays(outputs, labels, task="multilabel")
    np.testing.assert_allclose(
        measure_diversity(pool).matrix, measure_diversity(flat, measure="q").matrix
    )
    ours = choose(pool, metric="hamming", combine="vote", guard=False).ranking
    theirs = {entry.models: entry for entry in choose(flat, measure="q", guard=False).ranking}
    assert {entry.models for entry in ours} == theirs.keys()
    for entry in ours:
        assert entry.measures == pytest.approx(theirs[entry.models].measures)
        assert 1 - entry.metric_score == pytest.approx(theirs[entry.models].metric_score)


@pytest.mark.parametrize("task", TASKS)
def test_groups_are_scored_under_the_combining_rule(task, monkeypatch):
    def median_rule(outputs, weights, inputs):
        return np.array([np.median(outputs[row > 0], axis=0) for row in weights])

    class Median(Mean.__base__):
        name, description = "median", "take the median"
        function = median_rule

    monkeypatch.setitem(RULES, "median", Median)
    outputs, labels = task_pool(task)
    pool, metric = (
        from_arrays(outputs, labels, task=task),
        "rmse" if task == "regression" else "brier",
    )
    selection = choose(pool, combine="median", metric=metric, size=3)
    median = np.median(outputs[np.isin(pool.models, selection.names)], axis=0)
    expected = {
        "classification": lambda: ((median - np.eye(3)[labels]) ** 2).sum(axis=1).mean(),
        "regression": lambda: np.sqrt(((median - labels) ** 2).mean()),
        "multilabel": lambda: ((median - labels) ** 2).mean(),
    }
    assert selection.ranking[0].metric_score == pytest.approx(expected[task](), rel=1e-5)
