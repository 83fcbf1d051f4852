from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from prune_cli import Settings, evaluate, extract, select
from prune_cli.core.batch import Batch
from prune_cli.core.selection import WeightedModel
from prune_cli.evaluation.plan import resolve
from prune_cli.io.parquet.reader import Reader
from prune_cli.io.parquet.wide import wide_table
from prune_cli.selectors.rounds import _Search, choose_rounds
from prune_cli.selectors.search.margin_loss import LossAtWeights, MarginLoss
from tests.pools import training_set


@cache
def boosted(n_classes):
    X, y = make_classification(2400, 8, n_informative=5, n_classes=n_classes, random_state=0)
    model = HistGradientBoostingClassifier(max_iter=50, learning_rate=0.05, max_depth=3)
    return model.fit(X[:1200], y[:1200]), X[1200:], y[1200:]


def pool(n_classes=2, rows=slice(600), **options):
    model, X, y = boosted(n_classes)
    return extract(model, X[rows], y[rows], **options)


def random_loss(width, **options):
    rng = np.random.default_rng(0)
    batch = Batch(
        np.zeros((9, 40)),
        rng.normal(size=(9, 40, width)),
        rng.integers(max(2, width), size=40),
        rng.uniform(0.5, 2, 40),
        base_margin=rng.normal(size=(40, width)),
    )
    return batch, MarginLoss.of(batch, **{"imitation": 0.3, "ridge": 0.01} | options)


@pytest.mark.parametrize("width", [1, 3])
def test_the_loss_is_scikit_learns(width):
    batch, loss = random_loss(width, imitation=0, ridge=0)
    weights = np.linspace(-1, 1, 9)
    raw = batch.base_margin + sum(w * m for w, m in zip(weights, batch.scores, strict=True))
    fitted = special.expit(raw) if width == 1 else special.softmax(raw, axis=1)
    expected = log_loss(batch.labels, fitted, sample_weight=batch.weights)
    assert LossAtWeights(loss, weights).value == pytest.approx(expected)


@pytest.mark.parametrize("width", [1, 3])
def test_derivatives_and_minimum_against_scipy(width):
    loss, weights = random_loss(width)[1], np.linspace(-1, 1, 9)
    point = LossAtWeights(loss, weights)
    gradient = optimize.approx_fprime(weights, lambda w: LossAtWeights(loss, w).value)
    hessian = optimize.approx_fprime(weights, lambda w: LossAtWeights(loss, w).gradient)
    np.testing.assert_allclose(point.gradient, gradient, atol=1e-6)
    np.testing.assert_allclose(point.hessian_rows(np.array([4, 1])), hessian[[4, 1]], atol=1e-6)
    np.testing.assert_allclose(point.hessian_diagonal, np.diag(hessian), atol=1e-6)
    np.testing.assert_allclose(point.hessian_times(weights), hessian @ weights, atol=1e-6)
    best = optimize.minimize(lambda w: LossAtWeights(loss, w).value, weights).x
    np.testing.assert_allclose(loss.minimize(20 * weights).weights, best, atol=1e-4)


def test_the_model_is_imitated_where_it_should_have_stopped():
    labels = np.arange(10) % 2
    good = (2.0 * labels - 1)[:, None]
    rounds = np.array([good, good, -good / 2])
    batch = Batch(np.zeros((3, 10)), rounds, labels, None, base_margin=0 * good)
    target = MarginLoss.of(batch, imitation=1, ridge=0).target
    np.testing.assert_allclose(target[:, 1], special.expit(2 * good[:, 0]))


def test_gains_are_those_of_solving_each_enlarged_system():
    search, picks = _Search(random_loss(3)[1], equal_weights=False), (5, 2, 7, 0)
    gains = [search._free(picks[:size]) for size in range(5)][-1]
    point = search._point(picks)
    hessian = point.hessian_rows(np.arange(9))

    def fall(rounds):
        slope = point.gradient[rounds]
        return slope @ np.linalg.solve(hessian[np.ix_(rounds, rounds)], slope)

    for candidate in {*range(9)} - {*picks}:
        assert gains[candidate] == pytest.approx(fall([*picks, candidate]) - fall([*picks]))


@pytest.mark.parametrize("equal", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fifth_of_the_rounds_beats_truncation_on_new_samples(n_classes, equal):
    selection = select(pool(n_classes), folds=0, equal_weights=equal)
    first = replace(selection, models=tuple(WeightedModel(m.name, 1) for m in selection.pool[:10]))
    test = pool(n_classes, slice(600, None))
    chosen, truncated = (evaluate(s, test, metric="log-loss") for s in (selection, first))
    assert len(selection.models) == 10
    assert (len({member.weight for member in selection.models}) == 1) == equal
    assert chosen.selection < min(1.05 * chosen.full, 0.8 * truncated.selection)


@pytest.mark.parametrize("equal", [False, True])
@pytest.mark.parametrize(
    "limits",
    [{"size": 1}, {"size": 50}, {"max_size": 7}, {"max_cost": 12}, {"size": 6, "max_cost": 9}],
)
def test_budgets_hold_and_share_their_work_without_effect(limits, equal):
    predictions = pool()
    costs = {name: 5.0 - place % 5 for place, name in enumerate(predictions.models)}
    plan = resolve(predictions, Settings(costs=costs, **limits))
    training, budgets = training_set(predictions, equal_weights=equal), [plan.budget, *plan.curve]
    for budget, choice in zip(budgets, choose_rounds(training, budgets), strict=True):
        assert budget.allows(choice.kept)
        np.testing.assert_allclose(choice.weights, choose_rounds(training, [budget])[0].weights)


def test_steps_limit_the_rounds():
    assert len(select(pool(), steps=3, folds=0).models) == 3


def test_a_weight_of_two_is_the_row_twice():
    weights = 1 + np.arange(600) % 2
    weighted = select(pool(weights=weights), folds=0)
    repeated = select(pool(rows=np.repeat(np.arange(600), weights)), folds=0)
    assert weighted.names == repeated.names
    assert [m.weight for m in weighted.models] == pytest.approx([m.weight for m in repeated.models])


@pytest.mark.parametrize("equal", [False, True])
def test_empty_twin_and_separating_rounds(equal):
    labels = np.arange(40) % 2
    sure = 30.0 * labels - 15
    rounds = {"empty": np.zeros(40), "sure": sure, "twin": sure}
    predictions = Reader().open_table(wide_table(rounds, labels, base_margin=np.zeros(40)))
    assert select(predictions, size=3, equal_weights=equal).names == list(rounds)
    single = select(predictions, max_size=1, equal_weights=equal)
    assert single.names == ["sure"] and single.estimate.selection == 1
