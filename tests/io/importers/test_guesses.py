"""A guess that drops or pairs data stops or warns, and its advice gives the right pool."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import prune_cli
from prune_cli.core.errors import InputError
from tests.io.importers.saved import (
    FOLDS,
    IDS,
    LOGITS,
    MODELS,
    NOISE,
    NUMBERS,
    ONE,
    P2,
    PETS,
    VOTES,
    VOTES2,
    Y2,
    N,
    P,
    Y,
    advice,
    check,
    each,
    flat,
    run,
    save,
    spread,
    written,
)

# Models of one pool rise and fall together.
ALIKE = (ONE + ONE.mean(axis=0)) / 2


def said(summary, text):
    return any(text in message for message in (*summary.notes, *summary.warnings))


@pytest.mark.parametrize("labels", [Y2, None])
def test_models_need_not_all_say_so_in_their_names(labels):
    truth = {} if labels is None else {"target": labels}
    save("all.csv", {"id": IDS, **truth, "gbm": ALIKE[0], "knn_oof": ALIKE[1], "svm": ALIKE[2]})
    check(np.stack([1 - ALIKE, ALIKE], axis=2), labels)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", {"y": Y2, "pred": ONE[0], "other": ONE[1]}),
        ("a.csv", {"y": Y2, "gbm_pred": VOTES2[0], "other": VOTES2[1]}),
        ("a.csv", {"y": PETS[Y], "prediction": PETS[VOTES[0]], "other": PETS[VOTES[1]]}),
        ("a.npz", {"y": Y, "probs": P[0], "other": P[1]}),
    ],
)
def test_a_column_that_could_be_a_model_is_not_ignored_in_silence(name, content):
    save(name, content)
    assert said(run(), "could be a model: 'other'")
    assert not said(run(exclude="other"), "could be a model")


def test_a_feature_gets_no_warning():
    each("{}.csv", lambda m: {"y": Y2, "pred": ONE[m], "age": NOISE, "sex": FOLDS % 2})
    assert not said(run(), "could be a model")


def test_any_column_in_another_order_stops_a_join_by_position():
    each("{}.csv", lambda m: {"pred": ONE[m], "stamp": NOISE}, shuffle=True)
    check(P2, **advice("in other rows"))


def test_an_unused_id_like_column_gets_a_warning():
    each("{}.csv", lambda m: {"pred": ONE[m], "row": np.roll(FOLDS, m)})
    assert said(run(), "'row' could be their id")


def test_a_saved_class_that_is_not_the_largest_score():
    votes = np.where(np.arange(N) < 9, (VOTES + 1) % 3, VOTES)
    each("{}.csv", lambda m: {"y": PETS[Y], "pred": PETS[votes[m]], **spread("p_{}", P[m], PETS)})
    assert said(check(P, PETS[Y], classes=PETS), "in 9 of 60 rows")
    each("{}.csv", lambda m: {"y": PETS[Y], "pred": PETS[VOTES[m]], **spread("p_{}", P[m], PETS)})
    assert not said(run(), "saved class")


def evenly(votes, confidence):
    return np.where(np.eye(3)[votes] == 1, confidence[..., None], (1 - confidence[..., None]) / 2)


@pytest.mark.parametrize(
    ("name", "scale"),
    [("score", np.abs), ("confidence", lambda p: 100 * p), ("logprob", np.log)],
)
def test_a_class_with_its_confidence(name, scale):
    sure = P.max(axis=2)
    flat("all.csv", {"gold": Y}, lambda m: {"{}_label": VOTES[m], "{}_" + name: scale(sure[m])})
    assert check(evenly(VOTES, sure), Y).models[0].kind == "confidence"


def test_an_unsure_answer_stays_the_answer():
    each("{}.jsonl", lambda m: {"gold": Y2, "answer": VOTES2[m], "confidence": P[m, :, 0]})
    run()
    votes = prune_cli.read_predictions("preds.parquet").load(scores=True).votes
    np.testing.assert_array_equal(votes, VOTES2)


def test_a_label_and_score_beside_a_file_of_the_truth():
    each("{}.jsonl", lambda m: {"label": PETS[VOTES[m]], "score": P[m].max(axis=1)})
    save("../truth.csv", {"label": PETS[Y]})
    check(evenly(VOTES, P.max(axis=2)), PETS[Y], classes=PETS, file="truth.csv")


@pytest.mark.parametrize("name", ["Label", "Guess"])
def test_the_truth_is_never_advised_as_the_prediction(name):
    each("{}.csv", lambda m: {"Churned": Y2, name: VOTES2[m], "Score": P2[m].max(axis=1)})
    if name == "Label":
        check(P2, Y2, label_column="Churned")
    else:
        check(VOTES2, Y2, label_column="Churned", **advice("confidence", label_column="Churned"))


def test_a_table_of_the_truth_in_the_folder_is_not_advised_as_a_model():
    each("{}.csv", lambda m: {"id": IDS, "pred": ONE[m]})
    save("train.csv", {"id": IDS, "target": Y2})
    check(P2, Y2, file=advice("train.csv")["labels"])


@pytest.mark.parametrize("name", ["label", "class", "income", "yes", None])
def test_pandas_defaults_with_text_classes(name):
    words, index = np.array(["no", "yes"]), pd.Index(NUMBERS)
    each("{}.csv", lambda m: pd.DataFrame({"prediction": words[VOTES2[m]]}, index), index=True)
    pd.Series(words[Y2], index, name=name).sort_index().to_csv("y.csv")
    check(words[VOTES2], words[Y2], file="y.csv")


def test_a_header_with_names_left_out():
    for m, model in enumerate(MODELS):
        rows = (f"{i},{Y[i]},{VOTES[m, i]},0.25,0.5\n" for i in range(N))
        Path("runs").mkdir(exist_ok=True)
        Path(f"runs/{model}.csv").write_text("n,actual,predicted,spread,\n" + "".join(rows))
    check(VOTES, Y)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("status.txt", "done"),
        ("DONE.txt", ""),
        ("labels.txt", "bird\ncat\ndog\n"),
        ("words.txt", "".join(f"w{n}\n" for n in range(500))),
        ("label2id.json", '{"bird": 0, "cat": 1, "dog": 2}'),
        ("predict_results.json", '{"predict_loss": 0.3, "predict_runtime": 12.5}'),
        ("setup.json", '{"lr": 0.1, "layers": [8, 4], "opt": {"name": "adam"}, "tags": ["a"]}'),
        ("scores.csv", "model,auc\ngbm,0.9\nknn,0.8\n"),
        ("model.safetensors", ""),
        ("curve.csv", "epoch,loss\n" + "".join(f"{n},0.{99 - n}\n" for n in range(50))),
    ],
)
def test_other_files_are_skipped_with_a_note(name, text):
    each("{}/predictions.csv", lambda m: {"y": Y, "pred": VOTES[m]})
    Path("runs/knn", name).write_text(text)
    assert name in check(VOTES, Y).notes[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("net.csv", ""),
        ("net.csv", "y,pred\n1,1\n0,1\n"),
        ("net.json", "[0, 1, "),
        ("net.json", "[0, 1, 1]"),
        ("net_preds.txt", "Killed"),
        ("net_preds.json", '{"error": "timeout"}'),
    ],
)
def test_a_broken_model_stops_the_import(name, text):
    each("{}.csv", lambda m: {"y": Y, "pred": VOTES[m]})
    Path("runs", name).write_text(text)
    with pytest.raises(InputError, match=name):
        run()


def test_names_that_differ_only_by_their_spelling():
    classes = np.array(["caf\xe9", "cafe\u0301", "tea"])
    save("all.csv", {"y": classes[Y], "Net": classes[VOTES[0]], "net": classes[VOTES[1]]})
    assert said(run(), r"'cafe\u0301' and 'caf\xe9'")
    assert said(run(), "'Net' and 'net'")
    save("all.csv", {"y": PETS[Y], "pred": np.char.title(PETS[VOTES[0]])})
    with pytest.raises(InputError, match="'Cat' and 'cat'"):
        run()


def test_another_encoding_and_delimiter():
    classes = np.array(["b\xe9nin", "s\xe9v\xe8re"])
    each("{}.csv", lambda m: {"y": classes[Y2], "pred": ONE[m]}, encoding="cp1252", sep="^")
    check(P2, classes[Y2], classes=classes, delimiter="^", **advice("not UTF-8"))


def test_workbooks_and_tensors():
    Path("runs").mkdir()
    pd.DataFrame({"y": Y, **spread("p{}", P[0])}).to_excel("runs/gbm.xlsx")
    save_file({"logits": LOGITS[1].copy(), "labels": Y}, "runs/knn.safetensors")
    Path("runs/svm.pt").touch()
    assert "numpy.save" in check(P[:2], Y, models=MODELS[:2]).notes[0]
    with pytest.raises(InputError, match=r"numpy\.save"):
        prune_cli.import_predictions("runs/svm.pt", "preds.parquet")


def test_groups_times_and_slices_are_kept_only_when_named():
    days = pd.date_range("2024-01-01", periods=N).strftime("%F")
    shared = {"id": IDS, "patient": [f"0{k % 9}" for k in range(N)], "day": days, "sex": FOLDS % 2}
    each("{}.csv", lambda m: {**shared, "y": Y2, "pred": ONE[m]}, shuffle=True)
    assert said(run(), "Dropped 'patient'")
    summary = check(P2, Y2, group_column="Patient", time_column="day", slice_column="sex")
    assert not said(summary, "Dropped")
    assert {name: written()[name] for name in shared} == {k: list(v) for k, v in shared.items()}
    columns = prune_cli.read_predictions("preds.parquet").columns
    assert {column.name for column in columns.values()} == {"patient", "day", "sex"}
