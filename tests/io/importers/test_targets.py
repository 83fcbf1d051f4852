"""Regression and multilabel files, in each layout."""

import numpy as np
import pandas as pd
import pytest

import prune_cli
from prune_cli.core.errors import InputError
from tests.io.importers.saved import (
    FOLDS,
    IDS,
    MODELS,
    NOISE,
    ONE,
    P2,
    PETS,
    VOTES2,
    N,
    P,
    Y,
    advice,
    check,
    each,
    flat,
    long,
    run,
    save,
    spread,
    written,
)

PRICE = 50 + 20 * NOISE
GUESS = PRICE + np.random.default_rng(2).normal(0, 8, (3, N))
MARKS = (P[0] > 0.25) * 1
SHARES = np.random.default_rng(3).uniform(size=(3, N, 3))


def check_task(task, outputs, labels, /, **flags):
    assert run(**flags).task == task == prune_cli.read_predictions("preds.parquet").task.name
    table = written()
    np.testing.assert_allclose([table[model] for model in MODELS], outputs, atol=1e-6)
    assert ("label" in table) == (labels is not None)
    np.testing.assert_allclose(table.get("label", 0), 0 if labels is None else labels)


def arrays(saved, labels):
    each("oof_{}.npy", lambda m: saved[m])
    save("y_true.npy", labels)


@pytest.mark.parametrize("truth", [PRICE, PRICE.round().astype(int)], ids=["real", "whole"])
@pytest.mark.parametrize(
    "write",
    [
        lambda y: each(
            "{}.csv", lambda m: {"id": IDS, "target": y, "pred": GUESS[m]}, shuffle=True
        ),
        lambda y: flat("all.csv", {"id": IDS, "target": y}, lambda m: {"{}": GUESS[m]}),
        lambda y: flat("all.csv", {"y": y, "age": NOISE}, lambda m: {"pred_{}": GUESS[m]}),
        lambda y: long("all.csv", lambda m: {"model": MODELS[m], "y": y, "y_pred": GUESS[m]}),
        lambda y: arrays(GUESS[:, :, None], y),
        lambda y: save("all.npz", {"preds": GUESS, "y": y, "models": MODELS}),
    ],
)
def test_regression_is_evident(write, truth):
    write(truth)
    check_task("regression", GUESS, truth)


def test_numbered_regressors_are_not_the_scores_of_classes():
    stars = np.clip(NOISE.round() + 2, 0, 4)
    save("all.csv", {"y": stars, **spread("m{}", (stars + GUESS / 20 - 2.5).T)})
    assert [model.name for model in run().models] == ["m0", "m1", "m2"]


def test_whole_predictions_need_the_task():
    each("{}.csv", lambda m: {"y": PRICE.round(), "pred": GUESS[m].round()})
    check_task("regression", GUESS.round(), PRICE.round(), task="regression")


def test_unlabelled_regression_files():
    each("test_{}.csv", lambda m: {"id": IDS, "pred": GUESS[m]})
    with pytest.raises(InputError, match="--task regression"):
        run()
    check_task("regression", GUESS, None, task="regression")
    each("test_{}.csv", lambda m: {"id": IDS, "target": 1000 * GUESS[m] + 0.5})
    check_task("regression", 1000 * GUESS + 0.5, None, **advice("named like"))
    with pytest.raises(InputError, match="--prediction-column target"):
        run(task="regression")


def test_a_target_under_its_own_name():
    each("{}.csv", lambda m: {"id": IDS, "price": GUESS[m]})
    save("../train.csv", {"id": IDS, "rooms": FOLDS, "price": PRICE})
    check_task("regression", GUESS, PRICE, labels="train.csv", label_column="price")


@pytest.mark.parametrize(
    "write",
    [
        lambda: each("{}.npz", lambda m: {"logits": -np.log(1 / SHARES[m] - 1), "labels": MARKS}),
        lambda: arrays(SHARES, MARKS),
        lambda: save("all.npz", {"probs": SHARES, "labels": MARKS, "models": MODELS}) or True,
        lambda: each(
            "{}.csv",
            lambda m: (
                spread("{}", MARKS, PETS)
                | spread("pred_{}", np.roll(SHARES[m], m, 1), np.roll(PETS, m))
            ),
        ),
        lambda: flat(
            "all.csv", spread("true_{}", MARKS, PETS), lambda m: spread("{{}}_{}", SHARES[m], PETS)
        ),
        lambda: long(
            "all.jsonl",
            lambda m: {"model": MODELS[m], "id": IDS, "y": list(MARKS), "pred": list(SHARES[m])},
        ),
        lambda: long(
            "all.csv",
            lambda m: {
                "model": MODELS[m],
                "id": IDS.repeat(3),
                "class": np.tile(PETS, N),
                "truth": MARKS.ravel(),
                "probability": SHARES[m].ravel(),
            },
        ),
    ],
)
def test_multilabel_is_evident(write):
    axes = ("model", "sample", "class") if write() else ()
    check_task("multilabel", SHARES, MARKS, axes=axes)


