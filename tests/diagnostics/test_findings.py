import numpy as np
import pytest

from prune_cli import check, from_arrays, select
from tests.pools import hard_pool, named, soft_pool

VOTES, LABELS = hard_pool(6, 600, 4)


def findings(outputs, labels=LABELS):
    return check(from_arrays(outputs, labels)).findings


def test_a_sound_pool_has_its_accuracies_and_no_findings():
    result = check(from_arrays(named(VOTES), LABELS))
    assert result.findings == ()
    assert [m.accuracy for m in result.models] == pytest.approx((VOTES == LABELS).mean(axis=1))


@pytest.mark.parametrize(
    ("odd", "kind", "words"),
    [
        (VOTES[2], "duplicate", "'odd' = 'm2'"),
        (np.ones(600, int), "constant", "one answer"),
        (LABELS, "perfect", "leaked"),
        (np.random.default_rng(0).permutation(VOTES[0]), "chance", "shuffled"),
        (np.array([1, 0, 3, 2])[VOTES[0]], "chance", "swapped"),
        ((VOTES[0] + 1) % 4, "chance", "classes look off by one"),
        (np.roll(VOTES[0], 1), "chance", "rows look off by one"),
        ((np.arange(600) < 9) * 1, "chance", "training may have failed"),
    ],
)
def test_one_odd_model_is_one_finding(odd, kind, words):
    (finding,) = findings(named(VOTES) | {"odd": odd})
    assert (finding.kind, finding.models) == (kind, ("odd",))
    assert words in finding.message


def test_shuffled_labels_are_blamed_when_no_model_does_better():
    (finding,) = findings(named(VOTES), np.random.default_rng(1).permutation(LABELS))
    assert "labels may be shuffled" in finding.message


def test_a_model_that_ranks_a_rare_class_well_is_not_at_chance():
    rng = np.random.default_rng(0)
    labels = (rng.random(2000) < 0.03) * 1
    scores = 0.1 * labels + rng.uniform(0, 0.2, (3, 2000))
    assert findings(named(scores), labels) == ()


def test_the_same_votes_from_other_scores_are_no_duplicate():
    scores, labels = soft_pool(3, 300, 3)
    assert findings(named(scores) | {"softer": 0.7 * scores[0] + 0.1}, labels) == ()


def test_a_stray_spelling_is_found_but_two_real_classes_are_not():
    names = np.array(["a", "A", "cat", "dog"])
    labels = names[LABELS]
    assert findings(named(names[VOTES]), labels) == ()
    labels[0] = "Dog"
    (finding,) = findings(named(names[VOTES]), labels)
    assert finding.kind == "spelling"
    assert "'Dog', 'dog'" in finding.message


def test_too_few_samples():
    assert [f.kind for f in findings(named(VOTES[:2, :99]), LABELS[:99])] == ["few-samples"]


def test_select_gives_the_warnings_that_its_counts_allow():
    odd = {"copy": VOTES[0], "leak": LABELS, "lost": np.roll(VOTES[0], 7)}
    warnings = " ".join(
        select(from_arrays(named(VOTES) | odd, LABELS), method="top", folds=0).warnings
    )
    for words in ("'copy' = 'm0'", "100.0%: 'leak'", "chance: 'lost'"):
        assert words in warnings


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_rows_that_were_never_predicted(task):
    scores, labels = soft_pool(3, 200, 2)
    early = np.arange(200) < 40
    for zeros, expected in ((early, True), (early & (labels == 0), False)):
        pool = from_arrays(named(scores[:, :, 1] * ~zeros), labels, task=task)
        found = [f.message for f in check(pool).findings if f.kind == "zero-rows"]
        assert [message[:14] for message in found] == ["40 of 200 rows"] * expected
