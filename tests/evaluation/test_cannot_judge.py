"""A gate that cannot judge does not pass. It raises an error, which exits 2."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from prune_cli import PruneError, Selection, evaluate, from_arrays, save, select
from prune_cli.core.restore import pool_predictor
from prune_cli.core.selection import WeightedModel
from prune_cli.diagnostics.association import no_better_than_chance
from tests.pools import named, soft_pool, task_pool, write

SCORES, LABELS = soft_pool(4, 800, 3)
VAL, TEST = np.arange(400), np.arange(400, 800)


def pool(rows, outputs=SCORES, labels=LABELS, **columns):
    return from_arrays(named(outputs[:, rows]), labels[rows], **columns)


def top(predictions, **options):
    return select(predictions, method="top", **{"size": 2, "folds": 0} | options)


CHOSEN = top(pool(VAL))


@pytest.mark.parametrize("frequency", [False, True])
def test_the_file_must_have_the_selections_weights(frequency):
    chosen = top(pool(VAL, weights=1 + VAL % 3, frequency_weights=frequency))
    with pytest.raises(PruneError, match="lacks column 'weight'"):
        evaluate(chosen, pool(TEST), max_drop=1)
    assert evaluate(chosen, pool(TEST, weights=np.ones(400)), max_drop=1).passed


def test_the_file_must_have_the_probabilities_that_are_averaged():
    by_hand = Selection(combine="mean", models=(WeightedModel("m0", 0.5), WeightedModel("m1", 0.5)))
    for chosen in (CHOSEN, by_hand):
        with pytest.raises(PruneError, match="probabilities"):
            evaluate(chosen, pool(TEST, SCORES.argmax(axis=2)), max_drop=1)


@pytest.mark.parametrize(
    ("columns", "message"), [({}, "lacks column 'group'"), ({"groups": 0 * TEST}, "one group")]
)
def test_an_interval_needs_several_groups(columns, message):
    chosen, test = top(pool(VAL, groups=VAL // 10)), pool(TEST, **columns)
    for mode in ({"confidence": 0.9}, {"significant_only": True}):
        with pytest.raises(PruneError, match=message):
            evaluate(chosen, test, max_class_drop=1, **mode)
    measured = evaluate(chosen, test, max_drop=1)
    assert (measured.passed, measured.interval) == (True, None)
    assert message in measured.no_interval_reason


def test_confidence_cannot_judge_under_heavy_tails_unless_the_drop_already_fails():
    outputs, labels = task_pool("regression", 4, 800)
    chosen = top(pool(VAL, outputs, labels, task="regression"), size=1)
    outputs[int(chosen.names[0][1]), -1] += 500
    test = pool(TEST, outputs, labels, task="regression")
    with pytest.raises(PruneError, match="--confidence cannot judge --max-drop"):
        evaluate(chosen, test, max_drop=1000, min_score=1000, confidence=0.9)
    assert not evaluate(chosen, test, max_drop=0.1, min_score=1000, confidence=0.9).passed


@pytest.mark.parametrize("how", ["no rows", "no weight"])
def test_every_class_needs_rows(how):
    test = pool(TEST[LABELS[TEST] != 2])
    if how == "no weight":
        test = pool(TEST, weights=1.0 * (LABELS[TEST] != 2))
    with pytest.raises(PruneError, match="cannot judge 'label = 2': the file has no rows"):
        evaluate(CHOSEN, test, max_class_drop=1)
    assert not evaluate(CHOSEN, test, max_class_drop=1, min_score=1).passed


def test_every_slice_needs_rows_and_a_score():
    val = pool(VAL, slices={"site": VAL % 3})
    chosen, two_sites = top(val), pool(TEST, slices={"site": TEST % 2})
    with pytest.raises(PruneError, match="had 3 values"):
        evaluate(chosen, two_sites, max_slice_drop=1)
    with pytest.raises(PruneError, match="'site = 2': the file has no rows"):
        evaluate(chosen, two_sites, max_slice_drop=1, preds=val)
    with pytest.raises(PruneError, match="no slices to check by 'site'"):
        evaluate(chosen, pool(TEST, slices={"other": TEST % 2}), max_slice_drop=1)

    sites = np.where(TEST < 410, 1 + LABELS[TEST], 0)
    one_class_each = pool(TEST, slices={"site": sites})
    with pytest.raises(PruneError, match="the metric has no value"):
        evaluate(chosen, one_class_each, metric="auc", max_slice_drop=1)
    assert evaluate(
        chosen, one_class_each, metric="auc", max_slice_drop=1, min_slice_size=10
    ).passed


@pytest.mark.parametrize("kind", ["classification", "regression", "multilabel", "votes"])
def test_a_reference_that_only_guesses_vouches_for_nothing(kind):
    task = "classification" if kind == "votes" else kind
    outputs, labels = task_pool(task, 4, 800)
    outputs = outputs.argmax(axis=2) if kind == "votes" else outputs
    chosen = top(pool(VAL, outputs, labels, task=task))
    shifted = pool(TEST, outputs, np.roll(labels, 1, axis=0), task=task)
    for more in ({}, {"min_score": chosen.models[0].score}, {"baseline": chosen}):
        with pytest.raises(PruneError, match="no better than chance"):
            evaluate(chosen, shifted, max_drop=9, **more)


@pytest.mark.parametrize("gate", ["max_drop", "min_score"])
def test_smaller_units_do_not_hide_shuffled_rows(gate):
    outputs, labels = task_pool("regression", 4, 800)
    chosen = top(pool(VAL, outputs, labels, task="regression"))
    shuffled = pool(TEST, outputs / 100, labels[::-1] / 100, task="regression")
    with pytest.raises(PruneError, match="no better than chance"):
        evaluate(chosen, shuffled, **{gate: 2})


def test_smaller_units_do_not_hide_a_drop():
    outputs, labels = task_pool("regression", 4, 800)
    chosen = top(pool(VAL, outputs, labels, task="regression"), size=1)
    in_thousands = pool(TEST, outputs / 1000, labels / 1000, task="regression")
    assert "other units" in evaluate(chosen, in_thousands, max_drop=0.01).failures[0]


def test_shuffled_rows_seldom_look_skilled_and_a_timid_model_does():
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(800) < 0.05)
    timid = 0.04 * labels + rng.uniform(0, 0.2, (4, 800))
    chosen = top(pool(VAL, timid, labels))

    def at_chance(own_labels):
        test = pool(TEST, timid, own_labels)
        return no_better_than_chance(test, pool_predictor(chosen, test))

    assert not at_chance(labels)
    assert np.mean([at_chance(rng.permutation(labels)) for _ in range(60)]) >= 0.95


def a_loss(y_true, y_pred):
    return metrics.log_loss(y_true, y_pred)


def test_direction_and_input_belong_to_the_selection(at_most_replicates):
    at_most_replicates(20)
    own = {"metric": a_loss, "minimize": True, "metric_input": "probabilities"}
    chosen = top(pool(VAL), size=1, **own)
    worst = max(chosen.pool, key=lambda model: model.score)
    chosen = replace(chosen, models=(replace(worst, weight=1.0),))
    result = evaluate(chosen, pool(TEST), metric=a_loss, max_drop=0.01)
    expected = metrics.log_loss(LABELS[TEST], named(SCORES[:, TEST])[worst.name])
    assert (result.selection, result.passed) == (pytest.approx(expected), False)
    with pytest.raises(PruneError, match="would run backwards"):
        evaluate(chosen, pool(TEST), metric=a_loss, minimize=False, max_drop=0.01)


def test_the_positive_class_belongs_to_the_selection():
    scores, labels = soft_pool(4, 800, 2)
    chosen = top(pool(VAL, scores, labels), size=1, metric="f1", positive_class=0)
    result = evaluate(chosen, pool(TEST, scores, labels), metric="f1", min_score=1)
    said = named(scores[:, TEST])[chosen.names[0]].argmax(axis=1)
    assert result.selection == pytest.approx(metrics.f1_score(labels[TEST], said, pos_label=0))
    assert result.failures[0].startswith("f1 of class 0")


def test_without_a_limit_it_says_that_nothing_was_gated(prune, tmp_path):
    save(CHOSEN, tmp_path / "s.json")
    test = write(tmp_path / "t.parquet", {"label": LABELS[TEST], **named(SCORES[:, TEST])})
    for limit in ([], ["--max-drop", 1]):
        done = prune("evaluate", tmp_path / "s.json", test, *limit)
        assert ("nothing was gated" not in done.stderr) == bool(limit)
        assert json.loads(done.stdout)["gated"] == bool(limit)
