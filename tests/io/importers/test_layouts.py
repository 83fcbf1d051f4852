"""Look-alikes of what competitions, papers and frameworks save."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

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
    check,
    each,
    flat,
    long,
    run,
    save,
    spread,
)

RANKED, BEST_FIRST = np.argsort(-P), -np.sort(-P)


def test_binary_files_whose_score_column_is_named_for_the_model():
    each(
        "oof_{}.csv",
        lambda m: {"object_id": IDS, "target": Y2, f"{MODELS[m]}_prob": ONE[m]},
        shuffle=True,
    )
    check(P2, Y2)
    assert pq.read_table("preds.parquet")["id"].to_pylist() == IDS.tolist()


def test_kaggle_folds_and_dots_in_names():
    each(
        "oof_{}_lr0.1.csv",
        lambda m: {"image_name": IDS, "target": Y2, "pred": ONE[m], "fold": FOLDS},
        shuffle=True,
    )
    check(P2, Y2, models=[f"{model}_lr0.1" for model in MODELS])
    assert pq.read_table("preds.parquet")["fold"].to_pylist() == FOLDS.tolist()


def test_numbered_class_columns():
    each("{}.csv", lambda m: {"image_id": IDS, "label": Y, **spread("c{}", P[m])})
    check(P, Y)


def test_class_before_model_with_a_file_of_targets():
    each("{}.csv", lambda m: spread("c{}_" + MODELS[m] + "_stack", P[m]))
    save("target.csv", {"target": Y})
    assert "Joined by position" in check(P, Y).notes[0]


@pytest.mark.parametrize(
    ("column", "saved", "read"), [("target", ONE, P2), ("gold_label", PETS[VOTES], PETS[VOTES])]
)
def test_a_prediction_that_is_named_like_the_label(column, saved, read):
    each("submission_{}.txt", lambda m: {"pairID": IDS, column: saved[m]}, shuffle=True)
    with pytest.raises(InputError, match=f"--prediction-column {column}"):
        run()
    check(read, prediction_column=column)


@pytest.mark.parametrize(
    "write",
    [
        lambda: each("{}.npy", lambda m: RANKED[m]),
        lambda: each(
            "{}.csv", lambda m: {"f": IDS + ".jpg", **spread("{}", RANKED[m])}, header=False
        ),
        lambda: each(
            "{}.csv",
            lambda m: {
                "filename": IDS,
                **spread("label_{}", RANKED[m]),
                **spread("prob_{}", BEST_FIRST[m]),
            },
        ),
    ],
)
def test_top_k_class_ids(write):
    write()
    with pytest.raises(InputError, match="--scores top-k"):
        run()
    check(VOTES, scores="top-k")


def test_scores_by_rank_are_not_scores_by_class():
    each("{}.csv", lambda m: {"filename": IDS, **spread("prob_{}", BEST_FIRST[m])})
    with pytest.raises(InputError, match="k best scores"):
        run()


def test_timm_calls_its_prediction_the_label():
    each("{}.csv", lambda m: {"filename": IDS, "label": VOTES[m], "prob": P[m].max(axis=1)})
    with pytest.raises(InputError, match="--prediction-column label"):
        run()
    check(VOTES, prediction_column="label")


def test_headerless_scores_with_a_row_that_does_not_sum_to_one():
    damaged = P2.copy()
    damaged[1, 7] /= 2
    each("{}.csv", lambda m: damaged[m], header=False)
    with pytest.raises(InputError, match=r"model 'knn', row 7: .*\n.*--scores probabilities"):
        run()
    check(P2, scores="probabilities")


@pytest.mark.parametrize(("pattern", "saved"), [("{}_predictions.json", VOTES), ("oof_{}.npy", P)])
def test_bare_arrays_beside_an_array_of_labels(pattern, saved):
    each(pattern, lambda m: saved[m])
    save("pets_v2_labels.npy", Y)
    check(saved, Y)


@pytest.mark.parametrize(("scores", "labels"), [("logits", "labels"), ("predictions", "label_ids")])
def test_hugging_face_logits(scores, labels):
    each("{}.npz", lambda m: {scores: LOGITS[m].astype("f4"), labels: Y})
    assert {model.kind for model in check(P, Y).models} == {"logits"}


def test_a_column_a_class_in_differing_order_among_features():
    each(
        "{}.csv",
        lambda m: {
            "age": NOISE,
            **spread("{}", np.roll(P[m], m, 1), np.roll(PETS, m)),
            "mtry": 2,
            "predictions": PETS[VOTES[m]],
            "truth": PETS[Y],
        },
    )
    check(P, PETS[Y], classes=PETS)


def test_tidymodels():
    long(
        "all.csv",
        lambda m: {
            ".pred_class": PETS[VOTES[m]],
            **spread(".pred_{}", P[m], PETS),
            ".row": NUMBERS,
            "Species": PETS[Y],
            "id": [f"Fold{k}" for k in FOLDS],
            ".config": MODELS[m],
        },
    )
    assert check(P, PETS[Y], classes=PETS, label_column="Species").ids == ".row"


def test_h2o_whose_predict_is_not_the_largest():
    each("{}.csv", lambda m: {"predict": (ONE[m] > 0.2) * 1, **spread("p{}", P2[m], (0, 1))})
    check(P2)


@pytest.mark.parametrize(
    "path", ["{}/predictions_out_of_folds.csv", "{}/artifacts/val_results.csv"]
)
def test_the_folder_names_the_model(path):
    each(path, lambda m: {"target": PETS[Y], **spread("prediction_{}", P[m], PETS)})
    each("{}/config.json", lambda m: {"lr": 0.1})
    assert "config.json" in check(P, PETS[Y], classes=PETS).notes[0]


@pytest.mark.parametrize(
    "names",
    [
        ("row_ids", "truth", "response", "prob.{}"),
        ("row_id", "correct", "prediction", "confidence.{}"),
    ],
)
def test_mlr3_and_openml(names):
    row, truth, response, score = names
    each(
        "{}.csv",
        lambda m: {
            row: NUMBERS,
            truth: PETS[Y],
            response: PETS[VOTES[m]],
            **spread(score, P[m], PETS),
        },
        shuffle=True,
    )
    check(P, PETS[Y], classes=PETS)


def test_a_model_may_be_named_like_a_file_that_is_skipped():
    each("oof_{}_metadata.csv", lambda m: {"pred": ONE[m]})
    save("sample_submission.csv", {"pred": ONE[0]})
    check(P2, models=[f"{model}_metadata" for model in MODELS])


def test_spark_vectors():
    def vectors(rows):
        return [{"type": 1, "size": None, "indices": None, "values": row} for row in rows]

    each(
        "model={}/part-0.parquet",
        lambda m: {
            "label": Y * 1.0,
            "rawPrediction": vectors(LOGITS[m]),
            "probability": vectors(P[m]),
            "prediction": VOTES[m] * 1.0,
        },
    )
    each("model={}/_SUCCESS", lambda m: {})
    check(P, Y)


@pytest.mark.parametrize("pattern", ["{{}}_{}", "{}_{{}}", "{{}}_proba_{}"])
@pytest.mark.parametrize("saved", [P, LOGITS])
def test_one_flat_table(pattern, saved):
    flat("all.csv", {"id": IDS, "y": PETS[Y]}, lambda m: spread(pattern, saved[m], PETS))
    check(P, PETS[Y], classes=PETS)


def test_a_damaged_model_in_an_unlabelled_flat_table_is_not_dropped():
    flat("all.csv", {}, lambda m: spread("{{}}_{}", P[m], PETS[: 3 - m // 2]))
    with pytest.raises(InputError, match="model 'svm', row 0"):
        run()


def test_features_and_grades_in_a_flat_table_are_no_models():
    shared = {"target": Y2, "sex": FOLDS % 2, "share": ONE[0] / 2}
    flat("all.csv", shared, lambda m: {"{}_prob": ONE[m], "{}_correct": VOTES2[m] == Y2})
    assert {"sex", "share", "gbm_correct"} < set(check(P2, Y2).ignored)


def test_a_lone_column_of_classes_may_be_the_label():
    flat("all.csv", {"id": IDS, "churned": Y2}, lambda m: {"{}": ONE[m]})
    with pytest.raises(InputError, match="--label-column churned"):
        run()
    check(P2, Y2, label_column="churned")


@pytest.mark.parametrize("column", ["model", "method", "run_id"])
def test_one_long_table(column):
    long("all.csv", lambda m: {column: MODELS[m], "y_true": Y, "y_pred": VOTES[m]})
    check(VOTES, Y)


@pytest.mark.parametrize("flags", [{}, {"model_column": "model,seed"}])
def test_a_long_table_of_models_and_seeds(flags):
    long("all.csv", lambda m: {"model": "net", "seed": m, "label": Y, "pred": VOTES[m]})
    check(VOTES, Y, models=["net_0", "net_1", "net_2"], **flags)


def test_a_row_for_each_model_sample_and_class():
    long(
        "all.csv",
        lambda m: {
            "model": MODELS[m],
            "id": IDS.repeat(3),
            "label": PETS[Y].repeat(3),
            "class": np.tile(PETS, N),
            "probability": P[m].ravel(),
        },
    )
    check(P, PETS[Y], classes=PETS)


def test_a_stack_needs_its_axes_only_where_they_are_in_doubt():
    save("all.npz", {"probs": P.transpose(1, 0, 2), "labels": Y, "models": MODELS})
    check(P, Y)
    save("all.npz", {"logits": LOGITS, "labels": Y, "models": MODELS})
    with pytest.raises(InputError, match="--axes model,sample,class"):
        run()
    check(P, Y, axes=("model", "sample", "class"))


def test_json_lines_with_other_fields():
    other = {"tokens": [["a"] * (1 + k) for k in FOLDS], "options": [list(PETS)] * N}
    each(
        "{}.jsonl",
        lambda m: {
            "id": IDS,
            **other,
            "answer": PETS[Y],
            "category": FOLDS,
            "pred": PETS[VOTES[m]],
        },
        shuffle=True,
    )
    check(PETS[VOTES], PETS[Y])


@pytest.mark.parametrize(
    "document",
    [
        {"labels": Y, **dict(zip(MODELS, VOTES, strict=True))},
        {"labels": Y, "models": dict(zip(MODELS, VOTES, strict=True))},
        {model: {"y_true": Y, "y_pred": VOTES[m]} for m, model in enumerate(MODELS)},
        [{"model": model, "y_true": Y, "y_pred": VOTES[m]} for m, model in enumerate(MODELS)],
    ],
)
def test_json_with_every_model(document):
    save("all.json", document)
    check(VOTES, Y)


def test_json_scores_by_label_best_first():
    each(
        "{}.json",
        lambda m: [[{"label": PETS[k], "score": p[k]} for k in np.argsort(-p)] for p in P[m]],
    )
    check(P, classes=PETS)


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "index": True},
        {"sep": " ", "index": True, "index_label": False, "quoting": 2},
    ],
)
def test_spreadsheet_pandas_and_r_habits(options):
    def table(m):
        columns = {"ID": IDS, "TrueLabel": PETS[Y], **spread("Prob.{}", P[m], np.char.upper(PETS))}
        return pd.DataFrame(columns, index=np.arange(N) + 1)

    each("{}.txt", table, **options)
    check(P, PETS[Y], classes=PETS)


def test_lists_saved_as_text_and_mixed_formats():
    save("gbm.csv", {"id": IDS, "label": Y, "probs": list(P[0])})
    save("knn.npy", VOTES[1])
    save("svm.jsonl", {"id": IDS, "logits": list(LOGITS[2])})
    check([P[0], VOTES[1], P[2]], Y)


def test_the_header_of_an_unnamed_series():
    each("{}.csv", lambda m: ONE[m])
    check(P2)
    each("{}.csv", lambda m: VOTES[m])
    assert "--prediction-column 0" in run().notes[0]
    save("y.npy", Y)
    with pytest.raises(InputError, match="--prediction-column 0"):
        run()
    check(VOTES, Y, prediction_column="0")


def test_nothing_is_unpickled():
    save("gbm.npy", np.array([{"a": 1}], dtype=object))
    with pytest.raises(InputError, match="never unpickled"):
        run()
