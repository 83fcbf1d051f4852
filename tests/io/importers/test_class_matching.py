"""Every score lands on its own class."""

import numpy as np
import pytest

from prune_cli.core.errors import InputError
from tests.io.importers.saved import (
    IDS,
    LOGITS,
    NOISE,
    ONE,
    P2,
    PETS,
    VOTES,
    VOTES2,
    Y2,
    P,
    Y,
    check,
    each,
    run,
    save,
    spread,
)


def test_a_model_that_lacks_a_class_gets_zeros():
    scores = P.copy()
    scores[1, :, 0] = 0
    scores /= scores.sum(axis=2, keepdims=True)
    each(
        "{}.csv",
        lambda m: {"label": PETS[Y], **spread("p_{}", scores[m][:, m % 2 :], PETS[m % 2 :])},
    )
    assert "'knn' lacks class 'bird'" in check(scores, PETS[Y], classes=PETS).notes[0]


@pytest.mark.parametrize(
    "classes", [["01", "02", "10"], ["None", "a b", "c-d"], [-1, 0, 1], [1, 2, 3]]
)
def test_odd_class_names(classes):
    labels = np.array(classes)[Y]
    each("{}.csv", lambda m: {"label": labels, **spread("P({})", P[m], classes)})
    check(P, labels, classes=classes)


def test_names_against_numbers_need_classes():
    each("{}.csv", lambda m: {"label": Y, **spread("prob_{}", P[m], PETS[::-1])})
    with pytest.raises(InputError, match="--classes"):
        run()
    check(P, PETS[2 - Y], classes=PETS[::-1], given=PETS[::-1].tolist())


def test_labels_saved_by_name_and_by_number_follow_the_scores():
    labels = {"label": PETS[2 - Y], "label_id": Y}
    each("{}.csv", lambda m: labels | spread("prob_{}", P[m]))
    check(P, Y)
    each("{}.csv", lambda m: labels | spread("prob_{}", P[m], PETS[::-1]))
    check(P, PETS[2 - Y], classes=PETS[::-1])


def test_predicted_classes_show_the_order_of_numbered_scores():
    each(
        "{}.csv",
        lambda m: {"label": PETS[2 - Y], "pred": PETS[2 - VOTES[m]], **spread("prob_{}", P[m])},
    )
    check(P, PETS[2 - Y], classes=PETS[::-1])


@pytest.mark.parametrize("column", ["prob_bird", "bird_probability", "net_prob_bird", "P(bird)"])
def test_a_single_score_that_names_the_first_class(column):
    each("{}.csv", lambda m: {"label": PETS[Y2], column: 1 - ONE[m]})
    check(P2, PETS[Y2], classes=PETS[:2])


def test_predicted_classes_show_the_class_of_a_single_score():
    each("{}.csv", lambda m: {"label": PETS[Y2], "pred": PETS[VOTES2[m]], "prob": 1 - ONE[m]})
    check(P2, PETS[Y2], classes=PETS[:2])


def test_one_file_does_not_turn_the_scores_of_the_others():
    each(
        "{}.csv",
        lambda m: {"label": PETS[Y2]} | ({"prob": ONE[m]} if m else {"p_bird": 1 - ONE[m]}),
    )
    check(P2, PETS[Y2], classes=PETS[:2])


@pytest.mark.parametrize(
    "score",
    [
        lambda m: {"prob_0": 1 - ONE[m]},
        lambda m: {"pred_class_0": 1 - ONE[m]},
        lambda m: {f"prob_{m}": ONE[m]},
        lambda m: {"oof_0": ONE[m]},
        lambda m: {"logit": np.log(ONE[m] / (1 - ONE[m]))},
        lambda m: {"prob": [f"{p:.4%}" for p in ONE[m]]},
    ],
)
def test_single_scores(score):
    each("{}.csv", lambda m: {"label": Y2} | score(m))
    check(P2, Y2)


def test_rounded_probabilities_are_rescaled():
    rounded = P.round(2)
    each("{}.csv", lambda m: spread("p{}", rounded[m]))
    check(rounded / rounded.sum(axis=2, keepdims=True))


@pytest.mark.parametrize("pattern", ["{}", "true_{}"])
def test_one_hot_labels(pattern):
    marks = spread(pattern, np.eye(3, dtype=int)[Y], PETS)
    each("{}.csv", lambda m: marks | spread("pred_{}", P[m], PETS))
    check(P, PETS[Y], classes=PETS)


def test_a_tree_is_no_one_hot_label():
    certain = np.eye(3)[VOTES]
    each("{}.csv", lambda m: {"id": IDS} | spread("class_{}", certain[m]))
    check(certain)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", np.column_stack([LOGITS[0], Y]), "column 3 .* only whole numbers"),
        ("a.npy", 100 * P[0], "sum to 100"),
        ("a.csv", {"label": Y2, "score": NOISE}, "--scores logits"),
    ],
)
def test_doubtful_scores_are_refused(name, content, message):
    save(name, content)
    with pytest.raises(InputError, match=message):
        run()


@pytest.mark.parametrize("classes", [["yes", "no"], ["true", "false"]])
def test_integers_are_positions_among_words(classes):
    each("{}.csv", lambda m: {"label": Y2, "pred": VOTES2[m]})
    names = np.array(classes)
    check(names[VOTES2], names[Y2], given=classes)
