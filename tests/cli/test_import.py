import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.pools import soft_pool

GOOD = "id,label,pred\n01,0,0.2\n02,1,0.9\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blend(models, outputs):
    return sum(model["weight"] * outputs[int(model["name"][1:])] for model in models)


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (["legit", "fraud"], {"p_fraud": 1}),
        ([2, 1], {"prob_1": 1}),
        ([1, 0], {"prob_0": 1}),
        ([f"class_{k}" for k in range(12)], {f"class_{k}": k for k in range(12)}),
    ],
)
def test_unlabelled_files_keep_the_meaning_that_the_labelled_ones_had(prune, classes, columns):
    scores, labels = soft_pool(3, 120, len(classes))
    for m in range(3):
        frame = pd.DataFrame({name: scores[m, :, k] for name, k in columns.items()})
        frame.to_csv(f"test_m{m}.csv", index=False)
        frame.assign(label=np.array(classes)[labels]).to_csv(f"oof_m{m}.csv", index=False)
    prune("import", "oof_*", "-o", "oof.parquet")
    prune("select", "oof.parquet", "--method", "top", "--folds", 0, "-o", "kept.json")
    prune("import", "test_*", "-o", "test.parquet")
    prune("apply", "kept.json", "test.parquet", "-o", "out.csv")
    expected = blend(pd.read_json("kept.json", typ="series")["models"], scores)
    result = pd.read_csv("out.csv")[[f"prob_{name}" for name in classes]]
    np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv", b"id,label,pred\n01,0,nan\n02,1,0.9\n"),
        ("b.csv", b"id,label,pred\n01,1,0.2\n02,1,0.9\n"),
        ("b.csv", b"id,weight,pred\n01,-1,0.2\n02,1,0.9\n"),
        ("b.csv", b""),
        *((f"b.{kind}", b"\x93\xff{") for kind in ("csv", "json", "npy", "npz", "parquet", "pkl")),
    ],
)
def test_a_failed_import_leaves_nothing_and_harms_nothing(prune, tmp_path, name, content):
    Path("a.csv").write_text(GOOD)
    Path(name).write_bytes(content)
    Path("old.parquet").write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in ("new.parquet", "old.parquet"):
        assert name in prune.error("import", "a.csv", name, "-o", output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_input_is_never_the_output_but_a_rerun_gives_the_same_bytes(prune):
    Path("a.csv").write_text(GOOD)
    pd.read_csv("a.csv", dtype={"id": str}).to_parquet("b.parquet")
    assert "is an input" in prune.error("import", ".", "-o", "b.parquet")
    prune("import", ".", "-o", "preds.parquet")
    first = Path("preds.parquet").read_bytes()
    prune("import", ".", "-o", "preds.parquet")
    assert Path("preds.parquet").read_bytes() == first


def test_the_summary_says_what_was_understood(prune):
    Path("oof_[red]a.csv").write_text("id,label,pred,note\n01,0,0.2,x\n02,1,0.9,x\n")
    shown = prune("import", ".", "-o", "preds.parquet", "--format", "table").stdout
    for fact in ("1 model, 2 samples, 2 classes", "joined on 'id'", "'label' in", "note", "[red]a"):
        assert fact in shown


def test_stdout_carries_only_parquet(prune):
    Path("a.csv").write_text(GOOD)
    table = pq.read_table(io.BytesIO(prune("import", "a.csv", "-o", "-").stdout_bytes))
    assert table.to_pydict() == {"id": ["01", "02"], "label": [0, 1], "a": [0.2, 0.9]}
