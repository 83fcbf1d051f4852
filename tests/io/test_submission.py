import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from prune_cli import apply, load
from prune_cli.core.selection import Selection, WeightedModel
from prune_cli.io.parquet.metadata import Metadata
from prune_cli.io.parquet.wide import wide_table, write_table

IDS, ORDER = ["a", "b", "c"], [2, 0, 1]
TWO = np.array([[0.9, 0.1], [0.3, 0.7], [0.4, 0.6]])
THREE = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.05, 0.7]])
LABELS = np.array([[0.7, 0.8, 0.1], [0.1, 0.2, 0.3], [0.2, 0.1, 0.9]])
PETS = ["ant", "big bee", "cat"]


@pytest.fixture
def submit(prune, tmp_path):
    """Run ``apply --like`` on one model. The sample is its text, or a header and a row's cells."""

    def run(outputs, classes, sample, *flags, task="classification", ids=IDS, code=0, **fields):
        if not isinstance(sample, str):
            sample = "".join([f"key,{sample[0]}\n", *(f"{IDS[i]},{sample[1]}\n" for i in ORDER)])
        (tmp_path / "sample.csv").write_text(sample, newline="")
        table = wide_table({"m": outputs}, ids=ids, classes=classes or None, task=task)
        write_table(table, tmp_path / "t.parquet")
        document = {"kind": "selection", "task": task, "combine": "mean", "classes": classes}
        document |= {"models": [{"name": "m", "weight": 1}], **fields}
        (tmp_path / "s.json").write_text(json.dumps(document))
        files = tmp_path / "s.json", tmp_path / "t.parquet", "--like", tmp_path / "sample.csv"
        return prune("apply", *files, *flags, code=code)

    return run


def body(result):
    return [line.split(",", 1)[1] for line in result.stdout.splitlines()[1:]]


@pytest.mark.parametrize(
    ("classes", "sample", "metric", "expected"),
    [
        ([0, 1], ("target", "0.5"), "accuracy", "0.6 0.1 0.7"),
        ([0, 1], ("target", "5e-1"), "accuracy", "0.6 0.1 0.7"),
        ([0, 1], ("target", "0"), "auc", "0.6 0.1 0.7"),
        ([0, 1], ("target", "0.0"), "accuracy", "0.6 0.1 0.7"),
        ([0, 1], ("target", "0"), "accuracy", "1 0 1"),
        ([0, 1], ("target", "False"), "auc", "True False True"),
        ([False, True], ("target", "1"), "accuracy", "1 0 1"),
        (["no", "yes"], ("churn", "no"), "auc", "yes no yes"),
        (["no", "yes"], ("churn", "0"), "auc", "0.6 0.1 0.7"),
        (["no", "yes"], ("p_no", "0.5"), "auc", "0.4 0.9 0.3"),
    ],
)
def test_a_binary_column_holds_what_the_sample_does(submit, classes, sample, metric, expected):
    result = submit(TWO, classes, sample, parameters={"metric": metric})
    assert body(result) == expected.split()
    assert ("probability of class" if "." in expected else "predicted classes") in result.stderr


def test_classes_from_a_selection_on_probabilities_get_a_warning(submit):
    sample, by_auc = "key,y\na,0\nb,1\nc,0\n", {"parameters": {"metric": "auc"}}
    guessed = submit(TWO, [0, 1], sample, **by_auc)
    assert body(guessed) == ["0", "1", "1"]
    assert "Warning" in guessed.stderr and "scored by auc" in guessed.stderr
    assert "Warning" not in submit(TWO, [0, 1], sample, "--values", "classes", **by_auc).stderr
    assert "Warning" not in submit(TWO, [0, 1], sample, parameters={"metric": "accuracy"}).stderr


def test_values_overrules_the_sample(submit):
    assert body(submit(TWO, [0, 1], ("y", "0"), "--values", "probabilities"))[0] == "0.6"
    assert body(submit(TWO, [0, 1], ("y", "0.5"), "--values", "classes"))[0] == "1"


@pytest.mark.parametrize(
    ("classes", "header"),
    [
        (PETS, "cat,ant,big bee"),
        (PETS, "Cat,Ant,Big_Bee"),
        (PETS, "status_cat,status_ant,status_big bee"),
        ([1, 2, 3], "Class_3,Class_1,Class_2"),
        ([0, 1, 2], "c2,c0,c1"),
    ],
)
def test_class_columns_match_by_name(submit, classes, header):
    result = submit(THREE, classes, (header, "1,0,0"))
    table = pd.read_csv(io.StringIO(result.stdout))
    assert (list(table), list(table.key)) == (["key", *header.split(",")], ["c", "a", "b"])
    assert_allclose(table.iloc[:, 1:], THREE[ORDER][:, [2, 0, 1]])
    assert "Warning" not in result.stderr


