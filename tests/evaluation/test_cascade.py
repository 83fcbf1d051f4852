from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss

import prune_cli
from prune_cli import PruneError, cascade, from_arrays
from prune_cli.evaluation import cross_validation
from prune_cli.selectors import training
from prune_cli.selectors.cascade import fitting, sample, selector
from tests.pools import hard_pool, named, soft_pool, task_pool

COSTS = {"m0": 1, "m1": 2, "m2": 4, "m3": 8, "m4": 16}


def graded(n_samples=600, n_classes=3, seed=0):
    """Five models, each better and dearer than the last."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_samples)
    skills = np.linspace(1.2, 2.4, 5)[:, None, None]
    scores = np.exp(skills * np.eye(n_classes)[labels] + rng.normal(size=(5, n_samples, n_classes)))
    return scores / scores.sum(axis=2, keepdims=True), labels


def pool_of(scores, labels, **columns):
    return from_arrays(named(scores), labels, **columns)


def stages(chosen, pool):
    return prune_cli.apply(chosen, pool)["stage"].to_numpy()


def test_it_beats_a_fixed_subset_and_its_estimate_holds_on_new_samples():
    chosen = cascade(pool_of(*graded(2000)), costs=COSTS, mean_cost=6, folds=3)
    tested = prune_cli.evaluate(chosen, pool_of(*graded(20_000, seed=1)))
    assert 5.7 < chosen.mean_cost <= 6
    assert tested.mean_cost == pytest.approx(chosen.estimate.mean_cost, rel=0.1)
    assert tested.selection == pytest.approx(chosen.estimate.selection, abs=0.015)
    best, fixed, within = chosen.baselines
    assert (best.models, within.models, within.cost) == (("m4",), ("m2",), 4)
    assert (best.cost, fixed.cost <= 6, fixed.interval[1] < 0) == (16, True, True)
    assert all(point.cost <= 1.1 * point.limit for point in chosen.curve)
    assert chosen.curve[0].score + 0.1 < chosen.curve[-1].score
    assert not chosen.warnings


def test_the_recorded_costs_and_exits_are_those_of_apply():
    scores, labels = graded()
    weights = np.random.default_rng(0).integers(0, 4, len(labels))
    pool = pool_of(scores, labels, weights=weights)
    chosen = cascade(pool, costs=COSTS, mean_cost=6, folds=0)
    applied = prune_cli.apply(chosen, pool)
    ran, right = (
        np.repeat(v, weights)
        for v in (stages(chosen, pool), applied["prediction"].to_numpy() == labels)
    )
    spent = np.cumsum([COSTS[name] for name in chosen.names])[ran - 1]
    assert chosen.mean_cost == pytest.approx(spent.mean()) and spent.mean() <= 6
    assert chosen.p95_cost == np.quantile(spent, 0.95, method="inverted_cdf")
    assert chosen.worst_cost == spent.max()
    for each in chosen.exits:
        here = ran == each.stage
        assert (each.share, each.score) == pytest.approx((here.mean(), right[here].mean()))


def test_a_weight_of_two_is_the_row_twice():
    scores, labels = graded()
    weights = 1 + np.arange(len(labels)) % 2
    twice = pool_of(scores.repeat(weights, axis=1), labels.repeat(weights))
    pools = pool_of(scores, labels, weights=weights, frequency_weights=True), twice
    first, second = (cascade(pool, costs=COSTS, mean_cost=5, folds=0) for pool in pools)
    assert first.names == second.names
    assert np.mean(stages(first, twice) == stages(second, twice)) > 0.99


@pytest.mark.parametrize("limit", [{"mean_cost": 6}, {"tolerance": 0.02}], ids=str)
def test_random_labels_are_estimated_at_chance(limit):
    scores, labels = soft_pool(12, 400, 2)
    chosen = cascade(
        pool_of(scores, np.random.default_rng(1).permutation(labels)), folds=2, **limit
    )
    assert chosen.estimate.selection == pytest.approx(0.5, abs=0.06)
    assert np.mean([point.score for point in chosen.curve]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("limit", [{"mean_cost": 5}, {"tolerance": 0.05}], ids=str)
def test_nothing_is_fitted_on_the_rows_that_score_it(limit):
    """The estimate equals that of cascades made from files that lack the scored fold."""
    scores, labels = graded(450)
    folds, right = np.arange(450) % 3, []
    estimate = cascade(pool_of(scores, labels, folds=folds), costs=COSTS, **limit).estimate
    for test in (folds == fold for fold in range(3)):
        train = pool_of(scores[:, ~test], labels[~test], folds=folds[~test])
        own = cascade(train, costs=COSTS, folds=0, **limit)
        right.append(prune_cli.evaluate(own, pool_of(scores[:, test], labels[test])).selection)
    assert estimate.selection == pytest.approx(np.mean(right))


def test_without_an_estimate_a_fold_column_changes_nothing():
    pools = pool_of(*graded()), pool_of(*graded(), folds=np.arange(600) % 3)
    plain, folded = (cascade(pool, costs=COSTS, mean_cost=5, folds=0) for pool in pools)
    assert (plain.names, plain.stages) == (folded.names, folded.stages)


@pytest.mark.parametrize(("column", "splitter"), [("groups", "grouped"), ("times", "time-ordered")])
def test_groups_and_times_decide_the_folds(column, splitter):
    pool = pool_of(*graded(300), **{column: np.arange(300) // 10})
    assert cascade(pool, mean_cost=2, folds=2).estimate.splitter == splitter


def test_it_follows_the_metric():
    def rare(seed):
        scores, labels = graded(6000, 2, seed)
        kept = (labels == 0) | (np.arange(6000) % 20 == 0)
        return pool_of(scores[:, kept], labels[kept]), labels[kept]

    (pool, _), (test, labels), found = rare(0), rare(1), {}
    for metric in ("accuracy", "balanced-accuracy", "log-loss"):
        applied = prune_cli.apply(
            cascade(pool, costs=COSTS, mean_cost=2, metric=metric, folds=0), test
        )
        found[metric] = (
            balanced_accuracy_score(labels, applied["prediction"]),
            log_loss(labels, applied["probabilities"].to_pylist()),
        )
    assert max(found, key=lambda metric: found[metric][0]) == "balanced-accuracy"
    assert found["log-loss"][1] < found["balanced-accuracy"][1] / 2


@pytest.mark.parametrize("limit", [{"mean_cost": 30}, {"tolerance": 0}], ids=str)
def test_the_worst_case_keeps_its_limits(limit):
    pool = pool_of(*graded(300))
    assert cascade(pool, costs=COSTS, max_cost=10, folds=0, **limit).worst_cost <= 10
    assert len(cascade(pool, costs=COSTS, max_size=2, folds=0, **limit).models) <= 2


@pytest.mark.parametrize("make", [soft_pool, hard_pool])
def test_a_tolerance_that_cannot_be_shown_gives_the_pools_own_decisions(make):
    outputs, labels = make(15, 60)
    chosen = cascade(pool_of(outputs, labels), tolerance=0.001, folds=0)
    assert "decides exactly as the full pool does" in chosen.warnings[-1]
    outputs, labels = make(15, 3000, seed=1)
    totals = (outputs if outputs.ndim == 3 else np.eye(3)[outputs]).sum(axis=0)
    applied = prune_cli.apply(chosen, pool_of(outputs, labels))
    assert np.array_equal(applied["prediction"], totals.argmax(axis=1))
    assert applied["stage"].to_numpy().mean() < 14


def test_a_tolerance_saves_cost_where_the_rows_allow_it():
    chosen = cascade(pool_of(*graded(3000)), costs=COSTS, tolerance=0.02, folds=0)
    tested = prune_cli.evaluate(chosen, pool_of(*graded(20_000, seed=1)), max_drop=0.02)
    assert tested.passed and tested.mean_cost < sum(COSTS.values()) / 2


def test_thresholds_use_every_row_when_the_search_does_not(monkeypatch):
    monkeypatch.setattr(sample, "SEARCH_ROWS", 200)
    monkeypatch.setattr(sample, "_SEARCH_CELLS", 0)
    for module in (cross_validation, selector, training):
        monkeypatch.setattr(module, "ROUGH_ROWS", 300)
    monkeypatch.setattr(fitting, "_WAITING_BYTES", 100)
    assert 2.98 < cascade(pool_of(*graded(5000)), costs=COSTS, mean_cost=3, folds=2).mean_cost <= 3


def test_a_cheap_perfect_model_is_the_whole_cascade():
    scores, labels = graded(300)
    scores[0] = np.eye(3)[labels] * 0.7 + 0.1
    chosen = cascade(pool_of(scores, labels), costs=COSTS, mean_cost=4, folds=2)
    assert chosen.names == ["m0"]
    assert not any("as good" in warning for warning in chosen.warnings)


@pytest.mark.parametrize("costs", [[0, 0, 0, 0, 0], [0, 0, 1, 5, 5], [1e-9, 1, 1e3, 1e6, 1e9]])
def test_free_models_and_far_apart_costs(costs):
    chosen = cascade(pool_of(*graded(200)), costs=named(costs), mean_cost=0.5, folds=2)
    assert chosen.mean_cost <= 0.5 and chosen.estimate.selection > 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"m0": 1}}, "No cost is given for model 'm1'"),
        ({"costs": COSTS | {"m2": -1}}, "'m2' has cost -1"),
        ({"costs": COSTS | {"m2": np.nan}}, "'m2' has cost nan"),
        ({"costs": COSTS | {"m2": np.inf}}, "'m2' has cost inf"),
        ({"costs": COSTS, "mean_cost": 0.5}, "the cheapest model, 'm0', costs 1"),
        ({"costs": COSTS, "max_cost": 0.5}, "the cheapest model, 'm0', costs 1"),
        ({"mean_cost": np.nan}, "--mean-cost must be a number"),
        ({"mean_cost": None}, "--mean-cost, or give --tolerance"),
    ],
)
def test_bad_costs_and_limits(options, message):
    with pytest.raises(PruneError, match=message):
        cascade(pool_of(*graded(50)), **{"mean_cost": 3} | options)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_other_tasks_are_refused(task):
    with pytest.raises(PruneError, match=f"holds a {task} pool"):
        cascade(pool_of(*task_pool(task), task=task), mean_cost=2)


def test_thresholds_on_probabilities_are_not_applied_to_classes():
    scores, labels = graded(200)
    chosen = cascade(pool_of(scores, labels), mean_cost=2, folds=0)
    with pytest.raises(PruneError, match="probabilities"):
        prune_cli.apply(chosen, pool_of(scores.argmax(axis=2), labels))
    with pytest.raises(PruneError, match="a selection is needed"):
        prune_cli.information(pool_of(scores, labels), selection=replace(chosen))
