import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from prune_cli.io.parquet.wide import wide_table, write_table
from tests.pools import named, soft_pool, write

SCORES, LABELS = soft_pool(3, 60)
CLASSES = np.array(["ant", "bee", "cat"])
MIX = 0.25 * SCORES[0] + 0.75 * SCORES[2]


def selection(combine="mean", classes=CLASSES):
    models = [{"name": "m2", "weight": 0.75}, {"name": "m0", "weight": 0.25}]
    fields = {"combine": combine, "models": models, "classes": list(classes)}
    return json.dumps({"kind": "selection", "version": 1, **fields})


def test_models_and_classes_match_by_name(prune, tmp_path):
    order, ids = [2, 0, 1], [f"{i:03}" for i in range(60)]
    outputs = {"m2": SCORES[2][:, order], "broken": np.full(60, np.nan), "m0": SCORES[0][:, order]}
    write_table(wide_table(outputs, ids=ids, classes=CLASSES[order]), tmp_path / "t.parquet")
    for name in ("o.parquet", "o.csv"):
        prune("apply", "-", tmp_path / "t.parquet", "-o", tmp_path / name, input=selection())
    result, text = (
        pd.read_parquet(tmp_path / "o.parquet"),
        pd.read_csv(tmp_path / "o.csv", dtype={"id": str}),
    )
    assert list(result.id) == list(text.id) == ids
    assert list(result.prediction) == list(text.prediction) == list(CLASSES[MIX.argmax(axis=1)])
    assert_allclose(np.stack(result.probabilities), MIX)
    assert_allclose(text[["prob_ant", "prob_bee", "prob_cat"]], MIX)


def test_a_file_without_metadata_takes_the_selections_class_order(prune, tmp_path):
    path = write(tmp_path / "t.parquet", named(SCORES))
    result = prune("apply", "-", path, input=selection())
    assert result.stdout.splitlines()[1].startswith(f"0,{CLASSES[MIX[0].argmax()]},")
    assert "selection's class order" in result.stderr


def test_a_tied_vote_goes_to_the_first_class_and_has_no_probabilities(prune, tmp_path):
    path = write(tmp_path / "t.parquet", {"m0": ["cat", "ant"], "m2": ["bee", "cat"]})
    tied = selection("vote").replace("0.75", "0.25")
    assert prune("apply", "-", path, input=tied).stdout == "id,prediction\n0,bee\n1,ant\n"


@pytest.mark.parametrize(
    ("outputs", "classes", "expected"),
    [
        (named(SCORES[:2]), CLASSES, "lacks the selection's model 'm2'"),
        (named(SCORES), ["ant", "bee", "dog"], "lacks the selection's class 'cat'"),
        (named(SCORES.argmax(axis=2)), None, "shares no class"),
    ],
)
def test_a_missing_model_or_class_is_an_error(prune, tmp_path, outputs, classes, expected):
    write_table(wide_table(outputs, classes=classes), tmp_path / "t.parquet")
    assert expected in prune.error("apply", "-", tmp_path / "t.parquet", input=selection())


def test_a_fault_midway_leaves_the_old_output_alone(prune, tmp_path):
    scores = np.tile(SCORES, (1, 400, 1))
    scores[0, -1] = np.nan
    write_table(wide_table(named(scores), classes=CLASSES), tmp_path / "t.parquet")
    (output := tmp_path / "o.csv").write_text("old")
    assert "row 23999" in prune.error(
        "apply", "-", tmp_path / "t.parquet", "-o", output, input=selection()
    )
    assert output.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_evaluate_reads_as_the_selection_did_and_scores_the_same_pool(prune, tmp_path):
    path = write(tmp_path / "p.parquet", {"y": LABELS, "row": np.arange(60), **named(SCORES)})
    chosen = prune("select", path, "--label-column", "y", "--models", "m[02]").stdout
    result = prune.json("evaluate", "-", path, input=chosen)
    assert result["full"] == np.mean(SCORES[::2].mean(axis=0).argmax(axis=1) == LABELS)
    assert "same rows" in result["warnings"][0]


def test_unlabelled_integer_classes(prune, tmp_path):
    path = write(tmp_path / "t.parquet", {"m0": [0, 1], "m2": [1, 1]})
    result = prune("apply", "-", path, input=selection("vote", [0, 1, 2]))
    assert result.stdout == "id,prediction\n0,1\n1,1\n"


@pytest.mark.parametrize(
    ("task", "outputs", "fields", "expected"),
    [
        ("regression", [1.5, 4.25], {}, "id,prediction 0,1.5 1,4.25"),
        (
            "regression",
            [1.5, 4.25],
            {"thresholds": [2], "levels": [1, 3]},
            "id,prediction 0,1.0 1,3.0",
        ),
        (
            "multilabel",
            [[0.25, 0.75]],
            {"classes": ["x", "y"], "thresholds": [0.2, 0.8]},
            "id,prediction_x,prediction_y,prob_x,prob_y 0,1,0,0.25,0.75",
        ),
    ],
)
def test_other_tasks(prune, tmp_path, task, outputs, fields, expected):
    path = write(tmp_path / "t.parquet", {"m0": outputs, "m2": outputs})
    document = json.dumps(json.loads(selection(classes=[])) | {"task": task, **fields})
    assert prune("apply", "-", path, input=document).stdout.split() == expected.split()
    prune("apply", "-", path, "-o", tmp_path / "o.parquet", input=document)
    columns = ["id", "prediction", "probabilities"][: 2 + (task == "multilabel")]
    assert list(pd.read_parquet(tmp_path / "o.parquet")) == columns
