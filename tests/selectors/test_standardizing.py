"""Models on different scales, under a metric of ranks."""

import runpy

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import prune_cli
from prune_cli import apply, evaluate, from_arrays, load, save, select

SEEN, UNSEEN = slice(900), slice(900, None)
SCALES = np.array([1e4, 1, 1e-3, 30, 0.1])[:, None]
OFFSETS = np.array([0, -500, 3, 1e4, 0])[:, None]


def noisy_views(shape, seed=0):
    """A signal, and five equally good views of it."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=shape)
    return signal, signal + 1.3 * rng.normal(size=(5, *shape)), rng


SIGNAL, VIEWS, RNG = noisy_views((2400,))
TARGETS = SIGNAL + 0.6 * RNG.normal(size=2400)
VALUES = VIEWS * SCALES + OFFSETS


def regression(rows, values=VALUES, **columns):
    return from_arrays(values[:, rows], TARGETS[rows], task="regression", **columns)


def spearman(selection, rows=UNSEEN):
    predicted = apply(selection, regression(rows))["prediction"].to_numpy()
    return stats.spearmanr(predicted, TARGETS[rows])[0]


@pytest.fixture(scope="module")
def chosen():
    return select(regression(SEEN), metric="spearman", folds=0)


@pytest.mark.parametrize(
    "options", [{}, {"method": "top"}, {"method": "coloring", "size": 5}, {"combine": "stack"}]
)
def test_spearman_is_that_of_the_mean_of_z_scores(options):
    found = select(regression(SEEN), metric="spearman", folds=0, **options)
    z_scores = stats.zscore(VALUES[:, UNSEEN], axis=1).mean(axis=0)
    assert spearman(found) > stats.spearmanr(z_scores, TARGETS[UNSEEN])[0] - 0.01


def test_other_scales_are_found_in_a_pool_of_many_rows():
    signal, views, _ = noisy_views((12_000,), seed=1)
    pool = from_arrays(views * SCALES + OFFSETS, signal, task="regression")
    predicted = apply(select(pool, metric="spearman", size=5, folds=0), pool)["prediction"]
    plain_mean = stats.spearmanr(views.mean(axis=0), signal)[0]
    assert stats.spearmanr(predicted.to_numpy(), signal)[0] > plain_mean - 0.01


@pytest.mark.parametrize("options", [{"combine": "mean"}, {"equal_weights": True}])
def test_a_named_rule_is_kept(options, chosen):
    found = select(regression(SEEN), metric="spearman", folds=0, **options)
    assert found.combine == "mean"
    assert spearman(found) < spearman(chosen) - 0.03


def test_nothing_changes_where_the_scales_agree():
    pool = regression(SEEN, VIEWS)
    default, mean = (select(pool, metric="spearman", folds=0, combine=c) for c in (None, "mean"))
    assert (default.combine, default.models) == ("mean", mean.models)


@pytest.mark.parametrize(
    ("task", "width"), [("classification", 2), ("classification", 3), ("multilabel", 3)]
)
def test_auc_is_that_of_the_mean_of_standardized_logits(task, width):
    signal, views, rng = noisy_views((2400, width))
    noisy = signal + 0.6 * rng.normal(size=signal.shape)
    logits = views * np.array([1.0, 0.01, 0.05, 0.02, 0.03])[:, None, None]
    logits += rng.normal(size=(5, 1, width))
    if task == "multilabel":
        truth, scores, ideal = noisy > 0.5, special.expit(logits), views.mean(axis=0)
        labels = truth.astype(int)
    else:
        labels = noisy.argmax(axis=1)
        truth, scores = np.eye(width)[labels], special.softmax(logits, axis=2)
        ideal = special.softmax(views.mean(axis=0), axis=1)
    pool = from_arrays(scores[:, SEEN], labels[SEEN], task=task)
    found = select(pool, metric="auc", size=5, folds=0)
    served = apply(found, from_arrays(scores[:, UNSEEN], task=task))["probabilities"].to_pylist()
    plain, own, best = (
        roc_auc_score(truth[UNSEEN], outputs)
        for outputs in (scores.mean(axis=0)[UNSEEN], served, ideal[UNSEEN])
    )
    assert own > best - 0.01 > plain + 0.03


def test_the_estimate_is_what_each_fold_serves():
    folds = np.arange(900) % 3
    options = {"metric": "spearman", "method": "top", "size": 4}
    estimate = select(regression(SEEN, folds=folds), **options).estimate
    by_fold = []
    for fold in range(3):
        training = regression(np.flatnonzero(folds != fold), folds=folds[folds != fold])
        found = select(training, folds=0, **options)
        by_fold.append(spearman(found, np.flatnonzero(folds == fold)))
    assert estimate.selection == pytest.approx(np.mean(by_fold))


def test_every_way_of_serving_agrees(prune, chosen, tmp_path):
    save(chosen, tmp_path / "s.json")
    saved, unseen = load(tmp_path / "s.json"), regression(UNSEEN)
    applied = apply(saved, unseen)["prediction"].to_numpy()
    models = {f"model_{i}": lambda rows, i=i: rows[:, i] for i in range(5)}
    assert saved.predict(models, VALUES[:, UNSEEN].T) == pytest.approx(applied)
    prune("export", tmp_path / "s.json", "-o", tmp_path / "serve.py")
    exported = runpy.run_path(str(tmp_path / "serve.py"))["predict"]
    assert exported(models, VALUES[:, UNSEEN].T) == pytest.approx(applied)
    assert evaluate(saved, unseen).selection == pytest.approx(spearman(saved))
    # The result is on the scale of the targets, whatever those of the models.
    assert np.polyfit(applied, TARGETS[UNSEEN], 1) == pytest.approx([1, 0], abs=0.25)


def test_explain_adds_a_model_on_the_common_scale():
    found = select(regression(SEEN), metric="spearman", max_size=3, folds=0)
    explanation = prune_cli.explain(found, regression(UNSEEN))
    assert explanation.score == pytest.approx(spearman(found))
    gains = [model.difference for model in explanation.models if not model.kept]
    assert len(gains) == 2
    assert all(0.005 < gain < 0.06 for gain in gains)


@pytest.mark.parametrize("values", [np.ones((3, 2400)), np.vstack([VALUES[:2], np.ones(2400)])])
def test_constant_models_give_finite_weights(values):
    found = select(regression(slice(200), values), metric="spearman", size=3, folds=0)
    assert np.isfinite([model.weight for model in found.models]).all()
    assert len(found.models) == 3
