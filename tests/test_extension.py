"""A metric, a combining rule or a task is one definition and one table entry."""

import numpy as np
import pytest

from prune_cli import (
    PruneError,
    apply,
    check,
    evaluate,
    explain,
    export,
    from_arrays,
    load,
    save,
    select,
)
from prune_cli.core.arithmetic import OneValue, softmax, weighted_mean
from prune_cli.core.metrics import METRICS, Metric
from prune_cli.core.predictors import WeightedPredictor
from prune_cli.core.rules import RULES
from prune_cli.core.task import TASKS, Regression
from prune_cli.selectors.registry import METHODS
from tests.pools import hard_pool, soft_pool

pytestmark = pytest.mark.usefixtures("short_searches")

every_method = pytest.mark.parametrize("method", METHODS)


def geometric_rule(outputs, weights, inputs):
    return softmax(weighted_mean(np.log(outputs), weights))


class GeometricMean(WeightedPredictor):
    name = "geometric"
    description = "take the geometric mean of their {outputs}"
    function = geometric_rule


def missed_zeros(combined):
    return ~combined.correct & (combined.batch.truth == 0)


@every_method
def test_a_new_rule(method, monkeypatch, tmp_path):
    monkeypatch.setitem(RULES, "geometric", GeometricMean)
    scores, labels = soft_pool(6, 120)
    pool = from_arrays(scores, labels)
    save(select(pool, method=method, combine="geometric", size=3, folds=2), tmp_path / "s.json")
    selection = load(tmp_path / "s.json")
    assert selection.estimate.full == pytest.approx(np.mean(scores.prod(0).argmax(1) == labels))
    product = np.prod([scores[int(m.name[-1])] ** m.weight for m in selection.models], axis=0)
    assert_served(selection, pool, scores, product.argmax(axis=1))
    accuracy = np.mean(product.argmax(axis=1) == labels)
    assert evaluate(selection, pool).selection == pytest.approx(accuracy)


def assert_served(selection, pool, outputs, wanted):
    models = {name: own.__getitem__ for name, own in zip(pool.models, outputs, strict=True)}
    exec(export(selection), served := {})
    assert apply(selection, pool)["prediction"].to_pylist() == pytest.approx(wanted.tolist())
    for predict in (selection.predict, served["predict"]):
        assert predict(models, np.arange(len(wanted))) == pytest.approx(wanted)


def test_a_rule_that_could_not_be_served_cannot_be_defined():
    with pytest.raises(TypeError, match="must put its arithmetic in `function`"):

        class Median(WeightedPredictor):
            def outputs(self, batch):
                return np.median(batch.scores, axis=0)[None]


@every_method
@pytest.mark.parametrize("make", [soft_pool, hard_pool])
def test_a_new_metric(method, make, monkeypatch):
    monkeypatch.setitem(
        METRICS["classification"], "missed", Metric("missed", -1, False, missed_zeros)
    )
    outputs, labels = make(5, 300)
    # The least accurate model is the only one that misses no 0.
    outputs[4] = [0.9, 0.05, 0.05] if make is soft_pool else 0
    selection = select(
        from_arrays(outputs, labels), method=method, metric="missed", size=1, folds=2
    )
    assert selection.estimate.minimize
    assert selection.pool[4].score == 0
    if method not in ("random", "information"):
        assert selection.names == ["model_4"]


class WholeNumber(OneValue):
    def decide(self, outputs):
        return np.maximum(outputs[..., 0], 0).round()


class Counts(Regression):
    name = "counts"
    arithmetic = WholeNumber()


@pytest.fixture
def counts(monkeypatch):
    """Five noisy models of a small count, as their outputs, the labels and the pool."""
    monkeypatch.setitem(TASKS, "counts", Counts())
    rng = np.random.default_rng(0)
    labels = rng.poisson(1.5, 200).astype(float)
    outputs = labels + rng.normal(size=(5, 200)) * np.linspace(0.8, 1.6, 5)[:, None]
    return outputs, labels, from_arrays(outputs, labels, task="counts")


def whole(values):
    return np.rint(values).clip(0)


@pytest.mark.parametrize("method", [None, "coloring", "greedy", "top"])
def test_a_new_task(method, counts, tmp_path):
    outputs, labels, pool = counts
    save(select(pool, method=method, size=3, folds=2), tmp_path / "s.json")
    selection = load(tmp_path / "s.json")
    assert selection.task == "counts"
    full_errors = whole(outputs.mean(axis=0)) - labels
    assert selection.estimate.full == pytest.approx(np.sqrt(np.mean(full_errors**2)))

    total = sum(m.weight * outputs[int(m.name[-1])] for m in selection.models)
    wanted = whole(total + (selection.intercept or [0])[0])
    assert_served(selection, pool, outputs, wanted)
    rmse = np.sqrt(np.mean((wanted - labels) ** 2))
    assert evaluate(selection, pool).selection == pytest.approx(rmse)
    mae = np.abs(wanted - labels).mean()
    assert evaluate(selection, pool, metric="mae").selection == pytest.approx(mae)


def test_a_new_task_inherits_checks_and_refusals(counts):
    outputs, labels, pool = counts
    own = np.sqrt(np.mean((whole(outputs) - labels) ** 2, axis=1))
    assert [model.score for model in check(pool).models] == pytest.approx(own)
    assert len(explain(select(pool, size=2, folds=2), pool).models) == 5
    with pytest.raises(PruneError, match="drep does not apply to counts"):
        select(pool, method="drep")
