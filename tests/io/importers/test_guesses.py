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
    first_flag,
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
        ("by_class.csv", "class,precision,recall\nbird,0.5,0.6\ncat,0.7,0.8\n"),
        ("label_encoder.json", '{"classes": ["bird", "cat", "dog"]}'),
        ("id2label.csv", "id,label\n0,bird\n1,cat\n2,dog\n"),
        ("roc.csv", "fpr,tpr\n" + "".join(f"0.{n},0.{n + 9}\n" for n in range(10, 50))),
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


@pytest.mark.parametrize("keys", [{"case": NUMBERS}, {"shop": NUMBERS % 7, "day": FOLDS}])
def test_keys_under_any_name_are_not_ignored_in_silence(keys):
    other = {name: v + 1000 if len(keys) == 1 else v[::-1] for name, v in keys.items()}
    each("{}.csv", lambda m: {"pred": ONE[m], **(other if m else keys)})
    assert said(run(), f"{next(reversed(keys))!r} could be their id")


def test_a_model_with_a_class_of_its_own_is_not_ignored_in_silence():
    save("a.csv", {"y": Y, "pred": VOTES[0], "other": np.where(FOLDS, VOTES[1], 3)})
    assert said(run(), "could be a model: 'other'")


def test_the_truth_under_its_own_name_is_not_ignored_in_silence():
    flat("all.csv", {"churned": Y2}, lambda m: {"{}_pred": VOTES2[m]})
    assert said(run(), "'churned'. If one is the truth")


def test_two_models_that_disagree_are_not_one_models_scores():
    first, second = np.arange(N) % 2, (np.arange(N) % 6 < 3) * 1
    save("all.csv", {"y": Y2, "gbm": first, "knn": second})
    check([first, second], Y2, models=MODELS[:2])


def test_the_truth_among_submissions_gets_a_warning():
    each("{}.csv", lambda m: {"id": IDS, "target": ONE[m]})
    save("train.csv", {"id": IDS, "target": Y2})
    flags = advice("named like the truth")
    check(P2, Y2, file=first_flag(run(**flags).warnings[0])["labels"], **flags)


@pytest.mark.parametrize(
    "index", [pd.Index(NUMBERS + 0.5), pd.MultiIndex.from_arrays([FOLDS, np.arange(N) // 3])]
)
def test_row_names_of_any_kind(index):
    truth = {"y": PETS[Y]}
    each("{}.csv", lambda m: pd.DataFrame(truth | {"pred": PETS[VOTES[m]]}, index), index=True)
    check(PETS[VOTES], PETS[Y])


def test_row_names_that_repeat_are_no_model():
    frame = pd.DataFrame({"y": Y} | dict(zip(MODELS, VOTES, strict=True)), np.arange(N) % 20)
    save("all.csv", frame, index=True)
    check(VOTES, Y)


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_row_names_with_no_cell_in_the_header(separator):
    def frame(m):
        return pd.DataFrame({"obs": PETS[Y], "pred": PETS[VOTES[m]]}, NUMBERS)

    each("{}.txt", frame, shuffle=True, index=True, index_label=False, sep=separator)
    check(PETS[VOTES], PETS[Y])


@pytest.mark.parametrize("name", ["y.csv", "../y.csv"])
def test_advice_on_a_series_header_covers_the_labels(name):
    each("{}.csv", lambda m: VOTES[m])
    save(name, Y)
    file = "y.csv" if name.startswith("..") else None
    check(VOTES, Y, file=file, **first_flag(run(labels=file).notes[0]))


def test_advice_on_numbered_columns_keeps_the_header_out():
    save("all.csv", VOTES.T)
    with pytest.raises(InputError, match=r"sample,model.*--prediction-column '\[0-9\]\*'"):
        run()
    check(VOTES, models=["0", "1", "2"], axes=("sample", "model"), prediction_column="[0-9]*")


@pytest.mark.parametrize("name", ["done.json", "gain.csv", "mean.npy"])
def test_a_models_folder_may_hold_anything_else(name):
    each("{}/predictions.csv", lambda m: {"y": Y, "pred": VOTES[m]})
    save("knn/gain.csv", {"feature": IDS[:25], "gain": ONE[0, :25]})
    save("knn/mean.npy", NOISE[:7])
    Path("runs/knn/done.json").touch()
    assert name in check(VOTES, Y).notes[0]


def test_numbers_in_any_order_name_the_columns_of_probabilities():
    classes = np.array([10, 5, 1])
    each("{}.csv", lambda m: pd.DataFrame(P[m], columns=classes))
    check(P, classes=classes)


def test_a_header_that_could_be_two_probabilities():
    each("{}.csv", lambda m: pd.DataFrame(P2[m], columns=[0.0, 1.0]))
    save("y.npy", Y2)
    check(P2, Y2, **advice("pandas' header"))


def test_a_model_may_be_named_like_a_log():
    for m, name in enumerate(names := ["net_log", "net_status", "net_threshold"]):
        save(f"{name}.csv", {"y": Y, "pred": VOTES[m]})
    check(VOTES, Y, models=names)


def test_a_stray_spelling_beside_one_score_is_named():
    save("all.csv", {"y": ["Cat", *PETS[1:][Y2[1:]]], "pred": ONE[0]})
    with pytest.raises(InputError, match="Spell 'Cat' and 'cat' alike"):
        run()


def test_targets_with_thousands_separators_are_named():
    amounts = 1000 + 7 * NUMBERS
    each("{}.csv", lambda m: {"y": [f"{n:,}" for n in amounts], "pred": amounts + m})
    run(task="regression", **advice("could be"))
    assert written()["label"] == amounts.tolist()


def test_a_folder_of_parts_with_keys_and_an_empty_part():
    frame = pd.DataFrame({"id": IDS, "y": PETS[Y]})
    for m, model in enumerate(MODELS):
        save(f"all.parquet/model={model}/day=1/1.parquet", frame.assign(pred=PETS[VOTES[m]]))
    save("all.parquet/model=gbm/day=1/0.parquet", frame.assign(pred=PETS[Y])[:0])
    assert not check(PETS[VOTES], PETS[Y]).ignored
    with pytest.raises(prune_cli.PruneError, match="which is an input"):
        prune_cli.import_predictions("runs", "runs/all.parquet/model=gbm/day=1/1.parquet")


def test_a_predicted_class_that_is_mostly_zero_is_no_score():
    scores = (P + np.array([0.5, 0, 0])) / 1.5
    each("{}.csv", lambda m: {"y": Y, "pred": scores[m].argmax(1), **spread("{}", scores[m])})
    check(scores, Y)