def test_multilabel_submissions_with_and_without_the_truth():
    each("{}.csv", lambda m: {"id": IDS, **spread("{}", SHARES[m], PETS)}, shuffle=True)
    check_task("multilabel", SHARES, None, task="multilabel")
    save("../train.csv", {"id": IDS, "text": IDS, **spread("{}", MARKS, PETS)})
    check_task("multilabel", SHARES, MARKS, labels="train.csv")
    assert prune_cli.read_predictions("preds.parquet").classes == tuple(PETS)


def spoiled(values, cell):
    return [cell if row == 7 else value for row, value in enumerate(values.tolist())]


@pytest.mark.parametrize(
    ("content", "task", "message"),
    [
        ({"y": PRICE, "pred": spoiled(GUESS[0], None)}, None, "model 'net', row 7"),
        ({"y": PRICE, "pred": spoiled(GUESS[0], np.inf)}, None, "model 'net', row 7"),
        ({"y": PRICE.round(), "pred": spoiled(GUESS[0], np.inf)}, None, "row 7: .* infinite"),
        ({"y": spoiled(PRICE, np.inf), "pred": GUESS[0]}, None, "column 'y', row 7"),
        ({"y": spoiled(MARKS, [1, 0]), "pred": SHARES[0]}, None, "column 'y', row 7"),
        ({"y": spoiled(MARKS, [1, 2, 0]), "pred": SHARES[0]}, None, "row 7: .* 0 or 1"),
        ({"y": MARKS, "pred": spoiled(SHARES[0], [0.5])}, None, "model 'net', row 7"),
        ({"y": MARKS, "pred": SHARES[0, :, :2]}, None, "model 'net', row 0: has 2 values"),
        ({"y": PRICE, "pred": GUESS[0]}, "classification", "row 0: .*\n.*--task regression"),
        ({"y": MARKS, "pred": SHARES[0]}, "classification", "--task multilabel"),
        ({"y": PETS[Y], "pred": ONE[0]}, "regression", "column 'y', row 0"),
        ({"y": PRICE, "pred": PETS[Y]}, "regression", "model 'net', row 0"),
        ({"y": Y, "probs": P[0]}, "regression", "--task"),
        ({"y": Y, **spread("prob_{}", P[0])}, "regression", "--task"),
        ({"y": MARKS, "pred": SHARES[0]}, "regression", "--task"),
        ({"y": Y, "pred": P[0]}, "multilabel", "column 'y', row 0"),
    ],
)
def test_bad_values_and_the_wrong_task(content, task, message):
    save("net.json", content)
    with pytest.raises(InputError, match=rf"(?s)net\.json: .*{message}"):
        run(task=task)


def test_targets_in_single_precision_agree():
    each(
        "{}.parquet",
        lambda m: pd.DataFrame({"y": PRICE.astype("f4" if m else "f8"), "pred": GUESS[m]}),
    )
    check_task("regression", GUESS, PRICE)


@pytest.mark.parametrize(("truth", "score"), [("{}_true", "{}_pred"), ("{}", "{}_oof")])
def test_multilabel_columns_named_by_their_ends(truth, score):
    each("{}.csv", lambda m: spread(truth, MARKS, PETS) | spread(score, SHARES[m], PETS))
    check_task("multilabel", SHARES, MARKS)


def test_classes_beside_their_own_scores_are_no_labels():
    flat("all.csv", {}, lambda m: {"{}": VOTES2[m], "{}_prob": ONE[m]})
    check(P2)


def test_a_file_a_fold_of_each_task():
    for k in range(3):
        rows = slice(20 * k, 20 * k + 20)
        each(f"{{}}_fold{k}.npz", lambda m, r=rows: {"y": MARKS[r], "probs": SHARES[m, r]})
        each(f"../test/{{}}_fold{k}.csv", lambda m, k=k: {"id": range(N), "y": GUESS[m] + k - 1})
    check_task("multilabel", SHARES, MARKS)
    prune_cli.import_predictions("test", "preds.parquet", task="regression", prediction_column="y")
    np.testing.assert_allclose([written()[model] for model in MODELS], GUESS)


def test_a_score_may_be_the_truth_and_a_spread_is_no_model():
    each("{}.csv", lambda m: {"score": PRICE.round(), "pred": GUESS[m], "pred_std": ONE[m]})
    check_task("regression", GUESS, PRICE.round(), **advice("could be the truth"))