def test_labels_numbers_and_several_labels(submit):
    assert body(submit(THREE, PETS, ("pet", "ant"))) == ["cat", "ant", "big bee"]
    values, many = np.array([1.5, 2.5, 3.75]), {"task": "multilabel"}
    assert body(submit(values, [], ("y", "0"), task="regression")) == ["3.75", "1.5", "2.5"]
    cut = {"task": "regression", "thresholds": [2, 3], "levels": [1, 2, 5]}
    assert body(submit(values, [], ("y", "0"), **cut)) == ["5", "1", "2"]
    assert body(submit(LABELS, list("xyz"), ("tags", "x z"), **many)) == ["z", "x y", ""]
    assert body(submit(LABELS, list("xyz"), ("z,x,y", "0.5,0.5,0.5"), **many))[1] == "0.1,0.7,0.8"
    tuned = submit(LABELS, list("xyz"), ("z,x,y", "0,0,0"), **many, thresholds=[0.9, 0.5, 0.05])
    assert body(tuned)[1] == "1,0,1"


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("\ufeffId;y\r\n003;0,5\r\n001;0,5\r\n\r\n002;0,5\r\n", "Id,y 003,0.6 001,0.1 002,0.7"),
        ("y,Id\n0.5,3\n0.5,1\n0.5,2\n", "y,Id 0.6,3 0.1,1 0.7,2"),
        (",Id,y\n1,3,0.5\n2,1,0.5\n3,2,0.5\n", ",Id,y 1,3,0.6 2,1,0.1 3,2,0.7"),
    ],
)
def test_ids_are_found_and_written_as_the_sample_has_them(submit, sample, expected):
    assert submit(TWO, [0, 1], sample, ids=[1, 2, 3]).stdout.split() == expected.split()


@pytest.mark.parametrize(
    ("sample", "ids", "code", "message"),
    [
        ("key,y\na,ant\nx,ant\n", IDS, 2, "lacks 1 of the 2 ids in column 'key'"),
        ("key,y\na,ant\nb,ant\na,ant\n", IDS, 2, "id 'a' is on more than one row"),
        (("y", "ant"), ["a", "a", "b"], 2, "id 'a' is on more than one row"),
        ("key,y\na,ant\nb,ant\n", None, 2, "has 2 rows"),
        (("ant,cat,dog", "0,0,0"), IDS, 2, "are not the selection's 3 classes"),
        (("ant,cat", "0,0"), IDS, 2, "are not the selection's 3 classes"),
        ("key\na\nb\nc\n", IDS, 2, "needs one column for the predictions"),
        (("y", "0.5"), IDS, 2, "has one column"),
        ("key,y\na,ant\nb,ant\n", IDS, 0, "does not list them: ids 'c'"),
        (("y", "ant"), None, 0, "taken to be in the order"),
        (("y", "dog"), IDS, 0, "holds 'dog'"),
    ],
)
def test_no_mismatch_is_silent(submit, sample, ids, code, message):
    assert message in submit(THREE, PETS, sample, ids=ids, code=code).stderr


def test_the_samples_own_cells_are_copied_unchanged(submit, tmp_path):
    sample = 'id,note,=y\n-0DLP," x ",0.5\nb,"1,234",0.5\nc,@home,0.5\n'
    result = submit(TWO, [0, 1], sample, ids=["-0DLP", "b", "c"])
    assert result.stdout == 'id,note,=y\n-0DLP, x ,0.1\nb,"1,234",0.7\nc,@home,0.6\n'
    submit(TWO, [0, 1], "id,y\n-0DLP,0.5\nb,0.5\nc,0.5\n", ids=["-0DLP", "b", "c"])
    table = apply(load(tmp_path / "s.json"), tmp_path / "t.parquet", like=tmp_path / "sample.csv")
    assert table.to_pydict() == {"id": ["-0DLP", "b", "c"], "y": [0.1, 0.7, 0.6]}


def test_an_id_of_two_columns_and_a_filled_column_beside_it(submit):
    sample = "store,item,week,sales\nB,x_1,7,0\nA,y,8,0\nA,x_1,9,0\n"
    result = submit([1.5, 2.5, 3.5], [], sample, task="regression", ids=["A_x_1", "A_y", "B_x_1"])
    assert result.stdout == "store,item,week,sales\nB,x_1,7,3.5\nA,y,8,2.5\nA,x_1,9,1.5\n"


def test_recorded_id_columns_are_matched_by_name_and_written_apart(tmp_path):
    columns = {"id": ["1_2", "2_1"], "store": [1, 2], "item": [2, 1], "m": [0.5, 1.5]}
    table = pa.table(columns, metadata=Metadata(id_columns=("store", "item")).encode())
    chosen = Selection(task="regression", combine="mean", models=(WeightedModel("m", 1),))
    expected = {"store": [1, 2], "item": [2, 1], "prediction": [0.5, 1.5]}
    assert apply(chosen, table).to_pydict() == expected
    (tmp_path / "sample.csv").write_text("item,store,y\n1,2,0\n2,1,0\n")
    assert apply(chosen, table, like=tmp_path / "sample.csv")["y"].to_pylist() == [1.5, 0.5]


def test_the_sample_is_never_overwritten(submit, tmp_path):
    result = submit(TWO, [0, 1], ("y", "0.5"), "-o", tmp_path / "sample.csv", code=2)
    assert "is an input" in result.stderr
