"""Regression and multilabel pools, through every method that takes them."""

import json
from functools import cache

import numpy as np
import pytest

from prune_cli import PruneError, apply, from_arrays, load, save, select
from prune_cli.core.task import REGRESSION
from prune_cli.selectors.registry import METHODS
from prune_cli.selectors.search import huber
from tests.pools import task_pool

pytestmark = pytest.mark.usefixtures("short_searches")

GENERAL = [name for name, method in METHODS.items() if REGRESSION.offers(*method.needs)]
VALUES, TARGETS = task_pool("regression", 10, 1200)


def weights(selection):
    return {model.name: model.weight for model in selection.models}


def predicted(selection, outputs):
    table = apply(selection, from_arrays(outputs, task=selection.task))
    return np.array(
        table["prediction" if selection.task == "regression" else "probabilities"].to_pylist()
    )


def rmse(selection, outputs, labels):
    return np.sqrt(np.mean((predicted(selection, outputs) - labels) ** 2))


@pytest.mark.parametrize("task", ["regression", "multilabel"])
@pytest.mark.parametrize("method", [None, *GENERAL])
def test_the_estimate_is_what_apply_gives_on_each_fold(task, method, tmp_path):
    outputs, labels = task_pool(task, 6, 240)
    folds, options, errors = np.arange(240) % 3, {"method": method, "max_size": 3}, []
    selection = select(from_arrays(outputs, labels, folds=folds, task=task), **options)
    for fold in range(3):
        seen = folds != fold
        pool = from_arrays(outputs[:, seen], labels[seen], folds=folds[seen], task=task)
        save(select(pool, folds=0, **options), tmp_path / "s.json")
        errors.append(rmse(load(tmp_path / "s.json"), outputs[:, ~seen], labels[~seen]) ** 2)
    expected = np.mean(errors) ** (0.5 if task == "regression" else 1)
    # These two draw other random numbers in a fold than on a whole pool.
    slack = 0.2 if method in ("random", "coloring") else 1e-6
    assert selection.estimate.selection == pytest.approx(expected, rel=slack)
    assert selection.method == (method or "blend")
    assert json.loads((tmp_path / "s.json").read_text())["version"] == 3


@cache
def in_units(method, scale, shift):
    pool = from_arrays(VALUES * scale + shift, TARGETS * scale + shift, task="regression")
    return select(pool, method=method, max_size=4, folds=2)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9), (1e9, 0)])
@pytest.mark.parametrize("method", GENERAL)
def test_the_pick_ignores_the_units_of_the_target(method, scale, shift):
    plain, moved = in_units(method, 1, 0), in_units(method, scale, shift)
    assert weights(moved) == pytest.approx(weights(plain), rel=1e-4)
    assert np.divide(moved.estimate.interval, scale) == pytest.approx(
        plain.estimate.interval, rel=1e-3
    )


@pytest.mark.parametrize("cells", [2000, huber.HELD_RESIDUALS])
def test_one_wild_model_changes_little(cells, monkeypatch):
    monkeypatch.setattr(huber, "HELD_RESIDUALS", cells)
    wild = VALUES[0] + 1e7 * (np.arange(1200) % 97 == 0)
    plain, troubled = (
        select(from_arrays(values, TARGETS, task="regression"), max_size=4, folds=2)
        for values in (VALUES, [*VALUES, wild])
    )
    assert "model_10" not in troubled.names
    assert troubled.estimate.selection == pytest.approx(plain.estimate.selection, rel=0.01)


def test_heavy_tails_do_not_choose_the_models():
    errors = []
    for seed in range(6):
        noisy = TARGETS[:600] + np.random.default_rng(seed).standard_t(1.2, 600)
        pool = from_arrays(VALUES[:, :600], noisy, task="regression")
        chosen = (select(pool, max_size=3, folds=0, method=name) for name in ("blend", "greedy"))
        errors.append([rmse(selection, VALUES[:, 600:], TARGETS[600:]) for selection in chosen])
    blend, greedy = np.mean(errors, axis=0)
    assert blend < 0.97 * greedy


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_a_frequency_weight_of_two_is_the_sample_twice(task):
    outputs, labels = task_pool(task, 6, 150)
    repeats = np.arange(150) % 3
    weighted = from_arrays(outputs, labels, weights=repeats, task=task, frequency_weights=True)
    doubled = from_arrays(outputs.repeat(repeats, 1), labels.repeat(repeats, 0), task=task)
    first, second = (weights(select(pool, max_size=3, folds=0)) for pool in (weighted, doubled))
    assert first == pytest.approx(second)


@pytest.mark.parametrize("values", [[[1.5, 2.5, 3.5]] * 2, [[2.0] * 3] * 2, [[1.5, 2.5, 9.0]]])
@pytest.mark.parametrize("targets", [[1.5, 2.5, 3.5], [2.0] * 3])
@pytest.mark.parametrize("method", GENERAL)
def test_degenerate_regressions_give_finite_answers(method, values, targets):
    selection = select(from_arrays(values, targets, task="regression"), method=method)
    assert np.isfinite([*weights(selection).values(), *selection.estimate.interval]).all()


@pytest.mark.parametrize("options", [{"method": "drep"}, {"published": True}, {"combine": "vote"}])
def test_what_needs_classes_is_refused(options):
    with pytest.raises(PruneError, match=r"does not apply to regression"):
        select(from_arrays(VALUES, TARGETS, task="regression"), **options)
